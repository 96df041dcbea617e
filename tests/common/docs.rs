//! Runs the commands that the docs show.
//!
//! In a `console` block, each `$ ` line is run in a copy of the corpus, and must not end with the
//! status 2. Every other line of the block must be in what it prints, but for `...` and the
//! counts of tokens, runs and seconds.

use super::{Scratch, repository};

pub fn run_examples(scratch: &Scratch, page: &str) {
    scratch.copy_corpus();
    let text = std::fs::read_to_string(repository().join(page)).unwrap().replace("\\\n", "");
    let blocks = text.split("```console\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    let examples: String = blocks.collect();
    assert!(!examples.is_empty(), "{page} has no example");
    for example in format!("\n{examples}").split("\n$ ").skip(1) {
        let (command, shown) = example.split_once('\n').unwrap_or((example, ""));
        let ran = scratch.sh(command);
        assert!(matches!(ran.status, 0 | 1), "{page}: {command}: {ran:?}");
        let printed = without_figures(&(ran.stderr + &ran.stdout));
        for part in shown.lines().flat_map(|line| line.split("...")) {
            assert!(
                printed.contains(without_figures(part).trim()),
                "{page}: no {part:?} in:\n{printed}"
            );
        }
    }
}

fn without_figures(text: &str) -> String {
    let figure = regex::Regex::new(r"[0-9.]+ (-> |tokens|compiler runs|s\b)").unwrap();
    figure.replace_all(text, "N $1").into_owned()
}
