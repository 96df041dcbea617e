//! The ways in which a shader leaves a result open, so that compilers may disagree on it.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Cause {
    Uninitialised,
    MissingReturn,
    OutOfRange,
    DivisionByZero,
    WideShift,
    SignedOverflow,
    NotANumber,
    OutsideDomain,
    Rounding,
    Race,
    AtomicOrder,
    PartialBarrier,
    InactiveLane,
    UnusedChannel,
    Endless,
    /// An operation that the interpreter does not know, which is no fault of the shader.
    NotInterpreted,
}

/// The text completes "the shader ...".
impl fmt::Display for Cause {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Cause::Uninitialised => "reads an uninitialised value",
            Cause::MissingReturn => "reaches the end of a function with a missing return",
            Cause::OutOfRange => "uses an index out of range",
            Cause::DivisionByZero => "has a division by zero",
            Cause::WideShift => "has a wide shift, by its type's width or more",
            Cause::SignedOverflow => "has a signed overflow",
            Cause::NotANumber => "computes with NaN or infinity",
            Cause::OutsideDomain => "converts or passes a value for which no result is defined",
            Cause::Rounding => "depends on how a float is rounded",
            Cause::Race => "has a data race",
            Cause::AtomicOrder => "depends on the order of atomic operations, which is a race",
            Cause::PartialBarrier => "reaches a barrier in only some threads of a group",
            Cause::InactiveLane => "reads from an inactive lane",
            Cause::UnusedChannel => "leaves a channel of an image format unwritten",
            Cause::Endless => "has an endless loop, or one too long to check",
            Cause::NotInterpreted => "uses an operation that cannot be checked",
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
