//! The results of a night that is still running, so that the same call resumes after a kill.
//!
//! It is a file of JSON lines: a header, then a record for each command. Only the release that
//! wrote it reads it, and it is removed once the night's reports are whole.

use std::collections::HashMap;
use std::fs::{self, File, OpenOptions};
use std::io::Write;
use std::sync::Mutex;
use std::time::SystemTime;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::entry::Entry;
use super::night::LENGTH;
use crate::manifest::Manifest;
use crate::output::{OutputDir, digest};

const FILE: &str = "unfinished-night.jsonl";

#[derive(Serialize, Deserialize)]
struct Header {
    /// Stands for the commands and the flags that change their verdicts.
    call: String,
    started: SystemTime,
}

/// What an entry's verdict rests on.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Basis {
    /// Stands for the command or the stored case, and for where its programs were found.
    pub task: String,
    pub manifest: Manifest,
}

#[derive(Serialize, Deserialize)]
struct Record {
    basis: Basis,
    entry: Entry,
}

pub(super) struct Journal {
    /// The run's id, which stays the same when the night is resumed.
    pub id: String,
    pub started: SystemTime,
    earlier: HashMap<usize, Record>,
    /// The file, and the basis of each of tonight's failures.
    current: Mutex<(File, HashMap<usize, Basis>)>,
}

impl Journal {
    pub(super) fn open(out: &OutputDir, call: &str) -> Result<Journal> {
        let call = digest(format!("{} {call}", env!("CARGO_PKG_VERSION")).as_bytes());
        let bytes = fs::read(out.path(FILE)).unwrap_or_default();
        let mut lines = bytes.split(|&byte| byte == b'\n');
        let header = lines.next().and_then(|line| serde_json::from_slice::<Header>(line).ok());
        let is_tonights = |header: &Header| {
            header.call == call && header.started.elapsed().is_ok_and(|age| age < LENGTH)
        };
        let (header, earlier) = match header.filter(is_tonights) {
            Some(header) => {
                // A kill may have cut a line short.
                let records = lines.filter_map(|line| serde_json::from_slice::<Record>(line).ok());
                (header, records.map(|record| (record.entry.index, record)).collect())
            }
            None => {
                let header = Header { call, started: SystemTime::now() };
                out.write(FILE, serde_json::to_vec(&header)?)?;
                (header, HashMap::new())
            }
        };
        let file = OpenOptions::new().append(true).open(out.path(FILE));
        let file = file.with_context(|| format!("cannot write {}", out.path(FILE).display()))?;
        let (id, current) =
            (digest(&serde_json::to_vec(&header)?), Mutex::new((file, HashMap::new())));
        Ok(Journal { id, started: header.started, earlier, current })
    }

    pub(super) fn earlier_results(&self) -> usize {
        self.earlier.len()
    }

    /// What an interrupted run found, if nothing has changed that it rests on.
    pub(super) fn recall(&self, index: usize, task: &str) -> Option<(Entry, &Manifest)> {
        let Record { basis, entry } = self.earlier.get(&index)?;
        (basis.task == task && basis.manifest.first_change().is_none()).then(|| {
            self.hold(entry, basis);
            (entry.clone(), &basis.manifest)
        })
    }

    /// Records an entry that has just run.
    pub(super) fn keep_first(&self, entry: &Entry, basis: Basis) -> Result<()> {
        self.hold(entry, &basis);
        self.write(entry, basis)
    }

    /// Records what more has been learnt of one of tonight's failures.
    pub(super) fn keep(&self, entry: &Entry) -> Result<()> {
        let basis = self.current.lock().expect("no holder panics").1.get(&entry.index).cloned();
        basis.map_or(Ok(()), |basis| self.write(entry, basis))
    }

    fn hold(&self, entry: &Entry, basis: &Basis) {
        if entry.failure.is_some() {
            self.current.lock().expect("no holder panics").1.insert(entry.index, basis.clone());
        }
    }

    fn write(&self, entry: &Entry, basis: Basis) -> Result<()> {
        // JSON cannot hold a path that is not Unicode, so a resumed night repeats such a command.
        let Ok(line) = serde_json::to_string(&Record { basis, entry: entry.clone() }) else {
            return Ok(());
        };
        let file = &mut self.current.lock().expect("no holder panics").0;
        file.write_all(format!("\n{line}").as_bytes())
            .with_context(|| format!("cannot write {FILE}"))
    }

    pub(super) fn remove(out: &OutputDir) {
        fs::remove_file(out.path(FILE)).ok();
    }
}
