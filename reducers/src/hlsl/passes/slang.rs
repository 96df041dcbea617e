//! The rewrites of Slang's interfaces, extensions and properties, and of its two ways to declare.

use std::collections::BTreeMap;

use crate::edit::{Edit, Patch, Piece};
use crate::hlsl::program::{Symbol, owner_of};
use crate::hlsl::rewrite::{cut, edit_of, inside, put, remove, undeclare, write};
use crate::hlsl::shader::Shader;
use crate::hlsl::tree::{Kind, Node};

fn is_interface(node: Node<'_>) -> bool {
    node.is(Kind::Record) && node.tokens()[0].text == "interface"
}

/// The symbol that the `Type` under a node names.
pub(super) fn named<'a, 't>(shader: &'a Shader<'t>, holder: Node<'_>) -> Option<&'a Symbol<'t>> {
    shader.symbol(holder.find(Kind::Type)?.find(Kind::Name)?)
}

/// The `Base` that a name is, if it is one.
fn as_base(name: Node<'_>) -> Option<Node<'_>> {
    name.parent()?.parent().filter(|it| it.is(Kind::Base))
}

/// The structs that say themselves that they conform to an interface.
pub(super) fn conformers<'a>(
    shader: &'a Shader<'_>,
    interface: &'a Symbol<'_>,
) -> impl Iterator<Item = Node<'a>> {
    let owners = shader.uses(interface).filter_map(|name| as_base(name)?.parent());
    owners.filter(|it| it.is(Kind::Record) && !is_interface(*it))
}

fn without_base(base: Node<'_>) -> Patch {
    let Some(owner) = base.parent() else { return cut(base.span()) };
    match owner.child(base.position() + 1).filter(|next| next.is(Kind::Base)) {
        // The next base takes over the colon.
        Some(next) => cut(base.key_span().end..next.key_span().end),
        None if owner.is(Kind::Constraint) && base.key() == ":" => cut(owner.span()),
        None => cut(base.span()),
    }
}

/// Removes a member from an interface and from all that implement it.
pub(super) fn requirement(shader: &Shader<'_>) -> Vec<Edit> {
    let mut members: BTreeMap<&str, Vec<Node>> = BTreeMap::new();
    for symbol in &shader.symbols {
        let nodes = symbol.declarations.iter().map(|&id| shader.tree.node(id));
        members.entry(symbol.name).or_default().extend(nodes.filter(|it| owner_of(*it).is_some()));
    }
    let removal = |nodes: Vec<Node>| {
        let required = nodes.iter().find(|it| owner_of(**it).is_some_and(is_interface))?;
        Some(edit_of(*required, (), nodes.iter().filter_map(|it| undeclare(*it)).collect()))
    };
    members.into_values().filter_map(removal).collect()
}

/// Drops a conformance or a constraint, or an interface along with each of them that names it.
pub(super) fn conformance(shader: &Shader<'_>) -> Vec<Edit> {
    let mut edits = Vec::new();
    for node in shader.tree.nodes() {
        match node.kind() {
            Kind::Base => edits.push(edit_of(node, (), vec![without_base(node)])),
            Kind::Constraint if node.find(Kind::Base).is_none() => {
                edits.push(edit_of(node, (), vec![cut(node.span())]))
            }
            Kind::Record if is_interface(node) => {
                let names = shader.symbol(node).into_iter().flat_map(|it| shader.uses(it));
                let patches: Option<Vec<Patch>> = names
                    .map(|name| as_base(name).map(without_base))
                    .chain([undeclare(node)])
                    .collect();
                edits.extend(patches.filter(|it| it.len() > 2).map(|it| edit_of(node, (), it)));
            }
            _ => {}
        }
    }
    edits
}

/// Moves the members and the conformances of an extension into its struct.
pub(super) fn merge_extension(shader: &Shader<'_>) -> Vec<Edit> {
    let merge = |extension: Node| {
        let record = shader.declaration(named(shader, extension)?);
        let members = record.find(Kind::Members).filter(|_| record.is(Kind::Record))?;
        let mut bases: Vec<Piece> = Vec::new();
        for base in extension.find_all(Kind::Base) {
            let is_first = bases.is_empty() && record.find(Kind::Base).is_none();
            bases.extend([
                if is_first { ":" } else { "," }.into(),
                base.find(Kind::Type)?.span().into(),
            ]);
        }
        let (head, end) = (members.span().start, inside(members).end);
        let moved = write(end..end, inside(extension.find(Kind::Members)?));
        Some(edit_of(extension, (), vec![remove(extension), put(head..head, bases), moved]))
    };
    shader.tree.all(Kind::Extension).filter_map(merge).collect()
}

/// Puts a struct in place of an interface that it conforms to.
pub(super) fn devirtualise(shader: &Shader<'_>) -> Vec<Edit> {
    const CHOICES: usize = 2;
    let mut edits = Vec::new();
    for interface in shader.tree.all(Kind::Record).filter(|it| is_interface(*it)) {
        let Some(symbol) = shader.symbol(interface) else { continue };
        if shader.uses(symbol).all(|name| as_base(name).is_some()) {
            continue;
        }
        for record in conformers(shader, symbol).take(CHOICES) {
            let change = |name: Node| {
                as_base(name).map_or(write(name.span(), record.key_span()), without_base)
            };
            let patches = shader.uses(symbol).map(change).chain(undeclare(interface));
            edits.push(edit_of(interface, record.key(), patches.collect()));
        }
    }
    edits
}

/// The `Type` that a declarator or a function has after its `:` or `->`.
fn ascribed(node: Node<'_>) -> Option<(Node<'_>, Piece)> {
    let ascription = node.find(Kind::Ascription)?;
    Some((ascription, (ascription.key_span().end..ascription.span().end).into()))
}

fn keyword<'a>(holder: Node<'a>, words: &[&str]) -> Option<Node<'a>> {
    holder.find_all(Kind::Modifier).find(|it| words.contains(&it.key()))
}

/// Makes a property a field.
pub(super) fn property(shader: &Shader<'_>) -> Vec<Edit> {
    let field = |declaration: Node| {
        let keyword = keyword(declaration, &["property"])?;
        let mut patches = vec![write(declaration.find(Kind::Accessors)?.span(), ";")];
        match ascribed(declaration.find(Kind::Declarator)?) {
            Some((ascription, kind)) => {
                patches.extend([write(keyword.span(), kind), cut(ascription.span())])
            }
            None => patches.push(cut(keyword.span())),
        }
        Some(edit_of(keyword, (), patches))
    };
    shader.tree.all(Kind::Declaration).filter_map(field).collect()
}

/// `var a : T` becomes `T a`, `func f() -> T` becomes `T f()`, and `Long<T> a = b` becomes `var a = b`.
pub(super) fn respell(shader: &Shader<'_>) -> Vec<Edit> {
    let respelt = |holder: Node| {
        let named =
            if holder.is(Kind::Function) { holder } else { holder.find(Kind::Declarator)? };
        let Some((ascription, kind)) = ascribed(named) else {
            let kind = holder
                .find(Kind::Type)
                .filter(|it| it.tokens().len() > 1 && it.find(Kind::Name).is_some())?;
            let value = named.find(Kind::Initializer)?.child(0)?;
            let is_local = holder.parent_is(Kind::Block) && !value.is(Kind::List);
            return is_local
                .then(|| edit_of(named, "var", vec![write(kind.span(), "var")]).odds(0.2));
        };
        let start = named.span().start;
        let place = match keyword(holder, &["var", "let", "func"]) {
            Some(keyword) => keyword.span(),
            None if holder.is(Kind::Parameter) => start..start,
            None => return None,
        };
        let mut patches = vec![cut(ascription.span()), write(place, kind)];
        // Only `func` lets its parameters have their types last.
        for parameter in holder.operands().filter_map(|it| it.find(Kind::Declarator)) {
            let (start, last) = (parameter.span().start, ascribed(parameter));
            patches.extend(
                last.into_iter().flat_map(|(it, kind)| [cut(it.span()), write(start..start, kind)]),
            );
        }
        Some(edit_of(named, (), patches))
    };
    let holders = shader
        .tree
        .nodes()
        .filter(|it| matches!(it.kind(), Kind::Declaration | Kind::Parameter | Kind::Function));
    holders.filter_map(respelt).collect()
}
