//! What a regression test asks of its command, and whether a run meets that.

use oracles::process::Ending;
use oracles::run::Run;
use regex::Regex;

use super::filecheck;
use crate::problem::Goal;

/// What a compiler prints when it survives its own crash, with the status of an ordinary error.
const CRASH_WORDS: &str = "PLEASE submit|[Ii]nternal (compiler )?error|Assertion|aborted due to";
const ERROR_WORDS: &str = "error|ERROR";
/// What a compiler prints of a failure after which it still ends with 0.
const COMPLAINT_WORDS: &str = "[Ee]rror|Missing functionality";

pub(super) enum Expectation {
    Succeeds,
    /// The input is invalid, so the last stage must end with an `error`, and without a `crash`.
    IsRejected {
        error: Pattern,
        crash: Pattern,
    },
    /// The command succeeds, and does not print this.
    LogLacks(Pattern),
    /// The command succeeds, and what it produces lacks or has this.
    OutputLacks(Pattern),
    OutputHas(Pattern),
}

pub(super) struct Pattern {
    regex: Regex,
    /// The same pattern as FileCheck spells it.
    pub spelling: String,
}

impl Pattern {
    fn new(regex: &str) -> Option<Pattern> {
        Some(Pattern { regex: Regex::new(regex).ok()?, spelling: filecheck::pattern(regex)? })
    }
}

impl Expectation {
    /// What a mended compiler does, where `run` shows the failure. `None` if FileCheck cannot say it.
    pub(super) fn of(goal: &Goal, run: &Run, is_invalid: bool) -> Option<Expectation> {
        let has_succeeded = run.ending == Ending::Exit(0);
        let last = |patterns: &[Regex]| Pattern::new(patterns.last()?.as_str());
        Some(match goal {
            Goal::Script(_) | Goal::Compiles => return None,
            Goal::WrongOutput { has, lacks, .. } if lacks.is_empty() => {
                Expectation::OutputLacks(last(has)?)
            }
            Goal::WrongOutput { lacks, .. } => {
                let any: Vec<&str> = lacks.iter().map(Regex::as_str).collect();
                Expectation::OutputHas(Pattern::new(&any.join("|"))?)
            }
            Goal::LogMatches(patterns) if has_succeeded => Expectation::LogLacks(last(patterns)?),
            Goal::Crash if has_succeeded => Expectation::LogLacks(Pattern::new(COMPLAINT_WORDS)?),
            Goal::Crash if is_invalid => Expectation::IsRejected {
                error: Pattern::new(ERROR_WORDS)?,
                crash: Pattern::new(CRASH_WORDS)?,
            },
            Goal::Crash | Goal::LogMatches(_) => Expectation::Succeeds,
        })
    }

    pub(super) fn reads_output(&self) -> bool {
        matches!(self, Expectation::OutputLacks(_) | Expectation::OutputHas(_))
    }

    /// The FileCheck directive, if the status does not say all.
    pub(super) fn directive(&self) -> Option<String> {
        match self {
            Expectation::Succeeds => None,
            Expectation::IsRejected { error: wanted, .. } | Expectation::OutputHas(wanted) => {
                Some(format!("CHECK: {}", wanted.spelling))
            }
            Expectation::LogLacks(unwanted) | Expectation::OutputLacks(unwanted) => {
                Some(format!("CHECK-NOT: {}", unwanted.spelling))
            }
        }
    }

    /// Whether the test passes on this run. `None` if FileCheck would have no `output` to read.
    pub(super) fn holds(&self, run: &Run, output: impl Fn() -> Option<String>) -> Option<bool> {
        let has_succeeded = run.ending == Ending::Exit(0);
        Some(match self {
            Expectation::IsRejected { error, crash } => {
                // lit's `not` takes an exception on Windows for a crash, as it does a signal.
                let has_crashed = run.fault.is_some() || !matches!(run.ending, Ending::Exit(_));
                !has_succeeded
                    && !has_crashed
                    && error.regex.is_match(&run.log)
                    && !crash.regex.is_match(&run.log)
            }
            _ if !has_succeeded => false,
            Expectation::Succeeds => true,
            Expectation::LogLacks(unwanted) => !unwanted.regex.is_match(&run.log),
            Expectation::OutputLacks(unwanted) => !unwanted.regex.is_match(&output()?),
            Expectation::OutputHas(wanted) => wanted.regex.is_match(&output()?),
        })
    }
}
