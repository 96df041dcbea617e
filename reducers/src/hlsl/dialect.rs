//! Which of the three languages a shader is in, and how each spells what the rewrites put in. The
//! command says which it is, and the text is never asked.

use super::types::Type;
use super::vocabulary::glsl;

pub use crate::language::Dialect;

impl Dialect {
    /// A type's name. An array shows its element.
    pub(super) fn spell(self, kind: &Type<'_>) -> String {
        match (self, kind) {
            (Dialect::Glsl, &Type::Numeric { scalar, rows, columns }) => {
                glsl::numeric_name(scalar, rows, columns)
            }
            (Dialect::Glsl, Type::Array(element)) => self.spell(element),
            (Dialect::Glsl, Type::Object(name, _)) => (*name).to_owned(),
            _ => kind.to_string(),
        }
    }

    /// A value of exactly this type whose numbers are all `digit`, if the dialect has a way to say so.
    pub(super) fn filled(self, kind: &Type<'_>, digit: &str) -> Option<String> {
        let name = self.spell(kind);
        Some(match (self, kind) {
            (Dialect::Glsl, &Type::Numeric { scalar, columns: 0, .. }) => match scalar {
                "bool" => (digit != "0").to_string(),
                "int" => digit.to_owned(),
                "uint" => format!("{digit}u"),
                "float" => format!("{digit}."),
                _ => format!("{name}({digit})"),
            },
            (Dialect::Glsl | Dialect::Slang, Type::Numeric { .. }) => format!("{name}({digit})"),
            (Dialect::Slang, Type::Record(_)) => format!("{name}()"),
            (Dialect::Hlsl, Type::Numeric { .. } | Type::Record(_)) => format!("({name}){digit}"),
            _ => return None,
        })
    }

    /// The shortest zero that a variable of this type can be given, or a function can return.
    pub(super) fn zero(self, kind: &Type<'_>) -> Option<String> {
        match (self, kind) {
            (Dialect::Slang, Type::Numeric { .. }) => Some("0".into()),
            (Dialect::Slang, _) => Some("{}".into()),
            (Dialect::Glsl, _) | (Dialect::Hlsl, Type::Record(_)) => self.filled(kind, "0"),
            (Dialect::Hlsl, Type::Array(_)) => None,
            (Dialect::Hlsl, _) => Some("0".into()),
        }
    }

    /// The modifier that has a function compiled although nothing calls it.
    pub(super) fn export(self) -> Option<&'static str> {
        (self != Dialect::Glsl).then_some("export")
    }

    /// The modifier of a global that the shader may write, and whose value the compiler cannot know.
    pub(super) fn shared(self) -> &'static str {
        if self == Dialect::Glsl { "" } else { "groupshared" }
    }
}
