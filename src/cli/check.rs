//! The flags of `check`, and what it prints.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use oracles::signature::{self, Likeness, Signature};
use oracles::{Error, Observer, Outcome};
use serde::Deserialize;
use serde_json::json;

use super::common::{Limits, Patterns, Subject};
use super::{FINDING, say};
use crate::interrupt;
use crate::output::read_text;

/// Tells `git bisect run` that a commit cannot be tested.
const SKIP: u8 = 125;

const EXAMPLES: &str = "\
Examples:
  shaderbug check -- clang-dxc Big.hlsl -E CSMain -T cs_6_2
  shaderbug check --json -- clang-dxc Big.hlsl -T cs_6_2 > bug.json
  git bisect run shaderbug check --git-bisect --like bug.json -- build/bin/clang-dxc Big.hlsl -T cs_6_2
  llvm-reduce big.ll --test=shaderbug --test-arg=check --test-arg=--interesting --test-arg=-- --test-arg=llc";

/// Run a command once, and print its verdict and signature
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Check {
    #[command(flatten)]
    subject: Subject,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Count only the failure in this file, from `check --json` or a result.json
    #[arg(long, value_name = "FILE")]
    like: Option<PathBuf>,
    /// Exit with 0 if it passes, 1 if it fails and 125 if that cannot be told, for `git bisect run`
    #[arg(long)]
    git_bisect: bool,
    /// Exit with 0 if it fails and 1 if not, as the test of another reducer
    #[arg(long, conflicts_with = "git_bisect")]
    interesting: bool,
    #[command(flatten)]
    patterns: Patterns,
    #[command(flatten)]
    limits: Limits,
}

#[derive(Deserialize)]
struct Recorded {
    signature: Signature,
}

impl Check {
    pub(super) fn run(self) -> Result<ExitCode> {
        let goal = self.patterns.goal();
        let wanted = self.like.map(|path| {
            let recorded = serde_json::from_str::<Recorded>(&read_text(&path)?);
            recorded
                .map(|it| it.signature)
                .with_context(|| format!("{} holds no signature", path.display()))
        });
        let wanted = wanted.transpose()?;
        let command = match self.subject.command(&goal, true) {
            Err(error)
                if self.git_bisect
                    && matches!(error.downcast_ref(), Some(Error::NoSuchProgram(_))) =>
            {
                eprintln!("shaderbug: {error}");
                return Ok(ExitCode::from(SKIP));
            }
            command => command?,
        };
        let mut observer = Observer::new(self.limits.settings())?;
        observer.keep_outputs = goal.is_stated();
        let run = observer.observe(&command, interrupt::flag())?;
        let failure = goal.failure_in(&run).ok();
        let is_wanted = |seen: &Signature| match &wanted {
            Some(wanted) if self.git_bisect => seen.across_builds(wanted) != Likeness::Different,
            Some(wanted) => seen.same_in_build(wanted),
            None => true,
        };
        let shows = failure.as_ref().is_some_and(is_wanted);
        let signature = failure.as_ref().or(run.outcome.signature());
        let verdict =
            if failure.is_some() && !run.outcome.is_hang() { "failed" } else { run.outcome.name() };
        if self.json {
            let title = signature.map(Signature::title);
            say(format_args!(
                "{:#}",
                json!({ "format": 1, "verdict": verdict, "title": title, "signature": signature, "matches": shows })
            ))?;
        } else {
            match signature {
                Some(signature) => {
                    say(format_args!("{verdict}: {}", super::signature::describe(signature)))?
                }
                None if run.outcome == Outcome::Rejected => {
                    say(format_args!(
                        "{verdict}: {}",
                        signature::compile_error(&run.log).unwrap_or(run.ending.to_string())
                    ))?;
                }
                None => say(verdict)?,
            }
        }
        Ok(ExitCode::from(match (shows, &run.outcome) {
            _ if self.interesting => u8::from(!shows),
            (true, _) => FINDING,
            (false, Outcome::Compiled) => 0,
            (false, _) if self.git_bisect => SKIP,
            (false, _) => 0,
        }))
    }
}
