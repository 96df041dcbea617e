//! Tests against the compilers that `scripts/install-test-compilers` installs.

mod bisect;
mod branches;
#[path = "../common/mod.rs"]
mod common;
mod costs;
mod docs;
mod execute;
mod handover;
mod languages;
mod llvm;
mod public_words;
mod reduce;
mod rewrites;
mod spirv;
mod triage;
mod vocabulary;
mod workaround;
