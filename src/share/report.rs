//! Writes the bug report, from a run of the anonymised case.

use std::collections::HashSet;

use anyhow::Result;
use oracles::command::{Command, Role};
use oracles::signature::{self, Kind};

use super::inspect::Inspector;
use super::regression::{self, NoTest, RegressionTest};
use super::tools::Tools;
use super::{Extras, Privacy, Test, command, others};
use crate::case::Case;
use crate::markdown;
use crate::problem::{Evidence, Goal, Passage, Problem, TestSource};

const LOG_LINES: usize = 12;
const LOG_WIDTH: usize = 500;

pub(super) struct Report {
    pub markdown: String,
    pub regression: Option<RegressionTest>,
    pub no_test: Option<NoTest>,
}

/// What a report is about.
pub(super) struct Subject<'a> {
    pub case: &'a Case,
    pub test: &'a Test,
    pub problem: &'a Problem,
    pub evidence: &'a Evidence,
    /// The tools that took part. `None` for a script.
    pub tools: Option<&'a Tools>,
}

pub(super) fn write(
    subject: &Subject<'_>,
    extras: &Extras<'_>,
    privacy: &Privacy,
    inspector: &mut Inspector,
) -> Result<Report> {
    let Subject { case, test, problem, evidence, tools } = *subject;
    let (goal, failure, run) = (problem.goal(), &evidence.failure, evidence.run.as_ref());
    evidence.derived.iter().for_each(|text| inspector.accept(text));
    inspector.witness(run.map_or("", |run| &run.log));
    let mut title = match &evidence.title {
        Some(own) => inspector.clean_own(own),
        None => inspector.clean_title(failure),
    };
    let (mut command_line, mut versions) = (test.command.clone(), Vec::new());
    match tools {
        Some(Tools { pipeline, embedded: Some((project, built_in)), .. }) => {
            command_line = command::masked(pipeline, inspector);
            built_in.iter().for_each(|line| inspector.accept(line));
            versions.extend(built_in.iter().map(|&line| line.to_owned()));
            versions.push("(built with assertions)".into());
            title = format!("{project}: {title}");
        }
        Some(Tools { pipeline, versions: answers, .. }) => {
            let known = others::name_versions(pipeline, answers.clone(), inspector).into_iter();
            versions
                .extend(known.filter_map(|(name, version)| Some(format!("{name}: {}", version?))));
        }
        None => {}
    }
    let reference = problem.criteria().reference.as_ref();
    let reference =
        reference.map(|own| shown_reference(problem.reference_for(own, &case.command), case));
    for (name, version) in reference.iter().flat_map(|it| others::versions(it, inspector)) {
        versions.extend(version.map(|version| format!("{name}, as the reference: {version}")));
    }
    let acceptance = others::acceptance(case, problem, inspector)?;
    let comparison =
        (!extras.also.is_empty()).then(|| others::table(case, extras.also, problem, inspector));
    let comparison = comparison.transpose()?;
    let mut no_test = None;
    let regression = match (&evidence.test, tools.filter(|_| extras.has_regression_test), run) {
        (TestSource::Command, Some(tools), Some(run)) => {
            let test =
                regression::write(case, &tools.pipeline, problem, run, extras.also, inspector)?;
            test.inspect_err(|why| no_test = Some(*why)).ok()
        }
        (TestSource::Written { name, code, data }, Some(_), _) => {
            inspector.accept_numbers(data);
            Some(RegressionTest { name: name.clone(), text: format!("{code}{data}") })
        }
        _ => None,
    };
    let mut results = String::new();
    for passage in &evidence.results {
        match passage {
            Passage::Own(text) => {
                inspector.accept_numbers(text);
                results += text;
            }
            Passage::Note(text) => results += &markdown::prose(&inspector.clean_own(text)),
            Passage::Device(name) => results += &markdown::prose(&inspector.clean_device(name)),
        }
    }
    versions
        .extend(evidence.device.iter().map(|it| format!("device: {}", inspector.clean_device(it))));
    command_line.extend(evidence.replay.iter().flat_map(|replay| ["\n", replay]));
    let origin = privacy.origin.as_ref().and_then(|line| inspector.clean_bisection(line));

    let mut report =
        test.warning.iter().map(|warning| format!("> **{warning}**\n\n")).collect::<String>();
    report += &format!("# {}\n", markdown::prose(&title));
    let mut section = |title: &str, body: String| report += &format!("\n## {title}\n\n{body}");

    if !versions.is_empty() {
        section("Compiler", markdown::block("text", &versions.join("\n")));
    }
    section("Command", markdown::block("sh", &command_line));
    for (name, text) in case.texts() {
        section(&markdown::text(&name), markdown::block(test.syntax, &text));
    }
    if let Some(trigger) = extras.trigger {
        section("Trigger", inspector.clean_own(trigger) + "\n");
    }
    if let Some(acceptance) = acceptance {
        section("Validity", acceptance);
    }
    if let Some(ir) = extras.ir {
        section(&markdown::text(&ir.name), markdown::block(ir.syntax, &ir.text));
    }
    let mut statement = String::new();
    for (label, patterns) in goal.patterns() {
        let cleaned = patterns.iter().map(|pattern| inspector.clean_pattern(pattern));
        statement.extend(cleaned.map(|pattern| format!("{label}: {pattern}\n")));
    }
    if let Some(reference) = reference {
        let label = evidence.reference_label;
        statement += &format!("{label}: {}\n", command::masked(&reference, inspector));
    }
    if let Some(rate) = problem.flaky_rate() {
        statement += &format!("It fails on about {}.\n", share_of_runs(rate));
    }
    if !statement.is_empty() {
        section("What is wrong", markdown::block("text", &statement));
    }
    if !results.is_empty() {
        section("Results", results);
    }
    // A script's output is about the user's own set-up, and no audit knows its words.
    if let Some(run) = run.filter(|run| {
        goal.script().is_none() && (failure.kind != Kind::Expected || !run.log.is_empty())
    }) {
        let mut lines = essence(&run.log, &failure.message);
        lines.push(match &failure.site {
            Some(site) => format!("({site})"),
            None => format!("({})", run.ending),
        });
        if !matches!(goal, Goal::WrongOutput { .. }) {
            section("Output", markdown::block("text", &inspector.clean(&lines.join("\n"))));
        }
        let stack: Vec<String> = run.stack().iter().map(|it| inspector.clean_frame(it)).collect();
        if !stack.is_empty() {
            section("Stack", markdown::block("text", &stack.join("\n")));
        }
    }
    if let Some(table) = comparison {
        section("Other compilers", table);
    }
    if let Some(origin) = origin {
        section("Bisection", format!("{}\n", markdown::text(&origin)));
    }
    Ok(Report { markdown: report, regression, no_test })
}

/// The reference's command for the case's files, without the macros that those no longer have.
fn shown_reference(mut reference: Command, case: &Case) -> Command {
    reference.set_entry(case.command.entry().unwrap_or("main"));
    reference.rename_outputs("out");
    let words: HashSet<&str> =
        case.text().split(|it: char| !it.is_alphanumeric() && it != '_').collect();
    let is_used =
        |define: &str| define.split(['=', '(']).next().is_some_and(|it| words.contains(it));
    reference.retain(|arg| arg.role != Role::Define || is_used(arg.value()));
    reference
}

/// A rate in words, such as `1 run in 3`.
fn share_of_runs(rate: f64) -> String {
    match (1.0 / (1.0 - rate)).round() {
        runs if runs >= 3.0 => format!("{} runs in {runs}", runs - 1.0),
        _ => format!("1 run in {:.0}", 1.0 / rate),
    }
}

/// The first error, and the lines from the failure's cause up to its stack, without the boilerplate.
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
    let is_noise = |line: &str| {
        let asks_for_report = line.contains("/issues") && Some(line.trim()) != headline.as_deref();
        asks_for_report
            || line.starts_with("PLEASE submit")
            || line.contains("Program arguments:")
            || line == "Stack dump:"
    };
    // After a crash, clang's driver goes on to say what the report has elsewhere.
    let end =
        oracles::pattern!(r"(?m)^Stack dump without| ?#0 0x|^\S+: error: clang frontend command");
    let rest = lines[start..].join("\n");
    let rest = &rest[..end.find(&rest).map_or(rest.len(), |end| end.start())];
    let kept = rest.lines().filter(|line| !line.trim().is_empty() && !is_noise(line));
    // A compiler that goes on after an error often crashes because of it.
    let error = signature::compile_error(&lines[..start].join("\n"));
    error.as_deref().into_iter().chain(kept).take(LOG_LINES).map(shortened).collect()
}

/// A line within `LOG_WIDTH`. It is cut after a word, so that the audit never sees half of a name.
fn shortened(line: &str) -> String {
    if line.len() <= LOG_WIDTH {
        return line.to_owned();
    }
    let head = &line[..line.floor_char_boundary(LOG_WIDTH)];
    format!("{} ...", head.rsplit_once([' ', ',', ';']).map_or("", |(whole, _)| whole))
}
