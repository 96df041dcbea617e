//! What all threads of one run have in common, and the steps of each up to where it must wait.

use std::rc::Rc;

use rspirv::spirv::{GlslStd450Op, Op, Scope, StorageClass};
use rustc_hash::FxHashMap;

use super::memory::{Conflicts, Region, ShaderMemory};
use super::scalar::{Data, Math, Scalar};
use super::tape::{self, Decision, Operand, Tape};
use super::thread::{Fence, Thread, ThreadState, Variables};
use super::values::{Pointer, Space, Value, Values};
use super::{Budget, arithmetic, library, together};
use crate::hazard::{Cause, Hazard};
use crate::inputs::Buffers;
use crate::interface::Kind;
use crate::module::{Instruction, Module, Type};
use crate::numeric::Numeric;
use crate::program::Program;

/// A value with more scalars than this is not interpreted.
const LARGEST_VALUE: usize = 1 << 20;

/// A result whose error is a hazard that makes the interpreter abandon the thread.
pub(super) type OrHazard<T> = Result<T, Hazard>;

pub(super) struct Machine<'a> {
    pub module: &'a Module,
    pub memory: ShaderMemory<'a>,
    /// The first hazard of each cause that was executed, or reached a buffer, branch or index.
    pub hazards: Vec<Hazard>,
    /// Whether each instruction has run, by its index.
    pub ran: Vec<bool>,
    /// A thread before its first step.
    first: Thread<'a>,
    /// The memory of threads that have ended.
    spare: Vec<Values>,
    pub group: u64,
    /// The barriers that the group has passed, for shared variables and for buffers.
    pub epochs: [u32; 2],
    pub budget: Budget,
    /// The first descriptor that a group picked at each position in its control flow.
    pub descriptors: FxHashMap<Vec<(usize, u32)>, u64>,
    /// Whether each access chain that was seen to vary is marked `NonUniform`, by its id.
    pub non_uniform: FxHashMap<u32, bool>,
    pub tape: Option<&'a Tape>,
    /// The index of the entry point's last instruction that may need all of a group's threads.
    last_meeting: usize,
    /// The id of `GLSL.std.450`.
    library: u32,
}

impl<'a> Machine<'a> {
    pub fn new(
        program: &'a Program,
        buffers: &'a Buffers,
        known: Conflicts,
        budget: Budget,
    ) -> Self {
        let module = &program.module;
        let globals = &module.instructions[..module.code_start()];
        let is_library = |import: &&Instruction| {
            import.op == Op::ExtInstImport && import.string(0).starts_with("GLSL.std.450")
        };
        let mut thread = Thread::new(module, Rc::default(), Variables::default());
        let mut machine = Machine {
            module,
            memory: ShaderMemory { regions: Vec::new(), known, found: Conflicts::default() },
            hazards: Vec::new(),
            ran: vec![false; module.instructions.len()],
            first: Thread::new(module, Rc::default(), Variables::default()),
            spare: Vec::new(),
            group: 0,
            epochs: [0; 2],
            budget,
            descriptors: FxHashMap::default(),
            non_uniform: FxHashMap::default(),
            tape: None,
            last_meeting: together::last_meeting(module),
            library: globals.iter().find(is_library).map_or(0, |import| import.id),
        };
        machine.bind(program, buffers, &mut thread);
        for (at, global) in globals.iter().enumerate() {
            if global.ty != 0
                && !global.is_remark
                && thread.pointer(global.id).is_none()
                && let Some(value) = machine.global(global, at as u32, &mut thread)
            {
                thread.set(at, &value);
            }
        }
        Machine { first: thread, ..machine }
    }

    pub fn new_thread(&self, number: u64) -> Thread<'a> {
        let (globals, variables) = (self.first.globals.clone(), self.first.variables.clone());
        let mut thread = Thread::new(self.module, globals, variables);
        thread.number = number;
        thread
    }

    pub fn has_meetings(&self) -> bool {
        self.last_meeting > 0
    }

    /// Gives each buffer a region, and each variable of a descriptor its pointer.
    fn bind(&mut self, program: &'a Program, buffers: &'a Buffers, thread: &mut Thread) {
        for resource in program.resources.iter().filter(|it| it.kind != Kind::Input) {
            let first = self.memory.regions.len();
            self.memory.regions.extend(resource.slots().map(|slot| Region {
                buffer: Some((slot, resource, buffers.get(&slot).map_or(&[][..], |it| it))),
                ..Region::default()
            }));
            let variables = resource.variables.iter().filter_map(|&id| self.module.definition(id));
            for variable in variables.filter(|_| resource.kind != Kind::Target) {
                let ty = self.module.pointee(variable.ty);
                let space = match self.module.ty(ty) {
                    Type::Array { .. } => {
                        Space::Descriptors(first, self.memory.regions.len() - first)
                    }
                    Type::Struct(_) => Space::Buffer(first),
                    _ => Space::Handle(first),
                };
                let at = self.module.index_of(variable.id).unwrap_or(0);
                thread.set(at, &Value::Pointer(Pointer::new(space, ty)));
            }
        }
    }

    fn global(&mut self, it: &Instruction, at: u32, nobody: &mut Thread) -> Option<Value> {
        let math = self.math(it, at);
        let scalar = |bits| vec![Scalar::new(math.numeric, bits)];
        Some(Value::Data(match it.op {
            Op::ConstantTrue | Op::SpecConstantTrue => scalar(1),
            Op::Constant | Op::SpecConstant => {
                scalar(u64::from(it.arg(1)) << 32 | u64::from(it.arg(0)))
            }
            Op::ConstantFalse | Op::SpecConstantFalse | Op::ConstantNull => {
                self.filled(it.ty, None)?
            }
            Op::Undef => self.filled(it.ty, Some(math.hazard(Cause::Uninitialised)))?,
            Op::SpecConstantOp => {
                let (op, args) = (Op::from_u32(it.arg(0))?, it.args_from(1).to_vec());
                self.compute(nobody, &Instruction { op, args, ..it.clone() }, math)?
            }
            Op::Variable if it.arg(0) == StorageClass::Workgroup as u32 => {
                let space = Space::Shared(self.memory.regions.len());
                self.memory.regions.push(Region::default());
                let pointer = Pointer::new(space, self.module.pointee(it.ty));
                // A shared variable with an initialiser is rare, and is not interpreted.
                return (it.args.len() == 1).then_some(Value::Pointer(pointer));
            }
            Op::Variable => return self.variable(nobody, it, math),
            _ => self.compute(nobody, it, math)?,
        }))
    }

    /// Gives a thread a variable of its own, and returns the pointer to it.
    fn variable(&self, thread: &mut Thread, it: &Instruction, math: Math) -> Option<Value> {
        let ty = self.module.pointee(it.ty);
        let first = match it.args.get(1) {
            Some(&initialiser) => thread.data(initialiser)?.to_vec(),
            None => self.filled(ty, Some(math.hazard(Cause::Uninitialised)))?,
        };
        thread.variables.insert(it.id, Rc::new(first));
        Some(Value::Pointer(Pointer::new(Space::Own(it.id), ty)))
    }

    /// A value of this type that is all zeros, or all undefined.
    pub fn filled(&self, ty: u32, hazard: Option<Hazard>) -> Option<Vec<Scalar>> {
        let size = Some(self.module.size(ty)).filter(|&size| size <= LARGEST_VALUE)?;
        Some(match self.module.ty(ty) {
            Type::Struct(members) => members
                .iter()
                .map(|&it| self.filled(it, hazard))
                .collect::<Option<Vec<_>>>()?
                .concat(),
            Type::Array { element, count: Some(count) } => {
                self.filled(*element, hazard)?.repeat(*count as usize)
            }
            _ => vec![Scalar { hazard, ..Scalar::new(self.module.numeric(ty), 0) }; size],
        })
    }

    pub fn math(&self, it: &Instruction, at: u32) -> Math<'a> {
        Math { at, numeric: it.numeric, is_relaxed: it.is_relaxed, tape: self.tape }
    }

    pub fn note(&mut self, hazard: Hazard) {
        if self.hazards.iter().all(|known| known.cause != hazard.cause) {
            self.hazards.push(hazard);
        }
    }

    fn compute(&self, thread: &Thread, it: &Instruction, math: Math) -> Option<Vec<Scalar>> {
        if it.op != Op::ExtInst {
            return arithmetic::evaluate(self.module, it, math, thread);
        }
        let function = GlslStd450Op::from_u32(it.arg(1)).filter(|_| it.arg(0) == self.library)?;
        let (mut args, mut count): ([Data; 3], _) = ([&[]; 3], 0);
        for data in it.args_from(2).iter().filter_map(|&id| thread.data(id)) {
            *args.get_mut(count)? = data;
            count += 1;
        }
        library::evaluate(function, math, &args[..count])
    }

    /// Runs a thread until it waits or ends.
    pub fn advance(&mut self, thread: &mut Thread) {
        if thread.state != ThreadState::Running {
            return;
        }
        if thread.steps == 0 {
            thread.values = self.spare.pop().unwrap_or_default();
        }
        // Half of the tape is kept for the threads that a probe is about.
        let tape = self.tape;
        self.tape = tape.filter(|tape| !thread.is_extra || tape.len() < tape::MOST_NODES / 2);
        while thread.state == ThreadState::Running {
            if thread.is_extra && thread.is_past(self.last_meeting) {
                thread.state = ThreadState::Done;
                break;
            }
            let at = thread.next;
            let hazard = |cause| Err(Hazard { cause, at: at as u32 });
            (thread.steps, self.budget.in_all) =
                (thread.steps + 1, self.budget.in_all.saturating_sub(1));
            let stepped = match self.module.instructions.get(at) {
                _ if thread.steps > self.budget.of_a_thread => hazard(Cause::Endless),
                _ if self.budget.in_all == 0 => hazard(Cause::OverBudget),
                Some(next) => {
                    self.ran[at] = true;
                    self.step(thread, next).unwrap_or(hazard(Cause::NotInterpreted))
                }
                None => hazard(Cause::NotInterpreted),
            };
            if let Err(hazard) = stepped {
                self.abandon(thread, hazard);
            }
        }
        self.tape = tape;
        if thread.state != ThreadState::Waiting {
            thread.values.clear();
            self.spare.push(std::mem::take(&mut thread.values));
        }
    }

    pub fn abandon(&mut self, thread: &mut Thread, hazard: Hazard) {
        self.note(hazard);
        thread.state = ThreadState::Abandoned(hazard);
    }

    /// Executes one instruction. `None` if it cannot be interpreted.
    fn step(&mut self, thread: &mut Thread, it: &Instruction) -> Option<OrHazard<()>> {
        let math = self.math(it, thread.next as u32);
        match it.op {
            Op::Label => thread.block = it.id,
            Op::LoopMerge | Op::SelectionMerge => thread.enter(it),
            Op::Branch => return self.branch(thread, it.arg(0)).map(Ok),
            Op::BranchConditional | Op::Switch => {
                let selector = thread.scalar(it.arg(0))?;
                if let Some(hazard) = math.doubt(selector) {
                    // Rounding moves a loop's end by little, but garbage may keep it going for hours.
                    if hazard.cause != Cause::Rounding
                        && it.args_from(1).iter().any(|&label| thread.is_loop_exit(label))
                    {
                        self.note(math.hazard(Cause::UndefinedLoop));
                    }
                    return Some(Err(hazard));
                }
                let label = target(it, selector);
                if let Some(tape) = math.tape {
                    let selector = Operand::new(selector, 1.0);
                    tape.decide(Decision { at: math.at, thread: thread.number, selector, label });
                    thread.condition = if it.op == Op::Switch { 0 } else { selector.node };
                }
                return self.branch(thread, label).map(Ok);
            }
            Op::FunctionCall => self.call(thread, it)?,
            Op::Return | Op::ReturnValue => self.give_back(thread, it, math)?,
            Op::Unreachable => return Some(Err(math.hazard(Cause::MissingReturn))),
            Op::Kill | Op::TerminateInvocation => {
                (thread.is_discarded, thread.state) = (true, ThreadState::Done)
            }
            Op::DemoteToHelperInvocation => thread.is_discarded = true,
            Op::MemoryBarrier | Op::ControlBarrier => {
                if together::orders_buffers(self.module, it) {
                    thread.fence = Fence::Passed;
                }
                if it.op == Op::ControlBarrier
                    && self.module.constant(it.arg(0))? == Scope::Workgroup as u32
                {
                    thread.state = ThreadState::Waiting;
                    return Some(Ok(()));
                }
            }
            Op::Nop | Op::AssumeTrueKHR | Op::LifetimeStart | Op::LifetimeStop => {}
            _ if it.is_remark => {}
            op if together::is_collective(op) => {
                thread.state = ThreadState::Waiting;
                return Some(Ok(()));
            }
            Op::Variable => {
                let pointer = self.variable(thread, it, math)?;
                thread.set(thread.next, &pointer);
            }
            Op::CopyObject => thread.set(thread.next, &thread.value(it.arg(0))?),
            Op::AccessChain | Op::InBoundsAccessChain | Op::ImageTexelPointer => {
                let pointer = match it.op {
                    Op::ImageTexelPointer => self.texel_pointer(thread, it, math)?,
                    _ => self.chain(thread, it, math)?,
                };
                thread.set(thread.next, &Value::Pointer(pointer));
            }
            Op::Store | Op::CopyMemory => {
                let mut value = match it.op {
                    Op::Store => thread.data(it.arg(1))?.to_vec(),
                    _ => self.load(thread, thread.pointer(it.arg(1))?, math)?,
                };
                if self.module.variable_of(it).is_some_and(|variable| variable.is_relaxed) {
                    value.iter_mut().for_each(|scalar| *scalar = math.relax(*scalar));
                }
                if let Err(hazard) = self.store(thread, thread.pointer(it.arg(0))?, &value, math)? {
                    return Some(Err(hazard));
                }
            }
            Op::ImageWrite => {
                thread.fence = Fence::Written;
                self.write_texel(thread, it, math)?;
            }
            _ => {
                let mut result = self.result(thread, it, math)?;
                if it.is_relaxed {
                    result.iter_mut().for_each(|scalar| *scalar = math.relax(*scalar));
                }
                // Compilers assume that these hazards never occur, even in unused values.
                let is_fatal = |it: &Hazard| {
                    it.at == math.at
                        && matches!(it.cause, Cause::DivisionByZero | Cause::OutOfRange)
                        && !math.numeric.is_float()
                };
                if let Some(hazard) = result.iter().filter_map(|it| it.hazard).find(is_fatal) {
                    self.note(hazard);
                }
                thread.set(thread.next, &Value::Data(result));
            }
        }
        thread.next += 1;
        Some(Ok(()))
    }

    fn result(&mut self, thread: &mut Thread, it: &Instruction, math: Math) -> Option<Vec<Scalar>> {
        match it.op {
            Op::Undef => self.filled(it.ty, Some(math.hazard(Cause::Uninitialised))),
            Op::Load => self.load(thread, thread.pointer(it.arg(0))?, math),
            Op::ArrayLength => self.array_length(thread, it, math),
            Op::IsHelperInvocationEXT => {
                Some(vec![Scalar::new(math.numeric, thread.is_discarded.into())])
            }
            op if super::access::is_atomic(op) => self.atomic(thread, it, math),
            op if super::image::is_read(op) => self.read_image(thread, it, math),
            _ => {
                let computed = self.compute(thread, it, math);
                let last = it.args.last().filter(|_| it.op == Op::ExtInst);
                match (computed, last.and_then(|&id| thread.pointer(id))) {
                    // `modf` and `frexp` give their second result through a pointer.
                    (Some(mut both), Some(pointer)) => {
                        let second = both.split_off(both.len() / 2);
                        self.store(thread, pointer, &second, math)?.ok().map(|()| both)
                    }
                    (None, Some(_)) => None,
                    (None, None) if it.id != 0 => self.unknown(it, math),
                    (computed, None) => computed,
                }
            }
        }
    }

    /// The result of an instruction that has no effect but is not interpreted.
    pub fn unknown(&self, it: &Instruction, math: Math) -> Option<Vec<Scalar>> {
        self.filled(it.ty, Some(math.hazard(Cause::NotInterpreted)))
    }

    fn branch(&mut self, thread: &mut Thread, label: u32) -> Option<()> {
        let start = self.module.index_of(label)? + 1;
        let code = &self.module.instructions;
        let head = code[start..].iter().take_while(|next| next.op == Op::Phi || next.is_remark);
        let end = start + head.count();
        let incoming = |at: usize| {
            let pair = code[at].args.chunks_exact(2).find(|pair| pair[1] == thread.block)?;
            let mut value = thread.value(pair[0])?;
            // A constant truth stands for the condition that cut an `&&` or an `||` short.
            if let Value::Data(data) = &mut value
                && let [truth @ Scalar { numeric: Numeric::BOOL, node: 0, .. }] = &mut data[..]
            {
                truth.node = thread.condition;
            }
            Some((at, value))
        };
        let phis = (start..end).filter(|&at| code[at].op == Op::Phi).map(incoming);
        for (at, value) in phis.collect::<Option<Vec<_>>>()? {
            thread.set(at, &value);
        }
        self.ran[start - 1..end].fill(true);
        thread.leave_for(label);
        (thread.block, thread.next) = (label, end);
        Some(())
    }

    fn call(&mut self, thread: &mut Thread, it: &Instruction) -> Option<()> {
        thread.enter(it);
        thread.next = self.module.index_of(it.arg(0))?;
        for &argument in it.args_from(1) {
            let mut later = self.module.instructions[thread.next + 1..].iter();
            thread.next += 1 + later.position(|it| it.op == Op::FunctionParameter)?;
            let value = thread.value(argument)?;
            thread.set(thread.next, &value);
        }
        Some(())
    }

    fn give_back(&mut self, thread: &mut Thread, it: &Instruction, math: Math) -> Option<()> {
        let mut value = if it.op == Op::Return { None } else { Some(thread.value(it.arg(0))?) };
        // This is how compilers end a function that lacks its `return`.
        if let Some(undefined) = self.module.definition(it.arg(0)).filter(|it| it.op == Op::Undef) {
            let filled = self.filled(undefined.ty, Some(math.hazard(Cause::MissingReturn)))?;
            value = Some(Value::Data(filled));
        }
        match thread.leave_function() {
            true => value.iter().for_each(|value| thread.set(thread.next, value)),
            false => thread.state = ThreadState::Done,
        }
        Some(())
    }
}

/// The label that a conditional branch or a switch goes to.
fn target(it: &Instruction, selector: Scalar) -> u32 {
    if it.op == Op::BranchConditional {
        return it.arg(if selector.bits == 1 { 1 } else { 2 });
    }
    let words = selector.numeric.bytes().div_ceil(4);
    let literal =
        |case: &[u32]| case[..words].iter().rfold(0, |all, &word| all << 32 | u64::from(word));
    let mut cases = it.args_from(2).chunks_exact(words + 1);
    let found = cases.find(|case| literal(case) & selector.numeric.mask() == selector.bits);
    found.map_or(it.arg(1), |case| case[words])
}
