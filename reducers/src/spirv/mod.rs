//! SPIR-V for Vulkan and OpenCL. It is edited as assembly, and a binary is encoded for each try.

mod binary;
mod declare;
mod flow;
mod format;
mod grammar;
mod inst;
mod lex;
mod lexicon;
mod mend;
mod module;
mod numbers;
mod passes;
mod secrets;
mod types;

pub use binary::{Error, assemble, disassemble, is_binary};

use self::module::Module;
use crate::edit::{Edit, Patch};
use crate::language::{Checks, Definition, Hints, Language, Pass, Reading, Review, Size, Validity};

pub(crate) use self::binary::from_half;
pub(crate) use self::lexicon::is_builtin_name;
pub(crate) use self::numbers::is_code;

pub struct Spirv {
    hints: Hints,
}

impl Spirv {
    pub fn new(hints: Hints) -> Self {
        Spirv { hints }
    }
}

struct Parsed<'t> {
    module: Module<'t>,
    hints: &'t Hints,
}

impl crate::analysis::Analysis for Spirv {}

impl Language for Spirv {
    fn passes(&self) -> Vec<Pass> {
        passes::ALL.iter().map(|(pass, _)| *pass).collect()
    }

    fn size(&self, text: &str) -> Size {
        lex::words(text).fold(Size::default(), |size, span| {
            let word = &text[span];
            let weight = if word.starts_with('%') || word == "None" { 0 } else { word.len() };
            Size { tokens: size.tokens + 1, weight: size.weight + weight }
        })
    }

    fn read<'t>(&'t self, text: &'t str) -> Box<dyn Reading + 't> {
        Box::new(Parsed { module: Module::parse(text), hints: &self.hints })
    }

    fn format(&self, text: &str) -> Vec<Patch> {
        format::patches(&Module::parse(text))
    }
}

impl Reading for Parsed<'_> {
    fn propose(&self, pass: usize) -> Vec<Edit> {
        let mut edits = passes::ALL[pass].1(&self.module);
        edits.retain(|edit| !edit.patches.is_empty());
        edits
    }

    fn orphans(&self, edited: &str) -> Vec<Patch> {
        mend::patches(&self.module, &Module::parse(edited))
    }

    fn definitions(&self) -> Vec<Definition> {
        mend::definitions(&self.module)
    }

    fn admits(&self, candidate: &str) -> bool {
        self.is_no_worse(&Module::parse(candidate))
    }

    fn validity(&self, candidate: &str) -> Validity {
        self.validity_of(&Module::parse(candidate))
    }

    fn review(&self, edited: &str, checks: Checks) -> Review {
        let edited = Module::parse(edited);
        let orphans = || mend::patches(&self.module, &edited);
        Review::of(checks, orphans, || self.validity_of(&edited), || self.is_no_worse(&edited))
    }

    fn is_well_formed(&self) -> bool {
        mend::faults(&self.module) == 0
    }
}

impl Parsed<'_> {
    fn has_no_more(&self, candidate: &Module<'_>, count: fn(&Module<'_>) -> usize) -> bool {
        let now = count(candidate);
        now == 0 || now <= count(&self.module)
    }

    fn is_no_worse(&self, candidate: &Module<'_>) -> bool {
        self.has_no_more(candidate, mend::faults)
            && (!self.hints.no_new_ub || self.has_no_more(candidate, mend::undefined_reads))
    }

    /// Judges a candidate by its undefined reads alone. The rest is left to a real validator.
    fn validity_of(&self, candidate: &Module<'_>) -> Validity {
        self.has_no_more(candidate, mend::undefined_reads).into()
    }
}
