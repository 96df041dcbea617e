//! Vulkan's rules. Every test runs under the validation layer, so a run that ends well has kept them.

use serde_json::json;

use super::reduce::faulty_driver;
use super::with_swiftshader;
use crate::common::{Ran, Scratch, installed, repository};

const RESULTS: &str = "layout(binding = 0) buffer Results { uint results[]; };";

/// Compiles GLSL, in which `+NAME` at a line's start requires the extension `GL_NAME`.
fn compile(scratch: &Scratch, stage: &str, source: &str) {
    let line = |line: &str| match line.trim().strip_prefix('+') {
        Some(name) => format!("#extension GL_{name} : require\n"),
        None => format!("{line}\n"),
    };
    scratch
        .write("a.glsl", format!("#version 460\n{}", String::from_iter(source.lines().map(line))));
    scratch.sh(format!("glslang -V --target-env vulkan1.3 -S {stage} a.glsl -o a.spv")).exits(0);
}

fn run(scratch: &Scratch, stage: &str, source: &str) -> Ran {
    compile(scratch, stage, source);
    scratch.sh("shaderbug run --json a.spv")
}

#[test]
fn the_validation_layer_sees_each_run_and_is_heard() {
    let scratch = Scratch::with_compilers();
    compile(&scratch, "comp", &format!("{RESULTS} void main() {{ results[0] = 1; }}"));
    scratch.sh("VK_KHRONOS_VALIDATION_REPORT_FLAGS=info shaderbug run a.spv").exits(0);
    let messages = scratch.validation_messages();
    assert!(messages.contains("Validation Information"), "{messages}");
}

#[test]
fn the_table_is_the_specifications() {
    let (scratch, registry) = (Scratch::new(), installed("vulkan/share/vulkan/registry/vk.xml"));
    let script = repository().join("scripts/list-vulkan-requirements");
    let table = repository().join("execution/src/vulkan/registry.txt");
    let printed = Ran::of(scratch.command(script).arg(registry)).exits(0).stdout;
    assert!(printed == scratch.read(table), "run scripts/list-vulkan-requirements");
}

#[test]
fn what_a_module_declares_is_enabled() {
    let scratch = Scratch::with_compilers();
    for (extensions, statement) in [
        ("+ARB_shader_clock", "results[0] = 7 + clock2x32ARB().x * 0;"),
        ("+EXT_expect_assume", "results[0] = expectEXT(7u, results[1]);"),
        ("+KHR_shader_subgroup_rotate", "results[0] = subgroupRotate(7u, 0);"),
        ("+ARB_shader_group_vote", "results[0] = anyInvocationARB(true) ? 7 : 0;"),
        (
            "+EXT_shader_atomic_float\nshared float sum;",
            "sum = 3; atomicAdd(sum, 4.0); results[0] = uint(sum);",
        ),
        (
            "+EXT_shared_memory_block\nshared Block { uint word; };",
            "word = 7; barrier(); results[0] = word;",
        ),
    ] {
        let source = format!("{extensions}\n{RESULTS} void main() {{ {statement} }}");
        assert_eq!(run(&scratch, "comp", &source).exits(0).json()["after"]["0.u0"][0], 7);
    }
}

#[test]
fn what_the_device_lacks_is_refused_by_name() {
    let scratch = Scratch::with_compilers();
    let pixel = "layout(location = 0) out vec4 colour; void main() { colour = vec4";
    for (stage, source, lack) in [
        (
            "frag",
            format!("+EXT_fragment_shader_barycentric\n{pixel}(gl_BaryCoordEXT.x); }}"),
            "the capability FragmentBarycentricKHR",
        ),
        (
            "frag",
            format!("+EXT_fragment_invocation_density\n{pixel}(gl_FragSizeEXT.x); }}"),
            "the capability FragmentDensityEXT",
        ),
        (
            "frag",
            format!("+AMD_gcn_shader\n{pixel}(cubeFaceIndexAMD(gl_FragCoord.xyz)); }}"),
            "the extension SPV_AMD_gcn_shader",
        ),
        (
            "comp",
            "+EXT_shader_atomic_float\nlayout(binding = 0) buffer B { double sum; };
            void main() { atomicExchange(sum, 1.0lf); }"
                .into(),
            "the feature shaderBufferFloat64Atomics",
        ),
        (
            "comp",
            format!("{RESULTS} shared vec3 all[3000]; void main() {{ all[results[0]].x = 1; }}"),
            "room for 48000 bytes of shared memory: it takes 32768",
        ),
        (
            "comp",
            format!(
                "{RESULTS} layout(binding = 1) uniform B {{ uvec4 all[5000]; }};
                void main() {{ results[0] = all[1].x; }}"
            ),
            "room for 80000 bytes in 0.b1: it takes 65536",
        ),
        (
            "comp",
            format!(
                "{RESULTS} layout(binding = 1) uniform usampler2D plane;
                void main() {{ results[0] = textureGatherOffset(plane, vec2(0), ivec2(1, -40)).x; }}"
            ),
            "a texel offset of -40",
        ),
        (
            "frag",
            "layout(location = 9) out vec4 colour; void main() { colour = vec4(1); }".into(),
            "room for 10 targets: it takes 8",
        ),
    ] {
        run(&scratch, stage, &source).exits(2).says(&format!("the device lacks {lack}"));
    }
}

#[test]
fn each_device_has_its_own_answer() {
    let scratch = Scratch::with_compilers();
    let source = format!("{RESULTS} void main() {{ results[0] = uint(double(results[1]) / 3); }}");
    run(&scratch, "comp", &source).exits(0);
    scratch
        .sh(format!("{} shaderbug run a.spv --device swiftshader", with_swiftshader()))
        .exits(2)
        .says("the device lacks the capability Float64");
}

#[test]
fn what_a_shader_declares_and_does_not_use_needs_nothing() {
    let source = "layout(location = 0) in vec4 idle; layout(location = 1) flat in dvec2 wide;
        layout(location = 2) flat in float used; layout(location = 2, component = 1) flat in float beside;
        layout(location = 0) out float colour; layout(location = 1) out vec4 unwritten;
        layout(binding = 0) uniform sampler2D plane; layout(push_constant) uniform P { float pushed; };
        void main() { colour = used; }";
    let json = run(&Scratch::with_compilers(), "frag", source).exits(0).json();
    assert_eq!(json["after"]["target0"][0], json["before"]["input2"][0]);
}

#[test]
fn images_that_differ_only_in_format_become_one_type() {
    let source = "layout(binding = 0, rgba8) uniform image2D narrow;
        layout(binding = 1, rgba16f) uniform image2D wide[2]; layout(binding = 2, rgba32f) uniform image2D widest;
        void main() {
            imageStore(narrow, ivec2(0), vec4(1)); imageStore(wide[1], ivec2(0), vec4(2));
            imageStore(widest, ivec2(0), vec4(3));
        }";
    let after = &run(&Scratch::with_compilers(), "comp", source).exits(0).json()["after"];
    assert_eq!(["0.u0", "0.u1.1", "0.u2"].map(|slot| &after[slot][0]), [1.0, 2.0, 3.0]);
}

#[test]
fn what_compilers_write_beyond_vulkans_rules_is_brought_within_them() {
    let scratch = Scratch::with_compilers();
    scratch.write(
        "a.hlsl",
        "RWBuffer<float3> three : register(u0); RWBuffer<int> one : register(u1);
        [numthreads(1, 1, 1)] void main() { three[0] = float3(5, 6, 7); one[0] = one[2] + 1; }",
    );
    // Both write texels with fewer channels than the format, and clang declares what SPIR-V has taken in.
    for compile in [
        super::glslang("a.hlsl"),
        "clang-dxc-21 a.hlsl -T cs_6_5 -spirv -Vd -Fo glslang.spv".into(),
    ] {
        scratch.sh(compile).exits(0);
        let json = scratch.sh("shaderbug run --json glslang.spv").exits(0).json();
        assert_eq!([0, 1, 2].map(|at| &json["after"]["0.u0"][at]), [5.0, 6.0, 7.0]);
        assert_eq!(json["disputed"], 0);
    }
}

#[test]
fn both_sources_of_dual_source_blending_are_results() {
    let source = "layout(location = 0, index = 0) out vec4 colour; layout(location = 0, index = 1) out vec4 weight;
        void main() { colour = vec4(3); weight = vec4(0.5); }";
    let json = run(&Scratch::with_compilers(), "frag", source).exits(0).json();
    assert_eq!(["target0", "target1"].map(|slot| &json["after"][slot][0]), [3.0, 0.5]);
    assert_eq!(json["disputed"], 0);
}

#[test]
fn a_wave_size_that_may_vary_is_pinned_or_refused() {
    let scratch = Scratch::with_compilers();
    let source = format!(
        "+KHR_shader_subgroup_arithmetic\nlayout(local_size_x = 64) in; {RESULTS}
        void main() {{ results[gl_LocalInvocationIndex] = subgroupAdd(1); }}"
    );
    compile(&scratch, "comp", &source);
    let on = |fault| {
        let driver = faulty_driver(&scratch, fault);
        scratch.sh(format!("{driver} shaderbug run --json a.spv --device faulty"))
    };
    assert_eq!(on("VARIES").exits(0).json()["disputed"], 0);
    on("ALWAYS_VARIES").exits(2).says("lacks a fixed wave size in compute shaders");
}

#[test]
fn a_tight_layout_is_refused_by_a_device_without_scalar_layout() {
    let scratch = Scratch::with_compilers();
    let driver = faulty_driver(&scratch, "NO_SCALAR_LAYOUT");
    for (rules, members, is_tight) in [
        ("std430", "vec3 a; layout(row_major) mat2x4 b; mat3 c; dvec3 d; vec3 e[];", false),
        ("scalar", "vec3 a;", false),
        ("scalar", "vec4 a;", true),
        ("scalar", "float a, b, c; vec3 d[];", true),
        ("scalar", "float a, b, c; mat3 d;", true),
    ] {
        let source = format!(
            "+EXT_scalar_block_layout
            layout(binding = 0, {rules}) buffer B {{ uint first; {members} }}; void main() {{ first = 1; }}"
        );
        run(&scratch, "comp", &source).exits(0);
        let ran = scratch.sh(format!("{driver} shaderbug run a.spv --device faulty"));
        match is_tight {
            true => ran.exits(2).says("the device lacks the feature scalarBlockLayout"),
            false => ran.exits(0),
        };
    }
}

#[test]
fn a_portability_driver_is_listed_and_used() {
    let scratch = Scratch::with_compilers();
    let library = installed("vulkan/lib/libvulkan_lvp.so");
    let driver =
        json!({"library_path": library, "api_version": "1.3.0", "is_portability_driver": true});
    scratch
        .write("driver.json", json!({"file_format_version": "1.0.1", "ICD": driver}).to_string());
    compile(&scratch, "comp", &format!("{RESULTS} void main() {{ results[0] = 7; }}"));
    let only = format!("VK_DRIVER_FILES={}", scratch.path("driver.json").display());
    scratch.sh(format!("{only} shaderbug run --list-devices")).exits(0).says("0: llvmpipe");
    scratch.sh(format!("{only} shaderbug run a.spv")).exits(0).says("after:  7");
}
