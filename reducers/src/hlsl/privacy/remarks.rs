//! Finds what a shader says to people and tools: comments, line markers, pragmas and messages.

use super::items::{Directive, Source};
use crate::anonymise::Secret;
use crate::edit::{Patch, Span};
use crate::hlsl::lexer::TokenKind;
use crate::hlsl::vocabulary::builtins::Class;

pub(super) fn find(source: &Source) -> Vec<Secret> {
    let text = source.text;
    let lines = source.directives.iter().map(|directive| directive.span.clone());
    let mut tokens: Vec<Span> = source.code.iter().map(|it| it.span.clone()).chain(lines).collect();
    tokens.sort_by_key(|span| span.start);
    let mut secrets: Vec<Secret> = comments(text, 0..text.len(), tokens, blank_between_tokens);
    for directive in &source.directives {
        let inside = directive.span.start + 1..directive.span.end;
        let tokens = directive.items.iter().map(|item| item.span.clone()).collect();
        secrets.extend(comments(text, inside, tokens, |_, _| " ".to_owned()));
        secrets.extend(remark(text, directive));
    }
    secrets
}

/// One secret for each gap between `tokens` that holds a comment.
fn comments(
    text: &str,
    within: Span,
    tokens: Vec<Span>,
    blank: fn(&str, Span) -> String,
) -> Vec<Secret> {
    let starts = std::iter::once(within.start).chain(tokens.iter().map(|token| token.end));
    let ends = tokens.iter().map(|token| token.start).chain([within.end]);
    let gaps = starts.zip(ends).map(|(start, end)| start..end);
    gaps.filter(|gap| text[gap.clone()].contains('/'))
        .map(|gap| Secret::Remark {
            what: text[gap.clone()].trim().to_owned(),
            ways: vec![
                vec![Patch::replace(gap.clone(), blank(text, gap.clone()))],
                vec![crossed_out(text, gap)],
            ],
        })
        .collect()
}

/// White space that keeps a paragraph, a line break and the next line's indentation.
fn blank_between_tokens(text: &str, gap: Span) -> String {
    let lines: Vec<&str> = text[gap.clone()].split('\n').collect();
    match lines[..] {
        _ if gap.start == 0 => String::new(),
        _ if gap.end == text.len() => "\n".to_owned(),
        [_, ref whole @ .., last] => {
            let has_blank_line = whole.iter().any(|line| line.trim().is_empty());
            let indentation = &last[..last.len() - last.trim_start_matches([' ', '\t']).len()];
            format!("{}{indentation}", if has_blank_line { "\n\n" } else { "\n" })
        }
        _ => " ".to_owned(),
    }
}

/// A patch that keeps a span's bytes and lines in number, with `x` for all but punctuation.
pub(super) fn crossed_out(text: &str, span: Span) -> Patch {
    let cross = |byte: u8| {
        let stays = byte.is_ascii_whitespace() || (byte.is_ascii_punctuation() && byte != b'_');
        if stays { char::from(byte) } else { 'x' }
    };
    Patch::replace(span.clone(), text[span].bytes().map(cross).collect::<String>())
}

/// Whether a directive has no bearing on the program, or none but for its name.
pub(super) fn is_remark(directive: &Directive) -> bool {
    match (directive.name(), directive.operands()) {
        ("pragma", [first, ..]) => !directive.dialect.has(first.text, Class::Pragma),
        ("line" | "warning" | "error" | "pragma", _) => true,
        (name, _) => !name.is_empty() && !directive.dialect.has(name, Class::Directive),
    }
}

fn remark(text: &str, directive: &Directive) -> Option<Secret> {
    let Span { start, end } = directive.span;
    let message = directive.items.first().filter(|_| is_remark(directive))?.span.end..end;
    let removed = match directive.name() {
        "error" => message.clone(),
        _ => {
            // A comment that follows is a secret of its own, which this must not overlap.
            let is_bare =
                text[end..].starts_with('\n') && !text[end..].trim_start().starts_with('/');
            start..end + usize::from(is_bare)
        }
    };
    let mut ways = vec![vec![Patch::delete(removed)]];
    let files = || directive.items.iter().filter(|item| item.text.starts_with('"'));
    if directive.name() != "pragma" {
        // A line marker that the failure needs says as little as it can.
        let numbers = directive.items.iter().filter(|item| item.kind == TokenKind::Number).take(1);
        let first_line = || numbers.clone().map(|number| Patch::replace(number.span.clone(), "1"));
        let short = || files().map(|file| Patch::replace(file.span.clone(), "\"a\""));
        let as_long = || files().map(|file| crossed_out(text, file.span.clone()));
        ways.extend([
            first_line().chain(short()).collect(),
            short().collect(),
            first_line().chain(as_long()).collect(),
            as_long().collect(),
        ]);
        ways.retain(|way| !way.is_empty());
        ways.dedup();
    }
    Some(Secret::Remark { what: text[start..end].to_owned(), ways })
}
