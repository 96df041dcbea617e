//! HLSL, GLSL and Slang, which share a tree, a resolver and most passes. A [`Dialect`] says which
//! of them a text is in.

mod abridge;
mod ambiguity;
mod bindings;
mod dialect;
mod features;
mod footprint;
mod format;
pub(crate) mod lexer;
mod modules;
mod orphans;
mod parser;
mod passes;
mod privacy;
mod program;
mod review;
mod rewrite;
mod shader;
mod size;
mod suspects;
mod tree;
mod type_table;
mod types;
mod validity;
mod vocabulary;
mod workarounds;

pub use self::dialect::Dialect;

pub(crate) use self::parser::match_brackets;

use self::shader::Shader;
use crate::analysis::{
    Ambiguous, Analysis, DeclaredResource, Entries, Reference, Rewrite, Rewriting, Suspect,
};
use crate::edit::{Edit, Patch};
use crate::language::{Checks, Definition, Hints, Language, Pass, Reading, Review, Size, Validity};

pub struct Hlsl {
    hints: Hints,
}

impl Hlsl {
    pub fn new(hints: Hints) -> Self {
        Hlsl { hints }
    }

    /// With no hint but the dialect.
    pub fn of(dialect: Dialect) -> Self {
        Hlsl::new(Hints { dialect, ..Hints::default() })
    }
}

/// What the parser makes of any bytes: the source printed from the tree, and whether every part
/// of it was understood.
pub fn round_trip(source: &[u8], dialect: Dialect) -> (Vec<u8>, bool) {
    let tree = parser::parse(source, dialect);
    (tree.print(), !tree.has_errors())
}

impl Language for Hlsl {
    fn passes(&self) -> Vec<Pass> {
        passes::of(self.hints.dialect).map(|(pass, _)| *pass).collect()
    }

    fn size(&self, text: &str) -> Size {
        size::of(text, self.hints.dialect)
    }

    fn read<'t>(&'t self, text: &'t str) -> Box<dyn Reading + 't> {
        Box::new(Shader::new(text, &self.hints))
    }

    fn format(&self, text: &str) -> Vec<Patch> {
        format::patches(text, self.hints.dialect)
    }
}

impl Analysis for Hlsl {
    fn references(&self, text: &str) -> Vec<Reference> {
        modules::references(text)
    }

    fn ambiguities(&self, text: &str) -> Vec<Ambiguous> {
        ambiguity::find(&Shader::new(text, &self.hints))
    }

    fn dead_code(&self, text: &str) -> Vec<Patch> {
        passes::dead_code(&Shader::new(text, &self.hints))
    }

    fn features(&self, text: &str) -> Vec<String> {
        features::features(text, self.hints.dialect)
    }

    fn ingredients(&self, text: &str) -> Option<std::collections::BTreeSet<String>> {
        Some(features::ingredients(&Shader::new(text, &self.hints)))
    }

    fn footprint_patches(&self, text: &str) -> [Vec<Patch>; 2] {
        footprint::patches(&Shader::new(text, &self.hints))
    }

    fn resources(&self, text: &str) -> Vec<DeclaredResource> {
        bindings::resources(&parser::parse(text.as_bytes(), self.hints.dialect))
    }

    fn unused_declarations(&self, text: &str, entries: Entries<'_>) -> Option<Vec<Patch>> {
        privacy::unused_declarations(text, entries, self.hints.dialect)
    }

    fn missing_include<'t>(&self, expanded: &'t str) -> Option<&'t str> {
        privacy::missing_include(expanded)
    }

    fn suspects(&self, text: &str) -> Vec<Suspect> {
        suspects::find(&Shader::new(text, &self.hints))
    }

    fn rewrites(&self) -> Vec<Rewrite> {
        workarounds::all().collect()
    }

    fn rewritings(
        &self,
        text: &str,
        rewrite: usize,
        wanted: &dyn Fn(usize) -> bool,
        taken: &[&str],
    ) -> Vec<Rewriting> {
        workarounds::apply(&Shader::new(text, &self.hints), rewrite, wanted, taken)
    }

    fn undeclared_names(&self, expanded: &str, whole: &str) -> std::collections::BTreeSet<String> {
        privacy::undeclared_names(expanded, whole, self.hints.dialect)
    }
}

impl Reading for Shader<'_> {
    fn propose(&self, pass: usize) -> Vec<Edit> {
        let mut edits =
            passes::of(self.dialect()).nth(pass).map_or(Vec::new(), |(_, propose)| propose(self));
        edits.retain(|edit| !edit.patches.is_empty());
        edits
    }

    fn orphans(&self, edited: &str) -> Vec<Patch> {
        orphans::patches_of(self, &orphans::parse(self, edited))
    }

    fn definitions(&self) -> Vec<Definition> {
        orphans::definitions(self)
    }

    fn admits(&self, candidate: &str) -> bool {
        review::admits_all(self) || review::admits(self, &Shader::new(candidate, self.hints))
    }

    fn validity(&self, candidate: &str) -> Validity {
        review::validity(self, &Shader::new(candidate, self.hints))
    }

    fn review(&self, edited: &str, checks: Checks) -> Review {
        review::of(self, edited, checks)
    }

    fn is_well_formed(&self) -> bool {
        validity::is_well_formed(self)
    }
}
