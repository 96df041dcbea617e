//! Follows a failure of DXC to the IR that goes into the failing pass, or to the SPIR-V from its
//! front end.

use std::path::Path;

use anyhow::Result;
use oracles::command::Command;
use oracles::dxil::{Pipeline, makes_spirv};
use oracles::process::find;
use oracles::signature::Kind;
use oracles::{Builds, Candidate, Criteria, Detail, Judge, Oracle, Outcome, RunOptions, Runner};

use super::{Lead, capture, words};
use crate::case::Case;
use crate::interrupt;

const IR: &str = "input.ll";
const SPIRV: &str = "input.spv";

pub(super) fn leads(case: &Case, oracle: &Oracle, runner: &Runner) -> Result<Vec<Lead>> {
    if makes_spirv(&case.command.stages[0]) {
        return Ok(vec![spirv_lead(case, oracle)?]);
    }
    let files = case.files(case.text())?;
    let shader = Candidate { command: &case.command, files: &files };
    let Some(pipeline) = Pipeline::capture(&shader, runner, interrupt::flag())? else {
        return Ok(Vec::new());
    };
    let lead = |ir: &[u8], command| Lead { file: IR, ir: Some(ir.into()), commands: vec![command] };
    let all = &pipeline.passes[..];
    if matches!(oracle.signature().kind, Kind::Invalid | Kind::Expected) {
        let commands = [pipeline.running(IR, all), pipeline.validating(IR, all)];
        return Ok(commands.map(|command| lead(&pipeline.ir, command)).into());
    }

    let criteria = Criteria { reference: None, ..oracle.criteria().clone() };
    let judge = Judge::new(criteria, Builds::Related, vec![oracle.signature().clone()]);
    let files = [(IR.to_owned(), pipeline.ir.clone())];
    let test = |words: Vec<String>| {
        let command = Command::parse(&words, &case.command.folder, Some(Path::new(IR)))?;
        let candidate = Candidate { command: &command, files: &files };
        judge.test(runner, &candidate, &RunOptions::new(Detail::Stack), interrupt::flag())
    };
    let fails = |count: usize| {
        let once = || test(pipeline.running(IR, &all[..count]));
        anyhow::Ok(oracle.patience().repeat(once)?.1.verdict.reproduces())
    };
    if !fails(all.len())? {
        return Ok(vec![Lead { file: IR, ir: Some(pipeline.ir), commands: Vec::new() }]);
    }
    let (mut passing, mut failing) = (0, all.len());
    while failing - passing > 1 {
        let middle = passing.midpoint(failing);
        *(if fails(middle)? { &mut failing } else { &mut passing }) = middle;
    }
    let paused = test(pipeline.pausing_before(IR, passing))?.run;
    let alone = (paused.outcome == Outcome::Compiled)
        .then(|| lead(&paused.stdout, pipeline.resuming_at(IR, passing)));
    Ok(alone
        .into_iter()
        .chain([lead(&pipeline.ir, pipeline.running(IR, &all[..failing]))])
        .collect())
}

/// DXC's own optimiser takes no SPIR-V, so another stands in: the spirv-opt beside it, as in the
/// Vulkan SDK, the one on `PATH`, or the embedded one.
fn spirv_lead(case: &Case, oracle: &Oracle) -> Result<Lead> {
    let (stage, folder) = (&case.command.stages[0], &case.command.folder);
    let given =
        stage.args.iter().rfind(|arg| arg.flag() == "Oconfig").map_or("-O", |arg| arg.value());
    let given: Vec<&str> = given.split(',').collect();
    let lists = [&["--legalize-hlsl"][..], &given, &[&["--legalize-hlsl"], &given[..]].concat()];
    let beside = stage.program_path(folder)?.with_file_name("spirv-opt").display().to_string();
    let optimiser = find(&beside, folder).or_else(|| find("spirv-opt", folder));
    let mut commands = Vec::new();
    for program in optimiser.iter().map(|path| path.to_string_lossy()) {
        // DXC legalises what is not yet valid, and validates only the result.
        let start = [
            &program,
            "--before-hlsl-legalization",
            "--validate-after-all",
            SPIRV,
            "-o",
            "out.spv",
        ];
        commands.extend(lists.map(|passes| words(&[&start[..], passes].concat())));
    }
    if cfg!(feature = "embedded") {
        commands.extend(lists.map(|passes| {
            let names: Vec<_> = passes.iter().map(|flag| flag.trim_start_matches('-')).collect();
            words(&["shaderbug", "compile", SPIRV, &format!("-Oconfig={}", names.join(","))])
        }));
    }
    // What is invalid from the start is the front end's fault, and gives no IR.
    let ir = capture(case, oracle, &words(&["-fcgl", "-Fo", SPIRV]))?;
    Ok(Lead { file: SPIRV, ir, commands })
}
