//! What a SPIR-V module computes: its resources, inputs for them, a run on a Vulkan device, and an
//! interpreter that tells which results are undefined. No processes, no files, no compilers.
//!
//! This crate is an internal part of `shaderbug`: its items are not a stable interface.

mod compare;
mod coverage;
mod hazard;
mod inputs;
mod interface;
mod interpreter;
mod job;
mod layout;
mod module;
mod numeric;
mod program;
mod search;
mod slot;
mod translated;
mod truth;
mod vertex;
pub mod vulkan;

pub use compare::{Comparison, Mismatch, Tolerance, compare};
pub use coverage::Coverage;
pub use hazard::{Cause, Hazard};
pub use inputs::{Buffers, Fill, Inputs, Setting};
pub use interface::{Kind, Resource, Shape};
pub use interpreter::{Budget, Knowledge, Trace, interpret};
pub use job::Job;
pub use layout::{Field, Layout};
pub use module::{Stage, is_module};
pub use numeric::{Class, Numeric};
pub use program::Program;
pub use search::Search;
pub use slot::{Register, Slot};

/// The width and the height of a plain texture, and of a pixel shader's targets.
pub const SIDE: u32 = 32;

/// Why a module cannot be run. It completes "cannot run it: ...".
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Unsupported(pub String);

type Result<T> = std::result::Result<T, Unsupported>;

fn unsupported<T>(reason: impl Into<String>) -> Result<T> {
    Err(Unsupported(reason.into()))
}
