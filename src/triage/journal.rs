//! The results of a night that is still running, so that the same call resumes after a kill.
//!
//! It is a file of JSON lines: a header, then a record for each command. Only the release that
//! wrote it reads it, and it is removed once the night's reports are whole.

use std::collections::HashMap;
use std::fs::{self, File, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};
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
    /// Every path that the run then looked up, and what stands for their states.
    read: Vec<PathBuf>,
    read_digest: String,
}

impl Stamp {
    /// `words` stands for the command.
    pub(super) fn new<'a>(words: &str, files: impl Iterator<Item = &'a Path>) -> Stamp {
        let states: Vec<_> = files.map(State::of).collect();
        let digest = digest(format!("{words} {states:?}").as_bytes());
        Stamp { digest, time: SystemTime::now(), read: Vec::new(), read_digest: String::new() }
    }

    /// Stands for what is now at the paths that were read. `None` if a file has changed since the
    /// run began.
    fn digest_of_read(&self) -> Option<String> {
        let states: Vec<_> = self.read.iter().map(|path| State::of(path)).collect();
        let is_newer =
            |it: &State| matches!(it, State::File { changed, .. } if *changed > self.time);
        let json = serde_json::to_vec(&states).ok()?;
        (!states.iter().any(is_newer)).then(|| digest(&json))
    }
}

/// What is at a path.
#[derive(Debug, Serialize)]
enum State {
    Nothing,
    Folder,
    File { bytes: u64, changed: SystemTime },
}

impl State {
    fn of(path: &Path) -> State {
        match path.metadata() {
            Err(_) => State::Nothing,
            Ok(found) if found.is_dir() => State::Folder,
            Ok(found) => State::File { bytes: found.len(), changed: change_time(&found) },
        }
    }
}

/// Every write moves this time, and `cp -p` or an archive cannot set it back.
#[cfg(unix)]
fn change_time(file: &fs::Metadata) -> SystemTime {
    use std::os::unix::fs::MetadataExt;
    SystemTime::UNIX_EPOCH + Duration::new(file.ctime().unsigned_abs(), file.ctime_nsec() as u32)
}

#[cfg(not(unix))]
fn change_time(file: &fs::Metadata) -> SystemTime {
    file.modified().unwrap_or(SystemTime::UNIX_EPOCH)
}

pub(super) struct Journal {
    /// The run's id, which stays the same when the night is resumed.
    pub id: String,
    earlier: HashMap<usize, Record>,
    /// The file, and the stamp of each of tonight's failures.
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
        if record.stamp.digest_of_read()? != record.stamp.read_digest
            || reader.is_some_and(|it| last_change(it).is_none_or(|time| time > record.stamp.time))
        {
            return None;
        }
        self.hold(&record.entry, &record.stamp);
        Some(record.entry.clone())
    }

    /// Records an entry that has just run, if all that its verdict rests on is known. The files in
    /// `unpacked` come from a stored case, which the stamp stands for.
    pub(super) fn keep_first(
        &self,
        entry: &mut Entry,
        stamp: Stamp,
        unpacked: &Path,
    ) -> Result<()> {
        let has_verdict = entry.has_verdict();
        let Some(reads) = entry.reads.as_mut().filter(|_| has_verdict) else { return Ok(()) };
        let (others, unpacked) = (
            std::mem::take(&mut reads.others),
            oracles::files::normal(&std::path::absolute(unpacked)?),
        );
        let read = reads.all().cloned().chain(others).filter(|it| !it.starts_with(&unpacked));
        let stamp = Stamp { read: read.collect(), ..stamp };
        // JSON can hold only a path that is Unicode.
        let is_storable = stamp.read.iter().all(|path| path.to_str().is_some());
        let Some(read_digest) = stamp.digest_of_read().filter(|_| is_storable) else {
            return Ok(());
        };
        let stamp = Stamp { read_digest, ..stamp };
        self.hold(entry, &stamp);
        self.write(entry, stamp)
    }

    /// Records what more has been learnt of one of tonight's failures.
    pub(super) fn keep(&self, entry: &Entry) -> Result<()> {
        let stamp = self.current.lock().expect("no holder panics").1.get(&entry.index).cloned();
        stamp.map_or(Ok(()), |stamp| self.write(entry, stamp))
    }

    fn hold(&self, entry: &Entry, stamp: &Stamp) {
        if entry.failure.is_some() {
            self.current.lock().expect("no holder panics").1.insert(entry.index, stamp.clone());
        }
    }

    fn write(&self, entry: &Entry, stamp: Stamp) -> Result<()> {
        let line = format!("\n{}", serde_json::to_string(&Record { stamp, entry: entry.clone() })?);
        let file = &mut self.current.lock().expect("no holder panics").0;
        file.write_all(line.as_bytes()).with_context(|| format!("cannot write {FILE}"))
    }

    pub(super) fn remove(out: &OutputDir) {
        fs::remove_file(out.path(FILE)).ok();
    }
}

/// When the latest of a command's includes was written, since a 32-bit program's lookups go unseen.
/// `None` if one is gone.
fn last_change(command: &Command) -> Option<SystemTime> {
    let mut files = crate::case::scan(command, &Default::default());
    files.extend(command.input_path());
    files.iter().try_fold(SystemTime::UNIX_EPOCH, |last, file| {
        Some(last.max(file.metadata().ok()?.modified().ok()?))
    })
}
