//! Follows a failure of the embedded compiler to the SPIR-V from its front end.

use super::{Lead, words};
use crate::case::Case;

pub(super) fn lead(case: &Case) -> Lead {
    let (program, file) = (&case.command.stages[0].program, "input.spv");
    let lists = oracles::embedded_passes().into_iter().chain(["legalize-hlsl,O"]);
    let given = case.command.args().find(|arg| arg.flag() == "Oconfig").map(|arg| arg.value());
    let command = |list: &str| words(&[program, "compile", file, &format!("-Oconfig={list}")]);
    Lead {
        file,
        capture: words(&["-fcgl", "-Vd", "-Fo", file]),
        commands: [words(&[program, "compile", file, "-fcgl"])]
            .into_iter()
            .chain(lists.chain(given).map(command))
            .collect(),
    }
}
