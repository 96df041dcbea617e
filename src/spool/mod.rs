//! The spool: a folder in which `watch` stores failed compiles and `triage` finds them.
//!
//! Each case is one JSON file, `KIND-CASE.json`, named by the digests of its signature and its
//! content. A file appears whole or not at all, so only writers take the lock.

mod snapshot;

use std::collections::HashMap;
use std::fs::{self, File, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use oracles::process::Ending;
use serde::{Deserialize, Serialize};

pub(crate) use self::snapshot::{Contents, Snapshot};
use crate::output::{digest, write_whole};
use crate::stored;

pub(crate) const FORMAT: u32 = 1;
/// The writers' lock. It shows that `watch` has run, so an empty spool means that nothing failed.
const LOCK: &str = ".lock";
/// A file with a byte for each failure that is not in the spool.
const DROPPED: &str = "dropped";
/// The digits of each digest in a case's name.
const DIGITS: usize = 16;

/// One failed compile.
#[derive(Serialize, Deserialize)]
pub(crate) struct Case {
    pub format: u32,
    /// When the compile was caught, in milliseconds since 1970.
    pub time: u64,
    /// The program and its arguments, as the build gave them.
    pub words: Vec<String>,
    /// The input's path on the build's machine, if the command has one.
    pub input: Option<String>,
    pub status: Status,
    pub log: String,
    pub files: Files,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Status {
    Exit(i32),
    Signal(i32),
    /// Someone stopped the compiler, long after it had started.
    Stopped,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Files {
    Stored {
        snapshot: Box<Snapshot>,
        contents: Contents,
    },
    /// The files were not stored, for this reason.
    Missing(String),
}

impl From<Status> for Ending {
    fn from(status: Status) -> Ending {
        match status {
            Status::Exit(status) => Ending::Exit(status),
            Status::Signal(signal) => Ending::Signal(signal),
            Status::Stopped => Ending::Timeout,
        }
    }
}

impl Case {
    pub(crate) fn read(path: &Path) -> Result<Case> {
        let read = || stored::parse_as_written(&fs::read(path)?, FORMAT);
        read().with_context(|| format!("cannot read the case {}", path.display()))
    }

    /// A digest that is equal each time that the same compile is caught.
    pub(crate) fn digest(&self) -> String {
        match &self.files {
            Files::Stored { snapshot, .. } => snapshot.digest(),
            Files::Missing(_) => digest(self.words.join("\0").as_bytes()),
        }
    }
}

#[derive(Clone)]
pub(crate) struct Spool(pub PathBuf);

/// A case's file.
struct Listed {
    name: String,
    bytes: u64,
    time: SystemTime,
}

impl Spool {
    /// Makes the spool if need be, and opens its lock.
    pub(crate) fn create(&self) -> std::io::Result<File> {
        let open = || OpenOptions::new().append(true).create(true).open(self.0.join(LOCK));
        // Another user's lock may be ours to read only, which is enough.
        open().or_else(|_| File::open(self.0.join(LOCK))).or_else(|_| {
            fs::create_dir_all(&self.0)?;
            open()
        })
    }

    /// Adds a case, and drops others until all fit in `limit` bytes. `kind` stands for its
    /// signature. The oldest of the commonest kind goes first, so a flood pushes out no rare bug.
    pub(crate) fn add(&self, mut case: Case, kind: &str, limit: u64) -> Result<()> {
        let name = format!("{}-{}.json", digest(kind.as_bytes()), case.digest());
        let mut json = serde_json::to_vec(&case)?;
        if json.len() as u64 > limit {
            case.files = Files::Missing("its files are larger than the spool".into());
            json = serde_json::to_vec(&case)?;
        }
        ensure!(json.len() as u64 <= limit, "its log is larger than the spool");
        let lock = self.create()?;
        // On a disk without locks, a draft may be that of another compile, which is still writing.
        if lock.lock().is_ok() {
            for abandoned in self.list(".json.partial")? {
                fs::remove_file(self.0.join(abandoned.name))?;
            }
        }
        let mut others = self.list(".json")?;
        others.retain(|it| it.name != name);
        while others.iter().map(|it| it.bytes).sum::<u64>() + json.len() as u64 > limit {
            let mut counts = HashMap::from([(&name[..DIGITS], 1)]);
            others.iter().for_each(|it| *counts.entry(&it.name[..DIGITS]).or_default() += 1);
            let rank = |at: &usize| (-counts[&others[*at].name[..DIGITS]], others[*at].time);
            let at = (0..others.len()).min_by_key(rank).context("nothing is left to drop")?;
            self.count_dropped();
            fs::remove_file(self.0.join(others.swap_remove(at).name))?;
        }
        write_whole(&self.0.join(name), &json)
    }

    /// Leaves word for `triage` that a failure is not here. Returns whether it could.
    pub(crate) fn count_dropped(&self) -> bool {
        let tally = OpenOptions::new().append(true).create(true).open(self.0.join(DROPPED));
        tally.and_then(|mut file| file.write_all(b".")).is_ok()
    }

    /// A sentence on the failures that are not here, if there are any.
    pub(crate) fn dropped(&self) -> Option<String> {
        let path = self.0.join(DROPPED);
        // On a full disk, the file may be all that could be written.
        let count = path.metadata().ok()?.len().max(1);
        Some(format!(
            "the spool was full, too slow or unwritable, and lacks {count} of the failures; give \
             `watch` a larger --max-size, and delete {}",
            path.display()
        ))
    }

    /// The cases' files, in the same order on every machine.
    pub(crate) fn cases(&self) -> Result<Vec<PathBuf>> {
        let listed = self.list(".json");
        let listed =
            listed.with_context(|| format!("cannot read the spool {}", self.0.display()))?;
        ensure!(
            !listed.is_empty() || self.0.join(LOCK).exists(),
            "`watch` has never written to {}, so it is not in front of the compiler, or cannot write there",
            self.0.display()
        );
        let mut paths: Vec<PathBuf> = listed.into_iter().map(|it| self.0.join(it.name)).collect();
        paths.sort();
        Ok(paths)
    }

    /// Lists only files with names of our making, since the folder may hold the user's too.
    fn list(&self, extension: &str) -> std::io::Result<Vec<Listed>> {
        let is_digest =
            |it: &str| it.len() == DIGITS && it.bytes().all(|it| it.is_ascii_hexdigit());
        let listed = |entry: fs::DirEntry| {
            let name = entry.file_name().into_string().ok()?;
            let (kind, case) = name.strip_suffix(extension)?.split_once('-')?;
            let file = entry.metadata().ok().filter(|_| is_digest(kind) && is_digest(case))?;
            Some(Listed { bytes: file.len(), time: file.modified().ok()?, name })
        };
        Ok(fs::read_dir(&self.0)?.flatten().filter_map(listed).collect())
    }
}
