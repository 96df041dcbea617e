//! The command line. Each subcommand has a file here that turns its flags into a job's options;
//! clap goes no further than this folder.

mod manual;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

#[derive(Parser)]
#[command(name = "shaderbug", version, about, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    job: Job,
}

#[derive(Subcommand)]
enum Job {
    /// Print a completion script for a shell
    Completions(manual::Completions),
    /// Print the manual page, or write one for each subcommand into a folder
    Man(manual::Man),
}

/// The status of a job that ended with a finding, such as a failure that `check` saw.
const FINDING: u8 = 1;
/// The status of a wrong call, or of a job that could not be done.
const TROUBLE: u8 = 2;

/// Runs the `shaderbug` program on this process's arguments.
pub fn main() -> ExitCode {
    let result = match Cli::parse().job {
        Job::Completions(args) => args.run(),
        Job::Man(args) => args.run(),
    };
    result.unwrap_or_else(|error| {
        eprintln!("shaderbug: {error:#}");
        ExitCode::from(TROUBLE)
    })
}
