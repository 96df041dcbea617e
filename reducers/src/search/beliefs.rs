//! What the search has learned: how often each pass succeeds, and how each edit has fared.

use std::collections::{HashMap, HashSet};

use super::planner::Plan;
use crate::language::{Pass, Tier};

/// A pass's prior counts as this many observations.
const PRIOR_WEIGHT: f64 = 4.0;
/// Each try of a pass leaves this much of its record, since odds fall as the text shrinks.
const RETENTION: f64 = 0.93;
/// The odds that a batch which worked on one text works on its successor.
const PROVEN: f64 = 9.0;
/// The odds of an edit that failed, relative to a fresh one, once the text has changed a lot.
const SECOND_CHANCE: f64 = 0.3;
/// The share of those odds that it regains through any change, however small.
const LEAST_CHANGE: f64 = 0.1;
/// The polish ends after this many tries in a row that gained nothing.
const POLISH_PATIENCE: usize = 160;
/// Repairs stop once fewer than this share of them succeed.
const REPAIR_FLOOR: f64 = 0.15;

/// Names an edit across changes to the text around it.
pub(super) type Key = u64;

#[derive(Clone, Copy, Default)]
struct Record {
    successes: f64,
    failures: f64,
}

#[derive(Clone, Copy)]
enum Memory {
    /// It worked in a batch of so many, but another success was taken in its place.
    Proven(usize),
    /// It was in batches that failed, which scaled its odds by this.
    Suspect(f64),
    /// It failed alone, most recently on the text with this serial number and token count.
    Failed { times: u32, serial: usize, tokens: usize },
}

#[derive(Clone, Copy)]
pub(super) struct Lesson {
    pub kept: bool,
    pub repaired: bool,
}

#[derive(Clone)]
pub(super) struct Beliefs {
    priors: Vec<f64>,
    records: Vec<Record>,
    repairs: Record,
    memory: HashMap<Key, Memory>,
    /// Counts the texts that have been the best.
    serial: usize,
    idle_polish: usize,
    pub tier: Tier,
    pub tried: HashSet<u64>,
    /// Tokens that an edit saves beyond its own patches, through what it orphans.
    pub orphaned: HashMap<Key, f64>,
}

impl Beliefs {
    pub fn new(passes: &[Pass]) -> Self {
        Beliefs {
            priors: passes.iter().map(|pass| pass.prior).collect(),
            records: vec![Record::default(); passes.len()],
            repairs: Record::default(),
            memory: HashMap::new(),
            serial: 0,
            idle_polish: 0,
            tier: Tier::Coarse,
            tried: HashSet::new(),
            orphaned: HashMap::new(),
        }
    }

    /// The odds of a fresh edit of a pass that has `live` edits left. Successes count only up to
    /// that number: the last few edits of a long winning run are the ones that are needed.
    pub fn pass_odds(&self, pass: usize, live: usize) -> f64 {
        let (record, prior) = (self.records[pass], self.priors[pass].clamp(0.001, 0.999));
        (record.successes.min(2.0 * live as f64) + prior * PRIOR_WEIGHT)
            / (record.failures + (1.0 - prior) * PRIOR_WEIGHT)
    }

    /// The chance of an edit whose odds would be `odds` if it were fresh, on a text of `tokens`.
    pub fn chance(&self, key: Key, odds: f64, tokens: usize) -> f64 {
        let odds = match self.memory.get(&key) {
            None => odds,
            Some(&Memory::Proven(batch)) => PROVEN * batch as f64,
            Some(Memory::Suspect(factor)) => odds * factor,
            Some(&Memory::Failed { serial, .. }) if serial == self.serial => 0.0,
            Some(&Memory::Failed { times, tokens: then, .. }) => {
                let change = 1.0 - tokens as f64 / then.max(1) as f64;
                let regained = (LEAST_CHANGE + 1.5 * change).min(1.0);
                odds.min(1.0) * SECOND_CHANCE * regained / f64::from(times * times)
            }
        };
        odds / (1.0 + odds)
    }

    pub fn repairs_pay(&self) -> bool {
        let Record { successes, failures } = self.repairs;
        (successes + 1.0) / (successes + failures + 2.0) >= REPAIR_FLOOR
    }

    pub fn polish_is_spent(&self) -> bool {
        self.idle_polish >= POLISH_PATIENCE
    }

    pub fn learn(&mut self, plan: &Plan, lesson: Lesson) {
        self.tried.insert(plan.fingerprint);
        self.tier = self.tier.max(plan.tier);
        if lesson.repaired {
            let Record { successes, failures } = &mut self.repairs;
            *(if lesson.kept { successes } else { failures }) += 1.0;
        }
        let mut passes: Vec<usize> = plan.members.iter().map(|member| member.pass).collect();
        passes.sort_unstable();
        passes.dedup();
        for pass in passes {
            self.records[pass].successes *= RETENTION;
            self.records[pass].failures *= RETENTION;
        }
        if lesson.kept {
            self.idle_polish = 0;
            // It may lose to another success, and then has to be tried again on top of that.
            self.tried.remove(&plan.fingerprint);
            for member in &plan.members {
                self.records[member.pass].successes += 1.0;
                self.memory.insert(member.key, Memory::Proven(plan.members.len()));
            }
            return;
        }
        self.idle_polish += usize::from(plan.tier == Tier::Polish);
        let doubt: f64 = plan.members.iter().map(|member| 1.0 - member.chance).sum();
        for member in &plan.members {
            if !matches!(self.memory.get(&member.key), Some(Memory::Failed { .. })) {
                self.records[member.pass].failures += (1.0 - member.chance) / doubt;
            }
        }
        self.blame(plan);
    }

    /// Lowers the chances of a failed plan's edits. At least one of them was at fault, so by
    /// Bayes' rule each one's risk is divided by the risk of the whole.
    pub fn blame(&mut self, plan: &Plan) {
        for member in &plan.members {
            let risk = (1.0 - member.chance) / (1.0 - plan.chance);
            let factor = (1.0 - risk) / risk * (1.0 - member.chance) / member.chance;
            let failed = |times| Memory::Failed { times, serial: self.serial, tokens: plan.tokens };
            let memory = match self.memory.get(&member.key) {
                Some(&Memory::Failed { times, .. }) => failed(times + 1),
                _ if plan.members.len() == 1 => failed(1),
                // A floor keeps every edit alive until it has failed alone.
                Some(Memory::Suspect(old)) => Memory::Suspect((old * factor).max(1e-3)),
                Some(Memory::Proven(_)) | None => Memory::Suspect(factor.max(1e-3)),
            };
            self.memory.insert(member.key, memory);
        }
    }

    /// Notes that a plan's result is the new best. Its keys may now name other edits.
    pub fn forget(&mut self, plan: &Plan) {
        self.serial += 1;
        for member in &plan.members {
            self.memory.remove(&member.key);
            self.orphaned.remove(&member.key);
        }
    }

    /// Keeps what a planner measured before it began to speculate.
    pub fn adopt_measurements(&mut self, from: Beliefs) {
        self.orphaned = from.orphaned;
    }
}
