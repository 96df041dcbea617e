//! What is private in a shader: the list of its secrets, and apart from that, the audit's reading.

mod items;
mod lexicon;
mod literals;
mod mentions;
mod names;
mod numbers;
mod place;
mod remarks;
mod semantics;
mod slang;
mod survey;
#[cfg(test)]
mod tests;
mod undeclared;
mod unused;

use super::Hlsl;
use super::program::Program;
use crate::anonymise::{Secret, Secrets, constants};
use items::Source;
use survey::Survey;
pub use undeclared::{missing_include, undeclared_names};
pub use unused::unused_declarations;

impl Secrets for Hlsl {
    fn secrets(&self, text: &str) -> Vec<Secret> {
        let source = Source::new(text, self.hints.dialect);
        let program = Program::new(text.as_bytes(), self.hints.dialect);
        let mut secrets = remarks::find(&source);
        let survey = Survey::new(&source, &program);
        let mut mentions = names::find(&source, &survey);
        secrets.extend(literals::strings(&source, &survey, &mut mentions));
        secrets.extend(mentions::group(text, mentions));
        secrets.extend(literals::malformed_numbers(&source));
        secrets.extend(numbers::offsets(&source));
        secrets.extend(constants::tables(self, text, numbers::respell));
        secrets.extend(constants::numbers(self, text, numbers::respell));
        secrets
    }
}
