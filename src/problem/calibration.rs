//! Learns from an original how its failure shows, and from then on tests each case as cheaply as
//! that allows: with few runs, little detail and a resident compiler.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use anyhow::Result;
use oracles::command::Stage;
use oracles::files::FileSet;
use oracles::run::{Detail, Pause, RunOptions};
use oracles::signature::{Kind, Signature};
use oracles::{Address, Error, context};

use super::attempt::is_not_resident;
use super::cache::{Cached, Question};
use super::hang::HangWatch;
use super::retry::{Flakiness, Patience, Sample, Study, Tally, Timeouts};
use super::{Attempt, Builds, Input, NotShown, Problem, Tried, Verdict, opening};
use crate::case::Case;

/// A whole compile may take so many times the limit of a try, and at least this long.
const OUTLASTING: u32 = 10;
const LEAST_OUTLASTING: Duration = Duration::from_secs(3);
/// How the original is studied, unless `--runs` asks for more.
const STUDY: Study = Study { steady: 3, unsteady: 10, runs: 5, time: Duration::from_secs(7) };
/// Two runs that take this long each are enough, since the run of its copy makes a third.
const SLOW_RUN: Duration = Duration::from_millis(150);
/// The chance that a flaky failure is missed in a try, and in a run that a result depends on.
const TRY_LUCK: f64 = 0.05;
const RESULT_LUCK: f64 = 0.005;
const MOST_RUNS_OF_A_TRY: u32 = 40;
/// How often a copy of the original may pass before it is believed to have lost the failure.
const COPY_PASSES: u32 = 8;
/// A read of stale memory faults at several sites, and the original's few runs may show only one. So
/// a run that a result depends on may fail otherwise this often.
const STRAY_FAILURES: u32 = 8;
/// The cases that reproduce are counted, and those with these numbers are run once more.
const SPOT_CHECKS: [usize; 5] = [4, 16, 64, 256, 1024];
/// The least and the most times that a result is run again. `RECHECK_TIME` decides in between.
const LEAST_RECHECKS: usize = 4;
const MOST_RECHECKS: usize = 10;
const RECHECK_TIME: Duration = Duration::from_millis(50);
/// How far past its limit a try's noisy figure must be, if the original's is twice as far.
const TRY_MARGIN: f64 = 1.5;

#[derive(Clone, Copy)]
enum Pace<'a> {
    /// Runs with a resident compiler if one is proven, and only until the verdict is known.
    Fast(Option<&'a AtomicBool>),
    /// Runs in a process of its own, to its end.
    Plain,
    Symbolised,
}

#[derive(Default)]
pub(super) struct Calibration {
    /// The time limit of a try, if it is less than the user's.
    timeout: Option<Duration>,
    /// Where the original faults, if that says all that its stack would.
    telling_sites: Vec<Address>,
    /// Whether a try must take the stack to know the failure.
    needs_stack: bool,
    /// For a hang of the compiler, what stands in for the whole time limit.
    pub(super) hang: Option<HangWatch>,
    /// For a noisy figure, how far past its limit a try must be.
    pub(super) margin: Option<f64>,
    reliability: Mutex<Reliability>,
    successes: AtomicUsize,
    /// The first stage that is kept resident, and where it pauses.
    resident: Mutex<Option<(Stage, Pause)>>,
    /// The programs besides the tested one that have refused to be resident.
    pub(super) unforkable: Mutex<HashSet<String>>,
}

/// What the runs so far say about how reliably the failure shows.
#[derive(Default)]
struct Reliability {
    flakiness: Flakiness,
    /// Whether a run that misses the failure may end in an ordinary error.
    is_sometimes_rejected: bool,
}

impl Reliability {
    fn learn(&mut self, sample: &Sample) {
        let passed = sample.tally.passed + sample.rejections;
        self.flakiness.learn(Tally { passed, ..sample.tally });
        self.is_sometimes_rejected |= sample.rejections > 0 && sample.tally.failed > 0;
    }
}

impl Problem {
    /// The problem whose wanted failure is the one that `input` shows, and a run that has shown it.
    pub(crate) fn calibrated(&self, input: Input<'_>) -> Result<(Problem, Tried)> {
        let any = self.wanting(Vec::new(), Builds::Same);
        let (attempt, timeouts) = (Attempt::of(&any, input)?, Timeouts::default());
        let run = |limit, cancel: Option<&AtomicBool>| {
            attempt.judge(RunOptions { cancel, ..RunOptions::new(Detail::Stack).within(limit) })
        };
        let mut study = self.criteria.runs.map_or(STUDY, |runs| Study {
            steady: runs,
            runs,
            time: Duration::MAX,
            ..STUDY
        });
        let lanes = context().jobs().min(study.steady as usize);
        let first = match lanes {
            0 | 1 => vec![timeouts.patiently(|limit| run(limit, None))?],
            _ => opening::side_by_side(lanes, &timeouts, &|stop| run(Duration::MAX, Some(stop)))?,
        };
        let is_measured =
            |tried: &Tried| tried.measurement.iter().any(|measured| measured.margin.is_some());
        if self.criteria.runs.is_none() && first.iter().all(is_measured) {
            // Each of these verdicts has had the repeats that its noise needs.
            study.steady = 1;
        } else if self.criteria.runs.is_none()
            && first.iter().all(|tried| tried.run.spent > SLOW_RUN)
        {
            study.steady = first.len().max(2) as u32;
        }
        let (mut hangs, mut ended): (Vec<_>, Vec<_>) =
            first.into_iter().partition(|tried| lanes > 1 && tried.run.outcome.is_hang());
        let mut sample = study.measure(|| match ended.pop() {
            Some(tried) => Ok(tried),
            // A hang among the first runs has had the whole limit already.
            None => timeouts.patiently(|limit| {
                hangs.pop_if(|_| limit == Duration::MAX).map_or_else(|| run(limit, None), Ok)
            }),
        })?;
        let wanted = sample.signatures();
        if wanted.is_empty() {
            return Err(NotShown::of(&sample.examples[0], sample.tally.runs()).into());
        }
        let sites: Option<Vec<Address>> = sample.examples.iter().map(telling_site).collect();
        let is_compilers_hang = wanted[0].kind == Kind::Timeout && !self.symptom().runs_output();
        let margin = sample.examples[0].measurement.as_ref().and_then(|measured| measured.margin);
        let calibration = Arc::new(Calibration {
            hang: is_compilers_hang.then(|| HangWatch::new(&wanted[0])),
            margin: margin.map(|own| f64::midpoint(1.0, own).min(TRY_MARGIN)),
            timeout: (wanted[0].kind != Kind::Timeout).then(|| timeouts.usual()),
            needs_stack: (wanted
                .iter()
                .filter(|wanted| !wanted.kind.is_sampled())
                .filter_map(Signature::own_site))
            .any(|site| sites.is_none() || !site.callers.is_empty()),
            telling_sites: sites.filter(|_| !self.goal().is_stated()).unwrap_or_default(),
            ..Calibration::default()
        });
        let problem = Problem { calibration, ..self.wanting(wanted, Builds::Same) };
        problem.reliability().learn(&sample);
        Ok((problem, sample.examples.swap_remove(0)))
    }

    /// The share of runs that show the failure, if that is not all of them.
    pub(crate) fn flaky_rate(&self) -> Option<f64> {
        self.reliability().flakiness.rate()
    }

    /// How often to try another command that may show this failure.
    pub(crate) fn patience(&self) -> Patience {
        self.patience_at(Pace::Fast(None))
    }

    /// How many passes in a row show that a flaky failure has gone.
    pub(crate) fn sure_passes(&self) -> u32 {
        self.patience_at(Pace::Plain).passes
    }

    /// Runs a case that has reproduced a few times more, to expose a failure that has been steady
    /// only by luck. [`Problem::flaky_rate`] then says so, and tries are repeated. A hang gets the
    /// whole time limit, once. Returns false if it then ends.
    pub(crate) fn recheck(&self, case: &Case) -> Result<bool> {
        if let Some(hang) = &self.calibration.hang {
            let attempt = Attempt::of(self, Input::Case(case))?;
            let whole = || attempt.judge(RunOptions::new(Detail::Stack));
            let hangs = self.patience_at(Pace::Plain).repeat(whole)?.verdict.reproduces();
            if !hangs {
                hang.note_mistake();
            }
            return Ok(hangs);
        }
        self.look_for_luck(case).map(|()| true)
    }

    /// Whether a case may be taken for the hang before the time limit.
    pub(crate) fn shortens_hangs(&self) -> bool {
        self.calibration.hang.is_some()
    }

    /// Makes later tries more like plain runs, after a plain run has disagreed with one. Gives what has changed.
    pub(crate) fn distrust_tries(&self) -> Option<&'static str> {
        if self.calibration.hang.as_ref().is_some_and(HangWatch::lengthen) {
            return Some(
                "a case that seemed to hang ends within the time limit, so tries now wait longer; if \
                 the compile is only slow, use --slower with a greater --timeout",
            );
        }
        self.stop_resident()
            .then_some("a plain run disagrees with the resident compiler; going on without it")
    }

    fn look_for_luck(&self, case: &Case) -> Result<()> {
        if self.is_past_checking() {
            return Ok(());
        }
        let attempt = Attempt::of(self, Input::Case(case))?;
        let once = |_: &()| attempt.once_quickly(None);
        let runs =
            context().map(&[(); LEAST_RECHECKS], once).into_iter().collect::<Result<Vec<_>>>()?;
        if runs.iter().any(is_miss) {
            return attempt.explain_miss();
        }
        let mut spent: Duration = runs.iter().map(|tried| tried.run.spent).sum();
        for _ in LEAST_RECHECKS..MOST_RECHECKS {
            if spent <= RECHECK_TIME {
                spent += attempt.spot_check()?;
            }
        }
        Ok(())
    }

    /// Runs a search's best case once more, to expose a flaky failure early.
    pub(crate) fn spot_check(&self, best: &Case) -> Result<()> {
        Attempt::of(self, Input::Case(best))?.spot_check().map(drop)
    }

    /// Counts a case that has reproduced, and says whether it is one of those that are run again.
    pub(crate) fn is_check_due(&self) -> bool {
        SPOT_CHECKS.contains(&(self.calibration.successes.fetch_add(1, Ordering::Relaxed) + 1))
    }

    /// Makes a case's plain runs now, and keeps the verdict for the test that is to come.
    pub(super) fn anticipate(&self, case: &Case) -> Result<()> {
        let Ok(attempt) = Attempt::new(self, Input::Case(case))? else { return Ok(()) };
        let tried = attempt.recall().map_or_else(|| attempt.repeat(Pace::Plain), Ok)?;
        self.cache.keep(
            attempt.key(Question::Verdict, &case.command),
            Cached::Verdict(tried.clone().into()),
        );
        self.vet(tried, Input::Case(case), &attempt).map(drop)
    }

    /// From now on, forks the tries of this case's command from a paused compiler, if that proves to
    /// behave like a plain run: the case must fail, and an empty file after it must not.
    /// Otherwise gives the reason why not.
    pub(super) fn keep_resident(&self, case: &Case) -> Result<Option<&'static str>> {
        let (failing, choices) =
            (Attempt::of(self, Input::Case(case))?, Pause::choices(&case.command));
        if matches!(self.signature().kind, Kind::Slower | Kind::Hungrier | Kind::Unsteady) {
            return Ok(Some("its runs would share one start-up and one layout of memory"));
        }
        if choices.is_empty() || self.goal().script().is_some() {
            return Ok(Some("only DXC's library and a compiler on Linux can be"));
        }
        let mut empty = failing.clone();
        empty.files = Some(FileSet::of_one(case.name(), "").into());
        let mut refusal = "it then behaves differently";
        for &pause in choices {
            *self.resident() = Some((case.command.stages[0].clone(), pause));
            match failing.repeat(Pace::Fast(None)).map_err(anyhow::Error::downcast) {
                Err(Ok(Error::NotResident(reason))) => refusal = reason,
                Err(error) => return Err(error.map_or_else(|other| other, Into::into)),
                Ok(tried)
                    if tried.verdict.reproduces()
                        && !empty.repeat_quickly(None)?.verdict.reproduces() =>
                {
                    return Ok((!self.is_resident()).then_some(refusal));
                }
                Ok(_) => {}
            }
        }
        self.stop_resident();
        Ok(Some(refusal))
    }

    pub(crate) fn is_resident(&self) -> bool {
        self.resident().is_some()
    }

    /// Makes every later try a plain run. Returns whether they were not already.
    pub(super) fn stop_resident(&self) -> bool {
        self.resident().take().is_some()
    }

    fn resident(&self) -> MutexGuard<'_, Option<(Stage, Pause)>> {
        self.calibration.resident.lock().expect("no holder panics")
    }

    fn reliability(&self) -> MutexGuard<'_, Reliability> {
        self.calibration.reliability.lock().expect("no holder panics")
    }

    /// Whether more runs could tell nothing new, or would only measure noise.
    fn is_past_checking(&self) -> bool {
        self.flaky_rate().is_some() || self.signature().kind.is_sampled()
    }

    fn patience_at(&self, pace: Pace<'_>) -> Patience {
        let Reliability { flakiness, is_sometimes_rejected } = *self.reliability();
        let (passes, ways, strays, hangs) = match pace {
            Pace::Fast(_) => (flakiness.passes_needed(TRY_LUCK).min(MOST_RUNS_OF_A_TRY), 1, 1, 2),
            _ => {
                (flakiness.passes_needed(RESULT_LUCK), self.wanted.len() as u32, STRAY_FAILURES, 6)
            }
        };
        // A hang in another place than the wanted one is seldom a stray.
        let hangs = if self.shortens_hangs() { 1 } else { hangs };
        let rejections = if is_sometimes_rejected { passes } else { 1 };
        Patience { passes, rejections, other_failures: (passes * ways).max(strays), hangs }
    }
}

impl Attempt<'_> {
    pub(super) fn try_quickly(&self, cancel: Option<&AtomicBool>) -> Result<Tried> {
        // A plain run's figure may lack the margin of a try.
        if let Some(tried) = self.recall().filter(|_| self.problem.calibration.margin.is_none()) {
            return Ok(tried);
        }
        let tried = self.repeat_quickly(cancel)?;
        // A search, whose tries can be cancelled, makes its checks where they hold up no try.
        if cancel.is_none() && tried.verdict.reproduces() && self.problem.is_check_due() {
            self.spot_check()?;
        }
        Ok(tried)
    }

    pub(super) fn confirm(&self) -> Result<Tried> {
        self.recall().map_or_else(|| Ok(self.keep_failure(self.repeat(Pace::Plain)?)), Ok)
    }

    /// Confirms a mere copy of the original. If that passes, the likeliest cause is that the
    /// failure is flaky, so it gets more runs.
    pub(super) fn confirm_copy(&self) -> Result<Tried> {
        let usual = self.problem.patience_at(Pace::Plain);
        let patience = Patience { passes: usual.passes.max(COPY_PASSES), ..usual };
        let tried = patience.repeat(|| self.once(Pace::Plain))?;
        if tried.tally.failed > 0 && tried.tally.passed > 0 && self.problem.flaky_rate().is_none() {
            self.problem.reliability().flakiness.learn(tried.tally);
            self.study_again()?;
        }
        Ok(self.keep_failure(tried))
    }

    pub(super) fn outlast(&self) -> Result<Tried> {
        let usual = self.problem.calibration.timeout;
        let limit = usual.map_or(Duration::MAX, |usual| (usual * OUTLASTING).max(LEAST_OUTLASTING));
        let patience = Patience { hangs: 1, other_failures: 1, ..self.problem.patience() };
        patience.repeat(|| self.judge(RunOptions::new(Detail::Stack).within(limit)))
    }

    pub(super) fn symbolise(&self) -> Result<Tried> {
        self.repeat(Pace::Symbolised)
    }

    fn recall(&self) -> Option<Tried> {
        match self.problem.cache.recall(self.key(Question::Verdict, self.command))? {
            // A miss says too little if the failure has since turned out to be flaky.
            Cached::Verdict(tried) => Some(*tried).filter(|tried| {
                tried.verdict.reproduces() || tried.tally.needed >= self.problem.sure_passes()
            }),
            Cached::Output(_) => None,
        }
    }

    fn keep_failure(&self, tried: Tried) -> Tried {
        // A short run's word on a hang may yet be taken back.
        let is_proof = tried.verdict.reproduces() && !self.problem.shortens_hangs();
        let key = self.key(Question::Verdict, self.command).filter(|_| is_proof);
        self.problem.cache.keep(key, Cached::Verdict(tried.clone().into()));
        tried
    }

    /// Runs a case that has reproduced once more, and studies it if it then does not. Returns the
    /// time that this took.
    fn spot_check(&self) -> Result<Duration> {
        if self.problem.is_past_checking() {
            return Ok(Duration::ZERO);
        }
        let tried = self.once_quickly(None)?;
        if is_miss(&tried) {
            self.explain_miss()?;
        }
        Ok(tried.run.spent)
    }

    /// Finds out why a case has reproduced in one try and not in another.
    fn explain_miss(&self) -> Result<()> {
        self.study_again()?;
        // If only forks miss the failure, they are the trouble. Otherwise that one miss counts.
        if self.problem.flaky_rate().is_none() && !self.problem.stop_resident() {
            self.problem.reliability().flakiness.learn(Tally {
                failed: 1,
                passed: 1,
                ..Tally::default()
            });
        }
        Ok(())
    }

    /// Measures the failure's rate in plain runs of a case that has both shown and missed it.
    fn study_again(&self) -> Result<()> {
        let study = Study {
            steady: STUDY.unsteady,
            runs: MOST_RUNS_OF_A_TRY,
            time: Duration::MAX,
            ..STUDY
        };
        let sample = study.measure(|| self.once(Pace::Plain))?;
        self.problem.reliability().learn(&sample);
        Ok(())
    }

    fn repeat_quickly(&self, cancel: Option<&AtomicBool>) -> Result<Tried> {
        self.problem.patience().repeat(|| self.once_quickly(cancel))
    }

    /// If the resident compiler is lost, this and all later tries are plain runs.
    fn once_quickly(&self, cancel: Option<&AtomicBool>) -> Result<Tried> {
        match self.once(Pace::Fast(cancel)) {
            Err(error) if is_not_resident(&error) => {
                self.problem.stop_resident();
                self.once(Pace::Fast(cancel))
            }
            tried => tried,
        }
    }

    fn repeat(&self, pace: Pace<'_>) -> Result<Tried> {
        self.problem.patience_at(pace).repeat(|| self.once(pace))
    }

    fn once(&self, pace: Pace<'_>) -> Result<Tried> {
        let calibration = &self.problem.calibration;
        let limit = calibration.timeout.unwrap_or(Duration::MAX);
        let options = match pace {
            Pace::Fast(cancel) => {
                let resident = self.problem.resident().clone();
                let pause =
                    resident.filter(|(stage, _)| *stage == self.command.stages[0]).map(|it| it.1);
                let detail = if calibration.needs_stack { Detail::Stack } else { Detail::Site };
                let wanted_sites = &calibration.telling_sites;
                RunOptions { wanted_sites, pause, cancel, ..RunOptions::new(detail).within(limit) }
            }
            Pace::Plain => RunOptions::new(Detail::Stack).within(limit),
            Pace::Symbolised => RunOptions::new(Detail::Full).within(limit.saturating_mul(10)),
        };
        let mut attempt = self.clone();
        attempt.is_try = matches!(pace, Pace::Fast(_));
        let Some(hang) = calibration.hang.as_ref().filter(|_| !matches!(pace, Pace::Symbolised))
        else {
            return attempt.judge(options);
        };
        let options = hang.shorten(options, attempt.is_try);
        attempt.judge(options).inspect(|tried| hang.learn(tried, options.timeout))
    }
}

fn is_miss(tried: &Tried) -> bool {
    matches!(tried.verdict, Verdict::Absent | Verdict::Rejected)
}

/// The faulting instruction, if that is the failure's site.
fn telling_site(tried: &Tried) -> Option<Address> {
    let (site, fault) = (tried.failure.as_ref()?.own_site()?, tried.run.fault.as_ref()?);
    let is_the_site = fault.module.ends_with(&site.module) && fault.offset == site.offset;
    is_the_site.then(|| fault.clone())
}
