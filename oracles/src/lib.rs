//! Compiler command lines, running them, the embedded pipeline, and failure signatures. No passes.
//!
//! This crate is an internal part of `shaderbug`: its items are not a stable interface.

pub mod command;
pub mod compiler;
pub mod dxc;
pub mod dxil;
#[cfg(feature = "embedded")]
mod embedded;
mod error;
pub mod execute;
pub mod extension;
mod goal;
mod judge;
mod oracle;
pub mod process;
pub mod retry;
mod run;
mod sandbox;
pub mod signature;
mod symbols;
mod sys;
pub mod text;

pub use error::{Error, Result};
pub use goal::{Criteria, Goal};
pub use judge::{Builds, Judge, Tried, Verdict};
pub use oracle::Oracle;
pub use run::{Candidate, Detail, Outcome, Run, RunOptions, Runner, Script, Settings};
pub use run::{IN_RUN, copy_inputs};
pub use sandbox::{Scratch, copy_tree};
pub use sys::return_large_blocks;

/// The passes that the embedded compiler's `-Oconfig` takes, if it is part of this build.
pub fn embedded_passes() -> Vec<&'static str> {
    #[cfg(feature = "embedded")]
    return embedded::pass_names().collect();
    #[cfg(not(feature = "embedded"))]
    Vec::new()
}

/// The versions of glslang and SPIRV-Tools in the embedded compiler, if it is part of this build.
pub fn embedded_versions() -> Vec<&'static str> {
    #[cfg(feature = "embedded")]
    return embedded::VERSIONS.into();
    #[cfg(not(feature = "embedded"))]
    Vec::new()
}

/// Runs the embedded compiler in this process. The inner error is what the compiler has to say.
#[cfg_attr(not(feature = "embedded"), allow(unused_variables))]
pub fn compile(command: &command::Command) -> Result<std::result::Result<(), String>> {
    #[cfg(feature = "embedded")]
    return embedded::compile(command);
    #[cfg(not(feature = "embedded"))]
    Err(Error::NotEmbedded)
}
