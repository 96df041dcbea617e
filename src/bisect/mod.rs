//! The `bisect` job: finds the commit, release or pass that brought one particular failure.
//!
//! `commits`, `compilers` and `passes` each lay out what is to be searched, `bisector` tests one thing
//! at a time and remembers the verdicts, and `search` chooses what to test next. For commits,
//! `weights` tells it which are likely, and `series` shares the builds among several failures.

mod bisector;
mod builder;
mod cache;
mod clues;
mod commits;
mod compilers;
mod git;
mod history;
mod journal;
mod passes;
#[cfg(test)]
mod replay;
mod report;
mod search;
mod series;
mod weights;
mod worktree;

use anyhow::{Context as _, Result, bail};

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

impl Bisection<'_> {
    fn start(self) -> Result<Self> {
        // An earlier culprit must not pass for that of a search that fails.
        self.out.set_aside(JobKind::Bisect, &[report::REPLAY_LOG, report::OUTPUT_DIFF])?;
        Ok(self)
    }

    fn finish(self, result: Result<Report>) -> Result<Report> {
        let report = match result {
            Err(_) if oracles::context().is_cancelled() => {
                bail!("interrupted; the same call resumes")
            }
            result => result?,
        };
        report.files.iter().try_for_each(|(name, text)| self.out.write(name, text))?;
        self.out.write_result(JobKind::Bisect, &report)?;
        Ok(report)
    }
}

/// Bisects, or resumes where the same call was stopped, and writes the result into `out`.
pub(crate) fn run(options: &BisectOptions, out: &OutputDir, progress: &Progress) -> Result<Report> {
    let context = Bisection { options, out, progress }.start()?;
    context.finish(match &options.over {
        Over::Commits(commits) => {
            let mut found = None;
            let ran = series::bisect(&[(commits, context)], &mut |_, result| {
                found = Some(result?);
                Ok(())
            });
            ran.and_then(|()| found.context("the search has not ended"))
        }
        Over::Compilers(compilers) => compilers::bisect(compilers, context),
        Over::Passes => passes::bisect(context),
    })
}

/// As `run`, for several failures whose commits have one repository and one recipe. They share their
/// builds. `on_end` gets each one's place and result as soon as it ends, and stops them all by failing.
pub(crate) fn run_together(
    searches: &[(BisectOptions, OutputDir)],
    mut on_end: impl FnMut(usize, Result<Report>) -> Result<()>,
) -> Result<()> {
    let (mut started, progress) = (Vec::new(), &Progress::Silent);
    for (options, out) in searches {
        let Over::Commits(commits) = &options.over else {
            bail!("only commits share their builds")
        };
        started.push((commits, Bisection { options, out, progress }.start()?));
    }
    series::bisect(&started, &mut |number, result| on_end(number, started[number].1.finish(result)))
}
