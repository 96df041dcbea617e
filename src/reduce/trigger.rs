//! Says what a failure needs, from the small changes with which its reproducer passes.

use anyhow::Result;
use oracles::command::Purpose;
use oracles::context;
use oracles::signature::Kind;
use reducers::analysis::{Rank, Suspect};
use reducers::edit::Patch;

use super::hints;
use crate::case::Case;
use crate::problem::{Effort, Input, Problem, Verdict};

/// The most constructs that are tried, and so named.
const MOST_PROBES: usize = 5;
/// How often the uses of what is taken out are mended, and the uses of what that takes out.
const MOST_MENDS: usize = 8;

/// A case with some of its suspects taken out.
pub(crate) fn without<'a>(case: &Case, suspects: impl IntoIterator<Item = &'a Suspect>) -> Case {
    let patches: Vec<&Patch> = suspects.into_iter().flat_map(|suspect| &suspect.removal).collect();
    let language = case.format.language(hints(case));
    let (reading, mut document) = (language.read(case.text()), case.document.apply(patches));
    for _ in 0..MOST_MENDS {
        match reading.orphans(document.text()) {
            mends if mends.is_empty() => break,
            mends => document = document.apply(&mends),
        }
    }
    case.with(document)
}

/// A sentence such as "It needs -O3, `pow` and a loop." `None` if no change has shown anything.
pub(super) fn describe(case: &Case, problem: &Problem) -> Result<Option<String>> {
    let mut suspects = case.format.language(hints(case)).suspects(case.text());
    suspects.sort_by_key(|suspect| suspect.rank);
    // Nearly every construct needs something to work on, which says little.
    let is_rare = |suspect: &Suspect| suspect.phrase.is_some() && suspect.rank < Rank::Load;
    let has_rarity = suspects.iter().any(is_rare);
    suspects.retain(|suspect| !(has_rarity && suspect.rank == Rank::Load));
    let mut phrases: Vec<&String> = Vec::new();
    for phrase in suspects.iter().filter_map(|suspect| suspect.phrase.as_ref()) {
        phrases
            .extend((!phrases.contains(&phrase) && phrases.len() < MOST_PROBES).then_some(phrase));
    }
    let lacking = |phrase: &&String| {
        let those = suspects.iter().filter(|suspect| suspect.phrase.as_ref() == Some(phrase));
        ((*phrase).clone(), without(case, those))
    };
    let probes: Vec<(String, Case)> =
        of_flags(case, problem).into_iter().chain(phrases.iter().map(lacking)).collect();
    let is_needed = |(_, changed): &(String, Case)| {
        let tried = problem.test(Input::Case(changed), Effort::Try(None))?;
        // Any other failure may come first and hide this one, but invalid output comes last.
        Ok(tried.verdict == Verdict::Absent
            || tried.other_failure().is_some_and(|other| {
                other.kind == Kind::Invalid && problem.signature().kind != Kind::Invalid
            }))
    };
    let answers = context().map(&probes, is_needed).into_iter().collect::<Result<Vec<bool>>>()?;
    let needs: Vec<&str> = probes
        .iter()
        .zip(answers)
        .filter(|(_, is_needed)| *is_needed)
        .map(|((phrase, _), _)| &**phrase)
        .collect();
    Ok(needs.split_last().map(|(last, others)| match others {
        [] => format!("It needs {last}."),
        _ => format!("It needs {} and {last}.", others.join(", ")),
    }))
}

/// The case with its optimiser switched the other way, and without debug information.
fn of_flags(case: &Case, problem: &Problem) -> Vec<(String, Case)> {
    let (stage, mut probes) = (&case.command.stages[0], Vec::new());
    let levels =
        stage.compiler.alternatives.iter().find(|choice| choice.replaces == Purpose::Optimisation);
    let changed = |purpose, words: &str| {
        let mut other = case.clone();
        other.command.stages[0].args.retain(|arg| !arg.is_for(purpose));
        other.command.stages[0].push(&Vec::from_iter(words.split_whitespace()));
        other
    };
    // A script does not see the flags.
    if problem.goal().script().is_some() || !case.format.is_source() {
        return probes;
    }
    if let Some(levels) = levels.map(|choice| &choice.with) {
        let level = stage
            .last_for(Purpose::Optimisation)
            .map(|arg| arg.words().join(" "))
            .filter(|level| levels.contains(level));
        let is_off = stage.last_for(Purpose::NoOptimisation).is_some();
        let opposite = if is_off { levels.first() } else { levels.last() };
        let phrase = level.map_or("optimisation".to_owned(), |level| format!("`{level}`"));
        probes.extend(opposite.map(|words| (phrase, changed(Purpose::Optimisation, words))));
    }
    if stage.last_for(Purpose::DebugInformation).is_some() {
        probes.push(("debug information".to_owned(), changed(Purpose::DebugInformation, "")));
    }
    probes
}
