//! The rewrites of GLSL's blocks, globals, layout qualifiers and `#version`.

use crate::edit::Edit;
use crate::hlsl::program::{Role, Symbol};
use crate::hlsl::rewrite::{cut, defined_type, edit_of, put, remove};
use crate::hlsl::shader::Shader;
use crate::hlsl::tree::{Kind, Node};

/// Takes the instance from a block, whose members are then globals.
pub(super) fn flatten_block(shader: &Shader<'_>) -> Vec<Edit> {
    let flatten = |declaration: Node| {
        defined_type(declaration).filter(|it| it.is_block())?;
        let instance = declaration.find(Kind::Declarator)?;
        let mut patches = vec![cut(instance.span())];
        for user in shader.uses(shader.symbol(instance)?) {
            let member =
                user.ancestors().find(|it| !it.is(Kind::Index)).filter(|it| it.is(Kind::Member))?;
            patches.push(cut(member.span().start..member.key_span().start));
        }
        Some(edit_of(instance, (), patches))
    };
    shader.tree.all(Kind::Declaration).filter_map(flatten).collect()
}

/// Declares a global where a function first assigns to it, since it then needs no qualifier.
pub(super) fn localise(shader: &Shader<'_>) -> Vec<Edit> {
    let local = |(symbol, declarator): (&Symbol, Node)| {
        let first = shader
            .uses(symbol)
            .next()
            .filter(|it| symbol.role == Role::Global && it.position() == 0)?;
        let store = first.parent().filter(|it| it.is(Kind::Assignment) && it.key() == "=")?;
        let block = store.parent().filter(|it| it.is(Kind::Effect))?.parent()?;
        let kind = declarator.parent()?.find(Kind::Type)?;
        let end = declarator
            .find_all(Kind::Dimension)
            .last()
            .map_or(declarator.key_span(), Node::span)
            .end;
        let declaration = put(
            first.span(),
            [kind.span().into(), " ".into(), (declarator.span().start..end).into()],
        );
        let stays_in_scope =
            block.is(Kind::Block) && shader.uses(symbol).all(|it| block.contains(it));
        stays_in_scope.then(|| edit_of(declarator, (), vec![remove(declarator), declaration]))
    };
    shader.variables().filter_map(local).collect()
}

/// Drops one qualifier of a `layout`, or the profile of a `#version`.
pub(super) fn qualifier(shader: &Shader<'_>) -> Vec<Edit> {
    let has_sibling =
        |setting: &Node| setting.parent().is_some_and(|list| list.children().len() > 1);
    let settings = shader.tree.all(Kind::Setting).filter(has_sibling);
    let mut edits: Vec<Edit> = settings.map(|it| edit_of(it, (), vec![remove(it)])).collect();
    for line in shader.tree.all(Kind::Directive) {
        let rest = line.text()[1..].trim_start().strip_prefix("version").unwrap_or("");
        let profile = rest.trim_start().trim_start_matches(|c: char| c.is_ascii_digit());
        if !profile.is_empty() {
            let end = line.span().end;
            edits.push(edit_of(line, "profile", vec![cut(end - profile.len()..end)]));
        }
    }
    edits
}
