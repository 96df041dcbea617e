//! Reads the `RUN:` lines of a test for LLVM's lit, and the commands in lit's report of a failure.

use std::path::Path;

use regex::Captures;

use super::posix::split_literally;
use crate::command::paths::file_name;
use crate::command::quote;
use crate::error::{Error, Result};
use crate::text::pattern;

/// Programs that check a compiler's output or prepare a folder, and so cannot be the failure.
const NOT_COMPILERS: [&str; 8] = [":", "FileCheck", "count", "diff", "grep", "mkdir", "rm", "true"];

/// The substitutions that stand for more than the program of their own name.
const PROGRAMS: [(&str, &str); 4] = [
    ("clang_cc1", "clang -cc1"),
    ("clang_dxc", "clang --driver-mode=dxc"),
    ("clangxx", "clang++"),
    ("dxc_target", "clang-dxc"),
];

/// The length of what stands before the command, on a line of lit's.
pub(super) fn prefix_length(line: &str) -> Option<usize> {
    let prefix = pattern!(
        r"^[\s/;#*]*(?:executed command:|RUN:(?: at line [0-9]+:?)?|: 'RUN: at line [0-9]+';)[ \t]*"
    );
    prefix.find(line).map(|found| found.end())
}

/// The words of the commands, joined by `&&`. `None` if the text is not lit's. `test` is `%s`.
pub(super) fn commands(text: &str, test: Option<&Path>) -> Option<Result<Vec<String>>> {
    // lit's own shell gives the line's number first, and the command on the next line.
    let text = pattern!(r"(?m)^(# RUN: at line [0-9]+)\r?\n").replace_all(text, "$1: ");
    let labelled = |label: &str| -> Vec<&str> {
        let lines = text.lines().filter(|line| line.contains(label));
        let commands = lines.filter_map(|line| {
            let before_comment = || Some(line.split_once(" # RUN: at line")?.0);
            prefix_length(line).map(|at| line[at..].trim()).or_else(before_comment)
        });
        commands.filter(|command| !command.is_empty()).collect()
    };
    // A report has both kinds of line. Only its `RUN:` lines have the pipes and redirections.
    let lines = [labelled("RUN:"), labelled("executed command:")];
    let lines = lines.into_iter().find(|lines| !lines.is_empty())?;
    Some(words(&lines.join("\n").replace("\\\n", " "), test))
}

fn words(script: &str, test: Option<&Path>) -> Result<Vec<String>> {
    let mut stages: Vec<Vec<String>> = Vec::new();
    for line in script.lines() {
        let words = split_literally(&substituted(line, test)?)?;
        for words in words.split(|word| word == "|" || word == "&&") {
            let mut stage = without_redirections(words);
            let is_check =
                |word: &String| NOT_COMPILERS.contains(&file_name(word).trim_end_matches(".exe"));
            if stage.iter().find(|word| file_name(word) != "not").is_none_or(is_check) {
                continue;
            }
            let number = stages.len();
            let has_input = stage[1..]
                .iter()
                .any(|word| word.contains('.') && !word.starts_with('-') && !is_version(word));
            if let Some(writer) = stages.last_mut().filter(|_| !has_input) {
                pass_through_file(writer, &mut stage, &format!("piped{number}.tmp"));
            }
            stages.push(stage);
        }
    }
    Ok(stages.join(&"&&".to_owned()))
}

/// Whether the word is a version such as `vulkan1.3`, and so no file.
fn is_version(word: &str) -> bool {
    word.rsplit('.').next().is_some_and(|last| last.starts_with(|c: char| c.is_ascii_digit()))
}

/// Stages cannot be piped, so `writer` writes `file` and `reader` reads it.
fn pass_through_file(writer: &mut Vec<String>, reader: &mut Vec<String>, file: &str) {
    match writer.windows(2).position(|pair| pair == ["-o", "-"]) {
        Some(flag) => writer[flag + 1] = file.to_owned(),
        None => writer.extend(["-o", file].map(String::from)),
    }
    match reader.windows(2).position(|pair| pair[0] != "-o" && pair[1] == "-") {
        Some(before) => reader[before + 1] = file.to_owned(),
        None => reader.push(file.to_owned()),
    }
}

/// LLVM's tools read a named file as they do their standard input, and write one after `-o`.
fn without_redirections(words: &[String]) -> Vec<String> {
    let (mut kept, mut words) = (Vec::new(), words.iter());
    while let Some(word) = words.next() {
        match word.as_str() {
            "<" => {}
            ">" | "2>" | "&>" => drop(words.next()),
            _ if word.starts_with("2>") || word.starts_with('>') => {}
            _ => kept.push(word.trim_start_matches('<').to_owned()),
        }
    }
    kept
}

fn substituted(line: &str, test: Option<&Path>) -> Result<String> {
    let line = pattern!(r"%if [^%]*%\{(.*?)%\}(?:\s*%else\s*%\{.*?%\})?").replace_all(line, "$1");
    let substitution = pattern!(r"%%|%/?([sSpt])\b|%([a-z][\w-]*)");
    if test.is_none() && pattern!(r"%/?[sSp]\b").is_match(&line) {
        return Err(Error::BadCommand(
            "the RUN line's %s stands for the test's own file; name that before `--`".into(),
        ));
    }
    let test = test.unwrap_or(Path::new(""));
    let folder = test.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    let replace = |found: &Captures| match (found.get(1).map(|it| it.as_str()), found.get(2)) {
        (Some("s"), _) => quote(&test.to_string_lossy()),
        (Some("t"), _) => "lit.tmp".to_owned(),
        (Some(_), _) => quote(&folder.to_string_lossy()),
        (None, Some(name)) => {
            let known = PROGRAMS.iter().find(|(known, _)| *known == name.as_str());
            known.map_or(name.as_str(), |(_, program)| program).to_owned()
        }
        (None, None) => "%".to_owned(),
    };
    Ok(substitution.replace_all(&line, replace).into_owned())
}
