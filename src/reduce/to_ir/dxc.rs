//! Follows a failure of DXC to the IR that goes into the failing pass, or to the SPIR-V from its
//! front end.

use std::path::Path;

use anyhow::Result;
use oracles::command::{Command, Purpose};
use oracles::dxil::{Pipeline, makes_spirv};
use oracles::process::find;
use oracles::run::Outcome;
use oracles::signature::Kind;

use super::{FOLDER, Lead, Prober, capture, words};
use crate::case::Case;
use crate::problem::{Input, Problem};

const IR: &str = "input.ll";
const SPIRV: &str = "input.spv";

pub(super) fn leads(case: &Case, prober: &Prober<'_>) -> Result<Vec<Lead>> {
    let problem = prober.problem;
    if makes_spirv(&case.command.stages[0]) {
        return Ok(vec![spirv_lead(case, problem)?]);
    }
    let Some(pipeline) =
        Pipeline::capture(&case.command, |command| problem.run(&command, Input::Case(case)))?
    else {
        return Ok(Vec::new());
    };
    let lead = |ir: &[u8], command| Lead { file: IR, ir: Some(ir.into()), commands: vec![command] };
    let all = &pipeline.passes[..];
    if matches!(problem.signature().kind, Kind::Invalid | Kind::Expected) {
        let commands = [pipeline.running(IR, all), pipeline.validating(IR, all)];
        return Ok(commands.map(|command| lead(&pipeline.ir, command)).into());
    }

    prober.out.write(format!("{FOLDER}/{IR}"), &pipeline.ir)?;
    let parse =
        |words: Vec<String>| Command::parse(&words, &prober.out.path(FOLDER), Some(Path::new(IR)));
    let fails = |count: usize| {
        prober.fails_alike(&problem.for_ir(parse(pipeline.running(IR, &all[..count]))?, None))
    };
    if !fails(all.len())? {
        return Ok(vec![Lead { file: IR, ir: Some(pipeline.ir), commands: Vec::new() }]);
    }
    let (mut passing, mut failing) = (0, all.len());
    while failing - passing > 1 {
        let middle = passing.midpoint(failing);
        *(if fails(middle)? { &mut failing } else { &mut passing }) = middle;
    }
    let paused = prober.run(&parse(pipeline.pausing_before(IR, passing))?)?;
    let alone = (paused.outcome == Outcome::Compiled)
        .then(|| lead(&paused.stdout, pipeline.resuming_at(IR, passing)));
    Ok(alone
        .into_iter()
        .chain([lead(&pipeline.ir, pipeline.running(IR, &all[..failing]))])
        .collect())
}

/// DXC's own optimiser takes no SPIR-V, so another stands in: the spirv-opt beside it, as in the
/// Vulkan SDK, the one on `PATH`, or the embedded one.
fn spirv_lead(case: &Case, problem: &Problem) -> Result<Lead> {
    let (stage, folder) = (&case.command.stages[0], &case.command.folder);
    let given = stage.last_for(Purpose::PassList).map_or("-O", |arg| arg.value());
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
    let ir = capture(case, problem, &words(&["-fcgl", "-Fo", SPIRV]))?;
    Ok(Lead { file: SPIRV, ir, commands })
}
