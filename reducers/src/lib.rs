//! Languages, edits, passes, the search, renaming and its audit. No processes and no files.
//!
//! This crate is an internal part of `shaderbug`: its items are not a stable interface.

pub mod anonymise;
pub mod audit;
pub mod edit;
pub mod language;
pub mod preprocess;
