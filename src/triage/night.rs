//! A night's results, whole or as shards that are merged later.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use oracles::command::Command;
use regex::Regex;
use serde::{Deserialize, Serialize};

use super::entry::{Disposition, Entry, Failure, Tool};
use super::inputs::{Inputs, Task};
use super::journal::Journal;
use super::shards::{FORMAT, Footprint};
use super::summary::Note;
use super::twins::{self, Listed};
use super::worker::Worker;
use super::{TriageOptions, upgrade};
use crate::output::{OutputDir, digest};
use crate::problem::{Crash, Goal, Problem};
use crate::progress::Progress;
use crate::spool::Contents;

/// A run that began longer ago than this belongs to an earlier night.
pub(super) const LENGTH: Duration = Duration::from_secs(18 * 3600);
/// The folder among the results in which stored cases are unpacked for the time of a run.
const CASES: &str = ".unpacked-cases";

/// Number `index` of `count`, from 1.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Shard {
    pub index: usize,
    pub count: usize,
}

/// The fields that have a default came with format 3 or later.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Night {
    pub(super) format: u32,
    pub(super) shard: Shard,
    /// Stands for the whole list of tasks.
    pub(super) list: String,
    /// The id of each shard's run.
    #[serde(default)]
    pub runs: BTreeSet<String>,
    /// The tools' versions, which are all that formats 1 and 2 recorded of the tools.
    #[serde(default, skip_serializing)]
    pub(super) compilers: BTreeSet<String>,
    #[serde(default)]
    pub tools: BTreeSet<Tool>,
    #[serde(default)]
    pub passed_over: Vec<String>,
    /// A sentence on failures that the spool lacks.
    pub dropped: Option<String>,
    /// A sentence on permutations of which only a sample has run.
    pub sampled: Option<String>,
    pub entries: Vec<Entry>,
    /// The files of the failures' snapshots.
    #[serde(default)]
    pub(super) contents: Contents,
    pub(super) started: Option<SystemTime>,
    #[serde(flatten)]
    pub(super) footprint: Footprint,
    /// A sentence on each shard that a merge lacks.
    #[serde(skip)]
    pub missing: Vec<String>,
}

impl Night {
    pub(crate) fn run(
        inputs: &Inputs,
        shard: Shard,
        options: &TriageOptions,
        out: &OutputDir,
        progress: &Progress,
    ) -> Result<Night> {
        fs::remove_dir_all(out.path(CASES)).ok();
        let work = inputs.work(options.problem.goal().script(), &options.permute, &out.path(""))?;
        let names: Vec<String> = work.tasks.iter().map(Task::name).collect();
        let list = digest(names.join("\n").as_bytes());
        let call = format!("{list} {}/{} {}", shard.index, shard.count, options.verdict_settings());
        let journal = Journal::open(out, &call)?;
        if let count @ 1.. = journal.earlier_results() {
            progress.note(&format!("resuming a night of which {count} commands have run"));
        }
        let mut own: Vec<(usize, Task)> =
            work.tasks.into_iter().enumerate().skip(shard.index - 1).step_by(shard.count).collect();
        let (worker, done) =
            (Worker::new(options, &journal, out.path(CASES))?, AtomicUsize::new(0));

        let listed = |(index, task): &(usize, Task)| {
            let command = task.command()?.ok()?;
            Some((worker.listed(*index, &command), command))
        };

        let mut commands: Vec<Listed> =
            oracles::context().map(&own, listed).into_iter().flatten().collect();
        options
            .against
            .iter()
            .try_for_each(|old| upgrade::check_programs(old, &commands, progress))?;
        let originals = twins::find(&commands, options, progress);
        commands.retain(|(entry, _)| originals.contains_key(&entry.index));
        own.retain(|(index, _)| !originals.contains_key(index));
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
        let twin = |listed: &Listed| {
            let at = entries.partition_point(|entry| entry.index < originals[&listed.0.index]);
            worker.twin(listed, &entries[at])
        };
        let twins: Vec<Entry> = commands.iter().map(twin).collect();
        entries.extend(twins);
        entries.sort_by_key(|entry| entry.index);
        Ok(Night {
            format: FORMAT,
            shard,
            list,
            runs: BTreeSet::from([journal.id.clone()]),
            compilers: BTreeSet::new(),
            tools: worker.tools(),
            passed_over: work.passed_over,
            dropped: work.dropped,
            sampled: work.sampled,
            entries,
            contents: Contents::default(),
            started: Some(journal.started),
            footprint: worker.into_footprint(),
            missing: Vec::new(),
        })
    }

    /// Removes what only an unfinished night needs.
    pub(super) fn clear_away(out: &OutputDir) {
        Journal::remove(out);
        fs::remove_dir_all(out.path(CASES)).ok();
    }

    /// The folder in which a command of `command_of` has run for the user.
    pub(super) fn users_folder(command: &Command, out: &OutputDir) -> PathBuf {
        match command.folder.strip_prefix(out.path(CASES)) {
            Ok(unpacked) => Path::new("/").join(PathBuf::from_iter(unpacked.iter().skip(1))),
            Err(_) => command.folder.clone(),
        }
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

    /// The problem of just the failure that an entry stands for.
    pub(super) fn problem_of(
        &self,
        at: usize,
        options: &TriageOptions,
        out: &OutputDir,
    ) -> Result<Problem> {
        let (entry, problem) = (&self.entries[at], options.problem_of(&self.command_of(at, out)?)?);
        let Some(failure) = &entry.failure else { return Ok(problem) };
        let pattern = failure.pattern.as_deref().map(Regex::new).transpose()?;
        Ok(problem.with_criteria(|criteria| {
            match (pattern, criteria.symptom.only(failure.signature.kind)) {
                (Some(pattern), _) => {
                    (criteria.goal, criteria.symptom) =
                        (Goal::LogMatches(vec![pattern]), Arc::new(Crash))
                }
                (None, Some(symptom)) => criteria.symptom = symptom,
                // The old compiler must go on compiling what the new one crashes on.
                (None, None) if entry.old.is_some() => criteria.symptom = Arc::new(Crash),
                (None, None) => {}
            }
            criteria
                .reference
                .take_if(|_| entry.old.iter().any(|old| old.verdict != Disposition::Compiled));
        }))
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
            notes.push(Note::on(&entry, message));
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
