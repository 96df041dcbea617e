//! Tests of the program that need only the embedded compiler, git and a shell.

mod anonymise;
mod bisect;
mod bisections;
mod canaries;
mod causes;
mod check;
#[path = "../common/mod.rs"]
mod common;
mod criteria;
mod docs;
mod faults;
mod identity;
mod inputs;
mod interpreter;
mod layering;
mod library;
mod llvm;
mod never_green;
mod nights;
mod numbers;
mod output;
mod proof;
mod reduce;
mod regression;
mod renaming;
mod reports;
mod sandbox;
mod shards;
mod spirv;
mod structure;
mod triage;
mod validity;
mod watch;
mod workaround;
