//! `dxc-host`, the child in which DXC's library is loaded.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

/// Act as dxc, dxopt, dxv or dxa, with DXC's library
#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub(super) struct DxcHost {
    /// The library, then the program's arguments
    #[arg(required = true, allow_hyphen_values = true, trailing_var_arg = true)]
    words: Vec<String>,
}

impl DxcHost {
    pub(super) fn run(self) -> Result<ExitCode> {
        let disassemble = |module: &[u8]| crate::case::disassemble_spirv(module).ok();
        let status =
            oracles::dxc::host(&PathBuf::from(&self.words[0]), &self.words[1..], disassemble)?;
        // On Windows the status is an HRESULT, for which `ExitCode` has no room.
        std::process::exit(status)
    }
}
