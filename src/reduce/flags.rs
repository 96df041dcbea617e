//! Drops the arguments and variables that a failure does not need.

use std::cell::RefCell;

use anyhow::Result;

use oracles::command::Role;
use oracles::signature::compile_error;

use super::validity::Assurance;
use crate::case::Case;
use crate::lookahead::{Ask, Lookahead};
use crate::problem::{Effort, Input, Problem};

/// Up to this many arguments are tried one by one, and more in halves.
const FEW: usize = 6;

pub(super) fn drop_needless(case: Case, problem: &Problem, assurance: Assurance) -> Result<Case> {
    // A script does not see the command, and a reference is only fair beside the flags it was for.
    if problem.goal().script().is_some() || problem.criteria().reference.is_some() {
        return Ok(case);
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
    let has_error = |case: &Case| {
        let failing = Some(problem.test(Input::Case(case), Effort::Confirm)?)
            .filter(|it| it.verdict.reproduces());
        anyhow::Ok(failing.map(|tried| compile_error(&tried.run.log).is_some()))
    };
    let allows_error = !keeps_valid || has_error(&case)? == Some(true);
    let holds = |shorter: &Case| {
        Ok(has_error(shorter)?.is_some_and(|has_error| allows_error || !has_error))
    };
    let lookahead = Lookahead { problem, guesses: [(false, 0.5), (true, 0.5)], answer: &holds };
    lookahead.run(&|holds| drop_each(case.clone(), &places, holds))
}

/// Drops as many of the arguments at `places`, and of the variables, as it can.
fn drop_each(mut case: Case, places: &[(usize, usize)], holds: Ask<'_, bool>) -> Result<Case> {
    let mut dropped = Vec::new();
    let mut pending = vec![places];
    while let Some(group) = pending.pop() {
        let mut shorter = case.clone();
        shorter.command = case.command.without(&[&dropped, group].concat());
        let is_worth_a_try = group.len() == 1 || group.len() > FEW;
        if is_worth_a_try && holds(&shorter)? {
            dropped.extend_from_slice(group);
        } else if group.len() > 1 {
            let (first, second) = group.split_at(group.len() / 2);
            pending.extend([second, first]);
        }
    }
    case.command = case.command.without(&dropped);
    let holds = RefCell::new(holds);
    case.drop_variables(&|shorter| holds.borrow_mut()(shorter))?;
    Ok(case)
}
