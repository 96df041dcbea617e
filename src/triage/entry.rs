//! What became of one command, log or caught compile.

use std::path::Path;
use std::time::Duration;

use oracles::command::{Command, Role};
use oracles::signature::{Kind, Likeness, Signature};
use serde::{Deserialize, Serialize};

use super::conditions::Conditions;
use super::when::Macros;
use crate::problem::{Basis, Usage};
use crate::spool::Snapshot;

/// An entry keeps this many bytes of its log's start, and as many of its end.
const LOG_ROOM: usize = 4 << 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Disposition {
    Compiled,
    Rejected,
    Failed,
    #[default]
    NotRun,
    /// A log that tells of neither a failure, nor an error, nor success.
    NotUnderstood,
    /// A run that gives no proof of success, and no error either.
    Unknown,
    /// A shader that compiled, and whose results were to be compared but could not be.
    Undecided,
}

/// One command, or one failure in a log, or a log without any.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Entry {
    /// The place of the entry's task in the whole night.
    pub index: usize,
    /// The command without its outputs, or the log's name.
    pub key: String,
    /// The way from triage's own folder to a listed command's.
    pub folder: Option<String>,
    /// What the history knows the entry by: the key, and the folder as the history sees it.
    #[serde(skip)]
    pub id: String,
    pub input: String,
    /// The name of the command's first program.
    pub tool: Option<String>,
    pub verdict: Disposition,
    /// Why the command was rejected or not run.
    pub error: Option<String>,
    /// The log. Empty if the shader compiled.
    #[serde(default)]
    pub log: String,
    pub failure: Option<Box<Failure>>,
    pub caught: Option<Box<Caught>>,
    #[serde(default)]
    pub conditions: Conditions,
    /// How many runs passed.
    #[serde(default)]
    pub passes: u32,
    /// How many runs showed the failure after the first.
    #[serde(default)]
    pub further_failures: u32,
    /// How long the last run took.
    #[serde(default)]
    pub spent: Duration,
    /// What the verdict rests on, if the shader was run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub basis: Option<Basis>,
    /// The user's files that a failing run looked up, where the system tells. A shard leaves them out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reads: Option<oracles::run::Reads>,
    /// Stands for all of the command but its macros and its outputs' names.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub family: Option<String>,
    #[serde(default, skip_serializing_if = "Macros::is_empty")]
    pub macros: Macros,
    /// The command as a line for a shell, unless it compiled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<String>,
    /// Whether the verdict is that of another command, which preprocesses to the same text.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_twin: bool,
    /// What the command has cost, and what the reference has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<[Usage; 2]>,
    /// Why a check of a command that has a failure too has no answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undecided: Option<String>,
    /// With `--against`, what became of the command with the old compiler.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub old: Option<Box<Entry>>,
    /// Whether the entry stands for one of the `further` failures of the entry before it.
    #[serde(skip)]
    pub is_further: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Failure {
    pub signature: Signature,
    /// How else the failure looked: at another site, or with its stack symbolised.
    pub also: Vec<Signature>,
    /// Whether the failure has been run again to fill `also`, or reduced to find its signature.
    #[serde(default)]
    pub is_examined: bool,
    pub stack: Vec<String>,
    /// The compiler's version. Empty for a log.
    pub build: String,
    pub command: Option<Command>,
    /// In a shard, the command with its files.
    pub snapshot: Option<Snapshot>,
    /// The size and the digest of the input file.
    pub bytes: usize,
    pub digest: String,
    /// The search that gave the signature, for a failure that is known by what it reduces to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub searched: Option<crate::reduce::Searched>,
    /// For a measured failure, its figures as a sentence.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub figures: Option<String>,
    /// For an ordinary error or a warning that is news, a pattern that finds it in a log.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pattern: Option<String>,
    /// The same command's other failures, without its files. A compile can be both slow and large.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub further: Vec<Failure>,
}

/// What `watch` saw of a compile, which may not happen again here.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Caught {
    /// Stands for the case and the time at which it was caught.
    pub id: String,
    pub failure: Failure,
    pub log: String,
    pub has_files: bool,
}

/// A program that a night ran.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Tool {
    pub name: String,
    /// The program's version. A program that we do not know is not asked.
    pub version: Option<String>,
}

impl Entry {
    pub(super) fn new(index: usize, key: String, input: String, verdict: Disposition) -> Entry {
        Entry { index, key, input, verdict, ..Entry::default() }
    }

    pub(super) fn not_run(index: usize, name: String, error: String) -> Entry {
        Entry { error: Some(error), ..Entry::new(index, name.clone(), name, Disposition::NotRun) }
    }

    /// Takes back a verdict that says nothing of tonight.
    pub(super) fn withdraw(&mut self, reason: String) {
        (self.verdict, self.error) = (Disposition::Unknown, Some(reason));
        (self.failure, self.undecided, self.log) = (None, None, String::new());
    }

    /// Whether the entry says anything about its shader.
    pub(crate) fn has_verdict(&self) -> bool {
        matches!(self.verdict, Disposition::Compiled | Disposition::Rejected | Disposition::Failed)
    }

    /// Whether the compiler has made its output, even if that took too long or gave a warning.
    pub(super) fn has_compiled(&self) -> bool {
        let kind = self.failure.as_ref().map(|failure| failure.signature.kind);
        self.verdict == Disposition::Compiled
            || kind.is_some_and(|kind| kind.is_measured() || kind == Kind::Warning)
    }

    /// The entry, and then one for each of its further failures.
    pub(super) fn with_further(mut self) -> Vec<Entry> {
        let further = self.failure.as_mut().map(|first| std::mem::take(&mut first.further));
        let own = |Failure { signature, stack, figures, pattern, .. }| {
            let first = self.failure.as_deref()?.clone();
            let failure = Failure {
                signature,
                stack,
                figures,
                pattern,
                also: Vec::new(),
                searched: None,
                ..first
            };
            Some(Entry {
                failure: Some(Box::new(failure)),
                basis: None,
                caught: None,
                is_further: true,
                ..self.clone()
            })
        };
        let further: Vec<Entry> = further.into_iter().flatten().filter_map(own).collect();
        [self].into_iter().chain(further).collect()
    }

    /// Whether the compile has failed again as `watch` saw it fail, as far as the caught log tells.
    pub(super) fn is_as_caught(&self) -> bool {
        self.caught.as_ref().zip(self.failure.as_ref()).is_some_and(|(caught, now)| {
            let then = &caught.failure.signature;
            let agrees = |it: &Signature| it.across_builds(then) > Likeness::Different;
            then.is_weak() || now.signatures().any(agrees)
        })
    }

    /// The key with its folder, as seen from a folder that leads to triage's own by `way`.
    pub(super) fn name_from(&self, way: &str) -> String {
        let folder = self.folder.as_ref().map(|folder| super::folders::join(way, folder));
        line(&self.key, &folder.unwrap_or_default())
    }
}

impl Failure {
    pub(super) fn new(signature: Signature, stack: Vec<String>, bytes: usize) -> Failure {
        let (also, is_examined, build, command, snapshot, digest, searched) = Default::default();
        let (figures, pattern, further) = Default::default();
        Failure {
            signature,
            also,
            is_examined,
            stack,
            build,
            command,
            snapshot,
            bytes,
            digest,
            searched,
            figures,
            pattern,
            further,
        }
    }

    pub(super) fn signatures(&self) -> impl Iterator<Item = &Signature> {
        [&self.signature].into_iter().chain(&self.also)
    }
}

/// What a command is known by from night to night: its words, without outputs and programs' folders.
pub(super) fn key(command: &Command) -> String {
    let mut command = command.clone();
    command.retain(|arg| arg.role != Role::Output);
    command.stages.iter_mut().for_each(|stage| stage.program = stage.name().to_owned());
    command.to_string()
}

/// Stands for what a shader's permutations have in common.
pub(super) fn family(command: &Command) -> String {
    let mut command = command.clone();
    command.retain(|arg| arg.role != Role::Define);
    command.rename_outputs("out");
    crate::output::digest(format!("{} {command}", command.folder.display()).as_bytes())
}

pub(super) fn macros(command: &Command) -> Macros {
    // The empty value stands for a macro that is undefined.
    let value = |value: Option<String>| match value {
        Some(value) if value.is_empty() => "(empty)".to_owned(),
        value => value.unwrap_or("1".to_owned()),
    };
    command.defines().into_iter().map(|(name, own)| (name, value(own))).collect()
}

/// The line that runs a command from triage's own folder, which leads to the command's by `way`.
pub(super) fn line(command: &impl std::fmt::Display, way: &str) -> String {
    match way {
        "" => command.to_string(),
        _ => format!("cd {} && {command}", oracles::command::quote(way)),
    }
}

/// The input as the command names it or, if that starts in another folder, its whole path.
pub(super) fn input(command: &Command, here: &Path) -> String {
    match command.folder == here {
        true => command.input().unwrap_or_default().to_owned(),
        false => command.input_path().unwrap_or_default().display().to_string(),
    }
}

pub(super) fn excerpt(log: &str) -> String {
    crate::output::shortened(oracles::signature::plain(log).into_owned(), LOG_ROOM)
}
