//! What can be told without a compiler about a shader's validity, and about whether it still fails
//! for its owner's reason.
//!
//! The compiler under test is a poor judge: it may crash before it has checked everything, or
//! accept more than DXC does. These checks are not a whole front end either, so they are only used
//! to compare. A candidate may have no finding that the text it was made from lacks. A rule that is
//! wrong about the original, as those made for HLSL can be about GLSL and Slang, therefore blocks nothing.

mod calls;
mod census;
mod constants;
mod control;
mod conversions;
mod declarations;
mod entry;
mod initialisation;
mod layout;
mod reach;
mod restore;
mod shared;
mod warnings;
mod writes;

use std::collections::{BTreeMap, BTreeSet};

pub(super) use self::calls::Direction;
use self::census::Census;
pub(super) use self::constants::integer;
pub(super) use self::restore::{patches as restoring_patches, unset_variables};
pub(super) use self::shared::starts_unset;
use super::lexer::Token;
use super::parser::MAX_DEPTH;
use super::shader::{Shader, is_statement, statement_of};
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
    /// No entry point reaches a function, or no function needs another declaration.
    Unreached,
    /// No entry point needs a global or a type, though dead code may.
    OnlyInDeadCode,
    UnusedValue,
    /// A lone `;` is the body of a branch or a loop.
    EmptyBody,
    /// A statement can have no effect.
    Pointless,
}

#[derive(Default)]
pub(super) struct Findings {
    /// Each rule that a shader breaks, with a subject that outlasts edits elsewhere, such as a
    /// name. The value is the id of the first node that breaks it.
    broken: BTreeMap<(Rule, String), usize>,
    census: Census,
}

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
            shared::check,
            entry::check,
        ];
        checks.iter().for_each(|check| check(shader, &mut findings));
        if !shader.hints.may_gain_features {
            warnings::check(shader, &mut findings);
            let is_live = reach::check(shader, &mut findings);
            findings.census = Census::of(shader, shader.tree.nodes(), &is_live);
        }
        findings
    }

    /// These findings and `others`, for a shader that candidates are only compared with.
    pub(super) fn and(mut self, others: &Findings) -> Findings {
        self.broken.extend(others.broken.iter().map(|(key, &id)| (key.clone(), id)));
        self.census.extend(&others.census);
        self
    }

    fn add(&mut self, rule: Rule, subject: impl Into<String>, node: Node<'_>) {
        self.broken.entry((rule, subject.into())).or_insert(node.id());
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
    let was_unparsed = |node: Node<'_>| {
        base.tree.all(Kind::Opaque).flat_map(Node::tokens).any(|token| token.text == node.key())
    };
    let parses_better = candidate.tree.errors < base.tree.errors;
    let findings = candidate.findings().broken.iter();
    findings
        .filter(|(key, _)| !base.findings().broken.contains_key(key))
        .map(|((rule, _), &id)| (*rule, candidate.tree.node(id)))
        // Expanding a macro shows what was there all along, and so does parsing more.
        .filter(move |&(rule, node)| {
            rule != Rule::Unproven || !(is_in_macro(node) || parses_better && was_unparsed(node))
        })
}

/// Whether `candidate` is valid if `base` is, and uses no other features.
pub(super) fn is_kept(base: &Shader<'_>, candidate: &Shader<'_>) -> bool {
    entry::is_kept(base, candidate)
        && has_no_new_feature(base, candidate)
        && new_findings(base, candidate).next().is_none()
}

/// A feature is not new if an edit only brings it into view.
fn has_no_new_feature(base: &Shader<'_>, candidate: &Shader<'_>) -> bool {
    let (before, after) = (&base.findings().census, &candidate.findings().census);
    let counts = |kind| [base.tree.all(kind).count(), candidate.tree.all(kind).count()];
    let is_instantiated = || {
        let [heads, functions, records] =
            [Kind::TemplateHead, Kind::Function, Kind::Record].map(counts);
        heads[1] < heads[0] && functions[1] == functions[0] && records[1] == records[0]
    };
    after.is_within(before)
        || after.is_spelt_within(before) && is_instantiated()
        || census_of_seen_code(base, candidate).is_some_and(|seen| seen.is_within(before))
}

/// The tokens of each statement that may be too deeply nested to parse.
fn too_deep<'a>(shader: &'a Shader<'_>) -> Vec<&'a [Token<'a>]> {
    let unparsed = shader.tree.all(Kind::Opaque).map(Node::tokens);
    unparsed.filter(|tokens| tokens.len() > MAX_DEPTH).collect()
}

/// The candidate's features, without what is left of a statement that was too deep to parse, and
/// without the statements that use what it declares. `None` if no such statement has gone.
fn census_of_seen_code(base: &Shader<'_>, candidate: &Shader<'_>) -> Option<Census> {
    let hidden = Some(too_deep(base)).filter(|hidden| hidden.len() > too_deep(candidate).len())?;
    let is_remnant = |node: &Node<'_>| {
        hidden.iter().any(|tokens| {
            let mut rest = tokens.iter();
            node.tokens().iter().all(|token| rest.any(|old| old.text == token.text))
        })
    };
    let is_whole = |node: &Node<'_>| is_statement(*node) || node.parent_is(Kind::Root);
    let mut unseen = BTreeSet::new();
    for remnant in candidate.tree.nodes().filter(is_whole).filter(is_remnant) {
        let declarators = remnant.find_all(Kind::Declarator);
        let uses =
            declarators.filter_map(|it| candidate.symbol(it)).flat_map(|it| candidate.uses(it));
        let statements = uses.filter_map(statement_of).chain([remnant]);
        unseen.extend(statements.flat_map(Node::subtree).map(Node::id));
    }
    let seen = candidate.tree.nodes().filter(|node| !unseen.contains(&node.id()));
    Some(Census::of(candidate, seen, &reach::check(candidate, &mut Findings::default())))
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
