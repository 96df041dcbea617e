//! Languages, edits, passes, the search, renaming and its audit. No processes and no files.
//!
//! This crate is an internal part of `shaderbug`: its items are not a stable interface.

pub mod analysis;
pub mod anonymise;
pub mod audit;
mod dominance;
pub mod edit;
pub mod files;
pub mod hlsl;
pub mod language;
pub mod lexicon;
pub mod llvm;
pub mod preprocess;
pub mod search;
pub mod spirv;
pub mod unknown;
