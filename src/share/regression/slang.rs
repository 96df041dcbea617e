//! A `//TEST:SIMPLE` test. slang-test adds the file to its arguments, and shows FileCheck the status
//! and all that slangc prints.

use std::path::Path;

use oracles::command::{Arg, Command, Purpose, Role, quote};
use oracles::run::Run;

use super::expectation::Expectation;
use super::{Form, as_text, output_file};
use crate::case::Case;

/// slang-test's level for a test that names none, and then slangc's own.
const LEVELS: [&str; 2] = ["-O0", "-O1"];
/// The targets that FileCheck can read only as their `-asm` twins.
const BINARY_TARGETS: [&str; 4] = ["spirv", "dxil", "dxbc", "metallib"];

pub(super) struct SlangTest;

impl Form for SlangTest {
    fn commands(&self, command: &Command, expectation: &Expectation) -> Vec<Command> {
        let mut printing = command.clone();
        printing.retain(|arg| arg.role != Role::Output);
        if command.args_for(Purpose::Target).next().is_none()
            && let Some(target) = output_file(command).and_then(target_of)
        {
            printing.stages[0].push(&["-target", target]);
        }
        let is_binary =
            |arg: &&mut Arg| arg.is_for(Purpose::Target) && BINARY_TARGETS.contains(&arg.value());
        for target in printing.args_mut().filter(is_binary).filter(|_| expectation.reads_output()) {
            target.set_value(&format!("{}-asm", target.value()));
        }
        let has_level = command.args_for(Purpose::Optimisation).next().is_some();
        let at_level = |level: &str| {
            let mut command = printing.clone();
            command.stages[0].push(if has_level { &[] } else { std::slice::from_ref(&level) });
            command
        };
        LEVELS.map(at_level).into()
    }

    fn header(&self, _: &Case, command: &Command, expectation: &Expectation) -> Vec<String> {
        let args = command.args().filter(|arg| arg.role != Role::Input);
        let words: Vec<String> = args.flat_map(Arg::words).map(|word| quote(word)).collect();
        let checks = match expectation {
            // slangc ends with -1 after an internal error too.
            Expectation::IsRejected { crash, .. } => {
                vec!["CHECK: result code = -1".into(), format!("CHECK-NOT: {}", crash.spelling)]
            }
            _ => ["CHECK: result code = 0".into()]
                .into_iter()
                .chain(expectation.directive())
                .collect(),
        };
        let head = format!("//TEST:SIMPLE(filecheck=CHECK): {}", words.join(" "));
        [head].into_iter().chain(checks.iter().map(|check| format!("// {check}"))).collect()
    }

    fn output(&self, _: &Command, run: &Run) -> Option<String> {
        as_text(&run.stdout).map(|_| run.log.clone())
    }
}

/// The target that slangc takes from an output file's extension.
fn target_of(file: &str) -> Option<&str> {
    Some(match Path::new(file).extension()?.to_str()? {
        "spv" => "spirv",
        "spv-asm" => "spirv-asm",
        "fx" => "hlsl",
        "vert" | "frag" | "geom" | "tesc" | "tese" | "comp" => "glsl",
        "slang-module" => return None,
        same => same,
    })
}
