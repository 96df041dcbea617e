//! The jobs `reduce` and `anonymise`: from a failing command to a folder of results.

mod flags;
mod saved;
mod shrink;
mod to_ir;

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use oracles::command::Command;
use oracles::signature::Signature;
use oracles::{Error, Goal, Oracle, Settings};
use reducers::search::{self, Stats, Stop};
use serde::Serialize;

use self::saved::Saved;
use crate::case::{Case, Format, Layout, Source, establish};
use crate::interrupt;
use crate::output::OutputDir;
use crate::progress::Progress;
use crate::share::{self, Privacy, Published};

#[derive(Clone)]
pub(crate) struct Options {
    pub goal: Goal,
    pub settings: Settings,
    pub search: search::Options,
    pub no_new_ub: bool,
    pub resident: bool,
    /// Show each accepted change.
    pub verbose: bool,
    /// When to stop searching and hand over the best so far.
    pub time_limit: Option<Duration>,
    pub to_ir: bool,
    pub privacy: Privacy,
}

impl Options {
    pub(crate) fn new(settings: Settings, jobs: usize) -> Self {
        Options {
            goal: Goal::default(),
            settings,
            search: search::Options { jobs, ..search::Options::default() },
            no_new_ub: false,
            resident: true,
            verbose: false,
            time_limit: None,
            to_ir: false,
            privacy: Privacy { has_failure: true, ..Privacy::default() },
        }
    }
}

/// What `result.json` holds.
#[derive(Serialize)]
pub(crate) struct Figures {
    /// `None` if `anonymise` had no failure to keep.
    pub signature: Option<Signature>,
    pub tokens_before: usize,
    pub tokens_after: usize,
    pub compiler_runs: usize,
    pub seconds: f64,
    /// False if a limit ended the search early.
    pub finished: bool,
    pub resident: bool,
    #[serde(flatten)]
    pub published: Published,
    /// The same figures for the IR that `--to-ir` captured.
    pub ir: Option<Box<Figures>>,
    #[serde(skip)]
    pub stats: Stats,
}

pub(crate) fn reduce(
    command: &Command,
    options: &Options,
    out: &OutputDir,
    progress: &Progress,
) -> Result<Figures> {
    let started = Instant::now();
    let source = Source::load(command)?;
    if options.to_ir {
        to_ir::ensure_possible(&source)?;
    }
    let layouts = [Layout::Expanded, Layout::MacrosKept, Layout::Tree];
    let (oracle, original) =
        establish(&source, &options.goal, options.settings, layouts, progress)?;
    progress.note(&format!("failure: {}", oracle.signature()));
    if oracle.is_flaky() {
        progress.note("it shows only on some runs, so each try is repeated");
    }
    if original.test(&oracle, "", interrupt::flag())?.reproduces() {
        let judge = if options.goal.test.is_some() { "the test" } else { "the command" };
        bail!("{judge} shows the failure on an empty file too, so a reduction would leave nothing");
    }
    let saved = Saved::open(out, &source, options)?;
    let start = saved.resume(&oracle, progress)?.unwrap_or_else(|| original.clone());
    saved.keep(&start)?;

    let deadline = options.time_limit.map(|limit| started + limit);
    let shrunk = shrink::run(start, &oracle, options, deadline, &saved, progress);
    let shrunk = shrunk.map_err(|error| saved.explain(error, &original))?;
    let finish = || {
        let case = flags::drop_needless(shrunk.case.clone(), &oracle)?;
        saved.keep(&case)?;
        let ir = options.to_ir.then(|| to_ir::follow(&case, &oracle, options, out, progress));
        let ir = ir.transpose()?.flatten();
        let test = ir.as_ref().map(|(test, _)| test);
        let (case, published) =
            share::publish(&case, Some(&oracle), &options.privacy, test, out, progress)?;
        let figures = Figures {
            finished: shrunk.stop == Stop::NoProgress,
            resident: oracle.is_resident(),
            ir: ir.map(|(_, figures)| Box::new(figures)),
            stats: shrunk.stats.clone(),
            ..Figures::new(&original, &case, Some(&oracle), published, started)
        };
        out.write_result(&figures)?;
        Ok(figures)
    };
    finish().map_err(|error| saved.explain(error, &original))
}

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
    let pastes = |case: Case| case.format == Format::Hlsl && case.text().contains("##");
    if Case::new(&source, Layout::MacrosKept).is_ok_and(pastes) {
        progress.note("a macro pastes tokens with ##, so macros are expanded and #if is settled");
        layouts.swap(0, 1);
    }
    let with = |goal: &Goal| establish(&source, goal, options.settings, layouts, progress);
    let mut privacy = options.privacy.clone();
    let (oracle, case) = match is_runnable.then(|| with(&options.goal)) {
        Some(Err(error)) if matches!(error.downcast_ref(), Some(Error::DoesNotFail { .. })) => {
            progress.note("the command does not fail, so each step is checked to compile");
            let anything = regex::Regex::new("").expect("the pattern is well formed");
            let (oracle, case) = with(&Goal { output_has: vec![anything], ..Goal::default() })?;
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
    Saved::open(out, &source, options)?.keep(&case)?;
    // The layout of a whole shader is the owner's to read, but IR has comments to lose.
    let tidy = Some(case.formatted()).filter(|_| case.format != Format::Hlsl);
    let start = match (tidy, &oracle) {
        (Some(tidy), Some(oracle)) if !tidy.confirm(oracle)? => case.clone(),
        (tidy, _) => tidy.unwrap_or_else(|| case.clone()),
    };
    let (hidden, published) =
        share::publish(&start, oracle.as_ref(), &privacy, None, out, progress)?;
    let mut figures = Figures::new(&case, &hidden, oracle.as_ref(), published, started);
    figures.signature.take_if(|_| !privacy.has_failure);
    out.write_result(&figures)?;
    Ok(figures)
}

impl Figures {
    fn new(
        before: &Case,
        after: &Case,
        oracle: Option<&Oracle>,
        published: Published,
        started: Instant,
    ) -> Figures {
        Figures {
            signature: oracle.map(|oracle| oracle.signature().clone()),
            tokens_before: before.tokens(),
            tokens_after: after.tokens(),
            compiler_runs: oracle.map_or(0, Oracle::runs),
            seconds: (started.elapsed().as_secs_f64() * 100.0).round() / 100.0,
            finished: true,
            resident: false,
            published,
            ir: None,
            stats: Stats::default(),
        }
    }
}
