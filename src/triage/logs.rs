//! What a saved log says, with no compiler to ask again.

use std::path::Path;

use anyhow::Result;
use oracles::process::Ending;
use oracles::signature::{self, Signature};

use super::entry::{self, Disposition, Entry, Failure};
use crate::output::read_text;
use crate::problem::{Goal, Problem, unexplained_line};

pub(super) fn read(index: usize, path: &Path, name: &str, problem: &Problem) -> Result<Vec<Entry>> {
    let log = signature::unwrapped(&read_text(path)?).into_owned();
    let excerpt = entry::excerpt(&log);
    let entry = |verdict, error| Entry {
        log: if verdict == Disposition::Compiled { String::new() } else { excerpt.clone() },
        error,
        ..Entry::new(index, name.to_owned(), path.display().to_string(), verdict)
    };
    let all = signature::read(&log);
    let wanted = match problem.goal() {
        Goal::Crash => all.clone(),
        _ => failure_in(&log, Ending::Exit(1), problem).into_iter().collect(),
    };
    let failed = |(number, signature): (usize, Signature)| {
        let stack =
            if number == 0 { signature::clean_stack(&log) } else { signature.frames.clone() };
        let failure = Failure::new(signature, stack, log.len());
        Entry { failure: Some(Box::new(failure)), ..entry(Disposition::Failed, None) }
    };
    if !wanted.is_empty() {
        return Ok(wanted.into_iter().enumerate().map(failed).collect());
    }
    let other = all.first().map(|it| format!("another failure: {it}"));
    Ok(vec![match (other.or_else(|| signature::compile_error(&log)), unexplained_line(&log)) {
        (Some(error), _) => entry(Disposition::Rejected, Some(error)),
        (None, Some(line)) => entry(Disposition::NotUnderstood, Some(line)),
        // A compiler that is killed prints nothing either.
        (None, None) if log.trim().is_empty() => {
            entry(Disposition::NotUnderstood, Some("the log is empty".into()))
        }
        (None, None) => entry(Disposition::Compiled, None),
    }])
}

/// The failure that meets the goal, in a run of which only the log and the ending are known.
pub(super) fn failure_in(log: &str, ending: Ending, problem: &Problem) -> Option<Signature> {
    if !matches!(problem.goal(), Goal::Crash | Goal::LogMatches(_)) {
        return None;
    }
    let tried = problem.test_log(log, ending);
    tried.failure.filter(|_| tried.verdict.reproduces())
}

pub(super) fn failure(signature: Signature, log: &str) -> Failure {
    Failure::new(signature, signature::clean_stack(log), log.len())
}
