//! Each language through the traits that the search uses: an example of every pass, and
//! properties that hold for any text.

mod audit;
mod dialects;
mod hlsl;
mod invariants;
mod llvm;
mod origins;
mod properties;
mod rewrites;
mod same_cause;
mod spirv;
mod validity;

use std::sync::atomic::AtomicBool;

use shaderbug_reducers::edit::Document;
use shaderbug_reducers::language::{Language, Pass};
use shaderbug_reducers::search::{self, Answer, Options};

/// A pass, a text, and what one of the pass's edits must make of it.
type Example<'a> = (&'a str, &'a str, &'a str);

fn dense(text: &str) -> String {
    text.split_whitespace().collect()
}

/// What each edit of a pass makes of a text, with its orphans gone if the pass takes them.
/// A name that an edit makes up reads `NEW`.
fn offers(language: &dyn Language, name: &str, text: &str) -> Vec<String> {
    let passes = language.passes();
    let index = passes.iter().position(|pass| pass.name == name).expect(name);
    let (reading, document) = (language.read(text), Document::new(text.to_owned()));
    let mask = |chunk: &str| {
        let word = chunk.split(['(', ')', ';', ',']).next().unwrap();
        let is_made_up = word.starts_with(['t', '%']) || word.ends_with('_');
        let is_new = is_made_up && word.contains(char::is_numeric) && !text.contains(word);
        if is_new { chunk.replacen(word, "NEW", 1) } else { chunk.to_owned() }
    };
    let finish = |mut edited: Document| loop {
        let patches = reading.orphans(edited.text());
        if patches.is_empty() || !passes[index].takes_orphans {
            break edited.text().split_whitespace().map(mask).collect::<Vec<_>>().join(" ");
        }
        edited = edited.apply(&patches);
    };
    reading.propose(index).iter().map(|edit| finish(document.apply(&edit.patches))).collect()
}

/// Fails unless each example holds, and each pass has one.
fn check(language: &dyn Language, examples: &[Example<'_>]) {
    check_beyond(&[], language, examples);
}

/// The passes that are `shared` with another language have their examples there.
fn check_beyond(shared: &[Pass], language: &dyn Language, examples: &[Example<'_>]) {
    let mut faults = Vec::new();
    for &(pass, before, after) in examples {
        let offered = offers(language, pass, before);
        if !offered.iter().any(|text| dense(text) == dense(after)) {
            faults.push(format!(
                "{pass} should give\n  {after}\nbut gives\n  {}",
                offered.join("\n  ")
            ));
        }
    }
    let mut passes = language.passes();
    passes.retain(|pass| shared.iter().all(|other| other.name != pass.name));
    let untested = passes.iter().filter(|pass| examples.iter().all(|it| it.0 != pass.name));
    faults.extend(untested.map(|pass| format!("{} has no example", pass.name)));
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}

/// The whole search, with a predicate in place of a compiler.
fn reduce(
    language: &dyn Language,
    text: &str,
    options: Options,
    fails: impl Fn(&str) -> bool + Sync,
) -> String {
    let tester =
        |text: &str| if fails(text) { Answer::Reproduces { valid: true } } else { Answer::Absent };
    let (start, stop) = (Document::new(text.to_owned()), AtomicBool::new(false));
    let reduced = search::reduce(language, start, &tester, &options, &stop, &mut |_| {}).unwrap();
    reduced.document.text().to_owned()
}

fn formatted(language: &dyn Language, text: &str) -> String {
    Document::new(text.to_owned()).apply(&language.format(text)).text().to_owned()
}
