//! The flags of `anonymise`.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::ArgAction;
use clap::builder::BoolishValueParser;

use super::common::{Limits, Secrecy, Subject, Work};
use super::failure::FailureFlags;
use crate::output::OutputDir;
use crate::progress::Progress;
use crate::reduce::{self, Extent, ReduceOptions};
use crate::share::Privacy;

const EXAMPLES: &str = "\
Examples:
  shaderbug anonymise Big.hlsl -I inc -E CSMain
  shaderbug anonymise --constants=no --no-run -- dxc Big.hlsl -E CSMain -T cs_6_6
  shaderbug anonymise -- clang-dxc Big.hlsl -E CSMain -T cs_6_2";

/// Hide the names, comments and constants of a file, without reducing it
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
    /// Replace numbers and tables that are not plain; with `no`, only where a failure checks that
    #[arg(long, value_name = "yes|no", require_equals = true, num_args = 0..=1)]
    #[arg(default_value = "yes", default_missing_value = "yes", action = ArgAction::Set)]
    #[arg(value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    constants: bool,
    /// Keep only the declarations that the entry point reaches; this expands all macros
    #[arg(long, value_name = "yes|no", require_equals = true, num_args = 0..=1)]
    #[arg(default_value = "yes", default_missing_value = "yes", action = ArgAction::Set)]
    #[arg(value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    used_only: bool,
    /// Read the command for its includes, macros and entry point, but do not run it
    #[arg(long)]
    no_run: bool,
    /// With no compiler to check, rename even the names that nothing declares
    #[arg(long)]
    rename_undeclared: bool,
    #[command(flatten)]
    limits: Limits,
}

impl Anonymise {
    pub(super) fn run(self) -> Result<ExitCode> {
        self.limits.apply(self.work.jobs());
        let criteria = self.failure.criteria()?;
        ensure!(
            !(self.no_run
                && (criteria.goal.is_stated()
                    || criteria.reference.is_some()
                    || criteria.symptom.is_comparison())),
            "--no-run runs nothing, so it cannot check for a failure"
        );
        let is_runnable =
            !self.no_run && (self.subject.names_a_compiler() || criteria.goal.is_stated());
        let problem = self.subject.problem(criteria, is_runnable)?;
        let privacy = Privacy {
            keep_constants: !self.constants,
            rename_undeclared: self.rename_undeclared,
            ..self.secrecy.privacy()?
        };
        let options = ReduceOptions::new(privacy);
        let out = OutputDir::open(&self.work.output)?;
        let extent = if self.used_only { Extent::Used } else { Extent::Whole };
        let figures = reduce::anonymise(
            &problem,
            is_runnable,
            extent,
            &options,
            &out,
            &Progress::on_stderr(),
        )?;
        super::reduce::conclude(&figures)
    }
}
