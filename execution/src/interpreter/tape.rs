//! A record of how each value of a run came from the inputs, which the search for inputs reads.

use std::cell::RefCell;

use super::scalar::Scalar;
use crate::hazard::Hazard;
use crate::numeric::Numeric;
use crate::slot::Slot;

/// The index of a node on a tape. 0 is no node, as a constant has.
pub(crate) type NodeId = u32;

/// A tape records no more nodes than this, nor more faults and decisions.
pub(super) const MOST_NODES: usize = 400_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Operation {
    /// A read of what a buffer starts with, at this offset.
    Input(Slot, u32),
    Arithmetic,
    /// A comparison of two numbers.
    Comparison,
    /// An operation on truth values.
    Logic,
    /// Its operands are the value chosen, the other value, and the condition.
    Select,
    /// Its first operand is a value that was read or written, and the others say where.
    Indexed,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Operand {
    pub node: NodeId,
    pub numeric: Numeric,
    pub value: f64,
    /// The derivative of the result by this operand, or an estimate where there is none.
    pub slope: f64,
}

impl Operand {
    pub(super) fn new(scalar: Scalar, slope: f64) -> Operand {
        Operand { node: scalar.node, numeric: scalar.numeric, value: scalar.value(), slope }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Node {
    pub operation: Operation,
    /// The instruction's index.
    pub at: u32,
    pub value: f64,
    /// Whether the value depends on any input.
    pub is_variable: bool,
    /// The range of its operands in the recording.
    operands: (u32, u32),
}

/// One thread's way at a conditional branch or a switch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Decision {
    pub at: u32,
    pub thread: u64,
    pub selector: Operand,
    /// The label that it went to.
    pub label: u32,
}

#[derive(Default)]
pub(crate) struct Recording {
    /// The nodes, each after its operands. The first is a placeholder.
    pub nodes: Vec<Node>,
    operands: Vec<Operand>,
    pub decisions: Vec<Decision>,
    /// The operands that gave rise to hazards.
    pub faults: Vec<(Hazard, Operand)>,
}

impl Recording {
    pub fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id as usize]
    }

    pub fn operands(&self, id: NodeId) -> &[Operand] {
        let (start, end) = self.node(id).operands;
        &self.operands[start as usize..end as usize]
    }
}

#[derive(Default)]
pub(crate) struct Tape(RefCell<Recording>);

impl Tape {
    /// An empty tape that reuses a recording's memory.
    pub fn over(old: Recording) -> Tape {
        let tape = Tape(RefCell::new(old));
        tape.clear();
        tape
    }

    pub(super) fn clear(&self) {
        let Recording { nodes, operands, decisions, faults } = &mut *self.0.borrow_mut();
        nodes.clear();
        operands.clear();
        decisions.clear();
        faults.clear();
        let operation = Operation::Arithmetic;
        nodes.push(Node { operation, at: 0, value: 0.0, is_variable: false, operands: (0, 0) });
    }

    pub fn finish(self) -> Recording {
        self.0.into_inner()
    }

    pub(super) fn len(&self) -> usize {
        self.0.borrow().nodes.len()
    }

    pub(super) fn record(
        &self,
        at: u32,
        operation: Operation,
        value: f64,
        operands: &[Operand],
    ) -> NodeId {
        let recording = &mut *self.0.borrow_mut();
        if recording.nodes.len() >= MOST_NODES {
            return 0;
        }
        let is_variable = matches!(operation, Operation::Input(..))
            || operands.iter().any(|operand| recording.node(operand.node).is_variable);
        let start = recording.operands.len() as u32;
        recording.operands.extend_from_slice(operands);
        let operands = (start, recording.operands.len() as u32);
        recording.nodes.push(Node { operation, at, value, is_variable, operands });
        recording.nodes.len() as NodeId - 1
    }

    pub(super) fn decide(&self, decision: Decision) {
        let decisions = &mut self.0.borrow_mut().decisions;
        if decisions.len() < MOST_NODES {
            decisions.push(decision);
        }
    }

    pub(super) fn fault(&self, hazard: Hazard, operands: &[Scalar]) {
        let recording = &mut *self.0.borrow_mut();
        for &scalar in operands {
            if recording.node(scalar.node).is_variable && recording.faults.len() < MOST_NODES {
                recording.faults.push((hazard, Operand::new(scalar, 1.0)));
            }
        }
    }
}
