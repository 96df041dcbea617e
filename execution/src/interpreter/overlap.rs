//! Accesses of unlike widths to the same bytes, as to a raw buffer that has a view for each type.

use rustc_hash::FxHashMap;

use super::memory::{Access, Cell};
use super::scalar::Scalar;
use crate::hazard::{Cause, Hazard};
use crate::layout::Field;
use crate::numeric::Numeric;

const WIDEST: usize = 8;
const BYTE: Numeric = Numeric { width: 8, ..Numeric::UINT };

pub(super) type Cells = FxHashMap<usize, Cell>;

/// The written scalars that share bytes with a field and are not that very field, by their offsets.
pub(super) fn others(cells: &Cells, field: Field) -> Vec<(usize, Scalar, Access)> {
    let near = field.offset.saturating_sub(WIDEST - 1)..field.offset + field.numeric.bytes();
    let overlapping = near.filter_map(|offset| {
        let (value, writer) = cells.get(&offset)?.written?;
        let is_same = (offset, value.numeric.width) == (field.offset, field.numeric.width);
        (!is_same && offset + value.numeric.bytes() > field.offset)
            .then_some((offset, value, writer))
    });
    overlapping.collect()
}

/// Why a scalar's single bytes are not defined, if they are not.
fn doubt(value: Scalar, writer: Access) -> Option<Hazard> {
    value.hazard.or(value.is_inexact().then_some(Hazard { cause: Cause::Rounding, at: writer.at }))
}

/// What a field holds once the `others` are written over its `first` value.
pub(super) fn merged(first: Scalar, field: Field, others: &[(usize, Scalar, Access)]) -> Scalar {
    let (mut bytes, mut hazard) = ([0; 3 * WIDEST], first.hazard);
    field.numeric.write(&mut bytes, WIDEST, first.bits);
    for &(offset, value, writer) in others {
        value.numeric.write(&mut bytes, WIDEST + offset - field.offset, value.bits);
        hazard = hazard.or(doubt(value, writer));
    }
    Scalar { hazard, ..Scalar::new(field.numeric, field.numeric.read(&bytes, WIDEST).unwrap_or(0)) }
}

/// Makes room for a write to a field. Of the scalars that it cuts, the other bytes stay.
pub(super) fn cut(cells: &mut Cells, field: Field) {
    let own = field.offset..field.offset + field.numeric.bytes();
    for (offset, value, writer) in others(cells, field) {
        cells.entry(offset).or_default().written = None;
        for at in (offset..offset + value.numeric.bytes()).filter(|at| !own.contains(at)) {
            let byte = Scalar::new(BYTE, value.bits >> (8 * (at - offset)));
            cells.entry(at).or_default().written =
                Some((Scalar { hazard: doubt(value, writer), ..byte }, writer));
        }
    }
}
