//! Tests of the program that need only the embedded compiler, git and a shell.

mod anonymise;
mod bisect;
mod check;
#[path = "../common/mod.rs"]
mod common;
mod docs;
mod faults;
mod inputs;
mod llvm;
mod reduce;
mod spirv;
mod triage;
