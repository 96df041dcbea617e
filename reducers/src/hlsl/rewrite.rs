//! Patches that keep the syntax right: commas go with their elements, operands get their brackets.

use super::Dialect;
use super::parser::precedence;
use super::program::Program;
use super::shader::is_statement;
use super::tree::{Kind, Node};
use super::types::Type;
use crate::edit::{Edit, Patch, Piece, Span};

/// Replaces a span by pieces, between blanks that keep neighbouring tokens from fusing.
pub(super) fn put(span: Span, pieces: impl IntoIterator<Item = Piece>) -> Patch {
    let pieces = std::iter::once(" ".into()).chain(pieces).chain([" ".into()]).collect();
    Patch { span, pieces }
}

pub(super) fn write(span: Span, text: impl Into<Piece>) -> Patch {
    put(span, [text.into()])
}

pub(super) fn cut(span: Span) -> Patch {
    Patch::replace(span, " ")
}

/// Cuts all of `whole` around `part`, which lets edits inside the part join the same batch.
pub(super) fn keep_only(whole: Span, part: Span) -> Vec<Patch> {
    let sides = [whole.start..part.start, part.end..whole.end];
    sides.into_iter().filter(|side| !side.is_empty()).map(cut).collect()
}

/// An edit that is remembered by this node, whatever changes inside it.
pub(super) fn edit_of(node: Node<'_>, variant: impl std::hash::Hash, patches: Vec<Patch>) -> Edit {
    Edit::new(patches).at(node.key_span().start).variant((node.kind() as u8, variant))
}

/// Removes a statement, a declarator, a parameter, an argument or any other element of a list.
pub(super) fn remove(node: Node<'_>) -> Patch {
    let Some(parent) = node.parent() else { return cut(node.span()) };
    // GLSL has no empty block.
    if let Some(block) = parent.parent().filter(|it| {
        it.is(Kind::Buffer)
            && it.dialect() == Dialect::Glsl
            && parent.children().len() == 1
            && parent.is(Kind::Members)
    }) {
        return remove(block);
    }
    if is_statement(node) {
        return if parent.kind().is_sequence() {
            cut(node.span())
        } else {
            write(node.span(), ";")
        };
    }
    let is_peer = |other: &Node| !node.is(Kind::Declarator) || other.is(Kind::Declarator);
    let peer = |at: Option<usize>| parent.child(at?).filter(is_peer);
    match (peer(node.position().checked_sub(1)), peer(Some(node.position() + 1))) {
        (_, Some(next)) => cut(node.span().start..next.span().start),
        (Some(previous), None) => cut(previous.span().end..node.span().end),
        _ if node.is(Kind::Declarator) => match defined_type(parent) {
            // `struct S {…} s;` and `typedef struct S {…} T;` still declare the struct.
            Some(kind) if outlives_its_declarators(kind) && parent.has_modifier("typedef") => {
                write(parent.span().start..node.span().end, kind.span())
            }
            Some(kind) if outlives_its_declarators(kind) => cut(node.span()),
            _ => remove(parent),
        },
        _ => cut(node.span()),
    }
}

/// Whether a struct or an enum declares a name of its own.
pub(super) fn outlives_its_declarators(kind: Node<'_>) -> bool {
    kind.is(Kind::Enum) || !kind.is_block() && !kind.dialect().is_reserved(kind.key())
}

/// The struct or enum that a declaration defines.
pub(super) fn defined_type(declaration: Node<'_>) -> Option<Node<'_>> {
    declaration
        .find(Kind::Type)?
        .child(0)
        .filter(|it| matches!(it.kind(), Kind::Record | Kind::Enum))
}

/// Removes what declares a symbol.
pub(super) fn undeclare(node: Node<'_>) -> Option<Patch> {
    match node.kind() {
        Kind::Record | Kind::Enum => {
            let holder = node.parent()?.parent()?;
            (is_statement(holder) && holder.find(Kind::Declarator).is_none())
                .then(|| remove(holder))
        }
        _ => Some(remove(node)),
    }
}

/// How tightly an expression holds together.
pub(super) fn binding(node: Node<'_>) -> u8 {
    match node.kind() {
        Kind::Binary | Kind::Assignment => precedence::of_operator(node.operator()).unwrap_or(0),
        Kind::Ternary => precedence::TERNARY,
        Kind::Unary | Kind::Cast => precedence::UNARY,
        _ => precedence::POSTFIX,
    }
}

/// How tightly whatever stands in a node's place must hold together.
pub(super) fn binding_needed(node: Node<'_>) -> u8 {
    let Some(parent) = node.parent() else { return 0 };
    let is_first = node.position() == 0;
    match parent.kind() {
        Kind::Binary => binding(parent) + u8::from(!is_first),
        Kind::Member | Kind::Index | Kind::Call if is_first => precedence::POSTFIX,
        Kind::Ternary | Kind::Assignment if is_first => precedence::TERNARY + 1,
        Kind::Unary | Kind::Cast => precedence::UNARY,
        Kind::TypeArguments => precedence::SUM,
        Kind::Arguments | Kind::List | Kind::Initializer | Kind::Ternary | Kind::Assignment => {
            precedence::ASSIGNMENT
        }
        _ => 0,
    }
}

/// Pieces of an expression that binds so tightly, in brackets if `place` needs them.
pub(super) fn fitted(place: Node<'_>, mut pieces: Vec<Piece>, binds: u8) -> Vec<Piece> {
    if binds < binding_needed(place) {
        pieces.insert(0, "(".into());
        pieces.push(")".into());
    }
    pieces
}

/// Puts a copy of `value` where `place` is.
pub(super) fn substitute(place: Node<'_>, value: Node<'_>) -> Patch {
    put(place.span(), fitted(place, vec![value.span().into()], binding(value)))
}

/// A copy of a span with patches applied inside it.
pub(super) fn patched(span: Span, mut patches: Vec<Patch>) -> Vec<Piece> {
    patches.retain(|patch| span.start <= patch.span.start && patch.span.end <= span.end);
    patches.sort_by_key(|patch| (patch.span.start, std::cmp::Reverse(patch.span.end)));
    let (mut pieces, mut done) = (Vec::new(), span.start);
    for patch in patches {
        if done <= patch.span.start {
            pieces.push((done..patch.span.start).into());
            pieces.extend(patch.pieces);
            done = patch.span.end;
        }
    }
    pieces.push((done..span.end).into());
    pieces
}

/// The shortest constant that can stand for a value, if its type has one.
pub(super) fn constant(program: &Program<'_>, place: Node<'_>, digit: &str) -> Option<String> {
    let (kind, dialect) = (program.type_of(place), program.dialect());
    let parent = place.parent()?;
    let is_object = matches!(parent.kind(), Kind::Member | Kind::Index) && place.position() == 0;
    // A scalar spreads to any shape, except where the shape is what counts.
    let call = parent.parent().filter(|_| parent.is(Kind::Arguments));
    let callee = call.and_then(|call| call.child(0)).map_or("", Node::key);
    let counts = parent.is(Kind::List)
        || matches!(callee, "mul" | "transpose" | "determinant" | "cross")
        || dialect.numeric_type(callee).is_some();
    let fills = || dialect.filled(kind, digit);
    match kind {
        Type::Unknown if !is_object => Some(digit.to_owned()),
        // GLSL spreads a scalar only in arithmetic, and its ES converts nothing.
        Type::Numeric { scalar, .. } if dialect == Dialect::Glsl => {
            let sibling = parent.child(1 - place.position().min(1)).map(|it| program.type_of(it));
            let spreads = parent.is(Kind::Binary)
                && matches!(parent.key(), "+" | "-" | "*" | "/")
                && sibling == Some(kind);
            if spreads { dialect.filled(&Type::scalar(scalar), digit) } else { fills() }
        }
        Type::Numeric { .. } if !is_object && (kind.is_scalar() || !counts) => {
            Some(digit.to_owned())
        }
        _ if is_object && dialect == Dialect::Hlsl => Some(format!("({})", fills()?)),
        _ => fills(),
    }
}

/// A statement that returns zero from a function, or nothing if the dialect has no such zero.
pub(super) fn return_zero(program: &Program<'_>, function: Node<'_>) -> String {
    let result = Some(program.type_of(function)).filter(|result| **result != Type::Void);
    result
        .and_then(|result| program.dialect().zero(result))
        .map_or(String::new(), |zero| format!("return {zero};"))
}

/// The inside of a pair of brackets that may not be closed.
pub(super) fn inside(node: Node<'_>) -> Span {
    match node.tokens() {
        [first, .., last] if matches!(last.text, "}" | ")" | "]" | ">") => {
            first.span().end..last.span().start
        }
        _ => (node.span().start + 1).min(node.span().end)..node.span().end,
    }
}
