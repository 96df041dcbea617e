//! How many runs make a verdict. One failure is proof, but a pass may be luck.

use serde::{Deserialize, Serialize};

/// Passes asked for while every run of a failing build has failed. They cost little beside a
/// build, and expose a flaky failure that the failing end happened to hide.
const STEADY_PASSES: u32 = 3;
/// The chance of a wrong answer is shared out among this many verdicts.
const VERDICTS: f64 = 16.0;
/// Where repeating stops, however rare the failure.
const MOST_RUNS: u32 = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Run {
    Fails,
    Passes,
    /// Another failure, a rejected input or a timeout: it may be hiding ours.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Mark {
    Fails,
    Passes,
    Skipped,
}

/// The runs of one build.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub(crate) failed: u32,
    pub(crate) passed: u32,
    pub(crate) unknown: u32,
    /// How many passes were asked for.
    pub(crate) needed: u32,
}

impl Tally {
    pub(crate) fn runs(self) -> u32 {
        self.failed + self.passed + self.unknown
    }

    pub(crate) fn mark(self) -> Mark {
        if self.failed > 0 {
            Mark::Fails
        } else if self.passed >= self.needed.max(1) {
            Mark::Passes
        } else {
            Mark::Skipped
        }
    }

    fn add(&mut self, run: Run) {
        match run {
            Run::Fails => self.failed += 1,
            Run::Passes => self.passed += 1,
            Run::Unknown => self.unknown += 1,
        }
    }

    /// A stray hang is tried again; a build that mostly gives no answer is not.
    fn hopeless(self) -> bool {
        self.unknown > self.failed + self.passed + 1
    }
}

/// What is known of how often the failure shows on a build that has it.
pub(crate) struct Repeats {
    end_runs: u32,
    confidence: f64,
    hits: u32,
    misses: u32,
}

impl Repeats {
    /// `confidence` is the wanted chance, below 1, that no pass in the whole search was luck.
    pub(crate) fn new(end_runs: u32, confidence: f64) -> Self {
        Repeats { end_runs, confidence, hits: 0, misses: 0 }
    }

    pub(crate) fn learn(&mut self, tally: Tally) {
        if tally.failed > 0 {
            self.hits += tally.failed;
            self.misses += tally.passed;
        }
    }

    /// The share of runs that fail, once one build has both passed and failed.
    pub(crate) fn flaky_rate(&self) -> Option<f64> {
        (self.misses > 0).then(|| f64::from(self.hits) / f64::from(self.hits + self.misses))
    }

    /// None for a pass that was accepted before the failure proved flaky.
    pub(crate) fn mark(&self, tally: Tally) -> Option<Mark> {
        let hasty = self.misses > 0 && tally.needed <= STEADY_PASSES;
        Some(tally.mark()).filter(|&mark| !(hasty && mark == Mark::Passes))
    }

    pub(crate) fn passes_needed(&self) -> u32 {
        if self.misses == 0 {
            return STEADY_PASSES.min(self.end_runs);
        }
        // Laplace's rule of succession, which allows for the rate itself being an estimate.
        let allowed = (1.0 - self.confidence) / VERDICTS;
        let (mut luck, mut passes) = (1.0, 0);
        while passes <= STEADY_PASSES || luck > allowed && passes < MOST_RUNS {
            let misses = f64::from(self.misses + passes);
            luck *= (misses + 1.0) / (misses + f64::from(self.hits) + 2.0);
            passes += 1;
        }
        passes
    }

    /// Runs the failing end, until it has failed often enough to tell its rate.
    pub(crate) fn measure<E>(&self, mut run: impl FnMut() -> Result<Run, E>) -> Result<Tally, E> {
        let mut tally = Tally { needed: self.end_runs, ..Tally::default() };
        while tally.failed < self.end_runs
            && tally.mark() != Mark::Passes
            && tally.runs() < MOST_RUNS.max(self.end_runs)
            && !tally.hopeless()
        {
            tally.add(run()?);
        }
        Ok(tally)
    }

    /// Runs any other build until it fails, or has passed often enough.
    pub(crate) fn decide<E>(&self, mut run: impl FnMut() -> Result<Run, E>) -> Result<Tally, E> {
        let mut tally = Tally { needed: self.passes_needed(), ..Tally::default() };
        while tally.mark() == Mark::Skipped && !tally.hopeless() {
            tally.add(run()?);
        }
        Ok(tally)
    }
}

#[cfg(test)]
mod tests {
    use super::Run::{Fails, Passes, Unknown};
    use super::*;

    fn cycle(runs: &[Run]) -> impl FnMut() -> Result<Run, ()> {
        let mut runs = runs.iter().copied().cycle();
        move || runs.next().ok_or(())
    }

    fn after(end: &[Run], confidence: f64) -> Repeats {
        let mut repeats = Repeats::new(10, confidence);
        repeats.learn(repeats.measure(cycle(end)).unwrap());
        repeats
    }

    #[test]
    fn a_rarer_failure_or_a_higher_confidence_needs_more_passes() {
        let needed = |end, confidence| after(end, confidence).passes_needed();
        assert_eq!(needed(&[Fails], 0.99), 3);
        let two_in_three = needed(&[Fails, Fails, Passes], 0.99);
        assert!((1.0f64 / 3.0).powi(two_in_three as i32) * VERDICTS <= 0.01);
        assert!(two_in_three <= 12, "{two_in_three}");
        assert!(needed(&[Fails, Fails, Passes], 0.9999) > two_in_three);
        let one_in_four = needed(&[Fails, Passes, Passes, Passes], 0.99);
        assert!(0.75f64.powi(one_in_four as i32) * VERDICTS <= 0.01);
    }

    #[test]
    fn a_stray_hang_is_run_again_and_a_steady_one_is_a_skip() {
        let repeats = after(&[Fails], 0.99);
        assert_eq!(repeats.decide(cycle(&[Unknown, Fails])).unwrap().mark(), Mark::Fails);
        let hangs = repeats.decide(cycle(&[Unknown])).unwrap();
        assert_eq!((hangs.mark(), hangs.runs()), (Mark::Skipped, 2));
    }

    #[test]
    fn early_passes_are_withdrawn_when_the_failure_proves_flaky() {
        let mut repeats = after(&[Fails], 0.99);
        let early = repeats.decide(cycle(&[Passes])).unwrap();
        assert_eq!(repeats.mark(early), Some(Mark::Passes));
        repeats.learn(repeats.decide(cycle(&[Passes, Fails])).unwrap());
        assert_eq!(repeats.mark(early), None);
        assert_eq!(repeats.mark(repeats.decide(cycle(&[Passes])).unwrap()), Some(Mark::Passes));
    }
}
