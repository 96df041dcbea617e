//! Best-effort types, and what the operators, intrinsics and built-in objects make of them.

use std::fmt;
use std::sync::Arc;

use super::Dialect;
use super::vocabulary::glsl;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Type<'t> {
    #[default]
    Unknown,
    Void,
    /// A scalar (0 rows and 0 columns), a vector (0 rows) or a matrix.
    Numeric {
        scalar: &'static str,
        rows: u8,
        columns: u8,
    },
    Record(&'t str),
    Array(Arc<Type<'t>>),
    /// A resource, patch or stream, with the type of its elements.
    Object(&'t str, Arc<Type<'t>>),
}

/// Arrays of arrays deeper than this are of an unknown type.
pub(super) const MAX_RANK: usize = 8;

impl<'t> Type<'t> {
    pub fn scalar(scalar: &'static str) -> Self {
        Type::Numeric { scalar, rows: 0, columns: 0 }
    }

    /// The built-in type of this name. `element` and `sizes` are its template arguments.
    pub(super) fn builtin(
        dialect: Dialect,
        name: &'t str,
        element: Option<Type<'t>>,
        sizes: [Option<u8>; 2],
    ) -> Self {
        let scalar = element.as_ref().and_then(Type::scalar_name);
        let scalar = scalar
            .or(glsl::texel_scalar(name).filter(|_| dialect == Dialect::Glsl))
            .unwrap_or("float");
        let [first, second] = sizes.map(|size| size.unwrap_or(4));
        match (name, dialect.numeric_type(name)) {
            (_, Some((scalar, rows, columns))) => Type::Numeric { scalar, rows, columns },
            ("void", _) => Type::Void,
            ("vector" | "matrix", _) if dialect == Dialect::Glsl => Type::Unknown,
            ("vector", _) => Type::Numeric { scalar, rows: 0, columns: first },
            ("matrix", _) => Type::Numeric { scalar, rows: first, columns: second },
            _ if dialect.is_object_type(name) => {
                let default = Type::Numeric { scalar, rows: 0, columns: 4 };
                Type::Object(name, Arc::new(element.unwrap_or(default)))
            }
            _ => Type::Unknown,
        }
    }

    pub(super) fn of_literal(text: &str) -> Self {
        let is_hex = text.starts_with("0x") || text.starts_with("0X");
        match text {
            "true" | "false" => Type::scalar("bool"),
            _ if text.starts_with(['"', '\'']) => Type::Unknown,
            _ if !is_hex && text.contains(['.', 'e', 'E', 'f', 'h']) => Type::scalar("float"),
            _ if text.ends_with(['u', 'U']) => Type::scalar("uint"),
            _ => Type::scalar("int"),
        }
    }

    pub fn scalar_name(&self) -> Option<&'static str> {
        match self {
            Type::Numeric { scalar, .. } => Some(scalar),
            _ => None,
        }
    }

    pub fn is_scalar(&self) -> bool {
        self.components() == Some(1)
    }

    /// How many numbers a scalar, vector or matrix holds.
    pub fn components(&self) -> Option<usize> {
        match *self {
            Type::Numeric { rows, columns, .. } => {
                Some(usize::from(rows.max(1)) * usize::from(columns.max(1)))
            }
            _ => None,
        }
    }

    /// Whether a value of this type is accepted where `wanted` is, perhaps by splat or truncation.
    pub fn converts_to(&self, wanted: &Type<'_>) -> bool {
        match (self, wanted) {
            (Type::Numeric { rows: from, .. }, Type::Numeric { rows: to, .. }) => {
                self.is_scalar()
                    || wanted.is_scalar()
                    || (*from == 0) == (*to == 0) && self.components() >= wanted.components()
            }
            _ => self == wanted,
        }
    }

    fn with_scalar(&self, scalar: &'static str) -> Self {
        match *self {
            Type::Numeric { rows, columns, .. } => Type::Numeric { scalar, rows, columns },
            _ => Type::Unknown,
        }
    }

    fn with_columns(&self, columns: u8) -> Self {
        let columns = if columns == 1 { 0 } else { columns };
        self.scalar_name().map_or(Type::Unknown, |scalar| Type::Numeric {
            scalar,
            rows: 0,
            columns,
        })
    }

    /// The type of `value[i]`.
    pub fn element(&self) -> Self {
        match self {
            Type::Array(element) | Type::Object(_, element) => Type::clone(element),
            Type::Numeric { rows: 0, .. } => self.with_columns(0),
            Type::Numeric { columns, .. } => self.with_columns(*columns),
            _ => Type::Unknown,
        }
    }

    pub(super) fn swizzled(&self, dialect: Dialect, member: &str) -> Self {
        dialect.swizzle_length(member).map_or(Type::Unknown, |length| self.with_columns(length))
    }

    /// The type of arithmetic on this and `other`: the wider scalar, and the smaller true shape.
    pub(super) fn combined(&self, other: &Self) -> Self {
        let (Some(left), Some(right)) = (self.scalar_name(), other.scalar_name()) else {
            return Type::Unknown;
        };
        let rank = |scalar: &str| match scalar {
            "bool" => 0,
            "double" => 5,
            "half" => 3,
            _ if scalar.contains("float") => 4,
            _ => 1 + u8::from(scalar.contains("uint")),
        };
        let is_shaped_as_other =
            self.is_scalar() || !other.is_scalar() && other.components() < self.components();
        let shape = if is_shaped_as_other { other } else { self };
        shape.with_scalar(if rank(right) > rank(left) { right } else { left })
    }

    pub(super) fn of_operator(operator: &str, left: &Self, right: &Self) -> Self {
        match operator {
            "," => right.clone(),
            "==" | "!=" | "<" | ">" | "<=" | ">=" | "&&" | "||" => {
                left.combined(right).with_scalar("bool")
            }
            _ => left.combined(right),
        }
    }

    /// A GLSL operation's type. It compares whole values, and its `*` is the matrix product.
    pub(super) fn of_glsl_operator(operator: &str, left: &Self, right: &Self) -> Self {
        match (operator, left, right) {
            ("==" | "!=" | "<" | ">" | "<=" | ">=" | "&&" | "||" | "^^", ..) => {
                Type::scalar("bool")
            }
            (
                "*",
                &Type::Numeric { scalar, rows: 1.., columns },
                &Type::Numeric { rows, columns: 1.., .. },
            ) => Type::Numeric { scalar, rows, columns },
            ("*", &Type::Numeric { columns: 1.., .. }, &Type::Numeric { rows: rows @ 1.., .. }) => {
                left.with_columns(rows)
            }
            _ => Type::of_operator(operator, left, right),
        }
    }

    /// The result of a function that the shader does not declare.
    pub(super) fn of_call(dialect: Dialect, name: &str, arguments: &[&Self]) -> Self {
        match dialect {
            Dialect::Glsl => Type::of_glsl_function(name, arguments),
            // Slang's own functions and types give structs of any kind.
            Dialect::Slang
                if !Dialect::Hlsl.is_intrinsic(name, None)
                    || name.contains(['_'])
                    || ["diffPair", "reinterpret", "makeTuple", "detach"].contains(&name) =>
            {
                Type::Unknown
            }
            _ => Type::of_intrinsic(name, arguments),
        }
    }

    fn of_glsl_function(name: &str, arguments: &[&Self]) -> Self {
        const ON_EACH_COMPONENT: &str = "abs sign floor ceil trunc round fract mod min max clamp mix step \
            smoothstep fma sin cos tan asin acos atan sinh cosh tanh pow exp exp2 log log2 sqrt inversesqrt \
            radians degrees normalize cross reflect refract faceforward inverse dFdx dFdy fwidth";
        let is_query = ["Size", "Query", "Samples", "Footprint"].iter().any(|it| name.contains(it));
        let reads = name.starts_with("texture") || name.starts_with("texel") || name == "imageLoad";
        match (name, arguments) {
            (_, [Type::Object(sampler, texel), ..]) if reads && !is_query => {
                let compares = sampler.ends_with("Shadow") && !name.contains("Gather");
                texel.with_columns(if compares { 0 } else { 4 })
            }
            (
                "lessThan" | "lessThanEqual" | "greaterThan" | "greaterThanEqual" | "equal"
                | "notEqual" | "not",
                [first, ..],
            ) => first.with_scalar("bool"),
            (
                "any" | "all" | "dot" | "length" | "distance" | "determinant" | "transpose"
                | "isnan" | "isinf",
                _,
            ) => Type::of_intrinsic(name, arguments),
            _ if ON_EACH_COMPONENT.split_whitespace().any(|known| known == name) => {
                Type::of_intrinsic("", arguments)
            }
            _ => Type::Unknown,
        }
    }

    /// An intrinsic's result. Most work on each component, so that is the guess for any not listed.
    fn of_intrinsic(name: &str, arguments: &[&Self]) -> Self {
        let combine = |arguments: &[&Self]| {
            let mut types = arguments.iter().map(|&it| it.clone());
            types.next().map_or(Type::Unknown, |first| types.fold(first, |a, b| a.combined(&b)))
        };
        let common = combine(arguments);
        match (name, arguments) {
            _ if name.starts_with("Interlocked") || name.contains("Barrier") => Type::Void,
            ("clip" | "sincos", _) => Type::Void,
            ("any" | "all" | "WaveIsFirstLane", _) => Type::scalar("bool"),
            ("sizeof" | "WaveGetLaneIndex" | "WaveGetLaneCount", _) => Type::scalar("uint"),
            ("dot" | "length" | "distance" | "determinant", _) => common.with_columns(0),
            ("isnan" | "isinf" | "isfinite", _) => common.with_scalar("bool"),
            ("asint" | "sign" | "D3DCOLORtoUBYTE4", _) => common.with_scalar("int"),
            ("asuint" | "f32tof16" | "countbits", _) => common.with_scalar("uint"),
            ("asfloat" | "f16tof32", _) => common.with_scalar("float"),
            ("select", [_, rest @ ..]) => combine(rest),
            ("transpose", &[&Type::Numeric { scalar, rows, columns }]) => {
                Type::Numeric { scalar, rows: columns, columns: rows }
            }
            (
                "mul",
                &[
                    &Type::Numeric { scalar, rows, columns: 1.. },
                    &Type::Numeric { rows: inner, columns: columns @ 1.., .. },
                ],
            ) => match (rows, inner) {
                (0, 0) => Type::scalar(scalar),
                (_, 0) => Type::Numeric { scalar, rows: 0, columns: rows },
                _ => Type::Numeric { scalar, rows, columns },
            },
            _ => common,
        }
    }

    /// The result of calling a built-in method on this.
    pub(super) fn of_method(&self, method: &str) -> Self {
        let Type::Object(name, element) = self else { return Type::Unknown };
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| method.starts_with(prefix));
        match method.strip_prefix("Load") {
            Some(width) if name.contains("ByteAddress") => {
                Type::scalar("uint").with_columns(width.parse().unwrap_or(1))
            }
            _ if starts(&["SampleCmp", "CalculateLevel"]) => Type::scalar("float"),
            _ if starts(&["Gather"]) => element.with_columns(4),
            _ if starts(&["Load", "Sample", "Consume"]) => Type::clone(element),
            _ if method.ends_with("Counter") => Type::scalar("uint"),
            _ if starts(&["Store", "Append", "Interlocked", "GetDimensions", "Restart"]) => {
                Type::Void
            }
            _ => Type::Unknown,
        }
    }

    /// Whether one word names this type.
    pub fn is_nameable(&self) -> bool {
        matches!(self, Type::Numeric { .. } | Type::Record(_))
    }
}

/// The type as it is written in HLSL. An array shows its element.
impl fmt::Display for Type<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Type::Unknown => f.write_str("int"),
            Type::Void => f.write_str("void"),
            Type::Numeric { scalar, rows: 0, columns: 0 } => f.write_str(scalar),
            Type::Numeric { scalar, rows: 0, columns } => write!(f, "{scalar}{columns}"),
            Type::Numeric { scalar, rows, columns } => write!(f, "{scalar}{rows}x{columns}"),
            Type::Record(name) => f.write_str(name),
            Type::Array(element) => element.fmt(f),
            Type::Object(name, element) => write!(f, "{name}<{element}>"),
        }
    }
}
