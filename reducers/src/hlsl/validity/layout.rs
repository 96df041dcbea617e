//! What a variable is made of: its fields, elements and components. Unlike a `Type`, it knows the
//! lengths of arrays.

use super::constants;
use crate::hlsl::program::Role;
use crate::hlsl::rewrite::{defined_type, outlives_its_declarators};
use crate::hlsl::shader::Shader;
use crate::hlsl::tree::{Kind, Node};
use crate::hlsl::types::Type;

/// How deep structs are followed, since malformed ones can contain themselves.
const MAX_DEPTH: usize = 6;

pub(super) enum Layout<'a> {
    /// A resource, or something whose type is not known.
    Opaque,
    /// A vector of so many components. A scalar has one, and a matrix is an array of rows.
    Components(usize),
    /// An array, with its length if that is known.
    Array(Option<usize>, Box<Layout<'a>>),
    Record(Vec<(&'a str, Layout<'a>)>),
}

impl<'a> Layout<'a> {
    pub(super) fn of_variable(shader: &'a Shader<'_>, declarator: Node<'a>) -> Self {
        Layout::nested(shader, declarator, 0)
    }

    pub(super) fn of_type(shader: &'a Shader<'_>, kind: &Type<'_>) -> Self {
        Layout::nested_type(shader, kind, 0)
    }

    fn nested(shader: &'a Shader<'_>, declarator: Node<'a>, depth: usize) -> Self {
        let kind = declarator.parent().and_then(|declaration| declaration.find(Kind::Type));
        let element = match kind {
            Some(kind) => Layout::nested_type(shader, shader.type_of(kind), depth),
            None => Layout::Opaque,
        };
        let dimensions = declarator.children().rev().filter(|child| child.is(Kind::Dimension));
        dimensions.fold(element, |element, dimension| {
            Layout::Array(length(shader, dimension), Box::new(element))
        })
    }

    fn nested_type(shader: &'a Shader<'_>, kind: &Type<'_>, depth: usize) -> Self {
        match *kind {
            Type::Numeric { rows: 0, columns, .. } => Layout::Components(columns.max(1).into()),
            Type::Numeric { rows, columns, .. } => {
                Layout::Array(Some(rows.into()), Box::new(Layout::Components(columns.into())))
            }
            Type::Record(name) if depth < MAX_DEPTH => {
                let field =
                    |field: Node<'a>| (field.key(), Layout::nested(shader, field, depth + 1));
                match fields(shader, name) {
                    Some(fields) => Layout::Record(fields.into_iter().map(field).collect()),
                    None => Layout::Opaque,
                }
            }
            _ => Layout::Opaque,
        }
    }

    /// How many numbers the variable holds, if that is known.
    pub(super) fn scalars(&self) -> Option<usize> {
        match self {
            Layout::Opaque => None,
            Layout::Components(count) => Some(*count),
            Layout::Array(length, element) => (*length)?.checked_mul(element.scalars()?),
            Layout::Record(fields) => {
                fields.iter().try_fold(0_usize, |sum, (_, field)| sum.checked_add(field.scalars()?))
            }
        }
    }
}

pub(super) fn length(shader: &Shader<'_>, dimension: Node<'_>) -> Option<usize> {
    constants::integer(shader, dimension.child(0)?)?.try_into().ok()
}

/// The definition of a struct.
pub(super) fn record<'a>(shader: &'a Shader<'_>, name: &str) -> Option<Node<'a>> {
    let named = shader.symbols.iter().filter(|symbol| symbol.name == name);
    let mut records = named.filter_map(|symbol| match shader.declaration(symbol) {
        record if symbol.role == Role::Record => Some(record),
        // An unnamed struct goes by the name of what is declared with it.
        declarator => {
            defined_type(declarator.parent()?).filter(|kind| !outlives_its_declarators(*kind))
        }
    });
    records.find(|record| record.find(Kind::Members).is_some())
}

/// A struct's definition, then its base's, and so on.
pub(super) fn lineage<'a>(shader: &'a Shader<'_>, name: &str) -> Vec<Node<'a>> {
    let base =
        |derived: &Node<'a>| match shader.type_of(derived.find(Kind::Base)?.find(Kind::Type)?) {
            Type::Record(base) => record(shader, base),
            _ => None,
        };
    std::iter::successors(record(shader, name), base).take(MAX_DEPTH).collect()
}

/// The declarators of a struct's fields, with the inherited ones first and without static ones.
pub(super) fn fields<'a>(shader: &'a Shader<'_>, name: &str) -> Option<Vec<Node<'a>>> {
    let records = Some(lineage(shader, name)).filter(|records| !records.is_empty())?;
    let members = records.into_iter().rev().filter_map(|record| record.find(Kind::Members));
    let declarations =
        members.flat_map(|members| members.find_all(Kind::Declaration)).filter(|declaration| {
            !declaration.has_modifier("static") && !declaration.has_modifier("typedef")
        });
    Some(declarations.flat_map(|declaration| declaration.find_all(Kind::Declarator)).collect())
}
