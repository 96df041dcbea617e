//! Finds where Slang code names a file: `import`, `__include`, `implementing` and `module`.
//! It goes by tokens alone, since slangc reads these in HLSL too.

use super::Dialect;
use super::lexer::{self, Token, TokenKind};
use crate::analysis::{BUILT_IN_MODULES, Reference};

const KEYWORDS: [&str; 5] = ["import", "__import", "__include", "implementing", "module"];
/// Whether `word`, after these two tokens, names one of a case's own files or a module of slangc's.
pub(super) fn is_public_name([earlier, before]: [&str; 2], word: &str) -> bool {
    let number = word.strip_prefix("repro");
    let is_ours =
        number.is_some_and(|it| it.len() <= 4 && it.bytes().all(|byte| byte.is_ascii_digit()));
    let mut paths = BUILT_IN_MODULES.iter().map(|path| path.split_once('/').unwrap_or((path, "")));
    match before {
        "." => paths.any(|path| path == (earlier, word)),
        _ => KEYWORDS.contains(&before) && (is_ours || paths.any(|(first, _)| first == word)),
    }
}

pub fn references(text: &str) -> Vec<Reference> {
    let tokens: Vec<Token> = lexer::tokens_in(text.as_bytes(), Dialect::Slang).collect();
    let reference = |at: usize| {
        let is_modifier =
            |token: &&Token| matches!(token.text, "__exported" | "public" | "internal");
        let first = at - tokens[..at].iter().rev().take_while(is_modifier).count();
        let starts_item = tokens[..first].last().is_none_or(|token| {
            token.kind == TokenKind::Directive || [";", "{", "}", "]"].contains(&token.text)
        });
        let is_part = |token: &&Token| {
            matches!(token.kind, TokenKind::Word | TokenKind::String) || token.text == "."
        };
        let (parts, rest) =
            tokens[at + 1..].split_at(tokens[at + 1..].iter().take_while(is_part).count());
        let end = rest.first().filter(|token| token.text == ";" && starts_item)?;
        let spelt = parts
            .iter()
            .map(|part| if part.text == "." { "/" } else { part.text.trim_matches('"') });
        Some(Reference {
            is_own_name: tokens[at].text == "module",
            name: spelt.collect::<String>().replace('\\', "/"),
            span: parts.first()?.span().start..parts.last()?.span().end,
            whole: tokens[first].span().start..end.span().end,
        })
    };
    (0..tokens.len())
        .filter(|&at| KEYWORDS.contains(&tokens[at].text))
        .filter_map(reference)
        .collect()
}
