//! The flags of `bisect`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use oracles::command::Command;

use super::common::{Building, Limits, Work};
use super::failure::{FailureFlags, Yardstick};
use super::say;
use crate::bisect::{self, BisectOptions, Commits, DEFAULT_CONFIDENCE, Over};
use crate::output::OutputDir;
use crate::progress::Progress;

const EXAMPLES: &str = "\
Examples:
  shaderbug bisect --repo llvm-project --good llvmorg-21.1.0 --bad main --build 'ninja -C build clang' \\
      -- {tree}/build/bin/clang-dxc Big.hlsl -T cs_6_2
  shaderbug bisect --compilers /opt/llvm-20 /opt/llvm-21 /opt/llvm-22 -- clang-dxc Big.hlsl -T cs_6_2
  shaderbug bisect --passes -- clang-dxc Big.hlsl -T cs_6_2";

/// Find the commit, release or pass that brought a failure, or the commit that fixed it
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, group = clap::ArgGroup::new("over").required(true).args(["repo", "compilers", "passes"]))]
pub(super) struct Bisect {
    /// The input file, for --test or a compiler we do not know
    #[arg(long, value_name = "FILE")]
    input: Option<PathBuf>,
    /// Search these programs, or the folders of these releases, oldest first
    #[arg(long, value_name = "COMPILER", num_args = 2..)]
    compilers: Vec<String>,
    /// Search the passes of dxc, clang, llc, opt or spirv-opt
    #[arg(long)]
    passes: bool,
    /// For a flaky failure, the wanted chance that no pass was luck
    #[arg(long, value_name = "P", default_value_t = DEFAULT_CONFIDENCE)]
    confidence: f64,
    /// The failing command. {tree} stands for the worktree
    #[arg(last = true, required_unless_present = "test", value_name = "COMMAND")]
    command: Vec<String>,
    #[command(flatten)]
    work: Work,
    #[command(flatten)]
    building: Building,
    /// A revision without the failure. If it is newer than --bad, the fix is found [default: look for one]
    #[arg(long, value_name = "REV", requires = "repo")]
    good: Option<String>,
    /// A revision with the failure [default: HEAD]
    #[arg(long, value_name = "REV", requires = "repo")]
    bad: Option<String>,
    #[command(flatten)]
    failure: FailureFlags,
    #[command(flatten)]
    limits: Limits,
}

impl Bisect {
    pub(super) fn run(self) -> Result<ExitCode> {
        ensure!(
            0.0 < self.confidence && self.confidence < 1.0,
            "--confidence must lie between 0 and 1"
        );
        self.limits.apply(self.work.jobs());
        let has_good_end = self.good.is_some() && !self.passes || !self.compilers.is_empty();
        let criteria = self.failure.criteria_with(if has_good_end {
            Yardstick::Own
        } else {
            Yardstick::None
        })?;
        let words = match (criteria.goal.script(), &self.input) {
            _ if !self.command.is_empty() => self.command,
            (Some(script), Some(input)) if !self.passes && self.compilers.is_empty() => {
                [&script.program, input].map(|path| path.display().to_string()).into()
            }
            _ => bail!("give the failing command after `--`, or --repo with --test and --input"),
        };
        let command = Command::parse(&words, Path::new("."), self.input.as_deref())?;
        let over = match self.building.commits(self.bad)? {
            Some(commits) => Over::Commits(Commits { good: self.good, ..commits }),
            None if self.passes => Over::Passes,
            None => Over::Compilers(self.compilers),
        };
        let options = BisectOptions {
            over,
            problem: crate::problem::Problem::new(command, criteria),
            confidence: self.confidence,
        };
        let out = OutputDir::open(&self.work.output)?;
        let report = bisect::run(&options, &out, &Progress::on_stderr())?;
        say(format_args!("{}The logs are in {}", report.text, self.work.output.display()))?;
        Ok(ExitCode::SUCCESS)
    }
}
