//! Code that compilers may each read in their own way, so that a difference in what it computes is
//! nobody's bug. Running a module cannot show these, since its compiler has already chosen.

use super::dialect::Dialect;
use super::program::Role;
use super::shader::{Shader, access_path, is_written};
use super::tree::{Kind, Node};
use super::validity::unset_variables;
use crate::analysis::{Ambiguity, Ambiguous};
use crate::edit::Patch;

/// Whether `candidate` has more of some kind than `shader`.
pub(super) fn is_gained(shader: &Shader<'_>, candidate: &Shader<'_>) -> bool {
    let after = find(candidate);
    let before = if after.is_empty() { Vec::new() } else { find(shader) };
    let count = |all: &[Ambiguous], kind| all.iter().filter(|it| it.ambiguity == kind).count();
    after.iter().any(|it| count(&after, it.ambiguity) > count(&before, it.ambiguity))
}

pub(super) fn find(shader: &Shader<'_>) -> Vec<Ambiguous> {
    let at = |node: Node<'_>| {
        let (ambiguity, cures) = match node.kind() {
            Kind::Ternary | Kind::Binary if has_conditional_effect(shader, node) => {
                (Ambiguity::ConditionalEffect, without_condition(node))
            }
            Kind::Assignment if is_mixed(shader, node) => {
                (Ambiguity::MixedAssignment, spelt_out(node)?)
            }
            Kind::Binary | Kind::Assignment if is_wide_shift(shader, node) => {
                (Ambiguity::WideShift, vec![vec![Patch::replace(node.child(1)?.span(), "1")]])
            }
            Kind::Assignment | Kind::Unary if is_unsequenced(node) => {
                (Ambiguity::UnsequencedWrite, vec![keeping(node, node.child(0)?)])
            }
            Kind::Declarator | Kind::Buffer if lacks_register(shader, node) => {
                (Ambiguity::NoRegister, Vec::new())
            }
            _ => return None,
        };
        Some(Ambiguous { ambiguity, span: node.span(), cures })
    };
    let mut found: Vec<Ambiguous> = shader.tree.nodes().filter_map(at).collect();
    found.extend(unset_variables(shader).into_iter().map(|(id, patch)| Ambiguous {
        ambiguity: Ambiguity::Uninitialised,
        span: shader.tree.node(id).span(),
        cures: vec![vec![patch]],
    }));
    found.sort_by_key(|it| (it.span.start, std::cmp::Reverse(it.span.end)));
    found
}

/// Puts one of a node's parts in its place.
fn keeping(node: Node<'_>, part: Node<'_>) -> Vec<Patch> {
    let (whole, kept) = (node.span(), part.span());
    vec![Patch::replace(whole.start..kept.start, "("), Patch::replace(kept.end..whole.end, ")")]
}

fn is_write(node: Node<'_>) -> bool {
    node.is(Kind::Assignment) || node.is(Kind::Unary) && matches!(node.key(), "++" | "--")
}

/// A wave operation counts, since its result depends on the lanes that evaluate it. `seen` holds
/// the functions that have been looked into.
fn has_effect(shader: &Shader<'_>, node: Node<'_>, seen: &mut Vec<usize>) -> bool {
    const ACTING: [&str; 8] = [
        "Interlocked",
        "Wave",
        "Quad",
        "Store",
        "Append",
        "Consume",
        "IncrementCounter",
        "DecrementCounter",
    ];
    let outlives_call = |target: Node<'_>| {
        let names = target.subtree().filter(|it| it.is(Kind::Name) && access_path(*it) == target);
        names.filter_map(|name| shader.symbol(name)).any(|symbol| {
            let is_output =
                |word| shader.declaration(symbol).parent().is_some_and(|it| it.has_modifier(word));
            symbol.role != Role::Local
                && (symbol.role != Role::Parameter || is_output("out") || is_output("inout"))
        })
    };
    let is_in_callee = !seen.is_empty();
    node.subtree().any(|part| match part.child(0) {
        Some(target) if is_write(part) => !is_in_callee || outlives_call(target),
        Some(callee) if part.is(Kind::Call) => match shader.symbol(callee) {
            Some(function) => function.declarations.iter().any(|&id| {
                let is_new = !seen.contains(&id);
                seen.push(id);
                is_new && has_effect(shader, shader.tree.node(id), seen)
            }),
            None => ACTING.iter().any(|start| callee.key().starts_with(start)),
        },
        _ => part.is(Kind::Jump) && part.text().starts_with("discard"),
    })
}

fn has_conditional_effect(shader: &Shader<'_>, node: Node<'_>) -> bool {
    shader.dialect() != Dialect::Glsl
        && (node.is(Kind::Ternary) || matches!(node.operator(), "&&" | "||"))
        && node.children().skip(1).any(|operand| has_effect(shader, operand, &mut Vec::new()))
}

fn without_condition(node: Node<'_>) -> Vec<Vec<Patch>> {
    let operands = node.children().skip(usize::from(node.is(Kind::Ternary)));
    operands.map(|operand| keeping(node, operand)).collect()
}

fn is_mixed(shader: &Shader<'_>, assignment: Node<'_>) -> bool {
    let is_float = |index| {
        let scalar = shader.type_of(assignment.child(index)?).scalar_name()?;
        Some(["float", "half", "double"].iter().any(|name| scalar.contains(name)))
    };
    assignment.operator() != "=" && (is_float(0), is_float(1)) == (Some(false), Some(true))
}

/// `x = x * (y)` for `x *= y`.
fn spelt_out(assignment: Node<'_>) -> Option<Vec<Vec<Patch>>> {
    let (target, operator) =
        (assignment.child(0)?.text(), assignment.operator().trim_end_matches('='));
    let start = Patch::replace(assignment.operator_span(), &*format!("= {target} {operator} ("));
    Some(vec![vec![start, Patch::insert(assignment.span().end, ")")]])
}

/// By a literal.
fn is_wide_shift(shader: &Shader<'_>, node: Node<'_>) -> bool {
    let count = || {
        let digits =
            node.child(1)?.text().trim_matches(['(', ')']).trim_end_matches(['u', 'U', 'l', 'L']);
        digits
            .strip_prefix("0x")
            .map_or(digits.parse().ok(), |hex| i64::from_str_radix(hex, 16).ok())
    };
    let width = || match shader.type_of(node.child(0)?).scalar_name()? {
        name if name.contains("64") => Some(64),
        name if name.contains("16_t") => Some(16),
        _ => Some(32),
    };
    matches!(node.operator(), "<<" | ">>" | "<<=" | ">>=")
        && count().zip(width()).is_some_and(|(count, width)| !(0..width).contains(&count))
}

/// Whether a write inside a larger expression has its variable used in another operand, or as the
/// target of that expression.
fn is_unsequenced(write: Node<'_>) -> bool {
    let Some(target) = write.child(0).filter(|it| is_write(write) && is_written(*it)) else {
        return false;
    };
    let is_ordered = |node: Node<'_>| {
        node.is(Kind::Ternary)
            || node.is(Kind::Binary) && matches!(node.operator(), "," | "&&" | "||")
    };
    let around =
        write.ancestors().take_while(|it| it.kind().is_expression() || it.is(Kind::Arguments));
    around.filter(|it| !is_ordered(*it)).any(|whole| {
        let others = whole.children().filter(|operand| !operand.contains(write));
        others
            .flat_map(Node::subtree)
            .any(|it| it.kind() == target.kind() && it.text() == target.text())
    })
}

/// A global that is not static is a resource, or else goes into a buffer of the compiler's making.
fn lacks_register(shader: &Shader<'_>, node: Node<'_>) -> bool {
    let declaration = match node.parent() {
        _ if node.is(Kind::Buffer) => node,
        Some(parent) if shader.symbol(node).is_some_and(|it| it.role == Role::Global) => parent,
        _ => return false,
    };
    let mut head = declaration.tokens().iter().take_while(|token| token.text != "{");
    let is_settled = |word| {
        matches!(
            word,
            "register" | "binding" | "push_constant" | "constant_id" | "static" | "groupshared"
        )
    };
    shader.dialect() != Dialect::Glsl
        && !declaration.ancestors().any(|it| it.is(Kind::Buffer))
        && !head.any(|token| is_settled(token.text))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::Analysis;
    use crate::edit::Document;

    fn ambiguities(text: &str, dialect: Dialect) -> Vec<Ambiguous> {
        crate::hlsl::Hlsl::of(dialect).ambiguities(text)
    }

    fn shader(body: &str) -> String {
        format!(
            "RWBuffer<uint> b : register(u0);
             uint pure(uint x) {{ uint y = x; y++; x += y; return x; }}
             uint stores() {{ b[0] = 1; return 1; }}
             uint relays() {{ return stores(); }}
             uint steps(inout uint x) {{ return ++x; }}
             void main() {{ uint k = 0; float f = 1; uint64_t w = 1; {body} }}"
        )
    }

    #[test]
    fn each_is_found_and_each_cure_removes_it() {
        use Ambiguity::{ConditionalEffect, MixedAssignment, UnsequencedWrite, WideShift};
        for (body, expected) in [
            ("b[1] = b[2] ? k++ : 7;", ConditionalEffect),
            ("if (b[2] && relays()) return;", ConditionalEffect),
            ("b[1] = b[2] || steps(k);", ConditionalEffect),
            ("b[1] = b[2] ? WaveActiveSum(1) : 0;", ConditionalEffect),
            ("k *= 0.5f;", MixedAssignment),
            ("b[1] += f;", MixedAssignment),
            ("b[1] = k++ + k;", UnsequencedWrite),
            ("b[k] = k++;", UnsequencedWrite),
            ("b[1] = max(k = 2, k);", UnsequencedWrite),
            ("uint x; if (k) x = 1; b[0] = x;", Ambiguity::Uninitialised),
            ("k <<= 33;", WideShift),
            ("b[1] = 1 >> 0x20u;", WideShift),
        ] {
            let text = shader(body);
            let found = ambiguities(&text, Dialect::Hlsl);
            assert_eq!(
                found.iter().map(|it| it.ambiguity).collect::<Vec<_>>(),
                [expected],
                "{body}"
            );
            assert!(!found[0].cures.is_empty());
            for cure in &found[0].cures {
                let cured = Document::new(text.clone()).apply(cure);
                assert!(ambiguities(cured.text(), Dialect::Hlsl).is_empty(), "{}", cured.text());
            }
        }
        let bare = "RWBuffer<uint> b[2]; uint loose; cbuffer C { uint m; }; static uint own;";
        assert!(
            ambiguities(bare, Dialect::Hlsl)
                .iter()
                .map(|it| it.ambiguity)
                .eq([Ambiguity::NoRegister; 3])
        );
    }

    #[test]
    fn what_all_compilers_read_alike_is_left_alone() {
        for body in [
            "b[1] = k++ ? pure(k) : 7;",
            "if (stores() && k) return;",
            "f *= k; k += 1; k = k * f;",
            "b[k++] = 1; for (k = 0; k < 2; k++, k++) {}",
            "w <<= 33; k <<= 31;",
        ] {
            assert!(ambiguities(&shader(body), Dialect::Hlsl).is_empty(), "{body}");
        }
    }
}
