//! Gives each of tonight's failures a bug, and enters the new bugs.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use oracles::signature::Signature;
use rusqlite::params;

use super::identify::{Knowledge, Link};
use super::record::Tonight;
use super::{execute, fresh_id, rows};
use crate::triage::{cluster, similar};

/// How many of a bug's latest signatures are kept, so that daily builds do not pile up.
const KEPT_SIGNATURES: i64 = 40;

/// A bug's failures tonight.
#[derive(Default)]
pub(super) struct Sighting {
    /// The failures' places among the night's entries, the smallest input first.
    pub entries: Vec<usize>,
    /// The least sure of the links by which the bug's clusters were recognised.
    pub link: Option<Link>,
    /// Whether the bug has failures that look different, but come from different builds or systems.
    pub spans_builds: bool,
}

impl Tonight<'_> {
    pub(super) fn sightings(&self) -> Result<BTreeMap<String, Sighting>> {
        let clusters = cluster::of(self.entries);
        let known = Knowledge::load(self.db)?.identify(&clusters, self.entries);
        let splits = "SELECT source, input, target FROM splits";
        let splits = rows::<(String, String, String)>(self.db, splits, [])?;
        let splits: HashMap<(&str, &str), &String> =
            splits.iter().map(|(source, input, target)| ((&**source, &**input), target)).collect();
        let mut clusters: Vec<_> = clusters.into_iter().zip(known).collect();
        // A bug is opened by the cluster that says most, and those that say less can then join it.
        clusters.sort_by_key(|(members, known)| {
            (
                known.is_none(),
                std::cmp::Reverse(similar::detail(&self.failure(members[0]).signature)),
            )
        });
        let mut leaders: BTreeMap<String, Vec<usize>> = BTreeMap::new();
        let mut sightings: BTreeMap<String, Sighting> = BTreeMap::new();
        for (members, known) in clusters {
            let link = known.as_ref().map(|it| it.1);
            let joined = link.map_or_else(|| self.only_match(members[0], &leaders), |_| None);
            let id = match known.map(|it| it.0).or(joined.clone()) {
                Some(id) => id,
                None => self.open_bug(members[0])?,
            };
            leaders.entry(id.clone()).or_default().push(members[0]);
            for at in members {
                let moves = std::iter::successors(Some(&id), |it| {
                    splits.get(&(it.as_str(), &*self.entries[at].input)).copied()
                });
                let last = moves.take(splits.len() + 1).last().unwrap_or(&id);
                let sighting = sightings.entry(last.clone()).or_default();
                sighting.entries.push(at);
                sighting.link = sighting.link.into_iter().chain(link).min();
                sighting.spans_builds |= joined.is_some();
                // What a split group's shaders show goes on leading to the group that they left.
                self.enter_signatures(&id, at)?;
            }
            let prune = "DELETE FROM signatures WHERE bug = ?1 AND rowid NOT IN \
                         (SELECT rowid FROM signatures WHERE bug = ?1 ORDER BY night DESC, rowid LIMIT ?2)";
            execute(self.db, prune, params![id, KEPT_SIGNATURES])?;
        }
        for sighting in sightings.values_mut() {
            sighting.entries.sort_by_key(|&at| (self.failure(at).bytes, at));
        }
        Ok(sightings)
    }

    /// The bug of which each cluster so far is this failure in another build, if there is just one.
    fn only_match(&self, at: usize, leaders: &BTreeMap<String, Vec<usize>>) -> Option<String> {
        let is_alike = |other: &usize| similar::is_one_bug(self.failure(at), self.failure(*other));
        let mut matches = leaders.iter().filter(|(_, others)| others.iter().all(is_alike));
        matches.next().filter(|_| matches.next().is_none()).map(|(id, _)| id.clone())
    }

    fn enter_signatures(&self, id: &str, at: usize) -> Result<()> {
        let enter = "INSERT INTO signatures VALUES (?1, ?2, ?3, ?4) \
                     ON CONFLICT DO UPDATE SET night = ?4 WHERE night < ?4";
        for signature in self.failure(at).signatures() {
            let json = serde_json::to_string(&Signature { function: None, ..signature.clone() })?;
            execute(self.db, enter, params![id, self.failure(at).build, json, self.number])?;
        }
        Ok(())
    }

    fn open_bug(&self, at: usize) -> Result<String> {
        let failure = self.failure(at);
        let Signature { kind, message, pass, site, location, frames, .. } = &failure.signature;
        let seed = serde_json::to_string(&(kind, message, pass, site, location, frames.first()))?;
        let id = fresh_id(self.db, seed)?;
        let named = failure.signatures().find(|it| !it.frames.is_empty());
        execute(
            self.db,
            "INSERT INTO bugs (id, title, first_night, last_night, unreported) VALUES (?1, ?2, ?3, ?3, 'new')",
            params![id, named.unwrap_or(&failure.signature).general_title(), self.number],
        )?;
        Ok(id)
    }
}
