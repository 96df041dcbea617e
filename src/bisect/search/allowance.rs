//! Bounds what wrong weights can cost: whichever node is the culprit, the search takes at most
//! `SPARE_BUILDS` more than plain bisection would for that same culprit, as long as none is skipped.
//!
//! A split by weight is permitted only if plain bisection, taking over after it, keeps that bound for
//! every suspect. So the bound holds at the start, and after each split of either kind.

use crate::problem::retry::Mark;

use super::{Cost, Graph, most_telling};

const SPARE_BUILDS: usize = 2;

impl Graph {
    /// Gives each node its weight, which must be above 0.
    pub(crate) fn weigh(&mut self, weights: &[f64]) {
        let size = self.nodes.len();
        let plain: Vec<_> = plain_builds(self, &vec![true; size], |at| at == size - 1).collect();
        plain.into_iter().for_each(|(at, builds)| self.nodes[at].plain_builds = Some(builds));
        self.nodes.iter_mut().zip(weights).for_each(|(node, &weight)| node.weight = weight);
    }
}

/// Whether the bound still holds after a test of `split`, whatever its verdict.
pub(super) fn permits(graph: &Graph, marks: &[Option<Mark>], open: &[bool], split: usize) -> bool {
    let is_paid = |&at: &usize| {
        let node = &graph.nodes[at];
        node.candidate && !node.ready && matches!(marks[at], Some(Mark::Fails | Mark::Passes))
    };
    // The last node is the newer end, which is not the search's choice.
    let spent = (0..marks.len() - 1).filter(is_paid).count() + 1;
    let contained = graph.with_ancestors(graph.only(split));
    [true, false].into_iter().all(|side| {
        let left: Vec<bool> = (0..open.len()).map(|at| open[at] && contained[at] == side).collect();
        let is_tested = |at: usize| at == split || marks[at].is_some();
        plain_builds(graph, &left, is_tested).all(|(culprit, builds)| {
            graph.nodes[culprit]
                .plain_builds
                .is_some_and(|plain| spent + builds <= plain + SPARE_BUILDS)
        })
    })
}

/// Some of the suspects, and the tests by which plain bisection has come to them.
struct Branch {
    graph: Graph,
    /// The place of each node in the whole graph.
    places: Vec<usize>,
    tests: Vec<usize>,
}

impl Branch {
    fn new(
        graph: &Graph,
        place: impl Fn(usize) -> usize,
        kept: &[bool],
        tests: Vec<usize>,
    ) -> Self {
        let places = (0..kept.len()).filter(|&at| kept[at]).map(place).collect();
        Branch { graph: graph.part(kept), places, tests }
    }
}

/// Each candidate in `open`, with the builds that plain bisection takes to find and confirm it.
/// Parents that are no candidates are left out, since every search has to build those.
fn plain_builds(
    whole: &Graph,
    open: &[bool],
    is_tested: impl Fn(usize) -> bool,
) -> impl Iterator<Item = (usize, usize)> {
    let mut branches = vec![Branch::new(whole, |at| at, open, Vec::new())];
    std::iter::from_fn(move || {
        loop {
            let Branch { graph, places, mut tests } = branches.pop()?;
            let size = places.len();
            let suspects: Vec<usize> = (0..size).filter(|&at| graph.nodes[at].candidate).collect();
            if let [only] = suspects[..] {
                let culprit = places[only];
                let is_due = |&&at: &&usize| {
                    whole.nodes[at].candidate && !is_tested(at) && !tests.contains(&at)
                };
                let proofs =
                    [culprit].iter().chain(&whole.nodes[culprit].parents).filter(is_due).count();
                return Some((culprit, tests.len() + proofs));
            }
            let (marks, all) = (vec![None; size], vec![true; size]);
            let Some(split) = most_telling(&graph, &marks, &all, &suspects, Cost::Build, 0.0)
            else {
                continue;
            };
            tests.push(places[split]);
            let older = graph.with_ancestors(graph.only(split));
            let newer = older.iter().map(|is_older| !is_older).collect();
            let branch =
                |kept: Vec<bool>| Branch::new(&graph, |at| places[at], &kept, tests.clone());
            branches.extend([older, newer].map(branch));
        }
    })
}

#[cfg(test)]
mod tests {
    use super::super::Seeking;
    use super::super::histories::History;
    use super::super::tests::{confirmed, solve};
    use super::*;

    /// The builds that it takes to find and confirm `culprit`, without the two ends.
    fn builds(graph: &Graph, culprit: usize) -> usize {
        let holds = graph.with_descendants(graph.only(culprit)).into_iter();
        let truth: Vec<Mark> =
            holds.map(|is| if is { Mark::Fails } else { Mark::Passes }).collect();
        let (found, tests) = solve(graph, &truth, Seeking::Cause);
        assert_eq!(found, confirmed(culprit));
        tests - 2
    }

    fn line(commits: usize) -> Vec<Vec<usize>> {
        (0..=commits).map(|at| at.checked_sub(1).into_iter().collect()).collect()
    }

    /// The most builds that the weights cost any culprit, beyond those of plain bisection.
    fn worst_loss(parents: &[Vec<usize>], weight: impl FnMut(usize) -> f64) -> usize {
        let (plain, mut weighed) = (Graph::of(parents), Graph::of(parents));
        weighed.weigh(&(0..parents.len()).map(weight).collect::<Vec<_>>());
        let loss = |culprit| builds(&weighed, culprit).saturating_sub(builds(&plain, culprit));
        (1..parents.len()).map(loss).max().unwrap()
    }

    #[test]
    fn no_weights_cost_any_culprit_on_a_line_more_than_two_builds() {
        let mut worst = 0;
        for commits in 1..=34 {
            assert_eq!(worst_loss(&line(commits), |_| 1.0), 0);
            for growth in [0.4f64, 0.8, 2.5] {
                worst = worst.max(worst_loss(&line(commits), |at| growth.powi(at as i32)));
            }
        }
        assert_eq!(worst, 2);
    }

    #[test]
    fn no_weights_cost_any_culprit_among_merges_more_than_two_builds() {
        let loss = |seed: u64| {
            let mut random = fastrand::Rng::with_seed(!seed);
            let history = History::random(seed, 5..50);
            worst_loss(&history.parents, |_| 2f64.powi(random.i32(0..30)))
        };
        assert_eq!((0..40).map(loss).max(), Some(2));
    }

    #[test]
    fn a_right_guess_takes_half_the_builds_or_fewer() {
        for culprit in [1, 77, 128, 200, 256] {
            let mut graph = Graph::of(&line(256));
            let weight = |at| if at == culprit { 2000.0 } else { 1.0 };
            graph.weigh(&(0..=256).map(weight).collect::<Vec<_>>());
            assert!(builds(&graph, culprit) <= 4, "{culprit}: {}", builds(&graph, culprit));
        }
    }
}
