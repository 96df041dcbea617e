//! Tells whether a wrong result needs code that compilers may read differently, by taking that out.

use anyhow::Result;
use oracles::command::{Command, Purpose};
use reducers::analysis::Ambiguity;

use super::Miscompile;
use crate::case::{Case, Layout, Source};
use crate::problem::Problem;

/// The case without its ambiguous code, if the wrong result survives that, or else the reason why it
/// is no compiler's fault. `differs` says whether a case still gives a wrong result.
pub(super) fn settle(
    mut case: Case,
    problem: &Problem,
    differs: &dyn Fn(&Case) -> Result<bool>,
) -> Result<Result<Case, String>> {
    let Some(reference) = &problem.criteria().reference else { return Ok(Ok(case)) };
    let is_alike = reads_alike(&case.command, reference);
    let open = |case: &Case| {
        let mut found = case.language().ambiguities(case.text());
        found.retain(|it| {
            !it.cures.is_empty()
                && (!is_alike
                    || matches!(it.ambiguity, Ambiguity::WideShift | Ambiguity::Uninitialised))
        });
        found
    };
    // Each round takes out an ambiguity, and a cure adds one only by copying a target.
    for _ in 0..2 * open(&case).len() {
        let found = open(&case);
        let Some(first) = found.first() else { break };
        let mut end = 0;
        let outermost = found.iter().filter(|it| {
            it.span.start >= end && {
                end = it.span.end;
                true
            }
        });
        let all = outermost.flat_map(|it| it.cures[0].clone()).collect::<Vec<_>>();
        let mut cured = None;
        for patches in [&all].into_iter().chain(first.cures.iter().filter(|it| **it != all)) {
            let candidate = case.with(case.document.apply(patches));
            if differs(&candidate)? {
                cured = Some(candidate);
                break;
            }
        }
        let place = || {
            case.place(first.span.start)
                .map(|(file, line)| format!(", at {}:{line}", file.display()))
        };
        match cured {
            Some(cured) => case = cured,
            None => {
                return Ok(Err(format!(
                    "the results differ, but the shader {}{}",
                    first.ambiguity,
                    place().unwrap_or_default()
                )));
            }
        }
    }
    Ok(Ok(case))
}

/// Whether both commands have one compiler and language version, and so make the same choices.
fn reads_alike(one: &Command, other: &Command) -> bool {
    let version = |command: &Command| {
        command.args_for(Purpose::LanguageVersion).next().map(|arg| arg.value().to_owned())
    };
    one.compiler() == other.compiler() && version(one) == version(other)
}

impl Miscompile {
    /// Why the original's wrong result is no compiler's fault, if it needs ambiguous code.
    pub(super) fn needed_ambiguity(&self, problem: &Problem) -> Result<Option<String>> {
        let differs = |case: &Case| Ok(self.wrong_result(problem, case)?.is_some());
        // What cannot be made one text, or differs only as several, cannot be looked into.
        let case =
            Source::load(problem.command()).and_then(|source| Case::new(&source, Layout::Expanded));
        let Ok(case) = case else { return Ok(None) };
        Ok(match settle(case.clone(), problem, &differs)? {
            Err(reason) if differs(&case)? => Some(reason),
            _ => None,
        })
    }
}
