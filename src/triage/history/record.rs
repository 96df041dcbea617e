//! Enters one night in the history, and works out what changed.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::{Context, Result};
use oracles::signature::Signature;
use rusqlite::{Connection, params};

use super::identify::{Knowledge, Link};
use super::{History, execute, fresh_id, rows};
use crate::triage::cluster;
use crate::triage::night::{Disposition, Entry, Failure, Night};
use crate::triage::summary::{self, Counts, Group, Note, Seen, Status, Summary};

const TREND_NIGHTS: i64 = 30;
/// How many of a bug's latest signatures are kept, so that daily builds do not pile up.
const KEPT_SIGNATURES: i64 = 40;

/// A bug's failures tonight.
#[derive(Default)]
struct Sighting {
    entries: Vec<usize>,
    is_new: bool,
    /// The least sure of those by which its clusters were recognised.
    link: Option<Link>,
}

struct Tonight<'a> {
    db: &'a Connection,
    entries: &'a [Entry],
    number: i64,
}

impl History {
    /// Nothing is recorded unless `publish` succeeds.
    pub(in crate::triage) fn record(
        &mut self,
        night: &Night,
        revision: Option<&str>,
        publish: impl FnOnce(&Summary) -> Result<()>,
    ) -> Result<Summary> {
        let db = self.begin()?;
        let compiler = night.compilers.iter().cloned().collect::<Vec<_>>().join("; ");
        execute(
            &db,
            "INSERT INTO nights (time, compiler, revision) VALUES (strftime('%Y-%m-%dT%H:%M:%SZ'), ?1, ?2)",
            params![compiler, revision],
        )?;
        let summary = Tonight { db: &db, entries: &night.entries, number: db.last_insert_rowid() }
            .record()?;
        publish(&summary)?;
        db.commit()?;
        Ok(summary)
    }
}

impl Tonight<'_> {
    fn record(&self) -> Result<Summary> {
        let (db, mut sightings) = (self.db, self.sightings()?);
        let ran: HashMap<&str, &Entry> =
            self.entries.iter().filter(|it| it.has_run()).map(|it| (&*it.key, it)).collect();
        let (mut groups, mut unchecked) = (Vec::new(), Vec::new());
        for (id, was_fixed) in
            rows::<(String, bool)>(db, "SELECT id, fixed FROM bugs WHERE merged_into IS NULL", [])?
        {
            let sighting = sightings.remove(&id).unwrap_or_default();
            let showing: HashSet<&str> =
                sighting.entries.iter().map(|&at| &*self.entries[at].key).collect();
            let before = rows::<(String, String)>(
                db,
                "SELECT command, input FROM members WHERE bug = ?1 AND showing",
                [&id],
            )?;
            let left: Vec<&Entry> = before
                .iter()
                .filter(|it| !showing.contains(&*it.0))
                .filter_map(|it| ran.get(&*it.0).copied())
                .collect();
            for entry in &left {
                execute(
                    db,
                    "UPDATE members SET showing = 0 WHERE bug = ?1 AND command = ?2",
                    [&id, &entry.key],
                )?;
            }
            let status = match (showing.is_empty(), was_fixed) {
                (false, _) if sighting.is_new => Status::New,
                (false, true) => Status::Returned,
                (false, false) => Status::Known,
                (true, true) => continue,
                (true, false) if left.len() == before.len() => Status::Fixed,
                (true, false) => {
                    unchecked.push(id);
                    continue;
                }
            };
            self.note_sighting(&id, &sighting, status)?;
            groups.push(self.group(id, status, sighting, &left)?);
        }
        groups.sort_by(|a, b| {
            (a.muted, a.status, b.members.len(), &a.id).cmp(&(
                b.muted,
                b.status,
                a.members.len(),
                &b.id,
            ))
        });
        let having = |verdict| self.entries.iter().filter(move |entry| entry.verdict == verdict);
        let [compiled, rejected, failed, not_run] = [
            Disposition::Compiled,
            Disposition::Rejected,
            Disposition::Failed,
            Disposition::NotRun,
        ]
        .map(|it| having(it).count());
        Ok(Summary {
            night: self.seen(self.number)?,
            counts: Counts { compiled, rejected, failed, not_run },
            groups,
            newly_rejected: self.note_verdicts()?,
            not_run: having(Disposition::NotRun).map(note).collect(),
            unchecked,
        })
    }

    fn failure(&self, at: usize) -> &Failure {
        self.entries[at].failure.as_deref().expect("only failures are clustered")
    }

    /// Gives every failure a bug, and enters the new bugs.
    fn sightings(&self) -> Result<BTreeMap<String, Sighting>> {
        let clusters = cluster::of(self.entries);
        let known = Knowledge::load(self.db)?.identify(&clusters, self.entries);
        let splits = rows::<(String, String, String)>(
            self.db,
            "SELECT source, input, target FROM splits",
            [],
        )?;
        let splits: HashMap<(&str, &str), &String> =
            splits.iter().map(|(source, input, target)| ((&**source, &**input), target)).collect();
        let mut sightings: BTreeMap<String, Sighting> = BTreeMap::new();
        for (members, known) in clusters.into_iter().zip(known) {
            let link = known.as_ref().map(|it| it.1);
            let id =
                known.map_or_else(|| self.open_bug(self.failure(members[0])), |it| Ok(it.0))?;
            for at in members {
                let moves = std::iter::successors(Some(&id), |it| {
                    splits.get(&(it.as_str(), &*self.entries[at].input)).copied()
                });
                let sighting = sightings
                    .entry(moves.take(splits.len() + 1).last().unwrap_or(&id).clone())
                    .or_default();
                sighting.entries.push(at);
                sighting.is_new |= link.is_none();
                sighting.link = sighting.link.into_iter().chain(link).min();
                // What a split group's shaders show goes on leading to the group that they left.
                for signature in self.failure(at).signatures() {
                    let json =
                        serde_json::to_string(&Signature { function: None, ..signature.clone() })?;
                    let enter = "INSERT INTO signatures VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET night = ?4 WHERE night < ?4";
                    execute(
                        self.db,
                        enter,
                        params![id, self.failure(at).build, json, self.number],
                    )?;
                }
            }
            let prune = "DELETE FROM signatures WHERE bug = ?1 AND rowid NOT IN (SELECT rowid FROM signatures WHERE bug = ?1 ORDER BY night DESC, rowid LIMIT ?2)";
            execute(self.db, prune, params![id, KEPT_SIGNATURES])?;
        }
        Ok(sightings)
    }

    fn open_bug(&self, failure: &Failure) -> Result<String> {
        let Signature { kind, message, pass, site, location, frames, .. } = &failure.signature;
        let id = fresh_id(
            self.db,
            serde_json::to_string(&(kind, message, pass, site, location, frames.first()))?,
        )?;
        let named =
            failure.signatures().find(|it| !it.frames.is_empty()).unwrap_or(&failure.signature);
        execute(
            self.db,
            "INSERT INTO bugs (id, title, first_night, last_night) VALUES (?1, ?2, ?3, ?3)",
            params![id, named.general_title(), self.number],
        )?;
        Ok(id)
    }

    fn note_sighting(&self, id: &str, sighting: &Sighting, status: Status) -> Result<()> {
        execute(
            self.db,
            "UPDATE bugs SET fixed = ?2 WHERE id = ?1",
            params![id, status == Status::Fixed],
        )?;
        let Some(&first) = sighting.entries.first() else { return Ok(()) };
        execute(
            self.db,
            "UPDATE bugs SET last_night = ?2, stack = ?3 WHERE id = ?1",
            params![id, self.number, self.failure(first).stack.join("\n")],
        )?;
        execute(
            self.db,
            "INSERT INTO sightings VALUES (?1, ?2, ?3)",
            params![id, self.number, sighting.entries.len() as i64],
        )?;
        for &at in &sighting.entries {
            let (entry, failure) = (&self.entries[at], self.failure(at));
            execute(
                self.db,
                "INSERT OR REPLACE INTO members VALUES (?1, ?2, ?3, ?4, ?5, 1)",
                [id, &entry.key, &entry.input, &failure.digest, &failure.build],
            )?;
        }
        Ok(())
    }

    /// Enters how each command ended, and returns those that compiled before and are rejected now.
    fn note_verdicts(&self) -> Result<Vec<Note>> {
        let compiled: HashSet<(String,)> =
            rows(self.db, "SELECT command FROM commands WHERE compiled", [])?.into_iter().collect();
        for entry in self.entries.iter().filter(|entry| entry.has_run()) {
            let enter = "INSERT INTO commands VALUES (?1, ?2 NOT NULL, ?2) ON CONFLICT DO UPDATE SET compiled = ?2 NOT NULL, good_night = coalesce(?2, good_night)";
            execute(
                self.db,
                enter,
                params![entry.key, (entry.verdict == Disposition::Compiled).then_some(self.number)],
            )?;
        }
        Ok(self
            .entries
            .iter()
            .filter(|it| {
                it.verdict == Disposition::Rejected && compiled.contains(&(it.key.clone(),))
            })
            .map(note)
            .collect())
    }

    fn seen(&self, number: i64) -> Result<Seen> {
        let found = rows::<(String, String)>(
            self.db,
            "SELECT time, compiler FROM nights WHERE number = ?1",
            [number],
        )?
        .pop();
        found
            .map(|(time, compiler)| Seen { number, time, compiler })
            .context("the history lacks a night")
    }

    /// `left` are the commands that showed the bug before, and ran without showing it tonight.
    fn group(
        &self,
        id: String,
        status: Status,
        sighting: Sighting,
        left: &[&Entry],
    ) -> Result<Group> {
        let db = self.db;
        let bug = rows(db, "SELECT title, muted, url, first_night, last_night, stack, follow_up FROM bugs WHERE id = ?1", [&id])?.pop();
        let (title, muted, url, first, last, stack, follow_up): (
            String,
            bool,
            Option<String>,
            i64,
            i64,
            String,
            String,
        ) = bug.context("the history lacks a bug")?;
        let smallest = sighting.entries.first().copied();
        let signature = match smallest {
            Some(at) => self.failure(at).signature.clone(),
            None => {
                let latest = rows::<(String,)>(
                    db,
                    "SELECT signature FROM signatures WHERE bug = ?1 ORDER BY night DESC, rowid LIMIT 1",
                    [&id],
                )?;
                serde_json::from_str(
                    &latest.first().context("the history lacks a bug's signature")?.0,
                )?
            }
        };
        let showing = sighting.entries.iter().map(|&at| &self.entries[at]);
        let mut members: Vec<String> = showing
            .chain(left.iter().copied().filter(|_| smallest.is_none()))
            .map(|it| it.input.clone())
            .collect();
        members.sort();
        members.dedup();
        let trend = "SELECT coalesce(shaders, 0) FROM nights LEFT JOIN sightings ON night = number AND bug = ?1 WHERE number > ?2 ORDER BY number";
        let trend = rows::<(u32,)>(db, trend, params![id, self.number - TREND_NIGHTS])?;
        let good =
            "SELECT revision FROM commands JOIN nights ON number = good_night WHERE command = ?1";
        let good = rows::<(Option<String>,)>(db, good, [smallest.map(|at| &self.entries[at].key)])?;
        let moves = sighting
            .entries
            .iter()
            .flat_map(|&at| self.failure(at).signatures())
            .any(|it| it.site != signature.site && it.kind == oracles::signature::Kind::Signal);
        let evidence = summary::evidence(&signature)
            + if moves { " The crash site moves between runs." } else { "" }
            + match sighting.link {
                Some(Link::SharedShaders) => {
                    " It is taken for the earlier bug mainly because the same shaders showed that."
                }
                Some(Link::Alike) => {
                    " It is alike to the earlier bug, though none of its shaders showed that."
                }
                Some(Link::AlikeWithSharedShaders) => {
                    " It is alike to the earlier bug, and shares shaders with it."
                }
                Some(Link::SameInBuild | Link::Sharper) | None => "",
            };
        let is_weakly_linked = sighting.link == Some(Link::SharedShaders)
            || sighting.link == Some(Link::Alike) && signature.message.is_empty();
        Ok(Group {
            pattern: summary::pattern(&members),
            weak: signature.is_weak() || is_weakly_linked,
            first_seen: self.seen(first)?,
            last_seen: self.seen(last)?,
            trend: trend.into_iter().map(|(count,)| count as usize).collect(),
            stack: stack.lines().map(String::from).collect(),
            now_failing: left
                .iter()
                .filter(|it| it.verdict != Disposition::Compiled)
                .map(|it| note(it))
                .collect(),
            follow_up: serde_json::from_str(&follow_up)?,
            entries: sighting.entries,
            good_revision: good.into_iter().next().and_then(|(revision,)| revision),
            id,
            title,
            status,
            members,
            signature,
            evidence,
            muted,
            url,
        })
    }
}

fn note(entry: &Entry) -> Note {
    let message =
        entry.failure.as_ref().map(|it| it.signature.general_title()).or(entry.error.clone());
    Note { input: entry.input.clone(), message: message.unwrap_or_default() }
}
