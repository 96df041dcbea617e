//! A shader as the audit reads it. This uses the lexer and the lists of words, but neither the
//! resolver nor anything that finds secrets.

use super::slang;
use crate::edit::Span;
use crate::hlsl::lexer::{self, Token, TokenKind};
use crate::hlsl::vocabulary::builtins::{self, Class};
use crate::hlsl::vocabulary::glsl::narrow_float;
use crate::hlsl::{Dialect, Hlsl, modules};
use crate::lexicon::words::looks_generated;
use crate::lexicon::{Lexicon, Term, TermKind};

impl Lexicon for Hlsl {
    fn terms(&self, text: &str) -> Vec<Term> {
        let mut terms = Vec::new();
        read(text, 0, self.hints.dialect, &mut terms);
        terms
    }

    fn is_public(&self, word: &str) -> bool {
        self.hints.dialect.is_builtin(word)
    }
}

/// Reads a whole shader, or the inside of the directive at `offset`.
fn read(text: &str, offset: usize, dialect: Dialect, terms: &mut Vec<Term>) {
    let tokens: Vec<Token> = lexer::tokens_in(text.as_bytes(), dialect).collect();
    let spelling = |at: usize| tokens.get(at).map_or("", |token| token.text);
    let (is_slang, mut in_assembly) = (dialect == Dialect::Slang, false);
    for (at, token) in tokens.iter().enumerate() {
        let span = offset + token.span().start..offset + token.span().end;
        let before = spelling(at.wrapping_sub(1));
        in_assembly = is_slang && before == "spirv_asm" || in_assembly && token.text != "}";
        let kind = match token.kind {
            TokenKind::Word
                if modules::is_public_name([spelling(at.wrapping_sub(2)), before], token.text) =>
            {
                TermKind::Fixed
            }
            TokenKind::Word
                if in_assembly
                    && !["$", "$$", "%", "&", "."].contains(&before)
                    && slang::is_assembly_word(token.text) =>
            {
                TermKind::Fixed
            }
            TokenKind::Word if is_slang && before == "." && slang::is_tuple_swizzle(token.text) => {
                TermKind::Fixed
            }
            TokenKind::Word
                if is_slang
                    && token.text.strip_suffix(slang::ATTRIBUTE).is_some_and(looks_generated) =>
            {
                let middle = span.end - slang::ATTRIBUTE.len();
                terms.push(Term { span: span.start..middle, kind: TermKind::Declared });
                terms.push(Term { span: middle..span.end, kind: TermKind::Fixed });
                continue;
            }
            TokenKind::Directive if offset == 0 => {
                terms.push(Term { span: span.start..span.start + 1, kind: TermKind::Fixed });
                read(&token.text[1..], span.start + 1, dialect, terms);
                continue;
            }
            TokenKind::String => {
                let prefix = span.start..span.start + usize::from(token.text.starts_with('R'));
                let span = prefix.end..span.end;
                terms.extend(
                    (!prefix.is_empty()).then_some(Term { span: prefix, kind: TermKind::Fixed }),
                );
                terms.extend(string(token.text.trim_start_matches('R'), span));
                continue;
            }
            TokenKind::Word if before != "define" && register_digits(token.text) > 0 => {
                terms.extend(register(token.text, span));
                continue;
            }
            TokenKind::Word => word(dialect, before, token.text, spelling(at + 1)),
            TokenKind::Number
                if before == "version"
                    || offset > 0
                        && matches!(spelling(0), "language" | "lang")
                        && token.text.len() == 4 =>
            {
                TermKind::Fixed
            }
            TokenKind::Number if is_number(token.text) => TermKind::Number,
            TokenKind::Punctuation => TermKind::Fixed,
            TokenKind::Number | TokenKind::Directive | TokenKind::Other => TermKind::Text,
        };
        terms.push(Term { span, kind });
    }
}

fn word(dialect: Dialect, before: &str, word: &str, after: &str) -> TermKind {
    let introducers = ["struct", "class", "interface", "enum", "namespace", "cbuffer", "define"];
    let of_slang = ["var", "let", "func", "typealias", "associatedtype"];
    let ends_a_name = ["(", ";", "=", ",", ":", "[", ")", "{"].contains(&after);
    let surely_declares = introducers.contains(&before)
        || dialect == Dialect::Slang && of_slang.contains(&before) && word != "each"
        || (ends_a_name && dialect.has(before, Class::Type));
    let follows_a_name = before == ">"
        || (before.starts_with(char::is_alphabetic) && !dialect.has(before, Class::Keyword));
    // GLSL declares its built-in variables again to qualify them.
    if dialect.is_fixed(word) || dialect.has(word, Class::GlslVariable) {
        TermKind::Fixed
    } else if surely_declares || (ends_a_name && follows_a_name && !dialect.is_builtin(word)) {
        TermKind::Declared
    } else {
        TermKind::Word
    }
}

/// How many digits a word such as `space31337` has, if they are too many to be a mere count.
fn register_digits(word: &str) -> usize {
    let is_high = |_: &&str| builtins::without_index(word) == word;
    builtins::register_number(word).filter(is_high).map_or(0, str::len)
}

fn register(word: &str, span: Span) -> [Term; 2] {
    let middle = span.end - register_digits(word);
    [
        Term { span: span.start..middle, kind: TermKind::Fixed },
        Term { span: middle..span.end, kind: TermKind::Number },
    ]
}

fn is_number(token: &str) -> bool {
    let token = token.to_ascii_lowercase();
    let digits = token.trim_end_matches(['u', 'l', 's', 'f', 'h', 'x', 'z']);
    let is_hex = token.starts_with("0x") && digits.bytes().skip(2).all(|it| it.is_ascii_hexdigit());
    let is_binary =
        digits.strip_prefix("0b").is_some_and(|bits| u64::from_str_radix(bits, 2).is_ok());
    is_hex
        || is_binary
        || lexer::hex_float(&token).is_some()
        || narrow_float(&token).is_some()
        || digits.parse::<f64>().is_ok()
        || digits.strip_suffix("#in").is_some_and(|it| it.parse::<f64>().is_ok())
}

/// A string's terms: free text, but for a root signature's numbers and `printf`'s conversions.
fn string(token: &str, span: Span) -> Vec<Term> {
    let mut terms = Vec::new();
    let mut start = 0;
    for piece in token.split_inclusive(|c: char| !c.is_alphanumeric() && !"_.".contains(c)) {
        let word = piece.trim_end_matches(|c: char| !c.is_alphanumeric());
        let conversion =
            word.trim_start_matches(|c: char| c.is_ascii_digit() || ".vlh".contains(c));
        let is_conversion = token[..start].ends_with(['%', '-', '+', '#']) && conversion.len() == 1;
        let kind = match word {
            _ if is_conversion => Some(TermKind::Fixed),
            _ if word.starts_with(|c: char| c.is_ascii_digit()) && is_number(word) => {
                Some(TermKind::Number)
            }
            _ => None,
        };
        let at = span.start + start;
        if register_digits(word) > 0 {
            terms.extend(register(word, at..at + word.len()));
        }
        terms.extend(kind.map(|kind| Term { span: at..at + word.len(), kind }));
        start += piece.len();
    }
    if terms.is_empty() { vec![Term { span, kind: TermKind::Text }] } else { terms }
}
