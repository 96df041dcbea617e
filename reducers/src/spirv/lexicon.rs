//! SPIR-V assembly as the audit reads it: word by word, without the parser.

use std::collections::HashMap;

use super::binary::field_of;
use super::{Spirv, grammar, lex};
use crate::audit::{Lexicon, Term, TermKind};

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
        let is_extension =
            |rest: &str| rest.split('_').next().is_some_and(|vendor| VENDORS.contains(&vendor));
        word.is_empty()
            || grammar::SETS.contains(&word)
            || word.strip_prefix("SPV_").is_some_and(is_extension)
            || grammar::is_keyword(word.strip_prefix("__spirv_BuiltIn").unwrap_or(word))
    }
}

const VENDORS: [&str; 10] =
    ["KHR", "EXT", "AMD", "AMDX", "ARM", "GOOGLE", "INTEL", "NV", "NVX", "QCOM"];
