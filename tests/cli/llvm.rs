//! DXIL, for which no package has a compiler: a script stands for the failure.

use crate::common::{Scratch, assert_lacks, with_corpus};

const NAMES: &str = "fade fresh stale scorch decal chosen marks";

#[test]
fn dxil_is_anonymised_whole() {
    let scratch = with_corpus(Scratch::new());
    scratch.sh("shaderbug anonymise corpus/ir/decals.ll").exits(0);
    let text = scratch.read("shaderbug-out/share/repro.ll");
    assert_lacks(&text, NAMES);
    for public in
        ["%dx.types.Handle", "@dx.op.createHandle", "!dx.entryPoints", "!\"cs\"", "dxil-ms-dx"]
    {
        assert!(text.contains(public), "no {public} in:\n{text}");
    }
}

#[test]
fn dxil_is_reduced() {
    let scratch = with_corpus(Scratch::new());
    scratch.script(
        "test.sh",
        "grep -q 'phi %dx.types.Handle' \"$1\" && grep -q 'call.*bufferLoad' \"$1\"",
    );
    scratch
        .sh("shaderbug reduce corpus/ir/decals.ll --test ./test.sh --smallest --no-new-ub")
        .exits(0);
    let text = scratch.read("shaderbug-out/share/repro.ll");
    assert_lacks(&text, &format!("{NAMES} bufferStore undef !dx"));
}
