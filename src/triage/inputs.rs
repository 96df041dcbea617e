//! Lists a night's work: commands from a file or from folders of shaders, saved logs, or a spool.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use oracles::command::{Command, split};
use oracles::extension::is_compiler_input;
use oracles::run::Script;
use serde::Deserialize;

use super::permute::{self, Combination, Permute};
use crate::output::read_text;
use crate::spool::Spool;

pub(crate) enum Inputs {
    /// A command a line, or a compile_commands.json.
    Commands(PathBuf),
    /// Files and folders, and the words of a command with `{}` in it.
    Shaders(Vec<PathBuf>, Vec<String>),
    Logs(Vec<PathBuf>),
    Spool(Spool),
}

#[derive(Default)]
pub(super) struct Work {
    /// The tasks, in an order that is the same on every machine.
    pub tasks: Vec<Task>,
    /// The files in the named folders that are no input.
    pub passed_over: Vec<String>,
    /// A sentence on failures that a spool lacks.
    pub dropped: Option<String>,
    /// A sentence on permutations of which only a sample runs.
    pub sampled: Option<String>,
}

#[derive(Clone)]
pub(super) enum Task {
    /// A single word is a line for a shell.
    Run { words: Vec<String>, folder: PathBuf, input: Option<PathBuf>, macros: Combination },
    /// `name` stays the same when each night has a folder of its own.
    Read { path: PathBuf, name: String },
    /// A case in a spool.
    Replay(PathBuf),
}

#[derive(Deserialize)]
struct CompileCommand {
    directory: PathBuf,
    file: PathBuf,
    command: Option<String>,
    arguments: Option<Vec<String>>,
}

impl Inputs {
    /// A script can stand for the command. The folder `own` holds our reports, and no input.
    pub(super) fn work(
        &self,
        script: Option<&Script>,
        permute: &Permute,
        own: &Path,
    ) -> Result<Work> {
        let mut work = Work::default();
        work.tasks = match self {
            Inputs::Commands(path) => listed_commands(path)?,
            Inputs::Shaders(places, template) => {
                let template = match (script, &template[..]) {
                    (Some(script), []) => vec![script.program.display().to_string(), "{}".into()],
                    // Split first, so that no shell's rules apply to a shader's path.
                    (_, [line]) => split(line, &std::env::current_dir()?)?,
                    (_, words) => words.to_vec(),
                };
                ensure!(
                    template.iter().any(|word| word.contains("{}")),
                    "the command needs {{}} where each shader's path goes"
                );
                let task = |(path, _): (PathBuf, String)| {
                    let name = path.display().to_string();
                    let words = template.iter().map(|word| word.replace("{}", &name)).collect();
                    Task::Run { words, folder: ".".into(), input: Some(path), macros: Vec::new() }
                };
                work.files(places, is_compiler_input, own)?.into_iter().map(task).collect()
            }
            Inputs::Logs(places) => {
                let files = work.files(places, |_| true, own)?;
                files.into_iter().map(|(path, name)| Task::Read { path, name }).collect()
            }
            Inputs::Spool(spool) => {
                work.dropped = spool.dropped();
                spool.cases()?.into_iter().map(Task::Replay).collect()
            }
        };
        let combinations = permute.combinations();
        let permuted = |task: &Task, combination: &Combination| {
            let mut task = task.clone();
            if let Task::Run { macros, .. } = &mut task {
                macros.clone_from(combination);
            }
            task
        };
        let all = work
            .tasks
            .iter()
            .flat_map(|task| combinations.iter().map(move |macros| permuted(task, macros)));
        (work.tasks, work.sampled) = (all.collect(), permute.note(combinations.len()));
        match (self, &work.tasks[..], work.passed_over.first()) {
            (Inputs::Spool(_), ..) | (_, [_, ..], _) => Ok(work),
            (_, [], None) => bail!("nothing could be run: there is no input"),
            (_, [], Some(first)) => {
                bail!("nothing could be run: all was passed over, as was {first}")
            }
        }
    }
}

/// A line that runs one of these built-ins changes the shell for the lines after it.
const BUILT_INS: [&str; 12] = [
    ".", "alias", "cd", "declare", "export", "popd", "pushd", "set", "setlocal", "source",
    "ulimit", "unset",
];

/// Whether a line runs nothing, but would change how later lines run.
fn changes_later_lines(line: &str) -> bool {
    let words = split(line, Path::new(".")).ok().filter(|words| !words.is_empty());
    let words = words.unwrap_or_else(|| line.split(' ').map(str::to_owned).collect());
    // The words of any line for cmd start with a `cd`, so the line itself has to tell.
    let first =
        line.split_whitespace().next().unwrap_or_default().trim_start_matches('@').to_lowercase();
    let is_setting = BUILT_INS.contains(&&*first)
        || first.starts_with("$env:")
        || words.iter().all(|word| {
            word.split_once('=').is_some_and(|(name, _)| {
                name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
            })
        });
    is_setting && !first.is_empty() && !line.contains(['&', ';'])
}

fn listed_commands(path: &Path) -> Result<Vec<Task>> {
    let text = read_text(path)?;
    if !text.trim_start().starts_with('[') {
        if let Some(line) = lines(&text).find(|line| changes_later_lines(line)) {
            bail!(
                "{} has the line `{line}`, but each line runs by itself; start each with its own \
                 `cd DIR &&` or `NAME=value`, or export the variable before triage",
                path.display()
            );
        }
        let task = |line| Task::Run {
            words: vec![line],
            folder: ".".into(),
            input: None,
            macros: Vec::new(),
        };
        return Ok(lines(&text).map(task).collect());
    }
    let listed: Vec<CompileCommand> = serde_json::from_str(&text)
        .with_context(|| format!("{} is not a compilation database", path.display()))?;
    let task = |it: CompileCommand| Task::Run {
        words: it.arguments.unwrap_or(it.command.into_iter().collect()),
        folder: path.parent().unwrap_or(Path::new(".")).join(it.directory),
        input: Some(it.file),
        macros: Vec::new(),
    };
    Ok(listed.into_iter().map(task).collect())
}

/// The start of a line that goes on in the next, as sh, cmd or PowerShell writes that.
fn continued(line: &str) -> Option<&str> {
    let of_windows = line.strip_suffix(['^', '`']).filter(|start| start.ends_with(' '));
    line.strip_suffix('\\').or(of_windows)
}

/// A text's lines without blank lines and comments, and with continued lines joined.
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

impl Work {
    /// Each file named, and those under each folder that `wanted` accepts, with their paths from it.
    fn files(
        &mut self,
        places: &[PathBuf],
        wanted: fn(&str) -> bool,
        own: &Path,
    ) -> Result<Vec<(PathBuf, String)>> {
        let (mut found, own) = (Vec::new(), own.canonicalize()?);
        for place in places {
            let mut walk =
                walkdir::WalkDir::new(place).follow_links(true).sort_by_file_name().into_iter();
            while let Some(entry) = walk.next() {
                let entry = entry.with_context(|| format!("cannot read {}", place.display()))?;
                let (path, name) = (entry.path(), entry.file_name().to_string_lossy());
                let (is_named, is_hidden) = (entry.depth() == 0, name.starts_with('.'));
                if entry.file_type().is_dir() {
                    let is_ours = path.canonicalize().is_ok_and(|it| it == own);
                    if !is_named && (is_hidden || is_ours) {
                        walk.skip_current_dir();
                        let is_worth_a_word = !is_ours && name != ".git";
                        self.passed_over
                            .extend(is_worth_a_word.then(|| format!("{}/", path.display())));
                    }
                } else if is_named {
                    found.push((path.to_owned(), name.into_owned()));
                } else if entry.file_type().is_file() && !is_hidden && wanted(&name) {
                    found.push((path.to_owned(), path.strip_prefix(place)?.display().to_string()));
                } else {
                    self.passed_over.push(path.display().to_string());
                }
            }
        }
        Ok(found)
    }
}

impl Task {
    /// The command of a task that is run.
    pub(super) fn command(&self) -> Option<oracles::Result<Command>> {
        let Task::Run { words, folder, input, macros } = self else { return None };
        Some(Command::parse(words, folder, input.as_deref()).map(|mut command| {
            permute::apply(macros, &mut command);
            command
        }))
    }

    pub(super) fn name(&self) -> String {
        match self {
            Task::Run { words, macros, .. } => {
                let defines = macros
                    .iter()
                    .filter_map(|(name, value)| Some(format!(" -D{name}={}", value.as_ref()?)));
                words.join(" ") + &String::from_iter(defines)
            }
            Task::Read { name, .. } => name.clone(),
            Task::Replay(path) => path.file_name().unwrap_or_default().display().to_string(),
        }
    }
}
