//! Finds plain stand-ins for the numbers and tables of any language.

use std::collections::{HashMap, HashSet};

use super::Secret;
use crate::edit::{Patch, Span};
use crate::lexicon::Lexicon;
use crate::lexicon::numbers::{self, Number, Table};

/// Spells a number with the type of the literal that it replaces, which is given first.
pub(crate) type Respell = fn(&str, Number) -> String;

/// A table is tried with all but one entry cleared for this many entries.
const LONE_ENTRIES: usize = 16;

/// Each list of literals that is a table.
pub(crate) fn tables(lexicon: &dyn Lexicon, text: &str, respell: Respell) -> Vec<Secret> {
    let secret = |Table { name, entries }| {
        let first: &Span = &entries[0];
        let least = usize::from(text[..first.start].trim_end().ends_with(['/', '%']));
        // An entry without a value stays.
        let way = |value: &dyn Fn(usize) -> Option<usize>| {
            let patch = |(at, span): (usize, &Span)| {
                let number = Number::Whole((least + value(at)?) as i128);
                Some(Patch::replace(span.clone(), respell(&text[span.clone()], number)))
            };
            entries.iter().enumerate().filter_map(patch).collect()
        };
        let mut ways = vec![way(&|at| Some(1 - at % 2)), way(&|at| Some(1 + at % 4))];
        ways.extend((entries.len() <= LONE_ENTRIES).then(|| way(&|at| Some(1 + at))));
        ways.extend([way(&|_| Some(0)), way(&|_| Some(1))]);
        let lone = 0..entries.len().min(LONE_ENTRIES);
        ways.extend(lone.map(|kept| way(&|at| (at != kept).then_some(0))));
        Secret::Constant { value: name, ways }
    };
    Table::all(lexicon, text).into_iter().map(secret).collect()
}

/// Each number that the text does not account for. Equal numbers stay equal.
pub(crate) fn numbers(lexicon: &dyn Lexicon, text: &str, respell: Respell) -> Vec<Secret> {
    let literals = numbers::literals(lexicon, text);
    let lower = lower_sizes(lexicon, text, &literals);
    let mut groups: Vec<(Vec<Number>, Vec<Span>)> = Vec::new();
    let mut indices = HashMap::new();
    for (span, number) in literals {
        let stand_ins = match number {
            Some(Number::Whole(whole)) => match lower.get(&whole.unsigned_abs()) {
                Some(&lower) => whole_stand_ins(whole, lower),
                None => continue,
            },
            Some(number) if number.is_plain() => continue,
            Some(Number::Real(real)) => real_stand_ins(real),
            None => vec![Number::Whole(1)],
        };
        let index = *indices.entry(format!("{number:?}")).or_insert(groups.len());
        if index == groups.len() {
            groups.push((stand_ins, Vec::new()));
        }
        groups[index].1.push(span);
    }
    let secret = |(mut stand_ins, places): (Vec<Number>, Vec<Span>)| {
        let way = |number: Number| {
            let patch = |at: &Span| Patch::replace(at.clone(), respell(&text[at.clone()], number));
            places.iter().map(patch).collect()
        };
        let mut tried = HashSet::new();
        stand_ins.retain(|number| tried.insert(format!("{number:?}")));
        let mut spellings: Vec<&str> = places.iter().map(|place| &text[place.clone()]).collect();
        spellings.sort_unstable();
        spellings.dedup();
        Secret::Constant {
            value: spellings.join(" "),
            ways: stand_ins.into_iter().map(way).collect(),
        }
    };
    groups.into_iter().map(secret).collect()
}

/// Plain spellings to try in place of a word that ends in a decimal number, such as `-O37`.
pub fn plain_stand_ins(word: &str) -> Vec<String> {
    let prefix = word.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    let stand_ins = match Number::decimal(&word[prefix.len()..]) {
        Some(Number::Whole(whole @ 1..)) => whole_stand_ins(whole, 1 << whole.ilog2()),
        Some(Number::Real(real)) => real_stand_ins(real),
        _ => Vec::new(),
    };
    let spell = |number| match number {
        Number::Whole(whole) => format!("{prefix}{whole}"),
        Number::Real(real) => format!("{prefix}{real:?}"),
    };
    stand_ins.into_iter().map(spell).collect()
}

/// The first stand-in for each whole number that needs one: the power of two below it, or else the
/// next free number after that. Whole numbers so keep their order and stay apart, which keeps
/// indices within their arrays, labels and registers distinct, and sizes within their limits.
fn lower_sizes(
    lexicon: &dyn Lexicon,
    text: &str,
    literals: &[(Span, Option<Number>)],
) -> HashMap<u128, u128> {
    let accounted = numbers::accounted_for(lexicon, text);
    let (mut lower, mut last) = (HashMap::new(), 0);
    for size in numbers::sizes(literals) {
        if accounted.contains(&size) {
            last = size;
        } else {
            last = (last + 1).max(1 << size.ilog2());
            lower.insert(size, last);
        }
    }
    lower
}

/// After `lower` come the plain numbers around a whole one, and then small ones of each kind.
fn whole_stand_ins(whole: i128, lower: u128) -> Vec<Number> {
    let below: u128 = 1 << whole.unsigned_abs().ilog2().min(u64::BITS - 1);
    let around = [lower, 2 * below, 2 * below - 1, below, below - 1, 4 * below - 1];
    let fitting = around.into_iter().filter(|&size| size <= u128::from(u64::MAX));
    let sizes = fitting.chain([1, 2, 3, 6, 12]);
    sizes.map(|size| Number::Whole(size as i128 * whole.signum())).collect()
}

/// A real number's first stand-ins do not even tell its magnitude.
fn real_stand_ins(real: f64) -> Vec<Number> {
    let below = real.abs().log2().floor().clamp(f64::MIN_EXP.into(), f64::MAX_10_EXP.into()).exp2();
    let first = if real.abs() < 1.0 { 0.5 } else { 2.0 };
    let sizes = [first, 1.0, below, 2.0 * below, 1.5, 3.0];
    sizes.map(|size| Number::Real(size.copysign(real))).into()
}
