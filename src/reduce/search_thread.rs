//! Runs the search on a thread of its own, so that a time limit or Ctrl-C need not wait for it to
//! finish parsing or planning.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use oracles::signature::compile_error;
use oracles::{STACK_BYTES, context};
use reducers::edit::Document;
use reducers::language::Hints;
use reducers::search::{self, Answer, Event, Stats, Stop, Tester, TesterError};

use crate::case::Case;
use crate::problem::{Effort, Input, Problem, Shortfall, Verdict};

const STOP_LATENCY: Duration = Duration::from_millis(20);
/// A search that has not stopped this long after it was asked to is left to stop by itself.
const GRACE: Duration = Duration::from_millis(500);

pub(super) enum Update {
    /// A line for the progress display.
    Tried(String),
    Improved {
        document: Document,
        title: String,
    },
    Ended(Result<(Stop, Stats)>),
}

/// A running search, which stops when this handle is dropped.
pub(super) struct SearchThread {
    updates: Receiver<Update>,
    stop: Arc<AtomicBool>,
    stopped_at: Cell<Option<Instant>>,
}

impl SearchThread {
    pub(super) fn start(
        case: &Case,
        problem: &Problem,
        hints: Hints,
        options: search::Options,
    ) -> Result<SearchThread> {
        let ((sender, updates), stop) = (sync_channel(0), Arc::new(AtomicBool::new(false)));
        let tester = CaseTester(case.clone(), problem.clone());
        let its_stop = stop.clone();
        let work = move || {
            let mut watch = |event: Event<'_>| {
                let update = match event {
                    Event::Tried { tries, pass, size } => {
                        Update::Tried(format!("{} tokens, {tries} tries, {pass}", size.tokens))
                    }
                    Event::Improved { after, pass, size, .. } => Update::Improved {
                        document: after.clone(),
                        title: format!("{pass}: {} tokens", size.tokens),
                    },
                };
                sender.send(update).ok();
            };
            let (language, start) = (tester.0.format.language(hints), tester.0.document.clone());
            let reduced =
                search::reduce(&*language, start, &tester, &options, &its_stop, &mut watch);
            let ending = reduced.map(|it| (it.stop, it.stats)).map_err(|error| anyhow!(error));
            sender.send(Update::Ended(ending)).ok();
        };
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
        thread.spawn(work).context("cannot start the search")?;
        Ok(SearchThread { updates, stop, stopped_at: Cell::new(None) })
    }

    /// Waits for news. Past the deadline or after Ctrl-C, the end comes promptly.
    pub(super) fn next(&self, deadline: Option<Instant>) -> Update {
        loop {
            if context().is_cancelled() || deadline.is_some_and(|it| Instant::now() > it) {
                self.stop.store(true, Ordering::Relaxed);
                let since = self.stopped_at.get().unwrap_or_else(Instant::now);
                self.stopped_at.set(Some(since));
                if since.elapsed() > GRACE {
                    return Update::Ended(Ok((Stop::Interrupted, Stats::default())));
                }
            }
            match self.updates.recv_timeout(STOP_LATENCY) {
                Ok(update) => return update,
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    return Update::Ended(Err(anyhow!("the search crashed")));
                }
            }
        }
    }
}

impl Drop for SearchThread {
    fn drop(&mut self) {
        self.stop.store(true, Ordering::Relaxed);
    }
}

struct CaseTester(Case, Problem);

impl Tester for CaseTester {
    fn test(&self, document: &Document, cancel: &AtomicBool) -> Result<Answer, TesterError> {
        match answer(&self.1, &self.0.with(document.clone()), Some(cancel)) {
            Err(_) if cancel.load(Ordering::Relaxed) => Ok(Answer::Unknown),
            answer => Ok(answer?),
        }
    }
}

/// One try of a case, in the search's terms.
pub(super) fn answer(
    problem: &Problem,
    case: &Case,
    cancel: Option<&AtomicBool>,
) -> Result<Answer> {
    let tried = problem.test(Input::Case(case), Effort::Try(cancel))?;
    Ok(match (tried.verdict, tried.shortfall) {
        (Verdict::Reproduces { .. }, _) => {
            Answer::Reproduces { valid: compile_error(&tried.run.log).is_none() }
        }
        (Verdict::Absent, _) => Answer::Absent,
        // The search mends a candidate by the errors in it, whichever compiler reports them.
        (Verdict::Rejected, _) | (_, Some(Shortfall::ReferenceRejects(_))) => {
            Answer::Rejected(tried.run.log)
        }
        (Verdict::OtherFailure | Verdict::Hang | Verdict::Unknown, _) => Answer::Unknown,
    })
}
