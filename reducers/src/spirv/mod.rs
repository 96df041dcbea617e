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
mod passes;
mod secrets;
mod types;

pub use binary::{Error, assemble, disassemble, is_binary};

use self::module::Module;
use crate::edit::{Edit, Patch};
use crate::language::{Hints, Language, Pass, Reading, Size, Validity};

pub(crate) use self::lexicon::is_builtin_name;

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

impl Language for Spirv {
    fn passes(&self) -> Vec<Pass> {
        passes::ALL.iter().map(|(pass, _)| *pass).collect()
    }

    fn size(&self, text: &str) -> Size {
        lex::words(text).fold(Size::default(), |size, span| {
            let weight = if text[span.clone()].starts_with('%') { 0 } else { span.len() };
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

    fn admits(&self, candidate: &str) -> bool {
        let candidate = Module::parse(candidate);
        mend::faults(&candidate) <= mend::faults(&self.module)
            && (!self.hints.no_new_ub
                || mend::undefined_reads(&candidate) <= mend::undefined_reads(&self.module))
    }

    /// The rest is left to a real validator.
    fn validity(&self, candidate: &str) -> Validity {
        let reads = mend::undefined_reads(&Module::parse(candidate));
        (reads == 0 || reads <= mend::undefined_reads(&self.module)).into()
    }

    fn is_well_formed(&self) -> bool {
        mend::faults(&self.module) == 0
    }
}
