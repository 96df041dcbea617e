//! Gets the two modules that are compared, and checks that they can be run.

use anyhow::{Result, bail};
use execution::Program;
use oracles::command::{Command, Purpose};
use oracles::device::Objection;
use oracles::run::{Outcome, Run};

use super::Miscompile;
use super::trial::{Finding, Trial};
use crate::problem::Attempt;

impl Miscompile {
    /// Runs the module of a run that has compiled.
    pub(super) fn examine(&self, attempt: &Attempt<'_>, run: &Run) -> Result<Finding> {
        let device = self.devices()[0];
        let no_module = |whose: &str| match attempt.is_original() {
            true => bail!(
                "--execute runs SPIR-V, and {whose} writes none; give it an output file and, for DXC \
 or clang, -spirv"
            ),
            false => Ok(Finding::Unfit(format!("{whose} writes no SPIR-V"))),
        };
        let Some(module) = module_of(run) else { return no_module("the command") };
        match device.objection(module)? {
            Some(Objection::Invalid(run)) => return Ok(Finding::Failure(run)),
            Some(Objection::Unchecked(why)) => return Ok(Finding::Unfit(why)),
            None => {}
        }
        let mut tested = match Program::new(module) {
            Ok(program) => program,
            Err(reason) => return Ok(Finding::Unfit(reason.to_string())),
        };
        let mut other = tested.clone();
        if let Some(command) = attempt.reference() {
            let run = attempt.compile_quickly(&command)?;
            if run.outcome != Outcome::Compiled {
                return Ok(Finding::NoReference(Box::new(run)));
            }
            let Some(module) = module_of(&run) else { return no_module("the --reference command") };
            other = match (device.objection(module)?, Program::new(module)) {
                (Some(Objection::Unchecked(why)), _) => {
                    return Ok(Finding::Unfit(format!("for the reference, {why}")));
                }
                (Some(Objection::Invalid(objection)), _) => {
                    let why = objection
                        .outcome
                        .signature()
                        .map_or(objection.complaint(), |it| it.message.clone());
                    return Ok(Finding::Unfit(format!("the reference's module is invalid: {why}")));
                }
                (None, Err(reason)) => {
                    return Ok(Finding::Unfit(format!("for the reference, {reason}")));
                }
                (None, Ok(program)) => program,
            };
            tested.adopt(&other);
            other.adopt(&tested);
        }
        if let Some(Err(reason)) =
            attempt.is_original().then(|| self.given.verify(&[&tested, &other]))
        {
            return Ok(Finding::Unfit(reason.to_string()));
        }
        Trial::new(self, attempt, tested, other).search(&self.choices)
    }
}

/// The module that a run wrote last.
pub(super) fn module_of(run: &Run) -> Option<&[u8]> {
    let products = [&run.stdout].into_iter().chain(run.outputs.iter().map(|(_, bytes)| bytes));
    products.rev().map(Vec::as_slice).find(|bytes| execution::is_module(bytes))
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
