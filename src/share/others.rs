//! What other compilers make of the result: the one that vouches for it, and those of `--also`.

use anyhow::Result;
use oracles::command::{Command, Stage};
use oracles::run::Detail;

use super::command;
use super::inspect::Inspector;
use crate::case::{Case, OtherCompiler};
use crate::markdown;
use crate::problem::{Effort, Input, Problem, Verdict};

/// Each stage's public name, with its version if it tells one.
pub(super) fn versions(command: &Command, inspector: &Inspector) -> Vec<(String, Option<String>)> {
    name_versions(command, ask_versions(command), inspector)
}

/// What each stage says of its version. It may hold private words.
fn ask_versions(command: &Command) -> Vec<Option<String>> {
    command.stages.iter().map(|stage| stage.version(&command.folder)).collect()
}

/// Each stage's public name and version, from the answers to `ask_versions`.
pub(super) fn name_versions(
    command: &Command,
    answers: Vec<Option<String>>,
    inspector: &Inspector,
) -> Vec<(String, Option<String>)> {
    let shown = command::with_public_programs(command, inspector);
    let named = |(stage, line): (Stage, Option<String>)| {
        let version = line.map(|line| inspector.clean_version(&line, &stage.program));
        (stage.program, version)
    };
    shown.stages.into_iter().zip(answers).map(named).collect()
}

/// A report's lines on the second compiler, which has accepted the case.
pub(super) fn acceptance(
    case: &Case,
    problem: &Problem,
    inspector: &Inspector,
) -> Result<Option<String>> {
    let Some(second) = problem.second_compiler() else { return Ok(None) };
    let command = second.command(case)?;
    let (name, version) = versions(&command, inspector).swap_remove(0);
    let compiler = version.map_or(name.clone(), |version| format!("{name} ({version})"));
    let line = command::masked(&command, inspector);
    Ok(Some(format!(
        "{} accepts it:\n\n{}",
        markdown::prose(&compiler),
        markdown::block("sh", &line)
    )))
}

/// A Markdown table with a row for each compiler.
pub(super) fn table(
    case: &Case,
    compilers: &[OtherCompiler],
    problem: &Problem,
    inspector: &Inspector,
) -> Result<String> {
    // `--also` may name the failing build itself.
    let problem = problem.for_other_compiler();
    let mut table = "| Compiler | Version | Result |\n|---|---|---|\n".to_owned();
    for compiler in compilers {
        let mut other = case.clone();
        other.command = compiler.command(case)?;
        let tried =
            problem.test(Input::Case(&other), Effort::Repeat(problem.patience(), Detail::Stack))?;
        let title = || tried.failure.as_ref().map(|failure| inspector.clean_title(failure));
        let result = match tried.verdict {
            Verdict::Reproduces { weak: false } => "Fails alike".into(),
            Verdict::Reproduces { weak: true } => "Fails alike, as far as can be told".into(),
            Verdict::Absent => "Passes".into(),
            Verdict::Hang => "Hangs".into(),
            Verdict::OtherFailure => format!("Fails otherwise: {}", title().unwrap_or_default()),
            Verdict::Unknown => format!(
                "Cannot be told: {}",
                inspector.clean(&tried.obstacle().unwrap_or_default())
            ),
            Verdict::Rejected => format!("Rejects it: {}", inspector.clean(&tried.run.complaint())),
        };
        let (name, version) = versions(&other.command, inspector).swap_remove(0);
        let cells = [name, version.unwrap_or_default(), result]
            .map(|cell| markdown::prose(&cell).replace('|', r"\|"));
        table += &format!("| {} |\n", cells.join(" | "));
    }
    Ok(table)
}
