//! A value together with how far it is defined, and the two kinds of arithmetic on such values.

use super::tape::{NodeId, Operand, Operation, Tape};
use crate::hazard::{Cause, Hazard};
use crate::numeric::{Class, Numeric};

/// A composite is its scalars in order.
pub(super) type Data<'a> = &'a [Scalar];

/// `RelaxedPrecision` promises a float this range.
const RELAXED_RANGE: f64 = (1 << 14) as f64;

#[derive(Clone, Copy, Debug)]
pub(super) struct Scalar {
    pub bits: u64,
    pub numeric: Numeric,
    /// For a computed float, how far another compiler's result may be from it.
    pub error: Option<f32>,
    /// The hazard that leaves the value undefined. Whatever is computed from it inherits this.
    pub hazard: Option<Hazard>,
    /// The mask of the bits that are defined in spite of the hazard.
    pub defined: u64,
    /// Whether no rounding can make the float negative, as after `abs` or `saturate`.
    pub is_never_negative: bool,
    pub node: NodeId,
}

impl Scalar {
    pub fn new(numeric: Numeric, bits: u64) -> Scalar {
        Scalar {
            bits: bits & numeric.mask(),
            numeric,
            error: None,
            hazard: None,
            defined: 0,
            is_never_negative: false,
            node: 0,
        }
    }

    pub fn undefined(numeric: Numeric, hazard: Hazard) -> Scalar {
        Scalar { hazard: Some(hazard), ..Scalar::new(numeric, 0) }
    }

    #[inline]
    pub fn value(self) -> f64 {
        self.numeric.value(self.bits)
    }

    /// Whether the float is zero or more, however it is rounded.
    pub fn is_at_least_zero(self) -> bool {
        self.is_never_negative || self.value() >= self.error.unwrap_or(0.0).into()
    }

    /// The same float, known to be zero or more if `holds`.
    pub fn never_negative(self, holds: bool) -> Scalar {
        Scalar { is_never_negative: holds, ..self }
    }

    /// The value as a constant to the tape.
    pub fn untraced(self) -> Scalar {
        Scalar { node: 0, ..self }
    }

    pub fn signed(self) -> i64 {
        self.numeric.signed(self.bits)
    }

    /// Whether the scalar is a float whose bits could differ. The sign of a zero may be lost.
    pub fn is_inexact(self) -> bool {
        self.error.is_some_and(|error| error > 0.0 || self.bits == 1 << (self.numeric.width - 1))
    }
}

/// How far an operation may be from the exact result, besides being rounded.
#[derive(Clone, Copy)]
pub(super) struct Precision {
    /// The relative error, in units of the last place.
    ulps: f64,
    absolute: f64,
    /// Whether the function rounds to whole numbers, so that its derivative says nothing.
    is_stepped: bool,
}

impl Precision {
    pub const EXACT: Precision = Precision { ulps: 0.0, absolute: 0.0, is_stepped: false };
    pub const STEPPED: Precision = Precision { is_stepped: true, ..Precision::EXACT };
    /// A division, or a root, which may go by way of a reciprocal.
    pub const CLOSE: Precision = Precision { ulps: 4.0, ..Precision::EXACT };
    /// Powers and logarithms, which Vulkan allows an error that grows with the argument.
    pub const SERIES: Precision =
        Precision { ulps: 64.0, absolute: 1.0 / (1 << 20) as f64, ..Precision::EXACT };
    /// Vulkan asks for 11 bits of a sine, and allows an arc tangent 4,096 units.
    pub const ROUGH: Precision =
        Precision { ulps: 4096.0, absolute: 1.0 / (1 << 11) as f64, ..Precision::EXACT };
}

/// One instruction's arithmetic.
#[derive(Clone, Copy)]
pub(super) struct Math<'t> {
    pub at: u32,
    /// The type of its results.
    pub numeric: Numeric,
    /// Whether a device may compute it in 16 bits.
    pub is_relaxed: bool,
    pub tape: Option<&'t Tape>,
}

impl Math<'_> {
    pub fn hazard(self, cause: Cause) -> Hazard {
        Hazard { cause, at: self.at }
    }

    pub fn undefined(self, cause: Cause) -> Scalar {
        Scalar::undefined(self.numeric, self.hazard(cause))
    }

    /// A result that is undefined because of the values of `args`.
    pub fn fault(self, cause: Cause, args: &[Scalar]) -> Scalar {
        Scalar::undefined(self.numeric, self.blame(cause, args))
    }

    pub fn blame(self, cause: Cause, args: &[Scalar]) -> Hazard {
        self.tape.inspect(|tape| tape.fault(self.hazard(cause), args));
        self.hazard(cause)
    }

    /// The result with its node on the tape, if there is a tape and any bit of it is defined.
    #[inline]
    pub fn record<T: AsRef<[Operand]>>(
        self,
        operation: Operation,
        result: Scalar,
        operands: impl FnOnce() -> T,
    ) -> Scalar {
        match self.tape.filter(|_| result.hazard.is_none() || result.defined != 0) {
            Some(tape) => {
                let node = tape.record(self.at, operation, result.value(), operands().as_ref());
                Scalar { node, ..result }
            }
            None => result,
        }
    }

    /// A value that was read or written where the node `index` says. `change` is about how far the
    /// value at the next index is from it.
    pub fn indexed(self, value: Scalar, index: NodeId, change: impl FnOnce() -> f64) -> Scalar {
        if index == 0 {
            return value;
        }
        self.record(Operation::Indexed, value, || {
            let place = Scalar { node: index, ..Scalar::new(Numeric::UINT, 0) };
            [Operand::new(value, 1.0), Operand::new(place, change())]
        })
    }

    /// A value that a device may hold in 16 bits.
    pub fn relax(self, scalar: Scalar) -> Scalar {
        let value = scalar.value();
        let fits = match scalar.numeric.class {
            _ if scalar.numeric.width != 32 || scalar.hazard.is_some() => return scalar,
            Class::Float => value.abs() < RELAXED_RANGE,
            class => {
                let short = Numeric { class, width: 16 };
                short.value(short.encode(value)) == value
            }
        };
        let half = Numeric::HALF;
        let loss = match value.abs() {
            _ if !fits => return self.giving(scalar.numeric).fault(Cause::RelaxedRange, &[scalar]),
            _ if !scalar.numeric.is_float() => return scalar,
            size if size < half.smallest_normal() => size,
            _ if !scalar.is_inexact() && half.value(half.encode(value)) == value => 0.0,
            size => size * half.epsilon(),
        };
        Scalar { error: Some(scalar.error.unwrap_or(0.0) + loss as f32), ..scalar }
    }

    pub fn giving(self, numeric: Numeric) -> Self {
        Math { numeric, ..self }
    }

    pub fn constant(self, value: f64) -> Scalar {
        Scalar::new(self.numeric, self.numeric.encode(value))
    }

    /// Why an integer cannot be relied on, as an operand, an index or a condition.
    pub fn doubt(self, scalar: Scalar) -> Option<Hazard> {
        scalar.hazard.or(scalar.is_inexact().then(|| self.hazard(Cause::Rounding)))
    }

    pub fn integer(self, args: &[Scalar], compute: impl Fn() -> Result<u64, Cause>) -> Scalar {
        let result = self.whole(args, compute);
        self.record(Operation::Arithmetic, result, || {
            args.iter().map(|&arg| Operand::new(arg, 1.0)).collect::<Vec<_>>()
        })
    }

    /// The result of `integer`, which is not yet on the tape.
    #[inline]
    pub fn whole(self, args: &[Scalar], compute: impl Fn() -> Result<u64, Cause>) -> Scalar {
        match args.iter().find_map(|&arg| self.doubt(arg)).ok_or_else(compute) {
            Ok(hazard) => Scalar::undefined(self.numeric, hazard),
            Err(Ok(bits)) => Scalar::new(self.numeric, bits),
            Err(Err(cause)) => self.fault(cause, args),
        }
    }

    /// Any function of up to three numbers, of which one or the result is a float. It is also
    /// computed at the ends of each argument's error, to learn the result's. A result that is not
    /// a float has no room for one, so it is undefined unless it stays the same.
    #[inline]
    pub fn float(
        self,
        args: &[Scalar],
        precision: Precision,
        compute: impl Fn([f64; 3]) -> f64,
    ) -> Scalar {
        let doubt =
            |arg: &Scalar| if arg.numeric.is_float() { arg.hazard } else { self.doubt(*arg) };
        if let Some(hazard) = args.iter().find_map(doubt) {
            return Scalar::undefined(self.numeric, hazard);
        }
        let values = [0, 1, 2].map(|at| args.get(at).map_or(0.0, |arg| arg.value()));
        let exact = compute(values);
        let mut result = self.constant(exact);
        let rounded = result.value();
        if !(values.iter().all(|value| value.is_finite())
            && rounded.is_finite()
            && exact.is_finite())
        {
            return self.fault(Cause::NotANumber, args);
        }
        let moved = |at: usize, step: f64| {
            let mut moved = values;
            moved[at] += step;
            compute(moved) - exact
        };
        let mut error = 0.0;
        for (at, &arg) in args.iter().enumerate().filter(|(_, arg)| arg.numeric.is_float()) {
            let arg = if self.is_relaxed { self.relax(arg) } else { arg };
            if let Some(hazard) = arg.hazard {
                return Scalar::undefined(self.numeric, hazard);
            }
            let is_tiny = values[at].abs() < arg.numeric.smallest_normal();
            let own =
                f64::from(arg.error.unwrap_or(0.0)) + if is_tiny { values[at].abs() } else { 0.0 };
            if own > 0.0 {
                let fall = if arg.is_never_negative { own.min(values[at]) } else { own };
                let (up, down) = (moved(at, own).abs(), moved(at, -fall).abs());
                error += if (up + down).is_finite() { up.max(down) } else { f64::INFINITY };
            }
        }
        if self.numeric.is_float() {
            // A double is computed here as the device would, so only a short one is known to be
            // exact. An inexact operand may make any result need rounding.
            let is_rounded = rounded != exact || f64::from(exact as f32) != exact || error > 0.0;
            let ulps = precision.ulps + f64::from(u8::from(is_rounded));
            let epsilon = if self.is_relaxed { Numeric::HALF } else { self.numeric }.epsilon();
            error += (ulps * epsilon).min(1.0 / 64.0) * exact.abs() + precision.absolute;
            if exact.abs() < self.numeric.smallest_normal() {
                error += exact.abs();
            }
            result.error = Some(error as f32);
        }
        if !(error as f32).is_finite() || error > 0.0 && !self.numeric.is_float() {
            return self.fault(Cause::Rounding, args);
        }
        if !self.numeric.is_float() && rounded != exact {
            return self.fault(Cause::OutsideDomain, args);
        }
        let Some(tape) = self.tape else { return result };
        let mut operands = [Operand::new(result, 0.0); 3];
        for (at, (operand, &arg)) in operands.iter_mut().zip(args).enumerate() {
            let step = (values[at].abs() + 1.0 / 1024.0) / (1 << 24) as f64;
            // At a jump or at the edge of a clamp, the flatter side counts.
            let slope = || match (moved(at, step) / step, moved(at, -step) / -step) {
                (up, down) if up.abs() < down.abs() || down.is_nan() => up,
                (_, down) => down,
            };
            let is_stepped = precision.is_stepped || !self.numeric.is_float();
            *operand = Operand::new(arg, if is_stepped { 1.0 } else { slope() });
        }
        let operation = match self.numeric.class {
            Class::Bool => Operation::Comparison,
            _ => Operation::Arithmetic,
        };
        result.node = tape.record(self.at, operation, rounded, &operands[..args.len().min(3)]);
        result
    }

    #[inline]
    pub fn exact(self, args: &[Scalar], compute: impl Fn([f64; 3]) -> f64) -> Scalar {
        self.float(args, Precision::EXACT, compute)
    }

    pub fn add(self, left: Scalar, right: Scalar) -> Scalar {
        self.exact(&[left, right], |[x, y, _]| x + y)
            .never_negative(left.is_at_least_zero() && right.is_at_least_zero())
    }

    pub fn subtract(self, left: Scalar, right: Scalar) -> Scalar {
        self.exact(&[left, right], |[x, y, _]| x - y)
    }

    pub fn multiply(self, left: Scalar, right: Scalar) -> Scalar {
        let is_square = (left.bits, left.error) == (right.bits, right.error);
        self.exact(&[left, right], |[x, y, _]| x * y)
            .never_negative(is_square || left.is_at_least_zero() && right.is_at_least_zero())
    }

    pub fn divide(self, left: Scalar, right: Scalar) -> Scalar {
        if right.hazard.is_none() && right.value() == 0.0 {
            return self.fault(Cause::DivisionByZero, &[right]);
        }
        let is_power_of_two = right.value().to_bits() << 12 == 0;
        let precision = if is_power_of_two { Precision::EXACT } else { Precision::CLOSE };
        // Between the ends of such an error lies a division by zero.
        if right.hazard.is_none() && right.value().abs() <= right.error.unwrap_or(0.0).into() {
            return self.fault(Cause::Rounding, &[right]);
        }
        self.float(&[left, right], precision, |[x, y, _]| x / y)
            .never_negative(left.is_at_least_zero() && right.is_at_least_zero())
    }

    pub fn dot(self, left: &[Scalar], right: &[Scalar]) -> Scalar {
        let products = left.iter().zip(right).map(|(&x, &y)| self.multiply(x, y));
        products.reduce(|sum, next| self.add(sum, next)).unwrap_or(self.constant(0.0))
    }
}

/// Applies `compute` to the scalars at each place. A lone scalar counts at every place.
pub(super) fn componentwise(
    args: &[Data],
    compute: impl Fn(&[Scalar]) -> Option<Scalar>,
) -> Option<Vec<Scalar>> {
    let count = args.iter().map(|arg| arg.len()).max()?;
    let mut results = Vec::with_capacity(count);
    let mut scalars = [*args[0].first()?; 4];
    for place in 0..count {
        for (scalar, arg) in scalars.iter_mut().zip(args) {
            *scalar = *arg.get(place).or(arg.first())?;
        }
        results.push(compute(scalars.get(..args.len())?)?);
    }
    Some(results)
}
