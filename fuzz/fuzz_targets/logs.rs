#![no_main]

use shaderbug_oracles::signature::{self, Likeness};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let log = shaderbug_oracles::text::decode(bytes);
    for failure in signature::read(&log) {
        assert!(!failure.title().is_empty());
        assert!(failure.same_in_build(&failure));
        assert_ne!(failure.across_builds(&failure), Likeness::Different);
    }
    signature::clean_stack(&log);
    signature::compile_error(&log);
});
