//! The passes over a shader, coarse to fine. A new one is a function and a row of a table.

mod declarations;
mod decorations;
mod expressions;

mod functions;
mod glsl;
mod inline;
mod isolate;
mod reach;
mod slang;
mod statements;
mod tokens;
mod types;
mod variables;

pub(super) use self::reach::dead_code;
use super::Dialect;
use super::shader::Shader;
use crate::edit::Edit;
use crate::language::Pass;
use crate::language::Tier::{Coarse, Fine, Polish};

type Propose = fn(&Shader<'_>) -> Vec<Edit>;

/// A dialect's passes. The order of those that all have is the same in each.
pub(super) fn of(dialect: Dialect) -> impl Iterator<Item = &'static (Pass, Propose)> {
    let own = match dialect {
        Dialect::Hlsl => &[],
        Dialect::Glsl => OF_GLSL,
        Dialect::Slang => OF_SLANG,
    };
    ALL.iter().chain(own)
}

const OF_GLSL: &[(Pass, Propose)] = &[
    (Pass::new("flatten-block", Fine, 0.7), glsl::flatten_block),
    (Pass::new("localise", Fine, 0.6), glsl::localise),
    (Pass::new("qualifier", Fine, 0.61), glsl::qualifier),
];

const OF_SLANG: &[(Pass, Propose)] = &[
    (Pass::new("requirement", Coarse, 0.5), slang::requirement),
    (Pass::new("conformance", Coarse, 0.4), slang::conformance),
    (Pass::new("merge-extension", Fine, 0.6), slang::merge_extension),
    (Pass::new("devirtualise", Fine, 0.4), slang::devirtualise),
    (Pass::new("property", Fine, 0.5), slang::property),
    (Pass::new("respell", Fine, 0.9), slang::respell),
    (Pass::new("qualifier", Fine, 0.61), glsl::qualifier),
];

const ALL: &[(Pass, Propose)] = &[
    (Pass::new("unreachable", Coarse, 0.88).leaving_orphans(), reach::unreachable),
    (Pass::new("focus", Coarse, 0.35).leaving_orphans(), reach::focus),
    (Pass::new("slice", Coarse, 0.4), reach::slice),
    (Pass::new("unused", Coarse, 0.9), declarations::unused),
    (Pass::new("unused-alone", Coarse, 0.27).leaving_orphans(), declarations::unused_alone),
    (Pass::new("declaration", Coarse, 0.47), declarations::used),
    (Pass::new("body", Coarse, 0.47), functions::body),
    (Pass::new("halve", Coarse, 0.48), statements::halve),
    (Pass::new("statement", Coarse, 0.61), statements::remove_one),
    (Pass::new("unwrap", Coarse, 0.51), statements::unwrap),
    (Pass::new("ungroup", Coarse, 0.61), declarations::ungroup),
    (Pass::new("macro", Coarse, 0.7), inline::macros),
    (Pass::new("opaque", Coarse, 0.4), tokens::opaque),
    (Pass::new("isolate", Fine, 0.15).leaving_orphans(), isolate::expression),
    (Pass::new("decoration", Fine, 0.73), decorations::remove),
    (Pass::new("operand", Fine, 0.43), expressions::operand),
    (Pass::new("constant", Fine, 0.46), expressions::constants),
    (Pass::new("live-value", Fine, 0.35), expressions::live_value),
    (Pass::new("new-value", Fine, 0.28), expressions::new_value),
    (Pass::new("element", Fine, 0.3), expressions::element),
    (Pass::new("shorten", Fine, 0.48), expressions::shorten),
    (Pass::new("effect", Fine, 0.3), statements::effect),
    (Pass::new("initializer", Fine, 0.56), variables::initializer),
    (Pass::new("merge", Fine, 0.28), variables::merge),
    (Pass::new("first-store", Fine, 0.75).leaving_orphans(), variables::first_store),
    (Pass::new("move-variable", Fine, 0.35), variables::relocate),
    (Pass::new("inline-variable", Fine, 0.59), inline::variable),
    (Pass::new("inline-call", Fine, 0.62), inline::call),
    (Pass::new("inline-type", Fine, 0.8), inline::typedef),
    (Pass::new("instantiate", Fine, 0.6), inline::template),
    (Pass::new("parameter", Fine, 0.58), functions::parameter),
    (Pass::new("result", Fine, 0.35), functions::result),
    (Pass::new("demote-entry", Fine, 0.4).leaving_orphans(), functions::demote),
    (Pass::new("method", Fine, 0.5), functions::method),
    (Pass::new("flatten-struct", Fine, 0.49), types::record),
    (Pass::new("flatten-array", Fine, 0.41), types::container),
    (Pass::new("simplify-type", Fine, 0.36), types::numeric),
    (Pass::new("tokens", Polish, 0.06).leaving_orphans(), tokens::windows),
    (Pass::new("brackets", Polish, 0.06).leaving_orphans(), tokens::brackets),
    (Pass::new("replace-tokens", Polish, 0.03).leaving_orphans(), tokens::replace),
];
