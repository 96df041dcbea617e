//! Checks jumps, labels and loops. The DXIL validator refuses a loop that cannot end.

use std::collections::HashSet;

use super::writes::is_target;
use super::{Findings, Rule, constants};
use crate::hlsl::program::Role;
use crate::hlsl::shader::Shader;
use crate::hlsl::tree::{Kind, Node};

pub(super) fn is_loop(node: Node<'_>) -> bool {
    matches!(node.kind(), Kind::For | Kind::While | Kind::Do)
}

/// The condition of a branch or a loop. `None` for `for (;;)`.
pub(super) fn condition(control: Node<'_>) -> Option<Node<'_>> {
    let holder = control.find_all(Kind::ForClause).nth(1).unwrap_or(control);
    holder.children().find(|child| child.is_value())
}

/// The loop or switch that a `break` leaves.
fn left_by(jump: Node<'_>) -> Option<Node<'_>> {
    jump.ancestors().find(|outer| is_loop(*outer) || outer.is(Kind::Switch))
}

pub(super) fn check(shader: &Shader<'_>, findings: &mut Findings) {
    for node in shader.tree.nodes() {
        let fault = match (node.kind(), node.key()) {
            (Kind::Jump, _) if node.child(0).is_some() => "a jump with a value",
            (Kind::Jump, "break") if left_by(node).is_none() => "a loose break",
            (Kind::Jump, "continue") if !node.ancestors().any(is_loop) => "a loose continue",
            (Kind::Label, _) if !is_proper_label(shader, node) => "a wrong label",
            (Kind::Switch, _) if repeats_a_label(shader, node) => "a label twice",
            _ if is_loop(node) && is_endless(shader, node) => "an endless loop",
            _ => continue,
        };
        findings.add(Rule::ControlFlow, fault, node);
    }
}

fn is_proper_label(shader: &Shader<'_>, label: Node<'_>) -> bool {
    let block = label.parent().filter(|block| block.parent_is(Kind::Switch));
    let has_statement = block.is_some_and(|block| block.child(label.position() + 1).is_some());
    let has_value = label.child(0).map(|value| constants::is_constant(shader, value));
    has_statement && has_value == (label.key() == "case").then_some(true)
}

fn repeats_a_label(shader: &Shader<'_>, switch: Node<'_>) -> bool {
    let labels = switch.find(Kind::Block).into_iter().flat_map(|block| block.find_all(Kind::Label));
    let mut values = labels.filter_map(|label| constants::integer(shader, label.child(0)?));
    let mut seen = HashSet::new();
    values.any(|value| !seen.insert(value))
}

/// Whether nothing in the loop can change the outcome of a test.
fn is_invariant(shader: &Shader<'_>, test: Node<'_>, repeated: Node<'_>) -> bool {
    let start = repeated.find(Kind::ForClause);
    let is_inside =
        |node: Node| repeated.contains(node) && start.is_none_or(|start| !start.contains(node));
    let varies = |node: Node| match shader.symbol(node) {
        Some(symbol) if node.is(Kind::Name) && symbol.role.is_variable() => {
            is_inside(shader.declaration(symbol))
                || shader.uses(symbol).any(|name| {
                    is_inside(name) && is_target(shader, name) && depends_on_state(shader, name)
                })
        }
        Some(symbol) => symbol.role == Role::Function,
        None => node.is(Kind::Member) && node.parent_is(Kind::Call),
    };
    !test.subtree().any(varies)
}

/// Whether a store to `target` can differ between iterations, as that of `i = 1` cannot.
fn depends_on_state(shader: &Shader<'_>, target: Node<'_>) -> bool {
    let store = target.parent().filter(|store| store.is(Kind::Assignment));
    store.and_then(|store| store.child(1)).is_none_or(|value| {
        match constants::integer(shader, value) {
            Some(0) => false,
            _ => {
                target.parent().is_some_and(|store| store.operator() != "=")
                    || !constants::is_constant(shader, value)
            }
        }
    })
}

fn is_endless(shader: &Shader<'_>, repeated: Node<'_>) -> bool {
    let leaves = |node: Node| {
        node.is(Kind::Return)
            || node.is(Kind::Jump) && node.key() == "break" && left_by(node) == Some(repeated)
    };
    let is_never_taken = |exit: Node| {
        let mut guards = exit.ancestors().take_while(|outer| *outer != repeated);
        guards.any(|guard| {
            condition(guard)
                .is_some_and(|test| guard.is(Kind::If) && is_invariant(shader, test, repeated))
        })
    };
    let goes_on = condition(repeated).is_none_or(|test| {
        constants::integer(shader, test) != Some(0) && is_invariant(shader, test, repeated)
    });
    goes_on && repeated.subtree().filter(|node| leaves(*node)).all(is_never_taken)
}
