//! What a reduced shader is made of, which stands for the bug that it shows.

use std::collections::BTreeSet;

use super::dialect::Dialect;
use super::shader::Shader;
use super::tree::{Kind, Node};
use super::types::Type;
use crate::language::Hints;

/// These mostly carry a value to where it can be seen, so they count only if nothing else does.
const CARRIERS: [&str; 5] = ["asint", "asuint", "asfloat", "Load", "Store"];
const USUAL_SCALARS: [&str; 3] = ["int", "uint", "float"];

/// The built-in functions that a shader calls or, if there are none, its operators, its statements
/// and its less usual types. Reductions of one bug differ in names, constants and much else, but
/// seldom in these. All are words of the language.
pub fn features(text: &str, dialect: Dialect) -> Vec<String> {
    let hints = Hints { dialect, ..Hints::default() };
    let shader = Shader::new(text, &hints);
    let is_constructor = |name: &str| {
        name.starts_with("bool")
            || name.contains("vec")
            || ["int", "uint", "float", "half", "double", "vector", "matrix", "mat"]
                .iter()
                .any(|it| name.starts_with(it))
    };
    let built_in = |call: Node<'_>| {
        let callee = call.child(0).filter(|it| shader.symbol(*it).is_none())?.key();
        (!is_constructor(callee)).then(|| callee.to_owned())
    };
    let calls = shader.tree.all(Kind::Call).filter_map(built_in);
    let (carriers, mut found): (BTreeSet<String>, _) =
        calls.partition(|it| CARRIERS.contains(&it.as_str()));
    if found.is_empty() {
        found.extend(shader.tree.nodes().filter_map(|node| construct(&shader, node)));
        found.extend(shader.values().filter_map(|node| unusual_type(shader.type_of(node))));
    }
    if found.is_empty() { carriers } else { found }.into_iter().collect()
}

fn construct(shader: &Shader<'_>, node: Node<'_>) -> Option<String> {
    let word = match node.kind() {
        // Any comparison will do to get a bool.
        Kind::Binary if matches!(node.operator(), "<" | ">" | "<=" | ">=" | "==" | "!=") => {
            return None;
        }
        Kind::Binary | Kind::Unary | Kind::Assignment => node.operator().trim_end_matches('='),
        Kind::Ternary => "?:",
        Kind::If => "if",
        Kind::For | Kind::While | Kind::Do => "loop",
        Kind::Switch => "switch",
        Kind::Buffer => "cbuffer",
        Kind::Function if !shader.is_entry(node) && shader.functions().count() > 1 => "call",
        Kind::Modifier
            if matches!(
                node.key(),
                "out" | "inout" | "groupshared" | "row_major" | "column_major"
            ) =>
        {
            node.key()
        }
        _ => return None,
    };
    Some(word.to_owned()).filter(|word| !word.is_empty())
}

fn unusual_type(ty: &Type<'_>) -> Option<String> {
    match ty {
        Type::Numeric { rows: 1.., .. } => Some("matrix".into()),
        Type::Numeric { scalar, columns, .. } if !USUAL_SCALARS.contains(scalar) => {
            Some(format!("{scalar}{}", if *columns > 0 { " vector" } else { "" }))
        }
        Type::Record(_) => Some("struct".into()),
        Type::Array(_) => Some("array".into()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_forms_of_one_bug_have_the_same() {
        let of = |body: &str| {
            features(
                &format!("RWBuffer<uint> b; void main(uint3 t : SV_GroupID) {{ {body} }}"),
                Dialect::Hlsl,
            )
        };
        assert_eq!(of("b[0] = sign(b[1]);"), ["sign"]);
        assert_eq!(of("uint2 v = uint2(t.x + 1, 0); b[3] = asuint(sign(v).x);"), ["sign"]);
        assert_eq!(of("b[0] = asuint(1);"), ["asuint"]);
        assert_eq!(of("b[0] = true + true;"), ["+", "bool"]);
        assert_eq!(of("b[0] = (t.x < 1) + (b[0] == 0);"), ["+", "bool"]);
        assert_eq!(of("float2x2 m = 0; m[b[0]] = 1; b[0] = m[0][1];"), ["matrix"]);
    }
}
