//! Speeds up a procedure that asks the compiler one question after another, such as which flags can
//! go. Idle jobs answer the questions that are the likeliest to come next, which are found by
//! replaying the procedure with guessed answers. Its result stays that of a single job.

use std::collections::HashSet;

use anyhow::{Result, anyhow};
use oracles::context;
use reducers::edit::fingerprint;

use crate::case::Case;
use crate::problem::Problem;

/// Replays take quadratic time, so nothing is guessed for a longer text or after more questions.
const MOST_BYTES: usize = 32 << 10;
const MOST_QUESTIONS: usize = 100;
/// A question with less chance than this to come up is not worth a compiler run.
const LEAST_CHANCE: f64 = 0.02;

pub(crate) type Ask<'a, A> = &'a mut dyn FnMut(&Case) -> Result<A>;

pub(crate) struct Lookahead<'a, A> {
    pub problem: &'a Problem,
    /// The usual answers, each with its chance.
    pub guesses: [(A, f64); 2],
    /// Answers a question by confirming its case.
    pub answer: &'a dyn Fn(&Case) -> Result<A>,
}

impl<A: Clone + Send> Lookahead<'_, A> {
    /// `procedure` must ask the same for the same answers, and end with the first error.
    pub(crate) fn run<T>(&self, procedure: &dyn Fn(Ask<'_, A>) -> Result<T>) -> Result<T> {
        let (mut answers, mut anticipated, problem) = (Vec::new(), HashSet::new(), self.problem);
        procedure(&mut |case| {
            let is_small = case.text().len() <= MOST_BYTES && answers.len() < MOST_QUESTIONS;
            if is_small && context().jobs() > 1 && !anticipated.contains(&key(case)) {
                let mut cases = vec![case.clone()];
                self.add_likely(&mut cases, &answers, procedure);
                context()
                    .map(&cases, |case| problem.anticipate(case))
                    .into_iter()
                    .collect::<Result<()>>()?;
                anticipated = cases.iter().map(key).collect();
            }
            let answer = (self.answer)(case)?;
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
        while cases.len() < context().jobs() {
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
