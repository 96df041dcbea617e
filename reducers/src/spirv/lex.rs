//! Splits SPIR-V assembly into words, as spirv-as does.

use crate::edit::Span;

/// The words of a text, and its comments, which start with `;`. A string is one word.
pub(super) fn pieces(text: &str) -> impl Iterator<Item = Span> {
    let bytes = text.as_bytes();
    let mut at = 0;
    std::iter::from_fn(move || {
        while bytes.get(at)?.is_ascii_whitespace() {
            at += 1;
        }
        let start = at;
        match bytes[at] {
            b';' => at += bytes[at..].iter().take_while(|byte| !b"\r\n".contains(byte)).count(),
            b'"' => at = end_of_string(bytes, at),
            _ => {
                let in_word = |byte: &&u8| !byte.is_ascii_whitespace() && **byte != b';';
                at += bytes[at..].iter().take_while(in_word).count();
            }
        }
        Some(start..at)
    })
}

/// The words of a text, without its comments.
pub(super) fn words(text: &str) -> impl Iterator<Item = Span> {
    pieces(text).filter(|span| text.as_bytes()[span.start] != b';')
}

fn end_of_string(bytes: &[u8], start: usize) -> usize {
    let mut at = start + 1;
    while let Some(&byte) = bytes.get(at) {
        at += if byte == b'\\' { 2 } else { 1 };
        if byte == b'"' {
            break;
        }
    }
    at.min(bytes.len())
}

/// What stands between a string's quotes, escapes and all.
pub(super) fn string_body(word: &str) -> Option<&str> {
    word.strip_prefix('"')?.strip_suffix('"')
}

/// Whether a word is spelt like an opcode. `OpenCL` is not.
pub(super) fn is_opcode(word: &str) -> bool {
    word.strip_prefix("Op").is_some_and(|rest| rest.starts_with(|it: char| it.is_ascii_uppercase()))
}

/// A decimal or hexadecimal integer.
pub(super) fn integer(word: &str) -> Option<i128> {
    let digits = word.strip_prefix('-').unwrap_or(word);
    let value = match digits.strip_prefix("0x").or(digits.strip_prefix("0X")) {
        Some(hex) => u64::from_str_radix(hex, 16),
        None => digits.parse(),
    };
    value.ok().map(|value| i128::from(value) * if word.starts_with('-') { -1 } else { 1 })
}

/// Any number, hexadecimal floats included.
pub(super) fn number(word: &str) -> Option<f64> {
    let digits = word.strip_prefix('-').unwrap_or(word);
    if !digits.starts_with(|it: char| it.is_ascii_digit() || it == '.') {
        return None;
    }
    let Some(hex) = digits.strip_prefix("0x").or(digits.strip_prefix("0X")) else {
        return word.parse().ok();
    };
    let (mantissa, exponent) = hex.split_once(['p', 'P']).unwrap_or((hex, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let mantissa = u64::from_str_radix(&format!("{whole}{fraction}"), 16).ok()? as f64;
    let value = mantissa / 16f64.powf(fraction.len() as f64)
        * f64::from(exponent.parse::<i16>().ok()?).exp2();
    Some(if word.starts_with('-') { -value } else { value })
}
