//! What a module's types account for among its numbers, and the tables that its constants form.

use std::collections::{HashMap, HashSet};

use rspirv::spirv::{BuiltIn, Capability, Decoration, ExecutionMode, Op, StorageClass};

use super::inst::{Inst, Word};
use super::lex;
use super::module::Module;
use crate::edit::Span;

/// No layout of Vulkan's aligns anything to more bytes than a vector of four doubles has.
const WIDEST_ALIGNMENT: u64 = 32;
/// The bytes of a matrix's row or column, unless it is of doubles.
const ROW: u64 = 16;
/// So many numbers of a table are read. Constants that repeat one another can spell far more.
const MOST_ENTRIES: usize = 4096;
/// Types and constants are followed to this depth.
const DEEPEST: usize = 16;
/// `GLSL.std.450` numbers its instructions up to this one.
const LAST_EXTENDED_INSTRUCTION: u32 = 81;

/// Whether SPIR-V gives a meaning to this number, as a shader's inline SPIR-V may spell it.
pub(crate) fn is_code(number: u32) -> bool {
    number <= LAST_EXTENDED_INSTRUCTION
        || Op::from_u32(number).is_some()
        || Capability::from_u32(number).is_some()
        || Decoration::from_u32(number).is_some()
        || BuiltIn::from_u32(number).is_some()
        || ExecutionMode::from_u32(number).is_some()
        || StorageClass::from_u32(number).is_some()
}

/// The lengths of composites, and the indices of members.
pub(super) fn lengths(module: &Module) -> HashSet<u128> {
    let lengths = |inst: Inst| {
        let count = inst.operands().count() as u128;
        match inst.op() {
            Op::TypeStruct => 0..count,
            _ if is_composite(inst) => count..count + 1,
            _ => 0..0,
        }
    };
    module.insts().flat_map(lengths).collect()
}

fn is_composite(inst: Inst) -> bool {
    matches!(inst.op(), Op::ConstantComposite | Op::SpecConstantComposite | Op::CompositeConstruct)
}

/// Each composite that is no part of another, with the literals of the constants in it.
pub(super) fn composites<'m>(module: &'m Module<'m>) -> Vec<(Inst<'m>, Vec<Span>)> {
    let outermost = module.insts().filter(|it| is_composite(*it) && !it.users().any(is_composite));
    let with_literals = |composite| {
        let literal = |part: Inst| part.operand(0).filter(|_| !is_composite(part)).map(Word::span);
        (composite, parts(composite).into_iter().filter_map(literal).collect())
    };
    outermost.map(with_literals).collect()
}

/// A composite, and in order, the composites and scalar constants inside it.
pub(super) fn parts(composite: Inst) -> Vec<Inst> {
    let (mut parts, mut pending) = (Vec::new(), vec![composite]);
    while let Some(part) = pending.pop().filter(|_| parts.len() < MOST_ENTRIES) {
        if is_composite(part) {
            pending.extend(part.operands().rev().filter_map(Word::def));
        } else if !matches!(part.op(), Op::Constant | Op::SpecConstant) {
            continue;
        }
        parts.push(part);
    }
    parts
}

/// Each offset and stride, with the largest value that the types before it account for.
pub(super) fn spacings<'m>(module: &'m Module<'m>) -> Vec<(Word<'m>, u64)> {
    let (mut spacings, mut sizes) = (Vec::new(), Sizes::default());
    for kind in module.insts().filter(|inst| inst.op().is_type()) {
        if let Some(stride) = stride(kind) {
            let element = kind.operands().find_map(Word::def);
            spacings.push((stride, aligned(sizes.of(element, 0))));
        }
        let mut end = 0;
        for (member, offset) in offsets(kind) {
            spacings.push((offset, aligned(end)));
            end = value(offset).saturating_add(sizes.of(member, 0));
        }
    }
    spacings
}

fn aligned(bytes: u64) -> u64 {
    bytes.checked_next_multiple_of(WIDEST_ALIGNMENT).unwrap_or(u64::MAX)
}

pub(super) fn value(word: Word) -> u64 {
    lex::integer(word.text()).and_then(|value| value.try_into().ok()).unwrap_or(0)
}

fn stride(kind: Inst) -> Option<Word> {
    kind.decorations().find(|it| it.decoration() == "ArrayStride")?.operand(2)
}

/// The type and the offset of each member of a struct, in the order of their offsets.
fn offsets(kind: Inst) -> Vec<(Option<Inst>, Word)> {
    let decorations = kind.decorations().filter(|it| it.decoration() == "Offset");
    let members = decorations.filter_map(|decoration| {
        Some((kind.input(decoration.operand(1)?.index()?), decoration.operand(3)?))
    });
    let mut members: Vec<_> = members.collect();
    members.sort_by_key(|(_, offset)| value(*offset));
    members
}

/// The most bytes that each type takes, by the index of its instruction.
#[derive(Default)]
struct Sizes(HashMap<usize, u64>);

impl Sizes {
    fn of(&mut self, kind: Option<Inst>, depth: usize) -> u64 {
        let Some(kind) = kind.filter(|_| depth < DEEPEST) else { return 0 };
        if let Some(&size) = self.0.get(&kind.index) {
            return size;
        }
        let count = kind.operand(1).and_then(Word::index).unwrap_or(1) as u64;
        let size = match kind.op() {
            Op::TypeInt | Op::TypeFloat => kind.operand(0).map_or(0, value) / 8,
            Op::TypeVector => self.of(kind.input(0), depth + 1).saturating_mul(count),
            // A matrix may lie by rows or by columns.
            Op::TypeMatrix => {
                self.of(kind.input(0), depth + 1).next_multiple_of(ROW).saturating_mul(4)
            }
            Op::TypeArray => stride(kind).map_or(0, value).saturating_mul(count),
            Op::TypeStruct => offsets(kind).pop().map_or(0, |(member, offset)| {
                value(offset).saturating_add(self.of(member, depth + 1))
            }),
            _ => size_of::<u64>() as u64,
        };
        self.0.insert(kind.index, size);
        size
    }
}
