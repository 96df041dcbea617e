//! The type of each node of a tree. A shader has few distinct types, so each is stored once.

use std::ops::Index;

use rustc_hash::FxHashMap;

use super::types::Type;

pub(super) struct TypeTable<'t> {
    /// For each node, an index into `distinct`.
    of_node: Vec<u32>,
    distinct: Vec<Type<'t>>,
    indices: FxHashMap<Type<'t>, u32>,
}

impl<'t> TypeTable<'t> {
    /// Every node starts with an unknown type.
    pub fn new(nodes: usize) -> Self {
        let (of_node, distinct) = (vec![0; nodes], vec![Type::Unknown]);
        TypeTable { of_node, distinct, indices: FxHashMap::default() }
    }

    pub fn set(&mut self, node: usize, kind: Type<'t>) {
        self.of_node[node] = *self.indices.entry(kind).or_insert_with_key(|kind| {
            self.distinct.push(kind.clone());
            self.distinct.len() as u32 - 1
        });
    }
}

impl<'t> Index<usize> for TypeTable<'t> {
    type Output = Type<'t>;

    fn index(&self, node: usize) -> &Type<'t> {
        &self.distinct[self.of_node[node] as usize]
    }
}
