//! Follows a shader's failure down the pipeline: captures the IR that goes into the failing stage,
//! finds the shortest command that fails on it in the same way, and reduces that.

use std::path::Path;

use anyhow::{Result, ensure};
use oracles::command::{Command, Role, Tool};
use oracles::process::find;
use oracles::signature::Likeness;
use oracles::{Observer, Oracle};

use super::{Figures, Options};
use crate::case::{Case, Format, Source};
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
    let tool = source.command.tool();
    ensure!(
        source.format == Format::Hlsl
            && matches!(tool, Tool::ClangDxc | Tool::ClangCc1 | Tool::Embedded),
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
    let mut observer = Observer::new(options.settings)?;
    observer.keep_outputs = true;
    for lead in leads(case, oracle)? {
        let mut capture = case.clone();
        capture.command.stages.truncate(1);
        let is_replaced = |flag: &str| matches!(flag, "Oconfig" | "emit-obj" | "S");
        capture.command.retain(|arg| arg.role != Role::Output && !is_replaced(arg.flag()));
        capture.command.stages[0].push(&lead.capture);
        let tried = capture.try_with(case.text(), |it| oracle.confirm(it, interrupt::flag()))?;
        let Some((_, ir)) = tried.and_then(|tried| tried.run.outputs.into_iter().next()) else {
            continue;
        };
        out.write(folder.join(lead.file), ir)?;
        for words in lead.commands {
            let command = Command::parse(&words, &folder, Some(Path::new(lead.file)))?;
            let run = observer.observe(&command, interrupt::flag())?;
            let Ok(failure) = options.goal.failure_in(&run) else { continue };
            let wanted = oracle.signature();
            if options.goal.is_stated()
                || failure.same_in_build(wanted)
                || failure.across_builds(wanted) == Likeness::Same
            {
                return reduce(&command, case, options, out, progress);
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
    (options.goal.reference, options.search.keep_valid) = (None, true);
    let figures =
        super::reduce(command, &options, &OutputDir::open(&out.path("private/ir"))?, progress)?;
    if !figures.published.shared {
        progress.note("the IR is left out, since something private survives in it: see private/ir");
        return Ok(None);
    }
    let mut test = figures.published.test.clone();
    // With `-cc1`, clang's name no longer chooses its mode, and LLVM's tests use the plain one.
    let run = test.command.replace(&test.name, "%s").replacen("clang-dxc -cc1", "clang -cc1", 1);
    if shader.command.tool() == Tool::Embedded {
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
    match case.command.tool() {
        Tool::Embedded => Ok(vec![embedded_lead(case)]),
        _ => clang_leads(case, oracle),
    }
}

fn embedded_lead(case: &Case) -> Lead {
    let (program, file) = (&case.command.stages[0].program, "input.spv");
    let lists = oracles::embedded_passes().into_iter().chain(["legalize-hlsl,O"]);
    let given = case.command.args().find(|arg| arg.flag() == "Oconfig").map(|arg| arg.value());
    let command = |list: &str| words(&[program, "compile", file, &format!("-Oconfig={list}")]);
    Lead {
        file,
        capture: words(&["-fcgl", "-Vd", "-Fo", file]),
        commands: [words(&[program, "compile", file, "-fcgl"])]
            .into_iter()
            .chain(lists.chain(given).map(command))
            .collect(),
    }
}

/// The back end on optimised IR, then the optimiser on the front end's IR.
fn clang_leads(case: &Case, oracle: &Oracle) -> Result<Vec<Lead>> {
    let (stage, file) = (&case.command.stages[0], "input.ll");
    let clang = stage.program_path(&case.command.folder)?;
    let Some(front_end) = front_end(case, oracle)? else { return Ok(Vec::new()) };
    let values = |flag: &'static str| {
        front_end.args().filter(move |arg| arg.flag() == flag).map(|arg| arg.value())
    };
    let mut flags = front_end.args().map(|arg| arg.flag());
    let level = flags.find(|it| matches!(*it, "O1" | "O2" | "O3" | "Os" | "Oz")).unwrap_or("O0");
    let (triple, optimise) = (values("triple").last().unwrap_or_default(), format!("-{level}"));
    let for_llvm: Vec<&str> = values("mllvm").collect();
    let for_clang: Vec<&str> = for_llvm.iter().flat_map(|flag| ["-mllvm", flag]).collect();
    let program = clang.to_string_lossy();
    let on_ir = [&*program, "-cc1", "-triple", triple, &optimise, "-x", "ir", file, "-S"];
    let on_ir = [&on_ir[..], &["-o", "out"], &for_clang].concat();

    // clang's release builds do not verify, so a verifier can stop IR short of the failure.
    let both_ways = |command: &[&str], flag| [words(command), words(&[command, &[flag]].concat())];
    let (mut back_end, mut optimiser) = (Vec::new(), Vec::new());
    if let Some(llc) = beside(&clang, "llc") {
        let command = [&[&llc, &optimise, file, "-o", "out.s"], &for_llvm[..]].concat();
        back_end.extend(both_ways(&command, "-disable-verify"));
    }
    let unoptimised = [&on_ir[..], &["-disable-llvm-passes"]].concat();
    back_end.extend(both_ways(&unoptimised, "-disable-llvm-verifier"));
    if let Some(opt) = beside(&clang, "opt") {
        let single = oracle.signature().pass.iter().flat_map(|pass| {
            [pass.clone(), format!("sroa,{pass}"), format!("always-inline,sroa,{pass}")]
        });
        let lists = single.chain([format!("default<{level}>")]);
        optimiser.extend(
            lists.map(|list| words(&[&opt, &format!("-passes={list}"), file, "-disable-output"])),
        );
    }
    optimiser.extend(both_ways(&on_ir, "-disable-llvm-verifier"));

    let capture = |more: &[&str]| match stage.tool {
        Tool::ClangDxc => {
            let passed = ["-emit-llvm"].iter().chain(more).flat_map(|flag| ["-Xclang", flag]);
            words(&passed.chain(["-Vd", "-Fc", file]).collect::<Vec<_>>())
        }
        _ => words(&[&["-emit-llvm", "-o", file], more].concat()),
    };
    Ok(vec![
        Lead { file, capture: capture(&[]), commands: back_end },
        Lead { file, capture: capture(&["-disable-llvm-passes"]), commands: optimiser },
    ])
}

/// The `clang -cc1` that the command is, or that its driver would run.
fn front_end(case: &Case, oracle: &Oracle) -> Result<Option<Command>> {
    let mut asking = case.clone();
    asking.command.stages.truncate(1);
    if asking.command.tool() == Tool::ClangCc1 {
        return Ok(Some(asking.command));
    }
    asking.command.stages[0].push(&["-###"]);
    let tried = asking.try_with(case.text(), |it| oracle.confirm(it, interrupt::flag()))?;
    let log = tried.map(|tried| tried.run.log).unwrap_or_default();
    let line = log.lines().find(|line| line.contains("\"-cc1\"")).and_then(shlex::split);
    Ok(line.map(|words| Command::parse(&words, &case.command.folder, None)).transpose()?)
}

/// A tool of the same build: in the compiler's folder, perhaps with its version suffix.
fn beside(clang: &Path, tool: &str) -> Option<String> {
    let real = clang.canonicalize().ok()?;
    let name = real.file_name()?.to_string_lossy();
    let suffix = name
        .strip_prefix("clang")
        .filter(|it| it.contains(|it: char| it.is_ascii_digit()))
        .unwrap_or("");
    let names = [format!("./{tool}{suffix}"), format!("./{tool}")];
    names.iter().find_map(|name| find(name, real.parent()?)).map(|path| path.display().to_string())
}
