//! Tells whether a wrong result needs code that compilers may read differently, by taking that out.

use anyhow::Result;
use oracles::command::Command;
use oracles::{Criteria, Tried, Verdict};
use reducers::hlsl::{Ambiguity, ambiguities};

use crate::case::{Case, Layout, Source};

/// A difference that is no compiler's fault.
#[derive(Debug, thiserror::Error)]
#[error("the results differ, but the shader {0}")]
pub(crate) struct Ambiguous(String);

/// The case without its ambiguous code, if the wrong result survives that. Otherwise the error is
/// [`Ambiguous`]. `differs` says whether a case still gives a wrong result.
pub(crate) fn settle(
    mut case: Case,
    criteria: &Criteria,
    differs: &dyn Fn(&Case) -> Result<bool>,
) -> Result<Case> {
    let Some(reference) = criteria.reference.as_ref().filter(|_| case.format.is_source()) else {
        return Ok(case);
    };
    let is_alike = reads_alike(&case.command, reference);
    let open = |case: &Case| {
        let mut found = ambiguities(case.text(), case.format.dialect());
        found.retain(|it| {
            !it.cures.is_empty()
                && (!is_alike
                    || matches!(it.ambiguity, Ambiguity::WideShift | Ambiguity::Uninitialised))
        });
        found
    };
    // Each round takes out at least one, and a cure brings in none but by copying a target.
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
        case = cured.ok_or_else(|| {
            Ambiguous(format!("{}{}", first.ambiguity, place().unwrap_or_default()))
        })?;
    }
    Ok(case)
}

/// One front end makes the same choices for both.
fn reads_alike(one: &Command, other: &Command) -> bool {
    let version = |command: &Command| {
        command.args().find(|arg| arg.flag() == "HV").map(|arg| arg.value().to_owned())
    };
    one.compiler() == other.compiler() && version(one) == version(other)
}

/// Takes back the verdict on a run of the user's own files, if its wrong result needs ambiguous code.
pub(crate) fn excuse(tried: &mut Tried, command: &Command, criteria: &Criteria) -> Result<()> {
    let (Some(wrong), Some(execution)) = (&tried.wrong_result, &criteria.execution) else {
        return Ok(());
    };
    let execution = execution.on(vec![wrong.inputs.clone()]);
    let differs = |case: &Case| Ok(super::wrong_result(case, &execution, criteria)?.is_some());
    // What cannot be made one text, or differs only as several, cannot be looked into.
    let Ok(case) = Source::load(command).and_then(|source| Case::new(&source, Layout::Expanded))
    else {
        return Ok(());
    };
    let Err(error) = settle(case.clone(), criteria, &differs) else { return Ok(()) };
    let reason = error.downcast::<Ambiguous>()?.to_string();
    if differs(&case)? {
        (tried.verdict, tried.failure, tried.shortfall) =
            (Verdict::OtherFailure, None, Some(reason));
        (tried.run.outcome, tried.wrong_result) = (oracles::Outcome::Compiled, None);
    }
    Ok(())
}
