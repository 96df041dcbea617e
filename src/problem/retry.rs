//! The one retry policy. One failure is proof, but a pass may be luck, and so may a hang.

use std::sync::Mutex;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use oracles::signature::Signature;

use super::{Tried, Verdict};

/// Where repeating stops, however rare the failure.
const MOST_RUNS: u32 = 1000;

/// What some runs of one command come to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Mark {
    Fails,
    Passes,
    /// No answer.
    Skipped,
}

/// The runs of one command.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub failed: u32,
    pub passed: u32,
    /// Ordinary errors, other failures and hangs.
    pub unknown: u32,
    /// How many passes were asked for.
    pub needed: u32,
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

    fn add(&mut self, verdict: Verdict) {
        match verdict {
            Verdict::Reproduces { .. } => self.failed += 1,
            Verdict::Absent => self.passed += 1,
            Verdict::Rejected | Verdict::OtherFailure | Verdict::Hang | Verdict::Unknown => {
                self.unknown += 1
            }
        }
    }
}

/// How many runs with each verdict it takes to stop waiting for the failure.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Patience {
    pub passes: u32,
    pub rejections: u32,
    pub other_failures: u32,
    pub hangs: u32,
}

impl Patience {
    /// Patience for so many passes. Any other verdict stands at once.
    pub(crate) fn of_passes(passes: u32) -> Patience {
        Patience { passes, rejections: 1, other_failures: 1, hangs: 1 }
    }

    /// Runs a command until it fails, or patience runs out. Gives its last run.
    pub(crate) fn repeat<E>(self, mut run: impl FnMut() -> Result<Tried, E>) -> Result<Tried, E> {
        let mut tally = Tally { needed: self.passes, ..Tally::default() };
        loop {
            let tried = run()?;
            tally.add(tried.verdict);
            // A command that has passed before is forgiven as many stray runs.
            let exceeds = |allowed: u32| tally.unknown >= allowed + tally.passed;
            let is_final = match tried.verdict {
                Verdict::Reproduces { .. } => true,
                Verdict::Absent => tally.passed >= self.passes,
                Verdict::Rejected => exceeds(self.rejections),
                Verdict::Unknown if self.other_failures == 1 => true,
                Verdict::OtherFailure | Verdict::Unknown => exceeds(self.other_failures),
                Verdict::Hang => exceeds(self.hangs),
            };
            if is_final {
                return Ok(Tried { tally, ..tried });
            }
        }
    }
}

/// How long to study a command that is said to fail.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Study {
    /// So many failures are enough, if they are all alike and no run misses.
    pub steady: u32,
    /// So many failures are enough in any case.
    pub unsteady: u32,
    /// After so many runs without a failure, the command does not fail.
    pub runs: u32,
    /// The command also does not fail if runs without a failure have taken this long.
    pub time: Duration,
}

/// What a study found.
pub(crate) struct Sample {
    pub tally: Tally,
    /// The runs that ended in an ordinary error.
    pub rejections: u32,
    /// The first run for each way in which the command failed, the commonest first. If it never
    /// did, the last run.
    pub examples: Vec<Tried>,
}

impl Sample {
    /// The ways in which the command failed, the commonest first.
    pub(crate) fn signatures(&self) -> Vec<Signature> {
        let failing = self.examples.iter().filter(|tried| tried.verdict.reproduces());
        failing.filter_map(|tried| tried.failure.clone()).collect()
    }
}

impl Study {
    /// Runs the command until it is known whether, how and how often it fails.
    pub(crate) fn measure<E>(self, mut run: impl FnMut() -> Result<Tried, E>) -> Result<Sample, E> {
        let mut tally = Tally { needed: self.runs, ..Tally::default() };
        let (mut ways, mut rejections, mut spent) = (Vec::<(u32, Tried)>::new(), 0, Duration::ZERO);
        loop {
            let tried = run()?;
            let (verdict, hangs) = (tried.verdict, tried.run.outcome.is_hang());
            // A command that has crashed has that as its failure, even if it sometimes hangs.
            tally.add(if hangs && tally.failed > 0 { Verdict::Hang } else { verdict });
            rejections += u32::from(verdict == Verdict::Rejected);
            spent += tried.run.spent;
            if ways.is_empty() && (hangs || tally.failed == 0) {
                if hangs || tally.runs() >= self.runs || spent > self.time {
                    return Ok(Sample { tally, rejections, examples: vec![tried] });
                }
            } else if verdict.reproduces() && !hangs {
                let is_alike = |(_, way): &&mut (u32, Tried)| {
                    way.failure.iter().zip(&tried.failure).all(|(a, b)| a.same_in_build(b))
                };
                match ways.iter_mut().find(is_alike) {
                    Some((count, _)) => *count += 1,
                    None => ways.push((1, tried)),
                }
            }
            let is_steady = tally.passed + rejections == 0 && ways.len() == 1;
            let enough = if is_steady { self.steady } else { self.unsteady };
            let is_endless = tally.runs() >= MOST_RUNS.max(self.runs)
                || tally.unknown - rejections > enough + tally.failed;
            if tally.failed >= enough || tally.failed > 0 && is_endless {
                ways.sort_by_key(|(count, _)| std::cmp::Reverse(*count));
                let examples = ways.into_iter().map(|(_, tried)| tried).collect();
                return Ok(Sample { tally, rejections, examples });
            }
        }
    }
}

/// What is known of how often the failure shows where it can.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Flakiness {
    hits: u32,
    misses: u32,
}

impl Flakiness {
    /// Only a command that has failed tells anything.
    pub(crate) fn learn(&mut self, tally: Tally) {
        if tally.failed > 0 {
            self.hits += tally.failed;
            self.misses += tally.passed;
        }
    }

    /// The share of runs that fail, once one command has both passed and failed.
    pub(crate) fn rate(self) -> Option<f64> {
        (self.misses > 0).then(|| f64::from(self.hits) / f64::from(self.hits + self.misses))
    }

    /// How many passes in a row are luck with at most this chance. One, if the failure is steady.
    pub(crate) fn passes_needed(self, chance: f64) -> u32 {
        // Laplace's rule of succession, which allows for the rate itself being an estimate.
        let (mut luck, mut passes) = (1.0, 0);
        while passes == 0 || self.misses > 0 && luck > chance && passes < MOST_RUNS {
            let misses = f64::from(self.misses + passes);
            luck *= (misses + 1.0) / (misses + f64::from(self.hits) + 2.0);
            passes += 1;
        }
        passes
    }
}

/// Time limits that follow the slowest run so far, so that a stray hang costs little.
#[derive(Default)]
pub(crate) struct Timeouts {
    slowest: Mutex<Duration>,
}

impl Timeouts {
    /// A run may take so many times as long as the slowest.
    const SLACK: u32 = 3;
    const MARGIN: Duration = Duration::from_millis(150);
    /// The limit of a short run, while no slower one has ended.
    const SHORT: Duration = Duration::from_millis(1500);
    const SHORT_RUNS: usize = 3;

    /// The limit for a command that is like those which have run.
    pub(crate) fn usual(&self) -> Duration {
        Self::limit_after(*self.slowest.lock().expect("no holder panics"))
    }

    pub(crate) fn limit_after(time: Duration) -> Duration {
        time * Self::SLACK + Self::MARGIN
    }

    pub(crate) fn learn(&self, tried: &Tried) {
        if !tried.run.outcome.is_hang() {
            let mut slowest = self.slowest.lock().expect("no holder panics");
            *slowest = tried.run.spent.max(*slowest);
        }
    }

    /// The limit for a command that may be slower.
    pub(crate) fn short(&self) -> Duration {
        self.usual().max(Self::SHORT)
    }

    /// Gives `run` the whole limit. A hang stands, unless one of a few short runs then crashes.
    pub(crate) fn strictly<E>(
        &self,
        mut run: impl FnMut(Duration) -> Result<Tried, E>,
    ) -> Result<Tried, E> {
        let tried = run(Duration::MAX)?;
        self.learn(&tried);
        if tried.run.outcome.is_hang() {
            for _ in 0..Self::SHORT_RUNS {
                let again = run(self.short())?;
                if again.verdict.reproduces() && !again.run.outcome.is_hang() {
                    return Ok(again);
                }
            }
        }
        Ok(tried)
    }

    /// Gives `run` a few short limits and then the whole one, so that only a steady hang counts.
    pub(crate) fn patiently<E>(
        &self,
        mut run: impl FnMut(Duration) -> Result<Tried, E>,
    ) -> Result<Tried, E> {
        let mut hangs = 0;
        loop {
            let tried = run(if hangs < Self::SHORT_RUNS { self.short() } else { Duration::MAX })?;
            self.learn(&tried);
            if !tried.run.outcome.is_hang() || hangs == Self::SHORT_RUNS {
                return Ok(tried);
            }
            hangs += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::problem::{Builds, Problem};
    use oracles::process::Ending;
    use oracles::run::Run;

    fn any_failure() -> Problem {
        Problem::new(Default::default(), Default::default())
    }

    /// Runs for the letters in turn: `f`ails, fails `o`therwise, `p`asses, `r`ejected, `h`angs.
    fn cycle(letters: &str, problem: Problem) -> impl FnMut() -> Result<Tried, ()> {
        let mut runs = letters.chars().map(run).cycle();
        move || Ok(runs.next().map(|run| problem.test_log(&run.log, run.ending)).unwrap())
    }

    fn run(letter: char) -> Run {
        match letter {
            'f' => Run::from_log("LLVM ERROR: cannot select", Ending::Exit(1)),
            'o' => Run::from_log("LLVM ERROR: out of registers", Ending::Exit(1)),
            'r' => Run::from_log("a.hlsl:1:1: error: expected ';'", Ending::Exit(1)),
            'h' => Run::from_log("", Ending::Timeout),
            _ => Run::from_log("", Ending::Exit(0)),
        }
    }

    fn measure(letters: &str) -> Sample {
        let study = Study { steady: 3, unsteady: 10, runs: 5, time: Duration::MAX };
        study.measure(cycle(letters, any_failure())).unwrap()
    }

    #[test]
    fn a_study_is_short_only_if_the_runs_agree() {
        let counts = |letters| {
            let Sample { tally, examples, .. } = measure(letters);
            (tally.failed, tally.runs(), examples.len())
        };
        assert_eq!(counts("f"), (3, 3, 1));
        assert_eq!(counts("p"), (0, 5, 1));
        assert_eq!(counts("h"), (1, 1, 1));
        assert_eq!(counts("fh"), (3, 5, 1));
        assert_eq!(counts("pf"), (10, 20, 1));
        assert_eq!(counts("rf"), (10, 20, 1));
        assert_eq!(counts("off"), (10, 10, 2));
        assert_eq!(measure("off").signatures()[0].message, "cannot select");
    }

    #[test]
    fn a_rarer_failure_or_a_smaller_chance_needs_more_passes() {
        let needed = |letters, chance| {
            let mut flakiness = Flakiness::default();
            flakiness.learn(measure(letters).tally);
            flakiness.passes_needed(chance) as i32
        };
        assert_eq!(needed("f", 0.001), 1);
        assert!((1.0f64 / 3.0).powi(needed("ffp", 0.001)) <= 0.001);
        assert!(needed("ffp", 0.001) <= 12);
        assert!(needed("ffp", 0.00001) > needed("ffp", 0.001));
        assert!(0.75f64.powi(needed("fppp", 0.001)) <= 0.001);
    }

    #[test]
    fn a_stray_verdict_is_run_again_and_a_steady_one_is_no_answer() {
        let wanted = run('f').outcome.signature().cloned().into_iter().collect();
        let problem = any_failure().wanting(wanted, Builds::Different);
        let patience = Patience { passes: 3, rejections: 1, other_failures: 2, hangs: 2 };
        let repeat = |letters| {
            let tally = patience.repeat(cycle(letters, problem.clone())).unwrap().tally;
            (tally.mark(), tally.runs())
        };
        assert_eq!(repeat("hf"), (Mark::Fails, 2));
        assert_eq!(repeat("ppf"), (Mark::Fails, 3));
        assert_eq!(repeat("po"), (Mark::Passes, 5));
        assert_eq!(repeat("h"), (Mark::Skipped, 2));
        assert_eq!(repeat("o"), (Mark::Skipped, 2));
        assert_eq!(repeat("r"), (Mark::Skipped, 1));
    }
}
