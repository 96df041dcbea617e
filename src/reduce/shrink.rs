//! Runs the search against the oracle, and makes sure that a plain run agrees with its result.

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, bail};
use oracles::signature::Kind;
use oracles::{Candidate, Oracle};
use reducers::language::Hints;
use reducers::search::{Stats, Stop};

use super::Options;
use super::saved::Saved;
use super::search_thread::{SearchThread, Update};
use super::validity::{self, Assurance};
use crate::case::Case;
use crate::progress::Progress;
use crate::{diff, interrupt};

pub(super) struct Shrunk {
    pub case: Case,
    pub stop: Stop,
    pub stats: Stats,
}

pub(super) fn run(
    start: Case,
    oracle: &Arc<Oracle>,
    options: &Options,
    assurance: Assurance,
    deadline: Option<Instant>,
    saved: &Saved,
    progress: &Progress,
) -> Result<Shrunk> {
    // IR is edited in its tidy form, in which no value depends on its place for its name.
    let tidy = (!start.format.is_source()).then(|| start.formatted());
    let start = match tidy {
        Some(tidy) if tidy.confirm(oracle)? => tidy,
        _ => start,
    };
    // Each is at most half of the one before, so together they take little memory.
    let mut milestones = vec![start];
    loop {
        let seemed_steady = oracle.flaky_rate().is_none();
        let (best, stop, stats) =
            search(&mut milestones, oracle, options, assurance, deadline, saved, progress)?;
        let candidate = Candidate { command: &best.command, files: &best.files(best.text())? };
        let tidy = best.formatted();
        let (checked, is_tidy_confirmed) =
            oracle.join(|| oracle.recheck(&candidate, interrupt::flag()), || tidy.confirm(oracle));
        checked?;
        if seemed_steady && oracle.flaky_rate().is_some() && stop == Stop::NoProgress {
            progress.note("it shows only on some runs after all; searching again, with repeats");
            milestones.push(best);
            continue;
        }
        if is_tidy_confirmed? {
            return Ok(Shrunk { case: tidy, stop, stats });
        }
        if best.confirm(oracle)? {
            return Ok(Shrunk { case: best, stop, stats });
        }
        // A forked compiler's heap differs from a fresh one's, and a flaky failure can be lucky.
        while milestones.len() > 1 && !milestones[milestones.len() - 1].confirm(oracle)? {
            milestones.pop();
        }
        let case = milestones[milestones.len() - 1].clone();
        saved.keep(&case)?;
        if !oracle.stop_resident() {
            progress.note("smaller results failed during the search, but not when run again");
            return Ok(Shrunk { case, stop, stats });
        }
        progress.note("a plain run disagrees with the resident compiler; going on without it");
    }
}

fn search(
    milestones: &mut Vec<Case>,
    oracle: &Arc<Oracle>,
    options: &Options,
    assurance: Assurance,
    deadline: Option<Instant>,
    saved: &Saved,
    progress: &Progress,
) -> Result<(Case, Stop, Stats)> {
    let start = milestones[milestones.len() - 1].clone();
    let hints = Hints {
        blamed: oracle.signature().function.clone(),
        no_new_ub: options.no_new_ub || oracle.signature().kind == Kind::Miscompile,
        is_executed: oracle.signature().kind == Kind::Miscompile,
        ..validity::hints(&start, assurance)
    };
    let search = SearchThread::start(&start, oracle, hints, &options.search)?;
    let mut best = start.clone();
    loop {
        match search.next(deadline) {
            Update::Tried(status) => progress.status(&status),
            Update::Improved { document, title } => {
                let old = std::mem::replace(&mut best, start.with(document));
                if options.verbose {
                    let (old, new) = (old.formatted(), best.formatted());
                    progress.note(&diff::unified("before", old.text(), &title, new.text()));
                }
                saved.keep(&best)?;
                if milestones.last().is_some_and(|last| 2 * best.text().len() <= last.text().len())
                {
                    milestones.push(best.clone());
                }
            }
            Update::Ended(_) if interrupt::requested() => bail!("interrupted"),
            Update::Ended(ending) => return ending.map(|(stop, stats)| (best, stop, stats)),
        }
    }
}
