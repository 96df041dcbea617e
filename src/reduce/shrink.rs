//! Runs the search on a problem, and makes sure that a plain run agrees with its result.

use std::time::Instant;

use anyhow::Result;
use oracles::context;
use reducers::language::Hints;
use reducers::search::{self, Answer, Stats, Stop};

use super::ReduceOptions;
use super::other_failures::OtherFailures;
use super::saved::Saved;
use super::search_thread::{SearchThread, Update, answer};
use super::validity::{self, Assurance};
use crate::case::Case;
use crate::diff;
use crate::problem::Problem;
use crate::progress::Progress;

/// How often a symptom may simplify the problem, with a search after each time.
const SIMPLIFICATIONS: usize = 2;

pub(super) struct Shrunk {
    /// The problem that the case shows, which may be simpler than the first.
    pub problem: Problem,
    pub case: Case,
    pub stop: Stop,
    pub stats: Stats,
}

pub(super) struct Search<'a> {
    pub options: &'a ReduceOptions,
    pub assurance: Assurance,
    pub deadline: Option<Instant>,
    /// Where the best so far is kept.
    pub saved: Option<&'a Saved<'a>>,
    pub others: &'a OtherFailures<'a>,
    pub progress: &'a Progress,
}

impl Search<'_> {
    /// Searches, and again whenever the result allows fewer files or a simpler problem.
    pub(super) fn run(&self, problem: Problem, start: Case) -> Result<Shrunk> {
        let start =
            self.with_fewer_files(&problem, &start, Case::with_fewer_units)?.unwrap_or(start);
        let start = self.without_dead_code(&problem, start)?;
        let (mut shrunk, mut simplifications) =
            (self.confirmed(problem, start)?, 0..SIMPLIFICATIONS);
        while shrunk.stop == Stop::NoProgress {
            let Shrunk { problem, case, .. } = &shrunk;
            let fewer =
                |case: &Case| [case.with_fewer_includes(), case.with_fewer_units()].concat();
            let next = match self.with_fewer_files(problem, case, fewer)? {
                Some(case) => Some((problem.clone(), case)),
                None if simplifications.next().is_some() => {
                    problem.symptom().simplify(problem, case)?
                }
                None => None,
            };
            let Some((problem, case)) = next else { break };
            shrunk = Shrunk { stats: shrunk.stats, ..self.confirmed(problem, case)? };
        }
        Ok(shrunk)
    }

    fn keep(&self, case: &Case) -> Result<()> {
        self.saved.map_or(Ok(()), |saved| saved.keep(case))
    }

    /// Dead code may show the failure too, so it goes first if the live code fails without it.
    fn without_dead_code(&self, problem: &Problem, case: Case) -> Result<Case> {
        if !self.options.keep_valid {
            return Ok(case);
        }
        let patches = case.format.language(validity::hints(&case)).dead_code(case.text());
        let live = (!patches.is_empty()).then(|| case.with(case.document.apply(&patches)));
        match live {
            Some(live) if self.takes(problem, &live)? => Ok(live),
            _ => Ok(case),
        }
    }

    /// Saves a case as the best so far, if there is time to try it and it keeps the failure.
    fn takes(&self, problem: &Problem, case: &Case) -> Result<bool> {
        if self.deadline.is_some_and(|at| Instant::now() >= at) {
            return Ok(false);
        }
        let needs_no_error = matches!(self.assurance, Assurance::Checked | Assurance::Accepted);
        match answer(problem, case)? {
            Answer::Reproduces { valid } if valid || !needs_no_error => {
                self.keep(case).map(|()| true)
            }
            _ => Ok(false),
        }
    }

    /// Takes each of the `ways` to have fewer files that keeps the failure. `None` if none does.
    fn with_fewer_files(
        &self,
        problem: &Problem,
        case: &Case,
        ways: impl Fn(&Case) -> Vec<Case>,
    ) -> Result<Option<Case>> {
        let (mut best, mut fewer, mut next) = (None, ways(case), 0);
        while let Some(case) = fewer.get(next) {
            match self.takes(problem, case)? {
                true => (best, fewer) = (Some(case.clone()), ways(case)),
                false => next += 1,
            }
        }
        Ok(best)
    }

    fn confirmed(&self, problem: Problem, start: Case) -> Result<Shrunk> {
        // IR is edited in its tidy form, in which no value depends on its place for its name.
        let start = match (!start.format.is_source()).then(|| start.formatted()) {
            Some(tidy) if problem.confirms(&tidy)? => tidy,
            _ => start,
        };
        // Each milestone is at most half of the one before, so together they take little memory.
        let mut milestones = vec![start];
        loop {
            let seemed_steady = problem.flaky_rate().is_none();
            let (best, stop, stats) = self.once(&problem, &mut milestones)?;
            let tidy = best.formatted();
            let (checked, is_tidy_confirmed) =
                context().join(|| problem.recheck(&best), || problem.confirms(&tidy));
            let has_held = checked?;
            if seemed_steady && problem.flaky_rate().is_some() && stop == Stop::NoProgress {
                self.progress
                    .note("it shows only on some runs after all; searching again, with repeats");
                milestones.push(best);
                continue;
            }
            if has_held && is_tidy_confirmed? {
                return Ok(Shrunk { problem, case: tidy, stop, stats });
            }
            if has_held && problem.confirms(&best)? {
                return Ok(Shrunk { problem, case: best, stop, stats });
            }
            // A forked compiler's heap differs from a fresh one's, and a flaky failure can be lucky.
            while milestones.len() > 1 && !problem.confirms(&milestones[milestones.len() - 1])? {
                milestones.pop();
            }
            let case = milestones[milestones.len() - 1].clone();
            self.keep(&case)?;
            let Some(change) = problem.distrust_tries() else {
                self.progress
                    .note("smaller results failed during the search, but not when run again");
                return Ok(Shrunk { problem, case, stop, stats });
            };
            self.progress.note(change);
        }
    }

    fn once(&self, problem: &Problem, milestones: &mut Vec<Case>) -> Result<(Case, Stop, Stats)> {
        let (start, is_executed) = (
            milestones[milestones.len() - 1].clone(),
            problem.symptom().compares_results(problem.signature()),
        );
        let hints = Hints {
            blamed: problem.signature().function.clone(),
            no_new_ub: self.options.no_new_ub || is_executed,
            is_executed,
            ..validity::hints(&start)
        };
        let ReduceOptions { keep_valid, max_tries, .. } = *self.options;
        let strict = keep_valid.then(|| problem.with_warnings_of(&start)).transpose()?;
        let search = SearchThread::start(
            &start,
            strict.as_ref().unwrap_or(problem),
            hints,
            search::Options { jobs: context().jobs(), keep_valid, max_tries },
        )?;
        let mut best = start.clone();
        loop {
            match search.next(self.deadline) {
                Update::Tried(status) => self.progress.status(&status),
                Update::Improved { document, title } => {
                    let old = std::mem::replace(&mut best, start.with(document));
                    if self.options.verbose {
                        let (old, new) = (old.formatted(), best.formatted());
                        self.progress.note(&diff::unified(
                            "before",
                            old.text(),
                            &title,
                            new.text(),
                        ));
                    }
                    self.keep(&best)?;
                    if milestones
                        .last()
                        .is_some_and(|last| 2 * best.text().len() <= last.text().len())
                    {
                        milestones.push(best.clone());
                    }
                }
                Update::MetOther(document) if self.options.keeps_other_failures => {
                    self.others.keep(problem, &start.with(document))?
                }
                Update::MetOther(_) => {}
                Update::Ended(ending) => {
                    context().ensure_not_cancelled()?;
                    return ending.map(|(stop, stats)| (best, stop, stats));
                }
            }
        }
    }
}
