//! Runs DXIL through a translator, and tells the translator's bugs from the compiler's.

use anyhow::Result;
use execution::{Budget, Knowledge, Mismatch, Program, interpret};
use oracles::command::Command;
use oracles::device::{Device, Objection};
use oracles::dxil::{Container, TRANSLATOR, Translator};
use oracles::run::Outcome;

use super::modules::{Output, output_of};
use super::wrong::WrongResult;
use crate::problem::Attempt;

/// What the reference's own SPIR-V says of a wrong result in translated DXIL.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Translation {
    /// It has the expected values too.
    Confirmed,
    /// There is none, or it does not tell.
    Unchecked,
}

impl Translation {
    /// A sentence for whoever is about to blame the compiler.
    pub(super) fn note(self) -> String {
        let check = match self {
            Translation::Confirmed => "the reference's own SPIR-V gives the expected values too",
            Translation::Unchecked => {
                "no SPIR-V of the reference gives the expected values, so the translator may be at fault"
            }
        };
        format!("all DXIL was run through the translator {TRANSLATOR}, and {check}")
    }
}

/// The program of a container, or else why it cannot be run. That is never the compiler's fault.
pub(crate) fn program(
    container: Container,
    translator: &Translator,
    device: &Device,
) -> Result<Result<Program, String>> {
    let (allowed, lanes) = (container.wave_sizes(), device.describe()?.wave_size);
    if !allowed.contains(&(lanes as usize)) {
        return Ok(Err(format!("its `WaveSize` excludes the device's waves of {lanes} lanes")));
    }
    let module = match translator.translate(container)? {
        Ok(module) => module,
        Err(reason) => return Ok(Err(reason)),
    };
    Ok(match device.objection(&module)? {
        Some(Objection::Invalid(run)) => {
            let why =
                run.outcome.signature().map_or(run.complaint(), |failure| failure.message.clone());
            Err(format!("{TRANSLATOR} makes an invalid module of it: {why}"))
        }
        Some(Objection::Unchecked(why)) => Err(why),
        None => Program::translated(&module).map_err(|reason| reason.to_string()),
    })
}

/// Checks a wrong result in translated DXIL. The inner error says why the compiler is not to blame.
pub(super) fn cross_check(
    attempt: &Attempt<'_>,
    wrong: &mut WrongResult,
    wave_size: u32,
) -> Result<Result<Translation, String>> {
    let checked = against_direct_build(attempt, wrong, wave_size)?;
    // DXIL has no specialisation constants: one compiler keeps the value, and another makes a uniform.
    Ok(match wrong.tested.lone_constants(&wrong.reference) {
        Some(slot) if checked == Ok(Translation::Unchecked) => Err(format!(
            "the results differ, but only one side reads the constant buffer {slot}, as when one \
             compiler makes a uniform of a `vk::constant_id`"
        )),
        _ => checked,
    })
}

/// Holds a wrong result against the reference's own SPIR-V, which no translator has touched.
fn against_direct_build(
    attempt: &Attempt<'_>,
    wrong: &mut WrongResult,
    wave_size: u32,
) -> Result<Result<Translation, String>> {
    let Some(direct) = direct_build(attempt, wrong)? else { return Ok(Ok(Translation::Unchecked)) };
    let trace = interpret(&direct, &wrong.buffers, wrong.inputs.groups, wave_size, Budget::DEFAULT);
    let knowledge = |mismatch: &Mismatch| trace.knowledge(mismatch.slot, mismatch.field);
    let has = |mismatch: &Mismatch, wanted: u64| {
        let Knowledge::Value { bits, .. } = knowledge(mismatch) else { return false };
        let numeric = mismatch.field.numeric;
        let gap = |one, other| (numeric.value(one) - numeric.value(other)).abs();
        bits == wanted
            || numeric.is_float() && gap(bits, wanted) < gap(mismatch.expected, mismatch.got) / 4.0
    };
    if wrong.mismatches.iter().any(|mismatch| has(mismatch, mismatch.expected)) {
        wrong.mismatches.retain(|mismatch| has(mismatch, mismatch.expected));
        return Ok(Ok(Translation::Confirmed));
    }
    let excuse = |mismatch: &Mismatch| match knowledge(mismatch) {
        Knowledge::Undefined(hazard) => Some(format!("the shader {}", direct.describe(hazard))),
        _ => has(mismatch, mismatch.got).then(|| {
            format!(
                "the reference's own SPIR-V gives the command's values, so {TRANSLATOR} or the \
                 reference's DXIL is at fault"
            )
        }),
    };
    let first = excuse(&wrong.mismatches[0]).unwrap_or_default();
    if wrong.mismatches.iter().all(|mismatch| excuse(mismatch).is_some()) {
        return Ok(Err(format!("the results differ, but {first}")));
    }
    wrong.mismatches.retain(|mismatch| excuse(mismatch).is_none());
    Ok(Ok(Translation::Unchecked))
}

/// The reference's SPIR-V, if it makes one that takes the same buffers.
fn direct_build(attempt: &Attempt<'_>, wrong: &WrongResult) -> Result<Option<Program>> {
    let Some(command) = attempt.reference().and_then(for_spirv) else { return Ok(None) };
    let run = attempt.compile_quickly(&command)?;
    let Some(Output::Spirv(module)) = output_of(&run).filter(|_| run.outcome == Outcome::Compiled)
    else {
        return Ok(None);
    };
    let Ok(mut program) = Program::new(module) else { return Ok(None) };
    Ok(program.bind_like(&wrong.reference).then_some(program))
}

/// The command's first stage, making SPIR-V with Direct3D's layouts. `None` if we do not know how.
fn for_spirv(mut command: Command) -> Option<Command> {
    let flags = &command.compiler().spirv_flags;
    command.stages.truncate(1);
    command.stages[0].push(flags);
    (!flags.is_empty()).then_some(command)
}
