//! Runs one command or reads one log, and says how it ended.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Result, ensure};
use oracles::command::Command;
use oracles::process::Ending;
use oracles::retry::{Patience, Timeouts};
use oracles::signature::{self, Kind, Signature};
use oracles::{Candidate, Detail, Error, Goal, Judge, Run, RunOptions, Runner, Tried, Verdict};
use rayon::prelude::*;

use super::inputs::{self, Task};
use super::night::{Disposition, Entry, Failure};
use super::{Options, cluster};
use crate::interrupt;
use crate::output::{digest, read_text};

/// How often a crash is run again to see whether it moves to the site of another.
const RERUNS: usize = 8;

pub(super) struct Worker<'a> {
    options: &'a Options,
    runner: Runner,
    timeouts: Timeouts,
    /// By the program's path.
    versions: Mutex<BTreeMap<PathBuf, String>>,
}

impl<'a> Worker<'a> {
    pub(super) fn new(options: &'a Options) -> Result<Self> {
        let (timeouts, versions) = Default::default();
        Ok(Worker { options, runner: Runner::new(options.settings)?, timeouts, versions })
    }

    /// Of the compilers that have run.
    pub(super) fn versions(&self) -> BTreeSet<String> {
        self.versions.lock().expect("no holder panics").values().cloned().collect()
    }

    pub(super) fn perform(&self, index: usize, task: &Task) -> Result<Vec<Entry>> {
        ensure!(!interrupt::requested(), Error::Cancelled);
        let not_run = |error: String| Entry {
            error: Some(error),
            ..Entry::new(index, task.name(), task.name(), Disposition::NotRun)
        };
        match task {
            Task::Read { path, name } => {
                Ok(read_log(index, path, name, &self.options.criteria.goal)
                    .unwrap_or_else(|it| vec![not_run(format!("{it:#}"))]))
            }
            Task::Run { words, folder, input } => {
                match Command::parse(words, folder, input.as_deref())
                    .and_then(|it| self.run(index, it))
                {
                    Ok(entry) => Ok(vec![entry]),
                    Err(error @ Error::Cancelled) => Err(error.into()),
                    Err(error) => Ok(vec![not_run(error.to_string())]),
                }
            }
        }
    }

    fn test(&self, command: &Command, options: &RunOptions<'_>) -> oracles::Result<Tried> {
        let judge = Judge::of_any_failure(self.options.criteria_for(command)?);
        judge.test(&self.runner, &Candidate::original(command), options, interrupt::flag())
    }

    fn run(&self, index: usize, command: Command) -> oracles::Result<Entry> {
        command.verify_input()?;
        let (stage, path) = (&command.stages[0], command.input_path().unwrap_or_default());
        let program = stage.program_path(&command.folder)?;
        let version = || stage.version(&command.folder).unwrap_or(stage.name().to_owned());
        let build = self
            .versions
            .lock()
            .expect("no holder panics")
            .entry(program)
            .or_insert_with(version)
            .clone();
        let once = |limit| self.test(&command, &RunOptions::new(Detail::Stack).within(limit));
        let patience = Patience::of_passes(self.options.criteria.runs.unwrap_or(1));
        let (_, tried) = patience.repeat(|| self.timeouts.patiently(once))?;
        let here = std::env::current_dir().unwrap_or_default();
        let input = if command.folder == here {
            command.input().unwrap_or_default().into()
        } else {
            path.display().to_string()
        };
        let mut entry = Entry::new(index, inputs::key(&command), input, Disposition::Compiled);
        match (tried.verdict, &tried.failure) {
            (Verdict::Reproduces { .. }, Some(signature)) => {
                let (source, stack) = (fs::read(&path).unwrap_or_default(), tried.run.stack());
                let failure = Failure {
                    signature: signature.clone(),
                    also: Vec::new(),
                    stack,
                    build,
                    command: Some(command),
                    bytes: source.len(),
                    digest: digest(&source),
                };
                (entry.verdict, entry.failure) = (Disposition::Failed, Some(Box::new(failure)));
            }
            (Verdict::Absent, _) => {}
            (Verdict::Rejected, _) => {
                (entry.verdict, entry.error) = (Disposition::Rejected, Some(tried.run.complaint()));
            }
            _ => (entry.verdict, entry.error) = (Disposition::Rejected, tried.obstacle()),
        }
        Ok(entry)
    }

    /// Symbolises one member of each cluster. Where clusters differ in their sites alone, it also
    /// runs that member a few times more, since a crash that corrupts memory moves.
    pub(super) fn examine_clusters(&self, entries: &mut [Entry]) -> Result<()> {
        let failure = |at: usize| entries[at].failure.as_deref();
        let clusters = cluster::of(entries);
        let leaders: Vec<(usize, &Failure)> = clusters
            .iter()
            .filter_map(|it| Some((it[0], failure(it[0]).filter(|it| it.command.is_some())?)))
            .collect();
        let examine = |&(at, leader): &(usize, &Failure)| {
            let (mut closer, own) = (leader.clone(), &leader.signature);
            let Some(command) = leader
                .command
                .as_ref()
                .filter(|_| !matches!(own.kind, Kind::Timeout | Kind::Expected))
            else {
                return Ok((at, closer));
            };
            let is_sibling = |it: &&(usize, &Failure)| {
                own.kind == Kind::Signal
                    && (it.1.signature.kind, &it.1.signature.pass) == (own.kind, &own.pass)
            };
            let reruns =
                if leaders.iter().filter(is_sibling).nth(1).is_some() { RERUNS } else { 0 };
            for detail in std::iter::repeat_n(Detail::Stack, reruns).chain([Detail::Full]) {
                let limit = self.timeouts.short() * if detail == Detail::Full { 3 } else { 1 };
                let tried = self.test(command, &RunOptions::new(detail).within(limit))?;
                let Some(seen) = tried.failure.as_ref().filter(|it| it.kind == own.kind) else {
                    continue;
                };
                if seen != own && !closer.also.contains(seen) {
                    closer.also.push(seen.clone());
                }
                if detail == Detail::Full {
                    closer.stack = tried.run.stack();
                }
            }
            anyhow::Ok((at, closer))
        };
        let closer: Vec<(usize, Failure)> =
            leaders.par_iter().map(examine).collect::<Result<_>>()?;
        closer.into_iter().for_each(|(at, failure)| entries[at].failure = Some(Box::new(failure)));
        Ok(())
    }
}

fn read_log(index: usize, path: &Path, name: &str, goal: &Goal) -> Result<Vec<Entry>> {
    let log = read_text(path)?;
    let entry = |verdict| Entry::new(index, name.to_owned(), path.display().to_string(), verdict);
    let failed = |(number, signature): (usize, Signature)| {
        let stack =
            if number == 0 { signature::clean_stack(&log) } else { signature.frames.clone() };
        let failure = Failure {
            signature,
            also: Vec::new(),
            stack,
            build: String::new(),
            command: None,
            bytes: log.len(),
            digest: String::new(),
        };
        Entry { failure: Some(Box::new(failure)), ..entry(Disposition::Failed) }
    };
    let failures = match goal {
        Goal::Crash => signature::read(&log),
        _ => {
            let criteria = oracles::Criteria { goal: goal.clone(), ..Default::default() };
            let tried =
                Judge::of_any_failure(criteria).verdict_on(Run::from_log(&log, Ending::Exit(1)));
            tried.failure.filter(|_| tried.verdict.reproduces()).into_iter().collect()
        }
    };
    let mut entries: Vec<Entry> = failures.into_iter().enumerate().map(failed).collect();
    if entries.is_empty() {
        let error = signature::compile_error(&log);
        entries.push(Entry {
            error: error.clone(),
            ..entry(if error.is_some() { Disposition::Rejected } else { Disposition::Compiled })
        });
    }
    Ok(entries)
}
