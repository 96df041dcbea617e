//! What the user calls a failure, and running a command where it stands to see whether it shows.

use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use regex::Regex;

use crate::command::Command;
use crate::error::Result;
use crate::run::{Launch, Manner, Outcome, Run, Settings};
use crate::sandbox::Sandboxes;
use crate::signature::{Kind, Signature};
use crate::text::decode;

#[derive(Clone, serde::Serialize)]
pub struct Script {
    /// Absolute.
    pub program: PathBuf,
    /// They go before the file's path.
    pub args: Vec<String>,
}

/// By default, any crash, hang or invalid output.
#[derive(Clone)]
pub struct Goal {
    /// Each must match the log.
    pub expect: Vec<Regex>,
    /// The command must succeed, and each must match what it produces.
    pub output_has: Vec<Regex>,
    /// The command must succeed, and none may match what it produces.
    pub output_lacks: Vec<Regex>,
    /// It must compile the same input without showing the failure.
    pub reference: Option<Command>,
    /// A script that is run in place of the command, and exits with 0 if the failure shows.
    pub test: Option<Script>,
    /// Turns an output file into the text that patterns are matched against.
    pub render: fn(&[u8]) -> String,
}

impl Default for Goal {
    fn default() -> Self {
        let (expect, output_has, output_lacks) = Default::default();
        Goal { expect, output_has, output_lacks, reference: None, test: None, render: decode }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// `valid` is false if the compiler also reported an ordinary error.
    Reproduces {
        valid: bool,
    },
    Absent,
    Rejected,
    /// Another failure may be hiding this one.
    Unknown,
}

impl Verdict {
    pub fn reproduces(self) -> bool {
        matches!(self, Verdict::Reproduces { .. })
    }

    /// For a run that does not show the failure.
    pub(crate) fn of_miss(run: &Run) -> Verdict {
        match run.outcome {
            Outcome::Compiled => Verdict::Absent,
            Outcome::Rejected => Verdict::Rejected,
            Outcome::Failed(_) => Verdict::Unknown,
        }
    }
}

impl Goal {
    pub(crate) fn reads_output(&self) -> bool {
        !self.output_has.is_empty() || !self.output_lacks.is_empty()
    }

    /// Whether the user has said what the failure is, so that its signature need not be held.
    pub fn is_stated(&self) -> bool {
        self.reads_output() || !self.expect.is_empty() || self.test.is_some()
    }

    /// The patterns, each list under a sentence that says what it asks for.
    pub fn patterns(&self) -> [(&'static str, Vec<&str>); 3] {
        let lists = [
            ("The log matches", &self.expect),
            ("The output matches", &self.output_has),
            ("The output does not match", &self.output_lacks),
        ];
        lists.map(|(label, list)| (label, list.iter().map(Regex::as_str).collect()))
    }

    /// What a run produced: its output files, or else its stdout.
    pub fn product(&self, run: &Run) -> String {
        match run.outputs.as_slice() {
            [] => (self.render)(&run.stdout),
            files => files.iter().map(|(_, bytes)| (self.render)(bytes)).collect(),
        }
    }

    /// The failure that a run shows, or else why it shows none.
    pub fn failure_in(&self, run: &Run) -> std::result::Result<Signature, String> {
        let stated = |message: &str| Signature::new(Kind::Expected, message);
        if self.test.is_some() {
            return match run.outcome {
                Outcome::Compiled => Ok(stated("A test script accepts this file")),
                _ => Err(format!("the test script ends with {}, and 0 means failing", run.ending)),
            };
        }
        if let Some(missing) = self.expect.iter().find(|pattern| !pattern.is_match(&run.log)) {
            return Err(format!("nothing matches --expect '{missing}'"));
        }
        if self.reads_output() {
            if run.outcome != Outcome::Compiled {
                return Err("the command does not succeed, so it has no output to match".into());
            }
            let product = self.product(run);
            if let Some(missing) = self.output_has.iter().find(|it| !it.is_match(&product)) {
                return Err(format!("nothing matches --output-has '{missing}'"));
            }
            return match self.output_lacks.iter().find(|it| it.is_match(&product)) {
                Some(present) => Err(format!("something matches --output-lacks '{present}'")),
                None => Ok(stated("Wrong output")),
            };
        }
        match (run.outcome.signature(), self.expect.first().and_then(|it| it.find(&run.log))) {
            (Some(signature), _) => Ok(signature.clone()),
            (None, Some(found)) => Ok(stated(found.as_str().lines().next().unwrap_or_default())),
            (None, None) => Err("the command does not fail".into()),
        }
    }
}

/// Runs commands as the user would, except that they write nothing among the user's files.
pub struct Observer {
    sandboxes: Sandboxes<()>,
    pub settings: Settings,
    /// Lets LLVM look up function names, which can take seconds.
    pub symbolise: bool,
    pub keep_outputs: bool,
}

impl Observer {
    pub fn new(settings: Settings) -> Result<Observer> {
        Ok(Observer {
            sandboxes: Sandboxes::new()?,
            settings,
            symbolise: false,
            keep_outputs: false,
        })
    }

    pub fn observe(&self, command: &Command, cancel: &AtomicBool) -> Result<Run> {
        self.observe_within(command, self.settings.timeout, cancel)
    }

    /// With a time limit that may be shorter than that of the settings.
    pub fn observe_within(
        &self,
        command: &Command,
        limit: Duration,
        cancel: &AtomicBool,
    ) -> Result<Run> {
        let Observer { settings, symbolise, keep_outputs, .. } = *self;
        let settings = Settings { timeout: settings.timeout.min(limit), ..settings };
        let manner = Manner { settings, symbolise, keep_outputs, wanted_sites: &[] };
        self.sandboxes.lend(&[], |sandbox, ()| {
            Launch::in_place(command, sandbox, &manner)?.run(None, &manner, cancel)
        })
    }
}
