//! A value together with how far it is defined, and the two kinds of arithmetic on such values.

use std::rc::Rc;

use crate::hazard::{Cause, Hazard};
use crate::numeric::Numeric;

/// A composite is its scalars in order.
pub(super) type Data = Rc<Vec<Scalar>>;

#[derive(Clone, Copy, Debug)]
pub(super) struct Scalar {
    pub bits: u64,
    pub numeric: Numeric,
    /// For a computed float, how far another compiler's result may be from it.
    pub error: Option<f32>,
    /// The hazard that leaves the value undefined. Whatever is computed from it inherits this.
    pub hazard: Option<Hazard>,
}

impl Scalar {
    pub fn new(numeric: Numeric, bits: u64) -> Scalar {
        Scalar { bits: bits & numeric.mask(), numeric, error: None, hazard: None }
    }

    pub fn undefined(numeric: Numeric, hazard: Hazard) -> Scalar {
        Scalar { hazard: Some(hazard), ..Scalar::new(numeric, 0) }
    }

    pub fn value(self) -> f64 {
        self.numeric.value(self.bits)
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
}

impl Precision {
    pub const EXACT: Precision = Precision { ulps: 0.0, absolute: 0.0 };
    /// A division, or a root, which may go by way of a reciprocal.
    pub const CLOSE: Precision = Precision { ulps: 4.0, absolute: 0.0 };
    /// Powers and logarithms, which Vulkan allows an error that grows with the argument.
    pub const SERIES: Precision = Precision { ulps: 64.0, absolute: 1.0 / (1 << 20) as f64 };
    /// Vulkan asks for 11 bits of a sine, and allows an arc tangent 4,096 units.
    pub const ROUGH: Precision = Precision { ulps: 4096.0, absolute: 1.0 / (1 << 11) as f64 };
}

/// One instruction's arithmetic.
#[derive(Clone, Copy)]
pub(super) struct Math {
    pub at: u32,
    /// The type of its results.
    pub numeric: Numeric,
}

impl Math {
    pub fn hazard(self, cause: Cause) -> Hazard {
        Hazard { cause, at: self.at }
    }

    pub fn undefined(self, cause: Cause) -> Scalar {
        Scalar::undefined(self.numeric, self.hazard(cause))
    }

    pub fn giving(self, numeric: Numeric) -> Math {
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
        match args.iter().find_map(|&arg| self.doubt(arg)) {
            Some(hazard) => Scalar::undefined(self.numeric, hazard),
            None => {
                compute().map_or_else(|it| self.undefined(it), |it| Scalar::new(self.numeric, it))
            }
        }
    }

    /// Any function of up to three numbers, of which one or the result is a float. It is also
    /// computed at the ends of each argument's error, to learn the result's. A result that is not
    /// a float has no room for one, so it is undefined unless it stays the same.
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
        if !(values.iter().all(|it| it.is_finite()) && exact.is_finite() && rounded.is_finite()) {
            return self.undefined(Cause::NotANumber);
        }
        let mut error = 0.0;
        for (at, arg) in args.iter().enumerate().filter(|(_, arg)| arg.numeric.is_float()) {
            let is_tiny = values[at].abs() < arg.numeric.smallest_normal();
            let own =
                f64::from(arg.error.unwrap_or(0.0)) + if is_tiny { values[at].abs() } else { 0.0 };
            let change = |step: f64| {
                let mut moved = values;
                moved[at] += step;
                Some((compute(moved) - exact).abs())
                    .filter(|it| it.is_finite())
                    .unwrap_or(f64::INFINITY)
            };
            error += if own > 0.0 { change(own).max(change(-own)) } else { 0.0 };
        }
        if !self.numeric.is_float() {
            return match error > 0.0 {
                true => self.undefined(Cause::Rounding),
                false if rounded != exact => self.undefined(Cause::OutsideDomain),
                false => result,
            };
        }
        // A double is computed here as the device would, so only a short one is known to be exact.
        let is_rounded = rounded != exact || f64::from(exact as f32) != exact;
        let ulps = precision.ulps + f64::from(u8::from(is_rounded));
        error += (ulps * self.numeric.epsilon()).min(1.0 / 64.0) * exact.abs() + precision.absolute;
        if exact.abs() < self.numeric.smallest_normal() {
            error += exact.abs();
        }
        result.error = Some(error as f32);
        if (error as f32).is_finite() { result } else { self.undefined(Cause::Rounding) }
    }

    pub fn exact(self, args: &[Scalar], compute: impl Fn([f64; 3]) -> f64) -> Scalar {
        self.float(args, Precision::EXACT, compute)
    }

    pub fn add(self, left: Scalar, right: Scalar) -> Scalar {
        self.exact(&[left, right], |[x, y, _]| x + y)
    }

    pub fn subtract(self, left: Scalar, right: Scalar) -> Scalar {
        self.exact(&[left, right], |[x, y, _]| x - y)
    }

    pub fn multiply(self, left: Scalar, right: Scalar) -> Scalar {
        self.exact(&[left, right], |[x, y, _]| x * y)
    }

    pub fn divide(self, left: Scalar, right: Scalar) -> Scalar {
        if right.hazard.is_none() && right.value() == 0.0 {
            return self.undefined(Cause::DivisionByZero);
        }
        let is_power_of_two = right.value().abs().log2().fract() == 0.0;
        let precision = if is_power_of_two { Precision::EXACT } else { Precision::CLOSE };
        self.float(&[left, right], precision, |[x, y, _]| x / y)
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
    let at = |place: usize| {
        let mut scalars = [Scalar::new(Numeric::UINT, 0); 4];
        for (scalar, arg) in scalars.iter_mut().zip(args) {
            *scalar = *arg.get(place).or(arg.first())?;
        }
        compute(scalars.get(..args.len())?)
    };
    (0..count).map(at).collect()
}
