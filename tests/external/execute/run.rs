use serde_json::{Value, json};

use super::{glslang, shader, slangc, with_swiftshader, words};
use crate::common::Scratch;

fn run(scratch: &Scratch, source: &str, compile: &str, flags: &str) -> Value {
    scratch.write("a.hlsl", source);
    let module = compile.rsplit(' ').next().unwrap();
    scratch
        .sh(format!("{compile} >/dev/null && shaderbug run --json {module} {flags}"))
        .exits(0)
        .json()
}

fn number(json: &Value, when: &str, slot: &str, index: usize) -> f64 {
    json[when][slot][index].as_f64().unwrap_or_else(|| panic!("no {when} {slot} {index}"))
}

#[test]
fn every_kind_of_resource_reaches_the_shader() {
    let globals = "
        struct Pair { float weight; int count; };
        StructuredBuffer<Pair> pairs : register(t0);
        ByteAddressBuffer raw : register(t1);
        Buffer<int4> typed : register(t2);
        Texture2D<float4> plane : register(t3);
        Texture3D<uint4> volume : register(t4);
        Buffer<uint4> several[3] : register(t5, space2);
        SamplerState nearest : register(s0);
        cbuffer Settings : register(b0) { float4 unused; uint scale; };
        struct Pushed { uint bias; };
        [[vk::push_constant]] ConstantBuffer<Pushed> pushed;
        RWTexture2D<float4> painted : register(u1);
        RWBuffer<uint4> listed : register(u2);";
    let body = "
        results[0] = pairs[2].count + 100;
        results[1] = raw.Load(12) + 100;
        results[2] = typed[3].y + 100;
        results[3] = volume[uint3(1, 0, 1)].z + 100;
        results[4] = several[2][0].y + 100;
        results[5] = scale + 100;
        results[6] = pushed.bias + 100;
        painted[uint2(2, 1)] = plane.SampleLevel(nearest, float2(3.5, 1.5) / 32, 0).w + 100;
        listed[1] = uint4(100, 101, 0, 0);";
    let scratch = Scratch::with_compilers();
    for compile in [glslang("a.hlsl"), slangc("a.hlsl")] {
        let json = run(&scratch, &shader(globals, 1, body), &compile, "");
        assert_eq!(json["hazards"], json!([]));
        let sources = [
            ("0.t0", 5),
            ("0.t1", 3),
            ("0.t2", 13),
            ("0.t4", 4 * 129 + 2),
            ("2.t5.2", 1),
            ("0.b0", 4),
            ("push", 0),
        ];
        for (index, (slot, at)) in sources.into_iter().enumerate() {
            assert_eq!(
                number(&json, "after", "0.u0", index),
                number(&json, "before", slot, at) + 100.0,
                "{slot}: {compile}"
            );
        }
        assert_eq!(
            number(&json, "after", "0.u1", 4 * 34),
            number(&json, "before", "0.t3", 4 * 35 + 3) + 100.0
        );
        assert_eq!([4, 5].map(|at| number(&json, "after", "0.u2", at)), [100.0, 101.0]);
    }
}

#[test]
fn the_users_buffers_and_groups_are_used() {
    let scratch = Scratch::with_compilers();
    scratch.write("a.hlsl", "RWStructuredBuffer<uint> b : register(u3); [numthreads(2, 1, 1)] void main(uint3 t : SV_DispatchThreadID) { b[t.x] *= 2; }");
    scratch.write("my input.bin", words(&[1, 2, 3, 4, 5]));
    scratch.sh(glslang("a.hlsl")).exits(0);
    let run = |flags: &str| scratch.sh(format!("shaderbug run glslang.spv {flags}"));
    run("--groups 2 --buffer '0.3=my input.bin' -o out").exits(0).says("0.u3 after:  2, 4, 6, 8\n");
    assert_eq!(
        std::fs::read(scratch.path("out/results/0.u3.bin")).unwrap(),
        words(&[2, 4, 6, 8, 5])
    );
    run("--buffers out/results").exits(0).says("0.u3 after:  4, 8\n");
    run("--groups 3 --buffer '0.u3=my input.bin'").exits(0).says("an index out of range");
    run("--buffer '0.4=my input.bin'").exits(2).says("uses no buffer 0.4, only these: 0.u3");
    run("--groups 0,1").exits(2).says("positive");
    run("--groups 100000").exits(2).says("the device lacks room");
    scratch.sh("shaderbug run a.hlsl").exits(2).says("not a SPIR-V binary");
    scratch
        .sh("head -c 202 glslang.spv >cut.spv; shaderbug run cut.spv")
        .exits(2)
        .says("cannot run cut.spv");
}

#[test]
fn a_pixel_shader_gets_interpolated_inputs() {
    let source = "float4 main(float4 at : SV_Position, float2 uv : UV, nointerpolation int id : ID) : SV_Target {
        if (at.y > 16) discard;
        return float4(at.x, uv.y, id, ddx(at.x));
    }";
    let scratch = Scratch::with_compilers();
    let json = run(&scratch, source, "shaderbug compile a.hlsl -T ps_6_0 -Fo a.spv", "-o out");
    let pixel = |x: usize, y: usize| {
        [0, 1, 2, 3].map(|channel| number(&json, "after", "target0", 4 * (32 * y + x) + channel))
    };
    let corners = [1, 5, 9].map(|at| number(&json, "before", "input0", at));
    let [x, uv, id, slope] = pixel(7, 3);
    assert_eq!([x, id, slope], [7.5, number(&json, "before", "input1", 0), 1.0]);
    assert!((uv - (53.0 * corners[0] + 7.5 * corners[1] + 3.5 * corners[2]) / 64.0).abs() < 1e-4);
    assert_eq!(pixel(7, 20), [0.0; 4]);
    assert!(
        std::fs::read(scratch.path("out/results/target0.png")).unwrap().starts_with(b"\x89PNG")
    );
}

#[test]
fn a_device_is_chosen_by_name_and_a_missing_one_is_explained() {
    let scratch = Scratch::with_compilers();
    scratch.write("a.hlsl", shader("", 1, "results[0] = 1;"));
    scratch.sh(glslang("a.hlsl")).exits(0);
    let run = |flags: &str| scratch.sh(format!("{} shaderbug run {flags}", with_swiftshader()));
    let list = run("--list-devices").exits(0).stdout;
    assert_eq!(list.lines().count(), 2, "{list}");
    for (number, name) in list.lines().map(|line| line.trim().split_once(": ").unwrap()) {
        for wanted in [number, &name[..8].to_uppercase()] {
            assert_eq!(
                run(&format!("--json glslang.spv --device {wanted}")).json()["device"],
                name
            );
        }
    }
    run("glslang.spv --device voodoo").exits(2).says(": llvmpipe").says(": SwiftShader");
    for job in ["run glslang.spv".to_owned(), format!("check --execute -- {}", glslang("a.hlsl"))] {
        scratch
            .sh(format!("VK_DRIVER_FILES=none.json shaderbug {job}"))
            .exits(2)
            .says("mesa-vulkan-drivers");
    }
}

#[test]
fn an_invalid_module_is_not_run() {
    let scratch = Scratch::with_compilers();
    scratch.write("a.hlsl", crate::common::INVALID);
    let compile = "shaderbug compile a.hlsl -T cs_6_0 -fcgl -Vd -Fo a.spv";
    scratch.sh(format!("{compile} && shaderbug run a.spv")).exits(1).says("Invalid output");
    scratch.sh(format!("shaderbug check --execute -- {compile}")).exits(1).says("Invalid output");
}

/// Each gives up to four numbers from `u`, `i` and `f`, which are vectors of the three types.
const EXPRESSIONS: &str = "
    u + u.yzwx * 3 - 1; u / (u.wzyx | 1); u % (u.wzyx | 1); i / (i.wzyx & 7 | 1); -(i >> 1); ~u ^ u.yxwz & 9 | 64;
    u << (u.yzwx & 31); i >> (u & 31); countbits(u); reversebits(u); firstbithigh(u); firstbithigh(i); firstbitlow(u);
    min(i, i.yzwx); max(u, u.yzwx); clamp(i, -3, 5); abs(i >> 1); sign(i); uint4(u < u.yzwx); uint4(i >= i.yzwx);
    any(u & 1); all(u & 1); f + f.yzwx * f.zwxy; f / (abs(f.yzwx) + 1); fmod(abs(f), 0.75); floor(f); ceil(f); frac(f);
    trunc(f); round(f + 0.0625); sign(f); saturate(f); step(f, f.yzwx); lerp(f, f.yzwx, 0.25); smoothstep(-1, 1, f); int4(f);
    sin(f); cos(f); tan(f / 4); atan(f); atan2(f, abs(f.yzwx) + 1); tanh(f); exp(f); log(abs(f) + 1); pow(abs(f) + 1, 1.5);
    sqrt(abs(f)); rsqrt(abs(f) + 1); radians(f); dot(f, f.yzwx); length(f); normalize(abs(f) + 1); cross(f.xyz, f.wzy).xyzz;
    reflect(f, f.yzwx); refract(f, f.yzwx, 0.5); faceforward(f, f.yzwx, f.zwxy); f16tof32(u & 0x3fff); f32tof16(floor(f));
    mul(float4x4(f, f.yzwx, f.zwxy, f.wwzz), f); mul(f.xy, float2x4(f, f.wzyx)); determinant(float3x3(f.xyz, f.wzy, f.yyx));
    mul(float2x3(f.xyz, f.wzy), transpose(float2x3(f.yzw, f.xxy)))[1].xyxy; mul(rows, f); mul(columns, f.xyz).xyzz;
    WaveActiveSum(u); WaveActiveMax(i); WaveActiveBitXor(u); WaveActiveBallot(u.x & 1); WaveReadLaneFirst(u);
    WaveActiveCountBits(u.x & 1); WavePrefixCountBits(u.y & 1); WaveActiveAnyTrue(u.x & 1); QuadReadAcrossY(u);
    plane.Load(int3(u.xy & 31, 0)); plane.SampleLevel(nearest, (int2(u.xy & 63) + 0.5) / 32, 0, int2(1, -2));
    plane.GatherGreen(nearest, (int2(u.xy & 31) + 1.0) / 32); layers.Load(int4(u.xy & 15, u.z & 3, 0))";

#[test]
fn the_interpreter_computes_what_the_device_does() {
    let mut body =
        "uint4 u = us[thread]; int4 i = ints[thread]; float4 f = fs[thread];\n".to_owned();
    for (expression, number) in EXPRESSIONS.split(';').zip(0..) {
        let (low, high) = ("(uint4)({}) & 0xffff", "(uint4)({}) >> 16");
        let is_float = ["f", "plane", "layers"].iter().any(|it| expression.contains(it));
        let parts = if is_float { vec!["{}"] } else { vec![low, high] };
        for (part, half) in parts.into_iter().zip(0..) {
            body += &format!(
                "outputs[{} + thread] = {};\n",
                8 * (2 * number + half),
                part.replace("{}", expression)
            );
        }
    }
    let globals = "StructuredBuffer<uint4> us : register(t1); StructuredBuffer<int4> ints : register(t2);
        StructuredBuffer<float4> fs : register(t3); RWStructuredBuffer<float4> outputs : register(u4);
        Texture2D<float4> plane : register(t5); Texture2DArray<float4> layers : register(t6); SamplerState nearest : register(s7);
        cbuffer Matrices : register(b8) { row_major float4x4 rows; column_major float3x3 columns; };";
    let (scratch, source) = (Scratch::with_compilers(), shader(globals, 8, &body));
    scratch.write("outputs.bin", vec![0; 1 << 16]);
    for compile in [glslang("a.hlsl").replace(" -o ", " -Od -o "), slangc("a.hlsl")] {
        for fill in [1, 2, 4] {
            let json = run(
                &scratch,
                &source,
                &compile,
                &format!("--fill {fill} --buffer 0.4=outputs.bin"),
            );
            assert_eq!(
                (&json["checked"], &json["disputed"]),
                (&json!(true), &json!(0)),
                "fill {fill}: {compile}"
            );
            assert!(fill > 1 || json["hazards"] == json!([]), "{}: {compile}", json["hazards"]);
        }
    }
}

#[test]
fn a_compiler_is_not_blamed_for_what_the_validator_does_not_know() {
    let scratch = Scratch::with_compilers();
    let main = "[numthreads(1, 1, 1)] void main() { sums[0] += sums[1] * sums[2]; }";
    scratch.write("a.hlsl", format!("RWStructuredBuffer<float> sums : register(u0);\n{main}\n"));
    let compile = "clang-dxc-23 a.hlsl -T cs_6_6 -spirv -Fo a.spv";
    scratch
        .sh(format!("{compile} && spirv-val a.spv && spirv-dis a.spv"))
        .exits(0)
        .says("OpFmaKHR");
    let reason = "the validator does not know";
    let checked = scratch.sh(format!("shaderbug check --execute -- {compile}")).says(reason);
    assert_ne!(checked.status, 1);
    scratch.sh("shaderbug run a.spv").exits(2).says(reason);
}

#[test]
fn views_of_one_buffer_in_several_widths_see_each_others_writes() {
    let scratch = Scratch::with_compilers();
    let views =
        [("uint", "words"), ("uint16_t", "halves"), ("uint64_t", "longs"), ("uvec4", "rows")].map(
            |(ty, name)| format!("layout(binding = 0) buffer Of_{name} {{ {ty} {name}[]; }};"),
        );
    let source = format!(
        "#version 460\n#extension GL_EXT_shader_explicit_arithmetic_types : require\n{}
        void main() {{
            longs[0] = 0x1122334455667788ul; halves[1] = uint16_t(9); words[2] = 6; words[3] = 7;
            words[4] = words[1]; words[5] = words[0]; words[6] = uint(longs[1] >> 32); words[7] = rows.length();
        }}",
        views.concat()
    );
    scratch.write("a.comp", source);
    scratch.write("in.bin", [0; 32]);
    let line =
        "glslang -V --quiet --target-env vulkan1.2 a.comp -o a.spv && shaderbug run --json a.spv";
    let json = scratch.sh(format!("{line} --buffer 0.0=in.bin")).exits(0).json();
    // The view that the code uses first lists the values.
    let after = json!([
        0x1122_3344_0009_7788_u64,
        7 << 32 | 6_u64,
        0x0009_7788_1122_3344_u64,
        2 << 32 | 7_u64
    ]);
    assert_eq!((&json["after"]["0.u0"], &json["confirmed"]), (&after, &json!(4)));
}
