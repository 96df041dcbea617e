//! Sizes, hangs and permutations with real compilers.

use crate::common::{Scratch, with_corpus};

#[test]
fn an_unoptimised_module_is_larger_and_reduces() {
    let scratch = with_corpus(Scratch::with_compilers());
    let command = "glslang -D -V -S comp -e RelaxCloth corpus/hlsl/cloth.hlsl -o a.spv";
    let flags = format!("--larger 1.2 --reference '{command}' -- {command} -Od");
    scratch.sh(format!("shaderbug reduce -o out {flags}")).exits(0).says("safe to post");
    let report = scratch.read("out/share/report.md");
    assert!(report.contains("# Larger output: more Op") && report.contains("\n| Op"), "{report}");
}

#[test]
fn a_compilers_own_preprocessor_says_which_permutations_are_alike() {
    let scratch = Scratch::with_compilers();
    scratch.script("old/clang-dxc", "exec clang-dxc \"$@\" -HV 2018");
    for (program, condition, values, twins) in [
        ("clang-dxc", "defined(__PLAYSTATION__) && X", "0,1", 1),
        ("clang-dxc", "X > 4", "0,1", 1),
        ("clang-dxc", "defined(__clang_major__) && X", "0,1", 0),
        ("old/clang-dxc", "__HLSL_VERSION < 2021 && X", "0,1", 0),
        ("clang-dxc -Wundef -Werror", "X == 2", "1,", 0),
    ] {
        let guarded = format!("#if {condition}\n#error no\n#endif\n");
        scratch.write("a.hlsl", guarded + "[numthreads(1, 1, 1)] void main() {}\n");
        let command = format!("{program} {{}} -T cs_6_2 -spirv");
        scratch
            .sh(format!("shaderbug triage a.hlsl --permute X={values} -o out -- {command}"))
            .exits(0);
        let result = scratch.json("out/result.json");
        assert_eq!(
            [&result["twins"], &result["counts"]["rejected"]],
            [twins, 1 - twins],
            "{condition}"
        );
    }
}
