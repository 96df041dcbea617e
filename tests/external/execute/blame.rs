//! Who is at fault: the shader by its own language, the compiler, the driver, or nobody.

use serde_json::json;

use super::{glslang, shader, sides, slangc};
use crate::common::{Ran, Scratch};

const GLSL: &str = "#version 450
#extension GL_EXT_nonuniform_qualifier : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_shuffle : require
layout(local_size_x = 4) in;
layout(binding = 0) buffer B { int b[]; };
layout(binding = 1) uniform sampler2D pictures[4];
layout(binding = 2) buffer F { float f[]; };
void main() { uint i = gl_LocalInvocationIndex;";

/// Checks a GLSL body, in which `X` is `tested` for one side and `reference` for the other.
fn glsl(scratch: &Scratch, body: &str, tested: &str, reference: &str) -> Ran {
    scratch.write("a.comp", format!("{GLSL}\n#if TESTED\n#define X {tested}\n#else\n#define X {reference}\n#endif\n{body} }}"));
    let compile = "glslang -V --target-env vulkan1.2 a.comp -o a.spv";
    scratch.sh(format!(
        "shaderbug check --execute --reference '{compile} -DTESTED=0' -- {compile} -DTESTED=1"
    ))
}

#[test]
fn signed_overflow_goes_by_the_shaders_language() {
    let scratch = Scratch::with_compilers();
    glsl(&scratch, "b[i] = (b[i] & 15 | 64) * 123456789 + X;", "1", "2").exits(1);
    scratch.write(
        "a.hlsl",
        shader("", 1, "results[0] = int(results[1] & 15 | 64) * 123456789 + SIDE;"),
    );
    sides(&scratch, "check").exits(2).says("signed overflow");
}

#[test]
fn a_remainder_of_any_negative_operand_is_undefined() {
    let scratch = Scratch::with_compilers();
    for (x, y, status) in [(20, 6, 1), (-20, 6, 2), (20, -6, 2), (-20, -6, 2)] {
        let body = format!("b[i] = ({x} + (b[i] & 1)) % ({y} + (b[i] & 2)) + X;");
        glsl(&scratch, &body, "1", "2").exits(status);
    }
}

#[test]
fn what_only_the_tested_module_leaves_undefined_is_its_compilers_bug() {
    let scratch = Scratch::with_compilers();
    for (body, tested, reference, cause) in [
        (
            "b[i] = X(-2.0 - float(b[i] & 1));",
            "(x) int(uint(x))",
            "(x) int(x)",
            "no result is defined",
        ),
        (
            "f[i] = textureLod(pictures[X(i)], vec2(0.3), 0).x;",
            "(x) x",
            "(x) nonuniformEXT(x)",
            "without NonUniform",
        ),
        (
            "b[i] = X(int(i) + 20, 3 - i);",
            " subgroupBroadcast",
            " subgroupShuffle",
            "lane whose number varies",
        ),
    ] {
        let body = body.replace("X(", "Y(");
        let define = |text: &str| format!("0\n#define Y{text}");
        let ran = glsl(&scratch, &body, &define(tested), &define(reference)).exits(1).says(cause);
        assert!(!ran.stdout.contains("driver"), "{}", ran.stdout);
        // In the reference, the same is the shader's own fault.
        glsl(&scratch, &body, &define(reference), &define(tested)).exits(2).says(cause);
    }
    glsl(&scratch, "f[i] = textureLod(pictures[b[0] & 3], vec2(0.3), 0).x + X;", "1", "2").exits(1);
}

#[test]
fn a_memory_barrier_before_a_barrier_orders_buffers() {
    let scratch = Scratch::with_compilers();
    let body = |between: &str| format!("b[i] = int(i) + 20; {between} b[4 + i] = b[3 - i] + X;");
    glsl(&scratch, &body("memoryBarrierBuffer(); barrier();"), "1", "2").exits(1);
    for racy in [
        "barrier();",
        "barrier(); memoryBarrierBuffer();",
        "memoryBarrierBuffer(); b[i] += 1; barrier();",
    ] {
        glsl(&scratch, &body(racy), "1", "2").exits(2).says("race");
    }
}

#[test]
fn bit_fields_that_are_set_one_by_one_are_defined() {
    let scratch = Scratch::with_compilers();
    let set = "int word; word = bitfieldInsert(word, X, 0, 12); word = word & ~0xff000 | (b[i] & 0xff) << 12;";
    glsl(&scratch, &format!("{set} b[i] = bitfieldExtract(word, 0, 20) / 3;"), "3", "9").exits(1);
    glsl(&scratch, &format!("{set} b[i] = bitfieldExtract(word, 0, 21) / 3;"), "3", "9")
        .exits(2)
        .says("uninitialised");
}

#[test]
fn relaxed_precision_allows_the_error_of_sixteen_bits() {
    let scratch = Scratch::with_compilers();
    let body = |precision: &str| {
        format!("{precision} float x = fract(f[i]) + 1.3; x = x * x; f[i] = x + X;")
    };
    glsl(&scratch, &body("highp"), "0.001", "0.0").exits(1);
    glsl(&scratch, &body("mediump"), "0.001", "0.0").exits(0).says("agree");
    glsl(&scratch, &body("mediump"), "0.5", "0.0").exits(1);
}

#[test]
fn the_order_of_a_matrix_is_part_of_the_layout() {
    let scratch = Scratch::with_compilers();
    let globals = "cbuffer Frame : register(b1) { ORDER float4x4 turn; }; RWStructuredBuffer<float4> turned : register(u2);";
    scratch.write("a.hlsl", shader(globals, 1, "turned[0] = mul(turn, float4(1, 2, 3, 4));"));
    for reference in [glslang("a.hlsl"), slangc("a.hlsl")] {
        for theirs in ["row_major", "column_major"] {
            for ours in ["row_major", "column_major"] {
                let tested = glslang("a.hlsl");
                let ran = scratch.sh(format!("shaderbug check --execute --reference '{reference} -DORDER={theirs}' -- {tested} -DORDER={ours}"));
                match ours == theirs {
                    true => ran.exits(0),
                    false => ran.exits(2).says("the matrix at byte 0 is row-major in one"),
                };
            }
        }
    }
}

#[test]
fn a_generated_bool_is_zero_or_one() {
    let scratch = Scratch::with_compilers();
    let globals = "struct Light { uint range; bool isOn; bool2 casts; };
        StructuredBuffer<Light> lights : register(t1); cbuffer Frame : register(b2) { bool isNight; uint hour; };";
    let body = "Light light = lights[thread]; results[thread] = light.range + light.isOn + light.casts.y + (isNight ? hour : 1);";
    scratch.write("a.hlsl", shader(globals, 4, body));
    for compile in [glslang("a.hlsl"), slangc("a.hlsl")] {
        let module = compile.rsplit(' ').next().unwrap();
        let json = scratch
            .sh(format!("{compile} >/dev/null && shaderbug run --json --fill 4 {module}"))
            .exits(0)
            .json();
        let column = |at: usize| -> std::collections::BTreeSet<u64> {
            json["before"]["0.t1"]
                .as_array()
                .unwrap()
                .iter()
                .skip(at)
                .step_by(4)
                .map(|value| value.as_u64().unwrap())
                .collect()
        };
        assert_eq!([column(1), column(3)], [[0, 1].into(), [0, 1].into()], "{compile}");
        assert!(
            column(0).len() > 100 && json["before"]["0.b2"][0].as_u64() <= Some(1),
            "{compile}"
        );
    }
    // One compiler copies a `bool`, and the other makes it 0 or 1 on the way.
    let globals = "cbuffer Frame : register(b1) { uint isOn; };";
    for normalising in [3, 5] {
        let body = format!(
            "#if SIDE == {normalising}\nresults[0] = isOn != 0;\n#else\nresults[0] = isOn;\n#endif"
        );
        scratch.write("a.hlsl", shader(globals, 1, &body));
        sides(&scratch, "check").exits(0);
    }
}

#[test]
fn cubes_and_depths_are_sampled_as_the_device_does() {
    let scratch = Scratch::with_compilers();
    let globals = "TextureCube<float4> sky : register(t1); TextureCubeArray<float4> probes : register(t2);
        Texture2D<float> shadow : register(t3); SamplerState nearest : register(s4); SamplerComparisonState less : register(s5);
        StructuredBuffer<float4> points : register(t6); RWStructuredBuffer<float4> colours : register(u7);
        float lit(float4 at, Texture2D<float> map, SamplerComparisonState how) { return map.SampleCmpLevelZero(how, at.xy, frac(at.z)); }";
    let body = "float4 at = points[thread] + float4(0.01, 0.02, 0.03, 0);
        colours[4 * thread] = sky.SampleLevel(nearest, at.xyz, 0);
        colours[4 * thread + 1] = probes.SampleLevel(nearest, at, 0);
        colours[4 * thread + 2] = lit(at, shadow, less);
        colours[4 * thread + 3] = shadow.GatherCmp(less, at.xy, frac(at.z));";
    scratch.write("a.hlsl", shader(globals, 64, body));
    let json = scratch
        .sh(format!("{} && shaderbug run --json slangc.spv", slangc("a.hlsl")))
        .exits(0)
        .json();
    assert_eq!(
        (&json["checked"], &json["disputed"], &json["hazards"]),
        (&json!(true), &json!(0), &json!([]))
    );
}

#[test]
fn a_difference_that_the_interpreter_cannot_check_blames_nobody() {
    let scratch = Scratch::with_compilers();
    scratch.write(
        "a.hlsl",
        "float2 main() : SV_Target { return float2(WaveActiveSum(1u) + SIDE, 1); }",
    );
    let compile = glslang("a.hlsl").replace("comp", "frag");
    let check = |side: u32| {
        scratch.sh(format!(
            "shaderbug check --execute --reference '{compile} -DSIDE=5' -- {compile} -DSIDE={side}"
        ))
    };
    check(3).exits(2).says("cannot be checked (`OpGroupNonUniformIAdd`)");
    check(5).exits(0);
}

#[test]
fn a_wrong_result_is_named_by_a_built_in_that_begins_like_a_type() {
    let scratch = Scratch::with_compilers();
    let body = "f = uintBitsToFloat(uint(X) << 29);";
    scratch.write(
        "a.comp",
        format!(
            "#version 450\nlayout(binding = 0) buffer F {{ float f; }};\nvoid main() {{ {body} }}"
        ),
    );
    let compile = "glslang -V --target-env vulkan1.2 a.comp -o a.spv";
    scratch.sh(format!("shaderbug reduce --max-tries 0 --allow X --allow 29 --execute --reference '{compile} -DX=1' -- {compile} -DX=2")).exits(0);
    assert!(
        scratch
            .read("shaderbug-out/share/report.md")
            .contains("Wrong result with uintBitsToFloat:")
    );
}

#[test]
fn either_threads_rounding_counts_where_both_store_the_same_value() {
    let scratch = Scratch::with_compilers();
    let body = "precise float lost = (0.25 + float(b[i] & 1) + 1e8) - 1e8;
        f[0] = X;";
    let reference = "i == 0 ? lost : 0.0";
    glsl(&scratch, body, "0.25", reference).exits(2).says("no exact enough value");
    glsl(&scratch, body, "256.0", reference).exits(1);
}

#[test]
fn an_undecided_shader_gets_no_other_verdict() {
    let scratch = Scratch::with_compilers();
    for body in ["", "#if !TESTED\n#error\n#endif\n"] {
        let said = glsl(&scratch, body, "1", "2").exits(2).stdout;
        assert!(said.starts_with("undecided: "), "{said}");
    }
}
