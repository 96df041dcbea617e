//! LLVM IR as the audit reads it: token by token, without the parser.

use super::Llvm;
use super::lex::{self, Kind, is_among};
use crate::audit::{Lexicon, Term, TermKind};
use crate::edit::Span;
use crate::hlsl::Hlsl;
use crate::language::Hints;

/// What compilers put in metadata and attributes.
const PHRASES: [&str; 12] = [
    "omnipotent char",
    "Simple C++ TBAA",
    "Simple C/C++ TBAA",
    "any pointer",
    "Debug Info Version",
    "Dwarf Version",
    "PIC Level",
    "PIE Level",
    "frame-pointer",
    "non-leaf",
    "preserve-sign",
    "ieee",
];
const WORDS: &str = "wchar_size branch_weights uwtable all none true false long short char class struct hostlayout \
    compute pixel vertex geometry hull domain mesh amplification library cs ps vs gs hs ds ms as lib \
    dbg tbaa range nonnull noundef prof fpmath noalias alias.scope tbaa.struct invariant.load nontemporal align \
    dereferenceable annotation srcloc mmra reqd_work_group_size kernel_arg_addr_space kernel_arg_access_qual \
    kernel_arg_type kernel_arg_base_type kernel_arg_type_qual kernel_arg_name i1 i8 i16 i32 i64 f16 f32 f64 ptr";
/// Names under these belong to LLVM and its targets.
const NAMESPACES: [&str; 7] = ["llvm.", "dx.", "hlsl.", "spirv.", "spv.", "opencl.", "__spirv_"];

impl Lexicon for Llvm {
    fn terms(&self, text: &str) -> Vec<Term> {
        let tokens: Vec<(Kind, Span)> = lex::tokens(text).collect();
        let spelling = |at: usize| tokens.get(at).map_or("", |it| &text[it.1.clone()]);
        let mut terms = Vec::new();
        for (at, (kind, whole)) in tokens.iter().enumerate() {
            let span = lex::inner(text, *kind, whole.clone());
            let (name, two_back) = (&text[span.clone()], spelling(at.wrapping_sub(2)));
            let is_key = matches!(spelling(at + 1), "=" | "(")
                && name.bytes().all(|it| {
                    it.is_ascii_lowercase() || it.is_ascii_digit() || b"-._".contains(&it)
                });
            let kind = match kind {
                Kind::Comment => TermKind::Text,
                Kind::Number => TermKind::Number,
                Kind::Word | Kind::Punctuation | Kind::Node | Kind::Group => TermKind::Fixed,
                Kind::Text
                    if is_key || is_among("triple datalayout target syncscope", two_back) =>
                {
                    TermKind::Fixed
                }
                Kind::Text => {
                    // An escape is no part of the word after it.
                    terms.push(Term { span: whole.start..span.start, kind: TermKind::Fixed });
                    let end = span.start + name.trim_end_matches("\\00").len();
                    terms.push(Term { span: span.start..end, kind: TermKind::Text });
                    terms.push(Term { span: end..whole.end, kind: TermKind::Fixed });
                    continue;
                }
                _ if lex::is_numbered(name) => TermKind::Fixed,
                Kind::Global | Kind::Local if NAMESPACES.iter().any(|it| name.starts_with(it)) => {
                    reserved(name, span.start, &mut terms);
                    continue;
                }
                Kind::MetaName => TermKind::Word,
                Kind::Global | Kind::Local | Kind::Label | Kind::Comdat => TermKind::Declared,
            };
            terms.push(Term {
                span: if matches!(kind, TermKind::Declared | TermKind::Word) {
                    span
                } else {
                    whole.clone()
                },
                kind,
            });
        }
        terms
    }

    fn is_public(&self, word: &str) -> bool {
        let hlsl = Hlsl::new(Hints::default());
        let mut parts =
            word.split(|it: char| !it.is_alphanumeric() && it != '_').filter(|it| !it.is_empty());
        PHRASES.contains(&word)
            || is_among(WORDS, word)
            || word.starts_with("DI")
                && word[2..].starts_with(|it: char| it.is_ascii_uppercase())
                && word.contains(|it: char| it.is_ascii_lowercase())
            || NAMESPACES
                .iter()
                .any(|it| word.strip_prefix(it).is_some_and(|rest| !rest.contains(' ')))
            || parts.all(|it| lex::is_numbered(it) || is_among(WORDS, it) || hlsl.is_public(it))
    }
}

/// A name of the compiler's own, which may spell the user's types after its fixed start.
fn reserved(name: &str, start: usize, terms: &mut Vec<Term>) {
    let mut push =
        |span: Span, kind| terms.push(Term { span: start + span.start..start + span.end, kind });
    if name.starts_with("dx.") {
        let stem = name.match_indices('.').nth(2).map_or(name.len(), |(at, _)| at);
        push(0..stem, TermKind::Fixed);
        return push(stem..name.len(), TermKind::Text);
    }
    let mut done = 0;
    while let Some(found) = structure_in(name, done) {
        push(done..found, TermKind::Fixed);
        // Only a generated name is known to end where its digits do.
        let rest = &name[found..];
        let tail =
            rest.strip_prefix('S').map(|it| it.trim_start_matches(|it: char| it.is_ascii_digit()));
        let tail = tail.filter(|it| it.len() + 1 < rest.len()).map(|it| it.trim_start_matches('x'));
        done = name.len()
            - tail.filter(|it| it.is_empty() || it.starts_with(['s', '.'])).map_or(0, str::len);
        push(found..done, TermKind::Text);
    }
    push(done..name.len(), TermKind::Fixed);
}

/// Where the name of the next mangled structure starts.
fn structure_in(name: &str, from: usize) -> Option<usize> {
    let mut marks = name[from..].match_indices("s_").map(|(at, _)| from + at);
    marks
        .find(|&at| {
            at > 0
                && matches!(name.as_bytes()[at - 1], b'0'..=b'9' | b'.' | b'_')
                && !(at == from && from > 0)
        })
        .map(|at| at + 2)
}
