//! The job `anonymise`, which is `reduce` without the search.

use anyhow::{Context, Result, bail, ensure};
use oracles::command::{Command, Purpose, Role};
use reducers::analysis::Entries;

use super::handover::Handover;
use super::saved::{Saved, SavedJob};
use super::{Figures, ReduceOptions, Start};
use crate::case::{Case, Layout, Source};
use crate::output::{JobKind, OutputDir};
use crate::problem::{Criteria, Goal, NotShown, Problem, Residence};
use crate::progress::Progress;
use crate::share::{Extras, Predefined};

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
    let extent = if source.format.is_source() { extent } else { Extent::Whole };
    if extent == Extent::Used {
        layouts.swap(0, 1);
    } else if Case::new(&source, Layout::MacrosKept).is_ok_and(pastes) {
        progress.note("a macro pastes tokens with ##, so macros are expanded and #if is settled");
        layouts.swap(0, 1);
    }
    let establish = |problem: &Problem| {
        problem.establish(&source, layouts, Residence::Never, &|_| Vec::new(), progress)
    };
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
            privacy.has_failure = false;
            (None, Case::new(&source, layouts[0]).or_else(|_| Case::new(&source, layouts[1]))?)
        }
    };
    let predefined = match (
        Case::new(&source, Layout::MacrosKept).or_else(|_| Case::new(&source, Layout::Tree))?,
        &problem,
    ) {
        (unexpanded, Some(problem)) => Predefined::found(&unexpanded, problem)?,
        (unexpanded, None) => Predefined::suspected(&unexpanded),
    };
    let case = match predefined.0.first() {
        Some(name) if case.layout == Layout::Expanded => {
            expanded_by_compiler(&case, problem.as_ref(), name)?
        }
        _ => case,
    };
    privacy.predefined = Some(predefined);
    if !privacy.has_failure && !privacy.keep_constants {
        progress.note("numbers and tables are replaced, so it computes something else; --constants=no keeps them");
    }
    let (whole, case) = match extent {
        Extent::Whole => (case.clone(), case),
        Extent::Used => (case.clone(), used_part(&case, problem.as_ref(), progress)?),
    };
    Saved::open(out, &source, stated, options, SavedJob::Anonymise)?.keep(&case)?;
    // The layout of a whole shader is the owner's to read, but IR has comments to lose.
    let tidy = Some(case.formatted()).filter(|_| !case.format.is_source());
    let start = match (tidy, &problem) {
        (Some(tidy), Some(problem)) if !problem.confirms(&tidy)? => case.clone(),
        (tidy, _) => tidy.unwrap_or_else(|| case.clone()),
    };
    let handover = Handover::prepare(&start, problem.as_ref(), &privacy, progress)?;
    let (hidden, published) = handover.publish(&privacy, &Extras::default(), out)?;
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

/// The case as the compiler expands it, since it tests the macro `name`, whose value we do not know.
fn expanded_by_compiler(case: &Case, problem: Option<&Problem>, name: &str) -> Result<Case> {
    let cause = format!("an #if tests `{name}`, so the code depends on the compiler");
    let Some(problem) = problem else {
        match case.command.compiler().is_embedded() {
            true => bail!("{cause}; give its command after `--`, with --no-run if it is not here"),
            false => bail!("{cause}; let it run, or give the macro's value with -D"),
        }
    };
    if let Some(mut expanded) = problem.expanded_by_compiler(&case.source)? {
        expanded.command.stages.truncate(case.command.stages.len());
        if problem.confirms(&expanded)? {
            return Ok(expanded);
        }
    }
    bail!("{cause}, which defines it but does not print its expansion; give its value with -D")
}

fn used_part(case: &Case, problem: Option<&Problem>, progress: &Progress) -> Result<Case> {
    const WAYS_OUT: &str = "use `reduce`, or share all the code with --used-only=no";
    ensure!(
        case.layout == Layout::Expanded,
        "the command behaves differently once its macros are expanded; {WAYS_OUT}"
    );
    let names: Vec<String> = case.command.values(Role::Entry).map(str::to_owned).collect();
    let profile = case.command.profile().unwrap_or_default();
    let unused = |entries: Entries<'_>| case.language().unused_declarations(case.text(), entries);
    // A flag such as `-conformance` may be all that uses a type.
    let types = case.command.args_for(Purpose::NamesTypes);
    let types = types.flat_map(|arg| arg.value().split(|c: char| !c.is_alphanumeric() && c != '_'));
    let types: Vec<String> = types.map(str::to_owned).collect();
    let from = |functions: &[String]| unused(Entries::Named(&[functions, &types].concat()));
    let found = if profile.starts_with("lib_") {
        let exports = case.command.args_for(Purpose::Exports);
        let listed = exports.flat_map(|arg| arg.value().split([';', ',', '=']));
        unused(Entries::Library(&listed.map(str::to_owned).collect::<Vec<_>>()))
    } else if names.is_empty() || profile.starts_with("rootsig_") {
        from(&["main".to_owned()]).or_else(|| unused(Entries::Library(&[])))
    } else {
        let missing = || format!("there is no function `{}` to start from", names.join("` or `"));
        Some(from(&names).with_context(missing)?)
    };
    let patches = found.unwrap_or_else(|| {
        progress.note("no entry point is named, so all that the file's own functions use is kept");
        let is_own = |at| case.place(at).is_some_and(|(path, _)| path == case.source.files[0].path);
        let of_headers = || unused(Entries::Within(&|_| true));
        unused(Entries::Within(&is_own)).or_else(of_headers).unwrap_or_default()
    });
    let used = case.with(case.document.apply(&patches));
    ensure!(
        problem.map_or(Ok(true), |problem| problem.confirms(&used))?,
        "the command behaves differently without the code that the entry point does not reach; \
         {WAYS_OUT}"
    );
    Ok(used)
}
