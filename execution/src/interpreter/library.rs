//! The functions of `GLSL.std.450`, which every shading language's built-ins compile to.

use rspirv::spirv::GlslStd450Op as Function;

use super::arithmetic::rows;
use super::bits::bitcast;
use super::scalar::{Data, Math, Precision, Scalar, componentwise};
use super::tape::{Operand, Operation};
use crate::hazard::Cause;
use crate::numeric::{Class, Numeric};

/// A function's result, or `None` if it is not known. Two results come one after the other.
pub(super) fn evaluate(function: Function, math: Math, args: &[Data]) -> Option<Vec<Scalar>> {
    let (first, last) = (*args.first()?, *args.last()?);
    let length = |vector: &[Scalar]| root(math, math.dot(vector, vector));
    let each = |compute: &dyn Fn(&[Scalar]) -> Scalar| componentwise(args, |it| Some(compute(it)));
    Some(match function {
        Function::Length => vec![length(first)],
        Function::Distance => vec![length(&each(&|it| math.subtract(it[0], it[it.len() - 1]))?)],
        Function::Normalize => {
            let length = length(first);
            each(&|it| math.divide(it[0], length))?
        }
        Function::Cross => {
            let product = |at: usize, other: usize| {
                Some(math.multiply(*first.get(at % 3)?, *last.get(other % 3)?))
            };
            let part =
                |at: usize| Some(math.subtract(product(at + 1, at + 2)?, product(at + 2, at + 1)?));
            (0..3).map(part).collect::<Option<_>>()?
        }
        Function::Reflect => {
            let twice = math.multiply(math.constant(2.0), math.dot(first, last));
            each(&|it| math.subtract(it[0], math.multiply(twice, it[it.len() - 1])))?
        }
        Function::FaceForward => {
            let facing = math.dot(args.get(1)?, last);
            each(&|it| {
                math.exact(&[it[0], facing], |[x, facing, _]| if facing < 0.0 { x } else { -x })
            })?
        }
        Function::Refract => refract(math, first, args.get(1)?, *last.first()?),
        Function::Determinant => vec![determinant(math, &rows(first, first.len().isqrt()))],
        Function::ModfStruct | Function::Modf => {
            let part = |compute: fn(f64) -> f64| {
                first.iter().map(move |&x| math.exact(&[x], |[x, ..]| compute(x)))
            };
            part(f64::fract).chain(part(f64::trunc)).collect()
        }
        Function::FrexpStruct | Function::Frexp => {
            let exponent = |x: f64| if x == 0.0 { 0.0 } else { x.abs().log2().floor() + 1.0 };
            let int = math.giving(Numeric { class: Class::Signed, width: 32 });
            let fractions =
                first.iter().map(|&x| math.exact(&[x], |[x, ..]| x / exponent(x).exp2()));
            fractions.chain(first.iter().map(|&x| int.exact(&[x], |[x, ..]| exponent(x)))).collect()
        }
        Function::PackHalf2x16 => {
            let halves: Vec<Scalar> = first
                .iter()
                .map(|&x| math.giving(Numeric::HALF).exact(&[x], |[x, ..]| x))
                .collect();
            bitcast(math, &halves)
        }
        Function::UnpackHalf2x16 => bitcast(math.giving(Numeric::HALF), first)
            .into_iter()
            .map(|x| math.exact(&[x], |[x, ..]| x))
            .collect(),
        Function::PackDouble2x32 | Function::UnpackDouble2x32 => bitcast(math, first),
        Function::PackUnorm4x8 => pack(math, first, Class::Unsigned, 8),
        Function::PackSnorm4x8 => pack(math, first, Class::Signed, 8),
        Function::PackUnorm2x16 => pack(math, first, Class::Unsigned, 16),
        Function::PackSnorm2x16 => pack(math, first, Class::Signed, 16),
        Function::UnpackUnorm4x8 => unpack(math, first, Class::Unsigned, 8),
        Function::UnpackSnorm4x8 => unpack(math, first, Class::Signed, 8),
        Function::UnpackUnorm2x16 => unpack(math, first, Class::Unsigned, 16),
        Function::UnpackSnorm2x16 => unpack(math, first, Class::Signed, 16),
        _ => componentwise(args, |it| {
            on_floats(function, math, it).or_else(|| on_integers(function, math, it))
        })?,
    })
}

fn root(math: Math, x: Scalar) -> Scalar {
    // An error that reaches below zero would make a NaN of a sum of squares.
    math.float(&[x], Precision::CLOSE, |[x, ..]| x.abs().sqrt()).never_negative(true)
}

fn refract(math: Math, incident: &[Scalar], normal: &[Scalar], ratio: Scalar) -> Vec<Scalar> {
    let (one, cosine) = (math.constant(1.0), math.dot(incident, normal));
    let sine_squared = math.subtract(one, math.multiply(cosine, cosine));
    let rest = math.subtract(one, math.multiply(math.multiply(ratio, ratio), sine_squared));
    let along = math.add(math.multiply(ratio, cosine), root(math, rest));
    let part = |(&incident, &normal)| {
        let bent = math.subtract(math.multiply(ratio, incident), math.multiply(along, normal));
        math.exact(&[bent, rest], |[bent, rest, _]| if rest < 0.0 { 0.0 } else { bent })
    };
    incident.iter().zip(normal).map(part).collect()
}

fn determinant(math: Math, rows: &[Vec<Scalar>]) -> Scalar {
    let Some((top, rest)) = rows.split_first() else { return math.constant(1.0) };
    top.iter().enumerate().fold(math.constant(0.0), |sum, (column, &factor)| {
        let minor: Vec<Vec<Scalar>> =
            rest.iter().map(|row| [&row[..column], &row[column + 1..]].concat()).collect();
        let term = math.multiply(factor, determinant(math, &minor));
        if column % 2 == 0 { math.add(sum, term) } else { math.subtract(sum, term) }
    })
}

/// The integer that stands for 1, and the least value.
fn norm(numeric: Numeric) -> (f64, f64) {
    let is_signed = numeric.class == Class::Signed;
    ((numeric.mask() >> u8::from(is_signed)) as f64, -f64::from(u8::from(is_signed)))
}

fn pack(math: Math, values: &[Scalar], class: Class, width: u8) -> Vec<Scalar> {
    let (part, float) = (math.giving(Numeric { class, width }), math.giving(Numeric::FLOAT));
    let (one, least) = norm(part.numeric);
    let scaled =
        |&x: &Scalar| float.float(&[x], Precision::CLOSE, |[x, ..]| x.clamp(least, 1.0) * one);
    let parts: Vec<Scalar> =
        values.iter().map(|x| part.exact(&[scaled(x)], |[x, ..]| x.round())).collect();
    bitcast(math, &parts)
}

fn unpack(math: Math, packed: &[Scalar], class: Class, width: u8) -> Vec<Scalar> {
    let (one, least) = norm(Numeric { class, width });
    let parts = bitcast(math.giving(Numeric { class, width }), packed).into_iter();
    parts.map(|x| math.float(&[x], Precision::CLOSE, |[x, ..]| (x / one).max(least))).collect()
}

pub(super) fn on_floats(function: Function, math: Math, args: &[Scalar]) -> Option<Scalar> {
    let unary =
        |precision, compute: fn(f64) -> f64| math.float(args, precision, |[x, ..]| compute(x));
    let [x, y, z] = [0, 1, 2].map(|at| args.get(at).copied().unwrap_or(math.constant(0.0)));
    let within = |is_inside: bool, result: Scalar| match is_inside || result.hazard.is_some() {
        true => result,
        false => math.fault(Cause::OutsideDomain, args),
    };
    // The angle is first brought into one turn, which costs as many bits as it is large.
    let periodic = |compute: fn(f64) -> f64| {
        let angle = math.float(args, Precision::CLOSE, |[x, ..]| x);
        let result = math.float(&[angle], Precision::ROUGH, |[x, ..]| compute(x));
        within(angle.error.is_none_or(|error| error < 0.125), result)
    };
    let is_never_negative = match function {
        Function::FAbs | Function::Sqrt | Function::InverseSqrt | Function::Fract => true,
        Function::Exp | Function::Exp2 | Function::Pow | Function::Step | Function::SmoothStep => {
            true
        }
        Function::FMin | Function::NMin => x.is_at_least_zero() && y.is_at_least_zero(),
        Function::FMax | Function::NMax | Function::FClamp | Function::NClamp => {
            x.is_at_least_zero() || y.is_at_least_zero()
        }
        _ => false,
    };
    let result = match function {
        Function::Round => {
            within(x.value().fract().abs() != 0.5, unary(Precision::STEPPED, f64::round))
        }
        Function::RoundEven => unary(Precision::STEPPED, f64::round_ties_even),
        Function::Trunc => unary(Precision::STEPPED, f64::trunc),
        Function::Floor => unary(Precision::STEPPED, f64::floor),
        Function::Ceil => unary(Precision::STEPPED, f64::ceil),
        Function::Fract => math.subtract(x, unary(Precision::STEPPED, f64::floor).untraced()),
        Function::FAbs => unary(Precision::EXACT, f64::abs),
        Function::FSign => unary(Precision::EXACT, |x| if x == 0.0 { 0.0 } else { x.signum() }),
        Function::Radians => unary(Precision::CLOSE, f64::to_radians),
        Function::Degrees => unary(Precision::CLOSE, f64::to_degrees),
        Function::Sin => periodic(f64::sin),
        Function::Cos => periodic(f64::cos),
        Function::Tan => math.divide(periodic(f64::sin), periodic(f64::cos)),
        Function::Asin => unary(Precision::ROUGH, f64::asin),
        Function::Acos => unary(Precision::ROUGH, f64::acos),
        Function::Atan => unary(Precision::ROUGH, f64::atan),
        Function::Sinh => unary(Precision::ROUGH, f64::sinh),
        Function::Cosh => unary(Precision::ROUGH, f64::cosh),
        Function::Tanh => {
            math.divide(unary(Precision::ROUGH, f64::sinh), unary(Precision::ROUGH, f64::cosh))
        }
        Function::Asinh => unary(Precision::ROUGH, f64::asinh),
        Function::Acosh => unary(Precision::ROUGH, f64::acosh),
        Function::Atanh => unary(Precision::ROUGH, f64::atanh),
        // On the negative axis, the sign of a zero decides.
        Function::Atan2 => within(
            x.value() != 0.0 || y.value() > 0.0,
            math.float(args, Precision::ROUGH, |[x, y, _]| x.atan2(y)),
        ),
        Function::Pow if x.value() == 0.0 && !x.is_inexact() => {
            within(y.value() > 0.0, math.exact(args, |_| 0.0))
        }
        // The logarithm of a base that may be zero has no bound, but its power has.
        Function::Pow if x.is_never_negative && x.value() <= x.error.unwrap_or(0.0).into() => {
            within(y.value() > 0.0, math.float(args, Precision::ROUGH, |[x, y, _]| x.powf(y)))
        }
        Function::Pow => {
            let logarithm = math.float(&[x], Precision::SERIES, |[x, ..]| x.log2());
            math.float(&[math.multiply(logarithm, y)], Precision::SERIES, |[x, ..]| x.exp2())
        }
        Function::Exp => unary(Precision::SERIES, f64::exp),
        Function::Exp2 => unary(Precision::SERIES, f64::exp2),
        Function::Log => unary(Precision::SERIES, f64::ln),
        Function::Log2 => unary(Precision::SERIES, f64::log2),
        Function::Sqrt => unary(Precision::CLOSE, f64::sqrt),
        Function::InverseSqrt => unary(Precision::CLOSE, |x| x.sqrt().recip()),
        Function::Ldexp => math.exact(args, |[x, y, _]| x * y.exp2()),
        Function::FMin | Function::NMin => math.exact(args, |[x, y, _]| x.min(y)),
        Function::FMax | Function::NMax => math.exact(args, |[x, y, _]| x.max(y)),
        Function::FClamp | Function::NClamp => {
            within(y.value() <= z.value(), math.exact(args, |[x, y, z]| x.max(y).min(z)))
        }
        Function::Fma => math.add(math.multiply(x, y), z),
        // Either formula may be used, so the rounding of both counts.
        Function::FMix => {
            let mix = math.exact(args, |[x, y, z]| x * (1.0 - z) + y * z);
            let [x, y, z] = [x, y, z].map(|arg| Scalar { error: None, ..arg });
            let plain = Math { tape: None, ..math };
            let stepped = plain.add(x, plain.multiply(plain.subtract(y, x), z));
            let rest = plain.subtract(plain.constant(1.0), z);
            let blended = plain.add(plain.multiply(x, rest), plain.multiply(y, z));
            let mut rounding = stepped.error.unwrap_or(0.0).max(blended.error.unwrap_or(0.0));
            if args.iter().any(|arg| arg.is_inexact()) {
                let terms = (x.value().abs() + y.value().abs()) * (1.0 + z.value().abs());
                rounding = rounding.max((2.0 * terms * math.numeric.epsilon()) as f32);
            }
            let hazard = mix.hazard.or(stepped.hazard).or(blended.hazard);
            Scalar { error: mix.error.map(|error| error + rounding), hazard, ..mix }
        }
        Function::Step => math.exact(args, |[edge, x, _]| u8::from(x >= edge).into()),
        Function::SmoothStep => {
            let ratio = math.divide(math.subtract(z, x), math.subtract(y, x));
            let smooth = |ratio: f64| ratio * ratio * (3.0 - 2.0 * ratio);
            math.float(&[ratio], Precision::CLOSE, |[it, ..]| smooth(it.clamp(0.0, 1.0)))
        }
        _ => return None,
    };
    Some(result.never_negative(is_never_negative && result.value() >= 0.0))
}

pub(super) fn on_integers(function: Function, math: Math, args: &[Scalar]) -> Option<Scalar> {
    let arg = |at: usize| args.get(at).or(args.first()).copied();
    let scalars = [arg(0)?, arg(1)?, arg(2)?];
    let ([x, y, z], signed) = (scalars.map(|it| it.bits), scalars.map(Scalar::signed));
    let highest = |bits: u64| bits.checked_ilog2().map_or(u64::MAX, u64::from);
    let result = match function {
        Function::SAbs if x == 1 << (scalars[0].numeric.width - 1) => Err(Cause::SignedOverflow),
        Function::SAbs => Ok(signed[0].unsigned_abs()),
        Function::SSign => Ok(signed[0].signum().cast_unsigned()),
        Function::UMin => Ok(x.min(y)),
        Function::UMax => Ok(x.max(y)),
        Function::SMin => Ok(signed[0].min(signed[1]).cast_unsigned()),
        Function::SMax => Ok(signed[0].max(signed[1]).cast_unsigned()),
        Function::UClamp if y <= z => Ok(x.clamp(y, z)),
        Function::SClamp if signed[1] <= signed[2] => {
            Ok(signed[0].clamp(signed[1], signed[2]).cast_unsigned())
        }
        Function::UClamp | Function::SClamp => Err(Cause::OutsideDomain),
        Function::FindILsb => Ok(highest(x & x.wrapping_neg())),
        Function::FindUMsb => Ok(highest(x)),
        Function::FindSMsb => Ok(highest(signed[0].max(!signed[0]).cast_unsigned())),
        _ => return None,
    };
    let (result, picks) =
        (math.whole(args, || result), function >= Function::FMin && function <= Function::SClamp);
    // A least or a greatest value changes with one operand alone.
    let operand = |&arg: &Scalar| Operand::new(arg, f64::from(!picks || arg.bits == result.bits));
    Some(
        math.record(Operation::Arithmetic, result, || args.iter().map(operand).collect::<Vec<_>>()),
    )
}
