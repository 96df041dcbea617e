//! Parses what only GLSL has: layout qualifiers, and blocks without an instance.

use super::{Mark, Parsed, Parser};
use crate::hlsl::tree::Kind;

/// Parses the rest of something that started at the mark.
pub(super) type Rest<'t> = fn(&mut Parser<'t>, Mark) -> Parsed;

impl<'t> Parser<'t> {
    /// The parser for what follows the qualifiers, if it is no variable and no function. Slang
    /// takes these too.
    pub(super) fn glsl_declaration(&self, start: Mark) -> Option<Rest<'t>> {
        if self.is_hlsl() || self.at == start.token {
            return None;
        }
        let qualifiers = &self.tree.tokens[start.token..self.at];
        let has = |word| qualifiers.iter().any(|token| token.text == word);
        let ends_after_braces = || {
            let closer = self.closers[self.at + 1].map_or(0, |closer| closer as usize);
            self.tree.tokens.get(closer + 1).is_some_and(|token| token.text == ";")
        };
        match self.peek(1) {
            // `layout(local_size_x = 8) in;`
            _ if self.is(";") => Some(Self::end_of_declaration),
            "{" if self.starts_block() && !has("buffer_reference") && ends_after_braces() => {
                Some(Self::nameless_block)
            }
            ";" if has("buffer_reference") => Some(Self::forward_reference),
            ";" | "," if self.is_glsl() && !has("precision") && !self.is_type(self.peek(0)) => {
                Some(Self::requalification)
            }
            _ => None,
        }
    }

    /// Parses a block without an instance. Its members are globals, as those of a cbuffer are.
    fn nameless_block(&mut self, start: Mark) -> Parsed {
        let key = self.name()?;
        self.braces(Kind::Members, Self::item)?;
        self.eat(";")?;
        self.finish(start, Kind::Buffer, key)
    }

    fn forward_reference(&mut self, start: Mark) -> Parsed {
        self.types.insert(self.peek(0));
        self.node(Kind::Type, |parser| {
            parser.node(Kind::Record, |parser| parser.name().map(drop))
        })?;
        self.end_of_declaration(start)
    }

    /// `invariant gl_Position, tint;` qualifies variables that are declared already.
    fn requalification(&mut self, start: Mark) -> Parsed {
        self.path(false)?;
        while self.eat(",").is_some() {
            self.path(false)?;
        }
        self.end_of_declaration(start)
    }

    pub(super) fn end_of_declaration(&mut self, start: Mark) -> Parsed {
        self.terminator()?;
        self.finish(start, Kind::Declaration, self.at - 1)
    }

    /// The parenthesis of `layout(std430, binding = 1)` or of `spirv_decorate(extensions = […], 11)`.
    pub(super) fn settings(&mut self) -> Parsed {
        let is_layout = self.tree.tokens[self.at - 1].text == "layout";
        let setting: fn(&mut Self) -> Parsed = match is_layout {
            true => |parser| {
                parser.node(Kind::Setting, |parser| {
                    parser.name()?;
                    parser.eat("=").map_or(Some(()), |()| parser.value())
                })
            },
            false => |parser| {
                parser.node(Kind::Setting, |parser| {
                    parser.at += if parser.peek(1) == "=" { 2 } else { 0 };
                    match parser.peek(0) {
                        "[" => parser.list(Kind::List, ["[", "]"], Self::value),
                        _ => parser.value(),
                    }
                })
            },
        };
        self.bracketed(false, |parser| parser.list(Kind::Settings, ["(", ")"], setting))
    }
}
