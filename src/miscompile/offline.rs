//! Checks and compares modules without a Vulkan device.

use anyhow::Result;
use execution::{
    Budget, Coverage, Inputs, Program, Search, Tolerance, Unsupported, compare, interpret,
};
use oracles::device::{Device, Objection};

use super::trial::LEFT_TO_THE_COMPILER;
use crate::problem::Basis;

/// The lanes of a wave, where no device says how many it has.
const WAVE_SIZE: u32 = 32;

/// What the interpreter makes of two modules.
pub(crate) enum Agreement {
    Agree(Basis),
    Differ,
    /// Their results cannot be compared, since they differ in this binding or layout.
    Conflict(String),
    Undecided(String),
}

/// Vulkan's rules for a module, with the validator kept ready.
pub(crate) struct Validator(Device);

impl Validator {
    pub(crate) fn new() -> Validator {
        Validator(Device::new(None))
    }

    /// Why a module is not known to be valid.
    pub(crate) fn complaint(&self, module: &[u8]) -> Result<Option<String>> {
        Ok(self.0.objection(module)?.map(|objection| match objection {
            Objection::Invalid(run) => {
                run.outcome.signature().map_or(run.complaint(), |failure| failure.title())
            }
            Objection::Unchecked(reason) => reason,
        }))
    }
}

/// Runs two modules in the interpreter, on the inputs that `--execute` would choose.
pub(crate) fn interpret_both(reference: &[u8], tested: &[u8]) -> Agreement {
    let agreement = || -> Result<Agreement, Unsupported> {
        let (mut reference, mut tested) = (Program::new(reference)?, Program::new(tested)?);
        tested.adopt(&reference);
        reference.adopt(&tested);
        if let Some(conflict) = tested.conflict(&reference) {
            return Ok(Agreement::Conflict(conflict));
        }
        let search = Search::new(&reference, &Inputs::default(), WAVE_SIZE)?;
        let (mut choices, mut coverage, mut basis) =
            (search.fills().to_vec(), Coverage::default(), Basis::default());
        choices.extend(search.finish()?);
        for inputs in choices {
            let buffers = inputs.buffers(&[&reference, &tested])?;
            let [wrong, right] = [&tested, &reference].map(|program| {
                interpret(program, &buffers, inputs.groups, WAVE_SIZE, Budget::DEFAULT)
            });
            if !wrong.is_complete() || !right.is_complete() {
                continue;
            }
            // A buffer that one compiler has optimised out stays as it was.
            let [got, expected] =
                [(&wrong, &tested), (&right, &reference)].map(|(trace, program)| {
                    buffers.clone().into_iter().chain(trace.outputs(program)).collect()
                });
            let is_sources = |cause| LEFT_TO_THE_COMPILER.contains(&cause);
            let comparison = compare(
                [&tested, &reference],
                [&got, &expected],
                &[&wrong, &right],
                &is_sources,
                Tolerance::DEFAULT,
            );
            if comparison.mismatches.iter().any(|mismatch| mismatch.is_confirmed) {
                return Ok(Agreement::Differ);
            }
            coverage.add(&right);
            basis.inputs += 1;
            basis.values_compared += right.result_count().saturating_sub(comparison.set_aside);
        }
        (basis.instructions_run, basis.instructions) = coverage.count(&reference);
        Ok(match basis.values_compared {
            0 => Agreement::Undecided("the shader gives no defined value".into()),
            _ => Agreement::Agree(basis),
        })
    };
    agreement().unwrap_or_else(|reason| Agreement::Undecided(reason.0))
}
