//! The judge, the retry policy and the search together, on histories whose culprit is known.

use crate::problem::retry::Tally;
use crate::problem::{Builds, Problem, Verdict};
use oracles::process::Ending;
use oracles::run::Run;

use super::histories::{FAILURE_RATE, Health, History};
use super::{Conclusion, Cost, Graph, Next, Repeats, Seeking, Verdicts};

/// How much the two crashes of a history say about themselves.
#[derive(Clone, Copy, Debug)]
enum Style {
    Messages,
    Symbols,
    Stripped,
}

impl Style {
    /// What a build prints that crashes in `function`. Addresses move from build to build.
    fn crash(self, function: &str, build: usize) -> Run {
        let offset = 0x1_0000 + 16 * build + function.len();
        let log = match self {
            Style::Messages => format!("LLVM ERROR: cannot {function}"),
            Style::Symbols => format!("#0 0x5555{offset:x} {function}() (cc+{offset:#x})"),
            Style::Stripped => format!("#0 0x5555{offset:x} (cc+{offset:#x})"),
        };
        Run::from_log(&log, Ending::Exit(139))
    }
}

#[derive(Debug, Default)]
struct Score {
    /// The histories whose culprit is named, or among the suspects.
    right: u32,
    /// The histories whose culprit and its parents can be tested.
    decidable: u32,
    /// The decidable histories in which the search names the culprit itself.
    exact: u32,
    confirmed_wrongly: u32,
    builds: u32,
    runs: u32,
}

fn bisect(history: &History, seed: u64, style: Style, score: &mut Score) -> Conclusion {
    let graph = Graph::of(&history.parents);
    let mut dice = fastrand::Rng::with_seed(!seed);
    let mut repeats = Repeats::new(crate::bisect::DEFAULT_RUNS, crate::bisect::DEFAULT_CONFIDENCE);
    let mut problem = Problem::new(Default::default(), Default::default());
    let (mut tallies, mut weak) = (vec![None; graph.nodes.len()], vec![false; graph.nodes.len()]);
    let mut at = graph.nodes.len() - 1;
    loop {
        let state = history.states[at];
        let passing = Run::from_log("", Ending::Exit(0));
        let crashing = match state {
            Health::Buggy => style.crash("select", at),
            Health::CrashesOtherwise => style.crash("allocate", at),
            Health::Sound | Health::Unbuildable => passing.clone(),
        };
        let run = || {
            let is_spared = state == Health::Buggy && dice.f64() >= FAILURE_RATE;
            let run = if is_spared { &passing } else { &crashing };
            Ok::<_, ()>(problem.test_log(&run.log, run.ending))
        };
        let is_first = problem.wanted().is_empty();
        let tally = if state == Health::Unbuildable {
            Tally::default()
        } else if is_first {
            let sample = repeats.study().measure(run).unwrap();
            problem = problem.wanting(sample.signatures(), Builds::Different);
            sample.tally
        } else {
            let tried = repeats.patience().repeat(run).unwrap();
            weak[at] = tried.verdict == Verdict::Reproduces { weak: true };
            tried.tally
        };
        repeats.learn(tally);
        tallies[at] = Some(tally);
        score.builds += 1;
        score.runs += tally.runs();

        let marks = tallies.iter().map(|tally| repeats.mark((*tally)?)).collect();
        let verdicts = Verdicts { marks, weak: weak.clone(), can_be_sure: problem.can_be_sure() };
        match verdicts.next(&graph, Seeking::Cause, Cost::Build) {
            _ if is_first => at = 0,
            Next::Test(node, _) => at = node,
            Next::Done(conclusion) => return conclusion,
        }
    }
}

fn a_thousand_troubled_histories(style: Style) -> Score {
    let mut score = Score::default();
    for seed in 0..1000 {
        let history = History::random(seed, 30..500);
        let (named, suspects, confirmed) = match bisect(&history, seed, style, &mut score) {
            Conclusion::Culprit { node, confirmed } => (Some(node), vec![node], confirmed),
            Conclusion::Likely { node, suspects } => (Some(node), suspects, false),
            Conclusion::Suspects(all) => (None, all, false),
            Conclusion::Elsewhere => (None, Vec::new(), false),
        };
        let is_named = named == Some(history.culprit);
        score.right += u32::from(suspects.contains(&history.culprit));
        score.decidable += u32::from(history.decidable());
        score.exact += u32::from(history.decidable() && is_named);
        score.confirmed_wrongly += u32::from(confirmed && !is_named);
    }
    println!("{style:?}: {score:?}");
    assert!(score.right >= 990 && score.builds <= 14_000, "{score:?}");
    assert!((500..950).contains(&score.decidable), "both kinds of history must be common");
    score
}

#[test]
fn crashes_with_messages_or_symbols_are_told_apart() {
    for style in [Style::Messages, Style::Symbols] {
        let score = a_thousand_troubled_histories(style);
        assert!(score.exact * 100 >= score.decidable * 95, "{score:?}");
        assert!(score.confirmed_wrongly <= 10, "more than the 99% confidence allows: {score:?}");
    }
}

#[test]
fn stripped_crashes_mislead_but_are_not_confirmed() {
    let score = a_thousand_troubled_histories(Style::Stripped);
    assert!(score.exact < score.decidable * 9 / 10, "the other crash must mislead: {score:?}");
    assert_eq!(score.confirmed_wrongly, 0);
}
