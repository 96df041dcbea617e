//! How likely each commit is to be the culprit, going by its size and the clues that it matches.
//!
//! Each clue has a share of the weight, which the commits that match it divide among them. So a clue
//! that half of the commits match says little, and one that three match says much.

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::{Result, ensure};
use oracles::pattern;

use super::clues::{Clues, base_name};
use super::history::{Change, ChangedFile, History};
use super::search::Graph;

/// The weight that the stack's functions share. Files, folders, words and sizes have 1 each.
const FUNCTIONS_SHARE: f64 = 4.0;
/// The size of a commit that cannot change the compiler, where one that changes one file has 1.
const INERT_SIZE: f64 = 0.02;
/// A pass with a shorter name is part of too many files' names.
const SHORTEST_PASS: usize = 3;

/// Weighs the candidates of a graph.
pub(super) fn weigh(graph: &mut Graph, history: &History, clues: &Clues) -> Result<()> {
    let candidates: Vec<usize> =
        (0..graph.nodes.len()).filter(|&at| graph.nodes[at].candidate).collect();
    let read = |&at: &usize| {
        ensure!(!oracles::context().is_cancelled(), "interrupted");
        history.change(graph, at)
    };
    let changes: Vec<Change> = candidates.iter().map(read).collect::<Result<_>>()?;
    let commits: Vec<Commit> = changes.iter().map(Commit::of).collect();
    let patch =
        |file: &ChangedFile| history.patch(file).filter(|_| !oracles::context().is_cancelled());
    let mut all = vec![1.0; graph.nodes.len()];
    let found = weights(&Vec::from_iter(&commits), clues, patch);
    candidates.into_iter().zip(found).for_each(|(at, weight)| all[at] = weight);
    graph.weigh(&all);
    Ok(())
}

/// What clues are matched against.
pub(super) struct Commit<'a> {
    /// The changed files that may go into the compiler.
    pub sources: Vec<&'a ChangedFile>,
    /// Whether the commit is known to change none of those.
    is_inert: bool,
    /// The words of the message and of all changed files' names, in lower case.
    words: HashSet<String>,
}

impl<'a> Commit<'a> {
    pub(super) fn of(change: &'a Change) -> Self {
        let files = change.files.iter().flatten();
        let sources: Vec<_> = files.clone().filter(|file| !is_inert(&file.path)).collect();
        let texts = files.map(|file| base_name(&file.path)).chain([&*change.message]);
        let words = texts.flat_map(words).map(str::to_ascii_lowercase).collect();
        Commit { is_inert: change.files.is_some() && sources.is_empty(), sources, words }
    }

    fn touches(&self, is_wanted: impl Fn(&str) -> bool) -> bool {
        self.sources.iter().any(|file| is_wanted(&file.path))
    }
}

/// Whether a file is a test, a document or a tool's settings.
fn is_inert(path: &str) -> bool {
    pattern!(
        r"(?ix-u) (?:^|/) (?: (?:unit|g|[\w-]*[-_])?tests? | docs? | examples? | \.github ) /
            | \.(?:md|rst)$ | (?:^|/)\.[\w.-]+$"
    )
    .is_match(path)
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_')
}

/// A name without case and punctuation, so that `DXIL Op Lowering` is in `DXILOpLowering.cpp`.
fn letters(name: &str) -> String {
    name.chars()
        .filter(char::is_ascii_alphanumeric)
        .map(|letter| letter.to_ascii_lowercase())
        .collect()
}

/// The weight of each commit. Only the files that the clues point to are given to `patch`.
pub(super) fn weights(
    commits: &[&Commit],
    clues: &Clues,
    patch: impl Fn(&ChangedFile) -> Option<String>,
) -> Vec<f64> {
    let size = |commit: &&Commit| match commit.is_inert {
        true => INERT_SIZE,
        false => (commit.sources.len().max(1) as f64).sqrt(),
    };
    let total: f64 = commits.iter().map(size).sum();
    let mut weights: Vec<f64> = commits.iter().map(|commit| size(commit) / total).collect();
    let mut divide = |share: f64, matches: &dyn Fn(usize) -> bool| {
        let is_match = |&at: &usize| !commits[at].is_inert && matches(at);
        let matching: Vec<usize> = (0..commits.len()).filter(is_match).collect();
        // One part is held back, for the chance that none of these is the culprit.
        matching.iter().for_each(|&at| weights[at] += share / (matching.len() + 1) as f64);
    };

    let places = places(commits, clues);
    for (share, paths) in shares(places.len()).zip(&places) {
        divide(share, &|at| commits[at].touches(|path| paths.contains(path)));
    }
    let pointed_to: HashSet<&str> = places.iter().flatten().copied().collect();
    let folders: BTreeSet<&str> =
        pointed_to.iter().map(|path| path.trim_end_matches(base_name(path))).collect();
    for folder in &folders {
        let share = 1.0 / folders.len() as f64;
        divide(share, &|at| commits[at].touches(|path| path.starts_with(folder)));
    }
    for word in &clues.words {
        divide(1.0 / clues.words.len() as f64, &|at| commits[at].words.contains(word));
    }
    if clues.frames.is_empty() {
        return weights;
    }
    let mut patched: HashMap<&str, HashSet<usize>> =
        clues.frames.iter().map(|frame| (&*frame.function, HashSet::new())).collect();
    for (at, commit) in commits.iter().enumerate() {
        let files = commit.sources.iter().filter(|file| pointed_to.contains(&*file.path));
        for text in files.filter_map(|file| patch(file)) {
            for word in words(&text) {
                patched.get_mut(word).map(|commits| commits.insert(at));
            }
        }
    }
    for (share, frame) in shares(clues.frames.len()).zip(&clues.frames) {
        let (patched, word) = (&patched[&*frame.function], frame.function.to_ascii_lowercase());
        divide(FUNCTIONS_SHARE * share, &|at| {
            patched.contains(&at) || commits[at].words.contains(&word)
        });
    }
    weights
}

/// The changed paths that each of the pass, the assertion's file and the stack's files may stand for.
fn places<'a>(commits: &[&Commit<'a>], clues: &Clues) -> Vec<HashSet<&'a str>> {
    let sources = commits.iter().flat_map(|commit| &commit.sources);
    let paths: HashSet<&str> = sources.map(|file| &*file.path).collect();
    let matching = |is_match: &dyn Fn(&str) -> bool| -> HashSet<&'a str> {
        paths.iter().copied().filter(|path| is_match(path)).collect()
    };
    let pass = clues.pass.as_deref().map(letters).filter(|pass| pass.len() >= SHORTEST_PASS);
    let of_pass = pass.map(|pass| matching(&|path| letters(base_name(path)).contains(&pass)));
    let mut seen = HashSet::new();
    let files =
        clues.asserting_file.iter().chain(clues.frames.iter().flat_map(|frame| &frame.files));
    let of_files = files
        .filter(|file| seen.insert(*file))
        .map(|file| matching(&|path| base_name(path) == file));
    of_pass.into_iter().chain(of_files).collect()
}

/// Shares that add up to 1, and that fall from the innermost clue outwards.
fn shares(clues: usize) -> impl Iterator<Item = f64> {
    let share = |depth: usize| 1.0 / (depth + 2) as f64;
    let total: f64 = (0..clues).map(share).sum();
    (0..clues).map(move |depth| share(depth) / total)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tests_and_documents_are_inert_and_nothing_else_is() {
        for path in [
            "llvm/test/a.ll",
            "clang/unittests/A.cpp",
            "Test/a.frag",
            "docs/a.txt",
            "README.md",
            ".mailmap",
        ] {
            assert!(is_inert(path), "{path}");
        }
        for path in
            ["CMakeLists.txt", "lib/Headers/hlsl.h", "lib/latest/a.cpp", "external/SPIRV-Tools"]
        {
            assert!(!is_inert(path), "{path}");
        }
    }
}
