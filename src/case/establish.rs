//! Learns a command's failure, and finds the handiest form of its input that still shows it.

use std::sync::Arc;

use anyhow::{Result, bail};
use oracles::{Candidate, Criteria, Error, Oracle, Settings};

use super::{Case, Layout, Source};
use crate::interrupt;
use crate::progress::Progress;

/// The oracle, and a case that it accepts in the first of `layouts` that keeps the failure.
pub(crate) fn establish(
    source: &Arc<Source>,
    criteria: &Criteria,
    settings: Settings,
    layouts: [Layout; 3],
    progress: &Progress,
) -> Result<(Oracle, Case)> {
    progress.status("running the original");
    let oracle = question(source, criteria, settings, progress)?;
    source.choose_validator(progress);
    for layout in layouts {
        let Ok(mut case) = Case::new(source, layout) else { continue };
        if layout == Layout::Expanded
            && source.format.has_preprocessor()
            && !accept(&mut case, &oracle)?
        {
            let kept = Case::new(source, Layout::MacrosKept);
            let Some(expanded) = kept.map_or(Ok(None), |it| it.expanded_by_compiler(&oracle))?
            else {
                continue;
            };
            case = expanded;
        } else if layout == Layout::Expanded && source.format.has_preprocessor() {
            return Ok((oracle, case));
        }
        if accept(&mut case, &oracle)? {
            if layout == Layout::Tree {
                progress
                    .note("the failure needs the files as they are, with their includes, comments and #line \
                     directives, so they stay files");
            }
            return Ok((oracle, case));
        }
        if !source.format.has_preprocessor() {
            break;
        }
    }
    bail!(
        "the failure does not show when the input is copied to another folder as `{}`; the command \
         may depend on the file's name, or on files that it does not name",
        Case::new(source, Layout::Tree)?.name()
    )
}

/// Whether the case shows the failure. If so, the stages after the failing one are dropped.
fn accept(case: &mut Case, oracle: &Oracle) -> Result<bool> {
    let tried = case.try_with(case.text(), |it| oracle.confirm_copy(it, interrupt::flag()))?;
    let Some(tried) = tried.filter(|tried| tried.verdict.reproduces()) else { return Ok(false) };
    if oracle.goal().script().is_none() {
        case.command.stages.truncate(tried.run.stage + 1);
    }
    Ok(true)
}

fn question(
    source: &Arc<Source>,
    criteria: &Criteria,
    settings: Settings,
    progress: &Progress,
) -> Result<Oracle> {
    let ask = |stand_in: Option<&Candidate>| {
        Oracle::new(&source.command, stand_in, criteria.clone(), settings, interrupt::flag())
    };
    match ask(None) {
        Err(
            refusal @ (Error::OrdinaryError { .. }
            | Error::GoalNotMet { .. }
            | Error::DoesNotFail { .. }),
        ) if source.is_respelt => {
            let clean = Case::new(source, Layout::Expanded)?;
            let files = clean.files(clean.text())?;
            let oracle = ask(Some(&Candidate { command: &clean.command, files: &files }))
                .map_err(|_| refusal)?;
            progress.note(
                "the compiler cannot read the files as they are saved (their encoding, or an \
                 #include); using the failure that they show as one UTF-8 file",
            );
            Ok(oracle)
        }
        answer => Ok(answer?),
    }
}
