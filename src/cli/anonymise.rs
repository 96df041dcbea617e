//! The flags of `anonymise`.

use std::process::ExitCode;

use anyhow::Result;

use super::common::{Limits, Secrecy, Subject, Work};
use super::failure::FailureFlags;
use crate::output::OutputDir;
use crate::progress::Progress;
use crate::reduce::{self, Options};
use crate::share::Privacy;

const EXAMPLES: &str = "\
Examples:
  shaderbug anonymise Big.hlsl -I inc -E CSMain
  shaderbug anonymise -- clang-dxc Big.hlsl -E CSMain -T cs_6_2";

/// Hide the names, comments and constants of a file that should stay whole
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Anonymise {
    #[command(flatten)]
    subject: Subject,
    #[command(flatten)]
    work: Work,
    #[command(flatten)]
    failure: FailureFlags,
    #[command(flatten)]
    secrecy: Secrecy,
    /// Replace distinctive numbers and tables even with no failure to check
    #[arg(long)]
    constants: bool,
    #[command(flatten)]
    limits: Limits,
}

impl Anonymise {
    pub(super) fn run(self) -> Result<ExitCode> {
        let criteria = self.failure.criteria()?;
        let is_runnable = self.subject.names_a_compiler() || criteria.goal.is_stated();
        let command = self.subject.command(&criteria, is_runnable)?;
        let privacy = Privacy { constants: self.constants, ..self.secrecy.privacy()? };
        let options =
            Options { criteria, privacy, ..Options::new(self.limits.settings(), self.work.jobs()) };
        let out = OutputDir::open(&self.work.output)?;
        let figures =
            reduce::anonymise(&command, is_runnable, &options, &out, &Progress::on_stderr())?;
        super::reduce::conclude(&figures, &self.work)
    }
}
