//! The command line. Each subcommand has a file here that turns its flags into a job's options;
//! clap goes no further than this folder.

mod anonymise;
mod bisect;
mod check;
mod common;
mod compile;
mod dxc_host;
mod execution;
mod failure;
mod manual;
mod reduce;
mod run;
mod signature;
mod triage;
mod watch;
mod workaround;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{Parser, Subcommand};

#[derive(Parser)]
#[command(name = "shaderbug", version, about, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    job: Action,
}

#[derive(Subcommand)]
enum Action {
    Reduce(Box<reduce::Reduce>),
    #[command(alias = "anonymize")]
    Anonymise(Box<anonymise::Anonymise>),
    Workaround(Box<workaround::Workaround>),
    Bisect(Box<bisect::Bisect>),
    Triage(Box<triage::Triage>),
    Watch(watch::Watch),
    Check(Box<check::Check>),
    Signature(Box<signature::Signature>),
    Compile(Box<compile::Compile>),
    Run(Box<run::RunModule>),
    #[command(hide = true)]
    DeviceHost(execution::DeviceHost),
    #[command(hide = true)]
    DxcHost(dxc_host::DxcHost),
    /// Print a completion script for a shell
    Completions(manual::Completions),
    /// Print the manual page, or write one for each subcommand into a folder
    Man(manual::Man),
}

/// The status of a job that ended with a finding, such as a failure that `check` saw.
const FINDING: u8 = 1;
/// The status of a wrong call, or of a job that could not be done.
const TROUBLE: u8 = 2;

/// Prints a line of the result. A reader such as `head` may have left, which is no error.
fn say(line: impl std::fmt::Display) -> Result<()> {
    match writeln!(io::stdout(), "{line}") {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to stdout"),
    }
}

/// Runs the `shaderbug` program on this process's arguments.
pub fn main() -> ExitCode {
    watch::Watch::run_if_called();
    // `git bisect run` takes any status from 1 to 127, except 125, for a bad commit.
    let mut own_words = std::env::args_os().take_while(|word| word != "--");
    let trouble = if own_words.any(|word| word == "--git-bisect") { check::ABORT } else { TROUBLE };
    let result = match Cli::try_parse() {
        Ok(cli) => cli.job.run(),
        Err(error) if error.use_stderr() => {
            error.print().ok();
            return ExitCode::from(trouble);
        }
        Err(help) => help.exit(),
    };
    oracles::run::shut_down();
    result.unwrap_or_else(|error| {
        eprintln!("shaderbug: {error:#}");
        ExitCode::from(trouble)
    })
}

impl Action {
    fn run(self) -> Result<ExitCode> {
        if matches!(self, Action::Reduce(_) | Action::Anonymise(_)) {
            oracles::return_large_blocks();
        }
        if matches!(
            self,
            Action::Reduce(_)
                | Action::Anonymise(_)
                | Action::Workaround(_)
                | Action::Bisect(_)
                | Action::Triage(_)
                | Action::Check(_)
                | Action::Run(_)
        ) {
            oracles::compiler::add_users()?;
            crate::interrupt::handle(TROUBLE);
        }
        match self {
            Action::Reduce(args) => args.run(),
            Action::Anonymise(args) => args.run(),
            Action::Workaround(args) => args.run(),
            Action::Bisect(args) => args.run(),
            Action::Triage(args) => args.run(),
            Action::Watch(args) => args.run(),
            Action::Check(args) => args.run(),
            Action::Signature(args) => args.run(),
            Action::Compile(args) => args.run(),
            Action::Run(args) => args.run(),
            Action::DeviceHost(args) => args.run(),
            Action::DxcHost(args) => args.run(),
            Action::Completions(args) => args.run(),
            Action::Man(args) => args.run(),
        }
    }
}
