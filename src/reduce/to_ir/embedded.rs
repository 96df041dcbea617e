//! Follows a failure of the embedded compiler to the SPIR-V from its front end.

use anyhow::Result;
use oracles::Oracle;

use super::{Lead, capture, words};
use crate::case::Case;

pub(super) fn lead(case: &Case, oracle: &Oracle) -> Result<Lead> {
    let (program, file) = (&case.command.stages[0].program, "input.spv");
    let has = |flag: &str| case.command.args().find(|arg| arg.flag() == flag);
    let own = match has("Oconfig") {
        Some(given) => given.value(),
        None if has("Od").or(has("O0")).is_some() => "legalize-hlsl",
        None => "legalize-hlsl,O",
    };
    // A reference is only fair beside the passes that it was chosen for.
    let singles =
        oracles::embedded_passes().into_iter().filter(|_| oracle.criteria().reference.is_none());
    let command = |list: &str| {
        words(&[program, "compile", file, &format!("-Oconfig={list}"), "-Fo", "out.spv"])
    };
    let unoptimised = words(&[program, "compile", file, "-fcgl"]);
    Ok(Lead {
        file,
        ir: capture(case, oracle, &words(&["-fcgl", "-Vd", "-Fo", file]))?,
        commands: [unoptimised].into_iter().chain(singles.chain([own]).map(command)).collect(),
    })
}
