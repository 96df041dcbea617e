//! For `--execute`: finds the inputs that show the failure and freezes them, and later trades them
//! for plainer ones, on which more of the shader can go.

use std::sync::{Arc, LazyLock};

use anyhow::{Result, bail};
use execution::{Buffers, Fill, Inputs};
use oracles::command::Command;
use oracles::compiler::recognise;
use oracles::execute::{Execution, WrongResult};
use oracles::signature::Kind;
use oracles::{
    Candidate, Criteria, Detail, Error, Judge, Oracle, RunOptions, Runner, Tried, Verdict,
};
use reducers::edit::Patch;
use reducers::search::Stop;
use regex::Regex;

use super::Options;
use super::saved::Saved;
use super::shrink::Shrunk;
use crate::case::{Case, Layout, Source, translated};
use crate::execute::{Ambiguous, wrong_result};
use crate::interrupt;
use crate::progress::Progress;

/// How often the inputs are made plainer, with a search after each time.
const ROUNDS: usize = 2;
const NO_MISCOMPILE: &str = "no miscompile can be shown";

/// The user's criteria, held to the inputs on which the original fails.
pub(super) fn freeze(
    source: &Arc<Source>,
    options: &Options,
    progress: &Progress,
) -> Result<Criteria> {
    let Some(execution) = &options.criteria.execution else { return Ok(options.criteria.clone()) };
    progress.status("looking for inputs that show a difference");
    let (execution, runner) = (execution.for_one_job(), Runner::new(options.settings)?);
    let with = |execution| Criteria { execution, ..options.criteria.clone() };
    let test = |execution: &Execution| {
        let judge = Judge::of_any_failure(with(Some(execution.clone())));
        judge.test(
            &runner,
            &Candidate::original(&source.command),
            &RunOptions::new(Detail::Stack),
            interrupt::flag(),
        )
    };
    let tried = test(&execution)?;
    if let Some(wrong) = &tried.wrong_result {
        wrong.caveats().iter().for_each(|caveat| progress.note(caveat));
        let case =
            Case::new(source, Layout::Expanded).or_else(|_| Case::new(source, Layout::Tree))?;
        return Ok(with(Some(hold(&execution, wrong, &case, options)?)));
    }
    if !tried.verdict.reproduces() {
        return Err(refusal(tried, &options.criteria));
    }
    if tried.run.stage < source.command.stages.len() {
        progress.note("the compiler fails before there is anything to run");
        return Ok(with(None));
    }
    let (given, generated) =
        (execution.given(), Inputs { given: Buffers::new(), ..execution.given().clone() });
    for inputs in [&generated, given]
        .into_iter()
        .flat_map(|it| Fill::VARIED.map(|fill| Inputs { fill, ..it.clone() }))
    {
        let frozen = execution.on(vec![inputs]);
        if test(&frozen)?
            .failure
            .zip(tried.failure.as_ref())
            .is_some_and(|(now, then)| now.same_in_build(then))
        {
            return Ok(with(Some(frozen)));
        }
    }
    Ok(with(Some(execution)))
}

fn refusal(tried: Tried, criteria: &Criteria) -> anyhow::Error {
    let (fills, output) = (Fill::VARIED.len(), tried.run.excerpt());
    let has_two_sides = criteria.reference.is_some()
        || criteria.execution.as_ref().is_some_and(Execution::has_two_devices);
    match (tried.verdict, tried.shortfall.unwrap_or_default()) {
        (Verdict::Absent, _) if has_two_sides => anyhow::anyhow!(
            "the two sides compute the same with each of {fills} fills. Give the inputs that show \
             the difference with --buffer and --groups, or a smaller --tolerance"
        ),
        (Verdict::Absent, _) => anyhow::anyhow!(
            "the module runs with each of {fills} fills. To compare its results, give --reference or --reference-device"
        ),
        (_, reason) if reason.contains("--reference") => {
            Error::GoalNotMet { reason, output }.into()
        }
        (Verdict::Rejected, _) => Error::OrdinaryError { output }.into(),
        (_, reason) => anyhow::anyhow!("{NO_MISCOMPILE}: {reason}"),
    }
}

/// A reduction can drift to a bug of the reference, so other compilers vote: that of `--valid-with`,
/// and the embedded one.
fn hold(
    execution: &Execution,
    wrong: &WrongResult,
    case: &Case,
    options: &Options,
) -> Result<Execution> {
    let mut witnesses: Vec<Command> =
        options.valid_with.iter().map(|it| it.command(case)).collect::<Result<_>>()?;
    let embedded = recognise("shaderbug", &["compile".into()]);
    // glslang would only vote with itself.
    let is_related = |command: &Command| {
        command.compiler().is_embedded() || command.compiler().reads_stage_from_name
    };
    let is_independent = !options.criteria.reference.iter().chain([&case.command]).any(is_related);
    if cfg!(feature = "embedded") && is_independent && case.layout == Layout::Expanded {
        let sides = [&case.source.command].into_iter().chain(&options.criteria.reference);
        if let Some(flags) =
            sides.into_iter().find_map(|side| translated(embedded, &case.command, side))
        {
            let rest = [case.name(), "-Od", "-Fo", "out.spv"].map(String::from);
            witnesses.push(Command::embedded(&[&flags[..], &rest].concat(), &case.command.folder)?);
        }
    }
    let candidate = Candidate { command: &case.command, files: &case.files(case.text())? };
    Ok(execution.holding(wrong, &candidate, &witnesses, interrupt::flag())?)
}

/// Inputs that are plainer than the user's, the plainest first: one group, none of the user's
/// buffers, and one value everywhere.
fn plain_choices(given: &Inputs) -> Vec<Inputs> {
    let (uniform, none) = (Fill::PLAIN.map(Fill::Uniform), Buffers::new());
    let mut choices = Vec::new();
    for (groups, buffers) in [
        ([1; 3], &none),
        (given.groups, &none),
        ([1; 3], &given.given),
        (given.groups, &given.given),
    ] {
        for fill in uniform.into_iter().chain(Fill::VARIED) {
            let inputs = Inputs { groups, fill, given: buffers.clone() };
            if !choices.contains(&inputs) {
                choices.push(inputs);
            }
        }
    }
    choices
}

fn with_one_thread(case: &Case) -> Option<Case> {
    static SIZE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)numthreads\s*\(([^()]*)\)").expect("the pattern is well formed")
    });
    let sizes = SIZE.captures_iter(case.text()).filter_map(|found| found.get(1));
    let larger = sizes.filter(|size| size.as_str().split(',').any(|it| it.trim() != "1"));
    let patches: Vec<Patch> = larger.map(|size| Patch::replace(size.range(), "1, 1, 1")).collect();
    (!patches.is_empty()).then(|| case.with(case.document.apply(&patches)))
}

/// With 0 for each literal index, so that the buffers need one element. A length follows two words.
fn with_first_elements(case: &Case) -> Option<Case> {
    static INDEX: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"([\w>]\s+)?\w+\[([1-9]\d*)\]").expect("the pattern is well formed")
    });
    let found = INDEX.captures_iter(case.text()).filter(|found| found.get(1).is_none());
    let patches: Vec<Patch> =
        found.filter_map(|found| Some(Patch::replace(found.get(2)?.range(), "0"))).collect();
    (!patches.is_empty()).then(|| case.with(case.document.apply(&patches)))
}

/// Puts the oracle on the plainest inputs with which one of the forms gives a wrong result, and
/// gives the first such form. `None` if that is the last, on the inputs that it has had.
fn simplify(forms: &[Case], oracle: &mut Arc<Oracle>, options: &Options) -> Result<Option<Case>> {
    let criteria = oracle.criteria().clone();
    let Some(execution) = criteria.execution.as_ref().filter(|_| is_wrong_result(oracle)) else {
        return Ok(None);
    };
    let plainer = execution.on(plain_choices(execution.given()));
    for (simpler, number) in forms.iter().zip(1..) {
        let Some(wrong) = wrong_result(simpler, &plainer, &criteria)? else { continue };
        if number == forms.len() && execution.choices() == [wrong.inputs.clone()] {
            break;
        }
        let held = hold(execution, &wrong, simpler, options)?;
        let Some(oracle) = Arc::get_mut(oracle) else { bail!("the search has not ended") };
        oracle.set_execution(held);
        return Ok(Some(simpler.clone()));
    }
    Ok(None)
}

fn is_wrong_result(oracle: &Oracle) -> bool {
    oracle.signature().kind == Kind::Miscompile
}

/// The case to start from, which has no code that compilers may read differently.
pub(super) fn unambiguous(original: &Case, oracle: &Oracle) -> Result<Case> {
    if !is_wrong_result(oracle) {
        return Ok(original.clone());
    }
    let settled =
        crate::execute::settle(original.clone(), oracle.criteria(), &|case| case.confirm(oracle));
    settled
        .map_err(|error| if error.is::<Ambiguous>() { error.context(NO_MISCOMPILE) } else { error })
}

/// An earlier run may have gone on to plainer inputs, which are found again.
pub(super) fn resume(saved: &Saved, oracle: &mut Arc<Oracle>, options: &Options) -> Result<()> {
    if is_wrong_result(oracle)
        && let Some(best) = saved.best()?
        && !best.confirm(oracle)?
    {
        simplify(&[best], oracle, options)?;
    }
    Ok(())
}

/// Searches, and again whenever the result allows plainer inputs.
pub(super) fn alternate(
    start: Case,
    oracle: &mut Arc<Oracle>,
    options: &Options,
    search: &dyn Fn(Case, &Arc<Oracle>) -> Result<Shrunk>,
) -> Result<Shrunk> {
    let mut shrunk = search(start, oracle)?;
    for _ in 0..ROUNDS {
        if !is_wrong_result(oracle) || shrunk.stop != Stop::NoProgress {
            break;
        }
        let alone = with_one_thread(&shrunk.case);
        let first = with_first_elements(alone.as_ref().unwrap_or(&shrunk.case));
        let forms: Vec<Case> =
            first.into_iter().chain(alone).chain([shrunk.case.clone()]).collect();
        let Some(simpler) = simplify(&forms, oracle, options)? else { break };
        let next = search(simpler, oracle)?;
        shrunk = Shrunk { stats: shrunk.stats, ..next };
    }
    Ok(shrunk)
}
