//! The ways in which a shader leaves a result open, so that compilers may disagree on it.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Cause {
    Uninitialised,
    UninitialisedShared,
    MissingReturn,
    OutOfRange,
    DivisionByZero,
    WideShift,
    SignedOverflow,
    NotANumber,
    OutsideDomain,
    Rounding,
    RelaxedRange,
    Race,
    AtomicOrder,
    PartialBarrier,
    InactiveLane,
    VaryingDescriptor,
    VaryingLane,
    UnusedChannel,
    Endless,
    UndefinedLoop,
    /// An operation that the interpreter does not know, which is no fault of the shader.
    NotInterpreted,
    /// The interpreter's budget for the whole run is used up.
    OverBudget,
}

impl Cause {
    /// Whether the cause is a limit of the interpreter, and no fault of the shader.
    pub fn is_interpreters(self) -> bool {
        matches!(self, Cause::NotInterpreted | Cause::OverBudget)
    }
}

/// The text completes "the shader ...".
impl fmt::Display for Cause {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Cause::Uninitialised => "reads an uninitialised value",
            Cause::UninitialisedShared => "reads uninitialised shared memory",
            Cause::MissingReturn => "reaches the end of a function with a missing return",
            Cause::OutOfRange => "uses an index out of range",
            Cause::DivisionByZero => "has a division by zero",
            Cause::WideShift => "has a wide shift, by its type's width or more",
            Cause::SignedOverflow => "has a signed overflow",
            Cause::NotANumber => "computes with NaN or infinity",
            Cause::OutsideDomain => "converts or passes a value for which no result is defined",
            Cause::Rounding => "depends on how a float is rounded",
            Cause::RelaxedRange => "needs more than 16 bits of a value of relaxed precision",
            Cause::Race => "has a data race",
            Cause::AtomicOrder => "depends on the order of atomic operations, which is a race",
            Cause::PartialBarrier => "reaches a barrier in only some threads of a group",
            Cause::InactiveLane => "reads from an inactive lane",
            Cause::VaryingDescriptor => "picks a descriptor by a varying index without NonUniform",
            Cause::VaryingLane => "broadcasts from a lane whose number varies",
            Cause::UnusedChannel => "leaves a channel of an image format unwritten",
            Cause::Endless => "has an endless loop, or one too long to check",
            Cause::UndefinedLoop => "has a loop whose end depends on an undefined value",
            Cause::NotInterpreted => "uses an operation that cannot be checked",
            Cause::OverBudget => "runs too many instructions to be checked",
        })
    }
}

/// A cause, at an instruction of one module.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hazard {
    pub cause: Cause,
    /// The instruction's index.
    pub(crate) at: u32,
}
