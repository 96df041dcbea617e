//! What can be told about a shader's validity without a compiler.

use super::orphans::is_output_argument;
use super::program::Role;
use super::shader::{Shader, access_path};
use super::tree::{Kind, Node};
use super::vocabulary::builtins::is_builtin;

pub(super) fn is_well_formed(shader: &Shader<'_>) -> bool {
    let has_macros = shader.tree.all(Kind::Directive).any(|it| it.text().contains("define"));
    let is_known = |name: Node| {
        shader.symbol(name).is_some()
            || has_macros
            || is_builtin(name.key())
            || name.key().contains('_') && name.parent_is(Kind::Call)
    };
    !shader.tree.has_errors()
        && shader.tree.all(Kind::Name).all(is_known)
        && missing_returns(shader) == 0
        && (shader.hints.entry.is_none() || shader.functions().any(|(it, _)| shader.is_entry(it)))
}

/// How many variables are read before anything is stored in them, and how many results are missing.
pub(super) fn undefined_reads(shader: &Shader<'_>) -> usize {
    let is_stored_to = |name: Node| {
        let path = access_path(name);
        let assignment = path.parent().filter(|it| it.is(Kind::Assignment) && it.key() == "=");
        assignment.is_some() && path.position() == 0 || is_output_argument(shader, path)
    };
    let unset = shader.variables().filter(|(symbol, declarator)| {
        let has = |word| declarator.parent().is_some_and(|it| it.has_modifier(word));
        let starts_unset =
            symbol.role == Role::Local && !has("static") || has("out") || has("groupshared");
        let first_use = shader.uses(symbol).min_by_key(|it| it.span().start);
        starts_unset
            && declarator.find(Kind::Initializer).is_none()
            && first_use.is_some_and(|it| !is_stored_to(it))
    });
    unset.count() + missing_returns(shader)
}

fn missing_returns(shader: &Shader<'_>) -> usize {
    let lacks_return = |(function, body): &(Node, Node)| {
        !shader.returns_void(*function) && !body.subtree().any(|it| it.is(Kind::Return))
    };
    shader.functions().filter(lacks_return).count()
}
