//! The closed rule for numbers: which ones, and which lists of them, tell nothing about a program.

use std::collections::{BTreeSet, HashSet};

use super::{Lexicon, TermKind};
use crate::edit::Span;

/// Every whole number up to this one is plain.
const SMALL: u128 = 16;
/// The bits of a float's infinities and NaN and of a half's infinity, and the largest half.
const LIMITS: [u128; 5] = [0x7f80_0000, 0xff80_0000, 0x7fc0_0000, 0x7c00, 65504];
/// A double holds no more digits, so any others say something that is not in its value.
const MOST_DIGITS: usize = 17;
/// The versions of HLSL, Slang, GLSL and its Vulkan dialect.
const VERSIONS: [u128; 26] = [
    2015, 2016, 2017, 2018, 2021, 2025, 2026, 2028, 2029, 100, 110, 120, 130, 140, 150, 300, 310,
    320, 330, 400, 410, 420, 430, 440, 450, 460,
];

/// So many numbers in one list can be recognised by their order, however plain each is.
pub(crate) const SHORTEST_TABLE: usize = 8;
/// A list is no table if a pattern gives all but this many of its numbers, as in an identity matrix.
const MOST_FREE: usize = 5;
/// A list of only two values is no table up to this length.
const LONGEST_MASK: usize = 16;

/// The value of a literal.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Whole(i128),
    Real(f64),
}

impl Number {
    /// A decimal literal without a suffix. `None` if it has digits that its value does not keep.
    pub(crate) fn decimal(text: &str) -> Option<Number> {
        if let Ok(whole) = text.parse() {
            return Some(Number::Whole(whole));
        }
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let digits: String = mantissa.chars().filter(char::is_ascii_digit).collect();
        let is_kept = !digits.is_empty()
            && digits.trim_matches('0').len() <= MOST_DIGITS
            && exponent.parse::<i32>().ok()?.abs() <= f64::MAX_10_EXP;
        text.parse().ok().filter(|_| is_kept).map(Number::Real)
    }

    pub fn value(self) -> f64 {
        match self {
            Number::Whole(whole) => whole as f64,
            Number::Real(real) => real,
        }
    }

    /// Whether the number is too common to tell anything: a whole number up to 16, a half up to 4,
    /// a power of two, a whole one less than that, a limit of floats, or the negative of one of these.
    pub fn is_plain(self) -> bool {
        let real = match self {
            Number::Whole(whole) => return is_plain_whole(whole.unsigned_abs()),
            Number::Real(real) => real.abs(),
        };
        // The shortest spelling of a float is only near its value.
        let single = real as f32;
        let exact = if single.to_string().parse() == Ok(real) { single.into() } else { real };
        let is_power_of_two = exact.to_bits() << (u64::BITS - f64::MANTISSA_DIGITS + 1) == 0;
        is_power_of_two
            || real.is_nan()
            || real == f64::MAX
            || single == f32::MAX
            || single == f32::MIN_POSITIVE
            || real <= 4.0 && (2.0 * real).fract() == 0.0
            || real.fract() == 0.0 && real < u64::MAX as f64 && is_plain_whole(real as u128)
    }
}

fn is_plain_whole(whole: u128) -> bool {
    whole <= SMALL
        || whole.is_power_of_two()
        || whole.saturating_add(1).is_power_of_two()
        || LIMITS.contains(&whole)
}

/// Whether a text is a plain number in decimal.
pub(crate) fn is_plain(text: &str) -> bool {
    Number::decimal(text).is_some_and(Number::is_plain)
}

/// Whether a text is the version of a shading language, such as `2021` or `460`.
pub(crate) fn is_language_version(text: &str) -> bool {
    text.parse().is_ok_and(|number| VERSIONS.contains(&number))
}

/// Each literal number of a text, with its value if that can be read.
pub(crate) fn literals(lexicon: &dyn Lexicon, text: &str) -> Vec<(Span, Option<Number>)> {
    let numbers = lexicon.terms(text).into_iter().filter(|term| term.kind == TermKind::Number);
    numbers.map(|term| (term.span.clone(), lexicon.number(&text[term.span]))).collect()
}

/// The sizes of the whole numbers among `literals`, in order.
pub(crate) fn sizes(literals: &[(Span, Option<Number>)]) -> BTreeSet<u128> {
    let size = |(_, number): &(Span, Option<Number>)| match number {
        Some(Number::Whole(whole)) => Some(whole.unsigned_abs()),
        _ => None,
    };
    literals.iter().filter_map(size).collect()
}

/// The whole numbers that a text accounts for: those that are plain or the length of something in
/// it, and those that only count on from another, as registers and case labels do.
pub(crate) fn accounted_for(lexicon: &dyn Lexicon, text: &str) -> HashSet<u128> {
    let (lengths, mut accounted) = (lexicon.lengths(text), HashSet::new());
    for size in sizes(&literals(lexicon, text)) {
        if is_plain_whole(size) || lengths.contains(&size) || accounted.contains(&(size - 1)) {
            accounted.insert(size);
        }
    }
    accounted
}

/// Numbers whose order may tell something.
pub(crate) struct Table {
    /// What the owner calls the table in `--allow`: its first numbers.
    pub name: String,
    pub entries: Vec<Span>,
}

impl Table {
    /// `None` if the list of numbers at `entries` is too short or too regular to be recognised.
    pub(crate) fn of(lexicon: &dyn Lexicon, text: &str, entries: Vec<Span>) -> Option<Table> {
        let spellings = || entries.iter().map(|span| &text[span.clone()]);
        let value = |spelling| lexicon.number(spelling).map_or(f64::NAN, Number::value);
        let values: Vec<f64> = spellings().map(value).collect();
        if !is_table(&values) {
            return None;
        }
        let start: Vec<&str> = spellings().take(SHORTEST_TABLE / 2).collect();
        Some(Table { name: format!("{},...", start.join(",").replace([' ', '\''], "")), entries })
    }

    pub(crate) fn all(lexicon: &dyn Lexicon, text: &str) -> Vec<Table> {
        lexicon.lists(text).into_iter().filter_map(|list| Table::of(lexicon, text, list)).collect()
    }
}

/// Whether a list can be recognised by its order, however plain each number is.
pub fn is_table(values: &[f64]) -> bool {
    values.len() >= SHORTEST_TABLE && !is_regular(values)
}

/// Whether a list repeats or counts with few exceptions, or is a short mask.
fn is_regular(values: &[f64]) -> bool {
    let free = |values: &[f64], period: usize| {
        period + values.iter().zip(&values[period..]).filter(|(a, b)| a != b).count()
    };
    let steps: Vec<f64> = values.windows(2).map(|pair| pair[1] - pair[0]).collect();
    let distinct: HashSet<u64> = values.iter().map(|value| value.to_bits()).collect();
    (1..=MOST_FREE).any(|period| free(values, period) <= MOST_FREE)
        || free(&steps, 1) == 1
        || values.len() <= LONGEST_MASK && distinct.len() <= 2
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_numbers_are_a_closed_set() {
        let plain = "0 16 -16 31 32 18446744073709551615 2139095040 0.5 -0.125 2.5 255.0 \
                     9.313226e-10 3.402823466e+38 1.175494351e-38";
        plain.split(' ').for_each(|number| assert!(is_plain(number), "{number}"));
        let telling = "17 100 9223372036854775809 0.75 4.5 0.1 100.0 0.50000001234 1e30 0e31337 \
                       1.000000000000000000031337 inf e5";
        telling.split(' ').for_each(|number| assert!(!is_plain(number), "{number}"));
    }

    #[test]
    fn a_list_is_regular_if_few_of_its_numbers_are_free() {
        let is_it = |list: &str| {
            is_regular(&list.split(' ').map(|it| it.parse().unwrap()).collect::<Vec<_>>())
        };
        for list in
            ["1 2 3 4 5 6 7 8 9", "2 0 0 0 0 2 0 0 0 0 2 0", "0 0 3 0 0 0 0 9 0", "1 0 0 1 1 1 0 1"]
        {
            assert!(is_it(list), "{list}");
        }
        for list in
            ["3 1 4 1 5 9 2 6", "1 4 6 4 1 4 16 8 16 4", "1 0 0 1 1 1 0 1 0 0 0 1 1 0 1 1 1 1 0 0"]
        {
            assert!(!is_it(list), "{list}");
        }
    }
}
