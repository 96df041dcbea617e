//! Runs the search on a thread of its own, so that a time limit or Ctrl-C need not wait for it to
//! finish parsing or planning.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use oracles::signature::{Signature, compile_error};
use oracles::{STACK_BYTES, context};
use reducers::edit::Document;
use reducers::language::Hints;
use reducers::search::{self, Answer, Event, Stats, Stop, Tester, TesterError};

use crate::case::Case;
use crate::problem::{Effort, Input, Problem, Shortfall, Tried, Verdict};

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
    /// A text on which the compiler fails in a way that this search has not met yet.
    MetOther(Document),
    Ended(Result<(Stop, Stats)>),
}

/// A running search, which stops when this handle is dropped.
pub(super) struct SearchThread {
    updates: Receiver<Update>,
    stop: Arc<AtomicBool>,
    stopped_at: Cell<Option<Instant>>,
}

impl SearchThread {
    /// `known` is the test of `case` itself, if that has been made.
    pub(super) fn start(
        case: &Case,
        known: Option<Tried>,
        problem: &Problem,
        hints: Hints,
        options: search::Options,
    ) -> Result<SearchThread> {
        let ((sender, updates), stop) = (sync_channel(0), Arc::new(AtomicBool::new(false)));
        let (case, problem, met) = (case.clone(), problem.clone(), Mutex::default());
        let known = known.as_ref().map(answer_of);
        let tester = CaseTester { case, known, problem, met, updates: sender.clone() };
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
            let (language, start) =
                (tester.case.format.language(hints), tester.case.document.clone());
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

struct CaseTester {
    case: Case,
    /// The answer for `case` itself.
    known: Option<Answer>,
    problem: Problem,
    /// The other failures that tries have shown.
    met: Mutex<Vec<Signature>>,
    updates: SyncSender<Update>,
}

impl CaseTester {
    fn is_first_meeting(&self, failure: &Signature) -> bool {
        let mut met = self.met.lock().expect("no holder panics");
        let is_new = !met.iter().any(|known| known.same_in_build(failure));
        met.extend(is_new.then(|| failure.clone()));
        is_new
    }
}

impl Tester for CaseTester {
    fn test(&self, document: &Document, cancel: &AtomicBool) -> Result<Answer, TesterError> {
        if let Some(known) = self.known.as_ref().filter(|_| *document == self.case.document) {
            return Ok(known.clone());
        }
        let case = self.case.with(document.clone());
        let tried = match self.problem.test(Input::Case(&case), Effort::Try(Some(cancel))) {
            Err(_) if cancel.load(Ordering::Relaxed) => return Ok(Answer::Unknown),
            tried => tried?,
        };
        if tried.other_failure().is_some_and(|failure| self.is_first_meeting(failure)) {
            self.updates.send(Update::MetOther(case.document)).ok();
        }
        Ok(answer_of(&tried))
    }
}

/// One try of a case, in the search's terms.
pub(super) fn answer(problem: &Problem, case: &Case) -> Result<Answer> {
    Ok(answer_of(&problem.test(Input::Case(case), Effort::Try(None))?))
}

pub(super) fn answer_of(tried: &Tried) -> Answer {
    match (tried.verdict, &tried.shortfall) {
        (Verdict::Reproduces { .. }, _) => {
            Answer::Reproduces { valid: compile_error(&tried.run.log).is_none() }
        }
        (Verdict::Absent, _) => Answer::Absent,

        (Verdict::Rejected, _) | (_, Some(Shortfall::ReferenceRejects(_))) => Answer::Rejected,
        (Verdict::OtherFailure | Verdict::Hang | Verdict::Unknown, _) => Answer::Unknown,
    }
}
