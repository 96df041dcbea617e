//! A night's results, whole or as shards that are merged later.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result, anyhow, ensure};
use oracles::command::Command;

use serde::{Deserialize, Serialize};

use super::TriageOptions;
use super::entry::{Disposition, Entry, Failure, Tool};
use super::inputs::{Inputs, Task};
use super::journal::Journal;
use super::summary::Note;
use super::worker::Worker;
use crate::output::{OutputDir, digest, read_text};
use crate::progress::Progress;
use crate::spool::{Contents, Snapshot};
use crate::stored;

const FORMAT: u32 = 4;
const SHARD_FILE: &str = "shard.json";
/// The folder among the results in which stored cases are unpacked for the time of a run.
const CASES: &str = ".unpacked-cases";

/// Number `index` of `count`, from 1.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Shard {
    pub index: usize,
    pub count: usize,
}

/// The fields that have a default came with format 3.
#[derive(Serialize, Deserialize)]
pub(crate) struct Night {
    format: u32,
    shard: Shard,
    /// Stands for the whole list of tasks.
    list: String,
    /// The id of each shard's run.
    #[serde(default)]
    pub runs: BTreeSet<String>,
    /// The tools' versions, which are all that formats 1 and 2 recorded of the tools.
    #[serde(default, skip_serializing)]
    compilers: BTreeSet<String>,
    #[serde(default)]
    pub tools: BTreeSet<Tool>,
    #[serde(default)]
    pub passed_over: Vec<String>,
    /// A sentence on failures that the spool lacks.
    pub dropped: Option<String>,
    pub entries: Vec<Entry>,
    /// The files of the failures' snapshots.
    #[serde(default)]
    contents: Contents,
}

impl Night {
    pub(crate) fn run(
        inputs: &Inputs,
        shard: Shard,
        options: &TriageOptions,
        out: &OutputDir,
        progress: &Progress,
    ) -> Result<Night> {
        // If this run dies, an earlier night's shard must not stand in for it.
        fs::remove_file(out.path(SHARD_FILE)).ok();
        fs::remove_dir_all(out.path(CASES)).ok();
        let work = inputs.work(options.problem.goal().script(), &out.path(""))?;
        let names: Vec<String> = work.tasks.iter().map(Task::name).collect();
        let list = digest(names.join("\n").as_bytes());
        let call = format!("{list} {}/{} {}", shard.index, shard.count, options.verdict_settings());
        let journal = Journal::open(out, &call)?;
        if let count @ 1.. = journal.earlier_results() {
            progress.note(&format!("resuming a night of which {count} commands have run"));
        }
        let own: Vec<(usize, Task)> =
            work.tasks.into_iter().enumerate().skip(shard.index - 1).step_by(shard.count).collect();
        let (worker, done) =
            (Worker::new(options, &journal, out.path(CASES))?, AtomicUsize::new(0));
        let perform = |(index, task): &(usize, Task)| {
            let done = done.fetch_add(1, Ordering::Relaxed);
            progress.status(&format!("{done} of {} done", own.len()));
            worker.perform(*index, task)
        };
        let results =
            oracles::context().map(&own, perform).into_iter().collect::<Result<Vec<_>>>()?;
        let mut entries: Vec<Entry> = results.into_iter().flatten().collect();
        progress.status("looking closer at each kind of failure");
        entries.iter_mut().try_for_each(|entry| worker.identify(entry))?;
        worker.examine_clusters(&mut entries)?;
        Ok(Night {
            format: FORMAT,
            shard,
            list,
            runs: BTreeSet::from([journal.id.clone()]),
            compilers: BTreeSet::new(),
            tools: worker.tools(),
            passed_over: work.passed_over,
            dropped: work.dropped,
            entries,
            contents: Contents::default(),
        })
    }

    /// Saves the shard with the files of each failure, so that the merge needs none of its own.
    pub(crate) fn save_shard(&mut self, out: &OutputDir, progress: &Progress) -> Result<()> {
        for entry in &mut self.entries {
            let (reads, Some(failure)) = (entry.reads.take(), &mut entry.failure) else { continue };
            let taken = failure
                .command
                .as_ref()
                .map(|it| Snapshot::take(it, reads.as_ref(), &mut self.contents));
            failure.snapshot = taken.transpose().unwrap_or_else(|error| {
                progress.note(&format!("the shard goes without {}: {error:#}", entry.input));
                None
            });
        }
        out.write(SHARD_FILE, serde_json::to_vec(self)?)?;
        Night::clear_away(out);
        Ok(())
    }

    /// Removes what only an unfinished night needs.
    pub(super) fn clear_away(out: &OutputDir) {
        Journal::remove(out);
        fs::remove_dir_all(out.path(CASES)).ok();
    }

    /// The command that shows a failure here, on the files that its shard brought if it did.
    pub(super) fn command_of(&self, at: usize, out: &OutputDir) -> Result<Command> {
        match self.entries[at].failure.as_deref() {
            Some(Failure { snapshot: Some(snapshot), .. }) => {
                let root = out.path(CASES).join(at.to_string());
                fs::remove_dir_all(&root).ok();
                snapshot.restore(&self.contents, &root)
            }
            other => other.and_then(|it| it.command.clone()).context("only its log is known"),
        }
    }

    /// Refuses anything but every shard of one night, since a missing one would hide its bugs.
    pub(crate) fn merge(places: &[PathBuf]) -> Result<Night> {
        let read = |place: &PathBuf| {
            let path = if place.is_dir() { place.join(SHARD_FILE) } else { place.clone() };
            let shard = stored::parse::<Night>(read_text(&path)?.as_bytes(), FORMAT);
            shard
                .map(Night::migrated)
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
            whole.runs.extend(part.runs);
            whole.tools.extend(part.tools);
            whole.entries.extend(part.entries);
            whole.contents.extend(part.contents);
        }
        if let Some(missing) = (1..=whole.shard.count).find(|index| !seen.contains(index)) {
            return Err(anyhow!("shard {missing}/{} is missing", whole.shard.count));
        }
        whole.entries.sort_by_key(|entry| entry.index);
        for failure in whole.entries.iter_mut().filter_map(|entry| entry.failure.as_mut()) {
            let signatures = failure.also.iter_mut().chain([&mut failure.signature]);
            signatures.for_each(|signature| *signature = signature.clone().migrated());
        }
        Ok(whole)
    }

    /// Before format 3, every command counted as one of triage's own folder. Logs have no compiler.
    fn migrated(mut self) -> Night {
        if !self.compilers.is_empty() {
            self.entries.iter_mut().for_each(|entry| entry.folder = Some(String::new()));
        }
        let tool = |version| Tool { name: "compiler".into(), version: Some(version) };
        self.tools.extend(std::mem::take(&mut self.compilers).into_iter().map(tool));
        self
    }

    /// A caught failure that does not show again is grouped by its log. Only a case that is among
    /// those that have been `reproduced` can prove a fix. Returns a note on each of the others.
    pub(super) fn fall_back_on_logs(&mut self, reproduced: &HashSet<String>) -> Vec<Note> {
        let mut notes = Vec::new();
        for entry in std::mem::take(&mut self.entries) {
            let is_unproven = |id: &String| !entry.is_as_caught() && !reproduced.contains(id);
            let Some(caught) = entry.caught.clone().filter(|it| is_unproven(&it.id)) else {
                self.entries.push(entry);
                continue;
            };
            let message = match (entry.verdict, Note::of(&entry).message) {
                (Disposition::Compiled, _) => "here it compiles".to_owned(),
                (Disposition::NotRun, reason) => reason,
                (_, other) => format!("here it gives: {other}"),
            };
            notes.push(Note { input: entry.input.clone(), message });
            let is_news = entry.failure.is_some() || !entry.has_verdict() && caught.has_files;
            self.entries.extend(is_news.then(|| entry.clone()));
            self.entries.push(Entry {
                verdict: Disposition::Failed,
                error: None,
                log: caught.log,
                failure: Some(Box::new(caught.failure)),
                caught: None,
                ..entry
            });
        }
        notes
    }
}
