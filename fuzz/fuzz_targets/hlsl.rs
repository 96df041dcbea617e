#![no_main]

#[allow(dead_code, reason = "each target takes one language")]
#[path = "../../reducers/tests/languages/invariants.rs"]
mod invariants;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    invariants::of_hlsl(bytes);
    invariants::of_glsl(bytes);
    invariants::of_slang(bytes);
    invariants::of_unknown(bytes);
});
