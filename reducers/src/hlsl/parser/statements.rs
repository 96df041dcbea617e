//! Parses statements.

use super::{Parsed, Parser};
use crate::hlsl::lexer::TokenKind;
use crate::hlsl::tree::Kind;

impl Parser<'_> {
    pub(super) fn block(&mut self) -> Parsed {
        self.braces(Kind::Block, Self::statement)
    }

    fn statement(&mut self) -> Parsed {
        if self.peek_kind(0)? == TokenKind::Directive || self.is(";") {
            return self.item();
        }
        if self.is("{") {
            return self.block();
        }
        let start = self.mark();
        self.attributes()?;
        let keyword = self.at;
        let kind = match self.peek(0) {
            "if" => Kind::If,
            "for" => Kind::For,
            "while" => Kind::While,
            "do" => Kind::Do,
            "switch" => Kind::Switch,
            "case" | "default" => Kind::Label,
            "return" => Kind::Return,
            "break" | "continue" | "discard" => Kind::Jump,
            _ if self.starts_declaration() => return self.declaration(start),
            _ => {
                self.expression()?;
                self.terminator()?;
                return self.finish(start, Kind::Effect, self.at - 1);
            }
        };
        self.at += 1;
        self.after_keyword(kind)?;
        self.finish(start, kind, keyword)
    }

    fn after_keyword(&mut self, kind: Kind) -> Parsed {
        match kind {
            Kind::If => {
                self.condition()?;
                self.body()?;
                self.eat("else").map_or(Some(()), |()| self.body())
            }
            Kind::For => {
                self.eat("(")?;
                self.node(Kind::ForClause, |parser| {
                    parser.eat(";").or_else(|| parser.attempt(Self::statement))
                })?;
                for end in [";", ")"] {
                    self.node(Kind::ForClause, |parser| {
                        if parser.is(end) { Some(()) } else { parser.expression() }
                    })?;
                    self.eat(end)?;
                }
                self.body()
            }
            Kind::While | Kind::Switch => self.condition().and_then(|()| self.body()),
            Kind::Do => {
                self.body()?;
                self.eat("while")?;
                self.condition()?;
                self.terminator()
            }
            Kind::Label => self.eat(":").or_else(|| self.value().and_then(|()| self.eat(":"))),
            _ => self.terminator().or_else(|| self.expression().and_then(|()| self.terminator())),
        }
    }

    fn condition(&mut self) -> Parsed {
        self.eat("(")?;
        self.expression()?;
        self.eat(")")
    }

    fn body(&mut self) -> Parsed {
        (!self.at_end() && !self.is("}")).then(|| self.or_opaque(Self::statement))
    }

    /// Whether a type and then a name follow.
    fn starts_declaration(&mut self) -> bool {
        if self.starts_with_modifier()
            || matches!(self.peek(0), "struct" | "class" | "enum" | "using" | "interface")
            || self.is_name(0) && self.is_name(1)
        {
            return true;
        }
        let mut found = false;
        if self.is_type(self.peek(0)) || matches!(self.peek(1), "::" | "<") {
            self.attempt(|parser| {
                parser.path(true)?;
                found = parser.is_name(0) || parser.starts_with_modifier();
                None
            });
        }
        found
    }
}
