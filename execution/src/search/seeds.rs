//! First guesses at inputs that fit their use: sizes that hold the dispatch, matrices that keep a
//! point about where it is, and smooth pictures.

use crate::SIDE;
use crate::inputs::{Fill, Inputs, Setting};
use crate::interface::Kind;
use crate::numeric::Numeric;
use crate::program::Program;

/// A constant buffer's fields beyond so many are left to the fill.
const MOST_FIELDS: usize = 1024;

pub(super) fn of(program: &Program, given: &Inputs) -> Vec<Inputs> {
    let seed = |(whole, spread): (u32, f64)| {
        let mut settings = Vec::new();
        for resource in program.resources.iter().filter(|resource| resource.kind != Kind::Target) {
            let (slot, layout) = (resource.slot, &resource.layout);
            for field in
                layout.element.iter().take(MOST_FIELDS).filter(|field| field.numeric.is_float())
            {
                settings.push(Setting {
                    stride: layout.stride,
                    spread,
                    ..Setting::one(slot, *field, 0.5)
                });
            }
            for field in
                layout.fixed.iter().take(MOST_FIELDS).filter(|field| !field.numeric.is_float())
            {
                settings.push(Setting::one(slot, *field, whole.into()));
            }
            let cells = layout.matrices.iter().flat_map(|matrix| &matrix.cells);
            for &(field, is_diagonal) in
                cells.take(MOST_FIELDS).filter(|cell| cell.0.numeric == Numeric::FLOAT)
            {
                let near_identity = Setting::one(slot, field, is_diagonal.into());
                settings.push(Setting { spread: 1.0 / 16.0, ..near_identity });
            }
        }
        Inputs { fill: Fill::Unit, settings, ..given.clone() }
    };
    [(SIDE, 0.375), (SIDE, 1.0 / 64.0), (2, 0.375), (1, 0.125), (0, 0.375)].map(seed).into()
}
