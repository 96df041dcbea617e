//! LLVM IR as the audit reads it: token by token, without the parser.

use std::collections::HashSet;

use super::lex::{self, TokenKind};
use super::module::Module;
use super::{Llvm, numbers, reserved};
use crate::edit::Span;
use crate::hlsl::Hlsl;
use crate::language::Hints;
use crate::lexicon::numbers::Number;
use crate::lexicon::words::{is_harmless_number, is_made_of_public_words, looks_generated, pieces};
use crate::lexicon::{Lexicon, Term, TermKind, public};

impl Lexicon for Llvm {
    fn terms(&self, text: &str) -> Vec<Term> {
        let tokens: Vec<(TokenKind, Span)> = lex::tokens(text).collect();
        let spelling = |at: usize| tokens.get(at).map_or("", |it| &text[it.1.clone()]);
        let (mut terms, is_dxil) = (Vec::new(), text.contains("!dx.entryPoints"));
        for (at, (kind, whole)) in tokens.iter().enumerate() {
            let inner = lex::inner(text, *kind, whole.clone());
            let name = &text[inner.clone()];
            let all = |kind| vec![Term { span: 0..name.len(), kind }];
            let parts = match kind {
                TokenKind::Comment => {
                    terms.push(Term { span: whole.clone(), kind: TermKind::Text });
                    continue;
                }
                TokenKind::Punctuation => Vec::new(),
                TokenKind::Number
                    if numbers::is_code(name, |back| spelling(at.wrapping_sub(back)), is_dxil) =>
                {
                    Vec::new()
                }
                TokenKind::Number if is_number(name) => all(TermKind::Number),
                TokenKind::Word if is_keyword(name) => Vec::new(),
                TokenKind::Text => string(name, spelling(at.wrapping_sub(2))),
                TokenKind::Number | TokenKind::Word => all(TermKind::Word),
                _ if is_harmless_number(name) => Vec::new(),
                _ if lex::is_numbered(name) => all(TermKind::Number),
                TokenKind::MetaName | TokenKind::Node | TokenKind::Group => all(TermKind::Word),
                TokenKind::Global | TokenKind::Local | TokenKind::Label | TokenKind::Comdat => {
                    symbol(name)
                }
            };
            // What is not singled out of a token is the grammar's. A sigil is not counted as a term.
            let mut done = whole.start;
            for Term { span, kind } in parts {
                let span = inner.start + span.start..inner.start + span.end;
                let is_sigil = done == whole.start && span.start == whole.start + 1;
                terms.extend(fixed(done..span.start).filter(|_| !is_sigil));
                done = span.end;
                terms.push(Term { span, kind });
            }
            terms.extend(fixed(done..whole.end));
        }
        terms
    }

    fn is_public(&self, word: &str) -> bool {
        word.is_empty()
            || reserved::is_compilers_string(word)
            || Hlsl::new(Hints::default()).is_public(word)
    }

    fn number(&self, spelling: &str) -> Option<Number> {
        numbers::read(spelling)
    }

    fn lists(&self, text: &str) -> Vec<Vec<Span>> {
        numbers::lists(&Module::parse(text))
    }

    fn lengths(&self, text: &str) -> HashSet<u128> {
        numbers::lengths(&Module::parse(text))
    }
}

/// Each run of digits in `text` from the offset `start` on.
fn digits(text: &str, start: usize) -> impl Iterator<Item = Term> {
    pieces(&text[start..], |c| c.is_ascii_digit()).map(move |(at, digits)| Term {
        span: start + at..start + at + digits.len(),
        kind: TermKind::Number,
    })
}

fn fixed(span: Span) -> Option<Term> {
    (!span.is_empty()).then_some(Term { span, kind: TermKind::Fixed })
}

/// Whether a bare word may be a keyword. It is never the author's, and each release adds some.
fn is_keyword(word: &str) -> bool {
    word == "..."
        || public::is_llvm_name(word)
        || reserved::is_type_word(word)
        || is_made_of_public_words(word)
}

fn is_number(word: &str) -> bool {
    match word.strip_prefix("0x").or(word.strip_prefix("f0x")) {
        Some(hex) => {
            let digits = hex.strip_prefix(['H', 'K', 'L', 'M', 'R']).unwrap_or(hex);
            digits.bytes().all(|byte| byte.is_ascii_hexdigit())
        }
        None => word.parse::<f64>().is_ok(),
    }
}

/// The parts of a string that need a look. `key` is the token before its `=` or its comma.
fn string(text: &str, key: &str) -> Vec<Term> {
    // Such as the "8,8,1" of a work group's size.
    if text.split(',').all(lex::is_numbered) {
        return digits(text, 0).collect();
    }
    let is_public = match key {
        "triple" => reserved::is_triple(text),
        "datalayout" => reserved::is_data_layout(text),
        _ if key.starts_with('"') && reserved::is_constraints(text) => true,
        _ => reserved::is_compilers_string(text),
    };
    let term = |span: Span| {
        // An escaped letter is no letter to `Text`, so the word is taken whole.
        let kind = if text[span.clone()].contains('\\') { TermKind::Word } else { TermKind::Text };
        Term { span, kind }
    };
    reserved::words(text).filter(|_| !is_public).map(term).collect()
}

/// The parts of a value's or a type's name that its author chose.
fn symbol(name: &str) -> Vec<Term> {
    let declared = |span| Term { span, kind: TermKind::Declared };
    let words_of = |part: Span| {
        let shifted = move |word: Span| part.start + word.start..part.start + word.end;
        reserved::chosen_words(&name[part.start..part.end]).map(shifted)
    };
    if let Some(parts) = reserved::chosen_parts(name, new_type_length) {
        // An intrinsic's name spells the lengths and the parameters of its types.
        let types = reserved::stem(name).filter(|_| name.starts_with("llvm."));
        let numbers = types.into_iter().flat_map(|stem| digits(name, stem));
        let mut terms: Vec<Term> =
            numbers.filter(|it| !parts.iter().any(|part| part.contains(&it.span.start))).collect();
        terms.extend(parts.into_iter().flat_map(words_of).map(declared));
        terms.sort_by_key(|term| term.span.start);
        return terms;
    }
    let words: Vec<Span> = words_of(0..name.len()).collect();
    let is_new = |word: &Span| looks_generated(&name[word.clone()]);
    match words.iter().all(is_new) {
        true => words.into_iter().map(declared).collect(),
        false => vec![declared(0..name.len())],
    }
}

/// The length of a new type's name at the start of a text. Mangling puts an `s` after the name, and
/// only of a new name is it known which `s` that is.
fn new_type_length(text: &str) -> Option<usize> {
    let digits = text.strip_prefix('S')?;
    let rest = digits.trim_start_matches(|it: char| it.is_ascii_digit());
    let rest = Some(rest.trim_start_matches('x')).filter(|_| rest.len() < digits.len())?;
    rest.starts_with('s').then_some(text.len() - rest.len())
}
