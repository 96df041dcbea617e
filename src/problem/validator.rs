//! Keeps a valid SPIR-V module valid, by asking a real validator about each candidate.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use oracles::context;
use oracles::process::{Ending, Process};

use crate::case::{Case, Format, Source};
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

/// The validator runs as a child, since it can crash too.
#[derive(Clone)]
pub(super) struct Validator(Process);

impl Validator {
    /// The validator with the strictest rules that the source meets: the embedded one or, for a module
    /// that is newer than that, spirv-val. `None` if it is no SPIR-V, meets none, or takes too long.
    pub(super) fn of(source: &Source, progress: &Progress) -> Result<Option<Validator>> {
        if !matches!(source.format, Format::Spirv | Format::SpirvText) {
            return Ok(None);
        }
        let own = std::env::current_exe().ok().filter(|_| cfg!(feature = "embedded"));
        let spirv_val = oracles::process::find("spirv-val", Path::new("."));
        let embedded = RULES.iter().filter_map(|(flags, _)| {
            Some(Process::new(own.as_ref()?).arg("compile").args(flags.split(' ')))
        });
        let external = RULES.iter().filter_map(|(_, flags)| {
            Some(Process::new(spirv_val.as_ref()?).args(flags.split_whitespace()))
        });
        for validator in embedded.chain(external).map(|it| Validator(it.timeout(LIMIT))) {
            match validator.run(&source.files[0].text)? {
                Some(Ending::Exit(0)) => return Ok(Some(validator)),
                Some(Ending::Timeout) => {
                    progress.note("the validator is too slow on it, so the result may be invalid");
                    break;
                }
                _ => {}
            }
        }
        Ok(None)
    }

    pub(super) fn accepts(&self, case: &Case) -> Result<bool> {
        Ok(self.run(case.text())? == Some(Ending::Exit(0)))
    }

    /// How the validator ends on a text. `None` if the text cannot be assembled.
    fn run(&self, text: &str) -> Result<Option<Ending>> {
        let Ok(module) = crate::case::assemble_spirv(text) else { return Ok(None) };
        let folder = context().scratch()?;
        let file = folder.path().join("repro.spv");
        std::fs::write(&file, module)?;
        Ok(Some(self.0.clone().arg(file).run()?.ending))
    }
}
