//! What a shader's code may read or change, and so where it may move.
//! Each answer errs on the side of changing nothing.

use super::facts::{
    built_in, definition, is_componentwise, is_read_of_resource, lists, parts, root,
};
use crate::hlsl::Dialect;
use crate::hlsl::program::{Role, Symbol};
use crate::hlsl::shader::{Shader, access_path, is_statement, is_written, statement_of};
use crate::hlsl::tree::{Kind, Node};
use crate::hlsl::types::Type;
use crate::hlsl::validity::{Direction, integer};

/// How deep the calls of the shader's own functions are followed.
const MAX_CALL_DEPTH: usize = 4;
/// The other built-ins that depend on nothing but their operands and the resources that they read.
const PLAIN: &str = "all any cross determinant distance dot firstbithigh firstbitlow length mul normalize reflect \
    refract select sign transpose imageLoad texelFetch textureLod";

/// Whether a built-in's result depends only on its operands and on the resources that it reads.
fn is_plain_call(shader: &Shader<'_>, call: Node<'_>) -> bool {
    let is_plain = |name| {
        shader.dialect().numeric_type(name).is_some()
            || lists(PLAIN, name)
            || is_componentwise(name)
    };
    let has_output =
        call.operands().any(|operand| Direction::of_argument(shader, operand) != Direction::In);
    built_in(shader, call).is_some_and(is_plain) && !has_output || is_read_of_resource(shader, call)
}

/// Whether a node itself, apart from those inside it, may write anything or cannot be understood.
fn has_effect(shader: &Shader<'_>, node: Node<'_>, depth: usize) -> bool {
    match node.kind() {
        _ if may_be_overloaded(shader, node) => true,
        Kind::Assignment | Kind::Lambda | Kind::Assembly | Kind::Opaque => true,
        Kind::Unary => matches!(node.key(), "++" | "--"),
        Kind::Jump => node.key() == "discard",
        Kind::Call
            if let Some(function) = definition(shader, node).filter(|_| depth < MAX_CALL_DEPTH) =>
        {
            let writes_local = |inner: Node<'_>| {
                let target = inner
                    .child(0)
                    .filter(|_| matches!(inner.kind(), Kind::Assignment | Kind::Unary));
                target.is_some_and(|target| is_private(shader, target))
            };
            let has_output = function
                .operands()
                .any(|parameter| Direction::of_parameter(parameter) != Direction::In);
            has_output
                || function.find(Kind::Block).is_none_or(|body| {
                    body.subtree()
                        .any(|inner| !writes_local(inner) && has_effect(shader, inner, depth + 1))
                })
        }
        Kind::Call => !is_plain_call(shader, node),
        _ => false,
    }
}

/// Whether an access path stays within a local variable or a parameter, which nothing else can see.
pub(super) fn is_private(shader: &Shader<'_>, path: Node<'_>) -> bool {
    let is_local = |symbol: &Symbol<'_>| {
        let is_static = shader
            .declaration(symbol)
            .parent()
            .is_some_and(|declaration| declaration.has_modifier("static"));
        matches!(symbol.role, Role::Local | Role::Parameter) && !is_static
    };
    root(shader, path).is_some_and(is_local)
        && !parts(path)
            .skip(1)
            .any(|part| matches!(shader.type_of(part), Type::Object(..) | Type::Unknown))
}

/// Whether a value can be computed twice, or not at all, without anything noticing.
pub(super) fn is_pure(shader: &Shader<'_>, value: Node<'_>) -> bool {
    !value.subtree().any(|node| has_effect(shader, node, 0))
}

/// Whether code may depend on which other threads run it too, as derivatives and barriers do.
pub(super) fn is_convergent(shader: &Shader<'_>, code: Node<'_>) -> bool {
    fn within(shader: &Shader<'_>, code: Node<'_>, depth: usize) -> bool {
        code.subtree().filter(|node| node.is(Kind::Call)).any(|call| {
            let name = call.child(0).map_or("", Node::key);
            match definition(shader, call).and_then(|function| function.find(Kind::Block)) {
                Some(body) => depth >= MAX_CALL_DEPTH || within(shader, body, depth + 1),
                None if matches!(name, "Sample" | "SampleBias" | "SampleCmp") => true,
                None if call.child(0).is_some_and(|callee| shader.symbol(callee).is_some()) => true,
                None => {
                    !is_plain_call(shader, call)
                        && !["Store", "Interlocked", "imageStore", "Append"]
                            .iter()
                            .any(|start| name.starts_with(start))
                }
            }
        })
    }
    within(shader, code, 0)
}

/// Whether the variable, element or field that a node starts is certainly only read there.
pub(super) fn is_only_read(shader: &Shader<'_>, node: Node<'_>) -> bool {
    let mut path = access_path(node);
    while let Some(outer) =
        path.parent().filter(|outer| matches!(outer.kind(), Kind::Parenthesis | Kind::Cast))
    {
        path = access_path(outer);
    }
    let Some(parent) = path.parent().filter(|_| !is_written(path)) else { return false };
    // HLSL can store to a cast, but few functions that are unknown here do.
    let is_cast_input = path.is(Kind::Cast)
        && parent.is(Kind::Arguments)
        && Direction::of_argument(shader, path) == Direction::In;
    match (parent.kind(), parent.parent()) {
        // A method may change its struct, but not its resource's handle.
        (Kind::Call, _) => path.child(0).is_some_and(|object| matches!(shader.type_of(object), Type::Object(name, _) if !name.contains("Query"))),
        _ if is_cast_input => true,
        (Kind::Arguments, Some(call)) => match definition(shader, call) {
            Some(function) => function.operands().nth(path.position()).is_some_and(|parameter| {
                Direction::of_parameter(parameter) == Direction::In && !parameter.has_modifier("groupshared")
            }),
            None => {
                let name = call.child(0).filter(|callee| shader.symbol(*callee).is_none()).map_or("", Node::key);
                let takes_values = name.starts_with("Store") || name.starts_with("Wave") || matches!(name, "imageStore" | "Append" | "asuint");
                is_plain_call(shader, call) || takes_values && Direction::of_argument(shader, path) == Direction::In
            }
        },
        _ => true,
    }
}

/// Whether a use of a variable may change it. A store through a resource leaves the handle alone.
pub(super) fn changes(shader: &Shader<'_>, name: Node<'_>) -> bool {
    let through_resource = parts(access_path(name)).skip(1).any(|part| matches!(shader.type_of(part), Type::Object(resource, _) if !resource.contains("Query")));
    !through_resource && !is_only_read(shader, name)
}

/// The statement before which `value` can be computed instead: the statement always computes it, and
/// does nothing else first that could be noticed.
pub(super) fn hoisting_point<'a>(shader: &Shader<'_>, value: Node<'a>) -> Option<Node<'a>> {
    let statement =
        statement_of(value).filter(|statement| statement.enclosing(Kind::Block).is_some())?;
    let is_simple = match statement.kind() {
        Kind::Declaration => {
            statement.find_all(Kind::Declarator).count() == 1
                && !statement.has_modifier("static")
                && value.enclosing(Kind::Dimension).is_none()
        }
        kind => matches!(kind, Kind::Effect | Kind::Return | Kind::If),
    };
    let around =
        || std::iter::once(value).chain(value.ancestors()).take_while(|node| *node != statement);
    let is_conditional = around().any(|node| {
        let chooses = |parent: Node<'_>| {
            parent.is(Kind::Ternary)
                || parent.is(Kind::Binary) && matches!(parent.operator(), "&&" | "||" | ",")
        };
        node.position() > 0 && node.parent().is_some_and(chooses)
            || matches!(node.kind(), Kind::Attribute | Kind::Lambda | Kind::TypeArguments)
    });
    let head = statement.children().filter(|child| !is_statement(*child)).flat_map(Node::subtree);
    let others: Vec<Node<'_>> =
        head.filter(|node| !node.contains(value) && !value.contains(*node)).collect();
    // A value with an effect may change what the rest of the statement reads, unless that is private.
    let is_unaffected = |node: &Node<'_>| {
        let is_target = is_written(*node)
            && access_path(*node).parent().is_some_and(|assignment| assignment.operator() == "=");
        match node.kind() {
            Kind::Call => !is_own_call(shader, *node),
            Kind::Name if node.is_value() && !is_target => {
                is_private(shader, *node) && !mentions(shader, value, *node)
            }
            _ => true,
        }
    };
    let is_in_order = !others.iter().any(|node| has_effect(shader, *node, 0))
        && (is_pure(shader, value) || others.iter().all(is_unaffected));
    (is_simple && !is_conditional && is_in_order).then_some(statement)
}

/// Whether a node calls one of the shader's own functions, which may use any global.
pub(super) fn is_own_call(shader: &Shader<'_>, node: Node<'_>) -> bool {
    node.is(Kind::Call) && node.child(0).is_some_and(|callee| shader.symbol(callee).is_some())
        || may_be_overloaded(shader, node)
}

/// Whether an operator, an index or a member may stand for one of the shader's own functions.
fn may_be_overloaded(shader: &Shader<'_>, node: Node<'_>) -> bool {
    let keywords: &[&str] = match node.kind() {
        Kind::Binary | Kind::Unary | Kind::Cast | Kind::Index => &["operator", "__subscript"],
        Kind::Member if shader.dialect() == Dialect::Slang => &["property"],
        _ => return false,
    };
    let is_record = |operand: Node<'_>| {
        operand.is_value() && matches!(shader.type_of(operand), Type::Record(_) | Type::Unknown)
    };
    node.children().any(is_record) && has_any(shader, keywords)
}

/// Whether `code` may use the variable that `path` starts with: by its name, in a function that it
/// calls, or through an alias of a resource.
pub(super) fn mentions(shader: &Shader<'_>, code: Node<'_>, path: Node<'_>) -> bool {
    let variable = parts(path).last().and_then(|name| shader.symbol_index(name));
    let resource =
        parts(path).skip(1).find(|part| matches!(shader.type_of(*part), Type::Object(..)));
    let is_alias = |handle: Node<'_>| {
        root(shader, handle).is_none_or(|symbol| {
            symbol.role != Role::Global
                || shader
                    .declaration(symbol)
                    .parent()
                    .is_some_and(|declaration| declaration.has_modifier("static"))
        })
    };
    let is_shared = !is_private(shader, path);
    let reaches = |node: Node<'_>| {
        matches!(node.kind(), Kind::Name | Kind::Member) && shader.symbol_index(node) == variable
            || is_shared && is_own_call(shader, node)
            || resource.is_some_and(|handle| {
                node.is_value()
                    && shader.type_of(node) == shader.type_of(handle)
                    && (is_alias(handle) || is_alias(node))
            })
    };
    variable.is_none() || code.subtree().any(reaches)
}

/// Whether an index has one value before and after a call, unless that has it as an output.
pub(super) fn is_steady_index(shader: &Shader<'_>, index: Node<'_>) -> bool {
    integer(shader, index).is_some()
        || is_private(shader, index)
            && parts(index)
                .filter(|part| part.is(Kind::Index))
                .filter_map(|part| part.child(1))
                .all(|inner| is_steady_index(shader, inner))
}

/// Whether a declaration has a modifier that says more than how it is stored or passed.
pub(super) fn is_qualified(declaration: Node<'_>) -> bool {
    const NEUTRAL: &str = "const in indices inline inout out primitives static uniform vertices";
    declaration.find_all(Kind::Modifier).any(|modifier| !lists(NEUTRAL, modifier.key()))
}

/// Whether a declarator's value has its name, which in GLSL still means an outer variable there.
pub(super) fn names_itself(declarator: Node<'_>) -> bool {
    declarator.find(Kind::Initializer).is_some_and(|value| {
        value.subtree().any(|node| node.is(Kind::Name) && node.key() == declarator.key())
    })
}

/// Whether a shader has any of some keywords.
fn has_any(shader: &Shader<'_>, keywords: &[&str]) -> bool {
    shader.tree.tokens().iter().any(|token| keywords.contains(&token.text))
}

/// Whether a shader counts on the very bits of some floats. That reaches back to all that they come from.
pub(super) fn is_precise(shader: &Shader<'_>) -> bool {
    has_any(shader, &["precise", "invariant"])
}

/// Whether a GLSL variable may have less precision than a value, unless it is declared `highp`.
pub(super) fn has_precisions(shader: &Shader<'_>) -> bool {
    shader.dialect() == Dialect::Glsl && has_any(shader, &["precision", "highp"])
}

/// Whether code takes a resource from an array, which a device may fault on if the index is wild.
pub(super) fn indexes_resources(shader: &Shader<'_>, code: Node<'_>) -> bool {
    code.subtree().any(|node| {
        node.is(Kind::Index) && matches!(shader.type_of(node), Type::Object(..) | Type::Unknown)
    })
}
