//! Questions about types and pointers, and the paths that indices take through composites.

use rspirv::spirv::Op;

use super::inst::{Inst, Word};

/// A walk through types or access chains gives up after this many steps, since those of an
/// invalid module can be circular.
const MAX_STEPS: usize = 256;

/// One index of an access chain, an extraction or an insertion.
#[derive(Clone, Copy)]
pub(super) struct PathIndex<'m> {
    pub index: Word<'m>,
    /// The type that it indexes.
    pub container: Inst<'m>,
}

impl<'m> Inst<'m> {
    /// What a pointer type points to.
    pub fn pointee(self) -> Option<Inst<'m>> {
        self.input(1).filter(|_| self.op() == Op::TypePointer)
    }

    /// The type of a composite type's part. Only a structure needs to know which.
    pub fn part(self, index: Option<usize>) -> Option<Inst<'m>> {
        match self.op() {
            Op::TypeStruct => self.input(index?),
            Op::TypeVector | Op::TypeMatrix | Op::TypeArray | Op::TypeRuntimeArray => self.input(0),
            _ => None,
        }
    }

    /// How many parts a composite type has.
    pub fn length(self) -> Option<usize> {
        match self.op() {
            Op::TypeStruct => Some(self.operands().count()),
            Op::TypeVector | Op::TypeMatrix | Op::TypeArray => self.operand(1)?.index(),
            _ => None,
        }
    }

    /// Whether a type and all types inside it pass a test.
    pub fn is_made_of(self, test: impl Fn(Inst<'m>) -> bool) -> bool {
        let mut pending = vec![self];
        for _ in 0..MAX_STEPS {
            let Some(ty) = pending.pop() else { return true };
            if !test(ty) {
                break;
            }
            if ty.op() != Op::TypePointer {
                let start = pending.len();
                for part in ty.operands().filter_map(Word::def).filter(|it| it.op().is_type()) {
                    if !pending[start..].contains(&part) {
                        pending.push(part);
                    }
                }
                if pending.len() > MAX_STEPS {
                    break;
                }
            }
        }
        false
    }

    /// Whether a type holds numbers and truth values only, so that it has a harmless zero.
    pub fn is_data(self) -> bool {
        use Op::*;
        self.is_made_of(|ty| {
            matches!(
                ty.op(),
                TypeBool | TypeInt | TypeFloat | TypeVector | TypeMatrix | TypeArray | TypeStruct
            )
        })
    }

    pub fn is_pointer(self) -> bool {
        self.ty().is_some_and(|ty| matches!(ty.op(), Op::TypePointer | Op::TypeUntypedPointerKHR))
    }

    /// Whether the instruction yields a value. A function has a type too, but is none.
    pub fn is_value(self) -> bool {
        self.op() != Op::Function && self.ty().is_some_and(|ty| ty.op() != Op::TypeVoid)
    }

    /// A variable's storage class, or nothing.
    pub fn storage(self) -> &'m str {
        if self.op() == Op::Variable { self.literal(0) } else { "" }
    }

    pub fn is_access_chain(self) -> bool {
        use Op::*;
        matches!(
            self.op(),
            AccessChain | InBoundsAccessChain | PtrAccessChain | InBoundsPtrAccessChain
        )
    }

    /// The variable, parameter or other pointer that a pointer is derived from.
    pub fn root(self) -> Inst<'m> {
        let base = |it: &Inst<'m>| {
            it.input(0).filter(|_| it.is_access_chain() || it.op() == Op::CopyObject)
        };
        std::iter::successors(Some(self), base).take(MAX_STEPS).last().unwrap_or(self)
    }

    /// Whether the instruction may do more than yield its result.
    pub fn has_effect(self) -> bool {
        let Some(rule) = self.rule() else { return true };
        match self.op() {
            Op::FunctionCall => true,
            Op::ExtInst | Op::ExtInstWithForwardRefsKHR if !self.is_debug() => {
                !self.is_value() || self.operands().filter_map(Word::def).any(Inst::is_pointer)
            }
            _ => self.result().is_none() || rule.opname.starts_with("Atomic"),
        }
    }

    /// The instruction's indices, each with the type it indexes, as far as they can be followed.
    pub fn path(self) -> Option<Vec<PathIndex<'m>>> {
        let (mut ty, first) = match self.op() {
            Op::AccessChain | Op::InBoundsAccessChain => (self.input(0)?.ty()?.pointee(), 1),
            Op::PtrAccessChain | Op::InBoundsPtrAccessChain => (self.input(0)?.ty()?.pointee(), 2),
            Op::ArrayLength => (self.input(0)?.ty()?.pointee(), 1),
            Op::CompositeExtract => (self.input(0)?.ty(), 1),
            Op::CompositeInsert => (self.input(1)?.ty(), 2),
            _ => return None,
        };
        let mut steps = Vec::new();
        for index in self.operands().skip(first) {
            let Some(container) = ty else { break };
            steps.push(PathIndex { index, container });
            ty = container.part(index.index());
        }
        Some(steps)
    }

    /// Whether the instruction makes a composite of its operands.
    pub fn is_construction(self) -> bool {
        use Op::*;
        matches!(self.op(), CompositeConstruct | ConstantComposite | SpecConstantComposite)
    }
}
