//! Bisection as a pure function from verdicts to the next thing to test. It knows nothing of git,
//! compilers or files, and keeps no state, so a resumed run continues from its verdicts alone.

mod allowance;
mod graph;
#[cfg(test)]
mod histories;
mod repeats;
#[cfg(test)]
mod simulation;
mod verdicts;

use crate::problem::retry::Mark;
pub(super) use graph::{Graph, Node};
pub(super) use repeats::Repeats;
pub(super) use verdicts::Verdicts;

/// After one skip, this share of the suspects is guessed to be untestable, times `STRETCH_GROWTH`.
const FIRST_STRETCH: f64 = 1.0 / 64.0;
/// One skip may be one bad commit. Each further one is evidence of a stretch so much longer.
const STRETCH_GROWTH: f64 = 4.0;
/// How far a split goes by the suspects' weight and not by their number. The first is taken whose
/// split the allowance permits.
const TRUST: [f64; 6] = [1.0, 0.875, 0.75, 0.625, 0.5, 0.25];

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Seeking {
    /// The older end passes and the newer fails.
    Cause,
    /// The older end fails and the newer passes.
    Fix,
}

impl Seeking {
    /// The verdicts before the change, and from it on.
    fn sides(self) -> (Option<Mark>, Option<Mark>) {
        match self {
            Seeking::Cause => (Some(Mark::Passes), Some(Mark::Fails)),
            Seeking::Fix => (Some(Mark::Fails), Some(Mark::Passes)),
        }
    }
}

/// What one test costs, which sets how hard to look for a testable spot among skips.
#[derive(Clone, Copy)]
pub(super) enum Cost {
    Build,
    Run,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Conclusion {
    /// `confirmed`: the node and each of its parents were tested, and it differs from them all.
    Culprit { node: usize, confirmed: bool },
    /// Only a weak match points to `node`. It is one of `suspects`, which are oldest first.
    Likely { node: usize, suspects: Vec<usize> },
    /// Skips hide which of these nodes is the culprit. Oldest first.
    Suspects(Vec<usize>),
    /// The change came with something that is no candidate.
    Elsewhere,
}

/// How much is left to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Standing {
    pub(super) candidates: usize,
    pub(super) oldest: usize,
    pub(super) newest: usize,
}

impl Standing {
    /// How many tests are left, if none is skipped.
    pub(super) fn steps_left(self) -> u32 {
        self.candidates.next_power_of_two().ilog2().max(1)
    }
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Next {
    Test(usize, Standing),
    Done(Conclusion),
}

/// `marks` has an entry for each node of `graph`.
fn next(graph: &Graph, marks: &[Option<Mark>], seeking: Seeking, cost: Cost) -> Next {
    let (before, after) = seeking.sides();
    let (open, suspects) = suspects(graph, marks, seeking);
    let (Some(&oldest), Some(&newest)) = (suspects.first(), suspects.last()) else {
        return Next::Done(Conclusion::Elsewhere);
    };
    let standing = Standing { candidates: suspects.len(), oldest, newest };
    if let [node] = suspects[..] {
        let parents = &graph.nodes[node].parents;
        if let Some(&at) = [node].iter().chain(parents).find(|&&at| marks[at].is_none()) {
            return Next::Test(at, standing);
        }
        let confirmed = marks[node] == after && parents.iter().all(|&at| marks[at] == before);
        return Next::Done(Conclusion::Culprit { node, confirmed });
    }
    let split = |trust| most_telling(graph, marks, &open, &suspects, cost, trust);
    let Some(plain) = split(0.0) else { return Next::Done(Conclusion::Suspects(suspects)) };
    let is_permitted = |&at: &usize| {
        at == plain || graph.nodes[at].ready || allowance::permits(graph, marks, &open, at)
    };
    let is_weighed = graph.nodes[newest].plain_builds.is_some();
    let weighed = TRUST.into_iter().filter(|_| is_weighed).filter_map(split).find(is_permitted);
    Next::Test(weighed.unwrap_or(plain), standing)
}

/// For each node, the bits that its verdict would tell of the culprit. 0 if it divides no suspects.
fn information(graph: &Graph, marks: &[Option<Mark>], seeking: Seeking) -> Vec<f64> {
    let (open, suspects) = suspects(graph, marks, seeking);
    let (reach, weight) = (graph.reach(&open), graph.weight_reached(&open));
    let total: f64 = suspects.iter().map(|&at| graph.nodes[at].weight).sum();
    let divides = |at: usize| marks[at].is_none() && (1..suspects.len()).contains(&reach[at]);
    (0..marks.len()).map(|at| if divides(at) { entropy(weight[at] / total) } else { 0.0 }).collect()
}

/// Which nodes the verdicts leave open, and the candidates among them, oldest first.
fn suspects(graph: &Graph, marks: &[Option<Mark>], seeking: Seeking) -> (Vec<bool>, Vec<usize>) {
    let (before, after) = seeking.sides();
    let size = graph.nodes.len();
    let top = marks.iter().position(|&mark| mark == after).unwrap_or(size - 1);
    // A change that is undone further on says nothing about where it came from.
    let later = graph.with_descendants(graph.only(top));
    let cleared = (0..size).map(|at| marks[at] == before && (at == top || !later[at]));
    let cleared = graph.with_ancestors(cleared.collect());
    let mut open = graph.with_ancestors(graph.only(top));
    open.iter_mut().zip(cleared).for_each(|(open, cleared)| *open &= !cleared);

    let suspects: Vec<usize> =
        (0..size).filter(|&at| open[at] && graph.nodes[at].candidate).collect();
    (open, suspects)
}

/// The untested suspect with the most to tell: the information in its verdict, times the chance
/// that it can be tested at all. Those that are built already go first. With no `trust` in the
/// weights, this is plain bisection.
fn most_telling(
    graph: &Graph,
    marks: &[Option<Mark>],
    open: &[bool],
    suspects: &[usize],
    cost: Cost,
    trust: f64,
) -> Option<usize> {
    let (reach, weight) = (graph.reach(open), graph.weight_reached(open));
    let total_weight: f64 = suspects.iter().map(|&at| graph.nodes[at].weight).sum();
    let total = suspects.len();
    let skipped: Vec<bool> =
        (0..open.len()).map(|at| open[at] && marks[at] == Some(Mark::Skipped)).collect();
    let (below, above) = nearest_skips(graph, &reach, &skipped);
    let skips = skipped.iter().filter(|&&is| is).count().min(16);
    let stretch = total as f64 * FIRST_STRETCH * STRETCH_GROWTH.powi(skips as i32);
    let samples = match cost {
        Cost::Build => 8,
        Cost::Run => 128,
    };

    let mut best = None;
    let mut best_score = (false, 0.0);
    for &at in suspects.iter().filter(|&&at| marks[at].is_none() && reach[at] < total) {
        let here = reach[at];
        // The distance to a skip, and how far the node lies towards it from the last verdict.
        let near_skip = match (below[at], above[at]) {
            (None, None) => None,
            (Some(low), None) => Some((here - low, (total - here) as f64 / (total - low) as f64)),
            (None, Some(high)) => Some((high - here, here as f64 / high as f64)),
            (Some(low), Some(high)) => {
                let distance = (here - low).min(high - here);
                // What lies between two skips is sampled, not walked.
                if distance * samples <= total {
                    continue;
                }
                Some((distance, 1.0))
            }
        };
        let broken =
            near_skip.map_or(0.0, |(distance, pull)| pull / (1.0 + distance as f64 / stretch));
        let share =
            trust * weight[at] / total_weight + (1.0 - trust) * (here as f64 / total as f64);
        let score = (graph.nodes[at].ready, (1.0 - broken) * entropy(share));
        if best.is_none() || score > best_score {
            (best, best_score) = (Some(at), score);
        }
    }
    best
}

/// For each node, the reach of its nearest skipped ancestor and of its nearest skipped descendant.
fn nearest_skips(
    graph: &Graph,
    reach: &[usize],
    skipped: &[bool],
) -> (Vec<Option<usize>>, Vec<Option<usize>>) {
    let mut below = vec![None; reach.len()];
    let mut above: Vec<Option<usize>> = vec![None; reach.len()];
    for (at, node) in graph.nodes.iter().enumerate() {
        let inherited = node.parents.iter().filter_map(|&parent| below[parent]).max();
        below[at] = if skipped[at] { Some(reach[at]) } else { inherited };
    }
    for (at, node) in graph.nodes.iter().enumerate().rev() {
        let Some(high) = (if skipped[at] { Some(reach[at]) } else { above[at] }) else { continue };
        for &parent in &node.parents {
            above[parent] = Some(above[parent].map_or(high, |other| other.min(high)));
        }
    }
    (below, above)
}

fn entropy(share: f64) -> f64 {
    -share * share.log2() - (1.0 - share) * (1.0 - share).log2()
}

#[cfg(test)]
mod tests {
    use super::Mark::{Fails, Passes, Skipped};
    use super::*;

    fn line(size: usize) -> Graph {
        Graph::line((0..size).map(|at| at.to_string()))
    }

    fn graph(parents: &[&[usize]]) -> Graph {
        Graph::of(parents)
    }

    /// The conclusion and the number of tests, both ends included.
    pub(super) fn solve(graph: &Graph, truth: &[Mark], seeking: Seeking) -> (Conclusion, usize) {
        let mut marks = vec![None; truth.len()];
        for end in [0, truth.len() - 1] {
            marks[end] = Some(truth[end]);
        }
        loop {
            match next(graph, &marks, seeking, Cost::Build) {
                Next::Test(at, _) => assert_eq!(marks[at].replace(truth[at]), None),
                Next::Done(conclusion) => return (conclusion, marks.iter().flatten().count()),
            }
        }
    }

    pub(super) fn confirmed(node: usize) -> Conclusion {
        Conclusion::Culprit { node, confirmed: true }
    }

    fn fails_from(culprit: usize, size: usize) -> Vec<Mark> {
        (0..size).map(|at| if at < culprit { Passes } else { Fails }).collect()
    }

    #[test]
    fn a_clean_line_takes_its_logarithm_and_the_two_ends() {
        for commits in (1..=70usize).chain([255, 256, 257]) {
            let graph = line(commits + 1);
            for culprit in 1..=commits {
                let (found, tests) =
                    solve(&graph, &fails_from(culprit, commits + 1), Seeking::Cause);
                assert_eq!(found, confirmed(culprit));
                assert!(tests as u32 <= commits.next_power_of_two().ilog2() + 2);
            }
        }
    }

    #[test]
    fn every_short_list_of_verdicts_gives_exactly_what_its_skips_allow() {
        for size in 2..=8 {
            for culprit in 1..size {
                for skips in 0..1u32 << (size - 2) {
                    let mut truth = fails_from(culprit, size);
                    for at in (1..size - 1).filter(|at| skips >> (at - 1) & 1 == 1) {
                        truth[at] = Skipped;
                    }
                    let first = truth.iter().rposition(|&mark| mark == Passes).unwrap() + 1;
                    let last = truth.iter().position(|&mark| mark == Fails).unwrap();
                    let expected = match first == last {
                        true => confirmed(culprit),
                        false => Conclusion::Suspects((first..=last).collect()),
                    };
                    assert_eq!(solve(&line(size), &truth, Seeking::Cause).0, expected, "{truth:?}");
                }
            }
        }
    }

    #[test]
    fn a_broken_stretch_is_stepped_around() {
        let mut truth = fails_from(900, 1001);
        truth[300..700].fill(Skipped);
        let (found, tests) = solve(&line(1001), &truth, Seeking::Cause);
        assert_eq!(found, confirmed(900));
        assert!(tests <= 16, "{tests} tests");
    }

    #[test]
    fn a_stretch_that_hides_the_culprit_is_measured_and_not_walked() {
        let mut truth = fails_from(500, 1001);
        truth[300..700].fill(Skipped);
        let (found, tests) = solve(&line(1001), &truth, Seeking::Cause);
        assert_eq!(found, Conclusion::Suspects((300..=700).collect()));
        assert!(tests <= 30, "{tests} tests");
    }

    #[test]
    fn what_is_built_already_is_tested_before_the_middle() {
        let mut graph = line(100);
        graph.nodes[9].ready = true;
        let first = next(&graph, &[None; 100], Seeking::Cause, Cost::Build);
        assert_eq!(first, Next::Test(9, Standing { candidates: 99, oldest: 1, newest: 99 }));
    }

    #[test]
    fn finds_a_fix() {
        let truth = [Fails, Fails, Skipped, Fails, Passes, Passes];
        assert_eq!(solve(&line(6), &truth, Seeking::Fix).0, confirmed(4));
    }

    #[test]
    fn a_merge_is_the_culprit_when_both_its_sides_pass() {
        let graph = graph(&[&[], &[0], &[0], &[2], &[1, 3], &[4]]);
        assert_eq!(solve(&graph, &fails_from(4, 6), Seeking::Cause).0, confirmed(4));
    }

    #[test]
    fn a_parent_outside_the_range_can_clear_the_culprit() {
        // 1 is older than the bug, so its branch passes without holding the fix, which is 4.
        let graph = graph(&[&[], &[], &[1], &[2], &[0], &[4, 3]]);
        let truth = [Fails, Passes, Passes, Passes, Passes, Passes];
        assert_eq!(solve(&graph, &truth, Seeking::Fix).0, Conclusion::Elsewhere);
        let descendants = graph.descending_from(0);
        let ids: Vec<&str> = descendants.nodes.iter().map(|node| node.id.as_str()).collect();
        assert_eq!(ids, ["0", "4", "5"]);
    }

    #[test]
    fn any_verdicts_end_in_a_real_change_or_in_suspects() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let history = histories::History::random(random.u64(..), 5..40);
            let graph = Graph::of(&history.parents);
            let mut truth: Vec<Mark> =
                graph.nodes.iter().map(|_| [Passes, Fails, Skipped][random.usize(..3)]).collect();
            truth[0] = Passes;
            *truth.last_mut().unwrap() = Fails;
            match solve(&graph, &truth, Seeking::Cause).0 {
                Conclusion::Culprit { node, .. } => {
                    assert_eq!(truth[node], Fails);
                    assert!(graph.nodes[node].parents.iter().all(|&at| truth[at] != Fails));
                }
                Conclusion::Suspects(all) => assert_eq!(truth[*all.last().unwrap()], Fails),
                other => panic!("every commit is a candidate, and no match is weak: {other:?}"),
            }
        }
    }

    #[test]
    fn reach_counts_each_ancestor_once() {
        for seed in 0..30 {
            let history = histories::History::random(seed, 5..80);
            let graph = Graph::of(&history.parents);
            let reach = graph.reach(&vec![true; graph.nodes.len()]);
            for (at, reach) in reach.into_iter().enumerate() {
                let ancestors = graph.with_ancestors(graph.only(at));
                assert_eq!(reach + 1, ancestors.into_iter().filter(|&is| is).count());
            }
        }
    }
}
