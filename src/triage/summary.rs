//! What a night came to. This is `result.json`, and every other report is made from it.

use std::collections::BTreeMap;
use std::path::Path;

use oracles::signature::{Signature, mask};
use serde::{Deserialize, Serialize};

use super::causes::Causes;
use super::entry::{Disposition, Entry, Tool};
use super::reproducer::Reproducer;
use super::scope::{Families, Scope};
use super::upgrade::Upgrade;
use super::warnings::Warning;
use super::when::Macros;
use crate::problem::Basis;

#[derive(Serialize)]
pub(crate) struct Summary {
    pub night: Seen,
    pub tools: Vec<Tool>,
    pub warnings: Vec<Warning>,
    /// With `--against`, what the upgrade changes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub upgrade: Option<Upgrade>,
    pub counts: Counts,
    /// How many commands took the verdict of one that preprocesses to the same text.
    pub twins: usize,
    /// New groups first, then returned, known and fixed.
    pub groups: Vec<Group>,
    /// Shaders that compiled when they last ran.
    pub newly_rejected: Vec<Note>,
    /// The ordinary errors, the commonest first.
    pub rejections: Vec<Rejection>,
    pub not_run: Vec<Note>,
    /// Logs, each with its first line that has no explanation.
    pub not_understood: Vec<Note>,
    /// Runs that neither failed, nor were rejected, nor gave proof of success.
    pub unknown: Vec<Note>,
    /// Shaders whose results were to be compared, and could not be.
    pub undecided: Vec<Note>,
    /// The shaders that were run, the least covered first.
    pub coverage: Vec<Covered>,
    /// Caught compiles that are grouped by the build's log, and why.
    pub not_reproduced: Vec<Note>,
    pub passed_over: Vec<String>,
    /// Open bugs that did not show, but that tonight's runs cannot clear. The JSON has their ids.
    #[serde(serialize_with = "ids")]
    pub unchecked: Vec<Group>,
}

fn ids<S: serde::Serializer>(groups: &[Group], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(groups.iter().map(|group| &group.id))
}

/// Ordinary errors that differ only in places, names and numbers.
#[derive(Serialize)]
pub(crate) struct Rejection {
    pub message: String,
    /// How many of the members compiled when they last ran.
    pub newly: usize,
    pub members: Vec<Note>,
    #[serde(flatten)]
    pub scope: Scope,
}

#[derive(Clone, Serialize)]
pub(crate) struct Seen {
    pub number: i64,
    pub time: String,
    pub compiler: String,
}

#[derive(Serialize)]
pub(crate) struct Counts {
    pub compiled: usize,
    pub rejected: usize,
    pub failed: usize,
    pub not_run: usize,
}

#[derive(Serialize)]
pub(crate) struct Note {
    pub input: String,
    #[serde(skip_serializing_if = "Macros::is_empty")]
    pub macros: Macros,
    pub message: String,
}

/// A shader that was run, and how far.
#[derive(Serialize)]
pub(crate) struct Covered {
    pub input: String,
    /// `agree`, `wrong`, `undecided`, or `ran` where there is no second side.
    pub result: &'static str,
    #[serde(flatten)]
    pub basis: Basis,
}

impl Covered {
    pub(super) fn all(entries: &[Entry]) -> Vec<Covered> {
        let covered = |entry: &Entry| {
            let basis = entry.basis.clone()?;
            let result = match entry.verdict {
                Disposition::Compiled if basis.values_compared > 0 => "agree",
                Disposition::Compiled => "ran",
                Disposition::Failed => "wrong",
                _ => "undecided",
            };
            Some(Covered { input: entry.input.clone(), result, basis })
        };
        let mut all: Vec<Covered> = entries.iter().filter_map(covered).collect();
        all.sort_by_key(|shader| shader.basis.percent());
        all
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Status {
    New,
    Returned,
    Known,
    Fixed,
}

/// What the shaders of a new or returned bug did when they last ran. The most telling comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Origin {
    /// One of the shaders compiled.
    Regression,
    /// One of the shaders was rejected, so the bug may be old.
    NewlyReached,
    /// One of the shaders failed in another way.
    ChangedFailure,
    /// None of the shaders has run before.
    FirstRun,
}

#[derive(Serialize)]
pub(crate) struct Group {
    pub id: String,
    pub title: String,
    pub status: Status,
    pub origin: Option<Origin>,
    /// How many commands or logs showed the bug tonight.
    pub count: usize,
    /// How many of those commands compiled when they last ran.
    pub regressed: usize,
    /// The ids of the groups that are probably the same bug.
    pub similar: Vec<String>,
    /// The inputs that showed the bug tonight or, if none did, those that showed it before.
    pub members: Vec<String>,
    /// What the members' names have in common, such as `ArgOp*`.
    pub pattern: Option<String>,
    #[serde(flatten)]
    pub scope: Scope,
    pub signature: Signature,
    /// For a measured failure, the first member's figures.
    pub figures: Option<String>,
    /// Why these shaders are one group, and why it has this id.
    pub evidence: String,
    pub weak: bool,
    pub muted: bool,
    pub url: Option<String>,
    pub first_seen: Seen,
    pub last_seen: Seen,
    /// How many shaders showed the bug on each of the latest nights, tonight last.
    pub trend: Vec<usize>,
    pub stack: Vec<String>,
    /// The shaders that no longer show the bug, but do not compile either.
    pub now_failing: Vec<Note>,
    #[serde(flatten)]
    pub follow_up: FollowUp,
    /// It fits only tonight's files, so the history does not keep it.
    #[serde(flatten)]
    pub workaround: Option<super::workarounds::GroupWorkaround>,
    /// The members' places among the night's entries, the smallest input first.
    #[serde(skip)]
    pub entries: Vec<usize>,
    /// The place of the smallest member that has compiled, and the revision that it did so with.
    /// Only that of an upgrade's old compiler may be unknown.
    #[serde(skip)]
    pub last_good: Option<(usize, Option<String>)>,
    /// Whether what came before is the old compiler, and not an earlier night.
    #[serde(skip)]
    pub is_of_upgrade: bool,
    /// The bug's latest signatures, each with its build.
    #[serde(skip)]
    pub looks: Vec<(String, Signature)>,
}

/// What was found out about a bug after it was seen. The history keeps it.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct FollowUp {
    #[serde(flatten)]
    pub result: Reproducer,
    #[serde(flatten)]
    pub causes: Causes,
    /// How many reductions have been run.
    #[serde(rename = "reductions")]
    pub tries: usize,
    pub bisection: Option<String>,
    pub culprit: Option<String>,
}

impl Note {
    /// How an entry ended.
    pub(super) fn of(entry: &Entry) -> Note {
        let failure = entry.failure.as_ref().map(|it| it.signature.general_title());
        let message = failure.or(entry.error.clone()).unwrap_or_default();
        Note::on(entry, message)
    }

    pub(super) fn on(entry: &Entry, message: String) -> Note {
        Note { input: entry.input.clone(), macros: entry.macros.clone(), message }
    }

    pub(super) fn line(&self) -> String {
        format!("{}: {}", permutation(&self.input, &self.macros), self.message)
    }
}

impl Rejection {
    /// Takes each rejected entry, and whether it compiled when it last ran.
    pub(super) fn group<'a>(
        rejected: impl Iterator<Item = (&'a Entry, bool)>,
        families: &Families<'_>,
    ) -> Vec<Rejection> {
        let mut by_message: BTreeMap<String, Vec<(&Entry, bool)>> = BTreeMap::new();
        for (entry, is_new) in rejected {
            by_message
                .entry(mask(without_place(&Note::of(entry).message)))
                .or_default()
                .push((entry, is_new));
        }
        let group = |(masked, members): (String, Vec<(&Entry, bool)>)| {
            let entries: Vec<&Entry> = members.iter().map(|(entry, _)| *entry).collect();
            let notes: Vec<Note> = entries.iter().map(|entry| Note::of(entry)).collect();
            let first = without_place(&notes[0].message);
            let is_one_text = notes.iter().all(|note| without_place(&note.message) == first);
            Rejection {
                message: if is_one_text { first.to_owned() } else { masked },
                newly: members.iter().filter(|(_, is_new)| *is_new).count(),
                members: notes,
                scope: families.scope(&entries),
            }
        };
        let mut groups: Vec<Rejection> = by_message.into_iter().map(group).collect();
        groups.sort_by_key(|it| std::cmp::Reverse((it.newly, it.members.len())));
        groups
    }
}

/// An error's line without the file and the position that it starts with.
pub(super) fn without_place(error: &str) -> &str {
    let place = oracles::pattern!(
        r"^.*?(?::[0-9]+(?::[0-9]+)?|\([0-9][0-9,-]*\)) ?: (?:(?:fatal )?error: )?"
    );
    place.find(error).map_or(error, |place| &error[place.end()..])
}

impl Status {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Status::New => "new",
            Status::Returned => "returned",
            Status::Known => "known",
            Status::Fixed => "fixed",
        }
    }
}

impl Group {
    pub(crate) fn is_finding(&self) -> bool {
        self.status <= Status::Returned && !self.muted
    }

    /// The group's pattern and size, such as `ArgOp*, 16 shaders`.
    pub(crate) fn extent(&self) -> String {
        extent(&self.members)
    }
}

/// A shader with its macros, such as `Uber.hlsl SKIN=1`.
pub(super) fn permutation(input: &str, macros: &Macros) -> String {
    macros.iter().fold(input.to_owned(), |text, (name, value)| format!("{text} {name}={value}"))
}

pub(super) fn extent(members: &[String]) -> String {
    match (members, pattern(members)) {
        ([only], _) => only.clone(),
        (all, Some(pattern)) => format!("{pattern}, {} shaders", all.len()),
        (all, None) => format!("{} shaders", all.len()),
    }
}

/// What the failures of a group have in common.
pub(super) fn evidence(signature: &Signature) -> String {
    let parts = [
        signature.own_site().map(|site| match signature.kind.is_sampled() {
            true => format!("the function that most samples are in ({site})"),
            false => format!("place of the fault ({site})"),
        }),
        (!signature.message.is_empty()).then(|| "message".to_owned()),
        signature.location.as_ref().map(|line| format!("source line ({line})")),
        signature.pass.as_ref().map(|_| "pass".to_owned()),
        signature
            .frames
            .first()
            .filter(|_| !signature.kind.is_sampled())
            .map(|_| "innermost function".to_owned()),
    ];
    match parts.into_iter().flatten().collect::<Vec<_>>().join(", ") {
        parts if parts.is_empty() => {
            format!("Grouped only by the kind of failure ({}).", signature.kind)
        }
        parts => format!("Grouped by {parts}."),
    }
}

/// The start and the end that the files' stems share, if those are long enough to mean something.
pub(super) fn pattern(paths: &[String]) -> Option<String> {
    let stem = |path: &String| {
        Path::new(path).file_stem().unwrap_or_default().to_string_lossy().chars().collect()
    };
    let stems: Vec<Vec<char>> = paths.iter().map(stem).collect();
    let (first, shortest) =
        (stems.first().filter(|_| stems.len() > 1)?, stems.iter().map(Vec::len).min()?);
    let start = (0..shortest).take_while(|&at| stems.iter().all(|it| it[at] == first[at])).count();
    let end = (1..=shortest - start)
        .take_while(|&at| stems.iter().all(|it| it[it.len() - at] == first[first.len() - at]))
        .count();
    let telling =
        |part: &[char]| if part.len() >= 3 { part.iter().collect() } else { String::new() };
    Some(format!("{}*{}", telling(&first[..start]), telling(&first[first.len() - end..])))
        .filter(|it| it != "*")
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_pattern_is_what_the_names_share() {
        let of =
            |names: &str| super::pattern(&names.split(' ').map(String::from).collect::<Vec<_>>());
        assert_eq!(of("a/ArgOp1.hlsl b/ArgOpTwo.hlsl").as_deref(), Some("ArgOp*"));
        assert_eq!(of("Blür_X_PS.hlsl Blür_Y_PS.fx").as_deref(), Some("Blür_*_PS"));
        assert_eq!([of("Blur.hlsl Bloom.hlsl"), of("Blur.hlsl")], [None, None]);
    }
}
