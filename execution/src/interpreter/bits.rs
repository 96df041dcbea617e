//! Integers of which only some bits are defined: a word whose bit-fields are set one by one, or a
//! packed float whose last bits depend on rounding.

use rspirv::spirv::Op;

use super::scalar::{Math, Scalar};
use super::tape::{Operand, Operation};
use crate::hazard::Cause;
use crate::numeric::{Class, Numeric};

/// The mask of the leading bits in which two values agree.
fn common_prefix(one: u64, other: u64) -> u64 {
    !u64::MAX.checked_shr((one ^ other).leading_zeros()).unwrap_or(0)
}

fn as_float(numeric: Numeric) -> Numeric {
    Numeric { class: Class::Float, ..numeric }
}

impl Scalar {
    /// The mask of the bits that every compiler must get alike.
    pub fn defined_bits(self) -> u64 {
        let (all, float) = (self.numeric.mask(), as_float(self.numeric));
        match (self.hazard.map(|hazard| hazard.cause), self.error) {
            (Some(Cause::Uninitialised | Cause::UninitialisedShared | Cause::Rounding), _) => {
                self.defined
            }
            (Some(_), _) => 0,
            (None, Some(error)) if self.is_inexact() => {
                let (size, error) = (float.value(self.bits).abs(), f64::from(error));
                let prefix = common_prefix(
                    float.encode((size - error).max(0.0)),
                    float.encode(size + error),
                );
                prefix & if size > error { all } else { all >> 1 }
            }
            (None, _) => all,
        }
    }

    /// How much the scalar's bits, read as an integer, change with the value on the tape.
    pub fn bits_per_unit(self) -> f64 {
        let float = as_float(self.numeric);
        match self.numeric.is_float() || self.error.is_some() {
            true => (float.value(self.bits).abs().max(1.0 / 1024.0) * float.epsilon()).recip(),
            false => 1.0,
        }
    }

    /// The same bits as a float. Undefined last bits become its error.
    fn into_float(self, float: Numeric) -> Scalar {
        let (defined, sign) = (self.defined_bits(), 1 << (float.width - 1));
        let [least, most] = [self.bits & defined, self.bits | !defined & float.mask()]
            .map(|bits| float.value(bits & !sign));
        let size = float.value(self.bits).abs();
        let error = if defined & sign == 0 { size + most } else { (most - size).max(size - least) };
        match self.hazard {
            Some(hazard) if hazard.cause == Cause::Rounding && most.is_finite() => {
                let error = Some(error as f32);
                Scalar { error, node: self.node, ..Scalar::new(float, self.bits) }
            }
            _ => Scalar { numeric: float, ..self },
        }
    }
}

/// A result with these bits, of which those in `defined` are so although some of `args` are not.
fn partly(math: Math, args: &[Scalar], bits: u64, defined: u64) -> Scalar {
    let defined = defined & math.numeric.mask();
    let doubt = args.iter().find_map(|&arg| math.doubt(arg));
    let whole = Scalar::new(math.numeric, bits);
    match doubt.filter(|_| defined != math.numeric.mask()) {
        None => whole,
        hazard => Scalar { hazard, defined, ..whole },
    }
}

/// The result of an operation on operands that are not all defined, if some of its bits are.
/// `compute` applies the operation to other bits in place of the first two operands'.
pub(super) fn on_partial(
    op: Op,
    math: Math,
    args: &[Scalar],
    compute: impl Fn(u64, u64) -> Option<u64>,
) -> Option<Scalar> {
    let (x, y) = (*args.first()?, *args.get(1).or(args.first())?);
    let [of_x, of_y] = [x, y].map(Scalar::defined_bits);
    let [open_x, open_y] = [!of_x & x.numeric.mask(), !of_y & y.numeric.mask()];
    let are_defined_from = |at: usize| args.iter().skip(at).all(|&arg| math.doubt(arg).is_none());
    let least = compute(x.bits & of_x, y.bits & of_y)?;
    let most = compute(x.bits | open_x, y.bits | open_y)?;
    let defined = match op {
        // Each bit of these results rises with one bit of each operand.
        Op::BitwiseAnd | Op::BitwiseOr | Op::Not | Op::UConvert | Op::SConvert => !(least ^ most),
        Op::BitFieldInsert if are_defined_from(2) => !(least ^ most),
        Op::ShiftLeftLogical
        | Op::ShiftRightLogical
        | Op::ShiftRightArithmetic
        | Op::BitFieldUExtract
        | Op::BitFieldSExtract
            if are_defined_from(1) =>
        {
            !(least ^ most)
        }
        Op::BitwiseXor => of_x & of_y,
        Op::IAdd if open_x.checked_add(open_y)? <= math.numeric.mask() >> 1 => {
            common_prefix(least & math.numeric.mask(), most & math.numeric.mask())
        }
        _ => return None,
    };
    Some(partly(math, args, compute(x.bits, y.bits)?, defined))
        .filter(|result| result.defined_bits() != 0)
}

pub(super) fn bitcast(math: Math, from: &[Scalar]) -> Vec<Scalar> {
    let (old, new) = (from.first().map_or(math.numeric, |first| first.numeric), math.numeric);
    let typed = |scalar: Scalar| match new.is_float() && scalar.hazard.is_some() {
        true => scalar.into_float(new),
        false => Scalar { numeric: new, ..scalar },
    };
    if old.width == new.width {
        return from.iter().copied().map(typed).collect();
    }
    let (old_width, new_width) = (usize::from(old.width), usize::from(new.width));
    let part = |start: usize| {
        let sources = &from[start / old_width..(start + new_width).div_ceil(old_width)];
        // How far each source's bits move up. They move down if the source is the wider.
        let shift = |index: usize| (index * old_width) as i32 - (start % old_width) as i32;
        let gather = |of: fn(Scalar) -> u64| {
            sources.iter().enumerate().fold(0, |all, (index, &source)| match shift(index) {
                up @ 0.. => all | of(source).unbounded_shl(up.unsigned_abs()),
                down => all | of(source) >> -down,
            })
        };
        let bits = gather(|source| source.bits);
        let result = typed(partly(math, sources, bits, gather(Scalar::defined_bits)));
        math.record(Operation::Arithmetic, result, || {
            let operand = |(index, &source): (usize, &Scalar)| {
                let scale = source.bits_per_unit() / result.bits_per_unit();
                Operand::new(source, f64::from(shift(index)).exp2() * scale)
            };
            sources.iter().enumerate().map(operand).collect::<Vec<_>>()
        })
    };
    (0..from.len() * old_width / new_width).map(|index| part(index * new_width)).collect()
}
