//! Keeps a valid SPIR-V module valid, by asking a real validator about each candidate.

use std::path::Path;

use anyhow::Result;
use oracles::Scratch;
use oracles::process::Process;
use reducers::spirv;

use crate::interrupt;

/// Flags for the embedded compiler and for spirv-val, from the strictest rules to the loosest.
const RULES: [(&str, &str); 4] = [
    ("-Oconfig= -fspv-target-env=vulkan1.3", "--target-env vulkan1.3"),
    ("-Oconfig= -fspv-target-env=universal1.6", ""),
    ("-fcgl -fspv-target-env=vulkan1.3", "--before-hlsl-legalization --target-env vulkan1.3"),
    ("-fcgl -fspv-target-env=universal1.6", "--before-hlsl-legalization"),
];

/// It runs as a child, since a validator can crash too.
pub(super) struct Validator {
    process: Process,
    scratch: Scratch,
}

impl Validator {
    /// With the strictest rules that `original` meets. `None` if it meets none, or if this build
    /// has no embedded compiler and there is no spirv-val.
    pub(super) fn of(original: &str) -> Option<Validator> {
        let validator = |(embedded, external): (&str, &str)| {
            let process = match cfg!(feature = "embedded") {
                true => Process::new(std::env::current_exe().ok()?)
                    .arg("compile")
                    .args(embedded.split(' ')),
                false => Process::new(oracles::process::find("spirv-val", Path::new("."))?)
                    .args(external.split_whitespace()),
            };
            Some(Validator { process, scratch: Scratch::new().ok()? })
        };
        RULES.into_iter().filter_map(validator).find(|it| it.accepts(original).unwrap_or(false))
    }

    pub(super) fn accepts(&self, text: &str) -> Result<bool> {
        let Ok(module) = spirv::assemble(text) else { return Ok(false) };
        let file = tempfile::Builder::new().suffix(".spv").tempfile_in(self.scratch.path())?;
        std::fs::write(&file, module)?;
        Ok(self.process.clone().arg(file.path()).run(interrupt::flag())?.success())
    }
}
