//! Lists the passes of a compiler that has LLVM's `-opt-bisect-limit`.

use anyhow::Result;

use super::{Pass, Pipeline};
use crate::problem::{Input, Problem};

pub(super) fn list(pipeline: &mut Pipeline, problem: &Problem) -> Result<()> {
    let all = pipeline.limited(i32::MAX as usize - 1);
    let run = problem.run(&all, Input::Original)?;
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
