//! Follows a failure of the embedded compiler to the SPIR-V from its front end.

use anyhow::Result;

use super::{Lead, capture, words};
use crate::case::Case;
use crate::problem::Problem;

pub(super) fn lead(case: &Case, problem: &Problem) -> Result<Lead> {
    let (program, file) = (&case.command.stages[0].program, "input.spv");
    let own = case.command.embedded_passes();
    // A reference is only fair beside the passes that it was chosen for.
    let singles =
        oracles::embedded_passes().into_iter().filter(|_| problem.criteria().reference.is_none());
    let command = |list: &str| {
        words(&[program, "compile", file, &format!("-Oconfig={list}"), "-Fo", "out.spv"])
    };
    let unoptimised = words(&[program, "compile", file, "-fcgl"]);
    Ok(Lead {
        file,
        ir: capture(case, problem, &words(&["-fcgl", "-Vd", "-Fo", file]))?,
        commands: [unoptimised].into_iter().chain(singles.chain([own]).map(command)).collect(),
    })
}
