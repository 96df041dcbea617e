//! The folder that a job writes to: locked while the job runs, and never holding half a file.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::Serialize;
use sha2::{Digest, Sha256};

/// The `format` of every `result.json`.
const RESULT_FORMAT: u32 = 1;

const RESULT: &str = "result.json";
/// The digest of each result as a job left it, by which we know that the user has not changed it.
const DIGESTS: &str = ".shaderbug-digests.json";

/// The jobs that can share one folder. `result.json` is that of the last to finish, and the
/// others' are named after them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum JobKind {
    /// `reduce`, and `anonymise` too.
    Reduce,
    Bisect,
    Triage,
    Workaround,
}

impl JobKind {
    /// The job that wrote a result, by a field that only its results have.
    pub(crate) fn of_result(path: &Path) -> Option<JobKind> {
        let json: serde_json::Value = serde_json::from_str(&read_text(path).ok()?).ok()?;
        let fields = [
            ("places", JobKind::Workaround),
            ("tokens_after", JobKind::Reduce),
            ("suspects", JobKind::Bisect),
            ("groups", JobKind::Triage),
        ];
        fields.into_iter().find(|(field, _)| json.get(field).is_some()).map(|(_, job)| job)
    }

    /// Where this job's result goes when another job takes `result.json`.
    pub(crate) fn file(self) -> &'static str {
        match self {
            JobKind::Reduce => "reduce.json",
            JobKind::Bisect => "bisect.json",
            JobKind::Triage => "triage.json",
            JobKind::Workaround => "workaround.json",
        }
    }
}

pub(crate) struct OutputDir {
    root: PathBuf,
    _lock: File,
}

impl OutputDir {
    /// Makes the folder if need be, and refuses one that another run is using.
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let cannot = || format!("cannot write to {}", path.display());
        let root = std::path::absolute(path).with_context(cannot)?;
        fs::create_dir_all(&root).with_context(cannot)?;
        let lock = File::options()
            .create(true)
            .truncate(false)
            .write(true)
            .open(root.join(".lock"))
            .with_context(cannot)?;
        match lock.try_lock() {
            // Some clusters' disks have no locks.
            Ok(()) | Err(TryLockError::Error(_)) => Ok(OutputDir { root, _lock: lock }),
            Err(TryLockError::WouldBlock) => {
                bail!("another shaderbug is using {}; choose a folder with -o", path.display())
            }
        }
    }

    /// The absolute path of a file or folder inside.
    pub(crate) fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.root.join(relative)
    }

    /// The path of a file or folder inside, as short as it is from the working folder.
    pub(crate) fn shown(&self, relative: impl AsRef<Path>) -> PathBuf {
        let (path, here) = (self.path(relative), std::env::current_dir().unwrap_or_default());
        path.strip_prefix(here).unwrap_or(&path).to_owned()
    }

    pub(crate) fn write(&self, relative: impl AsRef<Path>, bytes: impl AsRef<[u8]>) -> Result<()> {
        write_whole(&self.path(relative), bytes.as_ref())
    }

    /// Writes a file that people read and may edit. What it replaces is kept unless it is ours.
    pub(crate) fn publish(&self, name: &str, bytes: impl AsRef<[u8]>) -> Result<()> {
        self.protect(name)?;
        self.write(name, bytes)?;
        self.mark_as_ours(name)
    }

    /// Moves a file or folder to `earlier/N`, unless it is just as we left it.
    pub(crate) fn protect(&self, name: &str) -> Result<()> {
        match digest_of_tree(&self.path(name)) {
            Ok(found) if self.digests().get(name) == Some(&found) => Ok(()),
            _ => self.move_to_earlier([name]),
        }
    }

    /// Lets a later job replace a file or folder, as long as it stays as it is now.
    pub(crate) fn mark_as_ours(&self, name: &str) -> Result<()> {
        let mut digests = self.digests();
        digests.insert(name.to_owned(), digest_of_tree(&self.path(name))?);
        self.write(DIGESTS, serde_json::to_vec(&digests)?)
    }

    fn digests(&self) -> BTreeMap<String, String> {
        serde_json::from_slice(&fs::read(self.path(DIGESTS)).unwrap_or_default())
            .unwrap_or_default()
    }

    /// Whether `result.json` is this job's.
    pub(crate) fn has_result(&self, job: JobKind) -> bool {
        JobKind::of_result(&self.path(RESULT)) == Some(job)
    }

    /// Takes away a job's result, which must not pass for that of the run that now begins.
    pub(crate) fn withdraw_result(&self, job: JobKind) -> Result<()> {
        for name in [RESULT, job.file()] {
            if JobKind::of_result(&self.path(name)) == Some(job) {
                self.withdraw(name)?;
            }
        }
        Ok(())
    }

    /// Removes a file, or sets it aside unless it is ours.
    pub(crate) fn withdraw(&self, name: &str) -> Result<()> {
        self.protect(name)?;
        if self.path(name).exists() {
            fs::remove_file(self.path(name)).context("cannot remove the earlier result")?;
        }
        Ok(())
    }

    /// Moves a job's result and its other files to a new `earlier/N`, in that order.
    pub(crate) fn set_aside(&self, job: JobKind, others: &[&str]) -> Result<()> {
        let results = [RESULT, job.file()].into_iter();
        let own = results.filter(|name| JobKind::of_result(&self.path(name)) == Some(job));
        self.move_to_earlier(own.chain(others.iter().copied()))
    }

    fn move_to_earlier<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Result<()> {
        let mut folders = (1..).map(|number| self.path(format!("earlier/{number}")));
        let folder = folders.find(|it| !it.exists()).unwrap_or_default();
        for name in names.into_iter().filter(|name| self.path(name).exists()) {
            let place = folder.join(name);
            fs::create_dir_all(place.parent().unwrap_or(&folder))
                .and_then(|()| fs::rename(self.path(name), &place))
                .context("cannot set the earlier result aside")?;
        }
        Ok(())
    }

    /// Writes `result.json`: `format`, then the fields of `figures`. Only the same job's earlier
    /// result is replaced.
    pub(crate) fn write_result(&self, job: JobKind, figures: &impl Serialize) -> Result<()> {
        #[derive(Serialize)]
        struct Versioned<T> {
            format: u32,
            #[serde(flatten)]
            figures: T,
        }
        let json = serde_json::to_string_pretty(&Versioned { format: RESULT_FORMAT, figures })?;
        if let Some(other) = JobKind::of_result(&self.path(RESULT)).filter(|&last| last != job) {
            self.move_to_earlier([other.file()])?;
            let (name, digests) = (other.file(), self.digests());
            fs::rename(self.path(RESULT), self.path(name))
                .context("cannot set the other job's result aside")?;
            if digests.get(RESULT) == Some(&digest_of_tree(&self.path(name))?) {
                self.mark_as_ours(name)?;
            }
        }
        if JobKind::of_result(&self.path(job.file())) == Some(job) {
            self.withdraw_result(job)?;
        }
        self.publish(RESULT, json + "\n")
    }
}

/// The digest of a file, or of the names and contents of all that a folder holds.
pub(crate) fn digest_of_tree(top: &Path) -> Result<String> {
    let mut listing = String::new();
    for entry in walkdir::WalkDir::new(top).follow_root_links(false).sort_by_file_name() {
        let entry = entry?;
        let bytes = if entry.file_type().is_file() { fs::read(entry.path())? } else { Vec::new() };
        listing += &format!("{} {}\n", digest(&bytes), entry.path().strip_prefix(top)?.display());
    }
    Ok(digest(listing.as_bytes()))
}

/// Writes beside the file and renames, so that a kill or a full disk leaves the old file whole.
/// The draft's name is fixed, so the next write clears away one that a kill left.
pub(crate) fn write_whole(path: &Path, bytes: &[u8]) -> Result<()> {
    let draft = path.with_added_extension("partial");
    path.parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| fs::write(&draft, bytes))
        .and_then(|()| fs::rename(&draft, path))
        .inspect_err(|_| drop(fs::remove_file(&draft)))
        .with_context(|| format!("cannot write {}", path.display()))
}

/// A short name for some bytes that stays the same in every release.
pub(crate) fn digest(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().take(8).map(|byte| format!("{byte:02x}")).collect()
}

/// A log without its middle, so that about `room` bytes of its start and of its end are left.
pub(crate) fn shortened(log: String, room: usize) -> String {
    if log.len() <= 2 * room {
        return log;
    }
    let (start, end) = (log.floor_char_boundary(room), log.ceil_char_boundary(log.len() - room));
    format!("{}\n[output left out]\n{}", &log[..start], &log[end..])
}

pub(crate) fn read_text(path: &Path) -> Result<String> {
    Ok(oracles::text::decode(
        &fs::read(path).with_context(|| format!("cannot read {}", path.display()))?,
    ))
}
