//! One invocation of a shader: its values, its own variables, and where it is in the code.

use rspirv::spirv::Op;
use rustc_hash::FxHashMap;

use super::scalar::Data;
use crate::hazard::Hazard;
use crate::layout::Placed;
use crate::module::Instruction;

#[derive(Clone)]
pub(super) enum Value {
    Data(Data),
    Pointer(Pointer),
}

#[derive(Clone, Copy)]
pub(super) struct Pointer {
    pub space: Space,
    /// The type and offset pointed at. Offsets count bytes in a buffer, and scalars elsewhere.
    pub placed: Placed,
    /// The hazard, if any, that lets the pointer point anywhere in its space.
    pub hazard: Option<Hazard>,
}

#[derive(Clone, Copy)]
pub(super) enum Space {
    /// A thread's own variable, by its id.
    Own(u32),
    /// A group's shared variable. This and the spaces below hold the index of their region.
    Shared(usize),
    Buffer(usize),
    /// An image or a sampler. Loading it gives the index.
    Handle(usize),
    /// An array of descriptors: its first region, and how many regions it has.
    Descriptors(usize, usize),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ThreadState {
    Running,
    /// The thread is at an instruction that it executes together with others.
    Waiting,
    Done,
    /// What the thread does next is not defined.
    Abandoned(Hazard),
}

/// A loop, a selection or a call that a thread is inside of.
struct Construct {
    /// The index of its merge or call instruction.
    header: usize,
    /// The labels of the block that it starts in, the one after it, and a loop's continue target.
    labels: [u32; 3],
    /// A counter that rises at each continue target and each new iteration.
    progress: u32,
    is_call: bool,
}

pub(super) struct Thread {
    pub number: u64,
    pub state: ThreadState,
    pub values: FxHashMap<u32, Value>,
    pub variables: FxHashMap<u32, Data>,
    /// The index of its next instruction.
    pub next: usize,
    /// The label of its block.
    pub block: u32,
    pub steps: u64,
    /// Whether the pixel was discarded. It then runs on only for its neighbours' derivatives.
    pub is_discarded: bool,
    constructs: Vec<Construct>,
}

impl Thread {
    pub fn new(number: u64, next: usize, variables: FxHashMap<u32, Data>) -> Thread {
        let (values, constructs) = Default::default();
        let state = ThreadState::Running;
        Thread {
            number,
            state,
            values,
            variables,
            next,
            block: 0,
            steps: 0,
            is_discarded: false,
            constructs,
        }
    }

    /// The thread's place in the control flow. Threads with equal positions are converged. Running
    /// the least first reconverges them as early as can be, which is what a device does.
    pub fn position(&self) -> Vec<(usize, u32)> {
        let outer = self.constructs.iter().map(|it| (it.header, it.progress));
        outer.chain([(self.next, 0)]).collect()
    }

    /// Enters the construct that a merge instruction or a call starts.
    pub fn enter(&mut self, it: &Instruction) {
        if self.constructs.last().is_some_and(|inner| inner.header == self.next) {
            return;
        }
        let labels = match it.op {
            Op::LoopMerge => [self.block, it.arg(0), it.arg(1)],
            Op::SelectionMerge => [self.block, it.arg(0), 0],
            _ => [self.block, 0, 0],
        };
        let is_call = it.op == Op::FunctionCall;
        self.constructs.push(Construct { header: self.next, labels, progress: 0, is_call });
    }

    /// Leaves the constructs that a branch to this label leaves.
    pub fn leave_for(&mut self, label: u32) {
        let Some(at) = self.constructs.iter().rposition(|it| it.labels.contains(&label)) else {
            return;
        };
        self.constructs[at].progress += 1;
        let is_left = self.constructs[at].labels[1] == label;
        self.constructs.truncate(at + usize::from(!is_left));
    }

    /// Goes back to the call. False in the entry point.
    pub fn leave_function(&mut self) -> bool {
        let Some(at) = self.constructs.iter().rposition(|it| it.is_call) else { return false };
        (self.next, self.block) = (self.constructs[at].header, self.constructs[at].labels[0]);
        self.constructs.truncate(at);
        true
    }
}
