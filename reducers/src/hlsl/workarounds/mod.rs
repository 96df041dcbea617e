//! Rewrites that keep a shader's meaning, and may steer a compiler past its bug. A new one is a
//! function and a row of the table. Where one cannot be sure of a type or an effect, it offers nothing.

mod built_ins;
mod calls;
mod code;
mod control;
mod conversions;
mod effects;
mod facts;
mod interface;
mod parts;
mod variables;

use self::code::Names;
use super::lexer::{Token, TokenKind};
use super::shader::Shader;
use super::tree::{Kind, Node};
use crate::analysis::{Rewrite, Rewriting};

/// Rewrites one node, if it can.
type Rule = fn(&Shader<'_>, Node<'_>, &Names) -> Option<Rewriting>;

const ALL: &[(&str, Rule)] = &[
    ("an explicit cast", conversions::cast),
    ("a constructor in place of a conversion", conversions::constructor),
    ("a built-in on 32-bit operands", built_ins::widen),
    ("a built-in spelt out", built_ins::spell_out),
    ("[unroll]", control::unroll_attribute),
    ("[loop]", control::loop_attribute),
    ("[branch]", control::branch_attribute),
    ("[flatten]", control::flatten_attribute),
    ("an attribute removed", control::without_attribute),
    ("a temporary for a load", variables::load_temporary),
    ("a temporary for a subexpression", variables::temporary),
    ("a temporary for an output", variables::output_temporary),
    ("a vector read by parts", parts::read),
    ("a copy by parts", parts::copy),
    ("a raw buffer used word by word", parts::words),
    ("an operation by components", parts::operation),
    ("an assignment spelt out", conversions::assignment),
    ("a resource used without its alias", variables::forward),
    ("an array in place of a vector or a matrix", variables::array),
    ("`if` in place of `?:`", control::branch_for_choice),
    ("`?:` in place of `if`", control::choice_for_branch),
    ("two `if`s in place of `else`", control::split_branch),
    ("a use moved into each branch", control::sink),
    ("a branch for each index", control::branch_on_index),
    ("a loop unrolled", control::unroll),
    ("a call inlined", calls::inline),
    ("a built-in moved into a function", calls::outline),
    ("a colliding name changed", variables::rename),
    ("dead code removed", variables::dead_code),
];

/// The rewrites that may change the shader's interface.
const OF_INTERFACE: &[(&str, Rule)] = &[
    ("a register spelt out", interface::register),
    ("an unused resource removed", interface::unused_resource),
];

pub(super) fn all() -> impl Iterator<Item = Rewrite> {
    let rows =
        ALL.iter().map(|row| (row.0, false)).chain(OF_INTERFACE.iter().map(|row| (row.0, true)));
    rows.map(|(name, needs_proof)| Rewrite { name, needs_proof })
}

/// The rewritings in the order of the text, an outer one before those inside it.
pub(super) fn apply(
    shader: &Shader<'_>,
    rewrite: usize,
    wanted: &dyn Fn(usize) -> bool,
    taken: &[&str],
) -> Vec<Rewriting> {
    let Some(&(_, rule)) = ALL.iter().chain(OF_INTERFACE).nth(rewrite) else { return Vec::new() };
    // New code is made from templates, in which `$` marks a slot.
    let has_dollar = |token: &Token<'_>| token.kind == TokenKind::Word && token.text.contains('$');
    if shader.tree.tokens().iter().any(has_dollar) {
        return Vec::new();
    }
    let names = Names::of(shader, taken);
    // A template's code has other types in each instance.
    let is_generic = |node: &Node<'_>| {
        node.ancestors().any(|outer| {
            matches!(outer.kind(), Kind::Function | Kind::Record | Kind::Declaration)
                && outer.find(Kind::TemplateHead).is_some()
        })
    };
    let mut nodes: Vec<Node<'_>> = shader
        .tree
        .nodes()
        .filter(|node| wanted(node.key_span().start) && !is_generic(node))
        .collect();
    nodes.sort_by_key(|node| (node.span().start, std::cmp::Reverse(node.id())));
    let rewriting = |node: Node<'_>| {
        Some(Rewriting { anchor: node.key_span().start, ..rule(shader, node, &names)? })
    };
    nodes.into_iter().filter_map(rewriting).collect()
}
