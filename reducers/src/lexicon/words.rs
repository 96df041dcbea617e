//! What the audit can tell from a word's spelling alone.

use super::{numbers, public};

/// Whether a word is a small number, or up to three with dots between.
pub(crate) fn is_version(word: &str) -> bool {
    word.split('.').count() <= 3 && word.split('.').all(is_harmless_number)
}

/// The prefixes of the renamer's names, repeated here so that the audit trusts no other code.
const GENERATED: &str = "f S T m p v g buf ns D bb inc str n j k o";
/// A whole number of more digits could be a serial number, a date or a key.
const MOST_DIGITS: usize = 5;
/// A word with more parts of one letter, such as the `v4` and `f32` of `v4f32`, could be a key.
const MOST_LETTER_PARTS: usize = 3;

/// Whether a character is not ASCII punctuation, white space, or a diagnostic's quote or line.
pub(crate) fn is_word_character(c: char) -> bool {
    match c {
        '\u{2018}'..='\u{201f}' | '\u{2500}'..='\u{257f}' => false,
        _ => c.is_ascii_alphanumeric() || c == '_' || !(c.is_ascii() || c.is_whitespace()),
    }
}

/// The words of a text in any script, with their offsets.
pub(crate) fn words(text: &str) -> impl Iterator<Item = (usize, &str)> {
    pieces(text, is_word_character)
}

/// The runs of characters that pass `test`, with their offsets.
pub(crate) fn pieces(text: &str, test: fn(char) -> bool) -> impl Iterator<Item = (usize, &str)> {
    text.split(move |c| !test(c))
        .filter(|piece| !piece.is_empty())
        .map(|piece| (piece.as_ptr().addr() - text.as_ptr().addr(), piece))
}

/// Whether a word has the shape of a new name: one letter, a prefix and a number with any padding
/// of `x`, or a semantic counted in letters.
pub(crate) fn looks_generated(word: &str) -> bool {
    if let Some(count) = without_digits(word).trim_end_matches('x').strip_prefix("SEM") {
        return count.len() <= 3 && count.bytes().all(|byte| byte.is_ascii_uppercase());
    }
    let unpadded = word.trim_end_matches('x');
    let prefix = without_digits(unpadded);
    let is_numbered = prefix.len() < unpadded.len() && GENERATED.split(' ').any(|it| it == prefix);
    is_numbered || word.len() == 1 && word.as_bytes()[0].is_ascii_alphabetic()
}

/// Whether a word stands in for a text whose length matters.
pub(crate) fn is_filler(word: &str) -> bool {
    word.bytes().all(|byte| byte == b'x')
}

pub(crate) fn without_digits(word: &str) -> &str {
    word.trim_end_matches(|c: char| c.is_ascii_digit())
}

/// Whether a word is a whole number that identifies nothing, such as a line's number or a mask.
pub(crate) fn is_harmless_number(word: &str) -> bool {
    !word.is_empty()
        && word.bytes().all(|byte| byte.is_ascii_digit())
        && (word.trim_matches('0').len() <= MOST_DIGITS || numbers::is_plain(word))
}

/// An identifier's parts: `SPIRVEmitOp2_impl` has `SPIRV`, `Emit`, `Op2` and `impl`.
pub(crate) fn parts(word: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    for piece in word.split('_').filter(|piece| !piece.is_empty()) {
        let (bytes, mut start) = (piece.as_bytes(), 0);
        for at in 1..bytes.len() {
            let (before, here) = (bytes[at - 1], bytes[at]);
            let ends_capitals = bytes.get(at + 1).is_some_and(u8::is_ascii_lowercase);
            if here.is_ascii_uppercase() && (!before.is_ascii_uppercase() || ends_capitals)
                || here.is_ascii_lowercase() && before.is_ascii_digit()
            {
                parts.push(&piece[std::mem::replace(&mut start, at)..at]);
            }
        }
        parts.push(&piece[start..]);
    }
    parts
}

/// Whether an identifier is made of compilers' words alone, as `remapEntryPointIO` is. This is for
/// names that a compiler's authors chose, which are too many to list and change with each release.
pub(crate) fn is_made_of_public_words(word: &str) -> bool {
    let parts = parts(word);
    let is_letter = |part: &str| {
        let letters = without_digits(part).len();
        letters == 1 && part.is_ascii() && part.len() <= 1 + MOST_DIGITS
    };
    let is_listed = |part: &str| public::is_word(part) || public::is_llvm_name(part);
    let is_public = |part: &str| {
        let stem = without_digits(part);
        // `DXILCBuffer` splits into `DXILC` and `Buffer`.
        let acronym = part.strip_suffix(|c: char| c.is_ascii_uppercase());
        let stems = [Some(stem).filter(|_| part.len() - stem.len() <= 3), acronym];
        is_listed(part)
            || is_harmless_number(part)
            || parts.len() > 1
                && stems.into_iter().flatten().any(|it| it.len() > 2 && is_listed(it))
    };
    parts.iter().filter(|part| is_letter(part)).count() <= MOST_LETTER_PARTS
        && parts.iter().all(|part| is_letter(part) || is_public(part))
}

/// Whether a name is compound, as in `camelCase` or `snake_case`, and so no accident where it
/// turns up inside another word.
pub(crate) fn is_telling(name: &str) -> bool {
    let bytes = name.as_bytes();
    let has_hump =
        bytes.windows(2).any(|it| it[0].is_ascii_lowercase() && it[1].is_ascii_uppercase());
    bytes.len() > 5 && (has_hump || bytes[1..bytes.len() - 1].contains(&b'_'))
}
