//! Reads, copies and computes a vector, a matrix, an array or a struct one part at a time.

use super::code::{COMPONENTS, Code, Names, replacing, replacing_statement};
use super::effects::{is_only_read, is_own_call, is_private, is_pure, mentions, names_itself};
use super::facts::{
    built_in, common_type, exact_type, extent, is_componentwise, is_literal, parts, root,
    scalar_of, unbracketed, width,
};
use crate::analysis::Rewriting;
use crate::edit::Span;
use crate::hlsl::Dialect;
use crate::hlsl::parser::precedence::SUM;
use crate::hlsl::program::Role;
use crate::hlsl::rewrite::binding;
use crate::hlsl::shader::{Shader, access_path};
use crate::hlsl::tree::{Kind, Node};
use crate::hlsl::types::Type;
use crate::hlsl::validity::Direction;

/// The most elements or fields that a copy is split into.
const MAX_PARTS: usize = 16;

/// One component of a vector. A scalar stands for each of them.
pub(super) fn component(shader: &Shader<'_>, value: Node<'_>, index: usize) -> Option<Code> {
    let inner = unbracketed(value);
    let kind = if is_literal(value) { Type::scalar("int") } else { exact_type(shader, value)? };
    if kind.is_scalar() {
        return Some(Code::of(value));
    }
    let count = width(&kind)?;
    if let Some(vector) = inner
        .child(0)
        .filter(|object| inner.is(Kind::Member) && width(shader.type_of(*object)).is_some())
    {
        return Some(Code::tight(
            &format!("@0.{}", inner.key().get(index..=index)?),
            &[&Code::of(vector)],
        ));
    }
    if built_in(shader, inner).is_some_and(|name| shader.dialect().numeric_type(name).is_some())
        && inner.operands().count() == count
    {
        return Some(Code::converted(shader, inner.operands().nth(index)?, &scalar_of(&kind)?));
    }
    Some(Code::tight(&format!("@0.{}", COMPONENTS[index]), &[&Code::of(value)]))
}

/// `b[i].xy` becomes `float2(b[i].x, b[i].y)`.
pub(super) fn read(shader: &Shader<'_>, path: Node<'_>, _: &Names) -> Option<Rewriting> {
    let is_swizzle = path.is(Kind::Member) && shader.symbol(path).is_none();
    let is_load = path.is_value()
        && access_path(path) == path
        && root(shader, path).is_some()
        && !path.is(Kind::Parenthesis)
        && (is_swizzle || !is_private(shader, path));
    let kind = exact_type(shader, path)
        .filter(|_| is_load && is_only_read(shader, path) && is_pure(shader, path))?;
    let components: Option<Vec<Code>> =
        (0..width(&kind)?).map(|index| component(shader, path, index)).collect();
    replacing(path, Code::call(&shader.dialect().spell(&kind), components?))
}

/// Whether a path leads into a typed buffer or a texture, whose elements can only be stored whole.
fn is_texel(shader: &Shader<'_>, path: Node<'_>) -> bool {
    parts(path).skip(1).any(|part| matches!(shader.type_of(part), Type::Object(name, _) if !name.contains("Structured")))
}

/// The names of a struct's fields, those of its bases first. The span of each struct goes to `records`.
fn fields<'a>(shader: &'a Shader<'_>, name: &str, records: &mut Vec<Span>) -> Option<Vec<&'a str>> {
    let [record] =
        Vec::from_iter(shader.tree.all(Kind::Record).filter(|record| record.key() == name))[..]
    else {
        return None;
    };
    records.push(record.span());
    let mut all = Vec::new();
    for base in record.find_all(Kind::Base) {
        let base = shader.declaration(shader.symbol(base.find(Kind::Type)?.find(Kind::Name)?)?);
        all.extend(fields(
            shader,
            Some(base).filter(|base| base.span().end <= record.span().start)?.key(),
            records,
        )?);
    }
    for member in record.find(Kind::Members)?.children() {
        match member.kind() {
            Kind::Declaration if !member.has_modifier("static") => {
                let declared = member.find_all(Kind::Declarator).filter(|field| {
                    shader.symbol(*field).is_some_and(|symbol| symbol.role == Role::Field)
                });
                all.extend(declared.map(Node::key));
            }
            Kind::Opaque | Kind::Directive => return None,
            Kind::Function if member.key() == "operator" => return None,
            _ => {}
        }
    }
    // A field that hides one of a base cannot stand for both.
    (1..all.len()).all(|index| !all[..index].contains(&all[index])).then_some(all)
}

/// `a = b;` becomes `a.x = b.x; a.y = b.y;`.
pub(super) fn copy(shader: &Shader<'_>, node: Node<'_>, names: &Names) -> Option<Rewriting> {
    let (statement, value, kind, mut lines, target) = match node.kind() {
        Kind::Assignment if node.operator() == "=" => {
            let (target, statement) =
                (node.child(0)?, node.parent().filter(|parent| parent.is(Kind::Effect))?);
            // The store of one part must not change the index of the next.
            let moves = parts(target)
                .filter(|part| part.is(Kind::Index))
                .any(|part| part.child(1).is_some_and(|index| mentions(shader, index, target)));
            (is_pure(shader, target) && !is_texel(shader, target) && !moves).then_some(())?;
            (statement, node.child(1)?, exact_type(shader, target)?, Vec::new(), Some(target))
        }
        Kind::Declarator => {
            let (statement, value) = (node.parent()?, node.find(Kind::Initializer)?.child(0)?);
            let is_plain = statement.parent_is(Kind::Block)
                && statement.children().len() == 2
                && node.children().len() == 1
                && !names_itself(node);
            let kind = super::facts::declared_type(shader, node)
                .filter(|kind| is_plain && matches!(kind, Type::Record(_)))?;
            let declaration = Code::tight(
                &format!("$0 {};", node.key()),
                &[&Code::of(statement.find(Kind::Type)?)],
            );
            (statement, value, kind, vec![declaration], None)
        }
        _ => return None,
    };
    let whole = target.map_or(Code::text(node.key()), Code::of);
    let (mut relies_on, mut literals) = (Vec::new(), Vec::new());
    let selectors: Vec<String> = match &kind {
        Type::Record(name) => fields(shader, name, &mut relies_on)?
            .iter()
            .map(|field| format!("@0.{field}"))
            .collect(),
        Type::Array(_) | Type::Numeric { rows: 2.., .. } => {
            let count;
            (count, literals) = extent(shader, target?)?;
            (0..count.min(MAX_PARTS + 1)).map(|index| format!("@0[{index}]")).collect()
        }
        vector => {
            COMPONENTS[..width(vector)?].iter().map(|letter| format!("@0.{letter}")).collect()
        }
    };
    let source = if is_literal(value) { Type::scalar("int") } else { exact_type(shader, value)? };
    let is_constant_buffer =
        matches!(&source, Type::Object("ConstantBuffer", element) if **element == kind);
    let is_vector = width(&kind).is_some();
    let fits = source == kind
        || is_constant_buffer
        || is_vector && (source.is_scalar() || width(&source) == width(&kind));
    (fits && (1..=MAX_PARTS).contains(&selectors.len())).then_some(())?;
    // A part that is stored first must not change a part that is read later.
    let is_apart = target.is_none_or(|target| {
        !mentions(shader, value, target)
            && (is_private(shader, target) || root(shader, value).is_some() || is_literal(value))
    });
    let is_repeatable =
        is_apart && is_pure(shader, value) && (root(shader, value).is_some() || is_literal(value));
    let held = match is_repeatable {
        true => None,
        false if kind.is_nameable() => Some(names.fresh("temp")),
        false => return None,
    };
    lines.extend(held.iter().map(|name| Code::declaration(shader, &kind, name, &Code::of(value))));
    for (index, selector) in selectors.iter().enumerate() {
        let to = target
            .filter(|_| is_vector)
            .map_or(Some(Code::tight(selector, &[&whole])), |target| {
                component(shader, target, index)
            })?;
        let from = match &held {
            Some(name) => Code::tight(selector, &[&Code::text(name)]),
            None if is_vector => component(shader, value, index)?,
            None => Code::tight(selector, &[&Code::of(value)]),
        };
        lines.push(Code::tight("$0 = $1;", &[&to, &from]));
    }
    Some(Rewriting { relies_on, literals, ..replacing_statement(statement, lines)? })
}

/// `b.Load2(i)` becomes `uint2(b.Load(i), b.Load(i + 4))`, and likewise for a store.
pub(super) fn words(shader: &Shader<'_>, call: Node<'_>, names: &Names) -> Option<Rewriting> {
    let method = call.child(0).filter(|callee| call.is(Kind::Call) && callee.is(Kind::Member))?;
    let (buffer, address) = (method.child(0)?, call.operands().next()?);
    let is_raw = matches!(shader.type_of(buffer), Type::Object(name, _) if name.ends_with("ByteAddressBuffer"));
    let (verb, count) = method.key().split_at_checked(method.key().len().checked_sub(1)?)?;
    let count: u8 = count
        .parse()
        .ok()
        .filter(|_| is_raw && is_pure(shader, buffer) && is_pure(shader, address))?;
    let word = |index: u8| {
        let template = if binding(address) >= SUM { "$0" } else { "($0)" };
        let offset =
            if index == 0 { "$0".to_owned() } else { format!("{template} + {}", 4 * index) };
        Code::tight(&offset, &[&Code::of(address)])
    };
    match (verb, call.operands().nth(1)) {
        ("Load", None) => {
            let loads = (0..count)
                .map(|index| Code::tight("@0.Load($1)", &[&Code::of(buffer), &word(index)]));
            replacing(call, Code::call(&format!("uint{count}"), loads))
        }
        // An address that is read from memory could be changed by the first store.
        ("Store", Some(value))
            if !address.subtree().any(|node| {
                matches!(shader.type_of(node), Type::Object(..)) || is_own_call(shader, node)
            }) =>
        {
            let statement =
                call.parent().filter(|parent| parent.is(Kind::Effect) && is_pure(shader, value))?;
            let (name, kind) =
                (names.fresh("words"), Type::Numeric { scalar: "uint", rows: 0, columns: count });
            let store = |index: u8| {
                Code::tight(
                    &format!("@0.Store($1, {name}.{});", COMPONENTS[usize::from(index)]),
                    &[&Code::of(buffer), &word(index)],
                )
            };
            let held = Code::declaration(shader, &kind, &name, &Code::of(value));
            replacing_statement(
                statement,
                [held].into_iter().chain((0..count.min(4)).map(store)).collect(),
            )
        }
        _ => None,
    }
}

/// `f(v)` becomes `float2(f(v.x), f(v.y))`, and likewise for an operator.
pub(super) fn operation(shader: &Shader<'_>, node: Node<'_>, _: &Names) -> Option<Rewriting> {
    let (template, operands): (String, Vec<Node<'_>>) = match built_in(shader, node) {
        Some(name) if is_componentwise(name) || name == "sincos" => {
            let slots: Vec<String> =
                (0..node.operands().count().min(3)).map(|index| format!("${index}")).collect();
            (format!("{name}({})", slots.join(", ")), node.operands().collect())
        }
        None if node.is(Kind::Binary) => {
            (format!("#0 {} #1", node.operator()), node.children().collect())
        }
        _ => return None,
    };
    (operands.len() <= 3 && operands.iter().all(|operand| is_pure(shader, *operand)))
        .then_some(())?;
    let on_component = |index| {
        let parts: Vec<Code> = operands
            .iter()
            .map(|operand| component(shader, *operand, index))
            .collect::<Option<_>>()?;
        Some(Code::tight(&template, &Vec::from_iter(&parts)))
    };
    let outputs: Vec<Node<'_>> = operands
        .iter()
        .copied()
        .filter(|operand| Direction::of_argument(shader, *operand) != Direction::In)
        .collect();
    if outputs.is_empty() {
        let kind = exact_type(shader, node)?;
        let count = width(&kind).filter(|count| {
            common_type(shader, operands.iter().copied())
                .is_some_and(|common| width(&common) == Some(*count))
        })?;
        return replacing(
            node,
            Code::call(
                &shader.dialect().spell(&kind),
                (0..count).map(on_component).collect::<Option<Vec<_>>>()?,
            ),
        );
    }
    let count =
        width(&exact_type(shader, operands[0])?).filter(|_| shader.dialect() != Dialect::Glsl)?;
    let is_divisible = |output: &Node<'_>| {
        !is_texel(shader, *output)
            && !mentions(shader, operands[0], *output)
            && exact_type(shader, *output).is_some_and(|kind| width(&kind) == Some(count))
    };
    let statement = node
        .parent()
        .filter(|parent| parent.is(Kind::Effect) && outputs.iter().all(is_divisible))?;
    let lines = (0..count).map(|index| Some(Code::tight("$0;", &[&on_component(index)?])));
    replacing_statement(statement, lines.collect::<Option<_>>()?)
}
