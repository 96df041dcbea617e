//! `--against`: runs each command with the old compiler too, and says what an upgrade changes.
//!
//! The old compiler's verdicts are entered as the night before, in a history that lasts for this run.
//! So a bug is new, known or fixed by the rules of any night.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use oracles::Error;
use oracles::command::Command;
use oracles::run::Detail;
use oracles::signature::{Kind, Signature, compile_error};
use serde::Serialize;

use super::entry::{Disposition, Entry, Failure};
use super::summary::{Group, Note, Status, without_place};
use super::twins::Listed;
use super::when::Macros;
use super::worker::Worker;
use super::{History, Night, Summary};
use crate::problem::{Crash, Effort, Input, Problem, Usage, Warnings, unexplained_line};
use crate::progress::Progress;

/// How often a compiler must pass before a failure of the other one counts as new, or as fixed.
const PASSES: u32 = 5;
/// If the old compiler fails only now and then, the new one is worse once it fails this often in a row.
const FAILURES: u32 = 10;

/// What an upgrade changes.
#[derive(Serialize)]
pub(crate) struct Upgrade {
    /// The old compiler, as the user has named it.
    pub old: String,
    pub answer: Answer,
    /// Whether only a sample of the permutations has run.
    pub sampled: bool,
    pub changes: Vec<Change>,
    /// Shaders that only the old compiler rejects.
    pub newly_accepted: Vec<Note>,
    /// The figures of each command that both compilers compile.
    pub costs: Vec<CommandUsage>,
}

/// The answer to "can we upgrade?".
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Answer {
    /// Something that worked no longer does.
    No,
    /// The night is in doubt.
    Unknown,
    /// All that worked still does, but something is worse.
    WithRegressions,
    Yes,
}

/// One kind of change, and the groups of that kind.
#[derive(Serialize)]
pub(crate) struct Change {
    pub what: &'static str,
    pub commands: usize,
    pub groups: Vec<String>,
    /// False if no command was looked at for this kind of change.
    pub checked: bool,
}

#[derive(Serialize)]
pub(crate) struct CommandUsage {
    pub input: String,
    pub macros: Macros,
    pub old: Usage,
    pub new: Usage,
}

const CRASHES: &str = "newly crashes, hangs or is invalid";
const WRONG: &str = "computes something else";
const REJECTED: &str = "is newly rejected";
const FAILS_ANEW: &str = "fails with both, but in a new way";
const FAILS_AS_BEFORE: &str = "fails with both";
const FIXED: &str = "is fixed";
/// The kinds of change in the order of a report, with the failure that each stands for.
const CHANGES: [(&str, Option<Kind>); 11] = [
    (CRASHES, None),
    (WRONG, Some(Kind::Miscompile)),
    (REJECTED, Some(Kind::Rejected)),
    ("newly warns", Some(Kind::Warning)),
    ("is slower", Some(Kind::Slower)),
    ("takes more memory", Some(Kind::Hungrier)),
    ("is larger", Some(Kind::Larger)),
    ("is unsteady", Some(Kind::Unsteady)),
    (FAILS_ANEW, None),
    (FAILS_AS_BEFORE, None),
    (FIXED, None),
];

/// The command with the old compiler as its first program.
pub(super) fn old_command(old: &str, command: &Command) -> oracles::Result<Command> {
    let changed = command.with_release(old).ok_or_else(|| {
        Error::BadCommand(format!(
            "{old} is no program, and no folder with {} in it",
            command.stages[0].name()
        ))
    })?;
    let stage = &command.stages[0];
    let own = oracles::compiler::recognise(changed.stages[0].name(), &[]);
    match stage.compiler {
        theirs if !own.is_known() || !theirs.is_known() || own == theirs => Ok(changed),
        theirs if own.hlsl_flags == theirs.hlsl_flags && !own.hlsl_flags.is_empty() => {
            Command::parse(&[changed.to_string()], &command.folder, command.input().map(Path::new))
        }
        _ => Err(Error::BadCommand(format!("{old} does not take the flags of {}", stage.name()))),
    }
}

/// Refuses one program in place of several, and tells the user if it is the new one.
pub(super) fn check_programs(old: &str, commands: &[Listed], progress: &Progress) -> Result<()> {
    let names: BTreeSet<&str> =
        commands.iter().map(|(_, command)| command.stages[0].name()).collect();
    ensure!(
        names.len() < 2 || Path::new(old).is_dir(),
        "the commands run {}, so --against needs a folder that has the old version of each",
        Vec::from_iter(names).join(" and ")
    );
    let path = |command: &Command| {
        command.stages[0].program_path(&command.folder).ok()?.canonicalize().ok()
    };
    if let Some((_, command)) = commands.first()
        && old_command(old, command).is_ok_and(|earlier| path(&earlier) == path(command))
    {
        progress
            .note(&format!("{old} is the commands' own compiler, so it is compared with itself"));
    }
    Ok(())
}

impl Worker<'_> {
    /// Fills in an entry's verdict, and that of the old compiler, which is the problem's reference.
    pub(super) fn run_with_both(
        &self,
        entry: &mut Entry,
        problem: &Problem,
        runs: u32,
    ) -> Result<()> {
        let alone = |command: &Command| {
            let problem = problem.for_command(command.clone());
            problem.with_criteria(|criteria| {
                (criteria.reference, criteria.symptom) = (None, Arc::new(Crash))
            })
        };
        let tried = self.run(entry, problem, runs)?;
        let mut old = Entry { verdict: Disposition::Compiled, ..Entry::default() };
        if let Some(old_log) = tried.measurement.and_then(|measured| measured.reference_log) {
            for line in Warnings::of(&old_log).new_in(&tried.run.log) {
                self.add_failure(entry, problem.command(), of_message(Kind::Warning, &line))?;
                entry.log = super::entry::excerpt(&tried.run.log);
            }
        } else {
            let reference =
                problem.criteria().reference.as_ref().context("there is no old compiler")?;
            let passes = if entry.verdict == Disposition::Failed { PASSES } else { 1 };
            self.run(&mut old, &alone(reference), passes).context("with the old compiler")?;
            let error = compile_error(&tried.run.log).or_else(|| unexplained_line(&tried.run.log));
            match (old.verdict, entry.verdict, error) {
                (Disposition::Compiled, Disposition::Rejected, Some(error)) => {
                    self.add_failure(entry, problem.command(), of_message(Kind::Rejected, &error))?;
                }
                (Disposition::Failed | Disposition::Rejected, Disposition::Undecided, _) => {
                    entry.log.clear();
                    self.run(entry, &alone(problem.command()), PASSES)?;
                }
                (Disposition::Failed, Disposition::Failed, _) if old.passes > 0 => {
                    let (new, mut always_fails) = (alone(problem.command()), true);
                    for _ in 1..FAILURES {
                        always_fails = always_fails
                            && new
                                .test(Input::Original, Effort::Glance(Detail::Site))?
                                .verdict
                                .reproduces();
                    }
                    if always_fails {
                        (old.verdict, old.failure) = (Disposition::Compiled, None);
                    }
                }
                (Disposition::Unknown, verdict, _) => {
                    let reason =
                        format!("with the old compiler, {}", old.error.clone().unwrap_or_default());
                    match verdict {
                        Disposition::Failed => entry.undecided = Some(reason),
                        _ => entry.withdraw(reason),
                    }
                }
                _ => {}
            }
        }
        if let Some(failure) = &mut old.failure {
            // Two builds may give one version, but they never share their addresses.
            (failure.build, failure.command) = (format!("{} (old)", failure.build), None);
        }
        entry.old = Some(Box::new(Entry {
            input: entry.input.clone(),
            tool: Some("the old compiler".into()),
            reads: None,
            ..old
        }));
        Ok(())
    }
}

/// The failure that a line of a log is, with a pattern that matches it whatever the shader's names.
fn of_message(kind: Kind, line: &str) -> Failure {
    let message = without_place(line);
    let message = message.strip_prefix("warning: ").unwrap_or(message);
    let message = message.rsplit_once(" [-W").map_or(message, |(words, _flag)| words);
    let pattern = Warnings::pattern_for(message);
    Failure {
        pattern: Some(pattern),
        is_examined: true,
        ..Failure::new(Signature::new(kind, message), Vec::new(), 0)
    }
}

/// Enters the old compiler's verdicts in a history, as a night of their own.
pub(super) fn record_old(night: &Night, history: &mut History) -> Result<()> {
    let of_old = |entry: &Entry| {
        let Entry { verdict, error, failure, passes, .. } = entry.old.as_deref()?.clone();
        Some(Entry {
            verdict,
            error,
            failure,
            passes,
            further_failures: 0,
            old: None,
            ..entry.clone()
        })
    };
    let entries: Vec<Entry> = night.entries.iter().filter_map(of_old).collect();
    ensure!(
        !entries.is_empty() || !night.entries.iter().any(Entry::has_verdict),
        "the shards ran without --against"
    );
    let old = Night { entries, ..Night::default() };
    let summary = history.record(&old, None)?;
    history.finish(&old, &summary)
}

impl Upgrade {
    /// Makes a summary speak of two compilers, and says what has changed. `revision` is the old one's, if it is known.
    pub(super) fn conclude(
        old: &str,
        revision: Option<&String>,
        night: &Night,
        summary: &mut Summary,
    ) -> Upgrade {
        let old_verdict = |entry: &Entry| entry.old.as_ref().map(|old| old.verdict);
        for group in &mut summary.groups {
            let has_compiled =
                |at: &usize| old_verdict(&night.entries[*at]) == Some(Disposition::Compiled);
            let worked = group.entries.iter().copied().find(has_compiled);
            group.last_good = worked.map(|member| (member, revision.cloned()));
            // An old bug that reaches further shaders stops an upgrade as a new one does.
            group.status = if worked.is_some() { Status::New } else { group.status };
            group.is_of_upgrade = true;
        }
        summary
            .groups
            .sort_by_key(|group| CHANGES.iter().position(|(what, _)| *what == change_of(group)));
        let own = || night.entries.iter().filter(|entry| !entry.is_further);
        let usages = || night.entries.iter().filter_map(|entry| entry.usage);
        let change = |(what, kind): (&'static str, _)| {
            let checked = match kind {
                Some(Kind::Miscompile) => night.entries.iter().any(|entry| entry.basis.is_some()),
                Some(Kind::Hungrier) => {
                    usages().any(|sides| sides.iter().all(|side| side.bytes.is_some()))
                }
                Some(Kind::Larger) => {
                    usages().any(|sides| sides.iter().all(|side| side.instructions.is_some()))
                }
                _ => true,
            };
            let groups =
                Vec::from_iter(summary.groups.iter().filter(|group| change_of(group) == what));
            let has_worked = |entry: &Entry| old_verdict(entry) == Some(Disposition::Compiled);
            let members =
                groups.iter().flat_map(|group| &group.entries).map(|&at| &night.entries[at]);
            let commands = match what {
                FIXED => groups.iter().flat_map(|group| group.trend.first()).sum(),
                FAILS_AS_BEFORE => {
                    let anew = summary.groups.iter().filter(|group| change_of(group) == FAILS_ANEW);
                    let fails = |entry: &&Entry| {
                        entry.has_verdict() && !entry.has_compiled() && !has_worked(entry)
                    };
                    own().filter(fails).count().saturating_sub(anew.map(|group| group.count).sum())
                }
                FAILS_ANEW => members.count(),
                _ => members
                    .filter(|entry| has_worked(entry))
                    .map(|entry| entry.index)
                    .collect::<BTreeSet<_>>()
                    .len(),
            };
            Change {
                what,
                commands,
                checked,
                groups: groups.iter().map(|group| group.id.clone()).collect(),
            }
        };
        let changes: Vec<Change> = CHANGES.map(change).into();
        let breaks = |change: &Change| {
            [CRASHES, WRONG, REJECTED].contains(&change.what) && change.commands > 0
        };
        let answer = match changes.iter().any(breaks) {
            true => Answer::No,
            false if summary.is_in_doubt() => Answer::Unknown,
            false if summary.has_finding() => Answer::WithRegressions,
            false => Answer::Yes,
        };

        let is_rejected = |entry: &&Entry| {
            entry.failure.iter().any(|failure| failure.signature.kind == Kind::Rejected)
        };
        let note = |entry: &Entry, error: &Option<String>| {
            Note::on(entry, error.clone().unwrap_or_default())
        };
        summary
            .newly_rejected
            .extend(own().filter(is_rejected).map(|entry| note(entry, &entry.error)));
        let accepted = own().filter(|entry| {
            entry.has_compiled() && old_verdict(entry) == Some(Disposition::Rejected)
        });
        let costs = |entry: &Entry| {
            let [new, old] = entry.usage.filter(|_| !entry.is_twin)?;
            Some(CommandUsage {
                input: entry.input.clone(),
                macros: entry.macros.clone(),
                old,
                new,
            })
        };
        Upgrade {
            old: old.to_owned(),
            answer,
            sampled: night.sampled.is_some(),
            changes,
            newly_accepted: accepted
                .filter_map(|entry| Some(note(entry, &entry.old.as_ref()?.error)))
                .collect(),
            costs: own().filter_map(costs).collect(),
        }
    }
}

fn change_of(group: &Group) -> &'static str {
    let by_kind = CHANGES.iter().find(|(_, kind)| *kind == Some(group.signature.kind));
    match group.status {
        Status::Fixed => FIXED,
        Status::Known => FAILS_AS_BEFORE,
        // A shader that the old compiler did not compile either has lost nothing.
        _ if group.last_good.is_none() => FAILS_ANEW,
        Status::New | Status::Returned => by_kind.map_or(CRASHES, |(what, _)| what),
    }
}
