//! Starts the threads of a dispatch or a draw, and collects what the pixels give.

use std::rc::Rc;

use rspirv::spirv::{BuiltIn, Decoration, Op, StorageClass};

use super::machine::Machine;
use super::scalar::{Math, Precision, Scalar};
use super::tape::Operation;
use super::thread::{Thread, ThreadState};
use crate::hazard::{Cause, Hazard};
use crate::inputs::Buffers;
use crate::interface::{Kind, Resource};
use crate::layout::Field;
use crate::module::Stage;
use crate::program::Program;
use crate::{SIDE, vertex};

/// The most threads that any device has in a group.
const LARGEST_GROUP: u64 = 4096;

pub(super) struct Launch<'a> {
    pub program: &'a Program,
    pub buffers: &'a Buffers,
    pub groups: [u32; 3],
    pub wave_size: u32,
    /// The threads of the first group, or the quads, that a probe is about. `None` runs all.
    pub sample: Option<&'a [u64]>,
}

/// How the threads ended.
#[derive(Default)]
pub(super) struct Ending {
    /// The number of each abandoned thread, with the reason. `u64::MAX` stands for all threads that
    /// were never started.
    pub abandoned: Vec<(u64, Hazard)>,
    pub most_steps: u64,
    /// About how many instructions one group, or the whole draw, takes when all its threads run.
    pub cost: u64,
}

/// The coordinates of the `index`th cell of a box. The first coordinate counts fastest.
fn coordinates(index: u64, [width, height, _]: [u32; 3]) -> [u32; 3] {
    let (width, height) = (u64::from(width), u64::from(height));
    [index % width, index / width % height, index / width / height].map(|it| it as u32)
}

fn volume(size: [u32; 3]) -> u64 {
    size.into_iter().fold(1, |all, it| all.saturating_mul(it.into()))
}

impl Launch<'_> {
    /// Runs every group of threads. A pixel shader's groups are its quads.
    pub fn run(&self, machine: &mut Machine) -> Ending {
        let (module, mut ending) = (&self.program.module, Ending::default());
        let (groups, size, wave_size) = match self.program.stage() {
            Stage::Compute => (self.groups, self.program.group_size(), self.wave_size),
            Stage::Pixel => ([SIDE / 2, SIDE / 2, 1], [2, 2, 1], 4),
        };
        let inputs: Vec<_> = (module.instructions[..module.code_start()]
            .iter()
            .filter(|it| it.op == Op::Variable && it.arg(0) == StorageClass::Input as u32))
        .filter_map(|it| Some((it.id, module.index_of(it.id)? as u32, module.pointee(it.ty))))
        .collect();
        let is_pixel = self.program.stage() == Stage::Pixel;
        let is_sampled = |number: u64, count: u64| {
            self.sample.is_none_or(|sample| sample.iter().any(|pick| pick % count == number))
        };
        let last = if self.sample.is_some() && !is_pixel { 1 } else { volume(groups) };
        let (mut sampled_steps, mut sampled_threads) = (0, 0);
        for group in (0..last).filter(|&group| !is_pixel || is_sampled(group, last)) {
            if machine.budget.in_all == 0
                || machine.budget.of_a_thread == 0
                || volume(size) > LARGEST_GROUP
            {
                let hazard = Hazard { cause: Cause::OverBudget, at: u32::MAX };
                machine.note(hazard);
                ending.abandoned.push((u64::MAX, hazard));
                break;
            }
            let place =
                |index| Place { groups, size, wave_size, group: coordinates(group, groups), index };
            let thread = |index: u64| {
                let mut thread = machine.new_thread(group * volume(size) + index);
                thread.is_extra = !is_pixel && !is_sampled(index, volume(size));
                for &(id, at, ty) in &inputs {
                    let math = machine
                        .math(&module.instructions[at as usize], at)
                        .giving(module.numeric(ty));
                    let unknown = || machine.filled(ty, Some(math.hazard(Cause::NotInterpreted)));
                    let value =
                        self.input(id, &place(index), math, module.size(ty)).or_else(unknown);
                    thread.variables.extend(value.map(|value| (id, Rc::new(value))));
                }
                thread
            };
            let mut threads: Vec<Thread> = (0..volume(size))
                .filter(|&index| {
                    is_pixel || machine.has_meetings() || is_sampled(index, volume(size))
                })
                .map(thread)
                .collect();
            machine.group = group;
            for region in machine.memory.regions.iter_mut().filter(|it| it.buffer.is_none()) {
                (region.cells, region.spoilt) = Default::default();
            }
            // A pixel shader's descriptors must be alike in the whole draw.
            if !is_pixel {
                machine.descriptors.clear();
            }
            machine.run_group(&mut threads, wave_size as usize);
            for thread in &threads {
                if !thread.is_extra {
                    (sampled_steps, sampled_threads) =
                        (sampled_steps + thread.steps, sampled_threads + 1);
                }
                ending.most_steps = ending.most_steps.max(thread.steps);
                if let ThreadState::Abandoned(hazard) = thread.state {
                    ending.abandoned.push((thread.number, hazard));
                }
                if is_pixel {
                    self.write_pixel(machine, thread, place(thread.number % volume(size)).global());
                }
            }
        }
        let threads = volume(size).saturating_mul(if is_pixel { volume(groups) } else { 1 });
        ending.cost = sampled_steps.saturating_mul(threads) / u64::max(sampled_threads, 1);
        ending
    }

    /// The locations of a variable, in order.
    fn locations(&self, variable: u32) -> impl Iterator<Item = &Resource> {
        self.program.resources.iter().filter(move |it| it.variables.contains(&variable))
    }

    fn input(&self, id: u32, place: &Place, math: Math, size: usize) -> Option<Vec<Scalar>> {
        let (module, [x, y, _]) = (&self.program.module, place.global());
        if let Some(built_in) = module.decoration(id, Decoration::BuiltIn) {
            let values = place.built_in(BuiltIn::from_u32(built_in)?, self.program.stage())?;
            return (values.len() == size)
                .then(|| values.into_iter().map(|it| math.constant(it)).collect());
        }
        let is_flat = module.decoration_at(id, None, Decoration::Flat).is_some();
        let mut scalars = Vec::new();
        for resource in self.locations(id) {
            let (numeric, count) = resource.channels;
            for channel in 0..count as usize {
                let corners = vertex::corners(self.buffers.get(&resource.slot)?, channel);
                let math = math.giving(numeric);
                let corners = [0, 1, 2].map(|corner| {
                    let read =
                        Operation::Input(resource.slot, 16 * corner as u32 + 4 * channel as u32);
                    math.record(read, Scalar::new(numeric, corners[corner]), || [])
                });
                let term = |(corner, weight): (Scalar, f64)| {
                    math.float(&[corner], Precision::SERIES, |[it, ..]| it * weight)
                };
                let terms = corners.into_iter().zip(vertex::weights([x, y])).map(term);
                let blend = || terms.reduce(|sum, next| math.add(sum, next));
                scalars.push(if is_flat || !numeric.is_float() { corners[0] } else { blend()? });
            }
        }
        Some(scalars).filter(|it| it.len() == size)
    }

    fn write_pixel(&self, machine: &mut Machine, thread: &Thread, [x, y, _]: [u32; 3]) {
        for region in 0..machine.memory.regions.len() {
            let buffer = machine.memory.regions[region].buffer;
            let Some((_, target, _)) = buffer.filter(|it| it.1.kind == Kind::Target) else {
                continue;
            };
            let (variable, (numeric, count)) = (target.variables[0], target.channels);
            let before: u32 = self
                .locations(variable)
                .take_while(|it| it.slot < target.slot)
                .map(|it| it.channels.1)
                .sum();
            let access = machine.access(
                thread,
                region,
                Math { at: 0, numeric, is_relaxed: false, tape: None },
            );
            for channel in 0..4 {
                let own =
                    || thread.variables.get(&variable)?.get((before + channel) as usize).copied();
                let value = match thread.state {
                    ThreadState::Abandoned(hazard) => Some(Scalar::undefined(numeric, hazard)),
                    _ if thread.is_discarded || channel >= count => None,
                    _ => own(),
                };
                let field =
                    Field { offset: 16 * (y * SIDE + x) as usize + 4 * channel as usize, numeric };
                value.inspect(|&value| machine.write(region, field, value, access));
            }
        }
    }
}

/// A thread's position in the dispatch.
struct Place {
    groups: [u32; 3],
    size: [u32; 3],
    wave_size: u32,
    group: [u32; 3],
    /// The thread's index within its group.
    index: u64,
}

impl Place {
    fn global(&self) -> [u32; 3] {
        let local = coordinates(self.index, self.size);
        [0, 1, 2]
            .map(|axis| self.group[axis].wrapping_mul(self.size[axis]).wrapping_add(local[axis]))
    }

    fn built_in(&self, which: BuiltIn, stage: Stage) -> Option<Vec<f64>> {
        let (index, [x, y, _]) = (self.index as u32, self.global().map(f64::from));
        let values = match (stage, which) {
            (Stage::Pixel, BuiltIn::FragCoord) => {
                return Some(vec![x + 0.5, y + 0.5, vertex::DEPTH.into(), 1.0]);
            }
            (Stage::Pixel, BuiltIn::FrontFacing) => vec![1],
            (Stage::Pixel, BuiltIn::SampleId | BuiltIn::PrimitiveId | BuiltIn::Layer) => vec![0],
            (Stage::Pixel, _) => return None,
            (_, BuiltIn::GlobalInvocationId) => self.global().into(),
            (_, BuiltIn::LocalInvocationId) => coordinates(self.index, self.size).into(),
            (_, BuiltIn::LocalInvocationIndex) => vec![index],
            (_, BuiltIn::WorkgroupId) => self.group.into(),
            (_, BuiltIn::NumWorkgroups) => self.groups.into(),
            (_, BuiltIn::WorkgroupSize) => self.size.into(),
            (_, BuiltIn::SubgroupSize) => vec![self.wave_size],
            (_, BuiltIn::SubgroupLocalInvocationId) => vec![index % self.wave_size],
            (_, BuiltIn::SubgroupId) => vec![index / self.wave_size],
            (_, BuiltIn::NumSubgroups) => vec![(volume(self.size) as u32).div_ceil(self.wave_size)],
            _ => return None,
        };
        Some(values.into_iter().map(f64::from).collect())
    }
}
