//! Two runs that disagree where they must not, and what a later one must share to be the same.

use std::collections::BTreeSet;

use std::time::Duration;

use execution::{Budget, Buffers, Cause, Inputs, Mismatch, Program, Resource, Slot, Trace};

use oracles::command::Command;
use oracles::signature::{Kind, Signature, Wording};

use super::dxil::Translation;
use crate::problem::Basis;

/// A candidate may take so many times as long as the original, and at least as long as this.
pub(super) const SLACK: u32 = 5;
const LEAST_STEPS: u64 = 20_000;
pub(super) const LEAST_TIME: Duration = Duration::from_secs(3);

pub struct WrongResult {
    pub tested: Program,
    pub reference: Program,
    pub inputs: Inputs,
    /// The buffers before the run.
    pub buffers: Buffers,
    /// The writable buffers after the reference's run, and after the tested module's.
    pub expected: Buffers,
    pub got: Buffers,
    /// The wrong values, of which there is at least one. The interpreter gets the expected ones too.
    pub mismatches: Vec<Mismatch>,
    /// The interpreter's traces of the tested module and of the reference.
    pub traces: [Trace; 2],
    /// What the reference does that is undefined, though the mismatches do not depend on it.
    pub hazards: Vec<(Cause, String)>,
    /// What only the tested module does.
    pub own_hazards: Vec<(Cause, String)>,
    /// The names of the tested device and of the reference's.
    pub devices: [String; 2],
    /// Whether the tested module is right, and its device runs it wrongly.
    pub is_drivers: bool,
    /// What speaks against the translator's fault, if the modules are translated DXIL.
    pub translation: Translation,
    pub(super) basis: Basis,
    pub(super) spent: Duration,
}

impl WrongResult {
    /// The reference's resource, or else the tested module's.
    pub fn resource(&self, slot: Slot) -> Option<&Resource> {
        self.reference.resource(slot).or(self.tested.resource(slot))
    }

    /// What the user should know before trusting the wrong result.
    pub fn caveats(&self) -> Vec<String> {
        let real = |hazard: &&(Cause, String)| !hazard.0.is_interpreters();
        let of_source = self.hazards.iter().filter(real);
        let of_source = of_source.map(|(_, what)| {
            format!("the shader {what}; no result that depends on this is compared")
        });
        let own = self.own_hazards.iter().filter(real);
        let own =
            own.map(|(_, what)| format!("the wrong module {what}, which the reference does not"));
        of_source.chain(own).collect()
    }

    /// The caveats, and that a translator took part if one did.
    pub fn notes(&self) -> Vec<String> {
        let translation = self.tested.is_translated().then(|| self.translation.note());
        self.caveats().into_iter().chain(translation).collect()
    }

    /// With `is_placed`, the signature names the inputs and the first wrong value, which tell one wrong result
    /// of an unchanged shader from another.
    pub(super) fn signature(&self, is_placed: bool) -> Signature {
        let mut signature = blaming(self.is_drivers);
        let Mismatch { slot, field, expected, got, .. } = self.mismatches[0];
        let (got, expected) = (field.numeric.spell(got), field.numeric.spell(expected));
        let by = if self.is_drivers { " from the driver" } else { "" };
        let text = format!("{got}{by} in place of {expected}, in {slot} at byte {}", field.offset);
        signature.wording = Wording::new(&signature.message, &text);
        signature.location = is_placed.then(|| place(&self.mismatches[0]));
        signature.fill = is_placed.then(|| self.inputs.number());
        signature
    }
}

fn blaming(is_drivers: bool) -> Signature {
    let culprit = if is_drivers { "driver" } else { "compiler" };
    Signature::new(Kind::Miscompile, &format!("the {culprit} is at fault"))
}

pub(super) fn blames_driver(failure: &Signature) -> bool {
    failure.message == blaming(true).message
}

/// The place of a wrong value, as a signature's location.
pub(super) fn place(mismatch: &Mismatch) -> String {
    format!("{}+{}", mismatch.slot, mismatch.field.offset)
}

/// What a reduction holds each candidate to.
#[derive(Clone)]
pub(super) struct Constraints {
    /// The only hazards that a candidate may have.
    pub causes: BTreeSet<Cause>,
    pub is_drivers: bool,
    /// Whether the interpreter alone sees the difference, so that a try without one needs no device.
    pub shows_without_device: bool,
    /// Other compilers that must side with the reference wherever they can compile it.
    pub witnesses: Vec<Command>,
    pub budget: Budget,
    pub time: Duration,
}

impl Constraints {
    pub fn of(wrong: &WrongResult, witnesses: Vec<Command>) -> Constraints {
        let steps = wrong.traces.iter().map(|trace| trace.most_steps).max().unwrap_or(0);
        let of_a_thread =
            (steps * u64::from(SLACK)).clamp(LEAST_STEPS, Budget::DEFAULT.of_a_thread);
        let in_all =
            (2 * wrong.traces[0].steps.max(wrong.traces[1].steps)).max(Budget::DEFAULT.in_all);
        Constraints {
            causes: wrong
                .hazards
                .iter()
                .chain(&wrong.own_hazards)
                .map(|(cause, _)| *cause)
                .collect(),
            is_drivers: wrong.is_drivers,
            shows_without_device: !wrong.is_drivers && wrong.traces[0].hazards.is_empty(),
            witnesses,
            budget: Budget { of_a_thread, in_all },
            time: wrong.spent * SLACK + LEAST_TIME,
        }
    }
}
