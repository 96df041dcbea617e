//! Runs the search against the oracle, and makes sure that a plain run agrees with its result.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};
use oracles::{Candidate, Oracle};
use reducers::language::Hints;
use reducers::search::{self, Answer, Event, Stats, Stop, Tester, TesterError};

use super::Options;
use super::saved::Saved;
use crate::case::Case;
use crate::progress::Progress;
use crate::{diff, interrupt};

const STOP_LATENCY: Duration = Duration::from_millis(20);

pub(super) struct Shrunk {
    pub case: Case,
    pub stop: Stop,
    pub stats: Stats,
}

pub(super) fn run(
    start: Case,
    oracle: &Oracle,
    options: &Options,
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
    if options.resident {
        make_resident(&start, oracle, options, progress)?;
    }
    // Each is at most half of the one before, so together they take little memory.
    let mut milestones = vec![start];
    loop {
        let seemed_steady = oracle.flaky_rate().is_none();
        let (best, stop, stats) =
            search(&mut milestones, oracle, options, deadline, saved, progress)?;
        let candidate = Candidate { command: &best.command, files: &best.files(best.text())? };
        oracle.recheck(&candidate, interrupt::flag())?;
        if seemed_steady && oracle.flaky_rate().is_some() && stop == Stop::NoProgress {
            progress.note("it shows only on some runs after all; searching again, with repeats");
            milestones.push(best);
            continue;
        }
        for case in [best.formatted(), best] {
            if case.confirm(oracle)? {
                return Ok(Shrunk { case, stop, stats });
            }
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

fn make_resident(
    case: &Case,
    oracle: &Oracle,
    options: &Options,
    progress: &Progress,
) -> Result<()> {
    let (whole, empty) = (case.files(case.text())?, [(case.name().to_owned(), Vec::new())]);
    let [failing, harmless] =
        [&whole[..], &empty].map(|files| Candidate { command: &case.command, files });
    let refusal = oracle.keep_resident(&failing, &harmless, interrupt::flag())?;
    if let Some(reason) = refusal.filter(|_| options.verbose) {
        progress.note(&format!("the compiler is not kept resident: {reason}"));
    }
    Ok(())
}

struct CaseTester<'a>(&'a Case, &'a Oracle);

impl Tester for CaseTester<'_> {
    fn test(&self, text: &str, cancel: &AtomicBool) -> Result<Answer, TesterError> {
        match self.0.test(self.1, text, cancel) {
            Err(_) if cancel.load(Ordering::Relaxed) => Ok(Answer::Unknown),
            answer => Ok(answer?),
        }
    }
}

fn search(
    milestones: &mut Vec<Case>,
    oracle: &Oracle,
    options: &Options,
    deadline: Option<Instant>,
    saved: &Saved,
    progress: &Progress,
) -> Result<(Case, Stop, Stats)> {
    let start = milestones[milestones.len() - 1].clone();
    let language = start.format.language(Hints {
        entry: start.command.entry().map(str::to_owned),
        blamed: oracle.signature().function.clone(),
        no_new_ub: options.no_new_ub,
    });
    let (stop, mut trouble) = (AtomicBool::new(false), None);
    let mut watch = |event: Event<'_>| match event {
        Event::Tried { tries, pass, size } => {
            progress.status(&format!("{} tokens, {tries} tries, {pass}", size.tokens));
        }
        Event::Improved { before, after, pass, size } => {
            let best = start.with(after.clone());
            if options.verbose {
                let old = start.with(before.clone()).formatted();
                let title = format!("{pass}: {} tokens", size.tokens);
                progress.note(&diff::unified(
                    "before",
                    old.text(),
                    &title,
                    best.formatted().text(),
                ));
            }
            if let Err(error) = saved.keep(&best) {
                trouble = Some(error);
                stop.store(true, Ordering::Relaxed);
            }
            if milestones.last().is_some_and(|last| 2 * best.text().len() <= last.text().len()) {
                milestones.push(best);
            }
        }
    };
    let reduced = std::thread::scope(|scope| {
        let (_searching, ended) = channel::<()>();
        let stop = &stop;
        scope.spawn(move || {
            while ended.recv_timeout(STOP_LATENCY) == Err(RecvTimeoutError::Timeout) {
                let is_late = deadline.is_some_and(|deadline| Instant::now() > deadline);
                stop.fetch_or(is_late || interrupt::requested(), Ordering::Relaxed);
            }
        });
        let tester = CaseTester(&start, oracle);
        search::reduce(
            &*language,
            start.document.clone(),
            &tester,
            &options.search,
            stop,
            &mut watch,
        )
    });
    let reduced = reduced.map_err(|error| anyhow!(error))?;
    match trouble {
        Some(error) => Err(error),
        None if interrupt::requested() => bail!("interrupted"),
        None => Ok((start.with(reduced.document), reduced.stop, reduced.stats)),
    }
}
