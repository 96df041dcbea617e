//! Searches for rewrites with which a shader passes, and shrinks them to the fewest.

use std::collections::BTreeMap;

use anyhow::Result;
use reducers::analysis::Rewrite;

use super::draft::{Draft, Focus, Spot, Step};
use super::minimise::fewest;
use super::trial::{Fate, Trial};
use crate::case::Layout;

/// How often one rewrite is repeated, for the code that an earlier round of it has covered or made.
const MOST_ROUNDS: usize = 8;
/// How many other failures in a row the search goes past.
const MOST_DETOURS: usize = 2;
/// How many of the drafts that end in one other failure are rewritten further.
const DETOURS_ALIKE: usize = 2;
/// A rewrite that fits at most so many spots is also tried at each alone.
const FEW_SPOTS: usize = 4;

/// Rewrites in the order in which they are applied, by their indices.
pub(super) type Recipe = Vec<usize>;

pub(super) struct Search<'a> {
    pub trial: &'a Trial<'a>,
    pub layout: Layout,
    pub rewrites: &'a [Rewrite],
    /// Whether a rewrite that needs a proof can get one.
    pub can_prove: bool,
    /// The best that each rewrite has come to so far.
    pub fates: BTreeMap<usize, Fate>,
}

/// Takes a draft that passes, and says whether the search can end.
pub(super) type Taker<'a> = dyn FnMut(Draft, &Focus) -> Result<bool> + 'a;

impl Search<'_> {
    fn test(&self, draft: &Draft) -> Result<Fate> {
        self.trial.test(&draft.case(self.layout)?)
    }

    /// The draft after one round of a rewrite and, if there is more to do, after all of them.
    fn variants(&self, draft: &Draft, rewrite: usize, focus: &Focus) -> Result<Vec<Draft>> {
        let mut variants: Vec<Draft> = Vec::new();
        for _ in 0..MOST_ROUNDS {
            let Some(next) = variants.last().unwrap_or(draft).rewritten(rewrite, focus)? else {
                break;
            };
            variants.truncate(1);
            variants.push(next);
        }
        Ok(variants)
    }

    /// The best variant of each of the rewrites that fit, with its fate.
    fn each(
        &mut self,
        draft: &Draft,
        rewrites: &[usize],
        focus: &Focus,
    ) -> Result<Vec<(Draft, Fate)>> {
        let best = |rewrite: &usize| -> Result<Option<(Draft, Fate)>> {
            let mut best: Option<(Draft, Fate)> = None;
            if !self.trial.has_time() || self.rewrites[*rewrite].needs_proof && !self.can_prove {
                return Ok(None);
            }
            let mut variants = self.variants(draft, *rewrite, focus)?;
            let mut index = 0;
            while let Some(variant) = variants.get(index).cloned() {
                let fate = self.test(&variant)?;
                // The rewrite may be right for the place, and go wrong somewhere else.
                if let [.., step] = &variant.plan[..]
                    && index == 0
                    && !matches!(fate, Fate::Passes | Fate::Fails)
                    && (2..=FEW_SPOTS).contains(&step.spots.len())
                {
                    for spot in &step.spots {
                        variants.push(
                            draft.replay(&[Step { rewrite: *rewrite, spots: [*spot].into() }])?,
                        );
                    }
                }
                if best.as_ref().is_none_or(|(_, old)| {
                    merit(&fate) > merit(old) || fate == Fate::Fails && *old == fate
                }) {
                    best = Some((variant, fate));
                }
                index = if best.as_ref().is_some_and(|(_, fate)| *fate == Fate::Passes) {
                    usize::MAX
                } else {
                    index + 1
                };
            }
            Ok(best)
        };
        let results =
            oracles::context().map(rewrites, best).into_iter().collect::<Result<Vec<_>>>()?;
        for (rewrite, (_, fate)) in rewrites
            .iter()
            .zip(&results)
            .filter_map(|(rewrite, result)| Some((rewrite, result.as_ref()?)))
        {
            self.fates.entry(*rewrite).or_insert(fate.clone());
        }
        Ok(results.into_iter().flatten().collect())
    }

    /// Tries the recipes, each on its own and then one on top of the other.
    pub(super) fn follow(
        &mut self,
        start: &Draft,
        recipes: &[Recipe],
        focus: &Focus,
        take: &mut Taker<'_>,
    ) -> Result<bool> {
        let all = (recipes.len() > 1).then(|| recipes.concat());
        for recipe in recipes.iter().chain(&all).take_while(|_| self.trial.has_time()) {
            let apply = |draft: Draft, rewrite: &usize| {
                anyhow::Ok(self.variants(&draft, *rewrite, focus)?.pop().unwrap_or(draft))
            };
            let draft = recipe.iter().try_fold(start.clone(), apply)?;
            if !draft.plan.is_empty() && self.test(&draft)? == Fate::Passes && take(draft, focus)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Tries each rewrite, then more after any that uncovers another failure, then all of them one on
    /// top of the other, and with `tries_pairs` each after each.
    pub(super) fn explore(
        &mut self,
        start: &Draft,
        focus: &Focus,
        tries_pairs: bool,
        take: &mut Taker<'_>,
    ) -> Result<bool> {
        let all: Vec<usize> = (0..self.rewrites.len()).collect();
        let singles = self.each(start, &all, focus)?;
        let mut level = singles.clone();
        let mut met: Vec<Fate> = Vec::new();
        for detour in 0..=MOST_DETOURS {
            if self.offer(&level, focus, take)? {
                return Ok(true);
            }
            let mut next = Vec::new();
            for (draft, fate) in level.iter().filter(|(_, fate)| {
                detour < MOST_DETOURS && matches!(fate, Fate::FailsOtherwise(_))
            }) {
                if met.iter().filter(|known| *known == fate).count() < DETOURS_ALIKE {
                    met.push(fate.clone());
                    next.extend(self.each(draft, &all, focus)?);
                }
            }
            level = next;
        }
        let mut pile = start.clone();
        for rewrite in all.iter().chain(&all) {
            let results = self.each(&pile, &[*rewrite], focus)?;
            if self.offer(&results, focus, take)? {
                return Ok(true);
            }
            pile = results
                .into_iter()
                .find(|(_, fate)| *fate == Fate::Fails)
                .map_or(pile, |(draft, _)| draft);
        }
        for (draft, _) in singles.iter().filter(|(_, fate)| {
            tries_pairs && matches!(fate, Fate::Fails | Fate::FailsOtherwise(_))
        }) {
            let results = self.each(draft, &all, focus)?;
            if self.offer(&results, focus, take)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Offers each draft that passes, and says whether any was taken.
    fn offer(
        &self,
        results: &[(Draft, Fate)],
        focus: &Focus,
        take: &mut Taker<'_>,
    ) -> Result<bool> {
        let mut is_taken = false;
        for (draft, _) in results.iter().filter(|(_, fate)| *fate == Fate::Passes) {
            is_taken |= take(draft.clone(), focus)?;
        }
        Ok(is_taken)
    }
}

fn merit(fate: &Fate) -> u8 {
    match fate {
        Fate::Unclear(_) => 0,
        Fate::Fails => 1,
        Fate::FailsOtherwise(_) => 2,
        Fate::Passes => 3,
    }
}

/// The draft with the fewest of its rewritings with which it still passes.
pub(super) fn shrink(
    start: &Draft,
    draft: Draft,
    focus: &Focus,
    trial: &Trial<'_>,
    layout: Layout,
) -> Result<Draft> {
    let passes = |plan: &[Step]| {
        Ok(trial.has_time() && trial.test(&start.replay(plan)?.case(layout)?)? == Fate::Passes)
    };
    // A later step's spots may lie in what a needless earlier one wrote, so rewrites are dropped first.
    let afresh = |rewrites: &[usize]| {
        rewrites.iter().try_fold(start.clone(), |draft, rewrite| {
            anyhow::Ok(draft.rewritten(*rewrite, focus)?.unwrap_or(draft))
        })
    };
    let all: Vec<usize> = draft.plan.iter().map(|step| step.rewrite).collect();
    let fewer = fewest(all.clone(), |rewrites| {
        Ok(trial.has_time() && trial.test(&afresh(rewrites)?.case(layout)?)? == Fate::Passes)
    })?;
    let steps = fewest(if fewer == all { draft.plan } else { afresh(&fewer)?.plan }, passes)?;
    let spots: Vec<(usize, Spot)> = steps
        .iter()
        .enumerate()
        .flat_map(|(index, step)| step.spots.iter().map(move |spot| (index, *spot)))
        .collect();
    let plan = |spots: &[(usize, Spot)]| -> Vec<Step> {
        let own =
            |index| spots.iter().filter(move |(step, _)| *step == index).map(|(_, spot)| *spot);
        let all = steps
            .iter()
            .enumerate()
            .map(|(index, step)| Step { rewrite: step.rewrite, spots: own(index).collect() });
        all.filter(|step| !step.spots.is_empty()).collect()
    };
    start.replay(&plan(&fewest(spots, |spots| passes(&plan(spots)))?))
}

impl Draft {
    pub(super) fn recipe(&self) -> Recipe {
        let mut recipe: Recipe = self.plan.iter().map(|step| step.rewrite).collect();
        recipe.dedup();
        recipe
    }
}
