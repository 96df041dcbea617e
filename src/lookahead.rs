//! Speeds up a procedure that asks the compiler one question after another, such as which flags can
//! go. Idle jobs answer the questions that are the likeliest to come next, which are found by
//! replaying the procedure with guessed answers. Its result stays that of a single job.

use std::collections::HashMap;

use anyhow::{Result, anyhow};
use oracles::Oracle;
use reducers::edit::fingerprint;

use crate::case::Case;

/// Replays take quadratic time, so nothing is guessed for a longer text or after more questions.
const MOST_BYTES: usize = 32 << 10;
const MOST_QUESTIONS: usize = 100;
/// A question with less chance than this to come up is not worth a compiler run.
const LEAST_CHANCE: f64 = 0.02;

pub(crate) type Ask<'a, A> = &'a mut dyn FnMut(&Case) -> Result<A>;

pub(crate) struct Lookahead<'a, A> {
    pub oracle: &'a Oracle,
    /// The usual answers, each with its chance.
    pub guesses: [(A, f64); 2],
    pub answer: &'a (dyn Fn(&Case) -> Result<A> + Sync),
}

impl<A: Clone + Send> Lookahead<'_, A> {
    /// `procedure` must ask the same for the same answers, and end with the first error.
    pub(crate) fn run<T>(&self, procedure: &dyn Fn(Ask<'_, A>) -> Result<T>) -> Result<T> {
        let (mut answers, mut ready) = (Vec::new(), HashMap::new());
        procedure(&mut |case| {
            if !ready.contains_key(&key(case)) {
                let mut cases = vec![case.clone()];
                if case.text().len() <= MOST_BYTES && answers.len() < MOST_QUESTIONS {
                    self.add_likely(&mut cases, &answers, procedure);
                }
                ready = cases.iter().map(key).zip(self.oracle.map(&cases, self.answer)).collect();
            }
            let answer = ready.remove(&key(case)).expect("it has just been answered")?;
            answers.push(answer.clone());
            Ok(answer)
        })
    }

    /// Adds the questions that may follow the one which comes after `answers`, one for each job.
    fn add_likely<T>(
        &self,
        cases: &mut Vec<Case>,
        answers: &[A],
        procedure: &dyn Fn(Ask<'_, A>) -> Result<T>,
    ) {
        let after = |answers: &[A], chance: f64| {
            self.guesses.clone().map(|(guess, its)| ([answers, &[guess]].concat(), chance * its))
        };
        let mut paths = Vec::from(after(answers, 1.0));
        while cases.len() < self.oracle.jobs() {
            paths.sort_by(|a, b| a.1.total_cmp(&b.1));
            let Some((path, chance)) = paths.pop_if(|path| path.1 >= LEAST_CHANCE) else { return };
            if let Some(case) = next_question(&path, procedure) {
                paths.extend(after(&path, chance));
                if cases.iter().all(|known| key(known) != key(&case)) {
                    cases.push(case);
                }
            }
        }
    }
}

/// What the procedure asks once it has had these answers, unless it ends.
fn next_question<A: Clone, T>(
    answers: &[A],
    procedure: &dyn Fn(Ask<'_, A>) -> Result<T>,
) -> Option<Case> {
    let (mut answers, mut question) = (answers.iter(), None);
    let ending = procedure(&mut |case| {
        answers.next().cloned().ok_or_else(|| {
            question = Some(case.clone());
            anyhow!("the replay is over")
        })
    });
    ending.err().and(question)
}

fn key(case: &Case) -> u64 {
    fingerprint((&case.command, case.text()))
}
