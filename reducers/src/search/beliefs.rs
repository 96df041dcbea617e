//! What the search has learned: how often each pass succeeds, and how each edit has fared.

use rustc_hash::{FxHashMap, FxHashSet};

use super::planner::Plan;
use super::trail::Trail;
use crate::language::{Pass, Tier};

/// A pass's prior counts as this many observations.
const PRIOR_WEIGHT: f64 = 4.0;
/// The bounds of a prior, so that no pass is certain to fail or to succeed.
const LEAST_PRIOR: f64 = 0.001;
const MOST_PRIOR: f64 = 0.999;
/// Each try of a pass leaves this much of its record, since odds fall as the text shrinks.
const RETENTION: f64 = 0.93;
/// The odds that the edits which worked on one text work together on its successor.
const PROVEN: f64 = 9.0;
/// The odds of an edit that failed, relative to a fresh one, once the text has changed a lot.
const SECOND_CHANCE: f64 = 0.3;
/// The odds of an edit that repeats a loss, relative to a fresh one.
const DOOMED: f64 = 0.1;
/// An edit that repeats a loss is looked at again once only this share of the text is left.
const DOOM_EXPIRY: f64 = 0.6;
/// How far one surprise moves the boldness.
const BOLDNESS_STEP: f64 = 0.6;
/// The least boldness, so that a run of losses does not shrink every batch to one edit.
const LEAST_BOLDNESS: f64 = -0.5;
/// The most boldness, so that a run of successes does not outweigh what is known of each edit.
const MOST_BOLDNESS: f64 = 1.5;
/// The polish ends after this many tries in a row that gained nothing.
const POLISH_PATIENCE: usize = 160;

/// Names an edit across changes to the text around it.
pub(super) type Key = u64;

#[derive(Clone, Copy, Default)]
struct Record {
    successes: f64,
    failures: f64,
}

#[derive(Clone, Copy)]
enum EditHistory {
    /// The edit was one of so many that worked in a round, but another success was taken instead.
    Proven(usize),
    /// The edit was in batches that failed, which scaled its odds by this factor.
    Suspect(f64),
    /// The edit was not tried, since it repeated a loss on a text of so many tokens.
    Doomed { tokens: usize },
    /// The edit failed alone, most recently on the text with this serial number and token count.
    Failed { times: u32, serial: usize, tokens: usize },
}

/// What became of the failure in a try.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Lesson {
    Lost,
    Kept,
    /// The plan was not tried, since it repeats an earlier loss.
    Doomed,
}

#[derive(Clone)]
pub(super) struct Beliefs {
    priors: Vec<f64>,
    records: Vec<Record>,
    history: FxHashMap<Key, EditHistory>,
    /// Counts the texts that have been the best.
    serial: usize,
    idle_polish: usize,
    pub tier: Tier,
    /// The logarithm of a factor on all odds. It grows while tries succeed more often than expected.
    boldness: f64,
    pub trail: Trail,
    /// Whether doomed edits get their turn, since nothing else is left to try on this text.
    pub is_last_resort: bool,
    pub tried: FxHashSet<u64>,
    /// Tokens that an edit saves beyond its own patches, through what it orphans.
    pub orphaned: FxHashMap<Key, f64>,
}

impl Beliefs {
    pub fn new(passes: &[Pass]) -> Self {
        Beliefs {
            priors: passes.iter().map(|pass| pass.prior).collect(),
            records: vec![Record::default(); passes.len()],
            history: FxHashMap::default(),
            serial: 0,
            idle_polish: 0,
            tier: Tier::Coarse,
            boldness: 0.0,
            trail: Trail::default(),
            is_last_resort: false,
            tried: FxHashSet::default(),
            orphaned: FxHashMap::default(),
        }
    }

    /// The odds of a fresh edit of a pass that has `live` edits left. Successes count only up to
    /// that number: the last few edits of a long winning run are the ones that are needed.
    pub fn pass_odds(&self, pass: usize, live: usize) -> f64 {
        let (record, prior) =
            (self.records[pass], self.priors[pass].clamp(LEAST_PRIOR, MOST_PRIOR));
        (record.successes.min(2.0 * live as f64) + prior * PRIOR_WEIGHT)
            / (record.failures + (1.0 - prior) * PRIOR_WEIGHT)
    }

    /// The chance of an edit whose odds would be `odds` if it were fresh, on a text of `tokens`.
    /// `safety` is the chance that it spares what earlier losses point at.
    pub fn chance(&self, key: Key, odds: f64, safety: f64, tokens: usize) -> f64 {
        let fresh = if self.is_last_resort { odds } else { odds * safety };
        let odds = match self.history.get(&key) {
            None => fresh,
            Some(&EditHistory::Proven(batch)) => PROVEN * batch as f64,
            Some(EditHistory::Suspect(factor)) => fresh * factor,
            Some(EditHistory::Doomed { .. }) if self.is_last_resort => odds.min(1.0) * DOOMED,
            Some(&EditHistory::Doomed { tokens: then })
                if tokens as f64 > then as f64 * DOOM_EXPIRY =>
            {
                0.0
            }
            Some(EditHistory::Doomed { .. }) => fresh.min(1.0) * SECOND_CHANCE,
            Some(&EditHistory::Failed { serial, .. }) if serial == self.serial => 0.0,
            Some(&EditHistory::Failed { times, tokens: then, .. }) => {
                let change = 1.0 - tokens as f64 / then.max(1) as f64;
                let regained = (1.5 * change).min(1.0);
                odds.min(1.0) * SECOND_CHANCE * regained / f64::from(times * times)
            }
        };
        odds / (1.0 + odds)
    }

    /// Whether an edit has failed before, or would have. A rewrite that was put off still gets its
    /// try in the end, since what it puts in may stand for what it removes.
    pub fn has_failed(&self, key: Key, tier: Tier) -> bool {
        match self.history.get(&key) {
            Some(EditHistory::Failed { .. }) => true,
            Some(EditHistory::Doomed { .. }) => tier == Tier::Coarse || !self.is_last_resort,
            _ => false,
        }
    }

    /// Starts the last resort, which revives the edits that have only ever failed in batches.
    pub fn start_last_resort(&mut self) {
        self.is_last_resort = true;
        for history in self.history.values_mut() {
            if let EditHistory::Suspect(factor) = history {
                *factor = factor.max(DOOMED);
            }
        }
    }

    pub fn is_fresh(&self, key: Key) -> bool {
        !self.history.contains_key(&key)
    }

    pub fn is_proven(&self, key: Key) -> bool {
        matches!(self.history.get(&key), Some(EditHistory::Proven(_)))
    }

    pub fn boldness(&self) -> f64 {
        self.boldness.exp()
    }

    pub fn polish_is_spent(&self) -> bool {
        self.idle_polish >= POLISH_PATIENCE
    }

    pub fn learn(&mut self, plan: &Plan, lesson: Lesson) {
        if lesson == Lesson::Doomed {
            return self.put_off(plan);
        }
        self.tried.insert(plan.fingerprint);
        self.tier = self.tier.max(plan.tier);
        let surprise = f64::from(lesson != Lesson::Lost) - plan.chance;
        self.boldness =
            (self.boldness + BOLDNESS_STEP * surprise).clamp(LEAST_BOLDNESS, MOST_BOLDNESS);
        let mut passes: Vec<usize> = plan.members.iter().map(|member| member.pass).collect();
        passes.sort_unstable();
        passes.dedup();
        for pass in passes {
            self.records[pass].successes *= RETENTION;
            self.records[pass].failures *= RETENTION;
        }
        if lesson != Lesson::Lost {
            self.idle_polish = 0;
            // It may lose to another success, and then has to be tried again on top of that.
            self.tried.remove(&plan.fingerprint);
            for member in &plan.members {
                self.records[member.pass].successes += 1.0;
            }
            return;
        }
        if plan.tier != Tier::Polish {
            self.trail.add(plan.removed.clone(), plan.patched.clone(), plan.lead_pass());
        }
        self.idle_polish += usize::from(plan.tier == Tier::Polish);
        let doubt: f64 = plan.members.iter().map(|member| 1.0 - member.chance).sum();
        for member in &plan.members {
            if !matches!(self.history.get(&member.key), Some(EditHistory::Failed { .. })) {
                self.records[member.pass].failures += (1.0 - member.chance) / doubt;
            }
        }
        self.blame(plan);
    }

    fn put_off(&mut self, plan: &Plan) {
        match plan.members[..] {
            [only] if !matches!(self.history.get(&only.key), Some(EditHistory::Failed { .. })) => {
                self.history.insert(only.key, EditHistory::Doomed { tokens: plan.tokens });
            }
            _ => self.blame(plan),
        }
    }

    /// Lowers the chances of a failed plan's edits. At least one of them was at fault, so by
    /// Bayes' rule each one's risk is divided by the risk of the whole.
    pub fn blame(&mut self, plan: &Plan) {
        for member in &plan.members {
            let risk = (1.0 - member.chance) / (1.0 - plan.chance);
            let factor = (1.0 - risk) / risk * (1.0 - member.chance) / member.chance;
            let failed =
                |times| EditHistory::Failed { times, serial: self.serial, tokens: plan.tokens };
            let history = match self.history.get(&member.key) {
                Some(&EditHistory::Failed { times, .. }) => failed(times + 1),
                _ if plan.members.len() == 1 => failed(1),
                // A floor keeps every edit alive until it has failed alone.
                Some(EditHistory::Suspect(old)) => EditHistory::Suspect((old * factor).max(1e-3)),
                Some(EditHistory::Proven(_) | EditHistory::Doomed { .. }) | None => {
                    EditHistory::Suspect(factor.max(1e-3))
                }
            };
            self.history.insert(member.key, history);
        }
    }

    /// Notes the edits of all the successes in a round, which are likely to work together too.
    pub fn prove(&mut self, keys: &[Key]) {
        self.history.extend(keys.iter().map(|&key| (key, EditHistory::Proven(keys.len()))));
    }

    /// Notes that a plan's result is the new best. Its keys may now name other edits.
    pub fn forget(&mut self, plan: &Plan) {
        self.serial += 1;
        for member in &plan.members {
            self.history.remove(&member.key);
            self.orphaned.remove(&member.key);
        }
    }
}
