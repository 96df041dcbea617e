//! The instructions that threads execute together: barriers, wave operations and derivatives.

use rspirv::spirv::{GlslStd450Op, GroupOperation, MemorySemantics, Op};

use super::machine::Machine;
use super::scalar::{Math, Scalar, componentwise};
use super::thread::{Fence, Thread, ThreadState};
use super::values::Value;
use super::{arithmetic, library};
use crate::hazard::{Cause, Hazard};
use crate::module::{Instruction, Module, Stage};

/// Combines two lanes' values into one.
type Combine<'a> = &'a dyn Fn(&[Scalar]) -> Option<Scalar>;

const QUAD: usize = 4;

pub(super) fn is_collective(op: Op) -> bool {
    op == Op::ControlBarrier
        || is_derivative(op)
        || (Op::GroupNonUniformElect..=Op::GroupNonUniformQuadSwap).contains(&op)
}

/// Whether a barrier's semantics take in buffers or images.
pub(super) fn orders_buffers(module: &Module, barrier: &Instruction) -> bool {
    let given = barrier.args.last().and_then(|&id| module.constant(id));
    MemorySemantics::from_bits_retain(given.unwrap_or(0))
        .intersects(MemorySemantics::UNIFORM_MEMORY | MemorySemantics::IMAGE_MEMORY)
}

/// The index of the entry point's last instruction at which threads may meet, or 0.
pub(super) fn last_meeting(module: &Module) -> usize {
    let (code, start) = (&module.instructions, module.index_of(module.entry.function).unwrap_or(0));
    let length = code[start..].iter().take_while(|next| next.op != Op::FunctionEnd).count();
    let own = start..start + length;
    let is_in_callee = (module.code_start()..start)
        .chain(own.end..code.len())
        .any(|at| is_collective(code[at].op));
    let meets =
        |&at: &usize| is_collective(code[at].op) || is_in_callee && code[at].op == Op::FunctionCall;
    own.rev().find(meets).unwrap_or(0)
}

fn is_derivative(op: Op) -> bool {
    (Op::DPdx..=Op::FwidthCoarse).contains(&op)
}

fn abandoned(threads: &[Thread]) -> Option<Hazard> {
    threads.iter().find_map(|thread| match thread.state {
        ThreadState::Abandoned(hazard) => Some(hazard),
        _ => None,
    })
}

impl Machine<'_> {
    /// Runs the threads of one group to their ends.
    pub fn run_group(&mut self, threads: &mut [Thread], wave_size: usize) {
        while threads
            .iter()
            .any(|it| matches!(it.state, ThreadState::Running | ThreadState::Waiting))
        {
            let mut has_moved = false;
            for wave in threads.chunks_mut(wave_size) {
                loop {
                    for thread in wave.iter_mut() {
                        self.advance(thread);
                        // The others would only use up the time as well.
                        if matches!(thread.state, ThreadState::Abandoned(it) if it.cause == Cause::Endless)
                        {
                            self.budget.of_a_thread = 0;
                        }
                    }
                    if !self.step_wave(wave) {
                        break;
                    }
                    has_moved = true;
                }
            }
            if !has_moved {
                self.pass_barrier(threads);
            }
        }
    }

    fn pass_barrier(&mut self, threads: &mut [Thread]) {
        let Some(first) = threads.iter().find(|it| it.state == ThreadState::Waiting) else {
            return;
        };
        let (at, position) = (first.next, first.position());
        let is_whole =
            threads.iter().all(|it| it.state == ThreadState::Waiting && it.position() == position);
        let hazard =
            abandoned(threads).unwrap_or(Hazard { cause: Cause::PartialBarrier, at: at as u32 });
        for thread in threads.iter_mut().filter(|it| it.state == ThreadState::Waiting) {
            match is_whole {
                true => (thread.state, thread.next) = (ThreadState::Running, at + 1),
                false => self.abandon(thread, hazard),
            }
        }
        self.epochs[0] += 1;
        // A memory barrier may be part of this one, or have come before it.
        let any = |fence| threads.iter().any(|thread| thread.fence == fence);
        if any(Fence::Passed) && !any(Fence::Written) {
            self.epochs[1] += 1;
            threads.iter_mut().for_each(|thread| thread.fence = Fence::Idle);
        }
    }

    /// Executes the earliest instruction that lanes wait at, unless that is a barrier.
    fn step_wave(&mut self, wave: &mut [Thread]) -> bool {
        let is_at_barrier =
            |thread: &Thread| self.module.instructions[thread.next].op == Op::ControlBarrier;
        if wave.iter().all(|lane| lane.state != ThreadState::Waiting || is_at_barrier(lane)) {
            return false;
        }
        let positions: Vec<_> = wave
            .iter()
            .map(|it| (it.state == ThreadState::Waiting).then(|| it.position()))
            .collect();
        let Some(earliest) = positions.iter().flatten().min() else { return false };
        let active: Vec<usize> =
            (0..wave.len()).filter(|&lane| positions[lane].as_ref() == Some(earliest)).collect();
        let (at, module) = (wave[active[0]].next, self.module);
        let it = &module.instructions[at];
        if it.op == Op::ControlBarrier {
            return false;
        }
        let math = self.math(it, at as u32);
        // Which pixels share a wave is up to the device, and so is what a compute shader's quads are.
        let is_known = match module.entry.stage {
            Stage::Pixel => is_derivative(it.op) || it.op >= Op::GroupNonUniformQuadBroadcast,
            Stage::Compute => !is_derivative(it.op),
        };
        let result = |&lane: &usize| match abandoned(wave) {
            None if is_known => {
                Lanes { machine: self, wave, active: &active, it, math }.result(lane)
            }
            hazard => hazard.and_then(|_| self.filled(it.ty, hazard)),
        };
        let results: Vec<_> =
            active.iter().map(|lane| result(lane).or_else(|| self.unknown(it, math))).collect();
        for (&lane, result) in active.iter().zip(results) {
            result.into_iter().for_each(|result| wave[lane].set(at, &Value::Data(result)));
            (wave[lane].state, wave[lane].next) = (ThreadState::Running, at + 1);
        }
        true
    }
}

/// The lanes of a wave at one instruction.
struct Lanes<'a> {
    machine: &'a Machine<'a>,
    wave: &'a [Thread<'a>],
    active: &'a [usize],
    it: &'a Instruction,
    math: Math<'a>,
}

impl Lanes<'_> {
    fn operand(&self, lane: usize, index: usize) -> Option<Vec<Scalar>> {
        match self.active.contains(&lane) {
            true => self.wave[lane].data(self.it.arg(index)).map(<[Scalar]>::to_vec),
            false => self.machine.filled(self.it.ty, Some(self.math.hazard(Cause::InactiveLane))),
        }
    }

    fn result(&self, lane: usize) -> Option<Vec<Scalar>> {
        let (op, math) = (self.it.op, self.math);
        let all = |index| {
            self.active
                .iter()
                .map(|&lane| self.operand(lane, index))
                .collect::<Option<Vec<Vec<Scalar>>>>()
        };
        let scalars = |index| Some(all(index)?.concat());
        let from = |choose: fn(usize, usize) -> usize| {
            let given = *self.operand(lane, 2)?.first()?;
            // A broadcast takes one lane for the whole wave, or for the whole quad.
            let is_bound = |other: &&usize| match op {
                Op::GroupNonUniformBroadcast => true,
                Op::GroupNonUniformQuadBroadcast => **other / QUAD == lane / QUAD,
                _ => false,
            };
            let mut others = self
                .active
                .iter()
                .filter(is_bound)
                .filter_map(|&other| self.wave[other].scalar(self.it.arg(2)));
            let varies = others.any(|other| other.bits != given.bits);
            match math.doubt(given).or(varies.then(|| math.blame(Cause::VaryingLane, &[given]))) {
                Some(hazard) => self.machine.filled(self.it.ty, Some(hazard)),
                None => self.operand(choose(lane, given.bits as usize), 1),
            }
        };
        let of_mask = |index, compute: &dyn Fn(u128) -> Option<u32>| {
            let words = self.operand(lane, index)?;
            let mask = words.iter().rfold(0, |all, word| all << 32 | u128::from(word.bits));
            Some(vec![
                math.integer(&words, || compute(mask).map(u64::from).ok_or(Cause::OutsideDomain)),
            ])
        };
        match op {
            _ if is_derivative(op) => self.derivative(lane),
            Op::GroupNonUniformElect => {
                Some(vec![Scalar::new(math.numeric, (lane == self.active[0]).into())])
            }
            Op::GroupNonUniformAll | Op::GroupNonUniformAny => {
                let votes = scalars(1)?;
                let wanted = if op == Op::GroupNonUniformAll { votes.len() as u64 } else { 1 };
                Some(vec![math.integer(&votes, || {
                    Ok((votes.iter().map(|it| it.bits).sum::<u64>() >= wanted).into())
                })])
            }
            Op::GroupNonUniformAllEqual => {
                let values = all(1)?;
                let is_equal = |it: &Vec<Scalar>| {
                    it.iter()
                        .zip(values[0].iter())
                        .all(|(x, y)| x.bits == y.bits || x.value() == 0.0 && y.value() == 0.0)
                };
                Some(vec![math.integer(&scalars(1)?, || Ok(values.iter().all(is_equal).into()))])
            }
            Op::GroupNonUniformBallot => {
                let votes = scalars(1)?;
                let mask: u128 = votes
                    .iter()
                    .zip(self.active)
                    .map(|(vote, lane)| u128::from(vote.bits) << lane)
                    .sum();
                Some(
                    (0..4)
                        .map(|word| math.integer(&votes, || Ok((mask >> (32 * word)) as u64)))
                        .collect(),
                )
            }
            Op::GroupNonUniformInverseBallot => of_mask(1, &|mask| Some((mask >> lane) as u32)),
            Op::GroupNonUniformBallotFindLSB => {
                of_mask(1, &|mask| (mask != 0).then(|| mask.trailing_zeros()))
            }
            Op::GroupNonUniformBallotFindMSB => of_mask(1, &u128::checked_ilog2),
            Op::GroupNonUniformBallotBitCount => {
                let counted = self.scanned(lane, 0..self.wave.len())?;
                of_mask(2, &|mask| Some(counted.iter().map(|lane| (mask >> lane) as u32 & 1).sum()))
            }
            Op::GroupNonUniformBroadcastFirst => self.operand(self.active[0], 1),
            Op::GroupNonUniformBroadcast | Op::GroupNonUniformShuffle => from(|_, given| given),
            Op::GroupNonUniformShuffleXor => from(|lane, given| lane ^ given),
            Op::GroupNonUniformShuffleUp => from(usize::wrapping_sub),
            Op::GroupNonUniformShuffleDown => from(usize::wrapping_add),
            Op::GroupNonUniformQuadBroadcast => {
                from(|lane, given| (lane / QUAD * QUAD).wrapping_add(given))
            }
            Op::GroupNonUniformQuadSwap => from(|lane, direction| lane ^ direction.wrapping_add(1)),
            _ => self.fold(lane),
        }
    }

    /// The lanes, among `lanes`, that a reduction or a scan takes in for this lane.
    fn scanned(&self, lane: usize, lanes: impl Iterator<Item = usize>) -> Option<Vec<usize>> {
        let range = match GroupOperation::from_u32(self.it.arg(1))? {
            GroupOperation::Reduce => 0..usize::MAX,
            GroupOperation::InclusiveScan => 0..lane + 1,
            GroupOperation::ExclusiveScan => 0..lane,
            GroupOperation::ClusteredReduce => {
                let size = self.machine.module.constant(self.it.arg(3))? as usize;
                let start = lane - lane.checked_rem(size).filter(|_| size <= self.wave.len())?;
                start..start + size
            }
            _ => return None,
        };
        Some(lanes.filter(|other| range.contains(other)).collect())
    }

    fn fold(&self, lane: usize) -> Option<Vec<Scalar>> {
        let math = self.math;
        let core = |op| move |pair: &[Scalar]| arithmetic::on_scalars(op, math, true, pair);
        let function = |which| {
            move |pair: &[Scalar]| {
                library::on_integers(which, math, pair).or(library::on_floats(which, math, pair))
            }
        };
        let (combine, identity): (Combine, _) = match self.it.op {
            Op::GroupNonUniformIAdd => (&core(Op::IAdd), Some(0.0)),
            Op::GroupNonUniformFAdd => (&core(Op::FAdd), Some(0.0)),
            Op::GroupNonUniformIMul => (&core(Op::IMul), Some(1.0)),
            Op::GroupNonUniformFMul => (&core(Op::FMul), Some(1.0)),
            Op::GroupNonUniformBitwiseAnd | Op::GroupNonUniformLogicalAnd => {
                (&core(Op::BitwiseAnd), Some(-1.0))
            }
            Op::GroupNonUniformBitwiseOr | Op::GroupNonUniformLogicalOr => {
                (&core(Op::BitwiseOr), Some(0.0))
            }
            Op::GroupNonUniformBitwiseXor | Op::GroupNonUniformLogicalXor => {
                (&core(Op::BitwiseXor), Some(0.0))
            }
            Op::GroupNonUniformSMin => (&function(GlslStd450Op::SMin), None),
            Op::GroupNonUniformUMin => (&function(GlslStd450Op::UMin), None),
            Op::GroupNonUniformFMin => (&function(GlslStd450Op::FMin), None),
            Op::GroupNonUniformSMax => (&function(GlslStd450Op::SMax), None),
            Op::GroupNonUniformUMax => (&function(GlslStd450Op::UMax), None),
            Op::GroupNonUniformFMax => (&function(GlslStd450Op::FMax), None),
            _ => return None,
        };
        let lanes = self.scanned(lane, self.active.iter().copied())?;
        let Some((&first, rest)) = lanes.split_first() else {
            return Some(vec![math.constant(identity?); self.machine.module.size(self.it.ty)]);
        };
        let step = |sum: Vec<Scalar>, &next: &usize| {
            componentwise(&[&sum, &self.operand(next, 2)?], combine)
        };
        rest.iter().try_fold(self.operand(first, 2)?, step)
    }

    /// A lane's derivative. The lanes of a quad are its pixels, row by row.
    fn derivative(&self, lane: usize) -> Option<Vec<Scalar>> {
        let (op, math) = (self.it.op, self.math);
        let is_fine = (Op::DPdxFine..=Op::FwidthFine).contains(&op);
        let along = |step: usize| {
            let across = (QUAD - 1) ^ step;
            let ends = [lane | step, lane & !step, (lane | step) ^ across, (lane & !step) ^ across];
            let ends: Option<Vec<Vec<Scalar>>> =
                ends.into_iter().map(|end| self.operand(end, 0)).collect();
            componentwise(&ends?.iter().map(Vec::as_slice).collect::<Vec<_>>(), |it| {
                let (own, other) = (math.subtract(it[0], it[1]), math.subtract(it[2], it[3]));
                // Unless it is told to be fine, a device may take either row or column.
                let gap = math.exact(&[own, other], |[x, y, _]| (x - y).abs());
                let error = gap.error.map(|error| error + gap.value() as f32);
                Some(if is_fine { own } else { Scalar { error, hazard: gap.hazard, ..own } })
            })
        };
        match (op as u32 - Op::DPdx as u32) % 3 {
            0 => along(1),
            1 => along(2),
            _ => componentwise(&[&along(1)?, &along(2)?], |it| {
                Some(math.exact(it, |[x, y, _]| x.abs() + y.abs()))
            }),
        }
    }
}
