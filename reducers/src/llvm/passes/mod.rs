//! The passes over a module, coarse to fine. `mend` deals with what an edit leaves dangling.

mod branches;
mod decorations;
mod functions;
mod globals;
mod types;
mod values;

pub(super) use decorations::debug_information;

use super::module::Module;
use crate::edit::Edit;
use crate::language::Tier::{Coarse, Fine, Polish};
use crate::language::{Hints, Pass};

type Propose = for<'m> fn(&'m Module<'m>, &Hints) -> Vec<Edit>;

pub(super) const ALL: &[(Pass, Propose)] = &[
    (Pass::new("strip", Coarse, 0.8), decorations::strip),
    (Pass::new("focus", Coarse, 0.5), globals::focus),
    (Pass::new("callers", Coarse, 0.3).leaving_orphans(), globals::callers),
    (Pass::new("global", Coarse, 0.7), globals::remove),
    (Pass::new("body", Coarse, 0.4), functions::body),
    (Pass::new("convergence", Coarse, 0.8), decorations::convergence),
    (Pass::new("branch", Coarse, 0.5), branches::fold),
    (Pass::new("return", Coarse, 0.4), branches::return_early),
    (Pass::new("halve", Coarse, 0.5), values::halve),
    (Pass::new("effect", Coarse, 0.65), values::effect),
    (Pass::new("effect-alone", Fine, 0.15).leaving_orphans(), values::alone),
    (Pass::new("listing", Fine, 0.3).leaving_orphans(), globals::listing),
    (Pass::new("zero", Fine, 0.5), values::zero),
    (Pass::new("operand", Fine, 0.45), values::operand),
    (Pass::new("use", Fine, 0.35), values::one_use),
    (Pass::new("to-parameter", Fine, 0.5), functions::add_parameter),
    (Pass::new("to-result", Fine, 0.3), functions::return_value),
    (Pass::new("decoration", Fine, 0.75), decorations::remove),
    (Pass::new("attribute", Fine, 0.6), decorations::inline_group),
    (Pass::new("join-blocks", Fine, 0.8), branches::join),
    (Pass::new("inline-call", Fine, 0.5), functions::inline),
    (Pass::new("parameter", Fine, 0.7), functions::parameter),
    (Pass::new("result", Fine, 0.5), functions::result),
    (Pass::new("initializer", Fine, 0.6), globals::initializer),
    (Pass::new("node", Fine, 0.5), globals::node),
    (Pass::new("member", Fine, 0.6), types::member),
    (Pass::new("simplify-type", Fine, 0.4), types::simplify),
    (Pass::new("intrinsic", Fine, 0.6), globals::intrinsic),
    (Pass::new("tokens", Polish, 0.03).leaving_orphans(), decorations::words),
];
