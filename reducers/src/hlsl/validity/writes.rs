//! Checks that what is assigned to, stepped or passed as an output can be written.

use super::calls::Direction;
use super::conversions::swizzle;
use super::{Findings, Rule};
use crate::hlsl::Dialect;
use crate::hlsl::program::Role;
use crate::hlsl::shader::{Shader, access_path, is_written};
use crate::hlsl::tree::{Kind, Node};
use crate::hlsl::types::Type;

/// Whether the variable, element or field that a node starts is stored to.
pub(super) fn is_target(shader: &Shader<'_>, node: Node<'_>) -> bool {
    is_written(node) || Direction::of_argument(shader, access_path(node)) != Direction::In
}

/// Whether the access path from `name` on leads into a resource, and so reads the resource's handle.
pub(super) fn goes_through_resource(shader: &Shader<'_>, name: Node<'_>) -> bool {
    let path = access_path(name);
    let mut prefixes = std::iter::once(name).chain(name.ancestors()).take_while(|it| *it != path);
    prefixes.any(|prefix| matches!(shader.type_of(prefix), Type::Object(..)))
}

pub(super) fn check(shader: &Shader<'_>, findings: &mut Findings) {
    for node in
        shader.values().filter(|node| access_path(*node) == *node && is_target(shader, *node))
    {
        target(shader, node, findings);
    }
}

fn target(shader: &Shader<'_>, target: Node<'_>, findings: &mut Findings) {
    let callee = target
        .parent()
        .filter(|list| list.is(Kind::Arguments))
        .and_then(|list| list.parent()?.child(0));
    let is_atomic = target.position() == 0
        && callee.is_some_and(|callee| callee.key().starts_with("Interlocked"));
    let kind = shader.type_of(target);
    if is_atomic
        && *kind != Type::Unknown
        && !(kind.is_scalar() && kind.scalar_name().is_some_and(|scalar| scalar.contains("int")))
    {
        findings.add(Rule::Conversion, format!("atomic {kind}"), target);
    }
    let mut place = target;
    while matches!(place.kind(), Kind::Member | Kind::Index | Kind::Parenthesis) {
        let Some(whole) = place.child(0) else { return };
        match shader.type_of(whole) {
            Type::Object(name, _) if !place.is(Kind::Parenthesis) => {
                if !name.starts_with("RW") && !name.starts_with("RasterizerOrdered") {
                    findings.add(Rule::WriteToReadOnly, *name, target);
                }
                return;
            }
            &Type::Numeric { rows, .. } if place.is(Kind::Member) => {
                let cells = swizzle(place.key(), rows > 0).unwrap_or_default();
                if (1..cells.len()).any(|at| cells[..at].contains(&cells[at])) {
                    findings.add(Rule::WriteToReadOnly, "one component twice", target);
                }
            }
            _ => {}
        }
        place = whole;
    }
    let Some(symbol) = shader.symbol(place).filter(|symbol| symbol.role.is_variable()) else {
        let subject =
            if place.is(Kind::Name) { place.key().into() } else { format!("{:?}", place.kind()) };
        return findings.add(Rule::WriteToReadOnly, subject, target);
    };
    let declarator = shader.declaration(symbol);
    let has = |word| declarator.parent().is_some_and(|declaration| declaration.has_modifier(word));
    if has("const") || is_atomic && !has("groupshared") && symbol.role != Role::Parameter {
        findings.add(Rule::WriteToReadOnly, symbol.name, target);
    } else if shader.dialect() == Dialect::Glsl {
        let holder = declarator.enclosing(Kind::Buffer).or(declarator.parent());
        let is_input = |word: &&str| holder.is_some_and(|it| it.has_modifier(word));
        if symbol.role == Role::Global && ["uniform", "in", "readonly"].iter().any(is_input) {
            findings.add(Rule::WriteToReadOnly, symbol.name, target);
        }
    } else if symbol.role == Role::Global && !has("static") && !has("groupshared") {
        findings.add(Rule::WriteToUniform, symbol.name, declarator);
    } else if is_atomic && symbol.role == Role::Parameter {
        findings.add(Rule::Unproven, format!("atomic on {}", symbol.name), target);
    }
}
