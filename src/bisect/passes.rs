//! Bisects the passes of one compiler: LLVM's by `-opt-bisect-limit`, spirv-opt's by its flags.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use oracles::Observer;
use oracles::command::{Command, Role, Stage, Tool};
use oracles::process::Process;
use oracles::text::decode;

use super::Job;
use super::journal::Source;
use super::lab::{Bench, Lab};
use super::report::{Report, Wording};
use super::search::{Cost, Graph, Mark, Seeking};
use crate::interrupt;

/// The starts of spirv-opt's flags that are not passes.
const SPIRV_OPTIONS: &str = "before-hlsl-legalization loop-peeling-threshold max-id-bound preserve- print-all \
    relax-block-layout relax-logical-pointer relax-struct-store scalar-block-layout skip- target-env time-report \
    validate-after-all workgroup-scalar-block-layout";

struct Pass {
    name: String,
    /// The function or module that an LLVM pass runs on.
    unit: Option<String>,
}

struct Pipeline {
    /// For spirv-opt, without its passes.
    command: Command,
    stage: usize,
    passes: Vec<Pass>,
}

impl Pipeline {
    /// The command that runs the first `count` passes.
    fn limited(&self, count: usize) -> Command {
        let mut command = self.command.clone();
        let (stage, limit) =
            (&mut command.stages[self.stage], format!("-opt-bisect-limit={count}"));
        match stage.tool {
            Tool::SpirvOpt => {
                stage.push(&self.passes[..count].iter().map(|it| &it.name).collect::<Vec<_>>())
            }
            Tool::Llc | Tool::Opt => stage.push(&[&limit]),
            _ => stage.push(&["-mllvm", &limit]),
        }
        command
    }

    fn pass(&self, id: &str) -> Option<&Pass> {
        self.passes.get(id.parse::<usize>().ok()?.checked_sub(1)?)
    }
}

impl Bench for Pipeline {
    const COST: Cost = Cost::Run;
    const IS_ONE_BUILD: bool = true;

    fn prepare(&mut self, count: &str, _log: &Path) -> Result<(Source, Result<Command, String>)> {
        Ok((Source::Given, Ok(self.limited(count.parse()?))))
    }

    fn title(&self, count: &str) -> String {
        match self.pass(count) {
            Some(Pass { name, unit: Some(unit) }) => format!("pass {count}, {name} on {unit}"),
            Some(Pass { name, unit: None }) => format!("pass {count}, {name}"),
            None => "with no optional pass".into(),
        }
    }
}

pub(super) fn bisect(job: Job<'_>) -> Result<Report> {
    let command = job.options.command.clone();
    command.verify()?;
    let has_passes = |it: &Stage| {
        matches!(
            it.tool,
            Tool::ClangDxc | Tool::ClangCc1 | Tool::Clang | Tool::Llc | Tool::Opt | Tool::SpirvOpt
        )
    };
    let stage = command
        .stages
        .iter()
        .rposition(has_passes)
        .context("--passes needs a command for clang, llc, opt or spirv-opt")?;
    let mut pipeline = Pipeline { command, stage, passes: Vec::new() };
    match pipeline.command.stages[stage].tool {
        Tool::SpirvOpt => list_spirv_passes(&mut pipeline)?,
        _ => list_llvm_passes(&mut pipeline, job)?,
    }
    let count = pipeline.passes.len();
    ensure!(
        count > 0,
        "the command runs no optional pass, or ends before the first; see `shaderbug check`"
    );
    Lab::open(pipeline, &"passes", job)?.conduct(|lab| {
        lab.check_end("the whole pipeline, up to its last", &count.to_string(), Mark::Fails)?;
        let mut graph = Graph::line((0..=count).map(|it| it.to_string()));
        match lab.test("0")? {
            Mark::Fails => {
                lab.check_end("no optional pass is to blame: the compiler", "0", Mark::Passes)?
            }
            mark => graph.nodes[0].candidate = mark == Mark::Skipped,
        }
        let conclusion = lab.search(&graph, Seeking::Cause)?;
        let name = |id: &str| {
            lab.bench.pass(id).map_or("(required passes)".into(), |pass| pass.name.clone())
        };
        let details = |id: &str| {
            Ok(format!(
                "{}\nThe shortest pipeline that fails: {}\n",
                lab.bench.title(id),
                lab.bench.limited(id.parse()?)
            ))
        };
        Report::new(
            lab,
            &graph,
            &conclusion,
            Seeking::Cause,
            &Wording { noun: "pass", name: &name, details: &details },
        )
    })
}

fn list_llvm_passes(pipeline: &mut Pipeline, job: Job<'_>) -> Result<()> {
    let all = pipeline.limited(i32::MAX as usize - 1);
    let run = Observer::new(job.options.settings)?.observe(&all, interrupt::flag())?;
    for line in run.log.lines() {
        let Some((number, rest)) =
            line.split_once("BISECT: running pass (").and_then(|it| it.1.split_once(") "))
        else {
            continue;
        };
        let (name, unit) = rest.rsplit_once(" on ").unwrap_or((rest, "the module"));
        // The middle of a very long log is left out.
        let unlisted = || Pass { name: "(unlisted)".into(), unit: None };
        pipeline.passes.resize_with(number.parse::<usize>()?.saturating_sub(1), unlisted);
        pipeline.passes.push(Pass { name: name.into(), unit: Some(unit.into()) });
    }
    Ok(())
}

/// Takes the passes out of the command. `-O` and the like are spelt out as `--help` lists them.
fn list_spirv_passes(pipeline: &mut Pipeline) -> Result<()> {
    let stage = &mut pipeline.command.stages[pipeline.stage];
    let program = stage.program_path(&pipeline.command.folder)?;
    let ask = |args: &[&str]| {
        let finished = Process::new(&program).args(args).run(interrupt::flag())?;
        anyhow::Ok(decode(&finished.stdout) + &decode(&finished.stderr))
    };
    let help = ask(&["--help"])?;
    let is_pass = |arg: &mut oracles::command::Arg| {
        arg.role == Role::Other
            && !SPIRV_OPTIONS.split_whitespace().any(|it| arg.flag().starts_with(it))
    };
    for arg in stage.args.extract_if(.., is_pass) {
        let flag = arg.words().join("=");
        let section = help
            .lines()
            .skip_while(|line| line.trim_end() != format!("  {flag}"))
            .skip(1)
            .take_while(|line| !line.starts_with("  -"));
        let mut names: Vec<String> = section
            .filter_map(|line| Some(format!("--{}", line.strip_prefix("\t\t")?.trim())))
            .collect();
        // Some passes have no flag of their own. They run only as part of the whole group.
        let is_known = |name: &String| {
            help.contains(&format!("\n  {}", name.split('=').next().unwrap_or(name)))
                || !ask(&[name, "-o", "-", "-"]).is_ok_and(|it| it.contains("Unknown flag"))
        };
        let listed = names.len();
        names.retain(is_known);
        names.extend((names.len() < listed || listed == 0).then_some(flag));
        pipeline.passes.extend(names.into_iter().map(|name| Pass { name, unit: None }));
    }
    Ok(())
}
