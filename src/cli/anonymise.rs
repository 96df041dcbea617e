//! The flags of `anonymise`.

use std::process::ExitCode;

use anyhow::Result;

use super::common::{Limits, Secrecy, Statement, Subject, Work};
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
    statement: Statement,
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
        let goal = self.statement.goal()?;
        let is_runnable = self.subject.names_a_compiler() || goal.is_stated();
        let command = self.subject.command(&goal, is_runnable)?;
        let privacy = Privacy { constants: self.constants, ..self.secrecy.privacy()? };
        let options =
            Options { goal, privacy, ..Options::new(self.limits.settings(), self.work.jobs()) };
        let out = OutputDir::open(&self.work.output)?;
        let figures =
            reduce::anonymise(&command, is_runnable, &options, &out, &Progress::on_stderr())?;
        super::reduce::conclude(&figures, &self.work)
    }
}
