//! Runs a module on the CPU to learn which of its results are defined.
//!
//! Undefined behaviour does not stop a run. It makes a value undefined, and so whatever is computed
//! from it. So one bad index in a large shader costs only the results that depend on it. A thread
//! that branches on such a value is abandoned, with all that it wrote or might have written.

mod access;
mod arithmetic;
mod bits;
mod image;
mod launch;
mod library;
mod machine;
mod memory;
mod overlap;
mod scalar;
pub(crate) mod tape;
mod thread;
mod together;
mod values;

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use self::launch::Launch;
use self::machine::Machine;
use self::memory::{Cell, Conflicts};
use self::scalar::Scalar;
use self::tape::{NodeId, Recording, Tape};
use crate::hazard::{Cause, Hazard};
use crate::inputs::Buffers;
use crate::layout::Field;
use crate::numeric::{Class, Numeric};
use crate::program::Program;
use crate::slot::Slot;

/// Limits on how many instructions are interpreted.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    /// The limit for one thread. A thread that needs more is taken never to end.
    pub of_a_thread: u64,
    /// The limit for the whole run. What happens after it is not known.
    pub in_all: u64,
}

impl Budget {
    pub const DEFAULT: Budget = Budget { of_a_thread: 500_000, in_all: 20_000_000 };
}

/// What a scalar of a buffer holds after the run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Knowledge {
    /// A defined value. A computed float comes with the error that rounding may have given it.
    Value {
        bits: u64,
        float_error: Option<f64>,
    },
    /// An integer of which only the bits in the mask `defined` are, because of the hazard.
    Bits {
        bits: u64,
        defined: u64,
        hazard: Hazard,
    },
    Undefined(Hazard),
    Unknown,
}

impl Knowledge {
    fn of(value: Scalar) -> Knowledge {
        match (value.hazard, value.defined_bits()) {
            (None, _) => {
                Knowledge::Value { bits: value.bits, float_error: value.error.map(f64::from) }
            }
            (Some(hazard), _) if hazard.cause.is_interpreters() => Knowledge::Unknown,
            (Some(hazard), 0) => Knowledge::Undefined(hazard),
            (Some(hazard), defined) => Knowledge::Bits { bits: value.bits, defined, hazard },
        }
    }
}

/// A value that a run writes, and that can be compared.
pub(crate) struct Output {
    pub node: NodeId,
    pub thread: u64,
    /// A float's value and error.
    pub float: Option<(f64, f64)>,
}

#[derive(Default)]
struct Shadow {
    first: Vec<u8>,
    cells: FxHashMap<usize, Cell>,
    inputs: FxHashSet<usize>,
    appended: Vec<(Field, Scalar, u64)>,
    spoilt: Option<Hazard>,
}

pub struct Trace {
    /// The first hazard of each cause that was executed, or reached a buffer, branch or index.
    pub hazards: Vec<Hazard>,
    /// The number of instructions that the longest thread executed.
    pub most_steps: u64,
    /// The number of instructions that all threads executed.
    pub steps: u64,
    /// About how many instructions one whole group, or the whole draw, executes.
    pub(crate) cost: u64,
    /// Whether each instruction ran, by its index.
    pub(crate) ran: Vec<bool>,
    shadows: BTreeMap<Slot, Shadow>,
    abandoned: BTreeMap<u64, Hazard>,
}

/// Runs a program. `buffers` has a buffer for each of its slots, and `wave_size` is the device's.
pub fn interpret(
    program: &Program,
    buffers: &Buffers,
    groups: [u32; 3],
    wave_size: u32,
    budget: Budget,
) -> Trace {
    run(
        &Launch { program, buffers, groups, wave_size: wave_size.clamp(1, 128), sample: None },
        budget,
        None,
    )
}

/// Runs only the threads of the first group, or the quads, that `sample` picks, and records them.
/// The rest of the group runs as far as they need it. `spare` lends its memory to the recording.
pub(crate) fn probe(
    program: &Program,
    buffers: &Buffers,
    groups: [u32; 3],
    wave_size: u32,
    budget: Budget,
    sample: &[u64],
    spare: Recording,
) -> (Trace, Recording) {
    let launch = Launch {
        program,
        buffers,
        groups,
        wave_size: wave_size.clamp(1, 128),
        sample: Some(sample),
    };
    let tape = Tape::over(spare);
    (run(&launch, budget, Some(&tape)), tape.finish())
}

fn run(launch: &Launch, budget: Budget, tape: Option<&Tape>) -> Trace {
    let Launch { program, buffers, .. } = *launch;
    let mut machine = Machine::new(program, buffers, Conflicts::default(), budget);
    machine.tape = tape;
    let mut ending = launch.run(&mut machine);
    let mut steps = budget.in_all - machine.budget.in_all;
    if !machine.memory.found.is_empty() {
        let races = machine.memory.found.values().filter(|it| it.cause == Cause::Race);
        let race = races.min_by_key(|it| it.at).copied();
        machine = Machine::new(program, buffers, machine.memory.found, budget);
        machine.tape = tape.inspect(|tape| tape.clear());
        machine.hazards.extend(race);
        ending = launch.run(&mut machine);
        steps += budget.in_all - machine.budget.in_all;
    }
    let mut shadows: BTreeMap<Slot, Shadow> = BTreeMap::new();
    for (&slot, bytes) in buffers {
        // Nobody asks a probe what it leaves unchanged.
        let first = if tape.is_some() { Vec::new() } else { bytes.to_vec() };
        shadows.insert(slot, Shadow { first, ..Shadow::default() });
    }
    for region in machine.memory.regions {
        if let Some(shadow) = region.buffer.and_then(|(slot, ..)| shadows.get_mut(&slot)) {
            shadow.appended = region.appended;
            (shadow.cells, shadow.inputs, shadow.spoilt) =
                (region.cells, region.inputs, region.spoilt);
        }
    }
    Trace {
        hazards: machine.hazards,
        most_steps: ending.most_steps,
        steps,
        cost: ending.cost.max(steps),
        ran: machine.ran,
        shadows,
        abandoned: ending.abandoned.into_iter().collect(),
    }
}

impl Trace {
    /// The value that a cell was last given, unless that was lost, with its writer's number.
    fn written(&self, shadow: &Shadow, cell: &Cell) -> Option<(Scalar, u64)> {
        let (value, writer) = cell.written?;
        let lost = shadow.spoilt.or(self.abandoned.get(&writer.thread).copied());
        let lost = lost.or_else(|| writer.atomic.and(self.abandoned.values().next().copied()));
        Some((lost.map_or(value, |hazard| Scalar::undefined(value.numeric, hazard)), writer.thread))
    }

    fn all_written(&self) -> impl Iterator<Item = (Scalar, u64)> {
        self.shadows.values().flat_map(move |shadow| {
            let placed = shadow.cells.values().filter_map(move |cell| self.written(shadow, cell));
            let appended =
                shadow.appended.iter().filter(|(.., thread)| !self.abandoned.contains_key(thread));
            placed.chain(appended.map(|&(_, value, thread)| (value, thread)))
        })
    }

    /// What was appended to a buffer in an open order, each with its field in the first element and its
    /// thread.
    pub(crate) fn appended(&self, slot: Slot) -> impl Iterator<Item = (Field, Knowledge, u64)> {
        let all = self.shadows.get(&slot).into_iter().flat_map(|shadow| &shadow.appended);
        all.map(|&(field, value, thread)| {
            let lost =
                self.abandoned.get(&thread).map(|&hazard| Scalar::undefined(field.numeric, hazard));
            (field, Knowledge::of(lost.unwrap_or(value)), thread)
        })
    }

    /// What a buffer held before the run.
    pub(crate) fn first(&self, slot: Slot) -> &[u8] {
        self.shadows.get(&slot).map_or(&[], |shadow| &shadow.first)
    }

    pub fn knowledge(&self, slot: Slot, field: Field) -> Knowledge {
        let Some(shadow) = self.shadows.get(&slot) else { return Knowledge::Unknown };
        let written = shadow.cells.get(&field.offset).and_then(|cell| self.written(shadow, cell));
        let first = || {
            let hazard = shadow.spoilt.or(self.abandoned.values().next().copied());
            let bits = field.numeric.read(&shadow.first, field.offset)?;
            Some(Scalar { hazard, ..Scalar::new(field.numeric, bits) })
        };
        let mut others = overlap::others(&shadow.cells, field);
        for (offset, value, _) in &mut others {
            *value = self.written(shadow, &shadow.cells[offset]).map_or(*value, |(value, _)| value);
        }
        let value = match others.is_empty() {
            true => written.map(|(value, _)| value).or_else(first),
            false => first().map(|first| overlap::merged(first, field, &others)),
        };
        value.map_or(Knowledge::Unknown, Knowledge::of)
    }

    /// The written values that can be compared: they are defined, and not mostly rounding error.
    pub(crate) fn results(&self) -> impl Iterator<Item = Output> {
        self.all_written().filter_map(|(value, thread)| {
            let is_float =
                value.hazard.is_none() && (value.numeric.is_float() || value.error.is_some());
            let number = Numeric { class: Class::Float, ..value.numeric }.value(value.bits);
            let float = is_float.then(|| (number, value.error.map_or(0.0, f64::from)));
            let is_telling = match float {
                Some((number, error)) => error <= number.abs().max(1.0) / 4.0 || error == 0.0,
                None => value.defined_bits() != 0,
            };
            is_telling.then_some(Output { node: value.node, thread, float })
        })
    }

    /// The number of written values that can be compared.
    pub fn result_count(&self) -> usize {
        // A value that the interpreter cannot compute is still compared between the devices.
        let is_unknown = |(value, thread): &(Scalar, u64)| {
            value.hazard.is_some_and(|hazard| hazard.cause == Cause::NotInterpreted)
                && !self.abandoned.contains_key(thread)
        };
        self.results().count() + self.all_written().filter(is_unknown).count()
    }

    /// The hazards that cost a thread or a written value, in the order of their instructions.
    pub fn losses(&self) -> Vec<Hazard> {
        let lost = self.all_written().filter(|(value, _)| value.defined_bits() == 0);
        let hazards = lost.filter_map(|(value, _)| value.hazard);
        let mut hazards: Vec<Hazard> = hazards.chain(self.abandoned.values().copied()).collect();
        hazards.retain(|hazard| hazard.cause != Cause::UnusedChannel);
        hazards.sort_unstable_by_key(|hazard| (hazard.at, hazard.cause));
        hazards.dedup();
        hazards
    }

    /// The writable buffers as the run leaves them. What is not defined has some value too.
    pub fn outputs(&self, program: &Program) -> Buffers {
        let slots = program.resources.iter().filter(|it| it.is_writable).flat_map(|it| it.slots());
        let output = |slot: Slot| {
            let shadow = self.shadows.get(&slot)?;
            let mut bytes = shadow.first.clone();
            for (&offset, cell) in &shadow.cells {
                cell.written
                    .inspect(|(value, _)| value.numeric.write(&mut bytes, offset, value.bits));
            }
            Some((slot, bytes.into()))
        };
        slots.filter_map(output).collect()
    }

    /// Whether a thread was abandoned, so that it may write more than is known.
    pub(crate) fn has_abandoned(&self, thread: u64) -> bool {
        self.abandoned.contains_key(&thread) || self.abandoned.contains_key(&u64::MAX)
    }

    /// Whether every instruction that matters was interpreted.
    pub fn is_complete(&self) -> bool {
        self.hazards.iter().all(|hazard| !hazard.cause.is_interpreters())
    }

    /// Whether the run reads what a buffer holds here at the start.
    pub fn reads(&self, slot: Slot, offset: usize) -> bool {
        self.shadows.get(&slot).is_some_and(|shadow| shadow.inputs.contains(&offset))
    }

    pub fn writes(&self, slot: Slot) -> bool {
        self.shadows
            .get(&slot)
            .is_some_and(|it| it.cells.values().any(|cell| cell.written.is_some()))
    }

    /// The highest offset that the run reads or writes.
    pub fn reach(&self, slot: Slot) -> Option<usize> {
        let shadow = self.shadows.get(&slot)?;
        shadow.cells.keys().chain(&shadow.inputs).max().copied()
    }
}
