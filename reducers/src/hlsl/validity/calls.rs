//! Checks functions and calls: definitions, overloads, recursion, constructors and built-ins.

use std::collections::{HashMap, HashSet};

use super::conversions::{class, converts};
use super::{Findings, Rule};
use crate::hlsl::Dialect;
use crate::hlsl::program::{Role, Symbol};
use crate::hlsl::shader::Shader;
use crate::hlsl::tree::{Kind, Node};
use crate::hlsl::types::Type;

/// More overloads than this are not compared with one another.
const MAX_OVERLOADS: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::hlsl) enum Direction {
    In,
    Out,
    InOut,
}

impl Direction {
    pub(in crate::hlsl) fn of_parameter(parameter: Node<'_>) -> Direction {
        match ["in", "out", "inout"].map(|word| parameter.has_modifier(word)) {
            [_, _, true] | [true, true, _] => Direction::InOut,
            [_, true, _] => Direction::Out,
            _ => Direction::In,
        }
    }

    /// The direction in which an argument is passed. `In` for any other expression.
    pub(in crate::hlsl) fn of_argument(shader: &Shader<'_>, argument: Node<'_>) -> Direction {
        let list = argument.parent().filter(|list| list.is(Kind::Arguments));
        let Some(call) = list.and_then(Node::parent).filter(|call| call.is(Kind::Call)) else {
            return Direction::In;
        };
        let Some(callee) = call.child(0) else { return Direction::In };
        let (position, count) = (argument.position(), call.operands().count());
        if let Some(symbol) = shader.symbol(callee) {
            let function =
                overloads(shader, symbol).find(|function| accepts(shader, *function, call));
            let parameter = function.and_then(|function| function.operands().nth(position));
            return parameter.map_or(Direction::In, Direction::of_parameter);
        }
        let is_last = position + 1 == count;
        match callee.key() {
            name if name.starts_with("Interlocked") => match position {
                0 if callee.is(Kind::Name) => Direction::InOut,
                2 if !name.contains("Compare") => Direction::Out,
                3 => Direction::Out,
                _ => Direction::In,
            },
            "GetDimensions" if position > 0 || !takes_mip_level(shader, callee, count) => {
                Direction::Out
            }
            "sincos" | "modf" | "frexp" | "asuint" if position > 0 => Direction::Out,
            "TraceRay" | "CallShader" if is_last => Direction::InOut,
            _ => Direction::In,
        }
    }
}

/// Whether a `GetDimensions` has the form with a mip level first, and the number of levels last.
fn takes_mip_level(shader: &Shader<'_>, method: Node<'_>, arguments: usize) -> bool {
    let Some(Type::Object(name, _)) = method.child(0).map(|object| shader.type_of(object)) else {
        return false;
    };
    let extents = match name.trim_end_matches("Array") {
        "Texture1D" => 1,
        "Texture2D" | "TextureCube" => 2,
        "Texture3D" => 3,
        _ => return false,
    };
    arguments > extents + usize::from(name.ends_with("Array"))
}

pub(super) fn check(shader: &Shader<'_>, findings: &mut Findings) {
    for symbol in shader.symbols.iter().filter(|symbol| symbol.role == Role::Function) {
        definitions(shader, symbol, findings);
    }
    for call in shader.tree.all(Kind::Call) {
        let Some(callee) = call.child(0) else { continue };
        match shader.symbol(callee) {
            Some(symbol) if symbol.role == Role::Function => {
                own_function(shader, symbol, call, findings)
            }
            _ if callee.is(Kind::Name) && shader.type_of(callee).is_nameable() => {
                constructor(shader, call, findings)
            }
            _ => built_in(shader, callee, call, findings),
        }
    }
    recursion(shader, findings);
}

fn overloads<'a>(
    shader: &'a Shader<'_>,
    symbol: &'a Symbol<'_>,
) -> impl Iterator<Item = Node<'a>> + Clone {
    symbol.declarations.iter().take(MAX_OVERLOADS).map(|&id| shader.tree.node(id))
}

/// The node of a parameter that has its type: its declarator or, if it has no name, its `Type`.
pub(super) fn typed_part(parameter: Node<'_>) -> Node<'_> {
    parameter.find(Kind::Declarator).or(parameter.find(Kind::Type)).unwrap_or(parameter)
}

fn parameter_type<'a, 't>(shader: &'a Shader<'t>, parameter: Node<'_>) -> &'a Type<'t> {
    shader.type_of(typed_part(parameter))
}

fn parameters(function: Node<'_>) -> impl Iterator<Item = Node<'_>> + Clone {
    function.operands().filter(|parameter| parameter.text() != "void")
}

fn have_same_parameters(shader: &Shader<'_>, one: Node<'_>, other: Node<'_>) -> bool {
    let describe =
        |parameter| (parameter_type(shader, parameter), Direction::of_parameter(parameter));
    parameters(one).map(describe).eq(parameters(other).map(describe))
}

fn definitions(shader: &Shader<'_>, symbol: &Symbol<'_>, findings: &mut Findings) {
    let has_body = |function: &Node| function.find(Kind::Block).is_some();
    for function in overloads(shader, symbol) {
        let twins: Vec<Node> = overloads(shader, symbol)
            .filter(|other| *other != function && have_same_parameters(shader, function, *other))
            .collect();
        let is_outside_its_struct = function.find(Kind::Name).is_some();
        let fault = match has_body(&function) {
            _ if twins.iter().any(|twin| shader.type_of(*twin) != shader.type_of(function)) => {
                "two results"
            }
            true if twins.iter().any(has_body) => "two bodies",
            _ if is_outside_its_struct && twins.is_empty() => "not a member",
            false if is_outside_its_struct => "no body",
            false if !symbol.uses.is_empty() && !twins.iter().any(has_body) => "no body",
            _ => continue,
        };
        findings.add(Rule::Declaration, format!("{}: {fault}", symbol.name), function);
    }
}

fn accepts(shader: &Shader<'_>, function: Node<'_>, call: Node<'_>) -> bool {
    let mut arguments = call.operands();
    let fits = |parameter: Node| {
        let Some(argument) = arguments.next() else {
            return parameter.subtree().any(|node| node.is(Kind::Initializer));
        };
        let (given, wanted) = (shader.type_of(argument), parameter_type(shader, parameter));
        converts(shader, given, wanted)
            && (Direction::of_parameter(parameter) == Direction::In
                || converts(shader, wanted, given) && given.is_scalar() == wanted.is_scalar()
                || *given == Type::Unknown
                || *wanted == Type::Unknown)
    };
    parameters(function).all(fits) && arguments.next().is_none()
}

pub(super) fn parameter_types<'a, 't>(
    shader: &'a Shader<'t>,
    function: Node<'_>,
) -> Vec<&'a Type<'t>> {
    parameters(function).map(|parameter| parameter_type(shader, parameter)).collect()
}

fn needs_no_conversion(shader: &Shader<'_>, function: Node<'_>, call: Node<'_>) -> bool {
    let mut pairs = parameters(function).zip(call.operands());
    pairs.all(|(parameter, argument)| parameter_type(shader, parameter) == shader.type_of(argument))
}

/// The ids of the declarations of `symbol` that a call may mean.
pub(super) fn callees(shader: &Shader<'_>, symbol: &Symbol<'_>, call: Node<'_>) -> Vec<usize> {
    if !(2..=MAX_OVERLOADS).contains(&symbol.declarations.len()) {
        return symbol.declarations.to_vec();
    }
    let viable = overloads(shader, symbol).filter(|function| accepts(shader, *function, call));
    let exact = viable.clone().filter(|function| needs_no_conversion(shader, *function, call));
    let choices: [Vec<usize>; 2] = [exact.map(Node::id).collect(), viable.map(Node::id).collect()];
    choices.into_iter().find(|ids| !ids.is_empty()).unwrap_or_else(|| symbol.declarations.to_vec())
}

fn own_function(shader: &Shader<'_>, symbol: &Symbol<'_>, call: Node<'_>, findings: &mut Findings) {
    let mut viable: Vec<Node> =
        overloads(shader, symbol).filter(|function| accepts(shader, *function, call)).collect();
    viable.dedup_by(|one, other| have_same_parameters(shader, *one, *other));
    let types = || call.operands().map(|argument| shader.type_of(argument));
    let is_exact = |function: &Node| needs_no_conversion(shader, *function, call);
    if viable.len() != 1 && !viable.iter().any(is_exact) {
        findings.add(Rule::Call, format!("{}{:?}", symbol.name, types().collect::<Vec<_>>()), call);
    }
}

fn constructor(shader: &Shader<'_>, call: Node<'_>, findings: &mut Findings) {
    let types = || call.operands().map(|argument| shader.type_of(argument));
    let given: Option<usize> = types().map(Type::components).sum();
    let wanted = shader.type_of(call);
    let is_unknown = types().any(|kind| *kind == Type::Unknown);
    let fits = match shader.dialect() {
        Dialect::Hlsl => false,
        Dialect::Glsl => {
            types().count() == 1
                && given.is_some_and(|it| it == 1 || Some(it) >= wanted.components())
                && wanted.components().is_some()
        }
        Dialect::Slang => {
            types().count() == 1 && given == Some(1) && wanted.components().is_some()
                || types().count() == 0
        }
    };
    if fits {
        return;
    }
    // With one argument it is a cast, except that in HLSL a scalar does not spread.
    if !is_unknown && (given.is_none() || given != wanted.components()) {
        findings.add(Rule::Call, format!("{wanted} from {given:?}"), call);
    } else if is_unknown {
        findings.add(Rule::Unproven, format!("{wanted} from {} values", types().count()), call);
    }
}

/// Checks a call of an intrinsic or a resource's method. A scalar may stand for a vector.
fn built_in(shader: &Shader<'_>, callee: Node<'_>, call: Node<'_>, findings: &mut Findings) {
    let object = callee.child(0).filter(|_| callee.is(Kind::Member));
    let owner = object.map_or("", |object| class(shader.type_of(object)));
    let name = callee.key();
    let form = format!("{owner}.{name}/{}", call.operands().count());
    let mut note =
        |detail: String| findings.add(Rule::Unproven, format!("{form} {detail}"), callee);
    note(format!("{:?}", callee.kind()));
    for (position, argument) in call.operands().enumerate() {
        let kind = shader.type_of(argument);
        let shape_counts = object.is_some() || name == "cross";
        match *kind {
            Type::Numeric { rows: 0, .. } if matches!(name, "transpose" | "determinant") => {
                note("of no matrix".into())
            }
            Type::Numeric { rows: 0, columns: 2.., .. } if shape_counts => {
                note(format!("{position}: {:?}", kind.components()))
            }
            Type::Numeric { rows: 0, .. } | Type::Unknown => {}
            _ => note(format!("{position}: {}", class(kind))),
        }
        if matches!(kind, Type::Numeric { .. } | Type::Unknown) {
            note(format!("{position}: numbers"));
        }
        if name == "DispatchMesh" && position == 3 {
            let declaration =
                shader.symbol(argument).and_then(|symbol| shader.declaration(symbol).parent());
            note(format!(
                "from shared memory: {:?}",
                declaration.map(|it| it.has_modifier("groupshared"))
            ));
        }
        // These intrinsics reinterpret bits, or work on them, so they convert nothing.
        let takes_bits = name.starts_with("as") && name != "asin"
            || name.contains("bit")
            || name.contains("Bit");
        let scalar = kind.scalar_name().filter(|scalar| !matches!(*scalar, "int" | "uint"));
        if let Some(scalar) = scalar.filter(|_| takes_bits) {
            note(format!("{position}: {scalar}"));
        }
    }
}

fn recursion(shader: &Shader<'_>, findings: &mut Findings) {
    let mut callers: HashMap<usize, HashSet<usize>> = HashMap::new();
    for (index, symbol) in
        shader.symbols.iter().enumerate().filter(|(_, symbol)| symbol.role == Role::Function)
    {
        let users = shader.uses(symbol).filter_map(|name| name.enclosing(Kind::Function));
        callers.insert(index, users.filter_map(|function| shader.symbol_index(function)).collect());
    }
    // Without recursion, a function is declared before its callers, apart from prototypes and methods.
    let suspects = callers.iter().filter(|(index, users)| users.iter().any(|user| user <= index));
    for (&start, _) in suspects {
        let (mut seen, mut pending) = (HashSet::new(), vec![start]);
        while let Some(function) = pending.pop() {
            let users = callers.get(&function).into_iter().flatten();
            pending.extend(users.filter(|&&user| seen.insert(user)));
        }
        if seen.contains(&start) {
            let symbol = &shader.symbols[start];
            findings.add(
                Rule::Call,
                format!("{} is recursive", symbol.name),
                shader.declaration(symbol),
            );
        }
    }
}
