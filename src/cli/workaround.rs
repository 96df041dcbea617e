//! The flags of `workaround`, and what it prints.

use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};

use super::common::{Limits, Secrecy, Subject, Work, seconds};
use super::failure::FailureFlags;
use super::say;
use crate::case::OtherCompiler;
use crate::output::OutputDir;
use crate::progress::Progress;
use crate::reduce::ReduceOptions;
use crate::workaround::{self, PATCH_FILE, WorkaroundOptions};

const EXAMPLES: &str = "\
Examples:
  shaderbug workaround --valid-with dxc -- clang-dxc Big.hlsl -T cs_6_2 -O3
  shaderbug workaround --also /opt/dxc-1.9/bin/dxc -- dxc Big.hlsl -T ps_6_6
  shaderbug workaround Big.hlsl -T cs_6_0 -E main";

/// Find every place that triggers a failure, and a checked way round it: other flags, or a patch
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Workaround {
    #[command(flatten)]
    subject: Subject,
    #[command(flatten)]
    work: Work,
    /// A second compiler, to show that the meaning is kept: a program, or a whole command as one string
    #[arg(long, value_name = "COMMAND")]
    valid_with: Option<String>,
    /// Other releases to try: programs, or whole commands
    #[arg(long, value_name = "COMPILER", num_args = 1.., conflicts_with = "test")]
    also: Vec<String>,
    #[command(flatten)]
    failure: FailureFlags,
    #[command(flatten)]
    secrecy: Secrecy,
    #[command(flatten)]
    limits: Limits,
    /// How long each part may search: the reduction, the places, and the ways round
    #[arg(long, value_name = "SECONDS", default_value = "120", value_parser = seconds)]
    time_limit: Duration,
}

impl Workaround {
    pub(super) fn run(self) -> Result<ExitCode> {
        self.limits.apply(self.work.jobs());
        let problem = self.subject.problem(self.failure.criteria()?, true)?;
        let other = |text: &String| OtherCompiler::parse(text, problem.command());
        let options = WorkaroundOptions {
            reduction: ReduceOptions {
                time_limit: Some(self.time_limit),
                ..ReduceOptions::new(self.secrecy.privacy()?)
            },
            valid_with: self
                .valid_with
                .as_ref()
                .map(other)
                .transpose()
                .context("cannot use --valid-with")?,
            also: self
                .also
                .iter()
                .map(other)
                .collect::<Result<_>>()
                .context("cannot use --also")?,
            time_limit: self.time_limit,
        };
        let out = OutputDir::open(&self.work.output)?;
        let report = workaround::run(&problem, &options, &out, &Progress::on_stderr())?;
        let folder = &problem.command().folder;
        let is_here = *folder == std::env::current_dir()?;
        let (folder, patch) = if is_here {
            (Path::new(""), out.shown(PATCH_FILE))
        } else {
            (&**folder, out.path(PATCH_FILE))
        };
        report.trigger.iter().try_for_each(say)?;
        say(report.findings.places_text(folder) + &report.findings.offers_text(&patch))?;
        say(report.verdict.text.join("\n"))?;
        Ok(ExitCode::SUCCESS)
    }
}
