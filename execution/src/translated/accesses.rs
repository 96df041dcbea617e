//! Finds what a translated module takes the words of its buffers for. It loads and stores them all
//! as one type, and casts each to the type that the DXIL had.

use rspirv::spirv::{Decoration, GlslStd450Op, Op};

use crate::module::{Instruction, Module, Type};
use crate::numeric::{Class, Numeric};
use crate::truth::Usage;

/// No cast or index is followed through more instructions than this.
const DEEPEST: usize = 12;
/// The instructions that take their integers for signed.
const SIGNED: [Op; 10] = [
    Op::ConvertSToF,
    Op::SConvert,
    Op::SDiv,
    Op::SRem,
    Op::SMod,
    Op::ShiftRightArithmetic,
    Op::SLessThan,
    Op::SLessThanEqual,
    Op::SGreaterThan,
    Op::SGreaterThanEqual,
];

/// A scalar at `offset` bytes of a buffer, plus any multiple of `step` if that is not 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Access {
    pub variable: u32,
    pub offset: usize,
    pub step: usize,
    pub numeric: Numeric,
    pub usage: Usage,
}

pub(super) fn of(module: &Module) -> Vec<Access> {
    let mut accesses = Vec::new();
    for user in &module.instructions[module.code_start()..] {
        let operands = match user.op {
            Op::Store => {
                accesses.extend(stored(module, user));
                continue;
            }
            _ if is_move(module, user) => continue,
            Op::Line | Op::LoopMerge | Op::SelectionMerge => continue,
            Op::ExtInst => user.args_from(2),
            Op::Switch => &user.args[..user.args.len().min(1)],
            _ => &user.args,
        };
        for value in operands.iter().filter_map(|&id| module.definition(id)) {
            let mut numeric = module.numeric(value.ty);
            if SIGNED.contains(&user.op) {
                numeric.class = Class::Signed;
            }
            // DXC compares a `bool` with zero, and clang takes its lowest bit.
            let is_test = matches!(user.op, Op::IEqual | Op::INotEqual)
                && has_constant(module, user, 0)
                || user.op == Op::BitwiseAnd && has_constant(module, user, 1);
            let usage = if is_test { Usage::Truth } else { Usage::Number };
            for index in 0..module.size(value.ty).min(16) {
                let (load, byte, _) = origin(module, value, index * numeric.bytes());
                let start = place(module, load.arg(0), numeric).filter(|_| load.op == Op::Load);
                accesses.extend(start.map(|start| Access {
                    offset: start.offset + byte,
                    usage,
                    ..start
                }));
            }
        }
    }
    accesses.sort();
    accesses.dedup();
    accesses
}

fn has_constant(module: &Module, user: &Instruction, value: u32) -> bool {
    user.args.iter().any(|&id| module.constant(id) == Some(value))
}

/// Each scalar of a store. A copy tells of both its ends, if it has 16 bits or passes through a float.
fn stored(module: &Module, store: &Instruction) -> Vec<Access> {
    let start = place(module, store.arg(0), Numeric::UINT);
    let Some((start, value)) = start.zip(module.definition(store.arg(1))) else {
        return Vec::new();
    };
    let width = module.numeric(value.ty).bytes();
    let mut accesses = Vec::new();
    for index in 0..module.size(value.ty).min(16) {
        let (source, byte, float) = origin(module, value, index * width);
        let is_copy = source.op == Op::Load;
        // A constant buffer's halves of words are cut out of floats.
        let numeric = match (float, width) {
            (Some(Numeric::FLOAT) | None, 2) if is_copy => Some(module.numeric(value.ty)),
            _ => float.or((!is_copy).then(|| module.numeric(source.ty))),
        };
        let is_start =
            |numeric: &Numeric| byte.is_multiple_of(numeric.bytes()) && numeric.width >= 16;
        let Some(numeric) = numeric.filter(is_start) else { continue };
        accesses.push(Access { offset: start.offset + index * width, numeric, ..start });
        let from = place(module, source.arg(0), numeric).filter(|_| is_copy);
        accesses.extend(from.map(|from| Access { offset: from.offset + byte, ..from }));
    }
    accesses
}

/// Whether an instruction only moves bits.
fn is_move(module: &Module, instruction: &Instruction) -> bool {
    match instruction.op {
        Op::Bitcast | Op::CopyObject | Op::CompositeConstruct => true,
        Op::CompositeExtract => instruction.args.len() == 2 && module.size(instruction.ty) == 1,
        Op::ExtInst => matches!(
            GlslStd450Op::from_u32(instruction.arg(1)),
            Some(GlslStd450Op::PackDouble2x32 | GlslStd450Op::UnpackDouble2x32)
        ),
        _ => false,
    }
}

/// Follows one byte of a value back through moves. Gives the instruction that it comes from, its
/// place in that result, and the last float that it was part of.
fn origin<'m>(
    module: &'m Module,
    mut value: &'m Instruction,
    mut byte: usize,
) -> (&'m Instruction, usize, Option<Numeric>) {
    let bytes = |value: &Instruction| {
        module.size(value.ty).saturating_mul(module.numeric(value.ty).bytes())
    };
    let mut float = None;
    for _ in 0..DEEPEST {
        // A constant buffer is loaded as floats, whatever it holds.
        let own = Some(module.numeric(value.ty)).filter(|_| value.op != Op::Load);
        float = float.or(own.filter(|numeric| numeric.is_float()));
        let operand = |index| module.definition(value.arg(index));
        let earlier = match value.op {
            _ if !is_move(module, value) => None,
            Op::CompositeExtract => {
                operand(0).map(|whole| (whole, value.arg(1) as usize * bytes(value) + byte))
            }
            Op::CompositeConstruct => {
                let size = operand(0).map_or(1, bytes).max(1);
                operand(byte / size).map(|part| (part, byte % size))
            }
            Op::ExtInst => operand(2).map(|packed| (packed, byte)),
            _ => operand(0).map(|same| (same, byte)),
        };
        let Some(earlier) = earlier else { break };
        (value, byte) = earlier;
    }
    (value, byte, float)
}

/// Where a pointer leads, if that is into a block's only member, an array.
fn place(module: &Module, pointer: u32, numeric: Numeric) -> Option<Access> {
    let mut indices = Vec::new();
    let mut base = module.definition(pointer)?;
    while base.op == Op::AccessChain && indices.len() < DEEPEST {
        indices.splice(..0, base.args.get(1..).filter(|own| !own.is_empty())?.iter().copied());
        base = module.definition(base.arg(0))?;
    }
    module.decoration(base.id, Decoration::Binding)?;
    let (block, indices) = match *module.ty(module.pointee(base.ty)) {
        Type::Array { element, .. } => (element, indices.get(2..)?),
        _ => (module.pointee(base.ty), indices.get(1..)?),
    };
    let stride = module.decoration(module.part(block, 0)?.0, Decoration::ArrayStride)? as usize;
    let (step, offset) = progression(module, *indices.first()?, DEEPEST / 2);
    let component = indices.get(1).map_or(Some(0), |&id| module.constant(id))? as usize;
    let within = component * module.numeric(module.pointee(module.definition(pointer)?.ty)).bytes();
    // A negative offset is taken from a later element.
    let offset = if offset < 0 { offset.checked_rem_euclid(step)? } else { offset };
    let [step, offset] = [step, offset].map(|elements| elements as usize * stride);
    Some(Access {
        variable: base.id,
        offset: offset + within,
        step,
        numeric,
        usage: Usage::Neutral,
    })
}

/// An index as any multiple of a step, plus an offset.
fn progression(module: &Module, id: u32, depth: usize) -> (i32, i32) {
    const ANY: (i32, i32) = (1, 0);
    if let Some(constant) = module.constant(id) {
        return (0, constant.cast_signed());
    }
    let is_followed = |index: &&Instruction| {
        use Op::{BitwiseOr, IAdd, IMul, ShiftLeftLogical, ShiftRightLogical};
        depth > 0
            && matches!(index.op, IAdd | BitwiseOr | IMul | ShiftLeftLogical | ShiftRightLogical)
    };
    let Some(index) = module.definition(id).filter(is_followed) else { return ANY };
    let [left, right] = [0, 1].map(|at| progression(module, index.arg(at), depth - 1));
    let times = |(step, offset): (i32, i32), factor: i32| {
        Some((step.checked_mul(factor)?.checked_abs()?, offset.checked_mul(factor)?))
    };
    let known = match (index.op, left, right) {
        (Op::IAdd | Op::BitwiseOr, ..) => {
            Some((divisor(left.0 as usize, right.0 as usize) as i32, left.1.wrapping_add(right.1)))
        }
        (Op::IMul, other, (0, factor)) | (Op::IMul, (0, factor), other) => times(other, factor),
        (Op::ShiftLeftLogical, _, (0, bits @ 0..31)) => times(left, 1 << bits),
        (Op::ShiftRightLogical, (step, offset), (0, bits @ 0..31)) if step % (1 << bits) == 0 => {
            Some((step >> bits, offset >> bits))
        }
        _ => None,
    };
    known.unwrap_or(ANY)
}

/// The greatest common divisor.
pub(super) fn divisor(one: usize, other: usize) -> usize {
    if other == 0 { one } else { divisor(other, one % other) }
}
