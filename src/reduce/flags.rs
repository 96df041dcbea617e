//! Drops the arguments and variables that a failure does not need.

use anyhow::Result;
use oracles::Oracle;
use oracles::command::Role;

use crate::case::Case;

/// Up to this many arguments are tried one by one, and more in halves.
const FEW: usize = 6;

pub(super) fn drop_needless(mut case: Case, oracle: &Oracle) -> Result<Case> {
    // A script does not see the command, and a reference is only fair beside the flags it was for.
    if oracle.goal().script().is_some() || oracle.criteria().reference.is_some() {
        return Ok(case);
    }
    let mut places = case.command.droppable();
    let defines_entry =
        case.command.entry().is_some_and(|entry| entry != "main" && case.text().contains(entry));
    places.retain(|&(stage, index)| {
        !(defines_entry && case.command.stages[stage].args[index].role == Role::Entry)
    });
    let mut dropped = Vec::new();
    let mut pending = vec![&places[..]];
    while let Some(group) = pending.pop() {
        let mut shorter = case.clone();
        shorter.command = case.command.without(&[&dropped, group].concat());
        let is_worth_a_try = group.len() == 1 || group.len() > FEW;
        if is_worth_a_try && shorter.confirm(oracle)? {
            dropped.extend_from_slice(group);
        } else if group.len() > 1 {
            let (first, second) = group.split_at(group.len() / 2);
            pending.extend([second, first]);
        }
    }
    case.command = case.command.without(&dropped);
    case.drop_variables(&|shorter| shorter.confirm(oracle))?;
    Ok(case)
}
