//! A shader as runs of tokens: one for its code, and one for the inside of each directive.

use crate::edit::Span;
use crate::hlsl::Dialect;
use crate::hlsl::lexer::{self, TokenKind};

#[derive(Clone, Debug)]
pub(super) struct Item<'t> {
    pub kind: TokenKind,
    pub text: &'t str,
    pub span: Span,
}

impl Item<'_> {
    pub fn is_word(&self) -> bool {
        self.kind == TokenKind::Word
    }
}

pub(super) struct Directive<'t> {
    pub dialect: Dialect,
    pub span: Span,
    /// What follows the `#`.
    pub items: Vec<Item<'t>>,
}

/// The parts of a `#define`.
pub(super) struct Definition<'d> {
    pub name: &'d Item<'d>,
    /// With the commas between them.
    pub parameters: &'d [Item<'d>],
    pub body: &'d [Item<'d>],
}

impl Definition<'_> {
    /// Whether a word is one of the macro's parameters.
    pub fn takes(&self, word: &str) -> bool {
        self.parameters.iter().any(|parameter| parameter.is_word() && parameter.text == word)
    }
}

impl<'t> Directive<'t> {
    pub fn name(&self) -> &'t str {
        self.items.first().map_or("", |item| item.text)
    }

    pub fn operands(&self) -> &[Item<'t>] {
        self.items.get(1..).unwrap_or_default()
    }

    pub fn definition(&self) -> Option<Definition<'_>> {
        let (name, rest) = self.operands().split_first().filter(|_| self.name() == "define")?;
        let has_parameters =
            rest.first().is_some_and(|open| open.text == "(" && open.span.start == name.span.end);
        let (parameters, body) = match rest.iter().position(|item| item.text == ")") {
            Some(close) if has_parameters => (&rest[1..close], &rest[close + 1..]),
            _ => (&[][..], rest),
        };
        Some(Definition { name, parameters, body })
    }

    /// The path of an `#include`, without its quotes or brackets.
    pub fn header(&self) -> Option<Span> {
        let [first, .., last] = self.operands() else {
            let only = self.operands().first().filter(|it| it.kind == TokenKind::String)?;
            return (self.name() == "include").then(|| only.span.start + 1..only.span.end - 1);
        };
        let is_angled = self.name() == "include" && first.text == "<" && last.text == ">";
        is_angled.then_some(first.span.end..last.span.start)
    }
}

pub(super) struct Source<'t> {
    pub dialect: Dialect,
    pub text: &'t str,
    pub code: Vec<Item<'t>>,
    pub directives: Vec<Directive<'t>>,
}

impl<'t> Source<'t> {
    pub fn new(text: &'t str, dialect: Dialect) -> Self {
        let (lines, code): (Vec<Item>, Vec<Item>) = split(text, 0..text.len(), dialect)
            .into_iter()
            .partition(|it| it.kind == TokenKind::Directive);
        let directives = lines.into_iter().map(|Item { span, .. }| Directive {
            items: split(text, span.start + 1..span.end, dialect),
            dialect,
            span,
        });
        Source { dialect, text, code, directives: directives.collect() }
    }

    pub fn definitions(&self) -> Vec<Definition<'_>> {
        self.directives.iter().filter_map(Directive::definition).collect()
    }

    pub fn macros(&self) -> impl Iterator<Item = &Directive<'t>> {
        self.directives.iter().filter(|directive| directive.name() == "define")
    }
}

/// The lexer's tokens, except that letters outside ASCII belong to their word.
fn split(text: &str, within: Span, dialect: Dialect) -> Vec<Item<'_>> {
    let mut items: Vec<Item> = Vec::new();
    for token in lexer::tokens_in(text[within.clone()].as_bytes(), dialect) {
        let mut span = within.start + token.span().start..within.start + token.span().end;
        let is_foreign =
            token.kind == TokenKind::Other && token.text.contains(char::is_alphanumeric);
        let kind = if is_foreign { TokenKind::Word } else { token.kind };
        let continues = |last: &mut Item| last.is_word() && last.span.end == span.start;
        let is_wordlike = kind == TokenKind::Word || token.text.starts_with(char::is_numeric);
        let kind = match items.pop_if(|last| is_wordlike && continues(last)) {
            Some(last) => {
                span.start = last.span.start;
                TokenKind::Word
            }
            None => kind,
        };
        items.push(Item { kind, text: &text[span.clone()], span });
    }
    items
}
