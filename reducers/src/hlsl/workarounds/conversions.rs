//! Spells out the conversions and the assignments that a shader leaves to the compiler.

use super::code::{Code, Names, of_patches, replacing, replacing_statement};
use super::effects::{is_only_read, is_pure, mentions};
use super::facts::{
    built_in, common_type, declared_type, definition, exact_type, is_componentwise, is_literal,
    parts, scalar_of,
};
use crate::analysis::Rewriting;
use crate::edit::Patch;
use crate::hlsl::Dialect;
use crate::hlsl::parser::precedence::{ASSIGNMENT, SUM};
use crate::hlsl::shader::Shader;
use crate::hlsl::tree::{Kind, Node};
use crate::hlsl::types::Type;

/// The type that a value is converted to where it stands.
fn target_type<'t>(shader: &Shader<'t>, value: Node<'_>) -> Option<Type<'t>> {
    let parent = value.parent().filter(|_| value.is_value())?;
    match parent.kind() {
        Kind::Initializer => declared_type(shader, parent.parent()?),
        Kind::Assignment if parent.operator() == "=" && value.position() == 1 => {
            exact_type(shader, parent.child(0)?)
        }
        Kind::Return => declared_type(shader, parent.enclosing(Kind::Function)?),
        Kind::Arguments if let Some(kind) = operand_type(shader, parent.parent()?, value) => {
            Some(kind)
        }
        Kind::Arguments if is_only_read(shader, value) => {
            let parameter =
                definition(shader, parent.parent()?)?.operands().nth(value.position())?;
            declared_type(shader, parameter.find(Kind::Declarator)?)
        }
        _ => None,
    }
    .filter(|kind| kind.components().is_some())
}

/// The type that a built-in takes a scalar as, where that is certain.
fn operand_type(shader: &Shader<'_>, call: Node<'_>, value: Node<'_>) -> Option<Type<'static>> {
    let callee = call.child(0).filter(|_| call.is(Kind::Call))?;
    let is_raw = callee.child(0).is_some_and(|object| matches!(shader.type_of(object), Type::Object(name, _) if name.ends_with("ByteAddressBuffer")));
    // The other atomics depend on the sign of their operand.
    let takes_word = ["Add", "And", "Or", "Xor", "Exchange"]
        .iter()
        .any(|name| callee.key().strip_prefix("Interlocked") == Some(name));
    match built_in(shader, call) {
        Some(name) if let Some((scalar, ..)) = shader.dialect().numeric_type(name) => {
            Some(Type::scalar(scalar)).filter(|_| {
                is_literal(value) || exact_type(shader, value).is_some_and(|own| own.is_scalar())
            })
        }
        Some(name) if is_componentwise(name) && is_literal(value) => {
            scalar_of(&common_type(shader, call.operands())?)
        }
        None if is_raw && takes_word && value.position() == 1 => Some(Type::scalar("uint")),
        _ => None,
    }
}

/// `int2 a = b;` becomes `int2 a = (int2)b;`. A scalar that is spread is converted first.
pub(super) fn cast(shader: &Shader<'_>, value: Node<'_>, _: &Names) -> Option<Rewriting> {
    let (target, dialect) = (target_type(shader, value)?, shader.dialect());
    let own = if is_literal(value) {
        Some(shader.type_of(value).clone())
    } else {
        exact_type(shader, value)
    };
    let own = own.filter(|own| *own != target && own.components().is_some())?;
    match own.is_scalar() && own.scalar_name() != target.scalar_name() && dialect != Dialect::Glsl {
        true => replacing(value, Code::of(value).cast(dialect, &scalar_of(&target)?)),
        false => replacing(value, Code::of(value).cast(dialect, &target)),
    }
}

/// `int2 a = b;` becomes `int2 a = int2(b, b);`, and `{b, c}` becomes `int2(b, c)`.
pub(super) fn constructor(shader: &Shader<'_>, value: Node<'_>, _: &Names) -> Option<Rewriting> {
    let (target, source) = match value.kind() {
        Kind::Cast => (declared_type(shader, value)?, value.last_child()?),
        _ => (target_type(shader, value)?, value),
    };
    let (count, name) =
        (target.components().filter(|count| *count > 1)?, shader.dialect().spell(&target));
    if source.is(Kind::List) {
        let size = |element: Node<'_>| {
            if is_literal(element) { Some(1) } else { exact_type(shader, element)?.components() }
        };
        let sizes: Option<usize> = source.children().map(size).sum();
        return replacing(value, Code::call(&name, source.children().map(Code::of)))
            .filter(|_| sizes == Some(count));
    }
    let is_scalar = is_literal(source) || exact_type(shader, source)?.is_scalar();
    let element = if is_literal(source) {
        Code::of(source)
    } else {
        Code::converted(shader, source, &scalar_of(&target)?)
    };
    let is_spread = is_scalar && is_pure(shader, source) && shader.dialect() != Dialect::Glsl;
    replacing(value, Code::call(&name, vec![element; count])).filter(|_| is_spread)
}

/// `a += b` becomes `a = a + b`, and `a = b = c;` becomes `b = c; a = b;`.
pub(super) fn assignment(shader: &Shader<'_>, node: Node<'_>, _: &Names) -> Option<Rewriting> {
    let (target, value) = (node.child(0).filter(|_| node.is(Kind::Assignment))?, node.child(1)?);
    is_pure(shader, target).then_some(())?;
    if let Some(operator) =
        node.operator().strip_suffix('=').filter(|operator| !operator.is_empty())
    {
        // Compilers differ in when a compound assignment converts its operand.
        common_type(shader, node.children()).filter(|_| is_pure(shader, value))?;
        let code =
            Code::fill(&format!("$0 {operator} #1"), SUM, &[&Code::of(target), &Code::of(value)]);
        let pieces = Code::fill("= $0", ASSIGNMENT, &[&code]).pieces;
        return Some(of_patches(vec![Patch {
            span: node.operator_span().start..value.span().end,
            pieces,
        }]));
    }
    let chain: Vec<Node<'_>> = std::iter::successors(Some(node), |link| {
        link.child(1).filter(|next| next.is(Kind::Assignment) && next.operator() == "=")
    })
    .collect();
    let (last, statement) =
        (chain.last()?.child(1)?, node.parent().filter(|parent| parent.is(Kind::Effect))?);
    let targets: Vec<Node<'_>> = chain.iter().filter_map(|link| link.child(0)).collect();
    // Each target gets the value itself, so all must have one type, and none may change it or another's index.
    let is_independent = |target: &Node<'_>| {
        let indices =
            targets.iter().flat_map(|other| parts(*other)).filter(|part| part.is(Kind::Index));
        let mut read = indices.filter_map(|part| part.child(1)).chain([last]);
        is_pure(shader, *target) && !read.any(|code| mentions(shader, code, *target))
    };
    let kind = exact_type(shader, target)?;
    let is_safe = chain.len() > 1
        && is_pure(shader, last)
        && targets.iter().all(|target| {
            is_independent(target) && exact_type(shader, *target).as_ref() == Some(&kind)
        });
    let store = |target: &Node<'_>| Code::tight("$0 = $1;", &[&Code::of(*target), &Code::of(last)]);
    replacing_statement(statement, targets.iter().rev().map(store).collect()).filter(|_| is_safe)
}
