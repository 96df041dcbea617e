//! Bisects the passes of one compiler: LLVM's by `-opt-bisect-limit`, spirv-opt's by its flags, and
//! DXC's by commands of their own.

mod dxc;
mod flags;
mod llvm;
mod skips;

use crate::problem::Builds;
use crate::problem::retry::Mark;
use anyhow::{Context as _, Result, ensure};
use oracles::command::Command;
use oracles::compiler::Passes;

use super::Bisection;
use super::bisector::{Bisector, SearchSpace};
use super::report::{Report, Wording};
use super::search::{Conclusion, Cost, Graph, Seeking};

pub(crate) use self::llvm::listed_passes;

struct Pass {
    name: String,
    /// The function or module that an LLVM pass runs on.
    unit: Option<String>,
}

struct Pipeline {
    /// The compiler's command. For spirv-opt, its passes are taken out.
    command: Command,
    stage: usize,
    how: &'static Passes,
    passes: Vec<Pass>,
    /// For DXC, the command for each count of passes.
    commands: Vec<Command>,
}

impl Pipeline {
    /// The command that runs the first `count` passes.
    fn limited(&self, count: usize) -> Command {
        let mut command = self.command.clone();
        let words: Vec<String> = match self.how {
            Passes::Dxc => return self.commands[count].clone(),
            Passes::Limit(words) => {
                words.iter().map(|word| word.replace("{}", &count.to_string())).collect()
            }
            Passes::FlagsExcept(_) => {
                self.passes[..count].iter().map(|it| it.name.clone()).collect()
            }
        };
        command.stages[self.stage].push(&words);
        command
    }

    fn pass(&self, id: &str) -> Option<&Pass> {
        self.passes.get(id.parse::<usize>().ok()?.checked_sub(1)?)
    }
}

impl SearchSpace for Pipeline {
    const COST: Cost = Cost::Run;
    const BUILDS: Builds = Builds::Same;

    fn command(&self, count: &str) -> Result<Command> {
        let count = count.parse().ok().filter(|count| *count <= self.passes.len());
        Ok(self.limited(count.context("there is no such pass")?))
    }

    fn title(&self, count: &str) -> String {
        match self.pass(count) {
            Some(Pass { name, unit: Some(unit) }) => format!("pass {count}, {name} on {unit}"),
            Some(Pass { name, unit: None }) => format!("pass {count}, {name}"),
            None => "with no optional pass".into(),
        }
    }
}

pub(super) fn bisect(context: Bisection<'_>) -> Result<Report> {
    let command = context.options.problem.command().clone();
    command.verify()?;
    let mut stages = command.stages.iter().enumerate().rev();
    let (stage, how) = stages
        .find_map(|(number, stage)| Some((number, stage.compiler.passes.as_ref()?)))
        .context("--passes needs a command for dxc, clang, llc, opt or spirv-opt, or `passes` in shaderbug.toml")?;
    let mut pipeline = Pipeline { command, stage, how, passes: Vec::new(), commands: Vec::new() };
    match how {
        Passes::Dxc => dxc::list(&mut pipeline, context)?,
        Passes::Limit(_) => llvm::list(&mut pipeline, &context.options.problem)?,
        Passes::FlagsExcept(options) => flags::list(&mut pipeline, options)?,
    }
    let count = pipeline.passes.len();
    ensure!(
        count > 0,
        "the command runs no optional pass, or ends before the first; see `shaderbug check`"
    );
    Bisector::open(pipeline, &"passes", context)?.run(|bisector| {
        bisector.check_end(
            "the whole pipeline, up to its last",
            &count.to_string(),
            Mark::Fails,
        )?;
        let mut graph = Graph::line((0..=count).map(|it| it.to_string()));
        match bisector.test("0")? {
            Mark::Fails => bisector.check_end(
                "no optional pass is to blame: the compiler",
                "0",
                Mark::Passes,
            )?,
            mark => graph.nodes[0].candidate = mark == Mark::Skipped,
        }
        let conclusion = match skips::survey(bisector, count)? {
            Some(suspects) => Conclusion::Suspects(suspects),
            None => bisector.search(&graph, Seeking::Cause)?,
        };
        let name = |id: &str| {
            bisector.space.pass(id).map_or("(required passes)".into(), |pass| pass.name.clone())
        };
        let details = |id: &str| {
            Ok(format!(
                "{}\nThe shortest pipeline that fails: {}\n",
                bisector.space.title(id),
                bisector.space.limited(id.parse()?)
            ))
        };
        let wording = Wording { noun: "pass", name: &name, details: &details };
        let mut report = Report::new(bisector, &graph, &conclusion, Seeking::Cause, &wording)?;
        if let Conclusion::Suspects(suspects) = &conclusion {
            skips::explain(&mut report, bisector, suspects);
        }
        Ok(report)
    })
}
