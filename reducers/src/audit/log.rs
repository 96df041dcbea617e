//! The audit of what a program prints. A line must fit the messages of public compilers: its words
//! belong to their whole strings, or else fill a slot with a value that `slot` lets pass.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::prose::number_chains;
use super::slot::{Setting, regex};
use super::words::words;
use super::{Audit, Concern, Survivor};
use crate::edit::Span;
use crate::lexicon::public::messages::{self, Usage};

/// No string of more words is looked for.
const LONGEST_STRING: usize = 100;
/// A string of so many words is no accident. A shorter one must also stand where it belongs.
const TELLING_STRING: usize = 3;
/// The most words in a slot between two strings of one message.
const LONGEST_SLOT: usize = 12;

/// What a text is known to be, before it is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Excerpt {
    /// Lines as a program printed them.
    Lines,
    /// What filled one slot, such as the name of a pass.
    Slot,
    /// The condition of an assertion.
    Condition,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Standing {
    Undecided,
    /// A part of a public compiler's string.
    Message,
    /// A value that has passed.
    Value,
    Private,
}

struct Word<'t> {
    text: &'t str,
    span: Span,
    standing: Standing,
    /// Whether a string starts here that a value may come before.
    has_slot_before: bool,
    /// Whether a string ends here that a value may follow.
    has_slot_after: bool,
}

/// A run of words that is a public compiler's string.
struct Found {
    words: Range<usize>,
    key: String,
    usage: Usage,
}

struct Line<'t> {
    text: &'t str,
    words: Vec<Word<'t>>,
    strings: Vec<Found>,
}

impl Audit {
    /// What must be taken out of a text that a program printed. Each survivor is a whole clause,
    /// since the public words of a private sentence would give it away.
    pub fn log(&self, text: &str, excerpt: Excerpt) -> Vec<Survivor> {
        let mut survivors = self.denied_in(text);
        let chains = number_chains(text).filter(|it| !self.is_accepted(&text[it.clone()]));
        survivors.extend(chains.map(|span| Survivor::new(text, span, Concern::Place)));
        // An assertion quotes its strings with their escapes.
        let (spaced, mut start) = (text.replace(r"\n", "  ").replace(r"\t", "  "), 0);
        for line in spaced.split('\n') {
            for span in self.private_clauses(line, excerpt) {
                let span = start + span.start..start + span.end;
                survivors.push(Survivor::new(text, span, Concern::Unknown));
            }
            start += line.len() + 1;
        }
        survivors
    }

    fn private_clauses(&self, text: &str, excerpt: Excerpt) -> Vec<Span> {
        let mut line = Line::new(text);
        line.mark_messages();
        for (span, is_public) in self.fields(text) {
            let inside = line.words.iter_mut().filter(|word| span.contains(&word.span.start));
            for word in inside.filter(|word| word.standing == Standing::Undecided) {
                word.standing = if is_public { Standing::Value } else { Standing::Private };
            }
        }
        line.mark_short_strings(|word| self.is_value(word, Setting::Message));

        let conditions = match excerpt {
            Excerpt::Condition => std::iter::once(0..text.len()).collect(),
            _ => conditions_in(text),
        };
        let is_code = CODE.is_match(text);
        let has_message = line.words.iter().any(|word| word.standing == Standing::Message);
        let is_entry = excerpt == Excerpt::Slot || STACK_ENTRY.is_match(text);
        for gap in line.gaps() {
            let before = gap.start.checked_sub(1).map(|at| &line.words[at]);
            let is_slot = before.map_or(is_entry, |word| word.has_slot_after)
                || line.words.get(gap.end).is_some_and(|word| word.has_slot_before);
            // Besides its values, a slot may hold one plain word that is a string of its own.
            let mut has_room = true;
            for at in gap {
                let word = &line.words[at];
                if word.standing != Standing::Undecided {
                    continue;
                }
                let condition = conditions.iter().find(|span| span.contains(&word.span.start));
                let setting = match condition {
                    Some(span) if is_quoted(&text[span.start..word.span.start]) => Setting::Slot,
                    Some(_) => Setting::Condition,
                    None if is_code => Setting::Code,
                    None if is_slot || has_message && line.follows_quote(at) => Setting::Slot,
                    None if has_message => Setting::Message,
                    None => Setting::Bare,
                };
                let is_string = || self.is_lone_string(word.text);
                let is_alone = !line.has_plain_neighbour(at, |it| self.is_value(it, setting));
                let passes = self.is_value(word.text, setting)
                    || match setting {
                        Setting::Bare | Setting::Message => false,
                        Setting::Slot => is_string() && std::mem::take(&mut has_room),
                        Setting::Code => is_alone && is_string(),
                        Setting::Condition => {
                            is_alone && messages::usage(word.text).has(Usage::ASSERTED)
                        }
                    };
                line.words[at].standing = if passes { Standing::Value } else { Standing::Private };
            }
        }
        line.private_clauses(has_message || is_code || !conditions.is_empty())
    }
}

/// An instruction of LLVM or SPIR-V, or a line of a shader that a diagnostic quotes.
static CODE: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?x) ^\s*(?: [0-9]*\ *\| | Op[A-Z] | (?:let|param|block|func)\s+% | \[\w+[(\]]
            | (?:(?:tail\ )?call|store|ret|br|switch|define|declare|label|ptr|i[0-9]+)\ | \w+\(% )
        | [%@!][\w.]+(?::\w+)?(?:\([^()]*\))?\ = | \bG_[A-Z_]+\ ",
    )
});
/// An entry of LLVM's stack dump, which may be any string.
static STACK_ENTRY: LazyLock<Regex> = LazyLock::new(|| regex(r"^[0-9]+\.\s"));

/// Where a line quotes a compiler's own code: an assertion's condition, and its function.
fn conditions_in(line: &str) -> Vec<Span> {
    static QUOTED: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"(?x) :[0-9]+:\ (.*):\ Assertion\ [`'](.*?)(?:'\ failed|$) | Assertion\ [`'](.*?)(?:'\ failed|$)
            | (?:Assertion\ failed:|assert\ failure:|Expression:|^\s*Func:)(.*) | \b(?:assert|ASSERT)\((.*)\)",
        )
    });
    let found = QUOTED.captures(line);
    found.iter().flat_map(|found| found.iter().skip(1).flatten()).map(|it| it.range()).collect()
}

/// Whether a string is still open at the end of some code.
fn is_quoted(code: &str) -> bool {
    (code.matches('"').count() - code.matches("\\\"").count()) % 2 == 1
}

impl<'t> Line<'t> {
    fn new(text: &'t str) -> Self {
        let word = |(at, text): (usize, &'t str)| Word {
            text,
            span: at..at + text.len(),
            standing: Standing::Undecided,
            has_slot_before: false,
            has_slot_after: false,
        };
        let (words, mut strings): (Vec<Word>, _) = (words(text).map(word).collect(), Vec::new());
        for start in 0..words.len() {
            let mut key = String::new();
            for (at, word) in words.iter().enumerate().skip(start).take(LONGEST_STRING) {
                key.extend([if at == start { "" } else { " " }, word.text]);
                let usage = messages::usage(&key);
                if usage.has(Usage::STRING) && key.contains(char::is_alphabetic) {
                    strings.push(Found { words: start..at + 1, key: key.clone(), usage });
                }
            }
        }
        Line { text, words, strings }
    }

    fn mark(&mut self, string: usize) {
        let Found { words, usage, .. } = &self.strings[string];
        self.words[words.clone()].iter_mut().for_each(|word| word.standing = Standing::Message);
        self.words[words.start].has_slot_before |= usage.has(Usage::SLOT_BEFORE);
        self.words[words.end - 1].has_slot_after |= usage.has(Usage::SLOT_AFTER);
    }

    /// Marks the long strings, and each two that follow one another in a message and are long together.
    fn mark_messages(&mut self) {
        for first in 0..self.strings.len() {
            if self.strings[first].words.len() >= TELLING_STRING {
                self.mark(first);
            }
            for second in first + 1..self.strings.len() {
                let (one, next) = (&self.strings[first], &self.strings[second]);
                let is_marked = |string: &Found| {
                    self.words[string.words.clone()]
                        .iter()
                        .all(|it| it.standing == Standing::Message)
                };
                let is_telling = one.words.len() + next.words.len() >= TELLING_STRING;
                if (one.words.end..=one.words.end + LONGEST_SLOT).contains(&next.words.start)
                    && (is_telling || is_marked(one))
                    && messages::follows(&one.key, &next.key)
                {
                    self.mark(first);
                    self.mark(second);
                }
            }
        }
    }

    /// Marks each string of two words that is not the middle of some longer sentence.
    fn mark_short_strings(&mut self, is_value: impl Fn(&str) -> bool) {
        let mut last_end = None;
        for string in 0..self.strings.len() {
            let Found { words, usage, .. } = &self.strings[string];
            let (start, end) = (words.start, words.end);
            let is_edge = |neighbour: usize, between: usize, slot: Usage| {
                let word = &self.words[neighbour];
                !self.is_joined(between)
                    || usage.has(slot)
                    || word.standing != Standing::Undecided
                    || is_value(word.text)
            };
            let abuts_another = last_end.is_some_and(|last| last >= start && self.is_joined(start));
            if words.len() == 2
                && self.words[start..end].iter().any(|word| word.standing == Standing::Undecided)
                && self.words[start..end].iter().all(|word| word.standing != Standing::Private)
                && !abuts_another
                && (start == 0 || is_edge(start - 1, start, Usage::SLOT_BEFORE))
                && (end == self.words.len() || is_edge(end, end, Usage::SLOT_AFTER))
            {
                self.mark(string);
                last_end = Some(end);
            }
        }
    }

    /// What stands between a word and the one before it.
    fn signs_before(&self, at: usize) -> &str {
        let start = at.checked_sub(1).map_or(0, |before| self.words[before].span.end);
        &self.text[start..self.words[at].span.start]
    }

    /// Whether a word goes on from the one before it, as in a sentence or a name.
    fn is_joined(&self, at: usize) -> bool {
        at > 0 && self.signs_before(at).chars().all(|sign| " \t-+/.".contains(sign))
    }

    fn follows_quote(&self, at: usize) -> bool {
        self.signs_before(at).ends_with(['\'', '"'])
    }

    /// Whether only a blank parts a word from another that is no value, as in prose but not in code.
    fn has_plain_neighbour(&self, at: usize, is_value: impl Fn(&str) -> bool) -> bool {
        let is_plain = |word: &Word| word.standing != Standing::Message && !is_value(word.text);
        let is_spaced = |at: usize| self.signs_before(at).trim().is_empty();
        at > 0 && is_spaced(at) && is_plain(&self.words[at - 1])
            || self.words.get(at + 1).is_some_and(|next| is_spaced(at + 1) && is_plain(next))
    }

    /// The runs of words that are in no message.
    fn gaps(&self) -> Vec<Range<usize>> {
        self.runs(|_| true)
    }

    /// The gaps, cut before each word that does not `go_on`.
    fn runs(&self, goes_on: impl Fn(usize) -> bool) -> Vec<Range<usize>> {
        let mut runs: Vec<Range<usize>> = Vec::new();
        for at in (0..self.words.len()).filter(|&at| self.words[at].standing != Standing::Message) {
            match runs.last_mut() {
                Some(run) if run.end == at && goes_on(at) => run.end += 1,
                _ => runs.push(at..at + 1),
            }
        }
        runs
    }

    /// Each clause that has a private word. A line that fits nothing is one clause.
    fn private_clauses(&self, has_clauses: bool) -> Vec<Span> {
        let is_break = |signs: &str| {
            signs.contains(['"', '\'', '`']) || signs.contains(": ") || signs.contains("&&")
        };
        let clauses = self.runs(|at| !has_clauses || !is_break(self.signs_before(at)));
        let clauses = clauses.into_iter().map(|clause| &self.words[clause]);
        clauses
            .filter(|words| words.iter().any(|word| word.standing == Standing::Private))
            .map(|words| words[0].span.start..words[words.len() - 1].span.end)
            .collect()
    }
}
