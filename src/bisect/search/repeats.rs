//! How many runs make the verdict on a build.

use std::time::Duration;

use crate::problem::retry::{Flakiness, Mark, Patience, Study, Tally};

/// Passes asked for while every run of a failing build has failed. They cost little beside a
/// build, and expose a flaky failure that the failing end happened to hide.
const STEADY_PASSES: u32 = 3;
/// The chance of a wrong answer is shared out among this many verdicts.
const VERDICTS: f64 = 16.0;

pub(crate) struct Repeats {
    end_runs: u32,
    confidence: f64,
    flakiness: Flakiness,
}

impl Repeats {
    /// `confidence` is the wanted chance, below 1, that no pass in the whole search was luck.
    pub(crate) fn new(end_runs: u32, confidence: f64) -> Self {
        Repeats { end_runs, confidence, flakiness: Flakiness::default() }
    }

    pub(crate) fn learn(&mut self, tally: Tally) {
        self.flakiness.learn(tally);
    }

    pub(crate) fn forget(&mut self) {
        self.flakiness = Flakiness::default();
    }

    pub(crate) fn flaky_rate(&self) -> Option<f64> {
        self.flakiness.rate()
    }

    /// A tally's mark. `None` for a pass that was accepted before the failure proved flaky.
    pub(crate) fn mark(&self, tally: Tally) -> Option<Mark> {
        let hasty = self.flaky_rate().is_some() && tally.needed <= STEADY_PASSES;
        Some(tally.mark()).filter(|&mark| !(hasty && mark == Mark::Passes))
    }

    /// How to study the failing end, which must fail often enough to tell its rate.
    pub(crate) fn study(&self) -> Study {
        let runs = self.end_runs;
        Study { steady: runs, unsteady: runs, runs, time: Duration::MAX }
    }

    /// How long to wait for the failure in any build but the failing end.
    pub(crate) fn patience(&self) -> Patience {
        let chance = (1.0 - self.confidence) / VERDICTS;
        let passes = match self.flaky_rate() {
            Some(_) => self.flakiness.passes_needed(chance).max(STEADY_PASSES + 1),
            None => STEADY_PASSES.min(self.end_runs),
        };
        // A crash that corrupts memory may look different once. An ordinary error may prove to be
        // the fix, so it takes as many runs as a pass.
        Patience { other_failures: 2, rejections: passes, ..Patience::of_passes(passes) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn early_passes_are_withdrawn_when_the_failure_proves_flaky() {
        let mut repeats = Repeats::new(10, 0.99);
        let passing = |repeats: &Repeats| {
            let needed = repeats.patience().passes;
            Tally { passed: needed, needed, ..Tally::default() }
        };
        repeats.learn(Tally { failed: 10, ..Tally::default() });
        let early = passing(&repeats);
        assert_eq!((early.needed, repeats.mark(early)), (3, Some(Mark::Passes)));
        repeats.learn(Tally { failed: 1, passed: 1, ..Tally::default() });
        assert_eq!(repeats.mark(early), None);
        assert_eq!(repeats.mark(passing(&repeats)), Some(Mark::Passes));
    }
}
