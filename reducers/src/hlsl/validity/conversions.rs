//! Checks that each value has a type that fits its place.

use super::layout::{self, Layout};
use super::{Findings, Rule, constants, spelling};
use crate::hlsl::Dialect;
use crate::hlsl::shader::Shader;
use crate::hlsl::tree::{Kind, Node};
use crate::hlsl::types::Type;

pub(super) fn check(shader: &Shader<'_>, findings: &mut Findings) {
    for node in shader.tree.nodes() {
        match node.kind() {
            Kind::Initializer => initialiser(shader, node, findings),
            Kind::Return => result(shader, node, findings),
            Kind::Assignment | Kind::Binary => operator(shader, node, findings),
            Kind::Unary => operand(shader, node.key(), node.child(0), findings),
            Kind::Ternary => choice(shader, node, findings),
            Kind::Cast => cast(shader, node, findings),
            Kind::Index => subscript(shader, node, findings),
            Kind::Member if node.is_value() => member(shader, node, findings),
            Kind::If | Kind::While | Kind::Do | Kind::Switch => {
                let condition = node.children().find(|child| child.is_value());
                operand(
                    shader,
                    if node.is(Kind::Switch) { "switch" } else { "if" },
                    condition,
                    findings,
                );
            }
            Kind::For => {
                let clause = node.find_all(Kind::ForClause).nth(1);
                operand(shader, "if", clause.and_then(|clause| clause.child(0)), findings);
            }
            Kind::List if shader.dialect() == Dialect::Slang && node.child(0).is_none() => {}
            Kind::List if !node.parent_is(Kind::Initializer) && !node.parent_is(Kind::List) => {
                findings.add(Rule::Conversion, "a list as a value", node);
            }
            _ => {}
        }
    }
}

/// A word for the kind of a type that ignores its size and its scalar.
pub(super) fn class<'t>(kind: &Type<'t>) -> &'t str {
    match kind {
        Type::Unknown => "unknown",
        Type::Void => "void",
        Type::Numeric { rows: 0, .. } => "vector",
        Type::Numeric { .. } => "matrix",
        Type::Record(_) => "struct",
        Type::Array(_) => "array",
        Type::Object(name, _) => name,
    }
}

/// Whether the dialect converts without a cast. What is not known is taken to fit.
pub(super) fn converts(shader: &Shader<'_>, from: &Type<'_>, to: &Type<'_>) -> bool {
    match (from, to) {
        (Type::Unknown, _) | (_, Type::Unknown) => true,
        (&Type::Numeric { scalar, .. }, &Type::Numeric { scalar: wanted, .. })
            if shader.dialect() == Dialect::Glsl =>
        {
            let widens = scalar != "bool" && wanted != "bool" && from.combined(to) == *to;
            from.components() == to.components() && (scalar == wanted || widens)
        }
        (
            &Type::Numeric { rows, columns, .. },
            &Type::Numeric { rows: to_rows, columns: to_columns, .. },
        ) => {
            let is_reshaped = (rows == 0) != (to_rows == 0) && from.components() == to.components();
            let is_truncated =
                (rows == 0) == (to_rows == 0) && rows >= to_rows && columns >= to_columns;
            from.is_scalar() || to.is_scalar() || is_reshaped || is_truncated
        }
        (Type::Record(derived), Type::Record(base)) => {
            derived == base
                || layout::lineage(shader, derived).iter().any(|record| record.key() == *base)
        }
        (Type::Array(from), Type::Array(to)) => {
            from == to || **from == Type::Unknown || **to == Type::Unknown
        }
        _ => from == to,
    }
}

fn expect(shader: &Shader<'_>, value: Node<'_>, wanted: &Type<'_>, findings: &mut Findings) {
    let given = shader.type_of(value);
    if !converts(shader, given, wanted) {
        findings.add(Rule::Conversion, format!("{given:?} to {wanted:?}"), value);
    }
}

/// How many numbers a value or a list holds.
fn scalars(shader: &Shader<'_>, value: Node<'_>) -> Option<usize> {
    match (value.kind(), shader.symbol(value)) {
        (Kind::List, _) => {
            value.children().try_fold(0_usize, |sum, item| sum.checked_add(scalars(shader, item)?))
        }
        (_, Some(symbol)) => Layout::of_variable(shader, shader.declaration(symbol)).scalars(),
        _ => Layout::of_type(shader, shader.type_of(value)).scalars(),
    }
}

fn initialiser(shader: &Shader<'_>, node: Node<'_>, findings: &mut Findings) {
    let (Some(declarator), Some(value)) = (node.parent(), node.child(0)) else { return };
    if !value.is(Kind::List) {
        return expect(shader, value, shader.type_of(declarator), findings);
    }
    let layout = Layout::of_variable(shader, declarator);
    let fits = match (&layout, scalars(shader, value)) {
        (Layout::Array(None, element), Some(given)) if let Some(each) = element.scalars() => {
            given > 0 && given.is_multiple_of(each)
        }
        (_, Some(given)) if let Some(wanted) = layout.scalars() => given == wanted,
        _ => {
            let items = value.subtree().filter(|item| item.parent_is(Kind::List)).count();
            let sizes: String = declarator.find_all(Kind::Dimension).map(spelling).collect();
            return findings.add(
                Rule::Unproven,
                format!("{items} items for {}{sizes}", declarator.key()),
                value,
            );
        }
    };
    if !fits {
        findings.add(Rule::Conversion, format!("list for {}", declarator.key()), value);
    }
}

fn result(shader: &Shader<'_>, statement: Node<'_>, findings: &mut Findings) {
    let Some(function) = statement.enclosing(Kind::Function) else { return };
    match statement.child(0) {
        Some(value) => expect(shader, value, shader.type_of(function), findings),
        None if shader.returns_void(function) => {}
        None => findings.add(Rule::Conversion, "returns nothing", statement),
    }
}

fn operator(shader: &Shader<'_>, node: Node<'_>, findings: &mut Findings) {
    let (Some(left), Some(right)) = (node.child(0), node.child(1)) else { return };
    let (left_type, right_type) = (shader.type_of(left), shader.type_of(right));
    let operator = match node.operator() {
        "," => return,
        "=" => return expect(shader, right, left_type, findings),
        compound if node.is(Kind::Assignment) => compound.trim_end_matches('='),
        plain => plain,
    };
    operand(shader, operator, Some(left), findings);
    operand(shader, operator, Some(right), findings);
    if shader.dialect() == Dialect::Glsl {
        let sizes =
            [left_type, right_type].map(|it| it.components().filter(|_| class(it) == "vector"));
        let narrows = node.is(Kind::Assignment) && left_type.is_scalar() && !right_type.is_scalar();
        if narrows || matches!(sizes, [Some(one @ 2..), Some(other @ 2..)] if one != other) {
            expect(shader, right, left_type, findings);
        }
    } else if node.is(Kind::Assignment) || !converts(shader, left_type, right_type) {
        expect(shader, right, left_type, findings);
    }
    if matches!(operator, "/" | "%") && constants::integer(shader, right) == Some(0) {
        findings.add(Rule::DivisionByZero, "", right);
    }
}

fn operand(shader: &Shader<'_>, operator: &str, value: Option<Node<'_>>, findings: &mut Findings) {
    let Some(value) = value else { return };
    let kind = shader.type_of(value);
    let Some(scalar) = kind.scalar_name() else {
        if *kind != Type::Unknown {
            findings.add(Rule::Conversion, format!("{operator} on {}", class(kind)), value);
        }
        return;
    };
    let is_integer = scalar.contains("int") || matches!(scalar, "bool" | "dword");
    let fault = match operator {
        "if" | "?" | "&&" | "||" | "switch" if !kind.is_scalar() => "a vector",
        "&" | "|" | "^" | "~" | "<<" | ">>" | "switch" if !is_integer => "a float",
        "++" | "--" if scalar == "bool" => "a bool",
        "if" | "?" | "&&" | "||" | "!" if shader.dialect() == Dialect::Glsl && scalar != "bool" => {
            "a number"
        }
        _ => return,
    };
    findings.add(Rule::Conversion, format!("{operator} on {fault}"), value);
}

fn choice(shader: &Shader<'_>, node: Node<'_>, findings: &mut Findings) {
    operand(shader, "?", node.child(0), findings);
    let (Some(one), Some(other)) = (node.child(1), node.child(2)) else { return };
    for arm in [one, other] {
        operand(shader, ":", Some(arm), findings);
    }
    if !converts(shader, shader.type_of(other), shader.type_of(one)) {
        expect(shader, one, shader.type_of(other), findings);
    }
}

fn cast(shader: &Shader<'_>, node: Node<'_>, findings: &mut Findings) {
    let Some(value) = node.last_child() else { return };
    let (from, to) = (shader.type_of(value), shader.type_of(node));
    let fits = match (from, to) {
        _ if converts(shader, from, to) => true,
        (Type::Numeric { .. }, Type::Numeric { .. }) => false,
        (_, Type::Array(_)) => from.is_scalar(),
        _ => match (scalars(shader, value), Layout::of_type(shader, to).scalars()) {
            (Some(given), Some(wanted)) => from.is_scalar() || given >= wanted && wanted > 0,
            _ => false,
        },
    };
    if !fits {
        findings.add(Rule::Conversion, format!("cast of {} to {}", class(from), class(to)), node);
    }
}

fn subscript(shader: &Shader<'_>, node: Node<'_>, findings: &mut Findings) {
    let (Some(array), Some(index)) = (node.child(0), node.child(1)) else { return };
    let (kind, index_type) = (shader.type_of(array), shader.type_of(index));
    let length = match *kind {
        Type::Unknown => return,
        Type::Numeric { rows: 0, columns: length @ 1.., .. }
        | Type::Numeric { rows: length @ 1.., .. } => Some(length.into()),
        Type::Array(_) => declared_length(shader, array),
        Type::Object("Buffer" | "RWBuffer", _) => None,
        _ => {
            // A texture's coordinates have as many components as it has dimensions, or else one.
            findings.add(Rule::Unproven, format!("{}[]", class(kind)), node);
            if !index_type.is_scalar() && *index_type != Type::Unknown {
                findings.add(
                    Rule::Unproven,
                    format!("{}[{:?}]", class(kind), index_type.components()),
                    node,
                );
            }
            return;
        }
    };
    operand(
        shader,
        if shader.dialect() == Dialect::Glsl { "switch" } else { "if" },
        Some(index),
        findings,
    );
    let is_outside =
        |at: i64| usize::try_from(at).map_or(true, |at| length.is_some_and(|length| at >= length));
    if constants::integer(shader, index).is_some_and(is_outside) {
        findings.add(Rule::OutOfBounds, array.key(), node);
    }
}

/// The length of `a`, `s.a` or `a[i]`, as the declarator of `a` gives it.
fn declared_length(shader: &Shader<'_>, array: Node<'_>) -> Option<usize> {
    let mut prefixes = std::iter::successors(Some(array), |node| node.child(0)).enumerate();
    let (depth, variable) = prefixes.find(|(_, node)| !node.is(Kind::Index))?;
    let declarator = shader.declaration(shader.symbol(variable)?);
    let dimension = declarator.find_all(Kind::Dimension).nth(depth)?;
    layout::length(shader, dimension).or_else(|| {
        let Layout::Array(_, element) = Layout::of_variable(shader, declarator) else {
            return None;
        };
        let list = declarator.find(Kind::Initializer).filter(|_| depth == 0)?.child(0)?;
        scalars(shader, list)?.checked_div(element.scalars()?)
    })
}

fn member(shader: &Shader<'_>, node: Node<'_>, findings: &mut Findings) {
    let Some(object) = node.child(0) else { return };
    let (kind, name) = (shader.type_of(object), node.key());
    let fits = match (kind, shader.symbol(node)) {
        (_, Some(symbol)) => symbol.role.is_variable(),
        (&Type::Numeric { rows, columns, .. }, _) => swizzle(name, rows > 0).is_some_and(|cells| {
            cells.iter().all(|&(row, column)| row < rows.max(1) && column < columns.max(1))
        }),
        (Type::Unknown, _) => shader.dialect().swizzle_length(name).is_some(),
        _ => false,
    };
    if !fits {
        findings.add(Rule::Unproven, format!("{kind}.{name}"), node);
    }
}

/// The row and column of each component that `xz`, `_m01` or `_12_21` selects, from 0.
pub(super) fn swizzle(name: &str, of_matrix: bool) -> Option<Vec<(u8, u8)>> {
    Dialect::Hlsl
        .swizzle_length(name)
        .or(Dialect::Glsl.swizzle_length(name))
        .filter(|_| name.starts_with('_') == of_matrix)?;
    if !of_matrix {
        return name
            .chars()
            .map(|letter| Some((0, "xyzwrgbastpq".find(letter)? as u8 % 4)))
            .collect();
    }
    let cell = |cell: &str| match *cell.as_bytes() {
        [b'm', row, column] => Some((row - b'0', column - b'0')),
        [row, column] => Some((row - b'1', column - b'1')),
        _ => None,
    };
    name[1..].split('_').map(cell).collect()
}
