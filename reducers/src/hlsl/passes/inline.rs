//! Puts a definition where it is used: variables, calls, typedefs, templates and macros.

use super::slang::{conformers, named};
use crate::edit::{Edit, Patch, Piece, Span};
use crate::hlsl::program::Role;
use crate::hlsl::rewrite::{
    binding, cut, edit_of, fitted, inside, patched, put, remove, substitute, write,
};
use crate::hlsl::shader::{Shader, is_written, statement_of};
use crate::hlsl::tree::{Kind, Node};
use crate::preprocess::macro_expansions;

/// Each macro costs a pass over the text, so only so many are offered at a time.
const MAX_MACROS: usize = 32;

pub(super) fn variable(shader: &Shader<'_>) -> Vec<Edit> {
    let mut edits = Vec::new();
    for (symbol, declarator) in shader.variables().filter(|(it, _)| it.role != Role::Field) {
        let mut uses: Vec<Node> = shader.uses(symbol).collect();
        uses.sort_by_key(|it| it.span().start);
        let value = declarator.find(Kind::Initializer).and_then(|it| it.child(0));
        if let Some(value) = value
            .filter(|it| !it.is(Kind::List) && !uses.is_empty() && symbol.role != Role::Parameter)
            && !uses.iter().any(|it| is_written(*it))
            && (uses.len() - 1) * (value.tokens().len() - 1) < 5
        {
            let patches = uses.iter().map(|it| substitute(*it, value)).chain([remove(declarator)]);
            edits.push(edit_of(declarator, (), patches.collect()));
        }
        // `x = value;` moves into the next read of `x`.
        for pair in uses.windows(2).filter(|pair| !is_written(pair[1])) {
            let store = pair[0].parent().filter(|it| {
                it.is(Kind::Assignment) && it.parent_is(Kind::Effect) && pair[0].position() == 0
            });
            if let Some(store) = store.filter(|it| !it.contains(pair[1]))
                && let (Some(value), Some(statement)) = (store.child(1), store.parent())
            {
                edits.push(
                    edit_of(store, (), vec![remove(statement), substitute(pair[1], value)])
                        .odds(0.6),
                );
            }
        }
    }
    edits
}

pub(super) fn call(shader: &Shader<'_>) -> Vec<Edit> {
    let mut edits = Vec::new();
    for (function, body) in
        shader.functions().filter(|(it, _)| it.enclosing(Kind::Record).is_none())
    {
        let calls = shader.calls(function);
        let is_formula =
            body.children().len() == 1 && body.child(0).is_some_and(|it| it.is(Kind::Return));
        if calls.len() == 1 || is_formula && (1..4).contains(&calls.len()) {
            let expanded: Option<Vec<Vec<Patch>>> =
                calls.iter().map(|call| expansion(shader, function, body, *call)).collect();
            edits.extend(
                expanded.map(|it| {
                    edit_of(function, (), [it.concat(), vec![remove(function)]].concat())
                }),
            );
        }
    }
    edits
}

/// The body goes before the calling statement, and its result in place of the call.
fn expansion(
    shader: &Shader<'_>,
    function: Node<'_>,
    body: Node<'_>,
    call: Node<'_>,
) -> Option<Vec<Patch>> {
    let statement = statement_of(call).filter(|_| !function.contains(call))?;
    let caller = call.enclosing(Kind::Function).unwrap_or(statement);
    let (mut inner, mut before): (Vec<Patch>, Vec<Piece>) = (Vec::new(), Vec::new());
    for declarator in function.subtree().filter(|it| it.is(Kind::Declarator)) {
        let Some(symbol) = shader.symbol(declarator) else { continue };
        let parameter = declarator.parent().filter(|it| it.is(Kind::Parameter));
        let argument = parameter.and_then(|it| call.operands().nth(it.position()));
        let is_assignable =
            argument.is_some_and(|it| matches!(it.kind(), Kind::Name | Kind::Member | Kind::Index));
        if let Some(argument) =
            argument.filter(|_| is_assignable || !shader.uses(symbol).any(is_written))
        {
            inner.extend(shader.uses(symbol).map(|it| substitute(it, argument)));
            continue;
        }
        let clashes = caller.tokens().iter().any(|it| it.text == symbol.name);
        let name = if clashes { shader.fresh_name(declarator) } else { symbol.name.to_owned() };
        inner.extend(
            shader.uses(symbol).chain([declarator]).map(|it| write(it.key_span(), name.as_str())),
        );
        if let Some(parameter) = parameter {
            before.extend([
                parameter.find(Kind::Type)?.span().into(),
                format!(" {name} = ").into(),
                argument?.span().into(),
                ";".into(),
            ]);
        }
    }
    let last = body.last_child().filter(|it| it.is(Kind::Return));
    let early = body.subtree().filter(|it| it.is(Kind::Return) && Some(*it) != last);
    inner.extend(early.map(|it| cut(it.key_span())));
    let statements = inside(body).start..last.map_or(inside(body).end, |it| it.span().start);
    before.extend(patched(statements, inner.clone()));
    let is_arm = statement.parent().is_some_and(|parent| parent.kind().is_control());
    let replacement = match last.and_then(|it| it.child(0)) {
        Some(result) => {
            put(call.span(), fitted(call, patched(result.span(), inner), binding(result)))
        }
        None if call.parent_is(Kind::Effect) && is_arm => cut(statement.span()),
        None if call.parent_is(Kind::Effect) => remove(statement),
        None => write(call.span(), "0"),
    };
    // The body stays under the branch or in the loop that made the call.
    if is_arm {
        let Span { start, end } = statement.span();
        before.insert(0, "{".into());
        return Some(vec![put(start..start, before), replacement, write(end..end, "}")]);
    }
    let start = std::iter::once(statement)
        .chain(statement.ancestors())
        .find(|it| it.parent_is(Kind::Block));
    let start = start.unwrap_or(statement).span().start;
    Some(vec![put(start..start, before), replacement])
}

pub(super) fn typedef(shader: &Shader<'_>) -> Vec<Edit> {
    let mut edits = Vec::new();
    for symbol in shader.symbols.iter().filter(|it| !it.uses.is_empty()) {
        let declaration = shader.declaration(symbol);
        let meaning: Piece = match (symbol.role, declaration.kind()) {
            (Role::Typedef, Kind::Alias) => {
                declaration.find(Kind::Type).unwrap_or(declaration).span().into()
            }
            (Role::Typedef, _) => declaration
                .parent()
                .and_then(|it| it.find(Kind::Type))
                .unwrap_or(declaration)
                .span()
                .into(),
            (Role::Record, Kind::Enum) => "int".into(),
            _ => continue,
        };
        let mut patches: Vec<Patch> =
            shader.uses(symbol).map(|it| write(it.span(), meaning.clone())).collect();
        patches.extend(crate::hlsl::rewrite::undeclare(declaration));
        edits.push(edit_of(declaration, (), patches));
    }
    edits
}

/// Fixes the parameters of a template or a generic as one of its uses has them.
pub(super) fn template(shader: &Shader<'_>) -> Vec<Edit> {
    let instantiate = |head: Node| {
        let owner = head.parent()?;
        let declared = crate::hlsl::rewrite::defined_type(owner).unwrap_or(owner);
        let uses: Vec<Node> = shader.uses(shader.symbol(declared)?).collect();
        let given = uses.iter().find_map(|it| it.find(Kind::TypeArguments));
        let mut patches = vec![cut(head.span())];
        let is_bound = |it: &Node| it.key() == "where";
        patches
            .extend(declared.find_all(Kind::Constraint).filter(is_bound).map(|it| cut(it.span())));
        patches.extend(
            uses.iter().filter_map(|it| it.find(Kind::TypeArguments)).map(|it| cut(it.span())),
        );
        for parameter in head.children() {
            let symbol = shader.symbol(parameter.find(Kind::Declarator).unwrap_or(parameter))?;
            let deduced = || {
                let place = owner.operands().position(|it| {
                    it.subtree().any(|it| {
                        it.is(Kind::Type)
                            && it.text() == symbol.name
                            && !it.parent_is(Kind::TypeArguments)
                    })
                })?;
                Some(
                    shader
                        .type_of(shader.calls(owner).first()?.operands().nth(place)?)
                        .to_string()
                        .into(),
                )
            };
            let plain = if parameter.is(Kind::TypeParameter) { "float" } else { "1" };
            let bound = parameter.find(Kind::Base).and_then(|it| named(shader, it));
            let plain = bound.and_then(|it| conformers(shader, it).next()).map_or(plain, Node::key);
            let value: Piece = given
                .and_then(|it| Some(it.child(parameter.position())?.span().into()))
                .or_else(deduced)
                .unwrap_or(plain.into());
            patches.extend(shader.uses(symbol).map(|it| write(it.span(), value.clone())));
        }
        Some(edit_of(head, (), patches))
    };
    shader.tree.all(Kind::TemplateHead).filter_map(instantiate).collect()
}

pub(super) fn macros(shader: &Shader<'_>) -> Vec<Edit> {
    if shader.tree.all(Kind::Directive).next().is_none() {
        return Vec::new();
    }
    let edit = |patches: Vec<Patch>| {
        let definition = patches.last().map_or(0, |it| it.span.start);
        Edit::new(patches).at(definition).variant(())
    };
    macro_expansions(shader.text).take(MAX_MACROS).map(edit).collect()
}
