//! Checks what is about to be shared against the original. It is told nothing by the renamer, and
//! shares no code with it: it reads the finished texts and decides for itself what is private.

mod lexicon;

pub use lexicon::{Lexicon, Term, TermKind};
