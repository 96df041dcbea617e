//! The job `anonymise`, which is `reduce` without the search.

use std::time::Instant;

use anyhow::Result;
use oracles::command::Command;
use oracles::{Criteria, Error, Goal};

use super::saved::{Purpose, Saved};
use super::{Figures, Options};
use crate::case::{Case, Layout, Source, establish};
use crate::output::{Job, OutputDir};
use crate::progress::Progress;
use crate::share;

/// Hides without shrinking. Unless `is_runnable`, the command only tells about includes and macros.
pub(crate) fn anonymise(
    command: &Command,
    is_runnable: bool,
    options: &Options,
    out: &OutputDir,
    progress: &Progress,
) -> Result<Figures> {
    let started = Instant::now();
    let source = Source::load(command)?;
    let mut layouts = [Layout::MacrosKept, Layout::Expanded, Layout::Tree];
    // The parts of a pasted name cannot be renamed on their own without changing its meaning.
    let pastes = |case: Case| case.format.has_preprocessor() && case.text().contains("##");
    if Case::new(&source, Layout::MacrosKept).is_ok_and(pastes) {
        progress.note("a macro pastes tokens with ##, so macros are expanded and #if is settled");
        layouts.swap(0, 1);
    }
    let with =
        |criteria: &Criteria| establish(&source, criteria, options.settings, layouts, progress);
    let mut privacy = options.privacy.clone();
    let (oracle, case) = match is_runnable.then(|| with(&options.criteria)) {
        Some(Err(error)) if matches!(error.downcast_ref(), Some(Error::DoesNotFail { .. })) => {
            progress.note("the command does not fail, so each step is checked to compile");
            let (oracle, case) = with(&Criteria { goal: Goal::Compiles, ..Criteria::default() })?;
            privacy.has_failure = false;
            (Some(oracle), case)
        }
        Some(established) => established.map(|(oracle, case)| (Some(oracle), case))?,
        None => {
            privacy.has_failure = false;
            (None, Case::new(&source, layouts[0]).or_else(|_| Case::new(&source, layouts[1]))?)
        }
    };
    if !privacy.has_failure && !privacy.constants {
        progress.note(
            "with no failure to check, numbers and tables are kept; --constants replaces them",
        );
    }
    Saved::open(out, &source, options, Purpose::Anonymise)?.keep(&case)?;
    // The layout of a whole shader is the owner's to read, but IR has comments to lose.
    let tidy = Some(case.formatted()).filter(|_| !case.format.is_source());
    let start = match (tidy, &oracle) {
        (Some(tidy), Some(oracle)) if !tidy.confirm(oracle)? => case.clone(),
        (tidy, _) => tidy.unwrap_or_else(|| case.clone()),
    };
    let (hidden, published) =
        share::publish(&start, oracle.as_ref(), &privacy, None, out, progress)?;
    let mut figures = Figures::new(&case, &hidden, oracle.as_ref(), published, started);
    figures.signature.take_if(|_| !privacy.has_failure);
    out.write_result(Job::Reduce, &figures)?;
    Ok(figures)
}
