//! What is private in a shader: the list of its secrets, and apart from that, the audit's reading.

mod items;
mod lexicon;
mod literals;
mod mentions;
mod names;
mod remarks;
#[cfg(test)]
mod tests;

use super::Hlsl;
use super::program::Program;
use crate::anonymise::{Secret, Secrets};
use items::Source;

impl Secrets for Hlsl {
    fn secrets(&self, text: &str) -> Vec<Secret> {
        let source = Source::new(text);
        let program = Program::new(text.as_bytes());
        let mut secrets = remarks::find(&source);
        let mut mentions = names::find(&source, &program);
        secrets.extend(literals::strings(&source, &program, &mut mentions));
        secrets.extend(mentions::group(text, mentions));
        secrets.extend(literals::numbers(&source, &program));
        secrets
    }
}
