//! The nightly history: one SQLite file, changed only in whole transactions.

mod commands;
mod decisions;
mod describe;
mod identify;
mod record;
mod sightings;
mod witnesses;

use std::collections::{BTreeSet, HashSet};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rusqlite::{Connection, Transaction, TransactionBehavior};

pub(crate) use self::decisions::Decision;
pub(crate) use self::witnesses::Suspects;
use super::summary::Group;

/// Marks an SQLite file as a history: "SBug" in ASCII.
const APPLICATION_ID: i32 = 0x5342_7567;
/// Each script takes a history from the version that is its index to the next.
const MIGRATIONS: [&str; 4] = [
    include_str!("schema.sql"),
    include_str!("version-2.sql"),
    include_str!("version-3.sql"),
    include_str!("version-4.sql"),
];
/// How long to wait for another run's transaction.
const PATIENCE: Duration = Duration::from_secs(600);

pub(crate) struct History(Connection);

impl History {
    /// Makes the file if need be. With no path, the history lasts for this run only.
    pub(crate) fn open(path: Option<&Path>) -> Result<History> {
        let open = || {
            let mut history =
                History(path.map_or_else(Connection::open_in_memory, Connection::open)?);
            history.0.busy_timeout(PATIENCE)?;
            history.migrate().map(|()| history)
        };
        open().with_context(|| {
            format!("cannot open the history {}", path.unwrap_or(Path::new("")).display())
        })
    }

    fn migrate(&mut self) -> Result<()> {
        let db = self.begin()?;
        let number = |query: &str| db.query_row(query, [], |row| row.get::<_, i32>(0));
        let is_blank = number("SELECT count(*) FROM sqlite_schema")? == 0;
        ensure!(
            is_blank || number("PRAGMA application_id")? == APPLICATION_ID,
            "it is another program's database"
        );
        let version = number("PRAGMA user_version")? as usize;
        let pending = MIGRATIONS
            .get(version..)
            .with_context(|| format!("a newer shaderbug wrote it (format {version})"))?;
        for (done, migration) in pending.iter().enumerate() {
            db.execute_batch(migration)?;
            db.execute_batch(&format!(
                "PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {}",
                version + done + 1
            ))?;
        }
        Ok(db.commit()?)
    }

    fn begin(&mut self) -> Result<Transaction<'_>> {
        Ok(self.0.transaction_with_behavior(TransactionBehavior::Immediate)?)
    }

    pub(super) fn path(&self) -> Option<&Path> {
        self.0.path().filter(|path| !path.is_empty()).map(Path::new)
    }

    pub(super) fn reproduced_cases(&self) -> Result<HashSet<String>> {
        let ids = rows::<(String,)>(&self.0, "SELECT id FROM reproduced", [])?;
        Ok(ids.into_iter().map(|(id,)| id).collect())
    }

    /// The ids of the runs of each night that has finished, the latest night first.
    pub(super) fn finished_runs(&self) -> Result<Vec<BTreeSet<String>>> {
        let nights = "SELECT runs FROM nights WHERE finished ORDER BY number DESC";
        let split = |(runs,): (String,)| runs.split_whitespace().map(str::to_owned).collect();
        Ok(rows(&self.0, nights, [])?.into_iter().map(split).collect())
    }

    pub(super) fn keep_follow_up(&self, group: &Group) -> Result<()> {
        self.0.execute(
            "UPDATE bugs SET follow_up = ?2 WHERE id = ?1",
            [&group.id, &serde_json::to_string(&group.follow_up)?],
        )?;
        Ok(())
    }
}

/// Every row of a query, as tuples.
fn rows<T>(db: &Connection, query: &str, parameters: impl rusqlite::Params) -> Result<Vec<T>>
where
    T: for<'r> TryFrom<&'r rusqlite::Row<'r>, Error = rusqlite::Error>,
{
    Ok(db
        .prepare_cached(query)?
        .query_map(parameters, |row| T::try_from(row))?
        .collect::<rusqlite::Result<_>>()?)
}

fn execute(db: &Connection, statement: &str, parameters: impl rusqlite::Params) -> Result<usize> {
    Ok(db.prepare_cached(statement)?.execute(parameters)?)
}

/// An id that no bug has, made from `seed` so that another machine would choose the same.
fn fresh_id(db: &Connection, mut seed: String) -> Result<String> {
    loop {
        let id = crate::output::digest(seed.as_bytes())[..8].to_owned();
        if rows::<(String,)>(db, "SELECT id FROM bugs WHERE id = ?1", [&id])?.is_empty() {
            return Ok(id);
        }
        seed.push('+');
    }
}
