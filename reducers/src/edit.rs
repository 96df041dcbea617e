//! Edits as plain data over a text's bytes, and a text that remembers where each byte came from.
//! Knows no language.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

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

/// The same bytes as spans that are in order and apart.
pub(crate) fn united(spans: impl Iterator<Item = Span>) -> Vec<Span> {
    let mut spans: Vec<Span> = spans.collect();
    spans.sort_by_key(|span| span.start);
    spans.dedup_by(|next, last| {
        let joins = next.start <= last.end;
        last.end = if joins { last.end.max(next.end) } else { last.end };
        joins
    });
    spans
}

/// A hash that is the same on every run.
pub fn fingerprint(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// A place in a [`Document`] at which one of its files starts or ends. It is no part of the text.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Boundary {
    /// The start of a file that nothing includes, such as a module or a linked shader.
    Unit { file: usize, extension: String },
    /// The start of an included file, which stands where it is first included.
    Include { file: usize },
    /// The end of the innermost included file.
    End,
}

/// A text with, for each byte, its offset in the text that the edits started from. New bytes
/// take the origin of what they replaced. Clones share their memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Document(Arc<Contents>);

#[derive(Debug, Default, PartialEq, Eq)]
struct Contents {
    text: String,
    /// They cover the text, in order.
    stretches: Vec<Stretch>,
    /// Each boundary with its offset, in order. A text of one file has none.
    boundaries: Vec<(usize, Boundary)>,
}

/// Bytes whose origins follow from that of the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Stretch {
    start: u32,
    origin: u32,
    /// Its bytes all have the same origin, and not consecutive ones.
    is_new: bool,
}

impl Stretch {
    fn origin_at(self, offset: usize) -> usize {
        self.origin as usize + if self.is_new { 0 } else { offset - self.start as usize }
    }
}

impl Contents {
    fn push(&mut self, text: &str, origin: usize, is_new: bool) {
        let (start, is_new) = (self.text.len(), is_new && text.len() > 1);
        let continues = |last: &Stretch| last.is_new == is_new && last.origin_at(start) == origin;
        if !text.is_empty() && !self.stretches.last().is_some_and(continues) {
            self.stretches.push(Stretch { start: start as u32, origin: origin as u32, is_new });
        }
        self.text.push_str(text);
    }

    fn copy(&mut self, from: &Contents, mut span: Span) {
        let mut index = from.stretch_at(span.start);
        while !span.is_empty() {
            let (stretch, next) = (from.stretches[index], from.stretches.get(index + 1));
            let end = next.map_or(span.end, |next| span.end.min(next.start as usize));
            self.push(&from.text[span.start..end], stretch.origin_at(span.start), stretch.is_new);
            (span.start, index) = (end, index + 1);
        }
    }

    fn stretch_at(&self, offset: usize) -> usize {
        self.stretches.partition_point(|stretch| stretch.start as usize <= offset).saturating_sub(1)
    }
}

impl Document {
    pub fn new(text: String) -> Self {
        Document::of_files(text, Vec::new())
    }

    pub fn of_files(text: String, boundaries: Vec<(usize, Boundary)>) -> Self {
        let whole = (!text.is_empty()).then_some(Stretch { start: 0, origin: 0, is_new: false });
        Document(Arc::new(Contents { text, stretches: whole.into_iter().collect(), boundaries }))
    }

    pub fn boundaries(&self) -> &[(usize, Boundary)] {
        &self.0.boundaries
    }

    /// The same text without the boundaries whose indices are `dropped`.
    pub(crate) fn without_boundaries(&self, dropped: impl Fn(usize) -> bool) -> Document {
        let kept = self.boundaries().iter().enumerate().filter(|(index, _)| !dropped(*index));
        let (text, stretches) = (self.0.text.clone(), self.0.stretches.clone());
        Document(Arc::new(Contents {
            text,
            stretches,
            boundaries: kept.map(|(_, it)| it.clone()).collect(),
        }))
    }

    pub fn text(&self) -> &str {
        &self.0.text
    }

    /// Where the byte at `offset` stood in the first text.
    pub fn origin(&self, offset: usize) -> usize {
        let offset = offset.min(self.text().len().saturating_sub(1));
        let stretch = self.0.stretches.get(self.0.stretch_at(offset));
        stretch.map_or(0, |stretch| stretch.origin_at(offset))
    }

    /// The spans of the first text that the bytes of `span` come from.
    pub(crate) fn origins(&self, span: Span) -> impl Iterator<Item = Span> {
        let stretches = &self.0.stretches[self.0.stretch_at(span.start)..];
        let ends = stretches.iter().skip(1).map(|next| next.start as usize).chain([span.end]);
        stretches.iter().zip(ends).map_while(move |(stretch, end)| {
            let (start, end) = (span.start.max(stretch.start as usize), span.end.min(end));
            (start < end).then(|| stretch.origin_at(start)..stretch.origin_at(end - 1) + 1)
        })
    }

    /// Applies patches given in any order. Of two that overlap, the one that starts first wins,
    /// or else the longer, so a patch inside a deleted span goes with that span.
    ///
    /// Every boundary stays, and in its order. One inside a replaced span goes with the bytes that
    /// the patch copies from around it, or else behind the replacement.
    #[must_use]
    pub fn apply<'p>(&self, patches: impl IntoIterator<Item = &'p Patch>) -> Document {
        let mut patches: Vec<&Patch> = patches.into_iter().collect();
        patches.sort_by_key(|patch| {
            (patch.span.start, !patch.span.is_empty(), std::cmp::Reverse(patch.span.end))
        });
        let (mut edited, mut done) = (Contents::default(), 0);
        let mut boundaries = self.boundaries().iter().peekable();
        // Moves each boundary that `is_due` to its place in the copy from `start` that comes next.
        let mut carry = |edited: &mut Contents, start: usize, is_due: &dyn Fn(usize) -> bool| {
            while let Some((at, boundary)) = boundaries.next_if(|(at, _)| is_due(*at)) {
                let offset = edited.text.len() + at.saturating_sub(start);
                edited.boundaries.push((offset, boundary.clone()));
            }
        };
        for patch in patches {
            if patch.span.start < done {
                continue;
            }
            carry(&mut edited, done, &|at| at <= patch.span.start);
            edited.copy(&self.0, done..patch.span.start);
            for piece in &patch.pieces {
                match piece {
                    Piece::Copy(span) => {
                        carry(&mut edited, span.start, &|at| {
                            at < span.end && span.end <= patch.span.end
                        });
                        edited.copy(&self.0, span.clone());
                    }
                    Piece::New(text) => edited.push(text, self.origin(patch.span.start), true),
                }
            }
            done = patch.span.end;
        }
        carry(&mut edited, done, &|_| true);
        edited.copy(&self.0, done..self.text().len());
        edited.text.shrink_to_fit();
        Document(Arc::new(edited))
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

    #[test]
    fn stretches_give_the_origins_that_a_table_of_every_byte_would() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let (mut document, mut table) = (Document::new("x".repeat(40)), Vec::from_iter(0..40));
            for _ in 0..12 {
                let mut span = || {
                    let start = random.usize(..table.len());
                    start..random.usize(start..table.len().min(start + 5))
                };
                let (replaced, copied, new) = (span(), span(), span().len());
                let pieces = vec!["y".repeat(new).into(), copied.clone().into()];
                document = document.apply(&[Patch { span: replaced.clone(), pieces }]);
                let origins = [vec![table[replaced.start]; new], table[copied].to_vec()].concat();
                table.splice(replaced, origins);
                assert!((0..table.len()).all(|at| document.origin(at) == table[at]));
            }
            table.sort_unstable();
            table.dedup();
            assert_eq!(
                united(document.origins(0..document.text().len()))
                    .into_iter()
                    .flatten()
                    .collect::<Vec<_>>(),
                table
            );
        }
    }
}
