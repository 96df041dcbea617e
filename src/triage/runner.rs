//! Runs one command or reads one log, and says how it ended.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Result, ensure};
use oracles::command::Command;
use oracles::signature::{self, Kind, Signature};
use oracles::{Error, Observer, Outcome, Run, Settings};
use rayon::prelude::*;

use super::cluster;
use super::inputs::{self, Task};
use super::night::{Entry, Failure, Verdict};
use crate::interrupt;
use crate::output::{digest, read_text};

/// A command gets this many short runs before one with the whole time limit, so that a compiler
/// which hangs now and then costs little, and only a steady hang counts as one.
const SHORT_RUNS: usize = 3;
/// A short run gets this long, or `SLACK` times the slowest so far.
const SHORT_LIMIT: Duration = Duration::from_secs(2);
const SLACK: u32 = 3;
/// How often a crash is run again to see whether it moves to the site of another.
const SECOND_LOOKS: usize = 8;

pub(super) struct Runner {
    plain: Observer,
    symbolising: Observer,
    slowest: Mutex<Duration>,
    /// By the program's path.
    versions: Mutex<BTreeMap<PathBuf, String>>,
}

impl Runner {
    pub(super) fn new(settings: Settings) -> Result<Runner> {
        let mut symbolising = Observer::new(settings)?;
        symbolising.symbolise = true;
        Ok(Runner {
            plain: Observer::new(settings)?,
            symbolising,
            slowest: Mutex::default(),
            versions: Mutex::default(),
        })
    }

    /// Of the compilers that have run.
    pub(super) fn versions(&self) -> BTreeSet<String> {
        self.versions.lock().expect("no holder panics").values().cloned().collect()
    }

    pub(super) fn perform(&self, index: usize, task: &Task) -> Result<Vec<Entry>> {
        ensure!(!interrupt::requested(), Error::Cancelled);
        let not_run = |error: String| Entry {
            error: Some(error),
            ..Entry::new(index, task.name(), task.name(), Verdict::NotRun)
        };
        match task {
            Task::Read { path, name } => {
                Ok(read_log(index, path, name)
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

    /// Long enough for any run that has ended so far.
    fn short_limit(&self) -> Duration {
        SHORT_LIMIT.max(SLACK * *self.slowest.lock().expect("no holder panics"))
    }

    fn observe(&self, command: &Command) -> oracles::Result<Run> {
        let mut hangs = 0;
        loop {
            let limit = if hangs < SHORT_RUNS { self.short_limit() } else { Duration::MAX };
            let run = self.plain.observe_within(command, limit, interrupt::flag())?;
            if !run.outcome.is_hang() {
                let mut slowest = self.slowest.lock().expect("no holder panics");
                *slowest = run.spent.max(*slowest);
            }
            if !run.outcome.is_hang() || hangs == SHORT_RUNS {
                return Ok(run);
            }
            hangs += 1;
        }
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
        let run = self.observe(&command)?;
        let here = std::env::current_dir().unwrap_or_default();
        let input = if command.folder == here {
            command.input().unwrap_or_default().into()
        } else {
            path.display().to_string()
        };
        let mut entry = Entry::new(index, inputs::key(&command), input, Verdict::Compiled);
        match run.outcome {
            Outcome::Compiled => {}
            Outcome::Rejected => {
                (entry.verdict, entry.error) = (
                    Verdict::Rejected,
                    signature::compile_error(&run.log).or(Some(run.ending.to_string())),
                );
            }
            Outcome::Failed(signature) => {
                let (source, stack) =
                    (fs::read(&path).unwrap_or_default(), signature::clean_stack(&run.log));
                let failure = Failure {
                    signature: *signature,
                    also: Vec::new(),
                    stack,
                    build,
                    command: Some(command),
                    bytes: source.len(),
                    digest: digest(&source),
                };
                (entry.verdict, entry.failure) = (Verdict::Failed, Some(Box::new(failure)));
            }
        }
        Ok(entry)
    }

    /// Symbolises one member of each cluster. Where clusters differ in their sites alone, it also
    /// runs that member a few times more, since a crash that corrupts memory moves.
    pub(super) fn look_closer(&self, entries: &mut [Entry]) -> Result<()> {
        let failure = |at: usize| entries[at].failure.as_deref();
        let clusters = cluster::of(entries);
        let leaders: Vec<(usize, &Failure)> = clusters
            .iter()
            .filter_map(|it| Some((it[0], failure(it[0]).filter(|it| it.command.is_some())?)))
            .collect();
        let look = |&(at, leader): &(usize, &Failure)| {
            let (mut closer, own) = (leader.clone(), &leader.signature);
            let Some(command) = leader.command.as_ref().filter(|_| own.kind != Kind::Timeout)
            else {
                return Ok((at, closer));
            };
            let is_sibling = |it: &&(usize, &Failure)| {
                own.kind == Kind::Signal
                    && (it.1.signature.kind, &it.1.signature.pass) == (own.kind, &own.pass)
            };
            let looks =
                if leaders.iter().filter(is_sibling).nth(1).is_some() { SECOND_LOOKS } else { 0 };
            for observer in std::iter::repeat_n(&self.plain, looks).chain([&self.symbolising]) {
                let limit = self.short_limit() * if observer.symbolise { SLACK } else { 1 };
                let run = observer.observe_within(command, limit, interrupt::flag())?;
                let Some(seen) = run.outcome.signature().filter(|it| it.kind == own.kind) else {
                    continue;
                };
                if seen != own && !closer.also.contains(seen) {
                    closer.also.push(seen.clone());
                }
                if observer.symbolise {
                    closer.stack = signature::clean_stack(&run.log);
                }
            }
            anyhow::Ok((at, closer))
        };
        let closer: Vec<(usize, Failure)> = leaders.par_iter().map(look).collect::<Result<_>>()?;
        closer.into_iter().for_each(|(at, failure)| entries[at].failure = Some(Box::new(failure)));
        Ok(())
    }
}

fn read_log(index: usize, path: &Path, name: &str) -> Result<Vec<Entry>> {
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
        Entry { failure: Some(Box::new(failure)), ..entry(Verdict::Failed) }
    };
    let mut entries: Vec<Entry> =
        signature::read(&log).into_iter().enumerate().map(failed).collect();
    if entries.is_empty() {
        let error = signature::compile_error(&log);
        entries.push(Entry {
            error: error.clone(),
            ..entry(if error.is_some() { Verdict::Rejected } else { Verdict::Compiled })
        });
    }
    Ok(entries)
}
