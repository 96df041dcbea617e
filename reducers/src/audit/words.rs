//! What the audit can tell from a word's spelling alone.

use std::collections::HashSet;
use std::sync::LazyLock;

/// The runs of letters, digits and underscores in any script, with their offsets.
pub(super) fn words(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| !word.is_empty())
        .map(|word| (word.as_ptr() as usize - text.as_ptr() as usize, word))
}

/// Whether a word has too little room to carry a meaning: one letter, or up to three letters and a
/// number with any padding of `x`, or a semantic counted in letters.
pub(super) fn looks_generated(word: &str) -> bool {
    let unpadded = word.trim_end_matches(|c: char| c.is_ascii_digit()).trim_end_matches('x');
    if let Some(count) = unpadded.strip_prefix("SEM") {
        return count.len() <= 3 && count.bytes().all(|byte| byte.is_ascii_uppercase());
    }
    let unpadded = word.trim_end_matches('x');
    let prefix = unpadded.trim_end_matches(|c: char| c.is_ascii_digit());
    let is_numbered = prefix.len() < unpadded.len() && (1..=3).contains(&prefix.len());
    prefix.bytes().all(|byte| byte.is_ascii_alphabetic()) && (is_numbered || word.len() == 1)
}

/// Whether a name is compound, as in `camelCase` or `snake_case`, and so no accident where it
/// turns up inside another word.
pub(super) fn is_telling(name: &str) -> bool {
    let bytes = name.as_bytes();
    let has_hump =
        bytes.windows(2).any(|it| it[0].is_ascii_lowercase() && it[1].is_ascii_uppercase());
    bytes.len() > 5 && (has_hump || bytes[1..bytes.len() - 1].contains(&b'_'))
}

/// Whether a literal has enough significant digits to be recognised, and is no mere bit mask.
pub(super) fn is_distinctive(number: &str) -> bool {
    let number = number.trim_start_matches('-').to_ascii_lowercase();
    let digits = number.trim_end_matches(['u', 'l']);
    let whole = match digits.strip_prefix("0x") {
        Some(hex) => u128::from_str_radix(hex, 16).ok(),
        None => digits.parse().ok(),
    };
    match whole {
        Some(whole) => whole > 16 && !whole.is_power_of_two() && whole & whole.wrapping_add(1) != 0,
        None => {
            let value = digits.trim_end_matches(['f', 'h']).parse::<f64>();
            !value.is_ok_and(|value| value <= 16.0 && (value * 4.0).fract() == 0.0)
        }
    }
}

/// Whether compilers' logs, their flags or a bug report use the word in the ordinary course of
/// things. The list holds no compound word, and nothing from the vocabulary of graphics.
pub(super) fn is_ordinary(word: &str) -> bool {
    static WORDS: LazyLock<HashSet<&str>> =
        LazyLock::new(|| include_str!("ordinary.txt").split_whitespace().collect());
    !is_telling(word) && WORDS.contains(word.to_ascii_lowercase().as_str())
}
