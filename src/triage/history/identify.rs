//! Decides which known bug, if any, each of tonight's failures is.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::problem::Builds;
use anyhow::Result;
use oracles::signature::{Kind, Likeness, Signature};
use rusqlite::Connection;

use super::rows;
use crate::triage::entry::{Entry, Failure};

/// A group that was split off is reached through the one that it left, and never by its signatures.
const SIGNATURES: &str = "SELECT bug, build, signature FROM signatures WHERE bug NOT IN (SELECT target FROM splits) ORDER BY rowid";

/// A signature that a bug has shown.
struct Stored {
    bug: String,
    build: String,
    signature: Signature,
}

/// Why a group has the id of an earlier night's. The surest comes last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Link {
    /// The earlier signature said too little to tell bugs apart, so it may have stood for several.
    /// Only one of them keeps the id.
    Sharper,
    /// The group's shaders showed the earlier bug, and nothing says that this is another bug.
    SharedShaders,
    /// The two signatures are alike in what outlives a rebuild.
    Alike,
    AlikeWithSharedShaders,
    SameInBuild,
}

/// What the history knows that bears on identity.
#[derive(Default)]
pub(super) struct Knowledge {
    stored: Vec<Stored>,
    /// The places in `stored` of each kind, message and innermost function.
    by_trait: HashMap<(Kind, String), Vec<usize>>,
    by_bug: HashMap<String, Vec<usize>>,
    /// The bugs that each command has ever shown.
    shown: HashMap<String, Vec<String>>,
    /// The bug that each command shows now, by command, its input's digest and the build.
    showing: HashMap<(String, String, String), String>,
}

/// Signatures of one bug share one of these traits, unless only their shaders can link them.
fn traits(signature: &Signature) -> impl Iterator<Item = (Kind, String)> {
    let site = signature.site.as_ref().map(|site| format!("{:x}", site.offset % 0x1000));
    let parts = [
        Some(signature.message.clone()).filter(|it| !it.is_empty()),
        signature.frames.first().cloned(),
        site,
    ];
    let bare = parts.iter().all(Option::is_none).then(String::new);
    parts.into_iter().flatten().chain(bare).map(|part| (signature.kind, part))
}

impl Knowledge {
    pub fn load(db: &Connection) -> Result<Knowledge> {
        let mut known = Knowledge::default();
        for (bug, build, json) in rows::<(String, String, String)>(db, SIGNATURES, [])? {
            let signature = serde_json::from_str::<Signature>(&json)?.migrated();
            let at = known.stored.len();
            traits(&signature).for_each(|key| known.by_trait.entry(key).or_default().push(at));
            known.by_bug.entry(bug.clone()).or_default().push(at);
            known.stored.push(Stored { bug, build, signature });
        }
        let members = rows::<(String, String, String, String, bool)>(
            db,
            "SELECT bug, command, digest, build, showing FROM members",
            [],
        )?;
        for (bug, command, digest, build, is_showing) in members {
            known
                .showing
                .extend(is_showing.then(|| ((command.clone(), digest, build), bug.clone())));
            known.shown.entry(command).or_default().push(bug);
        }
        Ok(known)
    }

    /// For each cluster, its bug and the reason. Clusters of one build are different bugs, so
    /// only the one with the best claim gets an id, unless its own shaders speak for another too.
    pub fn identify(
        &self,
        clusters: &[Vec<usize>],
        entries: &[Entry],
    ) -> Vec<Option<(String, Link)>> {
        let mut claims = Vec::new();
        for (number, members) in clusters.iter().enumerate() {
            let members: Vec<(&Entry, &Failure)> = members
                .iter()
                .filter_map(|&at| Some((&entries[at], entries[at].failure.as_deref()?)))
                .collect();
            let mut shared: BTreeMap<&str, usize> = BTreeMap::new();
            for bug in members.iter().filter_map(|(entry, _)| self.shown.get(&entry.id)).flatten() {
                *shared.entry(bug).or_default() += 1;
            }
            let ours: HashSet<(&str, &Signature)> = members
                .iter()
                .flat_map(|(_, it)| it.signatures().map(|signature| (&*it.build, signature)))
                .collect();
            let mut links: BTreeMap<&str, Link> = BTreeMap::new();
            for (build, signature) in ours {
                let alike = traits(signature).filter_map(|key| self.by_trait.get(&key));
                for earlier in alike
                    .chain(shared.keys().filter_map(|bug| self.by_bug.get(*bug)))
                    .flatten()
                    .map(|&at| &self.stored[at])
                {
                    if let Some(link) =
                        link(signature, build, earlier, shared.contains_key(&*earlier.bug))
                    {
                        links
                            .entry(&earlier.bug)
                            .and_modify(|it| *it = link.max(*it))
                            .or_insert(link);
                    }
                }
            }
            // One compiler that crashed on a file and now hangs on it, or the reverse, has one bug.
            let unchanged = |(entry, it): &(&Entry, &Failure)| {
                self.showing
                    .get(&(entry.id.clone(), it.digest.clone(), it.build.clone()))
                    .filter(|_| !it.build.is_empty())
            };
            if let Some(bug) =
                members.iter().map(unchanged).reduce(|a, b| a.filter(|_| a == b)).flatten()
            {
                let hangs = |it: &Signature| it.kind == Kind::Timeout;
                let hung = self.by_bug.get(bug).is_some_and(|stored| {
                    stored.iter().all(|&at| hangs(&self.stored[at].signature))
                });
                if hung || hangs(&members[0].1.signature) {
                    links.entry(bug).or_insert(Link::SharedShaders);
                }
            }
            for (bug, link) in links {
                let count = shared.get(bug).copied().unwrap_or(0);
                claims.push((
                    std::cmp::Reverse((link, count)),
                    number,
                    bug,
                    count == members.len(),
                ));
            }
        }
        claims.sort();
        let (mut found, mut taken) = (vec![None; clusters.len()], HashSet::new());
        for (std::cmp::Reverse((link, _)), number, bug, is_wholly_shared) in claims {
            if found[number].is_none()
                && (taken.insert(bug)
                    || is_wholly_shared && link != Link::Sharper
                    || link == Link::SameInBuild)
            {
                found[number] = Some((bug.to_owned(), link));
            }
        }
        found
    }
}

fn link(
    signature: &Signature,
    build: &str,
    earlier: &Stored,
    shares_shaders: bool,
) -> Option<Link> {
    let says_enough = !signature.message.is_empty()
        || !signature.frames.is_empty() && !earlier.signature.frames.is_empty();
    // A log does not say which build wrote it.
    let may_be_rebuilt = build != earlier.build || build.is_empty();
    let in_build = match build == earlier.build {
        true => Builds::Same.compare(signature, &earlier.signature),
        false => Likeness::Different,
    };
    match Builds::Different.compare(signature, &earlier.signature) {
        likeness if earlier.signature.is_weak() && !signature.is_weak() => {
            let fits =
                in_build > Likeness::Different || shares_shaders && likeness > Likeness::Different;
            fits.then_some(Link::Sharper)
        }
        _ if !may_be_rebuilt
            && (shares_shaders || in_build > Likeness::Different)
            && signature.is_sharper_than(&earlier.signature) =>
        {
            Some(Link::Sharper)
        }
        _ if in_build > Likeness::Different => Some(Link::SameInBuild),
        Likeness::Same if shares_shaders => Some(Link::AlikeWithSharedShaders),
        Likeness::Same if says_enough && may_be_rebuilt => Some(Link::Alike),
        Likeness::Weak if shares_shaders => Some(Link::SharedShaders),
        _ => None,
    }
}
