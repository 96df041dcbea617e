//! The parts of a shader that a compiler may fail on, and how to take each of them out.

use super::Dialect;
use super::program::Role;
use super::rewrite::{remove, undeclare, write};
use super::shader::{Shader, access_path, arms, is_statement, is_written, statement_of};
use super::tree::{Kind, Node};
use super::types::Type;
use super::validity::{Direction, integer};
use super::vocabulary::builtins::Class;
use crate::analysis::{Rank, Suspect};
use crate::edit::Patch;

/// What a suspect is: its rank, its shape unless the phrase will do for that, and the phrase.
type Description = (Rank, String, Option<String>);

pub(super) fn find(shader: &Shader<'_>) -> Vec<Suspect> {
    let suspect = |node: Node<'_>| {
        let (rank, detail, phrase) = describe(shader, node)?;
        let statement = statement_of(node)?;
        let inner =
            statement.children().find(|child| is_statement(*child) || child.is(Kind::Members));
        let end = inner
            .filter(|_| !statement.is(Kind::Do))
            .map_or(statement.span().end, |inner| inner.span().start);
        let named = if node.is(Kind::Call) { node.child(0)? } else { node };
        Some(Suspect {
            anchor: named.key_span().start,
            statement: statement.span().start..end,
            shape: if detail.is_empty() { format!("{phrase:?}") } else { detail },
            rank,
            removal: removal(shader, node)?,
            phrase,
        })
    };
    shader.tree.nodes().filter_map(suspect).collect()
}

fn describe(shader: &Shader<'_>, node: Node<'_>) -> Option<Description> {
    let own = shader.type_of(node);
    let said = |rank, phrase: &str| Some((rank, String::new(), Some(phrase.to_owned())));
    let is_code = node.enclosing(Kind::Block).is_some();
    match node.kind() {
        Kind::Call if is_code => describe_call(shader, node),
        Kind::Index if is_code && let Some(phrase) = describe_index(shader, node) => {
            said(Rank::Indexing, phrase)
        }
        Kind::Assignment => {
            let copy = describe_copy(shader, own, node.child(1)?)
                .map(|phrase| (Rank::Copy, String::new(), Some(phrase)));
            let store = memory(shader, node.child(0)?)
                .map(|memory| (Rank::Store, String::new(), Some(format!("a store to {memory}"))));
            copy.or(store).or(Some((Rank::Declaration, format!("= {own}"), None)))
        }
        Kind::Initializer if is_code => {
            let phrase = describe_copy(shader, shader.type_of(node.parent()?), node.child(0)?)?;
            said(Rank::Copy, &phrase)
        }
        Kind::Cast if is_code => {
            let phrase = describe_copy(shader, own, node.last_child()?);
            Some((
                if phrase.is_some() { Rank::Copy } else { Rank::Operator },
                own.to_string(),
                phrase,
            ))
        }
        Kind::Ternary if matches!(own, Type::Object(..)) => {
            said(Rank::Indexing, "a resource chosen by a branch")
        }
        Kind::Ternary if is_code => said(Rank::Operator, "the operator `?:`"),
        Kind::Binary | Kind::Unary if is_code && !matches!(node.key(), "++" | "--") => {
            let operand = unusual(shader.type_of(node.child(0)?));
            let is_rare = operand.is_some()
                || matches!(node.operator(), "%" | "/" | "<<" | ">>" | "&&" | "||");
            let on = operand.map(|kind| format!(" on {kind}")).unwrap_or_default();
            let phrase = is_rare.then(|| format!("the operator `{}`{on}", node.operator()));
            Some((
                if is_rare { Rank::Operator } else { Rank::Declaration },
                node.operator().to_owned(),
                phrase,
            ))
        }
        Kind::Name | Kind::Member | Kind::Index
            if is_code && node.is_value() && access_path(node) == node && !is_written(node) =>
        {
            let memory = memory(shader, node).filter(|_| !matches!(own, Type::Object(..)))?;
            let what = unusual(own).map(|kind| format!(" of {kind}")).unwrap_or_default();
            Some((Rank::Load, String::new(), Some(format!("a load{what} from {memory}"))))
        }
        Kind::If if chooses_resource(shader, node) => {
            said(Rank::Control, "a resource chosen by a branch")
        }
        Kind::If | Kind::Switch => said(Rank::Control, "a branch"),
        Kind::For | Kind::While | Kind::Do => said(Rank::Control, "a loop"),
        Kind::Declarator if node.parent_is(Kind::Declaration) => {
            let symbol = shader.symbol(node).filter(|symbol| symbol.role.is_variable())?;
            let what = unusual(own)
                .filter(|_| symbol.uses.is_empty() && node.find(Kind::Initializer).is_none());
            Some((
                Rank::Declaration,
                format!("{own:?}"),
                what.map(|kind| format!("a declaration of {kind}")),
            ))
        }
        _ => None,
    }
}

fn describe_call(shader: &Shader<'_>, call: Node<'_>) -> Option<Description> {
    let (callee, dialect) = (call.child(0)?, shader.dialect());
    let name = callee.key();
    if let Some(symbol) = shader.symbol(callee) {
        let function =
            Some(shader.declaration(symbol)).filter(|_| symbol.role == Role::Function)?;
        let phrase = match call
            .operands()
            .chain([call])
            .any(|value| holds_resource(shader.type_of(value)))
        {
            true => "a resource passed to or from a function",
            false
                if function
                    .operands()
                    .any(|parameter| Direction::of_parameter(parameter) != Direction::In) =>
            {
                "a function with an output parameter"
            }
            false => "a call of a function",
        };
        return Some((Rank::Call, name.to_owned(), Some(phrase.to_owned())));
    }
    if dialect.is_builtin_type(name) {
        return Some((Rank::Declaration, name.to_owned(), None));
    }
    let is_public = dialect.is_intrinsic(name, None)
        || [Class::Method, Class::GlslFunction].iter().any(|class| dialect.has(name, *class));
    let on = call.operands().next().and_then(|first| unusual(shader.type_of(first)));
    let on = on.map(|kind| format!(" on {kind}")).unwrap_or_default();
    let is_carrier = on.is_empty()
        && (matches!(name, "asint" | "asuint" | "asfloat" | "Load" | "Store")
            || name.to_lowercase().contains("barrier"));
    Some((
        if is_carrier { Rank::Carrier } else { Rank::BuiltIn },
        // `Load2` and `Load4` tend to fail alike.
        name.trim_end_matches(|letter: char| letter.is_ascii_digit()).to_owned(),
        is_public.then(|| format!("`{name}`{on}")),
    ))
}

fn describe_index(shader: &Shader<'_>, node: Node<'_>) -> Option<&'static str> {
    let is_varying = integer(shader, node.child(1)?).is_none();
    match shader.type_of(node.child(0)?) {
        Type::Array(element) if holds_resource(element) => Some("a resource from an array"),
        Type::Numeric { rows: 0, .. } if is_varying => Some("a varying index into a vector"),
        Type::Numeric { rows: 1.., .. } if is_varying => Some("a varying index into a matrix"),
        _ => None,
    }
}

/// What is unusual about giving `value` to something of the type `target`.
fn describe_copy(shader: &Shader<'_>, target: &Type<'_>, value: Node<'_>) -> Option<String> {
    let (source, dialect) = (shader.type_of(value), shader.dialect());
    match (target, source) {
        _ if value.is(Kind::List)
            || value.is(Kind::Literal) && target.components().is_none_or(|count| count <= 4) =>
        {
            None
        }
        (Type::Object(..), _) => Some("a resource in a variable".into()),
        (Type::Record(_), _) => Some("a copy of a struct".into()),
        (Type::Array(_), _) => Some("a copy of an array".into()),
        (Type::Numeric { .. }, Type::Numeric { .. })
            if target != source && (unusual(target).is_some() || unusual(source).is_some()) =>
        {
            Some(format!(
                "a conversion from `{}` to `{}`",
                dialect.spell(source),
                dialect.spell(target)
            ))
        }
        _ => None,
    }
}

/// The kind of memory that an access path leads into, unless that is a plain variable.
fn memory(shader: &Shader<'_>, path: Node<'_>) -> Option<&'static str> {
    let parts = || {
        std::iter::successors(Some(path), |part| {
            part.child(0).filter(|_| matches!(part.kind(), Kind::Member | Kind::Index))
        })
    };
    if let Some(Type::Object(name, _)) = parts()
        .skip(1)
        .map(|part| shader.type_of(part))
        .find(|kind| matches!(kind, Type::Object(..)))
    {
        return Some(if name.contains("Texture") { "a texture" } else { "a buffer" });
    }
    let symbol = shader.symbol(parts().last()?).filter(|symbol| symbol.role == Role::Global)?;
    let declaration = shader.declaration(symbol).parent()?;
    match ["groupshared", "shared", "static", "const"].map(|word| declaration.has_modifier(word)) {
        [true, ..] | [_, true, ..] => Some("shared memory"),
        [_, _, true, _] | [.., true] => None,
        _ if shader.dialect() == Dialect::Glsl => Some("a global"),
        _ => Some("a constant buffer"),
    }
}

fn holds_resource(kind: &Type<'_>) -> bool {
    match kind {
        Type::Array(element) => holds_resource(element),
        other => matches!(other, Type::Object(..)),
    }
}

/// A type in words that hold no name of the shader's, unless nearly every shader has that type.
fn unusual(kind: &Type<'_>) -> Option<String> {
    match kind {
        Type::Numeric { rows: 1.., .. } => Some("a matrix".into()),
        Type::Numeric { scalar: "int" | "uint" | "float", .. }
        | Type::Numeric { scalar: "bool", columns: 0, .. } => None,
        Type::Numeric { scalar, columns: 0, .. } => Some(format!("`{scalar}`")),
        Type::Numeric { scalar, .. } => Some(format!("a vector of `{scalar}`")),
        Type::Record(_) => Some("a struct".into()),
        Type::Array(_) => Some("an array".into()),
        Type::Object(name, _) => Some(format!("`{name}`")),
        Type::Unknown | Type::Void => None,
    }
}

/// Whether each arm of an `if` uses a resource that the other does not.
fn chooses_resource(shader: &Shader<'_>, branch: Node<'_>) -> bool {
    let resources = |arm: Node<'_>| -> Vec<String> {
        let names = arm.subtree().filter(|node| {
            node.is(Kind::Name) && node.is_value() && holds_resource(shader.type_of(*node))
        });
        names.map(|name| name.key().to_owned()).collect()
    };
    let [first, second] = &Vec::from_iter(arms(branch).map(resources))[..] else { return false };
    first.iter().any(|name| !second.contains(name))
        && second.iter().any(|name| !first.contains(name))
}

fn removal(shader: &Shader<'_>, node: Node<'_>) -> Option<Vec<Patch>> {
    let span = node.span();
    match node.kind() {
        Kind::Declarator => Some(vec![undeclare(node)?]),
        // Without its value, a resource's variable would be a new fault.
        Kind::Assignment
            if holds_resource(shader.type_of(node))
                && let Some(variable) = shader.used_in(node.child(0)?).first() =>
        {
            Some(vec![undeclare(shader.declaration(variable))?])
        }
        Kind::If => {
            let arm = arms(node).next()?.span();
            Some(vec![write(span.start..arm.start, "{"), write(arm.end..span.end, "}")])
        }
        Kind::For => {
            let (start, body) = (
                node.child(node.find(Kind::ForClause)?.position())?.span(),
                arms(node).last()?.span(),
            );
            Some(vec![
                write(span.start..start.start, "{"),
                write(start.end..body.start, "do"),
                write(body.end..span.end, "while (false); }"),
            ])
        }
        Kind::While | Kind::Do | Kind::Switch => Some(vec![remove(node)]),
        Kind::Initializer => {
            let zero = shader
                .dialect()
                .zero(shader.type_of(node.parent()?))
                .filter(|_| !holds_resource(shader.type_of(node.parent().unwrap_or(node))));
            Some(vec![match zero {
                Some(zero) => write(node.child(0)?.span(), zero),
                None => remove(node.parent()?),
            }])
        }
        _ => removal_of_value(shader, node),
    }
}

/// Replaces the smallest value around `node` that can be replaced, or else drops its statement.
fn removal_of_value(shader: &Shader<'_>, node: Node<'_>) -> Option<Vec<Patch>> {
    let dialect = shader.dialect();
    let around = std::iter::once(node)
        .chain(node.ancestors())
        .take_while(|outer| outer.kind().is_expression() || outer.is(Kind::Arguments));
    for value in around.filter(|value| value.is_value() && !value.parent_is(Kind::Effect)) {
        let kind = shader.type_of(value);
        if is_written(value)
            || Direction::of_argument(shader, access_path(value)) != Direction::In
            || holds_resource(kind)
        {
            continue;
        }
        let operands = if value.is(Kind::Call) {
            value.operands().collect()
        } else {
            Vec::from_iter(value.children())
        };
        let is_kept = |operand: &&Node<'_>| {
            let other = shader.type_of(**operand);
            let is_part =
                matches!(value.kind(), Kind::Member | Kind::Index) && operand.position() == 0;
            operand.is_value()
                && !operand.contains(node)
                && !is_part
                && !matches!(value.kind(), Kind::Assignment | Kind::Cast)
                && matches!(kind, Type::Numeric { rows: 0, .. })
                && matches!(other, Type::Numeric { rows: 0, .. })
                && (other == kind || [kind, other].into_iter().all(|kind| unusual(kind).is_none()))
        };
        if let Some(operand) = operands.iter().find(is_kept) {
            let (other, name) = (shader.type_of(*operand), dialect.spell(kind));
            let narrowed = if other.is_scalar() || other.components() == kind.components() {
                ""
            } else {
                ".x"
            };
            let (open, close) = match dialect {
                _ if other == kind => ("(".to_owned(), ")".to_owned()),
                Dialect::Glsl => (format!("{name}(("), format!("){narrowed})")),
                _ => (format!("(({name})("), format!("){narrowed})")),
            };
            let (whole, kept) = (value.span(), operand.span());
            return Some(vec![
                write(whole.start..kept.start, open),
                write(kept.end..whole.end, close),
            ]);
        }
        if let Some(one) = dialect.filled(kind, "1") {
            return Some(vec![write(value.span(), format!("({one})"))]);
        }
    }
    let statement = statement_of(node)?;
    Some(vec![match statement.kind() {
        Kind::Return => write(
            statement.span(),
            super::rewrite::return_zero(shader, statement.enclosing(Kind::Function)?) + ";",
        ),
        _ if node.parent_is(Kind::ForClause) => super::rewrite::cut(node.span()),
        _ => remove(statement),
    }])
}
