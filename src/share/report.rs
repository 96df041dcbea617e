//! Writes the bug report, from a run of the anonymised case.

use anyhow::Result;
use oracles::signature::{self, Kind};
use oracles::{Goal, Oracle};

use super::inspect::Inspector;
use super::regression::{self, RegressionTest};
use super::tools::{self, Tools};
use super::wrong::Exhibit;
use super::{Extras, Privacy, Test, command, others};
use crate::case::Case;
use crate::{interrupt, markdown};

const LOG_LINES: usize = 12;
const LOG_WIDTH: usize = 300;

pub(super) struct Report {
    pub markdown: String,
    /// Not scrubbed.
    pub raw_log: String,
    pub regression: Option<RegressionTest>,
}

pub(super) fn write(
    case: &Case,
    test: &Test,
    extras: &Extras<'_>,
    exhibit: Option<&Exhibit>,
    oracle: &Oracle,
    privacy: &Privacy,
    inspector: &mut Inspector,
) -> Result<Report> {
    let find_tools = || {
        let tools = tools::find(case, oracle)?;
        let answers = tools.embedded.is_none().then(|| others::ask_versions(&tools.pipeline));
        anyhow::Ok((tools, answers.unwrap_or_default()))
    };
    let (tried, tools) = oracle.join(
        || case.try_with(case.text(), |it| oracle.symbolised(it, interrupt::flag())),
        || oracle.goal().script().is_none().then(find_tools),
    );
    let tried = tried?.filter(|tried| tried.verdict.reproduces());
    let (seen, run) = tried.map(|tried| (tried.failure, tried.run)).unzip();
    let seen = seen.flatten();
    let failure = seen.as_ref().unwrap_or(oracle.signature());
    let goal = oracle.goal();
    let (tools, answers) = tools.transpose()?.unzip();
    let mut command_line = test.command.clone();
    let mut versions = Vec::new();
    let mut title = exhibit.map_or(failure.title(), |it| it.title(case, inspector));
    match &tools {
        Some(Tools { pipeline, embedded: Some((project, built_in)) }) => {
            command_line = command::masked(pipeline, inspector);
            versions.extend(built_in.iter().map(|line| inspector.clean_revision(line)));
            versions.push("(built with assertions)".into());
            title = format!("{project}: {title}");
        }
        Some(Tools { pipeline, .. }) => {
            let known =
                others::name_versions(pipeline, answers.unwrap_or_default(), inspector).into_iter();
            versions
                .extend(known.filter_map(|(name, version)| Some(format!("{name}: {}", version?))));
        }
        None => {}
    }
    let acceptance = others::acceptance(case, inspector)?;
    let comparison = extras
        .comparison
        .as_ref()
        .map(|comparison| others::table(case, comparison, oracle, inspector));
    let comparison = comparison.transpose()?;
    let regression = tools.zip(run.as_ref()).filter(|_| extras.has_regression_test);
    let regression = regression.and_then(|(tools, run)| match exhibit {
        Some(exhibit) => exhibit.test(case, oracle, inspector),
        // Compiling alone does not show what the device or its validator has found.
        None if run.stage >= case.command.stages.len() => None,
        None => regression::write(case, &tools.pipeline, goal, run, inspector),
    });
    let results = exhibit.map(|exhibit| exhibit.markdown(inspector)).transpose()?;
    let execution = oracle.criteria().execution.as_ref().filter(|_| exhibit.is_none());
    let device = execution.map(|it| it.devices()[0].describe(interrupt::flag())).transpose()?;
    versions.extend(device.map(|device| format!("device: {}", inspector.clean(&device.name))));
    command_line.extend(test.run.iter().flat_map(|run| ["\n", run]));
    let origin = privacy.origin.as_ref().map(|line| inspector.clean_revision(line));

    let clean = |text: &str| inspector.clean(text);
    let mut report =
        test.warning.iter().map(|warning| format!("> **{warning}**\n\n")).collect::<String>();
    report += &format!("# {}\n", markdown::prose(&clean(&title)));
    let mut section = |title: &str, body: String| report += &format!("\n## {title}\n\n{body}");

    if !versions.is_empty() {
        section("Compiler", markdown::block("text", &versions.join("\n")));
    }
    section("Command", markdown::block("sh", &command_line));
    for (name, text) in case.texts() {
        section(&markdown::text(&name), markdown::block(test.syntax, &text));
    }
    if let Some(acceptance) = acceptance {
        section("Validity", acceptance);
    }
    if let Some(ir) = extras.ir {
        section(&markdown::text(&ir.name), markdown::block(ir.syntax, &ir.text));
    }
    let mut statement = String::new();
    for (label, patterns) in goal.patterns() {
        patterns.iter().for_each(|pattern| statement += &format!("{label}: {}\n", clean(pattern)));
    }
    if let Some(reference) = &oracle.criteria().reference {
        let mut reference = reference.for_input_of(&case.command);
        reference.set_entry(case.command.entry().unwrap_or("main"));
        reference.rename_outputs("out");
        let label = if exhibit.is_some() {
            "This gives the expected values"
        } else {
            "This does not show it"
        };
        statement += &format!("{label}: {}\n", command::masked(&reference, inspector));
    }
    if let Some(rate) = oracle.flaky_rate() {
        statement += &format!("It fails on about {}.\n", share_of_runs(rate));
    }
    if !statement.is_empty() {
        section("What is wrong", markdown::block("text", &statement));
    }
    if let Some(results) = results {
        section("Results", results);
    }
    // A script's output is about the user's own set-up, and no audit knows its words.
    if let Some(run) = run.as_ref().filter(|run| {
        goal.script().is_none()
            && exhibit.is_none()
            && (failure.kind != Kind::Expected || !run.log.is_empty())
    }) {
        let mut lines = essence(&run.log, &failure.message);
        lines.push(match &failure.site {
            Some(site) => format!("({site})"),
            None => format!("({})", run.ending),
        });
        if !matches!(goal, Goal::WrongOutput { .. }) {
            section("Output", markdown::block("text", &clean(&lines.join("\n"))));
        }
        let stack = run.stack();
        if !stack.is_empty() {
            section("Stack", markdown::block("text", &clean(&stack.join("\n"))));
        }
    }
    if let Some(table) = comparison {
        section("Other compilers", table);
    }
    if let Some(origin) = origin {
        section("Bisection", format!("{}\n", markdown::text(&origin)));
    }
    Ok(Report { markdown: report, regression, raw_log: run.map(|run| run.log).unwrap_or_default() })
}

/// Such as `1 run in 3`.
fn share_of_runs(rate: f64) -> String {
    match (1.0 / (1.0 - rate)).round() {
        runs if runs >= 3.0 => format!("{} runs in {runs}", runs - 1.0),
        _ => format!("1 run in {:.0}", 1.0 / rate),
    }
}

/// The lines from the failure's cause up to its stack, without the boilerplate.
fn essence(log: &str, message: &str) -> Vec<String> {
    let log = signature::plain(log);
    let headline = signature::headline(&log);
    let lines: Vec<&str> = log.lines().filter(|line| !line.trim().is_empty()).collect();
    let is_start =
        |line: &&str| Some(line.trim()) == headline.as_deref() || line.starts_with("PLEASE submit");
    let start = lines.iter().position(is_start).unwrap_or(lines.len().saturating_sub(LOG_LINES));
    // A validator or a verifier gives its reason on the lines before its verdict.
    let is_reason = |at: &usize| message.starts_with(&signature::mask(lines[*at].trim()));
    let start = (start.saturating_sub(LOG_LINES / 2)..start).find(is_reason).unwrap_or(start);
    let is_noise = |line: &&&str| {
        line.starts_with("PLEASE submit")
            || line.contains("Program arguments:")
            || **line == "Stack dump:"
    };
    let is_stack = |line: &&&str| line.starts_with("Stack dump without") || line.contains("#0 0x");
    let kept =
        lines[start..].iter().take_while(|line| !is_stack(line)).filter(|line| !is_noise(line));
    kept.take(LOG_LINES).map(|line| line.chars().take(LOG_WIDTH).collect()).collect()
}
