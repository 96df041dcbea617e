//! Finds the results on which two runs disagree, and sets aside those that no compiler is held to.

use crate::hazard::{Cause, Hazard};
use crate::inputs::Buffers;
use crate::interface::Resource;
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
    /// The number of values that the reference defines, and that another trace's hazard sets aside.
    pub set_aside: usize,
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
        comparison.mismatches.extend(missing(resource, slot, [wrong, right], traces, tolerance));
        for mut field in resource.layout.fields(right.len()) {
            let read = |bytes| field.numeric.read(bytes, field.offset).unwrap_or(0);
            let (expected, got) = (read(right), read(wrong));
            if expected == got {
                continue;
            }
            let known: Vec<Knowledge> = traces.iter().map(|it| it.knowledge(slot, field)).collect();
            let (mut error, mut excuse, mut mask, mut open) = (0.0, None, u64::MAX, None);
            for (index, knowledge) in known.iter().enumerate() {
                match *knowledge {
                    Knowledge::Value { float_error: Some(own), .. } if index < 2 => {
                        error += own;
                        // A float that went through `asuint`, or into a byte address buffer.
                        if index == 1 && field.numeric.width >= 16 {
                            field.numeric.class = Class::Float;
                        }
                    }
                    Knowledge::Bits { defined, hazard, .. }
                        if index > 0 || blames_source(hazard.cause) =>
                    {
                        mask &= defined;
                        open = Some((index, hazard));
                    }
                    Knowledge::Undefined(hazard) if index > 0 || blames_source(hazard.cause) => {
                        excuse = Some((index, hazard));
                    }
                    _ => {}
                }
            }
            let is_expected = |bits: u64| {
                (bits ^ expected) & mask == 0
                    || tolerance.allows(field.numeric, expected, bits, error)
            };
            let agrees = |index: usize| match known[index] {
                Knowledge::Value { bits, .. } => is_expected(bits),
                Knowledge::Bits { bits, hazard, .. } => {
                    is_expected(bits) && (index > 0 || blames_source(hazard.cause))
                }
                _ => false,
            };
            if is_expected(got) {
                // Only undefined bits differ.
                comparison.excuse = comparison.excuse.or(open);
                continue;
            }
            if excuse.is_some() {
                comparison.excuse = comparison.excuse.or(excuse);
                comparison.set_aside +=
                    usize::from(!matches!(known[1], Knowledge::Undefined(_) | Knowledge::Unknown));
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

/// The most appended values of one buffer that are looked for.
const MOST_APPENDED: usize = 2048;

/// The first value that the reference appends to a buffer, and the tested module nowhere in it.
/// Both the interpreter and the device must lack it, since either alone follows just one order.
fn missing(
    resource: &Resource,
    slot: Slot,
    [got, expected]: [&[u8]; 2],
    traces: &[&Trace],
    tolerance: Tolerance,
) -> Option<Mismatch> {
    let (tested, reference, layout) = (traces[0], traces[1], &resource.layout);
    // An undefined value could stand for any.
    let is_open = |column: Field, thread: u64, trace: &Trace| {
        let is_lost = |value| matches!(value, Knowledge::Undefined(_) | Knowledge::Unknown);
        trace.has_abandoned(thread)
            || trace.appended(slot).any(|(field, value, writer)| {
                (field.offset, writer) == (column.offset, thread) && is_lost(value)
            })
    };
    reference.appended(slot).take(MOST_APPENDED).find_map(|(column, wanted, thread)| {
        let parts = |value| match value {
            Knowledge::Value { bits, float_error } => Some((bits, u64::MAX, float_error)),
            Knowledge::Bits { bits, defined, .. } => Some((bits, defined, None)),
            _ => None,
        };
        let (bits, mask, error) = parts(wanted)?;
        let numeric =
            error.map_or(column.numeric, |_| Numeric { class: Class::Float, ..column.numeric });
        let is_wanted = |(other, its_mask, its_error): (u64, u64, Option<f64>)| {
            let error = error.unwrap_or(0.0) + its_error.unwrap_or(0.0);
            (bits ^ other) & mask & its_mask == 0 || tolerance.allows(numeric, bits, other, error)
        };
        let theirs = tested.appended(slot).filter(|(field, ..)| field.offset == column.offset);
        if theirs.filter_map(|(_, value, _)| parts(value)).any(is_wanted) {
            return None;
        }
        let places = |bytes: &[u8]| (column.offset..bytes.len()).step_by(layout.stride);
        let has = |bytes: &[u8], offset| {
            numeric.read(bytes, offset).is_some_and(|own| is_wanted((own, u64::MAX, None)))
        };
        let is_new = |&offset: &usize| has(expected, offset) && !has(reference.first(slot), offset);
        let offset = places(expected).find(is_new)?;
        let is_excused = traces
            .iter()
            .enumerate()
            .any(|(index, trace)| index != 1 && is_open(column, thread, trace));
        (!is_excused && !places(got).any(|offset| has(got, offset))).then_some(Mismatch {
            slot,
            field: Field { offset, numeric },
            expected: numeric.read(expected, offset)?,
            got: numeric.read(got, offset)?,
            is_confirmed: true,
            is_drivers: false,
        })
    })
}
