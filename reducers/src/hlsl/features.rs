//! What a reduced shader is made of, which stands for the bug that it shows.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::dialect::Dialect;
use super::program::Role;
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
    let (carriers, mut found): (BTreeSet<String>, _) =
        built_ins(&shader).partition(|it| CARRIERS.contains(&it.as_str()));
    if found.is_empty() {
        found.extend(shader.tree.nodes().filter_map(|node| construct(&shader, node)));
        found.extend(shader.values().filter_map(|node| unusual_type(shader.type_of(node))));
    }
    if found.is_empty() { carriers } else { found }.into_iter().collect()
}

/// The built-in functions, the control flow and the less usual types of a shader. Unlike `features`,
/// they leave out operators and kinds of buffer, in which reductions of one cause differ.
pub(super) fn ingredients(shader: &Shader<'_>) -> BTreeSet<String> {
    let is_carrier = |name: &str| CARRIERS.contains(&name.trim_end_matches(['2', '3', '4']));
    let mut found: BTreeSet<String> = built_ins(shader).filter(|name| !is_carrier(name)).collect();
    let constructs = shader.tree.nodes().filter_map(|node| match node.kind() {
        Kind::If | Kind::Ternary | Kind::Switch => Some("branch"),
        Kind::Binary if matches!(node.operator(), "&&" | "||") => Some("branch"),
        Kind::For | Kind::While | Kind::Do => Some("loop"),
        Kind::Modifier if matches!(node.key(), "groupshared" | "shared") => Some("shared memory"),
        _ => None,
    });
    found.extend(constructs.map(String::from));
    for (symbol, declarator) in shader.variables() {
        let ty = shader.type_of(declarator);
        let is_copy = symbol.role != Role::Global
            || declarator.parent().is_some_and(|it| it.has_modifier("static"));
        found.extend(
            (is_copy && matches!(ty, Type::Object(..))).then(|| "resource variable".into()),
        );
        found.extend(type_ingredients(ty));
    }
    found.extend(
        shader.tree.all(Kind::Cast).flat_map(|cast| type_ingredients(shader.type_of(cast))),
    );
    found
}

fn type_ingredients(ty: &Type<'_>) -> Vec<String> {
    match ty {
        Type::Object(_, element) => type_ingredients(element),
        Type::Array(element) => {
            let mut inner = type_ingredients(element);
            inner.extend(match **element {
                Type::Array(_) => None,
                Type::Object(..) => Some("array of resources".into()),
                _ => Some("array".into()),
            });
            inner
        }
        // A vector of an unusual scalar, or the same scalar with a sign, is seldom another cause.
        Type::Numeric { scalar, rows: 0, .. } if !USUAL_SCALARS.contains(scalar) => {
            vec![scalar.trim_start_matches('u').into()]
        }
        _ => unusual_type(ty).into_iter().collect(),
    }
}

/// The name of each built-in function that a shader calls, without the constructors of types.
fn built_ins<'a>(shader: &'a Shader<'_>) -> impl Iterator<Item = String> + 'a {
    static TYPE: LazyLock<Regex> = LazyLock::new(|| {
        let stems = r"bool|u?int|float|half|double|min\d+(u?int|float)|vector|matrix|([bdiu]|[fiu]\d+)?(vec|mat)";
        Regex::new(&format!(r"^({stems})(\d+_t)?(\d(x\d)?)?$")).expect("the pattern is well formed")
    });
    let built_in = move |call: Node<'_>| {
        let callee = call.child(0).filter(|it| shader.symbol(*it).is_none())?.key();
        (!TYPE.is_match(callee)).then(|| callee.to_owned())
    };
    shader.tree.all(Kind::Call).filter_map(built_in)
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
    fn ingredients_are_what_a_shader_has_beyond_moving_values() {
        let of = |text: &str| {
            let found = ingredients(&Shader::new(text, &Hints::default()));
            Vec::from_iter(found).join(", ")
        };
        let main = |globals: &str, body: &str| {
            of(&format!("{globals} void main(uint t : SV_GroupIndex) {{ {body} }}"))
        };
        assert_eq!(main("RWBuffer<float> b[2];", "b[1][t] = 0;"), "array of resources");
        assert_eq!(main("RWBuffer<int> a, b;", "if (t) a[0] = 0; else b[0] = 0;"), "branch");
        assert_eq!(
            main("RWByteAddressBuffer b; cbuffer C { uint c; };", "b.Store(0, c > 1 ? t : 0);"),
            "branch"
        );
        assert_eq!(
            main("RWBuffer<uint> b;", "RWBuffer<uint> l = b; l[0] = sign(t);"),
            "resource variable, sign"
        );
        assert_eq!(main("RWBuffer<float> b;", "b[0] = b[1] * 2 + t;"), "");
    }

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
