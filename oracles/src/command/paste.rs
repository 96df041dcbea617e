//! Turns what a user pasted into the words of each stage. Knows no compiler's flags.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result, cannot};
use crate::text::decode;

const CRASH_SCRIPT_START: &[u8] = b"# Crash reproducer for";
/// Response files name one another at most this deep, which also stops one that names itself.
const MAX_RESPONSE_DEPTH: usize = 16;
const MAX_WORDS: usize = 100_000;

/// The folder to run in, which a leading `cd` or a crash script changes, and each stage's words.
pub(super) fn stages(words: &[String], mut folder: PathBuf) -> Result<(PathBuf, Vec<Vec<String>>)> {
    let mut words = match words {
        [line] if !folder.join(line).is_file() => split(line)?,
        _ => words.to_vec(),
    };
    if let Some(script) = crash_script(&words, &folder) {
        words = split(&read(&script)?)?;
        // clang leaves the preprocessed source beside the script.
        folder = script.parent().map_or(folder, Path::to_owned);
    }
    let mut stages = Vec::new();
    for stage in without_redirections(&words)?.split(|word| word == "&&") {
        match stage {
            [] => return Err(Error::BadCommand("the command, or a stage of it, is empty".into())),
            [cd, to] if cd == "cd" && stages.is_empty() => folder = folder.join(to),
            _ => {
                let mut expanded = Vec::new();
                expand(stage, &folder, 0, &mut expanded)?;
                stages.push(expanded);
            }
        }
    }
    if stages.is_empty() {
        return Err(Error::BadCommand("the command runs no program".into()));
    }
    Ok((folder, stages))
}

fn crash_script(words: &[String], folder: &Path) -> Option<PathBuf> {
    let script = match words {
        [script] => folder.join(script),
        [shell, script] if shell == "sh" || shell == "bash" => folder.join(script),
        _ => return None,
    };
    let mut start = Vec::new();
    File::open(&script).ok()?.take(64).read_to_end(&mut start).ok()?;
    decode(&start).as_bytes().starts_with(CRASH_SCRIPT_START).then_some(script)
}

/// Splits as a shell would, across the line continuations of sh, cmd and PowerShell.
fn split(text: &str) -> Result<Vec<String>> {
    let mut joined = String::new();
    for line in text.lines() {
        let line = line.trim_end();
        let line = line.strip_suffix(" ^").or(line.strip_suffix(" `")).unwrap_or(line);
        joined += line;
        joined.push('\n');
    }
    if std::path::MAIN_SEPARATOR == '\\' {
        joined = joined.replace(" \\\n", " ").replace('\\', "\\\\");
    }
    // `shlex` would make an empty word of a continuation that stands between two blanks.
    let joined = joined.replace(" \\\n", " ").replace("\t\\\n", " ");
    shlex::split(&joined).ok_or_else(|| {
        Error::BadCommand(format!("a quote is never closed in: {}", text.trim_end()))
    })
}

/// Output is always captured, so where the last stage sends it does not matter.
fn without_redirections(mut words: &[String]) -> Result<&[String]> {
    loop {
        words = match words {
            [rest @ .., last] if last == "2>&1" || last.ends_with(">/dev/null") => rest,
            [rest @ .., to, _] if [">", "2>", "&>", ">>"].contains(&to.as_str()) => rest,
            _ => break,
        };
    }
    match words.iter().find(|word| ["|", "||", ";", "<", ">", "2>"].contains(&word.as_str())) {
        Some(operator) => Err(Error::BadCommand(format!(
            "the command has `{operator}`, but only `&&` can join its stages; pass files between \
             them, or put it in a script for --test"
        ))),
        None => Ok(words),
    }
}

fn expand(words: &[String], folder: &Path, depth: usize, into: &mut Vec<String>) -> Result<()> {
    for word in words {
        match word.strip_prefix('@').filter(|name| !name.is_empty()) {
            None => into.push(word.clone()),
            Some(name) if depth == MAX_RESPONSE_DEPTH || into.len() > MAX_WORDS => {
                return Err(Error::BadCommand(format!("the response file {name} never ends")));
            }
            Some(name) if !folder.join(name).is_file() => {
                return Err(Error::NoSuchFile(format!("{name} (a response file)")));
            }
            Some(name) => expand(&split(&read(&folder.join(name))?)?, folder, depth + 1, into)?,
        }
    }
    Ok(())
}

fn read(path: &Path) -> Result<String> {
    Ok(decode(&fs::read(path).map_err(cannot(format!("read {}", path.display())))?))
}
