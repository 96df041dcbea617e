//! The `bisect` job: finds the commit, release or pass that brought one particular failure.
//!
//! `commits`, `compilers` and `passes` each lay out what is to be searched, `bisector` tests one thing
//! at a time and remembers the verdicts, and `search` chooses what to test next.

mod bisector;
mod builder;
mod cache;
mod commits;
mod compilers;
mod git;
mod history;
mod journal;
mod passes;
mod report;
mod search;
mod worktree;

use anyhow::{Result, bail};

pub(crate) use self::builder::Recipe;
pub(crate) use self::commits::{Commits, resolve};
pub(crate) use self::passes::listed_passes;
pub(crate) use self::report::{Report, sentence};
use crate::output::{JobKind, OutputDir};
use crate::problem::Problem;
use crate::progress::Progress;

/// How often the failing end is run, to learn whether its failure is steady.
const DEFAULT_RUNS: u32 = 10;
pub(crate) const DEFAULT_CONFIDENCE: f64 = 0.99;

/// In a command, stands for the worktree that holds the compiler under test.
pub(crate) const TREE: &str = "{tree}";

pub(crate) enum Over {
    Commits(Commits),
    /// Programs, or the folders of releases, oldest first.
    Compilers(Vec<String>),
    Passes,
}

pub(crate) struct BisectOptions {
    pub over: Over,
    pub problem: Problem,
    /// The wanted chance that no verdict on a flaky failure is luck.
    pub confidence: f64,
}

#[derive(Clone, Copy)]
struct Bisection<'a> {
    options: &'a BisectOptions,
    out: &'a OutputDir,
    progress: &'a Progress,
}

/// Bisects, or resumes where the same call was stopped, and writes the result into `out`.
pub(crate) fn run(options: &BisectOptions, out: &OutputDir, progress: &Progress) -> Result<Report> {
    // An earlier culprit must not pass for that of a search that fails.
    out.set_aside(JobKind::Bisect, &[report::REPLAY_LOG, report::OUTPUT_DIFF])?;
    let context = Bisection { options, out, progress };
    let result = match &options.over {
        Over::Commits(commits) => commits::bisect(commits, context),
        Over::Compilers(compilers) => compilers::bisect(compilers, context),
        Over::Passes => passes::bisect(context),
    };
    let report = match result {
        Err(_) if oracles::context().is_cancelled() => bail!("interrupted; the same call resumes"),
        result => result?,
    };
    report.files.iter().try_for_each(|(name, text)| out.write(name, text))?;
    out.write_result(JobKind::Bisect, &report)?;
    Ok(report)
}
