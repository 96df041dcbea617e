//! Gets the two modules that are compared, and checks that they can be run.

use anyhow::{Result, bail};
use execution::Program;
use oracles::command::{Command, Purpose};
use oracles::device::Objection;
use oracles::dxil::Container;
use oracles::run::{Outcome, Run};

use super::trial::{Finding, Trial};
use super::{Miscompile, dxil};
use crate::problem::Attempt;

/// What a compiler has written that can be run.
#[derive(Clone, Copy)]
pub(super) enum Output<'a> {
    Spirv(&'a [u8]),
    Dxil(Container<'a>),
}

/// Why an output does not run.
enum Refusal {
    Invalid(Box<Run>),
    Unfit(String),
}

impl Miscompile {
    /// Runs the module of a run that has compiled.
    pub(super) fn examine(&self, attempt: &Attempt<'_>, run: &Run) -> Result<Finding> {
        let wrong_call = |reason: String| match attempt.is_original() {
            true => bail!("{reason}"),
            false => Ok(Finding::Unfit(reason)),
        };
        let no_module = |whose: &str| {
            wrong_call(format!(
                "--execute runs SPIR-V or DXIL, and {whose} writes none; give it an output file"
            ))
        };
        let Some(output) = output_of(run) else { return no_module("the command") };
        let mut tested = match self.load(output)? {
            Ok(program) => program,
            Err(Refusal::Invalid(run)) => return Ok(Finding::Failure(run)),
            Err(Refusal::Unfit(reason)) => return Ok(Finding::Unfit(reason)),
        };
        let mut other = tested.clone();
        if let Some(command) = attempt.reference() {
            let run = attempt.compile_quickly(&command)?;
            if run.outcome != Outcome::Compiled {
                return Ok(Finding::NoReference(Box::new(run)));
            }
            let Some(output) = output_of(&run) else { return no_module("the --reference command") };
            if matches!(output, Output::Dxil(_)) != tested.is_translated() {
                return wrong_call(
                    "one command writes DXIL and the other SPIR-V, whose buffers have other layouts; \
                     have both write the same"
                        .into(),
                );
            }
            other = match self.load(output)? {
                Ok(program) => program,
                Err(Refusal::Unfit(why)) => {
                    return Ok(Finding::Unfit(format!("for the reference, {why}")));
                }
                Err(Refusal::Invalid(objection)) => {
                    let failure = objection.outcome.signature();
                    let why =
                        failure.map_or(objection.complaint(), |failure| failure.message.clone());
                    return Ok(Finding::Unfit(format!("the reference's module is invalid: {why}")));
                }
            };
            if tested.is_translated() {
                tested.retype_like(&other);
            }
            tested.adopt(&other);
            other.adopt(&tested);
        }
        if let Some(Err(reason)) =
            attempt.is_original().then(|| self.given.verify(&[&tested, &other]))
        {
            return Ok(Finding::Unfit(reason.to_string()));
        }
        let mut finding = Trial::new(self, attempt, tested, other).search(&self.choices)?;
        if let Finding::Wrong(wrong) = &mut finding
            && wrong.tested.is_translated()
            && !wrong.is_drivers
        {
            match dxil::cross_check(attempt, wrong, self.devices()[1].describe()?.wave_size)? {
                Ok(translation) => wrong.translation = translation,
                Err(reason) => finding = Finding::Undecided(reason, Some(wrong.basis.clone())),
            }
        }
        Ok(finding)
    }

    fn load(&self, output: Output) -> Result<Result<Program, Refusal>> {
        let device = self.devices()[0];
        Ok(match output {
            Output::Dxil(container) => {
                dxil::program(container, &self.translator, device)?.map_err(Refusal::Unfit)
            }
            Output::Spirv(module) => match device.objection(module)? {
                Some(Objection::Invalid(run)) => Err(Refusal::Invalid(run)),
                Some(Objection::Unchecked(why)) => Err(Refusal::Unfit(why)),
                None => Program::new(module).map_err(|reason| Refusal::Unfit(reason.to_string())),
            },
        })
    }

    /// The program of a build that only advises, if it is of the same kind as the `reference`.
    pub(super) fn adviser(&self, run: &Run, reference: &Program) -> Result<Option<Program>> {
        Ok(match output_of(run).filter(|_| run.outcome == Outcome::Compiled) {
            Some(Output::Spirv(module)) if !reference.is_translated() => Program::new(module).ok(),
            Some(output @ Output::Dxil(_)) if reference.is_translated() => {
                let mut program = self.load(output)?.ok();
                program.iter_mut().for_each(|program| program.retype_like(reference));
                program
            }
            _ => None,
        })
    }
}

/// The module that a run wrote last.
pub(super) fn output_of(run: &Run) -> Option<Output<'_>> {
    let products = [&run.stdout].into_iter().chain(run.outputs.iter().map(|(_, bytes)| bytes));
    products.rev().find_map(|bytes| match execution::is_module(bytes) {
        true => Some(Output::Spirv(bytes)),
        false => Container::new(bytes).map(Output::Dxil),
    })
}

/// Whether a command has its compiler's flags against optimising.
pub(super) fn is_unoptimised(command: &Command) -> bool {
    let flags = &command.compiler().unoptimised_flags;
    let is_level =
        |arg: &&oracles::command::Arg| arg.is_for(Purpose::Optimisation) || arg.words() == *flags;
    let level = command.stages[0].args.iter().rfind(is_level);
    level.is_some_and(|last| last.words() == *flags) && command.stages.len() == 1
}

/// The command's first stage without optimisation, which would hide what the source leaves undefined.
/// `None` if we do not know how.
pub(super) fn unoptimised(command: &Command, wants_lines: bool) -> Option<Command> {
    let (mut plain, compiler) = (command.clone(), command.compiler());
    plain.stages.truncate(1);
    plain.retain(|arg| !arg.is_for(Purpose::Optimisation));
    plain.stages[0].push(&compiler.unoptimised_flags);
    if wants_lines {
        plain.stages[0].push(&compiler.line_flags);
    }
    (!compiler.unoptimised_flags.is_empty()).then_some(plain)
}
