//! Runs the search on a problem, and makes sure that a plain run agrees with its result.

use std::sync::mpsc::{Sender, channel};
use std::time::Instant;

use anyhow::{Context, Result};
use oracles::{STACK_BYTES, context};
use reducers::language::Hints;
use reducers::search::{self, Answer, Stats, Stop};

use super::other_failures::OtherFailures;
use super::saved::Saved;
use super::search_thread::{SearchThread, Update, answer_of};
use super::validity::{self, Assurance};
use super::{ReduceOptions, flags};
use crate::case::Case;
use crate::diff;
use crate::problem::{Effort, Input, Problem, Tried};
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

/// Runs that a search asks for, and does not wait for.
enum Errand {
    /// A case has shown another failure.
    Examine(Case),
    SpotCheck(Case),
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

/// The form of a case that a search tries before any edit. `None` if it has no such form.
pub(super) fn first_step(case: &Case, options: &ReduceOptions) -> Option<Case> {
    tidy_ir(case).or_else(|| live_code(case, options))
}

/// IR is edited in its tidy form, in which no value depends on its place for its name.
fn tidy_ir(case: &Case) -> Option<Case> {
    (!case.format.is_source()).then(|| case.formatted())
}

/// A shader's dead code may show the failure too, so it goes first if the live code fails without it.
fn live_code(case: &Case, options: &ReduceOptions) -> Option<Case> {
    let language = case.format.language(validity::hints(case));
    let patches = if options.keep_valid && case.format.is_source() {
        language.dead_code(case.text())
    } else {
        Vec::new()
    };
    (!patches.is_empty()).then(|| case.with(case.document.apply(&patches)))
}

impl Search<'_> {
    /// Searches, and again whenever the result allows fewer files or a simpler problem.
    pub(super) fn run(&self, problem: Problem, start: Case) -> Result<Shrunk> {
        let start =
            self.with_fewer_files(&problem, &start, Case::with_fewer_units)?.unwrap_or(start);
        let (live, tried) = self.without_dead_code(&problem, &start)?.unzip();
        let milestones = [start].into_iter().chain(live).collect();
        let (mut shrunk, mut simplifications) =
            (self.confirmed(problem, milestones, tried)?, 0..SIMPLIFICATIONS);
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
            shrunk = Shrunk { stats: shrunk.stats, ..self.confirmed(problem, vec![case], None)? };
        }
        Ok(shrunk)
    }

    fn keep(&self, case: &Case) -> Result<()> {
        self.saved.map_or(Ok(()), |saved| saved.keep(case))
    }

    fn is_out_of_time(&self) -> bool {
        self.deadline.is_some_and(|at| Instant::now() >= at)
    }

    /// The live code with its try, if there is dead code and the failure does not need it.
    fn without_dead_code(&self, problem: &Problem, case: &Case) -> Result<Option<(Case, Tried)>> {
        let Some(live) = live_code(case, self.options) else { return Ok(None) };
        Ok(self.take(problem, &live)?.map(|tried| (live, tried)))
    }

    /// Saves a case as the best so far and gives its try, if there is time for one and it keeps the
    /// failure.
    fn take(&self, problem: &Problem, case: &Case) -> Result<Option<Tried>> {
        if self.is_out_of_time() {
            return Ok(None);
        }
        let needs_no_error = matches!(self.assurance, Assurance::Checked | Assurance::Accepted);
        let tried = problem.test(Input::Case(case), Effort::Try(None))?;
        match answer_of(&tried) {
            Answer::Reproduces { valid } if valid || !needs_no_error => {
                self.keep(case).map(|()| Some(tried))
            }
            _ => Ok(None),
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
            match self.take(problem, case)?.is_some() {
                true => (best, fewer) = (Some(case.clone()), ways(case)),
                false => next += 1,
            }
        }
        Ok(best)
    }

    /// Searches from the last of the `milestones`, of which a plain run has confirmed the first.
    /// `tried` is the try of the last, if that has just been made.
    fn confirmed(
        &self,
        problem: Problem,
        mut milestones: Vec<Case>,
        mut tried: Option<Tried>,
    ) -> Result<Shrunk> {
        if let Some(start) = milestones.last_mut()
            && let Some(tidy) = tidy_ir(start)
            && problem.confirms(&tidy)?
        {
            *start = tidy;
        }
        // Each further milestone is at most half of the one before, so together they take little memory.
        loop {
            let seemed_steady = problem.flaky_rate().is_none();
            let (best, stop, stats) = self.once(&problem, &mut milestones, tried.take())?;
            let tidy = best.formatted();
            // The flags are dropped next, unless nothing is to be handed over.
            let shorter = self.saved.map(|_| flags::first_batch(&tidy, &problem, self.assurance));
            let (checked, (is_tidy_confirmed, anticipated)) = context().join(
                || problem.recheck(&best),
                || {
                    context().join(
                        || problem.confirms(&tidy),
                        || problem.anticipate_all(&shorter.unwrap_or_default()),
                    )
                },
            );
            let has_held = anticipated.and(checked)?;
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

    /// One search from the last milestone. Another thread runs its errands.
    fn once(
        &self,
        problem: &Problem,
        milestones: &mut Vec<Case>,
        tried: Option<Tried>,
    ) -> Result<(Case, Stop, Stats)> {
        let (errands, inbox) = channel();
        let run_errands = || {
            let mut in_time = inbox.into_iter().take_while(|_| !self.is_out_of_time());
            in_time.try_for_each(|errand| match errand {
                Errand::Examine(case) => self.others.keep(problem, &case),
                Errand::SpotCheck(case) => problem.spot_check(&case),
            })
        };
        std::thread::scope(|scope| {
            let helper = std::thread::Builder::new().stack_size(STACK_BYTES);
            let helper =
                helper.spawn_scoped(scope, run_errands).context("cannot start the search")?;
            let ending = self.follow(problem, milestones, tried, errands);
            let helped = helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            ending.and_then(|ending| helped.map(|()| ending))
        })
    }

    /// Starts the search, and saves what it finds.
    fn follow(
        &self,
        problem: &Problem,
        milestones: &mut Vec<Case>,
        tried: Option<Tried>,
        errands: Sender<Errand>,
    ) -> Result<(Case, Stop, Stats)> {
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
        let confirm = || problem.test(Input::Case(&start), Effort::Confirm);
        let tried = keep_valid.then(|| tried.map_or_else(confirm, Ok)).transpose()?;
        let strict = tried.as_ref().map(|tried| problem.with_warnings_of(tried));
        let search = SearchThread::start(
            &start,
            tried,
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
                    if problem.is_check_due() {
                        errands.send(Errand::SpotCheck(best.clone())).ok();
                    }
                    if milestones
                        .last()
                        .is_some_and(|last| 2 * best.text().len() <= last.text().len())
                    {
                        milestones.push(best.clone());
                    }
                }
                Update::MetOther(document) if self.options.keeps_other_failures => {
                    errands.send(Errand::Examine(start.with(document))).ok();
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
