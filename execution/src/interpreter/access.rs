//! The instructions that go through pointers: chains, loads, stores and atomic operations.

use std::rc::Rc;

use rspirv::spirv::{Decoration, GlslStd450Op, Op};

use super::machine::{Machine, OrHazard};
use super::memory::Access;
use super::scalar::{Math, Scalar};
use super::tape::{NodeId, Operation};
use super::thread::{Fence, Thread};
use super::values::{Pointer, Space};
use super::{arithmetic, library};
use crate::hazard::{Cause, Hazard};
use crate::layout::{Field, Placed};
use crate::module::{Instruction, Module, Type};
use crate::numeric::Numeric;

pub(super) fn is_atomic(op: Op) -> bool {
    (Op::AtomicLoad..=Op::AtomicXor).contains(&op)
        || matches!(op, Op::AtomicFAddEXT | Op::AtomicFMinEXT | Op::AtomicFMaxEXT)
}

/// Whether the module marks an access chain as `NonUniform`: itself, its index, or what it leads to.
fn is_marked_non_uniform(module: &Module, chain: &Instruction) -> bool {
    let marks =
        module.all(Op::Decorate).filter(|mark| mark.arg(1) == Decoration::NonUniform as u32);
    let mut pending: Vec<u32> = marks.map(|mark| mark.arg(0)).collect();
    let mut seen = rustc_hash::FxHashSet::default();
    while let Some(id) = pending.pop() {
        match module.definition(id).filter(|_| seen.insert(id)) {
            _ if id == chain.id || id == chain.arg(1) => return true,
            Some(step) if step.op == Op::SampledImage => pending.extend(&step.args),
            Some(step) if DERIVING.contains(&step.op) => pending.push(step.arg(0)),
            _ => {}
        }
    }
    false
}

/// The instructions whose result stands for the descriptor that their first operand does.
const DERIVING: [Op; 6] = [
    Op::Load,
    Op::AccessChain,
    Op::InBoundsAccessChain,
    Op::CopyObject,
    Op::Image,
    Op::ImageTexelPointer,
];

/// Among the conflicts, this region holds the access chains whose descriptors vary.
const VARYING: usize = usize::MAX;

impl Machine<'_> {
    /// The hazard of an access chain at which a group's threads pick different descriptors.
    fn pick_descriptor(
        &mut self,
        thread: &Thread,
        it: &Instruction,
        index: Scalar,
        math: Math,
    ) -> Option<Hazard> {
        let place = (VARYING, math.at as usize);
        if self.module.constant(it.arg(1)).is_some() || index.hazard.is_some() {
            return None;
        }
        let first = *self.descriptors.entry(thread.position()).or_insert(index.bits);
        if first != index.bits && !self.is_marked(it) {
            self.memory.found.insert(place, math.hazard(Cause::VaryingDescriptor));
        }
        self.memory
            .known
            .contains_key(&place)
            .then(|| math.blame(Cause::VaryingDescriptor, &[index]))
    }

    fn is_marked(&mut self, chain: &Instruction) -> bool {
        *self
            .non_uniform
            .entry(chain.id)
            .or_insert_with(|| is_marked_non_uniform(self.module, chain))
    }

    pub fn chain(&mut self, thread: &Thread, it: &Instruction, math: Math) -> Option<Pointer> {
        let (module, mut pointer) = (self.module, thread.pointer(it.arg(0))?);
        for &id in it.args_from(1) {
            let (scalar, Pointer { space, placed, .. }) = (thread.scalar(id)?, pointer);
            let given = u32::try_from(scalar.signed()).ok();
            let valid = given.filter(|&index| module.part(placed.ty, index).is_some());
            let stray = valid.is_none().then(|| math.blame(Cause::OutOfRange, &[scalar]));
            pointer.hazard = pointer.hazard.or(math.doubt(scalar)).or(stray);
            pointer.index = match (pointer.index, scalar.node) {
                (0, node) | (node, 0) => node,
                (earlier, _) => math.indexed(scalar, earlier, || 1.0).node,
            };
            let index = valid.unwrap_or(0);
            let (ty, before) = module.part(placed.ty, index)?;
            (pointer.space, pointer.placed) = match space {
                Space::Buffer(_) => (space, placed.part(module, index)?),
                Space::Descriptors(first, count) => {
                    let region = first + index as usize % count.max(1);
                    if matches!(module.ty(placed.ty), Type::Array { count: None, .. })
                        && region != first + index as usize
                        && count > 0
                    {
                        pointer.hazard =
                            pointer.hazard.or(Some(math.blame(Cause::OutOfRange, &[scalar])));
                    }
                    pointer.hazard =
                        pointer.hazard.or(self.pick_descriptor(thread, it, scalar, math));
                    let is_block = matches!(module.ty(ty), Type::Struct(_));
                    (
                        if is_block { Space::Buffer(region) } else { Space::Handle(region) },
                        Placed::new(ty),
                    )
                }
                _ => (space, Placed::new(ty).at(placed.offset.saturating_add(before))),
            };
        }
        Some(pointer)
    }

    pub fn access(&self, thread: &Thread, region: usize, math: Math) -> Access {
        let epoch = self.epochs[usize::from(self.memory.regions[region].buffer.is_some())];
        Access { thread: thread.number, group: self.group, epoch, atomic: None, at: math.at }
    }

    /// The region and the scalars that a pointer covers, unless they are a thread's own.
    fn fields(&self, pointer: Pointer) -> Option<(usize, Vec<Field>)> {
        let mut fields = Vec::new();
        let region = match pointer.space {
            Space::Buffer(region) => {
                pointer.placed.fields(self.module, &mut fields);
                region
            }
            Space::Shared(region) => {
                let scalars =
                    self.filled(pointer.placed.ty, None)?.into_iter().zip(pointer.placed.offset..);
                fields.extend(scalars.map(|(it, offset)| Field { offset, numeric: it.numeric }));
                region
            }
            _ => return None,
        };
        Some((region, fields))
    }

    /// Notes an index out of range, which counts even if nothing comes of it.
    pub fn stray(&mut self, hazard: Hazard) -> Hazard {
        if hazard.cause == Cause::OutOfRange {
            self.note(hazard);
        }
        hazard
    }

    pub fn load(&mut self, thread: &Thread, pointer: Pointer, math: Math) -> Option<Vec<Scalar>> {
        let Pointer { space, placed, hazard, index } = pointer;
        if let Some(hazard) = hazard {
            self.stray(hazard);
            return self.filled(placed.ty, Some(hazard));
        }
        match space {
            Space::Own(id) => {
                let span = placed.offset..placed.offset.saturating_add(self.module.size(placed.ty));
                let mut scalars = thread.variables.get(&id)?.get(span)?.to_vec();
                // The first read says more than the declaration.
                let declared = self.module.index_of(id)? as u32;
                let unset = scalars.iter_mut().filter_map(|it| it.hazard.as_mut());
                unset.filter(|it| it.at == declared).for_each(|it| it.at = math.at);
                for scalar in scalars.iter_mut().filter(|_| index != 0) {
                    *scalar = math.indexed(*scalar, index, || scalar.value() / 4.0);
                }
                Some(scalars)
            }
            Space::Handle(region) => Some(vec![Scalar::new(math.numeric, region as u64)]),
            _ => {
                let (region, fields) = self.fields(pointer)?;
                let access = self.access(thread, region, math);
                Some(
                    fields
                        .into_iter()
                        .map(|field| self.read(region, field, access, index, math))
                        .collect(),
                )
            }
        }
    }

    /// Reads a scalar of a region. `index` is the tape's node for where it is.
    pub fn read(
        &mut self,
        region: usize,
        field: Field,
        access: Access,
        index: NodeId,
        math: Math,
    ) -> Scalar {
        let Some(mut value) = self.memory.read(region, field, access) else {
            let index = Scalar { node: index, ..Scalar::new(Numeric::UINT, field.offset as u64) };
            let past_the_end = math.blame(Cause::OutOfRange, &[index]);
            return Scalar::undefined(field.numeric, self.stray(past_the_end));
        };
        let own = &self.memory.regions[region];
        let is_written = || own.cells.get(&field.offset).is_some_and(|cell| cell.written.is_some());
        match own.buffer.filter(|_| math.tape.is_some() && !is_written()) {
            Some((slot, resource, bytes)) => {
                value = math.record(Operation::Input(slot, field.offset as u32), value, || []);
                let next = field.numeric.read(bytes, field.offset + resource.layout.stride.max(16));
                let next = Scalar { bits: next.unwrap_or(0), ..value };
                math.indexed(value, index, || next.value() - value.value())
            }
            None => math.indexed(value, index, || value.value() / 4.0),
        }
    }

    pub fn write(&mut self, region: usize, field: Field, value: Scalar, access: Access) {
        if self.memory.write(region, field, value, access).is_none() {
            self.note(Hazard { cause: Cause::OutOfRange, at: access.at });
        }
        if let Some(hazard) = value.hazard.filter(|_| self.memory.regions[region].buffer.is_some())
        {
            self.note(hazard);
        }
    }

    /// Makes a whole region undefined, after a write that could have gone anywhere in it.
    pub fn spoil(&mut self, region: usize, hazard: Hazard) {
        self.note(hazard);
        self.memory.regions[region].spoilt.get_or_insert(hazard);
    }

    /// Stores values at a place that is not defined. If only the order of atomic operations leaves
    /// it open, the values must still be somewhere in the buffer.
    pub fn scatter(
        &mut self,
        region: usize,
        hazard: Hazard,
        values: impl Iterator<Item = (Field, Scalar)>,
        thread: &Thread,
    ) {
        self.spoil(region, hazard);
        let own = &mut self.memory.regions[region];
        if let Some((_, resource, _)) = own.buffer.filter(|_| hazard.cause == Cause::AtomicOrder) {
            own.appended.extend(values.filter_map(|(field, value)| {
                let offset = resource.layout.in_first_element(field.offset)?;
                Some((Field { offset, ..field }, value, thread.number))
            }));
        }
    }

    pub fn store(
        &mut self,
        thread: &mut Thread,
        pointer: Pointer,
        value: &[Scalar],
        math: Math,
    ) -> Option<OrHazard<()>> {
        let placed = |scalar: Scalar| math.indexed(scalar, pointer.index, || scalar.value() / 4.0);
        if matches!(pointer.space, Space::Buffer(_)) {
            thread.fence = Fence::Written;
        }
        match (pointer.space, pointer.hazard) {
            (Space::Own(_), Some(hazard)) => return Some(Err(hazard)),
            (Space::Own(id), None) => {
                let variable = Rc::make_mut(thread.variables.get_mut(&id)?);
                let start = pointer.placed.offset;
                let span = variable.get_mut(start..start.saturating_add(value.len()))?;
                span.iter_mut().zip(value).for_each(|(old, new)| *old = placed(*new));
            }
            _ if thread.is_discarded => {}
            (_, Some(hazard)) => {
                let (region, fields) = self.fields(pointer)?;
                self.scatter(region, hazard, fields.into_iter().zip(value.iter().copied()), thread);
            }
            (_, None) => {
                let (region, fields) = self.fields(pointer)?;
                let access = self.access(thread, region, math);
                fields
                    .into_iter()
                    .zip(value)
                    .for_each(|(field, scalar)| self.write(region, field, placed(*scalar), access));
            }
        }
        Some(Ok(()))
    }

    pub fn array_length(
        &self,
        thread: &Thread,
        it: &Instruction,
        math: Math,
    ) -> Option<Vec<Scalar>> {
        let Pointer { space: Space::Buffer(region), placed, .. } = thread.pointer(it.arg(0))?
        else {
            return None;
        };
        // Each view of a buffer counts its own elements.
        let array = placed.part(self.module, it.arg(1))?;
        let stride = array.part(self.module, 1)?.offset - array.offset;
        let bytes = self.memory.regions[region].buffer?.2.len().saturating_sub(array.offset);
        Some(vec![Scalar::new(math.numeric, bytes.checked_div(stride)? as u64)])
    }

    pub fn atomic(&mut self, thread: &Thread, it: &Instruction, math: Math) -> Option<Vec<Scalar>> {
        let pointer = thread.pointer(it.arg(0))?;
        let (region, fields) = self.fields(pointer)?;
        let (field, math) = fields.first().map(|field| (*field, math.giving(field.numeric)))?;
        if let Some(hazard) = pointer.hazard {
            self.spoil(region, hazard);
            return Some(vec![Scalar::undefined(field.numeric, hazard)]);
        }
        let one = Scalar::new(field.numeric, 1);
        let value =
            it.args.get(3).filter(|_| it.op != Op::AtomicCompareExchange).or(it.args.get(4));
        let value = value.map_or(Some(one), |&id| thread.scalar(id))?;
        let old = self.memory.peek(region, field, math.at).unwrap_or(one);
        let core = |op| arithmetic::on_scalars(op, math, true, &[old, value]);
        let function = |which| {
            library::on_integers(which, math, &[old, value]).or(library::on_floats(
                which,
                math,
                &[old, value],
            ))
        };
        // Sums and differences give the same in any order, so they count as one kind.
        let (kind, new) = match it.op {
            Op::AtomicIAdd | Op::AtomicIIncrement => (Op::AtomicIAdd, core(Op::IAdd)?),
            Op::AtomicISub | Op::AtomicIDecrement => (Op::AtomicIAdd, core(Op::ISub)?),
            Op::AtomicFAddEXT => (it.op, core(Op::FAdd)?),
            Op::AtomicAnd => (it.op, core(Op::BitwiseAnd)?),
            Op::AtomicOr => (it.op, core(Op::BitwiseOr)?),
            Op::AtomicXor => (it.op, core(Op::BitwiseXor)?),
            Op::AtomicSMin => (it.op, function(GlslStd450Op::SMin)?),
            Op::AtomicUMin => (it.op, function(GlslStd450Op::UMin)?),
            Op::AtomicSMax => (it.op, function(GlslStd450Op::SMax)?),
            Op::AtomicUMax => (it.op, function(GlslStd450Op::UMax)?),
            Op::AtomicFMinEXT => (it.op, function(GlslStd450Op::FMin)?),
            Op::AtomicFMaxEXT => (it.op, function(GlslStd450Op::FMax)?),
            Op::AtomicCompareExchange => {
                let wanted = thread.scalar(it.arg(5))?;
                let bits = if old.bits == wanted.bits { value.bits } else { old.bits };
                (it.op, math.integer(&[old, value, wanted], || Ok(bits)))
            }
            _ => (it.op, value),
        };
        let access = Access { atomic: Some(kind), ..self.access(thread, region, math) };
        let result = self.read(region, field, access, 0, math);
        if it.op != Op::AtomicLoad && !thread.is_discarded {
            let new = math.indexed(new, pointer.index, || 1.0);
            self.write(region, field, new, access);
        }
        Some(vec![result])
    }
}
