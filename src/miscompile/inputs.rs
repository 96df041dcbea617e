//! Finds the inputs that show the failure and freezes them, and later trades them for plainer ones,
//! on which more of the shader can go.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use execution::{Buffers, Fill, Inputs};
use oracles::command::Command;
use oracles::compiler::recognise;
use oracles::run::Outcome;
use oracles::signature::Signature;

use super::Miscompile;
use super::trial::{Finding, Trial};
use super::wrong::{Constraints, WrongResult};
use crate::case::{Case, Layout, Source, translated};
use crate::problem::{Attempt, Basis, Crash, Input, NotShown, Observation, Problem, Shortfall};
use crate::progress::Progress;

pub(super) const NO_MISCOMPILE: &str = "no miscompile can be shown";

impl Miscompile {
    /// The problem, held to the inputs on which the original fails.
    pub(super) fn freeze(
        &self,
        problem: &Problem,
        source: &Arc<Source>,
        progress: &Progress,
    ) -> Result<Problem> {
        progress.status("looking for inputs that show a difference");
        let attempt = Attempt::of(problem, Input::Original)?;
        let run = attempt.compile(problem.command())?;
        if run.outcome != Outcome::Compiled {
            run.outcome
                .signature()
                .inspect(|_| progress.note("the compiler fails before there is anything to run"));
            return Ok(
                problem.with_criteria(|it| (it.symptom, it.reference) = (Arc::new(Crash), None))
            );
        }
        let finding = self.examine(&attempt, &run)?;
        if let Finding::Wrong(wrong) = &finding {
            wrong.caveats().iter().for_each(|caveat| progress.note(caveat));
            let case =
                Case::new(source, Layout::Expanded).or_else(|_| Case::new(source, Layout::Tree))?;
            return self.holding(wrong, &case, problem);
        }
        let last_resort = match &finding {
            Finding::DeviceFailure(failure) => Some(failure.inputs.clone()),
            _ => None,
        };
        let failure: Signature = match self.observation(finding, run.clone()) {
            Observation { finding: Ok(failure), .. } => failure,
            Observation { finding: Err(shortfall), run, basis, .. } => {
                return Err(self.refusal(
                    shortfall,
                    &basis.unwrap_or_default(),
                    run.excerpt(),
                    problem,
                ));
            }
        };
        let generated = Inputs { given: Buffers::new(), ..self.given.clone() };
        for inputs in [&generated, &self.given]
            .into_iter()
            .flat_map(|it| Fill::VARIED.map(|fill| Inputs { fill, ..it.clone() }))
            .chain(last_resort)
        {
            let frozen = self.on(vec![inputs]);
            let seen = frozen.observation(frozen.examine(&attempt, &run)?, run.clone()).finding;
            if seen.is_ok_and(|seen| seen.same_in_build(&failure)) {
                return Ok(frozen.into_problem(problem));
            }
        }
        Ok(problem.clone())
    }

    fn refusal(
        &self,
        reason: Shortfall,
        basis: &Basis,
        output: String,
        problem: &Problem,
    ) -> anyhow::Error {
        match reason {
            Shortfall::DoesNotFail
                if problem.criteria().reference.is_some() || self.has_two_devices() =>
            {
                anyhow!(
                    "the two sides agree: {basis}. Give the inputs that show \
                 the difference with --buffer and --groups, or a smaller --tolerance"
                )
            }
            Shortfall::DoesNotFail => anyhow!(
                "the module runs on each of {} inputs. To compare its results, give --reference or --reference-device",
                basis.inputs
            ),
            Shortfall::ReferenceRejects(_) => NotShown::CriteriaNotMet { reason, output }.into(),
            _ => anyhow!("{NO_MISCOMPILE}: {reason}"),
        }
    }

    /// The problem of reducing the wrong result that `case` has given: its inputs are frozen, it takes
    /// no new hazard, and the witnesses that side with the reference must go on to.
    fn holding(&self, wrong: &WrongResult, case: &Case, problem: &Problem) -> Result<Problem> {
        let attempt = Attempt::of(problem, Input::Case(case))?;
        let trial = Trial::new(self, &attempt, wrong.tested.clone(), wrong.reference.clone());
        let mut siding = Vec::new();
        for witness in witnesses(case, problem)?.into_iter().filter(|_| !wrong.is_drivers) {
            if trial.sides_with_reference(&witness, &wrong.inputs, &wrong.traces[1])? == Some(true)
            {
                siding.push(witness);
            }
        }
        let constraints = Some(Constraints::of(wrong, siding));
        Ok(Miscompile { constraints, ..self.on(vec![wrong.inputs.clone()]) }.into_problem(problem))
    }

    /// The simplest form of the case that gives a wrong result, on the plainest inputs with which it
    /// does. `None` if that is the case itself, on the inputs that it has had.
    pub(super) fn on_plainer_inputs(
        &self,
        problem: &Problem,
        case: &Case,
    ) -> Result<Option<(Problem, Case)>> {
        let [one_thread, first_elements] = case.language().footprint_patches(case.text());
        let mut forms = vec![[&one_thread[..], &first_elements].concat(), one_thread, Vec::new()];
        forms.dedup();
        let searched = self.choices.iter().filter(|inputs| !inputs.settings.is_empty()).cloned();
        let plainer = self.on(plain_choices(&self.given).into_iter().chain(searched).collect());
        for patches in forms {
            let simpler = case.with(case.document.apply(&patches));
            let Some(wrong) = plainer.wrong_result(problem, &simpler)? else { continue };
            if !patches.is_empty() || self.choices != [wrong.inputs.clone()] {
                return Ok(Some((self.holding(&wrong, &simpler, problem)?, simpler)));
            }
        }
        Ok(None)
    }
}

/// A reduction can drift to a bug of the reference, so other compilers vote: that of `--valid-with`,
/// and the embedded one, unless it would only vote with its own front end.
fn witnesses(case: &Case, problem: &Problem) -> Result<Vec<Command>> {
    let criteria = problem.criteria();
    let mut witnesses: Vec<Command> =
        criteria.valid_with.iter().map(|it| it.command(case)).collect::<Result<_>>()?;
    let embedded = recognise("shaderbug", &["compile".into()]);
    let sides = || [&case.source.command].into_iter().chain(&criteria.reference);
    let is_independent = sides().all(|side| side.compiler().front_end != embedded.front_end);
    if cfg!(feature = "embedded")
        && is_independent
        && case.layout == Layout::Expanded
        && let Some(flags) = sides().find_map(|side| translated(embedded, &case.command, side))
    {
        let rest = [case.name(), "-Od", "-Fo", "out.spv"].map(String::from);
        witnesses.push(Command::embedded(&[&flags[..], &rest].concat(), &case.command.folder)?);
    }
    Ok(witnesses)
}

/// Inputs that are plainer than the user's, the plainest first: one group, none of the user's
/// buffers, and one value everywhere.
fn plain_choices(given: &Inputs) -> Vec<Inputs> {
    let (uniform, none) = (Fill::PLAIN.map(Fill::Uniform), Buffers::new());
    let mut choices = Vec::new();
    for (groups, buffers) in [
        ([1; 3], &none),
        (given.groups, &none),
        ([1; 3], &given.given),
        (given.groups, &given.given),
    ] {
        for fill in uniform.into_iter().chain(Fill::VARIED) {
            let inputs = Inputs { groups, fill, given: buffers.clone(), ..Inputs::default() };
            if !choices.contains(&inputs) {
                choices.push(inputs);
            }
        }
    }
    choices
}
