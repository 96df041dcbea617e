//! Lists the passes of a compiler that has LLVM's `-opt-bisect-limit`.

use anyhow::Result;

use super::{Pass, Pipeline};
use crate::problem::{Input, Problem};

pub(super) fn list(pipeline: &mut Pipeline, problem: &Problem) -> Result<()> {
    let all = pipeline.limited(i32::MAX as usize - 1);
    let run = problem.run(&all, Input::Original)?;
    for (number, name, unit) in listed_passes(&run.log) {
        // The middle of a very long log is left out.
        let unlisted = || Pass { name: "(unlisted)".into(), unit: None };
        pipeline.passes.resize_with(number.saturating_sub(1), unlisted);
        pipeline.passes.push(Pass { name: name.into(), unit: Some(unit.into()) });
    }
    Ok(())
}

/// The number, the name and the unit of each pass in the log of a run with a limit.
pub(crate) fn listed_passes(log: &str) -> impl Iterator<Item = (usize, &str, &str)> {
    log.lines().filter_map(|line| {
        let (number, rest) = line.split_once("BISECT: running pass (")?.1.split_once(") ")?;
        let (name, unit) = rest.rsplit_once(" on ").unwrap_or((rest, "the module"));
        Some((number.parse().ok()?, name, unit))
    })
}
