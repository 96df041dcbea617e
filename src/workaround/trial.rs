//! Asks whether a changed shader or command gets past the bug, to valid output.

use std::time::Instant;

use anyhow::Result;
use oracles::command::Command;
use oracles::run::Outcome;
use oracles::signature::Signature;

use crate::case::{Case, Product};
use crate::miscompile::offline::Validator;
use crate::problem::retry::Patience;
use crate::problem::{Effort, Input, NotShown, Problem, Tried, Verdict};

/// A crash that depends on the layout of memory may spare a changed shader on some runs.
const LEAST_PASSES: u32 = 3;

/// What has become of a change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Fate {
    Passes,
    /// The bug still shows.
    Fails,
    /// The compiler fails in this other way, or makes invalid output.
    FailsOtherwise(String),
    /// The compiler refuses the shader, or nothing can be told, for this reason.
    Unclear(String),
}

pub(super) struct Trial<'a> {
    /// The problem of the very failure that is to be avoided.
    pub problem: &'a Problem,
    pub validator: &'a Validator,
    pub deadline: Instant,
}

impl Trial<'_> {
    pub(super) fn has_time(&self) -> bool {
        Instant::now() < self.deadline
    }

    /// Whether a case shows the failure. Its output is not looked at.
    pub(super) fn glance(&self, case: &Case) -> Result<Fate> {
        let mut tried = self.problem.test(Input::Case(case), Effort::Try(None))?;
        // A try's time limit follows the original, which may have crashed long before a compile would end.
        if tried.verdict == Verdict::Hang {
            tried = self.problem.test(Input::Case(case), Effort::Outlast)?;
        }
        Ok(fate(&tried))
    }

    /// As `glance`, but another form of the same bug counts too.
    pub(super) fn glance_at_any_form(&self, case: &Case) -> Result<Fate> {
        let found = self.glance(case)?;
        // A try's stack has no names, so its failure has no title to compare.
        let is_same = matches!(found, Fate::FailsOtherwise(_))
            && self.is_same_bug(&self.problem.test(Input::Case(case), Effort::Confirm)?);
        Ok(if is_same { Fate::Fails } else { found })
    }

    /// Whether a failure has the wanted one's title. The same bug may show through other callers, or at
    /// another address.
    pub(super) fn is_same_bug(&self, tried: &Tried) -> bool {
        matches!(fate(tried), Fate::Fails | Fate::FailsOtherwise(_))
            && self.has_title(tried.failure.as_ref())
    }

    fn has_title(&self, failure: Option<&Signature>) -> bool {
        self.problem
            .wanted()
            .iter()
            .any(|wanted| Some(wanted.title()) == failure.map(Signature::title))
    }

    /// The problem of the form in which a case shows the bug.
    pub(super) fn problem_of(&self, case: &Case) -> Result<Problem> {
        let tried = self.problem.test(Input::Case(case), Effort::Confirm)?;
        if tried.other_failure().is_none() {
            return Ok(self.problem.clone());
        }
        match self.problem.calibrated(Input::Case(case)) {
            Ok((problem, shown)) if self.has_title(shown.failure.as_ref()) => Ok(problem),
            Err(error) if !error.is::<NotShown>() => Err(error),
            _ => Ok(self.problem.clone()),
        }
    }

    pub(super) fn test(&self, case: &Case) -> Result<Fate> {
        match self.glance(case)? {
            Fate::Passes => {
                Ok(self.product(&case.command, Input::Case(case))?.err().unwrap_or(Fate::Passes))
            }
            other => Ok(other),
        }
    }

    /// Checks another command as `confirm` does, but does not wait long for one that hangs.
    pub(super) fn confirm_command(
        &self,
        stated: &Problem,
        command: &Command,
    ) -> Result<Result<Option<Product>, Fate>> {
        let tried =
            self.problem.for_command(command.clone()).test(Input::Original, Effort::Outlast)?;
        match self.titled_fate(&tried) {
            Fate::Passes => self.confirm(&stated.for_command(command.clone()), Input::Original),
            other => Ok(Err(other)),
        }
    }

    /// The fate of a run in which any failure may have counted.
    fn titled_fate(&self, tried: &Tried) -> Fate {
        match (fate(tried), tried.failure.as_ref().map(Signature::title)) {
            _ if self.is_same_bug(tried) => Fate::Fails,
            (Fate::Fails, Some(title))
                if !self.problem.goal().is_stated() && !self.problem.symptom().is_comparison() =>
            {
                Fate::FailsOtherwise(title)
            }
            (fate, _) => fate,
        }
    }

    /// Checks an offer with plain runs of a whole command on the owner's files, and gives its output.
    pub(super) fn confirm(
        &self,
        stated: &Problem,
        input: Input<'_>,
    ) -> Result<Result<Option<Product>, Fate>> {
        let passes = self.problem.sure_passes().max(LEAST_PASSES);
        let tried = stated.test(input, Effort::Prove(Patience::of_passes(passes)))?;
        match self.titled_fate(&tried) {
            Fate::Passes => self.product(stated.command(), input),
            other => Ok(Err(other)),
        }
    }

    /// The output of a command that passes, if that is valid. A script has none.
    pub(super) fn product(
        &self,
        command: &Command,
        input: Input<'_>,
    ) -> Result<Result<Option<Product>, Fate>> {
        if self.problem.goal().script().is_some() {
            return Ok(Ok(None));
        }
        let run = self.problem.run(&Product::command(command), input)?;
        if run.outcome != Outcome::Compiled {
            return Ok(Err(Fate::FailsOtherwise(
                run.outcome.signature().map_or(run.complaint(), |failure| failure.title()),
            )));
        }
        let product = Product::of(&run);
        // The validator has Vulkan's rules, which a module for OpenGL does not follow.
        let is_for_vulkan =
            !command.all_defines().iter().any(|define| define.starts_with("GL_SPIRV"));
        let complaint = product
            .module
            .as_ref()
            .filter(|_| is_for_vulkan)
            .map(|module| self.validator.complaint(module));
        Ok(complaint
            .transpose()?
            .flatten()
            .map_or(Ok(Some(product)), |complaint| Err(Fate::FailsOtherwise(complaint))))
    }
}

fn fate(tried: &Tried) -> Fate {
    match (tried.verdict, &tried.failure) {
        (Verdict::Reproduces { .. }, _) => Fate::Fails,
        (Verdict::Absent, _) => Fate::Passes,
        (Verdict::OtherFailure | Verdict::Hang, Some(failure)) => {
            Fate::FailsOtherwise(failure.title())
        }
        _ => Fate::Unclear(tried.obstacle().unwrap_or_default()),
    }
}
