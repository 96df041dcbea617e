//! Control flow: edges between blocks, what is reachable, and dominance.

use rustc_hash::FxHashMap;

use super::module::{Class, Module};
use super::syntax::{Statement, Token};
use crate::dominance::Dominance;

#[derive(Default)]
pub(super) struct Flow {
    predecessors: FxHashMap<usize, Vec<usize>>,
    dominance: Dominance,
}

impl Flow {
    pub fn of(module: &Module<'_>) -> Flow {
        let mut flow = Flow::default();
        let next =
            |block| module.statement(block).successors().map(|it| it.index).collect::<Vec<_>>();
        for block in module.blocks() {
            for successor in next(block.index) {
                flow.predecessors.entry(successor).or_default().push(block.index);
            }
            if block.function().is_some_and(|head| head.index + 1 == block.index) {
                flow.dominance.add(block.index, next);
            }
        }
        flow
    }
}

/// What a block's first statement says about the block.
impl<'m> Statement<'m> {
    pub fn label(self) -> Option<Token<'m>> {
        self.name().filter(|_| self.class() == Class::Label)
    }

    pub fn terminator(self) -> Option<Statement<'m>> {
        self.members().next_back().filter(|last| last.is_terminator())
    }

    /// The blocks that this block branches to, one for each edge.
    pub fn successors(self) -> impl Iterator<Item = Statement<'m>> {
        let named =
            self.terminator().into_iter().flat_map(|it| it.body().tokens()).filter_map(Token::def);
        named.map(Token::statement).filter(|it| it.class() == Class::Label)
    }

    /// The blocks that branch to this block, one for each edge.
    pub fn predecessors(self) -> Vec<Statement<'m>> {
        let indices = self.module.flow().predecessors.get(&self.index).into_iter().flatten();
        indices.map(|&index| self.module.statement(index)).collect()
    }

    pub fn is_reachable(self) -> bool {
        self.module.flow().dominance.is_reachable(self.index)
    }

    /// Whether every path to the instruction `other` passes this one.
    pub fn dominates(self, other: Statement<'m>) -> bool {
        match self.block().zip(other.block()).filter(|_| self.function() == other.function()) {
            Some((from, to)) if from == to => self.index <= other.index,
            Some((from, to)) => self.module.flow().dominance.dominates(from.index, to.index),
            None => false,
        }
    }
}
