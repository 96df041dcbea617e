//! Learns an original's failure, and then says of each candidate, as cheaply as it can, whether
//! that shows it too. It is the runner, the judge and the retry policy, set up for a reduction.

mod memory;
mod opening;

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, RwLock};
use std::time::Duration;

use rayon::prelude::*;

use self::memory::Memory;
use crate::command::{Command, Stage};
use crate::error::{Error, Result, cannot};
use crate::execute::Execution;
use crate::goal::{Criteria, Goal};
use crate::judge::{Builds, Judge, Tried, Verdict};
use crate::retry::{Flakiness, Patience, Sample, Study, Tally, Timeouts};
use crate::run::{Candidate, Detail, Outcome, Pause, Run, RunOptions, Runner, Settings};
use crate::signature::{Kind, Signature};
use crate::sys::Address;

/// How the original is studied, unless `--runs` asks for more.
const STUDY: Study = Study { steady: 3, unsteady: 10, runs: 5, time: Duration::from_secs(7) };
/// Two runs that take this long each are enough, since the run of its copy makes a third.
const SLOW_RUN: Duration = Duration::from_millis(150);
/// As a main thread has, since a job may parse on any of its threads.
const STACK_BYTES: usize = 8 << 20;
/// The chance that a flaky failure is missed in a try, and in a run that a result depends on.
const TRY_LUCK: f64 = 0.05;
const RESULT_LUCK: f64 = 0.005;
const MOST_RUNS_OF_A_TRY: u32 = 40;
/// How often a copy of the original may pass before it is believed to have lost the failure.
const COPY_PASSES: u32 = 8;
/// The tries that reproduce are counted, and those with these numbers are run once more.
const SPOT_CHECKS: [usize; 5] = [4, 16, 64, 256, 1024];
/// A result is run again at least and at most this often, and no longer than this in between.
const RECHECKS: (u32, u32, Duration) = (4, 10, Duration::from_millis(50));

#[derive(Clone, Copy, PartialEq, Eq)]
enum Way {
    /// As fast as can be, with a resident compiler if one is proven.
    Fast,
    /// In a process of its own, to its end.
    Plain,
    Symbolised,
}

/// What the runs so far say about how reliably the failure shows.
#[derive(Default)]
struct Reliability {
    flakiness: Flakiness,
    /// Whether a run that misses it may end in an ordinary error.
    is_sometimes_rejected: bool,
}

impl Reliability {
    fn learn(&mut self, sample: &Sample) {
        let passed = sample.tally.passed + sample.rejections;
        self.flakiness.learn(Tally { passed, ..sample.tally });
        self.is_sometimes_rejected |= sample.rejections > 0 && sample.tally.failed > 0;
    }
}

pub struct Oracle {
    runner: Runner,
    judge: Judge,
    timeout: Duration,
    /// Where the original faults, if that says all that its stack would.
    telling_sites: Vec<Address>,
    /// The least that a try must learn of a crash.
    try_detail: Detail,
    reliability: Mutex<Reliability>,
    successes: AtomicUsize,
    /// The first stage that is kept resident, and how.
    resident: RwLock<Option<(Stage, Pause)>>,
    memory: Memory,
    /// A thread for each compiler that may run at once.
    pool: rayon::ThreadPool,
}

impl Oracle {
    /// Learns the failure from the user's own command and files, or from `stand_in` if given.
    pub fn new(
        original: &Command,
        stand_in: Option<&Candidate>,
        mut criteria: Criteria,
        settings: Settings,
        jobs: usize,
        cancel: &AtomicBool,
    ) -> Result<Oracle> {
        if let (Goal::Script(script), Some(input)) = (&mut criteria.goal, original.input_path()) {
            script.input_name = input.file_name().map(|name| name.display().to_string());
        }
        let (runner, timeouts) = (Runner::new(settings)?, Timeouts::default());
        let candidate = stand_in.copied().unwrap_or(Candidate::original(original));
        let any = Judge::of_any_failure(criteria);
        let run = |limit, cancel: &AtomicBool| {
            any.test(&runner, &candidate, &RunOptions::new(Detail::Stack).within(limit), cancel)
        };
        let mut study = match any.criteria.runs {
            Some(runs) => {
                Study { steady: runs, unsteady: STUDY.unsteady, runs, time: Duration::MAX }
            }
            None => STUDY,
        };
        let first = match jobs.min(study.steady as usize) {
            0 | 1 => vec![timeouts.patiently(|limit| run(limit, cancel))?],
            count => {
                opening::side_by_side(count, &timeouts, cancel, &|stop| run(Duration::MAX, stop))?
            }
        };
        if any.criteria.runs.is_none() && first.iter().all(|tried| tried.run.spent > SLOW_RUN) {
            study.steady = first.len().max(2) as u32;
        }
        let (mut hangs, mut ended): (Vec<_>, Vec<_>) = first
            .into_iter()
            .partition(|tried| jobs.min(study.steady as usize) > 1 && tried.run.outcome.is_hang());
        let sample = study.measure(|| match ended.pop() {
            Some(tried) => Ok(tried),
            // A hang among the first runs has had the whole limit already.
            None => timeouts.patiently(|limit| match hangs.pop_if(|_| limit == Duration::MAX) {
                Some(hang) => Ok(hang),
                None => run(limit, cancel),
            }),
        })?;
        let known = sample.signatures();
        if known.is_empty() {
            return Err(refusal(&any.criteria.goal, &sample));
        }
        let sites: Option<Vec<Address>> = sample.examples.iter().map(telling_site).collect();
        let needs_stack = sites.is_none() && known.iter().any(|it| it.own_site().is_some());
        let mut reliability = Reliability::default();
        reliability.learn(&sample);
        let pool = rayon::ThreadPoolBuilder::new().num_threads(jobs.max(1)).stack_size(STACK_BYTES);
        Ok(Oracle {
            pool: pool.build().map_err(std::io::Error::other).map_err(cannot("start threads"))?,
            memory: Memory::default(),
            runner,
            timeout: if known[0].kind == Kind::Timeout { Duration::MAX } else { timeouts.usual() },
            telling_sites: sites.filter(|_| !any.criteria.goal.is_stated()).unwrap_or_default(),
            try_detail: if needs_stack { Detail::Stack } else { Detail::Site },
            judge: Judge::new(any.criteria, Builds::Same, known),
            reliability: Mutex::new(reliability),
            successes: AtomicUsize::new(0),
            resident: RwLock::new(None),
        })
    }

    pub fn criteria(&self) -> &Criteria {
        &self.judge.criteria
    }

    /// From now on, modules are run in this way.
    pub fn set_execution(&mut self, execution: Execution) {
        self.judge.criteria.execution = Some(execution);
        self.memory = Memory::default();
    }

    pub fn goal(&self) -> &Goal {
        &self.judge.criteria.goal
    }

    /// The way that the original fails most often.
    pub fn signature(&self) -> &Signature {
        &self.judge.known()[0]
    }

    /// The share of runs that show the failure, if that is not all of them.
    pub fn flaky_rate(&self) -> Option<f64> {
        self.reliability().flakiness.rate()
    }

    /// How often to try another command that may show this failure.
    pub fn patience(&self) -> Patience {
        self.patience_for(Way::Fast)
    }

    /// Every start or fork of a compiler so far, cancelled ones too.
    pub fn runs(&self) -> usize {
        self.runner.runs() + self.judge.criteria.execution.as_ref().map_or(0, Execution::runs)
    }

    /// How many compilers may run at once.
    pub fn jobs(&self) -> usize {
        self.pool.current_num_threads()
    }

    /// Does both at once, if `jobs` allows. With a single job, `first` comes first.
    pub fn join<A: Send, B: Send>(
        &self,
        first: impl FnOnce() -> A + Send,
        second: impl FnOnce() -> B + Send,
    ) -> (A, B) {
        self.pool.join(first, second)
    }

    /// Does the work on as many items at once as `jobs` allows.
    pub fn map<I: Sync, R: Send>(&self, items: &[I], work: impl Fn(&I) -> R + Sync) -> Vec<R> {
        self.pool.install(|| items.par_iter().with_max_len(1).map(&work).collect())
    }

    /// The fast try. If the resident compiler is lost, this and all later ones are plain runs.
    pub fn test(&self, candidate: &Candidate, cancel: &AtomicBool) -> Result<Tried> {
        if let Some(tried) = self.memory.recall(candidate) {
            return Ok(tried);
        }
        let tried = self.or_without_resident(|| self.repeat(candidate, Way::Fast, cancel))?;
        if tried.verdict.reproduces()
            && SPOT_CHECKS.contains(&(self.successes.fetch_add(1, Ordering::Relaxed) + 1))
        {
            self.spot_check(candidate, cancel)?;
        }
        Ok(tried)
    }

    /// Runs a candidate that has reproduced a few times more, to expose a failure that has been
    /// steady only by luck. [`Oracle::flaky_rate`] then says so, and tries are repeated.
    pub fn recheck(&self, candidate: &Candidate, cancel: &AtomicBool) -> Result<()> {
        if self.is_past_checking() {
            return Ok(());
        }
        let (least, most, time) = RECHECKS;
        let once =
            |_: &()| self.or_without_resident(|| self.run_once(candidate, Way::Fast, cancel));
        let runs =
            self.map(&vec![(); least as usize], once).into_iter().collect::<Result<Vec<_>>>()?;
        if runs.iter().any(is_miss) {
            return self.explain_miss(candidate, cancel);
        }
        let mut spent: Duration = runs.iter().map(|tried| tried.run.spent).sum();
        for _ in least..most {
            if spent <= time {
                spent += self.spot_check(candidate, cancel)?;
            }
        }
        Ok(())
    }

    /// A plain run, which keeps its output files. One that has just shown the failure is not made
    /// again.
    pub fn confirm(&self, candidate: &Candidate, cancel: &AtomicBool) -> Result<Tried> {
        if let Some(tried) = self.memory.recall(candidate) {
            return Ok(tried);
        }
        let tried = self.repeat(candidate, Way::Plain, cancel)?;
        if tried.verdict.reproduces() {
            self.memory.keep(candidate, &tried);
        }
        Ok(tried)
    }

    /// Makes a run now, and keeps it for the `test` or `confirm` that is to come.
    pub fn anticipate(&self, candidate: &Candidate, cancel: &AtomicBool) -> Result<()> {
        self.memory.keep(candidate, &self.repeat(candidate, Way::Plain, cancel)?);
        Ok(())
    }

    /// As `confirm`, for a mere copy of the original. If that passes, the likeliest cause is that
    /// the failure is flaky, so it gets more runs.
    pub fn confirm_copy(&self, candidate: &Candidate, cancel: &AtomicBool) -> Result<Tried> {
        let usual = self.patience_for(Way::Plain);
        let patience = Patience { passes: usual.passes.max(COPY_PASSES), ..usual };
        let (tally, tried) = patience.repeat(|| self.run_once(candidate, Way::Plain, cancel))?;
        if tally.failed > 0 && tally.passed > 0 && self.flaky_rate().is_none() {
            self.reliability().flakiness.learn(tally);
            self.study_again(candidate, cancel)?;
        }
        if tried.verdict.reproduces() {
            self.memory.keep(candidate, &tried);
        }
        Ok(tried)
    }

    /// A plain run whose stack has all the names that can be found.
    pub fn symbolised(&self, candidate: &Candidate, cancel: &AtomicBool) -> Result<Tried> {
        self.repeat(candidate, Way::Symbolised, cancel)
    }

    /// One run of some other command, such as a preprocessor's, for its log and its output files.
    pub fn observe(&self, candidate: &Candidate, cancel: &AtomicBool) -> Result<Run> {
        let options = RunOptions::new(Detail::Site).within(self.timeout.saturating_mul(10));
        self.runner.run(candidate, &options.keeping_outputs(), cancel)
    }

    /// From now on, forks the tries of this command from a paused compiler, if that proves to
    /// behave like a plain run: `failing` must fail, and `harmless` after it must not.
    /// Otherwise gives the reason why not.
    pub fn keep_resident(
        &self,
        failing: &Candidate,
        harmless: &Candidate,
        cancel: &AtomicBool,
    ) -> Result<Option<&'static str>> {
        let choices = Pause::choices(failing.command);
        if choices.is_empty() || self.goal().script().is_some() {
            return Ok(Some("only DXC's library and a compiler on Linux can be"));
        }
        let mut refusal = "it then behaves differently";
        for &pause in choices {
            *self.resident.write().expect("no holder panics") =
                Some((failing.command.stages[0].clone(), pause));
            match self.repeat(failing, Way::Fast, cancel) {
                Err(Error::NotResident(reason)) => refusal = reason,
                tried => {
                    let after =
                        || self.or_without_resident(|| self.repeat(harmless, Way::Fast, cancel));
                    if tried?.verdict.reproduces() && !after()?.verdict.reproduces() {
                        return Ok((!self.is_resident()).then_some(refusal));
                    }
                }
            }
        }
        self.stop_resident();
        Ok(Some(refusal))
    }

    pub fn is_resident(&self) -> bool {
        self.resident.read().expect("no holder panics").is_some()
    }

    /// Makes every later try a plain run. Returns whether they were not already.
    pub fn stop_resident(&self) -> bool {
        self.resident.write().expect("no holder panics").take().is_some()
    }

    fn reliability(&self) -> MutexGuard<'_, Reliability> {
        self.reliability.lock().expect("no holder panics")
    }

    fn or_without_resident(&self, run: impl Fn() -> Result<Tried>) -> Result<Tried> {
        match run() {
            Err(Error::NotResident(_)) => {
                self.stop_resident();
                run()
            }
            tried => tried,
        }
    }

    /// Runs a candidate that has reproduced once more, and studies it if it then does not.
    /// Returns the time that this took.
    fn spot_check(&self, candidate: &Candidate, cancel: &AtomicBool) -> Result<Duration> {
        if self.is_past_checking() {
            return Ok(Duration::ZERO);
        }
        let tried = self.or_without_resident(|| self.run_once(candidate, Way::Fast, cancel))?;
        if is_miss(&tried) {
            self.explain_miss(candidate, cancel)?;
        }
        Ok(tried.run.spent)
    }

    /// Whether more runs could tell nothing new, or would each take the whole time limit.
    fn is_past_checking(&self) -> bool {
        self.flaky_rate().is_some() || self.signature().kind == Kind::Timeout
    }

    /// For a candidate that has reproduced in one try and not in another.
    fn explain_miss(&self, candidate: &Candidate, cancel: &AtomicBool) -> Result<()> {
        self.study_again(candidate, cancel)?;
        // If only forks miss it, they are the trouble. Otherwise that one miss counts.
        if self.flaky_rate().is_none() && !self.stop_resident() {
            self.reliability().flakiness.learn(Tally { failed: 1, passed: 1, ..Tally::default() });
        }
        Ok(())
    }

    /// Measures the failure's rate in plain runs of a candidate that has both shown and missed it.
    fn study_again(&self, candidate: &Candidate, cancel: &AtomicBool) -> Result<()> {
        let (steady, runs) = (STUDY.unsteady, MOST_RUNS_OF_A_TRY);
        let study = Study { steady, runs, time: Duration::MAX, ..STUDY };
        let sample = study.measure(|| self.run_once(candidate, Way::Plain, cancel))?;
        self.reliability().learn(&sample);
        Ok(())
    }

    fn repeat(&self, candidate: &Candidate, way: Way, cancel: &AtomicBool) -> Result<Tried> {
        Ok(self.patience_for(way).repeat(|| self.run_once(candidate, way, cancel))?.1)
    }

    fn patience_for(&self, way: Way) -> Patience {
        let Reliability { flakiness, is_sometimes_rejected } = *self.reliability();
        let (passes, ways, hangs) = match way {
            Way::Fast => (flakiness.passes_needed(TRY_LUCK).min(MOST_RUNS_OF_A_TRY), 1, 2),
            _ => (flakiness.passes_needed(RESULT_LUCK), self.judge.known().len() as u32, 6),
        };
        let rejections = if is_sometimes_rejected { passes } else { 1 };
        Patience { passes, rejections, other_failures: passes * ways, hangs }
    }

    fn run_once(&self, candidate: &Candidate, way: Way, cancel: &AtomicBool) -> Result<Tried> {
        let options = match way {
            Way::Fast => {
                let resident = self.resident.read().expect("no holder panics");
                let own =
                    resident.as_ref().filter(|(stage, _)| *stage == candidate.command.stages[0]);
                RunOptions {
                    wanted_sites: &self.telling_sites,
                    pause: own.map(|(_, pause)| *pause),
                    ..RunOptions::new(self.try_detail).within(self.timeout)
                }
            }
            Way::Plain => RunOptions::new(Detail::Stack).within(self.timeout).keeping_outputs(),
            Way::Symbolised => {
                RunOptions::new(Detail::Full).within(self.timeout.saturating_mul(10))
            }
        };
        self.judge.test(&self.runner, candidate, &options, cancel)
    }
}

fn is_miss(tried: &Tried) -> bool {
    matches!(tried.verdict, Verdict::Absent | Verdict::Rejected)
}

/// The faulting instruction, if that alone is the failure's site.
fn telling_site(tried: &Tried) -> Option<Address> {
    let (site, fault) = (tried.failure.as_ref()?.own_site()?, tried.run.fault.as_ref()?);
    let is_the_site = fault.module.ends_with(&site.module) && fault.offset == site.offset;
    (is_the_site && site.callers.is_empty()).then(|| fault.clone())
}

fn refusal(goal: &Goal, sample: &Sample) -> Error {
    let Tried { shortfall, run, .. } = &sample.examples[0];
    let (reason, output) = (shortfall.clone().unwrap_or_default(), run.excerpt());
    match run.outcome {
        _ if goal.is_stated() || reason.contains("--reference") => {
            Error::GoalNotMet { reason, output }
        }
        Outcome::Rejected => Error::OrdinaryError { output },
        _ => Error::DoesNotFail { runs: sample.tally.runs(), output },
    }
}
