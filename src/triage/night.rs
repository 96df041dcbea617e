//! Runs a night's commands or reads its logs, whole or as shards that are merged later.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use oracles::command::Command;
use oracles::signature::{self, Kind, Signature};
use oracles::{Error, Observer, Outcome, Run, Settings};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::inputs::{self, Inputs, Task};
use super::{Options, cluster};
use crate::interrupt;
use crate::output::{OutputDir, digest, parse_versioned, read_text};
use crate::progress::Progress;

const FORMAT: u32 = 1;
const SHARD_FILE: &str = "shard.json";
/// A first run gets only this long, so that a compiler which hangs now and then costs little.
const SHORT_LIMIT: Duration = Duration::from_secs(3);
/// How often a crash is run again to see whether it moves to the site of another.
const SECOND_LOOKS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Verdict {
    Compiled,
    Rejected,
    Failed,
    NotRun,
}

/// One command, or one failure in a log, or a log without any.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Entry {
    /// Its task's place in the whole night.
    pub index: usize,
    pub key: String,
    pub input: String,
    pub verdict: Verdict,
    /// Why it was rejected or not run.
    pub error: Option<String>,
    pub failure: Option<Box<Failure>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Failure {
    pub signature: Signature,
    /// How else it looked: at another site, or with its stack symbolised.
    pub also: Vec<Signature>,
    pub stack: Vec<String>,
    /// The compiler's version. Empty for a log.
    pub build: String,
    pub command: Option<Command>,
    /// Of the input file.
    pub bytes: usize,
    pub digest: String,
}

/// Number `index` of `count`, from 1.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Shard {
    pub index: usize,
    pub count: usize,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Night {
    format: u32,
    shard: Shard,
    /// Stands for the whole list of tasks.
    list: String,
    pub compilers: BTreeSet<String>,
    pub entries: Vec<Entry>,
}

impl Entry {
    fn new(index: usize, key: String, input: String, verdict: Verdict) -> Entry {
        Entry { index, key, input, verdict, error: None, failure: None }
    }

    pub(crate) fn has_run(&self) -> bool {
        self.verdict != Verdict::NotRun
    }
}

impl Night {
    pub(crate) fn run(
        inputs: &Inputs,
        shard: Shard,
        options: &Options,
        progress: &Progress,
    ) -> Result<Night> {
        let tasks = inputs.tasks()?;
        let names: Vec<String> = tasks.iter().map(Task::name).collect();
        let own: Vec<(usize, Task)> =
            tasks.into_iter().enumerate().skip(shard.index - 1).step_by(shard.count).collect();
        let (runner, done) = (Runner::new(options.settings)?, AtomicUsize::new(0));
        let perform = |(index, task): &(usize, Task)| {
            progress.status(&format!(
                "{} of {} done",
                done.fetch_add(1, Ordering::Relaxed),
                own.len()
            ));
            runner.perform(*index, task)
        };
        let pool = rayon::ThreadPoolBuilder::new().num_threads(options.jobs).build()?;
        let results: Vec<Vec<Entry>> =
            pool.install(|| own.par_iter().with_max_len(1).map(perform).collect::<Result<_>>())?;
        let mut entries: Vec<Entry> = results.into_iter().flatten().collect();
        progress.status("looking closer at each kind of failure");
        pool.install(|| runner.look_closer(&mut entries))?;
        let versions = runner.versions.into_inner().unwrap_or_default();
        Ok(Night {
            format: FORMAT,
            shard,
            list: digest(names.join("\n").as_bytes()),
            compilers: versions.into_values().collect(),
            entries,
        })
    }

    pub(crate) fn save_shard(&self, out: &OutputDir) -> Result<()> {
        out.write(SHARD_FILE, serde_json::to_vec(self)?)
    }

    /// Refuses anything but every shard of one night, since a missing one would hide its bugs.
    pub(crate) fn merge(places: &[PathBuf]) -> Result<Night> {
        let read = |place: &PathBuf| {
            let path = if place.is_dir() { place.join(SHARD_FILE) } else { place.clone() };
            parse_versioned::<Night>(read_text(&path)?.as_bytes(), FORMAT)
                .with_context(|| format!("{} is not a shard's result", path.display()))
        };
        let mut shards: Vec<Night> = places.iter().map(read).collect::<Result<_>>()?;
        let mut whole = shards.pop().context("name the shards' folders")?;
        let mut seen = BTreeSet::from([whole.shard.index]);
        for part in shards {
            ensure!(
                (&part.list, part.shard.count) == (&whole.list, whole.shard.count),
                "the shards are of different lists of commands, or were split differently"
            );
            ensure!(seen.insert(part.shard.index), "shard {} is given twice", part.shard.index);
            whole.compilers.extend(part.compilers);
            whole.entries.extend(part.entries);
        }
        if let Some(missing) = (1..=whole.shard.count).find(|index| !seen.contains(index)) {
            return Err(anyhow!("shard {missing}/{} is missing", whole.shard.count));
        }
        whole.entries.sort_by_key(|entry| entry.index);
        Ok(whole)
    }
}

impl Task {
    fn name(&self) -> String {
        match self {
            Task::Run { words, .. } => words.join(" "),
            Task::Read { name, .. } => name.clone(),
        }
    }
}

struct Runner {
    short: Observer,
    full: Observer,
    symbolising: Observer,
    /// By the program's path.
    versions: Mutex<BTreeMap<PathBuf, String>>,
}

impl Runner {
    fn new(settings: Settings) -> Result<Runner> {
        let short =
            Observer::new(Settings { timeout: settings.timeout.min(SHORT_LIMIT), ..settings })?;
        let mut symbolising = Observer::new(settings)?;
        symbolising.symbolise = true;
        Ok(Runner {
            short,
            full: Observer::new(settings)?,
            symbolising,
            versions: Mutex::default(),
        })
    }

    fn perform(&self, index: usize, task: &Task) -> Result<Vec<Entry>> {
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

    /// A hang counts only if it happens three times running.
    fn observe(&self, command: &Command) -> oracles::Result<Run> {
        let mut run = self.short.observe(command, interrupt::flag())?;
        for observer in [&self.full, &self.short] {
            if run.outcome.is_hang() {
                run = observer.observe(command, interrupt::flag())?;
            }
        }
        Ok(run)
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
    fn look_closer(&self, entries: &mut [Entry]) -> Result<()> {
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
            for observer in std::iter::repeat_n(&self.short, looks).chain([&self.symbolising]) {
                let run = observer.observe(command, interrupt::flag())?;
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
