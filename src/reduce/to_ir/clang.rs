//! Follows a failure of clang to the LLVM IR before its back end, or before its optimiser.

use anyhow::Result;
use oracles::command::{Arg, Command, Purpose, Role};
use oracles::compiler::IrCapture;

use super::{Lead, capture, reading, words};
use crate::case::{Case, beside};
use crate::problem::Problem;

const FILE: &str = "input.ll";

/// The back end on optimised IR, then the optimiser on the front end's IR.
pub(super) fn leads(case: &Case, problem: &Problem) -> Result<Vec<Lead>> {
    let stage = &case.command.stages[0];
    let clang = stage.program_path(&case.command.folder)?;
    let Some(jobs) = jobs(case, problem)? else { return Ok(Vec::new()) };
    let front_end = &jobs.stages[0];
    let all_words = front_end.words();
    let has = |flag: &str| all_words.iter().any(|word| word == flag);
    let level = front_end.last_for(Purpose::Optimisation).map_or("O0", Arg::flag);
    let (triple, optimise) =
        (front_end.last_for(Purpose::Triple).map_or("", Arg::value), format!("-{level}"));
    let for_llvm: Vec<&str> = jobs.args_for(Purpose::LlvmOption).map(Arg::value).collect();
    let for_clang: Vec<&str> = for_llvm.iter().flat_map(|flag| ["-mllvm", flag]).collect();

    let emits_ir = has("-emit-llvm") || has("-emit-llvm-bc");
    let object = if triple.starts_with("spirv") { "out.spv" } else { "out.dxil" };
    let (action, output) = match has("-emit-obj") && !has("-S") {
        _ if emits_ir => ("-emit-llvm", "out.ll"),
        true => ("-emit-obj", object),
        false => ("-S", "out.s"),
    };
    // A validator after the compiler goes on checking its output.
    let mut later = Vec::new();
    for stage in &jobs.stages[1..] {
        later.push("&&".to_owned());
        later.extend(reading(stage, output, &case.command.folder)?);
    }
    // clang's release builds do not verify, so a verifier can stop IR short of the failure.
    let both_ways = |command: &[&str], flag| {
        [words(command), words(&[command, &[flag]].concat())]
            .map(|words| [words, later.clone()].concat())
    };
    let program = clang.to_string_lossy();
    let on_ir =
        [&*program, "-cc1", "-triple", triple, &optimise, "-x", "ir", FILE, action, "-o", output];
    let on_ir = [&on_ir[..], &for_clang].concat();

    let (mut back_end, mut optimiser) = (Vec::new(), Vec::new());
    if let Some(llc) = beside(&clang, "llc") {
        let level = if matches!(level, "Os" | "Oz") { "-O2" } else { &optimise };
        let form: &[&str] = if action == "-emit-obj" { &["-filetype=obj"] } else { &[] };
        back_end.extend(both_ways(
            &[&[&llc, level, FILE, "-o", output], form, &for_llvm].concat(),
            "-disable-verify",
        ));
    }
    back_end.extend(both_ways(
        &[&on_ir[..], &["-disable-llvm-passes"]].concat(),
        "-disable-llvm-verifier",
    ));
    if let Some(opt) = beside(&clang, "opt") {
        optimiser.push(words(&[
            &opt,
            &format!("-passes=default<{level}>"),
            FILE,
            "-S",
            "-o",
            "out.ll",
        ]));
    }
    optimiser.extend(both_ways(&on_ir, "-disable-llvm-verifier"));

    let emit = |more: &[&str]| match stage.compiler.ir {
        Some(IrCapture::ClangDxc) => {
            let passed = ["-emit-llvm"].iter().chain(more).flat_map(|flag| ["-Xclang", flag]);
            words(&passed.chain(["-Vd", "-Fc", FILE]).collect::<Vec<_>>())
        }
        _ => words(&[&["-emit-llvm", "-o", FILE], more].concat()),
    };
    let mut leads = Vec::new();
    if !emits_ir {
        leads.push(Lead {
            file: FILE,
            ir: capture(case, problem, &emit(&[]))?,
            commands: back_end,
        });
    }
    let ir = capture(case, problem, &emit(&["-disable-llvm-passes"]))?;
    leads.push(Lead { file: FILE, ir, commands: optimiser });
    Ok(leads)
}

/// The command with its driver replaced by what that runs: `clang -cc1`, and perhaps a validator.
fn jobs(case: &Case, problem: &Problem) -> Result<Option<Command>> {
    if case.command.compiler().ir == Some(IrCapture::ClangCc1) {
        return Ok(Some(case.command.clone()));
    }
    let Some(mut jobs) = problem.driver_jobs(case)? else { return Ok(None) };
    jobs.stages.extend(case.command.stages[1..].iter().cloned());
    // A validator that only copies its input has no output worth keeping.
    for stage in jobs.stages.iter_mut().filter(|stage| stage.compiler.is_validator) {
        stage.args.retain(|arg| arg.role != Role::Output);
    }
    Ok(Some(jobs))
}
