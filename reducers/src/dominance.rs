//! Reachability and dominance in a control-flow graph whose blocks are numbers. Knows no language.

use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Default)]
pub(crate) struct Dominance {
    /// For each reachable block, when a walk of the dominator tree enters it and leaves it.
    visits: FxHashMap<usize, (usize, usize)>,
}

impl Dominance {
    /// Adds one function, by the algorithm of Cooper, Harvey and Kennedy.
    pub fn add(&mut self, entry: usize, successors: impl Fn(usize) -> Vec<usize>) {
        let order = postorder(entry, &successors);
        let positions: FxHashMap<usize, usize> = order.iter().copied().zip(0..).collect();
        let mut predecessors = vec![Vec::new(); order.len()];
        for (at, &block) in order.iter().enumerate() {
            successors(block).iter().for_each(|next| predecessors[positions[next]].push(at));
        }
        let root = order.len() - 1;
        let mut parents = vec![usize::MAX; order.len()];
        parents[root] = root;
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for at in (0..root).rev() {
                let known =
                    predecessors[at].iter().copied().filter(|&it| parents[it] != usize::MAX);
                let common = known.reduce(|mut a, mut b| {
                    while a != b {
                        (a, b) = (parents[a.min(b)], a.max(b));
                    }
                    a
                });
                let parent = common.unwrap_or(root);
                changed |= std::mem::replace(&mut parents[at], parent) != parent;
            }
        }
        let mut sizes = vec![1; order.len()];
        (0..root).for_each(|at| sizes[parents[at]] += sizes[at]);
        let mut free = vec![0; order.len()];
        for at in (0..=root).rev() {
            let enter = free[parents[at]];
            free[parents[at]] += sizes[at];
            free[at] = enter + 1;
            self.visits.insert(order[at], (enter, enter + sizes[at]));
        }
    }

    pub fn is_reachable(&self, block: usize) -> bool {
        self.visits.contains_key(&block)
    }

    /// Whether `from` dominates `to`, in one function. Every block dominates an unreachable one.
    pub fn dominates(&self, from: usize, to: usize) -> bool {
        self.visits.get(&to).is_none_or(|(at, _)| {
            self.visits.get(&from).is_some_and(|(enter, leave)| (enter..leave).contains(&at))
        })
    }
}

/// The blocks that `start` leads to, each after those that it leads to.
pub(crate) fn postorder(start: usize, next: impl Fn(usize) -> Vec<usize>) -> Vec<usize> {
    let (mut order, mut seen) = (Vec::new(), FxHashSet::from_iter([start]));
    let mut stack = vec![(start, next(start))];
    while let Some((block, rest)) = stack.last_mut() {
        match rest.pop() {
            Some(successor) if seen.insert(successor) => stack.push((successor, next(successor))),
            Some(_) => {}
            None => {
                order.push(*block);
                stack.pop();
            }
        }
    }
    order
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dominator_is_a_block_without_which_the_other_is_cut_off() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..200 {
            let edges: Vec<Vec<usize>> = (0..9)
                .map(|_| (0..random.usize(..4)).map(|_| random.usize(..9)).collect())
                .collect();
            let mut dominance = Dominance::default();
            dominance.add(0, |block| edges[block].clone());
            for from in 0..9 {
                let reached =
                    postorder(0, |it| if it == from { vec![] } else { edges[it].clone() });
                for to in 0..9 {
                    assert_eq!(dominance.dominates(from, to), from == to || !reached.contains(&to));
                }
            }
        }
    }
}
