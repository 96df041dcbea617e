//! Bets that one operation is the whole trigger: it gets a function of its own, whose parameters
//! stand for its operands, and everything else goes.

use super::expressions::operands_of;
use super::reach::{Units, unit_of};
use crate::edit::{Edit, Patch, Piece};
use crate::hlsl::program::Role;
use crate::hlsl::rewrite::{edit_of, patched, put, write};
use crate::hlsl::shader::{Shader, is_written};
use crate::hlsl::tree::{Kind, Node};
use crate::hlsl::types::Type;

const LIMIT: usize = 250;

pub(super) fn expression(shader: &Shader<'_>) -> Vec<Edit> {
    if !shader.is_within(LIMIT) {
        return Vec::new();
    }
    let units = Units::new(shader);
    let mut edits = Vec::new();
    for node in shader.values() {
        let odds = match node.kind() {
            Kind::Call => 1.0,
            Kind::Assignment | Kind::Cast | Kind::Ternary | Kind::Index => 0.3,
            Kind::Binary | Kind::Member | Kind::Unary => 0.1,
            _ => continue,
        };
        let is_input =
            |it: &Node| shader.type_of(*it).is_nameable() && !shader.used_in(*it).is_empty();
        let is_variable = |it: &Node| {
            it.is(Kind::Name)
                && shader
                    .symbol(*it)
                    .is_some_and(|it| matches!(it.role, Role::Local | Role::Parameter))
        };
        let mut inputs: Vec<Node> =
            operands_of(node).into_iter().filter(|it| is_input(it) && !is_written(*it)).collect();
        let rest: Vec<Node> = node
            .subtree()
            .filter(|it| is_variable(it) && !inputs.iter().any(|input| input.contains(*it)))
            .collect();
        inputs.extend(rest);
        for prefix in
            [""].into_iter().chain(shader.dialect().export()).filter(|_| !is_written(node))
        {
            edits.extend(
                alone(shader, &units, node, &inputs, prefix)
                    .map(|it| edit_of(node, prefix, it).odds(odds)),
            );
        }
    }
    edits
}

fn alone(
    shader: &Shader<'_>,
    units: &Units<'_>,
    node: Node<'_>,
    inputs: &[Node<'_>],
    prefix: &str,
) -> Option<Vec<Patch>> {
    let function = node.enclosing(Kind::Function).filter(|it| unit_of(*it) == Some(*it))?;
    let (mut parameters, mut inner): (Vec<(&Type, String)>, _) = (Vec::new(), Vec::new());
    for input in inputs {
        let kind = shader.type_of(*input);
        if !parameters.iter().any(|(known, _)| *known == kind) {
            parameters.push((kind, shader.fresh_name(*input)));
        }
        inner.push(write(
            input.span(),
            parameters.iter().find(|(known, _)| *known == kind)?.1.as_str(),
        ));
    }
    let declare = |(kind, name): &(&Type, String)| {
        format!(
            "{} {name}{}",
            shader.dialect().spell(kind),
            if matches!(kind, Type::Array(_)) { "[2]" } else { "" }
        )
    };
    let list = parameters.iter().map(declare).collect::<Vec<_>>().join(", ");
    let (kind, verb) = match shader.type_of(node) {
        kind if kind.is_nameable() && !node.is(Kind::Assignment) => (kind, "return"),
        _ => (&Type::Void, ""),
    };
    let head = format!(
        "{prefix} {} {}({list}) {{ {verb} ",
        shader.dialect().spell(kind),
        shader.fresh_name(function)
    );
    let pieces =
        std::iter::once(Piece::from(head)).chain(patched(node.span(), inner)).chain(["; }".into()]);

    let stays = node.subtree().filter(|it| !inputs.iter().any(|input| input.contains(*it)));
    let mut names: Vec<&str> = stays.map(Node::key).collect();
    names.extend(parameters.iter().map(|(it, _)| *it).chain([kind]).filter_map(|it| match it {
        Type::Record(name) => Some(*name),
        _ => None,
    }));
    let needed = shader.symbols.iter().filter(|it| names.contains(&it.name));
    let roots: Vec<Node> = needed.filter_map(|it| unit_of(shader.declaration(it))).collect();
    Some([vec![put(function.span(), pieces)], units.keep(&roots, Some(function))].concat())
}
