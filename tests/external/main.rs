//! Tests against the compilers that `scripts/install-test-compilers` installs.

mod anonymise;
mod bisect;
mod check;
#[path = "../common/mod.rs"]
mod common;
mod llvm;
mod reduce;
mod spirv;
mod triage;
