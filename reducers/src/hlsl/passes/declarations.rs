//! Removes declarations, and the groups around them.

use crate::edit::{Edit, Patch};
use crate::hlsl::Dialect;
use crate::hlsl::program::{Role, Symbol};
use crate::hlsl::rewrite::{cut, edit_of, inside, keep_only, remove, undeclare};
use crate::hlsl::shader::{Shader, is_statement};
use crate::hlsl::tree::{Kind, Node};

fn removal(shader: &Shader<'_>, symbol: &Symbol<'_>) -> Option<Edit> {
    let is_removable = !matches!(
        symbol.role,
        Role::Parameter | Role::TypeParameter | Role::Buffer | Role::Namespace
    );
    let nodes = symbol.declarations.iter().map(|&id| shader.tree.node(id));
    let patches: Option<Vec<Patch>> = nodes.map(undeclare).collect();
    let declaration = shader.declaration(symbol);
    let odds = match declaration.find(Kind::Initializer) {
        _ if shader.is_entry(declaration) => 0.03,
        Some(_) if symbol.role == Role::Local => 0.4,
        _ => 1.0,
    };
    Some(edit_of(declaration, (), patches.filter(|_| is_removable)?).odds(odds))
}

fn is_unused(symbol: &Symbol<'_>) -> bool {
    symbol.uses.is_empty() && symbol.mentions.is_empty()
}

/// What nothing refers to: symbols, overloads and prototypes, directives and stray semicolons.
pub(super) fn unused(shader: &Shader<'_>) -> Vec<Edit> {
    let symbols = shader.symbols.iter().filter(|symbol| is_unused(symbol));
    let mut edits: Vec<Edit> = symbols.filter_map(|symbol| removal(shader, symbol)).collect();
    for node in shader.tree.nodes().filter(|node| is_statement(*node)) {
        let members = || {
            node.subtree().filter(|it| it.is(Kind::Declarator)).filter_map(|it| shader.symbol(it))
        };
        let odds = match node.kind() {
            Kind::Empty if node.parent().is_some_and(|it| it.kind().is_sequence()) => 1.0,

            Kind::Directive if node.text().contains("extension") => 0.5,
            Kind::Directive | Kind::Using | Kind::Import | Kind::Extension => 0.2,
            Kind::Instruction | Kind::TypeParameter => 0.3,
            // A constructor, a subscript, an operator or an accessor.
            Kind::Function
                if shader.dialect() == Dialect::Slang && shader.symbol(node).is_none() =>
            {
                0.5
            }
            // Each stage or module may have its own.
            Kind::Declaration | Kind::Buffer
                if shader.dialect() != Dialect::Hlsl
                    && members().any(|it| it.declarations.len() > 1) =>
            {
                0.3
            }
            Kind::Buffer if members().all(is_unused) => 1.0,
            Kind::Namespace => 0.02,
            Kind::Function if shader.symbol(node).is_none_or(|it| it.declarations.len() > 1) => 0.1,
            Kind::Declaration if node.subtree().all(|it| shader.symbol(it).is_none()) => 0.3,
            _ => continue,
        };
        edits.push(edit_of(node, "item", vec![remove(node)]).odds(odds));
    }
    edits
}

/// Removes an unused function, but not what it calls: a front end also crashes on dead code.
pub(super) fn unused_alone(shader: &Shader<'_>) -> Vec<Edit> {
    let functions = shader.symbols.iter().filter(|it| it.role == Role::Function && is_unused(it));
    let mut edits: Vec<Edit> = functions.filter_map(|symbol| removal(shader, symbol)).collect();
    // Nothing uses what comes after it, so the end of a file can go without harm to the rest.
    let root = shader.tree.root();
    for eighths in [4, 6, 7] {
        if let Some(first) =
            root.child(root.children().len() * eighths / 8).filter(|it| it.position() > 3)
        {
            edits.push(
                edit_of(first, "tail", vec![cut(first.span().start..root.span().end)]).odds(0.3),
            );
        }
    }
    edits
}

/// Removes a variable or a function that is in use. Its uses become constants.
pub(super) fn used(shader: &Shader<'_>) -> Vec<Edit> {
    let has_constant = |it: &&Symbol| {
        it.role.is_variable() || matches!(it.role, Role::Function | Role::Enumerator)
    };
    let symbols = shader.symbols.iter().filter(|symbol| !is_unused(symbol)).filter(has_constant);
    symbols.filter_map(|symbol| removal(shader, symbol)).collect()
}

/// Takes the members out of a cbuffer, a namespace or a base struct.
pub(super) fn ungroup(shader: &Shader<'_>) -> Vec<Edit> {
    let mut edits = Vec::new();
    for group in
        shader.tree.nodes().filter(|it| matches!(it.kind(), Kind::Buffer | Kind::Namespace))
    {
        let Some(members) = group.find(Kind::Members) else { continue };
        let symbol = shader.symbol(group);
        let parts: Vec<Node> = match symbol.filter(|_| group.is(Kind::Namespace)) {
            Some(symbol) if symbol.declarations[0] != group.id() => continue,
            Some(symbol) => symbol.declarations.iter().map(|&id| shader.tree.node(id)).collect(),
            None => vec![group],
        };
        let open = |part: &Node| {
            keep_only(part.span(), inside(part.find(Kind::Members).unwrap_or(members)))
        };
        let mut patches: Vec<Patch> = parts.iter().flat_map(open).collect();
        for (name, user) in
            symbol.iter().flat_map(|it| shader.uses(it)).filter_map(|it| Some((it, it.parent()?)))
        {
            patches.push(if user.is(Kind::Using) {
                remove(user)
            } else {
                cut(name.key_span().start..user.key_span().start)
            });
        }
        edits.push(edit_of(group, (), patches));
    }
    // Slang's bases are nearly all interfaces, which `conformance` drops.
    for base in shader.tree.all(Kind::Base).filter(|_| shader.dialect() == Dialect::Hlsl) {
        edits.push(edit_of(base, (), vec![cut(base.span())]));
        let symbol = base.subtree().find_map(|it| shader.symbol(it));
        let inherited = symbol.and_then(|it| shader.declaration(it).find(Kind::Members));
        if let Some((inherited, own)) =
            inherited.zip(base.parent().and_then(|it| it.find(Kind::Members)))
        {
            let start = inside(own).start;
            edits.push(edit_of(
                base,
                "merge",
                vec![cut(base.span()), Patch::insert(start, inside(inherited))],
            ));
        }
    }
    edits
}
