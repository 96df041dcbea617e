//! Decides when a command has stopped showing a bug: once it has passed in each way in which it
//! failed, and too often for that to be luck.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;
use oracles::run::OUT_OF_MEMORY;
use oracles::signature::Kind;
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use super::{History, execute, rows};
use crate::problem::retry::{Flakiness, Tally};
use crate::triage::conditions::Conditions;
use crate::triage::entry::Entry;
use crate::triage::folders;

/// The chance that a flaky bug is called fixed while it is still there.
const LUCK: f64 = 0.01;
/// The least and the most runs of one night for a command that has an open bug, while it passes.
const LEAST_RUNS: u32 = 5;
const MOST_RUNS: u32 = 100;

/// One compiler and criteria with which a command has shown a bug.
#[derive(Default, Serialize, Deserialize)]
struct Witness {
    conditions: Conditions,
    /// The limit that the command ran into, if that was its failure.
    limit: Option<Limit>,
    flakiness: Flakiness,
    /// How many runs have passed since the last failure.
    passes: u32,
    /// The last night that was counted. A resumed night is recorded twice.
    night: i64,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Limit {
    Time(Duration),
    Memory(u64),
}

impl Limit {
    fn reached_by(entry: &Entry) -> Option<Limit> {
        let signature =
            &entry.failure.as_ref().filter(|failure| failure.command.is_some())?.signature;
        match signature.kind {
            Kind::Timeout => entry.conditions.timeout.map(Limit::Time),
            Kind::Fatal if signature.message == OUT_OF_MEMORY => {
                entry.conditions.memory.map(Limit::Memory)
            }
            _ => None,
        }
    }

    /// Whether a run that has passed is known to have stayed within this limit.
    fn admits(self, entry: &Entry) -> bool {
        let now = &entry.conditions;
        match self {
            Limit::Time(limit) => entry.spent.min(now.timeout.unwrap_or_default()) <= limit,
            Limit::Memory(limit) => now.memory.is_none_or(|bytes| bytes <= limit),
        }
    }
}

impl Witness {
    fn is_answered_by(&self, pass: &Entry) -> bool {
        pass.conditions.could_show(&self.conditions)
            && self.limit.is_none_or(|limit| limit.admits(pass))
    }

    fn passes_missing(&self) -> u32 {
        self.flakiness.passes_needed(LUCK).saturating_sub(self.passes)
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Witnesses(Vec<Witness>);

impl Witnesses {
    pub(super) fn load(db: &Connection, bug: &str, command: &str) -> Result<Witnesses> {
        let query = "SELECT witnesses FROM members WHERE bug = ?1 AND command = ?2";
        let json = rows::<(String,)>(db, query, [bug, command])?.pop();
        Ok(json.map(|(json,)| serde_json::from_str(&json)).transpose()?.unwrap_or_default())
    }

    pub(super) fn save(&self, db: &Connection, bug: &str, command: &str) -> Result<()> {
        let update = "UPDATE members SET witnesses = ?3 WHERE bug = ?1 AND command = ?2";
        execute(db, update, [bug, command, &serde_json::to_string(self)?]).map(drop)
    }

    pub(super) fn note_failure(&mut self, entry: &Entry, night: i64) {
        let now = &entry.conditions;
        let same = self.0.iter().position(|it| {
            it.conditions.criteria == now.criteria && now.carries_on(&it.conditions)
        });
        let mut witness = same.map(|at| self.0.remove(at)).unwrap_or_default();
        if witness.night != night || witness.passes > 0 {
            // A bug that returns may have been fixed meanwhile, so those passes are only one miss.
            let misses = if witness.passes_missing() == 0 { 1 } else { witness.passes };
            let passed = misses + entry.passes;
            let failed = 1 + entry.further_failures;
            witness.flakiness.learn(Tally { failed, passed, ..Tally::default() });
        }
        let (conditions, limit) = (now.clone(), Limit::reached_by(entry));
        self.0.push(Witness { conditions, limit, passes: 0, night, ..witness });
    }

    /// Takes all of one command's entries of a night on which it has only passed.
    pub(super) fn note_passes(&mut self, entries: &[&Entry], night: i64) {
        for witness in self.0.iter_mut().filter(|it| it.night != night || it.passes == 0) {
            let telling = entries.iter().filter(|entry| witness.is_answered_by(entry));
            let passes: u32 = telling.map(|it| it.passes.max(1)).sum();
            if passes > 0 {
                (witness.passes, witness.night) = (witness.passes + passes, night);
            }
        }
    }

    /// How many more passes it takes to clear the command of the bug.
    pub(super) fn passes_missing(&self) -> u32 {
        self.0.iter().map(Witness::passes_missing).max().unwrap_or(0)
    }
}

/// The commands that have an open bug, and how often each is to pass tonight.
#[derive(Default)]
pub(crate) struct Suspects {
    way_here: String,
    runs: HashMap<String, u32>,
}

impl Suspects {
    pub(in crate::triage) fn runs_of(&self, entry: &Entry) -> u32 {
        self.runs.get(&entry.name_from(&self.way_here)).copied().unwrap_or(1)
    }
}

impl History {
    pub(crate) fn suspects(&self) -> Result<Suspects> {
        let mut runs: HashMap<String, u32> = HashMap::new();
        let open = "SELECT command, witnesses FROM members WHERE showing";
        for (command, json) in rows::<(String, String)>(&self.0, open, [])? {
            let missing = serde_json::from_str::<Witnesses>(&json)?.passes_missing();
            let most = runs.entry(command).or_default();
            *most = missing.clamp(LEAST_RUNS, MOST_RUNS).max(*most);
        }
        Ok(Suspects { way_here: folders::way_here(self.path())?, runs })
    }
}
