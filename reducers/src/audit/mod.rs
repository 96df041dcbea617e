//! Checks what is about to be shared against the original. It is told nothing by the renamer, and
//! shares no code with it: it reads the finished texts and decides for itself what is private.

mod lexicon;
mod overlap;
pub mod public;
#[cfg(test)]
mod tests;
mod words;

use std::collections::{HashMap, HashSet};
use std::fmt;

pub use lexicon::{Lexicon, Term, TermKind};
pub use overlap::{SharedRun, longest_shared_run};
use words::{is_distinctive, is_ordinary, is_telling, looks_generated, words};

use crate::edit::Span;

/// Shorter names than this tell nothing, and turn up by chance in any log.
const SHORTEST_NAME: usize = 4;
/// A longer name is still caught whole, but is not looked for inside other words.
const LONGEST_EMBEDDED_NAME: usize = 96;

/// Why something should not be shared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Concern {
    Denied,
    /// The original declares it.
    Declared,
    /// The name of a file, a folder, the user or the host.
    Place,
    /// Neither public nor new.
    Unknown,
    /// The original declares it, but it is also a word of the language.
    Homonym,
    Number,
}

impl fmt::Display for Concern {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Concern::Denied => "a word that you denied",
            Concern::Declared => "a name that the original declares",
            Concern::Place => "the name of a file, a folder, the user or the host",
            Concern::Unknown => "a word that is neither public vocabulary nor newly generated",
            Concern::Homonym => "a name of the original that is also a word of the language",
            Concern::Number => "a number of the original",
        })
    }
}

/// Something of the original that is still there.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Survivor {
    /// As the original or the user spelled it. It may be a part of what `span` covers.
    pub word: String,
    pub concern: Concern,
    pub span: Span,
}

impl Survivor {
    /// Whether nothing may be shared while it is there, unless the user allows it.
    pub fn is_private(&self) -> bool {
        self.concern < Concern::Homonym
    }
}

/// What is known to be private.
#[derive(Default)]
pub struct Audit {
    /// Every word of the original, comments included. None of them is new.
    seen: HashSet<String>,
    numbers: HashSet<String>,
    declared: HashSet<String>,
    /// What must not turn up in a log or a report.
    private: HashMap<String, Concern>,
    denied: Vec<String>,
}

impl Audit {
    /// Reads one file of the original.
    pub fn learn_code(&mut self, lexicon: &dyn Lexicon, text: &str) {
        self.seen.extend(words(text).map(|(_, word)| word.to_owned()));
        for term in lexicon.terms(text) {
            let spelling = &text[term.span];
            let concern = match term.kind {
                TermKind::Declared => Concern::Declared,
                TermKind::Word => Concern::Unknown,
                TermKind::Number => {
                    self.numbers.insert(spelling.to_owned());
                    continue;
                }
                TermKind::Fixed | TermKind::Text => continue,
            };
            if concern == Concern::Declared {
                self.declared.insert(spelling.to_owned());
            }
            if !lexicon.is_public(spelling) {
                for (_, word) in words(spelling) {
                    self.learn(word, concern);
                }
            }
        }
    }

    /// Learns a file's stem, a user's name or the like.
    pub fn learn_place(&mut self, name: &str) {
        for (_, word) in words(name) {
            self.seen.insert(word.to_owned());
            self.learn(word, Concern::Place);
        }
    }

    /// Learns a folder's name. Only a compound one counts: folders are often named after the very
    /// pass or message that a report has to quote.
    pub fn learn_folder(&mut self, name: &str) {
        for (_, word) in words(name).filter(|(_, word)| is_telling(word)) {
            self.learn_place(word);
        }
    }

    /// Makes a text private wherever it stands, in any case and inside any word.
    pub fn deny(&mut self, secret: &str) {
        if !secret.is_empty() {
            self.denied.push(secret.to_owned());
        }
    }

    fn learn(&mut self, word: &str, concern: Concern) {
        if word.len() >= SHORTEST_NAME && !is_ordinary(word) {
            let known = self.private.entry(word.to_owned()).or_insert(concern);
            *known = concern.min(*known);
        }
    }

    /// Everything in a reproducer that is neither public nor new.
    pub fn code(&self, lexicon: &dyn Lexicon, text: &str) -> Vec<Survivor> {
        let mut survivors = self.denied_in(text);
        let mut report = |span: Span, concern: Option<Concern>| {
            let word = || text[span.clone()].to_owned();
            survivors.extend(concern.map(|concern| Survivor {
                word: word(),
                concern,
                span: span.clone(),
            }));
        };
        for Term { span, kind } in covering(lexicon.terms(text), text.len()) {
            let spelling = &text[span.clone()];
            match kind {
                TermKind::Fixed => {}
                TermKind::Number => {
                    let survives = is_distinctive(spelling) && self.numbers.contains(spelling);
                    report(span, survives.then_some(Concern::Number));
                }
                TermKind::Declared if spelling == "main" => {}
                TermKind::Declared if self.declared.contains(spelling) => {
                    let harmless = lexicon.is_public(spelling);
                    report(span, Some(if harmless { Concern::Homonym } else { Concern::Declared }));
                }
                TermKind::Declared | TermKind::Word => {
                    report(span, self.concern_of(lexicon, spelling));
                }
                TermKind::Text if lexicon.is_public(spelling.trim_matches('"')) => {}
                TermKind::Text => {
                    for (at, word) in words(spelling) {
                        let start = span.start + at;
                        let concern = match word.bytes().all(|byte| byte.is_ascii_digit()) {
                            true => is_distinctive(word).then_some(Concern::Number),
                            false => self.concern_of(lexicon, word),
                        };
                        report(start..start + word.len(), concern);
                    }
                }
            }
        }
        survivors
    }

    fn concern_of(&self, lexicon: &dyn Lexicon, word: &str) -> Option<Concern> {
        let is_filler = word.bytes().all(|byte| byte == b'x');
        let is_new = looks_generated(word) && !self.seen.contains(word);
        if is_filler || is_new || ["main", "repro"].contains(&word) || lexicon.is_public(word) {
            None
        } else if self.declared.contains(word) {
            Some(Concern::Declared)
        } else {
            Some(self.private.get(word).copied().unwrap_or(Concern::Unknown))
        }
    }

    /// The private names in a log or a report, whole or inside a longer word such as a mangled
    /// name. The words that any compiler's log or any report may use do not count.
    pub fn prose(&self, text: &str) -> Vec<Survivor> {
        let mut survivors = self.denied_in(text);
        for (at, word) in words(text) {
            let found = self.private.get_key_value(word).or_else(|| self.embedded_in(word));
            survivors.extend(found.map(|(name, &concern)| Survivor {
                word: name.clone(),
                concern,
                span: at..at + word.len(),
            }));
        }
        survivors
    }

    /// The private names in one word of a command. The compiler chose a flag's wording, so a plain
    /// word counts only where it is the whole value.
    pub fn argument(&self, text: &str) -> Vec<Survivor> {
        let value = text.split_once('=').map_or(text, |(_, value)| value);
        let mut survivors = self.prose(text);
        survivors.retain(|found| {
            let is_path = !text.starts_with('-') && text.contains(['/', '\\']);
            found.concern == Concern::Denied
                || found.word == value
                || is_path
                || is_telling(&found.word)
        });
        survivors
    }

    /// A compound name anywhere in `word`, or a plain one after its length, as mangling puts it.
    fn embedded_in(&self, word: &str) -> Option<(&String, &Concern)> {
        word.char_indices().find_map(|(start, _)| {
            let ends = start + SHORTEST_NAME..=word.len().min(start + LONGEST_EMBEDDED_NAME);
            ends.filter_map(|end| self.private.get_key_value(word.get(start..end)?)).find(
                |(name, _)| is_telling(name) || word[..start].ends_with(&name.len().to_string()),
            )
        })
    }

    fn denied_in(&self, text: &str) -> Vec<Survivor> {
        let text = text.to_ascii_lowercase();
        let mut survivors = Vec::new();
        for word in &self.denied {
            survivors.extend(text.match_indices(&word.to_ascii_lowercase()).map(|(at, found)| {
                Survivor {
                    word: word.clone(),
                    concern: Concern::Denied,
                    span: at..at + found.len(),
                }
            }));
        }
        survivors
    }
}

/// The terms, with free text wherever a language left a gap, so that no byte goes unread.
fn covering(terms: Vec<Term>, length: usize) -> Vec<Term> {
    let mut all = Vec::with_capacity(2 * terms.len());
    let mut done = 0;
    for term in terms {
        if done < term.span.start {
            all.push(Term { span: done..term.span.start, kind: TermKind::Text });
        }
        done = done.max(term.span.end);
        all.push(term);
    }
    all.push(Term { span: done..length, kind: TermKind::Text });
    all
}
