//! Checks what is about to be shared against a closed list: public words, new names and what the
//! user allows. It is told nothing by the renamer: it reads the finished texts and decides for itself.

mod arguments;
mod log;
mod overlap;
mod prose;
mod slot;
mod version;

#[cfg(test)]
mod log_tests;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};
use std::fmt;

pub use log::Excerpt;
pub use overlap::{SharedRun, longest_shared_run};
pub use version::{Version, commits_in, is_public_device};
use words::{is_filler, is_telling, looks_generated, words};

use crate::edit::Span;
use crate::lexicon::numbers::{self, Number, Table};
use crate::lexicon::{Lexicon, Term, TermKind, public, words};

/// Shorter names than this tell nothing, and turn up by chance in any log.
const SHORTEST_NAME: usize = 4;

/// Why something should not be shared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Concern {
    Denied,
    /// A name that the original declares.
    Declared,
    /// The name of a file, a folder, the user or the host.
    Place,
    /// The contents of one of the user's buffers.
    Data,
    /// A word that is neither public nor new.
    Unknown,
    /// A number that is not plain, and that nothing accounts for.
    Number,
    /// Numbers in an order that can be recognised.
    Table,
    /// A name that the original declares, but that is also a word of the language.
    Homonym,
}

impl fmt::Display for Concern {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Concern::Denied => "a word that you denied",
            Concern::Declared => "a name that the original declares",
            Concern::Place => "the name of a file, a folder, the user or the host",
            Concern::Data => "a buffer that still holds values of yours",
            Concern::Unknown => "a word that is neither public vocabulary nor newly generated",
            Concern::Homonym => "a name of the original that is also a word of the language",
            Concern::Number => "a number that is not plain",
            Concern::Table => "a table of numbers",
        })
    }
}

/// Something that is not known to be public.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Survivor {
    /// The word as the original or the user spelled it. It may be a part of what `span` covers.
    pub word: String,
    pub concern: Concern,
    pub span: Span,
}

impl Survivor {
    fn new(text: &str, span: Span, concern: Concern) -> Self {
        Survivor { word: text[span.clone()].to_owned(), concern, span }
    }

    /// A survivor that covers the whole of a text.
    pub fn whole(text: &str, concern: Concern) -> Self {
        Survivor::new(text, 0..text.len(), concern)
    }

    /// Whether this survivor blocks all sharing, unless the user allows it.
    pub fn is_private(&self) -> bool {
        self.concern < Concern::Homonym
    }
}

/// What is known to be private, and what may be shared besides the public lists.
#[derive(Default)]
pub struct Audit {
    /// Every word of the original, comments included. None of them is new.
    seen: HashSet<String>,
    /// The whole numbers that all the files and macros of the result account for together.
    accounted: HashSet<u128>,
    /// The size of the result, which bounds the numbers of its lines and of its values.
    result_bytes: usize,
    declared: HashSet<String>,
    /// The words that must not turn up in a log or a report.
    private: HashMap<String, Concern>,
    denied: Vec<String>,
    /// Words that need no second look outside code.
    accepted: HashSet<String>,
    /// Names that the user lets a log have.
    allowed: HashSet<String>,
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
                TermKind::Fixed | TermKind::Number | TermKind::Text => continue,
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

    /// Reads the whole of a result whose parts are audited one by one, since a number in one part
    /// may count on from a number in another.
    pub fn learn_result(&mut self, lexicon: &dyn Lexicon, text: &str) {
        self.accounted = numbers::accounted_for(lexicon, text);
        self.result_bytes = text.len();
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

    /// Lets a name fill a slot in a log, or be a part of a symbol.
    pub fn allow(&mut self, name: &str) {
        self.allowed.insert(name.to_owned());
    }

    /// Lets logs, reports and commands repeat the words of a text that is audited in another way,
    /// or that the user allows. A denied word stays denied.
    pub fn accept(&mut self, text: &str) {
        let chains = prose::number_chains(text).map(|span| &text[span]);
        let found = words(text).map(|(_, word)| word).chain(chains).chain([text]);
        self.accepted.extend(found.map(str::to_owned));
    }

    fn is_accepted(&self, word: &str) -> bool {
        self.accepted.contains(word)
    }

    fn learn(&mut self, word: &str, concern: Concern) {
        let is_ordinary = !is_telling(word) && public::is_ordinary(word);
        if word.len() >= SHORTEST_NAME && !is_ordinary {
            let known = self.private.entry(word.to_owned()).or_insert(concern);
            *known = concern.min(*known);
        }
    }

    /// Everything in a reproducer that is neither public nor new.
    pub fn code(&self, lexicon: &dyn Lexicon, text: &str) -> Vec<Survivor> {
        let mut survivors = self.denied_in(text);
        survivors.extend(Table::all(lexicon, text).into_iter().map(|table| Survivor {
            word: table.name,
            concern: Concern::Table,
            span: table.entries[0].clone(),
        }));
        let accounted = numbers::accounted_for(lexicon, text);
        let is_accounted = |size| accounted.contains(&size) || self.accounted.contains(&size);
        let mut report = |span: Span, concern: Option<Concern>| {
            survivors.extend(concern.map(|concern| Survivor::new(text, span, concern)));
        };
        for Term { span, kind } in covering(lexicon.terms(text), text.len()) {
            let spelling = &text[span.clone()];
            match kind {
                TermKind::Fixed => {}
                TermKind::Number => {
                    let passes = match lexicon.number(spelling) {
                        Some(Number::Whole(whole)) => is_accounted(whole.unsigned_abs()),
                        number => number.is_some_and(Number::is_plain),
                    };
                    report(span, (!passes).then_some(Concern::Number));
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
                            true => (!numbers::is_plain(word)).then_some(Concern::Number),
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
        (!self.is_ours(word) && !lexicon.is_public(word)).then(|| self.why_private(word))
    }

    /// Whether we made the word up.
    fn is_ours(&self, word: &str) -> bool {
        is_filler(word)
            || looks_generated(word) && !self.seen.contains(word)
            || word == "main"
            || words::without_digits(word) == "repro"
    }

    fn why_private(&self, word: &str) -> Concern {
        match self.declared.contains(word) {
            true => Concern::Declared,
            false => self.private.get(word).copied().unwrap_or(Concern::Unknown),
        }
    }

    /// Each place where a denied word stands, in any case of any script.
    pub fn denied_in(&self, text: &str) -> Vec<Survivor> {
        if self.denied.is_empty() {
            return Vec::new();
        }
        let (mut folded, mut origins) = (String::new(), Vec::new());
        for (at, character) in text.char_indices() {
            folded.extend(fold(character));
            origins.resize(folded.len(), at..at + character.len_utf8());
        }
        let mut survivors = Vec::new();
        for word in &self.denied {
            let wanted: String = word.chars().flat_map(fold).collect();
            survivors.extend(folded.match_indices(&wanted).map(|(at, found)| Survivor {
                word: word.clone(),
                concern: Concern::Denied,
                span: origins[at].start..origins[at + found.len() - 1].end,
            }));
        }
        survivors
    }
}

/// Folds case by way of capitals, so that `ß` equals `ss` and Greek's two small sigmas are one.
fn fold(character: char) -> impl Iterator<Item = char> {
    character.to_lowercase().flat_map(char::to_uppercase).flat_map(char::to_lowercase)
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
