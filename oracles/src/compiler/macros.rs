//! The macros that a compiler defines by itself, as far as its command line tells them.

use regex::Regex;
use serde::Deserialize;

use super::Compiler;

/// Each stage's letters in a profile, and the number that `{stage}` stands for.
const STAGES: [(&str, &str); 9] = [
    ("ps", "0"),
    ("vs", "1"),
    ("gs", "2"),
    ("hs", "3"),
    ("ds", "4"),
    ("cs", "5"),
    ("lib", "6"),
    ("ms", "13"),
    ("as", "14"),
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct MacroRule {
    /// Macros as after `-D`, separated by blanks. `$1` stands for a group of `when`, and `{stage}`,
    /// `{major}` and `{minor}` for the parts of a profile such as `cs_6_2`. `{unknown}` is a value
    /// that only the compiler can tell, such as its version.
    define: String,
    /// A pattern that one whole argument must match.
    when: Option<String>,
    /// A pattern that no whole argument may match.
    unless: Option<String>,
}

impl MacroRule {
    pub(super) fn check(&self) -> Result<(), regex::Error> {
        self.when.iter().chain(&self.unless).try_for_each(|pattern| whole(pattern).map(drop))
    }

    fn defines(&self, args: &[String]) -> Option<String> {
        let find = |pattern: &String| {
            let pattern = whole(pattern).expect("the record was checked");
            args.iter().rev().find_map(|arg| pattern.captures(arg))
        };
        if self.unless.as_ref().and_then(find).is_some() {
            return None;
        }
        let Some(when) = &self.when else { return Some(self.define.clone()) };
        let mut expanded = String::new();
        find(when)?.expand(&self.define, &mut expanded);
        Some(expanded)
    }
}

pub(super) fn whole(pattern: &str) -> Result<Regex, regex::Error> {
    Regex::new(&format!("^(?:{pattern})$"))
}

impl Compiler {
    /// Whether any command makes the compiler define this macro.
    pub(super) fn may_predefine(&self, name: &str) -> bool {
        let mut defines = self.macros.iter().flat_map(|rule| rule.define.split_whitespace());
        defines.any(|define| define.split('=').next() == Some(name))
    }

    /// The compiler's own macros, spelt as after `-D`. Each of `args` is a file's name, a flag
    /// without its dashes, or `flag=value`. A value that they do not tell stays in its braces.
    pub(crate) fn predefined(&self, args: &[String], profile: Option<&str>) -> Vec<String> {
        let mut text: String =
            self.macros.iter().filter_map(|rule| Some(rule.defines(args)? + " ")).collect();
        if let [letters, major, minor] = profile.unwrap_or("").split('_').collect::<Vec<_>>()[..] {
            text = text.replace("{major}", major).replace("{minor}", minor);
            if let Some((_, number)) = STAGES.iter().find(|(known, _)| *known == letters) {
                text = text.replace("{stage}", number);
            }
        }
        let name = |define: &str| define.split('=').next().map(str::to_owned);
        let mut defines: Vec<String> = Vec::new();
        for define in text.split_whitespace() {
            defines.retain(|earlier| name(earlier) != name(define));
            defines.push(define.to_owned());
        }
        defines
    }
}
