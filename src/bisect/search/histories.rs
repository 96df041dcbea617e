//! Seeded histories with a known culprit, for the simulation and for the benchmark against git.

use std::ops::Range;

/// The share of runs on which the bug shows.
pub const FAILURE_RATE: f64 = 0.7;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Health {
    Sound,
    Buggy,
    Unbuildable,
    /// An unrelated crash, which comes before the bug can show.
    CrashesOtherwise,
}

/// Commit 0 is the good end and the last is the bad one. Both can be tested.
pub struct History {
    pub parents: Vec<Vec<usize>>,
    pub states: Vec<Health>,
    pub culprit: usize,
}

impl History {
    pub fn random(seed: u64, commits: Range<usize>) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let size = random.usize(commits);
        let merge_rate = [0.02, 0.1, 0.3][random.usize(..3)];
        let mut parents = vec![vec![]];
        let mut trunk = vec![0];
        while parents.len() < size {
            let mut next = vec![trunk[trunk.len() - 1]];
            if random.f64() < merge_rate {
                let mut tip = trunk[random.usize(trunk.len().saturating_sub(12)..trunk.len())];
                for _ in 0..random.usize(1..=8) {
                    parents.push(vec![tip]);
                    tip = parents.len() - 1;
                }
                next.push(tip);
            }
            trunk.push(parents.len());
            parents.push(next);
        }

        let last = parents.len() - 1;
        let culprit = random.usize(1..=last);
        let states = vec![Health::Sound; last + 1];
        let mut history = History { parents, states, culprit };
        history.spoil(culprit, None, Health::Buggy);
        for state in [Health::CrashesOtherwise, Health::Unbuildable] {
            for _ in 0..random.usize(1..=3) {
                let start = random.usize(1..last);
                let holders = history.containing(start);
                let soonest = (start + random.usize(1..=1 + last / 8)).min(last);
                let mended = (soonest..=last).find(|&at| holders[at]);
                history.spoil(start, mended, state);
            }
        }
        history
    }

    fn containing(&self, commit: usize) -> Vec<bool> {
        let mut holds = Vec::new();
        for (at, parents) in self.parents.iter().enumerate() {
            holds.push(at == commit || parents.iter().any(|&parent| holds[parent]));
        }
        holds
    }

    /// As in a real history, a fault reaches whatever contains its commit and not its mending.
    fn spoil(&mut self, start: usize, mended: Option<usize>, state: Health) {
        let (faulty, mended) = (self.containing(start), mended.map(|at| self.containing(at)));
        for (at, slot) in self.states.iter_mut().enumerate() {
            if faulty[at] && !mended.as_ref().is_some_and(|mended| mended[at]) {
                *slot = state;
            }
        }
    }

    /// Whether the culprit and its parents can all be tested.
    pub fn decidable(&self) -> bool {
        self.states[self.culprit] == Health::Buggy
            && self.parents[self.culprit].iter().all(|&at| self.states[at] == Health::Sound)
    }
}
