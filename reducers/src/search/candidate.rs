//! Turns patches over the best text into a candidate, and says whether a result is better.

use crate::edit::{Document, Patch, fingerprint};
use crate::language::{Checks, Language, Reading, Review, Size};

/// Removing an orphan can orphan more. This bounds a language that never stops asking.
const MAX_SWEEPS: usize = 64;
/// Restoring one thing can call for another, as when a dead function leaves a global unused.
const MAX_RESTORATIONS: usize = 4;

/// Which candidates may become the best.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Policy {
    /// Any candidate. Validity only breaks ties.
    Smallest,
    /// Candidates in which neither the language's rules nor the compiler find a new fault.
    Valid,
    /// The compiler reports an error in the start already, so only the language's rules count.
    ValidByOwnRules,
}

/// How good a failing text is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Standing {
    pub size: Size,
    pub valid: bool,
}

impl Standing {
    /// Fewer tokens win, and validity breaks ties.
    pub fn beats(self, other: Standing) -> bool {
        let rank = |it: Standing| (it.size.tokens, !it.valid, it.size.weight);
        rank(self) < rank(other)
    }
}

pub(super) struct Candidate {
    pub document: Document,
    pub size: Size,
    /// Whether the language refuses the text, or finds it invalid when validity must be kept.
    is_ruled_out: bool,
}

/// A text that shows the failure.
#[derive(Clone)]
pub(super) struct Best {
    pub document: Document,
    pub standing: Standing,
}

impl Candidate {
    /// A hash that is equal for texts that differ only in layout.
    pub fn fingerprint(&self) -> u64 {
        let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
        let mut dense: Vec<u8> = Vec::with_capacity(self.document.text().len());
        for chunk in self.document.text().split_ascii_whitespace().map(str::as_bytes) {
            if dense.last().is_some_and(is_word) && chunk.first().is_some_and(is_word) {
                dense.push(b' ');
            }
            dense.extend_from_slice(chunk);
        }
        fingerprint(dense)
    }
}

type AnyReading<'t> = Box<dyn Reading + 't>;

self_cell::self_cell!(
    struct Parsed<'a> {
        owner: (&'a dyn Language, Document),
        #[covariant]
        dependent: AnyReading,
    }
);

/// The best text so far, parsed.
pub(super) struct Base<'a> {
    parsed: Parsed<'a>,
    pub standing: Standing,
    pub policy: Policy,
}

impl<'a> Base<'a> {
    pub fn new(language: &'a dyn Language, best: Best, policy: Policy) -> Self {
        let parsed = Parsed::new((language, best.document), |(language, document)| {
            language.read(document.text())
        });
        Base { parsed, standing: best.standing, policy }
    }

    pub fn language(&self) -> &'a dyn Language {
        self.parsed.borrow_owner().0
    }

    pub fn document(&self) -> &Document {
        &self.parsed.borrow_owner().1
    }

    pub fn reading(&self) -> &dyn Reading {
        &**self.parsed.borrow_dependent()
    }

    pub fn build<'p>(
        &self,
        patches: impl IntoIterator<Item = &'p Patch>,
        take_orphans: bool,
    ) -> Candidate {
        let mut document = self.document().apply(patches);
        let mut checks =
            Checks { orphans: take_orphans, validity: self.policy != Policy::Smallest };
        let (mut sweeps, mut restorations) = (0, 0);
        let is_ruled_out = loop {
            let patches = match self.reading().review(document.text(), checks) {
                Review::Unfinished(patches) => {
                    sweeps += 1;
                    checks.orphans = sweeps < MAX_SWEEPS;
                    patches
                }
                Review::Invalid(patches)
                    if restorations < MAX_RESTORATIONS && !patches.is_empty() =>
                {
                    (restorations, checks.orphans) = (restorations + 1, false);
                    patches
                }
                review => break review != Review::Sound,
            };
            document = document.apply(&patches);
        };
        Candidate { size: self.language().size(document.text()), document, is_ruled_out }
    }

    pub fn is_worth_a_try(&self, candidate: &Candidate) -> bool {
        candidate.size < self.standing.size && !candidate.is_ruled_out
    }

    /// What `improvement` will most likely give if a candidate keeps the failure.
    pub fn hope(&self, candidate: &Candidate) -> Best {
        let standing = Standing { size: candidate.size, ..self.standing };
        let as_it_is = || Best { document: candidate.document.clone(), standing };
        self.improvement(candidate, self.standing.valid).unwrap_or_else(as_it_is)
    }

    /// A candidate that kept the failure, if it should become the best.
    pub fn improvement(&self, candidate: &Candidate, compiler_agrees: bool) -> Option<Best> {
        let valid = match self.policy {
            Policy::Smallest => {
                compiler_agrees && self.language().read(candidate.document.text()).is_well_formed()
            }
            Policy::Valid if !compiler_agrees => return None,
            Policy::Valid | Policy::ValidByOwnRules => true,
        };
        let standing = Standing { size: candidate.size, valid };
        standing
            .beats(self.standing)
            .then(|| Best { document: candidate.document.clone(), standing })
    }
}
