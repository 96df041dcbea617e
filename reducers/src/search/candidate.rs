//! Turns patches over the best text into a candidate, and says whether a result is better.

use crate::edit::{Document, Patch, fingerprint};
use crate::language::{Language, Reading, Size, Validity};

/// Removing an orphan can orphan more. This bounds a language that never stops asking.
const MAX_SWEEPS: usize = 64;

/// Which candidates may become the best.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Policy {
    /// Any. Validity only breaks ties.
    Smallest,
    /// Those in which neither the language's rules nor the compiler find a new fault.
    Valid,
    /// The compiler reports an error in the start already, so only the language's rules count.
    ValidByOwnRules,
}

/// How good a failing text is.
#[derive(Clone, Copy, Debug)]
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
    /// Whether it is invalid, in a search that must keep validity.
    is_ruled_out: bool,
}

impl Candidate {
    /// Equal for texts that differ only in layout.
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

/// The best text so far, parsed.
pub(super) struct Base<'a> {
    pub language: &'a dyn Language,
    pub document: &'a Document,
    pub reading: Box<dyn Reading + 'a>,
    pub standing: Standing,
    policy: Policy,
}

impl<'a> Base<'a> {
    pub fn new(
        language: &'a dyn Language,
        document: &'a Document,
        standing: Standing,
        policy: Policy,
    ) -> Self {
        let reading = language.read(document.text());
        Base { language, document, reading, standing, policy }
    }

    pub fn build<'p>(
        &self,
        patches: impl IntoIterator<Item = &'p Patch>,
        take_orphans: bool,
    ) -> Candidate {
        self.finish(self.document.apply(patches), take_orphans)
    }

    /// The candidate mended as the compiler's diagnostic suggests, if that is worth a try.
    pub fn repair(&self, rejected: &Candidate, diagnostic: &str) -> Option<Candidate> {
        let patches = self.reading.repair(rejected.document.text(), diagnostic);
        let mended = (!patches.is_empty()).then(|| rejected.document.apply(&patches))?;
        Some(self.finish(mended, true)).filter(|candidate| self.is_worth_a_try(candidate))
    }

    fn finish(&self, mut document: Document, take_orphans: bool) -> Candidate {
        for _ in 0..if take_orphans { MAX_SWEEPS } else { 0 } {
            let patches = self.reading.orphans(document.text());
            if patches.is_empty() {
                break;
            }
            document = document.apply(&patches);
        }
        let mut is_ruled_out = false;
        if self.policy != Policy::Smallest
            && let Validity::Lost(patches) = self.reading.validity(document.text())
        {
            document = document.apply(&patches);
            is_ruled_out =
                patches.is_empty() || self.reading.validity(document.text()) != Validity::Kept;
        }
        Candidate { size: self.language.size(document.text()), document, is_ruled_out }
    }

    pub fn is_worth_a_try(&self, candidate: &Candidate) -> bool {
        candidate.size < self.standing.size
            && !candidate.is_ruled_out
            && self.reading.admits(candidate.document.text())
    }

    /// The standing of a candidate that kept the failure, if it should become the best.
    pub fn improvement(&self, candidate: &Candidate, compiler_agrees: bool) -> Option<Standing> {
        let valid = match self.policy {
            Policy::Smallest => {
                compiler_agrees && self.language.read(candidate.document.text()).is_well_formed()
            }
            Policy::Valid if !compiler_agrees => return None,
            Policy::Valid | Policy::ValidByOwnRules => true,
        };
        let standing = Standing { size: candidate.size, valid };
        standing.beats(self.standing).then_some(standing)
    }
}
