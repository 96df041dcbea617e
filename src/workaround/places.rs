//! Finds every place in the owner's files that triggers the failure.
//!
//! A reproducer shows one place, and so what the others look like. All suspects of that shape are
//! taken out, and what still fails is reduced again, until the shader compiles. Then each suspect is
//! put back alone, and it is a place if the failure returns.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use reducers::analysis::Suspect;
use reducers::edit::Span;
use reducers::preprocess::{Lifter, SourceLocation};
use serde::Serialize;

use super::minimise::fewest;
use super::trial::{Fate, Trial};
use crate::case::{Case, Source};
use crate::problem::{Effort, Input, Problem};
use crate::reduce::{Reduction, hints, without};

/// The most reductions. Each finds a new shape of place.
const MOST_ROUNDS: usize = 16;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(crate) struct Position {
    /// The path from the command's folder.
    pub file: PathBuf,
    pub line: usize,
    pub column: usize,
    /// The line's text.
    pub source: String,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(crate) struct Place {
    #[serde(flatten)]
    pub position: Position,
    /// Where a macro spells the code, if one does.
    pub definition: Option<Position>,
}

#[derive(Default)]
pub(super) struct Places {
    pub all: Vec<Place>,
    /// Whether the failure is gone without them.
    pub is_complete: bool,
    /// The failure that shows then.
    pub behind: Option<String>,
    /// The statements of the places, and those that the reproducers are made from.
    pub focus: Vec<(usize, Span)>,
    /// The shader without the places.
    pub remainder: Option<Case>,
}

impl Place {
    /// The same place with other paths for its files.
    pub(crate) fn moved(&self, path: impl Fn(&Path) -> PathBuf) -> Place {
        let moved =
            |position: &Position| Position { file: path(&position.file), ..position.clone() };
        Place { position: moved(&self.position), definition: self.definition.as_ref().map(moved) }
    }
}

impl Position {
    fn of(source: &Source, place: SourceLocation) -> Option<Position> {
        let file = source.files.get(place.file)?;
        let line = file.line_of(place.offset);
        let path =
            file.path.components().filter(|part| *part != std::path::Component::CurDir).collect();
        Some(Position {
            file: path,
            line,
            column: file.column_of(place.offset),
            source: file.line(line).trim_end().to_owned(),
        })
    }
}

struct Finder<'a> {
    trial: &'a Trial<'a>,
    original: &'a Case,
    suspects: Vec<Suspect>,
    /// The suspects that a reproducer has needed, and those that it has anything of.
    blamed: BTreeSet<usize>,
    involved: BTreeSet<usize>,
}

pub(super) fn find(reduction: &Reduction<'_>, trial: &Trial<'_>) -> Result<Places> {
    let original = &reduction.original;
    let suspects = original.format.language(hints(original)).suspects(original.text());
    let mut finder =
        Finder { trial, original, suspects, blamed: BTreeSet::new(), involved: BTreeSet::new() };
    let (problem, reproducer) = reduction.result();
    let (mut latest, mut candidates, mut is_complete) =
        ((problem.clone(), reproducer.clone()), BTreeSet::new(), false);
    for _ in 0..MOST_ROUNDS {
        let Some((more, fate)) = finder.widen(&latest.0, &latest.1, &candidates)? else { break };
        (candidates, is_complete) = (more, fate != Fate::Fails);
        if is_complete || !trial.has_time() {
            break;
        }
        let rest = finder.lacking(&candidates);
        latest = reduction.shrink_other(trial.problem_of(&rest)?, rest, trial.deadline)?;
        // A reduction that was cut short points at nothing.
        if !trial.has_time() {
            break;
        }
    }
    let found = if is_complete {
        finder.sift(&candidates)?
    } else {
        finder.blamed.intersection(&candidates).copied().collect()
    };
    let remainder = finder.lacking(&found);
    let (behind, is_complete) =
        match finder.trial.problem.test(Input::Case(&remainder), Effort::Confirm)? {
            tried if tried.verdict.reproduces() || trial.is_same_bug(&tried) => (None, false),
            tried => (tried.other_failure().map(|failure| failure.title()), is_complete),
        };
    let lifter = original.lifter();
    let all: BTreeSet<Place> =
        found.iter().filter_map(|index| finder.place(&lifter, *index)).collect();
    let statements: BTreeSet<(usize, usize)> = found
        .union(&finder.involved)
        .map(|index| &finder.suspects[*index].statement)
        .map(|span| (span.start, span.end))
        .collect();
    let focus =
        statements.into_iter().filter_map(|(start, end)| lifter.extent_of(&(start..end))).collect();
    Ok(Places {
        all: all.into_iter().collect(),
        is_complete,
        behind,
        focus,
        remainder: Some(remainder),
    })
}

impl Finder<'_> {
    fn lacking(&self, indices: &BTreeSet<usize>) -> Case {
        without(self.original, indices.iter().map(|index| &self.suspects[*index]))
    }

    fn fate(&self, removed: &BTreeSet<usize>) -> Result<Fate> {
        self.trial.glance_at_any_form(&self.lacking(removed))
    }

    /// Adds to the `candidates` what a reproducer needs, and all that looks like it. Gives them with
    /// the fate of the shader that lacks them, or `None` if nothing more can be taken out.
    fn widen(
        &mut self,
        problem: &Problem,
        reproducer: &Case,
        candidates: &BTreeSet<usize>,
    ) -> Result<Option<(BTreeSet<usize>, Fate)>> {
        let mut own = reproducer.format.language(hints(reproducer)).suspects(reproducer.text());
        own.sort_by_key(|suspect| suspect.rank);
        let origin = |suspect: &Suspect| self.original.provenance(suspect.anchor);
        let sources: BTreeSet<_> =
            reproducer.lifter().offsets().map(|offset| reproducer.provenance(offset)).collect();
        let involved: Vec<usize> = (0..self.suspects.len())
            .filter(|index| sources.contains(&origin(&self.suspects[*index])))
            .collect();
        self.involved.extend(&involved);
        let mut choices: Vec<Vec<usize>> = Vec::new();
        let counterpart = |suspect: &Suspect| {
            let at = reproducer.provenance(suspect.anchor);
            let same = involved.iter().filter(|index| {
                origin(&self.suspects[**index]) == at && !candidates.contains(index)
            });
            same.copied().find(|index| {
                self.suspects[*index].rank == suspect.rank
                    || self.suspects[*index].shape == suspect.shape
            })
        };
        let trial = Trial { problem, ..*self.trial };
        for suspect in own.iter().filter(|suspect| counterpart(suspect).is_some()) {
            if matches!(
                trial.glance(&without(reproducer, [suspect]))?,
                Fate::Passes | Fate::FailsOtherwise(_)
            ) {
                choices.push(
                    own.iter()
                        .filter(|other| other.shape == suspect.shape)
                        .filter_map(counterpart)
                        .collect(),
                );
                break;
            }
        }
        let needed = choices.len();
        // An edit may have changed the construct beyond recognition, or its like may be beyond removal.
        let mut rest: Vec<usize> =
            involved.iter().copied().filter(|index| !candidates.contains(index)).collect();
        rest.sort_by_key(|index| self.suspects[*index].rank);
        choices.extend(rest.into_iter().map(|index| vec![index]));
        for (number, blamed) in choices.into_iter().enumerate() {
            let is_alike = |index: &usize| {
                blamed
                    .iter()
                    .any(|known| self.suspects[*known].shape == self.suspects[*index].shape)
            };
            for added in [(0..self.suspects.len()).filter(is_alike).collect(), blamed.clone()] {
                let wider: BTreeSet<usize> = candidates.iter().copied().chain(added).collect();
                let fate = self.fate(&wider)?;
                if !matches!(fate, Fate::Unclear(_)) {
                    // A guess is blamed only once the failure has gone with it.
                    if number < needed || fate != Fate::Fails {
                        self.blamed.extend(blamed);
                    }
                    return Ok(Some((wider, fate)));
                }
            }
            if !self.trial.has_time() {
                break;
            }
        }
        Ok(None)
    }

    /// The candidates that trigger the failure, alone or together.
    fn sift(&self, candidates: &BTreeSet<usize>) -> Result<BTreeSet<usize>> {
        let (mut found, mut groups) =
            (BTreeSet::new(), vec![Vec::from_iter(candidates.iter().copied())]);
        while !groups.is_empty() && self.trial.has_time() {
            let (single, larger): (Vec<_>, Vec<_>) =
                groups.into_iter().partition(|group| group.len() == 1);
            found.extend(single.into_iter().flatten());
            // A few are put back one by one, since most of them tend to be places.
            let parts: Vec<&[usize]> = larger
                .iter()
                .flat_map(|group| {
                    group.chunks(if group.len() <= 4 { 1 } else { group.len().div_ceil(4) })
                })
                .collect();
            let fails = |part: &&[usize]| {
                Ok(self.fate(
                    &candidates.iter().copied().filter(|index| !part.contains(index)).collect(),
                )? == Fate::Fails)
            };
            let answers =
                oracles::context().map(&parts, fails).into_iter().collect::<Result<Vec<bool>>>()?;
            groups = parts
                .iter()
                .zip(answers)
                .filter(|(_, fails)| *fails)
                .map(|(part, _)| part.to_vec())
                .collect();
        }
        found.extend(groups.into_iter().flatten().filter(|index| self.blamed.contains(index)));
        let is_enough = |more: &[usize]| {
            anyhow::Ok(matches!(
                self.fate(&found.iter().chain(more).copied().collect())?,
                Fate::Passes | Fate::FailsOtherwise(_)
            ))
        };
        if self.trial.has_time() && !is_enough(&[])? {
            // The rest trigger it only together, so those that a reproducer needed are named with them.
            let rest = fewest(candidates.difference(&found).copied().collect(), |more| {
                Ok(self.trial.has_time() && is_enough(more)?)
            })?;
            let is_partner = |index: &&usize| {
                rest.iter().any(|other| self.suspects[*other].shape == self.suspects[**index].shape)
            };
            let partners: Vec<usize> = self.blamed.iter().filter(is_partner).copied().collect();
            found.extend(rest.into_iter().chain(partners));
        }
        // Suspects that go by the same patches cannot be told apart.
        let is_twin = |index: &&usize| {
            found
                .iter()
                .any(|known| self.suspects[*known].removal == self.suspects[**index].removal)
        };
        found.extend(Vec::from_iter(candidates.iter().filter(is_twin)));
        Ok(found)
    }

    fn place(&self, lifter: &Lifter<'_>, index: usize) -> Option<Place> {
        let (anchor, source) = (self.suspects[index].anchor, &self.original.source);
        let definition = lifter.definition_of(anchor).and_then(|place| Position::of(source, place));
        Some(Place { position: Position::of(source, lifter.use_of(anchor)?)?, definition })
    }
}
