//! The search for inputs, and what a verdict says that it rests on.

use serde_json::json;

use super::{glslang, shader, sides, slangc};
use crate::common::{Scratch, assert_lacks};

const FRAME: &str = "
    cbuffer Frame : register(b1) { uint2 size; uint mode; uint count; float4x4 toScreen; float far; float sharpness; };
    Texture2D<float4> plane : register(t2); SamplerState nearest : register(s3);
    ByteAddressBuffer raw : register(t4); RWStructuredBuffer<float> sums : register(u5);";

/// In each, no plain fill lets `SIDE` show in a result.
const GUARDED: [&str; 10] = [
    "if (mode == 0xC0FFEE) results[thread] = SIDE;",
    "if (mode * 3 + 7 == 9007 && (count >> 8 & 0xff) == 77) results[thread] = SIDE;",
    "switch (mode) { case 40: results[thread] = 1; break; case 4096: results[thread] = SIDE; break; }",
    "if (plane[uint2(thread, 0)].x != 0 || plane[uint2(9, 9)].y < 700 || size.x != 1920) return; results[thread] = SIDE;",
    "float depth = plane[uint2(thread, 1)].x * far; if (depth > 5000 && depth < 5100) results[thread] = SIDE;",
    "float4 at = mul(toScreen, float4(thread, 2, 3, 1)); if (all(abs(at.xy / at.w - 77) < 1)) results[thread] = SIDE;",
    // The instruction runs on any input, but its result is swallowed.
    "sums[thread] = saturate(1 - abs(plane[uint2(thread, 2)].x - 900)) * (SIDE + far);",
    "sums[thread] = exp(-abs(sharpness - 300)) * (SIDE + plane[uint2(thread, 3)].x);",
    // The result is undefined on any plain fill.
    "results[thread] = raw.Load(4 * (count - 50000)) + SIDE;",
    "float sum = 0; for (uint i = 100000; i != count; i++) sum += SIDE; sums[thread] = sum;",
];

#[test]
fn inputs_are_found_that_pass_guards_and_let_a_result_show() {
    let scratch = Scratch::with_compilers();
    for body in GUARDED {
        scratch.write("a.hlsl", shader(FRAME, 4, body));
        let json = sides(&scratch, "check --json").json();
        assert!(json["signature"]["fill"].as_u64() > Some(8), "{body}: {json}");
    }
}

#[test]
fn the_search_finds_the_same_inputs_again() {
    let scratch = Scratch::with_compilers();
    scratch.write("a.hlsl", shader(FRAME, 4, GUARDED[4]));
    let saved = sides(&scratch, "check --json").exits(1).stdout;
    assert_eq!(sides(&scratch, "check --json").stdout, saved);
    scratch.write("bug.json", saved);
    sides(&scratch, "check --git-bisect --like bug.json").exits(1);
    let right = glslang("a.hlsl") + " -DSIDE=5";
    scratch
        .sh(format!("shaderbug check --git-bisect --like bug.json --execute --reference '{right}' -- {right}"))
        .exits(0);
}

#[test]
fn the_search_leaves_the_users_buffers_alone() {
    let scratch = Scratch::with_compilers();
    scratch.write("a.hlsl", shader(FRAME, 4, &format!("{} results[9] = 1;", GUARDED[0])));
    scratch.write("frame.bin", [0; 16]);
    sides(&scratch, "check --buffer 0.b1=frame.bin").exits(0).says("agree");
}

#[test]
fn a_number_that_the_search_took_from_the_shader_is_not_shared() {
    let scratch = Scratch::with_compilers();
    scratch.write("a.hlsl", shader("", 1, "if (results[1] == 7340033) results[0] = SIDE;"));
    sides(&scratch, "reduce --max-tries 0 --allow 7340033 --allow SIDE")
        .exits(2)
        .says("`0.u0.bin`: a buffer that still holds values of yours");
    sides(&scratch, "reduce -o whole --allow SIDE").exits(0);
    assert_lacks(&scratch.read_all("whole/share"), "7340033");
    let buffer = std::fs::read(scratch.path("whole/share/buffers/0.u0.bin")).unwrap();
    assert!(!buffer.chunks(4).any(|word| word == 7_340_033u32.to_le_bytes()));
}

const PARTLY_DEAD: &str = "results[thread] = thread + 1;
if (thread * thread == 5) {
    results[8] = 1;
    results[9] = 2;
}
results[thread + 4] = 7;";

#[test]
fn a_verdict_says_what_it_rests_on() {
    let scratch = Scratch::with_compilers();
    scratch.write("a.hlsl", shader("", 4, PARTLY_DEAD));
    let ran = sides(&scratch, "check").exits(0).says("never reached: a.hlsl:7-8");
    assert!(ran.stdout.starts_with("agree\ncoverage: "), "{}", ran.stdout);
    let json = sides(&scratch, "check --json").json();
    let number = |key: &str| json["coverage"][key].as_u64().unwrap();
    assert_eq!(json["agree"], true);
    assert_eq!(number("values_compared"), 8 * number("inputs"));
    // Each of the two stores has its access chain.
    assert_eq!(number("instructions") - number("instructions_run"), 4);

    scratch.write("a.hlsl", shader("", 1, "results[0] = SIDE;"));
    sides(&scratch, "check")
        .exits(1)
        .says("100% of 3 instructions ran on 1 input, and 1 value was compared");
}

#[test]
fn nothing_compared_is_undecided_and_no_green_night() {
    let scratch = Scratch::with_compilers();
    let never = shader("", 4, "if (thread * thread == 5) results[0] = SIDE;");
    scratch.write("a.hlsl", &never);
    sides(&scratch, "check")
        .exits(2)
        .says("undecided: the shader compiled, but nothing was compared");
    sides(&scratch, "check --git-bisect").exits(125);
    assert_eq!(sides(&scratch, "check --json").json()["agree"], false);

    scratch.write("shaders/partly.hlsl", shader("", 4, PARTLY_DEAD));
    let night = format!(
        "shaderbug triage shaders --execute --reference '{}' -- {} -DSIDE=1",
        slangc("{}") + " -DSIDE=1",
        glslang("{}")
    );
    scratch.sh(&night).exits(0).says("1 agree (median coverage");
    assert!(scratch.read("shaderbug-out/index.html").contains("partly.hlsl:7-8"));
    scratch.write("shaders/never.hlsl", never);
    scratch.sh(&night).exits(2).says("1 undecided");
    let result = scratch.json("shaderbug-out/result.json");
    assert_eq!(result["undecided"][0]["input"], "shaders/never.hlsl");
    assert_eq!(
        [0, 1].map(|at| &result["coverage"][at]["result"]),
        [&json!("undecided"), &json!("agree")]
    );
}

#[test]
fn one_undefined_value_or_rounding_costs_only_what_depends_on_it() {
    let scratch = Scratch::with_compilers();
    scratch.write(
        "a.hlsl",
        shader("", 1, "uint unset; results[1] = unset * 0 + SIDE; results[0] = 9;"),
    );
    sides(&scratch, "check")
        .exits(0)
        .says("agree")
        .says("which is allowed, since the shader reads an uninit");
    // Each depends on rounding, but by less than `SIDE` changes it.
    for body in [
        "results[0] = f32tof16(sin(far) + 8 + SIDE) << 16 | 5;",
        "sums[0] = f16tof32(f32tof16(sin(far) + 8 + SIDE) << 16 >> 16);",
        "sums[0] = saturate(plane.SampleLevel(nearest, float2(0.25, 0.5), 0).x) + 8 * SIDE;",
    ] {
        scratch.write("a.hlsl", shader(FRAME, 1, body));
        sides(&scratch, "check").exits(1);
    }
    scratch.write(
        "a.hlsl",
        shader(FRAME, 1, "results[0] = asuint(sin(saturate(far)) + 8 + SIDE * 1e-5) ^ 1;"),
    );
    sides(&scratch, "check").exits(0).says("agree");
}

#[test]
fn a_loop_that_only_the_tested_module_never_leaves_is_its_compilers_fault() {
    let scratch = Scratch::with_compilers();
    let body =
        "for (uint i = 0; i != 15; i += SIDE == 5 ? 5 : 4) results[0] += results[i % 3 + 1];";
    scratch.write("a.hlsl", shader("", 1, body));
    sides(&scratch, "check").exits(1).says("endless loop").says("which the reference does not");
    let body = "uint end = results[SIDE == 5 ? 1 : 1 << 24] & 3; for (uint i = 0; i != end - (SIDE == 3); i += 2 - (SIDE == 5)) results[0] += results[i % 3 + 1];";
    scratch.write("a.hlsl", shader("", 1, body));
    sides(&scratch, "check").exits(1).says("which the reference does not");
}

#[test]
fn appended_values_are_compared_in_any_order() {
    let scratch = Scratch::with_compilers();
    let globals =
        "RWStructuredBuffer<uint> list : register(u1); RWBuffer<float4> texels : register(u2);";
    let append = |store: &str| {
        let body = format!(
            "uint at; InterlockedAnd(results[0], 63); InterlockedAdd(results[0], 1, at); {store}"
        );
        scratch.write("a.hlsl", shader(globals, 8, &body));
        sides(&scratch, "check")
    };
    append("list[at] = 1000 * thread + 100 * SIDE;").exits(1).says("in 0.u1");
    append("texels[at] = 1000 * thread + 100 * SIDE;").exits(1).says("in 0.u2");
    append("list[at] = 1000 * ((thread + SIDE) % 8);").exits(0).says("agree");
}
