//! The passes over a module, coarse to fine. `mend` deals with what an edit leaves dangling.

mod branches;
mod functions;
mod globals;
mod types;
mod values;

use super::module::Module;
use crate::edit::Edit;
use crate::language::Pass;
use crate::language::Tier::{Coarse, Fine};

type Propose = fn(&Module<'_>) -> Vec<Edit>;

pub(super) const ALL: &[(Pass, Propose)] = &[
    (Pass::new("strip", Coarse, 0.9), globals::strip),
    (Pass::new("unused", Coarse, 0.85), globals::unused),
    (Pass::new("callers", Coarse, 0.3).leaving_orphans(), globals::callers),
    (Pass::new("global", Coarse, 0.5), globals::used),
    (Pass::new("annotation", Coarse, 0.6), globals::annotation),
    (Pass::new("body", Coarse, 0.4), functions::body),
    (Pass::new("branch", Coarse, 0.5), branches::fold),
    (Pass::new("return", Coarse, 0.4), branches::return_early),
    (Pass::new("halve", Coarse, 0.5), values::halve),
    (Pass::new("effect", Coarse, 0.7), values::effect),
    (Pass::new("effect-alone", Fine, 0.15).leaving_orphans(), values::alone),
    (Pass::new("zero", Fine, 0.5), values::zero),
    (Pass::new("operand", Fine, 0.45), values::operand),
    (Pass::new("forward", Fine, 0.6), values::forward),
    (Pass::new("merge", Fine, 0.3), values::merge),
    (Pass::new("share-store", Fine, 0.2), values::share_store),
    (Pass::new("optional", Fine, 0.7), values::optional_operands),
    (Pass::new("hint", Fine, 0.8), values::hints),
    (Pass::new("join-blocks", Fine, 0.8), branches::join),
    (Pass::new("inline-call", Fine, 0.7), functions::inline),
    (Pass::new("parameter", Fine, 0.6), functions::parameter),
    (Pass::new("result", Fine, 0.5), functions::result),
    (Pass::new("member", Fine, 0.7), types::member),
    (Pass::new("narrow", Fine, 0.5), types::narrow),
    (Pass::new("simplify-type", Fine, 0.25), types::simplify),
];
