//! LLVM IR parsed into statements, blocks and functions, with each name's definition and uses.
//! Parsing never fails: what is not understood is a statement of class `Other`.

use std::ops::Range;
use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use super::flow::Flow;
use super::lex::{self, TokenKind};
use super::syntax::{Run, Statement, Token};
use crate::edit::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Class {
    /// A function's head, up to its `{`.
    Define,
    Declare,
    Label,
    Instruction,
    /// A function's `}`.
    End,
    Type,
    Global,
    Comdat,
    Attributes,
    Node,
    NamedNode,
    /// `target`, `source_filename` and the like.
    Directive,
    Other,
}

pub(super) struct TokenEntry {
    pub kind: TokenKind,
    pub span: Span,
    pub statement: usize,
    /// The index of the matching bracket, or else of the token itself.
    pub mate: usize,
    /// The token that defines the name which this one uses or defines.
    pub def: Option<usize>,
}

pub(super) struct StatementEntry {
    pub class: Class,
    pub tokens: Range<usize>,
    /// The token of the name that the statement defines.
    pub name: Option<usize>,
    /// The head of its function.
    pub function: Option<usize>,
    /// The first statement of its block.
    pub block: Option<usize>,
    /// The statement after its function, if it is a head; after its block, if it starts one.
    pub end: usize,
}

/// A name's function (or nothing), its sigil's kind, and its spelling.
pub(super) type Key<'t> = (&'t str, TokenKind, &'t str);

pub(super) struct Module<'t> {
    pub text: &'t str,
    pub tokens: Vec<TokenEntry>,
    pub entries: Vec<StatementEntry>,
    pub uses: FxHashMap<usize, Vec<usize>>,
    defs: FxHashMap<Key<'t>, usize>,
    flow: OnceLock<Flow>,
}

/// Words that go on with the instruction of the line before.
const CONTINUATIONS: &str = "to unwind catch cleanup filter";

impl<'t> Module<'t> {
    pub fn parse(text: &'t str) -> Self {
        let entry = |((kind, span), mate)| TokenEntry { kind, span, statement: 0, mate, def: None };
        let tokens = lex::code(text).zip(0..).map(entry).collect();
        let (entries, uses, defs, flow) = Default::default();
        let mut module = Module { text, tokens, entries, uses, defs, flow };
        module.split();
        module.link();
        module
    }

    fn spelling(&self, token: usize) -> &'t str {
        self.tokens.get(token).map_or("", |token| &self.text[token.span.clone()])
    }

    /// A token's spelling as a keyword. A label is none, even if spelt like one, as `cleanup:` is.
    fn keyword(&self, token: usize) -> &'t str {
        if self.tokens[token].kind == TokenKind::Label { "" } else { self.spelling(token) }
    }

    fn opens_line(&self, token: usize) -> bool {
        token == 0
            || self.text[self.tokens[token - 1].span.end..self.tokens[token].span.start]
                .contains('\n')
    }

    fn split(&mut self) {
        let (mut start, mut function, mut block) = (0, None, None);
        while start < self.tokens.len() {
            if matches!(self.keyword(start), "define" | "declare") {
                function = None;
            }
            let (index, class) = (self.entries.len(), self.class_at(start, function.is_some()));
            let tokens = start..self.end_of(start, class);
            match class {
                Class::Define | Class::Declare => (function, block) = (Some(index), None),
                Class::Label => block = Some(index),
                Class::Instruction => block = block.or(Some(index)),
                _ => block = None,
            }
            let name = match class {
                Class::Define | Class::Declare => {
                    tokens.clone().find(|&it| self.tokens[it].kind == TokenKind::Global)
                }
                Class::Attributes => Some(start + 1).filter(|it| tokens.contains(it)),
                Class::Label => Some(start),
                Class::Directive | Class::Other | Class::End => None,
                _ => Some(start).filter(|_| tokens.len() > 1 && self.spelling(start + 1) == "="),
            };
            self.tokens[tokens.clone()].iter_mut().for_each(|token| token.statement = index);
            start = tokens.end;
            self.entries.push(StatementEntry {
                class,
                tokens,
                name,
                function,
                block,
                end: index + 1,
            });
            for owner in [function, block].into_iter().flatten() {
                self.entries[owner].end = index + 1;
            }
            block = block.filter(|_| !self.statement(index).is_terminator());
            function = function.filter(|_| !matches!(class, Class::End | Class::Declare));
        }
    }

    fn class_at(&self, start: usize, in_function: bool) -> Class {
        let assigns = self.spelling(start + 1) == "=";
        match (self.tokens[start].kind, self.keyword(start)) {
            (_, "define") => Class::Define,
            (_, "declare") => Class::Declare,
            (_, "}") if in_function => Class::End,
            (TokenKind::Label, _) if in_function => Class::Label,
            _ if in_function => Class::Instruction,
            (_, "attributes") => Class::Attributes,
            (
                _,
                "target" | "source_filename" | "module" | "uselistorder" | "uselistorder_bb" | "^",
            ) => Class::Directive,
            (TokenKind::Local, _) if assigns => Class::Type,
            (TokenKind::Global, _) if assigns => Class::Global,
            (TokenKind::Comdat, _) if assigns => Class::Comdat,
            (TokenKind::Node, _) if assigns => Class::Node,
            (TokenKind::MetaName, _) if assigns => Class::NamedNode,
            _ => Class::Other,
        }
    }

    /// Pairs a statement's brackets, and returns the token after it.
    fn end_of(&mut self, start: usize, class: Class) -> usize {
        match class {
            Class::Label => return start + 2,
            Class::End => return start + 1,
            _ => {}
        }
        let (mut open, mut has_name) = (Vec::new(), false);
        for at in start..self.tokens.len() {
            let word = self.keyword(at);
            if at > start && self.opens_line(at) {
                let goes_on = !open.is_empty()
                    || class == Class::Define
                    || matches!(self.spelling(at - 1), "," | "=")
                    || lex::is_among(CONTINUATIONS, word);
                if !goes_on || matches!(word, "define" | "declare" | "attributes") {
                    return at;
                }
            }
            has_name |= self.tokens[at].kind == TokenKind::Global;
            match word {
                "{" if class == Class::Define && has_name && open.is_empty() => return at + 1,
                "(" | "[" | "{" | "<" => open.push(at),
                ")" | "]" | "}" | ">" => match open.pop() {
                    Some(mate) => (self.tokens[mate].mate, self.tokens[at].mate) = (at, mate),
                    None if word == "}" && at > start => return at,
                    None => {}
                },
                _ => {}
            }
        }
        self.tokens.len()
    }

    fn link(&mut self) {
        let named =
            self.statements().flat_map(|it| it.name().into_iter().chain(it.parameter_names()));
        let definitions: Vec<usize> = named.map(|token| token.index).collect();
        for index in definitions {
            self.defs.entry(self.key(index)).or_insert(index);
            self.tokens[index].def = Some(index);
        }
        for index in 0..self.tokens.len() {
            if self.tokens[index].def.is_some() || !self.token(index).is_reference() {
                continue;
            }
            let key = self.key(index);
            let outer = self.defs.get(&("", key.1, key.2));
            let inner =
                self.defs.get(&key).filter(|_| outer.is_none() || !self.stands_as_type(index));
            if let Some(&def) = inner.or(outer) {
                self.tokens[index].def = Some(def);
                self.uses.entry(def).or_default().push(index);
            }
        }
    }

    /// Whether a name means a type here. It can be both a type's and a value's, as numbers can.
    fn stands_as_type(&self, index: usize) -> bool {
        let token = self.token(index);
        token.next().is_some_and(|next| !lex::is_among(", ) ] to", next.text()))
            || token.previous().is_some_and(|it| {
                lex::is_among("alloca load getelementptr inbounds x to", it.text())
            })
    }

    pub fn key(&self, index: usize) -> Key<'t> {
        let name = |index: usize| {
            let TokenEntry { kind, span, .. } = &self.tokens[index];
            &self.text[lex::inner(self.text, *kind, span.clone())]
        };
        match self.tokens[index].kind {
            TokenKind::Local | TokenKind::Label => {
                let function = self.entries[self.tokens[index].statement].function;
                (
                    function.and_then(|it| self.entries[it].name).map_or("", name),
                    TokenKind::Local,
                    name(index),
                )
            }
            kind => ("", kind, name(index)),
        }
    }

    pub fn token(&self, index: usize) -> Token<'_> {
        Token { module: self, index }
    }

    pub fn all(&self) -> Run<'_> {
        Run { module: self, start: 0, end: self.tokens.len() }
    }

    pub fn statement(&self, index: usize) -> Statement<'_> {
        Statement { module: self, index }
    }

    pub fn statements(&self) -> impl Iterator<Item = Statement<'_>> {
        (0..self.entries.len()).map(|index| self.statement(index))
    }

    pub fn of(&self, class: Class) -> impl Iterator<Item = Statement<'_>> {
        self.statements().filter(move |it| it.class() == class)
    }

    /// The first statement of each block.
    pub fn blocks(&self) -> impl Iterator<Item = Statement<'_>> {
        self.statements().filter(|it| it.block() == Some(*it))
    }

    /// This module's definition of a name that stands in another.
    pub fn counterpart(&self, other: Token<'_>) -> Option<Token<'_>> {
        let (function, kind, name) = other.module.key(other.index);
        let def = self.defs.get(&(function, kind, name)).or(self.defs.get(&("", kind, name)));
        def.map(|&index| self.token(index))
    }

    /// Uses of names that nothing defines. An intrinsic needs no declaration in recent versions.
    pub fn undefined(&self) -> impl Iterator<Item = Token<'_>> {
        self.all()
            .tokens()
            .filter(|it| it.is_reference() && it.def().is_none() && !it.is_intrinsic())
    }

    pub fn flow(&self) -> &Flow {
        self.flow.get_or_init(|| Flow::of(self))
    }
}
