//! A night's results, whole or as shards that are merged later.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result, anyhow, ensure};
use oracles::command::Command;
use oracles::signature::Signature;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Options;
use super::inputs::{Inputs, Task};
use super::worker::Worker;
use crate::output::{OutputDir, digest, read_text};
use crate::progress::Progress;
use crate::stored;

const FORMAT: u32 = 2;
const SHARD_FILE: &str = "shard.json";

/// What became of a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Disposition {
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
    pub verdict: Disposition,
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
    pub(super) fn new(index: usize, key: String, input: String, verdict: Disposition) -> Entry {
        Entry { index, key, input, verdict, error: None, failure: None }
    }

    pub(crate) fn has_run(&self) -> bool {
        self.verdict != Disposition::NotRun
    }
}

impl Night {
    pub(crate) fn run(
        inputs: &Inputs,
        shard: Shard,
        options: &Options,
        progress: &Progress,
    ) -> Result<Night> {
        let tasks = inputs.tasks(options.criteria.goal.script())?;
        let names: Vec<String> = tasks.iter().map(Task::name).collect();
        let own: Vec<(usize, Task)> =
            tasks.into_iter().enumerate().skip(shard.index - 1).step_by(shard.count).collect();
        let (worker, done) = (Worker::new(options)?, AtomicUsize::new(0));
        let perform = |(index, task): &(usize, Task)| {
            progress.status(&format!(
                "{} of {} done",
                done.fetch_add(1, Ordering::Relaxed),
                own.len()
            ));
            worker.perform(*index, task)
        };
        let pool = rayon::ThreadPoolBuilder::new().num_threads(options.jobs).build()?;
        let results: Vec<Vec<Entry>> =
            pool.install(|| own.par_iter().with_max_len(1).map(perform).collect::<Result<_>>())?;
        let mut entries: Vec<Entry> = results.into_iter().flatten().collect();
        progress.status("looking closer at each kind of failure");
        pool.install(|| worker.examine_clusters(&mut entries))?;
        Ok(Night {
            format: FORMAT,
            shard,
            list: digest(names.join("\n").as_bytes()),
            compilers: worker.versions(),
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
            stored::parse::<Night>(read_text(&path)?.as_bytes(), FORMAT)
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
        for failure in whole.entries.iter_mut().filter_map(|entry| entry.failure.as_mut()) {
            let signatures = failure.also.iter_mut().chain([&mut failure.signature]);
            signatures.for_each(|signature| *signature = signature.clone().remasked());
        }
        Ok(whole)
    }
}
