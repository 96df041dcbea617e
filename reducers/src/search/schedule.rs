//! Decides what the threads work on: the round whose turn it is, and then the rounds that are the
//! likeliest to follow, after a success as well as after a failure.
//!
//! These form a tree, with a branch for each guess at a round's outcomes. Answers cut off the wrong
//! guesses, and only the root ever changes the best text. So the result is that of a single thread.
//! Knows nothing of threads.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::candidate::Best;
use super::planner::Rules;
use super::round::{Outcome, Round, RoundStart, winner};
use super::{Event, Reduced, Stats, Stop, TesterError};

/// Work starts ahead of its turn if its chance to count, times the number of threads, reaches this.
const SPECULATION_THRESHOLD: f64 = 0.5;
/// No text with more tokens is parsed on a guess, since each parse takes a lot of memory.
const SPECULATION_LIMIT: usize = 100_000;
/// No search starts afresh from a text with more tokens.
const RESTART_LIMIT: usize = 1000;

type NodeId = usize;

/// A piece of work for a thread. Once `cancel` is set, its result is ignored.
pub(super) struct Job<'a> {
    pub node: NodeId,
    pub task: Task<'a>,
    pub cancel: Arc<AtomicBool>,
}

pub(super) enum Task<'a> {
    Plan(Box<RoundStart<'a>>),
    Try { round: Arc<Round<'a>>, index: usize, depth: usize },
}

pub(super) enum Done<'a> {
    Planned { round: Arc<Round<'a>>, time: Duration },
    Tried { index: usize, depth: usize, trial: Result<Trial, TesterError> },
}

/// A try that has been answered.
pub(super) struct Trial {
    pub outcome: Outcome,
    pub is_rejected: bool,
    /// The size of the text that was compiled.
    pub tokens: usize,
    pub time: Duration,
}

enum Slot {
    Waiting,
    Running,
    Answered(Result<Trial, TesterError>),
}

/// A round, and the guesses at its outcomes that have been followed up.
#[derive(Default)]
struct Node<'a> {
    /// `None` while it is being planned.
    round: Option<Arc<Round<'a>>>,
    slots: Vec<Slot>,
    children: Vec<(Vec<Outcome>, NodeId)>,
    cancel: Arc<AtomicBool>,
}

/// Work that has not started.
enum Opening {
    Try(usize),
    /// A guess at whether each of the round's tries keeps the failure.
    Guess(Vec<bool>),
}

fn agree(a: &Outcome, b: &Outcome) -> bool {
    let key = |outcome: &Outcome| outcome.kept.as_ref().map(|best| best.standing);
    key(a) == key(b)
}

impl Node<'_> {
    fn outcome(&self, index: usize) -> Option<&Outcome> {
        match &self.slots[index] {
            Slot::Answered(Ok(trial)) => Some(&trial.outcome),
            _ => None,
        }
    }

    /// Whether all the round's tries are answered, or all up to one that could not be.
    fn is_settled(&self) -> bool {
        let first_open = self.slots.iter().find(|slot| !matches!(slot, Slot::Answered(Ok(_))));
        matches!(first_open, None | Some(Slot::Answered(_)))
    }

    fn chance(&self, index: usize, is_kept: bool) -> f64 {
        let chance = match (&self.slots[index], &self.round) {
            (Slot::Answered(Ok(trial)), _) => f64::from(trial.outcome.kept.is_some()),
            (Slot::Waiting | Slot::Running, Some(round)) => round.tries[index].plan.chance,
            _ => return 0.0,
        };
        if is_kept { chance } else { 1.0 - chance }
    }

    /// The likeliest guess that starts with `guess`, has no child yet, and beats `floor`.
    fn best_guess(
        &self,
        guess: &mut Vec<bool>,
        chance: f64,
        floor: f64,
    ) -> Option<(f64, Vec<bool>)> {
        let index = guess.len();
        let Some(next) = self.round.as_ref()?.tries.get(index) else {
            let is_followed = |(outcomes, _): &(Vec<Outcome>, _)| {
                outcomes.iter().map(|outcome| outcome.kept.is_some()).eq(guess.iter().copied())
            };
            return (!self.children.iter().any(is_followed)).then(|| (chance, guess.clone()));
        };
        let mut best: Option<(f64, Vec<bool>)> = None;
        for is_kept in [false, true] {
            let chance = chance * self.chance(index, is_kept);
            let floor = best.as_ref().map_or(floor, |(chance, _)| *chance);
            if chance > floor && !(is_kept && next.candidate.size.tokens > SPECULATION_LIMIT) {
                guess.push(is_kept);
                best = self.best_guess(guess, chance, floor).or(best);
                guess.pop();
            }
        }
        best
    }
}

pub(super) struct Schedule<'a> {
    rules: &'a Rules<'a>,
    nodes: HashMap<NodeId, Node<'a>>,
    root: NodeId,
    last: NodeId,
    /// What the root is to be planned from, until a thread takes that up.
    unplanned: Option<RoundStart<'a>>,
    /// The longest chain of answered tries in which each started after the one before had ended.
    depth: usize,
    best: Best,
    /// The small texts that have been the best, the oldest first.
    milestones: Vec<Best>,
    stats: Stats,
}

impl<'a> Schedule<'a> {
    pub fn new(rules: &'a Rules<'a>, best: Best) -> Self {
        Schedule {
            rules,
            nodes: HashMap::from([(0, Node::default())]),
            root: 0,
            last: 0,
            unplanned: Some(RoundStart::first(rules, best.clone(), 0)),
            milestones: Vec::new(),
            depth: 0,
            best,
            stats: Stats::new(&rules.passes),
        }
    }

    fn node(&mut self, id: NodeId) -> &mut Node<'a> {
        self.nodes.get_mut(&id).expect("a node goes only with its parent's link to it")
    }

    fn add_node(&mut self) -> NodeId {
        self.last += 1;
        self.nodes.insert(self.last, Node::default());
        self.last
    }

    /// Whether the next job parses a large text. All jobs that still run are then cancelled ones,
    /// and hold the parse of the text before.
    pub fn needs_memory(&self) -> bool {
        matches!(self.unplanned, Some(RoundStart::Changed { .. }))
            && self.best.standing.size.tokens > SPECULATION_LIMIT
    }

    /// The work that is the likeliest to count, if that is worth a thread.
    pub fn next_job(&mut self) -> Option<Job<'a>> {
        let (node, task) = match self.unplanned.take() {
            Some(state) => (self.root, Task::Plan(Box::new(state))),
            None => match self.best_opening()? {
                (id, Opening::Try(index)) => {
                    self.node(id).slots[index] = Slot::Running;
                    let round = self.node(id).round.clone()?;
                    (id, Task::Try { round, index, depth: self.depth + 1 })
                }
                (id, Opening::Guess(guess)) => self.follow(id, &guess)?,
            },
        };
        Some(Job { node, task, cancel: self.node(node).cancel.clone() })
    }

    fn best_opening(&self) -> Option<(NodeId, Opening)> {
        let mut floor = SPECULATION_THRESHOLD / self.rules.options.jobs.max(1) as f64;
        let (mut best, mut pending) = (None, vec![(self.root, 1.0)]);
        while let Some((id, chance)) = pending.pop() {
            let node = &self.nodes[&id];
            if chance <= floor || node.slots.is_empty() {
                continue;
            }
            if let Some(index) = node.slots.iter().position(|slot| matches!(slot, Slot::Waiting)) {
                (floor, best) = (chance, Some((id, Opening::Try(index))));
            } else if let Some((chance, guess)) = node.best_guess(&mut Vec::new(), chance, floor) {
                (floor, best) = (chance, Some((id, Opening::Guess(guess))));
            }
            pending.extend(node.children.iter().map(|(outcomes, child)| {
                let chances = outcomes.iter().enumerate();
                let chances = chances.map(|(at, outcome)| node.chance(at, outcome.kept.is_some()));
                (*child, chance * chances.product::<f64>())
            }));
        }
        best
    }

    /// Adds the child that stands for a guess.
    fn follow(&mut self, id: NodeId, guess: &[bool]) -> Option<(NodeId, Task<'a>)> {
        let node = &self.nodes[&id];
        let round = node.round.as_ref()?;
        let outcome = |(index, &is_kept): (usize, &bool)| match node.outcome(index) {
            Some(known) => known.clone(),
            None => {
                Outcome { kept: is_kept.then(|| round.base().hope(&round.tries[index].candidate)) }
            }
        };
        let outcomes: Vec<Outcome> = guess.iter().enumerate().map(outcome).collect();
        let (state, child) = (round.conclude(&outcomes), self.add_node());
        self.node(id).children.push((outcomes, child));
        Some((child, Task::Plan(Box::new(state))))
    }

    pub fn receive(&mut self, id: NodeId, done: Done<'a>) {
        let Some(node) = self.nodes.get_mut(&id) else { return };
        match done {
            Done::Planned { round, time } => {
                node.slots = round.tries.iter().map(|_| Slot::Waiting).collect();
                node.round = Some(round);
                self.stats.own_time += time;
            }
            Done::Tried { index, depth, trial } => {
                self.depth = self.depth.max(depth);
                let is_wrong = |(outcomes, _): &mut (Vec<Outcome>, NodeId)| {
                    !trial.as_ref().is_ok_and(|trial| agree(&trial.outcome, &outcomes[index]))
                };
                let wrong: Vec<_> = node.children.extract_if(.., is_wrong).collect();
                node.slots[index] = Slot::Answered(trial);
                self.cut_off(wrong.into_iter().map(|(_, child)| child).collect());
            }
        }
    }

    fn cut_off(&mut self, mut pending: Vec<NodeId>) {
        while let Some(id) = pending.pop() {
            if let Some(node) = self.nodes.remove(&id) {
                node.cancel.store(true, Ordering::Relaxed);
                pending.extend(node.children.iter().map(|(_, child)| child));
            }
        }
    }

    /// Moves the root past each round that has all its answers. Says so if the search is over.
    pub fn advance(
        &mut self,
        watch: &mut dyn FnMut(Event<'_>),
    ) -> Result<Option<Stop>, TesterError> {
        loop {
            let is_spent = self.rules.options.max_tries.is_some_and(|max| self.stats.tries >= max);
            let root = &self.nodes[&self.root];
            match &root.round {
                _ if is_spent => return Ok(Some(Stop::Budget)),
                Some(round) if round.tries.is_empty() => return Ok(Some(Stop::NoProgress)),
                Some(_) if root.is_settled() => {}
                _ => return Ok(None),
            }
            let outcomes = self.report(watch)?;
            let old = self.nodes.remove(&self.root).unwrap_or_default();
            // Only the right guess is left.
            self.root = match old.children.first() {
                Some((_, child)) => *child,
                None => {
                    self.unplanned = old.round.map(|round| round.conclude(&outcomes));
                    self.add_node()
                }
            };
        }
    }

    /// Ends the search early, and keeps what the root has found so far.
    pub fn interrupt(&mut self, watch: &mut dyn FnMut(Event<'_>)) -> Stop {
        // The interrupt itself may be what a try has failed of.
        self.report(watch).ok();
        Stop::Interrupted
    }

    /// Counts the root's answers, and adopts the best of them.
    fn report(&mut self, watch: &mut dyn FnMut(Event<'_>)) -> Result<Vec<Outcome>, TesterError> {
        let root = self.node(self.root);
        let Some(round) = root.round.clone() else { return Ok(Vec::new()) };
        let (mut outcomes, mut passes) = (Vec::new(), Vec::new());
        for (slot, tried) in std::mem::take(&mut root.slots).into_iter().zip(&round.tries) {
            let Slot::Answered(trial) = slot else { continue };
            let (trial, pass) = (trial?, tried.plan.lead_pass());
            self.stats.count(&tried.plan, &trial);
            let (tries, size) = (self.stats.tries, self.best.standing.size);
            watch(Event::Tried { tries, pass: self.rules.passes[pass].name, size });
            outcomes.push(trial.outcome);
            passes.push(pass);
        }
        let improves = |(_, new): &(usize, &Best)| new.standing.beats(self.best.standing);
        if let Some((at, new)) = winner(outcomes.iter()).filter(improves) {
            let (old, size) = (std::mem::replace(&mut self.best, new.clone()), new.standing.size);
            self.stats.passes[passes[at]].tokens_saved += old.standing.size.tokens - size.tokens;
            let pass = self.rules.passes[passes[at]].name;
            watch(Event::Improved { before: &old.document, after: &new.document, pass, size });
            self.milestones
                .extend(Some(old).filter(|old| old.standing.size.tokens <= RESTART_LIMIT));
        }
        Ok(outcomes)
    }

    /// Starts afresh from the last text that had `factor` times the tokens of the best, or else the
    /// first small one. The best stays until it is beaten. False if there is no such text left.
    pub fn restart(&mut self, factor: usize) -> bool {
        let least = factor * self.best.standing.size.tokens;
        let index = self.milestones.iter().rposition(|old| old.standing.size.tokens >= least);
        let Some(start) = self.milestones.drain(index.unwrap_or(0)..).next() else { return false };
        self.unplanned = Some(RoundStart::first(self.rules, start, self.stats.tries));
        self.root = self.add_node();
        true
    }

    pub fn cancel_all(&mut self) {
        self.cut_off(vec![self.root]);
    }

    pub fn finish(self, stop: Stop) -> Reduced {
        Reduced {
            document: self.best.document,
            stop,
            stats: Stats { rounds: self.depth, ..self.stats },
        }
    }
}
