//! The folder that a job writes to: locked while the job runs, and never holding half a file.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;
use sha2::{Digest, Sha256};

/// The `format` of every `result.json`.
const RESULT_FORMAT: u32 = 1;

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
        let lock = File::create(root.join(".lock")).with_context(cannot)?;
        match lock.try_lock() {
            Ok(()) => Ok(OutputDir { root, _lock: lock }),
            Err(TryLockError::WouldBlock) => {
                bail!("another shaderbug is using {}; choose a folder with -o", path.display())
            }
            Err(TryLockError::Error(error)) => Err(error).with_context(cannot),
        }
    }

    /// The absolute path of a file or folder inside.
    pub(crate) fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.root.join(relative)
    }

    pub(crate) fn write(&self, relative: impl AsRef<Path>, bytes: impl AsRef<[u8]>) -> Result<()> {
        write_whole(&self.path(relative), bytes.as_ref())
    }

    /// Writes `result.json`: `format`, then the fields of `figures`.
    pub(crate) fn write_result(&self, figures: &impl Serialize) -> Result<()> {
        #[derive(Serialize)]
        struct Versioned<T> {
            format: u32,
            #[serde(flatten)]
            figures: T,
        }
        let json = serde_json::to_string_pretty(&Versioned { format: RESULT_FORMAT, figures })?;
        self.write("result.json", json + "\n")
    }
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

/// Reads JSON whose `format` is `known` or older.
pub(crate) fn parse_versioned<T: serde::de::DeserializeOwned>(
    bytes: &[u8],
    known: u32,
) -> Result<T> {
    #[derive(serde::Deserialize)]
    struct Header {
        format: u32,
    }
    let text = oracles::text::decode(bytes);
    let Header { format } = serde_json::from_str(&text)?;
    ensure!(
        format <= known,
        "a newer shaderbug wrote it (format {format}; this one reads {known})"
    );
    Ok(serde_json::from_str(&text)?)
}

/// A short name for some bytes that stays the same in every release.
pub(crate) fn digest(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().take(8).map(|byte| format!("{byte:02x}")).collect()
}

pub(crate) fn read_text(path: &Path) -> Result<String> {
    Ok(oracles::text::decode(
        &fs::read(path).with_context(|| format!("cannot read {}", path.display()))?,
    ))
}
