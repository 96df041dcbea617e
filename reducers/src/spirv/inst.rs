//! Handles on a parsed module's instructions and words, and the patches that change one.
//!
//! An instruction also stands for the id that it defines: a label for its block, and
//! `OpFunction` for its function.

use std::hash::{Hash, Hasher};
use std::ops::Range;

use rspirv::spirv::Op;

use super::grammar::Rule;
use super::lex;
use super::module::{InstEntry, Module};
use crate::edit::{Edit, Patch, Span};

#[derive(Clone, Copy)]
pub(super) struct Inst<'m> {
    pub module: &'m Module<'m>,
    pub index: usize,
}

impl PartialEq for Inst<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.index == other.index
    }
}

impl Eq for Inst<'_> {}

impl Hash for Inst<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.index.hash(state);
    }
}

impl std::fmt::Display for Inst<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(self.name())
    }
}

/// The parts of an instruction.
impl<'m> Inst<'m> {
    fn entry(self) -> &'m InstEntry {
        &self.module.entries[self.index]
    }

    fn words_in(self, range: Range<usize>) -> impl DoubleEndedIterator<Item = Word<'m>> + Clone {
        range.map(move |index| Word { module: self.module, index })
    }

    pub fn rule(self) -> Option<Rule> {
        self.entry().rule
    }

    /// The opcode, or `Nop` for an instruction that the grammar does not know.
    pub fn op(self) -> Op {
        self.rule().map_or(Op::Nop, |rule| rule.opcode)
    }

    pub fn words(self) -> impl DoubleEndedIterator<Item = Word<'m>> + Clone {
        self.words_in(self.entry().words.clone())
    }

    pub fn result(self) -> Option<Word<'m>> {
        self.words().next().filter(|_| self.entry().has_result)
    }

    /// The id that the instruction defines, with the `%`, or nothing.
    pub fn name(self) -> &'m str {
        self.result().map_or("", Word::text)
    }

    /// The words from the opcode on.
    pub fn body(self) -> impl Iterator<Item = Word<'m>> {
        self.words().skip(if self.entry().has_result { 2 } else { 0 })
    }

    /// A text that is equal for instructions that differ only in their result and layout.
    pub fn signature(self) -> String {
        self.body().map(Word::text).collect::<Vec<_>>().join(" ")
    }

    pub fn type_word(self) -> Option<Word<'m>> {
        let entry = self.entry();
        entry.has_type.then(|| Word { module: self.module, index: entry.operands - 1 })
    }

    pub fn ty(self) -> Option<Inst<'m>> {
        self.type_word()?.def()
    }

    /// The words after the opcode and the type.
    pub fn operands(self) -> impl DoubleEndedIterator<Item = Word<'m>> + Clone {
        self.words_in(self.entry().operands..self.entry().words.end)
    }

    pub fn operand(self, position: usize) -> Option<Word<'m>> {
        let index = self.entry().operands.checked_add(position)?;
        (index < self.entry().words.end).then_some(Word { module: self.module, index })
    }

    /// The instruction that defines an operand.
    pub fn input(self, position: usize) -> Option<Inst<'m>> {
        self.operand(position)?.def()
    }

    /// The spelling of an operand, or nothing.
    pub fn literal(self, position: usize) -> &'m str {
        self.operand(position).map_or("", Word::text)
    }

    /// Operands two by two from `position` on, as a phi and a switch have them.
    pub fn pairs(self, position: usize) -> impl Iterator<Item = (Word<'m>, Word<'m>)> {
        let rest = self.operands().skip(position);
        rest.clone().step_by(2).zip(rest.skip(1).step_by(2))
    }

    /// Every id that the instruction uses, its type included.
    pub fn ids(self) -> impl Iterator<Item = Word<'m>> {
        self.body().filter(|word| word.text().starts_with('%'))
    }

    /// The target of `%a = %b`. That is no instruction: it is how a pass asks for every use of
    /// `%a` to become `%b`, whatever else happens to `%b` in the same batch.
    pub fn alias(self) -> Option<Word<'m>> {
        let is_short = self.entry().has_result && self.entry().words.len() == 3;
        self.words().next_back().filter(|word| is_short && word.text().starts_with('%'))
    }
}

/// An instruction's place in the module.
impl<'m> Inst<'m> {
    pub fn block(self) -> Option<Inst<'m>> {
        self.entry().block.map(|index| self.module.inst(index))
    }

    pub fn function(self) -> Option<Inst<'m>> {
        self.entry().function.map(|index| self.module.inst(index))
    }

    /// What a block or a function holds, after its first instruction.
    pub fn contents(self) -> impl DoubleEndedIterator<Item = Inst<'m>> + Clone {
        (self.index + 1..self.entry().end).map(move |index| self.module.inst(index))
    }

    pub fn parameters(self) -> impl Iterator<Item = Inst<'m>> {
        let head = self.contents().take_while(|inst| inst.op() != Op::Label);
        head.filter(|inst| inst.op() == Op::FunctionParameter)
    }

    pub fn blocks(self) -> impl Iterator<Item = Inst<'m>> {
        self.contents().filter(|inst| inst.op() == Op::Label)
    }

    pub fn uses(self) -> impl Iterator<Item = Word<'m>> {
        self.entry().uses.iter().map(move |&index| Word { module: self.module, index })
    }

    /// The uses that need the instruction's result, as opposed to those that only describe it.
    pub fn real_uses(self) -> impl Iterator<Item = Word<'m>> {
        self.uses().filter(|word| !word.is_mention())
    }

    pub fn users(self) -> impl Iterator<Item = Inst<'m>> {
        self.real_uses().map(Word::inst)
    }

    pub fn is_unused(self) -> bool {
        self.real_uses().next().is_none()
    }

    /// Whether the instruction only describes the id in its first operand.
    pub fn is_annotation(self) -> bool {
        use Op::*;
        matches!(
            self.op(),
            Name | MemberName | ExecutionMode | ExecutionModeId | TypeForwardPointer
        ) || self.op().is_annotation()
            && !matches!(self.op(), DecorationGroup | GroupDecorate | GroupMemberDecorate)
    }

    /// The decorations of the instruction's id, and of its members.
    pub fn decorations(self) -> impl Iterator<Item = Inst<'m>> {
        let mentions = self.uses().filter(|word| word.is_mention()).map(Word::inst);
        mentions.filter(|inst| inst.op().is_annotation())
    }

    pub fn is_member_annotation(self) -> bool {
        use Op::*;
        matches!(
            self.op(),
            MemberName | MemberDecorate | MemberDecorateString | MemberDecorateIdEXT
        )
    }

    /// Which decoration this instruction gives.
    pub fn decoration(self) -> &'m str {
        self.literal(if self.is_member_annotation() { 2 } else { 1 })
    }

    /// Whether the instruction is debug information, or of another non-semantic set.
    pub fn is_debug(self) -> bool {
        match self.op() {
            Op::ExtInstImport => {
                self.literal(0).starts_with("\"NonSemantic.")
                    || self.literal(0).contains("DebugInfo")
            }
            Op::ExtInst | Op::ExtInstWithForwardRefsKHR => {
                self.input(0).is_some_and(|set| set.op() == Op::ExtInstImport && set.is_debug())
            }
            op => op.is_debug(),
        }
    }
}

/// An instruction's place in the text, and the patches that change it.
impl Inst<'_> {
    /// The span from the instruction's first word to its last.
    pub fn span(self) -> Span {
        let words = &self.module.words[self.entry().words.clone()];
        words[0].span.start..words[words.len() - 1].span.end
    }

    /// The instruction's line, or its share of one. For a block or a function, all their lines.
    pub fn lines(self) -> Span {
        self.line().start..self.module.inst(self.entry().end - 1).line().end
    }

    pub fn line(self) -> Span {
        let (Module { text, words, .. }, own) = (self.module, self.span());
        let next = words.get(self.entry().words.end).map_or(text.len(), |word| word.span.start);
        let end = text[own.end..next].find('\n').map_or(next, |at| own.end + at + 1);
        let unindented = text[..own.start].trim_end_matches([' ', '\t']);
        let opens_line = unindented.is_empty() || unindented.ends_with('\n');
        (if opens_line { unindented.len() } else { own.start })..end
    }

    /// Deletes this instruction alone.
    pub fn delete(self) -> Patch {
        Patch::delete(self.line())
    }

    /// Deletes the instruction with what it holds, and with the names, decorations and interface
    /// entries of all of that.
    pub fn erase(self) -> Vec<Patch> {
        let uses = [self].into_iter().chain(self.contents()).flat_map(Inst::uses);
        let mentions = uses.filter(|word| word.is_mention()).map(Word::delete_mention);
        [Patch::delete(self.lines())].into_iter().chain(mentions).collect()
    }

    /// Replaces what follows the result.
    pub fn rewrite(self, body: impl Into<String>) -> Patch {
        let start = self.body().next().map_or(self.span().end, |word| word.span().start);
        Patch::replace(start..self.span().end, body.into())
    }

    /// Deletes the operands from `position` on.
    pub fn truncate(self, position: usize) -> Option<Patch> {
        Some(Patch::delete(self.operand(position)?.delete().span.start..self.span().end))
    }

    pub fn insert_after(self, line: &str) -> Patch {
        let end = self.line().end;
        let gap = if self.module.text[..end].ends_with('\n') { "" } else { "\n" };
        Patch::insert(end, format!("{gap}{line}\n"))
    }

    /// An edit that the search will know by this instruction.
    pub fn edit(self, variant: impl Hash, patches: Vec<Patch>) -> Edit {
        Edit::new(patches).at(self.span().start).variant(variant)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Word<'m> {
    module: &'m Module<'m>,
    index: usize,
}

impl<'m> Word<'m> {
    pub fn span(self) -> Span {
        self.module.words[self.index].span.clone()
    }

    pub fn text(self) -> &'m str {
        &self.module.text[self.span()]
    }

    pub fn inst(self) -> Inst<'m> {
        self.module.inst(self.module.words[self.index].inst)
    }

    pub fn def(self) -> Option<Inst<'m>> {
        self.module.words[self.index].def.map(|index| self.module.inst(index))
    }

    /// The word's index among the operands. A result's type is no operand.
    pub fn position(self) -> Option<usize> {
        self.index.checked_sub(self.inst().entry().operands)
    }

    /// The value of a literal index, or of the constant that it names.
    pub fn index(self) -> Option<usize> {
        let literal = match self.def() {
            Some(def) if def.op() == Op::Constant => def.literal(0),
            Some(def) if def.op() == Op::ConstantNull => "0",
            _ => self.text(),
        };
        lex::integer(literal)?.try_into().ok()
    }

    /// Whether the word describes an id rather than needing it: a name's or a decoration's target,
    /// or an entry of an interface.
    pub fn is_mention(self) -> bool {
        match (self.inst().op(), self.position()) {
            (Op::EntryPoint, Some(3..)) => true,
            (Op::GroupDecorate | Op::GroupMemberDecorate, Some(1..)) => true,
            (_, Some(0)) => self.inst().is_annotation(),
            _ => false,
        }
    }

    pub fn delete_mention(self) -> Patch {
        match self.inst().op() {
            Op::EntryPoint | Op::GroupDecorate => self.delete(),
            Op::GroupMemberDecorate => self.delete_pair(),
            _ => self.inst().delete(),
        }
    }

    /// Deletes the word with the space before it.
    pub fn delete(self) -> Patch {
        let before = self.index.checked_sub(1).map_or(0, |it| self.module.words[it].span.end);
        Patch::delete(before..self.span().end)
    }

    /// Deletes the word and the operand after it.
    pub fn delete_pair(self) -> Patch {
        let last = self.position().and_then(|at| self.inst().operand(at + 1)).unwrap_or(self);
        Patch::delete(self.delete().span.start..last.span().end)
    }

    pub fn replace(self, with: impl ToString) -> Patch {
        Patch::replace(self.span(), with.to_string())
    }
}
