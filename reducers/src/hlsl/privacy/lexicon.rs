//! A shader as the audit reads it. This uses the lexer and the lists of words, but neither the
//! resolver nor anything that finds secrets.

use std::collections::HashSet;

use super::items::Source;
use super::literals::has_plain_digits;
use super::numbers::{self, Literal};
use super::slang;
use crate::edit::Span;
use crate::hlsl::lexer::{self, Token, TokenKind};
use crate::hlsl::vocabulary::builtins::{self, Class};
use crate::hlsl::{Dialect, Hlsl, modules};
use crate::lexicon::numbers::{Number, is_language_version};
use crate::lexicon::words::looks_generated;
use crate::lexicon::{Lexicon, Term, TermKind};
use crate::spirv;

/// A register or a semantic with a lower index is one word. Any other has a number to audit.
const FIRST_COUNTED: u32 = 16;

impl Lexicon for Hlsl {
    fn terms(&self, text: &str) -> Vec<Term> {
        let mut terms = Vec::new();
        read(text, 0, self.hints.dialect, &mut terms);
        terms
    }

    fn is_public(&self, word: &str) -> bool {
        self.hints.dialect.is_builtin(word)
    }

    fn number(&self, spelling: &str) -> Option<Number> {
        Literal::read(spelling)?.number
    }

    fn lists(&self, text: &str) -> Vec<Vec<Span>> {
        numbers::lists(&Source::new(text, self.hints.dialect))
    }

    fn lengths(&self, text: &str) -> HashSet<u128> {
        numbers::lengths(&Source::new(text, self.hints.dialect))
    }
}

/// Reads a whole shader, or the inside of the directive at `offset`.
fn read(text: &str, offset: usize, dialect: Dialect, terms: &mut Vec<Term>) {
    let tokens: Vec<Token> = lexer::tokens_in(text.as_bytes(), dialect).collect();
    let spelling = |at: usize| tokens.get(at).map_or("", |token| token.text);
    let (is_slang, mut in_assembly) = (dialect == Dialect::Slang, false);
    let is_about_versions = offset > 0
        && match spelling(0) {
            "version" | "language" | "lang" => true,
            "if" | "elif" => tokens.iter().any(|token| {
                dialect.is_builtin(token.text)
                    && ["VERSION", "VULKAN", "GL_SPIRV"].iter().any(|it| token.text.contains(it))
            }),
            _ => false,
        };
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
            TokenKind::String if numbers::character(token.text).is_some() => TermKind::Number,
            TokenKind::String => {
                let prefix = span.start..span.start + usize::from(token.text.starts_with('R'));
                let span = prefix.end..span.end;
                terms.extend(
                    (!prefix.is_empty()).then_some(Term { span: prefix, kind: TermKind::Fixed }),
                );
                terms.extend(string(token.text.trim_start_matches('R'), span));
                continue;
            }
            // A new name such as `S20` looks like a register too.
            TokenKind::Word
                if before != "define"
                    && register_digits(token.text) > 0
                    && (!looks_generated(token.text)
                        || spelling(at.wrapping_sub(2)) == "register") =>
            {
                terms.extend(register(token.text, span));
                continue;
            }
            TokenKind::Word if let Some(name) = indexed_semantic(dialect, token.text) => {
                let middle = span.start + name.len();
                let kind = word(dialect, ["", before], name, "");
                terms.push(Term { span: span.start..middle, kind });
                terms.push(Term { span: middle..span.end, kind: TermKind::Number });
                continue;
            }
            TokenKind::Word => {
                word(dialect, [spelling(at.wrapping_sub(2)), before], token.text, spelling(at + 1))
            }
            TokenKind::Number if is_about_versions && is_language_version(token.text) => {
                TermKind::Fixed
            }
            TokenKind::Number
                if takes_spirv_code([spelling(at.wrapping_sub(2)), before])
                    && token.text.parse().is_ok_and(spirv::is_code) =>
            {
                TermKind::Fixed
            }
            TokenKind::Number if Literal::read(token.text).is_some() => TermKind::Number,
            TokenKind::Punctuation => TermKind::Fixed,
            TokenKind::Number | TokenKind::Directive | TokenKind::Other => TermKind::Text,
        };
        terms.push(Term { span, kind });
    }
}

/// Whether a number after these two tokens is an opcode, a capability or the like of inline SPIR-V.
fn takes_spirv_code(before: [&str; 2]) -> bool {
    match before {
        [head, "("] => head.starts_with("ext_") || head.starts_with("spirv_"),
        ["SpirvType" | "SpirvOpaqueType", "<"] | ["id", "="] => true,
        _ => false,
    }
}

fn word(dialect: Dialect, [qualifier, before]: [&str; 2], word: &str, after: &str) -> TermKind {
    let introducers = ["struct", "class", "interface", "enum", "namespace", "cbuffer", "define"];
    let of_slang = ["var", "let", "func", "typealias", "associatedtype"];
    let ends_a_name = ["(", ";", "=", ",", ":", "[", ")", "{"].contains(&after);
    let surely_declares = introducers.contains(&before)
        || dialect == Dialect::Slang && of_slang.contains(&before) && word != "each"
        || (ends_a_name && dialect.has(before, Class::Type));
    let follows_a_name = before == ">"
        || (before.starts_with(char::is_alphabetic) && !dialect.has(before, Class::Keyword));
    // Code for another language, in a branch that is not taken, may use a word such as `Color`.
    let is_out_of_place = dialect.has(word, Class::Semantic)
        && !dialect.is_exact(word)
        && before != ":"
        || dialect.has(word, Class::Qualified) && before == "::" && !dialect.is_builtin(qualifier);
    // GLSL declares its built-in variables again to qualify them.
    if dialect.is_fixed(word) || dialect.has(word, Class::GlslVariable) {
        TermKind::Fixed
    } else if surely_declares
        || is_out_of_place
        || (ends_a_name && follows_a_name && !dialect.is_builtin(word))
    {
        TermKind::Declared
    } else {
        TermKind::Word
    }
}

/// The name of a new semantic or of the language's, if an index follows it that is a number to audit.
fn indexed_semantic(dialect: Dialect, word: &str) -> Option<&str> {
    let name = builtins::without_index(word);
    let index: u32 = word[name.len()..].parse().ok()?;
    let is_semantic = name.starts_with("SEM") && looks_generated(name)
        || [Class::Semantic, Class::SystemValue].iter().any(|&class| dialect.has(word, class));
    (is_semantic && index >= FIRST_COUNTED).then_some(name)
}

/// How many digits a word such as `space31337` has, if they are a number to audit.
fn register_digits(word: &str) -> usize {
    let is_high = |digits: &&str| !digits.parse().is_ok_and(|it: u32| it < FIRST_COUNTED);
    builtins::register_number(word).filter(is_high).map_or(0, str::len)
}

fn register(word: &str, span: Span) -> [Term; 2] {
    let middle = span.end - register_digits(word);
    [
        Term { span: span.start..middle, kind: TermKind::Fixed },
        Term { span: middle..span.end, kind: TermKind::Number },
    ]
}

/// A string's terms: free text, but for a root signature's numbers and `printf`'s conversions.
fn string(string: &str, span: Span) -> Vec<Term> {
    let mut terms = Vec::new();
    for token in lexer::tokens(&string.as_bytes()[1..]) {
        let (start, word) = (1 + token.span().start, token.text);
        let place = span.start + start..span.start + start + word.len();
        let conversion =
            word.trim_start_matches(|c: char| c.is_ascii_digit() || ".vlh".contains(c));
        let is_conversion = string[..start].trim_end_matches(['-', '+', '#']).ends_with('%')
            && conversion.len() == 1
            && has_plain_digits(word);
        match token.kind {
            TokenKind::Word | TokenKind::Number if is_conversion => {
                terms.push(Term { span: place, kind: TermKind::Fixed });
            }
            TokenKind::Number if Literal::read(word).is_some() => {
                terms.push(Term { span: place, kind: TermKind::Number });
            }
            TokenKind::Word if register_digits(word) > 0 && !looks_generated(word) => {
                terms.extend(register(word, place));
            }
            _ => {}
        }
    }
    if terms.is_empty() { vec![Term { span, kind: TermKind::Text }] } else { terms }
}
