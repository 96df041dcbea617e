//! What the user calls a failure.

use regex::Regex;

use oracles::process::Ending;
use oracles::run::{Outcome, Run, Script};
use oracles::signature::{Kind, Signature, Wording};

use super::Shortfall;
use crate::case::render;

#[derive(Clone, Default)]
pub(crate) enum Goal {
    /// Any crash, hang or invalid output.
    #[default]
    Crash,
    /// Each pattern matches the log, however the command ends.
    LogMatches(Vec<Regex>),
    /// The command succeeds, but what it produces is wrong.
    WrongOutput {
        /// Patterns that must each match what it produces.
        has: Vec<Regex>,
        /// Patterns of which none may match what it produces.
        lacks: Vec<Regex>,
        /// Patterns that must each match the log.
        log: Vec<Regex>,
    },
    /// The script exits with 0. It is run in place of the command.
    Script(Script),
    /// No failure: the command succeeds. `anonymise` holds a healthy shader to this.
    Compiles,
}

impl Goal {
    /// Whether the user has said what the failure is, so that its signature need not be held.
    pub(crate) fn is_stated(&self) -> bool {
        !matches!(self, Goal::Crash)
    }

    pub(crate) fn script(&self) -> Option<&Script> {
        match self {
            Goal::Script(script) => Some(script),
            _ => None,
        }
    }

    pub(super) fn reads_output(&self) -> bool {
        matches!(self, Goal::WrongOutput { .. })
    }

    pub(super) fn log_patterns(&self) -> &[Regex] {
        match self {
            Goal::LogMatches(log) | Goal::WrongOutput { log, .. } => log,
            Goal::Crash | Goal::Script(_) | Goal::Compiles => &[],
        }
    }

    /// The patterns, each list under a sentence that says what it asks for.
    pub(crate) fn patterns(&self) -> [(&'static str, Vec<&str>); 3] {
        let (has, lacks): (&[Regex], &[Regex]) = match self {
            Goal::WrongOutput { has, lacks, .. } => (has, lacks),
            _ => (&[], &[]),
        };
        let lists = [
            ("The log matches", self.log_patterns()),
            ("The output matches", has),
            ("The output does not match", lacks),
        ];
        lists.map(|(label, list)| (label, list.iter().map(Regex::as_str).collect()))
    }

    /// The failure that a run shows, or else why it shows none.
    pub(crate) fn failure_in(&self, run: &Run) -> Result<Signature, Shortfall> {
        let stated = |message: &str| Ok(Signature::new(Kind::Expected, message));
        if let Some(missing) = self.log_patterns().iter().find(|it| !it.is_match(&run.log)) {
            return Err(Shortfall::LogLacks(missing.to_string()));
        }
        match (self, &run.outcome) {
            (Goal::Script(_), Outcome::Compiled) => stated("A test script accepts this file"),
            (Goal::Script(_), _) => Err(Shortfall::ScriptDeclines(run.ending)),
            (Goal::Compiles, Outcome::Compiled) => stated("It compiles"),
            (Goal::Compiles, _) => Err(Shortfall::DoesNotCompile),
            (Goal::WrongOutput { .. }, _) if run.ending != Ending::Exit(0) => {
                Err(Shortfall::NoOutput)
            }
            (Goal::WrongOutput { has, lacks, .. }, _) => {
                let product = run.product(render);
                if let Some(missing) = has.iter().find(|it| !it.is_match(&product)) {
                    return Err(Shortfall::OutputLacks(missing.to_string()));
                }
                match lacks.iter().find(|it| it.is_match(&product)) {
                    Some(present) => Err(Shortfall::OutputHas(present.to_string())),
                    None => Ok(wrong_output(has, lacks, &product)),
                }
            }
            (Goal::Crash | Goal::LogMatches(_), Outcome::Failed(signature)) => {
                Ok((**signature).clone())
            }
            (Goal::LogMatches(patterns), _) => {
                let found = patterns.first().and_then(|pattern| pattern.find(&run.log));
                stated(found.and_then(|it| it.as_str().lines().next()).unwrap_or_default())
            }
            (Goal::Crash, _) => Err(Shortfall::DoesNotFail),
        }
    }
}

/// The signature of wrong output. Its title says what the output lacks, or else quotes the ends of what it should not have.
fn wrong_output(has: &[Regex], lacks: &[Regex], product: &str) -> Signature {
    let mut signature = Signature::new(Kind::Expected, "Wrong output");
    let found = has.last().and_then(|pattern| pattern.find(product));
    let words: Vec<&str> = found.map_or("", |found| found.as_str()).split_whitespace().collect();
    let detail = match (lacks.first(), &words[..]) {
        (Some(pattern), _) => format!("{} is missing", pattern.as_str().replace('\\', "")),
        (None, [first, second, _, _, _, .., last]) => format!("it has {first} {second} ... {last}"),
        (None, words) => format!("it has {}", words.join(" ")),
    };
    signature.wording = Wording::new(&signature.message, &format!("Wrong output: {detail}"));
    signature
}
