//! Writes `share/test.*`: the result as a regression test in the form of its compiler's own suite.
//! The test says what a mended compiler does, so it fails until the bug is fixed.

mod filecheck;

use oracles::command::{Arg, Command, Role, Stage, quote};
use oracles::compiler::TestForm;
use oracles::process::Ending;
use oracles::run::Run;
use oracles::signature::compile_error;

use super::inspect::Inspector;
use crate::case::{Case, Format};
use crate::problem::Goal;

/// What a compiler prints when it survives its own crash, with the status of an ordinary error.
const CRASH_WORDS: &str = "{{PLEASE submit|[Ii]nternal compiler error|Assertion}}";

#[derive(Clone)]
pub(crate) struct RegressionTest {
    pub name: String,
    pub text: String,
}

/// What the test asks of the last stage.
enum Expectation {
    Succeeds,
    /// The input is invalid, so the stage must end with an ordinary error.
    IsRejected,
    /// The stage succeeds, and this FileCheck directive holds for what it prints.
    Log(String),
    /// The stage succeeds, and these directives hold for what it produces.
    Output(Vec<String>),
}

/// `command` is the public one, with every tool that takes part, and `run` shows the failure.
/// `None` for a script, for a compiler whose suite we do not know, and for a private pattern.
pub(super) fn write(
    case: &Case,
    command: &Command,
    goal: &Goal,
    run: &Run,
    inspector: &Inspector,
) -> Option<RegressionTest> {
    let is_public = |pattern: &&str| inspector.is_public_pattern(pattern);
    if !command
        .stages
        .iter()
        .all(|stage| stage.compiler.is_built_in() || stage.compiler.test.is_some())
        || !goal.patterns().iter().all(|(_, patterns)| patterns.iter().all(is_public))
    {
        return None;
    }
    let (comment, expectation) = (case.format.comment(), expectation(goal, run)?);
    let lines: Vec<String> = match (&command.compiler().test, &command.stages[..]) {
        (Some(TestForm::Slang), [stage]) => slang(stage, &expectation),
        _ => lit(case, command, &expectation)
            .iter()
            .map(|line| format!("{comment} {line}"))
            .collect(),
    };
    // The audit may not know a respelt pattern, or a driver's flags. That must not cost the rest.
    let audited = case.command.to_string();
    let mut unknown = inspector.in_finished(&lines.join("\n")).into_iter();
    if unknown.any(|word| inspector.blocks(&word) && !audited.contains(&word.word)) {
        return None;
    }
    let extension = match case.format {
        Format::Bitcode | Format::Dxil => "ll",
        Format::Spirv => "spvasm",
        _ => case.extension(),
    };
    let text = format!("{}\n\n{}", lines.join("\n"), case.texts()[0].1);
    Some(RegressionTest { name: format!("test.{extension}"), text })
}

fn expectation(goal: &Goal, run: &Run) -> Option<Expectation> {
    let has_succeeded = run.ending == Ending::Exit(0);
    Some(match goal {
        Goal::Script(_) | Goal::Compiles => return None,
        Goal::WrongOutput { has, lacks, .. } if lacks.is_empty() => {
            Expectation::Output(vec![format!(
                "CHECK-NOT: {}",
                filecheck::pattern(has.last()?.as_str())?
            )])
        }
        Goal::WrongOutput { lacks, .. } => {
            let any: Vec<&str> = lacks.iter().map(|pattern| pattern.as_str()).collect();
            Expectation::Output(vec![format!("CHECK: {}", filecheck::pattern(&any.join("|"))?)])
        }
        Goal::LogMatches(patterns) if has_succeeded => Expectation::Log(format!(
            "CHECK-NOT: {}",
            filecheck::pattern(patterns.last()?.as_str())?
        )),
        Goal::Crash if has_succeeded => {
            Expectation::Log("CHECK-NOT: {{[Ee]rror|Missing functionality}}".into())
        }
        Goal::Crash if compile_error(&run.log).is_some() => Expectation::IsRejected,
        Goal::Crash | Goal::LogMatches(_) => Expectation::Succeeds,
    })
}

/// slang-test adds the file to the arguments, and shows FileCheck the status and the output.
fn slang(stage: &Stage, expectation: &Expectation) -> Vec<String> {
    let args = stage.args.iter().filter(|arg| !matches!(arg.role, Role::Input | Role::Output));
    let words: Vec<String> = args.flat_map(Arg::words).map(|word| quote(word)).collect();
    let checks = match expectation {
        Expectation::IsRejected => vec!["CHECK: result code = -1".to_owned()],
        Expectation::Succeeds => vec!["CHECK: result code = 0".to_owned()],
        Expectation::Log(check) => vec!["CHECK: result code = 0".to_owned(), check.clone()],
        Expectation::Output(checks) => {
            [&["CHECK: result code = 0".to_owned()], &checks[..]].concat()
        }
    };
    let head = format!("//TEST:SIMPLE(filecheck=CHECK): {}", words.join(" "));
    [head].into_iter().chain(checks.iter().map(|check| format!("// {check}"))).collect()
}

fn lit(case: &Case, command: &Command, expectation: &Expectation) -> Vec<String> {
    let (mut command, mut runs) = (command.clone(), Vec::new());
    // A test is text, so a binary input is made anew.
    let input = match case.format {
        Format::Spirv => {
            let version =
                case.source.files[0].text.lines().find_map(|line| line.strip_prefix("; Version: "));
            runs.push(format!(
                "spirv-as --preserve-numeric-ids --target-env spv{} %s -o %t.in.spv",
                version.unwrap_or("1.6")
            ));
            "%t.in.spv"
        }
        Format::Bitcode if command.compiler().input.is_none() => {
            runs.push("llvm-as %s -o %t.in.bc".to_owned());
            "%t.in.bc"
        }
        Format::Dxil if command.compiler().input.is_none() => {
            runs.push("%dxa %s -o %t.in.dxil".to_owned());
            "%t.in.dxil"
        }
        _ => "%s",
    };
    // With no output named, the compiler would write beside the test.
    if let Some(last) = command
        .stages
        .last_mut()
        .filter(|last| last.compiler.has_default_output && output(last).is_none())
    {
        let is_binary = last.compiler.input.is_none() && last.compiler.ir.is_none();
        last.push(&["-o", if is_binary { "out.spv" } else { "out.s" }]);
    }
    runs.extend(command.stages.iter().map(|stage| run_line(stage, input)));
    let last = runs.pop().unwrap_or_default();
    let (last_runs, checks) = match (expectation, command.stages.last().and_then(output)) {
        (Expectation::Succeeds, _) => (vec![last], Vec::new()),
        (Expectation::IsRejected, _) => {
            let check = format!("FileCheck %s --implicit-check-not='{CRASH_WORDS}'");
            (vec![format!("not {last} 2>&1 | {check}")], vec!["CHECK: {{error|ERROR}}".to_owned()])
        }
        (Expectation::Log(check), _) => {
            (vec![format!("{last} 2>&1 | FileCheck %s --allow-empty")], vec![check.clone()])
        }
        (Expectation::Output(checks), None) => {
            (vec![format!("{last} | FileCheck %s")], checks.clone())
        }
        (Expectation::Output(checks), Some(file)) if file.ends_with(".spv") => {
            (vec![last, format!("spirv-dis {} | FileCheck %s", temporary(file))], checks.clone())
        }
        (Expectation::Output(checks), Some(file)) => {
            (vec![last, format!("FileCheck %s --input-file={}", temporary(file))], checks.clone())
        }
    };
    runs.iter().chain(&last_runs).map(|run| format!("RUN: {run}")).chain(checks).collect()
}

fn output(stage: &Stage) -> Option<&str> {
    stage
        .args
        .iter()
        .find(|arg| arg.role == Role::Output && arg.value().starts_with("out"))
        .map(Arg::value)
}

/// A case's outputs are called `out.EXT` or `outN.EXT`.
fn temporary(file: &str) -> String {
    file.strip_prefix("out").map_or(file.to_owned(), |rest| format!("%t{rest}"))
}

fn run_line(stage: &Stage, input: &str) -> String {
    let compiler = stage.compiler;
    let tool = match &compiler.test {
        Some(TestForm::Lit(name)) => name,
        _ => compiler.programs.first().unwrap_or(&compiler.name),
    };
    let variables = stage.env.iter().map(|(name, value)| format!("env {name}={}", quote(value)));
    let mut words: Vec<String> = variables.chain([tool.clone()]).collect();
    // The tool's name says as much as `-cc1` does.
    let is_implied = |arg: &&Arg| {
        compiler
            .recognised_by
            .iter()
            .chain([&compiler.name])
            .any(|word| arg.words()[..] == [word.clone()])
    };
    for arg in stage.args.iter().filter(|arg| !is_implied(arg)) {
        let mut arg = arg.clone();
        let is_file = matches!(arg.role, Role::Input | Role::Output | Role::Intermediate);
        if is_file {
            arg.set_value(&if arg.role == Role::Input {
                input.to_owned()
            } else {
                oracles::command::map_list(arg.value(), temporary)
            });
        }
        if arg.role == Role::Linked {
            words.push(format!("%S/{}", arg.value()));
            continue;
        }
        let escaped =
            |word: &String| quote(&if is_file { word.clone() } else { word.replace('%', "%%") });
        words.extend(arg.words().iter().map(escaped));
    }
    words.join(" ")
}
