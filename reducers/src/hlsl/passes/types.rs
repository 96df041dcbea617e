//! Makes types simpler: struct to field, array or resource to element, matrix to vector to scalar.

use crate::edit::{Edit, Patch};
use crate::hlsl::Dialect;
use crate::hlsl::program::{Role, Symbol};
use crate::hlsl::rewrite::{cut, edit_of, put, undeclare, write};
use crate::hlsl::shader::Shader;
use crate::hlsl::tree::{Kind, Node};
use crate::hlsl::types::Type;

/// Edits that save no token wait until the shader is this small.
const PLAIN_LIMIT: usize = 120;

/// Cuts the `.field` or `[index]` off an access.
fn without_suffix(access: Node<'_>) -> Option<Patch> {
    Some(cut(access.child(0)?.span().end..access.span().end))
}

/// The accesses of this kind that are made directly on a variable.
fn accesses<'a>(
    shader: &'a Shader<'_>,
    symbol: &'a Symbol<'_>,
    kind: Kind,
) -> impl Iterator<Item = Node<'a>> {
    shader
        .uses(symbol)
        .filter(|it| it.position() == 0)
        .filter_map(Node::parent)
        .filter(move |it| it.is(kind))
}

/// Replaces a struct by the type of a field, which then stands for all of them.
pub(super) fn record(shader: &Shader<'_>) -> Vec<Edit> {
    let mut edits = Vec::new();
    for record in shader.tree.all(Kind::Record) {
        let (Some(symbol), Some(removal)) = (shader.symbol(record), undeclare(record)) else {
            continue;
        };
        let declared = record
            .subtree()
            .filter(|it| it.is(Kind::Declarator))
            .filter_map(|it| Some((shader.symbol(it)?, it)));
        let fields: Vec<(&Symbol, Node)> =
            declared.filter(|(it, _)| it.role == Role::Field).collect();
        let used: Vec<_> = fields.iter().filter(|(it, _)| !it.uses.is_empty()).collect();
        if symbol.uses.is_empty() || used.len() > 3 {
            continue;
        }
        let field = used.first().copied().or(fields.first()).map(|(_, declarator)| *declarator);
        let kind = field.and_then(|it| it.parent()?.find(Kind::Type)).map_or("int", Node::text);
        let mut patches = vec![removal];
        for user in shader.uses(symbol) {
            patches.push(write(user.span(), kind));
            // The field's size and semantic pass to what was declared with the struct.
            let holder = user.parent().and_then(Node::parent).filter(|it| {
                matches!(it.kind(), Kind::Declaration | Kind::Parameter | Kind::Function)
            });
            let Some((field, holder)) = field.zip(holder) else { continue };
            let of_entry = std::iter::once(holder)
                .chain(holder.ancestors().take(2))
                .any(|it| shader.is_entry(it))
                && !holder.is(Kind::Declaration);
            let passes = |it: &Node| {
                it.is(Kind::Dimension) && !holder.is(Kind::Function)
                    || it.is(Kind::Annotation) && of_entry
            };
            for name in holder.find_all(Kind::Declarator).chain(holder.find(Kind::Parameters)) {
                let end = name
                    .find_all(Kind::Dimension)
                    .last()
                    .map_or(
                        if name.is(Kind::Parameters) { name.span() } else { name.key_span() },
                        Node::span,
                    )
                    .end;
                patches.push(put(
                    end..end,
                    field.children().filter(passes).map(|it| it.span().into()),
                ));
            }
        }
        patches.extend(used.iter().flat_map(|(it, _)| shader.uses(it)).filter_map(without_suffix));
        edits.push(edit_of(record, (), patches).odds(1.0 / used.len().max(1) as f64));
    }
    edits
}

/// Replaces an array or a resource by its element, and a resource by a simpler one.
pub(super) fn container(shader: &Shader<'_>) -> Vec<Edit> {
    let mut edits = Vec::new();
    for (symbol, declarator) in shader.variables() {
        let Some(kind) = declarator.parent().and_then(|it| it.find(Kind::Type)) else { continue };
        let subscripts: Vec<Patch> =
            accesses(shader, symbol, Kind::Index).filter_map(without_suffix).collect();
        let mut offer = |variant: &str, odds: f64, patches: Vec<Patch>| {
            edits.push(edit_of(declarator, variant, patches).odds(odds))
        };
        if let Some(size) = declarator.find(Kind::Dimension) {
            let mut patches = [vec![cut(size.span())], subscripts].concat();
            let list = declarator.find(Kind::Initializer).and_then(|it| it.find(Kind::List));
            patches.extend(list.and_then(|list| Some(write(list.span(), list.child(0)?.span()))));
            offer("element", 1.0, patches);
        } else if let Type::Object(name, element) = shader.type_of(declarator)
            && shader.dialect() != Dialect::Glsl
        {
            let registers: Vec<Patch> =
                declarator.find_all(Kind::Annotation).map(|it| cut(it.span())).collect();
            let storage = if name.starts_with("RW") && symbol.role == Role::Global {
                "groupshared"
            } else {
                ""
            };
            let with = |kind: Patch| [vec![kind], registers.clone()].concat();
            offer(
                "element",
                1.0,
                [with(write(kind.span(), format!("{storage} {element}"))), subscripts].concat(),
            );
            let end = declarator.key_span().end;
            offer(
                "array",
                0.3,
                [
                    with(write(kind.span(), format!("{storage} {element}"))),
                    vec![write(end..end, "[2]")],
                ]
                .concat(),
            );
            let simpler = if name.starts_with("RW") { "RWBuffer" } else { "Buffer" };
            if shader.is_within(PLAIN_LIMIT)
                && element.components().is_some()
                && !name.contains("Sampler")
            {
                offer("simpler", 0.3, vec![write(kind.span(), format!("{simpler}<{element}>"))]);
            }
        }
    }
    edits
}

pub(super) fn numeric(shader: &Shader<'_>) -> Vec<Edit> {
    let mut edits = Vec::new();
    for kind in shader.tree.all(Kind::Type) {
        let Some(holder) = kind.parent() else { continue };
        let symbols: Vec<&Symbol> =
            holder.find_all(Kind::Declarator).filter_map(|it| shader.symbol(it)).collect();
        let mut offer = |simpler: Type, dropped: &[Kind]| {
            let all = symbols
                .iter()
                .flat_map(|symbol| dropped.iter().flat_map(|&it| accesses(shader, symbol, it)));
            let is_of_value = |it: &Node| {
                it.child(0).is_some_and(|it| shader.type_of(it) == shader.type_of(kind))
            };
            let mut patches: Vec<Patch> =
                all.filter(is_of_value).filter_map(without_suffix).collect();
            if !patches.is_empty() || kind.tokens().len() > 1 || shader.is_within(PLAIN_LIMIT) {
                let simpler = shader.dialect().spell(&simpler);
                patches.insert(0, write(kind.span(), simpler.as_str()));
                edits.push(edit_of(kind, simpler, patches));
            }
        };
        match *shader.type_of(kind) {
            Type::Numeric { scalar, rows: 1.., columns } => {
                offer(Type::Numeric { scalar, rows: 0, columns }, &[Kind::Index]);
                offer(Type::scalar(scalar), &[Kind::Member]);
            }
            Type::Numeric { scalar, columns: columns @ 1.., .. } => {
                offer(Type::scalar(scalar), &[Kind::Member, Kind::Index]);
                if columns > 2 || shader.dialect().numeric_type(kind.text()).is_none() {
                    offer(Type::Numeric { scalar, rows: 0, columns: 2 }, &[]);
                }
            }
            Type::Numeric { scalar: "int" | "uint" | "float", .. } if kind.tokens().len() == 1 => {}
            Type::Void => {}
            _ if holder.is(Kind::Base) && shader.dialect() == Dialect::Slang => {}
            _ if kind.child(0).is_some_and(|it| it.is(Kind::Name))
                && shader.is_within(PLAIN_LIMIT) =>
            {
                offer(Type::scalar("int"), &[Kind::Member])
            }
            _ => {}
        }
    }
    edits
}
