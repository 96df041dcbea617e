//! Drops the arguments and variables that a failure does not need.

use anyhow::Result;
use oracles::command::Role;
use oracles::context;
use oracles::signature::compile_error;

use super::validity::Assurance;
use crate::case::Case;
use crate::problem::{Effort, Input, Problem};

/// Up to this many arguments are tried one by one, and more in halves.
const FEW: usize = 6;
/// The most groups of arguments whose combinations run as one batch.
const BATCHED_GROUPS: usize = 4;

/// An argument's stage, and its index there.
type Place = (usize, usize);

pub(super) fn drop_needless(
    mut case: Case,
    problem: &Problem,
    assurance: Assurance,
) -> Result<Case> {
    let Some(places) = droppable(&case, problem, assurance) else { return Ok(case) };
    let has_error = |case: &Case| {
        let failing = Some(problem.test(Input::Case(case), Effort::Confirm)?)
            .filter(|tried| tried.verdict.reproduces());
        anyhow::Ok(failing.map(|tried| compile_error(&tried.run.log).is_some()))
    };
    let allows_error = assurance == Assurance::None || has_error(&case)? == Some(true);
    let holds = |shorter: &Case| {
        Ok(has_error(shorter)?.is_some_and(|has_error| allows_error || !has_error))
    };
    let (mut dropped, mut pending, mut batch) = (Vec::new(), groups(&places), Vec::new());
    while let Some(&group) = pending.first() {
        let shorter = without(&case, &[&dropped, group].concat());
        if !batch.iter().any(|ran: &Case| ran.command == shorter.command) {
            batch = next_batch(&case, &dropped, &pending);
            problem.anticipate_all(&batch)?;
        }
        pending.remove(0);
        if holds(&shorter)? {
            dropped.extend_from_slice(group);
        } else if group.len() > 1 {
            let (first, second) = group.split_at(group.len() / 2);
            pending.splice(..0, [groups(first), groups(second)].concat());
        }
    }
    case = without(&case, &dropped);
    case.drop_variables(&holds)?;
    Ok(case)
}

/// The cases that [`drop_needless`] runs first.
pub(super) fn first_batch(case: &Case, problem: &Problem, assurance: Assurance) -> Vec<Case> {
    next_batch(case, &[], &groups(&droppable(case, problem, assurance).unwrap_or_default()))
}

/// The arguments that may go. `None` if the command must stay as it is.
fn droppable(case: &Case, problem: &Problem, assurance: Assurance) -> Option<Vec<Place>> {
    // A script does not see the command, and a reference is only fair beside the flags it was for.
    if problem.goal().script().is_some() || problem.criteria().reference.is_some() {
        return None;
    }
    let mut places = case.command.droppable();
    let defines_entry =
        case.command.entry().is_some_and(|entry| entry != "main" && case.text().contains(entry));
    // A crash may come before the checks for an entry and a profile. A mended compiler makes them.
    let keeps_valid = assurance != Assurance::None;
    places.retain(|&(stage, index)| {
        let (stage, arg) = (&case.command.stages[stage], &case.command.stages[stage].args[index]);
        match arg.role {
            Role::Entry => !defines_entry && !keeps_valid,
            Role::Profile => !keeps_valid,
            // The report says how to run the output file.
            Role::Output if problem.symptom().runs_output() => false,
            Role::Other if stage.compiler.is_validator => !keeps_valid,
            _ => !(keeps_valid && stage.kept_flags().any(|flag| flag == arg)),
        }
    });
    Some(places)
}

/// The groups in which these arguments are tried.
fn groups(places: &[Place]) -> Vec<&[Place]> {
    places.chunks(if places.len() > FEW { places.len() } else { 1 }).collect()
}

/// The case without each combination of the next few groups, one for each job. A batch only
/// fills the cache for the tests that follow one by one, so jobs never change the result.
fn next_batch(case: &Case, dropped: &[Place], pending: &[&[Place]]) -> Vec<Case> {
    let next = &pending[..pending.len().min(BATCHED_GROUPS)];
    let combination = |bits: usize| {
        let chosen = next.iter().enumerate().filter(|(bit, _)| bits >> bit & 1 == 1);
        let places = chosen.flat_map(|(_, group)| *group).chain(dropped);
        without(case, &Vec::from_iter(places.copied()))
    };
    (1..1 << next.len()).take(context().jobs()).map(combination).collect()
}

fn without(case: &Case, places: &[Place]) -> Case {
    let mut shorter = case.clone();
    shorter.command = case.command.without(places);
    shorter
}
