//! Puts together what the reports say of one bug, from tonight and from the nights before.

use anyhow::{Context, Result};
use oracles::signature::{Kind, Signature};
use rusqlite::params;

use super::identify::Link;
use super::record::Tonight;
use super::rows;
use super::sightings::Sighting;
use crate::triage::entry::{Disposition, Entry};
use crate::triage::similar;
use crate::triage::summary::{self, Group, Note, Origin, Seen, Status};

const TREND_NIGHTS: i64 = 30;
/// How many of a bug's latest signatures are compared with other bugs'.
const COMPARED_SIGNATURES: i64 = 4;

impl Tonight<'_> {
    /// Of the commands that showed the bug before, `compiled` do that now, and `otherwise` fail in
    /// another way or are rejected.
    pub(super) fn describe(
        &self,
        id: String,
        status: Status,
        sighting: Sighting,
        compiled: &[&Entry],
        otherwise: &[&Entry],
    ) -> Result<Group> {
        let db = self.db;
        let bug = "SELECT title, muted, url, first_night, last_night, stack, follow_up FROM bugs WHERE id = ?1";
        let bug =
            rows::<(String, bool, Option<String>, i64, i64, String, String)>(db, bug, [&id])?.pop();
        let (title, muted, url, first, last, stack, follow_up) =
            bug.context("the history lacks a bug")?;
        let looks = self.looks(&id)?;
        let tonights = sighting.entries.iter().map(|&at| &self.failure(at).signature);
        let fullest = tonights.min_by_key(|it| std::cmp::Reverse(similar::detail(it)));
        let signature = fullest.or(looks.first().map(|it| &it.1));
        let signature = signature.context("the history lacks a bug's signature")?.clone();
        let showing = || sighting.entries.iter().map(|&at| &self.entries[at]);
        let mut members: Vec<String> = showing().map(|it| it.input.clone()).collect();
        if members.is_empty() {
            let open = "SELECT input FROM members WHERE bug = ?1 AND (showing OR ?2)";
            let was_fixed_before = status == Status::Fixed && compiled.is_empty();
            let open = rows::<(String,)>(db, open, params![id, was_fixed_before])?;
            members.extend(open.into_iter().map(|it| it.0));
            members.extend(compiled.iter().map(|it| it.input.clone()));
        }
        members.sort();
        members.dedup();
        let trend = "SELECT coalesce(shaders, 0) FROM nights LEFT JOIN sightings ON night = number AND bug = ?1 \
                     WHERE number > ?2 ORDER BY number";
        let trend = rows::<(u32,)>(db, trend, params![id, self.number - TREND_NIGHTS])?;
        let origin = |entry: &Entry| match self.earlier.get(&entry.id) {
            Some(Disposition::Compiled) => Origin::Regression,
            Some(Disposition::Rejected) => Origin::NewlyReached,
            Some(_) => Origin::ChangedFailure,
            None => Origin::FirstRun,
        };
        let is_weakly_linked = sighting.link == Some(Link::SharedShaders)
            || sighting.link == Some(Link::Alike) && signature.message.is_empty();
        let mut scope = self.families.scope(&Vec::from_iter(showing()));
        if scope.compilers.is_empty() {
            scope.compilers.extend(
                looks.first().map(|(build, _)| build.clone()).filter(|build| !build.is_empty()),
            );
        }
        Ok(Group {
            scope,
            figures: sighting.entries.first().and_then(|&at| self.failure(at).figures.clone()),
            is_of_upgrade: false,
            origin: showing().map(origin).min().filter(|_| status <= Status::Returned),
            count: sighting.entries.len(),
            regressed: showing().filter(|it| self.has_regressed(it)).count(),
            similar: Vec::new(),
            pattern: summary::pattern(&members),
            evidence: self.evidence(&signature, &sighting),
            weak: signature.is_weak() || is_weakly_linked,
            first_seen: self.seen(first)?,
            last_seen: self.seen(last)?,
            trend: trend.into_iter().map(|(count,)| count as usize).collect(),
            stack: stack.lines().map(String::from).collect(),
            now_failing: otherwise.iter().map(|it| Note::of(it)).collect(),
            follow_up: serde_json::from_str(&follow_up)?,
            workaround: None,
            last_good: if status <= Status::Returned { self.last_good(&sighting)? } else { None },
            entries: sighting.entries,
            looks,
            id,
            title,
            status,
            members,
            signature,
            muted,
            url,
        })
    }

    pub(super) fn seen(&self, number: i64) -> Result<Seen> {
        let night = "SELECT time, compiler FROM nights WHERE number = ?1";
        let found = rows::<(String, String)>(self.db, night, [number])?.pop();
        let (time, compiler) = found.context("the history lacks a night")?;
        Ok(Seen { number, time, compiler })
    }

    /// A bug's signatures on the last night on which it showed, each with its build.
    pub(super) fn looks(&self, id: &str) -> Result<Vec<(String, Signature)>> {
        let latest = "SELECT build, signature FROM signatures WHERE bug = ?1 AND night = \
                      (SELECT max(night) FROM signatures WHERE bug = ?1) ORDER BY rowid LIMIT ?2";
        let latest = rows::<(String, String)>(self.db, latest, params![id, COMPARED_SIGNATURES])?;
        latest.into_iter().map(|(build, json)| Ok((build, serde_json::from_str(&json)?))).collect()
    }

    fn last_good(&self, sighting: &Sighting) -> Result<Option<(usize, Option<String>)>> {
        let good = "SELECT revision FROM commands JOIN nights ON number = good_night \
                    WHERE command = ?1 AND revision NOT NULL";
        for &at in &sighting.entries {
            if let Some((revision,)) = rows(self.db, good, [&self.entries[at].id])?.pop() {
                return Ok(Some((at, Some(revision))));
            }
        }
        Ok(None)
    }

    fn evidence(&self, signature: &Signature, sighting: &Sighting) -> String {
        let mut signatures = sighting.entries.iter().flat_map(|&at| self.failure(at).signatures());
        let moves = signatures.any(|it| it.site != signature.site && it.kind == Kind::Signal);
        let tonight = match (sighting.spans_builds, moves) {
            (true, _) => {
                " Its members come from different builds or systems, so lines and addresses are not compared."
            }
            (false, true) => " The crash site moves between runs.",
            (false, false) => "",
        };
        let earlier = match sighting.link {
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
        summary::evidence(signature) + tonight + earlier
    }
}
