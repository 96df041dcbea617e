//! Writes `share/test.*`: the result as a regression test in the form of its compiler's own suite.
//! The test says what a mended compiler does, and is written only once it has been seen to fail.

mod expectation;
mod filecheck;
mod lit;
mod slang;

use anyhow::Result;
use oracles::command::{Command, Role};
use oracles::compiler::TestForm;
use oracles::run::{Detail, Run};
use reducers::edit::Patch;
use serde::Serialize;

use self::expectation::Expectation;
use super::inspect::Inspector;
use crate::case::{Case, Format, OtherCompiler};
use crate::problem::{Effort, Input, Problem, Tried, Verdict};

#[derive(Clone)]
pub(crate) struct RegressionTest {
    pub name: String,
    pub text: String,
}

/// Why a failure that has a command gets no test.
#[derive(Clone, Copy, Debug, Serialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub(crate) enum NoTest {
    #[error("the form of this compiler's tests is not known")]
    UnknownSuite,
    #[error("it would hold a private word")]
    Private,
    #[error("FileCheck cannot express the failure")]
    Inexpressible,
    #[error("the programs that it would run are not on PATH, so it cannot be seen to fail")]
    ProgramMissing,
    #[error("it does not fail when it is run as its suite would run it")]
    DoesNotFail,
    #[error("it would fail on a compiler that does not have the bug")]
    FailsWithoutBug,
}

/// How a suite spells a test, and runs it.
trait Form {
    /// The commands that a test might run in place of `command`, the most conventional first.
    fn commands(&self, command: &Command, expectation: &Expectation) -> Vec<Command>;

    /// The lines that open the test of one of those commands.
    fn header(&self, case: &Case, command: &Command, expectation: &Expectation) -> Vec<String>;

    /// What FileCheck reads of a run's output. `None` if that is not text.
    fn output(&self, command: &Command, run: &Run) -> Option<String>;
}

/// `command` has every tool that takes part, and `run` shows the failure. `also` are further
/// compilers, which may be known to be good.
pub(super) fn write(
    case: &Case,
    command: &Command,
    problem: &Problem,
    run: &Run,
    also: &[OtherCompiler],
    inspector: &Inspector,
) -> Result<Result<RegressionTest, NoTest>> {
    if let Some(obstacle) = obstacle(command, problem, inspector) {
        return Ok(Err(obstacle));
    }
    let good = known_good(case, command, problem, also)?;
    let is_accepted = !good.is_empty() || problem.criteria().valid_with.is_some();
    let is_invalid = !is_accepted && problem.front_end_rejects(case, run)?;
    let Some(expectation) = Expectation::of(problem.goal(), run, is_invalid) else {
        return Ok(Err(NoTest::Inexpressible));
    };
    let form: &dyn Form = match (&command.compiler().test, command.stages.len()) {
        (Some(TestForm::Slang), 1) => &slang::SlangTest,
        _ => &lit::Lit,
    };
    let mut obstacle = NoTest::DoesNotFail;
    for (variant, tested) in form.commands(command, &expectation).iter().enumerate() {
        let header = form.header(case, tested, &expectation).join("\n") + "\n\n";
        let holds =
            |command: &Command, run: &Run| expectation.holds(run, || form.output(command, run));
        let failing = run_test(case, &header, tested, problem)?;
        if !failing.verdict.reproduces() || holds(tested, &failing.run) != Some(false) {
            continue;
        }
        let mut passes_on_good = true;
        for other in
            good.iter().filter_map(|it| form.commands(it, &expectation).into_iter().nth(variant))
        {
            passes_on_good &=
                holds(&other, &run_test(case, &header, &other, problem)?.run) == Some(true);
        }
        match passes_on_good {
            true => return Ok(finished(case, header, inspector)),
            false => obstacle = NoTest::FailsWithoutBug,
        }
    }
    Ok(Err(obstacle))
}

/// What rules a test out before anything is run.
fn obstacle(command: &Command, problem: &Problem, inspector: &Inspector) -> Option<NoTest> {
    let mut compilers = command.stages.iter().map(|stage| stage.compiler);
    let mut patterns = problem.goal().patterns().into_iter().flat_map(|(_, patterns)| patterns);
    if !compilers.all(|compiler| compiler.is_built_in() || compiler.test.is_some()) {
        Some(NoTest::UnknownSuite)
    } else if patterns.any(|pattern| !inspector.is_public_pattern(pattern)) {
        Some(NoTest::Private)
    } else {
        command.verify_programs().err().map(|_| NoTest::ProgramMissing)
    }
}

/// The commands of the failing compiler's own kind that compile the case without the failure:
/// those of `--also`, `--valid-with` and `--reference`.
fn known_good(
    case: &Case,
    command: &Command,
    problem: &Problem,
    also: &[OtherCompiler],
) -> Result<Vec<Command>> {
    let criteria = problem.criteria();
    let reference = criteria.reference.clone().map(OtherCompiler::Command);
    let mut good = Vec::new();
    for compiler in also.iter().chain(&criteria.valid_with).chain(&reference) {
        let other = compiler.command(case)?;
        if other.compiler() == command.compiler()
            && run_test(case, "", &other, problem)?.verdict == Verdict::Absent
        {
            good.push(other);
        }
    }
    Ok(good)
}

/// Runs a command on the case under a test's header, which a compiler may quote in its output.
fn run_test(case: &Case, header: &str, command: &Command, problem: &Problem) -> Result<Tried> {
    let header = case.format.is_source().then(|| Patch::insert(0, header.to_owned()));
    let mut test = case.with(case.document.apply(&header));
    test.command = command.clone();
    let effort = Effort::Repeat(problem.patience(), Detail::Stack);
    problem.for_ir(command.clone(), None).test(Input::Case(&test), effort)
}

fn finished(case: &Case, header: String, inspector: &Inspector) -> Result<RegressionTest, NoTest> {
    // The audit may not know a respelt pattern, or a driver's flags. That must not cost the rest.
    let audited = case.command.to_string();
    let mut unknown = inspector.in_finished(&header).into_iter();
    if unknown.any(|word| inspector.blocks(&word) && !audited.contains(&word.word)) {
        return Err(NoTest::Private);
    }
    let extension = match case.format {
        Format::Bitcode | Format::Dxil => "ll",
        Format::Spirv => "spvasm",
        _ => case.extension(),
    };
    Ok(RegressionTest { name: format!("test.{extension}"), text: header + &case.texts()[0].1 })
}

/// The file that a command's last stage writes. A case's outputs are called `out.EXT` or `outN.EXT`.
fn output_file(command: &Command) -> Option<&str> {
    let outputs = command.stages.last()?.args.iter().filter(|arg| arg.role == Role::Output);
    outputs.map(|arg| arg.value()).find(|name| name.starts_with("out"))
}

/// What a program has printed or written, if FileCheck can read it.
fn as_text(bytes: &[u8]) -> Option<String> {
    (!bytes.is_empty() && !bytes.contains(&0)).then(|| String::from_utf8_lossy(bytes).into_owned())
}
