//! Runs a planner's tries in parallel, and reports them as if they had run one after another.
//!
//! The tries that count are those up to the first success, and its partner if it has one. Any
//! others were started on speculation, and are cancelled.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use super::beliefs::Lesson;
use super::candidate::{Base, Candidate, Standing};
use super::planner::{Plan, Planner};
use super::{Answer, Tester, TesterError};
use crate::edit::Document;

/// How soon a request to stop is noticed.
const STOP_LATENCY: Duration = Duration::from_millis(50);
/// A try starts ahead of its turn if its chance to count, times one more than the number of
/// threads, reaches this: a chance of 60% on two threads, and of 20% on eight. It must stay below
/// 2, or a single thread would not start even the try whose turn it is.
const SPECULATION_THRESHOLD: f64 = 1.8;

/// A plan that has been tried.
pub(super) struct Trial {
    pub plan: Plan,
    /// The result, if it kept the failure and is better than the base.
    pub kept: Option<(Document, Standing)>,
    pub rejected: bool,
    pub repaired: bool,
    pub time: Duration,
}

impl Trial {
    pub fn standing(&self) -> Option<Standing> {
        self.kept.as_ref().map(|(_, standing)| *standing)
    }

    pub fn lesson(&self) -> Lesson {
        Lesson { kept: self.kept.is_some(), repaired: self.repaired }
    }
}

/// A try that has been started and not yet reported.
struct Slot {
    chance: f64,
    is_partner: bool,
    cancel: Arc<AtomicBool>,
    result: Option<Result<Trial, TesterError>>,
}

impl Slot {
    fn chance_of_success(&self) -> f64 {
        match &self.result {
            None => self.chance,
            Some(Ok(trial)) if trial.kept.is_none() => 0.0,
            Some(_) => 1.0,
        }
    }
}

pub(super) struct Window<'a> {
    tester: &'a dyn Tester,
    pool: rayon::ThreadPool,
    stop: &'a AtomicBool,
}

impl<'a> Window<'a> {
    pub fn new(
        tester: &'a dyn Tester,
        jobs: usize,
        stop: &'a AtomicBool,
    ) -> Result<Self, TesterError> {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(jobs.max(1)).build()?;
        Ok(Window { tester, pool, stop })
    }

    /// Reports trials in the planner's order. Returns whether it was interrupted.
    pub fn run(
        &self,
        base: &Base<'_>,
        planner: &mut Planner<'_>,
        report: &mut dyn FnMut(Trial),
    ) -> Result<bool, TesterError> {
        let (sender, receiver) = mpsc::channel();
        let mut slots: VecDeque<Slot> = VecDeque::new();
        self.pool.in_place_scope(|scope| {
            let mut next = planner.next();
            let (mut reported, mut running, mut succeeded) = (0, 0, false);
            let ending = loop {
                if self.stop.load(Ordering::Relaxed) {
                    break Ok(true);
                }
                let upcoming = next.as_ref().map(|(plan, _)| plan.is_partner);
                match slots.front().map(|slot| slot.is_partner).or(upcoming) {
                    Some(is_partner) if is_partner || !succeeded => {}
                    _ => break Ok(false),
                }
                if let Some(result) = slots.front_mut().and_then(|slot| slot.result.take()) {
                    slots.pop_front();
                    reported += 1;
                    let trial = match result {
                        Ok(trial) => trial,
                        Err(error) => break Err(error),
                    };
                    let was_partner = succeeded;
                    succeeded = trial.kept.is_some();
                    report(trial);
                    if was_partner {
                        break Ok(false);
                    }
                } else if let Some((plan, candidate)) = next.take_if(|(plan, _)| {
                    running < self.pool.current_num_threads()
                        && self.is_likely_to_count(plan, &slots, succeeded)
                }) {
                    let cancel = Arc::new(AtomicBool::new(false));
                    let (index, sender) = (reported + slots.len(), sender.clone());
                    let Plan { chance, is_partner, .. } = plan;
                    slots.push_back(Slot {
                        chance,
                        is_partner,
                        cancel: cancel.clone(),
                        result: None,
                    });
                    running += 1;
                    scope.spawn(move |_| {
                        // The receiver outlives the scope.
                        drop(sender.send((index, self.attempt(base, plan, candidate, &cancel))));
                    });
                    next = if succeeded { None } else { planner.next() };
                } else if let Ok((index, result)) = receiver.recv_timeout(STOP_LATENCY) {
                    running -= 1;
                    slots[index - reported].result = Some(result);
                }
            };
            for slot in &slots {
                slot.cancel.store(true, Ordering::Relaxed);
            }
            ending
        })
    }

    /// Speculation costs compiler runs, so it goes only as deep as the idle threads justify.
    fn is_likely_to_count(&self, plan: &Plan, ahead: &VecDeque<Slot>, succeeded: bool) -> bool {
        if succeeded {
            return ahead.is_empty();
        }
        let rivals = ahead.len().saturating_sub(usize::from(plan.is_partner));
        let all_fail: f64 =
            ahead.iter().take(rivals).map(|slot| 1.0 - slot.chance_of_success()).product();
        all_fail * (1.0 + self.pool.current_num_threads() as f64) >= SPECULATION_THRESHOLD
    }

    fn attempt(
        &self,
        base: &Base<'_>,
        plan: Plan,
        mut candidate: Candidate,
        cancel: &AtomicBool,
    ) -> Result<Trial, TesterError> {
        let started = Instant::now();
        let mut answer = self.tester.test(candidate.document.text(), cancel)?;
        let (mut rejected, mut repaired) = (false, false);
        if let Answer::Rejected(diagnostic) = &answer {
            rejected = true;
            if plan.may_repair
                && !cancel.load(Ordering::Relaxed)
                && let Some(mended) = base.repair(&candidate, diagnostic)
            {
                answer = self.tester.test(mended.document.text(), cancel)?;
                (candidate, repaired) = (mended, true);
            }
        }
        let kept = match answer {
            Answer::Reproduces { valid } => base.improvement(&candidate, valid),
            Answer::Absent | Answer::Rejected(_) | Answer::Unknown => None,
        };
        let kept = kept.map(|standing| (candidate.document, standing));
        Ok(Trial { plan, kept, rejected, repaired, time: started.elapsed() })
    }
}
