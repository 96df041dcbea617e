//! The instructions that go through pointers: chains, loads, stores and atomic operations.

use std::rc::Rc;

use rspirv::spirv::{GlslStd450Op, Op};

use super::machine::{Machine, OrHazard};
use super::memory::Access;
use super::scalar::{Math, Scalar};
use super::thread::{Pointer, Space, Thread};
use super::{arithmetic, library};
use crate::hazard::{Cause, Hazard};
use crate::layout::{Field, Placed};
use crate::module::{Instruction, Type};

pub(super) fn is_atomic(op: Op) -> bool {
    (Op::AtomicLoad..=Op::AtomicXor).contains(&op)
        || matches!(op, Op::AtomicFAddEXT | Op::AtomicFMinEXT | Op::AtomicFMaxEXT)
}

impl Machine<'_> {
    pub fn chain(&self, thread: &Thread, it: &Instruction, math: Math) -> Option<Pointer> {
        let (module, mut pointer) = (self.module, self.pointer(thread, it.arg(0))?);
        for &id in it.args_from(1) {
            let (scalar, Pointer { space, placed, .. }) = (self.scalar(thread, id)?, pointer);
            let given = u32::try_from(scalar.signed()).ok();
            let valid = given.filter(|&index| module.part(placed.ty, index).is_some());
            let stray = valid.is_none().then(|| math.hazard(Cause::OutOfRange));
            pointer.hazard = pointer.hazard.or(math.doubt(scalar)).or(stray);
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
                        pointer.hazard = pointer.hazard.or(Some(math.hazard(Cause::OutOfRange)));
                    }
                    let is_block = matches!(module.ty(ty), Type::Struct(_));
                    (
                        if is_block { Space::Buffer(region) } else { Space::Handle(region) },
                        Placed::new(ty),
                    )
                }
                _ => (space, Placed::new(ty).at(placed.offset + before)),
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
        let Pointer { space, placed, hazard } = pointer;
        if let Some(hazard) = hazard {
            self.stray(hazard);
            return self.filled(placed.ty, Some(hazard));
        }
        match space {
            Space::Own(id) => {
                let span = placed.offset..placed.offset + self.module.size(placed.ty);
                let mut scalars = thread.variables.get(&id)?.get(span)?.to_vec();
                // The first read says more than the declaration.
                let declared = self.module.index_of(id)? as u32;
                let unset = scalars.iter_mut().filter_map(|it| it.hazard.as_mut());
                unset.filter(|it| it.at == declared).for_each(|it| it.at = math.at);
                Some(scalars)
            }
            Space::Handle(region) => Some(vec![Scalar::new(math.numeric, region as u64)]),
            _ => {
                let (region, fields) = self.fields(pointer)?;
                let access = self.access(thread, region, math);
                Some(fields.into_iter().map(|field| self.read(region, field, access)).collect())
            }
        }
    }

    pub fn read(&mut self, region: usize, field: Field, access: Access) -> Scalar {
        self.memory.read(region, field, access).unwrap_or_else(|| {
            let past_the_end = Hazard { cause: Cause::OutOfRange, at: access.at };
            Scalar::undefined(field.numeric, self.stray(past_the_end))
        })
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

    pub fn store(
        &mut self,
        thread: &mut Thread,
        pointer: Pointer,
        value: &[Scalar],
        math: Math,
    ) -> Option<OrHazard<()>> {
        match (pointer.space, pointer.hazard) {
            (Space::Own(_), Some(hazard)) => return Some(Err(hazard)),
            (Space::Own(id), None) => {
                let variable = Rc::make_mut(thread.variables.get_mut(&id)?);
                let start = pointer.placed.offset;
                variable.get_mut(start..start + value.len())?.copy_from_slice(value);
            }
            _ if thread.is_discarded => {}
            (_, Some(hazard)) => self.spoil(self.fields(pointer)?.0, hazard),
            (_, None) => {
                let (region, fields) = self.fields(pointer)?;
                let access = self.access(thread, region, math);
                fields
                    .into_iter()
                    .zip(value)
                    .for_each(|(field, it)| self.write(region, field, *it, access));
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
        let Space::Buffer(region) = self.pointer(thread, it.arg(0))?.space else { return None };
        let (_, resource, bytes) = self.memory.regions[region].buffer?;
        let whole = bytes.len().saturating_sub(resource.layout.stride.checked_sub(1)?);
        Some(vec![Scalar::new(math.numeric, resource.layout.elements(whole) as u64)])
    }

    pub fn atomic(&mut self, thread: &Thread, it: &Instruction, math: Math) -> Option<Vec<Scalar>> {
        let pointer = self.pointer(thread, it.arg(0))?;
        let (region, fields) = self.fields(pointer)?;
        let (field, math) = fields.first().map(|field| (*field, math.giving(field.numeric)))?;
        if let Some(hazard) = pointer.hazard {
            self.spoil(region, hazard);
            return Some(vec![Scalar::undefined(field.numeric, hazard)]);
        }
        let one = Scalar::new(field.numeric, 1);
        let value =
            it.args.get(3).filter(|_| it.op != Op::AtomicCompareExchange).or(it.args.get(4));
        let value = value.map_or(Some(one), |&id| self.scalar(thread, id))?;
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
                let wanted = self.scalar(thread, it.arg(5))?;
                let bits = if old.bits == wanted.bits { value.bits } else { old.bits };
                (it.op, math.integer(&[old, value, wanted], || Ok(bits)))
            }
            _ => (it.op, value),
        };
        let access = Access { atomic: Some(kind), ..self.access(thread, region, math) };
        let result = self.read(region, field, access);
        if it.op != Op::AtomicLoad && !thread.is_discarded {
            self.write(region, field, new, access);
        }
        Some(vec![result])
    }
}
