//! Reads cmd's language, typed or in a batch file, far enough to learn which programs it would run.
//! It follows `set`, `if`, `goto` and `cd` as if every program succeeded. It runs nothing.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{argv, unclosed_quote};
use crate::command::paths::native;
use crate::error::{Error, Result};
use crate::text::pattern;

/// cmd's own commands that have no bearing on a compiler's run.
const IGNORED: &[&str] = &["chcp", "cls", "color", "endlocal", "pause", "setlocal", "title"];
/// cmd's own commands that bear on a compiler's run, but that we cannot follow.
const UNSUPPORTED: &[&str] = &["copy", "del", "for", "md", "mkdir", "move", "shift", "start"];
/// No command line on Windows can be longer.
const MAX_LINE_LENGTH: usize = 1 << 15;

/// The words of the programs that `text` runs, joined by `&&`, after a `cd` to their folder.
/// `file` is the batch file that holds the text, if it was not typed.
pub(super) fn split(text: &str, folder: &Path, file: Option<&Path>) -> Result<Vec<String>> {
    let continuation = pattern!(r"(?:\^| \\)[ \t]*\r?\n");
    let script = pattern!(r"(?i)\A\s*(@|set|cd |pushd |rem )");
    let mut text = continuation.replace_all(text, " ").into_owned();
    if file.is_none() && !script.is_match(&text) {
        // One command, which a terminal or a web page has wrapped.
        text = text.replace(['\r', '\n'], " ");
    }
    let mut batch = Batch { folders: vec![folder.to_owned()], file, ..Batch::default() };
    batch.run(&text.lines().map(str::trim).collect::<Vec<_>>())?;
    match (batch.words.is_empty(), batch.last_echo) {
        (true, Some(echo)) => {
            Err(Error::BadCommand(format!("the batch file runs no program, and says: {echo}")))
        }
        (true, None) => Err(Error::BadCommand("the command runs no program".into())),
        (false, _) => Ok(batch.words),
    }
}

/// Where to go on after a command.
enum Flow {
    Next,
    /// Past the block that this line opens.
    SkipBlock,
    Goto(String),
    Exit,
}

struct Variable {
    name: String,
    value: String,
    /// A variable that the script itself expands is taken to be for the script alone. The others
    /// must be for the compiler.
    is_expanded: bool,
}

#[derive(Default)]
struct Batch<'a> {
    file: Option<&'a Path>,
    /// The stack of `pushd`, with the current folder last.
    folders: Vec<PathBuf>,
    /// The variables, by their names in upper case.
    variables: BTreeMap<String, Variable>,
    last_echo: Option<String>,
    words: Vec<String>,
}

impl Batch<'_> {
    fn run(&mut self, mut lines: &[&str]) -> Result<()> {
        let mut flow = Flow::Next;
        loop {
            let is_skipping = matches!(flow, Flow::SkipBlock);
            let skipped = match &flow {
                Flow::Next => Some(0),
                Flow::SkipBlock => block_end(lines),
                // A jump only goes forwards, so every script ends. `goto :eof` finds no label.
                Flow::Goto(label) => lines.iter().position(|line| {
                    line.strip_prefix(':').is_some_and(|name| name.eq_ignore_ascii_case(label))
                }),
                Flow::Exit => None,
            };
            let Some([line, rest @ ..]) = skipped.map(|count| &lines[count..]) else {
                return Ok(());
            };
            lines = rest;
            flow = match line.strip_prefix(')').map(first_word) {
                Some((_, otherwise)) if is_skipping => self.expand_and_execute(otherwise)?,
                Some((_, otherwise)) if otherwise.ends_with('(') => {
                    lines = after_else_branches(lines);
                    Flow::Next
                }
                Some(_) => Flow::Next,
                None => self.expand_and_execute(line)?,
            };
        }
    }

    fn expand_and_execute(&mut self, line: &str) -> Result<Flow> {
        let variable = pattern!(r"%%|%~dp0|%~?[0-9*]|%([^%\s]+)%");
        let line = variable.replace_all(line, |found: &Captures| {
            match (found.get(1).and_then(|name| self.value(name.as_str())), &found[0], self.file) {
                (Some(value), ..) => value,
                // At the prompt, cmd leaves any other `%` text alone.
                (None, text, None) => text.to_owned(),
                (None, "%%", _) => "%".into(),
                (None, "%~dp0", Some(file)) => file.with_file_name("").display().to_string(),
                (None, ..) => String::new(),
            }
        });
        if line.len() > MAX_LINE_LENGTH {
            return Err(Error::BadCommand("a line of the batch file is too long".into()));
        }
        self.execute(&line)
    }

    fn value(&mut self, name: &str) -> Option<String> {
        match (self.variables.get_mut(&name.to_uppercase()), name.to_uppercase().as_str()) {
            (Some(variable), _) => {
                variable.is_expanded = true;
                Some(variable.value.clone())
            }
            (None, "CD") => Some(self.folder().display().to_string()),
            (None, "ERRORLEVEL") => Some("0".into()),
            (None, _) => std::env::var(name).ok(),
        }
    }

    fn folder(&self) -> &Path {
        self.folders.last().expect("`popd` leaves the first")
    }

    fn path(&self, written: &str) -> PathBuf {
        self.folder().join(native(&written.replace('"', ""), self.folder()))
    }

    fn execute(&mut self, line: &str) -> Result<Flow> {
        let line = line.trim().trim_start_matches(['@', '(']);
        let (name, rest) = first_word(line);
        match name.to_lowercase().as_str() {
            name if name.is_empty() || name == "rem" || name.starts_with(':') => Ok(Flow::Next),
            "if" => self.branch(rest),
            "call" if !rest.starts_with(':') => self.execute(rest),
            "cmd" | "cmd.exe" if first_word(rest).0.eq_ignore_ascii_case("/c") => {
                let inner = first_word(rest).1;
                let unquoted = inner.strip_prefix('"').and_then(|inner| inner.strip_suffix('"'));
                self.execute(unquoted.unwrap_or(inner))
            }
            _ => {
                let (command, later) = first_command(line);
                match self.execute_simple(&command)? {
                    Flow::Next => self.execute(later),
                    flow => Ok(flow),
                }
            }
        }
    }

    /// `text` is what follows `if`.
    fn branch(&mut self, text: &str) -> Result<Flow> {
        static CONDITION: LazyLock<Regex> = LazyLock::new(|| {
            let operand = r#"(?:"[^"]*"|[^\s="])+"#;
            Regex::new(&format!(
                r"(?ix) ^ (?<any_case>/i\s+)? (?<not>not\s+)?
                  (?: (?<test>exist|defined|errorlevel) \s+ (?<subject>{operand})
                    | (?<left>{operand}) \s* (?<relation>==|\sequ\s|\sneq\s|\sgtr\s) \s* (?<right>{operand}) )
                  \s* (?: \( (?<then>.+) \) \s* (?: else \s* \(? (?<else>.*?) \)? )? | (?<rest>.*) ) $"
            ))
            .expect("it is valid")
        });
        let found = CONDITION.captures(text).ok_or_else(|| unsupported(&format!("if {text}")))?;
        let part = |name: &str| found.name(name).map_or("", |part| part.as_str().trim());
        let are_equal = || match part("any_case") {
            "" => part("left") == part("right"),
            _ => part("left").eq_ignore_ascii_case(part("right")),
        };
        let holds = match format!("{}{}", part("test"), part("relation")).to_lowercase().as_str() {
            "exist" => self.path(part("subject")).exists(),
            "defined" => self.value(part("subject")).is_some(),
            "errorlevel" => part("subject") == "0",
            "neq" => !are_equal(),
            "gtr" => part("left").parse::<i64>().ok() > part("right").parse().ok(),
            _ => are_equal(),
        };
        match (holds == part("not").is_empty(), part("rest")) {
            (true, "") => self.execute(part("then")),
            (true, rest) => self.execute(rest),
            (false, "(") => Ok(Flow::SkipBlock),
            (false, _) => self.execute(part("else")),
        }
    }

    fn execute_simple(&mut self, command: &str) -> Result<Flow> {
        let (name, rest) = first_word(command);
        match name.to_lowercase().as_str() {
            "goto" => return Ok(Flow::Goto(rest.trim_start_matches(':').to_owned())),
            "exit" => return Ok(Flow::Exit),
            "echo" if !rest.eq_ignore_ascii_case("off") => self.last_echo = Some(rest.to_owned()),
            "set" if !rest.starts_with('/') => self.set(rest),
            "cd" | "chdir" | "pushd" => {
                let (switch, after) = first_word(rest);
                let to = self.path(if switch.eq_ignore_ascii_case("/d") { after } else { rest });
                self.folders.push(to);
            }
            "popd" => self.folders.truncate((self.folders.len() - 1).max(1)),
            name if name == "echo" || name.starts_with("echo.") || IGNORED.contains(&name) => {}
            name if name == "set" || name == "call" || UNSUPPORTED.contains(&name) => {
                return Err(unsupported(command));
            }
            _ => self.add_program(command)?,
        }
        Ok(Flow::Next)
    }

    fn set(&mut self, assignment: &str) {
        let quoted = assignment.strip_prefix('"').and_then(|inside| inside.rsplit_once('"'));
        let assignment = quoted.map_or(assignment, |(inside, _)| inside);
        match assignment.split_once('=') {
            Some((name, "")) => drop(self.variables.remove(&name.to_uppercase())),
            Some((name, value)) => {
                let variable =
                    Variable { name: name.into(), value: value.into(), is_expanded: false };
                self.variables.insert(name.to_uppercase(), variable);
            }
            None => {}
        }
    }

    fn add_program(&mut self, command: &str) -> Result<()> {
        let mut words = argv::split(command).ok_or_else(|| unclosed_quote(command))?;
        let folder = self.folder().display().to_string();
        match self.words.get(1) {
            None => self.words.extend(["cd".into(), folder]),
            Some(first) if *first == folder => {}
            Some(_) => return Err(unsupported("cd between two programs")),
        }
        // A PATH that the script sets only chooses the program.
        if let (Some(program), Some(path)) = (words.first_mut(), self.variables.get("PATH")) {
            let candidates = path.value.split(';').flat_map(|folder| {
                ["", ".exe"].map(|suffix| self.path(folder).join(format!("{program}{suffix}")))
            });
            if let Some(found) = candidates.into_iter().find(|candidate| candidate.is_file()) {
                *program = found.display().to_string();
            }
        }
        let env =
            self.variables.iter().filter(|&(key, variable)| key != "PATH" && !variable.is_expanded);
        let env: Vec<_> =
            env.map(|(_, Variable { name, value, .. })| format!("{name}={value}")).collect();
        self.words.extend(["&&".into()].into_iter().chain(env).chain(words));
        Ok(())
    }
}

fn unsupported(what: &str) -> Error {
    Error::BadCommand(format!(
        "cannot follow `{what}`; give the compiler's own command, or use the script with --test"
    ))
}

fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim();
    text.split_once(char::is_whitespace)
        .map_or((text, ""), |(word, rest)| (word, rest.trim_start()))
}

/// The line that closes the block in which `lines` start.
fn block_end(lines: &[&str]) -> Option<usize> {
    let mut depth = 1;
    lines.iter().position(|line| {
        depth -= usize::from(line.starts_with(')'));
        let is_end = depth == 0;
        depth += usize::from(line.ends_with('('));
        is_end
    })
}

/// `lines` start inside an `else` that is not taken.
fn after_else_branches<'a, 'b>(mut lines: &'a [&'b str]) -> &'a [&'b str] {
    while let Some(end) = block_end(lines) {
        let has_more = lines[end].ends_with('(');
        lines = &lines[end + 1..];
        if !has_more {
            return lines;
        }
    }
    &[]
}

/// The first command without its carets and its output's redirections, and the commands after it.
/// What follows `||` only runs after a failure. A pipe stays in, for the caller to refuse.
fn first_command(line: &str) -> (String, &str) {
    let pieces = pattern!(
        r#"(?x) "[^"]*"? | \^. | &&? | \|\|.* | \| | (?:\s[12])? >>? (?: &[12] | \s* (?:"[^"]*"|[^\s&|])+ ) | ."#
    );
    let mut command = String::new();
    for piece in pieces.find_iter(line) {
        match piece.as_str() {
            "&" | "&&" => return (command, &line[piece.end()..]),
            "|" => command += " | ",
            text if text.starts_with("||") => break,
            text if text.len() > 1 && text.starts_with('^') => command += &text[1..],
            text if text.contains('>') && !text.starts_with('"') => {}
            text => command += text,
        }
    }
    (command, "")
}
