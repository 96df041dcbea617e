//! The command line. Each subcommand has a file here that turns its flags into a job's options;
//! clap goes no further than this folder.

mod anonymise;
mod bisect;
mod check;
mod common;
mod compile;
mod manual;
mod reduce;
mod signature;
mod triage;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{Parser, Subcommand};

#[derive(Parser)]
#[command(name = "shaderbug", version, about, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    job: Job,
}

#[derive(Subcommand)]
enum Job {
    Reduce(Box<reduce::Reduce>),
    #[command(alias = "anonymize")]
    Anonymise(Box<anonymise::Anonymise>),
    Bisect(Box<bisect::Bisect>),
    Triage(Box<triage::Triage>),
    Check(Box<check::Check>),
    Signature(Box<signature::Signature>),
    Compile(Box<compile::Compile>),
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
    let result = match Cli::parse().job {
        Job::Reduce(args) => args.run(),
        Job::Anonymise(args) => args.run(),
        Job::Bisect(args) => args.run(),
        Job::Triage(args) => args.run(),
        Job::Check(args) => args.run(),
        Job::Signature(args) => args.run(),
        Job::Compile(args) => args.run(),
        Job::Completions(args) => args.run(),
        Job::Man(args) => args.run(),
    };
    result.unwrap_or_else(|error| {
        eprintln!("shaderbug: {error:#}");
        ExitCode::from(TROUBLE)
    })
}
