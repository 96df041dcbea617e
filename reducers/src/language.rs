//! What the search needs from a language. Knows nothing of how edits are scheduled or judged.

use crate::analysis::Analysis;
use crate::anonymise::Secrets;
use crate::edit::{Edit, Patch, Span};
use crate::lexicon::Lexicon;

/// The one meaning of "smaller". The search accepts only a strict decrease, so it ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size {
    /// Tokens, without comments and white space.
    pub tokens: usize,
    /// Orders texts of equally many tokens: plainer types and constants weigh less.
    pub weight: usize,
}

/// When a pass joins the search. A tier opens once those before it have nothing promising left.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tier {
    /// Big bets and deletions of whole declarations, blocks and statements.
    Coarse,
    /// Expressions, operands, types and other rewrites.
    Fine,
    /// Edits that ignore the grammar. They run on small texts only, within a budget.
    Polish,
}

/// A kind of edit, as the scheduler and `--stats` see it.
#[derive(Clone, Copy, Debug)]
pub struct Pass {
    pub name: &'static str,
    pub tier: Tier,
    /// The share of this pass's edits expected to keep the failure, until the search has learned it.
    pub prior: f64,
    /// Whether declarations that an edit leaves unused go with it.
    pub takes_orphans: bool,
}

impl Pass {
    pub const fn new(name: &'static str, tier: Tier, prior: f64) -> Self {
        Pass { name, tier, prior, takes_orphans: true }
    }

    /// For edits that must leave dead code alone, since dead code can be the trigger.
    #[must_use]
    pub const fn leaving_orphans(self) -> Self {
        Pass { takes_orphans: false, ..self }
    }
}

/// The shader languages that share one parser.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Dialect {
    #[default]
    Hlsl,
    Glsl,
    Slang,
}

/// What the user and the failure tell a language about the case.
#[derive(Clone, Debug, Default)]
pub struct Hints {
    /// The language of a shader. It means nothing to an IR.
    pub dialect: Dialect,
    /// The entry point that the command names.
    pub entry: Option<String>,
    /// The macros that the compiler and the command define, spelt as after `-D`, if the text is not expanded.
    pub defines: Option<Vec<String>>,
    /// The function that the crash names, as the compiler printed it (perhaps mangled).
    pub blamed: Option<String>,
    /// Propose nothing that brings in poison, null pointers or uninitialised reads.
    pub no_new_ub: bool,
    /// The result is to be run, so nothing that compilers may read differently comes in either.
    pub is_executed: bool,
    /// Hold a candidate to the language's rules alone. It may gain features, warnings and dead code.
    pub may_gain_features: bool,
}

/// Whether a candidate is valid, supposing that the text it was made from is.
#[derive(Debug, PartialEq, Eq)]
pub enum Validity {
    Kept,
    /// With patches over the candidate that may restore it.
    Lost(Vec<Patch>),
}

impl From<bool> for Validity {
    fn from(is_kept: bool) -> Self {
        if is_kept { Validity::Kept } else { Validity::Lost(Vec::new()) }
    }
}

/// Something that goes as an orphan with its last use.
pub struct Definition {
    pub span: Span,
    /// The offset of each use.
    pub uses: Vec<usize>,
}

/// What to look for in an edited text.
#[derive(Clone, Copy, Debug)]
pub struct Checks {
    pub orphans: bool,
    pub validity: bool,
}

/// The first thing that is wrong with an edited text.
#[derive(Debug, PartialEq, Eq)]
pub enum Review {
    /// The patches of `Reading::orphans`.
    Unfinished(Vec<Patch>),
    /// With patches that may restore its validity.
    Invalid(Vec<Patch>),
    /// It is not worth a compiler run.
    Refused,
    Sound,
}

impl Review {
    /// Asks each question only if the answer to the one before is good.
    pub(crate) fn of(
        checks: Checks,
        orphans: impl FnOnce() -> Vec<Patch>,
        validity: impl FnOnce() -> Validity,
        admits: impl FnOnce() -> bool,
    ) -> Review {
        if let Some(patches) = checks.orphans.then(orphans).filter(|patches| !patches.is_empty()) {
            return Review::Unfinished(patches);
        }
        match checks.validity.then(validity) {
            Some(Validity::Lost(patches)) => Review::Invalid(patches),
            _ if admits() => Review::Sound,
            _ => Review::Refused,
        }
    }
}

/// A source language or an IR, in its text form.
pub trait Language: Sync {
    /// Every pass, coarse to fine. `Reading::propose` takes an index into this list.
    fn passes(&self) -> Vec<Pass>;

    /// Must be cheap, and must take any fragment of a text as well as a whole one.
    fn size(&self, text: &str) -> Size;

    /// Parses a text. This never fails: what is not understood stays opaque.
    fn read<'t>(&'t self, text: &'t str) -> Box<dyn Reading + 't>;

    /// Patches that lay a text out tidily, without comments. They leave its size alone.
    fn format(&self, text: &str) -> Vec<Patch>;
}

/// One parsed text: the best so far.
pub trait Reading: Send + Sync {
    /// The edits of one pass, in a fixed order. The search may apply together any edits that do
    /// not overlap, and drops without a try each candidate that is not smaller.
    fn propose(&self, pass: usize) -> Vec<Edit>;

    /// Patches over `edited`, a text made from this one, that remove what the edits orphaned and
    /// mend what they left dangling. The search asks again until there are none.
    fn orphans(&self, edited: &str) -> Vec<Patch>;

    /// From these, the search estimates an edit's orphans without applying it.
    fn definitions(&self) -> Vec<Definition> {
        Vec::new()
    }

    /// Whether `candidate`, made from this text, is worth a compiler run.
    fn admits(&self, _candidate: &str) -> bool {
        true
    }

    /// Asked of each candidate, unless the search may trade validity for size.
    fn validity(&self, candidate: &str) -> Validity;

    /// `orphans`, `validity` and `admits` in one, so that a language can parse the text only once.
    fn review(&self, edited: &str, checks: Checks) -> Review {
        Review::of(
            checks,
            || self.orphans(edited),
            || self.validity(edited),
            || self.admits(edited),
        )
    }

    /// A rough test of validity. It breaks ties when the search may trade validity for size.
    fn is_well_formed(&self) -> bool;
}

/// A language that can be reduced, anonymised and audited.
pub trait FullLanguage: Language + Analysis + Secrets + Lexicon + Send {}

impl<T: Language + Analysis + Secrets + Lexicon + Send> FullLanguage for T {}
