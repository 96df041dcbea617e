//! What is being searched: commits, releases or pass limits, each with those that it follows.

use std::collections::BTreeMap;
use std::ops::Add;

pub(crate) struct Node {
    /// The name under which a verdict is kept, whichever graph the node turns up in.
    pub(crate) id: String,
    pub(crate) parents: Vec<usize>,
    /// Whether the node could be the culprit. Other nodes are tested only to confirm a child.
    pub(crate) candidate: bool,
    /// Whether the node was built before this search asked for it, so that a test costs next to nothing.
    pub(crate) ready: bool,
    /// How likely a candidate is to be the culprit, relative to the others.
    pub(super) weight: f64,
    /// The builds that plain bisection takes if this is the culprit. Only a weighed graph has them.
    pub(super) plain_builds: Option<usize>,
}

impl Node {
    pub(crate) fn new(id: String, parents: Vec<usize>, candidate: bool) -> Self {
        Node { id, parents, candidate, ready: false, weight: 1.0, plain_builds: None }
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
        let mut graph = self.part(&self.with_descendants(self.only(oldest)));
        graph.nodes[1..].iter_mut().for_each(|node| node.candidate = true);
        graph
    }

    /// The `kept` nodes, in their order. None is weighed or ready.
    pub(super) fn part(&self, kept: &[bool]) -> Graph {
        let mut moved = vec![None; kept.len()];
        let mut nodes = Vec::new();
        for (at, node) in self.nodes.iter().enumerate().filter(|(at, _)| kept[*at]) {
            moved[at] = Some(nodes.len());
            let parents = node.parents.iter().filter_map(|&parent| moved[parent]).collect();
            nodes.push(Node::new(node.id.clone(), parents, node.candidate));
        }
        Graph { nodes }
    }

    /// For each node in `open`, how many candidates in `open` it contains, itself included.
    /// No path between two open nodes may leave `open`.
    pub(super) fn reach(&self, open: &[bool]) -> Vec<usize> {
        self.sums(open, |node| usize::from(node.candidate))
    }

    /// As `reach`, but the candidates' weight in place of their number.
    pub(super) fn weight_reached(&self, open: &[bool]) -> Vec<f64> {
        self.sums(open, |node| if node.candidate { node.weight } else { 0.0 })
    }

    fn sums<T: Copy + Default + Add<Output = T>>(
        &self,
        open: &[bool],
        of: fn(&Node) -> T,
    ) -> Vec<T> {
        let mut sums = vec![T::default(); open.len()];
        for (at, node) in self.nodes.iter().enumerate().filter(|(at, _)| open[*at]) {
            let inherited = match node.parents[..] {
                [] => T::default(),
                [parent] => sums[parent],
                [first, ref others @ ..] => {
                    let merged = self.merged_in(first, others, open).into_iter();
                    merged.fold(sums[first], |sum, merged| sum + of(&self.nodes[merged]))
                }
            };
            sums[at] = inherited + of(node);
        }
        sums
    }

    /// The open nodes that `others` contain and `first` does not. The walk ends where
    /// the branches meet, so it costs a branch's length and not the history's.
    fn merged_in(&self, first: usize, others: &[usize], open: &[bool]) -> Vec<usize> {
        let mut in_first: BTreeMap<usize, bool> = others.iter().map(|&at| (at, false)).collect();
        in_first.insert(first, true);
        let mut merged = Vec::new();
        while in_first.values().any(|&shared| !shared) {
            let Some((at, shared)) = in_first.pop_last().filter(|(at, _)| open[*at]) else {
                continue;
            };
            merged.extend((!shared).then_some(at));
            for &parent in &self.nodes[at].parents {
                *in_first.entry(parent).or_default() |= shared;
            }
        }
        merged
    }
}
