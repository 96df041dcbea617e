//! Handles on a parsed module's tokens and statements, and the patches that change one.
//!
//! A function's head also stands for the function, and a block's first statement for the block.

use std::hash::Hash;

use super::lex::{self, TokenKind};
use super::module::{Class, Module, StatementEntry};
use crate::edit::{Edit, Patch, Piece, Span};

#[derive(Clone, Copy)]
pub(super) struct Token<'m> {
    pub module: &'m Module<'m>,
    pub index: usize,
}

/// Tokens that follow one another.
#[derive(Clone, Copy)]
pub(super) struct Run<'m> {
    pub module: &'m Module<'m>,
    pub start: usize,
    pub end: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Statement<'m> {
    pub module: &'m Module<'m>,
    pub index: usize,
}

impl PartialEq for Token<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.index == other.index
    }
}

impl PartialEq for Statement<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.index == other.index
    }
}

impl<'m> Token<'m> {
    pub fn kind(self) -> TokenKind {
        self.module.tokens[self.index].kind
    }

    pub fn span(self) -> Span {
        self.module.tokens[self.index].span.clone()
    }

    pub fn text(self) -> &'m str {
        &self.module.text[self.span()]
    }

    /// The token's span without sigil and quotes.
    pub fn inner(self) -> Span {
        lex::inner(self.module.text, self.kind(), self.span())
    }

    pub fn name(self) -> &'m str {
        &self.module.text[self.inner()]
    }

    pub fn statement(self) -> Statement<'m> {
        self.module.statement(self.module.tokens[self.index].statement)
    }

    /// The next token within the statement.
    pub fn next(self) -> Option<Token<'m>> {
        self.statement().run().from(self.index + 1).first()
    }

    pub fn previous(self) -> Option<Token<'m>> {
        self.statement().run().until(self.index).last()
    }

    /// The token, and if it opens a bracket, all up to its mate.
    pub fn group(self) -> Run<'m> {
        let end = self.module.tokens[self.index].mate.max(self.index) + 1;
        Run { module: self.module, start: self.index, end }
    }

    pub fn is_reference(self) -> bool {
        matches!(
            self.kind(),
            TokenKind::Local
                | TokenKind::Global
                | TokenKind::Comdat
                | TokenKind::Node
                | TokenKind::Group
        )
    }

    pub fn is_intrinsic(self) -> bool {
        self.kind() == TokenKind::Global && self.name().starts_with("llvm.")
    }

    pub fn def(self) -> Option<Token<'m>> {
        self.module.tokens[self.index].def.map(|index| self.module.token(index))
    }

    /// The uses of the name that this token defines.
    pub fn uses(self) -> impl Iterator<Item = Token<'m>> {
        let indices = self.module.uses.get(&self.index).into_iter().flatten();
        indices.map(move |&index| self.module.token(index))
    }

    /// How an operand names what this token defines.
    pub fn reference(self) -> String {
        format!("{}{}", if self.kind() == TokenKind::Label { "%" } else { "" }, self.text())
    }

    pub fn replace(self, with: impl Into<Piece>) -> Patch {
        Patch::replace(self.span(), with)
    }
}

impl<'m> Run<'m> {
    pub fn tokens(self) -> impl DoubleEndedIterator<Item = Token<'m>> {
        (self.start..self.end).map(move |index| self.module.token(index))
    }

    pub fn first(self) -> Option<Token<'m>> {
        self.tokens().next()
    }

    pub fn last(self) -> Option<Token<'m>> {
        self.tokens().next_back()
    }

    pub fn only(self) -> Option<Token<'m>> {
        self.first().filter(|_| self.len() == 1)
    }

    /// The first token's spelling, or nothing.
    pub fn word(self) -> &'m str {
        self.first().map_or("", Token::text)
    }

    pub fn len(self) -> usize {
        self.end - self.start
    }

    pub fn from(self, start: usize) -> Run<'m> {
        Run { start: start.clamp(self.start, self.end), ..self }
    }

    pub fn until(self, end: usize) -> Run<'m> {
        Run { end: end.clamp(self.start, self.end), ..self }
    }

    /// The run without its first and last token.
    pub fn inside(self) -> Run<'m> {
        self.from(self.start + 1).until(self.end.saturating_sub(1))
    }

    /// The run split into single tokens and bracketed groups.
    pub fn groups(self) -> impl Iterator<Item = Run<'m>> {
        let group_at = move |start| self.from(start).first().map(|it| it.group().until(self.end));
        std::iter::successors(group_at(self.start), move |group| group_at(group.end))
    }

    /// The run split at the commas outside brackets.
    pub fn items(self) -> Vec<Run<'m>> {
        let ends = self.groups().filter(|it| it.word() == ",").map(|it| it.start).chain([self.end]);
        let mut start = self.start;
        let item = |end| self.from(std::mem::replace(&mut start, end + 1)).until(end);
        ends.map(item).filter(|item| item.len() > 0).collect()
    }

    pub fn span(self) -> Span {
        let Some((first, last)) = self.first().zip(self.last()) else {
            let at = self.module.all().until(self.start).last().map_or(0, |it| it.span().end);
            return at..at;
        };
        first.span().start..last.span().end
    }

    pub fn text(self) -> &'m str {
        &self.module.text[self.span()]
    }

    /// Whether two runs differ in layout at most.
    pub fn reads_as(self, other: Run<'_>) -> bool {
        self.tokens().map(Token::text).eq(other.tokens().map(Token::text))
    }

    pub fn replace(self, with: impl Into<Piece>) -> Patch {
        Patch::replace(self.span(), with)
    }

    /// Deletes the run with the spaces on one side of it.
    pub fn delete(self) -> Patch {
        let (span, text) = (self.span(), self.module.text);
        match text[span.end..].strip_prefix(' ') {
            Some(_) if !text[..span.start].ends_with(char::is_alphanumeric) => {
                Patch::delete(span.start..span.end + 1)
            }
            _ => Patch::delete(text[..span.start].trim_end_matches(' ').len()..span.end),
        }
    }

    /// Deletes an item of a list with its comma.
    pub fn delete_item(self) -> Patch {
        let comma = |token: Option<Token<'_>>| token.is_some_and(|it| it.text() == ",");
        match (self.first(), self.last()) {
            (Some(first), _) if comma(first.previous()) => {
                Patch::delete(Run { start: self.start - 1, ..self }.span())
            }
            (_, Some(last)) if comma(last.next()) => Run { end: self.end + 1, ..self }.delete(),
            _ => self.delete(),
        }
    }
}

impl<'m> Statement<'m> {
    fn entry(self) -> &'m StatementEntry {
        &self.module.entries[self.index]
    }

    pub fn class(self) -> Class {
        self.entry().class
    }

    pub fn run(self) -> Run<'m> {
        Run { module: self.module, start: self.entry().tokens.start, end: self.entry().tokens.end }
    }

    pub fn name(self) -> Option<Token<'m>> {
        self.entry().name.map(|index| self.module.token(index))
    }

    /// What follows `name =`.
    pub fn body(self) -> Run<'m> {
        let run = self.run();
        if self.entry().name == Some(run.start) { run.from(run.start + 2) } else { run }
    }

    /// The uses of the statement's name from outside the statement.
    pub fn uses(self) -> impl Iterator<Item = Token<'m>> {
        self.name().into_iter().flat_map(Token::uses).filter(move |it| !self.holds(it.statement()))
    }

    pub fn is_unused(self) -> bool {
        self.uses().next().is_none()
    }

    pub fn function(self) -> Option<Statement<'m>> {
        self.entry().function.map(|index| self.module.statement(index))
    }

    pub fn block(self) -> Option<Statement<'m>> {
        self.entry().block.map(|index| self.module.statement(index))
    }

    /// The statements of the function or block that it starts, itself included.
    pub fn members(self) -> impl DoubleEndedIterator<Item = Statement<'m>> {
        (self.index..self.entry().end).map(move |index| self.module.statement(index))
    }

    fn holds(self, other: Statement<'_>) -> bool {
        self == other || self.class() == Class::Define && other.function() == Some(self)
    }

    pub fn instructions(self) -> impl DoubleEndedIterator<Item = Statement<'m>> {
        self.members().filter(|it| it.class() == Class::Instruction)
    }

    /// The statement's whole line, or its share of a line.
    pub fn line(self) -> Span {
        let (text, own) = (self.module.text, self.run().span());
        let next = self.module.tokens.get(self.run().end).map_or(text.len(), |it| it.span.start);
        let end = text[own.end..next].find('\n').map_or(next, |at| own.end + at + 1);
        let unindented = text[..own.start].trim_end_matches([' ', '\t']);
        let opens_line = unindented.is_empty() || unindented.ends_with('\n');
        (if opens_line { unindented.len() } else { own.start })..end
    }

    /// The lines of all its members.
    pub fn lines(self) -> Span {
        self.line().start..self.module.statement(self.entry().end - 1).line().end
    }

    /// Deletes a statement, or a whole function.
    pub fn erase(self) -> Patch {
        Patch::delete(if self.class() == Class::Define { self.lines() } else { self.line() })
    }

    pub fn rewrite(self, with: impl Into<Piece>) -> Patch {
        self.run().replace(with)
    }

    /// An edit that the search will know by this statement.
    pub fn edit(self, variant: impl Hash, patches: Vec<Patch>) -> Edit {
        Edit::new(patches).at(self.line().end - 1).variant(variant)
    }
}
