//! LLVM IR as the audit reads it: token by token, without the parser.

use std::collections::HashSet;

use super::lex::{self, TokenKind};
use super::module::Module;
use super::{Llvm, numbers, reserved};
use crate::edit::Span;
use crate::hlsl::Hlsl;
use crate::language::Hints;
use crate::lexicon::numbers::Number;
use crate::lexicon::words::{is_made_of_public_words, looks_generated, pieces};
use crate::lexicon::{Lexicon, Term, TermKind, public};

/// A reduced module keeps the ids that it had, so this many pass however small it is.
const FEWEST_IDS: usize = 1024;

impl Lexicon for Llvm {
    fn terms(&self, text: &str) -> Vec<Term> {
        let tokens: Vec<(TokenKind, Span)> = lex::tokens(text).collect();
        let spelling = |at: usize| tokens.get(at).map_or("", |it| &text[it.1.clone()]);
        let (mut terms, is_dxil) = (Vec::new(), text.contains("!dx.entryPoints"));
        // An id that could count the module's values tells nothing. The bound is a power of two, so
        // that the stand-in of a greater id is not below it.
        let ids = tokens.len().max(FEWEST_IDS).next_power_of_two();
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
                TokenKind::Word if is_keyword(name) => spelled_numbers(name, 0).collect(),
                TokenKind::Text => string(name, spelling(at.wrapping_sub(2))),
                TokenKind::Number | TokenKind::Word => all(TermKind::Word),
                _ if lex::is_numbered(name) && name.parse().is_ok_and(|id: usize| id < ids) => {
                    Vec::new()
                }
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

/// Each run of digits in a part of `text`, but for a scalar's width in whole bytes. Compilers choose
/// those, as when they merge three bytes into an `i24`.
fn digits(text: &str, part: Span) -> impl Iterator<Item = Term> {
    let runs = pieces(&text[part.clone()], |c| c.is_ascii_digit());
    let spans = runs.map(move |(at, digits)| part.start + at..part.start + at + digits.len());
    let is_bytes = |span: &Span| {
        text[..span.start].ends_with(['i', 'f'])
            && text[span.clone()].parse::<u8>().is_ok_and(|bits| bits.is_multiple_of(8))
    };
    spans.filter(move |span| !is_bytes(span)).map(|span| Term { span, kind: TermKind::Number })
}

/// The numbers in the compiler's words of a name, from the offset `start` on: the `20` of `v20f32`.
fn spelled_numbers(name: &str, start: usize) -> impl Iterator<Item = Term> {
    let has_some =
        move |it: &Span| it.start >= start && reserved::spells_numbers(&name[it.clone()]);
    reserved::words(name).filter(has_some).flat_map(|word| digits(name, word))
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
        return digits(text, 0..text.len()).collect();
    }
    let is_public = match key {
        "triple" => reserved::is_triple(text),
        "datalayout" => reserved::is_data_layout(text),
        _ if key.starts_with('"') && reserved::is_constraints(text) => true,
        _ if reserved::is_compilers_string(text) => return spelled_numbers(text, 0).collect(),
        _ => false,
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
    let mut terms: Vec<Term>;
    if let Some(parts) = reserved::chosen_parts(name, new_type_length) {
        // An intrinsic's name spells the lengths and the parameters of its types.
        terms = match reserved::stem(name) {
            Some(stem) if name.starts_with("llvm.") => digits(name, stem..name.len()).collect(),
            stem => spelled_numbers(name, stem.unwrap_or(name.len())).collect(),
        };
        let words: Vec<Span> = parts.into_iter().flat_map(words_of).collect();
        terms.retain(|it| !words.iter().any(|word| word.contains(&it.span.start)));
        terms.extend(words.into_iter().map(declared));
    } else if words_of(0..name.len()).all(|word| looks_generated(&name[word])) {
        terms = words_of(0..name.len()).map(declared).chain(spelled_numbers(name, 0)).collect();
    } else {
        terms = vec![declared(0..name.len())];
    }
    terms.sort_by_key(|term| term.span.start);
    terms
}

/// The length of a new type's name at the start of a text. Mangling puts an `s` after the name, and
/// only of a new name is it known which `s` that is.
fn new_type_length(text: &str) -> Option<usize> {
    let digits = text.strip_prefix('S')?;
    let rest = digits.trim_start_matches(|it: char| it.is_ascii_digit());
    let rest = Some(rest.trim_start_matches('x')).filter(|_| rest.len() < digits.len())?;
    rest.starts_with('s').then_some(text.len() - rest.len())
}
