//! Turns a failing case into `share/`, which is safe to post, and `private/`, which explains it.

mod command;
mod findings;
mod flags;
mod folder;
mod inspect;
mod others;
mod owner;
mod regression;
mod rename;
mod report;
mod scrub;
mod tools;
mod wrong;

use anyhow::Result;
use oracles::Oracle;
use reducers::audit::{Concern, Survivor};
use serde::Serialize;

pub(crate) use self::findings::Finding;
use self::folder::Folder;
use self::inspect::Inspector;
pub(crate) use self::others::Comparison;
use self::regression::RegressionTest;
use self::wrong::Exhibit;
use crate::case::Case;
use crate::output::OutputDir;
use crate::progress::Progress;

/// Stands in a log for a private word.
const MASK: &str = "<private>";

#[derive(Clone, Default)]
pub(crate) struct Privacy {
    pub keep_names: bool,
    /// Whether there is a failure, which is what lets constants be replaced safely.
    pub has_failure: bool,
    /// Replace constants even so.
    pub constants: bool,
    /// Rename what nothing declares, even with no compiler to check the result.
    pub rename_undeclared: bool,
    pub deny: Vec<String>,
    pub allow: Vec<String>,
    /// What a bisection found, as a sentence for the report.
    pub origin: Option<String>,
    /// `None` if the file is meant to stay whole.
    pub search: Option<Search>,
}

/// The reduction that made a case.
#[derive(Clone, Copy)]
pub(crate) struct Search {
    pub tokens_before: usize,
    /// False if a limit ended it.
    pub is_finished: bool,
}

impl Privacy {
    /// Whether the user lets it be shared. A denied word needs an `--allow` of its own.
    fn waives(&self, survivor: &Survivor) -> bool {
        self.keep_names && survivor.concern != Concern::Denied
            || self.allow.contains(&survivor.word)
    }
}

#[derive(Default, Serialize)]
pub(crate) struct Published {
    /// False if something private survived, so that `share/` was not written.
    pub shared: bool,
    pub anonymised: bool,
    /// The input's language, if nothing was shared because we cannot anonymise it.
    pub unknown_language: Option<&'static str>,
    /// What to say before all else: that much of the original code remains.
    pub warning: Option<String>,
    /// For a wrong result: what is undefined in it, or could not be checked.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub caveats: Vec<String>,
    /// With `--execute`: how many groups of threads run, along each axis.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub groups: Option<[u32; 3]>,
    pub survivors: Vec<Finding>,
    /// The longest run of tokens that the result has in common with the original.
    pub longest_shared_run: usize,
    /// The command and the code, as they are shared.
    #[serde(skip)]
    pub test: Test,
}

/// A reproducer that has passed the audit.
#[derive(Clone, Default)]
pub(crate) struct Test {
    pub name: String,
    pub syntax: &'static str,
    pub command: String,
    pub text: String,
    /// The command that runs its output, for `--execute`.
    run: Option<String>,
    /// The command and the text as they were audited. Anything added later is audited anew.
    audited: String,
    warning: Option<String>,
    regression: Option<RegressionTest>,
}

/// What a reduction adds to the reproducer and its report.
#[derive(Default)]
pub(crate) struct Extras<'a> {
    /// A second reproducer to put beside the first.
    pub ir: Option<&'a Test>,
    pub comparison: Option<Comparison<'a>>,
    /// Whether validity was kept, without which there is no telling what a mended compiler does.
    pub has_regression_test: bool,
}

/// Returns the case as it is shared.
pub(crate) fn publish(
    case: &Case,
    oracle: Option<&Oracle>,
    privacy: &Privacy,
    extras: &Extras<'_>,
    out: &OutputDir,
    progress: &Progress,
) -> Result<(Case, Published)> {
    if let Some(language) = case.format.unknown_language().filter(|_| !privacy.keep_names) {
        return Ok((case.clone(), withhold(language, out)?));
    }
    progress.status("anonymising");
    let mut inspector = Inspector::new(case, privacy);
    let hidden = rename::hide(case, oracle, privacy)?;
    let mut result = hidden.case;
    // The code is audited in the end, so a command or a log may repeat its words.
    inspector.accept(result.text());
    let holds = |case: &Case| oracle.map_or(Ok(true), |oracle| case.confirm(oracle));
    let hidden_arguments = match privacy.keep_names {
        true => Vec::new(),
        false => command::hide(&mut result, &inspector, &holds)?,
    };
    let mut shown = command::with_public_programs(&result.command, &inspector);
    if oracle.is_some_and(|oracle| oracle.goal().script().is_some()) {
        shown.stages[0].program = command::TEST_SCRIPT.into();
    }
    let warning = |search| findings::unreduced_warning(search, result.tokens());
    let ir = extras.ir;
    let mut test = Test {
        regression: None,
        name: result.name().to_owned(),
        syntax: result.format.syntax(),
        command: shown.to_string(),
        text: result.listing(),
        run: None,
        audited: format!("{shown}\n{}", result.text()),
        warning: privacy.search.and_then(warning).or_else(|| ir?.warning.clone()),
    };

    let mut folder = Folder::default();
    folder.code(&result)?;
    let usage = "# Run this in its own folder. COMPILER chooses the compiler.";
    let exhibit = oracle.map_or(Ok(None), |oracle| Exhibit::of(&result, oracle))?;
    let frozen = oracle.and_then(|oracle| oracle.criteria().execution.as_ref()?.choices().first());
    let inputs = exhibit.as_ref().map(|it| &it.wrong.inputs).or(frozen);
    let run = inputs.and_then(|inputs| wrong::run_line(&shown, inputs, exhibit.as_ref()));
    run.iter().for_each(|line| inspector.accept_numbers(line));
    let script = match &run {
        Some(run) => format!(
            "{} || exit\nif command -v shaderbug >/dev/null; then {run}; fi",
            shown.shell_script()
        ),
        None => shown.shell_script(),
    };
    folder.script("repro.sh", format!("#!/bin/sh\n{usage}\n{script}\n"));
    exhibit.iter().try_for_each(|exhibit| exhibit.add_files(&mut folder))?;
    folder.text("repro.cmd", shown.batch_script());
    test.run = run;
    if let Some(ir) = ir {
        folder.earlier_result(ir);
    }
    if let Some(oracle) = oracle.filter(|_| privacy.has_failure) {
        let report = report::write(
            &result,
            &test,
            extras,
            exhibit.as_ref(),
            oracle,
            privacy,
            &mut inspector,
        )?;
        out.write("private/log.txt", report.raw_log)?;
        folder.text("report.md", report.markdown);
        test.regression = report.regression;
        // That of narrowed IR has the same name as that of the IR it came from, and is the better one.
        let lower = ir.and_then(|ir| ir.regression.as_ref());
        let own =
            test.regression.as_ref().filter(|own| lower.is_none_or(|lower| lower.name != own.name));
        for RegressionTest { name, text } in own.into_iter().chain(lower) {
            folder.text(name, text.clone());
        }
    }
    let judge = |survivors| findings::of(survivors, &hidden.kept, privacy);
    let survivors = folder.deliver(&shown, &mut inspector, judge, out)?;

    let longest_run = findings::longest_run(&result);
    owner::write(case, &hidden.names, out)?;
    let audit = findings::describe(&survivors, &hidden_arguments, &longest_run, privacy);
    out.write("private/audit.txt", audit)?;
    let published = Published {
        shared: !survivors.iter().any(|finding| finding.blocks),
        anonymised: !privacy.keep_names,
        unknown_language: None,
        warning: test.warning.clone(),
        caveats: exhibit.iter().flat_map(|it| it.wrong.caveats()).collect(),
        groups: inputs.map(|inputs| inputs.groups),
        survivors,
        longest_shared_run: longest_run.0,
        test,
    };
    Ok((result, published))
}

/// With no list of a language's words, nothing can tell them from the author's.
fn withhold(language: &'static str, out: &OutputDir) -> Result<Published> {
    Folder::clear(out)?;
    Ok(Published { unknown_language: Some(language), ..Published::default() })
}
