//! Follows a failure down the pipeline: captures the IR that goes into the failing stage, finds the
//! shortest command that fails on it in the same way, narrows that to one pass, and reduces it.

mod clang;
mod dxc;
mod embedded;
mod one_pass;

use std::path::Path;

use anyhow::{Result, ensure};
use oracles::command::{Arg, Command, Purpose, Role, Stage};
use oracles::compiler::IrCapture;
use oracles::extension::Content;
use oracles::run::{Detail, Run};

use super::{Figures, ReduceOptions};
use crate::case::{Case, Source};
use crate::output::OutputDir;
use crate::problem::{Effort, Input, Problem};
use crate::progress::Progress;
use crate::share::Test;

const FOLDER: &str = "private/ir-input";

/// IR from one point of the pipeline, and commands that may fail on it, the shortest first.
struct Lead {
    file: &'static str,
    /// The IR. `None` if the compiler fails before it gets to this point.
    ir: Option<Vec<u8>>,
    commands: Vec<Vec<String>>,
}

/// Runs commands on captured IR, and judges them against the original's failure.
struct Prober<'a> {
    problem: &'a Problem,
    out: &'a OutputDir,
}

pub(super) fn ensure_possible(source: &Source) -> Result<()> {
    let command = &source.command;
    let can_capture = source.format.is_source() && command.compiler().ir.is_some();
    ensure!(
        can_capture || reader_of_ir(command).is_some() || one_pass::is_possible(command),
        "--to-ir needs a shader for clang, DXC or the embedded compiler, a command for opt or llc, \
         or a pipeline whose last stage reads IR"
    );
    Ok(())
}

pub(super) fn follow(
    case: &Case,
    problem: &Problem,
    options: &ReduceOptions,
    out: &OutputDir,
    progress: &Progress,
) -> Result<Option<(Test, Figures)>> {
    progress.status("capturing the IR");
    let followed = match find(case, &Prober { problem, out }) {
        Ok(Ok(on_ir)) => reduce(&on_ir, case, options, out, progress),
        Ok(Err(reason)) => Err(anyhow::anyhow!(reason)),
        Err(error) => Err(error),
    };
    oracles::context().ensure_not_cancelled()?;
    // The shader is reduced already, and is worth handing over by itself.
    Ok(followed.unwrap_or_else(|error| {
        progress.note(&format!("{error:#}, so --to-ir adds nothing to the result"));
        None
    }))
}

/// The problem of the shortest command that fails alike on IR, or else why there is none.
fn find(case: &Case, prober: &Prober<'_>) -> Result<Result<Problem, &'static str>> {
    let out = prober.out;
    Ok(match one_pass::is_possible(&case.command) {
        true => {
            out.write(format!("{FOLDER}/input.ll"), case.text())?;
            let mut command =
                Command { folder: std::path::absolute(out.path(FOLDER))?, ..case.command.clone() };
            command.stages[0].program =
                case.command.stages[0].program_path(&case.command.folder)?.display().to_string();
            command.set_input("input.ll");
            let narrowed = one_pass::narrow(&command, prober)?;
            narrowed.ok_or("no single pass fails alike on the IR before it")
        }
        false => match lower(case, prober)? {
            Ok(on_ir) => Ok(one_pass::narrow(on_ir.command(), prober)?.unwrap_or(on_ir)),
            Err(reason) => Err(reason),
        },
    })
}

/// The first command that fails alike on the shader's IR, or else why there is none.
fn lower(case: &Case, prober: &Prober<'_>) -> Result<Result<Problem, &'static str>> {
    let own = leads(case, prober)?;
    if own.iter().all(|lead| lead.ir.is_none()) {
        return Ok(Err("the compiler stops before it writes any IR"));
    }
    // The reference must be followed to the same steps of its own pipeline.
    let mut theirs = Vec::new();
    if let Some(reference) = &prober.problem.criteria().reference {
        let mut other = case.clone();
        other.command = reference.for_input_of(&case.command);
        theirs = leads(&other, prober)?;
        let shape = |leads: &[Lead]| {
            leads.iter().map(|lead| (lead.file, lead.commands.len())).collect::<Vec<_>>()
        };
        if shape(&theirs) != shape(&own) {
            return Ok(Err("the --reference command cannot be run on the same IR"));
        }
    }
    for (number, lead) in own.iter().enumerate() {
        let reference =
            |position: usize| theirs.get(number).map(|lead| &lead.commands[position][..]);
        if let Some(on_ir) = prober.first_failing(lead, &reference)? {
            return Ok(Ok(on_ir));
        }
    }
    Ok(Err("the failure does not carry over to the IR"))
}

impl Prober<'_> {
    /// `reference` gives the reference for the lead's command at a position.
    fn first_failing<'r>(
        &self,
        lead: &Lead,
        reference: &dyn Fn(usize) -> Option<&'r [String]>,
    ) -> Result<Option<Problem>> {
        let Some(ir) = &lead.ir else { return Ok(None) };
        self.out.write(format!("{FOLDER}/{}", lead.file), ir)?;
        let parse = |words: &[String]| {
            Command::parse(words, &self.out.path(FOLDER), Some(Path::new(lead.file)))
        };
        for (position, words) in lead.commands.iter().enumerate() {
            let on_ir =
                self.problem.for_ir(parse(words)?, reference(position).map(parse).transpose()?);
            if self.fails_alike(&on_ir)? {
                return Ok(Some(on_ir));
            }
        }
        Ok(None)
    }

    fn fails_alike(&self, on_ir: &Problem) -> Result<bool> {
        let effort = Effort::Repeat(on_ir.patience(), Detail::Stack);
        Ok(on_ir.test(Input::Original, effort)?.verdict.reproduces())
    }

    fn run(&self, command: &Command) -> Result<Run> {
        self.problem.run(command, Input::Original)
    }
}

fn reduce(
    on_ir: &Problem,
    first: &Case,
    options: &ReduceOptions,
    out: &OutputDir,
    progress: &Progress,
) -> Result<Option<(Test, Figures)>> {
    // A test in a compiler's suite should be valid IR, even where the shader need not be.
    let options =
        ReduceOptions { to_ir: false, keep_valid: true, also: Vec::new(), ..options.clone() };
    let figures =
        super::reduce(on_ir, &options, &OutputDir::open(&out.path("private/ir"))?, progress)?;
    if !figures.published.shared {
        progress.note("the IR is left out, since something private survives in it: see private/ir");
        return Ok(None);
    }
    let mut test = figures.published.test.clone();
    // With `-cc1`, clang's name no longer chooses its mode.
    let run = test.command.replace(&test.name, "%s").replacen("clang-dxc -cc1", "clang -cc1", 1);
    let (lines, extension) = match Content::of(&test.name) {
        Some(Content::SpirvBinary) => {
            let assemble = "spirv-as --target-env vulkan1.1 %s -o %t.spv";
            (format!("{assemble}\n; RUN: {}", run.replace("%s", "%t.spv")), "spvasm")
        }
        _ if test.syntax == "spirv" => (run, "spvasm"),
        _ => (run, "ll"),
    };
    test.text = format!("; RUN: {lines}\n\n{}", test.text);
    test.name =
        format!("{}.{extension}", if first.format.is_source() { "repro" } else { "narrowed" });
    Ok(Some((test, figures)))
}

fn leads(case: &Case, prober: &Prober<'_>) -> Result<Vec<Lead>> {
    let problem = prober.problem;
    if let Some(stage) = reader_of_ir(&case.command) {
        return Ok(vec![last_stage(case, stage, problem)?]);
    }
    match case.command.compiler().ir {
        Some(IrCapture::Embedded) => Ok(vec![embedded::lead(case, problem)?]),
        Some(IrCapture::ClangDxc | IrCapture::ClangCc1) => clang::leads(case, problem),
        Some(IrCapture::Dxc) => dxc::leads(case, prober),
        Some(IrCapture::Opt | IrCapture::Llc) | None => Ok(Vec::new()),
    }
}

/// The last stage of a pipeline, if it transforms IR that an earlier one wrote. A validator does
/// not count: when it fails, the fault is in what it was given.
fn reader_of_ir(command: &Command) -> Option<&Stage> {
    let last = command.stages.last().filter(|stage| !stage.compiler.is_validator)?;
    let mut inputs = last.args.iter().filter(|arg| arg.role == Role::Intermediate);
    inputs.any(|arg| Content::of(arg.value()).is_some_and(Content::is_ir)).then_some(last)
}

fn last_stage(case: &Case, stage: &Stage, problem: &Problem) -> Result<Lead> {
    let read =
        stage.args.iter().find(|arg| arg.role == Role::Intermediate).map_or("", |arg| arg.value());
    let mut earlier = case.command.clone();
    earlier.stages.pop();
    let ir = problem
        .run(&earlier, Input::Case(case))?
        .outputs
        .into_iter()
        .find(|(name, _)| name.ends_with(read));
    let file = ["input.spv", "input.bc", "input.spvasm"]
        .into_iter()
        .find(|file| Content::of(file) == Content::of(read))
        .unwrap_or("input.ll");
    Ok(Lead {
        file,
        ir: ir.map(|(_, bytes)| bytes),
        commands: vec![reading(stage, file, &case.command.folder)?],
    })
}

/// A later stage's words, with `file` for what it reads and with its program's whole path.
fn reading(stage: &Stage, file: &str, folder: &Path) -> Result<Vec<String>> {
    let mut stage = stage.clone();
    stage.program = stage.program_path(folder)?.display().to_string();
    stage
        .args
        .iter_mut()
        .filter(|arg| arg.role == Role::Intermediate)
        .for_each(|arg| arg.set_value(file));
    Ok(stage.words())
}

/// What the first stage writes when `flags` take the place of its outputs.
fn capture(case: &Case, problem: &Problem, flags: &[String]) -> Result<Option<Vec<u8>>> {
    let mut capture = case.command.clone();
    capture.stages.truncate(1);
    let chooses_output = |arg: &Arg| {
        let is_handed_on = arg.is_for(Purpose::FrontEndOption)
            && case
                .command
                .compiler()
                .purposes_of(arg.value().trim_start_matches('-'))
                .contains(&Purpose::OutputForm);
        arg.role == Role::Output
            || is_handed_on
            || arg.is_for(Purpose::OutputForm)
            || arg.is_for(Purpose::PassList)
    };
    capture.retain(|arg| !chooses_output(arg));
    capture.stages[0].push(flags);
    let written = problem.run(&capture, Input::Case(case))?.outputs.into_iter().next();
    Ok(written.map(|(_, bytes)| bytes).filter(|bytes| !bytes.is_empty()))
}

fn words(parts: &[&str]) -> Vec<String> {
    parts.iter().map(|part| (*part).to_owned()).collect()
}
