//! Lists DXC's passes, each with the command that stops after it. DXC has no limit for that, so
//! dxopt runs the passes for DXIL, and `-Oconfig` chooses those for SPIR-V.

use std::path::Path;

use anyhow::{Context as _, Result, ensure};
use oracles::command::{Arg, Command, Role};
use oracles::dxil::{self, makes_spirv};
use oracles::signature::Kind;
use oracles::{Builds, Candidate, Detail, Goal, Judge, Outcome, RunOptions, Runner};

use super::{Context, Pass, Pipeline};
use crate::interrupt;

const HIGH_LEVEL_IR: &str = "steps/high-level.ll";
/// It needs no legalisation, so the passes that it gets are those of the optimiser.
const EMPTY_SHADER: &str = "[numthreads(1, 1, 1)] void main() {}\n";

pub(super) fn list(pipeline: &mut Pipeline, context: Context<'_>) -> Result<()> {
    let runner = Runner::new(context.options.settings)?;
    let (names, commands) = match makes_spirv(&pipeline.command.stages[pipeline.stage]) {
        true => for_spirv(&pipeline.command, pipeline.stage, &runner)?,
        false => for_dxil(&pipeline.command, &runner, context)?,
    };
    pipeline.passes = names.into_iter().map(|name| Pass { name, unit: None }).collect();
    pipeline.commands = commands;
    Ok(())
}

/// The passes' names, and the commands that run none of them, one, two and so on.
type Steps = (Vec<String>, Vec<Command>);

fn for_dxil(command: &Command, runner: &Runner, context: Context<'_>) -> Result<Steps> {
    let criteria = &context.options.criteria;
    ensure!(
        criteria.reference.is_none() && criteria.goal.script().is_none(),
        "DXC's passes for DXIL are run by dxopt, so --passes cannot take --reference or --test"
    );
    let test = |judge: &Judge, command: &Command| {
        let options = RunOptions::new(Detail::Stack);
        judge.test(runner, &Candidate::original(command), &options, interrupt::flag())
    };
    let original = test(&Judge::of_any_failure(criteria.clone()), command)?;
    let failure = original.failure.filter(|_| original.verdict.reproduces());
    let failure = failure
        .with_context(|| format!("the command does not fail:\n{}", original.run.excerpt()))?;
    let whole = dxil::Pipeline::capture(&Candidate::original(command), runner, interrupt::flag())?
        .context("no pass is to blame: DXC fails in its front end, with -fcgl too")?;
    context.out.write(HIGH_LEVEL_IR, &whole.ir)?;
    let file = std::path::absolute(context.out.path(HIGH_LEVEL_IR))?.display().to_string();

    // A crash or error needs no pass after its own. To judge a result, all that lower the code must run.
    let stops_in_pass = failure.kind != Kind::Invalid && original.run.outcome != Outcome::Compiled;
    let is_counted = |pass: &&dxil::Pass| stops_in_pass || pass.is_optional();
    let prints = stops_in_pass || matches!(criteria.goal, Goal::WrongOutput { .. });
    let limited = |count: usize| {
        let mut counted = 0..;
        let kept =
            whole.passes.iter().filter(|pass| !is_counted(pass) || counted.next() < Some(count));
        let kept: Vec<_> = kept.cloned().collect();
        let words =
            if prints { whole.running(&file, &kept) } else { whole.validating(&file, &kept) };
        Command::parse(&words, &command.folder, Some(Path::new(&file)))
    };
    let names: Vec<_> =
        whole.passes.iter().filter(is_counted).map(|pass| pass.name().to_owned()).collect();
    let commands = (0..=names.len()).map(limited).collect::<Result<Vec<_>, _>>()?;
    let again = test(
        &Judge::new(criteria.clone(), Builds::Related, vec![failure]),
        &commands[names.len()],
    )?;
    ensure!(
        again.verdict.reproduces(),
        "the failure does not show when dxopt runs DXC's passes, so it may come after the last of \
         them. The output:\n{}",
        again.run.excerpt()
    );
    Ok((names, commands))
}

/// Legalisation counts as the first pass, since no flag takes it apart.
fn for_spirv(command: &Command, stage: usize, runner: &Runner) -> Result<Steps> {
    let is_level = |arg: &Arg| matches!(arg.flag(), "Od" | "O0" | "O1" | "O2" | "O3" | "Oconfig");
    let level = command.stages[stage].args.iter().rfind(|arg| is_level(arg));
    let flags = match level.map(|arg| (arg.flag(), arg.value())) {
        Some(("Od" | "O0", _)) => Vec::new(),
        Some(("Oconfig", list)) => list.split(',').map(str::to_owned).collect(),
        _ => optimiser_flags(command, stage, runner)?,
    };
    let with = |flag: String| {
        let mut command = command.clone();
        command.stages[stage].args.retain(|arg| !is_level(arg));
        command.stages[stage].push(&[flag]);
        command
    };
    let lists = (1..=flags.len()).map(|count| format!("-Oconfig={}", flags[..count].join(",")));
    let commands = ["-fcgl".into(), "-O0".into()].into_iter().chain(lists).map(with).collect();
    Ok((["legalisation".into()].into_iter().chain(flags).collect(), commands))
}

/// The passes that this very DXC optimises with, as `-Oconfig` takes them.
fn optimiser_flags(command: &Command, stage: usize, runner: &Runner) -> Result<Vec<String>> {
    let mut asking = Command { stages: vec![command.stages[stage].clone()], ..command.clone() };
    asking.retain(|arg| arg.role == Role::Input);
    asking.set_input("empty.hlsl");
    asking.stages[0].push(&["-T", "cs_6_0", "-spirv", "-fspv-print-all", "-Fo", "out.spv"]);
    let files = [("empty.hlsl".to_owned(), EMPTY_SHADER.into())];
    let candidate = Candidate { command: &asking, files: &files };
    let run = runner.run(&candidate, &RunOptions::new(Detail::Site), interrupt::flag())?;
    let optimiser = run.log.lines().take_while(|line| !line.starts_with("; IR after last pass"));
    let names = optimiser.filter_map(|line| line.strip_prefix("; IR before pass "));
    let flags: Vec<_> = names.map(|name| format!("--{}", name.trim())).collect();
    ensure!(
        !flags.is_empty(),
        "this DXC does not list its passes with -fspv-print-all; name them with -Oconfig=. Its output:\n{}",
        run.excerpt()
    );
    Ok(flags)
}
