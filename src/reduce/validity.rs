//! Decides, before a search, how far its result can be held valid, and by whom.

use anyhow::{Result, bail};
use oracles::Oracle;
use oracles::command::Command;
use reducers::language::{Hints, Validity};
use reducers::search::Answer;
use serde::Serialize;

use super::Options;
use crate::case::{Case, Format, OtherCompiler, SecondOpinion, beside};
use crate::interrupt;
use crate::progress::Progress;

/// What is known of a result's validity.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Assurance {
    /// It was traded for size.
    None,
    /// The failing compiler reports an ordinary error in the original.
    OriginalRejected,
    /// Neither the failing compiler nor our own rules find a fault that the original lacks.
    Checked,
    /// A second compiler accepts it too.
    Accepted,
}

/// From now on, every try of a case from this source must satisfy the second compiler, if any.
pub(super) fn establish(
    original: &Case,
    oracle: &Oracle,
    options: &Options,
    progress: &Progress,
) -> Result<Assurance> {
    if !options.search.keep_valid {
        return Ok(Assurance::None);
    }
    let files = original.files(original.text())?;
    if let Some(compiler) = options.valid_with.clone().or_else(|| verifier(original)) {
        let second = SecondOpinion::new(compiler, options.settings)?;
        match second.objection(original, &files)? {
            None => {
                original.source.second_opinion.get_or_init(|| second);
                return Ok(Assurance::Accepted);
            }
            Some(run) if options.valid_with.is_some() => bail!(
                "the --valid-with compiler does not accept the original, as `{}`:\n{}",
                second.compiler.command(original)?,
                run.excerpt()
            ),
            Some(_) => progress.note("the IR does not verify, so the result need not either"),
        }
    }
    if original.test(oracle, original.text(), interrupt::flag())?
        != (Answer::Reproduces { valid: false })
    {
        return Ok(Assurance::Checked);
    }
    progress.note(
        "the compiler also reports an ordinary error in the original, so the result may be invalid; \
         --valid-with holds it to another compiler",
    );
    Ok(Assurance::OriginalRejected)
}

/// LLVM's verifier, for a command on IR that does not run it first.
fn verifier(case: &Case) -> Option<OtherCompiler> {
    let (command, stage) = (&case.command, &case.command.stages[0]);
    let program = stage
        .program_path(&command.folder)
        .ok()
        .filter(|_| matches!(case.format, Format::Llvm | Format::Bitcode))?;
    let opt = beside(&program, "opt");
    let words = match stage.args.iter().find(|arg| arg.flag() == "triple") {
        Some(triple) if stage.compiler.ir.is_some() => {
            let clang =
                [program.to_str()?, "-cc1", "-triple", triple.value(), "-disable-llvm-passes"];
            [&clang[..], &["-emit-llvm", "-x", "ir", case.name(), "-o", "out.ll"]].concat()
        }
        _ if stage.args.iter().any(|arg| arg.flag() == "disable-verify") => {
            vec![opt.as_deref()?, case.name(), "-passes=verify", "-disable-output"]
        }
        _ => return None,
    };
    let words: Vec<String> = words.into_iter().map(str::to_owned).collect();
    Command::parse(&words, &command.folder, None).ok().map(OtherCompiler::Command)
}

/// Whether `text` keeps the validity of `case`, by our own rules.
pub(super) fn is_kept(case: &Case, text: &str, assurance: Assurance) -> bool {
    let language = case.format.language(hints(case, assurance));
    language.read(case.text()).validity(text) == Validity::Kept
}

pub(super) fn hints(case: &Case, assurance: Assurance) -> Hints {
    Hints {
        entry: case.command.entry().map(str::to_owned),
        is_rejected: assurance == Assurance::OriginalRejected,
        ..Hints::default()
    }
}
