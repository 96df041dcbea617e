//! The one judge: whether a run shows the failure that is wanted, or another, or none.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use crate::command::Command;
use crate::error::Result;
use crate::execute::{Execution, Finding, WrongResult};
use crate::goal::{Criteria, Goal};
use crate::process::Ending;
use crate::run::{Candidate, Detail, Outcome, Run, RunOptions, Runner};
use crate::signature::{Kind, Likeness, Signature};

/// With this status a script says that it cannot tell, as for `git bisect run`.
const SCRIPT_SKIP: Ending = Ending::Exit(125);

/// Where two failures were seen, which decides what can be compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Builds {
    /// In one build, so addresses count.
    Same,
    /// In different builds, so only messages and names count.
    Different,
    /// In programs that may share their libraries, such as clang and llc.
    Related,
}

impl Builds {
    /// How far two failures look like one bug.
    pub fn compare(self, seen: &Signature, known: &Signature) -> Likeness {
        let in_build = || match seen.same_in_build(known) {
            true if seen.is_weak() || known.is_weak() => Likeness::Weak,
            true => Likeness::Same,
            false => Likeness::Different,
        };
        match self {
            Builds::Same => in_build(),
            Builds::Different => seen.across_builds(known),
            Builds::Related if seen.across_builds(known) == Likeness::Same => Likeness::Same,
            Builds::Related if seen.is_dxc_code_for(known) => Likeness::Weak,
            Builds::Related => in_build(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// If `weak`, nothing contradicts the match, but another bug could look the same.
    Reproduces {
        weak: bool,
    },
    Absent,
    /// An ordinary error, so the failure had no chance to show.
    Rejected,
    /// It may be hiding the one that is wanted.
    OtherFailure,
    /// A hang, where that is not what is wanted.
    Hang,
}

impl Verdict {
    pub fn reproduces(self) -> bool {
        matches!(self, Verdict::Reproduces { .. })
    }
}

/// A run, and the verdict on it.
#[derive(Clone, Debug)]
pub struct Tried {
    pub verdict: Verdict,
    /// The failure that it shows, whether or not that is the one wanted.
    pub failure: Option<Signature>,
    /// What the criteria miss in it. `None` if it meets them.
    pub shortfall: Option<String>,
    pub run: Run,
    /// What its module computes, if that was run and is wrong.
    pub wrong_result: Option<Arc<WrongResult>>,
}

impl Tried {
    /// Why it gives no answer, if it gives none.
    pub fn obstacle(&self) -> Option<String> {
        match (self.verdict, &self.failure, &self.shortfall) {
            (Verdict::Reproduces { .. } | Verdict::Absent, ..) => None,
            (Verdict::Hang, ..) => Some("it timed out".into()),
            (Verdict::OtherFailure, Some(other), _) => Some(format!("another failure: {other}")),
            (Verdict::OtherFailure, None, shortfall) => shortfall.clone(),
            (Verdict::Rejected, ..) => {
                Some(format!("the input is rejected: {}", self.run.complaint()))
            }
        }
    }
}

#[derive(Clone)]
pub struct Judge {
    pub criteria: Criteria,
    builds: Builds,
    /// The ways in which the wanted failure has shown. If there are none, any failure counts.
    known: Vec<Signature>,
}

impl Judge {
    pub fn new(criteria: Criteria, builds: Builds, known: Vec<Signature>) -> Judge {
        Judge { criteria, builds, known }
    }

    /// One for which any failure that meets the criteria counts.
    pub fn of_any_failure(criteria: Criteria) -> Judge {
        Judge::new(criteria, Builds::Same, Vec::new())
    }

    pub fn known(&self) -> &[Signature] {
        &self.known
    }

    /// Whether the wanted failure says enough of itself for any match to be better than weak.
    pub fn can_be_sure(&self) -> bool {
        self.known.iter().any(|known| self.likeness(known) == Likeness::Same)
    }

    /// Runs a candidate once and, if it reproduces, the reference on the same files. If modules are
    /// to be run, the reference is also what a candidate that compiles is compared with.
    pub fn test(
        &self,
        runner: &Runner,
        candidate: &Candidate,
        options: &RunOptions,
        cancel: &AtomicBool,
    ) -> Result<Tried> {
        let goal = &self.criteria.goal;
        let keep_outputs = options.keep_outputs
            || matches!(goal, Goal::WrongOutput { .. })
            || self.criteria.execution.is_some();
        let options = RunOptions { script: goal.script(), keep_outputs, ..*options };
        let run = runner.run(candidate, &options, cancel)?;
        // Debug information adds inlined frames, which the known signatures were read without.
        let ignores_frames = options.detail == Detail::Full && self.builds == Builds::Same;
        let reference = self.criteria.reference.as_ref().map(|reference| match candidate.files {
            [] => reference.clone(),
            _ => reference.for_input_of(candidate.command),
        });
        if let Some(execution) =
            self.criteria.execution.as_ref().filter(|_| run.outcome == Outcome::Compiled)
        {
            return self.execute(
                execution,
                run,
                candidate,
                reference.as_ref(),
                options.pause.is_some(),
                cancel,
            );
        }
        let tried = self.decide(run, ignores_frames);
        let Some(command) = reference.filter(|_| tried.verdict.reproduces()) else {
            return Ok(tried);
        };
        let options = RunOptions { keep_outputs, ..RunOptions::new(Detail::Site) };
        let run = runner.run(&Candidate { command: &command, ..*candidate }, &options, cancel)?;
        let (verdict, flaw) = match run.outcome {
            Outcome::Compiled if goal.failure_in(&run).is_err() => return Ok(tried),
            // What the reference does too is no bug.
            Outcome::Compiled => (Verdict::Absent, "shows the failure too"),
            _ => (Verdict::OtherFailure, "does not compile the input"),
        };
        let shortfall = Some(format!("the --reference command {flaw}"));
        Ok(Tried { verdict, failure: None, shortfall, run, wrong_result: None })
    }

    fn execute(
        &self,
        execution: &Execution,
        mut run: Run,
        candidate: &Candidate,
        reference: Option<&Command>,
        is_fast: bool,
        cancel: &AtomicBool,
    ) -> Result<Tried> {
        let no_answer = |verdict, reason, run| Tried {
            verdict,
            failure: None,
            shortfall: Some(reason),
            run,
            wrong_result: None,
        };
        Ok(match execution.inspect(&run, candidate, reference, &self.known, is_fast, cancel)? {
            Finding::Agreement => self.decide(run, false),
            Finding::Wrong(wrong) => {
                run.outcome = Outcome::Failed(Box::new(execution.signature(&wrong)));
                Tried { wrong_result: Some(wrong.into()), ..self.decide(run, false) }
            }
            Finding::Failure(failure) => {
                run.go_on_with(*failure);
                self.decide(run, false)
            }
            Finding::Excused(reason) => no_answer(Verdict::OtherFailure, reason, run),
            Finding::NotRun(reason) | Finding::Unfit(reason) => {
                no_answer(Verdict::OtherFailure, format!("it cannot be run: {reason}"), run)
            }
            // A search mends a candidate by the errors in it, whichever compiler reports them.
            Finding::NoReference(run) => {
                let verdict = if candidate.files.is_empty() {
                    Verdict::OtherFailure
                } else {
                    Verdict::Rejected
                };
                no_answer(
                    verdict,
                    format!(
                        "the --reference command does not compile the input: {}",
                        run.complaint()
                    ),
                    *run,
                )
            }
        })
    }

    /// The verdict on a run that has been made, without the reference.
    pub fn verdict_on(&self, run: Run) -> Tried {
        self.decide(run, false)
    }

    fn decide(&self, run: Run, ignores_frames: bool) -> Tried {
        let met = self.criteria.goal.failure_in(&run);
        let likeness = match &met {
            Ok(seen) if ignores_frames => {
                self.likeness(&Signature { frames: Vec::new(), ..seen.clone() })
            }
            Ok(seen) => self.likeness(seen),
            Err(_) => Likeness::Different,
        };
        let is_script = self.criteria.goal.script().is_some();
        let verdict = match (likeness, &run.outcome) {
            (Likeness::Same, _) => Verdict::Reproduces { weak: false },
            (Likeness::Weak, _) => Verdict::Reproduces { weak: true },
            (_, outcome) if outcome.is_hang() => Verdict::Hang,
            (_, Outcome::Failed(_)) => Verdict::OtherFailure,
            (_, Outcome::Rejected) if !is_script || run.ending == SCRIPT_SKIP => Verdict::Rejected,
            (_, Outcome::Rejected | Outcome::Compiled) => Verdict::Absent,
        };
        let failure = met.as_ref().ok().or(run.outcome.signature()).cloned();
        Tried { verdict, failure, shortfall: met.err(), run, wrong_result: None }
    }

    /// How far a failure that meets the goal looks like the wanted one.
    fn likeness(&self, seen: &Signature) -> Likeness {
        let compare = |known: &Signature| match self.criteria.goal.is_stated() {
            // In any build, a wrong value in another place may be another bug.
            _ if seen.kind == Kind::Miscompile => {
                let is_in_place = known.location.is_none() || known.location == seen.location;
                if seen.message == known.message && is_in_place {
                    Likeness::Same
                } else {
                    Likeness::Different
                }
            }
            true if self.fits_stated(seen, known) => Likeness::Same,
            true => Likeness::Different,
            false => self.builds.compare(seen, known),
        };
        self.known.iter().map(compare).max().unwrap_or(Likeness::Same)
    }

    /// The user's patterns say what the failure is, but another failure's log can quote the very
    /// words. So those that match the known message must match this one's too.
    fn fits_stated(&self, seen: &Signature, known: &Signature) -> bool {
        let patterns = self.criteria.goal.log_patterns().iter();
        let mut naming = patterns.filter(|pattern| pattern.is_match(&known.message));
        let is_named = known.kind == Kind::Expected || naming.all(|it| it.is_match(&seen.message));
        let is_in_place = match known.own_site() {
            _ if self.builds != Builds::Same => true,
            Some(_) => seen.same_in_build(known),
            None => seen.kind == known.kind,
        };
        is_named && is_in_place
    }
}
