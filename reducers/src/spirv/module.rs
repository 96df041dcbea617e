//! A module's assembly text, parsed into instructions, blocks and functions, with each id's
//! definition and uses. Parsing never fails: what the grammar does not know stays opaque.

use std::ops::Range;
use std::sync::OnceLock;

use rspirv::grammar::OperandKind;
use rspirv::spirv::Op;
use rustc_hash::FxHashMap;

use super::flow::Flow;
use super::grammar::{self, Rule};
use super::inst::{Inst, Word};
use super::lex;
use crate::edit::Span;

pub(super) struct WordEntry {
    pub span: Span,
    pub inst: usize,
    /// The instruction that defines the id which this word uses.
    pub def: Option<usize>,
}

pub(super) struct InstEntry {
    pub words: Range<usize>,
    pub rule: Option<Rule>,
    pub has_result: bool,
    pub has_type: bool,
    /// The first word after the result, the opcode and the type.
    pub operands: usize,
    pub block: Option<usize>,
    pub function: Option<usize>,
    /// For a label or a function, the instruction after its last one.
    pub end: usize,
    pub uses: Vec<usize>,
}

pub(super) struct Module<'t> {
    pub text: &'t str,
    pub words: Vec<WordEntry>,
    pub entries: Vec<InstEntry>,
    defs: FxHashMap<&'t str, usize>,
    flow: OnceLock<Flow>,
}

impl<'t> Module<'t> {
    pub fn parse(text: &'t str) -> Self {
        let words = lex::words(text).map(|span| WordEntry { span, inst: 0, def: None }).collect();
        let mut module = Module {
            text,
            words,
            entries: Vec::new(),
            defs: FxHashMap::default(),
            flow: OnceLock::new(),
        };
        module.split();
        module.nest();
        module.link();
        module
    }

    fn spelling(&self, word: usize) -> &'t str {
        self.words.get(word).map_or("", |word| &self.text[word.span.clone()])
    }

    fn starts_result(&self, word: usize) -> bool {
        self.spelling(word).starts_with('%') && self.spelling(word + 1) == "="
    }

    fn starts_instruction(&self, word: usize) -> bool {
        let spelling = self.spelling(word);
        let opens_line = || {
            let gap = self.words[word - 1].span.end..self.words[word].span.start;
            self.text[gap].contains('\n')
        };
        self.starts_result(word)
            || lex::is_opcode(spelling)
            || spelling.starts_with('!') && opens_line()
    }

    fn split(&mut self) {
        let count = self.words.len();
        let mut start = 0;
        while start < count {
            let has_result = self.starts_result(start);
            let opcode = if has_result { start + 2 } else { start };
            let end = (opcode + 1..count).find(|&it| self.starts_instruction(it)).unwrap_or(count);
            let rule = self.spelling(opcode).strip_prefix("Op").and_then(grammar::rule_named);
            let has_type = opcode + 1 < end
                && rule.is_some_and(|rule| grammar::has_operand(rule, OperandKind::IdResultType));
            let has_opcode = lex::is_opcode(self.spelling(opcode));
            let index = self.entries.len();
            self.words[start..end].iter_mut().for_each(|word| word.inst = index);
            if has_result {
                self.defs.entry(self.spelling(start)).or_insert(index);
            }
            self.entries.push(InstEntry {
                words: start..end,
                rule,
                has_result,
                has_type,
                operands: opcode + usize::from(has_opcode) + usize::from(has_type),
                block: None,
                function: None,
                end: index + 1,
                uses: Vec::new(),
            });
            start = end;
        }
    }

    fn nest(&mut self) {
        let (mut function, mut block) = (None, None);
        for index in 0..self.entries.len() {
            let op = self.inst(index).op();
            match op {
                Op::Function => (function, block) = (Some(index), None),
                Op::Label if function.is_some() => block = Some(index),
                Op::FunctionEnd => block = None,
                _ => {}
            }
            (self.entries[index].function, self.entries[index].block) = (function, block);
            for owner in [function, block].into_iter().flatten() {
                self.entries[owner].end = index + 1;
            }
            if op == Op::FunctionEnd {
                function = None;
            }
        }
    }

    fn link(&mut self) {
        for index in 0..self.words.len() {
            let (spelling, entry) = (self.spelling(index), &self.entries[self.words[index].inst]);
            let is_result = entry.has_result && entry.words.start == index;
            if spelling.starts_with('%')
                && !is_result
                && let Some(&def) = self.defs.get(spelling)
            {
                self.words[index].def = Some(def);
                self.entries[def].uses.push(index);
            }
        }
    }

    pub fn inst(&self, index: usize) -> Inst<'_> {
        Inst { module: self, index }
    }

    pub fn insts(&self) -> impl DoubleEndedIterator<Item = Inst<'_>> {
        (0..self.entries.len()).map(|index| self.inst(index))
    }

    pub fn all(&self, op: Op) -> impl DoubleEndedIterator<Item = Inst<'_>> {
        self.insts().filter(move |inst| inst.op() == op)
    }

    /// The instructions outside functions.
    pub fn globals(&self) -> impl Iterator<Item = Inst<'_>> {
        self.insts().filter(|inst| inst.function().is_none())
    }

    pub fn blocks(&self) -> impl Iterator<Item = Inst<'_>> {
        self.all(Op::Label).filter(|label| label.function().is_some())
    }

    /// The instruction that defines `name`, which includes the `%`.
    pub fn def(&self, name: &str) -> Option<Inst<'_>> {
        self.defs.get(name).map(|&index| self.inst(index))
    }

    /// The instruction of this module that defines the id which `other` defines in its own.
    pub fn counterpart(&self, other: Inst<'_>) -> Option<Inst<'_>> {
        self.def(other.name())
    }

    /// Every use of an id that nothing defines.
    pub fn undefined(&self) -> impl Iterator<Item = Word<'_>> {
        self.insts().flat_map(Inst::ids).filter(|word| word.def().is_none())
    }

    pub fn flow(&self) -> &Flow {
        self.flow.get_or_init(|| Flow::of(self))
    }
}
