//! The owner's files with some rewrites applied. Nothing is written to disk.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::Result;
use reducers::analysis::Rewriting;
use reducers::edit::{Document, Patch, Span};
use reducers::preprocess::{FilePatch, Lifter, SourceLocation, same_tokens};

use crate::case::{Case, Layout, Source};
use crate::reduce::hints;

/// A token of a draft, by a name that stays the same when other rewrites come and go.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Spot {
    /// The place in the owner's files of the token, or of the code that it has replaced.
    origin: SourceLocation,
    /// The token's offset within such new code.
    within: usize,
    /// For a token of a macro's definition, its place there.
    definition: Option<SourceLocation>,
}

/// One rewrite, at some spots.
#[derive(Clone)]
pub(super) struct Step {
    pub rewrite: usize,
    pub spots: BTreeSet<Spot>,
}

/// The parts of the owner's files that may be rewritten, as files and spans.
pub(super) type Focus = [(usize, Span)];

/// What becomes of a rewriting inside a macro's expansion. Each is tried if the one before goes wrong.
#[derive(Clone, Copy, PartialEq)]
enum InMacro {
    EditDefinition,
    SpellOutCall,
    Skip,
}

#[derive(Clone)]
pub(super) struct Draft {
    /// Each of the source's files, whose origins are offsets in the owner's.
    pub files: Vec<Document>,
    pub expanded: Case,
    /// The steps that have led here.
    pub plan: Vec<Step>,
}

impl Draft {
    pub(super) fn new(source: &Arc<Source>) -> Result<Draft> {
        let files = source.files.iter().map(|file| Document::new(file.text.to_string())).collect();
        Ok(Draft { files, expanded: Case::new(source, Layout::Expanded)?, plan: Vec::new() })
    }

    pub(super) fn case(&self, layout: Layout) -> Result<Case> {
        if layout == Layout::Expanded {
            Ok(self.expanded.clone())
        } else {
            Case::new(&self.expanded.source, layout)
        }
    }

    /// Applies a rewrite wherever it can within the focus. `None` if that is nowhere.
    pub(super) fn rewritten(&self, rewrite: usize, focus: &Focus) -> Result<Option<Draft>> {
        self.apply(rewrite, &|spot| {
            focus
                .iter()
                .any(|(file, span)| *file == spot.origin.file && span.contains(&spot.origin.offset))
        })
    }

    pub(super) fn replay(&self, plan: &[Step]) -> Result<Draft> {
        let next = |draft: Draft, step: &Step| {
            Ok(draft.apply(step.rewrite, &|spot| step.spots.contains(spot))?.unwrap_or(draft))
        };
        plan.iter().try_fold(self.clone(), next)
    }

    fn spot(&self, lifter: &Lifter<'_>, offset: usize) -> Option<Spot> {
        let original = |place: SourceLocation| SourceLocation {
            offset: self.files[place.file].origin(place.offset),
            ..place
        };
        let used = lifter.use_of(offset)?;
        let is_alike =
            |earlier: &usize| self.files[used.file].origin(*earlier) == original(used).offset;
        let within = (0..used.offset).rev().take_while(is_alike).count();
        Some(Spot {
            origin: original(used),
            within,
            definition: lifter.definition_of(offset).map(original),
        })
    }

    fn apply(&self, rewrite: usize, is_chosen: &dyn Fn(&Spot) -> bool) -> Result<Option<Draft>> {
        let (case, lifter) = (&self.expanded, self.expanded.lifter());
        let spots =
            lifter.offsets().filter_map(|offset| Some((offset, self.spot(&lifter, offset)?)));
        let chosen: BTreeMap<usize, Spot> = spots.filter(|(_, spot)| is_chosen(spot)).collect();
        let definitions: BTreeSet<SourceLocation> =
            chosen.keys().filter_map(|offset| lifter.definition_of(*offset)).collect();
        // An edit of a definition changes every call, so each of them must get the same rewriting.
        let is_wanted = |offset: usize| {
            chosen.contains_key(&offset)
                || lifter.definition_of(offset).is_some_and(|place| definitions.contains(&place))
        };
        // A new name must also be free in the branches that this command leaves out.
        let mut rewritings = case.format.language(hints(case)).rewritings(
            case.text(),
            rewrite,
            &is_wanted,
            &lifter.words(),
        );
        rewritings.retain(|rewriting| holds_in_every_permutation(rewriting, &lifter));
        let is_in_macro = |rewriting: &Rewriting| {
            rewriting.patches.iter().any(|patch| lifter.touches_macro(&patch.span))
        };
        let ways = [InMacro::EditDefinition, InMacro::SpellOutCall, InMacro::Skip];
        for way in ways.into_iter().take(if rewritings.iter().any(is_in_macro) { 3 } else { 1 }) {
            let (mut patches, mut expected, mut spots) =
                (Vec::<FilePatch>::new(), Vec::<Patch>::new(), BTreeSet::new());
            for rewriting in rewritings
                .iter()
                .filter(|rewriting| way != InMacro::Skip || !is_in_macro(rewriting))
            {
                let Some(lifted) = lifter.lift(&rewriting.patches, way == InMacro::EditDefinition)
                else {
                    continue;
                };
                let spot = chosen.get(&rewriting.anchor);
                let is_repeat = lifted.patches.iter().all(|patch| patches.contains(patch));
                let is_free = |new: &FilePatch| {
                    patches.iter().all(|old| {
                        old.file != new.file || !overlap(&old.patch.span, &new.patch.span)
                    })
                };
                let is_new = (spot.is_some() || lifted.is_of_definition)
                    && lifted.patches.iter().all(is_free);
                if (is_repeat || is_new)
                    && !lifted.expanded.iter().all(|patch| expected.contains(patch))
                {
                    patches.extend(lifted.patches.into_iter().filter(|_| !is_repeat));
                    expected.extend(lifted.expanded);
                    spots.extend(spot);
                }
            }
            if let Some(draft) = self.patched(&patches, &expected)?.filter(|_| !spots.is_empty()) {
                return Ok(Some(Draft {
                    plan: [&self.plan[..], &[Step { rewrite, spots }]].concat(),
                    ..draft
                }));
            }
        }
        Ok(None)
    }

    /// The patched files, if they expand to just what the patches over the expanded text make of that.
    fn patched(&self, patches: &[FilePatch], expected: &[Patch]) -> Result<Option<Draft>> {
        if patches.is_empty() {
            return Ok(None);
        }
        let apply = |(file, document): (usize, &Document)| {
            document
                .apply(patches.iter().filter(|patch| patch.file == file).map(|patch| &patch.patch))
        };
        let files: Vec<Document> = self.files.iter().enumerate().map(apply).collect();
        let Ok(source) = self.expanded.source.with_texts(files.iter().map(Document::text)) else {
            return Ok(None);
        };
        let expanded = Case::new(&source, Layout::Expanded)?;
        let is_right = source.files.len() == files.len()
            && same_tokens(expanded.text(), self.expanded.document.apply(expected).text());
        Ok(is_right.then_some(Draft { files, expanded, plan: Vec::new() }))
    }
}

/// Two insertions at one place overlap too, since their order would be open.
fn overlap(first: &Span, second: &Span) -> bool {
    first.start < second.end && second.start < first.end || first.start == second.start
}

/// Whether what a rewriting has counted on does not hang on a macro that another compile may change.
fn holds_in_every_permutation(rewriting: &Rewriting, lifter: &Lifter<'_>) -> bool {
    let is_in_main_file =
        |patch: &Patch| lifter.use_of(patch.span.start).is_some_and(|place| place.file == 0);
    let is_own = |(name, count): &(String, usize)| {
        lifter.mentions(name) <= *count && rewriting.patches.iter().all(is_in_main_file)
    };
    // A number may stand in the same definition as the code around it.
    let is_fixed = |offset: &usize| {
        lifter.is_spelt_together(*offset, rewriting.anchor)
            || !lifter.touches_macro(&(*offset..offset + 1))
    };
    rewriting.relies_on.iter().all(|span| lifter.is_unconditional(span))
        && rewriting.literals.iter().all(is_fixed)
        && rewriting.global.as_ref().is_none_or(is_own)
}
