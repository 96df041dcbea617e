//! Follows a shader's failure down the pipeline: captures the IR that goes into the failing stage,
//! finds the shortest command that fails on it in the same way, and reduces that.

mod clang;
mod embedded;

use std::path::Path;

use anyhow::{Result, ensure};
use oracles::command::{Command, Role};
use oracles::compiler::IrCapture;
use oracles::{Builds, Candidate, Criteria, Detail, Judge, Oracle, RunOptions, Runner};

use super::{Figures, Options};
use crate::case::{Case, Source};
use crate::interrupt;
use crate::output::OutputDir;
use crate::progress::Progress;
use crate::share::Test;

/// Captured IR, and commands that may fail on it, the shortest first.
struct Lead {
    file: &'static str,
    /// Added to the user's command, which then writes `file`.
    capture: Vec<String>,
    commands: Vec<Vec<String>>,
}

pub(super) fn ensure_possible(source: &Source) -> Result<()> {
    ensure!(
        source.format.is_source() && source.command.compiler().ir.is_some(),
        "--to-ir needs an HLSL command for clang or for the embedded compiler"
    );
    Ok(())
}

pub(super) fn follow(
    case: &Case,
    oracle: &Oracle,
    options: &Options,
    out: &OutputDir,
    progress: &Progress,
) -> Result<Option<(Test, Figures)>> {
    progress.status("capturing the IR");
    let folder = out.path("private/ir-input");
    let (runner, leads) = (Runner::new(options.settings)?, leads(case, oracle)?);
    let Some(references) = references(case, oracle, &leads)? else {
        progress
            .note("the --reference command cannot be run on IR, so the result is the shader alone");
        return Ok(None);
    };
    for (lead, references) in leads.into_iter().zip(references) {
        let mut capture = case.clone();
        capture.command.stages.truncate(1);
        let is_replaced = |flag: &str| matches!(flag, "Oconfig" | "emit-obj" | "S");
        capture.command.retain(|arg| arg.role != Role::Output && !is_replaced(arg.flag()));
        capture.command.stages[0].push(&lead.capture);
        let Some((_, ir)) = capture.observe(oracle)?.outputs.into_iter().next() else { continue };
        out.write(folder.join(lead.file), ir)?;
        let parse =
            |words: Vec<String>| Command::parse(&words, &folder, Some(Path::new(lead.file)));
        for (words, reference) in lead.commands.into_iter().zip(references) {
            let (command, reference) = (parse(words)?, reference.map(parse).transpose()?);
            let criteria = Criteria { reference, ..options.criteria.clone() };
            let judge = Judge::new(criteria, Builds::Related, vec![oracle.signature().clone()]);
            let (candidate, how) = (Candidate::original(&command), RunOptions::new(Detail::Stack));
            let once = || judge.test(&runner, &candidate, &how, interrupt::flag());
            if oracle.patience().repeat(once)?.1.verdict.reproduces() {
                let options = Options { criteria: judge.criteria, ..options.clone() };
                return reduce(&command, case, &options, out, progress);
            }
        }
    }
    progress.note("the failure does not carry over to the IR, so the result is the shader alone");
    Ok(None)
}

fn reduce(
    command: &Command,
    shader: &Case,
    options: &Options,
    out: &OutputDir,
    progress: &Progress,
) -> Result<Option<(Test, Figures)>> {
    let mut options = Options { to_ir: false, ..options.clone() };
    // A test in a compiler's suite should be valid IR, even where no verifier runs.
    options.search.keep_valid = true;
    let figures =
        super::reduce(command, &options, &OutputDir::open(&out.path("private/ir"))?, progress)?;
    if !figures.published.shared {
        progress.note("the IR is left out, since something private survives in it: see private/ir");
        return Ok(None);
    }
    let mut test = figures.published.test.clone();
    // With `-cc1`, clang's name no longer chooses its mode, and LLVM's tests use the plain one.
    let run = test.command.replace(&test.name, "%s").replacen("clang-dxc -cc1", "clang -cc1", 1);
    if shader.command.compiler().is_embedded() {
        test.text = format!(
            "; RUN: spirv-as --target-env vulkan1.1 %s -o %t.spv\n; RUN: {}\n{}",
            run.replace("%s", "%t.spv"),
            test.text
        );
        test.name = "repro.spvasm".into();
    } else {
        test.text = format!("; RUN: {run}\n\n{}", test.text);
    }
    Ok(Some((test, figures)))
}

fn words(parts: &[&str]) -> Vec<String> {
    parts.iter().map(|part| (*part).to_owned()).collect()
}

fn leads(case: &Case, oracle: &Oracle) -> Result<Vec<Lead>> {
    match case.command.compiler().ir {
        Some(IrCapture::Embedded) => Ok(vec![embedded::lead(case)]),
        Some(IrCapture::ClangDxc | IrCapture::ClangCc1) => clang::leads(case, oracle),
        None => Ok(Vec::new()),
    }
}

/// For each command of each lead, the same step of the reference's own pipeline, if there is a
/// reference.
type References = Vec<Vec<Option<Vec<String>>>>;

/// `None` if the reference's pipeline has other steps.
fn references(case: &Case, oracle: &Oracle, own: &[Lead]) -> Result<Option<References>> {
    let Some(reference) = &oracle.criteria().reference else {
        return Ok(Some(own.iter().map(|lead| vec![None; lead.commands.len()]).collect()));
    };
    let mut other = case.clone();
    other.command = reference.for_input_of(&case.command);
    let theirs = leads(&other, oracle)?;
    let shape =
        |leads: &[Lead]| leads.iter().map(|it| (it.file, it.commands.len())).collect::<Vec<_>>();
    let is_alike = shape(&theirs) == shape(own);
    let commands = |lead: Lead| lead.commands.into_iter().map(Some).collect();
    Ok(is_alike.then(|| theirs.into_iter().map(commands).collect()))
}
