//! A module's literal numbers: their spellings, the codes among them, and the lists that they form.

use std::collections::HashSet;

use super::lex::TokenKind;
use super::module::{Class, Module};
use super::syntax::{Statement, Token};
use crate::edit::Span;
use crate::lexicon::numbers::Number;
use crate::spirv;

/// DXIL numbers its operations from 0, and the experimental ones from the sign bit.
const MOST_OPERATIONS: u32 = 1024;
/// The kinds of DXIL resource up to this one have an element's type where others have a size.
const LAST_TYPED_KIND: u32 = 10;

pub(super) fn read(spelling: &str) -> Option<Number> {
    if spelling == "-inf" {
        return Some(Number::Real(f64::NEG_INFINITY));
    }
    let Some((prefix, hex)) = spelling.split_once("0x") else { return Number::decimal(spelling) };
    let (format, digits) = hex.split_at(hex.len() - hex.trim_start_matches(['H', 'R']).len());
    let bits = u64::from_str_radix(digits, 16).ok()?;
    // From LLVM 23, `f0x` comes before the bits of any type.
    let (value, fraction_bits) = match (prefix, format, digits.len()) {
        (_, "H", _) | ("f", _, 4) => (spirv::from_half(bits.try_into().ok()?), 10),
        (_, "R", _) => (f32::from_bits(u32::try_from(bits).ok()? << 16).into(), 7),
        ("f", _, 8) => (f32::from_bits(bits as u32).into(), 23),
        _ => (f64::from_bits(bits), 52),
    };
    // A NaN may carry any bits.
    let has_payload = value.is_nan() && bits & ((1 << (fraction_bits - 1)) - 1) != 0;
    (!has_payload).then_some(Number::Real(value))
}

pub(super) fn respell(old: &str, new: Number) -> String {
    match (old.contains(['.', 'x', 'n']), new) {
        (false, Number::Whole(whole)) => whole.to_string(),
        _ if new.value() == 0.0 || (0.25..1e9).contains(&new.value().abs()) => {
            format!("{:?}", new.value())
        }
        // LLVM takes a decimal only if it is exact.
        _ => format!("0x{:016X}", new.value().to_bits()),
    }
}

/// Whether a number is a code of DXIL's or SPIR-V's, and so no choice of the author's. `before`
/// gives the token that stands so many before it.
pub(super) fn is_code<'t>(number: &str, before: impl Fn(usize) -> &'t str, is_dxil: bool) -> bool {
    let bits = |text: &str| text.parse::<i64>().ok().map(|value| value as u32);
    let Some(value) = bits(number) else { return false };
    let is_properties = |at: usize| before(at) == "%dx.types.ResourceProperties";
    let callee = before(3).trim_start_matches(['@', '"']);
    match [before(4), before(3), before(2), before(1)] {
        [_, _, "(", "i32"] if callee.starts_with("dx.op.") || callee.starts_with("dx.hl.") => {
            value & (u32::MAX >> 1) < MOST_OPERATIONS
        }
        [_, _, "{", "i32"] if is_properties(3) => value <= u16::MAX.into(),
        [_, kind, ",", "i32"] if is_properties(6) => {
            bits(kind).is_some_and(|kind| kind & 0xff <= LAST_TYPED_KIND) && value >> 24 == 0
        }
        // The flags of the features that a DXIL shader uses.
        ["i32", "0", ",", "i64"] => is_dxil && before(5) == "{" && before(6) == "!",
        // SPIR-V's decoration `BuiltIn`.
        ["i32", "11", ",", "i32"] => before(5) == "{" && before(6) == "!" && spirv::is_code(value),
        _ => false,
    }
}

/// The number of bytes that a string's contents stand for.
pub(super) fn byte_length(body: &str) -> usize {
    let escapes = body.matches("\\\\").count() + 2 * body.replace("\\\\", "").matches('\\').count();
    body.len().saturating_sub(escapes)
}

/// The lengths of constants' lists and strings, and the indices of structs' members.
pub(super) fn lengths(module: &Module) -> HashSet<u128> {
    let lengths = |token: Token| {
        let items = || token.group().inside().items().len() as u128;
        match token.text() {
            "{" if token.statement().class() == Class::Type => 0..items(),
            "[" | "<" => items()..items() + 1,
            text if text.starts_with("c\"") => {
                let length = byte_length(token.name()) as u128;
                length..length + 1
            }
            _ => 0..0,
        }
    };
    module.all().tokens().flat_map(lengths).collect()
}

/// The literals of each aggregate, and those that a block stores or inserts one by one.
pub(super) fn lists(module: &Module) -> Vec<Vec<Span>> {
    let mut lists: Vec<Vec<Span>> = Vec::new();
    let mut stored: Vec<(Option<Statement>, Span)> = Vec::new();
    for statement in module.of(Class::Global).chain(module.of(Class::Instruction)) {
        let opcode = statement.body().word();
        // The numbers in these lists choose a block or a lane.
        if matches!(opcode, "switch" | "shufflevector") {
            continue;
        }
        let aggregates = statement.run().groups().filter(|it| matches!(it.word(), "[" | "<" | "{"));
        let literals = aggregates.flat_map(|it| it.tokens()).filter(|token| is_value(*token));
        lists.push(literals.map(Token::span).collect());
        let position = match opcode {
            "store" => 0,
            "insertelement" | "insertvalue" => 1,
            _ => continue,
        };
        let operand = statement.body().items().get(position).and_then(|item| item.last());
        let literal = operand.filter(|token| token.kind() == TokenKind::Number);
        stored.extend(literal.map(|token| (statement.block(), token.span())));
    }
    let blocks = stored.chunk_by(|a, b| a.0 == b.0);
    lists.extend(blocks.map(|block| block.iter().map(|(_, span)| span.clone()).collect()));
    lists
}

/// Whether a token is a literal, and no part of a type.
fn is_value(token: Token) -> bool {
    token.kind() == TokenKind::Number
        && token.next().is_none_or(|next| !matches!(next.text(), "x" | ")"))
}
