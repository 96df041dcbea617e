//! Follows a failure of clang to the LLVM IR before its back end, or before its optimiser.

use std::path::Path;

use anyhow::Result;
use oracles::Oracle;
use oracles::command::Command;
use oracles::compiler::IrCapture;
use oracles::process::find;

use super::{Lead, words};
use crate::case::Case;

/// The back end on optimised IR, then the optimiser on the front end's IR.
pub(super) fn leads(case: &Case, oracle: &Oracle) -> Result<Vec<Lead>> {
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

    let capture = |more: &[&str]| match stage.compiler.ir {
        Some(IrCapture::ClangDxc) => {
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
    if asking.command.compiler().ir == Some(IrCapture::ClangCc1) {
        return Ok(Some(asking.command));
    }
    asking.command.stages[0].push(&["-###"]);
    let log = asking.observe(oracle)?.log;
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
