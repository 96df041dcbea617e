//! Turns a failing case into `share/`, which is safe to post, and `private/`, which explains it.

mod branches;
mod clearance;
mod command;
mod findings;
mod flags;
mod folder;
mod inspect;
mod others;
mod owner;
mod quote;
mod regression;
mod rename;
mod report;
mod scrub;
mod tools;

use anyhow::Result;
use oracles::context;
use reducers::anonymise::{Kept, Renamed};
use reducers::audit::{Concern, Survivor};
use serde::Serialize;

pub(crate) use self::branches::Predefined;
use self::clearance::Reading;
pub(crate) use self::clearance::{Clearance, Posting};
pub(crate) use self::findings::{Finding, SearchExtent};
use self::folder::Folder;
use self::inspect::Inspector;
use self::regression::{NoTest, RegressionTest};
pub(crate) use self::tools::Versions;
use crate::case::{Case, Layout, OtherCompiler};
use crate::output::OutputDir;
use crate::problem::Problem;

/// Stands in a log for a private word.
const MASK: &str = "<private>";
/// The warning for code that was hidden but not reduced.
const WHOLE: &str = "The code is whole, so its algorithm can still be read.";

#[derive(Clone, Default)]
pub(crate) struct Privacy {
    pub keep_names: bool,
    pub has_failure: bool,
    /// Replace constants only as far as a failure checks that, and share those that remain.
    pub keep_constants: bool,
    /// For a file that stays whole, and so must take the same branches: its compiler's macros.
    pub predefined: Option<Predefined>,
    /// Rename what nothing declares, even with no compiler to check the result.
    pub rename_undeclared: bool,
    pub deny: Vec<String>,
    pub allow: Vec<String>,
    /// Whether the compilers' commits are those of a public repository.
    pub allow_commits: bool,
    /// What a bisection found, as a sentence for the report.
    pub origin: Option<String>,
    /// How far the search went. `None` if the file is meant to stay whole.
    pub search: Option<SearchExtent>,
}

impl Privacy {
    /// Whether the user lets a survivor be shared. A denied word needs an `--allow` of its own.
    fn waives(&self, survivor: &Survivor) -> bool {
        self.keep_names && survivor.concern != Concern::Denied
            || self.keep_constants && matches!(survivor.concern, Concern::Number | Concern::Table)
            || self.allow.contains(&survivor.word)
    }
}

#[derive(Default, Serialize)]
pub(crate) struct Published {
    pub verdict: Clearance,
    /// False if something private survived, so that `share/` was not written.
    pub shared: bool,
    pub anonymised: bool,
    /// The input's language, if nothing was shared because we cannot anonymise it.
    pub unknown_language: Option<&'static str>,
    /// What to say before all else: that much of the original code remains.
    pub warning: Option<String>,
    /// What the owner should know before trusting the result.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub caveats: Vec<String>,
    /// The symptom's own keys.
    #[serde(flatten)]
    pub figures: serde_json::Map<String, serde_json::Value>,
    pub survivors: Vec<Finding>,
    /// The longest run of tokens that the result has in common with the original.
    pub longest_shared_run: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub no_test: Option<NoTest>,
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
    /// The command and the text as they were audited. Anything added later is audited anew.
    audited: String,
    warning: Option<String>,
    /// What the owner must read of the text, if it is shared beside another reproducer.
    readings: Vec<Reading>,
    regression: Option<RegressionTest>,
}

/// What a reduction adds to the reproducer and its report.
#[derive(Default)]
pub(crate) struct Extras<'a> {
    /// A sentence on what the failure needs.
    pub trigger: Option<&'a str>,
    /// A second reproducer to put beside the first.
    pub ir: Option<&'a Test>,
    /// Compilers to run on the result, for a table in the report.
    pub also: &'a [OtherCompiler],
    /// Whether validity was kept, without which there is no telling what a mended compiler does.
    pub has_regression_test: bool,
}

/// A case whose secrets are hidden, as far as its failure allows.
pub(crate) struct Hidden {
    pub case: Case,
    /// The new names. Their offsets are into the text before it was hidden.
    names: Vec<Renamed>,
    kept: Vec<Kept>,
    /// The arguments that were dropped or replaced.
    arguments: Vec<String>,
    inspector: Inspector,
}

pub(crate) fn hide(case: &Case, problem: Option<&Problem>, privacy: &Privacy) -> Result<Hidden> {
    let mut inspector = Inspector::new(case, privacy);
    let (mut case, names, kept) = rename::hide(case, problem, privacy)?;
    // The code is audited in the end, so a command or a log may repeat its words.
    inspector.accept(case.text());
    inspector.learn_result(&case);
    let predefined = privacy.predefined.as_ref().filter(|_| case.layout != Layout::Expanded);
    let branches = predefined.map(|macros| macros.branches(&case));
    let holds = |case: &Case| {
        let runs_alike = |problem: &Problem| {
            Ok(problem.confirms(case)?
                && predefined.map_or(Ok(true), |macros| macros.hold_for(case, problem))?)
        };
        let has_same_branches = predefined.map(|macros| macros.branches(case)) == branches;
        problem.filter(|_| has_same_branches).map_or(Ok(has_same_branches), runs_alike)
    };
    let arguments = (!privacy.keep_names).then(|| command::hide(&mut case, &inspector, &holds));
    let arguments = arguments.transpose()?.unwrap_or_default();
    Ok(Hidden { case, names, kept, arguments, inspector })
}

/// Writes both folders. `case` is the one that was hidden.
pub(crate) fn publish(
    case: &Case,
    hidden: Hidden,
    problem: Option<&Problem>,
    versions: &Versions,
    privacy: &Privacy,
    extras: &Extras<'_>,
    out: &OutputDir,
) -> Result<Published> {
    let Hidden { case: result, names, kept, arguments, mut inspector } = hidden;
    let mut shown = command::with_public_programs(&result.command, &inspector);
    if problem.is_some_and(|problem| problem.goal().script().is_some()) {
        shown.stages[0].program = command::TEST_SCRIPT.into();
    }
    let warning = |search: SearchExtent| search.warning(result.tokens());
    let ir = extras.ir;
    let mut test = Test {
        regression: None,
        readings: Vec::new(),
        name: result.name().to_owned(),
        syntax: result.format.syntax(),
        command: shown.to_string(),
        text: result.listing(),

        audited: format!("{shown}\n{}", result.text()),
        warning: privacy.search.and_then(warning).or_else(|| ir?.warning.clone()),
    };

    let mut folder = Folder::default();
    folder.code(&result)?;
    let usage = "# Run this in its own folder. COMPILER chooses the compiler.";
    let failing = problem.filter(|_| privacy.has_failure);
    let (evidence, tools) = context().join(
        || failing.map(|it| it.symptom().show(it, &result)).transpose(),
        || {
            failing
                .filter(|it| it.goal().script().is_none())
                .map(|it| tools::find(&result, it, versions))
                .transpose()
        },
    );
    let (evidence, tools) = (evidence?, tools?);
    let replay = evidence.as_ref().and_then(|evidence| evidence.replay.as_ref());
    let settings = evidence.iter().flat_map(|evidence| &evidence.settings);
    let of_settings: Vec<Survivor> = settings.flat_map(|word| inspector.in_word(word)).collect();
    replay.iter().for_each(|line| inspector.accept_numbers(line));
    let script = match replay {
        Some(run) => format!(
            "{} || exit\nif command -v shaderbug >/dev/null; then {run}; fi",
            shown.shell_script()
        ),
        None => shown.shell_script(),
    };
    let script = format!("#!/bin/sh\n{usage}\n{script}\n");
    folder.script("repro.sh", script.clone());
    evidence.iter().flat_map(|it| &it.attachments).for_each(|it| folder.attachment(it));
    folder.text("repro.cmd", shown.batch_script());

    if let Some(ir) = ir {
        folder.earlier_result(ir);
    }
    let mut no_test = None;
    if let Some((problem, evidence)) = failing.zip(evidence.as_ref()) {
        let subject = report::Subject {
            case: &result,
            test: &test,
            problem,
            evidence,
            tools: tools.as_ref(),
        };
        let report = report::write(&subject, extras, privacy, &mut inspector)?;
        out.publish("private/log.txt", evidence.run.as_ref().map_or("", |run| &run.log))?;
        folder.text("report.md", report.markdown);
        (test.regression, no_test) = (report.regression, report.no_test);
        // The test of narrowed IR has the same name as the test of the IR it came from, and is the better one.
        let lower = ir.and_then(|ir| ir.regression.as_ref());
        let own =
            test.regression.as_ref().filter(|own| lower.is_none_or(|lower| lower.name != own.name));
        for RegressionTest { name, text } in own.into_iter().chain(lower) {
            folder.text(name, text.clone());
        }
    }
    let masked = inspector.close_quotes();
    let unfinished = privacy.search.and_then(|search| search.finding(result.tokens(), privacy));
    let judge = |survivors| {
        let findings = findings::of([survivors, of_settings].concat(), &kept, privacy);
        findings.into_iter().chain(unfinished).collect()
    };
    let survivors = folder.deliver(&shown, &mut inspector, judge, out)?;

    let longest_run = findings::longest_run(&result);
    owner::write(case, &names, out)?;
    let audit = findings::describe(&survivors, &arguments, &longest_run, privacy);
    out.publish("private/audit.txt", audit)?;
    let (caveats, figures) = evidence.map(|it| (it.caveats, it.figures)).unwrap_or_default();
    let warning = test.warning.clone().or(privacy.search.is_none().then(|| WHOLE.into()));
    test.readings =
        clearance::readings(&result.texts(), &script, warning.as_deref(), &survivors, privacy);
    let of_ir = ir.iter().flat_map(|ir| ir.readings.iter().filter(|it| it.file == ir.name));
    let readings = test.readings.iter().chain(of_ir);
    let verdict = match survivors.iter().any(|finding| finding.blocks) {
        true => Clearance::blocked(&out.shown("share"), &survivors),
        false => Clearance::of_written(&out.shown("share"), readings.cloned().collect(), masked),
    };
    Ok(Published {
        shared: verdict.status != Posting::Withheld,
        verdict,
        anonymised: !privacy.keep_names,
        unknown_language: None,
        warning,
        caveats,
        figures,
        survivors,
        longest_shared_run: longest_run.0,
        no_test,
        test,
    })
}

/// With no list of a language's words, nothing can tell them from the author's.
pub(crate) fn withhold(language: &'static str, out: &OutputDir) -> Result<Published> {
    Folder::clear(out)?;
    let verdict = Clearance::withheld(&format!(
        "{language} is not a language that shaderbug knows, so the result is NOT anonymised and \
         nothing was written to {}.\nThe reduced file is in private/. To share it with its \
         names, run again with --keep-names.",
        out.shown("share").display()
    ));
    Ok(Published { verdict, unknown_language: Some(language), ..Published::default() })
}
