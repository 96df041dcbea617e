//! Control flow: edges between blocks, what is reachable, and dominance.

use rspirv::grammar::reflect;
use rspirv::spirv::Op;
use rustc_hash::{FxHashMap, FxHashSet};

use super::inst::{Inst, Word};
use super::module::Module;
use crate::dominance::{Dominance, postorder};

pub(super) struct Flow {
    predecessors: FxHashMap<usize, Vec<usize>>,
    dominance: Dominance,
    /// Blocks that are reachable if a header counts as branching to the blocks that it names.
    in_structure: FxHashSet<usize>,
}

impl Flow {
    pub fn of(module: &Module<'_>) -> Flow {
        let (predecessors, dominance, in_structure) = Default::default();
        let mut flow = Flow { predecessors, dominance, in_structure };
        for block in module.blocks() {
            for successor in block.successors() {
                flow.predecessors.entry(successor.index).or_default().push(block.index);
            }
        }
        let next = |block| module.inst(block).successors().into_iter().map(|it| it.index);
        for entry in module.all(Op::Function).filter_map(|function| function.blocks().next()) {
            flow.dominance.add(entry.index, |block| next(block).collect());
            flow.in_structure.extend(postorder(entry.index, |block| {
                let named = module.inst(block).merge().into_iter().flat_map(labels);
                next(block).chain(named.map(|it| it.index)).collect()
            }));
        }
        flow
    }
}

/// The blocks of its own function that an instruction names.
fn labels(inst: Inst<'_>) -> impl Iterator<Item = Inst<'_>> {
    let defs = inst.operands().filter_map(Word::def);
    defs.filter(move |def| def.op() == Op::Label && def.function() == inst.function())
}

/// What a label says about its block.
impl<'m> Inst<'m> {
    fn last_instructions(self) -> impl Iterator<Item = Inst<'m>> {
        self.contents().rev().filter(|inst| !reflect::is_location_debug(inst.op()))
    }

    pub fn terminator(self) -> Option<Inst<'m>> {
        self.last_instructions().next().filter(|last| reflect::is_block_terminator(last.op()))
    }

    /// The merge instruction of a header.
    pub fn merge(self) -> Option<Inst<'m>> {
        self.last_instructions().nth(1).filter(|inst| inst.is_merge())
    }

    pub fn loop_merge(self) -> Option<Inst<'m>> {
        self.merge().filter(|merge| merge.op() == Op::LoopMerge)
    }

    /// Whether a header names this block as its merge block or its continue target.
    pub fn is_named_by_header(self) -> bool {
        self.users().any(Inst::is_merge)
    }

    /// The blocks that this block branches to, each once.
    pub fn successors(self) -> Vec<Inst<'m>> {
        let mut blocks: Vec<Inst<'m>> = self.terminator().into_iter().flat_map(labels).collect();
        blocks.sort_by_key(|block| block.index);
        blocks.dedup();
        blocks
    }

    pub fn predecessors(self) -> impl ExactSizeIterator<Item = Inst<'m>> {
        let indices = self.module.flow().predecessors.get(&self.index);
        indices.map_or(&[][..], Vec::as_slice).iter().map(move |&index| self.module.inst(index))
    }

    pub fn is_reachable(self) -> bool {
        self.module.flow().dominance.is_reachable(self.index)
    }

    pub fn is_in_structure(self) -> bool {
        self.module.flow().in_structure.contains(&self.index)
    }

    /// Whether every path to `other` passes this instruction, or the two are one. Globals
    /// dominate every function, and all of a function dominates what it cannot reach.
    pub fn dominates(self, other: Inst<'m>) -> bool {
        let (Some(from), Some(to)) = (self.block(), other.block()) else {
            return self.function().is_none_or(|it| Some(it) == other.function() || it == self);
        };
        if from == to {
            return self.index <= other.index;
        }
        self.function() == other.function()
            && self.module.flow().dominance.dominates(from.index, to.index)
    }

    pub fn is_merge(self) -> bool {
        matches!(self.op(), Op::SelectionMerge | Op::LoopMerge)
    }

    /// Whether the instruction is part of a function's frame, and not something a block does.
    pub fn is_structure(self) -> bool {
        matches!(self.op(), Op::Function | Op::FunctionParameter | Op::FunctionEnd | Op::Label)
            || self.is_merge()
            || reflect::is_block_terminator(self.op())
    }
}
