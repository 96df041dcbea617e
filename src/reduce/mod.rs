//! The jobs `reduce` and `anonymise`: from a failing command to a folder of results.

mod anonymise;
mod flags;
mod handover;
mod other_failures;
mod saved;
mod search_thread;
mod shrink;
mod to_ir;
mod trigger;
mod validity;

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use oracles::context;
use oracles::signature::Signature;
use reducers::edit::Document;
use reducers::search::{Stats, Stop};
use serde::{Deserialize, Serialize};

pub(crate) use self::anonymise::{Extent, anonymise};
use self::handover::Handover;
use self::other_failures::{OtherFailure, OtherFailures};
use self::saved::{Saved, SavedJob};
use self::shrink::{Search, Shrunk};
pub(crate) use self::trigger::without;
use self::validity::Assurance;
pub(crate) use self::validity::hints;
use crate::case::{Case, Layout, OtherCompiler, Source, Stored};
use crate::output::{JobKind, OutputDir};
use crate::problem::{Effort, Input, Problem, Residence};
use crate::progress::Progress;
use crate::share::{self, Extras, Privacy, Published};

#[derive(Clone, Default)]
pub(crate) struct ReduceOptions {
    /// False if validity may be traded for size.
    pub keep_valid: bool,
    pub max_tries: Option<usize>,
    /// Compilers for a table in the report. Each that compiles the original must compile the result.
    pub also: Vec<OtherCompiler>,
    /// Keep a shader for each other failure that the search meets.
    pub keeps_other_failures: bool,
    pub no_new_ub: bool,
    pub residence: Residence,
    /// Show each accepted change.
    pub verbose: bool,
    /// When to stop searching and hand over the best so far.
    pub time_limit: Option<Duration>,
    pub to_ir: bool,
    pub privacy: Privacy,
    /// The result of an earlier search, which is handed over without another.
    pub searched: Option<Searched>,
}

impl ReduceOptions {
    pub(crate) fn new(privacy: Privacy) -> Self {
        ReduceOptions { keep_valid: true, privacy, ..ReduceOptions::default() }
    }
}

/// The result of a search that has not been handed over yet.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Searched {
    case: Stored,
    is_finished: bool,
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
    /// What the failure needs, as a sentence.
    pub trigger: Option<String>,
    pub other_failures: Vec<OtherFailure>,
    #[serde(flatten)]
    pub published: Published,
    /// The same figures for the IR that `--to-ir` captured.
    pub ir: Option<Box<Figures>>,
    #[serde(skip)]
    pub stats: Stats,
}

/// When a job started, and how many compiler runs the process had made by then.
#[derive(Clone, Copy)]
struct Start(Instant, usize);

impl Start {
    fn now() -> Start {
        Start(Instant::now(), oracles::run::runs_so_far())
    }
}

/// A reduction whose search has ended.
pub(crate) struct Reduction<'a> {
    start: Start,
    /// The problem of the original's failure.
    pub problem: Problem,
    pub original: Case,
    assurance: Assurance,
    shrunk: Shrunk,
    saved: Saved<'a>,
    others: OtherFailures<'a>,
}

pub(crate) fn reduce(
    problem: &Problem,
    options: &ReduceOptions,
    out: &OutputDir,
    progress: &Progress,
) -> Result<Figures> {
    let reduction = search(problem, options, out, progress)?;
    let figures = reduction.publish(options, out, progress);
    figures.map_err(|error| reduction.saved.explain(error, &reduction.original))
}

/// Establishes the failure and shrinks its input, but hands nothing over.
pub(crate) fn search<'a>(
    stated: &Problem,
    options: &ReduceOptions,
    out: &'a OutputDir,
    progress: &Progress,
) -> Result<Reduction<'a>> {
    let start = Start::now();
    let source = Source::load(stated.command())?;
    if options.to_ir {
        to_ir::ensure_possible(&source)?;
    }
    if let Some(language) = source.format.unknown_language() {
        progress.note(&format!(
            "shaderbug does not know {language}, so it shrinks by lines, brackets and tokens"
        ));
    }
    let layouts = [Layout::Expanded, Layout::MacrosKept, Layout::Tree];
    let upcoming = |case: &Case| {
        [emptied(case)].into_iter().chain(shrink::first_step(case, options)).collect()
    };
    let (problem, original) =
        stated.establish(&source, layouts, options.residence, &upcoming, progress)?;
    progress.note(&format!("failure: {}", problem.signature()));
    if problem.flaky_rate().is_some() {
        progress.note("it shows only on some runs, so each try is repeated");
    }
    let (problem, mut assurance) = validity::establish(problem, &original, options, progress)?;
    ensure_input_matters(&problem, &original, assurance, progress)?;

    let saved = Saved::open(out, &source, stated, options, SavedJob::Reduce)?;
    let established = problem.clone();
    let earlier = options.searched.as_ref().map(|it| Case::restore(&source, it.case.clone()));
    let resumed = saved.resume(earlier, &problem, progress)?;
    let searched = options.searched.as_ref().filter(|_| resumed.is_some());
    let (problem, case) = match resumed {
        Some(resumed) => resumed,
        None => (problem.clone(), problem.symptom().prepare(&problem, &original)?),
    };
    saved.keep(&case)?;
    if matches!(assurance, Assurance::Checked | Assurance::OriginalRejected)
        && case.text() != original.text()
        && case.layout == Layout::Expanded
        && case.format.is_source()
        && !validity::is_kept(&original, case.text())
    {
        progress
            .note("an earlier release gave up validity on the way; use another -o to start anew");
        assurance = Assurance::None;
    }
    let deadline = options.time_limit.map(|limit| start.0 + limit);
    let others = OtherFailures::open(out);
    let shrunk = match searched {
        Some(searched) => {
            let stop = if searched.is_finished { Stop::NoProgress } else { Stop::Budget };
            Shrunk { problem, case, stop, stats: Stats::default() }
        }
        None => {
            let search = Search {
                options,
                assurance,
                deadline,
                saved: Some(&saved),
                others: &others,
                progress,
            };
            search.run(problem, case).map_err(|error| saved.explain(error, &original))?
        }
    };
    Ok(Reduction { start, problem: established, original, assurance, shrunk, saved, others })
}

fn emptied(case: &Case) -> Case {
    case.with(Document::new(String::new()))
}

/// A script that accepts everything is a mistake, but a compiler can fail on everything.
fn ensure_input_matters(
    problem: &Problem,
    original: &Case,
    assurance: Assurance,
    progress: &Progress,
) -> Result<()> {
    if problem.test(Input::Case(&emptied(original)), Effort::Try(None))?.verdict.reproduces() {
        let is_script = problem.goal().script().is_some();
        if is_script || assurance == Assurance::None || validity::is_kept(original, "") {
            let judge = if is_script { "the test" } else { "the command" };
            bail!(
                "{judge} shows the failure on an empty file too, so a reduction would leave nothing"
            );
        }
        progress.note("an empty file shows it too, so little but the entry point will remain");
    }
    Ok(())
}

impl Reduction<'_> {
    fn extent(&self) -> share::SearchExtent {
        share::SearchExtent {
            tokens_before: self.original.tokens(),
            is_finished: self.shrunk.stop == Stop::NoProgress,
        }
    }

    pub(crate) fn searched(&self) -> Searched {
        Searched { case: self.shrunk.case.store(), is_finished: self.extent().is_finished }
    }

    /// The reproducer, and the problem that it shows.
    pub(crate) fn result(&self) -> (&Problem, &Case) {
        (&self.shrunk.problem, &self.shrunk.case)
    }

    /// Shrinks another form of the original, which shows `problem`. Nothing is saved.
    pub(crate) fn shrink_other(
        &self,
        problem: Problem,
        start: Case,
        deadline: Instant,
    ) -> Result<(Problem, Case)> {
        let (options, progress) = (&ReduceOptions::new(Privacy::default()), &Progress::Silent);
        let (assurance, deadline, others) = (self.assurance, Some(deadline), &self.others);
        let search = Search { options, assurance, deadline, saved: None, others, progress };
        let shrunk = search.run(problem, start)?;
        Ok((shrunk.problem, shrunk.case))
    }

    pub(crate) fn is_finished(&self) -> bool {
        self.extent().is_finished
    }

    /// What the result is made of, if its language can tell.
    pub(crate) fn ingredients(&self) -> Option<BTreeSet<String>> {
        self.shrunk.case.language().ingredients(self.shrunk.case.text())
    }

    /// The signature by which triage groups the failure of `input`, if its symptom gives it one.
    pub(crate) fn identify(&self, input: &str) -> Result<Option<Signature>> {
        let (Shrunk { problem, case, .. }, extent) = (&self.shrunk, self.extent());
        let is_small = extent.is_finished || extent.warning(case.tokens()).is_none();
        let privacy = Privacy { has_failure: true, ..Privacy::default() };
        let hidden = is_small.then(|| share::hide(case, Some(problem), &privacy)).transpose()?;
        Ok(problem.symptom().identify(
            problem.signature(),
            input,
            hidden.as_ref().map(|it| &it.case),
        ))
    }

    pub(crate) fn publish(
        &self,
        options: &ReduceOptions,
        out: &OutputDir,
        progress: &Progress,
    ) -> Result<Figures> {
        let Shrunk { problem, case, stats, .. } = &self.shrunk;
        let case = flags::drop_needless(case.clone(), problem, self.assurance)?;
        self.saved.keep(&case)?;
        let ir = options.to_ir.then(|| to_ir::follow(&case, problem, options, out, progress));
        let ir = ir.transpose()?.flatten();
        let is_telling = self.assurance != Assurance::None && self.is_finished();
        let privacy = Privacy { search: Some(self.extent()), ..options.privacy.clone() };
        let (handover, trigger) = context().join(
            || Handover::prepare(&case, Some(problem), &privacy, progress),
            || is_telling.then(|| trigger::describe(&case, problem)).transpose(),
        );
        let (handover, trigger) = (handover?, trigger?.flatten());
        let extras = Extras {
            trigger: trigger.as_deref(),
            ir: ir.as_ref().map(|(test, _)| test),
            also: &options.also,
            has_regression_test: self.assurance != Assurance::None,
        };
        let (case, published) = handover.publish(&privacy, &extras, out)?;
        let figures = Figures {
            finished: self.extent().is_finished,
            resident: problem.is_resident(),
            validity: self.assurance,
            trigger: trigger.clone(),
            other_failures: self.others.list(),
            ir: ir.map(|(_, figures)| Box::new(figures)),
            stats: stats.clone(),
            ..Figures::new(&self.original, &case, Some(problem), published, self.start)
        };
        out.write_result(JobKind::Reduce, &figures)?;
        Ok(figures)
    }
}

impl Figures {
    fn new(
        before: &Case,
        after: &Case,
        problem: Option<&Problem>,
        published: Published,
        start: Start,
    ) -> Figures {
        Figures {
            signature: problem.map(|problem| problem.signature().clone()),
            flaky_rate: problem.and_then(Problem::flaky_rate),
            tokens_before: before.tokens(),
            tokens_after: after.tokens(),
            compiler_runs: oracles::run::runs_so_far() - start.1,
            seconds: (start.0.elapsed().as_secs_f64() * 100.0).round() / 100.0,
            finished: true,
            resident: false,
            validity: Assurance::None,
            trigger: None,
            other_failures: Vec::new(),
            published,
            ir: None,
            stats: Stats::default(),
        }
    }
}
