#![no_main]

#[allow(dead_code, reason = "each target takes one language")]
#[path = "../../reducers/tests/languages/invariants.rs"]
mod invariants;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| invariants::of_llvm(bytes));
