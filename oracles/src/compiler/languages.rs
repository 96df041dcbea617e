//! The language that a compiler takes its input for, as far as its command line tells.

use serde::Deserialize;

use super::Compiler;
use super::macros::whole;
use crate::extension::Content;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct LanguageRule {
    language: Content,
    /// A pattern that one whole argument must match.
    when: Option<String>,
    /// A pattern that no whole argument may match.
    unless: Option<String>,
}

impl LanguageRule {
    pub(super) fn check(&self) -> Result<(), regex::Error> {
        self.when.iter().chain(&self.unless).try_for_each(|pattern| whole(pattern).map(drop))
    }
}

impl Compiler {
    /// `args` are spelt as for [`Compiler::predefined`]. `None` leaves it to the file's extension.
    pub(crate) fn language(&self, args: &[String]) -> Option<Content> {
        let is_given = |pattern: &String| {
            let pattern = whole(pattern).expect("the record was checked");
            args.iter().any(|arg| pattern.is_match(arg))
        };
        let fits = |rule: &&LanguageRule| {
            rule.when.as_ref().is_none_or(is_given) && !rule.unless.as_ref().is_some_and(is_given)
        };
        self.languages.iter().find(fits).map(|rule| rule.language).or(self.input)
    }
}
