//! Runs a module on the CPU to learn which of its results are defined.
//!
//! Undefined behaviour does not stop a run. It makes a value undefined, and so whatever is computed
//! from it. So one bad index in a large shader costs only the results that depend on it. A thread
//! that branches on such a value is abandoned, with all that it wrote or might have written.

mod access;
mod arithmetic;
mod image;
mod launch;
mod library;
mod machine;
mod memory;
mod scalar;
mod thread;
mod together;

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use self::launch::Launch;
use self::machine::Machine;
use self::memory::{Cell, Conflicts};
use crate::hazard::{Cause, Hazard};
use crate::inputs::Buffers;
use crate::layout::Field;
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
    Undefined(Hazard),
    Unknown,
}

struct Shadow {
    first: Vec<u8>,
    cells: FxHashMap<usize, Cell>,
    spoilt: Option<Hazard>,
}

pub struct Trace {
    /// The first hazard of each cause that was executed, or reached a buffer, branch or index.
    pub hazards: Vec<Hazard>,
    /// The number of instructions that the longest thread executed.
    pub most_steps: u64,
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
    let launch = Launch { program, buffers, groups, wave_size: wave_size.clamp(1, 128) };
    let mut machine = Machine::new(program, buffers, Conflicts::default(), budget);
    let mut ending = launch.run(&mut machine);
    if !machine.memory.found.is_empty() {
        let races = machine.memory.found.values().filter(|it| it.cause == Cause::Race);
        let race = races.min_by_key(|it| it.at).copied();
        machine = Machine::new(program, buffers, machine.memory.found, budget);
        machine.hazards.extend(race);
        ending = launch.run(&mut machine);
    }
    let mut shadows: BTreeMap<Slot, Shadow> = BTreeMap::new();
    for (&slot, bytes) in buffers {
        shadows.insert(
            slot,
            Shadow { first: bytes.to_vec(), cells: FxHashMap::default(), spoilt: None },
        );
    }
    for region in machine.memory.regions {
        if let Some(shadow) = region.buffer.and_then(|(slot, ..)| shadows.get_mut(&slot)) {
            (shadow.cells, shadow.spoilt) = (region.cells, region.spoilt);
        }
    }
    let abandoned = ending.abandoned.into_iter().collect();
    Trace { hazards: machine.hazards, most_steps: ending.most_steps, shadows, abandoned }
}

impl Trace {
    pub fn knowledge(&self, slot: Slot, field: Field) -> Knowledge {
        let Some(shadow) = self.shadows.get(&slot) else { return Knowledge::Unknown };
        let any_abandoned = || self.abandoned.values().next().copied();
        let (hazard, bits, error) = match shadow.cells.get(&field.offset).and_then(|it| it.written)
        {
            Some((value, writer)) => {
                let lost = self.abandoned.get(&writer.thread).copied();
                let lost = lost.or_else(|| writer.atomic.and_then(|_| any_abandoned()));
                (value.hazard.or(lost), Some(value.bits), value.error)
            }
            None => (any_abandoned(), field.numeric.read(&shadow.first, field.offset), None),
        };
        match (shadow.spoilt.or(hazard), bits) {
            (Some(hazard), _) if hazard.cause != Cause::NotInterpreted => {
                Knowledge::Undefined(hazard)
            }
            (None, Some(bits)) => Knowledge::Value { bits, float_error: error.map(f64::from) },
            _ => Knowledge::Unknown,
        }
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

    /// Whether every instruction that matters was interpreted.
    pub fn is_complete(&self) -> bool {
        self.hazards.iter().all(|it| it.cause != Cause::NotInterpreted)
    }

    /// Whether the run reads what a buffer holds here at the start.
    pub fn reads(&self, slot: Slot, offset: usize) -> bool {
        self.shadows.get(&slot).and_then(|it| it.cells.get(&offset)).is_some_and(|it| it.is_input)
    }

    pub fn writes(&self, slot: Slot) -> bool {
        self.shadows
            .get(&slot)
            .is_some_and(|it| it.cells.values().any(|cell| cell.written.is_some()))
    }

    /// The highest offset that the run reads or writes.
    pub fn reach(&self, slot: Slot) -> Option<usize> {
        self.shadows.get(&slot)?.cells.keys().max().copied()
    }
}
