//! Keeps a valid SPIR-V module valid, by asking a real validator about each candidate.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use oracles::Scratch;
use oracles::process::{Ending, Process};
use reducers::spirv;

use crate::interrupt;
use crate::progress::Progress;

/// Validation takes quadratic time on a very deep call graph.
const LIMIT: Duration = Duration::from_secs(20);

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
    /// With the strictest rules that `original` meets. `None` if it meets none, takes too long to
    /// check, or this build has no embedded compiler and there is no spirv-val.
    pub(super) fn of(original: &str, progress: &Progress) -> Option<Validator> {
        let validator = |(embedded, external): (&str, &str)| {
            let process = match cfg!(feature = "embedded") {
                true => Process::new(std::env::current_exe().ok()?)
                    .arg("compile")
                    .args(embedded.split(' ')),
                false => Process::new(oracles::process::find("spirv-val", Path::new("."))?)
                    .args(external.split_whitespace()),
            };
            Some(Validator { process: process.timeout(LIMIT), scratch: Scratch::new().ok()? })
        };
        for validator in RULES.into_iter().filter_map(validator) {
            match validator.run(original).ok()?? {
                Ending::Exit(0) => return Some(validator),
                Ending::Timeout => {
                    progress.note("the validator is too slow on it, so the result may be invalid");
                    break;
                }
                _ => {}
            }
        }
        None
    }

    pub(super) fn accepts(&self, text: &str) -> Result<bool> {
        Ok(self.run(text)? == Some(Ending::Exit(0)))
    }

    /// `None` if the text cannot be assembled.
    fn run(&self, text: &str) -> Result<Option<Ending>> {
        let Ok(module) = spirv::assemble(text) else { return Ok(None) };
        let file = tempfile::Builder::new().suffix(".spv").tempfile_in(self.scratch.path())?;
        std::fs::write(&file, module)?;
        Ok(Some(self.process.clone().arg(file.path()).run(interrupt::flag())?.ending))
    }
}
