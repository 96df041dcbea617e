//! Expands one macro at a time, for a failure that is lost when all of them are expanded.

use std::collections::HashMap;
use std::rc::Rc;

use super::lex::{Gap, Lexed, Line, Symbol, Symbols, Token};
use super::macros::{Expander, Macro};
use super::writer::Writer;
use crate::edit::{Patch, Span};

/// For each macro that `text` defines once: the patches that expand its uses and remove it.
/// Each list costs a pass over the text, so it is made only when asked for.
pub fn macro_expansions(text: &str) -> impl Iterator<Item = Vec<Patch>> + use<> {
    let mut expander = Expander::new();
    let lexed = Lexed::new(text, 0, &mut expander.symbols);
    let mut definitions = Vec::new();
    let mut counts: HashMap<Symbol, usize> = HashMap::new();
    for line in &lexed.lines {
        let tokens = lexed.tokens(line);
        if (expander.symbols.at(tokens, 0), expander.symbols.at(tokens, 1)) == ("#", "define")
            && let Some((name, definition)) = Macro::parse(&tokens[2..], &mut expander.symbols)
        {
            *counts.entry(name).or_default() += 1;
            definitions.push((name, Rc::new(definition), span(&lexed, line, line)));
        }
    }
    definitions.retain(|(name, ..)| counts[name] == 1);
    definitions.into_iter().filter_map(move |(name, definition, defined_at)| {
        expander.set(name, Some(definition));
        let patches = uses(&lexed, &mut expander, name, &defined_at);
        expander.set(name, None);
        Some([patches?, vec![Patch::delete(defined_at)]].concat())
    })
}

fn span(lexed: &Lexed, first: &Line, last: &Line) -> Span {
    lexed.tokens(first)[0].at as usize..last.end as usize
}

fn uses(
    lexed: &Lexed,
    expander: &mut Expander,
    name: Symbol,
    defined_at: &Span,
) -> Option<Vec<Patch>> {
    let mut patches = Vec::new();
    let mut lines = lexed.lines.iter();
    while let Some(first) = lines.next() {
        let mut tokens = lexed.tokens(first).to_vec();
        let is_use = |token: &Token| token.symbol == name;
        if !tokens.iter().any(is_use) || span(lexed, first, first) == *defined_at {
            continue;
        }
        // A call's arguments may go on over further lines.
        let (mut last, mut open) = (first, open_brackets(expander, &tokens));
        while open > 0 && expander.symbols.at(&tokens, 0) != "#" {
            last = lines.next()?;
            open += open_brackets(expander, lexed.tokens(last));
            tokens.extend_from_slice(lexed.tokens(last));
        }
        tokens[0].gap = Gap::NONE;
        let mut writer = Writer::default();
        let mut write =
            |symbols: &mut Symbols, token: Token| writer.token(symbols.text(&token), token.gap);
        expander.expand(&tokens, &mut write).ok()?;
        patches.push(Patch::replace(span(lexed, first, last), writer.unterminated()));
    }
    Some(patches)
}

fn open_brackets(expander: &Expander, tokens: &[Token]) -> isize {
    let count = |bracket| {
        tokens.iter().filter(|token| expander.symbols.text(token) == bracket).count() as isize
    };
    count("(") - count(")")
}
