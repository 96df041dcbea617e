//! Does a schedule's jobs on a pool of threads.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use super::round::{Outcome, Round};
use super::schedule::{Done, Job, Schedule, Task, Trial};
use super::{Answer, Event, Stop, Tester, TesterError};

/// How soon a request to stop is noticed.
const STOP_LATENCY: Duration = Duration::from_millis(50);
/// As a main thread has, since parsers recurse.
const STACK_BYTES: usize = 8 << 20;

pub(super) fn run(
    schedule: &mut Schedule<'_>,
    tester: &dyn Tester,
    jobs: usize,
    stop: &AtomicBool,
    watch: &mut dyn FnMut(Event<'_>),
) -> Result<Stop, TesterError> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(jobs.max(1));
    let pool = pool.stack_size(STACK_BYTES).build()?;
    let (sender, receiver) = mpsc::channel();
    pool.in_place_scope(|scope| {
        let mut running = 0;
        let ending = loop {
            if stop.load(Ordering::Relaxed) {
                break Ok(schedule.interrupt(watch));
            }
            if let Some(ending) = schedule.advance(watch).transpose() {
                break ending;
            }
            while running < pool.current_num_threads()
                && (running == 0 || !schedule.needs_memory())
                && let Some(Job { node, task, cancel }) = schedule.next_job()
            {
                let sender = sender.clone();
                running += 1;
                scope.spawn(move |_| {
                    let done = catch_unwind(AssertUnwindSafe(|| work(task, tester, &cancel)));
                    sender.send((node, done)).ok();
                });
            }
            if let Ok((node, done)) = receiver.recv_timeout(STOP_LATENCY) {
                running -= 1;
                schedule.receive(node, done.unwrap_or_else(|panic| resume_unwind(panic)));
            }
        };
        schedule.cancel_all();
        ending
    })
}

pub(super) fn work<'a>(task: Task<'a>, tester: &dyn Tester, cancel: &AtomicBool) -> Done<'a> {
    let started = Instant::now();
    match task {
        Task::Plan(state) => {
            let round = Arc::new(state.plan(cancel));
            Done::Planned { round, time: started.elapsed() }
        }
        Task::Try { round, index, depth } => {
            Done::Tried { index, depth, trial: attempt(&round, index, tester, cancel) }
        }
    }
}

fn attempt(
    round: &Round<'_>,
    index: usize,
    tester: &dyn Tester,
    cancel: &AtomicBool,
) -> Result<Trial, TesterError> {
    let (started, base, planned) = (Instant::now(), round.base(), &round.tries[index]);
    let answer = tester.test(&planned.candidate.document, cancel)?;
    let kept = match answer {
        Answer::Reproduces { valid } => base.improvement(&planned.candidate, valid),
        Answer::Absent | Answer::Rejected | Answer::Unknown => None,
    };
    let (is_rejected, tokens) = (answer == Answer::Rejected, planned.candidate.size.tokens);
    Ok(Trial { outcome: Outcome { kept }, is_rejected, tokens, time: started.elapsed() })
}
