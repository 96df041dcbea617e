use crate::common::{Scratch, clang_dxc, with_corpus};

fn culprit(scratch: &Scratch, arguments: &str) -> String {
    let ran = scratch.sh(format!("shaderbug bisect --runs 2 {arguments}")).exits(0);
    scratch.json("shaderbug-out/result.json")["culprit"]
        .as_str()
        .unwrap_or_else(|| panic!("{ran:?}"))
        .to_owned()
}

#[test]
fn finds_the_release_that_brought_a_crash_or_its_fix() {
    let scratch = with_corpus(Scratch::with_compilers());
    let releases = [21, 22].map(clang_dxc);
    let command = "clang-dxc corpus/hlsl/strips.hlsl -E EmitStrip -T cs_6_2 -spirv";
    assert_eq!(
        culprit(&scratch, &format!("--compilers {} -- {command}", releases.join(" "))),
        releases[1]
    );
    let backwards = format!("--compilers {} {} -- {command}", releases[1], releases[0]);
    assert_eq!(culprit(&scratch, &backwards), releases[0]);
    assert_eq!(scratch.json("shaderbug-out/result.json")["seeking"], "fix");
}

#[test]
fn a_release_that_fails_in_another_way_is_not_blamed() {
    let scratch = with_corpus(Scratch::with_compilers());
    let command = "clang-dxc corpus/hlsl/cloth.hlsl -E RelaxCloth -T cs_6_2 -spirv";
    let ran = scratch.sh(format!(
        "shaderbug bisect --runs 2 --compilers clang-dxc-22 clang-dxc-23 -- {command}"
    ));
    ran.exits(0).says("another failure: Fatal error");
    assert!(scratch.json("shaderbug-out/result.json")["culprit"].is_null());
}

#[test]
fn finds_the_llvm_pass_that_makes_a_call() {
    let scratch = with_corpus(Scratch::with_compilers());
    let command =
        "clang-dxc corpus/hlsl/cloth.hlsl -E RelaxCloth -T cs_6_2 -spirv -Xclang -emit-llvm";
    assert_eq!(
        culprit(&scratch, &format!("--passes --output-has llvm.powi -- {command}")),
        "instcombine"
    );
}

#[test]
fn finds_a_pass_among_those_that_a_flag_of_spirv_opt_stands_for() {
    let scratch = with_corpus(Scratch::with_compilers());
    scratch.sh("glslang -V corpus/glsl/ripple.comp -o ripple.spv").exits(0);
    let found = culprit(
        &scratch,
        "--passes --output-lacks OpFunctionCall -- spirv-opt -O ripple.spv -o a.spv",
    );
    assert_eq!(found, "--inline-entry-points-exhaustive");
    assert!(scratch.read("shaderbug-out/output.diff").contains("OpFunctionCall"));
}
