//! A kind of failure. Each kind implements [`Symptom`], and jobs know it only by that trait.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use oracles::run::{Outcome, Run};
use oracles::signature::{Kind, Likeness, Signature};

use super::{
    Attempt, Basis, Effort, Evidence, Input, Measurement, Passage, Problem, Shortfall, Usage,
};
use crate::case::{Case, Source};
use crate::progress::Progress;

/// What a symptom makes of one run.
pub(crate) struct Observation {
    pub finding: Result<Signature, Shortfall>,
    /// The run that explains the finding, which may be the reference's.
    pub run: Run,
    pub caveats: Vec<String>,
    pub basis: Option<Basis>,
    pub measurement: Option<Box<Measurement>>,
}

impl Observation {
    pub(crate) fn new(finding: Result<Signature, Shortfall>, run: Run) -> Observation {
        Observation { finding, run, caveats: Vec::new(), basis: None, measurement: None }
    }
}

pub(crate) trait Symptom: Send + Sync {
    /// Says whether the compiler's `run` shows this kind of failure. It may make further runs.
    fn observe(&self, attempt: &Attempt<'_>, run: Run) -> Result<Observation>;

    /// Holds a reduction to whatever the original's failure depends on besides its shader.
    fn pin(
        &self,
        problem: &Problem,
        _source: &Arc<Source>,
        _progress: &Progress,
    ) -> Result<Problem> {
        Ok(problem.clone())
    }

    /// The case that a search starts from.
    fn prepare(&self, _problem: &Problem, original: &Case) -> Result<Case> {
        Ok(original.clone())
    }

    /// A simpler problem and a case that shows it, from which a new search may get further.
    fn simplify(&self, _problem: &Problem, _case: &Case) -> Result<Option<(Problem, Case)>> {
        Ok(None)
    }

    /// The problem and the case with plain numbers in those flags that the reference must have
    /// too, if there are others and the failure stays.
    fn with_plain_flags(&self, _: &Problem, _: &Case) -> Result<Option<(Problem, Case)>> {
        Ok(None)
    }

    /// The problem with the least inputs that still show the failure on the finished case.
    fn simplify_inputs(&self, problem: &Problem, _case: &Case) -> Result<Problem> {
        Ok(problem.clone())
    }

    /// How far two failures of this kind are one bug. `None` leaves that to their signatures.
    fn likeness(&self, _seen: &Signature, _wanted: &Signature) -> Option<Likeness> {
        None
    }

    /// The signature by which triage groups a failure of `input`, if that takes a reduction: the
    /// `reduced` case, where there is one. `None` if the failure's own signature will do.
    fn identify(
        &self,
        _failure: &Signature,
        _input: &str,
        _reduced: Option<&Case>,
    ) -> Option<Signature> {
        None
    }

    /// What a maintainer needs in order to see the failure of a finished case.
    fn show(&self, problem: &Problem, case: &Case) -> Result<Evidence>;

    /// The symptom that looks only for failures of this kind, if this one looks for several.
    fn only(&self, _kind: Kind) -> Option<Arc<dyn Symptom>> {
        None
    }

    /// Whether a compile that succeeds is compared with further runs. It then passes only if it could be.
    fn is_comparison(&self) -> bool {
        self.runs_output()
    }

    /// Whether there is nothing to judge by without a reference or a baseline.
    fn needs_reference(&self) -> bool {
        false
    }

    /// What the original costs, to judge other compilers by. `None` if it does not compile.
    fn baseline(&self, _problem: &Problem) -> Result<Option<Usage>> {
        Ok(None)
    }

    /// Whether the compiler's output is run, so that it must be written.
    fn runs_output(&self) -> bool {
        false
    }

    /// Whether a failure lies in what the shader computes, so that each case must have one meaning.
    fn compares_results(&self, _failure: &Signature) -> bool {
        false
    }

    /// What a verdict rests on besides the commands, such as a driver.
    fn libraries(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Stands for the user's settings for the symptom, where a stopped job is found by its call.
    fn fingerprint(&self) -> Vec<u8> {
        Vec::new()
    }
}

/// A failure that the compiler's own run shows: a crash, a hang, or whatever the goal states.
pub(crate) struct Crash;

impl Symptom for Crash {
    fn observe(&self, attempt: &Attempt<'_>, run: Run) -> Result<Observation> {
        let goal = attempt.problem.goal();
        let finding = goal.failure_in(&run);
        let is_wanted = finding.as_ref().is_ok_and(|seen| attempt.is_wanted(seen));
        let Some(reference) = attempt.reference().filter(|_| is_wanted) else {
            return Ok(Observation::new(finding, run));
        };
        let other = attempt.compile(&reference)?;
        Ok(match other.outcome {
            Outcome::Compiled if goal.failure_in(&other).is_err() => Observation::new(finding, run),
            Outcome::Compiled => Observation::new(Err(Shortfall::ReferenceFailsToo), other),
            _ => Observation::new(Err(Shortfall::ReferenceRejects(other.complaint())), other),
        })
    }

    fn show(&self, problem: &Problem, case: &Case) -> Result<Evidence> {
        let test = |effort| problem.test(Input::Case(case), effort);
        // The case has just been confirmed, but a hang only by a short run.
        let confirmed = (problem.signature().kind != Kind::Timeout).then(|| test(Effort::Confirm));
        let confirmed = confirmed.transpose()?.filter(|tried| !tried.run.may_name_more());
        let tried = confirmed.map_or_else(|| test(Effort::Symbolise), Ok)?;
        Ok(match (tried.verdict.reproduces(), tried.failure) {
            (true, Some(failure)) if failure.kind == Kind::Timeout => {
                let limit = oracles::context().settings().timeout.as_secs_f64();
                let results = vec![Passage::Own(format!("It had not ended after {limit} s.\n"))];
                Evidence { results, ..Evidence::of_run(failure, Some(tried.run)) }
            }
            (true, Some(failure)) => Evidence::of_run(failure, Some(tried.run)),
            // Only short runs have said that this very case hangs.
            _ if problem.shortens_hangs() => {
                anyhow::bail!("the result does not hang for the whole time limit")
            }
            _ => Evidence::of_run(problem.signature().clone(), None),
        })
    }
}
