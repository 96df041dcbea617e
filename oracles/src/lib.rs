//! Compiler command lines, running them, the embedded pipeline, and failure signatures. No passes.
//!
//! This crate is an internal part of `shaderbug`: its items are not a stable interface.

pub mod command;
#[cfg(feature = "embedded")]
pub mod embedded;
mod error;
mod goal;
mod oracle;
pub mod process;
mod run;
mod sandbox;
pub mod signature;
mod sys;
pub mod text;

pub use error::{Error, Result};
pub use goal::{Goal, Observer, Verdict};
pub use oracle::{Candidate, Oracle, Tried};
pub use run::{Outcome, Run, Settings};
pub use sandbox::Scratch;
