//! Saves a part of a night as a shard, and merges those shards whose verdicts still hold.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::entry::{Entry, Tool};
use super::night::{LENGTH, Shard};
use super::{History, Night, TriageOptions};
use crate::manifest::{Manifest, digest_of_file};
use crate::output::{OutputDir, digest, read_text};
use crate::progress::Progress;
use crate::spool::Snapshot;
use crate::stored;

pub(super) const FORMAT: u32 = 5;
const SHARD_FILE: &str = "shard.json";
/// The folders of a machine's own files, which may differ between the machines of one night.
const SYSTEM_FOLDERS: [&str; 9] =
    ["/bin", "/etc", "/lib", "/lib64", "/usr/bin", "/usr/lib", "/usr/lib64", "/usr/share", "/run"];

/// For each file's path and digest, the indices of the entries that rest on it.
type Files = BTreeMap<PathBuf, BTreeMap<String, BTreeSet<usize>>>;

/// The files that a shard's verdicts rest on.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Footprint {
    #[serde(rename = "footprint")]
    files: Files,
    /// These are compared only between the jobs of one `machine`.
    system_libraries: Files,
    machine: Option<String>,
}

impl Footprint {
    /// Leaves out the files that a failure carries with it.
    pub(super) fn add(&mut self, entry: &Entry, manifest: &Manifest, programs: &[PathBuf]) {
        self.machine.clone_from(&MACHINE);
        for (path, digest) in manifest.files() {
            let is_carried = entry.reads.iter().any(|reads| reads.opened.contains(path));
            let is_systems = SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder));
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let files = if !is_carried && !is_systems || programs.iter().any(|it| it == path) {
                &mut self.files
            } else if is_systems && oracles::extension::is_library(&name) {
                &mut self.system_libraries
            } else {
                continue;
            };
            let digests = files.entry(path.to_owned()).or_default();
            digests.entry(digest.to_owned()).or_default().insert(entry.index);
        }
    }

    /// Makes the entry with the index `twin` rest on all that `original` does.
    pub(super) fn add_twin(&mut self, twin: usize, original: usize) {
        let digests = self.files.values_mut().chain(self.system_libraries.values_mut());
        for entries in
            digests.flat_map(BTreeMap::values_mut).filter(|entries| entries.contains(&original))
        {
            entries.insert(twin);
        }
    }
}

/// Stands for this boot of this machine, and for this container on it. Only Linux tells.
static MACHINE: LazyLock<Option<String>> = LazyLock::new(|| {
    let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    let name = std::fs::read_to_string("/proc/sys/kernel/hostname").ok()?;
    let root = Path::new("/").metadata().and_then(|root| root.created()).ok();
    Some(digest(format!("{boot} {name} {root:?}").as_bytes()))
});

impl Night {
    /// If a shard's job dies, an earlier night's result must not stand in for it.
    pub(crate) fn withdraw_shard(out: &OutputDir) -> Result<()> {
        out.withdraw(SHARD_FILE)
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
        out.publish(SHARD_FILE, serde_json::to_vec(self)?)?;
        Night::clear_away(out);
        Ok(())
    }

    /// Merges the shards that are there. One that is missing leaves the night in doubt, and so does
    /// each verdict that is not tonight's.
    pub(crate) fn merge(
        places: &[PathBuf],
        options: &TriageOptions,
        history: &History,
    ) -> Result<Night> {
        let (read, unread): (Vec<_>, Vec<_>) =
            places.iter().map(|place| Night::read(place)).partition(Result::is_ok);
        let mut shards: Vec<Night> = read.into_iter().flatten().collect();
        let mut missing: Vec<String> =
            unread.into_iter().filter_map(Result::err).map(|error| format!("{error:#}")).collect();
        shards.sort_by_key(|shard| shard.started);
        let Some(newest) = shards.last() else { bail!("{}", missing.join("; ")) };
        let (list, count, mut seen) = (newest.list.clone(), newest.shard.count, BTreeSet::new());
        let fits = |part: &Night| (&part.list, part.shard.count) == (&list, count);
        // A folder that lasts may hold shards from before the list or the number of shards changed.
        let mut stale = withdraw_other_nights(&mut shards, &history.finished_runs()?).into_iter();
        shards.retain(|part| stale.next() == Some(false) || fits(part));
        for part in &shards {
            ensure!(
                fits(part),
                "the shards are of different lists of commands, or were split differently"
            );
            ensure!(seen.insert(part.shard.index), "shard {} is given twice", part.shard.index);
        }
        let absent = (1..=count).filter(|index| !seen.contains(index));
        missing.splice(0..0, absent.map(|index| format!("shard {index}/{count} is missing")));
        withdraw_other_criteria(&mut shards, options);
        withdraw_changed(&mut shards);

        let mut whole = shards.pop().context("name the shards' folders")?;
        for part in shards {
            whole.runs.extend(part.runs);
            whole.tools.extend(part.tools);
            whole.entries.extend(part.entries);
            whole.contents.extend(part.contents);
        }
        whole.entries.sort_by_key(|entry| entry.index);
        Ok(Night { missing, ..whole })
    }

    fn read(place: &Path) -> Result<Night> {
        let path = if place.is_dir() { place.join(SHARD_FILE) } else { place.to_owned() };
        let shard = stored::parse::<Night>(read_text(&path)?.as_bytes(), FORMAT);
        let mut shard = shard
            .with_context(|| format!("{} is not a shard's result", path.display()))?
            .migrated();
        for failure in shard.entries.iter_mut().filter_map(|entry| entry.failure.as_mut()) {
            let signatures = failure.also.iter_mut().chain([&mut failure.signature]);
            signatures.for_each(|signature| *signature = signature.clone().migrated());
        }
        Ok(shard)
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

    fn withdraw(&mut self, is_stale: impl Fn(&Entry) -> bool, reason: &str) {
        let Shard { index, count } = self.shard;
        for entry in self.entries.iter_mut().filter(|entry| entry.has_verdict() && is_stale(entry))
        {
            entry.withdraw(format!("shard {index}/{count} {reason}"));
        }
    }
}

/// `shards` has the newest last, and `finished` the runs of each night in the history, the latest first.
/// Says of each shard whether it is withdrawn.
fn withdraw_other_nights(shards: &mut [Night], finished: &[BTreeSet<String>]) -> Vec<bool> {
    let given: BTreeSet<String> = shards.iter().flat_map(|shard| shard.runs.clone()).collect();
    let newest = shards.last().and_then(|shard| shard.started);
    let withdraw = |shard: &mut Night| {
        let age = |time: std::time::SystemTime| time.duration_since(shard.started?).ok();
        let merged = finished.iter().position(|runs| !runs.is_disjoint(&shard.runs));
        // Tonight's shards may be merged again, also with those that came late.
        let is_told = |night: usize| match age(std::time::SystemTime::now()) {
            _ if !finished[night].is_subset(&given) => true,
            Some(age) => night > 0 || age > LENGTH,
            None => false,
        };
        let reason = match merged {
            Some(night) if is_told(night) => "was merged on an earlier night",
            _ if newest.and_then(age).is_some_and(|lead| lead > LENGTH) => {
                "ran on an earlier night"
            }
            _ => return false,
        };
        shard.withdraw(|_| true, reason);
        shard.runs.clear();
        shard.tools.clear();
        shard.footprint = Footprint::default();
        true
    };
    shards.iter_mut().map(withdraw).collect()
}

/// The night's criteria are those that the merge states, or else those of its newest shard.
fn withdraw_other_criteria(shards: &mut [Night], options: &TriageOptions) {
    let stated = Some(options.conditions().criteria).filter(|criteria| !criteria.is_empty());
    // Shards have recorded their criteria since format 4.
    let mut recording: Vec<&mut Night> =
        shards.iter_mut().filter(|shard| shard.format >= 4).collect();
    let newest =
        recording.iter().rev().flat_map(|shard| &shard.entries).find(|entry| entry.has_verdict());
    let Some(criteria) = stated.or(newest.map(|entry| entry.conditions.criteria.clone())) else {
        return;
    };
    for shard in &mut recording {
        shard.withdraw(|entry| entry.conditions.criteria != criteria, "ran with other criteria");
    }
}

/// A file is as it is on this machine or, if it is not here, as the newest shard has read it.
fn withdraw_changed(shards: &mut [Night]) {
    let mut current: BTreeMap<(Option<String>, PathBuf), String> = BTreeMap::new();
    for shard in shards.iter_mut().rev() {
        let Footprint { files, system_libraries, machine } = std::mem::take(&mut shard.footprint);
        let of_machine = system_libraries.into_iter().filter(|_| machine.is_some());
        let of_machine = of_machine.map(|file| (machine.clone(), file));
        for (owner, (path, digests)) in files.into_iter().map(|file| (None, file)).chain(of_machine)
        {
            let is_here = owner.is_none() || owner == *MACHINE;
            let last_read = digests.iter().max_by_key(|(_, entries)| entries.last());
            let now = current.entry((owner, path.clone())).or_insert_with(|| {
                is_here
                    .then(|| digest_of_file(&path))
                    .flatten()
                    .or(last_read.map(|(digest, _)| digest.clone()))
                    .unwrap_or_default()
            });
            for (_, entries) in
                digests.iter().filter(|(digest, _)| digest.is_empty() || *digest != now)
            {
                let reason = format!("ran with another {}", path.display());
                shard.withdraw(|entry| entries.contains(&entry.index), &reason);
            }
        }
    }
}
