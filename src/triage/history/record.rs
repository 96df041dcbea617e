//! Enters one night in the history, and works out what changed.
//!
//! That takes two transactions. `record` enters what showed, and `finish` follows once the reports
//! are whole. Any run in between finds the same bugs new, returned and fixed.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use rusqlite::{Connection, params};

use super::sightings::Sighting;
use super::witnesses::Witnesses;
use super::{History, commands, execute, rows};
use crate::triage::entry::{Disposition, Entry, Failure};
use crate::triage::scope::Families;
use crate::triage::summary::{Counts, Covered, Group, Note, Rejection, Status, Summary};
use crate::triage::{Night, similar, titles};

/// More links than this from one group say only that its signature is vague.
const MOST_SIMILAR: usize = 8;

pub(super) struct Tonight<'a> {
    pub db: &'a Connection,
    pub entries: &'a [Entry],
    pub number: i64,
    /// Tonight's verdicts, by each command's id.
    pub verdicts: HashMap<&'a str, &'a Entry>,
    pub earlier: HashMap<String, Disposition>,
    pub families: Families<'a>,
}

impl History {
    pub(in crate::triage) fn record(
        &mut self,
        night: &Night,
        revision: Option<&str>,
    ) -> Result<Summary> {
        let db = self.begin()?;
        commands::adopt_old(&db, &night.entries)?;
        let tonight = Tonight {
            db: &db,
            entries: &night.entries,
            number: begin_night(&db, night, revision)?,
            verdicts: commands::verdicts(&night.entries),
            earlier: commands::earlier_verdicts(&db)?,
            families: Families::of(&night.entries),
        };
        let summary = tonight.record(night)?;
        db.commit()?;
        Ok(summary)
    }

    pub(in crate::triage) fn finish(&mut self, night: &Night, summary: &Summary) -> Result<()> {
        let db = self.begin()?;
        commands::enter(&db, &night.entries, summary.night.number)?;
        for group in &summary.groups {
            let told = "UPDATE bugs SET unreported = NULL WHERE id = ?1 AND unreported = ?2";
            execute(&db, told, [&group.id, group.status.name()])?;
        }
        for caught in night.entries.iter().filter(|it| it.is_as_caught()).flat_map(|it| &it.caught)
        {
            execute(&db, "INSERT OR IGNORE INTO reproduced VALUES (?1)", [&caught.id])?;
        }
        execute(&db, "UPDATE nights SET finished = 1 WHERE number = ?1", [summary.night.number])?;
        Ok(db.commit()?)
    }
}

/// Gives the night's number. A night keeps its own if it is resumed, or merged again with any late shards.
fn begin_night(db: &Connection, night: &Night, revision: Option<&str>) -> Result<i64> {
    let runs = Vec::from_iter(night.runs.iter().cloned()).join(" ");
    let versions = night.tools.iter().map(|it| it.version.clone().unwrap_or(it.name.clone()));
    let last = "SELECT number, runs FROM nights WHERE runs != '' AND number = (SELECT max(number) FROM nights)";
    let is_tonight =
        |(_, runs): &(i64, String)| runs.split(' ').all(|run| night.runs.contains(run));
    let number = rows(db, last, [])?.pop().filter(is_tonight).map(|(number, _)| number);
    execute(db, "DELETE FROM sightings WHERE night = ?1", [number])?;
    let enter = "INSERT INTO nights VALUES (?1, strftime('%Y-%m-%dT%H:%M:%SZ'), ?2, ?3, ?4, 0) \
                 ON CONFLICT DO UPDATE SET compiler = ?2, revision = ?3, runs = ?4";
    execute(db, enter, params![number, Vec::from_iter(versions).join("; "), revision, runs])?;
    Ok(number.unwrap_or(db.last_insert_rowid()))
}

impl Tonight<'_> {
    fn record(&self, night: &Night) -> Result<Summary> {
        let (mut groups, mut unchecked) = self.groups()?;
        groups.sort_by(|a, b| {
            let rank = |it: &Group| {
                (it.muted, it.status, it.origin, it.regressed == 0, std::cmp::Reverse(it.count))
            };
            (rank(a), &a.id).cmp(&(rank(b), &b.id))
        });
        titles::make_unique(groups.iter_mut().chain(&mut unchecked));
        link_similar(groups.iter_mut().chain(&mut unchecked).collect());
        let having = |verdict| {
            self.entries.iter().filter(move |entry| entry.verdict == verdict && !entry.is_further)
        };
        // Each of several compilers is compared with itself, and a new one with the last that ran.
        let with_news = |entry| {
            let alike = commands::has_compiled_alike(self.db, entry)?;
            Ok((entry, alike.unwrap_or(self.has_regressed(entry))))
        };
        let rejected = having(Disposition::Rejected).map(with_news).collect::<Result<Vec<_>>>()?;
        let rejected = || rejected.iter().copied();
        let partly_undecided = |entry: &Entry| Some(Note::on(entry, entry.undecided.clone()?));
        Ok(Summary {
            night: self.seen(self.number)?,
            tools: night.tools.iter().cloned().collect(),
            warnings: Vec::new(),
            upgrade: None,
            counts: Counts {
                compiled: having(Disposition::Compiled).count(),
                rejected: rejected().count(),
                failed: having(Disposition::Failed).count(),
                not_run: having(Disposition::NotRun).count(),
            },
            twins: self.entries.iter().filter(|entry| entry.is_twin && !entry.is_further).count(),
            groups,
            newly_rejected: rejected().filter(|it| it.1).map(|it| Note::of(it.0)).collect(),
            rejections: Rejection::group(rejected(), &self.families),
            not_run: having(Disposition::NotRun).map(Note::of).collect(),
            not_understood: having(Disposition::NotUnderstood).map(Note::of).collect(),
            undecided: having(Disposition::Undecided)
                .map(Note::of)
                .chain(having(Disposition::Failed).filter_map(partly_undecided))
                .collect(),
            coverage: Covered::all(&night.entries),
            unknown: having(Disposition::Unknown).map(Note::of).collect(),
            not_reproduced: Vec::new(),
            passed_over: night.passed_over.clone(),
            unchecked,
        })
    }

    /// The bugs of which tonight says something, and the open ones of which it does not.
    fn groups(&self) -> Result<(Vec<Group>, Vec<Group>)> {
        let (db, mut sightings) = (self.db, self.sightings()?);
        let (mut groups, mut unchecked) = (Vec::new(), Vec::new());
        let mut by_command: HashMap<&str, Vec<&Entry>> = HashMap::new();
        self.entries.iter().for_each(|it| by_command.entry(&it.id).or_default().push(it));
        let bugs = "SELECT id, fixed, unreported FROM bugs WHERE merged_into IS NULL";
        for (id, was_fixed, unreported) in rows::<(String, bool, Option<String>)>(db, bugs, [])? {
            let sighting = sightings.remove(&id).unwrap_or_default();
            let showing: HashSet<&str> =
                sighting.entries.iter().map(|&at| &*self.entries[at].id).collect();
            let before = "SELECT command FROM members WHERE bug = ?1 AND showing";
            let before = rows::<(String,)>(db, before, [&id])?;
            let left = before.iter().filter(|it| !showing.contains(&*it.0));
            // A compile that is only slow, say, is clear of every other kind of failure.
            let kind = self.looks(&id)?.first().map(|(_, signature)| signature.kind);
            let is_of_kind = |entry: &&Entry| {
                entry.failure.as_ref().map(|failure| failure.signature.kind) == kind
            };
            let is_clear = |entry: &&Entry| {
                entry.verdict == Disposition::Compiled
                    || entry.has_compiled()
                        && entry.undecided.is_none()
                        && !by_command[&*entry.id].iter().any(is_of_kind)
            };
            let (passing, otherwise): (Vec<&Entry>, Vec<&Entry>) =
                left.filter_map(|it| self.verdicts.get(&*it.0).copied()).partition(is_clear);
            let mut compiled = Vec::new();
            for entry in passing {
                let mut witnesses = Witnesses::load(db, &id, &entry.id)?;
                witnesses.note_passes(&by_command[&*entry.id], self.number);
                witnesses.save(db, &id, &entry.id)?;
                compiled.extend((witnesses.passes_missing() == 0).then_some(entry));
            }
            let status = match (unreported.as_deref(), showing.is_empty(), was_fixed) {
                (Some("new"), ..) => Status::New,
                (Some("returned"), ..) | (_, false, true) => Status::Returned,
                (None, true, true) => continue,
                (_, true, _) if compiled.len() == before.len() => Status::Fixed,
                _ => Status::Known,
            };
            self.note_status(&id, status, was_fixed)?;
            // A bug that nobody has heard of yet is not fixed before the next night.
            for entry in compiled.iter().filter(|_| status >= Status::Known || !showing.is_empty())
            {
                let gone = "UPDATE members SET showing = 0 WHERE bug = ?1 AND command = ?2";
                execute(db, gone, [&id, &entry.id])?;
            }
            self.note_sighting(&id, &sighting)?;
            let is_unchecked =
                status == Status::Known && showing.is_empty() && otherwise.is_empty();
            let group = self.describe(id, status, sighting, &compiled, &otherwise)?;
            if is_unchecked { &mut unchecked } else { &mut groups }.push(group);
        }
        Ok((groups, unchecked))
    }

    pub(super) fn failure(&self, at: usize) -> &Failure {
        self.entries[at].failure.as_deref().expect("only failures are clustered")
    }

    pub(super) fn has_regressed(&self, entry: &Entry) -> bool {
        self.earlier.get(&entry.id) == Some(&Disposition::Compiled)
    }

    fn note_status(&self, id: &str, status: Status, was_fixed: bool) -> Result<()> {
        let news = (status != Status::Known).then_some(status.name());
        // The reproducer and the culprit of a bug that has returned are out of date.
        let update = "UPDATE bugs SET fixed = ?2, unreported = ?3, follow_up = iif(?4, '{}', follow_up) WHERE id = ?1";
        let has_returned = was_fixed && status == Status::Returned;
        execute(self.db, update, params![id, status == Status::Fixed, news, has_returned]).map(drop)
    }

    fn note_sighting(&self, id: &str, sighting: &Sighting) -> Result<()> {
        let stacks = sighting.entries.iter().map(|&at| &self.failure(at).stack);
        let Some(stack) = stacks.min_by_key(|stack| stack.is_empty()) else { return Ok(()) };
        let update = "UPDATE bugs SET last_night = ?2, stack = ?3 WHERE id = ?1";
        execute(self.db, update, params![id, self.number, stack.join("\n")])?;
        let count = sighting.entries.len() as i64;
        execute(
            self.db,
            "INSERT INTO sightings VALUES (?1, ?2, ?3)",
            params![id, self.number, count],
        )?;
        for &at in &sighting.entries {
            let (entry, failure) = (&self.entries[at], self.failure(at));
            let mut witnesses = Witnesses::load(self.db, id, &entry.id)?;
            witnesses.note_failure(entry, self.number);
            let witnesses = serde_json::to_string(&witnesses)?;
            execute(
                self.db,
                "INSERT OR REPLACE INTO members VALUES (?1, ?2, ?3, ?4, ?5, 1, ?6)",
                [id, &entry.id, &entry.input, &failure.digest, &failure.build, &witnesses],
            )?;
        }
        Ok(())
    }
}

fn link_similar(mut groups: Vec<&mut Group>) {
    for at in 1..groups.len() {
        let (earlier, rest) = groups.split_at_mut(at);
        let group = &mut rest[0];
        for other in earlier {
            let is_like_other =
                |ours| other.looks.iter().any(|it| similar::may_be_one_bug(ours, it));
            if group.similar.len().max(other.similar.len()) < MOST_SIMILAR
                && group.looks.iter().any(is_like_other)
            {
                group.similar.push(other.id.clone());
                other.similar.push(group.id.clone());
            }
        }
    }
}
