//! SPIR-V assembly as the audit reads it: word by word, without the parser.

use std::collections::HashMap;

use super::binary::field_of;
use super::{Spirv, grammar, lex};
use crate::lexicon::words::is_harmless_number;
use crate::lexicon::{Lexicon, Term, TermKind, public};

impl Lexicon for Spirv {
    fn terms(&self, text: &str) -> Vec<Term> {
        let (mut opcode, mut keywords) = ("", HashMap::new());
        let mut terms = Vec::new();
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
                b'=' | b'!' if word == "=" || lex::integer(&word[1..]).is_some() => TermKind::Fixed,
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
}

/// Whether a string names a known set of extended instructions. One of them has a version last.
fn is_set(name: &str) -> bool {
    let unversioned = name.rsplit_once('.').filter(|(_, last)| is_harmless_number(last));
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
