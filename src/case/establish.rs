//! Learns a command's failure, and finds the handiest form of its input that still shows it.

use std::sync::Arc;

use anyhow::{Result, bail};
use oracles::{Candidate, Criteria, Error, Oracle, Settings};

use super::{Case, Layout, Source};
use crate::interrupt;
use crate::progress::Progress;

/// How the oracle is to run the compiler.
#[derive(Clone, Copy)]
pub(crate) struct Running {
    pub settings: Settings,
    pub jobs: usize,
    /// Whether to keep it resident, where that can be done.
    pub is_resident: bool,
    /// Whether to say why it cannot.
    pub is_verbose: bool,
}

/// The oracle, and a case that it accepts in the first of `layouts` that keeps the failure.
pub(crate) fn establish(
    source: &Arc<Source>,
    criteria: &Criteria,
    running: Running,
    layouts: [Layout; 3],
    progress: &Progress,
) -> Result<(Oracle, Case)> {
    progress.status("running the original");
    let oracle = question(source, criteria, running, progress)?;
    source.choose_validator(progress);
    let accept = |case: &mut Case, oracle: &Oracle| accept(case, oracle, running, progress);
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
fn accept(case: &mut Case, oracle: &Oracle, running: Running, progress: &Progress) -> Result<bool> {
    let confirm = || case.try_with(case.text(), |it| oracle.confirm_copy(it, interrupt::flag()));
    // A single job gains nothing by preparing for a copy that may yet be refused.
    let (tried, refusal) = match running.jobs {
        1 => (confirm()?, None),
        _ => {
            let (tried, refusal) = oracle.join(confirm, || prepare(case, oracle, running));
            (tried?, Some(refusal))
        }
    };
    let Some(tried) = tried.filter(|tried| tried.verdict.reproduces()) else {
        oracle.stop_resident();
        return Ok(false);
    };
    let refusal = refusal.unwrap_or_else(|| prepare(case, oracle, running))?;
    if let Some(reason) = refusal.filter(|_| running.is_verbose) {
        progress.note(&format!("the compiler is not kept resident: {reason}"));
    }
    if oracle.goal().script().is_none() {
        case.command.stages.truncate(tried.run.stage + 1);
    }
    Ok(true)
}

/// Makes the compiler resident if that is wanted, or says why it cannot be.
fn prepare(case: &Case, oracle: &Oracle, running: Running) -> Result<Option<&'static str>> {
    let Some(whole) = running.is_resident.then(|| case.files(case.text()).ok()).flatten() else {
        return Ok(None);
    };
    let empty = [(case.name().to_owned(), Vec::new())];
    let [failing, harmless] =
        [&whole[..], &empty].map(|files| Candidate { command: &case.command, files });
    let (refusal, anticipated) = oracle.join(
        || oracle.keep_resident(&failing, &harmless, interrupt::flag()),
        // A reduction asks this next, and a third job would be idle.
        || (running.jobs > 2).then(|| oracle.anticipate(&harmless, interrupt::flag())),
    );
    anticipated.transpose()?;
    Ok(refusal?)
}

fn question(
    source: &Arc<Source>,
    criteria: &Criteria,
    running: Running,
    progress: &Progress,
) -> Result<Oracle> {
    let ask = |stand_in: Option<&Candidate>| {
        Oracle::new(
            &source.command,
            stand_in,
            criteria.clone(),
            running.settings,
            running.jobs,
            interrupt::flag(),
        )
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
