//! The flags that say what counts as the failure. Every job takes them alike.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use oracles::command::Command;
use oracles::run::Script;
use regex::Regex;

use super::execution::ExecutionFlags;
use crate::problem::{Criteria, Goal};

#[derive(clap::Args)]
#[command(
    next_help_heading = "What counts as the failure (by default, any crash, hang or invalid output)"
)]
pub(super) struct FailureFlags {
    /// A pattern that stdout and stderr together must match
    #[arg(long, value_name = "REGEX")]
    expect: Vec<Regex>,
    /// The command must succeed, and its output files (or else stdout) must match this
    #[arg(long, value_name = "REGEX")]
    output_has: Vec<Regex>,
    /// The command must succeed, and its output must not match this
    #[arg(long, value_name = "REGEX")]
    output_lacks: Vec<Regex>,
    /// A second command, as one string, that must compile the input without the failure
    #[arg(long, value_name = "COMMAND", conflicts_with = "test")]
    pub(super) reference: Option<String>,
    /// A script that exits with 0 if its file shows the failure, as for C-Vise or llvm-reduce
    #[arg(long, value_name = "SCRIPT", conflicts_with_all = ["expect", "output_has", "output_lacks"])]
    test: Option<PathBuf>,
    /// An argument for the script, before the file
    #[arg(long, value_name = "WORD", requires = "test", allow_hyphen_values = true)]
    test_arg: Vec<String>,
    /// For a flaky failure: run the command this often before believing that it does not fail
    /// [default: 5 to reduce, 10 to bisect, 1 to check or triage]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    runs: Option<u32>,
    #[command(flatten)]
    execution: ExecutionFlags,
}

impl FailureFlags {
    pub(super) fn criteria(self) -> Result<Criteria> {
        let FailureFlags { expect: log, output_has: has, output_lacks: lacks, .. } = self;
        let goal = match self.test {
            Some(script) => Goal::Script(Script {
                program: find_script(&script)?,
                args: self.test_arg,
                input_name: None,
            }),
            None if has.len() + lacks.len() > 0 => Goal::WrongOutput { has, lacks, log },
            None if !log.is_empty() => Goal::LogMatches(log),
            None => Goal::Crash,
        };
        let reference = self.reference.map(|line| Command::parse(&[line], Path::new("."), None));
        let mut criteria = Criteria {
            goal,
            reference: reference.transpose()?,
            runs: self.runs,
            ..Criteria::default()
        };
        if let Some(miscompile) = self.execution.symptom()? {
            criteria.symptom = std::sync::Arc::new(miscompile);
        }
        Ok(criteria)
    }
}

fn find_script(script: &Path) -> Result<PathBuf> {
    let on_path = || oracles::process::find(script.to_str()?, Path::new("."));
    let found = dunce::canonicalize(script).ok().or_else(on_path);
    found.with_context(|| format!("no such test script: {}", script.display()))
}
