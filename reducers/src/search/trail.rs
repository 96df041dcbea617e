//! Where the failure has been lost before. A candidate that removes all that a lost one removed
//! will nearly always lose it too, whichever edits do so, and that is known without a compiler.

use std::sync::Arc;

use crate::edit::{Document, Edit, Span, united};

/// Only so many losses are remembered, the latest first.
const MOST_LOSSES: usize = 256;

/// The offset in the original of each word and sign of a text, in order. Counting these marks
/// measures a part of the text without its layout.
pub(super) struct Marks(Vec<u32>);

/// The spans of the original that a candidate lacks, orphans included, in order and apart.
#[derive(Clone, Default)]
pub(super) struct Removed(Arc<[Span]>);

impl Marks {
    pub fn of(document: &Document) -> Marks {
        let bytes = document.text().as_bytes();
        let is_in_word = |at: usize| bytes[at].is_ascii_alphanumeric() || bytes[at] == b'_';
        let starts = (0..bytes.len()).filter(|&at| {
            !(bytes[at].is_ascii_whitespace() || at > 0 && is_in_word(at) && is_in_word(at - 1))
        });
        let mut marks: Vec<u32> = starts.map(|at| document.origin(at) as u32).collect();
        marks.sort_unstable();
        marks.dedup();
        marks.shrink_to_fit();
        Marks(marks)
    }

    fn index(&self, origin: usize) -> usize {
        self.0.partition_point(|&mark| (mark as usize) < origin)
    }

    pub fn missing_from(&self, candidate: &Document) -> Removed {
        let (mut spans, mut done) = (Vec::new(), 0);
        let left = united(candidate.origins(0..candidate.text().len()));
        for left in left.into_iter().chain(std::iter::once(usize::MAX..usize::MAX)) {
            if let missing @ [first, ..] = &self.0[done..self.index(left.start)] {
                spans.push(*first as usize..missing[missing.len() - 1] as usize + 1);
            }
            done = self.index(left.end);
        }
        Removed(spans.into())
    }

    /// The part of `removed` that the edits patch themselves, as opposed to their orphans.
    pub fn patched<'e>(
        &self,
        removed: &Removed,
        base: &Document,
        edits: impl Iterator<Item = &'e Edit>,
    ) -> Removed {
        let patches = edits.flat_map(|edit| &edit.patches);
        let patched = united(patches.flat_map(|patch| base.origins(patch.span.clone())));
        let mut common: Vec<Span> = removed.common(&patched).collect();
        common.dedup_by(|next, last| {
            let joins = self.count(last.end..next.start) == 0;
            last.end = if joins { next.end } else { last.end };
            joins
        });
        Removed(common.into())
    }

    fn indices(&self, span: &Span) -> Span {
        self.index(span.start)..self.index(span.end)
    }

    fn count(&self, span: Span) -> usize {
        self.index(span.end).saturating_sub(self.index(span.start))
    }

    pub fn weigh(&self, removed: &Removed) -> usize {
        removed.0.iter().map(|span| self.count(span.clone())).sum()
    }

    fn weigh_common(&self, a: &Removed, b: &Removed) -> usize {
        b.common(&a.0).map(|span| self.count(span)).sum()
    }
}

/// For each part of a text, the chance that the failure needs it.
pub(super) struct RiskMap<'m> {
    marks: &'m Marks,
    /// For each mark, the sum of the chances of all marks before it.
    sums: Vec<f32>,
}

impl RiskMap<'_> {
    /// The chance that these spans of the best text hold something that is needed.
    pub fn risk(&self, base: &Document, spans: &[Span]) -> f64 {
        let origins = spans.iter().flat_map(|span| base.origins(span.clone()));
        let indices = origins.map(|origins| self.marks.indices(&origins));
        indices
            .map(|range| f64::from(self.sums[range.end] - self.sums[range.start]))
            .sum::<f64>()
            .min(1.0)
    }
}

impl Removed {
    pub fn of(base: &Document, spans: &[Span]) -> Removed {
        Removed(united(spans.iter().flat_map(|span| base.origins(span.clone()))).into())
    }

    fn first_after(&self, origin: usize) -> usize {
        self.0.partition_point(|span| span.end <= origin)
    }

    fn common(&self, spans: &[Span]) -> impl Iterator<Item = Span> {
        spans.iter().flat_map(|span| {
            let own = self.0[self.first_after(span.start)..].iter();
            let own = own.take_while(|own| own.start < span.end);
            own.map(|own| own.start.max(span.start)..own.end.min(span.end))
        })
    }

    pub fn contains(&self, origin: usize) -> bool {
        self.0.get(self.first_after(origin)).is_some_and(|span| span.contains(&origin))
    }
}

#[derive(Clone)]
struct Loss {
    removed: Removed,
    patched: Removed,
    pass: usize,
    /// How many marks of `removed` the best text still has.
    weight: usize,
}

#[derive(Clone, Default)]
pub(super) struct Trail(Vec<Loss>);

impl Trail {
    pub fn add(&mut self, removed: Removed, patched: Removed, pass: usize) {
        self.0.truncate(MOST_LOSSES - 1);
        self.0.insert(0, Loss { removed, patched, pass, weight: 0 });
    }

    /// Narrows each loss down to what a text has left of it, since the rest was not the cause.
    pub fn narrow(&mut self, marks: &Marks) {
        self.0.retain_mut(|loss| {
            loss.weight = marks.weigh(&loss.removed);
            loss.weight > 0
        });
    }

    /// Spreads each loss over the marks that it patched, one of which is needed. The narrowest come
    /// first, since they explain a wide loss that holds them. `None` if nothing has been lost.
    pub fn risk_map<'m>(&self, marks: &'m Marks) -> Option<RiskMap<'m>> {
        let weighed = self.0.iter().map(|loss| (marks.weigh(&loss.patched), &loss.patched));
        let mut losses: Vec<_> = weighed.filter(|(weight, _)| *weight > 0).collect();
        losses.sort_by_key(|(weight, _)| *weight);
        losses.first()?;
        let mut sums = vec![0.0_f32; marks.0.len() + 1];
        for (weight, patched) in losses {
            let indices = || patched.0.iter().flat_map(|span| marks.indices(span));
            let unexplained = 1.0 - indices().map(|index| sums[index + 1]).sum::<f32>().min(1.0);
            indices().for_each(|index| sums[index + 1] += unexplained / weight as f32);
        }
        let mut total = 0.0_f64;
        for sum in &mut sums {
            total += f64::from(*sum);
            *sum = total as f32;
        }
        Some(RiskMap { marks, sums })
    }

    /// The largest share of any loss that a candidate repeats. A rewrite may well succeed where
    /// another pass failed on the same code, so that counts only if it takes much more.
    pub fn repeated(&self, marks: &Marks, removed: &Removed, rewriting: Option<usize>) -> f64 {
        let weight = marks.weigh(removed);
        let is_telling = |loss: &&Loss| {
            rewriting.is_none_or(|pass| pass == loss.pass || weight >= 2 * loss.weight)
        };
        let share =
            |loss: &Loss| marks.weigh_common(&loss.removed, removed) as f64 / loss.weight as f64;
        self.0
            .iter()
            .filter(|loss| loss.weight > 0)
            .filter(is_telling)
            .map(share)
            .fold(0.0, f64::max)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::edit::Patch;

    #[test]
    fn a_loss_narrows_down_to_what_successes_leave_of_it() {
        let first = Document::new("a b c d e f".into());
        let without = |text: &Document, span| text.apply(&[Patch::delete(span)]);
        let lost = Marks::of(&first).missing_from(&without(&first, 0..8));
        let mut trail = Trail::default();
        trail.add(lost.clone(), lost, 0);
        let best = without(&first, 0..4);
        let marks = Marks::of(&best);
        trail.narrow(&marks);
        let repeated = |span, rewriting| {
            trail.repeated(&marks, &marks.missing_from(&without(&best, span)), rewriting)
        };
        assert_eq!(best.text(), "c d e f");
        assert_eq!([0..3, 2..7, 4..7].map(|span| repeated(span, None)), [1.0, 0.5, 0.0]);
        assert_eq!([0..3, 0..7].map(|span| repeated(span, Some(1))), [0.0, 1.0]);
        assert_eq!(trail.risk_map(&marks).unwrap().risk(&best, &[0..1, 4..7]), 0.5);
    }
}
