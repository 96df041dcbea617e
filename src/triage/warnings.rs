//! The ways in which a night can look better than it was. Every report opens with these warnings.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Serialize;

use super::entry::{Disposition, Entry};
use super::summary::Note;
use super::{Night, Summary};

/// One tool of several is broken if it rejects all its shaders, and has at least so many.
const TELLING_REJECTIONS: usize = 3;

#[derive(Serialize)]
pub(crate) struct Warning {
    pub message: String,
    /// Whether the night may hide a bug, and so must not end with the status 0.
    pub is_error: bool,
}

pub(super) fn of(night: &Night, summary: &Summary) -> Vec<Warning> {
    let such_as = |notes: &[Note], what: &str| {
        let Note { input, message, .. } = notes.first()?;
        Some(format!("{} {what}, such as {input}: {message}", notes.len()))
    };
    let not_run = match summary.not_run.first() {
        Some(first)
            if summary.unknown.is_empty()
                && summary.undecided.is_empty()
                && !night.entries.iter().any(Entry::has_verdict) =>
        {
            Some(format!("nothing could be run: {}", first.message))
        }
        _ => such_as(&summary.not_run, "could not be run"),
    };
    let logs = if summary.not_understood.len() == 1 { "log" } else { "logs" };
    let errors = [
        not_run,
        such_as(&summary.not_understood, &format!("{logs} not understood")),
        such_as(&summary.unknown, "not known to have compiled"),
        such_as(&summary.undecided, "undecided"),
        night.dropped.clone(),
    ];
    let listed = || {
        night.entries.iter().filter(|it| it.folder.is_some() && it.has_verdict() && !it.is_further)
    };
    let mut rejecting = rejecting_everything(listed());
    rejecting.extend(rejecting_everything(listed().filter_map(|entry| entry.old.as_deref())));
    let all_fail = listed().count() > 1
        && listed().all(|it| it.verdict == Disposition::Failed && !it.has_compiled());
    let others = [
        all_fail.then(|| "nothing compiled: every command that ran has failed".to_owned()),
        passed_over(&night.passed_over),
        night.sampled.clone(),
        such_as(&summary.newly_rejected, "compiled before but not tonight"),
        such_as(&summary.not_reproduced, "grouped by the build's log alone"),
    ];
    let errors = night
        .missing
        .iter()
        .cloned()
        .chain(errors.into_iter().flatten())
        .chain(rejecting)
        .map(|it| (it, true));
    let all = errors.chain(others.into_iter().flatten().map(|it| (it, false)));
    all.map(|(message, is_error)| Warning { message, is_error }).collect()
}

/// A missing header, licence or flag makes a compiler reject every shader before any can crash it.
fn rejecting_everything<'a>(entries: impl Iterator<Item = &'a Entry>) -> Vec<String> {
    let mut by_tool: BTreeMap<&str, Vec<&Entry>> = BTreeMap::new();
    entries.for_each(|it| {
        by_tool.entry(it.tool.as_deref().unwrap_or("the compiler")).or_default().push(it)
    });
    let is_compiled = |entry: &&Entry| entry.has_compiled();
    let least = if by_tool.values().flatten().any(is_compiled) { TELLING_REJECTIONS } else { 1 };
    let complain = |(tool, entries): (&&str, &Vec<&Entry>)| {
        let rejected: Vec<_> =
            entries.iter().filter(|it| it.verdict == Disposition::Rejected).collect();
        (rejected.len() >= least && !entries.iter().any(is_compiled)).then(|| {
            let (count, Note { input, message, .. }) = (rejected.len(), Note::of(rejected[0]));
            format!(
                "nothing compiled with {tool}, which rejected {count}, such as {input}: {message}"
            )
        })
    };
    by_tool.iter().filter_map(complain).collect()
}

/// Names one file for each extension.
fn passed_over(paths: &[String]) -> Option<String> {
    let mut by_extension: BTreeMap<_, Vec<&String>> = BTreeMap::new();
    for path in paths {
        by_extension.entry(Path::new(path).extension()).or_default().push(path);
    }
    let example = |paths: &Vec<&String>| match paths.len() - 1 {
        0 => paths[0].clone(),
        more => format!("{} and {more} like it", paths[0]),
    };
    let examples: Vec<String> = by_extension.values().map(example).collect();
    (!paths.is_empty()).then(|| {
        format!("passed over, as hidden or not known to be shaders: {}", examples.join("; "))
    })
}
