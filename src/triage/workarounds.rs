//! Finds a bug's places in all its shaders, and one patch for as many of them as can share it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::Result;
use oracles::files::{normal, relative};
use serde::Serialize;

use super::reproducer::trouble;
use super::summary::Group;
use super::{Night, TriageOptions};
use crate::output::OutputDir;
use crate::problem::Problem;
use crate::progress::Progress;
use crate::workaround::{
    self, FilePatches, Findings, PATCH_FILE, PatchOffer, Place, WorkaroundOptions,
};

/// What `--workarounds` adds to a group. Its paths start at `folder`.
#[derive(Default, Serialize)]
pub(crate) struct GroupWorkaround {
    /// The folder of the first shader's command.
    #[serde(rename = "patch_folder")]
    pub folder: PathBuf,
    pub places: BTreeSet<Place>,
    pub patch: Option<PathBuf>,
    /// The shaders that compile with the patch, and those that do not or were not tried.
    pub patched_members: Vec<String>,
    pub unpatched_members: Vec<String>,
    /// The arguments with which the first shader compiles.
    pub commands: Vec<Vec<String>>,
    /// The places and the offers, as text.
    #[serde(skip)]
    pub text: String,
}

/// One of a group's shaders.
struct Member {
    input: String,
    problem: Problem,
    /// The folder of its command, where it ran for the user.
    folder: PathBuf,
}

/// Returns whether the group had any shader to work on.
pub(super) fn find(
    group: &mut Group,
    night: &Night,
    options: &TriageOptions,
    out: &OutputDir,
    progress: &Progress,
) -> Result<bool> {
    let file = format!("groups/{}/{PATCH_FILE}", group.id);
    out.withdraw(&file)?;
    let Some(time_limit) = options.time_limit.filter(|_| options.finds_workarounds && !group.muted)
    else {
        return Ok(false);
    };
    let member = |&at: &usize| {
        let problem = night.problem_of(at, options, out).ok()?;
        let (input, folder) =
            (night.entries[at].input.clone(), Night::users_folder(problem.command(), out));
        Some(Member { input, folder, problem })
    };
    let members: Vec<Member> = group.entries.iter().filter_map(member).collect();
    let Some(home) = members.first().map(|first| first.folder.clone()) else { return Ok(false) };
    progress.note(&format!("looking for a way round {}: {}", group.id, group.title));
    let settings = WorkaroundOptions {
        reduction: options.reduction(),
        valid_with: None,
        also: Vec::new(),
        time_limit,
    };
    let passes = |member: &Member, patches: &FilePatches| {
        Ok(!patches.is_empty()
            && workaround::passes_with(
                &member.problem,
                &patches.moved(&home, &member.folder).files(),
            )?)
    };
    let (start, mut found, mut patches) =
        (Instant::now(), GroupWorkaround::default(), FilePatches::default());
    let (mut first, mut offer, mut remarks) = (None::<Findings>, None::<PatchOffer>, String::new());
    for member in members.iter().take_while(|_| start.elapsed() < time_limit) {
        if passes(member, &patches)? {
            continue;
        }
        match search(member, &settings) {
            Ok((mut findings, own)) => {
                found.places.extend(
                    findings
                        .places
                        .iter()
                        .map(|place| place.moved(|file| moved(file, &member.folder, &home))),
                );
                let joined = own.and_then(|own| patches.and(&own.moved(&member.folder, &home)));
                if let Some(joined) = joined {
                    patches = joined;
                    offer = offer.into_iter().chain(findings.patch.take()).reduce(PatchOffer::and);
                }
                first.get_or_insert(findings);
            }
            Err(error) => remarks += &format!("{}: {}\n", member.input, trouble(error)?),
        }
    }
    let answers = oracles::context()
        .map(&members, |member| passes(member, &patches))
        .into_iter()
        .collect::<Result<Vec<bool>>>()?;
    for (member, is_patched) in members.iter().zip(answers) {
        if is_patched { &mut found.patched_members } else { &mut found.unpatched_members }
            .push(member.input.clone());
    }
    let mut findings = first.unwrap_or_default();
    findings.places = found.places.iter().cloned().collect();
    findings.every_place &= found.unpatched_members.is_empty() || members.len() == 1;
    findings.patch = offer
        .filter(|_| !found.patched_members.is_empty())
        .map(|offer| offer.of_whole(&patches, &home));
    if findings.patch.is_some() {
        out.publish(&file, patches.unified())?;
        found.patch = Some(out.path(&file));
    }
    found.commands = findings.commands();
    found.text =
        findings.places_text(Path::new("")) + &findings.offers_text(&out.path(&file)) + &remarks;
    group.workaround = Some(GroupWorkaround { folder: home, ..found });
    Ok(true)
}

fn search(
    member: &Member,
    settings: &WorkaroundOptions,
) -> Result<(Findings, Option<FilePatches>)> {
    let folder = oracles::context().scratch()?;
    let out = OutputDir::open(folder.path())?;
    let reduction =
        crate::reduce::search(&member.problem, &settings.reduction, &out, &Progress::Silent)?;
    workaround::find(&member.problem, &reduction, settings, &Progress::Silent)
}

/// The path from the folder `to` of a file whose path starts at `from`.
fn moved(file: &Path, from: &Path, to: &Path) -> PathBuf {
    relative(&normal(&from.join(file)), &normal(to))
}

impl GroupWorkaround {
    /// One line for the lists of groups.
    pub(super) fn remark(&self) -> String {
        let (count, all) =
            (self.patched_members.len(), self.patched_members.len() + self.unpatched_members.len());
        let places = format!(
            "{} {}",
            self.places.len(),
            if self.places.len() == 1 { "place" } else { "places" }
        );
        match &self.patch {
            Some(patch) => format!("{places}; {count} of {all} compile with {}", patch.display()),
            None if self.commands.is_empty() => format!("{places}; no way round was found"),
            None => format!("{places}; other flags get round it"),
        }
    }
}
