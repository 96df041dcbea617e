//! Folders for runs to work in, which are gone when we are, however we end.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use tempfile::TempDir;

use crate::error::{Result, cannot};
use crate::sys;

/// A temporary folder.
pub struct Scratch {
    folder: TempDir,
    _guard: Option<Box<dyn Send + Sync>>,
}

impl Scratch {
    pub fn new() -> Result<Scratch> {
        let folder = tempfile::Builder::new().prefix("shaderbug-").tempdir();
        let folder = folder.map_err(cannot("make a temporary folder"))?;
        Ok(Scratch { _guard: sys::guard_folder(folder.path()), folder })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

/// Folders that are lent to one run at a time, each with some state that lives in it.
pub(crate) struct Sandboxes<T> {
    /// How many there are, and those not in use.
    pool: Mutex<(usize, Vec<(PathBuf, T)>)>,
    scratch: Scratch,
}

impl<T: Default> Sandboxes<T> {
    pub(crate) fn new() -> Result<Self> {
        Ok(Sandboxes { pool: Mutex::default(), scratch: Scratch::new()? })
    }

    /// The folder holds `files` and nothing else.
    pub(crate) fn lend<R>(
        &self,
        files: &[(String, Vec<u8>)],
        work: impl FnOnce(&Path, &mut T) -> Result<R>,
    ) -> Result<R> {
        let lock = || self.pool.lock().unwrap_or_else(PoisonError::into_inner);
        let (folder, mut state) = {
            let (count, idle) = &mut *lock();
            idle.pop().unwrap_or_else(|| {
                *count += 1;
                // Paths of one length keep a compiler's heap alike from try to try.
                (self.scratch.path().join(format!("{count:03}")), T::default())
            })
        };
        furnish(&folder, files).map_err(cannot(format!("write to {}", folder.display())))?;
        let result = work(&folder, &mut state);
        lock().1.push((folder, state));
        result
    }
}

/// The folder itself stays, because a resident compiler may have it as its current one.
fn furnish(folder: &Path, files: &[(String, Vec<u8>)]) -> std::io::Result<()> {
    fs::create_dir_all(folder)?;
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            fs::remove_dir_all(entry.path())?;
        } else {
            fs::remove_file(entry.path())?;
        }
    }
    files.iter().try_for_each(|(name, bytes)| fs::write(folder.join(name), bytes))
}

/// Copies a file or a folder, and makes the folders above it. A link inside a folder stays a link.
pub fn copy_tree(from: &Path, to: &Path) -> std::io::Result<()> {
    if !from.is_dir() {
        to.parent().map_or(Ok(()), fs::create_dir_all)?;
        return fs::copy(from, to).map(drop);
    }
    fs::create_dir_all(to)?;
    fs::read_dir(from)?.try_for_each(|entry| {
        let entry = entry?;
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        let linked = entry.file_type()?.is_symlink().then(|| sys::copy_link(&from, &to));
        linked.flatten().unwrap_or_else(|| copy_tree(&from, &to))
    })
}
