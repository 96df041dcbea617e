//! A compiler besides the failing one, as `--valid-with` and `--also` name it, and the command
//! with which it compiles a case.

use std::fmt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use oracles::command::{Command, Role};
use oracles::compiler::{self, Compiler};

use super::{Case, Format, Layout};

/// Each stage as it starts a profile, and as glslang names it.
const STAGES: [(&str, &str); 8] = [
    ("vs", "vert"),
    ("hs", "tesc"),
    ("ds", "tese"),
    ("gs", "geom"),
    ("ps", "frag"),
    ("cs", "comp"),
    ("ms", "mesh"),
    ("as", "task"),
];
/// The shader model for a command that names a stage and no shader model.
const SHADER_MODEL: &str = "6_6";

#[derive(Clone)]
pub(crate) enum OtherCompiler {
    /// A program that gets the failing command's flags, or their like in its own spelling.
    Program(String),
    Command(Command),
}

impl OtherCompiler {
    /// Takes a program, or a whole command as one string. `failing` is the command to reduce.
    pub(crate) fn parse(text: &str, failing: &Command) -> Result<OtherCompiler> {
        let other = match Path::new(text).is_file() || !text.contains(char::is_whitespace) {
            true => OtherCompiler::Program(text.to_owned()),
            false => OtherCompiler::Command(Command::parse(&[text.into()], Path::new("."), None)?),
        };
        other.for_original(failing)?.verify_programs()?;
        Ok(other)
    }

    /// The command that compiles the user's own file.
    pub(crate) fn for_original(&self, failing: &Command) -> Result<Command> {
        self.in_place_of(failing, failing)
    }

    /// The command that compiles the case's files.
    pub(crate) fn command(&self, case: &Case) -> Result<Command> {
        let mut command = self.in_place_of(&case.command, &case.source.command)?;
        command.rename_outputs("out");
        if case.format.has_preprocessor() {
            // The case's macros are expanded already, or else may have been renamed.
            command.retain(|arg| arg.role != Role::Define);
            let defines = case.command.values(Role::Define).map(|define| format!("-D{define}"));
            let defines: Vec<String> =
                defines.filter(|_| case.layout != Layout::Expanded).collect();
            command.stages[0].push(&defines);
        }
        Ok(command)
    }

    /// `original` still has any flags that were dropped from `failing`.
    fn in_place_of(&self, failing: &Command, original: &Command) -> Result<Command> {
        let program = match self {
            OtherCompiler::Command(command) => {
                ensure!(command.input().is_some(), "`{command}` names no input file");
                let mut command = command.for_input_of(failing);
                if failing.entry().is_none() && original.entry().is_some() {
                    command.set_entry("main");
                }
                return Ok(command);
            }
            OtherCompiler::Program(program) => program,
        };
        let mut words = vec![program.clone(), failing.input().unwrap_or_default().to_owned()];
        let folder = std::env::current_dir()?;
        let compiler = Command::parse(&words, &folder, None)?.compiler();
        if !compiler.is_known() || compiler == compiler::recognise(failing.stages[0].name(), &[]) {
            let mut command = failing.clone();
            command.stages[0].program.clone_from(program);
            return Ok(command);
        }
        let flags = translated(compiler, failing, original);
        words.extend(flags.with_context(|| {
            format!("cannot tell which flags {program} needs; give its whole command as one string")
        })?);
        Ok(Command::parse(&words, &folder, None)?)
    }
}

impl fmt::Display for OtherCompiler {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            OtherCompiler::Program(program) => program.fmt(out),
            OtherCompiler::Command(command) => command.fmt(out),
        }
    }
}

/// The flags with which `compiler` compiles the entry point of `failing` for the same target.
pub(crate) fn translated(
    compiler: &Compiler,
    failing: &Command,
    original: &Command,
) -> Option<Vec<String>> {
    let is_hlsl = Format::of(original, &[]) == Format::Hlsl;
    let given = original.profile().filter(|_| is_hlsl && !compiler.hlsl_flags.is_empty())?;
    let stage = STAGES
        .iter()
        .find(|(short, long)| given.split('_').next() == Some(short) || given == *long);
    let profile = match stage {
        Some((short, long)) if given == *long => format!("{short}_{SHADER_MODEL}"),
        _ => given.to_owned(),
    };
    let fill = |word: &String| match word.as_str() {
        "{profile}" => Some(profile.clone()),
        "{stage}" => stage.map(|(_, long)| (*long).to_owned()),
        "{entry}" => Some(failing.entry().unwrap_or("main").to_owned()),
        _ => Some(word.clone()),
    };
    let mut flags: Vec<String> = compiler.hlsl_flags.iter().map(fill).collect::<Option<_>>()?;
    // Compilers that take DXC's flags spell the kept flags alike.
    if original.compiler().hlsl_flags == compiler.hlsl_flags {
        flags.extend(original.stages[0].kept_flags().flat_map(|arg| arg.words().to_vec()));
    }
    Some(flags)
}
