//! Parses statements.

use super::{Parsed, Parser};
use crate::hlsl::lexer::TokenKind;
use crate::hlsl::tree::Kind;

impl Parser<'_> {
    pub(super) fn block(&mut self) -> Parsed {
        self.braces(Kind::Block, Self::statement)
    }

    pub(super) fn statement(&mut self) -> Parsed {
        if self.peek_kind(0)? == TokenKind::Directive || self.is(";") {
            return self.item();
        }
        if self.is("{") {
            return self.block();
        }
        let start = self.mark();
        self.attributes()?;
        if let Some(parse) = self.slang_statement() {
            return parse(self, start);
        }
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
                    self.node(Kind::ForClause, |parser| match parser.is(end) {
                        true => Some(()),
                        false if parser.is_glsl() && parser.starts_declaration() => {
                            parser.declaration_as_condition()
                        }
                        false => parser.expression(),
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
        let is_binding =
            self.is_slang() && matches!(self.peek(0), "let" | "var") && self.is_name(1);
        if is_binding || self.is_glsl() && self.starts_declaration() {
            self.node(Kind::ForClause, Self::declaration_as_condition)?;
        } else {
            self.expression()?;
        }
        self.eat(")")
    }

    /// GLSL's `while (bool more = …)`, and Slang's `if (let found = …)`.
    fn declaration_as_condition(&mut self) -> Parsed {
        let start = self.mark();
        if self.is_slang() {
            self.modifier();
            self.ascribed_declarator(Self::value)?;
        } else {
            self.decorations()?;
            self.type_name()?;
            self.declarator()?;
        }
        self.finish(start, Kind::Declaration, self.at - 1)
    }

    pub(super) fn body(&mut self) -> Parsed {
        (!self.at_end() && !self.is("}")).then(|| self.or_opaque(Self::statement))
    }

    /// Whether a type and then a name follow.
    fn starts_declaration(&mut self) -> bool {
        // `try f(x)` is a value.
        let is_value = self.is_slang_prefix() && !self.is_name(2);
        let is_keyword =
            matches!(self.peek(0), "struct" | "class" | "enum" | "using" | "interface")
                && !self.is_name(0);
        let is_test = self.is_slang() && matches!(self.peek(1), "is" | "as") && self.is_name(2);
        if is_value || is_test {
            return false;
        }
        if self.starts_with_modifier() || is_keyword || self.is_name(0) && self.is_name(1) {
            return true;
        }
        if !self.is_hlsl() {
            let mut found = false;
            self.attempt(|parser| {
                parser.type_name()?;
                let is_product = parser.tree.tokens[parser.at - 1].text == "*"
                    && !matches!(parser.peek(1), "=" | ";" | "," | "[");
                found = parser.is_name(0) && !is_product && !matches!(parser.peek(0), "is" | "as");
                None
            });
            return found;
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
