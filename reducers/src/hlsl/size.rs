//! How large a piece of a shader is.

use super::Dialect;
use super::lexer::{self, TokenKind};
use crate::language::Size;

/// Each character of an operator counts, so `+=` is larger than `=`.
pub(super) fn of(text: &str, dialect: Dialect) -> Size {
    let mut size = Size::default();
    for token in lexer::tokens_in(text.as_bytes(), dialect) {
        let (tokens, weight) = match token.kind {
            TokenKind::Directive => {
                let inside = of(
                    token.text.trim_start_matches(|c: char| c == '#' || c.is_whitespace()),
                    dialect,
                );
                (inside.tokens + 1, inside.weight)
            }
            TokenKind::Punctuation => (token.text.len(), 0),
            TokenKind::Number if token.text.starts_with('.') => (2, 2),
            TokenKind::Number => (1, if token.text.len() == 1 { 0 } else { 2 }),
            TokenKind::Word => (1, weight_of(token.text, dialect)),
            TokenKind::String | TokenKind::Other => (1, 1),
        };
        size = Size { tokens: size.tokens + tokens, weight: size.weight + weight };
    }
    size
}

fn weight_of(word: &str, dialect: Dialect) -> usize {
    match dialect.numeric_type(word) {
        Some((scalar, rows, columns)) => {
            let is_plain = matches!(scalar, "int" | "uint" | "float");
            usize::from(rows.max(1) * columns.max(1)) + usize::from(!is_plain)
        }
        None if dialect.is_object_type(word) => 20 + word.len(),
        None => 5 + dialect.swizzle_length(word).map_or(0, |length| usize::from(length) - 1),
    }
}
