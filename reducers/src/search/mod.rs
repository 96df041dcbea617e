//! The search: tries edits in order of expected gain and keeps each that keeps the failure.
//! Knows no language and no compiler, and never reads the clock to decide anything.

mod beliefs;
mod candidate;
mod planner;
mod stats;
#[cfg(test)]
mod tests;
mod window;

use std::sync::atomic::AtomicBool;
use std::time::Instant;

use self::beliefs::Beliefs;
use self::candidate::{Base, Policy, Standing};
use self::planner::Planner;
pub use self::stats::{PassStats, Stats};
use self::window::{Trial, Window};
use crate::edit::Document;
use crate::language::{Language, Size};

/// What a compiler made of one candidate.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    /// The same failure. `valid` is false if the compiler also reported an ordinary error.
    Reproduces { valid: bool },
    /// It compiled.
    Absent,
    /// An ordinary compile error, with the compiler's output.
    Rejected(String),
    /// Another failure, a timeout or a cancelled run.
    Unknown,
}

impl Answer {
    pub fn reproduces(&self) -> bool {
        matches!(self, Answer::Reproduces { .. })
    }
}

/// No answer could be had: no such compiler, or a full disk.
pub type TesterError = Box<dyn std::error::Error + Send + Sync>;

/// Decides whether a text still fails. Up to `Options::jobs` calls run at once.
pub trait Tester: Sync {
    /// Once `cancel` is set the answer is ignored, and the call should return soon.
    fn test(&self, text: &str, cancel: &AtomicBool) -> Result<Answer, TesterError>;
}

impl<F: Fn(&str) -> Answer + Sync> Tester for F {
    fn test(&self, text: &str, _cancel: &AtomicBool) -> Result<Answer, TesterError> {
        Ok(self(text))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Changes the time, never the result.
    pub jobs: usize,
    /// Never give up validity for size, unless the start is plainly invalid itself.
    pub keep_valid: bool,
    pub max_tries: Option<usize>,
}

impl Default for Options {
    fn default() -> Self {
        Options { jobs: 1, keep_valid: false, max_tries: None }
    }
}

/// Why the search ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    NoProgress,
    Budget,
    Interrupted,
}

pub enum Event<'a> {
    /// One more try has been answered; `size` is that of the best so far.
    Tried {
        tries: usize,
        pass: &'static str,
        size: Size,
    },
    Improved {
        before: &'a Document,
        after: &'a Document,
        pass: &'static str,
        size: Size,
    },
}

pub struct Reduced {
    pub document: Document,
    pub stop: Stop,
    pub stats: Stats,
}

/// Shrinks `start`, which must fail, until no edit helps, the budget ends or `stop` is set.
pub fn reduce(
    language: &dyn Language,
    start: Document,
    tester: &dyn Tester,
    options: &Options,
    stop: &AtomicBool,
    watch: &mut dyn FnMut(Event<'_>),
) -> Result<Reduced, TesterError> {
    let passes = language.passes();
    let window = Window::new(tester, options.jobs, stop)?;
    let mut beliefs = Beliefs::new(&passes);
    let mut stats = Stats::new(&passes);
    let mut best = start;
    let is_well_formed = language.read(best.text()).is_well_formed();
    let policy = match options.keep_valid {
        true if tester.test(best.text(), stop)? != Answer::Reproduces { valid: false } => {
            Policy::Valid
        }
        true if is_well_formed => Policy::ValidByOwnRules,
        _ => Policy::Smallest,
    };
    let mut standing = Standing {
        size: language.size(best.text()),
        valid: is_well_formed || policy != Policy::Smallest,
    };
    loop {
        let started = Instant::now();
        let base = Base::new(language, &best, standing, policy);
        let budget = options.max_tries.map_or(usize::MAX, |max| max.saturating_sub(stats.tries));
        let mut planner = Planner::new(&base, &passes, beliefs.clone(), budget);
        stats.own_time += started.elapsed();

        let mut winner: Option<Trial> = None;
        let interrupted = window.run(&base, &mut planner, &mut |trial| {
            beliefs.learn(&trial.plan, trial.lesson());
            stats.count(&trial);
            let pass = passes[trial.plan.lead_pass()].name;
            watch(Event::Tried { tries: stats.tries, pass, size: standing.size });
            let Some(new) = trial.standing() else { return };
            if winner.as_ref().and_then(Trial::standing).is_none_or(|old| new.beats(old)) {
                winner = Some(trial);
            }
        })?;
        stats.own_time += planner.time_spent();
        beliefs.adopt_measurements(planner.into_beliefs());
        drop(base);

        let improved = winner.is_some();
        if let Some(Trial { plan, kept: Some((document, new)), .. }) = winner {
            let pass = plan.lead_pass();
            stats.passes[pass].tokens_saved += standing.size.tokens - new.size.tokens;
            beliefs.forget(&plan);
            let name = passes[pass].name;
            watch(Event::Improved { before: &best, after: &document, pass: name, size: new.size });
            (best, standing) = (document, new);
        }
        let stop = match options.max_tries {
            _ if interrupted => Stop::Interrupted,
            Some(max) if stats.tries >= max => Stop::Budget,
            _ if !improved => Stop::NoProgress,
            _ => continue,
        };
        return Ok(Reduced { document: best, stop, stats });
    }
}
