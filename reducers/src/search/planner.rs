//! Chooses the next try: the batch of edits with the most tokens expected to be saved.
//!
//! Each plan assumes that all before it failed. So the sequence of plans over one text is fixed,
//! and any number of them can run ahead of their answers.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::beliefs::{Beliefs, Key, Lesson};
use super::candidate::{Base, Candidate};
use crate::edit::{Edit, Piece, Span, fingerprint};
use crate::language::{Pass, Size, Tier};

/// Up to this many tokens, fine edits compete with coarse ones from the start.
const FINE_LIMIT: usize = 2500;
/// The polish runs only up to this many tokens.
const POLISH_LIMIT: usize = 300;
/// The edits of one pass may cover the text so many times, and further large ones wait until it has
/// shrunk. Otherwise brackets that nest thousands deep take quadratic time.
const MOST_WEIGHINGS: usize = 100;
/// A shorter text counts as this long there, so that it loses no edit.
const SMALL_TEXT: usize = 20_000;
/// Up to this many tokens, each new edit is applied once to learn what it orphans.
const MEASURE_LIMIT: usize = 160;
/// What an edit is worth that saves no token but makes the text plainer.
const PLAINER: f64 = 0.6;
/// An edit with less chance than this is not worth a try.
const LEAST_CHANCE: f64 = 0.0015;
/// Only this many plans over one text may be repaired: later ones are long shots already.
const REPAIRABLE_PLANS: usize = 12;
/// A plan that can join its predecessor's success is chosen if it has this share of the best value.
const PARTNER_SHARE: f64 = 0.2;

struct Choice {
    edit: Edit,
    pass: usize,
    key: Key,
    gain: f64,
    /// It might grow the text, which a batch would hide.
    alone: bool,
    spent: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Member {
    choice: usize,
    pub pass: usize,
    pub key: Key,
    pub chance: f64,
}

pub(super) struct Plan {
    pub members: Vec<Member>,
    pub chance: f64,
    pub tier: Tier,
    /// The size of the text that it edits.
    pub tokens: usize,
    pub fingerprint: u64,
    /// It touches nothing that the plan before it touches, so both can succeed together.
    pub is_partner: bool,
    pub may_repair: bool,
}

impl Plan {
    pub fn lead_pass(&self) -> usize {
        self.members[0].pass
    }
}

/// Disjoint spans, by start.
#[derive(Clone, Default)]
struct Claimed(BTreeMap<usize, usize>);

impl Claimed {
    fn overlaps(&self, edit: &Edit) -> bool {
        edit.patches.iter().any(|patch| {
            let before = self.0.range(..patch.span.end.max(patch.span.start + 1)).next_back();
            before.is_some_and(|(_, &end)| end > patch.span.start)
        })
    }

    fn claim(&mut self, edit: &Edit) {
        for patch in &edit.patches {
            let end = self.0.entry(patch.span.start).or_default();
            *end = (*end).max(patch.span.end).max(patch.span.start + 1);
        }
    }
}

pub(super) struct Planner<'a> {
    base: &'a Base<'a>,
    passes: &'a [Pass],
    beliefs: Beliefs,
    choices: Vec<Choice>,
    /// How many edits each pass has proposed, once its tier is open.
    live: Vec<usize>,
    open: Tier,
    previous: Claimed,
    planned: usize,
    budget: usize,
    time_spent: Duration,
}

impl<'a> Planner<'a> {
    pub fn new(base: &'a Base<'a>, passes: &'a [Pass], beliefs: Beliefs, budget: usize) -> Self {
        let is_small = base.standing.size.tokens <= FINE_LIMIT;
        let open = beliefs.tier.max(if is_small { Tier::Fine } else { Tier::Coarse });
        let mut planner = Planner {
            base,
            passes,
            beliefs,
            choices: Vec::new(),
            live: vec![0; passes.len()],
            open,
            previous: Claimed::default(),
            planned: 0,
            budget,
            time_spent: Duration::ZERO,
        };
        for pass in (0..passes.len()).filter(|&pass| passes[pass].tier <= open) {
            planner.gather(pass, base.standing.size.tokens <= MEASURE_LIMIT);
        }
        planner
    }

    pub fn time_spent(&self) -> Duration {
        self.time_spent
    }

    pub fn into_beliefs(self) -> Beliefs {
        self.beliefs
    }

    /// The next plan and its candidate, or `None` when nothing is left to try.
    pub fn next(&mut self) -> Option<(Plan, Candidate)> {
        let started = Instant::now();
        let next = (self.planned < self.budget).then(|| self.find()).flatten();
        self.time_spent += started.elapsed();
        next
    }

    fn find(&mut self) -> Option<(Plan, Candidate)> {
        loop {
            let Some(mut plan) = self.choose() else {
                self.open_next_tier()?;
                continue;
            };
            let edits = plan.members.iter().map(|member| &self.choices[member.choice].edit);
            let take_orphans = self.passes[plan.lead_pass()].takes_orphans;
            let candidate = self.base.build(edits.clone().flat_map(|it| &it.patches), take_orphans);
            plan.fingerprint = candidate.fingerprint();
            let is_new = !self.beliefs.tried.contains(&plan.fingerprint);
            let is_worth_a_try = is_new && self.base.is_worth_a_try(&candidate);
            if is_worth_a_try {
                self.previous = Claimed::default();
                edits.for_each(|edit| self.previous.claim(edit));
            }
            if let [only] = plan.members[..] {
                self.choices[only.choice].spent = true;
            }
            if !is_worth_a_try {
                self.beliefs.blame(&plan);
                continue;
            }
            plan.may_repair = self.planned < REPAIRABLE_PLANS
                && plan.tier != Tier::Polish
                && self.beliefs.repairs_pay();
            self.planned += 1;
            self.beliefs.learn(&plan, Lesson { kept: false, repaired: false });
            return Some((plan, candidate));
        }
    }

    fn open_next_tier(&mut self) -> Option<()> {
        self.open = match self.open {
            Tier::Coarse => Tier::Fine,
            Tier::Fine if self.base.standing.size.tokens <= POLISH_LIMIT => Tier::Polish,
            Tier::Fine | Tier::Polish => return None,
        };
        for pass in 0..self.passes.len() {
            if self.passes[pass].tier == self.open {
                // How far speculation gets depends on timing, so it must measure nothing.
                self.gather(pass, false);
            }
        }
        Some(())
    }

    fn gather(&mut self, pass: usize, measure: bool) {
        let base = self.base;
        let takes_orphans = self.passes[pass].takes_orphans;
        let mut bytes_left = MOST_WEIGHINGS * base.document.text().len().max(SMALL_TEXT);
        for edit in base.reading.propose(pass) {
            let bytes: usize = edit.patches.iter().map(|patch| patch.span.len()).sum();
            let Some(rest) = bytes_left.checked_sub(bytes) else { continue };
            bytes_left = rest;
            let key = fingerprint((pass, base.document.origin(edit.anchor), edit.variant));
            let (removed, added) = self.weigh(&edit);
            let direct = removed.tokens as f64 - added.tokens as f64;
            if measure && takes_orphans && !self.beliefs.orphaned.contains_key(&key) {
                let after = base.build(&edit.patches, true).size.tokens;
                let saved = base.standing.size.tokens as f64 - after as f64;
                self.beliefs.orphaned.insert(key, saved - direct);
            }
            let gain = direct + self.beliefs.orphaned.get(&key).copied().unwrap_or(0.0);
            let alone = added >= removed && gain <= 0.0;
            if alone && !takes_orphans {
                continue;
            }
            self.live[pass] += 1;
            let gain = gain.max(PLAINER);
            self.choices.push(Choice { edit, pass, key, gain, alone, spent: false });
        }
    }

    /// The sizes of what an edit takes out and what it puts in.
    fn weigh(&self, edit: &Edit) -> (Size, Size) {
        let text = |span: &Span| &self.base.document.text()[span.clone()];
        let add = |sum: &mut Size, text: &str| {
            let size = self.base.language.size(text);
            *sum = Size { tokens: sum.tokens + size.tokens, weight: sum.weight + size.weight };
        };
        let (mut removed, mut added) = (Size::default(), Size::default());
        for patch in &edit.patches {
            add(&mut removed, text(&patch.span));
            for piece in &patch.pieces {
                match piece {
                    Piece::New(new) => add(&mut added, new),
                    Piece::Copy(span) => add(&mut added, text(span)),
                }
            }
        }
        (removed, added)
    }

    fn choose(&self) -> Option<Plan> {
        let ranked = self.rank();
        let (value, best) = self.batch(&ranked, Claimed::default())?;
        let partner = (self.planned > 0).then(|| self.batch(&ranked, self.previous.clone()));
        Some(match partner.flatten() {
            Some((its_value, plan)) if its_value >= value * PARTNER_SHARE => {
                Plan { is_partner: true, ..plan }
            }
            _ => best,
        })
    }

    /// Every edit still worth a try, with its expected gain, best first.
    fn rank(&self) -> Vec<(f64, Member)> {
        let tokens = self.base.standing.size.tokens;
        let odds: Vec<f64> =
            self.live.iter().enumerate().map(|(i, &n)| self.beliefs.pass_odds(i, n)).collect();
        let polish_is_spent = self.beliefs.polish_is_spent();
        let mut ranked = Vec::new();
        for (index, choice) in self.choices.iter().enumerate() {
            if choice.spent || polish_is_spent && self.passes[choice.pass].tier == Tier::Polish {
                continue;
            }
            // The more of the text an edit takes, the likelier that it takes the trigger.
            let left = (1.0 - choice.gain / (tokens + 1) as f64).max(0.1);
            let odds = odds[choice.pass] * choice.edit.odds * left;
            let chance = self.beliefs.chance(choice.key, odds, tokens).min(0.9999);
            if chance >= LEAST_CHANCE {
                let member = Member { choice: index, pass: choice.pass, key: choice.key, chance };
                ranked.push((chance * choice.gain, member));
            }
        }
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        ranked
    }

    /// Takes edits in order for as long as each raises the batch's expected gain.
    fn batch(&self, ranked: &[(f64, Member)], mut claimed: Claimed) -> Option<(f64, Plan)> {
        let mut members: Vec<Member> = Vec::new();
        let (mut gain, mut chance) = (0.0, 1.0);
        for (_, member) in ranked {
            let choice = &self.choices[member.choice];
            let fits = members.first().is_none_or(|lead| {
                !choice.alone
                    && (gain + choice.gain) * member.chance > gain
                    && self.passes[lead.pass].takes_orphans
                        == self.passes[choice.pass].takes_orphans
            });
            if !fits || claimed.overlaps(&choice.edit) {
                continue;
            }
            claimed.claim(&choice.edit);
            members.push(*member);
            gain += choice.gain;
            chance *= member.chance;
            if choice.alone {
                break;
            }
        }
        let plan = Plan {
            tier: self.passes[members.first()?.pass].tier,
            members,
            chance,
            tokens: self.base.standing.size.tokens,
            fingerprint: 0,
            is_partner: false,
            may_repair: false,
        };
        Some((gain * chance, plan))
    }
}
