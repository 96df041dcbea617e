//! Moves code out of a function or into one.

use super::code::{
    Code, Names, declared_as, inserting, of_patches, replacing, replacing_statement,
};
use super::effects::{
    changes, has_precisions, hoisting_point, is_convergent, is_private, is_pure, is_qualified,
    is_steady_index, mentions,
};
use super::facts::{built_in, declared_type, definition, exact_type, is_literal, parts, root};
use crate::analysis::Rewriting;
use crate::edit::Patch;
use crate::hlsl::program::Role;
use crate::hlsl::shader::{Shader, is_statement};
use crate::hlsl::tree::{Kind, Node};
use crate::hlsl::types::Type;
use crate::hlsl::validity::{Direction, integer};

/// The most tokens of a function that is inlined.
const MAX_TOKENS: usize = 600;

/// Whether a function's code means the same inside `caller`, and leaves only at its end.
fn is_movable(shader: &Shader<'_>, function: Node<'_>, body: Node<'_>, caller: Node<'_>) -> bool {
    let is_hidden =
        |name: &str| caller.subtree().any(|node| node.is(Kind::Declarator) && node.key() == name);
    let is_outer = |node: Node<'_>| {
        shader.symbol(node).is_none_or(|symbol| !function.contains(shader.declaration(symbol)))
    };
    let is_obstacle = |node: Node<'_>| match node.kind() {
        Kind::Return => Some(node) != body.last_child(),
        Kind::Modifier => node.key() == "static",
        Kind::Name => is_outer(node) && is_hidden(node.key()),
        Kind::Opaque | Kind::Directive | Kind::Record => true,
        _ => false,
    };
    let is_beside = function.parent() == caller.parent()
        && function.parent().is_some_and(|parent| !parent.parent_is(Kind::Record));
    is_beside
        && function != caller
        && body.tokens().len() <= MAX_TOKENS
        && !function.has_modifier("precise")
        && !has_precisions(shader)
        && !body.subtree().any(is_obstacle)
}

/// Whether an argument can stand for its parameter all through the function.
fn is_stable(shader: &Shader<'_>, argument: Node<'_>) -> bool {
    let is_fixed = |part: Node<'_>| {
        !part.is(Kind::Index) || part.child(1).is_some_and(|index| integer(shader, index).is_some())
    };
    let is_unchanged = root(shader, argument).is_some_and(|symbol| {
        is_private(shader, argument)
            || symbol.role == Role::Global && !shader.uses(symbol).any(|name| changes(shader, name))
    });
    let reads_resource =
        parts(argument).skip(1).any(|part| matches!(shader.type_of(part), Type::Object(..)));
    is_unchanged && !reads_resource && parts(argument).all(is_fixed)
}

/// The body goes before the calling statement, and its result in place of the call.
pub(super) fn inline(shader: &Shader<'_>, call: Node<'_>, names: &Names) -> Option<Rewriting> {
    let (function, caller) = (definition(shader, call)?, call.enclosing(Kind::Function)?);
    let body =
        function.find(Kind::Block).filter(|body| is_movable(shader, function, *body, caller))?;
    call.operands().all(|argument| is_pure(shader, argument)).then_some(())?;
    let returned = body.last_child().filter(|last| last.is(Kind::Return));
    let result = returned.and_then(|statement| statement.child(0));
    let is_formula =
        body.children().len() == 1 && result.is_some_and(|value| is_pure(shader, value));
    let (mut patches, mut before, mut after) = (Vec::new(), Vec::new(), Vec::new());
    let renamed = |declarator: Node<'_>, patches: &mut Vec<Patch>| {
        let name = names.fresh(declarator.key());
        let uses = shader.symbol(declarator).into_iter().flat_map(|symbol| shader.uses(symbol));
        patches.extend(
            uses.chain([declarator]).map(|node| Patch::replace(node.key_span(), name.as_str())),
        );
        name
    };
    let outputs: Vec<Node<'_>> = function
        .operands()
        .zip(call.operands())
        .filter(|pair| Direction::of_parameter(pair.0) != Direction::In)
        .map(|pair| pair.1)
        .collect();
    for (parameter, argument) in function.operands().zip(call.operands()) {
        let declarator = parameter.find(Kind::Declarator)?;
        let (symbol, direction) = (shader.symbol(declarator)?, Direction::of_parameter(parameter));
        let kind = declared_type(shader, declarator).filter(|_| !is_qualified(parameter))?;
        let is_exact = exact_type(shader, argument).as_ref() == Some(&kind);
        let is_shared =
            outputs.iter().any(|output| *output != argument && mentions(shader, argument, *output))
                || direction != Direction::In
                    && call
                        .operands()
                        .any(|other| other != argument && mentions(shader, other, argument));
        let is_changed = shader.uses(symbol).any(|name| changes(shader, name));
        let stands_in = match direction {
            // The function may use its parameter under a condition, where a derivative is undefined.
            Direction::In if is_changed || is_convergent(shader, argument) => None,
            Direction::In if is_formula && (is_exact || kind.components().is_some()) => {
                Some(Code::converted(shader, argument, &kind))
            }
            Direction::In if is_literal(argument) && kind.components().is_some() => {
                Some(Code::converted(shader, argument, &kind))
            }
            Direction::In => {
                (is_exact && !is_shared && is_stable(shader, argument)).then(|| Code::of(argument))
            }
            _ => (is_exact
                && !is_shared
                && is_stable(shader, argument)
                && is_private(shader, argument))
            .then(|| Code::of(argument)),
        };
        if let Some(code) = stands_in {
            patches.extend(shader.uses(symbol).map(|name| code.clone().at(name)));
            continue;
        }
        let is_fixed = parts(argument)
            .filter(|part| part.is(Kind::Index))
            .all(|part| part.child(1).is_some_and(|index| is_steady_index(shader, index)));
        (declarator.find(Kind::Dimension).is_none()
            && (direction == Direction::In || is_fixed && !is_shared))
            .then_some(())?;
        let (name, written) =
            (renamed(declarator, &mut patches), Code::of(parameter.find(Kind::Type)?));
        let template = if direction == Direction::Out {
            format!("$0 {name};")
        } else {
            format!("$0 {name} = $1;")
        };
        before.push(Code::tight(&template, &[&written, &Code::of(argument)]));
        after.extend(
            (direction != Direction::In)
                .then(|| Code::tight(&format!("$0 = {name};"), &[&Code::of(argument)])),
        );
    }
    for declarator in body.subtree().filter(|node| node.is(Kind::Declarator)) {
        renamed(declarator, &mut patches);
    }
    let statements = body
        .children()
        .filter(|statement| Some(*statement) != returned && is_statement(*statement));
    before.extend(statements.map(|statement| Code::patched(statement, patches.clone())));
    let value = match (result, declared_type(shader, function)?) {
        (Some(result), kind) if exact_type(shader, result).as_ref() == Some(&kind) => {
            Some(Code::patched(result, patches))
        }
        (Some(result), kind) if kind.is_nameable() => {
            Some(Code::patched(result, patches).cast(shader.dialect(), &kind))
        }
        (None, Type::Void) => None,
        _ => return None,
    };
    let rewriting = match value {
        Some(value) if before.is_empty() && is_formula => replacing(call, value)?,
        // The outputs would be stored before the result is computed.
        Some(value) if after.is_empty() => {
            inserting(hoisting_point(shader, call)?, before, vec![value.at(call)])?
        }
        Some(_) => return None,
        None => replacing_statement(
            call.parent().filter(|parent| parent.is(Kind::Effect))?,
            [before, after].concat(),
        )?,
    };
    Some(Rewriting { relies_on: vec![function.span()], ..rewriting })
}

/// `pow(a, b)` becomes `call_pow(a, b)`, with a function that does nothing else.
pub(super) fn outline(shader: &Shader<'_>, call: Node<'_>, names: &Names) -> Option<Rewriting> {
    let dialect = shader.dialect();
    let name = built_in(shader, call).filter(|name| {
        dialect.numeric_type(name).is_none()
            && is_pure(shader, call)
            && !is_convergent(shader, call)
    })?;
    let caller =
        call.enclosing(Kind::Function).filter(|function| function.parent_is(Kind::Root))?;
    let common = super::facts::common_type(shader, call.operands())?;
    let types: Vec<Type<'_>> = call
        .operands()
        .map(|operand| exact_type(shader, operand).or(super::facts::scalar_of(&common)))
        .collect::<Option<_>>()?;
    let (result, letters) =
        (declared_as(shader, &exact_type(shader, call)?), &["a", "b", "c"].get(..types.len())?);
    let parameters: Vec<String> = types
        .iter()
        .zip(*letters)
        .map(|(kind, letter)| format!("{} {letter}", declared_as(shader, kind)))
        .collect();
    let helper = names.fresh(&format!("call_{name}"));
    let function = format!(
        "{result} {helper}({}) {{ return {name}({}); }}\n\n",
        parameters.join(", "),
        letters.join(", ")
    );
    Some(of_patches(vec![
        Patch::insert(caller.span().start, function),
        Patch::replace(call.child(0)?.span(), helper),
    ]))
}
