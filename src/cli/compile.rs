//! The flags of `compile`.

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use oracles::command::Command;

const FLAGS: &str = "\
Flags, as dxc spells them:
  -T PROFILE  -E NAME  -D NAME[=VALUE]  -I DIR  -Fo FILE  -enable-16bit-types
  -Od             legalise, but do not optimise
  -fcgl           run the front end only
  -Oconfig=A,B    run these passes instead, under spirv-opt's names
  -Vd             do not validate the result; the optimiser still refuses invalid input
  -fspv-target-env=ENV   validate for vulkan1.1 (the default) to vulkan1.3, or universal1.6

A SPIR-V module as the input skips the front end.

Example:
  shaderbug compile Big.hlsl -T cs_6_0 -E main -Fo big.spv";

/// Run the embedded compiler: HLSL to SPIR-V, legalised, optimised and validated
#[derive(clap::Args)]
#[command(after_help = FLAGS)]
pub(super) struct Compile {
    /// The input file and dxc's flags
    #[arg(required = true, allow_hyphen_values = true, trailing_var_arg = true)]
    words: Vec<String>,
}

impl Compile {
    pub(super) fn run(self) -> Result<ExitCode> {
        Ok(match oracles::compile(&Command::embedded(&self.words, Path::new("."))?)? {
            Ok(()) => ExitCode::SUCCESS,
            Err(diagnostics) => {
                eprintln!("{}", diagnostics.trim_end());
                ExitCode::from(super::FINDING)
            }
        })
    }
}
