//! What the jobs ask of a shader besides reducing and hiding it, and the forms of the answers.

use std::collections::BTreeSet;
use std::fmt;

use crate::edit::{Patch, Span};

/// An IR has none of these things, so each answer is empty by default.
pub trait Analysis {
    /// Each place where it names a module.
    fn references(&self, _text: &str) -> Vec<Reference> {
        Vec::new()
    }

    /// Each place that compilers may read differently, the outermost first.
    fn ambiguities(&self, _text: &str) -> Vec<Ambiguous> {
        Vec::new()
    }

    /// Patches that remove the code that no entry point reaches, if a function is among it.
    fn dead_code(&self, _text: &str) -> Vec<Patch> {
        Vec::new()
    }

    /// What a reduced shader is made of, in words of its language.
    fn features(&self, _text: &str) -> Vec<String> {
        Vec::new()
    }

    /// The constructs of a shader that may be what a compiler fails on, without those that only carry
    /// values in and out. `None` if the language cannot tell.
    fn ingredients(&self, _text: &str) -> Option<BTreeSet<String>> {
        None
    }

    /// Patches with which a shader needs smaller buffers: those that leave it one thread, and those
    /// that make each literal index 0.
    fn footprint_patches(&self, _text: &str) -> [Vec<Patch>; 2] {
        Default::default()
    }

    /// The global declarations that may be resources.
    fn resources(&self, _text: &str) -> Vec<DeclaredResource> {
        Vec::new()
    }

    /// Patches that remove what `entries` do not reach from a text whose macros are expanded.
    /// `None` if it has no such entry point.
    fn unused_declarations(&self, _text: &str, _entries: Entries<'_>) -> Option<Vec<Patch>> {
        None
    }

    /// The first header that a preprocessed shader still includes, and that comes with no compiler.
    fn missing_include<'t>(&self, _expanded: &'t str) -> Option<&'t str> {
        None
    }

    /// The parts of a shader that a compiler may fail on, each with a way to take it out.
    fn suspects(&self, _text: &str) -> Vec<Suspect> {
        Vec::new()
    }

    /// The changes that keep a shader's meaning, the least intrusive first.
    fn rewrites(&self) -> Vec<Rewrite> {
        Vec::new()
    }

    /// The ways to apply one of `rewrites` to an expanded text, at the tokens whose offsets are `wanted`.
    /// No new variable gets a name that is `taken`.
    fn rewritings(
        &self,
        _text: &str,
        _rewrite: usize,
        _wanted: &dyn Fn(usize) -> bool,
        _taken: &[&str],
    ) -> Vec<Rewriting> {
        Vec::new()
    }

    /// The names in `expanded` that neither it nor any branch of `whole` declares.
    fn undeclared_names(&self, _expanded: &str, _whole: &str) -> BTreeSet<String> {
        BTreeSet::new()
    }
}

/// The modules that come with slangc.
pub(crate) const BUILT_IN_MODULES: [&str; 4] =
    ["glsl", "slang/neural", "slang/workgraph", "experimental/workgraph"];

/// A declaration that names a file.
#[derive(Debug, PartialEq, Eq)]
pub struct Reference {
    /// `module` gives a name to the file that it stands in. The others look for a file.
    pub is_own_name: bool,
    /// With `/` for each dot of `a.b`.
    pub name: String,
    /// The name as it is spelt, with any quotes.
    pub span: Span,
    /// From any modifier to the `;`.
    pub whole: Span,
}

impl Reference {
    /// The paths that slangc tries for it, in order, each in all folders before the next.
    pub fn paths(&self) -> Vec<String> {
        if self.name.to_ascii_lowercase().ends_with(".slang") {
            return vec![self.name.clone()];
        }
        [self.name.clone(), self.name.replace('_', "-")].map(|stem| stem + ".slang").into()
    }

    pub fn is_built_in(&self) -> bool {
        BUILT_IN_MODULES.contains(&self.name.as_str())
    }
}

#[derive(PartialEq, Eq)]
pub struct DeclaredResource {
    pub name: String,
    /// Such as `RWBuffer` or `cbuffer`.
    pub type_name: String,
    /// The register's number and space, and where its annotation stands or would stand.
    pub register: Option<(u32, u32)>,
    pub register_place: Span,
    /// The binding and the set of `vk::binding`.
    pub binding: Option<(u32, u32)>,
    /// Where that attribute stands or would stand. `None` if it would apply to another resource too.
    pub binding_place: Option<Span>,
}

/// Where a shader starts.
#[derive(Clone, Copy)]
pub enum Entries<'a> {
    /// At all that has one of these names, among which there must be a function.
    Named(&'a [String]),
    /// At the named functions, and at all that is marked as a shader, an export or a subobject.
    Library(&'a [String]),
    /// At each function whose offset passes this test, or failing that, at each such declaration.
    Within(&'a dyn Fn(usize) -> bool),
}

/// A kind of code that compilers may read differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ambiguity {
    /// HLSL evaluated every operand of `?:`, `&&` and `||` until its 2021 version.
    ConditionalEffect,
    /// `x *= 0.5` for an integer converts the 0.5 first in some compilers, and last in others.
    MixedAssignment,
    UnsequencedWrite,
    /// These two are undefined, but a compiler may fold them away before a module could show it.
    WideShift,
    Uninitialised,
    /// Each compiler has its own way to choose a binding.
    NoRegister,
}

/// It completes "the shader ...".
impl fmt::Display for Ambiguity {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Ambiguity::ConditionalEffect => {
                "has a side effect in an operand of a ternary `?:`, `&&` or `||`, which only some \
                 compilers short-circuit"
            }
            Ambiguity::MixedAssignment => {
                "has a compound assignment of a float to an integer, which compilers convert at \
                 different points"
            }
            Ambiguity::UnsequencedWrite => {
                "changes a variable that the same expression uses, in an order of evaluation that \
                 is up to the compiler"
            }
            Ambiguity::WideShift => "has a wide shift, by its type's width or more",
            Ambiguity::Uninitialised => "may read an uninitialised variable",
            Ambiguity::NoRegister => {
                "has a resource without a register, whose binding is up to the compiler"
            }
        })
    }
}

pub struct Ambiguous {
    pub ambiguity: Ambiguity,
    pub span: Span,
    /// Ways to put something that all compilers read alike in its place. They need not mean the same.
    pub cures: Vec<Vec<Patch>>,
}

/// A part of a shader that a compiler may fail on.
pub struct Suspect {
    /// The offset of the token that stands for it, such as the name of what is called.
    pub anchor: usize,
    /// The statement that it is in, without any statements inside that.
    pub statement: Span,
    /// Suspects of one shape are likely to fail alike.
    pub shape: String,
    pub rank: Rank,
    /// What it is, in words of the language and our own. `None` for what nearly every shader has.
    pub phrase: Option<String>,
    /// Patches that take it out. Where they can, they keep an operand, so that nothing after it folds.
    pub removal: Vec<Patch>,
}

/// The kinds of suspect, the likeliest to be at fault first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    BuiltIn,
    Indexing,
    Copy,
    /// A built-in that mostly carries a value to where it can be seen.
    Carrier,
    Operator,
    Call,
    Load,
    Store,
    Control,
    Declaration,
}

/// A kind of change that keeps a shader's meaning.
#[derive(Clone, Copy, Debug)]
pub struct Rewrite {
    pub name: &'static str,
    /// Whether the shader's interface may change too, so that only a second compiler can clear it.
    pub needs_proof: bool,
}

/// One use of a [`Rewrite`]. In its new text, each tab after a line break indents by one level.
#[derive(Clone, Debug)]
pub struct Rewriting {
    /// The offset of the token that it is known by.
    pub anchor: usize,
    pub patches: Vec<Patch>,
    /// The code that it has reasoned about, which must be the same whatever macros are defined.
    pub relies_on: Vec<Span>,
    /// The offsets of numbers that it has counted on, which no macro may stand for.
    pub literals: Vec<usize>,
    /// For a change to a global: its name, and how often the text has it. The files may have it no
    /// more often, and only the main file's globals are changed, since other shaders share the rest.
    pub global: Option<(String, usize)>,
}
