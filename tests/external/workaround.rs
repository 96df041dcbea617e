use crate::common::{Scratch, with_corpus};

#[test]
fn a_call_is_inlined_and_a_second_compiler_proves_it() {
    let scratch = with_corpus(Scratch::with_compilers());
    let command = "clang-dxc-23 corpus/hlsl/strips.hlsl -E EmitStrip -T cs_6_2 -spirv -O3";
    let ran = scratch
        .sh(format!("shaderbug workaround --valid-with glslang --also clang-dxc-22 -- {command}"));
    let trigger = "a function with an output parameter";
    ran.exits(0).says(trigger).says("a call inlined");
    let result = scratch.json("shaderbug-out/result.json");
    assert_eq!(result["patch_details"]["proof"]["kind"], "agreement", "{result:#}");
    assert!(result["tried"].to_string().contains("clang-dxc-22"), "{result:#}");
    assert!(scratch.read("shaderbug-out/share/report.md").contains(trigger));
    scratch.sh(format!("git apply shaderbug-out/private/workaround.patch && {command}")).exits(0);
}

#[test]
fn a_change_that_trades_the_crash_for_invalid_output_is_not_offered() {
    let scratch = Scratch::with_compilers();
    // clang 21 gives each module with a constant buffer a capability that Vulkan forbids.
    let shader = "cbuffer Settings : register(b0) { float gain; };\n\
                  RWStructuredBuffer<float> values : register(u1);\n\
                  [numthreads(1, 1, 1)] void main() { values[0] = pow(gain, 3); }\n";
    scratch.write("a.hlsl", shader);
    let ran = scratch.sh("shaderbug workaround -- clang-dxc-21 a.hlsl -E main -T cs_6_2 -spirv");
    ran.says("No way round").says("Capability Linkage");
    let result = scratch.json("shaderbug-out/result.json");
    assert!(result["patch"].is_null(), "{result:#}");
    // This release cannot switch one pass off.
    assert!(!result["tried"].to_string().contains("one pass"), "{result:#}");
}

#[test]
fn a_wrong_result_is_patched_to_agree_with_the_reference() {
    let scratch = Scratch::with_compilers();
    let shader = "RWStructuredBuffer<float> values : register(u0);\n[numthreads(1, 1, 1)]\nvoid main()\n{\n    \
                  values[0] = lerp(values[1], values[2], 0.25);\n    values[3] = values[4] * 2;\n}\n";
    scratch.write("a.hlsl", shader);
    scratch.script("cc", crate::common::WRONG_LERP);
    let call = "--execute --reference 'shaderbug compile a.hlsl -T cs_6_0 -Fo a.spv' -- ./cc a.hlsl -T cs_6_0 -Fo b.spv";
    scratch
        .sh(format!("shaderbug workaround {call}"))
        .exits(0)
        .says("a.hlsl:5:17:")
        .says("Proof: ");
    scratch
        .sh(format!("git apply shaderbug-out/private/workaround.patch && shaderbug check {call}"))
        .exits(0)
        .says("agree");
}
