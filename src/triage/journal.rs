//! The results of a night that is still running, so that the same call resumes after a kill.
//!
//! It is a file of JSON lines: a header, then a record for each command. Only the release that
//! wrote it reads it, and it is removed once the night's reports are whole.

use std::collections::HashMap;
use std::fs::{self, File, OpenOptions};
use std::io::Write;
use std::path::Path;
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use oracles::command::Command;
use serde::{Deserialize, Serialize};

use super::entry::Entry;
use crate::output::{OutputDir, digest};

const FILE: &str = "unfinished-night.jsonl";
/// After this long a run is another night, whose compiler may differ in ways that no stamp shows.
const LIFETIME: Duration = Duration::from_secs(18 * 3600);

#[derive(Serialize, Deserialize)]
struct Header {
    /// Stands for the commands and the flags that change their verdicts.
    call: String,
    started: SystemTime,
}

#[derive(Serialize, Deserialize)]
struct Record {
    stamp: Stamp,
    entry: Entry,
}

/// The state of a command's programs and input, just before it runs.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Stamp {
    digest: String,
    time: SystemTime,
}

impl Stamp {
    /// `words` stands for the command, and `files` are known by their sizes and times.
    pub(super) fn new<'a>(words: &str, files: impl Iterator<Item = &'a Path>) -> Stamp {
        let state = |path: &Path| path.metadata().ok().map(|it| (it.len(), it.modified().ok()));
        let states: Vec<_> = files.map(state).collect();
        Stamp { digest: digest(format!("{words} {states:?}").as_bytes()), time: SystemTime::now() }
    }
}

pub(super) struct Journal {
    /// The run's id, which stays the same when the night is resumed.
    pub id: String,
    earlier: HashMap<usize, Record>,
    /// The file, and the stamp of each of tonight's entries.
    current: Mutex<(File, HashMap<usize, Stamp>)>,
}

impl Journal {
    pub(super) fn open(out: &OutputDir, call: &str) -> Result<Journal> {
        let call = digest(format!("{} {call}", env!("CARGO_PKG_VERSION")).as_bytes());
        let bytes = fs::read(out.path(FILE)).unwrap_or_default();
        let mut lines = bytes.split(|&byte| byte == b'\n');
        let header = lines.next().and_then(|line| serde_json::from_slice::<Header>(line).ok());
        let is_recent = |it: &Header| it.started.elapsed().is_ok_and(|age| age < LIFETIME);
        let (header, earlier) = match header.filter(|it| it.call == call && is_recent(it)) {
            Some(header) => {
                // A kill may have cut a line short.
                let records = lines.filter_map(|line| serde_json::from_slice::<Record>(line).ok());
                (header, records.map(|it| (it.entry.index, it)).collect())
            }
            None => {
                let header = Header { call, started: SystemTime::now() };
                out.write(FILE, serde_json::to_vec(&header)?)?;
                (header, HashMap::new())
            }
        };
        let file = OpenOptions::new().append(true).open(out.path(FILE));
        let file = file.with_context(|| format!("cannot write {}", out.path(FILE).display()))?;
        let id = digest(&serde_json::to_vec(&header)?);
        Ok(Journal { id, earlier, current: Mutex::new((file, HashMap::new())) })
    }

    pub(super) fn earlier_results(&self) -> usize {
        self.earlier.len()
    }

    /// What an interrupted run found, if nothing has changed since: neither what the stamp shows,
    /// nor any file that `reader` may include.
    pub(super) fn recall(
        &self,
        index: usize,
        now: &Stamp,
        reader: Option<&Command>,
    ) -> Option<Entry> {
        let record = self.earlier.get(&index).filter(|it| it.stamp.digest == now.digest)?;
        if reader.is_some_and(|it| {
            last_change(it, &record.entry).is_none_or(|time| time > record.stamp.time)
        }) {
            return None;
        }
        self.current.lock().expect("no holder panics").1.insert(index, record.stamp.clone());
        Some(record.entry.clone())
    }

    /// Records an entry. Without a stamp, the entry replaces one of tonight's.
    pub(super) fn keep(&self, entry: &Entry, stamp: Option<Stamp>) -> Result<()> {
        let (file, stamps) = &mut *self.current.lock().expect("no holder panics");
        stamps.extend(stamp.map(|it| (entry.index, it)));
        let Some(stamp) = stamps.get(&entry.index).cloned() else { return Ok(()) };
        let line = format!("\n{}", serde_json::to_string(&Record { stamp, entry: entry.clone() })?);
        file.write_all(line.as_bytes()).with_context(|| format!("cannot write {FILE}"))
    }

    pub(super) fn remove(out: &OutputDir) {
        fs::remove_file(out.path(FILE)).ok();
    }
}

/// When the latest of the files that a command has read was written. `None` if one is gone.
fn last_change(command: &Command, entry: &Entry) -> Option<SystemTime> {
    let mut files = crate::case::scan(command, &Default::default());
    files.extend(
        entry.reads.iter().flat_map(|reads| reads.all().cloned()).chain(command.input_path()),
    );
    files.iter().try_fold(SystemTime::UNIX_EPOCH, |last, file| {
        Some(last.max(file.metadata().ok()?.modified().ok()?))
    })
}
