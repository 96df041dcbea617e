//! Computes a built-in function in another way.

use super::code::{COMPONENTS, Code, Names, replacing};
use super::effects::{is_convergent, is_precise, is_pure};
use super::facts::{
    built_in, common_type, exact_type, is_componentwise, is_float, is_literal, scalar_of,
    unbracketed, width, with_scalar,
};
use super::parts::component;
use crate::analysis::Rewriting;
use crate::edit::Piece;
use crate::hlsl::Dialect;
use crate::hlsl::parser::precedence::{SUM, TERNARY, UNARY};
use crate::hlsl::program::Role;
use crate::hlsl::shader::Shader;
use crate::hlsl::tree::Node;
use crate::hlsl::types::Type;

const PRODUCT: u8 = SUM + 1;
/// The largest whole exponent that is spelt as a product.
const MAX_EXPONENT: f64 = 8.0;

/// Built-ins on floats, each with the number of its operands and its formula.
const FORMULAS: &[(&str, usize, &str, u8)] = &[
    ("lerp", 3, "#0 + #2 * (#1 - #0)", SUM),
    ("mix", 3, "#0 + #2 * (#1 - #0)", SUM),
    ("mad", 3, "#0 * #1 + #2", SUM),
    ("clamp", 3, "min(max($0, $1), $2)", UNARY + 1),
    ("saturate", 1, "min(max($0, 0), 1)", UNARY + 1),
    ("frac", 1, "#0 - floor($0)", SUM),
    ("fract", 1, "#0 - floor($0)", SUM),
    ("ceil", 1, "-floor(-@0)", UNARY),
    ("rcp", 1, "1 / #0", PRODUCT),
    ("rsqrt", 1, "1 / sqrt($0)", PRODUCT),
    ("inversesqrt", 1, "1.0 / sqrt($0)", PRODUCT),
    ("tan", 1, "sin($0) / cos($0)", PRODUCT),
    ("exp", 1, "exp2(#0 * 1.442695041)", UNARY + 1),
    ("log", 1, "log2($0) * 0.693147181", PRODUCT),
    ("log10", 1, "log2($0) * 0.301029996", PRODUCT),
    ("ldexp", 2, "#0 * exp2($1)", PRODUCT),
    ("degrees", 1, "#0 * 57.29577951", PRODUCT),
    ("radians", 1, "#0 * 0.01745329252", PRODUCT),
    ("pow", 2, "exp2(#1 * log2($0))", UNARY + 1),
    ("length", 1, "sqrt(dot($0, $0))", UNARY + 1),
    ("distance", 2, "length(#0 - #1)", UNARY + 1),
    ("normalize", 1, "#0 / length($0)", PRODUCT),
    ("reflect", 2, "#0 - 2.0 * dot($0, $1) * #1", SUM),
    ("cross", 2, "@0.yzx * @1.zxy - @0.zxy * @1.yzx", SUM),
];

pub(super) fn spell_out(shader: &Shader<'_>, call: Node<'_>, _: &Names) -> Option<Rewriting> {
    let name = built_in(shader, call).filter(|_| is_pure(shader, call))?;
    let (result, dialect) = (exact_type(shader, call)?, shader.dialect());
    let common = common_type(shader, call.operands())
        .filter(|kind| matches!(kind, Type::Numeric { rows: 0, .. }))?;
    let rounds = is_float(&common) && !matches!(name, "all" | "any" | "step");
    // These forms may skip an operand, and so take a derivative in only some threads.
    let short_circuits = matches!(name, "all" | "any" | "and" | "or" | "min" | "max");
    if rounds && is_precise(shader) || short_circuits && is_convergent(shader, call) {
        return None;
    }
    let operands: Vec<Node<'_>> = call.operands().collect();
    let copies: Vec<Code> = operands.iter().map(|operand| Code::of(*operand)).collect();
    let is_scalar = common.is_scalar();
    // The components of all the operands in a formula, and those joined by an operator.
    let reduced = |formula: &str, operator: &str, binds: u8| {
        let term = |index| {
            let parts: Vec<Code> = operands
                .iter()
                .map(|operand| component(shader, *operand, index))
                .collect::<Option<_>>()?;
            Some(Code::tight(formula, &Vec::from_iter(&parts)))
        };
        let terms: Vec<Code> = (0..width(&common).unwrap_or(1)).map(term).collect::<Option<_>>()?;
        Some(Code::fill("$0", binds, &[&Code::join(terms, operator)]))
    };
    let truth = if common.scalar_name() == Some("bool") { "#0" } else { "#0 != 0" };
    let is_integer = matches!(common.scalar_name(), Some("int" | "uint"));
    let code = match (name, &copies[..]) {
        ("all", [_]) => reduced(truth, " && ", TERNARY + 1)?,
        ("any", [_]) => reduced(truth, " || ", TERNARY + 1)?,
        ("dot", [_, _]) if is_float(&common) || is_integer => reduced("#0 * #1", " + ", SUM)?,
        ("and", [first, second]) if is_scalar => {
            Code::fill("#0 && #1", TERNARY + 1, &[first, second])
        }
        ("or", [first, second]) if is_scalar => {
            Code::fill("#0 || #1", TERNARY + 1, &[first, second])
        }
        ("min", [first, second]) if is_scalar && is_integer => {
            Code::fill("#0 < #1 ? #0 : #1", TERNARY, &[first, second])
        }
        ("max", [first, second]) if is_scalar && is_integer => {
            Code::fill("#0 > #1 ? #0 : #1", TERNARY, &[first, second])
        }
        ("abs", [value]) if common.scalar_name() == Some("int") => {
            Code::tight("max($0, -@0)", &[value])
        }
        ("mad", [a, b, c]) if is_integer => Code::fill("#0 * #1 + #2", SUM, &[a, b, c]),
        // Compilers give 1 for a NaN, which `>=` would not.
        ("step", [edge, value]) if dialect != Dialect::Glsl => {
            let is_below = Code::fill("#1 < #0", TERNARY + 1, &[edge, value]);
            Code::fill("1 - $0", SUM, &[&is_below.cast(dialect, &result)])
        }
        ("pow", [base, _]) if let Some(count) = whole_exponent(operands[1]) => {
            let product = Code::fill(&vec!["#0"; count].join(" * "), PRODUCT, &[base]);
            return Some(Rewriting {
                literals: vec![unbracketed(operands[1]).span().start],
                ..replacing(call, product)?
            });
        }
        _ => {
            let (.., formula, binds) =
                FORMULAS.iter().find(|row| (row.0, row.1) == (name, operands.len()))?;
            // A formula with a fraction would compute a narrower float as a wider one.
            let has_fraction = formula.contains('.') && !formula.contains(".yzx");
            let is_exact =
                is_float(&common) && (!has_fraction || common.scalar_name() == Some("float"));
            let typed =
                |operand: &Node<'_>| match is_literal(*operand) && !operand.text().contains('.') {
                    true => Some(Code::of(*operand).cast(dialect, &scalar_of(&common)?)),
                    false => Some(Code::of(*operand)),
                };
            let typed: Vec<Code> =
                operands.iter().map(typed).collect::<Option<_>>().filter(|_| is_exact)?;
            Code::fill(formula, *binds, &Vec::from_iter(&typed))
        }
    };
    let is_overloaded = |function: &str| {
        let is_called = |piece: &Piece| matches!(piece, Piece::New(text) if text.split(|letter: char| !letter.is_alphanumeric()).any(|word| word == function));
        code.pieces.iter().any(is_called)
    };
    // A function of the shader's own may have the name of a built-in in the formula.
    if shader
        .symbols
        .iter()
        .any(|symbol| symbol.role == Role::Function && is_overloaded(symbol.name))
    {
        return None;
    }
    replacing(call, code)
}

fn whole_exponent(exponent: Node<'_>) -> Option<usize> {
    let number: f64 =
        unbracketed(exponent).text().trim_end_matches(['f', 'F', 'h']).parse().ok()?;
    (number.fract() == 0.0 && (2.0..=MAX_EXPONENT).contains(&number)).then_some(number as usize)
}

/// `f(h)` becomes `(half)f((float)h)`. Widening loses nothing, and gains at most precision.
pub(super) fn widen(shader: &Shader<'_>, call: Node<'_>, _: &Names) -> Option<Rewriting> {
    let (name, dialect) = (built_in(shader, call)?, shader.dialect());
    let (result, common) = (exact_type(shader, call)?, common_type(shader, call.operands())?);
    let takes_values = is_componentwise(name) && !name.starts_with("as") && name != "reversebits"
        || matches!(
            name,
            "asin" | "dot" | "length" | "distance" | "normalize" | "cross" | "reflect"
        );
    let steps: &[&'static str] = match common
        .scalar_name()
        .filter(|_| takes_values && common.components() <= Some(COMPONENTS.len()))?
    {
        "half" | "float16_t" | "min16float" if !is_precise(shader) => &["float"],
        // A negative number has more set bits once it is wider.
        "int16_t" if matches!(name, "countbits" | "bitCount") => &["uint16_t", "uint"],
        "int16_t" => &["int"],
        "uint16_t" => &["uint"],
        _ => return None,
    };
    let widened = |operand: Node<'_>| {
        let own = exact_type(shader, operand).or(scalar_of(&common))?;
        steps.iter().try_fold(Code::of(operand), |code, scalar| {
            Some(code.cast(dialect, &with_scalar(&own, scalar)?))
        })
    };
    let code = Code::call(name, call.operands().map(widened).collect::<Option<Vec<_>>>()?);
    replacing(
        call,
        if result.scalar_name() == common.scalar_name() {
            code.cast(dialect, &result)
        } else {
            code
        },
    )
}
