//! Finds statements that compilers warn of, and that nobody would write.

use super::{Findings, Rule, spelling};
use crate::hlsl::shader::Shader;
use crate::hlsl::tree::{Kind, Node};

pub(super) fn check(shader: &Shader<'_>, findings: &mut Findings) {
    for node in shader.tree.nodes() {
        match node.kind() {
            Kind::Effect => unused_value(shader, node, findings),
            Kind::Empty if node.parent().is_some_and(|parent| parent.kind().is_control()) => {
                findings.add(Rule::EmptyBody, "", node)
            }
            Kind::Assignment if node.operator() == "=" => {
                let sides = node.child(0).zip(node.child(1));
                if sides.is_some_and(|(target, value)| {
                    target.tokens().len() == value.tokens().len()
                        && spelling(target) == spelling(value)
                }) {
                    findings.add(Rule::Pointless, "an assignment to itself", node);
                }
            }
            Kind::Return | Kind::Jump if node.key() != "discard" => {
                let block = node.parent().filter(|parent| parent.is(Kind::Block));
                let next = block.and_then(|block| block.child(node.position() + 1));
                if next.is_some_and(|next| !next.is(Kind::Label)) {
                    findings.add(Rule::Pointless, "a statement after a jump", node);
                }
            }
            _ => {}
        }
    }
}

/// Notes a statement that may only compute a value. The original vouches for each built-in
/// function that it calls for its effect.
fn unused_value(shader: &Shader<'_>, statement: Node<'_>, findings: &mut Findings) {
    let Some(value) = statement.child(0) else { return };
    let callee = value.child(0).filter(|_| value.is(Kind::Call));
    let has_effect = value.is(Kind::Assignment)
        || value.is(Kind::Unary) && matches!(value.key(), "++" | "--")
        || callee.is_some_and(|callee| shader.symbol(callee).is_some());
    if !has_effect {
        let subject = format!("{:?} {}", value.kind(), callee.map_or("", Node::key));
        findings.add(Rule::UnusedValue, subject, value);
    }
}
