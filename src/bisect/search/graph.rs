//! What is being searched: commits, releases or pass limits, each with those that it follows.

use std::collections::BTreeMap;

pub(crate) struct Node {
    /// The name under which a verdict is kept, whichever graph the node turns up in.
    pub(crate) id: String,
    pub(crate) parents: Vec<usize>,
    /// Whether the node could be the culprit. Other nodes are tested only to confirm a child.
    pub(crate) candidate: bool,
    /// Whether the node is built already, so that a test costs next to nothing.
    pub(crate) ready: bool,
}

impl Node {
    pub(crate) fn new(id: String, parents: Vec<usize>, candidate: bool) -> Self {
        Node { id, parents, candidate, ready: false }
    }
}

/// Parents come before their children, and the last node is the newer end.
pub(crate) struct Graph {
    pub(crate) nodes: Vec<Node>,
}

impl Graph {
    /// A graph in which each node follows the one before. The first is the older end.
    pub(crate) fn line(ids: impl IntoIterator<Item = String>) -> Self {
        let node = |(at, id): (usize, String)| {
            Node::new(id, at.checked_sub(1).into_iter().collect(), at > 0)
        };
        Graph { nodes: ids.into_iter().enumerate().map(node).collect() }
    }

    /// Each node is named by its place, and is a candidate if it has a parent.
    #[cfg(test)]
    pub(super) fn of(parents: &[impl AsRef<[usize]>]) -> Self {
        let node = |(at, parents): (usize, &[usize])| {
            Node::new(at.to_string(), parents.to_vec(), !parents.is_empty())
        };
        Graph { nodes: parents.iter().map(AsRef::as_ref).enumerate().map(node).collect() }
    }

    /// Extends `set` with the ancestors of its members.
    pub(super) fn with_ancestors(&self, mut set: Vec<bool>) -> Vec<bool> {
        for (at, node) in self.nodes.iter().enumerate().rev() {
            if set[at] {
                node.parents.iter().for_each(|&parent| set[parent] = true);
            }
        }
        set
    }

    /// Extends `set` with the descendants of its members.
    pub(super) fn with_descendants(&self, mut set: Vec<bool>) -> Vec<bool> {
        for (at, node) in self.nodes.iter().enumerate() {
            set[at] |= node.parents.iter().any(|&parent| set[parent]);
        }
        set
    }

    pub(super) fn only(&self, member: usize) -> Vec<bool> {
        (0..self.nodes.len()).map(|at| at == member).collect()
    }

    /// `oldest` and its descendants, all of which are candidates.
    pub(crate) fn descending_from(&self, oldest: usize) -> Graph {
        let kept = self.with_descendants(self.only(oldest));
        let mut moved = vec![None; kept.len()];
        let mut nodes = Vec::new();
        for (at, node) in self.nodes.iter().enumerate().filter(|(at, _)| kept[*at]) {
            moved[at] = Some(nodes.len());
            nodes.push(Node {
                id: node.id.clone(),
                parents: node.parents.iter().filter_map(|&parent| moved[parent]).collect(),
                candidate: at != oldest || node.candidate,
                ready: node.ready,
            });
        }
        Graph { nodes }
    }

    /// For each node in `open`, how many candidates in `open` it contains, itself included.
    /// No path between two open nodes may leave `open`.
    pub(super) fn reach(&self, open: &[bool]) -> Vec<usize> {
        let mut reach = vec![0; open.len()];
        for (at, node) in self.nodes.iter().enumerate().filter(|(at, _)| open[*at]) {
            let inherited = match node.parents[..] {
                [] => 0,
                [parent] => reach[parent],
                [first, ref others @ ..] => reach[first] + self.merged_in(first, others, open),
            };
            reach[at] = inherited + usize::from(node.candidate);
        }
        reach
    }

    /// Counts the open candidates that `others` contain and `first` does not. The walk ends where
    /// the branches meet, so it costs a branch's length and not the history's.
    fn merged_in(&self, first: usize, others: &[usize], open: &[bool]) -> usize {
        let mut in_first: BTreeMap<usize, bool> = others.iter().map(|&at| (at, false)).collect();
        in_first.insert(first, true);
        let mut count = 0;
        while in_first.values().any(|&shared| !shared) {
            let Some((at, shared)) = in_first.pop_last().filter(|(at, _)| open[*at]) else {
                continue;
            };
            count += usize::from(!shared && self.nodes[at].candidate);
            for &parent in &self.nodes[at].parents {
                *in_first.entry(parent).or_default() |= shared;
            }
        }
        count
    }
}
