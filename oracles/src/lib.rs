//! Compiler command lines, running them, the embedded pipeline, and failure signatures. No passes.
//!
//! This crate is an internal part of `shaderbug`: its items are not a stable interface.

pub mod signature;
pub mod text;
