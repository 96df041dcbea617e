//! The flags of `watch`.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Parser, Subcommand};

use crate::spool::Spool;
use crate::watch::{self, DEFAULT_MEGABYTES};

const EXAMPLES: &str = "\
Examples:
  shaderbug watch --spool /builds/spool -- dxc Blur.hlsl -T cs_6_6 -Fo Blur.dxil
  make DXC='shaderbug watch --spool /builds/spool -- dxc'
  shaderbug triage --spool /builds/spool --db history.db

A link or a copy of shaderbug under the compiler's name does the same, with SHADERBUG_SPOOL set.";

/// Run a build's compiler unchanged, and store each compile that it fails on for `triage`
#[derive(Parser)]
#[command(after_help = EXAMPLES)]
pub(super) struct Watch {
    /// The folder for the failed compiles, which many builds can share
    #[arg(long, value_name = "DIR")]
    spool: PathBuf,
    /// The size of the spool. Beyond it, the oldest cases of the commonest failure are dropped
    #[arg(long, value_name = "MB", default_value_t = DEFAULT_MEGABYTES)]
    max_size: u32,
    /// The compiler and its arguments
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

impl Watch {
    /// Does the job and never returns, if that is what this process was started for. A build pays
    /// for each start, so the other subcommands' flags are not even set up.
    pub(super) fn run_if_called() {
        if let Some(watch) = watch::as_compiler(super::Action::has_subcommand) {
            watch.run();
        }
        let words = || std::env::args_os().skip(1);
        if words().next().is_some_and(|word| word == "watch")
            && let Ok(flags) = Watch::try_parse_from(words())
        {
            flags.run();
        }
    }

    pub(super) fn run(mut self) -> ! {
        let (spool, program) = (Some(Spool(self.spool)), self.command.remove(0));
        watch::Watch { spool, megabytes: self.max_size, program, args: self.command }.run()
    }
}
