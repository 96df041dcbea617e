//! A round of tries: what it is planned from, and what its outcomes leave for the next round.
//! Knows nothing of how the tries are chosen or run.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::beliefs::{Beliefs, Lesson};
use super::candidate::{Base, Best};
use super::planner::{Planner, Rules, Try};

/// Tries of one text that all run, whatever each other's answers are.
pub(super) struct Round<'a> {
    pub tries: Vec<Try>,
    /// The planner as it stands if all the tries fail.
    planner: Planner<'a>,
}

/// What a round's try came to.
#[derive(Clone)]
pub(super) struct Outcome {
    pub kept: Option<Best>,
}

impl Outcome {
    fn lesson(&self) -> Lesson {
        if self.kept.is_some() { Lesson::Kept } else { Lesson::Lost }
    }
}

/// The index of the outcome that becomes the best: the smallest, and the first of equals.
pub(super) fn winner<'o>(outcomes: impl Iterator<Item = &'o Outcome>) -> Option<(usize, &'o Best)> {
    let kept = outcomes.enumerate().filter_map(|(at, outcome)| Some((at, outcome.kept.as_ref()?)));
    kept.reduce(|old, new| if new.1.standing.beats(old.1.standing) { new } else { old })
}

/// All that a round is planned from. Unlike a round, it holds no text that has been beaten.
pub(super) enum RoundStart<'a> {
    /// The last round changed nothing.
    Unchanged(Planner<'a>),
    Changed {
        rules: &'a Rules<'a>,
        best: Best,
        beliefs: Beliefs,
        tries: usize,
    },
}

impl<'a> RoundStart<'a> {
    pub fn first(rules: &'a Rules<'a>, best: Best, tries: usize) -> Self {
        RoundStart::Changed { rules, best, beliefs: Beliefs::new(&rules.passes), tries }
    }

    /// A round without tries ends the search. Once `cancel` is set, the round is of no use.
    pub fn plan(self, cancel: &AtomicBool) -> Round<'a> {
        let mut planner = match self {
            RoundStart::Unchanged(planner) => planner,
            RoundStart::Changed { rules, best, beliefs, tries } => {
                Planner::new(rules, best, beliefs, tries)
            }
        };
        Round { tries: planner.next_round(cancel), planner }
    }
}

impl<'a> Round<'a> {
    pub fn base(&self) -> &Base<'a> {
        &self.planner.base
    }

    /// The smallest success becomes the best. The edits of the others are now proven, so the next
    /// round starts by merging them into it.
    pub fn conclude(&self, outcomes: &[Outcome]) -> RoundStart<'a> {
        let Planner { rules, first_beliefs, plans, tries, .. } = &self.planner;
        let Some((at, best)) = winner(outcomes.iter()) else {
            return RoundStart::Unchanged(self.planner.clone());
        };
        let mut beliefs = Beliefs::clone(first_beliefs);
        for (plan, assumed) in plans {
            let index = self.tries.iter().position(|tried| Arc::ptr_eq(&tried.plan, plan));
            beliefs.learn(plan, index.map_or(*assumed, |index| outcomes[index].lesson()));
        }
        let kept = self.tries.iter().zip(outcomes).filter(|(_, outcome)| outcome.kept.is_some());
        beliefs.prove(&Vec::from_iter(
            kept.flat_map(|(tried, _)| &tried.plan.members).map(|member| member.key),
        ));
        beliefs.forget(&self.tries[at].plan);
        RoundStart::Changed { rules, best: best.clone(), beliefs, tries: *tries }
    }
}
