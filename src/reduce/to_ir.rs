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
    options.goal.reference = None;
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
    let level = case
        .command
        .args()
        .map(|arg| arg.flag())
        .find(|it| matches!(*it, "O0" | "O1" | "O2" | "O3" | "Od"));
    let default = if stage.tool == Tool::ClangDxc { "O3" } else { "O0" };
    let level = format!("-{}", level.unwrap_or(default).replace('d', "0"));
    let capture = |more: &[&str]| match stage.tool {
        Tool::ClangDxc => {
            let passed = ["-emit-llvm"].iter().chain(more).flat_map(|flag| ["-Xclang", flag]);
            words(&passed.chain(["-Vd", "-Fc", file]).collect::<Vec<_>>())
        }
        _ => words(&[&["-emit-llvm", "-o", file], more].concat()),
    };
    let triple =
        case.command.args().find(|arg| arg.flag() == "triple").map(|arg| arg.value().to_owned());
    let on_ir = |more: &[&str]| {
        let triple = triple.clone().unwrap_or_else(|| triple_of(&case.command));
        words(
            &[
                &[
                    &*clang.to_string_lossy(),
                    "-cc1",
                    "-triple",
                    &triple,
                    &level,
                    "-x",
                    "ir",
                    file,
                    "-o",
                    "out",
                ],
                more,
            ]
            .concat(),
        )
    };
    let mut back_end: Vec<Vec<String>> = beside(&clang, "llc")
        .map(|llc| words(&[&llc, &level, file, "-o", "out.s"]))
        .into_iter()
        .collect();
    back_end.push(on_ir(&["-S", "-disable-llvm-passes"]));
    let mut optimiser = Vec::new();
    if let Some(opt) = beside(&clang, "opt") {
        let single = oracle.signature().pass.iter().flat_map(|pass| {
            [pass.clone(), format!("sroa,{pass}"), format!("always-inline,sroa,{pass}")]
        });
        let lists = single.chain([format!("default<{}>", &level[1..])]);
        optimiser.extend(
            lists.map(|list| words(&[&opt, &format!("-passes={list}"), file, "-disable-output"])),
        );
    }
    optimiser.push(on_ir(&["-S"]));
    Ok(vec![
        Lead { file, capture: capture(&[]), commands: back_end },
        Lead { file, capture: capture(&["-disable-llvm-passes"]), commands: optimiser },
    ])
}

/// The triple that clang's dxc driver makes of a profile, as far as a back end cares.
fn triple_of(command: &Command) -> String {
    if command.args().any(|arg| arg.flag() == "spirv") {
        return "spirv1.6-unknown-vulkan1.3-compute".into();
    }
    let profile: Vec<&str> = command.profile().unwrap_or("lib_6_3").split('_').collect();
    let stages = [
        ("cs", "compute"),
        ("ps", "pixel"),
        ("vs", "vertex"),
        ("gs", "geometry"),
        ("hs", "hull"),
        ("ds", "domain"),
        ("ms", "mesh"),
        ("as", "amplification"),
    ];
    let stage = stages
        .into_iter()
        .find(|(short, _)| *short == profile[0])
        .map_or("library", |(_, long)| long);
    format!("dxil-unknown-shadermodel{}-{stage}", profile[1..].join("."))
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
