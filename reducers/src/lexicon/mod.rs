//! What the audit needs from a language.

pub mod numbers;
pub mod public;
pub(crate) mod words;

use std::collections::HashSet;

use self::numbers::Number;
use crate::edit::Span;

/// How the audit treats a stretch of text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TermKind {
    /// The grammar leaves the author no choice: punctuation, an opcode, a numbered value.
    Fixed,
    /// A name that the author declares here, without sigil or quotes. In the original this makes it
    /// private. In a result it must be new, unless it is `main`.
    Declared,
    /// Any other word. It must be public or new.
    Word,
    /// A literal number. It must be plain, or one that the text accounts for.
    Number,
    /// Free text, such as a string or a comment. Unless it is public as a whole, each of its words
    /// must be public or new.
    Text,
}

/// A token, or a part of a compound one such as an intrinsic's name with a type's name inside.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Term {
    pub span: Span,
    pub kind: TermKind,
}

/// A language as the audit reads it. An implementation must not be built on the language's list of
/// secrets, or one oversight would blind both.
pub trait Lexicon: Sync {
    /// The whole text in order, comments too. What no term covers is treated as `Text`.
    fn terms(&self, text: &str) -> Vec<Term>;

    /// Whether a word, or a whole string without its quotes, belongs to the language or its tools.
    fn is_public(&self, word: &str) -> bool;

    /// The value of a literal. `None` if its spelling says more than its value.
    fn number(&self, spelling: &str) -> Option<Number> {
        Number::decimal(spelling)
    }

    /// The literals of each list that may be a table, however it is written.
    fn lists(&self, _text: &str) -> Vec<Vec<Span>> {
        Vec::new()
    }

    /// The whole numbers that the text's structure gives away, such as the length of a list.
    fn lengths(&self, _text: &str) -> HashSet<u128> {
        HashSet::new()
    }
}
