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

    /// Patches that remove what `entries` do not reach from a text whose macros are expanded.
    /// `None` if it has no such entry point.
    fn unused_declarations(&self, _text: &str, _entries: Entries<'_>) -> Option<Vec<Patch>> {
        None
    }

    /// The first header that a preprocessed shader still includes, and that comes with no compiler.
    fn missing_include<'t>(&self, _expanded: &'t str) -> Option<&'t str> {
        None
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
