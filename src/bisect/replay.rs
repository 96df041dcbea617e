//! Replays real regressions through the weights and the search, with no build. It is a benchmark,
//! and is here because it needs the crate's insides.
//!
//! A case is a commit that a later fix names as the cause. The failure is not known, so the functions
//! and files that the fix changes stand in for its stack, and a shader that the fix adds stands in for
//! its reproducer. The fix is left out of the range, and no clue comes from the culprit.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;
use std::time::Instant;

use oracles::command::Command;
use oracles::pattern;
use oracles::signature::{Kind, Signature};
use regex::Regex;

use super::clues::{Clues, base_name};
use super::git;
use super::history::{Change, History, Parents};
use super::search::{Conclusion, Cost, Graph, Next, Seeking, Verdicts};
use super::weights::{Commit, weights};
use crate::problem::retry::Mark;

const WINDOW: usize = 1000;
/// How many windows each culprit is placed in.
const PLACES: usize = 5;
const FRAMES: usize = 12;

struct Case {
    fix: usize,
    culprit: usize,
    is_revert: bool,
}

/// The ways in which a message blames an earlier commit, by its hash or its pull request.
fn blames() -> [Regex; 3] {
    let name = r"(?:(?:^|[\s(\[])(?:PR ?#?|#)(\d{2,5})\b|/pull/(\d+)\b|\b([0-9a-f]{7,40})\b)";
    let near = r"(?:[^.#]|\.\S){0,70}?";
    let before = r"\b(?:regress\w*|introduced (?:by|in|with|as)|caused by|broken (?:by|in|since)|broke\b|bisect\w*|fallout|(?:bug|crash|issue|problem)s? (?:from|in|since|inserted by))";
    let after = r"\b(?:caused|broke|is broken|regressed|introduced an? (?:\w+ )?(?:bug|regression|crash|issue))\b";
    let trailer = r"\bfixes:? (?:commit )?([0-9a-f]{7,40})\b";
    [format!("{before}{near}{name}"), format!("{name}{near}{after}"), trailer.into()]
        .map(|pattern| Regex::new(&format!("(?i){pattern}")).unwrap())
}

fn is_code(path: &str) -> bool {
    pattern!(r"\.(?:cpp|cc|h)$").is_match(path)
}

/// Each culprit once, with the first commit that blames or reverts it.
fn cases(ids: &[&str], changes: &[Change], commits: &[Commit]) -> Vec<Case> {
    let (blames, reverts) = (blames(), [pattern!(r"This reverts commit ([0-9a-f]{7})").clone()]);
    let (mut named, mut seen, mut cases) = (HashMap::new(), HashSet::new(), Vec::new());
    for (fix, change) in changes.iter().enumerate() {
        let subject = change.message.lines().next().unwrap_or_default();
        let message = Vec::from_iter(change.message.split_whitespace()).join(" ");
        let is_revert = pattern!(r"(?i)revert").is_match(subject);
        // A broken build is no failure of the compiler, and neither is a chore.
        let is_other = pattern!(
            r"(?i)reapply|reland|revert.*revert|^roll|bump|build|warning|clean|update|^remove"
        )
        .is_match(subject);
        let patterns = if is_revert { &reverts[..] } else { &blames[..] };
        let mut blamed = patterns.iter().flat_map(|pattern| pattern.captures_iter(&message));
        let culprit = blamed.find_map(|found| {
            let name = found.iter().skip(1).flatten().next()?.as_str();
            let is_credit = pattern!(r"(?i)\b(?:fixed|added|reverted)\b").is_match(&found[0]);
            named.get(&name[..name.len().min(7)]).copied().filter(|_| !is_credit)
        });
        if let Some(culprit) = culprit
            && !is_other
            && commits[fix].sources.iter().any(|file| is_code(&file.path))
            && seen.insert(culprit)
        {
            cases.push(Case { fix, culprit, is_revert });
        }
        named.insert(&ids[fix][..7], fix);
        let request = pattern!(r"\(#(\d+)\)\s*$|^Merge pull request #(\d+)").captures(subject);
        named.extend(
            request
                .and_then(|found| found.get(1).or(found.get(2)))
                .map(|number| (number.as_str(), fix)),
        );
    }
    cases
}

/// The functions in which a fix has hunks, those with the most first, as the lines of a stack.
fn stack(history: &History, fix: &Commit) -> Vec<String> {
    let mut hunks: BTreeMap<String, usize> = BTreeMap::new();
    for file in fix.sources.iter().filter(|file| file.path.ends_with(".cpp")) {
        let patch = history.patch(file).unwrap_or_default();
        for found in pattern!(r"(?m)^@@ .*? @@.*?([\w:]+) ?\(").captures_iter(&patch) {
            *hunks.entry(format!("{} ({}:1)", &found[1], base_name(&file.path))).or_default() += 1;
        }
    }
    let mut frames = Vec::from_iter(hunks.keys().cloned());
    frames.sort_by_key(|frame| std::cmp::Reverse(hunks[frame]));
    frames.truncate(FRAMES);
    frames
}

/// Adds the built-ins of the first shader that a fix adds.
fn add_reproducer(clues: &mut Clues, repository: &Path, fix: &str) {
    let diff = ["diff", "--no-renames", "--name-only", "--diff-filter=A", &format!("{fix}^"), fix];
    let added = git::run(repository, &diff).unwrap();
    let is_shader =
        |path: &&str| pattern!(r"\.(?:hlsl|slang|frag|vert|comp|spvasm|ll)$").is_match(path);
    if let Some(path) = added.lines().find(is_shader) {
        let command = Command::parse(&["cc".into(), path.into()], Path::new("."), None).unwrap();
        let shader = git::run(repository, &["show", &format!("{fix}:{path}")]).unwrap();
        clues.add_built_ins(&command, shader.as_bytes());
    }
}

/// The builds that it takes to find and confirm a commit of the window, without the two ends.
fn builds(culprit: usize, weights: Option<Vec<f64>>) -> usize {
    let mut graph = Graph::line((0..=WINDOW).map(|_| String::new()));
    weights.into_iter().for_each(|weights| graph.weigh(&[vec![1.0], weights].concat()));
    let (marks, weak) = (vec![None; WINDOW + 1], vec![false; WINDOW + 1]);
    let mut verdicts = Verdicts { marks, weak, can_be_sure: true };
    (verdicts.marks[0], verdicts.marks[WINDOW]) = (Some(Mark::Passes), Some(Mark::Fails));
    loop {
        match verdicts.next(&graph, Seeking::Cause, Cost::Build) {
            Next::Test(at, _) => {
                verdicts.marks[at] = Some(if at > culprit { Mark::Fails } else { Mark::Passes });
            }
            Next::Done(found) => {
                assert_eq!(found, Conclusion::Culprit { node: culprit + 1, confirmed: true });
                return verdicts.marks.iter().flatten().count() - 2;
            }
        }
    }
}

/// For each row of the result, the builds with weights and without, in each window.
type Rows = BTreeMap<String, Vec<(usize, usize)>>;

fn replay(repository: &Path, rows: &mut Rows) {
    let history = History::open(repository).unwrap();
    let line = git::run(repository, &["rev-list", "--first-parent", "--reverse", "HEAD"]).unwrap();
    let (root, ids) =
        line.split_once('\n').map(|(root, ids)| (root, Vec::from_iter(ids.lines()))).unwrap();
    let started = Instant::now();
    let graph = history.between(root, ids[ids.len() - 1], Parents::First).unwrap();
    let changes: Vec<Change> =
        (1..=ids.len()).map(|at| history.change(&graph, at).unwrap()).collect();
    let commits: Vec<Commit> = changes.iter().map(Commit::of).collect();
    println!("{}: {} commits read in {:.1?}", repository.display(), ids.len(), started.elapsed());
    for Case { fix, culprit, is_revert } in cases(&ids, &changes, &commits) {
        println!("  {} blames {}", &ids[fix][..12], &ids[culprit][..12]);
        let failure = Signature::new(Kind::Signal, "");
        let mut kinds = vec![("reverts, no clue".to_owned(), Clues::default())];
        // A revert mirrors its culprit, so it must give no clue.
        if !is_revert {
            let stack = stack(&history, &commits[fix]);
            let mut clues = [Clues::of(&failure, &stack), Clues::default()];
            clues.iter_mut().for_each(|clues| add_reproducer(clues, repository, ids[fix]));
            let [all, reproducer] = clues;
            let mut files = all.clone();
            files.frames.iter_mut().for_each(|frame| frame.function = "(unknown)".into());
            kinds = vec![
                ("fixes, files and reproducer".to_owned(), files),
                ("fixes, stack and reproducer".to_owned(), all),
                ("fixes, reproducer alone".to_owned(), reproducer),
            ];
        }
        let others: Vec<&Commit> = commits[..fix].iter().chain(&commits[fix + 1..]).collect();
        let mut random =
            fastrand::Rng::with_seed(u64::from_str_radix(&ids[culprit][..16], 16).unwrap());
        for _ in 0..PLACES {
            let start = random
                .usize(culprit.saturating_sub(WINDOW - 1)..=culprit.min(others.len() - WINDOW));
            let plain = builds(culprit - start, None);
            for (kind, clues) in &kinds {
                let weights =
                    weights(&others[start..start + WINDOW], clues, |file| history.patch(file));
                let counts = (builds(culprit - start, Some(weights)), plain);
                for row in [kind.clone(), format!("{kind}, {}", repository.display())] {
                    rows.entry(row).or_default().push(counts);
                }
            }
        }
    }
}

#[test]
#[ignore = "a benchmark on the clones that SHADERBUG_HISTORIES lists, as PATH lists folders"]
fn real_regressions() {
    let list = std::env::var_os("SHADERBUG_HISTORIES").expect("SHADERBUG_HISTORIES is not set");
    let mut rows = Rows::new();
    std::env::split_paths(&list).for_each(|repository| replay(&repository, &mut rows));
    assert!(!rows.is_empty(), "no commit blames another");
    for (row, counts) in rows {
        let mean = |of: fn(&(usize, usize)) -> usize| {
            counts.iter().map(of).sum::<usize>() as f64 / counts.len() as f64
        };
        let (weighed, plain) = (mean(|count| count.0), mean(|count| count.1));
        let worst =
            counts.iter().map(|(weighed, plain)| weighed.saturating_sub(*plain)).max().unwrap();
        println!(
            "{row}: {} culprits, {weighed:.2} builds against {plain:.2}, or {:.3}; at worst {worst} more",
            counts.len() / PLACES,
            weighed / plain
        );
        assert!(worst <= 2);
    }
}
