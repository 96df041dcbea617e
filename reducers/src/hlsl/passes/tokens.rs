//! Edits that ignore the grammar: for what did not parse, and as a last polish.

use crate::edit::{Edit, Span};
use crate::hlsl::lexer::{Token, TokenKind};
use crate::hlsl::parser::match_brackets;
use crate::hlsl::rewrite::{cut, keep_only, write};
use crate::hlsl::shader::Shader;
use crate::hlsl::tree::Kind;

/// The longest run of tokens that the polish deletes at once.
const WIDEST: usize = 6;
/// What is too deeply nested to parse loses this many levels of brackets, or a multiple of that.
const LEVELS: usize = 32;

fn span_of(tokens: &[Token<'_>]) -> Span {
    tokens[0].span().start..tokens[tokens.len() - 1].span().end
}

fn deletion(tokens: &[Token<'_>]) -> Edit {
    Edit::new(vec![cut(span_of(tokens))]).at(tokens[0].span().start).variant(tokens.len())
}

/// Deletes what did not parse, the contents of its brackets, and the phrases in those.
pub(super) fn opaque(shader: &Shader<'_>) -> Vec<Edit> {
    let mut edits = Vec::new();
    for tokens in shader.tree.all(Kind::Opaque).map(|node| node.tokens()) {
        edits.push(deletion(tokens));
        edits.extend(unnestings(tokens));
        let mut starts = vec![0];
        for (index, token) in tokens.iter().enumerate() {
            if matches!(token.text, "{" | "(" | "[") {
                starts.extend([index + 1, index + 1]);
            } else if matches!(token.text, "}" | ")" | "]") && starts.len() > 1 {
                let opened = starts.drain(starts.len() - 2..).next().unwrap_or(index);
                edits.extend((opened < index).then(|| deletion(&tokens[opened..index]).odds(0.5)));
            }
            if matches!(token.text, ";" | "}" | ",")
                && let Some(start) = starts.last_mut()
            {
                edits.push(deletion(&tokens[*start..=index]));
                *start = index + 1;
            }
        }
    }
    // A conditional that the preprocessor was not allowed to settle.
    let mut open = Vec::new();
    for directive in shader.tree.tokens().iter().filter(|it| it.kind == TokenKind::Directive) {
        let name = directive.text[1..].trim_start();

        if name.starts_with("if") {
            open.push(vec![directive.span()]);
        } else if let Some(lines) = open.last_mut().filter(|_| name.starts_with("el")) {
            lines.push(directive.span());
        } else if let Some(mut lines) = open.pop_if(|_| name.starts_with("endif")) {
            lines.push(directive.span());
            let (start, end) = (lines[0].start, directive.span().end);
            edits.push(Edit::new(vec![cut(start..end)]));
            edits.extend(lines.windows(2).map(|it| {
                Edit::new(vec![cut(start..it[0].end), cut(it[1].start..end)]).variant("branch")
            }));
        }
    }
    edits
}

/// Replaces the contents of an outermost bracket by those of one far inside it.
fn unnestings(tokens: &[Token<'_>]) -> Vec<Edit> {
    let (mut edits, mut around) = (Vec::new(), Vec::<Span>::new());
    for (opener, closer) in tokens.iter().zip(match_brackets(tokens)) {
        let Some(closer) = closer else { continue };
        let contents = opener.span().end..tokens[closer as usize].span().start;
        while around.pop_if(|outer| outer.end < contents.start).is_some() {}
        if let Some(outermost) = around.first().filter(|_| around.len().is_multiple_of(LEVELS)) {
            let patches = keep_only(outermost.clone(), contents.clone());
            edits.push(Edit::new(patches).at(contents.start).variant("unnest"));
        }
        around.push(contents);
    }
    edits
}

/// What a bracket in the run does to the depth, which is 0 if the brackets pair up.
fn imbalance(tokens: &[Token<'_>]) -> i32 {
    let step = |it: &Token| {
        i32::from(matches!(it.text, "(" | "[" | "{"))
            - i32::from(matches!(it.text, ")" | "]" | "}"))
    };
    tokens.iter().map(step).sum()
}

pub(super) fn windows(shader: &Shader<'_>) -> Vec<Edit> {
    let tokens = shader.tree.tokens();
    let mut edits = Vec::new();
    for width in 1..=WIDEST {
        for run in tokens.windows(width).filter(|run| imbalance(run) == 0 || width == 1) {
            let odds = if imbalance(run) == 0 { 1.0 } else { 0.2 };
            edits.push(deletion(run).odds(odds / (width * width) as f64));
        }
    }

    // A front end that crashes while it parses never reads the rest.
    let tails = (1..tokens.len().min(2 * WIDEST)).map(|count| &tokens[tokens.len() - count..]);
    edits.extend(tails.map(|tail| deletion(tail).odds(3.0 / tail.len() as f64)));
    edits
}

/// Drops a pair of brackets, alone or with the words before it.
pub(super) fn brackets(shader: &Shader<'_>) -> Vec<Edit> {
    let tokens = shader.tree.tokens();
    let mut edits = Vec::new();
    for (open, close) in match_brackets(tokens)
        .into_iter()
        .enumerate()
        .filter_map(|(at, it)| Some((at, it? as usize)))
    {
        edits.push(Edit::new(vec![cut(tokens[open].span()), cut(tokens[close].span())]));
        edits.push(deletion(&tokens[open..=close]));
    }
    // A function's statements may crash a parser at file level too.
    for (function, body) in shader.functions() {
        edits.push(
            Edit::new(keep_only(function.span(), crate::hlsl::rewrite::inside(body))).odds(3.0),
        );
        edits.push(Edit::new(vec![write(body.span(), ";")]).odds(2.0));
    }
    edits
}

/// Puts one plain token for a run of them.
pub(super) fn replace(shader: &Shader<'_>) -> Vec<Edit> {
    let tokens = shader.tree.tokens();
    let mut edits = Vec::new();
    for width in 2..=4 {
        for run in tokens.windows(width).filter(|run| imbalance(run) == 0) {
            let plain: &[&str] = match (run[0].kind, run[width - 1].kind) {
                (TokenKind::Punctuation, TokenKind::Punctuation) => &[",", ";", "="],
                (TokenKind::Word | TokenKind::Number, _) => &["0"],
                _ => &[],
            };
            edits.extend(plain.iter().map(|&it| {
                Edit::new(vec![write(span_of(run), it)])
                    .variant((it, width))
                    .odds(1.0 / width as f64)
            }));
        }
    }
    edits
}
