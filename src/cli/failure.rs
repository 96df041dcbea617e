//! The flags that say what counts as the failure. Every job takes them alike.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use oracles::command::Command;
use oracles::run::Script;
use regex::Regex;

use super::execution::ExecutionFlags;
use crate::cost::{Costs, Factors, STEADY_RUNS};
use crate::problem::{Criteria, Goal, Symptom};

/// The flags that state a failure by a pattern or a script.
pub(super) const STATED: [&str; 4] = ["test", "expect", "output_has", "output_lacks"];
/// What counts in the report on an upgrade, unless the user says otherwise.
const UPGRADE: Factors = Factors { slower: Some(2.0), hungrier: Some(2.0), larger: Some(1.5) };
const STEADY_RUNS_OF_UPGRADE: u32 = 2;

/// What a job compares a compile with, if there is no `--reference`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Yardstick {
    None,
    /// The job has a reference of its own: a good end, or one for each command.
    Own,
    /// The compiler before an upgrade, with which everything is compared.
    OldCompiler,
}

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
    /// The compile takes FACTOR times the reference's processor time, and at least 0.1 s more
    #[arg(long, value_name = "FACTOR", value_parser = factor, conflicts_with_all = STATED)]
    slower: Option<f64>,
    /// The compile takes FACTOR times the reference's peak memory, and at least 32 MB more
    #[arg(long, value_name = "FACTOR", value_parser = factor, conflicts_with_all = STATED)]
    hungrier: Option<f64>,
    /// The output has FACTOR times the reference's instructions, and at least 5 more
    #[arg(long, value_name = "FACTOR", value_parser = factor, conflicts_with_all = STATED)]
    larger: Option<f64>,
    /// The output is not the same on every run
    #[arg(long, conflicts_with_all = STATED)]
    unsteady: bool,
    /// For a flaky failure: run the command this often before believing that it does not fail
    /// [default: 5 to reduce, 10 to bisect, 1 to check or triage]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    runs: Option<u32>,
    #[command(flatten)]
    execution: ExecutionFlags,
}

impl FailureFlags {
    pub(super) fn criteria(self) -> Result<Criteria> {
        self.criteria_with(Yardstick::None)
    }

    pub(super) fn criteria_with(self, yardstick: Yardstick) -> Result<Criteria> {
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
        let execution =
            self.execution.symptom()?.map(|symptom| Arc::new(symptom) as Arc<dyn Symptom>);
        let is_survey = yardstick == Yardstick::OldCompiler;
        let defaults = if is_survey { UPGRADE } else { Factors::default() };
        let factors = Factors {
            slower: self.slower.or(defaults.slower),
            hungrier: self.hungrier.or(defaults.hungrier),
            larger: self.larger.or(defaults.larger),
        };
        let steady_runs =
            self.unsteady.then_some(STEADY_RUNS).or(is_survey.then_some(STEADY_RUNS_OF_UPGRADE));
        let costs = Costs { factors, steady_runs, is_survey, execution };
        ensure!(
            !costs.needs_reference()
                || criteria.reference.is_some()
                || yardstick != Yardstick::None,
            "--slower, --hungrier and --larger need a --reference to compare with, or in a bisection a good end"
        );
        if costs.needs_reference() || steady_runs.is_some() {
            criteria.symptom = Arc::new(costs);
        } else if let Some(execution) = costs.execution {
            criteria.symptom = execution;
        }
        Ok(criteria)
    }
}

fn factor(text: &str) -> Result<f64> {
    let factor: f64 = text.parse()?;
    ensure!(factor > 1.0 && factor.is_finite(), "it must be greater than 1, as in 1.5 or 10");
    Ok(factor)
}

fn find_script(script: &Path) -> Result<PathBuf> {
    let on_path = || oracles::process::find(script.to_str()?, Path::new("."));
    let found = dunce::canonicalize(script).ok().or_else(on_path);
    found.with_context(|| format!("no such test script: {}", script.display()))
}
