//! The job `anonymise`, which is `reduce` without the search.

use anyhow::{Context, Result, bail, ensure};
use oracles::command::{Command, Purpose, Role};
use reducers::analysis::Entries;

use super::saved::{Saved, SavedJob};
use super::{Figures, ReduceOptions, Start, hand_over};
use crate::case::{Case, Layout, Source};
use crate::output::{JobKind, OutputDir};
use crate::problem::{Criteria, Goal, NotShown, Problem, Residence};
use crate::progress::Progress;
use crate::share::Extras;

/// How much of a shader is kept.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Extent {
    Whole,
    /// What its entry points reach.
    Used,
}

/// Hides without shrinking. Unless `is_runnable`, the command only tells about includes and macros.
pub(crate) fn anonymise(
    stated: &Problem,
    is_runnable: bool,
    extent: Extent,
    options: &ReduceOptions,
    out: &OutputDir,
    progress: &Progress,
) -> Result<Figures> {
    let (started, command) = (Start::now(), stated.command());
    let source = Source::load(command)?;
    if let Some(language) = source.format.unknown_language() {
        bail!("{language} is not a language that shaderbug knows, so it cannot be anonymised");
    }
    let mut layouts = [Layout::MacrosKept, Layout::Expanded, Layout::Tree];
    // The parts of a pasted name cannot be renamed on their own without changing its meaning.
    let pastes = |case: Case| case.format.has_preprocessor() && case.text().contains("##");
    if extent == Extent::Used {
        ensure!(source.format.is_source(), "--used-only is for shaders; `reduce` cuts IR down");
        layouts.swap(0, 1);
    } else if Case::new(&source, Layout::MacrosKept).is_ok_and(pastes) {
        progress.note("a macro pastes tokens with ##, so macros are expanded and #if is settled");
        layouts.swap(0, 1);
    }
    let establish =
        |problem: &Problem| problem.establish(&source, layouts, Residence::Never, progress);
    let mut privacy = options.privacy.clone();

    let (problem, case) = match is_runnable.then(|| establish(stated)) {
        Some(Err(error)) if matches!(error.downcast_ref(), Some(NotShown::DoesNotFail { .. })) => {
            progress.note("the command does not fail, so each step is checked to compile");
            let (problem, case) = establish(&Problem::new(
                command.clone(),
                Criteria { goal: Goal::Compiles, ..Criteria::default() },
            ))?;
            privacy.has_failure = false;
            (Some(problem), case)
        }
        Some(established) => established.map(|(problem, case)| (Some(problem), case))?,
        None => {
            ensure_can_go_unchecked(command)?;
            if layouts[0] == Layout::Expanded && command.compiler().is_embedded() {
                progress.note(
                    "no compiler is named, so #if sees none of its macros, such as \
                     __hlsl_dx_compiler; to name one, use --no-run -- COMMAND",
                );
            }
            privacy.has_failure = false;
            (None, Case::new(&source, layouts[0]).or_else(|_| Case::new(&source, layouts[1]))?)
        }
    };
    if !privacy.has_failure && !privacy.constants {
        progress.note(
            "with no failure to check, numbers and tables are kept; --constants replaces them",
        );
    }
    let (whole, case) = match extent {
        Extent::Whole => (case.clone(), case),
        Extent::Used => (case.clone(), used_part(&case, problem.as_ref())?),
    };
    Saved::open(out, &source, stated, options, SavedJob::Anonymise)?.keep(&case)?;
    // The layout of a whole shader is the owner's to read, but IR has comments to lose.
    let tidy = Some(case.formatted()).filter(|_| !case.format.is_source());
    let start = match (tidy, &problem) {
        (Some(tidy), Some(problem)) if !problem.confirms(&tidy)? => case.clone(),
        (tidy, _) => tidy.unwrap_or_else(|| case.clone()),
    };
    let (hidden, published) =
        hand_over(&start, problem.as_ref(), &privacy, &Extras::default(), out, progress)?;
    let mut figures = Figures::new(&whole, &hidden, problem.as_ref(), published, started);
    figures.signature.take_if(|_| !privacy.has_failure);
    out.write_result(JobKind::Reduce, &figures)?;
    Ok(figures)
}

/// A binding table names resources in a text that the renamer does not follow.
fn ensure_can_go_unchecked(command: &Command) -> Result<()> {
    match command.args_for(Purpose::BindingTable).next() {
        Some(arg) => bail!(
            "-{} finds resources by their names, so only the compiler can tell which may be \
             renamed; let it run",
            arg.flag()
        ),
        None => Ok(()),
    }
}

fn used_part(case: &Case, problem: Option<&Problem>) -> Result<Case> {
    ensure!(
        case.layout == Layout::Expanded,
        "--used-only has to expand the macros, and the command then behaves differently; use `reduce`"
    );
    let mut names: Vec<String> = case.command.values(Role::Entry).map(str::to_owned).collect();
    let is_library = case.command.profile().is_some_and(|profile| profile.starts_with("lib_"));
    let unused = |entries: Entries<'_>| case.language().unused_declarations(case.text(), entries);
    let patches = if is_library {
        let exports = case.command.args_for(Purpose::Exports);
        let listed = exports.flat_map(|arg| arg.value().split([';', ',', '=']));
        names = listed.map(str::to_owned).collect();
        unused(Entries::Library(&names))
            .context("--used-only finds nothing that the library exports")?
    } else if names.is_empty() {
        let main = ["main".to_owned()];
        let found = unused(Entries::Named(&main));
        (found.or_else(|| unused(Entries::Library(&[]))))
            .context("--used-only finds no function `main`; name the entry point with -E")?
    } else {
        unused(Entries::Named(&names))
            .with_context(|| format!("--used-only finds no function `{}`", names.join("` or `")))?
    };
    let used = case.with(case.document.apply(&patches));
    ensure!(
        problem.map_or(Ok(true), |problem| problem.confirms(&used))?,
        "the command behaves differently without the code that the entry point does not reach; \
         use `reduce`, or leave out --used-only"
    );
    Ok(used)
}
