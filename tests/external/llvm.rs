use crate::common::corpus::reduce_cases;
use crate::common::{Scratch, assert_lacks, clang_dxc, with_corpus};

#[test]
fn the_corpus_on_llc() {
    reduce_cases(&Scratch::with_compilers(), "llc");
}

#[test]
fn bitcode_stays_bitcode() {
    let scratch = with_corpus(Scratch::with_compilers());
    scratch.sh("llvm-as corpus/ir/fog.ll -o fog.bc && shaderbug reduce -- llc -O0 fog.bc").exits(0);
    let text =
        scratch.sh("llvm-dis shaderbug-out/share/repro.bc -o -").exits(0).says("llvm.powi").stdout;
    assert_lacks(&text, "fog thickness altitude");
    scratch.sh("cd shaderbug-out/share && sh repro.sh").says("G_FPOWI");
}

#[test]
fn ir_with_debug_information_is_anonymised_and_stays_valid() {
    let scratch = with_corpus(Scratch::with_compilers());
    let emit = "-T cs_6_2 -spirv -Zi -Xclang -emit-llvm -Fc whole.ll";
    // At -O3, clang's own IR for the embers does not verify.
    for shader in ["embers.hlsl -E StepEmbers -Od", "cloth.hlsl -E RelaxCloth -O3"] {
        scratch
            .sh(format!("clang-dxc corpus/hlsl/{shader} {emit} && shaderbug anonymise whole.ll"))
            .exits(0);
        let names = "embers hearth kelvin obstacle corpus swirl cloth spring luminance";
        assert_lacks(&scratch.read("shaderbug-out/share/repro.ll"), names);
        scratch.sh("opt -passes=verify -disable-output shaderbug-out/share/repro.ll").exits(0);
    }
}

#[test]
fn a_shader_is_followed_to_a_test_that_fails_alike() {
    let scratch = with_corpus(Scratch::with_compilers());
    // Only version 22 has an llc beside it.
    for (version, shader, tool, failure) in [
        (22, "cloth.hlsl -E RelaxCloth", "llc", "G_FPOWI"),
        (23, "strips.hlsl -E EmitStrip", "clang", "SPIRV legalize pointer cast pass"),
    ] {
        let clang = clang_dxc(version);
        scratch
            .sh(format!(
                "shaderbug reduce --to-ir -- {clang} corpus/hlsl/{shader} -T cs_6_2 -spirv"
            ))
            .exits(0);
        let test = scratch.read("shaderbug-out/share/repro.ll");
        let run =
            test.lines().next().unwrap().strip_prefix("; RUN: ").unwrap().replace("%s", "repro.ll");
        assert!(run.starts_with(tool), "{run}");
        let folder = clang.trim_end_matches("clang-dxc");
        scratch.sh(format!("cd shaderbug-out/share && {folder}{run}")).says(failure);
    }
}

#[test]
fn a_failure_is_followed_past_a_verifier_that_clang_does_not_run() {
    let scratch = Scratch::with_compilers();
    let functions = "float gain; float twice() { return 2 * gain; }";
    scratch.write("a.hlsl", format!("{functions} [numthreads(1, 1, 1)] void main() {{}}"));
    scratch.sh("shaderbug reduce --to-ir -- clang-dxc a.hlsl -T cs_6_2 -spirv").exits(0);
    let result = scratch.json("shaderbug-out/result.json");
    assert_eq!(result["ir"]["signature"]["site"], result["signature"]["site"]);
    scratch.sh("opt -passes=verify -disable-output shaderbug-out/share/repro.ll").exits(0);
}

#[test]
fn check_is_a_test_for_llvm_reduce() {
    let scratch = with_corpus(Scratch::with_compilers());
    let test = "--test=$(command -v shaderbug) --test-arg=check --test-arg=--interesting --test-arg=-- --test-arg=llc";
    scratch
        .sh(format!("llvm-reduce corpus/ir/fog.ll --delta-passes=function-bodies,functions {test}"))
        .exits(0);
    let reduced = scratch.read("reduced.ll");
    assert!(reduced.contains("llvm.powi") && !reduced.contains("SpreadFog"), "{reduced}");
}
