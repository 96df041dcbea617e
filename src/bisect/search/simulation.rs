//! The search and the repeats together, on histories whose culprit is known.

use super::histories::{FAILURE_RATE, History, State};
use super::{Conclusion, Cost, Graph, Next, Repeats, Run, Seeking, Tally, next};

struct Found {
    named: Vec<usize>,
    builds: u32,
    runs: u32,
}

fn bisect(history: &History, seed: u64) -> Found {
    let graph = Graph::of(&history.parents);
    let mut dice = fastrand::Rng::with_seed(!seed);
    let mut repeats = Repeats::new(crate::bisect::DEFAULT_RUNS, crate::bisect::DEFAULT_CONFIDENCE);
    let mut tallies = vec![None; graph.nodes.len()];
    let mut found = Found { named: Vec::new(), builds: 0, runs: 0 };
    let mut at = graph.nodes.len() - 1;
    loop {
        let run = || -> Result<Run, ()> {
            Ok(match history.states[at] {
                State::Buggy if dice.f64() < FAILURE_RATE => Run::Fails,
                State::Buggy | State::Sound => Run::Passes,
                State::CrashesOtherwise | State::Unbuildable => Run::Unknown,
            })
        };
        let tally = match history.states[at] {
            State::Unbuildable => Tally::default(),
            _ if found.builds == 0 => repeats.measure(run).unwrap(),
            _ => repeats.decide(run).unwrap(),
        };
        repeats.learn(tally);
        tallies[at] = Some(tally);
        found.builds += 1;
        found.runs += tally.runs();

        let marks: Vec<_> = tallies.iter().map(|tally| repeats.mark((*tally)?)).collect();
        match next(&graph, &marks, Seeking::Cause, Cost::Build) {
            _ if found.builds == 1 => at = 0,
            Next::Test(node, _) => at = node,
            Next::Done(Conclusion::Culprit { node, .. }) => break found.named.push(node),
            Next::Done(Conclusion::Suspects(all)) => break found.named = all,
            Next::Done(Conclusion::Elsewhere) => break,
        }
    }
    found
}

#[test]
fn a_thousand_troubled_histories() {
    let (mut right, mut decidable, mut exact, mut commits) = (0, 0, 0, 0);
    let (mut builds, mut decidable_builds, mut runs) = (0, 0, 0);
    for seed in 0..1000 {
        let history = History::random(seed, 30..500);
        let found = bisect(&history, seed);
        right += u32::from(found.named.contains(&history.culprit));
        commits += history.parents.len();
        builds += found.builds;
        runs += found.runs;
        if history.decidable() {
            decidable += 1;
            decidable_builds += found.builds;
            exact += u32::from(found.named == [history.culprit]);
        }
    }
    println!(
        "{right} of 1000 name the culprit or a range that holds it; {exact} of the {decidable} \
         decidable name it exactly. Means: {} commits, {:.1} builds ({:.1} if decidable), {:.0} runs",
        commits / 1000,
        f64::from(builds) / 1000.0,
        f64::from(decidable_builds) / f64::from(decidable),
        f64::from(runs) / 1000.0,
    );
    assert!(right >= 990, "{right}");
    assert!((500..950).contains(&decidable), "both kinds of history must be common: {decidable}");
    assert!(exact * 100 >= decidable * 95, "{exact} of {decidable}");
    assert!(builds <= 14_000, "{builds}");
}
