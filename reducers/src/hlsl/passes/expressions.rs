//! Replaces an expression by something smaller of a type that fits.

use super::reach::unit_of;
use crate::edit::{Edit, Patch};
use crate::hlsl::Dialect;
use crate::hlsl::orphans::is_output_argument;
use crate::hlsl::program::Role;
use crate::hlsl::rewrite::{
    binding, binding_needed, constant, cut, edit_of, inside, keep_only, remove, substitute, write,
};
use crate::hlsl::shader::{Shader, access_path, is_written};
use crate::hlsl::tree::{Kind, Node};
use crate::hlsl::types::Type;

/// Up to this many tokens, an expression may also become any of its deeper parts.
const DEEP_LIMIT: usize = 120;
/// Up to this many tokens, expressions are tried against variables.
const VARIABLE_LIMIT: usize = 600;
/// How many of the nearest variables are tried for one expression.
const LIVE_CHOICES: usize = 2;
/// An expression that is nested this deeply also loses many levels at once.
const LONG_CHAIN: usize = 16;

fn fits(shader: &Shader<'_>, kind: &Type<'_>, place: Node<'_>) -> bool {
    let wanted = shader.type_of(place);
    let is_object = access_path(place) != place;
    // GLSL changes a value's shape only in a constructor, or as a scalar in arithmetic.
    let is_loose = shader.dialect() != Dialect::Glsl
        || place.parent_is(Kind::Binary) && kind.is_scalar()
        || place
            .parent()
            .and_then(Node::parent)
            .is_some_and(|it| is_constructor(it) && it.operands().count() == 1);
    let is_object = is_object || !is_loose && kind.components() != wanted.components();
    place.parent_is(Kind::Effect)
        || *kind == Type::Unknown
        || *wanted == Type::Unknown
        || if is_object { kind == wanted } else { kind.converts_to(wanted) }
}

fn is_constructor(node: Node<'_>) -> bool {
    node.is(Kind::Call)
        && node.child(0).is_some_and(|it| node.dialect().numeric_type(it.key()).is_some())
}

fn is_place(shader: &Shader<'_>, node: Node<'_>) -> bool {
    // The first argument of a buffer's atomic method is an offset, and may be computed.
    !node.is(Kind::Binary) && (is_written(node) || is_output_argument(shader, access_path(node)))
}

/// The values directly under an expression, looking through lists of arguments.
pub(super) fn operands_of(node: Node<'_>) -> Vec<Node<'_>> {
    let object = node
        .child(0)
        .filter(|it| node.is(Kind::Call) && it.is(Kind::Member))
        .and_then(|it| it.child(0));
    object
        .into_iter()
        .chain(node.children().filter(|it| it.is_value()))
        .chain(node.operands())
        .collect()
}

/// Replaces a long chain of operations by a part far down it.
fn shortcuts(shader: &Shader<'_>) -> Vec<Edit> {
    let mut edits = Vec::new();
    let is_inner = |node: Node| {
        node.parent().is_some_and(|it| it.kind().is_expression() || it.is(Kind::Arguments))
    };
    for root in shader.values().filter(|node| !is_inner(*node)) {
        let largest = |node: &Node<'_>| {
            operands_of(*node).into_iter().max_by_key(|part| part.tokens().len()).map(Node::id)
        };
        let chain: Vec<Node> =
            std::iter::successors(Some(root), |node| Some(shader.tree.node(largest(node)?)))
                .collect();
        if chain.len() >= LONG_CHAIN {
            let head = chain[usize::from(root.is(Kind::Assignment))];
            for depth in [chain.len() / 2, chain.len() - LONG_CHAIN / 4] {
                edits.push(
                    edit_of(head, ("shortcut", depth), vec![substitute(head, chain[depth])])
                        .odds(4.0),
                );
            }
        }
    }
    edits
}

pub(super) fn operand(shader: &Shader<'_>) -> Vec<Edit> {
    let mut edits = shortcuts(shader);
    for node in shader.values() {
        let direct = operands_of(node);
        let deeper =
            direct.iter().filter(|_| shader.is_within(DEEP_LIMIT)).flat_map(|it| operands_of(*it));
        let deeper: Vec<Node> = deeper.filter(|it| !it.is(Kind::Literal)).collect();
        for (index, &part) in direct.iter().chain(&deeper).enumerate() {
            let is_variable =
                matches!(part.kind(), Kind::Name | Kind::Member | Kind::Index | Kind::Parenthesis);
            if is_place(shader, node) && !is_variable
                || part.is(Kind::Literal) && !node.is(Kind::Parenthesis) && direct.len() > 1
            {
                continue;
            }
            let mut odds = if fits(shader, shader.type_of(part), node) { 1.0 } else { 0.03 };
            if index >= direct.len() || node.is(Kind::Assignment) {
                odds *= 0.3;
            }
            let patches = match binding(part) >= binding_needed(node) {
                true => keep_only(node.span(), part.span()),
                false if node.is(Kind::Parenthesis) => continue,
                false => vec![substitute(node, part)],
            };
            let odds = if node.is(Kind::Parenthesis) && index == 0 { 20.0 } else { odds };
            edits.push(edit_of(node, index, patches).odds(odds));
        }
    }
    edits
}

pub(super) fn constants(shader: &Shader<'_>) -> Vec<Edit> {
    let mut edits = Vec::new();
    for node in shader.values().filter(|it| !it.parent_is(Kind::Effect) && !is_place(shader, *it)) {
        if node.is(Kind::Literal) && (node.text().len() == 1 || node.text().starts_with('"'))
            || access_path(node) != node
        {
            continue;
        }
        let is_size = node
            .ancestors()
            .take(2)
            .any(|it| matches!(it.kind(), Kind::Dimension | Kind::Attribute | Kind::TypeArguments));
        let choices: &[(&str, f64)] = match node.kind() {
            _ if is_size => &[("1", 1.5), ("2", 0.3)],
            Kind::Literal => &[("1", 1.0)],
            _ => &[("0", 1.0), ("1", 0.3)],
        };
        for &(digit, odds) in choices {
            if let Some(text) = constant(shader, node, digit) {
                edits.push(edit_of(node, digit, vec![write(node.span(), text)]).odds(odds));
            }
        }
    }
    edits
}

/// Replaces an expression by a variable, which unlike a constant the optimiser cannot fold away.
pub(super) fn live_value(shader: &Shader<'_>) -> Vec<Edit> {
    let mut edits = Vec::new();
    let mut variables: Vec<_> =
        shader.variables().filter(|_| shader.is_within(VARIABLE_LIMIT)).collect();
    variables.sort_by_key(|(symbol, it)| (symbol.role == Role::Local, std::cmp::Reverse(it.id())));
    for node in shader.values().filter(|it| it.tokens().len() > 1 && !it.parent_is(Kind::Effect)) {
        let usable = variables.iter().filter(|(symbol, it)| {
            shader.is_visible(symbol, node) && fits(shader, shader.type_of(*it), node)
        });
        for (symbol, _) in usable.take(LIVE_CHOICES) {
            edits.push(edit_of(node, symbol.name, vec![write(node.span(), symbol.name)]));
        }
    }
    edits
}

/// Makes an expression a new global or parameter, whose value the compiler cannot know.
pub(super) fn new_value(shader: &Shader<'_>) -> Vec<Edit> {
    let mut edits = Vec::new();
    for node in
        shader.values().filter(|it| shader.is_within(VARIABLE_LIMIT) && it.tokens().len() > 2)
    {
        let kind = shader.type_of(node);
        let Some(function) = node.enclosing(Kind::Function) else { continue };
        if !kind.is_nameable() || node.parent_is(Kind::Effect) || shader.used_in(node).is_empty() {
            continue;
        }
        let (kind, name) = (shader.dialect().spell(kind), shader.fresh_name(node));
        let with = |declaration: Patch| vec![write(node.span(), name.as_str()), declaration];
        let start = unit_of(function).unwrap_or(function).span().start;
        let storage = if is_place(shader, node) { shader.dialect().shared() } else { "" };
        edits.push(edit_of(
            node,
            "global",
            with(write(start..start, format!("{storage} {kind} {name};"))),
        ));
        if let Some(patch) = new_parameter(shader, function, &format!("{kind} {name}")) {
            edits.push(
                edit_of(node, "parameter", with(patch)).odds(if shader.is_entry(function) {
                    0.3
                } else {
                    2.0
                }),
            );
        }
    }
    edits
}

/// Adds a parameter to a function that nothing calls.
pub(super) fn new_parameter(shader: &Shader<'_>, function: Node<'_>, text: &str) -> Option<Patch> {
    let list = function.find(Kind::Parameters).filter(|_| shader.calls(function).is_empty())?;
    let (end, comma) = (inside(list).end, if list.child(0).is_some() { "," } else { "" });
    Some(write(end..end, format!("{comma} {text}")))
}

/// Drops elements of an initialiser list, and arguments of what the shader does not declare.
pub(super) fn element(shader: &Shader<'_>) -> Vec<Edit> {
    let mut edits = Vec::new();
    for list in shader.tree.nodes().filter(|it| matches!(it.kind(), Kind::List | Kind::Arguments)) {
        let (Some(first), Some(last)) = (list.child(0), list.last_child()) else { continue };
        let callee = list.parent().filter(|it| it.is(Kind::Call)).and_then(|it| it.child(0));
        if callee.is_some_and(|it| shader.symbol(it).is_some()) {
            continue;
        }
        let odds = if list.is(Kind::List) { 1.0 } else { 0.1 };
        edits.push(edit_of(list, "last", vec![remove(last)]).odds(odds / 2.0));
        if list.children().len() > 2 {
            edits.push(
                edit_of(list, "rest", vec![cut(first.span().end..last.span().end)])
                    .odds(odds / 2.0),
            );
        }
        // A table shrinks together with its size.
        let size = list
            .parent()
            .and_then(|it| it.parent()?.find(Kind::Dimension))
            .filter(|_| list.parent_is(Kind::Initializer));
        for (size, count) in
            size.into_iter().flat_map(|size| [1, 2, list.children().len() / 2].map(|it| (size, it)))
        {
            if let Some(kept) = list.child(count.saturating_sub(1)).filter(|it| *it != last) {
                let patches = vec![
                    cut(kept.span().end..last.span().end),
                    write(inside(size), count.max(1).to_string()),
                ];
                edits.push(edit_of(list, count, patches).odds(2.0));
            }
        }
    }
    edits
}

/// Shorter spellings: of operators, swizzles, subscripts and constructors.
pub(super) fn shorten(shader: &Shader<'_>) -> Vec<Edit> {
    let mut edits = Vec::new();
    for node in shader.values() {
        let mut offer =
            |variant: &str, patch: Patch| edits.push(edit_of(node, variant, vec![patch]));
        let of_numbers = node.child(0).is_some_and(|it| shader.type_of(it).components().is_some());
        match node.kind() {
            Kind::Assignment if node.operator().len() > 1 => {
                offer("=", write(node.operator_span(), "="))
            }
            Kind::Binary if node.operator().len() > 1 => {
                let shorter = if matches!(node.operator(), "==" | "!=") {
                    "<"
                } else {
                    &node.operator()[..1]
                };
                offer(shorter, write(node.operator_span(), shorter));
            }
            Kind::Member if of_numbers && shader.dialect().swizzle_length(node.key()) > Some(1) => {
                offer(
                    "x",
                    write(node.key_span(), if node.key().starts_with('_') { "_m00" } else { "x" }),
                );
            }
            Kind::Index
                if node.child(0).is_some_and(|it| {
                    matches!(shader.type_of(it), Type::Numeric { rows: 0, .. })
                }) =>
            {
                offer("x", write(node.key_span().start..node.span().end, ".x"));
            }
            Kind::Literal if node.text().starts_with('.') => {
                offer("0.", write(node.span(), format!("0{}", node.text())))
            }
            Kind::Call if is_constructor(node) && shader.dialect() == Dialect::Glsl => {
                if let [first, .., last] = node.operands().collect::<Vec<_>>()[..] {
                    offer("first", cut(first.span().end..last.span().end));
                }
            }
            Kind::Call if is_constructor(node) && node.operands().count() > 1 => {
                for part in node
                    .operands()
                    .take(1)
                    .filter(|it| binding(*it) >= binding_needed(node) && access_path(node) == node)
                {
                    let pieces = [format!("({})", shader.type_of(node)).into(), part.span().into()];
                    offer("cast", crate::hlsl::rewrite::put(node.span(), pieces));
                }
            }
            _ => {}
        }
    }
    edits
}
