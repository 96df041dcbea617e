//! The core instructions that compute a value from values alone.

use rspirv::spirv::Op;

use super::bits::{self, bitcast};
use super::scalar::{Data, Math, Precision, Scalar, componentwise};
use super::tape::{Operand, Operation};
use super::thread::Thread;
use crate::hazard::Cause;
use crate::module::{Instruction, Module};
use crate::numeric::{Class, Numeric};

/// An instruction's result, or `None` if it is not arithmetic.
pub(super) fn evaluate(
    module: &Module,
    it: &Instruction,
    math: Math,
    thread: &Thread,
) -> Option<Vec<Scalar>> {
    let arg = |index: usize| thread.data(it.arg(index));
    let all = || it.args.iter().map(|&id| thread.data(id)).collect::<Option<Vec<Data>>>();
    let span_in = |composite: u32, path: &[u32]| {
        let step = |(ty, start), &index: &u32| {
            module.part(ty, index).map(|(part, before)| (part, before.saturating_add(start)))
        };
        let (ty, start) = path.iter().try_fold((module.definition(composite)?.ty, 0), step)?;
        Some(start..start.saturating_add(module.size(ty)))
    };
    Some(match it.op {
        Op::CopyObject | Op::CopyLogical | Op::SampledImage | Op::Image | Op::ExpectKHR => {
            arg(0)?.to_vec()
        }
        Op::CompositeConstruct | Op::ConstantComposite | Op::SpecConstantComposite => {
            let mut whole = Vec::with_capacity(it.args.len().max(4));
            for &id in &it.args {
                whole.extend_from_slice(thread.data(id)?);
            }
            whole
        }
        Op::CompositeExtract => arg(0)?.get(span_in(it.arg(0), it.args_from(1))?)?.to_vec(),
        Op::CompositeInsert => {
            let (part, mut whole) = (arg(0)?, arg(1)?.to_vec());
            let place = whole.get_mut(span_in(it.arg(1), it.args_from(2))?)?;
            place.iter_mut().zip(part.iter()).for_each(|(old, new)| *old = *new);
            whole
        }
        Op::VectorShuffle => {
            let (first, second) = (arg(0)?, arg(1)?);
            let pick = |&at: &u32| first.iter().chain(second).nth(at as usize).copied();
            let unset = math.undefined(Cause::Uninitialised);
            it.args_from(2).iter().map(|at| pick(at).unwrap_or(unset)).collect()
        }
        Op::VectorExtractDynamic => {
            let (vector, index) = (arg(0)?, *arg(1)?.first()?);
            let found = vector.get(index.bits as usize);
            let found = found.map(|&part| math.indexed(part, index.node, || part.value() / 4.0));
            let doubted = math.doubt(index).map(|hazard| Scalar::undefined(math.numeric, hazard));
            vec![doubted.or(found).unwrap_or_else(|| math.fault(Cause::OutOfRange, &[index]))]
        }
        Op::VectorInsertDynamic => {
            let (mut vector, index) = (arg(0)?.to_vec(), *arg(2)?.first()?);
            match (vector.get_mut(index.bits as usize), math.doubt(index)) {
                (Some(place), None) => *place = *arg(1)?.first()?,
                (_, doubt) => vector.fill(Scalar::undefined(
                    math.numeric,
                    doubt.unwrap_or_else(|| math.blame(Cause::OutOfRange, &[index])),
                )),
            }
            vector
        }
        Op::Bitcast => bitcast(math, arg(0)?),
        Op::Any | Op::All => {
            let op = if it.op == Op::Any { Op::LogicalOr } else { Op::LogicalAnd };
            vec![arg(0)?.iter().copied().reduce(|x, y| logical(op, math, x, y))?]
        }
        Op::Dot => vec![math.dot(arg(0)?, arg(1)?)],
        Op::SDot | Op::UDot => vec![integer_dot(it, math, arg(0)?, arg(1)?)],
        Op::Transpose => {
            let (matrix, columns) = (arg(0)?, module.size(module.part(it.ty, 0)?.0));
            rows(matrix, matrix.len() / columns).concat()
        }
        Op::VectorTimesMatrix => {
            let vector = arg(0)?;
            arg(1)?.chunks(vector.len()).map(|column| math.dot(vector, column)).collect()
        }
        Op::MatrixTimesVector | Op::MatrixTimesMatrix | Op::OuterProduct => {
            let (left, right) = (arg(0)?, arg(1)?);
            let column =
                if it.op == Op::MatrixTimesVector { it.ty } else { module.part(it.ty, 0)?.0 };
            let rows = rows(left, module.size(column));
            let times = |column| rows.iter().map(move |row| math.dot(row, column));
            right.chunks(rows.first()?.len()).flat_map(times).collect()
        }
        Op::IAddCarry | Op::ISubBorrow | Op::UMulExtended | Op::SMulExtended => {
            let args = all()?;
            let half =
                |shift| componentwise(&args, |pair| Some(extended(it.op, math, pair, shift)));
            [half(0)?, half(math.numeric.width)?].concat()
        }
        op => {
            let wraps = !it.has_no_signed_wrap
                && (module.wraps_signed || math.numeric.class != Class::Signed);
            let mut args: [Data; 4] = [&[]; 4];
            for (data, &id) in args.iter_mut().zip(&it.args) {
                *data = thread.data(id)?;
            }
            componentwise(args.get(..it.args.len())?, |args| on_scalars(op, math, wraps, args))?
        }
    })
}

/// The rows of a matrix that is stored column by column.
pub(super) fn rows(matrix: &[Scalar], count: usize) -> Vec<Vec<Scalar>> {
    (0..count).map(|row| matrix.iter().skip(row).step_by(count).copied().collect()).collect()
}

fn integer_dot(it: &Instruction, math: Math, left: Data, right: Data) -> Scalar {
    let unpacked = |data: Data| match data.len() {
        1 => bitcast(math.giving(Numeric { width: 8, ..math.numeric }), data),
        _ => data.to_vec(),
    };
    let (left, right) = (unpacked(left), unpacked(right));
    let wide = |x: &Scalar| if it.op == Op::SDot { x.signed().cast_unsigned() } else { x.bits };
    let products = || left.iter().zip(right.iter()).map(|(x, y)| wide(x).wrapping_mul(wide(y)));
    math.integer(&[&left[..], &right[..]].concat(), || Ok(products().fold(0, u64::wrapping_add)))
}

/// One half of a result that has twice its operands' width.
fn extended(op: Op, math: Math, pair: &[Scalar], shift: u8) -> Scalar {
    let [x, y] = [pair[0], pair[pair.len() - 1]].map(|it| match op {
        Op::SMulExtended => i128::from(it.signed()),
        _ => i128::from(it.bits),
    });
    let whole = match op {
        Op::IAddCarry => x + y,
        Op::ISubBorrow if shift > 0 => i128::from(x < y) << shift,
        Op::ISubBorrow => x - y,
        _ => x.wrapping_mul(y),
    };
    math.integer(pair, || Ok((whole >> shift) as u64))
}

/// Logical and, or logical or. If one operand decides the result, the other may be undefined.
fn logical(op: Op, math: Math, x: Scalar, y: Scalar) -> Scalar {
    let deciding = u64::from(op == Op::LogicalOr);
    let decides = |it: &Scalar| it.hazard.is_none() && it.bits == deciding;
    let result = match decides(&x) || decides(&y) {
        true => Scalar::new(math.numeric, deciding),
        false => math.whole(&[x, y], || Ok(1 - deciding)),
    };
    let operand = |own, other| Operand::new(own, if decides(&other) { 0.0 } else { 1.0 });
    math.record(Operation::Logic, result, || [operand(x, y), operand(y, x)])
}

/// A choice by a condition that depends on rounding is between two values, whose gap is its error.
fn select(math: Math, condition: Scalar, [first, second]: [Scalar; 2]) -> Scalar {
    let (chosen, other) = if condition.bits == 1 { (first, second) } else { (second, first) };
    let gap = chosen.value() - other.value();
    let result = match condition.hazard {
        None => chosen,
        Some(hazard)
            if hazard.cause == Cause::Rounding
                && chosen.numeric.is_float()
                && chosen.hazard.or(other.hazard).is_none()
                && (gap as f32).is_finite() =>
        {
            let own = chosen.error.unwrap_or(0.0);
            let error = own.max(gap.abs() as f32 + other.error.unwrap_or(0.0));
            Scalar { error: Some(error), ..chosen }
                .never_negative(chosen.is_at_least_zero() && other.is_at_least_zero())
        }
        Some(hazard) => Scalar::undefined(chosen.numeric, hazard),
    };
    math.record(Operation::Select, result, || {
        let gap = if other.hazard.is_none() && gap.is_finite() { gap } else { 0.0 };
        [Operand::new(chosen, 1.0), Operand::new(other, 0.0), Operand::new(condition, gap)]
    })
}

/// An operation on integers, which may be defined in only some bits.
fn integer(op: Op, math: Math, wraps: bool, args: &[Scalar]) -> Option<Scalar> {
    let first = *args.first()?;
    let all = [0, 1, 2, 3].map(|index| args.get(index).copied().unwrap_or(first));
    let exact = on_integers(op, math.numeric, wraps, &all)?;
    let mut result = math.whole(args, || exact);
    if result.hazard.is_some() && exact.is_ok() {
        let on_bits = |x, y| {
            let other =
                [Scalar { bits: x, ..all[0] }, Scalar { bits: y, ..all[1] }, all[2], all[3]];
            on_integers(op, math.numeric, true, &other)?.ok()
        };
        result = bits::on_partial(op, math, args, on_bits).unwrap_or(result);
    }
    let Some(tape) = math.tape.filter(|_| result.defined_bits() != 0) else { return Some(result) };
    let (x, y) = (all[0].value(), all[1].value());
    let slopes = match op {
        Op::ISub => [1.0, -1.0],
        Op::SNegate | Op::Not => [-1.0, 0.0],
        Op::IMul => [y, x],
        Op::UDiv | Op::SDiv => [y.recip(), -x / (y * y)],
        Op::ShiftLeftLogical => [y.exp2(), result.value()],
        Op::ShiftRightLogical
        | Op::ShiftRightArithmetic
        | Op::BitFieldUExtract
        | Op::BitFieldSExtract => [(-y).exp2(), -result.value() / 2.0],
        Op::BitwiseAnd => [y, x].map(|other| f64::from(other != 0.0)),
        _ => [1.0; 2],
    };
    let operands = [0, 1].map(|at| Operand::new(all[at], slopes[at] * all[at].bits_per_unit()));
    let operation = match (math.numeric.class, first.numeric.class) {
        (Class::Bool, Class::Bool) => Operation::Logic,
        (Class::Bool, _) => Operation::Comparison,
        _ => Operation::Arithmetic,
    };
    result.node = tape.record(math.at, operation, result.value(), &operands[..args.len().min(2)]);
    Some(result)
}

/// Applies `op` to scalars. Unless it `wraps`, an overflow of a signed integer is undefined.
pub(super) fn on_scalars(op: Op, math: Math, wraps: bool, args: &[Scalar]) -> Option<Scalar> {
    let arg = |index: usize| args.get(index).or(args.first()).copied();
    let (x, y) = (arg(0)?, arg(1)?);
    let test =
        |holds: fn(f64, f64) -> bool| math.exact(args, |[x, y, _]| u8::from(holds(x, y)).into());
    Some(match op {
        Op::Select => select(math, x, [y, arg(2)?]),
        Op::LogicalAnd | Op::LogicalOr => logical(op, math, x, y),
        Op::FAdd => math.add(x, y),
        Op::FSub => math.subtract(x, y),
        Op::FMul | Op::VectorTimesScalar | Op::MatrixTimesScalar => math.multiply(x, y),
        Op::FDiv => math.divide(x, y),
        Op::FRem | Op::FMod => {
            let whole = if op == Op::FRem { f64::trunc } else { f64::floor };
            let times = math.exact(&[math.divide(x, y)], |[ratio, ..]| whole(ratio)).untraced();
            math.subtract(x, math.multiply(y, times))
        }
        Op::FNegate => math.exact(args, |[x, ..]| -x),
        Op::FConvert => math.exact(args, |[x, ..]| x),
        Op::QuantizeToF16 => {
            let half = math.giving(Numeric::HALF).exact(args, |[x, ..]| x);
            math.exact(&[half], |[x, ..]| x)
        }
        Op::ConvertFToU | Op::ConvertFToS => {
            let class = if op == Op::ConvertFToS { Class::Signed } else { Class::Unsigned };
            let whole =
                math.giving(Numeric { class, ..math.numeric }).exact(args, |[x, ..]| x.trunc());
            Scalar { numeric: math.numeric, ..whole }
        }
        Op::ConvertSToF | Op::ConvertUToF => {
            let class = if op == Op::ConvertSToF { Class::Signed } else { Class::Unsigned };
            let read_as = Scalar { numeric: Numeric { class, ..x.numeric }, ..x };
            math.float(&[read_as], Precision::EXACT, |[x, ..]| x)
        }
        Op::IsNan | Op::IsInf => test(|_, _| false),
        Op::FOrdEqual | Op::FUnordEqual => test(|x, y| x == y),
        Op::FOrdNotEqual | Op::FUnordNotEqual => test(|x, y| x != y),
        Op::FOrdLessThan | Op::FUnordLessThan => test(|x, y| x < y),
        Op::FOrdGreaterThan | Op::FUnordGreaterThan => test(|x, y| x > y),
        Op::FOrdLessThanEqual | Op::FUnordLessThanEqual => test(|x, y| x <= y),
        Op::FOrdGreaterThanEqual | Op::FUnordGreaterThanEqual => test(|x, y| x >= y),
        _ => integer(op, math, wraps, args)?,
    })
    .map(|result| match op {
        // Two floats may be equal within their errors, although the ends of those ranges differ.
        Op::FOrdEqual | Op::FUnordEqual | Op::FOrdNotEqual | Op::FUnordNotEqual
            if result.hazard.is_none() && overlap(x, y) =>
        {
            math.fault(Cause::Rounding, args)
        }
        _ => result,
    })
}

fn overlap(x: Scalar, y: Scalar) -> bool {
    let room = f64::from(x.error.unwrap_or(0.0) + y.error.unwrap_or(0.0));
    room > 0.0 && (x.value() - y.value()).abs() <= room
}

fn on_integers(
    op: Op,
    result: Numeric,
    wraps: bool,
    args: &[Scalar; 4],
) -> Option<Result<u64, Cause>> {
    let [x, y, z, w] = args.each_ref().map(|arg| arg.bits);
    let [signed_x, signed_y] = [args[0], args[1]].map(|it| i128::from(it.signed()));
    let width = u64::from(args[0].numeric.width);
    let fitting = |exact: i128, may_wrap: bool| {
        let bits = exact as u64 & result.mask();
        (may_wrap || i128::from(result.signed(bits)) == exact)
            .then_some(bits)
            .ok_or(Cause::SignedOverflow)
    };
    let ones = |count: u64| u64::MAX.checked_shr(64 - count as u32).unwrap_or(0);
    let truth = |holds: bool| Ok(u64::from(holds));
    Some(match op {
        Op::IAdd => fitting(signed_x + signed_y, wraps),
        Op::ISub => fitting(signed_x - signed_y, wraps),
        Op::IMul => fitting(signed_x * signed_y, wraps),
        Op::SNegate => fitting(-signed_x, wraps),
        Op::UDiv | Op::UMod | Op::SDiv | Op::SRem | Op::SMod if y == 0 => {
            Err(Cause::DivisionByZero)
        }
        Op::UDiv => Ok(x / y),
        Op::UMod => Ok(x % y),
        Op::SDiv => fitting(signed_x / signed_y, false),
        // Vulkan leaves the remainder undefined if either operand is negative.
        Op::SRem | Op::SMod if signed_x < 0 || signed_y < 0 => Err(Cause::OutsideDomain),
        Op::SRem | Op::SMod => Ok(x % y),
        Op::ShiftLeftLogical | Op::ShiftRightLogical | Op::ShiftRightArithmetic if y >= width => {
            Err(Cause::WideShift)
        }
        Op::ShiftLeftLogical => Ok(x << y),
        Op::ShiftRightLogical => Ok(x >> y),
        Op::ShiftRightArithmetic => Ok((signed_x >> y) as u64),
        Op::BitwiseAnd => Ok(x & y),
        Op::BitwiseOr => Ok(x | y),
        Op::BitwiseXor => Ok(x ^ y),
        Op::Not | Op::LogicalNot => Ok(!x),
        Op::BitCount => Ok(x.count_ones().into()),
        Op::BitReverse => Ok(x.reverse_bits() >> (64 - width)),
        Op::BitFieldUExtract | Op::BitFieldSExtract if y.saturating_add(z) > width => {
            Err(Cause::WideShift)
        }
        Op::BitFieldUExtract | Op::BitFieldSExtract if z == 0 => Ok(0),
        Op::BitFieldUExtract => Ok(x >> y & ones(z)),
        Op::BitFieldSExtract => {
            Ok(Numeric { width: z as u8, ..result }.signed(x >> y).cast_unsigned())
        }
        Op::BitFieldInsert if z.saturating_add(w) > width => Err(Cause::WideShift),
        Op::BitFieldInsert if w == 0 => Ok(x),
        Op::BitFieldInsert => Ok(x & !(ones(w) << z) | (y & ones(w)) << z),
        Op::UConvert => Ok(x),
        Op::SConvert => Ok(signed_x as u64),
        Op::IEqual | Op::LogicalEqual => truth(x == y),
        Op::INotEqual | Op::LogicalNotEqual => truth(x != y),
        Op::ULessThan => truth(x < y),
        Op::ULessThanEqual => truth(x <= y),
        Op::UGreaterThan => truth(x > y),
        Op::UGreaterThanEqual => truth(x >= y),
        Op::SLessThan => truth(signed_x < signed_y),
        Op::SLessThanEqual => truth(signed_x <= signed_y),
        Op::SGreaterThan => truth(signed_x > signed_y),
        Op::SGreaterThanEqual => truth(signed_x >= signed_y),
        _ => return None,
    })
}
