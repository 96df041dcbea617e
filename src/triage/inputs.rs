//! Lists a night's work: commands from a file or from folders of shaders, or saved logs.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use oracles::Script;
use oracles::command::{Command, split};
use oracles::extension::is_compiler_input;
use serde::Deserialize;

use crate::output::read_text;

pub(crate) enum Inputs {
    /// A command a line, or a compile_commands.json.
    Commands(PathBuf),
    /// Files and folders, and the words of a command with `{}` in it.
    Shaders(Vec<PathBuf>, Vec<String>),
    Logs(Vec<PathBuf>),
}

pub(super) enum Task {
    Run {
        words: Vec<String>,
        folder: PathBuf,
        input: Option<PathBuf>,
    },
    /// `name` stays the same when each night has a folder of its own.
    Read {
        path: PathBuf,
        name: String,
    },
}

#[derive(Deserialize)]
struct CompileCommand {
    directory: PathBuf,
    file: PathBuf,
    command: Option<String>,
    arguments: Option<Vec<String>>,
}

impl Inputs {
    /// In an order that is the same on every machine. A script can stand for the command.
    pub(super) fn tasks(&self, script: Option<&Script>) -> Result<Vec<Task>> {
        let here = |words, input| Task::Run { words, folder: ".".into(), input };
        match self {
            Inputs::Commands(path) => {
                let text = read_text(path)?;
                if !text.trim_start().starts_with('[') {
                    return Ok(lines(&text).map(|line| here(vec![line], None)).collect());
                }
                let listed: Vec<CompileCommand> = serde_json::from_str(&text)
                    .with_context(|| format!("{} is not a compilation database", path.display()))?;
                let task = |it: CompileCommand| Task::Run {
                    words: it.arguments.unwrap_or(it.command.into_iter().collect()),
                    folder: path.parent().unwrap_or(Path::new(".")).join(it.directory),
                    input: Some(it.file),
                };
                Ok(listed.into_iter().map(task).collect())
            }
            Inputs::Shaders(places, template) => {
                let template = match script.filter(|_| template.is_empty()) {
                    Some(script) => &vec![script.program.display().to_string(), "{}".into()],
                    None => template,
                };
                ensure!(
                    template.iter().any(|word| word.contains("{}")),
                    "the command needs {{}} where each shader's path goes"
                );
                // Split first, so that no shell's rules apply to a shader's path.
                let template = match template.as_slice() {
                    [line] => split(line, &std::env::current_dir()?)?,
                    words => words.to_vec(),
                };
                let task = |(path, _): (PathBuf, String)| {
                    let name = path.display().to_string();
                    here(
                        template.iter().map(|word| word.replace("{}", &name)).collect(),
                        Some(path),
                    )
                };
                Ok(files(places, is_compiler_input)?.into_iter().map(task).collect())
            }
            Inputs::Logs(places) => Ok(files(places, |_| true)?
                .into_iter()
                .map(|(path, name)| Task::Read { path, name })
                .collect()),
        }
    }
}

/// The start of a line that goes on in the next, as sh, cmd or PowerShell writes that.
fn continued(line: &str) -> Option<&str> {
    let of_windows = line.strip_suffix(['^', '`']).filter(|start| start.ends_with(' '));
    line.strip_suffix('\\').or(of_windows)
}

/// Without blank lines and comments, and with continued lines joined.
fn lines(text: &str) -> impl Iterator<Item = String> {
    let mut physical =
        text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    std::iter::from_fn(move || {
        let mut line = physical.next()?.to_owned();
        while let Some(start) = continued(&line) {
            line = format!("{start}{}", physical.next().unwrap_or(""));
        }
        Some(line)
    })
}

/// Each file named, and those under each folder that `wanted` accepts, with their paths from it.
fn files(places: &[PathBuf], wanted: fn(&str) -> bool) -> Result<Vec<(PathBuf, String)>> {
    let mut found = Vec::new();
    for place in places {
        let is_visible = |it: &walkdir::DirEntry| {
            it.depth() == 0 || !it.file_name().to_string_lossy().starts_with('.')
        };
        for entry in walkdir::WalkDir::new(place)
            .follow_links(true)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(is_visible)
        {
            let entry = entry.with_context(|| format!("cannot read {}", place.display()))?;
            let own_name = entry.file_name().to_string_lossy().into_owned();
            if entry.file_type().is_file() && (entry.depth() == 0 || wanted(&own_name)) {
                let below = entry.path().strip_prefix(place).ok().filter(|_| entry.depth() > 0);
                found.push((
                    entry.path().to_owned(),
                    below.map_or(own_name, |it| it.display().to_string()),
                ));
            }
        }
    }
    Ok(found)
}

/// What a command is known by from night to night: its words, without outputs and programs' folders.
pub(super) fn key(command: &Command) -> String {
    let mut command = command.clone();
    command.retain(|arg| arg.role != oracles::command::Role::Output);
    command.stages.iter_mut().for_each(|stage| stage.program = stage.name().to_owned());
    command.to_string()
}

impl Task {
    pub(super) fn name(&self) -> String {
        match self {
            Task::Run { words, .. } => words.join(" "),
            Task::Read { name, .. } => name.clone(),
        }
    }
}
