//! Parses expressions.

use super::{Parsed, Parser};
use crate::hlsl::lexer::TokenKind;
use crate::hlsl::tree::Kind;

/// How tightly the operators bind. Those of `Kind::Binary` lie between `TERNARY` and `UNARY`,
/// except the comma.
pub(in crate::hlsl) mod precedence {
    pub const COMMA: u8 = 1;
    pub const ASSIGNMENT: u8 = 2;
    pub const TERNARY: u8 = 3;
    pub const SUM: u8 = 12;
    pub const UNARY: u8 = 14;
    pub const POSTFIX: u8 = 15;

    pub fn of_operator(operator: &str) -> Option<u8> {
        Some(match operator {
            "," => COMMA,
            "=" | "+=" | "-=" | "*=" | "/=" | "%=" | "&=" | "|=" | "^=" | "<<=" | ">>=" => {
                ASSIGNMENT
            }
            "?" => TERNARY,
            "||" | "^^" => 4,
            "&&" => 5,
            "|" => 6,
            "^" => 7,
            "&" => 8,
            "==" | "!=" => 9,
            "<" | ">" | "<=" | ">=" | "is" | "as" => 10,
            "<<" | ">>" => 11,
            "+" | "-" => SUM,
            "*" | "/" | "%" => 13,
            _ => return None,
        })
    }
}

impl<'t> Parser<'t> {
    pub(super) fn expression(&mut self) -> Parsed {
        self.bracketed(false, |parser| parser.binding(precedence::COMMA))
    }

    /// An expression that a comma ends.
    pub(super) fn value(&mut self) -> Parsed {
        self.binding(precedence::ASSIGNMENT)
    }

    /// An expression that `>` ends.
    pub(super) fn template_value(&mut self) -> Parsed {
        self.bracketed(true, |parser| parser.binding(precedence::TERNARY))
    }

    pub(super) fn arguments(&mut self) -> Parsed {
        self.bracketed(false, |parser| parser.list(Kind::Arguments, ["(", ")"], Self::value))
    }

    /// The operator that follows, and how many tokens spell it.
    fn operator(&self) -> (&'t str, usize) {
        if !self.is_slang() && self.peek_kind(0) == Some(TokenKind::Word) {
            return ("", 1);
        }
        if !self.is(">") {
            return (self.peek(0), 1);
        }
        if self.in_angles {
            return ("", 1);
        }
        let rest = &self.tree.source[self.tree.tokens[self.at].span().start..];
        let found = [">>=", ">>", ">="].into_iter().find(|it| rest.starts_with(it.as_bytes()));
        found.map_or((">", 1), |operator| (operator, operator.len()))
    }

    /// An expression whose operators bind at least as tightly as `least`.
    fn binding(&mut self, least: u8) -> Parsed {
        // Assignments and choices group to the right. Those that wait for their last operand are
        // listed here, so that a chain of any length needs no recursion.
        let mut waiting = Vec::new();
        let mut start = self.past_directives().mark();
        self.attempt(Self::unary)?;
        loop {
            let end = self.at;
            let (operator, length) = self.past_directives().operator();
            let binds = precedence::of_operator(operator);
            while binds.is_none_or(|binds| binds < precedence::ASSIGNMENT)
                && let Some((outer, kind, key)) = waiting.pop()
            {
                let next = std::mem::replace(&mut self.at, end);
                self.finish(outer, kind, key);
                (self.at, start) = (next, outer);
            }
            let least = if waiting.is_empty() { least } else { precedence::ASSIGNMENT };
            let Some(binds) = binds.filter(|&binds| binds >= least) else {
                self.at = end;
                return Some(());
            };
            let key = self.at;
            self.at += length;
            let kind = match binds {
                precedence::ASSIGNMENT => Kind::Assignment,
                precedence::TERNARY => {
                    self.attempt(Self::expression)?;
                    self.eat(":")?;
                    Kind::Ternary
                }
                _ => {
                    match operator {
                        "is" | "as" => self.attempt(Self::type_name),
                        _ => self.attempt(|parser| parser.binding(binds + 1)),
                    }?;
                    self.finish(start, Kind::Binary, key);
                    continue;
                }
            };
            waiting.push((start, kind, key));
            start = self.past_directives().mark();
            self.attempt(Self::unary)?;
        }
    }

    fn unary(&mut self) -> Parsed {
        let start = self.mark();
        if matches!(self.peek(0), "-" | "+" | "!" | "~" | "++" | "--") || self.is_slang_prefix() {
            self.at += 1;
            self.attempt(Self::unary)?;
            return self.finish(start, Kind::Unary, start.token);
        }
        if self.starts_lambda() {
            return self.lambda();
        }
        if self.is("(") && self.attempt(Self::cast_type).is_some() {
            self.attempt(Self::unary)?;
            return self.finish(start, Kind::Cast, start.token);
        }
        self.postfix()
    }

    pub(super) fn postfix(&mut self) -> Parsed {
        let start = self.mark();
        self.primary()?;
        loop {
            let key = self.at;
            match self.peek(0) {
                "(" => self.arguments().and_then(|()| self.finish(start, Kind::Call, key)),
                "[" => {
                    self.at += 1;
                    // `float[](1, 2)` makes an array.
                    if self.is_hlsl() || !self.is("]") {
                        self.expression()?;
                    }
                    self.eat("]")?;
                    self.finish(start, Kind::Index, key)
                }
                "." | "->" | "::" if self.is(".") || self.is_slang() => {
                    self.at += 1;
                    self.at += usize::from(self.is_keyword("template"));
                    let key = self.member_name()?;
                    self.arguments_of_template(key, false);
                    self.finish(start, Kind::Member, key)
                }
                "++" | "--" => {
                    self.at += 1;
                    self.finish(start, Kind::Unary, key)
                }
                _ => return Some(()),
            }?;
        }
    }

    /// The parenthesis of a cast. An unknown name counts as a type if an operand follows it.
    fn cast_type(&mut self) -> Parsed {
        self.at += 1;
        let is_known =
            self.starts_with_modifier() || self.is_type(self.peek(0)) && self.peek(1) != "::";
        (is_known || matches!(self.peek(1), ")" | "::") || self.is_slang()).then_some(())?;
        self.decorations()?;
        self.type_name()?;
        let last = self.tree.tokens[self.at - 1].text;
        // In Slang, `(Side.Far)` starts with a type and is none.
        let is_known = is_known && !self.is_slang()
            || self.is_type(last)
            || self.is_slang() && matches!(last, "*" | ">" | "]") && is_known;
        self.dimensions()?;
        self.eat(")")?;
        let precedes_operand = matches!(self.peek_kind(0)?, TokenKind::Word | TokenKind::Number)
            && !(self.is_slang() && matches!(self.peek(0), "is" | "as"))
            || self.is_slang() && self.is("{");
        let is_known = is_known && !(self.is_slang() && self.is("."));
        (precedes_operand || is_known && !matches!(self.peek(0), ")" | "," | ";")).then_some(())
    }

    fn primary(&mut self) -> Parsed {
        let is_literal = matches!(self.peek_kind(0)?, TokenKind::Number | TokenKind::String)
            || matches!(self.peek(0), "true" | "false");
        match self.peek(0) {
            _ if is_literal => self.node(Kind::Literal, |parser| {
                parser.at += 1;
                while parser.peek_kind(0) == Some(TokenKind::String) {
                    parser.at += 1;
                }
                Some(())
            }),
            "spirv_asm" if self.is_slang() => self.assembly(),
            "sizeof" | "alignof" if self.is_slang() && self.peek(1) == "(" => self.size_of(),
            "(" => self.node(Kind::Parenthesis, |parser| {
                parser.at += 1;
                if !(parser.is_slang() && parser.is(")")) {
                    parser.expression()?;
                }
                parser.eat(")")
            }),
            "{" => self.list(Kind::List, ["{", "}"], Self::value),
            _ => self.path(false),
        }
    }
}
