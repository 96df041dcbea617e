//! One invocation of a shader: its values, its own variables, and where it is in the code.

use std::rc::Rc;

use rspirv::spirv::Op;
use rustc_hash::FxHashMap;

use super::scalar::{Data, Scalar};
use super::tape::NodeId;
use super::values::{Pointer, Value, Values};
use crate::hazard::Hazard;
use crate::module::{Instruction, Module};

/// The contents of variables, by their ids. Threads share a variable's until they write it.
pub(super) type Variables = FxHashMap<u32, Rc<Vec<Scalar>>>;

/// What a thread has done to buffers since the last barrier that ordered them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fence {
    Idle,
    Written,
    /// It has passed a memory barrier for buffers, and has not written one since.
    Passed,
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

pub(super) struct Thread<'a> {
    pub number: u64,
    pub state: ThreadState,
    module: &'a Module,
    /// The results of the instructions before the first function, and of those from it on.
    pub globals: Rc<Values>,
    pub values: Values,
    pub variables: Variables,
    pub fence: Fence,
    /// Whether the thread runs only as long as others need it, as most do in a probe.
    pub is_extra: bool,
    /// The tape's node for the condition of its latest branch.
    pub condition: NodeId,
    /// The index of its next instruction.
    pub next: usize,
    /// The label of its block.
    pub block: u32,
    pub steps: u64,
    /// Whether the pixel was discarded. It then runs on only for its neighbours' derivatives.
    pub is_discarded: bool,
    constructs: Vec<Construct>,
}

impl<'a> Thread<'a> {
    /// A thread at the start of the entry point.
    pub fn new(module: &'a Module, globals: Rc<Values>, variables: Variables) -> Self {
        Thread {
            number: 0,
            state: ThreadState::Running,
            module,
            globals,
            values: Values::default(),
            variables,
            fence: Fence::Idle,
            is_extra: false,
            condition: 0,
            next: module.index_of(module.entry.function).unwrap_or(0) + 1,
            block: 0,
            steps: 0,
            is_discarded: false,
            constructs: Vec::new(),
        }
    }

    #[inline]
    fn home(&self, id: u32) -> Option<(&Values, usize)> {
        let at = self.module.index_of(id)?;
        Some(
            at.checked_sub(self.module.code_start())
                .map_or((&self.globals, at), |own| (&self.values, own)),
        )
    }

    #[inline]
    pub fn data(&self, id: u32) -> Option<Data<'_>> {
        self.home(id).and_then(|(values, number)| values.data(number))
    }

    pub fn scalar(&self, id: u32) -> Option<Scalar> {
        self.data(id)?.first().copied()
    }

    pub fn pointer(&self, id: u32) -> Option<Pointer> {
        self.home(id).and_then(|(values, number)| values.pointer(number))
    }

    pub fn value(&self, id: u32) -> Option<Value> {
        let data = self.data(id).map(|data| Value::Data(data.to_vec()));
        data.or_else(|| self.pointer(id).map(Value::Pointer))
    }

    /// Sets the result of the instruction with this index.
    pub fn set(&mut self, at: usize, value: &Value) {
        match at.checked_sub(self.module.code_start()) {
            Some(own) => self.values.set(own, value),
            None => Rc::make_mut(&mut self.globals).set(at, value),
        }
    }

    /// Whether the thread can no longer come to this instruction of the entry point or an earlier one.
    pub fn is_past(&self, at: usize) -> bool {
        let outermost = self.constructs.iter().find(|outer| outer.is_call || outer.labels[2] != 0);
        outermost.map_or(self.next, |outer| outer.header) > at
    }

    /// Whether a branch to this label leaves a loop, at once or by a block that only breaks.
    pub fn is_loop_exit(&self, label: u32) -> bool {
        let block =
            self.module.index_of(label).map_or(&[][..], |at| &self.module.instructions[at + 1..]);
        let jump = block.iter().find(|next| !next.is_remark).filter(|first| first.op == Op::Branch);
        let targets = [label, jump.map_or(label, |jump| jump.arg(0))];
        self.constructs
            .iter()
            .any(|outer| targets.contains(&outer.labels[1]) && outer.labels[2] != 0)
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
