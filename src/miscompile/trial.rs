//! One candidate's modules, run on one set of inputs.

use std::cell::OnceCell;
use std::time::Duration;

use execution::{
    Budget, Buffers, Cause, Comparison, Hazard, Inputs, Job, Mismatch, Program, Trace, compare,
    interpret,
};

use anyhow::Result;
use oracles::command::Command;
use oracles::device::{Device, Ran};
use oracles::extension::Content;
use oracles::run::Run;

use super::Miscompile;
use super::dxil::Translation;
use super::modules;
use super::wrong::{Constraints, LEAST_TIME, SLACK, WrongResult};
use crate::problem::{Attempt, Basis};

/// A compiler may choose its own formulas, precision and image formats. So these hazards excuse a
/// difference even if only the tested module has them.
pub(super) const LEFT_TO_THE_COMPILER: [Cause; 3] =
    [Cause::Rounding, Cause::RelaxedRange, Cause::UnusedChannel];
/// An optimiser puts any value in the place of these, so an optimised reference may hide them.
const FOLDED_AWAY: [Cause; 2] = [Cause::Uninitialised, Cause::MissingReturn];
/// With these hazards, a module may crash or hang a sound driver.
const FATAL: [Cause; 6] = [
    Cause::OutOfRange,
    Cause::PartialBarrier,
    Cause::Uninitialised,
    Cause::UninitialisedShared,
    Cause::Endless,
    Cause::UndefinedLoop,
];
/// The time that a run gets if the reference has a loop that may not end on its inputs.
const OPEN_LOOP_TIME: Duration = Duration::from_secs(5);
/// The budget for a difference that lies beyond the usual one.
const PATIENT: Budget = Budget { in_all: 16 * Budget::DEFAULT.in_all, ..Budget::DEFAULT };

pub(super) enum Finding {
    /// No value is wrong. The text tells of a difference that the shader allows.
    Agreement(Basis, Option<String>),
    Wrong(Box<WrongResult>),
    /// The module is invalid.
    Failure(Box<Run>),
    DeviceFailure(Box<DeviceFailure>),
    /// Why no compiler can be blamed, and none cleared.
    Undecided(String, Option<Basis>),
    /// The reason why the module cannot be run on any inputs.
    Unfit(String),
    /// The run in which the reference does not compile the input.
    NoReference(Box<Run>),
}

/// A run in which the driver crashed or hung on the tested module.
pub(super) struct DeviceFailure {
    pub run: Run,
    pub program: Program,
    pub inputs: Inputs,
    /// Says so if the module is to blame, and not the driver.
    pub caveat: Option<String>,
}

/// What one set of inputs comes to.
pub(super) enum Round {
    /// So many values were compared and agree. The excuse is for others, which differ.
    Alike {
        values: usize,
        excuse: Option<String>,
    },
    Wrong(Box<WrongResult>),
    /// The results differ, and for this reason it cannot be told whether they may.
    Doubt(String),
    /// The reason why the module cannot be run on these inputs.
    NotRun(String),
    /// A finding that no other inputs would change.
    Ends(Finding),
}

fn undecided(reason: String) -> Round {
    Round::Ends(Finding::Undecided(reason, None))
}

/// Whether signed arithmetic wraps around in the language of a command's input, if that is known.
fn wraps_signed(command: &Command) -> Option<bool> {
    let named = Content::of(command.input().unwrap_or_default());
    let content = named.filter(|content| content.is_ir()).or(command.language()).or(named)?;
    Some(!matches!(content, Content::Hlsl | Content::Header))
}

pub(super) struct Trial<'a> {
    pub symptom: &'a Miscompile,
    pub attempt: &'a Attempt<'a>,
    /// The reference's command. `None` if both sides are the tested module.
    reference_command: Option<Command>,
    pub tested: Program,
    pub reference: Program,
    /// The reference without optimisation, once it has been asked for.
    plain: OnceCell<Option<Program>>,
}

/// The trace of a build of the reference, or of the tested module.
type Traced<'a> = (&'a Program, &'a Trace);

impl<'a> Trial<'a> {
    pub fn new(
        symptom: &'a Miscompile,
        attempt: &'a Attempt<'a>,
        mut tested: Program,
        mut reference: Program,
    ) -> Self {
        // The shader's language says what is defined, and SPIR-V what the tested module computes.
        tested.set_wraps_signed(true);
        wraps_signed(attempt.command)
            .into_iter()
            .for_each(|wraps| reference.set_wraps_signed(wraps));
        Trial {
            symptom,
            attempt,
            reference_command: attempt.reference(),
            tested,
            reference,
            plain: OnceCell::new(),
        }
    }

    /// Whether there is anything to compare the tested module's run with.
    pub fn has_two_sides(&self) -> bool {
        self.reference_command.is_some() || self.symptom.has_two_devices()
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

    pub fn trace_reference(&self, buffers: &Buffers, inputs: &Inputs) -> Result<Trace> {
        self.trace(&self.reference, buffers, inputs, self.symptom.devices()[1])
    }

    pub fn is_endless(&self, trace: &Trace) -> Option<Hazard> {
        trace.hazards.iter().find(|hazard| hazard.cause == Cause::Endless).copied()
    }

    /// Runs both sides on `buffers`, on which the interpreter has got `right` from the reference.
    pub fn on(&self, inputs: &Inputs, buffers: Buffers, right: Trace) -> Result<Round> {
        let (tested, reference, [device, reference_device]) =
            (&self.tested, &self.reference, self.symptom.devices());
        if let Some(endless) = self.is_endless(&right) {
            return Ok(Round::NotRun(self.explain(inputs, endless)?));
        }
        let wrong = self.trace(tested, &buffers, inputs, device)?;
        if let Some(round) = self.refusal(&[(tested, &wrong), (reference, &right)]) {
            return Ok(round);
        }
        if self.constraints().is_some_and(|constraints| constraints.shows_without_device)
            && self.agrees((tested, &wrong), &right)
        {
            return Ok(Round::Alike { values: right.result_count(), excuse: None });
        }

        let open_loop = |trace: &Trace| {
            trace.hazards.iter().find(|hazard| hazard.cause == Cause::UndefinedLoop).copied()
        };
        let usual = self
            .constraints()
            .map_or(Duration::MAX, |constraints| constraints.time)
            .min(oracles::context().settings().timeout);
        let brief = if open_loop(&right).is_some() { usual.min(OPEN_LOOP_TIME) } else { usual };
        let run = |program, device: &Device, groups, limit| {
            device.run(Job::new(program, &buffers, groups), limit, self.attempt.cancel())
        };
        let fatal = |trace: &Trace| {
            trace.hazards.iter().find(|hazard| FATAL.contains(&hazard.cause)).copied()
        };
        // A loop that only the tested module does not leave need not be waited for long.
        let hangs = self
            .is_endless(&wrong)
            .filter(|_| right.most_steps * u64::from(SLACK * SLACK) < wrong.most_steps);
        let hangs = hangs.or(open_loop(&wrong)).filter(|_| open_loop(&right).is_none());
        let mut limit = brief;
        if hangs.is_some()
            && let Ran::Outputs(_, spent) = run(reference, device, inputs.groups, usual)?
        {
            limit = usual.min(spent * SLACK + LEAST_TIME);
        }
        let failure = |run: Box<Run>, hazard: Option<Hazard>| {
            let caveat = hazard.map(|hazard| {
                let what = tested.describe(hazard);
                format!("the compiler is at fault, and not the driver: the module {what}, which the reference does not")
            });
            let failure = DeviceFailure {
                run: *run,
                program: tested.clone(),
                inputs: inputs.clone(),
                caveat,
            };
            Round::Ends(Finding::DeviceFailure(Box::new(failure)))
        };
        let (got, spent) = match (run(tested, device, inputs.groups, limit)?, fatal(&right)) {
            (Ran::Outputs(outputs, spent), _) => (outputs, spent),
            (Ran::Unfit(reason), _) => return Ok(Round::Ends(Finding::Unfit(reason))),
            (Ran::Failed(run), None) => return Ok(failure(run, hangs.or(fatal(&wrong)))),
            (Ran::Failed(run), Some(_)) if hangs.is_some() && run.outcome.is_hang() => {
                return Ok(failure(run, hangs));
            }
            // With no thread to run, only building the pipeline can fail.
            (Ran::Failed(_), Some(hazard)) => {
                return Ok(match run(tested, device, [0; 3], usual)? {
                    Ran::Failed(run) => failure(run, None),
                    _ => Round::NotRun(self.explain(inputs, hazard)?),
                });
            }
        };
        if !self.has_two_sides() {
            return Ok(Round::Alike { values: 0, excuse: None });
        }
        let expected = match run(reference, reference_device, inputs.groups, brief)? {
            Ran::Outputs(outputs, _) => outputs,
            Ran::Unfit(reason) => {
                return Ok(Round::Ends(Finding::Unfit(format!("for the reference, {reason}"))));
            }
            Ran::Failed(run) => {
                let failure = run.outcome.signature().map(ToString::to_string).unwrap_or_default();
                return Ok(Round::NotRun(format!("the reference fails on its device: {failure}")));
            }
        };
        let outputs = [got, expected];
        let is_cut_short = right.hazards.iter().any(|hazard| hazard.cause == Cause::OverBudget);
        match self.weigh(inputs, &buffers, outputs.clone(), [wrong, right], spent)? {
            Round::Doubt(_) if is_cut_short && self.constraints().is_none() => {
                let trace = |program, device: &Device| -> Result<Trace> {
                    Ok(interpret(
                        program,
                        &buffers,
                        inputs.groups,
                        device.describe()?.wave_size,
                        PATIENT,
                    ))
                };
                let traces = [trace(tested, device)?, trace(reference, reference_device)?];
                self.weigh(inputs, &buffers, outputs, traces, spent)
            }
            round => Ok(round),
        }
    }

    /// Decides what the differences between two runs amount to.
    fn weigh(
        &self,
        inputs: &Inputs,
        buffers: &Buffers,
        mut outputs: [Buffers; 2],
        traces: [Trace; 2],
        spent: Duration,
    ) -> Result<Round> {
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
        let (first, values) = (compared(&all, &|_| false), traces[1].result_count());
        if first.mismatches.is_empty() && first.excuse.is_none() {
            return Ok(Round::Alike { values, excuse: None });
        }
        if let Some(conflict) = tested.conflict(reference) {
            return Ok(undecided(format!("the two modules differ in {conflict}")));
        }
        let plain = self.trace_plain(inputs)?;
        all.extend(plain.as_ref().map(|(program, trace)| (*program, trace)));
        if let Some(round) = self.refusal(&all) {
            return Ok(round);
        }
        let knows_source =
            plain.is_some() || self.reference_command.as_ref().is_none_or(modules::is_unoptimised);
        let Comparison { mut mismatches, excuse, set_aside } = compared(&all, &|cause| {
            LEFT_TO_THE_COMPILER.contains(&cause) || !knows_source && FOLDED_AWAY.contains(&cause)
        });
        // Only a value that the interpreter vouches for is wrong, and all must have one culprit.
        let unconfirmed = mismatches.iter().find(|mismatch| !mismatch.is_confirmed).copied();
        mismatches.retain(|mismatch| mismatch.is_confirmed);
        let blames_driver =
            |mismatch: &Mismatch| mismatch.is_drivers || self.reference_command.is_none();
        let is_drivers = match self.constraints() {
            Some(constraints) => constraints.is_drivers,
            None => mismatches.iter().all(blames_driver),
        };
        mismatches.retain(|mismatch| blames_driver(mismatch) == is_drivers);
        if mismatches.is_empty() {
            let excuse = excuse
                .map(|(index, hazard)| format!("the shader {}", all[index].0.describe(hazard)));
            return Ok(match unconfirmed {
                Some(mismatch) => Round::Doubt(self.doubt(mismatch, &traces[1])),
                None => Round::Alike { values: values.saturating_sub(set_aside), excuse },
            });
        }
        let [device, reference_device] = self.symptom.devices().map(|it| it.describe());
        let (device, reference_device) = (device?, reference_device?);
        if device.wave_size != reference_device.wave_size && tested.uses_waves() {
            return Ok(undecided(format!(
                "the results differ, but the shader uses waves, and the devices' have {} and {} lanes",
                device.wave_size, reference_device.wave_size
            )));
        }
        for witness in self.constraints().iter().flat_map(|constraints| &constraints.witnesses) {
            if self.sides_with_reference(witness, inputs, &traces[1])? == Some(false) {
                return Ok(Round::Doubt(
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
        Ok(Round::Wrong(Box::new(WrongResult {
            tested: tested.clone(),
            reference: reference.clone(),
            inputs: inputs.clone(),
            devices: [device.name.clone(), reference_device.name.clone()],
            buffers: buffers.clone(),
            basis: Basis::default(),
            expected,
            got,
            mismatches,
            traces,
            hazards,
            own_hazards,
            is_drivers,
            translation: Translation::Unchecked,
            spent,
        })))
    }

    /// Why a difference cannot be judged, although the shader has no excuse for it.
    fn doubt(&self, Mismatch { slot, field, expected, .. }: Mismatch, right: &Trace) -> String {
        let why = match (
            right.knowledge(slot, field),
            right.hazards.iter().find(|hazard| hazard.cause.is_interpreters()),
        ) {
            (
                execution::Knowledge::Value { bits, .. } | execution::Knowledge::Bits { bits, .. },
                _,
            ) => {
                let [device, interpreter] = [expected, bits].map(|bits| field.numeric.spell(bits));
                format!("gives {device} on the device and {interpreter} in the interpreter")
            }
            (_, Some(limit)) => self.reference.describe(*limit),
            (_, None) => Cause::NotInterpreted.to_string(),
        };
        format!("the results differ in {slot} at byte {}, but the reference {why}", field.offset)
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
    fn refusal(&self, all: &[Traced]) -> Option<Round> {
        let allowed = &self.constraints()?.causes;
        all.iter().find_map(|(program, trace)| {
            let new = trace.hazards.iter().find(|it| !allowed.contains(&it.cause))?;
            Some(Round::Doubt(format!("the shader now {}", program.describe(*new))))
        })
    }

    /// Another build of the candidate, if it compiles and takes the same inputs.
    pub fn build(&self, command: &Command) -> Result<Option<Program>> {
        let run = self.attempt.compile_quickly(command)?;
        let mut program = self.symptom.adviser(&run, &self.reference)?;
        if let Some(program) = &mut program {
            program.adopt(&self.reference);
            wraps_signed(self.attempt.command)
                .into_iter()
                .for_each(|wraps| program.set_wraps_signed(wraps));
        }
        Ok(program.filter(|it| it.conflict(&self.reference).is_none()))
    }

    pub fn trace_other(&self, program: &Program, inputs: &Inputs) -> Result<Option<Trace>> {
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

    /// Describes a hazard of the reference, with its line if the unoptimised build has the same hazard.
    pub fn explain(&self, inputs: &Inputs, hazard: Hazard) -> Result<String> {
        let plain = if self.constraints().is_some() { None } else { self.trace_plain(inputs)? };
        let placed = plain.and_then(|(plain, trace)| {
            Some(plain.describe(*trace.hazards.iter().find(|it| it.cause == hazard.cause)?))
        });
        Ok(format!("the shader {}", placed.unwrap_or_else(|| self.reference.describe(hazard))))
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
