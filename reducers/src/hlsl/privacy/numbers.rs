//! A shader's literal numbers: their spellings, and the lists that they form.

use std::collections::HashSet;

use super::items::{Item, Source};
use crate::anonymise::Secret;
use crate::edit::{Patch, Span, fingerprint};
use crate::hlsl::lexer::{TokenKind, hex_float};
use crate::hlsl::vocabulary::glsl::narrow_float;
use crate::lexicon::numbers::{Number, SHORTEST_TABLE};

/// So many statements of one shape are the rows of a table.
const FEWEST_ROWS: usize = 4;
/// A list in braces may give this many numbers for each element of its array, as for matrices.
const LARGEST_ELEMENT: usize = 16;

/// A literal, taken apart.
pub(super) struct Literal<'t> {
    /// `None` if the literal has digits that its value does not keep.
    pub number: Option<Number>,
    is_float: bool,
    suffix: &'t str,
}

impl<'t> Literal<'t> {
    /// Reads a number, a character or a truth value, after any minus sign.
    pub fn read(spelling: &'t str) -> Option<Self> {
        let whole = |value: i128, suffix| {
            Some(Literal { number: Some(Number::Whole(value)), is_float: false, suffix })
        };
        let float = |number, suffix| Some(Literal { number, is_float: true, suffix });
        let real = |digits| Number::decimal(digits).map(|it| Number::Real(it.value()));
        if let Some(rest) = spelling.strip_prefix('-') {
            let literal = Literal::read(rest.trim_start())?;
            let negate = |number| match number {
                Number::Whole(whole) => Number::Whole(-whole),
                Number::Real(real) => Number::Real(-real),
            };
            return Some(Literal { number: literal.number.map(negate), ..literal });
        }
        if let Some(value) = character(spelling).or(spelling.parse::<bool>().ok().map(u32::from)) {
            return whole(value.into(), "");
        }
        if let Some((value, suffix)) = hex_float(spelling) {
            return float(Some(Number::Real(value)), suffix);
        }
        if let Some(digits) = narrow_float(spelling) {
            return float(real(digits), &spelling[digits.len()..]);
        }
        if let Some((digits, _)) = spelling.split_once("#INF") {
            let suffix = &spelling[digits.len()..];
            return float(real(digits), suffix).filter(|_| suffix.len() <= "#INFf".len());
        }
        let (radix, body) = match spelling.get(..2) {
            Some("0x" | "0X") => (16, &spelling[2..]),
            Some("0b" | "0B") => (2, &spelling[2..]),
            _ => (10, spelling),
        };
        let suffixes = if radix == 10 { "uUlLsSzZfFhH" } else { "uUlLsSzZ" };
        let (digits, suffix) = body.split_at(body.trim_end_matches(|c| suffixes.contains(c)).len());
        // No suffix is longer, so more letters are a word.
        if suffix.len() > 3 || radix == 10 && digits.starts_with(char::is_alphabetic) {
            return None;
        }
        if radix == 10 && spelling.contains(['.', 'e', 'E', 'f', 'F', 'h', 'H']) {
            return float(real(digits), suffix).filter(|_| digits.parse::<f64>().is_ok());
        }
        let is_octal = radix == 10 && digits.starts_with('0') && !digits.contains(['8', '9']);
        whole(i128::from_str_radix(digits, if is_octal { 8 } else { radix }).ok()?, suffix)
    }
}

/// The code of a literal such as `'Q'` or `'\n'`.
pub(super) fn character(spelling: &str) -> Option<u32> {
    let inside = spelling.strip_prefix('\'')?.strip_suffix('\'')?;
    let only = |text: &str| text.parse::<char>().ok().map(u32::from);
    match inside.strip_prefix('\\') {
        None => only(inside),
        Some("n") => only("\n"),
        Some("r") => only("\r"),
        Some("t") => only("\t"),
        Some(escape) => match escape.strip_prefix('x') {
            Some(hex) => u32::from_str_radix(hex, 16).ok(),
            None => u32::from_str_radix(escape, 8).ok().or(only(escape)),
        },
    }
}

pub(super) fn respell(old: &str, new: Number) -> String {
    match (Literal::read(old), new) {
        _ if old.parse::<bool>().is_ok() => (new.value() != 0.0).to_string(),
        (Some(Literal { is_float: false, suffix, .. }), Number::Whole(whole)) => {
            format!("{whole}{suffix}")
        }
        (old, _) => {
            let suffix = old.map_or("", |old| old.suffix).trim_start_matches("#INF");
            format!("{:?}{suffix}", new.value())
        }
    }
}

/// The runs of tokens that may hold a table: the code, and what follows each macro's name.
fn runs<'s>(source: &'s Source) -> impl Iterator<Item = &'s [Item<'s>]> {
    [&source.code[..]].into_iter().chain(source.macros().map(|it| it.operands()))
}

/// The lengths that an array may have which one of the shader's lists fills.
pub(super) fn lengths(source: &Source) -> HashSet<u128> {
    let mut lengths = HashSet::new();
    for run in runs(source) {
        let mut commas = vec![0];
        for (at, item) in run.iter().enumerate() {
            match (item.text, commas.last_mut()) {
                ("(" | "{", _) => commas.push(0),
                (",", Some(count)) => *count += 1,
                (")" | "}", _) => {
                    let ends_in_comma = at > 0 && run[at - 1].text == ",";
                    let items = commas.pop().unwrap_or(0) + usize::from(!ends_in_comma);
                    let fitting = (1..=LARGEST_ELEMENT).filter(|size| items % size == 0);
                    lengths.extend(fitting.map(|size| (items / size) as u128));
                }
                _ => {}
            }
        }
    }
    lengths
}

/// Where a literal stands, as far as that decides which list it belongs to.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Position {
    Operand,
    /// Divisors are listed apart, since their stand-ins must not be 0.
    Divisor,
    InBrackets,
    /// A label, an enumerator, a layout, a limit or a template's argument, which the compiler checks.
    Checked,
}

/// A literal with its sign.
struct Entry {
    span: Span,
    value: Option<Number>,
    position: Position,
    /// A hash of the tokens since the literal before.
    shape: u64,
    /// Whether a `;` is among those tokens.
    starts_statement: bool,
}

/// The literals of each statement, and those that differ between statements of one shape.
pub(super) fn lists(source: &Source) -> Vec<Vec<Span>> {
    let mut lists = Vec::new();
    for entries in runs(source).map(entries) {
        for statement in entries.chunk_by(|_, next| !next.starts_statement) {
            lists.extend([Position::Operand, Position::Divisor].map(|position| {
                let own = statement.iter().filter(|entry| entry.position == position);
                own.map(|entry| entry.span.clone()).collect()
            }));
        }
        let mut rest = &entries[..];
        while !rest.is_empty() {
            let found = (1..SHORTEST_TABLE).find_map(|width| Some((rows(rest, width)?, width)));
            lists.extend(found.into_iter().flat_map(|(rows, width)| columns(rows, width)));
            rest = &rest[found.map_or(1, |(rows, _)| rows.len())..];
        }
    }
    lists.retain(|list: &Vec<Span>| list.len() >= SHORTEST_TABLE);
    lists
}

/// The rows of `width` literals that `entries` start with, if there are enough of one shape.
fn rows(entries: &[Entry], width: usize) -> Option<&[Entry]> {
    let second = entries.get(1..=width)?;
    second.iter().find(|entry| entry.starts_statement)?;
    // Anything may come before the first literal.
    let pairs = entries[1..].iter().zip(&entries[1 + width..]);
    let length = 1 + width + pairs.take_while(|(above, entry)| above.shape == entry.shape).count();
    (length / width >= FEWEST_ROWS).then(|| &entries[..length])
}

/// The literals of rows, without the columns that stay the same or only count.
fn columns(rows: &[Entry], width: usize) -> [Vec<Span>; 2] {
    let varies = |column: usize| {
        let values = rows[column..].iter().step_by(width);
        let values: Vec<f64> = values.map(|it| it.value.map_or(f64::NAN, Number::value)).collect();
        values.windows(3).any(|it| it[1] - it[0] != it[2] - it[1])
    };
    let varying: Vec<bool> = (0..width).map(varies).collect();
    [&[Position::Operand, Position::InBrackets][..], &[Position::Divisor]].map(|positions| {
        let own = rows.iter().zip(varying.iter().cycle());
        let own = own.filter(|(entry, varies)| **varies && positions.contains(&entry.position));
        own.map(|(entry, _)| entry.span.clone()).collect()
    })
}

fn entries(run: &[Item]) -> Vec<Entry> {
    let text = |at: usize| run.get(at).map_or("", |item| item.text);
    let (mut entries, mut open, mut since) = (Vec::new(), Vec::new(), 0);
    for (at, item) in run.iter().enumerate() {
        let (before, outer) = (text(at.wrapping_sub(1)), open.last().copied());
        let is_settings = ["layout", "register", "packoffset"].contains(&before);
        let is_enum = || {
            let head = run[..at].iter().rev().take_while(|it| !matches!(it.text, ";" | "{" | "}"));
            head.into_iter().any(|it| it.text == "enum")
        };
        match item.text {
            "[" if before == "[" => open.push(Position::Checked),
            "[" => open
                .push(outer.filter(|it| *it != Position::Operand).unwrap_or(Position::InBrackets)),
            "(" if is_settings
                || outer == Some(Position::InBrackets) && text(at.wrapping_sub(2)) == "[" =>
            {
                open.push(Position::Checked);
            }
            "{" if is_enum() => open.push(Position::Checked),
            "(" | "{" => open.push(outer.unwrap_or(Position::Operand)),
            ")" | "]" | "}" => drop(open.pop()),
            _ => {}
        }
        let Some(literal) = Literal::read(item.text) else { continue };
        let is_negative =
            before == "-" && at.checked_sub(2).is_none_or(|at| !ends_operand(&run[at]));
        let start = at - usize::from(is_negative);
        let span = run[start].span.start..item.span.end;
        let closes_template = text(at + 1) == ">" && text(at + 2) != ">"
            || text(at + 1) == "," && text(at + 3) == ">";
        let position = match (text(start.wrapping_sub(1)), outer) {
            ("case", _) | (_, Some(Position::Checked)) => Position::Checked,
            _ if closes_template
                || at > 0 && run[at - 1].is_word() && ends_operand(&run[at - 1]) =>
            {
                Position::Checked
            }
            ("/" | "%", _) => Position::Divisor,
            _ => outer.unwrap_or(Position::Operand),
        };
        let between: Vec<&str> = run[since..start].iter().map(|item| item.text).collect();
        let (shape, starts_statement) = (fingerprint(&between), between.contains(&";"));
        entries.push(Entry { span, value: literal.number, position, shape, starts_statement });
        since = at + 1;
    }
    entries
}

fn ends_operand(item: &Item) -> bool {
    match item.kind {
        TokenKind::Punctuation => matches!(item.text, ")" | "]"),
        _ => !matches!(item.text, "return" | "case"),
    }
}

/// The offsets of fields, where one is not plain. Lower ones would make the fields overlap, so each
/// `packoffset` goes, and any other offset moves up to a power of two.
pub(super) fn offsets(source: &Source) -> Vec<Secret> {
    let (mut packings, mut has_telling_packing, mut offsets) = (Vec::new(), false, Vec::new());
    for run in runs(source) {
        for (at, item) in run.iter().enumerate().skip(1) {
            let number = |text| Literal::read(text)?.number;
            match (run[at - 1].text, item.text, &run[at + 1..]) {
                (":", "packoffset", rest @ [_, register, ..]) => {
                    let Some(end) = rest.iter().take(5).find(|it| it.text == ")") else { continue };
                    let digits = register.text.trim_start_matches(['c', 'C']);
                    has_telling_packing |= number(digits).is_some_and(|it| !it.is_plain());
                    let start = source.text[..run[at - 1].span.start].trim_end_matches(' ').len();
                    packings.push(Patch::delete(start..end.span.end));
                }
                (before, "offset", [sign, value, ..])
                    if matches!((before, sign.text), ("::", "(") | ("(" | ",", "=")) =>
                {
                    if let Some(Number::Whole(offset)) = number(value.text) {
                        offsets.push((offset, value.span.clone()));
                    }
                }
                _ => {}
            }
        }
    }
    let secret = |value: &str, way| Secret::Constant { value: value.into(), ways: vec![way] };
    let packing = has_telling_packing.then(|| secret("packoffset", packings));
    packing.into_iter().chain(spread(offsets).map(|way| secret("offset", way))).collect()
}

/// Patches that make offsets plain and bring none nearer to another. `None` if there is nothing to
/// do, or no room.
fn spread(mut offsets: Vec<(i128, Span)>) -> Option<Vec<Patch>> {
    offsets.sort_by_key(|(offset, _)| *offset);
    let (mut patches, mut shift) = (Vec::new(), 0);
    for (old, span) in offsets {
        if !Number::Whole(old + shift).is_plain() || shift > 0 {
            let new = u32::try_from(old + shift).ok()?.checked_next_power_of_two()?;
            shift = i128::from(new) - old;
            patches.push(Patch::replace(span, new.to_string()));
        }
    }
    (!patches.is_empty()).then_some(patches)
}
