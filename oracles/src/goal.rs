//! What the user calls a failure.

use regex::Regex;

use crate::command::Command;
use crate::execute::Execution;
use crate::process::Ending;
use crate::run::{Outcome, Run, Script};
use crate::signature::{Kind, Signature, Wording};

#[derive(Clone, Default)]
pub enum Goal {
    /// Any crash, hang or invalid output.
    #[default]
    Crash,
    /// Each pattern matches the log, however the command ends.
    LogMatches(Vec<Regex>),
    /// The command succeeds, but what it produces is wrong.
    WrongOutput {
        /// Each matches what it produces.
        has: Vec<Regex>,
        /// None matches what it produces.
        lacks: Vec<Regex>,
        /// Each matches the log.
        log: Vec<Regex>,
        /// Turns an output file into the text that patterns are matched against.
        render: fn(&[u8]) -> String,
    },
    /// The script exits with 0. It is run in place of the command.
    Script(Script),
    /// No failure: the command succeeds. `anonymise` holds a healthy shader to this.
    Compiles,
}

/// All that the user has said about the failure. Every job takes it alike.
#[derive(Clone, Default)]
pub struct Criteria {
    pub goal: Goal,
    /// It must compile the same input without showing the failure.
    pub reference: Option<Command>,
    /// Runs what the command has compiled, which can fail too.
    pub execution: Option<Execution>,
    /// How often a command may pass before it is said not to fail.
    pub runs: Option<u32>,
}

impl Criteria {
    /// With `from` replaced by `to` in the reference and in the script's words.
    #[must_use]
    pub fn replacing(&self, from: &str, to: &str) -> Criteria {
        let mut criteria = self.clone();
        criteria.reference = self.reference.as_ref().map(|it| it.replacing(from, to));
        if let Goal::Script(script) = &mut criteria.goal {
            script.args.iter_mut().for_each(|word| *word = word.replace(from, to));
        }
        criteria
    }
}

impl Goal {
    /// Whether the user has said what the failure is, so that its signature need not be held.
    pub fn is_stated(&self) -> bool {
        !matches!(self, Goal::Crash)
    }

    pub fn script(&self) -> Option<&Script> {
        match self {
            Goal::Script(script) => Some(script),
            _ => None,
        }
    }

    pub(crate) fn log_patterns(&self) -> &[Regex] {
        match self {
            Goal::LogMatches(log) | Goal::WrongOutput { log, .. } => log,
            Goal::Crash | Goal::Script(_) | Goal::Compiles => &[],
        }
    }

    /// The patterns, each list under a sentence that says what it asks for.
    pub fn patterns(&self) -> [(&'static str, Vec<&str>); 3] {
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
    pub(crate) fn failure_in(&self, run: &Run) -> Result<Signature, String> {
        let stated = |message: &str| Ok(Signature::new(Kind::Expected, message));
        if let Some(missing) = self.log_patterns().iter().find(|it| !it.is_match(&run.log)) {
            return Err(format!("nothing matches --expect '{missing}'"));
        }
        match (self, &run.outcome) {
            (Goal::Script(_), Outcome::Compiled) => stated("A test script accepts this file"),
            (Goal::Script(_), _) => {
                Err(format!("the test script ends with {}, and 0 means failing", run.ending))
            }
            (Goal::Compiles, Outcome::Compiled) => stated("It compiles"),
            (Goal::Compiles, _) => Err("the command does not compile the input".into()),
            (Goal::WrongOutput { .. }, _) if run.ending != Ending::Exit(0) => {
                Err("the command does not succeed, so it has no output to match".into())
            }
            (Goal::WrongOutput { has, lacks, render, .. }, _) => {
                let product = run.product(*render);
                if let Some(missing) = has.iter().find(|it| !it.is_match(&product)) {
                    return Err(format!("nothing matches --output-has '{missing}'"));
                }
                match lacks.iter().find(|it| it.is_match(&product)) {
                    Some(present) => Err(format!("something matches --output-lacks '{present}'")),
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
            (Goal::Crash, _) => Err("the command does not fail".into()),
        }
    }
}

/// Its title says what the output lacks, or else quotes the ends of what it should not have.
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
