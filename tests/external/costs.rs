//! Sizes, hangs and permutations with real compilers.

use serde_json::json;

use crate::common::{Scratch, with_corpus};

#[test]
fn an_unoptimised_module_is_larger_and_reduces() {
    let scratch = with_corpus(Scratch::with_compilers());
    let command = "slangc corpus/hlsl/histogram.hlsl -entry CountPixels -stage compute -target spirv -o a.spv";
    let flags = format!("--larger 1.2 --reference '{command} -O2' -- {command} -O0");
    scratch.sh(format!("shaderbug reduce -o out {flags}")).exits(0).says("safe to post");
    let report = scratch.read("out/share/report.md");
    assert!(report.contains("# Larger output: more Op") && report.contains("\n| Op"), "{report}");
}

#[test]
fn a_compiler_is_asked_which_macros_it_defines_before_a_permutation_is_spared() {
    let scratch = Scratch::with_compilers();
    for (own, twins, rejected) in [("__PLAYSTATION__", 1, 0), ("__clang_major__", 0, 1)] {
        let guarded = format!("#if defined({own}) && X\n#error no\n#endif\n");
        scratch.write("a.hlsl", guarded + "[numthreads(1, 1, 1)] void main() {}\n");
        scratch
            .sh("shaderbug triage a.hlsl --permute X=0,1 -o out -- clang-dxc {} -T cs_6_2 -spirv")
            .exits(0);
        let counts = &scratch.json("out/result.json")["counts"];
        assert_eq!([&counts["twins"], &counts["rejected"]], [&json!(twins), &json!(rejected)]);
    }
}
