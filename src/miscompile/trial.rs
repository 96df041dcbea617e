//! One candidate's modules, run on one set of inputs after another until they disagree.

use std::cell::OnceCell;
use std::time::Duration;

use execution::{
    Budget, Buffers, Cause, Comparison, Hazard, Inputs, Job, Program, Trace, compare, interpret,
};

use anyhow::Result;
use oracles::command::Command;
use oracles::device::{Device, Ran};
use oracles::run::{Outcome, Run};

use super::Miscompile;
use super::modules::{self, module_of};
use super::wrong::{Constraints, WrongResult};
use crate::problem::Attempt;

/// A compiler may leave these hazards to the device where the language defines them, or another
/// compiler happens to. So they excuse a difference even if only the tested module has them.
const LEFT_TO_THE_DEVICE: [Cause; 4] =
    [Cause::WideShift, Cause::UnusedChannel, Cause::Rounding, Cause::OutsideDomain];

pub(super) enum Finding {
    Agreement,
    Wrong(Box<WrongResult>),
    /// The module is invalid, or the driver crashed or hung on it.
    Failure(Box<Run>),
    /// The results differ, for this reason and by no compiler's fault.
    NoFault(String),
    /// The reason why the module cannot be run on these inputs.
    NotRun(String),
    /// The reason why the module cannot be run on any inputs.
    Unfit(String),
    /// The run in which the reference does not compile the input.
    NoReference(Box<Run>),
}

pub(super) struct Trial<'a> {
    symptom: &'a Miscompile,
    attempt: &'a Attempt<'a>,
    /// The reference's command. `None` if both sides are the tested module.
    reference_command: Option<Command>,
    tested: Program,
    reference: Program,
    /// The reference without optimisation, once it has been asked for.
    plain: OnceCell<Option<Program>>,
}

/// The trace of a build of the reference, or of the tested module.
type Traced<'a> = (&'a Program, &'a Trace);

impl<'a> Trial<'a> {
    pub fn new(
        symptom: &'a Miscompile,
        attempt: &'a Attempt<'a>,
        tested: Program,
        reference: Program,
    ) -> Self {
        Trial {
            symptom,
            attempt,
            reference_command: attempt.reference(),
            tested,
            reference,
            plain: OnceCell::new(),
        }
    }

    /// Prefers a wrong result that has no hazards, and any wrong result to a failure to tell.
    pub fn search(&self, choices: &[Inputs]) -> Result<Finding> {
        let (mut best, mut has_agreed) = (Finding::Agreement, false);
        for inputs in choices {
            match (self.on(inputs)?, &best) {
                (Finding::Wrong(wrong), _) if wrong.caveats().is_empty() => {
                    return Ok(Finding::Wrong(wrong));
                }
                (failure @ (Finding::Failure(_) | Finding::Unfit(_)), _) => return Ok(failure),
                (Finding::Agreement, _) => has_agreed = true,
                (Finding::Wrong(wrong), Finding::Wrong(earlier))
                    if earlier.is_checked() || !wrong.is_checked() => {}
                (wrong @ Finding::Wrong(_), _) => best = wrong,
                (doubt, Finding::Agreement | Finding::NotRun(_)) => best = doubt,
                _ => {}
            }
        }
        // Inputs that no real run has may well keep a loop going.
        Ok(if has_agreed && matches!(best, Finding::NotRun(_)) { Finding::Agreement } else { best })
    }

    fn constraints(&self) -> Option<&Constraints> {
        self.symptom.constraints.as_ref()
    }

    fn trace(
        &self,
        program: &Program,
        buffers: &Buffers,
        inputs: &Inputs,
        device: &Device,
    ) -> Result<Trace> {
        let budget = self.constraints().map_or(Budget::DEFAULT, |constraints| constraints.budget);
        Ok(interpret(program, buffers, inputs.groups, device.describe()?.wave_size, budget))
    }

    fn on(&self, inputs: &Inputs) -> Result<Finding> {
        let (tested, reference, [device, reference_device]) =
            (&self.tested, &self.reference, self.symptom.devices());
        let buffers = match inputs.buffers(&[reference, tested]) {
            Ok(buffers) => buffers,
            Err(reason) => return Ok(Finding::Unfit(reason.to_string())),
        };
        // The same waves on both sides, so that their sizes are no difference to the interpreter.
        let right = self.trace(reference, &buffers, inputs, reference_device)?;
        if let Some(endless) = right.hazards.iter().find(|it| it.cause == Cause::Endless) {
            return Ok(Finding::NotRun(self.explain(inputs, (reference, *endless))?));
        }
        let wrong = self.trace(tested, &buffers, inputs, device)?;
        if let Some(finding) = self.refusal(&[(tested, &wrong), (reference, &right)]) {
            return Ok(finding);
        }
        if self.constraints().is_some_and(|it| it.shows_without_device)
            && self.agrees((tested, &wrong), &right)
        {
            return Ok(Finding::Agreement);
        }

        let limit = self
            .constraints()
            .map_or(Duration::MAX, |it| it.time)
            .min(oracles::context().settings().timeout);
        let run = |program, device: &Device, groups| {
            device.run(Job::new(program, &buffers, groups), limit, self.attempt.cancel())
        };
        let doubt = right.hazards.iter().find(|it| {
            matches!(it.cause, Cause::OutOfRange | Cause::PartialBarrier | Cause::Uninitialised)
        });
        let (got, spent) = match (run(tested, device, inputs.groups)?, doubt) {
            (Ran::Outputs(outputs, spent), _) => (outputs, spent),
            (Ran::Unfit(reason), _) => return Ok(Finding::Unfit(reason)),
            (Ran::Failed(failure), None) => return Ok(Finding::Failure(failure)),
            // With no thread to run, only building the pipeline can fail.
            (Ran::Failed(_), Some(hazard)) => {
                return Ok(match run(tested, device, [0; 3])? {
                    Ran::Failed(failure) => Finding::Failure(failure),
                    _ => Finding::NotRun(self.explain(inputs, (reference, *hazard))?),
                });
            }
        };
        if self.reference_command.is_none() && !self.symptom.has_two_devices() {
            return Ok(Finding::Agreement);
        }
        let expected = match run(reference, reference_device, inputs.groups)? {
            Ran::Outputs(outputs, _) => outputs,
            Ran::Unfit(reason) => {
                return Ok(Finding::Unfit(format!("for the reference, {reason}")));
            }
            Ran::Failed(run) => {
                let failure = run.outcome.signature().map(ToString::to_string).unwrap_or_default();
                return Ok(Finding::NotRun(format!(
                    "the reference fails on its device: {failure}"
                )));
            }
        };
        self.weigh(inputs, buffers, [got, expected], [wrong, right], spent)
    }

    /// Decides what the differences between two runs amount to.
    fn weigh(
        &self,
        inputs: &Inputs,
        buffers: Buffers,
        mut outputs: [Buffers; 2],
        traces: [Trace; 2],
        spent: Duration,
    ) -> Result<Finding> {
        let (tested, reference) = (&self.tested, &self.reference);
        // A buffer that one compiler has optimised out stays as it was.
        let slots: Vec<_> = outputs.iter().flat_map(|it| it.keys().copied()).collect();
        for (side, slot) in (0..2).flat_map(|side| slots.iter().map(move |slot| (side, slot))) {
            outputs[side].entry(*slot).or_insert_with(|| buffers[slot].clone());
        }
        let compared = |all: &[Traced], blames_source: &dyn Fn(Cause) -> bool| -> Comparison {
            let traces: Vec<&Trace> = all.iter().map(|it| it.1).collect();
            compare(
                [tested, reference],
                [&outputs[0], &outputs[1]],
                &traces,
                blames_source,
                self.symptom.tolerance,
            )
        };
        let mut all = vec![(tested, &traces[0]), (reference, &traces[1])];
        let first = compared(&all, &|_| false);
        if first.mismatches.is_empty() && first.excuse.is_none() {
            return Ok(Finding::Agreement);
        }
        if let Some(conflict) = tested.conflict(reference) {
            return Ok(Finding::NoFault(format!("the two modules differ in {conflict}")));
        }
        let plain = self.trace_plain(inputs)?;
        all.extend(plain.as_ref().map(|(program, trace)| (*program, trace)));
        if let Some(finding) = self.refusal(&all) {
            return Ok(finding);
        }
        let knows_source =
            plain.is_some() || self.reference_command.as_ref().is_none_or(modules::is_unoptimised);
        let Comparison { mut mismatches, excuse } =
            compared(&all, &|cause| !knows_source || LEFT_TO_THE_DEVICE.contains(&cause));
        // The mismatches that the interpreter vouches for come first, and the rest must be of their kind.
        mismatches.sort_by_key(|it| (!it.is_confirmed, it.is_drivers));
        let kind = |it: &execution::Mismatch| {
            (it.is_confirmed, it.is_drivers || self.reference_command.is_none())
        };
        let wanted = match self.constraints() {
            Some(constraints) if constraints.is_checked => Some((true, constraints.is_drivers)),
            _ => mismatches.first().map(kind),
        };
        mismatches.retain(|it| Some(kind(it)) == wanted);
        let is_drivers = match (mismatches.first(), excuse) {
            (Some(first), _) => kind(first).1,
            (None, Some((index, hazard))) => {
                return Ok(Finding::NoFault(format!(
                    "the results differ, but the shader {}",
                    all[index].0.describe(hazard)
                )));
            }
            (None, None) => return Ok(Finding::Agreement),
        };
        let [device, reference_device] = self.symptom.devices().map(|it| it.describe());
        let (device, reference_device) = (device?, reference_device?);
        if device.wave_size != reference_device.wave_size && tested.uses_waves() {
            return Ok(Finding::NoFault(format!(
                "the results differ, but the shader uses waves, and the devices' have {} and {} lanes",
                device.wave_size, reference_device.wave_size
            )));
        }
        for witness in self.constraints().iter().flat_map(|constraints| &constraints.witnesses) {
            if self.sides_with_reference(witness, inputs, &traces[1])? == Some(false) {
                return Ok(Finding::NoFault(
                    "a third compiler no longer sides with the reference".into(),
                ));
            }
        }
        let mut hazards = Vec::new();
        let mut add_new = |sides: &[Traced]| {
            let start = hazards.len();
            for (program, hazard) in sides
                .iter()
                .rev()
                .flat_map(|(program, trace)| trace.hazards.iter().map(move |it| (program, it)))
            {
                if hazards.iter().all(|(cause, _)| *cause != hazard.cause) {
                    hazards.push((hazard.cause, program.describe(*hazard)));
                }
            }
            hazards[start..].to_vec()
        };
        let (hazards, own_hazards) = (add_new(&all[1..]), add_new(&all[..1]));
        let [got, expected] = outputs;
        Ok(Finding::Wrong(Box::new(WrongResult {
            tested: tested.clone(),
            reference: reference.clone(),
            inputs: inputs.clone(),
            devices: [device.name.clone(), reference_device.name.clone()],
            buffers,
            expected,
            got,
            mismatches,
            traces,
            hazards,
            own_hazards,
            is_drivers,
            spent,
        })))
    }

    /// Whether the interpreter gets the reference's results from another module, and all are defined.
    fn agrees(&self, (program, trace): Traced, right: &Trace) -> bool {
        let outputs = [trace.outputs(program), right.outputs(&self.reference)];
        let comparison = compare(
            [program, &self.reference],
            [&outputs[0], &outputs[1]],
            &[trace, right],
            &|_| false,
            self.symptom.tolerance,
        );
        let is_untouched = |side: usize, trace: &Trace| {
            outputs[side]
                .keys()
                .all(|slot| outputs[1 - side].contains_key(slot) || !trace.writes(*slot))
        };
        comparison.mismatches.is_empty()
            && trace.is_complete()
            && is_untouched(0, trace)
            && is_untouched(1, right)
    }

    /// A reduction may bring in no hazard.
    fn refusal(&self, all: &[Traced]) -> Option<Finding> {
        let allowed = &self.constraints()?.causes;
        all.iter().find_map(|(program, trace)| {
            let new = trace.hazards.iter().find(|it| !allowed.contains(&it.cause))?;
            Some(Finding::NoFault(format!("the shader now {}", program.describe(*new))))
        })
    }

    /// Another build of the candidate, if it compiles and takes the same inputs.
    fn build(&self, command: &Command) -> Result<Option<Program>> {
        let run = self.attempt.compile_quickly(command)?;
        let module = module_of(&run).filter(|_| run.outcome == Outcome::Compiled);
        let mut program = module.and_then(|module| Program::new(module).ok());
        program.iter_mut().for_each(|it| it.adopt(&self.reference));
        Ok(program.filter(|it| it.conflict(&self.reference).is_none()))
    }

    fn trace_other(&self, program: &Program, inputs: &Inputs) -> Result<Option<Trace>> {
        let Ok(buffers) = inputs.buffers(&[&self.reference, &self.tested, program]) else {
            return Ok(None);
        };
        self.trace(program, &buffers, inputs, self.symptom.devices()[1]).map(Some)
    }

    /// An optimiser folds away much that is undefined, so the reference is built without one too.
    /// Outside a reduction that build also has line numbers.
    fn trace_plain(&self, inputs: &Inputs) -> Result<Option<(&Program, Trace)>> {
        if self.plain.get().is_none() {
            let wants_lines = self.constraints().is_none();
            let needed = self
                .reference_command
                .as_ref()
                .filter(|it| wants_lines || !modules::is_unoptimised(it));
            let command = needed.and_then(|it| modules::unoptimised(it, wants_lines));
            let program = command.map_or(Ok(None), |command| self.build(&command))?;
            self.plain.get_or_init(|| program);
        }
        let Some(Some(program)) = self.plain.get() else { return Ok(None) };
        let trace = self.trace_other(program, inputs)?;
        Ok(trace.filter(Trace::is_complete).map(|trace| (program, trace)))
    }

    /// Describes a hazard, with its line if the unoptimised build has the same hazard.
    fn explain(&self, inputs: &Inputs, (program, hazard): (&Program, Hazard)) -> Result<String> {
        let plain = if self.constraints().is_some() { None } else { self.trace_plain(inputs)? };
        let placed = plain.and_then(|(plain, trace)| {
            Some(plain.describe(*trace.hazards.iter().find(|it| it.cause == hazard.cause)?))
        });
        Ok(format!("the shader {}", placed.unwrap_or_else(|| program.describe(hazard))))
    }

    /// Whether another compiler sides with the reference, if it can be told.
    pub fn sides_with_reference(
        &self,
        witness: &Command,
        inputs: &Inputs,
        right: &Trace,
    ) -> Result<Option<bool>> {
        let Some(program) = self.build(&witness.for_input_of(self.attempt.command))? else {
            return Ok(None);
        };
        let trace = self.trace_other(&program, inputs)?.filter(Trace::is_complete);
        Ok(trace.map(|trace| self.agrees((&program, &trace), right)))
    }
}
