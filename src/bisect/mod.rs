//! The `bisect` job: finds the commit, release or pass that brought one particular failure.
//!
//! `commits`, `compilers` and `passes` each lay out what is to be searched, `lab` tests one thing
//! at a time and remembers the verdicts, and `search` chooses what to test next.

mod commits;
mod compilers;
mod git;
mod history;
mod journal;
mod lab;
mod passes;
mod report;
mod search;
mod workshop;

use anyhow::{Result, bail};
use oracles::command::Command;
use oracles::{Goal, Settings};

pub(crate) use self::commits::{Commits, resolve};
pub(crate) use self::report::{Report, sentence};
pub(crate) use self::workshop::Recipe;
use crate::interrupt;
use crate::output::OutputDir;
use crate::progress::Progress;

pub(crate) const DEFAULT_RUNS: u32 = 10;
pub(crate) const DEFAULT_CONFIDENCE: f64 = 0.99;

/// In a command, stands for the worktree that holds the compiler under test.
pub(crate) const TREE: &str = "{tree}";

pub(crate) enum Over {
    Commits(Commits),
    /// Programs, or the folders of releases, oldest first.
    Compilers(Vec<String>),
    Passes,
}

pub(crate) struct Options {
    pub over: Over,
    pub command: Command,
    pub goal: Goal,
    pub settings: Settings,
    /// How often the failing end is run, to learn whether its failure is steady.
    pub runs: u32,
    /// The wanted chance that no verdict on a flaky failure is luck.
    pub confidence: f64,
}

#[derive(Clone, Copy)]
struct Job<'a> {
    options: &'a Options,
    out: &'a OutputDir,
    progress: &'a Progress,
}

/// Bisects, or resumes where the same call was stopped, and writes the result into `out`.
pub(crate) fn run(options: &Options, out: &OutputDir, progress: &Progress) -> Result<Report> {
    let job = Job { options, out, progress };
    let result = match &options.over {
        Over::Commits(commits) => commits::bisect(commits, job),
        Over::Compilers(compilers) => compilers::bisect(compilers, job),
        Over::Passes => passes::bisect(job),
    };
    match result {
        Err(_) if interrupt::requested() => bail!("interrupted; the same call resumes"),
        result => result.and_then(|report| out.write_result(&report).map(|()| report)),
    }
}
