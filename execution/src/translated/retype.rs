//! Builds a buffer's layout from the accesses to it.

use std::collections::BTreeMap;
use std::ops::Range;

use super::accesses::{Access, divisor};
use crate::layout::{Field, Layout};
use crate::numeric::{Class, Numeric};
use crate::truth::Usage;

/// Direct3D's limit on a structure, in bytes. No element, and no head before them, is longer.
const LONGEST: usize = 2048;

/// The layout of a constant buffer of this length.
pub(super) fn fixed(accesses: &[Access], length: usize) -> Layout {
    Layout::of_fields(fields(accesses, 0..length), Vec::new())
}

/// The layout of a raw or a structured buffer.
pub(super) fn repeating(accesses: &[Access]) -> Layout {
    let (fixed, stepping): (Vec<Access>, Vec<Access>) =
        accesses.iter().partition(|access| access.step == 0);
    let ends = fixed.iter().map(|access| access.offset + access.numeric.bytes());
    let end = ends.filter(|end| *end <= LONGEST).max().unwrap_or(0);
    let steps = stepping.iter().map(|access| access.step).filter(|step| *step <= LONGEST);
    let multiple = |all: usize, step: usize| match all / divisor(all, step) * step {
        ..=LONGEST => all / divisor(all, step) * step,
        _ => all,
    };
    let has = |usage| accesses.iter().any(|access| access.usage == usage);
    let is_uniform = accesses.iter().all(|access| access.numeric == accesses[0].numeric)
        && !(has(Usage::Truth) && has(Usage::Number));
    let stride = match accesses.first() {
        Some(only) if is_uniform && stepping.is_empty() => only.numeric.bytes(),
        _ => steps.reduce(multiple).unwrap_or(end.next_multiple_of(4).max(4)),
    };
    let repeated = accesses.iter().map(|access| match access.step {
        0 => Access { step: stride, ..*access },
        _ => *access,
    });
    let element = fields(&Vec::from_iter(repeated), 0..stride);
    let fits = |access: &Access| {
        let own = element.iter().find(|field| field.offset == access.offset % stride);
        own.is_some_and(|field| field.numeric.is_float() == access.numeric.is_float())
    };
    if stepping.is_empty() || accesses.iter().all(fits) {
        return Layout::of_fields(Vec::new(), element);
    }
    // A raw buffer may have a head, such as a count, before its elements.
    let start = end.next_multiple_of(stride);
    Layout::of_fields(fields(accesses, 0..start), fields(&stepping, start..start + stride))
}

/// What the code does with each integer of a layout, by its offset.
pub(super) fn usages(accesses: &[Access], layout: &Layout) -> BTreeMap<usize, Usage> {
    let in_first = |access: &Access| match layout.in_first_element(access.offset) {
        Some(offset) if access.step == 0 => Access { offset, ..*access },
        _ => *access,
    };
    let accesses = Vec::from_iter(accesses.iter().map(in_first));
    let usage = |field: &Field| {
        let usages = deciding(&accesses, field.offset).into_iter().map(|access| access.usage);
        Some((field.offset, usages.max().filter(|_| field.numeric == Numeric::UINT)?))
    };
    layout.fixed.iter().chain(&layout.element).filter_map(usage).collect()
}

/// The accesses that decide what lies at an offset: those to that very place, or else those that
/// may step there.
fn deciding(accesses: &[Access], offset: usize) -> Vec<&Access> {
    let at = |access: &&Access| access.step == 0 && access.offset == offset;
    let may_reach =
        |access: &&Access| access.step > 0 && access.offset % access.step == offset % access.step;
    let exact = Vec::from_iter(accesses.iter().filter(at));
    if exact.is_empty() { accesses.iter().filter(may_reach).collect() } else { exact }
}

/// Fields that cover the range. An integer wins over a float, whose tolerance would hide its errors.
fn fields(accesses: &[Access], range: Range<usize>) -> Vec<Field> {
    let rank =
        |numeric: &Numeric| (numeric.is_float(), numeric.width, numeric.class != Class::Signed);
    let at = |offset| {
        deciding(accesses, offset).into_iter().map(|access| access.numeric).min_by_key(rank)
    };
    let (mut fields, mut offset) = (Vec::new(), range.start);
    while offset < range.end {
        let fits = |numeric: &Numeric| offset + numeric.bytes() <= range.end;
        let is_word = offset.is_multiple_of(4) && fits(&Numeric::UINT) && at(offset + 2).is_none();
        let filler = Numeric { width: if is_word { 32 } else { 16 }, ..Numeric::UINT };
        let numeric = at(offset).filter(fits).unwrap_or(filler);
        fields.push(Field { offset, numeric });
        offset += numeric.bytes();
    }
    fields
}
