//! Finds out whether a command gives the same output on every run.

use std::fs;

use anyhow::{Context, Result};
use oracles::command::Command;
use oracles::run::{Detail, Run, RunOptions};
use oracles::signature::{Kind, Signature};

use super::{Checked, Finding, Gap};
use crate::case::Product;
use crate::problem::Attempt;

/// How many runs must agree, by default.
pub(crate) const RUNS: u32 = 5;
/// How many runs must agree once there is a suspicion, and of a reference.
const THOROUGH_RUNS: u32 = 10;

/// Compares `runs` runs of the tested command, of which `first` has been made.
pub(super) fn check(attempt: &Attempt<'_>, first: &Run, runs: u32) -> Result<Checked> {
    let mut pair = None;
    for _ in 1..runs {
        let next = attempt.compile_anew(attempt.command, RunOptions::new(Detail::Site))?;
        if let Some(gap) = Gap::after(&next, false) {
            return Ok(Err(gap));
        }
        if output(&next) != output(first) {
            // Runs have folders of their own, whose paths may be in the output.
            match two_outputs(attempt, attempt.command, THOROUGH_RUNS.max(runs))? {
                Ok(found) => pair = found,
                Err(gap) => return Ok(Err(gap)),
            }
            break;
        }
    }
    let Some([mut run, next]) = pair else {
        let has_output = output(first).iter().any(|bytes| !bytes.is_empty());
        return Ok(if has_output {
            Ok(None)
        } else {
            Err(Gap::Unmeasurable("it has no output to compare"))
        });
    };
    if let Some(reference) = attempt.reference() {
        match two_outputs(attempt, &reference, THOROUGH_RUNS)? {
            Ok(None) => {}
            Ok(Some(_)) => return Ok(Ok(None)),
            Err(gap) => return Ok(Err(gap)),
        }
    }
    let (one, another) = (Product::of(&run), Product::of(&next));
    let message = match (one.operations(), another.operations()) {
        (Some(ours), Some(theirs)) if ours != theirs => "other instructions",
        (Some(_), Some(_)) if !one.is_same_code(&another) => {
            "the same instructions in another order, or with other operands"
        }
        (Some(_), Some(_)) => "the same code with other names or numbers",
        _ => "",
    };
    let (ours, theirs) = (output(&run).concat(), output(&next).concat());
    let same = ours.iter().zip(&theirs).take_while(|(ours, theirs)| ours == theirs).count();
    let figures = format!(
        "Two runs give outputs of {} and {} bytes, which differ from byte {same} on.",
        ours.len(),
        theirs.len()
    );
    run.fail_with(Signature::new(Kind::Unsteady, message));
    Ok(Ok(Some(Finding { run, figures, margin: None })))
}

/// Two runs in one and the same folder whose outputs differ, if `runs` runs have such a pair.
fn two_outputs(
    attempt: &Attempt<'_>,
    command: &Command,
    runs: u32,
) -> Result<Result<Option<[Run; 2]>, Gap>> {
    let scratch = oracles::context().scratch()?;
    let (folder, mut first) = (scratch.path().join("run"), None::<Run>);
    for _ in 0..runs {
        fs::create_dir(&folder).context("cannot make a temporary folder")?;
        let run = attempt.compile_anew(
            command,
            RunOptions { folder: Some(&folder), ..RunOptions::new(Detail::Site) },
        )?;
        fs::remove_dir_all(&folder).context("cannot remove a temporary folder")?;
        if let Some(gap) = Gap::after(&run, command != attempt.command) {
            return Ok(Err(gap));
        }
        match first.take_if(|first| output(first) != output(&run)) {
            Some(first) => return Ok(Ok(Some([first, run]))),
            None => first = Some(run),
        }
    }
    Ok(Ok(None))
}

/// A run's output files, or else its stdout.
fn output(run: &Run) -> Vec<&[u8]> {
    match &run.outputs[..] {
        [] => vec![&run.stdout],
        files => files.iter().map(|(_, bytes)| &bytes[..]).collect(),
    }
}
