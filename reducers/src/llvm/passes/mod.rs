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
    (Pass::new("focus", Coarse, 0.51), globals::focus),
    (Pass::new("callers", Coarse, 0.29).leaving_orphans(), globals::callers),
    (Pass::new("global", Coarse, 0.69), globals::remove),
    (Pass::new("body", Coarse, 0.4), functions::body),
    (Pass::new("convergence", Coarse, 0.8), decorations::convergence),
    (Pass::new("branch", Coarse, 0.51), branches::fold),
    (Pass::new("return", Coarse, 0.4), branches::return_early),
    (Pass::new("halve", Coarse, 0.5), values::halve),
    (Pass::new("effect", Coarse, 0.63), values::effect),
    (Pass::new("effect-alone", Fine, 0.19).leaving_orphans(), values::alone),
    (Pass::new("listing", Fine, 0.3).leaving_orphans(), globals::listing),
    (Pass::new("zero", Fine, 0.5), values::zero),
    (Pass::new("operand", Fine, 0.47), values::operand),
    (Pass::new("use", Fine, 0.33), values::one_use),
    (Pass::new("byte-offset", Fine, 0.2), values::byte_offset),
    (Pass::new("to-parameter", Fine, 0.52), functions::add_parameter),
    (Pass::new("to-result", Fine, 0.32), functions::return_value),
    (Pass::new("decoration", Fine, 0.77), decorations::remove),
    (Pass::new("attribute", Fine, 0.6), decorations::inline_group),
    (Pass::new("join-blocks", Fine, 0.79), branches::join),
    (Pass::new("inline-call", Fine, 0.5), functions::inline),
    (Pass::new("parameter", Fine, 0.71), functions::parameter),
    (Pass::new("result", Fine, 0.49), functions::result),
    (Pass::new("initializer", Fine, 0.6), globals::initializer),
    (Pass::new("node", Fine, 0.5), globals::node),
    (Pass::new("member", Fine, 0.6), types::member),
    (Pass::new("simplify-type", Fine, 0.43), types::simplify),
    (Pass::new("intrinsic", Fine, 0.6), globals::intrinsic),
    (Pass::new("tokens", Polish, 0.03).leaving_orphans(), decorations::words),
];
