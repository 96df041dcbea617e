//! Finds the results on which two runs disagree, and sets aside those that no compiler is held to.

use crate::hazard::{Cause, Hazard};
use crate::inputs::Buffers;
use crate::interpreter::{Knowledge, Trace};
use crate::layout::Field;
use crate::numeric::{Class, Numeric};
use crate::program::Program;
use crate::slot::Slot;

/// Two floats agree if they are this close, relative to the larger or to 1, whichever is more.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tolerance(pub f64);

impl Tolerance {
    pub const DEFAULT: Tolerance = Tolerance(1e-4);

    /// Whether two values agree. `error` is what rounding is known to have added on the way.
    fn allows(self, numeric: Numeric, one: u64, other: u64, error: f64) -> bool {
        let (left, right) = (numeric.value(one), numeric.value(other));
        let room = self.0 * left.abs().max(right.abs()).max(1.0) + error;
        one == other
            || numeric.is_float()
                && (left.is_nan() && right.is_nan()
                    || room.is_finite() && (left - right).abs() <= room)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mismatch {
    pub slot: Slot,
    pub field: Field,
    pub expected: u64,
    pub got: u64,
    /// Whether the interpreter, running the reference, also gets the expected value.
    pub is_confirmed: bool,
    /// Whether it gets that value from the tested module too, so that the device is at fault.
    pub is_drivers: bool,
}

#[derive(Default)]
pub struct Comparison {
    pub mismatches: Vec<Mismatch>,
    /// The hazard that excuses the first difference set aside, and the index of its trace.
    pub excuse: Option<(usize, Hazard)>,
}

/// Compares two runs' buffers. `traces` are of the tested module, the reference, and then the
/// reference's other builds. A hazard that only the tested module has may be its compiler's doing,
/// and so excuses a difference only if `blames_source` says so.
pub fn compare(
    programs: [&Program; 2],
    [got, expected]: [&Buffers; 2],
    traces: &[&Trace],
    blames_source: &dyn Fn(Cause) -> bool,
    tolerance: Tolerance,
) -> Comparison {
    let mut comparison = Comparison::default();
    for (&slot, right) in expected {
        let Some(wrong) = got.get(&slot).filter(|wrong| *wrong != right) else { continue };
        let Some(resource) = programs.iter().rev().find_map(|it| it.resource(slot)) else {
            continue;
        };
        for mut field in resource.layout.fields(right.len()) {
            let read = |bytes| field.numeric.read(bytes, field.offset).unwrap_or(0);
            let (expected, got) = (read(right), read(wrong));
            if expected == got {
                continue;
            }
            let known: Vec<Knowledge> = traces.iter().map(|it| it.knowledge(slot, field)).collect();
            let (mut error, mut excuse) = (0.0, None);
            for (index, knowledge) in known.iter().enumerate() {
                match *knowledge {
                    Knowledge::Value { float_error: Some(own), .. } if index < 2 => {
                        error += own;
                        // A float that went through `asuint`, or into a byte address buffer.
                        if index == 1 && field.numeric.width >= 16 {
                            field.numeric.class = Class::Float;
                        }
                    }
                    Knowledge::Undefined(hazard) if index > 0 || blames_source(hazard.cause) => {
                        excuse = Some((index, hazard));
                    }
                    _ => {}
                }
            }
            let is_expected = |bits| tolerance.allows(field.numeric, expected, bits, error);
            let agrees = |index: usize| matches!(known[index], Knowledge::Value { bits, .. } if is_expected(bits));
            if is_expected(got) {
                continue;
            }
            if excuse.is_some() {
                comparison.excuse = comparison.excuse.or(excuse);
                continue;
            }
            let (is_confirmed, is_drivers) = (agrees(1), agrees(0));
            comparison.mismatches.push(Mismatch {
                slot,
                field,
                expected,
                got,
                is_confirmed,
                is_drivers,
            });
        }
    }
    comparison
}
