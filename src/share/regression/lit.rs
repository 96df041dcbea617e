//! A test for LLVM's lit, with the conventions of LLVM's suite or of DXC's.

use oracles::command::{Arg, Command, Purpose, Role, Stage, quote};
use oracles::compiler::{IrCapture, Suite, TestForm};
use oracles::run::Run;

use super::expectation::Expectation;
use super::{Form, as_text, output_file};
use crate::case::{Case, Format, render};

/// DXC's suite names a feature for each DXIL version. Its tests ask for this one and later ones.
const FIRST_OPTIONAL_DXIL: u32 = 7;

pub(super) struct Lit;

impl Form for Lit {
    fn commands(&self, command: &Command, expectation: &Expectation) -> Vec<Command> {
        let last = command.stages.len() - 1;
        let compiler = command.stages[last].compiler;
        let (mut printing, mut writing) = (command.clone(), command.clone());
        printing.stages[last].args.retain(|arg| arg.role != Role::Output);
        // With no output named, the compiler would write beside the test.
        if compiler.has_default_output {
            printing.stages[last].push(&["-o", "-"]);
        }
        let prints_bitcode = compiler.ir == Some(IrCapture::Opt);
        if (compiler.has_default_output || prints_bitcode) && output_file(command).is_none() {
            let is_binary = compiler.input.is_none() && compiler.ir.is_none();
            writing.stages[last].push(&["-o", if is_binary { "out.spv" } else { "out.s" }]);
        }
        match compiler.suite {
            // DXC prints its own disassembly, and its suite has no other.
            Some(Suite::Dxc) if expectation.reads_output() => vec![printing],
            Some(Suite::Llvm) if expectation.reads_output() => vec![printing, writing],
            _ => vec![writing],
        }
    }

    fn header(&self, case: &Case, command: &Command, expectation: &Expectation) -> Vec<String> {
        let (assembler, input) = assembly(case, command);
        let suite = command.compiler().suite;
        let mut command = command.clone();
        // LLVM's tests discard an output that nothing reads, but clang-dxc validates only a file.
        if let Some(file) = output_file(&command).map(String::from)
            && let Some(last) = command.stages.last_mut()
            && last.compiler.suite == Some(Suite::Llvm)
            && last.compiler.ir != Some(IrCapture::ClangDxc)
            && !expectation.reads_output()
        {
            let outputs = last.args.iter_mut().filter(|arg| arg.value() == file);
            outputs.for_each(|arg| arg.set_value("/dev/null"));
        }
        let stages = command.stages.iter().map(|stage| run_line(stage, input, suite));
        let mut runs: Vec<String> = assembler.into_iter().chain(stages).collect();
        let last = runs.pop().unwrap_or_default();
        runs.extend(match (expectation, output_file(&command).map(temporary)) {
            (Expectation::Succeeds, _) => vec![last],
            (Expectation::IsRejected { crash, .. }, _) => {
                let crash = &crash.spelling;
                vec![format!("not {last} 2>&1 | FileCheck %s --implicit-check-not='{crash}'")]
            }
            (Expectation::LogLacks(_), _) => {
                vec![format!("{last} 2>&1 | FileCheck %s --allow-empty")]
            }
            (_, None) => vec![format!("{last} | FileCheck %s")],
            (_, Some(file)) if file.ends_with(".spv") => {
                vec![last, format!("spirv-dis {file} | FileCheck %s")]
            }
            (_, Some(file)) => vec![last, format!("FileCheck %s --input-file={file}")],
        });
        let features = features(case, &command, &runs);
        let requires = (!features.is_empty()).then(|| format!("REQUIRES: {}", features.join(", ")));
        let lines = runs.iter().map(|run| format!("RUN: {run}")).chain(requires);
        let comment = case.format.comment();
        lines.chain(expectation.directive()).map(|line| format!("{comment} {line}")).collect()
    }

    fn output(&self, command: &Command, run: &Run) -> Option<String> {
        let Some(file) = output_file(command) else { return as_text(&run.stdout) };
        let (_, bytes) = run.outputs.iter().find(|(name, _)| name.ends_with(file))?;
        if file.ends_with(".spv") { Some(render(bytes)) } else { as_text(bytes) }
    }
}

/// A test is text, so a binary input is made anew. Returns the line that does it, and the input.
fn assembly(case: &Case, command: &Command) -> (Option<String>, &'static str) {
    let reads_text = command.compiler().input.is_some();
    let (assembler, input) = match case.format {
        Format::Spirv => {
            let mut lines = case.source.files[0].text.lines();
            let version = lines.find_map(|line| line.strip_prefix("; Version: ")).unwrap_or("1.6");
            (format!("spirv-as --preserve-numeric-ids --target-env spv{version}"), "%t.in.spv")
        }
        Format::Bitcode if !reads_text => ("llvm-as".into(), "%t.in.bc"),
        Format::Dxil if !reads_text => ("%dxa".into(), "%t.in.dxil"),
        _ => return (None, "%s"),
    };
    (Some(format!("{assembler} %s -o {input}")), input)
}

/// What a build must have for the test to mean anything, in its suite's words.
fn features(case: &Case, command: &Command, runs: &[String]) -> Vec<String> {
    let (compiler, makes_spirv) =
        (command.compiler(), command.args_for(Purpose::Spirv).next().is_some());
    match compiler.suite {
        Some(Suite::Dxc) if makes_spirv => vec!["spirv".into()],
        Some(Suite::Dxc) => {
            let minor = command.profile().and_then(|it| it.split_once("_6_")?.1.parse().ok());
            let optional = minor.filter(|minor: &u32| *minor >= FIRST_OPTIONAL_DXIL);
            optional.map(|minor| format!("dxil-1-{minor}")).into_iter().collect()
        }
        Some(Suite::Llvm) => {
            let in_module =
                || case.text().lines().find_map(|it| it.strip_prefix("target triple = \""));
            let triple = match compiler.ir {
                Some(IrCapture::ClangDxc) => Some(if makes_spirv { "spirv" } else { "dxil" }),
                _ => command.args_for(Purpose::Triple).last().map(Arg::value).or_else(in_module),
            };
            let back_end =
                [("spirv", "spirv-registered-target"), ("dxil", "directx-registered-target")]
                    .into_iter()
                    .find(|(start, _)| triple.is_some_and(|triple| triple.starts_with(start)));
            // Only LLVM's own tests have a feature for SPIRV-Tools, and clang's have not.
            let needs_tools = matches!(compiler.ir, Some(IrCapture::Opt | IrCapture::Llc))
                && runs.iter().any(|run| run.starts_with("spirv-"));
            let features = back_end.map(|(_, feature)| feature).into_iter();
            features.chain(needs_tools.then_some("spirv-tools")).map(String::from).collect()
        }
        None => Vec::new(),
    }
}

/// lit's name for one of a case's outputs.
fn temporary(file: &str) -> String {
    file.strip_prefix("out").map_or(file.to_owned(), |rest| format!("%t{rest}"))
}

fn run_line(stage: &Stage, input: &str, suite: Option<Suite>) -> String {
    let compiler = stage.compiler;
    // One suite does not have another's substitutions.
    let tool = match &compiler.test {
        Some(TestForm::Lit(name)) if compiler.suite.is_none() || compiler.suite == suite => name,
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
