//! Whether a watched compile has written the outputs that its command names.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use oracles::command::Command;

/// How far a file's time may lag behind the clock.
const TICK: Duration = Duration::from_millis(20);

pub(super) enum Products {
    /// One is written, or the command names none.
    Written,
    /// The outputs that exist are from before the compile.
    Old,
    Missing,
}

impl Products {
    pub(super) fn of(command: &Command, start: SystemTime) -> Products {
        let named = command.products().into_iter().map(|name| command.folder.join(name));
        let named: Vec<PathBuf> = named.collect();
        let is_new = |path: &PathBuf| {
            let time = path.metadata().and_then(|file| file.modified());
            path.is_dir() || time.is_ok_and(|time| time + TICK >= start)
        };
        if named.is_empty() || named.iter().any(is_new) {
            return Products::Written;
        }
        let found: Vec<PathBuf> = named.iter().flat_map(|path| with_stem(path)).collect();
        match found.iter().any(is_new) {
            true => Products::Written,
            false if found.is_empty() => Products::Missing,
            false => Products::Old,
        }
    }
}

/// Some tools take an output's name as a stem.
fn with_stem(stem: &Path) -> Vec<PathBuf> {
    let name = stem.file_name().unwrap_or_default().as_encoded_bytes();
    let entries = stem.parent().into_iter().flat_map(Path::read_dir).flatten().flatten();
    let entries = entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(name));
    entries.map(|entry| entry.path()).collect()
}
