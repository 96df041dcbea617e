//! What is certain about a shader's types. Each answer errs on the side of changing nothing.

use crate::hlsl::Dialect;
use crate::hlsl::program::{Role, Symbol};
use crate::hlsl::shader::Shader;
use crate::hlsl::tree::{Kind, Node};
use crate::hlsl::types::Type;
use crate::hlsl::validity::integer;

/// The built-ins that work on each component of floats, and give the same type.
const ON_FLOATS: &str = "acos asin atan atan2 ceil cos cosh degrees exp exp2 floor fma fmod frac fract inversesqrt ldexp \
    lerp log log10 log2 mix mod pow radians rcp round rsqrt saturate sin sinh smoothstep sqrt step tan tanh trunc";
/// The built-ins that work on each component of any number, and give the same type.
const ON_NUMBERS: &str = "abs clamp mad max min reversebits and or";
/// The built-ins that work on each component, with the scalar that they give.
const CONVERTING: [(&str, &str); 4] = [
    ("isfinite isinf isnan", "bool"),
    ("asuint countbits f32tof16 floatBitsToUint", "uint"),
    ("asint bitCount floatBitsToInt", "int"),
    ("asfloat f16tof32 intBitsToFloat uintBitsToFloat", "float"),
];

pub(super) fn lists(list: &str, name: &str) -> bool {
    list.split_whitespace().any(|word| word == name)
}

/// The name of the built-in function or the type that a call calls. `None` for a method too.
pub(super) fn built_in<'a>(shader: &Shader<'_>, call: Node<'a>) -> Option<&'a str> {
    let callee = call.child(0).filter(|callee| call.is(Kind::Call) && callee.is(Kind::Name))?;
    (shader.symbol(callee).is_none() && callee.child(0).is_none()).then(|| callee.key())
}

pub(super) fn is_componentwise(name: &str) -> bool {
    lists(ON_FLOATS, name)
        || lists(ON_NUMBERS, name)
        || CONVERTING.iter().any(|(list, _)| lists(list, name))
}

pub(super) fn is_float(kind: &Type<'_>) -> bool {
    kind.scalar_name()
        .is_some_and(|scalar| scalar.contains("float") || matches!(scalar, "half" | "double"))
}

pub(super) fn with_scalar(kind: &Type<'_>, scalar: &'static str) -> Option<Type<'static>> {
    let &Type::Numeric { rows, columns, .. } = kind else { return None };
    Some(Type::Numeric { scalar, rows, columns })
}

pub(super) fn scalar_of(kind: &Type<'_>) -> Option<Type<'static>> {
    kind.scalar_name().map(Type::scalar)
}

/// The width of a vector that has several components.
pub(super) fn width(kind: &Type<'_>) -> Option<usize> {
    if let &Type::Numeric { rows: 0, columns: columns @ 2.., .. } = kind {
        Some(columns.into())
    } else {
        None
    }
}

pub(super) fn unbracketed(mut node: Node<'_>) -> Node<'_> {
    while let Some(inner) = node.child(0).filter(|_| node.is(Kind::Parenthesis)) {
        node = inner;
    }
    node
}

/// Whether a value is a number as it is written, whose type follows the values around it.
pub(super) fn is_literal(node: Node<'_>) -> bool {
    let node = unbracketed(node);
    node.is(Kind::Literal)
        || node.is(Kind::Unary) && node.key() == "-" && node.child(0).is_some_and(is_literal)
}

/// The parts of `a.b[i].c`, from the whole to `a`.
pub(super) fn parts(path: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    std::iter::successors(Some(path), |part| {
        part.child(0)
            .filter(|_| matches!(part.kind(), Kind::Member | Kind::Index | Kind::Parenthesis))
    })
}

/// The variable that an access path starts with.
pub(super) fn root<'a, 't>(shader: &'a Shader<'t>, path: Node<'_>) -> Option<&'a Symbol<'t>> {
    let name = parts(path).last().filter(|name| name.is(Kind::Name))?;
    shader.symbol(name).filter(|symbol| symbol.role.is_variable())
}

pub(super) fn is_same_code(first: Node<'_>, second: Node<'_>) -> bool {
    first.tokens().iter().map(|token| token.text).eq(second.tokens().iter().map(|token| token.text))
}

/// The one definition of the shader's own function that a call calls.
pub(super) fn definition<'a>(shader: &'a Shader<'_>, call: Node<'_>) -> Option<Node<'a>> {
    let symbol = shader
        .symbol(call.child(0).filter(|callee| call.is(Kind::Call) && callee.is(Kind::Name))?)?;
    let all = symbol.declarations.iter().map(|&id| shader.tree.node(id));
    let [function] = Vec::from_iter(all.filter(|node| node.find(Kind::Block).is_some()))[..] else {
        return None;
    };
    // A function that has a built-in's name is one more overload of that.
    let is_alone = !shader.dialect().is_intrinsic(symbol.name, None)
        && function.find(Kind::TemplateHead).is_none();
    (is_alone && function.operands().count() == call.operands().count()).then_some(function)
}

/// The type that a declarator, a cast or a function spells, unless our types miss a part of it.
pub(super) fn declared_type<'t>(shader: &Shader<'t>, node: Node<'_>) -> Option<Type<'t>> {
    let holder = if node.is(Kind::Declarator) { node.parent()? } else { node };
    let written = holder.find(Kind::Type)?;
    let names =
        written.subtree().filter_map(|name| shader.symbol(name).filter(|_| name.is(Kind::Name)));
    let mut named = names.map(|symbol| (symbol.role, shader.declaration(symbol)));
    let has_unsigned = |node: Node<'_>| {
        node.tokens().iter().any(|token| matches!(token.text, "unsigned" | "long" | "short"))
    };
    let is_odd = named.any(|(role, node)| {
        node.is(Kind::Enum) || role == Role::Typedef && node.parent().is_some_and(has_unsigned)
    });
    let is_bit_field = node.find_all(Kind::Annotation).any(|width| {
        node.is(Kind::Declarator)
            && width.key().starts_with(|first: char| first == '(' || first.is_ascii_digit())
    });
    let is_odd = is_odd
        || is_bit_field
        || holder.find_all(Kind::Modifier).chain([written]).any(has_unsigned)
        || written.find(Kind::Enum).is_some();
    let sizes = written
        .find(Kind::Name)
        .filter(|name| matches!(name.key(), "vector" | "matrix"))
        .and_then(|name| name.find(Kind::TypeArguments));
    let has_unread_size =
        sizes.is_some_and(|sizes| sizes.children().skip(1).any(|size| !size.is(Kind::Literal)));
    Some(shader.type_of(node).clone())
        .filter(|kind| !is_odd && !has_unread_size && *kind != Type::Unknown)
}

/// A value's type, where every compiler agrees on it.
pub(super) fn exact_type<'t>(shader: &Shader<'t>, node: Node<'_>) -> Option<Type<'t>> {
    let guess = || Some(shader.type_of(node).clone()).filter(|kind| *kind != Type::Unknown);
    let of_child = |index| exact_type(shader, node.child(index)?);
    match node.kind() {
        Kind::Name | Kind::Member if let Some(symbol) = shader.symbol(node) => {
            declared_type(shader, shader.declaration(symbol)).filter(|_| {
                symbol.role.is_variable() && (node.is(Kind::Name) || of_child(0).is_some())
            })
        }
        Kind::Member | Kind::Index => of_child(0).and_then(|_| guess()),
        Kind::Parenthesis | Kind::Assignment => of_child(0),
        Kind::Cast => declared_type(shader, node),
        Kind::Unary if matches!(node.key(), "-" | "~") => of_child(0).filter(is_unpromoted),
        Kind::Unary if node.key() == "!" => with_scalar(&of_child(0)?, "bool"),
        Kind::Binary => {
            let common = common_type(shader, node.children()).filter(|kind| {
                is_unpromoted(kind) || matches!(node.operator(), "==" | "!=" | "&&" | "||")
            })?;
            let is_glsl = shader.dialect() == Dialect::Glsl;
            match node.operator() {
                "," | "is" | "as" => None,
                "==" | "!=" | "<" | ">" | "<=" | ">=" | "&&" | "||" | "^^" if is_glsl => {
                    Some(Type::scalar("bool"))
                }
                "==" | "!=" | "<" | ">" | "<=" | ">=" | "&&" | "||" => with_scalar(&common, "bool"),
                "<<" | ">>" => of_child(0).filter(|left| *left == common),
                _ => Some(common)
                    .filter(|kind| !is_glsl || matches!(kind, Type::Numeric { rows: 0, .. })),
            }
        }
        Kind::Ternary if of_child(0).is_some_and(|condition| condition.is_scalar()) => of_child(1)
            .filter(|first| Some(first) == of_child(2).as_ref())
            .or_else(|| common_type(shader, node.children().skip(1))),
        Kind::Call => type_of_call(shader, node),
        _ => None,
    }
}

/// Whether arithmetic on a type stays in that type for every compiler.
fn is_unpromoted(kind: &Type<'_>) -> bool {
    is_float(kind) || matches!(kind.scalar_name(), Some("int" | "uint" | "int64_t" | "uint64_t"))
}

/// The type of an operation whose operands have one scalar and one shape, or are scalars or literals.
pub(super) fn common_type<'a>(
    shader: &Shader<'_>,
    operands: impl Iterator<Item = Node<'a>>,
) -> Option<Type<'static>> {
    let (literals, values): (Vec<_>, Vec<_>) = operands.partition(|operand| is_literal(*operand));
    let types: Vec<Type<'_>> =
        values.iter().map(|value| exact_type(shader, *value)).collect::<Option<_>>()?;
    let widest = types.iter().max_by_key(|kind| kind.components())?;
    let scalar = widest.scalar_name()?;
    let fits = |kind: &Type<'_>| {
        kind.scalar_name() == Some(scalar) && (kind.is_scalar() || kind == widest)
    };
    let follows = |literal: &Node<'_>| {
        let text = literal
            .tokens()
            .iter()
            .find(|token| !matches!(token.text, "(" | "-"))
            .map_or("", |token| token.text);
        match Type::of_literal(text).scalar_name() {
            _ if text.ends_with(['l', 'L']) || text.ends_with("lf") || text.ends_with("LF") => {
                false
            }
            Some("float") => matches!(scalar, "float" | "double"),
            // Compilers differ in the type of a number that the other operands' type cannot hold.
            Some("int") => {
                is_unpromoted(widest)
                    && match (scalar, integer(shader, *literal)) {
                        ("int", Some(number)) => i32::try_from(number).is_ok(),
                        ("uint", Some(number)) => u32::try_from(number.abs()).is_ok(),
                        _ => true,
                    }
            }
            other => other == Some(scalar),
        }
    };
    (types.iter().all(fits) && literals.iter().all(follows)).then(|| with_scalar(widest, scalar))?
}

fn type_of_call<'t>(shader: &Shader<'t>, call: Node<'_>) -> Option<Type<'t>> {
    let callee = call.child(0)?;
    if callee.is(Kind::Member) {
        let is_plain_read =
            is_read_of_resource(shader, call) && callee.find(Kind::TypeArguments).is_none();
        return exact_type(shader, callee.child(0)?)
            .filter(|_| is_plain_read)
            .map(|_| shader.type_of(call).clone());
    }
    let Some(name) = built_in(shader, call) else {
        return declared_type(shader, definition(shader, call)?);
    };
    if let Some((scalar, rows, columns)) = shader.dialect().numeric_type(name) {
        return Some(Type::Numeric { scalar, rows, columns });
    }
    let common = common_type(shader, call.operands())?;
    match CONVERTING.iter().find(|(list, _)| lists(list, name)) {
        Some((_, scalar)) => with_scalar(&common, scalar).filter(|_| call.operands().count() == 1),
        None if matches!(name, "all" | "any") => Some(Type::scalar("bool")),
        None if matches!(name, "and" | "or") => with_scalar(&common, "bool"),
        None if name == "dot" && common.scalar_name() != Some("bool") => scalar_of(&common),
        None if lists(ON_NUMBERS, name) => {
            Some(common).filter(|kind| kind.scalar_name() != Some("bool"))
        }
        // Most of these take a double as a float.
        None if !is_float(&common) || common.scalar_name() == Some("double") => None,
        None if matches!(name, "length" | "distance") => scalar_of(&common),
        None => (lists(ON_FLOATS, name) || matches!(name, "normalize" | "cross" | "reflect"))
            .then_some(common),
    }
}

/// Whether a call is a method that reads a resource, in a form that has no status to write.
pub(super) fn is_read_of_resource(shader: &Shader<'_>, call: Node<'_>) -> bool {
    let Some(method) = call.child(0).filter(|callee| callee.is(Kind::Member)) else { return false };
    let Some(Type::Object(resource, _)) = method.child(0).map(|object| shader.type_of(object))
    else {
        return false;
    };
    let most = match method.key() {
        "Load" if resource.starts_with("Texture") && !resource.contains("Buffer") => 2,
        "Load" | "Load2" | "Load3" | "Load4" => 1,
        "Sample" | "SampleLevel" | "SampleBias" | "SampleCmp" | "SampleCmpLevelZero" => 3,
        "SampleGrad" => 4,
        _ => return false,
    };
    call.operands().count() <= most
}

/// How many elements, rows or components `value[i]` chooses among, and the offsets of the tokens that say so.
pub(super) fn extent(shader: &Shader<'_>, value: Node<'_>) -> Option<(usize, Vec<usize>)> {
    match exact_type(shader, value)? {
        Type::Numeric { rows: 0, columns, .. } => Some((columns.into(), Vec::new())),
        Type::Numeric { rows, .. } => Some((rows.into(), Vec::new())),
        Type::Array(_) => {
            let (depth, name) = parts(value).enumerate().find(|(_, part)| !part.is(Kind::Index))?;
            let dimension =
                shader.declaration(shader.symbol(name)?).find_all(Kind::Dimension).nth(depth)?;
            let size = dimension.child(0).filter(|size| size.is(Kind::Literal))?;
            Some((integer(shader, size)?.try_into().ok()?, vec![size.span().start]))
        }
        _ => None,
    }
}
