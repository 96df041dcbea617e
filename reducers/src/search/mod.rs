//! The search: tries edits in order of expected gain and keeps each that keeps the failure.
//! Knows no language and no compiler, and never reads the clock to decide anything.

mod beliefs;
mod candidate;
mod planner;
mod reach;
mod round;
mod schedule;
mod stats;
#[cfg(test)]
mod tests;
mod trail;
mod workers;

use std::sync::atomic::AtomicBool;

use self::candidate::{Best, Policy, Standing};
use self::planner::Rules;
use self::schedule::Schedule;
pub use self::stats::{PassStats, Stats};
use crate::edit::Document;
use crate::language::{Language, Size};

/// Where size comes before all else, the search starts afresh from texts that had about so many
/// times the tokens of its result, since the order of the last edits decides where it gets stuck.
const RESTARTS: [usize; 2] = [2, 6];
/// See `Rules::room`. Only a text of some 100,000 tokens has more edits than this in one pass.
const ROOM: usize = 4096;

/// What a compiler made of one candidate.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    /// The same failure. `valid` is false if the compiler also reported an ordinary error.
    Reproduces { valid: bool },
    /// It compiled.
    Absent,
    /// An ordinary compile error.
    Rejected,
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
    fn test(&self, document: &Document, cancel: &AtomicBool) -> Result<Answer, TesterError>;
}

impl<F: Fn(&str) -> Answer + Sync> Tester for F {
    fn test(&self, document: &Document, _cancel: &AtomicBool) -> Result<Answer, TesterError> {
        Ok(self(document.text()))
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
    let policy = match options.keep_valid {
        true if tester.test(&start, stop)? != Answer::Reproduces { valid: false } => Policy::Valid,
        true if language.read(start.text()).is_well_formed() => Policy::ValidByOwnRules,
        _ => Policy::Smallest,
    };
    let standing = Standing {
        size: language.size(start.text()),
        valid: policy != Policy::Smallest || language.read(start.text()).is_well_formed(),
    };
    let rules =
        Rules { language, passes: language.passes(), policy, options: *options, room: ROOM };
    let start = Best { document: start, standing };
    let mut schedule = Schedule::new(&rules, start);
    let mut ending = workers::run(&mut schedule, tester, options.jobs, stop, watch)?;
    for factor in RESTARTS {
        if ending == Stop::NoProgress && !options.keep_valid && schedule.restart(factor) {
            ending = workers::run(&mut schedule, tester, options.jobs, stop, watch)?;
        }
    }
    Ok(schedule.finish(ending))
}
