//! A problem's latest answers, so that two steps of a job which ask the same share one run.

use std::collections::VecDeque;
use std::sync::Mutex;

use oracles::context;
use oracles::run::Run;

use super::Tried;

/// How many answers are kept, besides one for each job. Each holds its output files, which can be large.
const CAPACITY: usize = 48;

#[derive(Clone, Copy, Hash)]
pub(super) enum Question {
    Verdict,
    /// A resident compiler's run is not taken for a plain one.
    Output {
        is_resident: bool,
    },
}

#[derive(Clone)]
pub(super) enum Cached {
    Verdict(Box<Tried>),
    Output(Box<Run>),
}

#[derive(Default)]
pub(super) struct Cache(Mutex<VecDeque<(u64, Cached)>>);

impl Cache {
    pub(super) fn keep(&self, key: Option<u64>, answer: Cached) {
        let mut answers = self.0.lock().expect("no holder panics");
        let Some(key) = key else { return };
        answers.retain(|(known, _)| *known != key);
        answers.truncate(CAPACITY + context().jobs());
        answers.push_front((key, answer));
    }

    /// A failure is proof for good. Any other verdict may be luck, so it answers only once.
    pub(super) fn recall(&self, key: Option<u64>) -> Option<Cached> {
        let mut answers = self.0.lock().expect("no holder panics");
        let at = answers.iter().position(|(known, _)| Some(*known) == key)?;
        match &answers[at].1 {
            Cached::Verdict(tried) if !tried.verdict.reproduces() => {
                answers.remove(at).map(|it| it.1)
            }
            answer => Some(answer.clone()),
        }
    }
}
