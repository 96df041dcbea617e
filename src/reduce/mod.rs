//! The jobs `reduce` and `anonymise`: from a failing command to a folder of results.

mod anonymise;
mod flags;
mod inputs;
mod saved;
mod search_thread;
mod shrink;
mod to_ir;
mod validity;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use oracles::command::Command;
use oracles::signature::Signature;
use oracles::{Criteria, Oracle, Settings};
use reducers::search::{self, Stats, Stop};
use serde::Serialize;

pub(crate) use self::anonymise::{Extent, anonymise};
use self::saved::{Purpose, Saved};
use self::validity::Assurance;
use crate::case::{Case, Layout, OtherCompiler, Running, SecondOpinion, Source, establish};
use crate::interrupt;
use crate::output::{Job, OutputDir};
use crate::progress::Progress;
use crate::share::{self, Comparison, Extras, Privacy, Published};

#[derive(Clone)]
pub(crate) struct Options {
    pub criteria: Criteria,
    pub settings: Settings,
    pub search: search::Options,
    /// A second compiler that must accept the result.
    pub valid_with: Option<OtherCompiler>,
    /// Compilers to run on the result, for a table in the report.
    pub also: Vec<OtherCompiler>,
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
            criteria: Criteria::default(),
            settings,
            search: search::Options { jobs, keep_valid: true, ..search::Options::default() },
            valid_with: None,
            also: Vec::new(),
            no_new_ub: false,
            resident: true,
            verbose: false,
            time_limit: None,
            to_ir: false,
            privacy: Privacy { has_failure: true, ..Privacy::default() },
        }
    }

    fn running(&self) -> Running {
        let (settings, jobs) = (self.settings, self.search.jobs);
        Running { settings, jobs, is_resident: self.resident, is_verbose: self.verbose }
    }
}

/// What `result.json` holds.
#[derive(Serialize)]
pub(crate) struct Figures {
    /// `None` if `anonymise` had no failure to keep.
    pub signature: Option<Signature>,
    /// The share of runs that show the failure, if that is not all of them.
    pub flaky_rate: Option<f64>,
    pub tokens_before: usize,
    pub tokens_after: usize,
    pub compiler_runs: usize,
    pub seconds: f64,
    /// False if a limit ended the search early.
    pub finished: bool,
    pub resident: bool,
    pub validity: Assurance,
    #[serde(flatten)]
    pub published: Published,
    /// The same figures for the IR that `--to-ir` captured.
    pub ir: Option<Box<Figures>>,
    /// What the result is made of, by which triage groups wrong results.
    #[serde(skip)]
    pub form: Option<String>,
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
    if let Some(language) = source.format.unknown_language() {
        progress.note(&format!(
            "shaderbug does not know {language}, so it shrinks by lines, brackets and tokens"
        ));
    }
    let layouts = [Layout::Expanded, Layout::MacrosKept, Layout::Tree];
    let criteria = inputs::freeze(&source, options, progress)?;
    let (oracle, original) = establish(&source, &criteria, options.running(), layouts, progress)?;
    let mut oracle = Arc::new(oracle);
    progress.note(&format!("failure: {}", oracle.signature()));
    if oracle.flaky_rate().is_some() {
        progress.note("it shows only on some runs, so each try is repeated");
    }
    let mut assurance = validity::establish(&original, &oracle, options, progress)?;
    if original.test(&oracle, "", interrupt::flag())?.reproduces() {
        // A script that accepts everything is a mistake, but a compiler can fail on everything.
        let is_script = oracle.goal().script().is_some();
        if is_script || assurance == Assurance::None || validity::is_kept(&original, "", assurance)
        {
            let judge = if is_script { "the test" } else { "the command" };
            bail!(
                "{judge} shows the failure on an empty file too, so a reduction would leave nothing"
            );
        }
        progress.note("an empty file shows it too, so little but the entry point will remain");
    }
    let saved = Saved::open(out, &source, options, Purpose::Reduce)?;
    inputs::resume(&saved, &mut oracle, options)?;
    let start = saved
        .resume(&oracle, progress)?
        .map_or_else(|| inputs::unambiguous(&original, &oracle), Ok)?;
    saved.keep(&start)?;
    let is_checked = matches!(assurance, Assurance::Checked | Assurance::OriginalRejected);
    if is_checked
        && start.text() != original.text()
        && start.layout == Layout::Expanded
        && start.format.is_source()
        && !validity::is_kept(&original, start.text(), assurance)
    {
        progress
            .note("an earlier release gave up validity on the way; use another -o to start anew");
        assurance = Assurance::None;
    }

    let deadline = options.time_limit.map(|limit| started + limit);
    let search = |start, oracle: &Arc<Oracle>| {
        shrink::run(start, oracle, options, assurance, deadline, &saved, progress)
    };
    let shrunk = inputs::alternate(start, &mut oracle, options, &search);
    let shrunk = shrunk.map_err(|error| saved.explain(error, &original))?;
    let finish = || {
        let case = flags::drop_needless(shrunk.case.clone(), &oracle, assurance)?;
        saved.keep(&case)?;
        let ir = options.to_ir.then(|| to_ir::follow(&case, &oracle, options, out, progress));
        let ir = ir.transpose()?.flatten();
        let comparison = Comparison { compilers: &options.also, settings: options.settings };
        let extras = Extras {
            ir: ir.as_ref().map(|(test, _)| test),
            comparison: Some(comparison).filter(|_| !options.also.is_empty()),
            has_regression_test: assurance != Assurance::None,
        };
        let is_finished = shrunk.stop == Stop::NoProgress;
        let search = Some(share::Search { tokens_before: original.tokens(), is_finished });
        let privacy = Privacy { search, ..options.privacy.clone() };
        let (case, published) =
            share::publish(&case, Some(&oracle), &privacy, &extras, out, progress)?;
        let figures = Figures {
            finished: is_finished,
            resident: oracle.is_resident(),
            validity: assurance,
            ir: ir.map(|(_, figures)| Box::new(figures)),
            stats: shrunk.stats.clone(),
            form: crate::execute::form(&case),
            ..Figures::new(&original, &case, Some(&oracle), published, started)
        };
        out.write_result(Job::Reduce, &figures)?;
        Ok(figures)
    };
    finish().map_err(|error| saved.explain(error, &original))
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
            flaky_rate: oracle.and_then(Oracle::flaky_rate),
            tokens_before: before.tokens(),
            tokens_after: after.tokens(),
            compiler_runs: oracle.map_or(0, Oracle::runs)
                + after.source.second_opinion.get().map_or(0, SecondOpinion::runs),
            seconds: (started.elapsed().as_secs_f64() * 100.0).round() / 100.0,
            finished: true,
            resident: false,
            validity: Assurance::None,
            published,
            ir: None,
            form: None,
            stats: Stats::default(),
        }
    }
}
