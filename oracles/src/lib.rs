//! Compiler command lines, running them, the embedded pipeline, and failure signatures. No passes and no verdicts.
//!
//! This crate is an internal part of `shaderbug`: its items are not a stable interface.

pub mod command;
pub mod compiler;
mod context;
pub mod device;
pub mod dxc;
pub mod dxil;
#[cfg(feature = "embedded")]
mod embedded;
mod error;
pub mod extension;
pub mod files;
pub mod process;
pub mod run;
pub mod signature;
mod symbols;
mod sys;
pub mod text;
mod validator;

pub use context::{STACK_BYTES, Settings, context};
pub use error::{Error, Result};
pub use sys::{Address, return_large_blocks};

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
