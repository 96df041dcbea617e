//! Lists DXC's passes, each with the command that stops after it. DXC has no limit for that, so
//! dxopt runs the passes for DXIL, and `-Oconfig` chooses those for SPIR-V.

use std::path::Path;

use anyhow::{Context as _, Result, ensure};
use oracles::command::{Command, Purpose, Role};
use oracles::dxil::{self, makes_spirv};
use oracles::run::{Detail, Outcome};
use oracles::signature::Kind;

use super::{Bisection, Pass, Pipeline};

use crate::problem::retry::Patience;
use crate::problem::{Builds, Effort, Goal, Input, Problem};

const HIGH_LEVEL_IR: &str = "steps/high-level.ll";
/// A shader that needs no legalisation, so that DXC runs only the optimiser's passes on it.
const EMPTY_SHADER: &str = "[numthreads(1, 1, 1)] void main() {}\n";

pub(super) fn list(pipeline: &mut Pipeline, context: Bisection<'_>) -> Result<()> {
    let (names, commands) = match makes_spirv(&pipeline.command.stages[pipeline.stage]) {
        true => for_spirv(&pipeline.command, pipeline.stage, &context.options.problem)?,
        false => for_dxil(&pipeline.command, context)?,
    };
    pipeline.passes = names.into_iter().map(|name| Pass { name, unit: None }).collect();
    pipeline.commands = commands;
    Ok(())
}

/// The passes' names, and the commands that run none of them, one, two and so on.
type Prefixes = (Vec<String>, Vec<Command>);

fn for_dxil(command: &Command, context: Bisection<'_>) -> Result<Prefixes> {
    let problem = &context.options.problem;
    let criteria = problem.criteria();
    ensure!(
        criteria.reference.is_none() && criteria.goal.script().is_none(),
        "DXC's passes for DXIL are run by dxopt, so --passes cannot take --reference or --test"
    );
    let test = |problem: &Problem| {
        problem.test(Input::Original, Effort::Repeat(Patience::of_passes(1), Detail::Stack))
    };
    let original = test(problem)?;
    let failure = original.failure.filter(|_| original.verdict.reproduces());
    let failure = failure
        .with_context(|| format!("the command does not fail:\n{}", original.run.excerpt()))?;
    let whole = dxil::Pipeline::capture(command, |command| problem.run(&command, Input::Original))?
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
        &problem.wanting(vec![failure], Builds::Related).for_command(commands[names.len()].clone()),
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
fn for_spirv(command: &Command, stage: usize, problem: &Problem) -> Result<Prefixes> {
    let flags = match command.stages[stage].last_for(Purpose::Optimisation) {
        Some(level) if level.is_for(Purpose::NoOptimisation) => Vec::new(),
        Some(list) if list.is_for(Purpose::PassList) => {
            list.value().split(',').map(str::to_owned).collect()
        }
        _ => optimiser_flags(command, stage, problem)?,
    };
    let with = |flag: String| {
        let mut command = command.clone();
        command.stages[stage].args.retain(|arg| !arg.is_for(Purpose::Optimisation));
        command.stages[stage].push(&[flag]);
        command
    };
    let lists = (1..=flags.len()).map(|count| format!("-Oconfig={}", flags[..count].join(",")));
    let commands = ["-fcgl".into(), "-O0".into()].into_iter().chain(lists).map(with).collect();
    Ok((["legalisation".into()].into_iter().chain(flags).collect(), commands))
}

/// The passes that this very DXC optimises with, as `-Oconfig` takes them.
fn optimiser_flags(command: &Command, stage: usize, problem: &Problem) -> Result<Vec<String>> {
    let mut asking = Command { stages: vec![command.stages[stage].clone()], ..command.clone() };
    asking.retain(|arg| arg.role == Role::Input);
    let folder = oracles::context().scratch()?;
    let empty = folder.path().join("empty.hlsl");
    std::fs::write(&empty, EMPTY_SHADER)?;
    asking.set_input(&empty.to_string_lossy());
    asking.stages[0].push(&["-T", "cs_6_0", "-spirv", "-fspv-print-all", "-Fo", "out.spv"]);
    let run = problem.run(&asking, Input::Original)?;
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
