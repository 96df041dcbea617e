//! Tells the owner what the audit found: what remains, why, and how much of the code is left.

use reducers::anonymise::Kept;
use reducers::audit::{Concern, Survivor, longest_shared_run};
use serde::Serialize;

use super::Privacy;
use crate::case::Case;

/// More tokens than this are more than a reproducer needs, however large the original was.
const MUCH_CODE: usize = 300;
/// A search that was cut short has left the owner's own code, and more tokens than this can hold
/// an algorithm.
const MUCH_UNREDUCED_CODE: usize = 100;
/// A search that has left more than one part in this many has hardly begun.
const MUCH_SHARE: usize = 4;
/// What `--allow` takes to share the code that a search left when it was cut short.
const UNFINISHED: &str = "unfinished-search";
/// How many characters of the longest shared run are quoted.
const QUOTED: usize = 400;

/// Something in the result that is not known to be public.
#[derive(Serialize)]
pub(crate) struct Finding {
    pub word: String,
    pub what: String,
    /// Why the word had to stay.
    pub reason: String,
    /// Whether the finding keeps `share/` from being written.
    pub blocks: bool,
}

/// One finding for each word. `kept` is what the renamer had to leave, with its reasons.
pub(super) fn of(mut survivors: Vec<Survivor>, kept: &[Kept], privacy: &Privacy) -> Vec<Finding> {
    survivors.sort_by(|a, b| (&a.word, a.concern).cmp(&(&b.word, b.concern)));
    survivors.dedup_by(|a, b| a.word == b.word);
    let finding = |survivor: Survivor| {
        let reason = match kept.iter().find(|it| is_about(it, &survivor)) {
            Some(kept) => &kept.reason,
            None if privacy.keep_names && privacy.waives(&survivor) => "--keep-names was given",
            None if privacy.allow.contains(&survivor.word) => "--allow was given",
            None if privacy.waives(&survivor) => "--constants=no was given",
            None => "no safe way to drop or replace it was found",
        };
        Finding {
            blocks: survivor.is_private() && !privacy.waives(&survivor),
            what: survivor.concern.to_string(),
            reason: reason.to_owned(),
            word: survivor.word,
        }
    };
    survivors.into_iter().map(finding).collect()
}

fn is_about(kept: &Kept, survivor: &Survivor) -> bool {
    match survivor.concern {
        Concern::Number => kept.what.split(' ').any(|spelling| spelling == survivor.word),
        _ => kept.what.contains(&survivor.word),
    }
}

/// How far the search went that made a case.
#[derive(Clone, Copy)]
pub(crate) struct SearchExtent {
    pub tokens_before: usize,
    /// False if a limit ended the search.
    pub is_finished: bool,
}

impl SearchExtent {
    /// What to say first if the search left `after` of the original's tokens, and that is much.
    pub(crate) fn warning(self, after: usize) -> Option<String> {
        let before = self.tokens_before;
        let (is_much, cause) = match self.is_finished {
            true => (after > MUCH_CODE, "the failure needs it"),
            false => (
                after > MUCH_UNREDUCED_CODE || after * MUCH_SHARE > before,
                "a limit ended the search",
            ),
        };
        is_much.then(|| {
            format!(
                "Much of the original code remains: {after} of {before} tokens, because {cause}. \
             Read it before you post it."
            )
        })
    }

    /// What keeps `share/` from being written if the search was cut short with `after` tokens left.
    pub(super) fn finding(self, after: usize, privacy: &Privacy) -> Option<Finding> {
        let is_much = !self.is_finished && after > MUCH_UNREDUCED_CODE && !privacy.keep_names;
        is_much.then(|| Finding {
            word: UNFINISHED.into(),
            what: format!("{after} tokens of the original code"),
            reason: "a limit ended the search, and the same call resumes it".into(),
            blocks: !privacy.allow.iter().any(|word| word == UNFINISHED),
        })
    }
}

/// The tokens and the text of the longest run that a result shares with its original.
pub(super) fn longest_run(result: &Case) -> (usize, String) {
    let original: Vec<&str> = result.source.files.iter().map(|file| &*file.text).collect();
    let run = longest_shared_run(&*result.language(), &original.join("\n"), result.text());
    (run.tokens, result.text()[run.span].split_whitespace().collect::<Vec<_>>().join(" "))
}

/// The text of `private/audit.txt`.
pub(super) fn describe(
    findings: &[Finding],
    hidden_arguments: &[String],
    (tokens, run): &(usize, String),
    privacy: &Privacy,
) -> String {
    let mut text = String::new();
    if privacy.keep_names {
        text += "Nothing was anonymised, because --keep-names was given.\n";
    }
    text += match findings.is_empty() {
        true => "Every word in share/ is public vocabulary, a plain number or newly generated.\n",
        false => "These remain from the original:\n",
    };
    for finding in findings {
        let label = if finding.blocks { "BLOCKS share/" } else { "remains" };
        text += &format!("  {label}: `{}`, {}; {}\n", finding.word, finding.what, finding.reason);
    }
    if !hidden_arguments.is_empty() {
        text += "\nThese arguments are not known to be public, and were dropped or replaced:\n";
        text.extend(hidden_arguments.iter().map(|arg| format!("  {arg}\n")));
    }
    let run: String = run.chars().take(QUOTED).collect();
    text + &format!("\nThe longest run of tokens shared with the original is {tokens}: {run}\n")
}
