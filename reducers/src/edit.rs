//! Edits as plain data over a text's bytes, and a text that remembers where each byte came from.
//! Knows no language.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

/// A range of bytes in a text.
pub type Span = Range<usize>;

/// One part of what a patch puts in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Piece {
    New(String),
    /// Bytes of the unedited text. They keep their origin.
    Copy(Span),
}

impl From<&str> for Piece {
    fn from(text: &str) -> Self {
        Piece::New(text.to_owned())
    }
}

impl From<String> for Piece {
    fn from(text: String) -> Self {
        Piece::New(text)
    }
}

impl From<Span> for Piece {
    fn from(span: Span) -> Self {
        Piece::Copy(span)
    }
}

/// Replaces one span.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Patch {
    pub span: Span,
    pub pieces: Vec<Piece>,
}

impl Patch {
    pub fn delete(span: Span) -> Self {
        Patch { span, pieces: Vec::new() }
    }

    pub fn replace(span: Span, with: impl Into<Piece>) -> Self {
        Patch { span, pieces: vec![with.into()] }
    }

    pub fn insert(at: usize, what: impl Into<Piece>) -> Self {
        Patch::replace(at..at, what)
    }
}

/// One change that a pass proposes. Its patches apply together or not at all.
#[derive(Clone, Debug)]
pub struct Edit {
    pub patches: Vec<Patch>,
    /// A byte that stands for the edited thing and outlives changes inside it, such as a
    /// statement's `;`. With `variant`, it lets the search recognise an edit that failed before.
    pub anchor: usize,
    /// Tells apart the edits of one pass at one anchor.
    pub variant: u64,
    /// Multiplies the odds that the search has learned for the pass.
    pub odds: f64,
}

impl Edit {
    /// Ever shorter starts of a list of deletions in which each frees those after it.
    pub(crate) fn starts_of(patches: &[Patch]) -> Vec<Edit> {
        let lengths = [15, 12, 8, 4].map(|sixteenths| patches.len() * sixteenths / 16);
        let lengths = lengths.into_iter().filter(|&length| length > 1);
        lengths
            .map(|length| Edit::new(patches[..length].to_vec()).at(patches[length].span.start))
            .collect()
    }

    /// An edit anchored at the last byte that its first patch replaces, and told apart from
    /// others there by the new text that it brings.
    pub fn new(patches: Vec<Patch>) -> Self {
        let anchor = patches.first().map_or(0, |patch| patch.span.end.saturating_sub(1));
        let mut hasher = DefaultHasher::new();
        for piece in patches.iter().take(1).flat_map(|patch| &patch.pieces) {
            if let Piece::New(text) = piece {
                text.hash(&mut hasher);
            }
        }
        Edit { patches, anchor, variant: hasher.finish(), odds: 1.0 }
    }

    pub fn delete(span: Span) -> Self {
        Edit::new(vec![Patch::delete(span)])
    }

    pub fn replace(span: Span, with: impl Into<Piece>) -> Self {
        Edit::new(vec![Patch::replace(span, with)])
    }

    #[must_use]
    pub fn at(self, anchor: usize) -> Self {
        Edit { anchor, ..self }
    }

    #[must_use]
    pub fn variant(self, variant: impl Hash) -> Self {
        Edit { variant: fingerprint(variant), ..self }
    }

    #[must_use]
    pub fn odds(self, odds: f64) -> Self {
        Edit { odds, ..self }
    }
}

/// The halves of a list, the halves of those, and so on down to runs of `shortest` items.
pub(crate) fn halves<T>(items: &[T], shortest: usize) -> Vec<&[T]> {
    let mut runs = vec![items];
    let mut at = 0;
    while let Some(run) = runs.get(at) {
        let (first, second) = run.split_at(run.len() / 2);
        runs.extend([first, second].into_iter().filter(|half| half.len() >= shortest.max(2)));
        at += 1;
    }
    runs.split_off(1)
}

/// A hash that is the same on every run.
pub fn fingerprint(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// A text with, for each byte, its offset in the text that the edits started from. New bytes
/// take the origin of what they replaced.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Document {
    text: String,
    origins: Vec<u32>,
}

impl Document {
    pub fn new(text: String) -> Self {
        let origins = (0..).take(text.len()).collect();
        Document { text, origins }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Where the byte at `offset` stood in the first text.
    pub fn origin(&self, offset: usize) -> usize {
        self.origins.get(offset).or(self.origins.last()).map_or(0, |&origin| origin as usize)
    }

    /// Applies patches given in any order. Of two that overlap, the one that starts first wins,
    /// or else the longer, so a patch inside a deleted span goes with that span.
    #[must_use]
    pub fn apply<'p>(&self, patches: impl IntoIterator<Item = &'p Patch>) -> Document {
        let mut patches: Vec<&Patch> = patches.into_iter().collect();
        patches.sort_by_key(|patch| {
            (patch.span.start, !patch.span.is_empty(), std::cmp::Reverse(patch.span.end))
        });
        let mut edited = Document {
            text: String::with_capacity(self.text.len()),
            origins: Vec::with_capacity(self.text.len()),
        };
        let mut done = 0;
        for patch in patches {
            if patch.span.start < done {
                continue;
            }
            edited.copy(self, done..patch.span.start);
            for piece in &patch.pieces {
                match piece {
                    Piece::Copy(span) => edited.copy(self, span.clone()),
                    Piece::New(text) => {
                        edited.text.push_str(text);
                        let origin = self.origin(patch.span.start) as u32;
                        edited.origins.resize(edited.text.len(), origin);
                    }
                }
            }
            done = patch.span.end;
        }
        edited.copy(self, done..self.text.len());
        edited
    }

    fn copy(&mut self, from: &Document, span: Span) {
        self.text.push_str(&from.text[span.clone()]);
        self.origins.extend_from_slice(&from.origins[span]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_patch_inside_a_deleted_span_goes_with_it() {
        let document = Document::new("keep drop(inner) keep".into());
        let patches = [Patch::replace(10..15, "x"), Patch::delete(5..17)];
        assert_eq!(document.apply(&patches).text(), "keep keep");
    }

    #[test]
    fn an_insertion_survives_a_deletion_that_starts_there() {
        let document = Document::new("abc".into());
        let patches = [Patch::delete(1..2), Patch::insert(1, "X")];
        assert_eq!(document.apply(&patches).text(), "aXc");
    }

    #[test]
    fn bytes_keep_their_origin_through_moves() {
        let moved = Document::new("ab cd".into()).apply(&[Patch::replace(0..2, 3..5)]);
        let cut = moved.apply(&[Patch::replace(2..5, "!")]);
        assert_eq!(cut.text(), "cd!");
        assert_eq!([cut.origin(0), cut.origin(1), cut.origin(2)], [3, 4, 2]);
    }
}
