//! Decides, before a search, how far its result can be held valid, and by whom.

use anyhow::{Result, bail};
use oracles::command::{Command, Purpose};
use oracles::compiler::IrCapture;
use oracles::run::Outcome;
use reducers::language::{Hints, Validity};
use reducers::search::Answer;
use serde::Serialize;

use super::ReduceOptions;
use super::search_thread::answer;
use crate::case::{Case, Format, Layout, OtherCompiler, beside};
use crate::problem::{Effort, Input, Problem};
use crate::progress::Progress;

/// What is known of a result's validity.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Assurance {
    /// Validity was traded for size.
    None,
    /// The failing compiler reports an ordinary error in the original.
    OriginalRejected,
    /// Neither the failing compiler nor our own rules find a fault that the original lacks.
    Checked,
    /// A second compiler accepts the result too.
    Accepted,
}

/// Gives the problem whose cases must satisfy the second compiler and the good ones of `--also`.
pub(super) fn establish(
    problem: Problem,
    original: &Case,
    options: &ReduceOptions,
    progress: &Progress,
) -> Result<(Problem, Assurance)> {
    let problem = problem.with_good_compilers(good_compilers(&problem, original, options)?);
    if !options.keep_valid {
        return Ok((problem, Assurance::None));
    }
    let valid_with = &problem.criteria().valid_with;
    if let Some(compiler) = valid_with.clone().or_else(|| verifier(original)) {
        let (command, stricter) = (compiler.command(original)?, problem.requiring(compiler));
        match stricter.run(&command, Input::Case(original))? {
            run if run.outcome == Outcome::Compiled => return Ok((stricter, Assurance::Accepted)),
            run if valid_with.is_some() => bail!(
                "the --valid-with compiler does not accept the original, as `{command}`:\n{}",
                run.excerpt()
            ),
            _ => progress.note("the IR does not verify, so the result need not either"),
        }
    }
    if answer(&problem, original)? != (Answer::Reproduces { valid: false })
        || !problem.front_end_rejects(
            original,
            &problem.test(Input::Case(original), Effort::Confirm)?.run,
        )?
    {
        return Ok((problem, Assurance::Checked));
    }
    progress.note(
        "the compiler also reports an ordinary error in the original, so the result may be invalid; \
         --valid-with holds it to another compiler",
    );
    Ok((problem, Assurance::OriginalRejected))
}

/// The compilers of `--also` that compile the original. A result that one of them fails on shows
/// another bug.
fn good_compilers(
    problem: &Problem,
    original: &Case,
    options: &ReduceOptions,
) -> Result<Vec<OtherCompiler>> {
    let mut good = Vec::new();
    for compiler in &options.also {
        let run = problem.run(&compiler.command(original)?, Input::Case(original))?;
        good.extend((run.outcome == Outcome::Compiled).then(|| compiler.clone()));
    }
    Ok(good)
}

/// LLVM's verifier, for a command on IR that does not run it first.
fn verifier(case: &Case) -> Option<OtherCompiler> {
    let (command, stage) = (&case.command, &case.command.stages[0]);
    let program = stage
        .program_path(&command.folder)
        .ok()
        .filter(|_| matches!(case.format, Format::Llvm | Format::Bitcode))?;
    let opt = beside(&program, "opt");
    let words = match stage.last_for(Purpose::Triple) {
        Some(triple) if stage.compiler.ir == Some(IrCapture::ClangCc1) => {
            let clang =
                [program.to_str()?, "-cc1", "-triple", triple.value(), "-disable-llvm-passes"];
            [&clang[..], &["-emit-llvm", "-x", "ir", case.name(), "-o", "out.ll"]].concat()
        }
        _ if stage.last_for(Purpose::NoVerifier).is_some() => {
            vec![opt.as_deref()?, case.name(), "-passes=verify", "-disable-output"]
        }
        _ => return None,
    };
    let words: Vec<String> = words.into_iter().map(str::to_owned).collect();
    Command::parse(&words, &command.folder, None).ok().map(OtherCompiler::Command)
}

/// Whether `text` keeps the validity of `case`, by our own rules.
pub(super) fn is_kept(case: &Case, text: &str) -> bool {
    let language = case.format.language(Hints { may_gain_features: true, ..hints(case) });
    language.read(case.text()).validity(text) == Validity::Kept
}

pub(crate) fn hints(case: &Case) -> Hints {
    Hints {
        entry: case.command.entry().map(str::to_owned),
        defines: (case.layout != Layout::Expanded).then(|| case.command.all_defines()),
        ..Hints::default()
    }
}
