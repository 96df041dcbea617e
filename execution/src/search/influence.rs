//! How far each instruction of a probe shows in its results.
//!
//! Running an instruction proves nothing if a clamp, a zero weight or an undefined value swallows its
//! result. So the tape is differentiated backwards from the values that would be compared.

use rspirv::spirv::Op;
use rustc_hash::FxHashSet;

use crate::compare::Tolerance;
use crate::interpreter::Trace;
use crate::interpreter::tape::{NodeId, Operand, Operation, Recording};
use crate::module::Instruction;
use crate::program::Program;

/// 0 for an instruction that has not run, and from `RAN` to `SHOWN` for one that has.
pub(super) type Level = u8;

pub(super) const RAN: Level = 16;
pub(super) const SHOWN: Level = 80;
/// The level of an instruction that shows only in which way a branch goes.
const DECIDES: Level = 60;
/// The levels below this are for each halving by which an effect falls short.
const NEARLY: f64 = 48.0;
/// An effect shows if it is so many times what a comparison tolerates.
const MARGIN: f64 = 8.0;
/// An operand that has no effect now is taken to have this much, so that nearer is better.
const LEAK: f64 = 1.0 / (1 << 18) as f64;
/// An operand is swallowed if doubling it would change the result by less than this share.
const FAINT: f64 = 1.0 / 256.0;

/// A node, and which of its operands it swallows.
pub(super) type Obstacle = (NodeId, usize);

#[derive(Clone, Copy, Default)]
struct Flow {
    /// The derivative of the results by the node, in tolerances.
    adjoint: f64,
    /// The same for the conditions of branches, which may or may not change a result.
    control: f64,
    /// The size of the derivative along the best single path, on which nothing is quite swallowed.
    hope: f64,
    /// The last and the first obstacle on that path.
    obstacles: [Option<Obstacle>; 2],
}

pub(super) struct Influence {
    /// Each instruction's level, by its index.
    pub levels: Vec<Level>,
    /// The node that gives each instruction its level, or 0.
    pub nodes: Vec<NodeId>,
    flows: Vec<Flow>,
}

/// Whether an instruction makes a new value, and does not just move one.
pub(super) fn computes(instruction: &Instruction) -> bool {
    (Op::ConvertFToU..=Op::FConvert).contains(&instruction.op)
        || (Op::SNegate..=Op::FwidthCoarse).contains(&instruction.op)
        || instruction.op == Op::ExtInst
}

/// A sign that looks random, so that the derivatives of different results do not cancel.
fn weight(seed: usize) -> f64 {
    let mixed = (seed as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56;
    (0.75 + (mixed >> 1) as f64 / 256.0) * if mixed & 1 == 0 { 1.0 } else { -1.0 }
}

impl Influence {
    pub fn of(program: &Program, trace: &Trace, recording: &Recording) -> Influence {
        let mut flows = vec![Flow::default(); recording.nodes.len()];
        let mut seed = |node: NodeId, size: f64| {
            let flow = &mut flows[node as usize];
            flow.adjoint += size * weight(node as usize);
            flow.hope = flow.hope.max(size);
        };
        let mut writers = FxHashSet::default();
        for output in trace.results() {
            writers.insert(output.thread);
            seed(
                output.node,
                output.float.map_or(2.0 * MARGIN, |(value, error)| {
                    (Tolerance::DEFAULT.0 * value.abs().max(1.0) + 2.0 * error).recip()
                }),
            );
        }
        for decision in
            recording.decisions.iter().filter(|decision| writers.contains(&decision.thread))
        {
            let flow = &mut flows[decision.selector.node as usize];
            (flow.control, flow.hope) = (2.0 * MARGIN, flow.hope.max(2.0 * MARGIN));
        }
        let count = program.module.instructions.len();
        let (mut effects, mut nodes) = (vec![-1.0f64; count], vec![0; count]);
        for id in (1..recording.nodes.len() as NodeId).rev() {
            let (node, operands, flow) =
                (recording.node(id), recording.operands(id), flows[id as usize]);
            let is_truth = matches!(node.operation, Operation::Comparison | Operation::Logic);
            let size = match node.operation {
                _ if is_truth => 1.0,
                Operation::Select => operands[2].slope.abs(),
                _ => least_term(node.value, operands),
            };
            let effect = match flow.adjoint.abs() * size {
                shown if shown >= MARGIN => 2.0 * MARGIN,
                _ if flow.control.abs() * size >= MARGIN => {
                    if is_truth {
                        2.0 * MARGIN
                    } else {
                        MARGIN
                    }
                }
                faint => faint.max((flow.hope * size.max(LEAK)).min(MARGIN / 4.0)),
            };
            if effect > effects[node.at as usize] {
                (effects[node.at as usize], nodes[node.at as usize]) = (effect, id);
            }
            for (index, operand) in operands.iter().enumerate().filter(|_| flow.hope > 0.0) {
                let ([adjoint, control], hope, is_swallowed) = match node.operation {
                    // A change shows only if it is larger than the gap, and only in one direction.
                    Operation::Comparison => {
                        let gap = (operands[0].value - operands[operands.len() - 1].value).abs();
                        let gap = gap.max(if operand.numeric.is_float() { FAINT } else { 0.5 });
                        let pass = |size: f64| size.min(MARGIN / 2.0) / gap;
                        (
                            [flow.adjoint, flow.control]
                                .map(|own| pass(own.abs()) * weight(id as usize + index)),
                            pass(flow.hope),
                            false,
                        )
                    }
                    _ => {
                        let slope = if operand.slope.is_finite() { operand.slope } else { 0.0 };
                        let is_faint = node.operation == Operation::Arithmetic
                            && operand.numeric.is_float()
                            && (slope.abs() < FAINT
                                || (slope * operand.value).abs() < FAINT * node.value.abs());
                        let hope = flow.hope * if slope == 0.0 { LEAK } else { slope.abs() };
                        (
                            [flow.adjoint * slope, flow.control * slope],
                            hope,
                            slope == 0.0 || is_faint,
                        )
                    }
                };
                let earlier = &mut flows[operand.node as usize];
                earlier.adjoint += adjoint;
                earlier.control += control;
                if hope > earlier.hope {
                    let own = is_swallowed.then_some((id, index));
                    earlier.hope = hope;
                    earlier.obstacles = [flow.obstacles[0].or(own), own.or(flow.obstacles[1])];
                }
            }
        }
        let level = |(at, &effect): (usize, &f64)| match effect {
            _ if !trace.ran[at] => 0,
            MARGIN => DECIDES,
            MARGIN.. => SHOWN,
            ..=0.0 => RAN + Level::from(effect == 0.0) * 4,
            _ => (NEARLY + (effect / MARGIN).log2() * 0.5).max(f64::from(RAN) + 8.0) as Level,
        };
        Influence { levels: effects.iter().enumerate().map(level).collect(), nodes, flows }
    }

    pub fn obstacles(&self, node: NodeId) -> [Option<Obstacle>; 2] {
        self.flows[node as usize].obstacles
    }
}

/// The least that an operand adds to a result. A wrong operation may change it by no more.
fn least_term(value: f64, operands: &[Operand]) -> f64 {
    let counts =
        |operand: &&Operand| operand.slope != 0.0 && (operand.node != 0 || operand.value != 0.0);
    let term = |operand: &Operand| match operand.numeric.is_float() {
        true => (operand.slope * operand.value).abs(),
        false if operand.value == 0.0 && operands.len() > 1 => 0.0,
        false => (operand.slope * operand.value).abs().max(1.0),
    };
    operands.iter().filter(counts).map(term).reduce(f64::min).unwrap_or(value.abs())
}
