//! Turns what a user pasted into the words of each stage. Knows no compiler's flags.

mod argv;
mod batch;
mod dialect;
mod lit;
mod posix;
mod powershell;
mod transcript;

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use self::dialect::Dialect;
pub(super) use self::posix::split_literally;
use super::launcher::is_wine;
use super::paths::native;
use super::quote;
use crate::error::{Error, Result, cannot};
use crate::text::decode;

const CRASH_SCRIPT_START: &[u8] = b"# Crash reproducer for";
/// Response files name one another at most this deep, which also stops one that names itself.
const MAX_RESPONSE_DEPTH: usize = 16;
const MAX_WORDS: usize = 100_000;
/// A prompt or a label ends within this many words.
const PREFIX_WORDS: usize = 4;

/// The folder to run in, which a leading `cd` or a crash script changes, and each stage's words.
pub(super) fn stages(
    words: &[String],
    mut folder: PathBuf,
    input: Option<&Path>,
) -> Result<(PathBuf, Vec<Vec<String>>)> {
    let words = match words {
        [text] if !folder.join(native(text, &folder)).is_file() => {
            split_paste(text, &folder, input)?
        }
        [call, words @ ..] if call == "&" => words.to_vec(),
        _ => match with_prefix(words) {
            Some(text) => split_paste(&text, &folder, input)?,
            None => words.to_vec(),
        },
    };
    let mut stages = Vec::new();
    add_stages(&words, &mut folder, &mut stages)?;
    if let [stage] = stages.as_slice()
        && let Some(script) = crash_script(stage, &folder)
    {
        // clang leaves the preprocessed source beside the script.
        folder = script.parent().map_or(folder, Path::to_owned);
        stages.clear();
        add_stages(&posix::split_literally(&read(&script)?)?, &mut folder, &mut stages)?;
    }
    if let [stage] = stages.as_slice()
        && let Some((launcher, file)) = batch_file(stage, &folder)
    {
        let launcher = launcher.to_vec();
        stages.clear();
        add_stages(&read_batch_file(&file, &folder)?, &mut folder, &mut stages)?;
        for stage in &mut stages {
            let program = stage.iter().take_while(|word| word.contains('=')).count();
            stage.splice(program..program, launcher.iter().cloned());
        }
    }
    if stages.is_empty() {
        return Err(Error::BadCommand("the command runs no program".into()));
    }
    Ok((folder, stages))
}

fn split_paste(text: &str, folder: &Path, input: Option<&Path>) -> Result<Vec<String>> {
    let mut text = transcript::plain(text);
    // Compiler Explorer hides the input's name, and so do some people.
    if let Some(input) = input {
        for placeholder in [" <source>", " <file>", " <input>"] {
            text = text.replace(placeholder, &format!(" {}", quote(&input.to_string_lossy())));
        }
    }
    lit::commands(&text, input).unwrap_or_else(|| {
        let line = transcript::commands(&text, folder);
        // A crashed compiler prints the arguments that it got, which no shell reads again.
        let is_echo =
            text.split("Program arguments:").skip(1).any(|it| it.trim_start().starts_with(&line));
        match Dialect::of(&line) {
            Dialect::Posix if is_echo => posix::split_literally(&line),
            _ => split(&line, folder),
        }
    })
}

/// The line that the user's shell has split into `words`, if they begin with a prompt or a label.
fn with_prefix(words: &[String]) -> Option<String> {
    // This spares a plain command the patterns below.
    let is_mark = |word: &String| word.ends_with(['$', '%', '>', '+', ':', ']', '❯']);
    words.iter().take(PREFIX_WORDS).find(|word| is_mark(word))?;
    let line = words.join(" ");
    let prefix = &line[..lit::prefix_length(&line).or_else(|| transcript::prefix_length(&line))?];
    let rest = words.get(prefix.split_whitespace().count()..).filter(|_| prefix.ends_with(' '))?;
    Some(rest.iter().fold(prefix.to_owned(), |line, word| format!("{line}{} ", quote(word))))
}

fn add_stages(words: &[String], folder: &mut PathBuf, stages: &mut Vec<Vec<String>>) -> Result<()> {
    let mut exported = Vec::new();
    for stage in without_redirections(words)?.split(|word| word == "&&") {
        match stage {
            [export, variables @ ..] if export == "export" => exported.extend_from_slice(variables),
            [] => return Err(Error::BadCommand("the command, or a stage of it, is empty".into())),
            [cd, to] if cd == "cd" && stages.is_empty() => {
                *folder = folder.join(native(to, folder)).components().collect();
            }
            _ => {
                let mut expanded = exported.clone();
                expand(stage, folder, 0, &mut expanded)?;
                stages.push(expanded);
            }
        }
    }
    Ok(())
}

fn crash_script(words: &[String], folder: &Path) -> Option<PathBuf> {
    let script = match words {
        [script] => folder.join(native(script, folder)),
        [shell, script] if shell == "sh" || shell == "bash" => folder.join(native(script, folder)),
        _ => return None,
    };
    let mut start = Vec::new();
    File::open(&script).ok()?.take(64).read_to_end(&mut start).ok()?;
    decode(&start).as_bytes().starts_with(CRASH_SCRIPT_START).then_some(script)
}

/// A batch file that is run without arguments, and `wine` if that stands before it.
fn batch_file<'a>(words: &'a [String], folder: &Path) -> Option<(&'a [String], PathBuf)> {
    let (file, before) = words.split_last()?;
    let extension = Path::new(file).extension()?.to_ascii_lowercase();
    let launcher = match before {
        [launcher @ .., _cmd, switch] if switch.eq_ignore_ascii_case("/c") => launcher,
        _ => before,
    };
    let is_run = launcher.iter().all(|word| is_wine(word));
    (is_run && (extension == "bat" || extension == "cmd"))
        .then(|| (launcher, folder.join(native(file, folder))))
}

/// An engine's dump is meant to be run in its own folder, by a double click. So that is where it
/// starts, unless it names a file in the current one.
fn read_batch_file(file: &Path, folder: &Path) -> Result<Vec<String>> {
    let text = read(file)?;
    let names_a_file_here = |words: &Vec<String>| {
        let mut paths = words.iter().map(|word| native(word, folder)).map(PathBuf::from);
        paths.any(|path| path.is_relative() && folder.join(path).is_file())
    };
    match batch::split(&text, folder, Some(file)).ok().filter(names_a_file_here) {
        Some(words) => Ok(words),
        None => batch::split(&text, file.parent().unwrap_or(folder), Some(file)),
    }
}

/// The words of a line, as the shell that it was written for would split it in `folder`.
pub fn split(text: &str, folder: &Path) -> Result<Vec<String>> {
    match Dialect::of(text) {
        Dialect::Posix => posix::split(text),
        Dialect::Cmd => batch::split(text, folder, None),
        Dialect::PowerShell => powershell::split(text),
    }
}

/// No shell reads a response file, so only its quotes and backslashes differ between systems.
fn split_response_file(text: &str) -> Result<Vec<String>> {
    let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    let lines = lines.map(|line| line.trim_end().trim_end_matches(" ^").trim_end_matches(" `"));
    let text = lines.collect::<Vec<_>>().join("\n");
    match Dialect::of(&text) {
        Dialect::Posix => posix::split_literally(&text),
        Dialect::Cmd | Dialect::PowerShell => {
            argv::split(&text).ok_or_else(|| unclosed_quote(&text))
        }
    }
}

fn unclosed_quote(text: &str) -> Error {
    Error::BadCommand(format!("a quote is never closed in: {}", text.trim_end()))
}

/// Output is always captured, so where the last stage sends it does not matter.
fn without_redirections(mut words: &[String]) -> Result<&[String]> {
    loop {
        words = match words {
            [rest @ .., last] if is_redirection(last) => rest,
            [rest @ .., to, _] if [">", "2>", "&>", "*>", ">>"].contains(&to.as_str()) => rest,
            _ => break,
        };
    }
    match words.iter().find(|word| ["|", "||", ";", "<", ">", "2>"].contains(&word.as_str())) {
        Some(operator) => Err(posix::needs_shell(operator)),
        None => Ok(words),
    }
}

/// Whether the word is a whole redirection, such as `2>&1` or `>log`.
fn is_redirection(word: &str) -> bool {
    let target = word.trim_start_matches(['1', '2', '&', '*']).strip_prefix('>');
    target.is_some_and(|target| !["", ">"].contains(&target))
}

fn expand(words: &[String], folder: &Path, depth: usize, into: &mut Vec<String>) -> Result<()> {
    for word in words {
        let name = word.strip_prefix('@').filter(|name| !name.is_empty());
        match name.map(|name| native(name, folder)) {
            None => into.push(word.clone()),
            Some(name) if depth == MAX_RESPONSE_DEPTH || into.len() > MAX_WORDS => {
                return Err(Error::BadCommand(format!("the response file {name} never ends")));
            }
            Some(name) if !folder.join(&name).is_file() => {
                return Err(Error::NoSuchFile(format!("{name} (a response file)")));
            }
            Some(name) => {
                expand(&split_response_file(&read(&folder.join(name))?)?, folder, depth + 1, into)?
            }
        }
    }
    Ok(())
}

fn read(path: &Path) -> Result<String> {
    Ok(decode(&fs::read(path).map_err(cannot(format!("read {}", path.display())))?))
}
