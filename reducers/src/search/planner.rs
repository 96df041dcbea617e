//! Chooses the tries of the next round: the batches of edits that are expected to save the most
//! tokens for what they cost.
//!
//! A planner is a value, and its next state depends only on which tries keep the failure. So a
//! copy can be told a guess, and plan ahead of the answers.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::Options;
use super::beliefs::{Beliefs, Key, Lesson};
use super::candidate::{Base, Best, Candidate, Policy};
use super::reach::Dependencies;
use super::trail::{Marks, Removed, RiskMap};
use crate::edit::{Edit, Piece, Span, fingerprint};
use crate::language::{Language, Pass, Size, Tier};

/// Up to this many tokens, fine edits compete with coarse ones from the start.
const FINE_LIMIT: usize = 2500;
/// The polish runs only up to this many tokens.
const POLISH_LIMIT: usize = 300;
/// The edits of one pass may cover the text so many times, and further large ones wait until it has
/// shrunk. Otherwise brackets that nest thousands deep take quadratic time.
const MOST_WEIGHINGS: usize = 100;
/// A shorter text counts as this many bytes for `MOST_WEIGHINGS`, so that it loses no edit.
const SMALL_TEXT: usize = 20_000;
/// The steps that the edits of one pass share to find their orphans, which bounds the time taken.
const SHARED_REACH_STEPS: usize = 1 << 20;
/// The steps that each edit gets however many there are, so that it finds its nearest orphans.
const LEAST_REACH_STEPS: usize = 32;
/// Up to this many tokens, each new edit is applied once to learn what it orphans.
const MEASURE_LIMIT: usize = 160;
/// The gain, in tokens, of an edit that saves none but makes the text plainer.
const PLAINER: f64 = 0.6;
/// An edit with less chance than this is not worth a try.
const LEAST_CHANCE: f64 = 0.0015;
/// An edit that has failed before is tried again only if it is expected to save this many tokens,
/// unless size comes before all else.
const LEAST_RETRY_GAIN: f64 = 0.2;
/// The lower bar for such a retry once nothing else is left, when it delays no better try.
const LEAST_LAST_RESORT_GAIN: f64 = 0.05;
/// The least share of a deletion's odds that earlier losses leave. It is low, since deleting what a
/// loss points at nearly always loses the failure again.
const LEAST_DELETION_SAFETY: f64 = 0.03;
/// The least share of a rewrite's odds. It is higher, since the new code may stand for the old.
const LEAST_REWRITE_SAFETY: f64 = 0.3;
/// The most tries in a round.
const WIDTH: usize = 2;
/// A plan that is independent of those in a round joins them if it has this share of the best value.
const PARTNER_SHARE: f64 = 0.2;
/// A plan with this chance gets a round to itself, so that the next one builds on it.
const SURE: f64 = 0.7;
/// Starting a compiler costs about as much as compiling this many tokens.
const START_UP_TOKENS: f64 = 4000.0;
/// A candidate that repeats this share of an earlier loss is put off until nothing else is left.
const DOOM_SHARE: f64 = 0.8;

/// A pass is set aside until the others are spent, once its plans that came to no try have had so
/// many tokens parsed and edits ranked. Otherwise a pass whose edits are all refused takes quadratic time.
const MOST_WASTE: usize = 200_000;
/// One plan adds at most this much to that waste, so that a pass gets a few on any text.
const MOST_WASTE_OF_A_PLAN: usize = MOST_WASTE / 4;

struct Choice {
    edit: Edit,
    /// The byte offset, in the original text, of the edit's anchor.
    origin: usize,
    key: Key,
    gain: f64,
    /// The chance that the edit spares what earlier losses point at.
    safety: f64,
    /// Whether the edit must be tried alone: it might grow the text, which a batch would hide.
    alone: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Member {
    choice: usize,
    pub pass: usize,
    pub key: Key,
    pub chance: f64,
    /// Whether the edit has neither failed nor succeeded before.
    pub is_fresh: bool,
}

#[derive(Clone)]
pub(super) struct Plan {
    pub members: Vec<Member>,
    pub chance: f64,
    pub tier: Tier,
    /// The size of the text that it edits.
    pub tokens: usize,
    pub fingerprint: u64,
    /// What the plan's candidate lacks, and the part of that which its edits patch themselves.
    pub removed: Removed,
    pub patched: Removed,
}

impl Plan {
    pub fn lead_pass(&self) -> usize {
        self.members[0].pass
    }
}

pub(super) struct Try {
    pub plan: Arc<Plan>,
    pub candidate: Candidate,
}

/// What stays the same throughout a search.
pub(super) struct Rules<'a> {
    pub language: &'a dyn Language,
    pub passes: Vec<Pass>,
    pub policy: Policy,
    pub options: Options,
    /// Only the best so many edits of a pass are kept in memory, until they are spent.
    pub room: usize,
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

/// What the tries of a round have changed so far.
#[derive(Default)]
struct Touched {
    patched: Claimed,
    removed: Vec<Removed>,
}

impl Touched {
    /// Whether an edit changes only what every try leaves alone, orphans included.
    fn spares(&self, choice: &Choice) -> bool {
        !self.patched.overlaps(&choice.edit)
            && self.removed.iter().all(|removed| !removed.contains(choice.origin))
    }
}

/// Plans the tries of one text. Each plan assumes that all before it failed.
#[derive(Clone)]
pub(super) struct Planner<'a> {
    pub rules: &'a Rules<'a>,
    pub base: Arc<Base<'a>>,
    /// The beliefs as they were before the first plan.
    pub first_beliefs: Arc<Beliefs>,
    beliefs: Beliefs,
    /// The edits of each pass, once its tier is open.
    choices: Vec<Arc<Vec<Choice>>>,
    /// How many edits of a pass are kept, and whether that has left any out.
    room: usize,
    has_left_out: bool,
    /// The waste of each pass on this text, as `MOST_WASTE` counts it.
    waste: Vec<usize>,
    open: Tier,
    marks: Arc<Marks>,
    dependencies: Arc<Dependencies>,
    /// The plans so far, each with the lesson that is assumed of it.
    pub plans: Vec<(Arc<Plan>, Lesson)>,
    /// How many tries all texts so far have had.
    pub tries: usize,
}

impl<'a> Planner<'a> {
    pub fn new(rules: &'a Rules<'a>, best: Best, beliefs: Beliefs, tries: usize) -> Self {
        let tokens = best.standing.size.tokens;
        let open = beliefs.tier.max(if tokens <= FINE_LIMIT { Tier::Fine } else { Tier::Coarse });
        let base = Base::new(rules.language, best, rules.policy);
        let (text, definitions) = (base.document().text(), base.reading().definitions());
        let mut planner = Planner {
            rules,
            marks: Arc::new(Marks::of(base.document())),
            dependencies: Arc::new(Dependencies::new(rules.language, text, definitions)),
            base: Arc::new(base),
            first_beliefs: Arc::new(Beliefs::new(&[])),
            beliefs,
            choices: vec![Arc::default(); rules.passes.len()],
            room: rules.room,
            has_left_out: false,
            waste: vec![0; rules.passes.len()],
            open,
            plans: Vec::new(),
            tries,
        };
        planner.gather_tiers(Tier::Coarse..=open, tokens <= MEASURE_LIMIT);
        planner.first_beliefs = Arc::new(planner.beliefs.clone());
        planner
    }

    fn choice(&self, member: &Member) -> &Choice {
        &self.choices[member.pass][member.choice]
    }

    pub fn next_round(&mut self, cancel: &AtomicBool) -> Vec<Try> {
        // Losses count only from here on, so none of this round's own is taken for granted.
        self.beliefs.trail.narrow(&self.marks);
        let max_tries = self.rules.options.max_tries;
        let budget = max_tries.map_or(usize::MAX, |max| max.saturating_sub(self.tries));
        let (mut tries, mut touched) = (Vec::<Try>::new(), Touched::default());
        while tries.len() < budget.min(WIDTH)
            && tries.first().is_none_or(|first| first.plan.chance < SURE)
            && !cancel.load(Ordering::Relaxed)
        {
            let ranked = self.rank();
            let Some((value, best)) = self.batch(&ranked, &Touched::default()) else {
                if tries.is_empty() && self.widen() {
                    continue;
                }
                break;
            };
            let partner = (!tries.is_empty()).then(|| self.batch(&ranked, &touched)).flatten();
            let plan = match partner {
                Some((its_value, partner)) if its_value >= value * PARTNER_SHARE => partner,
                _ if tries.is_empty() => best,
                _ => break,
            };
            let (pass, mut work) = (plan.lead_pass(), ranked.len());
            let Some(next) = self.prepare(plan, &mut work) else {
                self.waste[pass] += work.min(MOST_WASTE_OF_A_PLAN);
                continue;
            };
            for member in &next.plan.members {
                touched.patched.claim(&self.choice(member).edit);
            }
            touched.removed.push(next.plan.removed.clone());
            tries.push(next);
        }
        tries
    }

    fn build(&self, members: &[Member]) -> (Candidate, Removed) {
        let patches = members.iter().flat_map(|member| &self.choice(member).edit.patches);
        let candidate = self.base.build(patches, self.rules.passes[members[0].pass].takes_orphans);
        let removed = self.marks.missing_from(&candidate.document);
        (candidate, removed)
    }

    fn is_doomed(&self, members: &[Member], removed: &Removed) -> bool {
        let lead = members[0].pass;
        let rewriting = (self.rules.passes[lead].tier != Tier::Coarse).then_some(lead);
        !self.beliefs.is_last_resort
            && !matches!(members, [only] if self.beliefs.is_proven(only.key))
            && self.beliefs.trail.repeated(&self.marks, removed, rewriting) >= DOOM_SHARE
    }

    fn put_off(&mut self, plan: Plan) {
        self.beliefs.learn(&plan, Lesson::Doomed);
        self.plans.push((Arc::new(plan), Lesson::Doomed));
    }

    /// Builds a plan's candidate, and takes it to fail. `None` if it is not worth a try. The tokens
    /// that this parses are added to `work`.
    fn prepare(&mut self, mut plan: Plan, work: &mut usize) -> Option<Try> {
        let is_doomed = |member: &&Member| {
            let steps = if self.rules.passes[member.pass].takes_orphans {
                SHARED_REACH_STEPS / plan.members.len()
            } else {
                0
            };
            let reach = self.dependencies.reach(&self.choice(member).edit, steps);
            self.is_doomed(&[**member], &Removed::of(self.base.document(), &reach.spans))
        };
        let doomed: Vec<Member> = plan.members.iter().filter(is_doomed).copied().collect();
        if !doomed.is_empty() {
            let blank = Plan { members: Vec::new(), ..plan };
            doomed.into_iter().for_each(|member| {
                self.put_off(Plan { members: vec![member], chance: member.chance, ..blank.clone() })
            });
            return None;
        }
        let (candidate, removed) = self.build(&plan.members);
        *work += plan.tokens;
        if self.is_doomed(&plan.members, &removed) {
            self.put_off(plan);
            return None;
        }
        (plan.fingerprint, plan.removed) = (candidate.fingerprint(), removed);
        if self.beliefs.tried.contains(&plan.fingerprint) || !self.base.is_worth_a_try(&candidate) {
            self.beliefs.blame(&plan);
            return None;
        }
        let edits = plan.members.iter().map(|member| &self.choice(member).edit);
        plan.patched = self.marks.patched(&plan.removed, self.base.document(), edits);
        self.beliefs.learn(&plan, Lesson::Lost);
        let plan = Arc::new(plan);
        self.plans.push((plan.clone(), Lesson::Lost));
        self.tries += 1;
        Some(Try { plan, candidate })
    }

    /// Whether the polish may run. Its edits ignore the grammar, so they hardly ever leave a valid
    /// text, unless ours is not the compiler's grammar.
    fn may_polish(&self) -> bool {
        self.base.standing.size.tokens <= POLISH_LIMIT
            && (self.rules.policy != Policy::Valid || !self.base.reading().is_well_formed())
    }

    /// Brings in edits that were held back so far. False if there are none.
    fn widen(&mut self) -> bool {
        let has_set_aside = self.waste.iter().any(|&waste| waste >= MOST_WASTE);
        if has_set_aside && self.open != Tier::Coarse {
            self.waste.fill(0);
            return true;
        }
        if !has_set_aside && std::mem::take(&mut self.has_left_out) {
            self.room *= 4;
            self.gather_tiers(Tier::Coarse..=self.open, false);
            return true;
        }
        if self.open != Tier::Coarse && !self.beliefs.is_last_resort {
            self.beliefs.start_last_resort();
            return true;
        }
        self.open = match self.open {
            Tier::Coarse => Tier::Fine,
            Tier::Fine if self.may_polish() => Tier::Polish,
            Tier::Fine | Tier::Polish => return false,
        };
        self.gather_tiers(self.open..=self.open, false);
        true
    }

    fn gather_tiers(&mut self, tiers: RangeInclusive<Tier>, measure: bool) {
        let marks = self.marks.clone();
        let risk_map = self.beliefs.trail.risk_map(&marks);
        for pass in 0..self.rules.passes.len() {
            if tiers.contains(&self.rules.passes[pass].tier) {
                self.gather(pass, risk_map.as_ref(), measure);
            }
        }
    }

    fn gather(&mut self, pass: usize, risk_map: Option<&RiskMap<'_>>, measure: bool) {
        let base = &self.base;
        let Pass { takes_orphans, tier, .. } = self.rules.passes[pass];
        let least_safety =
            if tier == Tier::Coarse { LEAST_DELETION_SAFETY } else { LEAST_REWRITE_SAFETY };
        let mut bytes_left = MOST_WEIGHINGS * base.document().text().len().max(SMALL_TEXT);
        let mut choices = Vec::new();
        let edits = base.reading().propose(pass);
        let steps = if takes_orphans {
            (SHARED_REACH_STEPS / edits.len().max(1)).max(LEAST_REACH_STEPS)
        } else {
            0
        };
        for edit in edits {
            let bytes: usize = edit.patches.iter().map(|patch| patch.span.len()).sum();
            let Some(rest) = bytes_left.checked_sub(bytes) else { continue };
            bytes_left = rest;
            let origin = base.document().origin(edit.anchor);
            let key = fingerprint((pass, origin, edit.variant));
            let (removed, added) = self.weigh(&edit);
            let direct = removed.tokens as f64 - added.tokens as f64;
            if measure && takes_orphans && !self.beliefs.orphaned.contains_key(&key) {
                let after = base.build(&edit.patches, true).size.tokens;
                let saved = base.standing.size.tokens as f64 - after as f64;
                self.beliefs.orphaned.insert(key, saved - direct);
            }
            let reach = self.dependencies.reach(&edit, steps);
            let measured = self.beliefs.orphaned.get(&key).copied();
            let gain = direct + measured.unwrap_or(reach.orphaned_tokens as f64);
            let alone = added >= removed && gain <= 0.0;
            if takes_orphans || !alone {
                let risk =
                    risk_map.map_or(0.0, |risk_map| risk_map.risk(base.document(), &reach.spans));
                let safety = (1.0 - risk).max(least_safety);
                choices.push(Choice { edit, origin, key, safety, gain: gain.max(PLAINER), alone });
            }
            if choices.len() >= 2 * self.room {
                let tokens = base.standing.size.tokens;
                let value = |choice: &Choice| {
                    choice.gain
                        * self.beliefs.chance(choice.key, choice.edit.odds, choice.safety, tokens)
                };
                choices.select_nth_unstable_by(self.room, |a, b| value(b).total_cmp(&value(a)));
                choices.truncate(self.room);
                self.has_left_out = true;
            }
        }
        choices.shrink_to_fit();
        self.choices[pass] = Arc::new(choices);
    }

    /// The sizes of what an edit takes out and what it puts in.
    fn weigh(&self, edit: &Edit) -> (Size, Size) {
        let text = |span: &Span| &self.base.document().text()[span.clone()];
        let add = |sum: &mut Size, text: &str| {
            let size = self.base.language().size(text);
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

    /// The tokens saved, for each token that it costs to compile what is left.
    fn worth(&self, gain: f64) -> f64 {
        let left = (self.base.standing.size.tokens as f64 - gain).max(0.0);
        gain / (START_UP_TOKENS + left)
    }

    /// Every edit still worth a try, with its expected worth, best first.
    fn rank(&self) -> Vec<(f64, Member)> {
        let tokens = self.base.standing.size.tokens;
        let least_retry_gain =
            if self.beliefs.is_last_resort { LEAST_LAST_RESORT_GAIN } else { LEAST_RETRY_GAIN };
        let mut ranked = Vec::new();
        for (pass, choices) in self.choices.iter().enumerate() {
            if self.waste[pass] >= MOST_WASTE
                || self.rules.passes[pass].tier == Tier::Polish && self.beliefs.polish_is_spent()
            {
                continue;
            }
            let boldness = if self.rules.passes[pass].tier == Tier::Polish {
                1.0
            } else {
                self.beliefs.boldness()
            };
            let pass_odds = boldness * self.beliefs.pass_odds(pass, choices.len());
            for (index, choice) in choices.iter().enumerate() {
                // The more of the text an edit takes, the likelier that it takes the trigger.
                let left = (1.0 - choice.gain / (tokens + 1) as f64).max(0.1);
                let odds = pass_odds * choice.edit.odds * left;
                let chance =
                    self.beliefs.chance(choice.key, odds, choice.safety, tokens).min(0.9999);
                let is_long_shot = || {
                    self.rules.policy != Policy::Smallest
                        && chance * choice.gain < least_retry_gain
                        && self.beliefs.has_failed(choice.key, self.rules.passes[pass].tier)
                };
                if chance >= LEAST_CHANCE && !is_long_shot() {
                    let member =
                        Member { choice: index, pass, key: choice.key, chance, is_fresh: false };
                    ranked.push((chance * self.worth(choice.gain), member));
                }
            }
        }
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        ranked
    }

    /// Takes edits in order for as long as each raises the batch's expected worth.
    fn batch(&self, ranked: &[(f64, Member)], touched: &Touched) -> Option<(f64, Plan)> {
        let passes = &self.rules.passes;
        let (mut members, mut claimed) = (Vec::<Member>::new(), Claimed::default());
        let (mut gain, mut chance) = (0.0, 1.0);
        for (_, member) in ranked {
            let choice = self.choice(member);
            let fits = members.first().is_none_or(|lead| {
                !choice.alone
                    && self.worth(gain + choice.gain) * member.chance > self.worth(gain)
                    && passes[lead.pass].takes_orphans == passes[member.pass].takes_orphans
            });
            if !fits || claimed.overlaps(&choice.edit) || !touched.spares(choice) {
                continue;
            }
            claimed.claim(&choice.edit);
            members.push(Member { is_fresh: self.beliefs.is_fresh(member.key), ..*member });
            gain += choice.gain;
            chance *= member.chance;
            if choice.alone {
                break;
            }
        }
        let plan = Plan {
            tier: passes[members.first()?.pass].tier,
            members,
            chance,
            tokens: self.base.standing.size.tokens,
            fingerprint: 0,
            removed: Removed::default(),
            patched: Removed::default(),
        };
        Some((self.worth(gain) * chance, plan))
    }
}
