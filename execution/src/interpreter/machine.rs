//! What all threads of one run have in common, and the steps of each up to where it must wait.

use std::rc::Rc;

use rspirv::spirv::{GlslStd450Op, Op, Scope, StorageClass};
use rustc_hash::{FxHashMap, FxHashSet};

use super::memory::{Conflicts, Region, ShaderMemory};
use super::scalar::{Data, Math, Scalar};
use super::thread::{Pointer, Space, Thread, ThreadState, Value};
use super::{Budget, arithmetic, library, together};
use crate::hazard::{Cause, Hazard};
use crate::inputs::Buffers;
use crate::interface::Kind;
use crate::layout::Placed;
use crate::module::{Instruction, Module, Type};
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
    /// The initial value of each variable that is private to a thread.
    pub variables: FxHashMap<u32, Data>,
    pub group: u64,
    /// The barriers that the group has passed, for shared variables and for buffers.
    pub epochs: [u32; 2],
    pub budget: Budget,
    constants: FxHashMap<u32, Value>,
    /// The ids of `GLSL.std.450`, and of the sets that hold only debug information.
    library: u32,
    remarks: FxHashSet<u32>,
}

impl<'a> Machine<'a> {
    pub fn new(
        program: &'a Program,
        buffers: &'a Buffers,
        known: Conflicts,
        budget: Budget,
    ) -> Self {
        let module = &program.module;
        let imports = |prefix| {
            module.all(Op::ExtInstImport).filter(move |it| it.string(0).starts_with(prefix))
        };
        let mut machine = Machine {
            module,
            memory: ShaderMemory { regions: Vec::new(), known, found: Conflicts::default() },
            hazards: Vec::new(),
            variables: FxHashMap::default(),
            group: 0,
            epochs: [0; 2],
            budget,
            constants: FxHashMap::default(),
            library: imports("GLSL.std.450").next().map_or(0, |it| it.id),
            remarks: imports("NonSemantic.")
                .chain(imports("OpenCL.DebugInfo"))
                .map(|it| it.id)
                .collect(),
        };
        machine.bind(program, buffers);
        let nobody = Thread::new(0, 0, FxHashMap::default());
        for (it, at) in module.instructions[..module.code_start()].iter().zip(0..) {
            if it.ty != 0 && !machine.constants.contains_key(&it.id) && !machine.is_remark(it) {
                let value = machine.global(it, at, &nobody);
                machine.constants.extend(value.map(|value| (it.id, value)));
            }
        }
        machine
    }

    /// Gives each buffer a region, and each variable of a descriptor its pointer.
    fn bind(&mut self, program: &'a Program, buffers: &'a Buffers) {
        for resource in program.resources.iter().filter(|it| it.kind != Kind::Input) {
            let first = self.memory.regions.len();
            self.memory.regions.extend(resource.slots().map(|slot| Region {
                buffer: Some((slot, resource, buffers.get(&slot).map_or(&[][..], |it| it))),
                cells: FxHashMap::default(),
                spoilt: None,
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
                let pointer = Pointer { space, placed: Placed::new(ty), hazard: None };
                self.constants.insert(variable.id, Value::Pointer(pointer));
            }
        }
    }

    fn global(&mut self, it: &Instruction, at: u32, nobody: &Thread) -> Option<Value> {
        let math = self.math(it, at);
        let scalar = |bits| vec![Scalar::new(math.numeric, bits)];
        Some(Value::Data(Rc::new(match it.op {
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
                self.memory.regions.push(Region {
                    buffer: None,
                    cells: FxHashMap::default(),
                    spoilt: None,
                });
                let placed = Placed::new(self.module.pointee(it.ty));
                // A shared variable with an initialiser is rare, and is not interpreted.
                return (it.args.len() == 1).then_some(Value::Pointer(Pointer {
                    space,
                    placed,
                    hazard: None,
                }));
            }
            Op::Variable => {
                let (pointer, first) = self.variable(nobody, it, math)?;
                self.variables.insert(it.id, first);
                return Some(pointer);
            }
            _ => self.compute(nobody, it, math)?,
        })))
    }

    /// A pointer to a thread's own variable, and what that starts as.
    fn variable(&self, thread: &Thread, it: &Instruction, math: Math) -> Option<(Value, Data)> {
        let ty = self.module.pointee(it.ty);
        let first = match it.args.get(1) {
            Some(&initialiser) => self.data(thread, initialiser)?,
            None => Rc::new(self.filled(ty, Some(math.hazard(Cause::Uninitialised)))?),
        };
        let pointer = Pointer { space: Space::Own(it.id), placed: Placed::new(ty), hazard: None };
        Some((Value::Pointer(pointer), first))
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

    pub fn math(&self, it: &Instruction, at: u32) -> Math {
        Math { at, numeric: self.module.numeric(it.ty) }
    }

    pub fn note(&mut self, hazard: Hazard) {
        if self.hazards.iter().all(|known| known.cause != hazard.cause) {
            self.hazards.push(hazard);
        }
    }

    fn value(&self, thread: &Thread, id: u32) -> Option<Value> {
        thread.values.get(&id).or_else(|| self.constants.get(&id)).cloned()
    }

    pub fn data(&self, thread: &Thread, id: u32) -> Option<Data> {
        match self.value(thread, id)? {
            Value::Data(data) => Some(data),
            Value::Pointer(_) => None,
        }
    }

    pub fn scalar(&self, thread: &Thread, id: u32) -> Option<Scalar> {
        self.data(thread, id)?.first().copied()
    }

    pub fn pointer(&self, thread: &Thread, id: u32) -> Option<Pointer> {
        match self.value(thread, id)? {
            Value::Pointer(pointer) => Some(pointer),
            Value::Data(_) => None,
        }
    }

    fn is_remark(&self, it: &Instruction) -> bool {
        let is_extended = matches!(it.op, Op::ExtInst | Op::ExtInstWithForwardRefsKHR);
        matches!(it.op, Op::Line | Op::NoLine) || is_extended && self.remarks.contains(&it.arg(0))
    }

    fn compute(&self, thread: &Thread, it: &Instruction, math: Math) -> Option<Vec<Scalar>> {
        if it.op != Op::ExtInst {
            return arithmetic::evaluate(self.module, it, math, &|id| self.data(thread, id));
        }
        let function = GlslStd450Op::from_u32(it.arg(1)).filter(|_| it.arg(0) == self.library)?;
        let args: Vec<Data> =
            it.args_from(2).iter().filter_map(|&id| self.data(thread, id)).collect();
        library::evaluate(function, math, &args)
    }

    /// Runs a thread until it waits or ends.
    pub fn advance(&mut self, thread: &mut Thread) {
        while thread.state == ThreadState::Running {
            let hazard = |cause| Hazard { cause, at: thread.next as u32 };
            let (endless, unknown) = (hazard(Cause::Endless), hazard(Cause::NotInterpreted));
            (thread.steps, self.budget.in_all) =
                (thread.steps + 1, self.budget.in_all.saturating_sub(1));
            let stepped = match self.module.instructions.get(thread.next) {
                _ if thread.steps > self.budget.of_a_thread => Err(endless),
                Some(it) if self.budget.in_all > 0 => self.step(thread, it).unwrap_or(Err(unknown)),
                _ => Err(unknown),
            };
            if let Err(hazard) = stepped {
                self.abandon(thread, hazard);
            }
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
                let selector = self.scalar(thread, it.arg(0))?;
                return match math.doubt(selector) {
                    Some(hazard) => Some(Err(hazard)),
                    None => self.branch(thread, target(it, selector)).map(Ok),
                };
            }
            Op::FunctionCall => self.call(thread, it)?,
            Op::Return | Op::ReturnValue => self.give_back(thread, it, math)?,
            Op::Unreachable => return Some(Err(math.hazard(Cause::MissingReturn))),
            Op::Kill | Op::TerminateInvocation => {
                (thread.is_discarded, thread.state) = (true, ThreadState::Done)
            }
            Op::DemoteToHelperInvocation => thread.is_discarded = true,
            Op::ControlBarrier if self.module.constant(it.arg(0))? != Scope::Workgroup as u32 => {}
            Op::MemoryBarrier
            | Op::Nop
            | Op::AssumeTrueKHR
            | Op::LifetimeStart
            | Op::LifetimeStop => {}
            _ if self.is_remark(it) => {}
            op if together::is_collective(op) => {
                thread.state = ThreadState::Waiting;
                return Some(Ok(()));
            }
            Op::Variable => {
                let (pointer, first) = self.variable(thread, it, math)?;
                thread.variables.insert(it.id, first);
                thread.values.insert(it.id, pointer);
            }
            Op::CopyObject => drop(thread.values.insert(it.id, self.value(thread, it.arg(0))?)),
            Op::AccessChain | Op::InBoundsAccessChain | Op::ImageTexelPointer => {
                let pointer = match it.op {
                    Op::ImageTexelPointer => self.texel_pointer(thread, it, math)?,
                    _ => self.chain(thread, it, math)?,
                };
                thread.values.insert(it.id, Value::Pointer(pointer));
            }
            Op::Store | Op::CopyMemory => {
                let value = match it.op {
                    Op::Store => self.data(thread, it.arg(1))?,
                    _ => Rc::new(self.load(thread, self.pointer(thread, it.arg(1))?, math)?),
                };
                if let Err(hazard) =
                    self.store(thread, self.pointer(thread, it.arg(0))?, &value, math)?
                {
                    return Some(Err(hazard));
                }
            }
            Op::ImageWrite => self.write_texel(thread, it, math)?,
            _ => {
                let result = self.result(thread, it, math)?;
                // Compilers assume that these hazards never occur, even in unused values.
                let is_fatal = |it: &Hazard| {
                    it.at == math.at
                        && matches!(it.cause, Cause::DivisionByZero | Cause::OutOfRange)
                        && !math.numeric.is_float()
                };
                if let Some(hazard) = result.iter().filter_map(|it| it.hazard).find(is_fatal) {
                    self.note(hazard);
                }
                thread.values.insert(it.id, Value::Data(Rc::new(result)));
            }
        }
        thread.next += 1;
        Some(Ok(()))
    }

    fn result(&mut self, thread: &mut Thread, it: &Instruction, math: Math) -> Option<Vec<Scalar>> {
        match it.op {
            Op::Undef => self.filled(it.ty, Some(math.hazard(Cause::Uninitialised))),
            Op::Load => self.load(thread, self.pointer(thread, it.arg(0))?, math),
            Op::ArrayLength => self.array_length(thread, it, math),
            Op::IsHelperInvocationEXT => {
                Some(vec![Scalar::new(math.numeric, thread.is_discarded.into())])
            }
            op if super::access::is_atomic(op) => self.atomic(thread, it, math),
            op if super::image::is_read(op) => self.read_image(thread, it, math),
            _ => {
                let computed = self.compute(thread, it, math);
                let pointer = it.args.last().and_then(|&id| self.pointer(thread, id));
                match (computed, pointer.filter(|_| it.op == Op::ExtInst)) {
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
        let head = self.module.instructions[start..].iter();
        let head: Vec<&Instruction> =
            head.take_while(|it| it.op == Op::Phi || self.is_remark(it)).collect();
        let incoming = |phi: &&Instruction| {
            let pair = phi.args.chunks_exact(2).find(|pair| pair[1] == thread.block)?;
            Some((phi.id, self.value(thread, pair[0])?))
        };
        let phis: Option<Vec<_>> =
            head.iter().filter(|it| it.op == Op::Phi).map(incoming).collect();
        thread.values.extend(phis?);
        thread.leave_for(label);
        (thread.block, thread.next) = (label, start + head.len());
        Some(())
    }

    fn call(&mut self, thread: &mut Thread, it: &Instruction) -> Option<()> {
        thread.enter(it);
        thread.next = self.module.index_of(it.arg(0))?;
        for &argument in it.args_from(1) {
            let mut later = self.module.instructions[thread.next + 1..].iter();
            thread.next += 1 + later.position(|it| it.op == Op::FunctionParameter)?;
            let value = self.value(thread, argument)?;
            thread.values.insert(self.module.instructions[thread.next].id, value);
        }
        Some(())
    }

    fn give_back(&mut self, thread: &mut Thread, it: &Instruction, math: Math) -> Option<()> {
        let mut value =
            if it.op == Op::Return { None } else { Some(self.value(thread, it.arg(0))?) };
        // This is how compilers end a function that lacks its `return`.
        if let Some(undefined) = self.module.definition(it.arg(0)).filter(|it| it.op == Op::Undef) {
            let filled = self.filled(undefined.ty, Some(math.hazard(Cause::MissingReturn)))?;
            value = Some(Value::Data(Rc::new(filled)));
        }
        match thread.leave_function() {
            true => {
                thread.values.extend(value.map(|it| (self.module.instructions[thread.next].id, it)))
            }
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
