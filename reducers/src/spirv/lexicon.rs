//! SPIR-V assembly as the audit reads it: word by word, without the parser.

use std::collections::{HashMap, HashSet};

use super::binary::field_of;
use super::module::Module;
use super::{Spirv, grammar, lex, numbers};
use crate::edit::Span;
use crate::lexicon::numbers::{Number, is_plain};
use crate::lexicon::{Lexicon, Term, TermKind, public};

impl Lexicon for Spirv {
    fn terms(&self, text: &str) -> Vec<Term> {
        let (mut opcode, mut keywords) = ("", HashMap::new());
        let (mut terms, module) = (Vec::new(), Module::parse(text));
        let spacings = numbers::spacings(&module).into_iter();
        let tight = spacings.filter(|(word, most)| numbers::value(*word) <= *most);
        let tight: HashSet<usize> = tight.map(|(word, _)| word.span().start).collect();
        let ids = lex::words(text).filter_map(|it| lex::integer(text[it].strip_prefix('%')?));
        let last_id = ids.max().unwrap_or(0) + module.insts().count() as i128;
        for mut span in lex::pieces(text) {
            let word = &text[span.clone()];
            let kind = match word.as_bytes()[0] {
                b';' if field_of(word).is_some() => TermKind::Fixed,
                b';' => TermKind::Text,
                b'%' if lex::integer(word[1..].trim_start_matches("new.")).is_some() => {
                    TermKind::Fixed
                }
                b'%' => {
                    span.start += 1;
                    TermKind::Declared
                }
                b'"' if matches!(opcode, "OpName" | "OpMemberName" | "OpEntryPoint")
                    && lex::string_body(word).is_some() =>
                {
                    span = span.start + 1..span.end - 1;
                    TermKind::Declared
                }
                b'"' => TermKind::Text,
                b'!' if is_letters(&word[1..]) => TermKind::Word,
                b'=' if word == "=" => TermKind::Fixed,
                // A raw word is an opcode at the start of a line, and elsewhere may be an id.
                b'!' if let Some(value) = lex::integer(&word[1..]) => {
                    let before = text[..span.start].trim_end_matches(' ');
                    if value <= last_id || before.is_empty() || before.ends_with('\n') {
                        TermKind::Fixed
                    } else {
                        span.start += 1;
                        TermKind::Number
                    }
                }
                _ if tight.contains(&span.start) => TermKind::Fixed,
                // A language's version, and the number of an extended instruction.
                _ if matches!(opcode, "OpSource" | "OpExtInst")
                    && word.len() <= 3
                    && lex::integer(word).is_some() =>
                {
                    TermKind::Fixed
                }
                _ if lex::number(word).is_some() => TermKind::Number,
                _ if *keywords
                    .entry(word)
                    .or_insert_with(|| word.split('|').all(grammar::is_keyword)) =>
                {
                    TermKind::Fixed
                }
                _ => TermKind::Word,
            };
            opcode = if lex::is_opcode(word) { word } else { opcode };
            terms.push(Term { span, kind });
        }
        terms
    }

    fn is_public(&self, word: &str) -> bool {
        matches!(word, "" | "NonSemantic")
            || is_set(word)
            || public::is_spirv_extension(word)
            || grammar::is_keyword(word)
            || is_builtin_name(word)
    }

    fn number(&self, spelling: &str) -> Option<Number> {
        match (lex::integer(spelling), spelling.contains(['x', 'X'])) {
            (Some(whole), _) => Some(Number::Whole(whole)),
            (None, true) => lex::number(spelling).map(Number::Real),
            (None, false) => Number::decimal(spelling),
        }
    }

    fn lists(&self, text: &str) -> Vec<Vec<Span>> {
        let module = Module::parse(text);
        numbers::composites(&module).into_iter().map(|(_, literals)| literals).collect()
    }

    fn lengths(&self, text: &str) -> HashSet<u128> {
        numbers::lengths(&Module::parse(text))
    }
}

/// Whether a string names a known set of extended instructions. One of them has a version last.
fn is_set(name: &str) -> bool {
    let unversioned = name.rsplit_once('.').filter(|(_, last)| is_plain(last));
    grammar::SETS.contains(&name) || unversioned.is_some_and(|it| grammar::SETS.contains(&it.0))
}

/// Whether this is LLVM's name for a built-in variable or an instruction of SPIR-V.
pub(crate) fn is_builtin_name(name: &str) -> bool {
    name.strip_prefix("__spirv_").is_some_and(|rest| {
        match rest.strip_prefix("BuiltIn").or(rest.strip_prefix("ocl_")) {
            Some(keyword) => grammar::is_keyword(keyword),
            None => grammar::is_keyword(&format!("Op{rest}")),
        }
    })
}

/// Whether a raw word, as stands for an unknown instruction's operand, may be a part of a string.
fn is_letters(raw: &str) -> bool {
    let bytes = lex::integer(raw).map(|value| (value as u32).to_le_bytes());
    bytes.is_some_and(|bytes| bytes[..3].iter().all(|it| it.is_ascii_graphic() || *it == b' '))
}
