//! The latest plain runs, so that two steps of a job which ask the same question share one run.

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Mutex, MutexGuard};

use crate::judge::Tried;
use crate::run::Candidate;

/// Each holds its output files, which can be large.
const CAPACITY: usize = 16;

#[derive(Default)]
pub(super) struct Memory(Mutex<VecDeque<(u64, Tried)>>);

impl Memory {
    pub(super) fn keep(&self, candidate: &Candidate, tried: &Tried) {
        let (key, mut runs) = (key(candidate), self.lock());
        runs.truncate(CAPACITY - 1);
        runs.push_front((key, tried.clone()));
    }

    /// A failure is proof for good. Anything else may be luck, so it answers only once.
    pub(super) fn recall(&self, candidate: &Candidate) -> Option<Tried> {
        let (key, mut runs) = (key(candidate), self.lock());
        let at = runs.iter().position(|(known, _)| *known == key)?;
        match runs[at].1.verdict.reproduces() {
            true => Some(runs[at].1.clone()),
            false => runs.remove(at).map(|(_, tried)| tried),
        }
    }

    fn lock(&self) -> MutexGuard<'_, VecDeque<(u64, Tried)>> {
        self.0.lock().expect("no holder panics")
    }
}

fn key(candidate: &Candidate) -> u64 {
    let mut hasher = DefaultHasher::new();
    (candidate.command, candidate.files).hash(&mut hasher);
    hasher.finish()
}
