//! The job `anonymise`, which is `reduce` without the search.

use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use oracles::command::{Command, Role};
use oracles::{Criteria, Error, Goal, Oracle};
use reducers::hlsl::{Entries, unused_declarations};

use super::saved::{Purpose, Saved};
use super::{Figures, Options};
use crate::case::{Case, Layout, Running, Source, establish};
use crate::output::{Job, OutputDir};
use crate::progress::Progress;
use crate::share;

/// How much of a shader is kept.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Extent {
    Whole,
    /// What its entry points reach.
    Used,
}

/// Hides without shrinking. Unless `is_runnable`, the command only tells about includes and macros.
pub(crate) fn anonymise(
    command: &Command,
    is_runnable: bool,
    extent: Extent,
    options: &Options,
    out: &OutputDir,
    progress: &Progress,
) -> Result<Figures> {
    let started = Instant::now();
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
    let running = Running { is_resident: false, ..options.running() };
    let with = |criteria: &Criteria| establish(&source, criteria, running, layouts, progress);
    let mut privacy = options.privacy.clone();
    let criteria = super::inputs::freeze(&source, options, progress)?;
    let (oracle, case) = match is_runnable.then(|| with(&criteria)) {
        Some(Err(error)) if matches!(error.downcast_ref(), Some(Error::DoesNotFail { .. })) => {
            progress.note("the command does not fail, so each step is checked to compile");
            let (oracle, case) = with(&Criteria { goal: Goal::Compiles, ..Criteria::default() })?;
            privacy.has_failure = false;
            (Some(oracle), case)
        }
        Some(established) => established.map(|(oracle, case)| (Some(oracle), case))?,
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
        Extent::Used => (case.clone(), used_part(&case, oracle.as_ref())?),
    };
    Saved::open(out, &source, options, Purpose::Anonymise)?.keep(&case)?;
    // The layout of a whole shader is the owner's to read, but IR has comments to lose.
    let tidy = Some(case.formatted()).filter(|_| !case.format.is_source());
    let start = match (tidy, &oracle) {
        (Some(tidy), Some(oracle)) if !tidy.confirm(oracle)? => case.clone(),
        (tidy, _) => tidy.unwrap_or_else(|| case.clone()),
    };
    let (hidden, published) = share::publish(
        &start,
        oracle.as_ref(),
        &privacy,
        &share::Extras::default(),
        out,
        progress,
    )?;
    let mut figures = Figures::new(&whole, &hidden, oracle.as_ref(), published, started);
    figures.signature.take_if(|_| !privacy.has_failure);
    out.write_result(Job::Reduce, &figures)?;
    Ok(figures)
}

/// A binding table names resources in a text that the renamer does not follow.
fn ensure_can_go_unchecked(command: &Command) -> Result<()> {
    let flags = ["import-binding-table", "binding-table-define"];
    match command.args().find(|arg| flags.contains(&arg.flag())) {
        Some(arg) => bail!(
            "-{} finds resources by their names, so only the compiler can tell which may be \
             renamed; let it run",
            arg.flag()
        ),
        None => Ok(()),
    }
}

fn used_part(case: &Case, oracle: Option<&Oracle>) -> Result<Case> {
    ensure!(
        case.layout == Layout::Expanded,
        "--used-only has to expand the macros, and the command then behaves differently; use `reduce`"
    );
    let mut names: Vec<String> = case.command.values(Role::Entry).map(str::to_owned).collect();
    let is_library = case.command.profile().is_some_and(|profile| profile.starts_with("lib_"));
    let unused = |entries| unused_declarations(case.text(), entries, case.format.dialect());
    let patches = if is_library {
        let exports = case.command.args().filter(|arg| arg.flag() == "exports");
        let listed = exports.flat_map(|arg| arg.value().split([';', ',', '=']));
        names = listed.map(str::to_owned).collect();
        unused(Entries::Library(&names))
            .context("--used-only finds nothing that the library exports")?
    } else if names.is_empty() {
        let main = ["main".to_owned()];
        let found = unused_declarations(case.text(), Entries::Named(&main), case.format.dialect());
        (found.or_else(|| unused(Entries::Library(&[]))))
            .context("--used-only finds no function `main`; name the entry point with -E")?
    } else {
        unused(Entries::Named(&names))
            .with_context(|| format!("--used-only finds no function `{}`", names.join("` or `")))?
    };
    let used = case.with(case.document.apply(&patches));
    ensure!(
        oracle.map_or(Ok(true), |oracle| used.confirm(oracle))?,
        "the command behaves differently without the code that the entry point does not reach; \
         use `reduce`, or leave out --used-only"
    );
    Ok(used)
}
