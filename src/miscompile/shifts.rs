//! Trades the numbers that both commands share, such as the shifts of bindings, for plain ones.
//!
//! Anonymising changes only the tested command, and the two modules would then differ in a binding.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use execution::{Inputs, Slot};
use oracles::command::{Command, Role};
use reducers::anonymise::plain_stand_ins;
use reducers::lexicon::numbers::Number;

use super::Miscompile;
use super::wrong::WrongResult;
use crate::case::Case;
use crate::problem::{Attempt, Input, Problem};

/// So many sets of stand-ins are tried.
const WAYS: usize = 4;

/// The stand-in for each number.
type Renumbering = BTreeMap<u32, u32>;

impl Miscompile {
    /// The problem and the case with plain shifts, if they had others and the result stays wrong.
    pub(super) fn with_plain_shifts(
        &self,
        problem: &Problem,
        case: &Case,
    ) -> Result<Option<(Problem, Case)>> {
        let Some(reference) = &problem.criteria().reference else { return Ok(None) };
        let sides = [&case.command, reference].map(numbers);
        let ways = Vec::from_iter((0..WAYS).map_while(|way| renumbering(&sides, way)));
        let wrong = if ways.is_empty() { None } else { self.wrong_result(problem, case)? };
        let Some(wrong) = wrong else { return Ok(None) };
        for way in &ways {
            let mut case = case.clone();
            renumber(&mut case.command, way);
            let problem = problem.with_criteria(|criteria| {
                criteria.reference.iter_mut().for_each(|command| renumber(command, way));
            });
            let Some(moves) = self.moves(&wrong, &problem, &case)? else { continue };
            // Generated values depend on their slot, so the buffers themselves move.
            let inputs = Inputs { given: wrong.buffers.clone(), ..wrong.inputs.clone() };
            let mut symptom = self.on(vec![inputs.moved(&moves)]);
            symptom.given = self.given.moved(&moves);
            let witnesses = symptom.constraints.iter_mut().flat_map(|held| &mut held.witnesses);
            witnesses.for_each(|command| renumber(command, way));
            let problem = symptom.into_problem(&problem);
            if problem.confirms(&case)? {
                return Ok(Some((problem, case)));
            }
        }
        Ok(None)
    }

    /// The new slot of each of a wrong result's buffers, if both commands still compile.
    fn moves(
        &self,
        wrong: &WrongResult,
        problem: &Problem,
        case: &Case,
    ) -> Result<Option<BTreeMap<Slot, Slot>>> {
        let attempt = Attempt::of(problem, Input::Case(case))?;
        let commands = [case.command.clone()].into_iter().chain(attempt.reference());
        let mut moves = BTreeMap::new();
        for (command, old) in commands.zip([&wrong.tested, &wrong.reference]) {
            let Some(new) = self.adviser(&attempt.compile(&command)?, old)? else {
                return Ok(None);
            };
            moves.extend(old.slots_in(&new));
        }
        let has_own_slots = BTreeSet::from_iter(moves.values()).len() == wrong.buffers.len();
        Ok(has_own_slots.then_some(moves))
    }
}

/// The whole numbers among a command's flags.
fn numbers(command: &Command) -> BTreeSet<u32> {
    let mut found = BTreeSet::new();
    change_numbers(&mut command.clone(), |number| {
        found.insert(number);
        None
    });
    found
}

fn renumber(command: &mut Command, way: &Renumbering) {
    change_numbers(command, |number| way.get(&number).copied());
}

fn change_numbers(command: &mut Command, mut change: impl FnMut(u32) -> Option<u32>) {
    for arg in command.args_mut().filter(|arg| arg.role == Role::Other) {
        arg.map_values(|word| {
            word.parse().ok().and_then(&mut change).map_or(word.into(), |new| new.to_string())
        });
    }
}

/// One way to replace what both `sides` have and is not plain. Unlike numbers stay unlike.
fn renumbering([tested, reference]: &[BTreeSet<u32>; 2], way: usize) -> Option<Renumbering> {
    let (mut taken, mut renumbering) = (tested | reference, Renumbering::new());
    for &number in tested.intersection(reference) {
        if !Number::Whole(number.into()).is_plain() {
            let stand_ins = plain_stand_ins(&number.to_string());
            let stand_ins = stand_ins.iter().filter_map(|word| word.parse::<u32>().ok());
            let new = stand_ins.filter(|new| !taken.contains(new)).nth(way)?;
            taken.insert(new);
            renumbering.insert(number, new);
        }
    }
    Some(renumbering).filter(|renumbering| !renumbering.is_empty())
}
