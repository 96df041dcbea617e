//! How each command ended on the nights before.

use std::collections::HashMap;

use anyhow::Result;
use rusqlite::{Connection, params};

use super::{execute, rows};
use crate::triage::entry::{Disposition, Entry};

/// What stands before a command that version 1 of the history recorded without its folder.
const WITHOUT_FOLDER: &str = "? ";
/// How many compilers and criteria are remembered for a command. Some teams name a new compiler each night.
const MOST_CONDITIONS: u32 = 8;

/// The entry that speaks for each command tonight. One that is listed twice must compile twice.
pub(super) fn verdicts(entries: &[Entry]) -> HashMap<&str, &Entry> {
    let mut verdicts: HashMap<&str, &Entry> = HashMap::new();
    for entry in entries {
        let first = verdicts.entry(&entry.id).or_insert(entry);
        if first.verdict == Disposition::Compiled || entry.verdict == Disposition::Failed {
            *first = entry;
        }
    }
    verdicts.retain(|_, entry| entry.has_verdict());
    verdicts
}

/// How each command ended on the last finished night on which it ran.
pub(super) fn earlier_verdicts(db: &Connection) -> Result<HashMap<String, Disposition>> {
    let all =
        rows::<(String, bool, bool)>(db, "SELECT command, compiled, failed FROM commands", [])?;
    let verdict = |(command, compiled, failed)| match (compiled, failed) {
        (true, _) => (command, Disposition::Compiled),
        (false, true) => (command, Disposition::Failed),
        (false, false) => (command, Disposition::Rejected),
    };
    Ok(all.into_iter().map(verdict).collect())
}

pub(super) fn enter(db: &Connection, entries: &[Entry], night: i64) -> Result<()> {
    let enter = "INSERT INTO commands VALUES (?1, ?2 NOT NULL, ?2, ?3) ON CONFLICT DO UPDATE \
                 SET compiled = ?2 NOT NULL, good_night = coalesce(?2, good_night), failed = ?3";
    for (command, entry) in verdicts(entries) {
        let good_night = (entry.verdict == Disposition::Compiled).then_some(night);
        execute(db, enter, params![command, good_night, entry.verdict == Disposition::Failed])?;
    }
    for entry in entries.iter().filter(|entry| entry.has_verdict()) {
        let outcome =
            params![entry.id, entry.conditions.name(), entry.verdict == Disposition::Compiled];
        execute(db, "INSERT OR REPLACE INTO outcomes VALUES (?1, ?2, ?3)", outcome)?;
        let forget = "DELETE FROM outcomes WHERE rowid IN (SELECT rowid FROM outcomes \
                      WHERE command = ?1 ORDER BY rowid DESC LIMIT -1 OFFSET ?2)";
        execute(db, forget, params![entry.id, MOST_CONDITIONS])?;
    }
    Ok(())
}

/// Whether a command compiled when it last ran with this entry's compiler and criteria, if it ever did run so.
pub(super) fn has_compiled_alike(db: &Connection, entry: &Entry) -> Result<Option<bool>> {
    let query = "SELECT compiled FROM outcomes WHERE command = ?1 AND conditions = ?2";
    let found = rows::<(bool,)>(db, query, [&entry.id, &entry.conditions.name()])?;
    Ok(found.first().map(|(compiled,)| *compiled))
}

/// Gives what version 1 knew of a command to those of tonight that have its words. Only one with
/// the same input takes over its bugs, since the same words may run in several folders.
pub(super) fn adopt_old(db: &Connection, entries: &[Entry]) -> Result<()> {
    let marked = "SELECT command FROM commands WHERE command GLOB '[?] *' \
                  UNION ALL SELECT command FROM members WHERE command GLOB '[?] *' LIMIT 1";
    if rows::<(String,)>(db, marked, [])?.is_empty() {
        return Ok(());
    }
    let old = |entry: &Entry| format!("{WITHOUT_FOLDER}{}", entry.key);
    let ran = || entries.iter().filter(|entry| entry.has_verdict());
    for entry in ran() {
        let copy = "INSERT OR IGNORE INTO commands \
                    SELECT ?2, compiled, good_night, failed FROM commands WHERE command = ?1";
        execute(db, copy, [&old(entry), &entry.id])?;
        let members = "SELECT DISTINCT input FROM members WHERE command = ?1";
        for (input,) in rows::<(String,)>(db, members, [old(entry)])? {
            if is_input_of(entry, &input) {
                let rename =
                    "UPDATE OR REPLACE members SET command = ?2 WHERE command = ?1 AND input = ?3";
                execute(db, rename, [&old(entry), &entry.id, &input])?;
            }
        }
    }
    ran().try_for_each(|it| {
        execute(db, "DELETE FROM commands WHERE command = ?1", [old(it)]).map(drop)
    })
}

/// The input of a command in another folder has its whole path, which changes with the checkout's.
fn is_input_of(entry: &Entry, stored: &str) -> bool {
    let Some(folder) = &entry.folder else { return true };
    let folder = format!("/{}/", folder.trim_start_matches(['.', '/']));
    let [now, then] = [&*entry.input, stored].map(|path| path.replace('\\', "/"));
    now == then || folder != "//" && now.rfind(&folder).is_some_and(|at| then.ends_with(&now[at..]))
}
