//! The one verdict on `share/`: safe to post, or what to read first and why. The terminal,
//! `result.json` and the triage page all show this and decide nothing themselves.

use std::path::Path;

use oracles::command::quote;
use serde::{Deserialize, Serialize};

use super::{Finding, Privacy};

/// The verdict's text lists so many places, and so many masks. Its fields have all of them.
const LISTED: usize = 10;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Clearance {
    pub status: Posting,
    /// The verdict as the owner reads it, a line each.
    pub text: Vec<String>,
    pub read: Vec<Reading>,
    /// What the report lacks because it is not known to be public. That does not make it unsafe.
    pub masked: Vec<Masked>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Posting {
    Safe,
    /// `share/` was written, but some of its lines need the owner's judgement.
    Read,
    /// `share/` was not written.
    #[default]
    Withheld,
}

/// Lines of a file in `share/` that the owner must read.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Reading {
    pub file: String,
    /// The first and the last, counted from 1.
    pub lines: [usize; 2],
    pub why: String,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Masked {
    pub text: String,
    /// The arguments with which the report shows it.
    pub shown_by: String,
}

impl Masked {
    pub(super) fn shown_by_allow(text: &str) -> Self {
        Masked { text: text.into(), shown_by: format!("--allow {}", quote(text)) }
    }

    pub(super) fn shown_by_allow_commits(text: &str) -> Self {
        Masked { text: text.into(), shown_by: "--allow-commits".into() }
    }
}

/// Where the owner must look. `code` has the name and the text of each file of code, and `script`
/// is `repro.sh`. If there is a `doubt` about the code as a whole, all of it must be read.
pub(super) fn readings(
    code: &[(String, String)],
    script: &str,
    doubt: Option<&str>,
    findings: &[Finding],
    privacy: &Privacy,
) -> Vec<Reading> {
    let whole = |(file, text): &(String, String), why: &str| Reading {
        file: file.clone(),
        lines: [1, text.lines().count().max(1)],
        why: why.to_owned(),
    };
    let script = [("repro.sh".to_owned(), script.to_owned())];
    if privacy.keep_names {
        let why = "it is NOT anonymised, because --keep-names was given";
        return code.iter().chain(&script).map(|file| whole(file, why)).collect();
    }
    let mut readings: Vec<Reading> =
        doubt.iter().flat_map(|why| code.iter().map(|file| whole(file, why))).collect();
    for finding in findings.iter().filter(|it| !privacy.allow.contains(&it.word)) {
        let why = format!("`{}` is {}; {}", finding.word, finding.what, finding.reason);
        let lines_in = |files: &[(String, String)]| -> Vec<Reading> {
            let lines = files.iter().flat_map(|(file, text)| {
                let lines = text.lines().zip(1..).filter(|(line, _)| has_word(line, &finding.word));
                lines.map(|(_, at)| Reading {
                    file: file.clone(),
                    lines: [at; 2],
                    why: why.clone(),
                })
            });
            lines.collect()
        };
        let found = [lines_in(code), lines_in(&script)].into_iter().find(|it| !it.is_empty());
        readings.extend(found.unwrap_or_else(|| code.iter().map(|it| whole(it, &why)).collect()));
    }
    readings
}

fn has_word(line: &str, word: &str) -> bool {
    let is_word_character = |it: char| it.is_alphanumeric() || it == '_';
    line.match_indices(word).any(|(at, _)| {
        !line[..at].ends_with(is_word_character)
            && !line[at + word.len()..].starts_with(is_word_character)
    })
}

impl Clearance {
    /// The verdict on a folder that was written.
    pub(super) fn of_written(share: &Path, read: Vec<Reading>, masked: Vec<Masked>) -> Self {
        let (status, headline) = match read.is_empty() {
            true => (Posting::Safe, "passed the audit, and is safe to post"),
            false => (Posting::Read, "is NOT safe to post unread. Read:"),
        };
        let mut text = vec![format!("{} {headline}", share.display())];
        text.extend(listed(&read, |Reading { file, lines: [first, last], why }| {
            let last = if last == first { String::new() } else { format!("-{last}") };
            format!("{file}:{first}{last}: {why}")
        }));
        if !masked.is_empty() {
            text.push("Its report masks what is not known to be public. To show it, add:".into());
            text.extend(listed(&masked, |Masked { text, shown_by }| {
                let is_evident = shown_by.starts_with("--allow ");
                if is_evident { shown_by.clone() } else { format!("{shown_by}, for {text}") }
            }));
        }
        Clearance { status, text, read, masked }
    }

    /// The verdict on a folder that was not written, and the reason.
    pub(super) fn withheld(reason: &str) -> Self {
        Clearance { text: reason.lines().map(str::to_owned).collect(), ..Clearance::default() }
    }

    /// The verdict on a folder that these findings keep from being written.
    pub(super) fn blocked(share: &Path, findings: &[Finding]) -> Self {
        let blocking = findings.iter().filter(|it| it.blocks);
        let lines: String =
            blocking.map(|it| format!("  `{}`: {}; {}\n", it.word, it.what, it.reason)).collect();
        Clearance::withheld(&format!(
            "PRIVATE WORDS SURVIVE, so nothing was written to {}:\n{lines}\
             If one may be posted, run again with --allow WORD. The reduced file is in private/.",
            share.display()
        ))
    }
}

fn listed<T>(items: &[T], line: impl Fn(&T) -> String) -> Vec<String> {
    let more = items.len().checked_sub(LISTED).filter(|&count| count > 0);
    let more = more.map(|count| format!("and {count} more, in result.json"));
    let lines = items.iter().take(LISTED).map(line).chain(more);
    lines.map(|line| format!("  {}", line.replace(char::is_control, " "))).collect()
}
