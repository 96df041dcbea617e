//! Takes bodies, parameters, results and owners from functions.

use crate::edit::{Edit, Patch, Piece};
use crate::hlsl::program::Role;
use crate::hlsl::rewrite::{cut, edit_of, inside, patched, put, remove, return_zero, write};
use crate::hlsl::shader::{Shader, statement_of};
use crate::hlsl::tree::{Kind, Node};
use crate::hlsl::types::Type;

pub(super) fn body(shader: &Shader<'_>) -> Vec<Edit> {
    let emptied = |(function, body): (Node, Node)| {
        let odds = if shader.is_entry(function) || shader.is_blamed(function) { 0.1 } else { 1.0 };
        edit_of(function, (), vec![write(inside(body), return_zero(shader, function))]).odds(odds)
    };
    shader.functions().filter(|(_, body)| body.tokens().len() > 7).map(emptied).collect()
}

/// Removes a parameter from its function, that function's prototypes, and its calls.
pub(super) fn without_parameter(shader: &Shader<'_>, parameter: Node<'_>) -> Vec<Patch> {
    let Some(function) = parameter.parent().and_then(Node::parent) else { return Vec::new() };
    let declarations = shader
        .symbol(function)
        .into_iter()
        .flat_map(|it| &it.declarations)
        .map(|&id| shader.tree.node(id));
    let prototypes = declarations.filter(|it| *it != function && it.find(Kind::Block).is_none());
    let lists = std::iter::once(function).chain(prototypes).chain(shader.calls(function));
    lists.filter_map(|it| it.operands().nth(parameter.position())).map(remove).collect()
}

pub(super) fn parameter(shader: &Shader<'_>) -> Vec<Edit> {
    let mut edits = Vec::new();
    for function in shader.tree.all(Kind::Function) {
        let is_used = |it: &Node| {
            it.find(Kind::Declarator)
                .and_then(|it| shader.symbol(it))
                .is_some_and(|it| !it.uses.is_empty())
        };
        for parameter in function.operands() {
            let odds = if is_used(&parameter) { 0.3 } else { 5.0 };
            edits.push(edit_of(parameter, (), without_parameter(shader, parameter)).odds(odds));
        }
    }
    edits
}

/// Makes a function return nothing, or hands back through `return` what it stored last.
pub(super) fn result(shader: &Shader<'_>) -> Vec<Edit> {
    let mut edits = Vec::new();
    for (function, body) in shader.functions() {
        let Some(kind) = function.find(Kind::Type) else { continue };
        if shader.returns_void(function) {
            let store =
                body.last_child().and_then(|it| it.child(0)).filter(|it| it.is(Kind::Assignment));
            if let Some((store, value)) = store.and_then(|it| Some((it, it.child(1)?))) {
                let kind = write(kind.span(), shader.dialect().spell(shader.type_of(value)));
                edits.push(edit_of(
                    function,
                    "return",
                    vec![write(store.span().start..value.span().start, "return"), kind],
                ));
            }
            continue;
        }
        let returns: Vec<Node> = body.subtree().filter(|it| it.is(Kind::Return)).collect();
        let mut patches = vec![write(kind.span(), "void")];
        let suffixes =
            function.find_all(Kind::Dimension).chain(function.find_all(Kind::Annotation));
        patches.extend(suffixes.map(|suffix| cut(suffix.span())));
        for call in shader.calls(function).into_iter().filter(|it| !it.parent_is(Kind::Effect)) {
            patches.extend(
                statement_of(call).map(|it| put(it.span(), [call.span().into(), ";".into()])),
            );
        }
        let with = |change: &dyn Fn(Node) -> Patch| {
            patches.iter().cloned().chain(returns.iter().map(|it| change(*it))).collect()
        };
        edits.push(edit_of(function, "nothing", with(&remove)));
        edits.push(edit_of(function, "effect", with(&|it| cut(it.key_span()))));
    }
    edits
}

/// Makes the entry point an ordinary function, which needs no attributes and no semantics.
pub(super) fn demote(shader: &Shader<'_>) -> Vec<Edit> {
    let mut edits = Vec::new();
    for (entry, body) in shader.functions().filter(|(it, _)| shader.is_entry(*it)) {
        let is_decoration = |it: &Node| {
            matches!(it.kind(), Kind::Attribute | Kind::Annotation) && !body.contains(*it)
        };
        let mut patches: Vec<Patch> =
            entry.subtree().filter(is_decoration).map(|it| cut(it.span())).collect();
        let Some(kind) = entry.find(Kind::Type).filter(|_| !patches.is_empty()) else { continue };
        patches.push(write(entry.key_span(), shader.fresh_name(entry)));
        edits.push(edit_of(entry, "plain", patches.clone()));
        if let Some(export) = shader.dialect().export() {
            patches.push(write(kind.span().start..kind.span().start, export));
            edits.push(edit_of(entry, export, patches).odds(0.5));
        }
    }
    edits
}

/// Makes a method a function that takes its object, if it uses one.
pub(super) fn method(shader: &Shader<'_>) -> Vec<Edit> {
    let lift = |(function, body): (Node, Node)| {
        let record = function
            .parent()?
            .parent()
            .filter(|it| it.is(Kind::Record) && !function.key().starts_with("__"))?;
        let (after, list) = (statement_of(record)?.span().end, function.find(Kind::Parameters)?);
        let name = shader.fresh_name(function);
        let mut inner = Vec::new();
        for user in body.subtree().filter(|it| it.is(Kind::Name)) {
            if user.key() == "this" {
                inner.push(write(user.span(), name.as_str()));
            } else if shader.symbol(user).is_some_and(|it| it.role == Role::Field) {
                inner.push(put(user.span(), [format!("{name}.").into(), user.span().into()]));
            }
        }
        let (takes_object, comma) =
            (!inner.is_empty(), if list.child(0).is_some() { "," } else { "" });
        if takes_object {
            let start = inside(list).start;
            inner
                .push(write(start..start, format!("{} {name}{comma}", Type::Record(record.key()))));
        }
        let mut patches =
            vec![remove(function), put(after..after, patched(function.span(), inner))];
        for call in shader.calls(function) {
            let (callee, start) = (call.child(0)?, inside(call.find(Kind::Arguments)?).start);
            patches.push(cut(callee.span().start..callee.key_span().start));
            if takes_object {
                let object: Piece = callee
                    .child(0)
                    .filter(|_| callee.is(Kind::Member))
                    .map_or("this".into(), |it| it.span().into());
                patches.push(put(start..start, [object, comma.into()]));
            }
        }
        Some(edit_of(function, (), patches))
    };
    shader.functions().filter_map(lift).collect()
}
