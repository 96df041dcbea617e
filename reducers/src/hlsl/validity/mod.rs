//! What can be told about a shader's validity without a compiler.
//!
//! The compiler under test is a poor judge: it may crash before it has checked everything, or
//! accept more than DXC does. These checks are not a whole front end either, so they are only used
//! to compare. A candidate may have no finding that the text it was made from lacks. A rule that is
//! wrong about the original, as those made for HLSL can be about GLSL and Slang, therefore blocks nothing.

mod calls;
mod constants;
mod control;
mod conversions;
mod declarations;
mod entry;
mod initialisation;
mod layout;
mod restore;
mod writes;

use std::collections::BTreeMap;

pub(super) use self::restore::{patches as restoring_patches, unset_variables};
use super::shader::Shader;
use super::tree::{Kind, Node};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Rule {
    Syntax,
    /// A use of something that the shader does not declare, such as an intrinsic with three
    /// arguments. We have no signatures for these, so only the original vouches for them.
    Unproven,
    Declaration,
    Call,
    Conversion,
    OutOfBounds,
    DivisionByZero,
    WriteToUniform,
    WriteToReadOnly,
    ControlFlow,
    MissingReturn,
    /// Nothing is stored in a variable before it is read.
    Uninitialised,
    /// Something is stored in a variable before it is read, but not on every path.
    MaybeUninitialised,
    Semantic,
    /// `groupshared` in a stage that has no thread groups.
    SharedMemory,
}

/// Each rule that a shader breaks, with a subject that outlasts edits elsewhere, such as a name.
/// The value is the id of the first node that breaks it.
#[derive(Default)]
pub(super) struct Findings(BTreeMap<(Rule, String), usize>);

impl Findings {
    pub(super) fn of(shader: &Shader<'_>) -> Findings {
        let mut findings = Findings::default();
        let checks = [
            declarations::check,
            calls::check,
            conversions::check,
            writes::check,
            control::check,
            initialisation::check,
            entry::check,
        ];
        checks.iter().for_each(|check| check(shader, &mut findings));
        findings
    }

    /// These findings and `others`, for a shader that candidates are only compared with.
    pub(super) fn and(mut self, others: &Findings) -> Findings {
        self.0.extend(others.0.iter().map(|(key, &id)| (key.clone(), id)));
        self
    }

    fn add(&mut self, rule: Rule, subject: impl Into<String>, node: Node<'_>) {
        self.0.entry((rule, subject.into())).or_insert(node.id());
    }
}

/// A node's text without its layout.
fn spelling(node: Node<'_>) -> String {
    node.tokens().iter().map(|token| token.text).collect::<Vec<_>>().join(" ")
}

/// The findings of `candidate` that `base` does not have.
fn new_findings<'a>(
    base: &'a Shader<'_>,
    candidate: &'a Shader<'_>,
) -> impl Iterator<Item = (Rule, Node<'a>)> {
    let is_in_macro = |node: Node<'_>| {
        let mut directives = base.tree.all(Kind::Directive);
        directives.any(|directive| declarations::macro_body_spells(directive, node.key()))
    };
    let findings = candidate.findings().0.iter();
    findings
        .filter(|(key, _)| !base.findings().0.contains_key(key))
        .map(|((rule, _), &id)| (*rule, candidate.tree.node(id)))
        // Expanding a macro shows what was there all along.
        .filter(move |&(rule, node)| rule != Rule::Unproven || !is_in_macro(node))
}

/// Whether `candidate` is valid if `base` is.
pub(super) fn is_kept(base: &Shader<'_>, candidate: &Shader<'_>) -> bool {
    entry::is_kept(base, candidate) && new_findings(base, candidate).next().is_none()
}

pub(super) fn gains_undefined_read(base: &Shader<'_>, candidate: &Shader<'_>) -> bool {
    new_findings(base, candidate).any(|(rule, _)| {
        matches!(rule, Rule::Uninitialised | Rule::MaybeUninitialised | Rule::MissingReturn)
    })
}

/// Whether a shader parses, declares its names, returns its results and has its entry point.
pub(super) fn is_well_formed(shader: &Shader<'_>) -> bool {
    let has_macros = shader.tree.all(Kind::Directive).any(|line| line.text().contains("define"));
    let is_known = |name: Node| {
        shader.symbol(name).is_some()
            || has_macros
            || shader.dialect().is_builtin(name.key())
            || name.key().contains('_') && name.parent_is(Kind::Call)
    };
    let returns = |(function, body): (Node, Node)| {
        shader.returns_void(function) || body.subtree().any(|node| node.is(Kind::Return))
    };
    let has_entry = || shader.functions().any(|(function, _)| shader.is_entry(function));
    !shader.tree.has_errors()
        && shader.tree.all(Kind::Name).all(is_known)
        && shader.functions().all(returns)
        && (shader.hints.entry.is_none() || has_entry())
}
