//! Hides what a text's author chose: names, remarks and constants. A language lists them, and
//! this module replaces as many as a judge lets it. It knows no language and no compiler.

pub(crate) mod constants;
mod hide;
mod namer;

pub use constants::plain_stand_ins;
pub use hide::{Attempt, Hidden, Kept, Outcome, Renamed, hide, hide_with_reasons};
pub use namer::Namer;

use std::collections::HashMap;

use crate::edit::{Patch, Span};

/// What a name stands for, which decides what its new name looks like.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    Function,
    Type,
    TypeParameter,
    Member,
    Parameter,
    /// A local variable, or a value of an IR.
    Variable,
    Global,
    /// A constant buffer, or any other resource.
    Buffer,
    Namespace,
    Macro,
    /// A user's semantic. Its places leave out the index that may follow it.
    Semantic,
    Label,
    /// The name of a file or a folder.
    File,
    /// A word inside a string.
    Text,
    Other,
}

/// One thing to hide. Secrets may overlap: what lies inside a removed span goes with that span.
/// Hiding a secret must never add a token.
#[derive(Clone, Debug)]
pub enum Secret {
    /// A name. Every place is replaced by one new name, a plain identifier. A place covers the name
    /// alone, without sigil or quotes, and may be a part of a longer token.
    Name { name: String, role: Role, places: Vec<Span> },
    /// A text with no bearing on the program: a comment, debug information, a file's name.
    Remark { what: String, ways: Ways },
    /// A number or a table. Replacing it changes what the program computes, and may bring other
    /// constants to light, so the secrets of the result are worth listing again. A way may spell a
    /// name of the text, so constants are hidden after names.
    Constant { value: String, ways: Ways },
}

/// Ways to hide a secret, the best first. Each is applied whole. Text that one makes up must be
/// public or a run of `x`, or else the audit refuses it.
pub type Ways = Vec<Vec<Patch>>;

/// Gathers the places of each name, for a language whose names are told apart by their spelling
/// and a numbered scope.
#[derive(Default)]
pub(crate) struct Names<'t> {
    known: HashMap<(&'t str, usize), usize>,
    found: Vec<(&'t str, Role, Vec<Span>)>,
}

impl<'t> Names<'t> {
    /// Adds a place of the name that `place` covers. A name's first place decides its role.
    pub fn add(&mut self, text: &'t str, place: Span, role: Role, scope: usize) {
        let name = &text[place.clone()];
        let at = *self.known.entry((name, scope)).or_insert(self.found.len());
        if at == self.found.len() {
            self.found.push((name, role, Vec::new()));
        }
        self.found[at].2.push(place);
    }

    pub fn into_secrets(self) -> Vec<Secret> {
        let secret =
            |(name, role, places): (&str, _, _)| Secret::Name { name: name.into(), role, places };
        self.found.into_iter().map(secret).collect()
    }
}

/// A language that can be anonymised.
pub trait Secrets: Sync {
    /// Everything in the text that its author chose, each kind in order of first appearance.
    fn secrets(&self, text: &str) -> Vec<Secret>;
}

/// The name that a reduction's `name_t27_` stands for. Any other name stands for itself.
pub fn real_name(name: &str) -> &str {
    let parts = name.strip_suffix('_').and_then(|rest| rest.rsplit_once("_t"));
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    parts
        .filter(|(real, number)| !real.is_empty() && is_number(number))
        .map_or(name, |(real, _)| real)
}
