//! Which expressions are known at compile time, and the values of integer ones.

use crate::hlsl::program::Role;
use crate::hlsl::shader::Shader;
use crate::hlsl::tree::{Kind, Node};

/// How deep an evaluation goes, since malformed constants can be circular.
const MAX_DEPTH: usize = 12;

/// The initialiser of the constant that a name stands for. A global without `static` is a uniform.
fn initialiser<'a>(shader: &'a Shader<'_>, name: Node<'_>) -> Option<Node<'a>> {
    let symbol = shader.symbol(name)?;
    let declarator = shader.declaration(symbol);
    let declaration = declarator.parent()?;
    let is_constant = declaration.has_modifier("const")
        && (symbol.role == Role::Local || declaration.has_modifier("static"));
    declarator.find(Kind::Initializer).filter(|_| is_constant)?.child(0)
}

/// Whether an expression depends on no variable and calls none of the shader's functions.
pub(super) fn is_constant(shader: &Shader<'_>, expression: Node<'_>) -> bool {
    let is_fixed = |name: Node| match shader.symbol(name) {
        Some(symbol) if symbol.role.is_variable() => {
            initialiser(shader, name).is_some()
                || shader.declaration(symbol).enclosing(Kind::TemplateHead).is_some()
        }
        Some(symbol) => symbol.role != Role::Function,
        None => true,
    };
    expression.subtree().filter(|node| node.is(Kind::Name)).all(is_fixed)
}

pub(in crate::hlsl) fn integer(shader: &Shader<'_>, expression: Node<'_>) -> Option<i64> {
    evaluate(shader, expression, 0)
}

fn evaluate(shader: &Shader<'_>, node: Node<'_>, depth: usize) -> Option<i64> {
    let value =
        |inner: Option<Node>| evaluate(shader, inner.filter(|_| depth < MAX_DEPTH)?, depth + 1);
    match node.kind() {
        Kind::Literal => match node.key().trim_end_matches(['u', 'U', 'l', 'L']) {
            "true" => Some(1),
            "false" => Some(0),
            digits => match digits.strip_prefix("0x") {
                Some(hex) => i64::from_str_radix(hex, 16).ok(),
                None => digits.parse().ok(),
            },
        },
        Kind::Parenthesis | Kind::Cast => value(node.last_child()),
        Kind::Name => value(initialiser(shader, node)),
        Kind::Unary if node.key() == "-" => value(node.child(0))?.checked_neg(),
        Kind::Unary if node.key() == "!" => Some(i64::from(value(node.child(0))? == 0)),
        Kind::Binary => {
            let (left, right) = (value(node.child(0))?, value(node.child(1))?);
            match node.operator() {
                "+" => left.checked_add(right),
                "-" => left.checked_sub(right),
                "*" => left.checked_mul(right),
                "/" => left.checked_div(right),
                "%" => left.checked_rem(right),
                "<<" => left.checked_shl(right.try_into().ok()?),
                ">>" => left.checked_shr(right.try_into().ok()?),
                "&" => Some(left & right),
                "|" => Some(left | right),
                "<" => Some(i64::from(left < right)),
                ">" => Some(i64::from(left > right)),
                _ => None,
            }
        }
        _ => None,
    }
}
