use serde_json::json;

use super::{WRONG_SIGN, against_slangc, glslang, shader, slangc, with_swiftshader, words};
use crate::common::{Scratch, assert_lacks};

fn buffer(scratch: &Scratch, name: &str) -> Vec<u8> {
    std::fs::read(scratch.path("shaderbug-out/share/buffers").join(name)).unwrap()
}

#[test]
fn the_shader_and_its_inputs_shrink_and_the_result_stands_alone() {
    let scratch = Scratch::with_compilers();
    let source = "StructuredBuffer<uint4> lanternFuel : register(t0);
        RWStructuredBuffer<int> lanternGlow : register(u1);
        [numthreads(8, 2, 1)] void main(uint3 wick : SV_DispatchThreadID) {
            uint place = wick.y * 64 + wick.x;
            uint4 fuel = lanternFuel[place + 3];
            if (place == 0) lanternGlow[5] = (fuel.x & 3) + sign(fuel.z) * 2;
        }";
    scratch.write("a.hlsl", source);
    against_slangc(&scratch, "reduce --groups 4,2,1").exits(0);
    let result = scratch.json("shaderbug-out/result.json");
    assert_eq!(
        (&result["groups"], &result["signature"]["kind"]),
        (&json!([1, 1, 1]), &json!("miscompile"))
    );
    assert!(
        result["tokens_after"].as_u64().unwrap() <= 53,
        "{}",
        scratch.read("shaderbug-out/share/repro.hlsl")
    );
    assert_eq!(buffer(&scratch, "0.u1.bin").len(), 4);
    let shared = scratch.read_all("shaderbug-out/share");
    assert_lacks(&shared, "lantern wick fuel <private>");
    for part in [
        "numthreads(1, 1, 1)",
        "# Wrong result with sign",
        "| Input | Expected | Got |",
        "Rule: BufferExact",
        "%offloader",
    ] {
        assert!(shared.contains(part), "{part} in {shared}");
    }

    let after = |line: &str| {
        let printed = scratch.sh(format!("cd shaderbug-out/share && {line}")).exits(0).stdout;
        printed.lines().find(|line| line.starts_with("0.u1 after")).unwrap().to_owned()
    };
    let right =
        after(&format!("{} && shaderbug run slangc.spv --buffers buffers", slangc("repro.hlsl")));
    assert_ne!(after("sh repro.sh"), right);

    // The same call finds the plainer inputs that the saved result needs.
    against_slangc(&scratch, "reduce --groups 4,2,1").exits(0).says("resuming from");
}

#[test]
fn a_dispatch_that_the_failure_needs_is_made_plain_or_else_blocks_the_share() {
    let scratch = Scratch::with_compilers();
    // Only group 64 is wrong, and a group past the array's end has undefined behaviour.
    let write = |length: &str| {
        let source = format!(
            "RWStructuredBuffer<int> results : register(u0);
            [numthreads(1, 1, 1)] void main(uint3 id : SV_GroupID) {{
                uint words[{length}];
                words[id.x] = results[1];
                if (id.x == 64) results[0] = sign(words[id.x]);
            }}"
        );
        scratch.write("a.hlsl", source);
    };
    write("128");
    against_slangc(&scratch, "anonymise --groups 73").exits(0);
    assert!(scratch.read("shaderbug-out/share/repro.sh").contains("--groups 127,1,1"));
    write("64 + 9");
    against_slangc(&scratch, "anonymise --groups 73 -o needed").exits(2).says("`73`: a number");
}

#[test]
fn the_users_values_are_replaced_or_else_block_the_share() {
    let scratch = Scratch::with_compilers();
    let secret = [[0x9e37_79b9, 0xc2b2_ae35].as_slice(), &[0x7472_6f6d, 0x7261_6c00]].concat();
    scratch.write("in.bin", words(&secret));
    scratch.write("a.hlsl", shader("", 1, WRONG_SIGN));
    against_slangc(&scratch, "reduce --buffer 0.0=in.bin").exits(0);
    let left = buffer(&scratch, "0.u0.bin");
    assert!(
        left.chunks(4).all(|word| !words(&secret).chunks(4).any(|own| own == word)),
        "{left:?}"
    );

    // Without a search, the wrong value needs the very word that the user gave.
    scratch.write("a.hlsl", shader("", 1, "results[0] = results[1] == results[2] * 3 + 1 && results[2] % 1000 > 900 ? sign(results[1]) : 0;"));
    scratch.write("in.bin", words(&[0, 3_000_002_932, 1_000_000_977]));
    let job = "reduce --max-tries 0 --buffer 0.0=in.bin --allow 1000 --allow 900";
    against_slangc(&scratch, job)
        .exits(2)
        .says("`0.u0.bin`: a buffer that still holds values of yours");
    assert!(!scratch.path("shaderbug-out/share").exists());
    against_slangc(&scratch, &format!("{job} --allow 0.u0.bin")).exits(0);
    assert_eq!(buffer(&scratch, "0.u0.bin"), words(&[0, 3_000_002_932, 1_000_000_977]));
}

#[test]
fn a_pixel_shader_comes_with_its_pictures() {
    let scratch = Scratch::with_compilers();
    scratch.write(
        "a.hlsl",
        "Texture2D<float4> frost : register(t0); SamplerState rime : register(s1);
         float4 main(float2 uv : TEXCOORD0, nointerpolation uint flake : TEXCOORD1) : SV_Target {
             float4 colour = frost.Sample(rime, uv);
             return float4(colour.rg, sign(flake), 1);
         }",
    );
    let reference = slangc("a.hlsl").replace("compute", "fragment");
    scratch
        .sh(format!("shaderbug reduce a.hlsl -T ps_6_0 --execute --reference '{reference}'"))
        .exits(0);
    let report = scratch.read("shaderbug-out/share/report.md");
    assert!(
        report.contains("sign(") && report.contains("| target0 |") && !report.contains("Sample"),
        "{report}"
    );
    let pictures = ["expected", "got", "difference"].map(|name| {
        std::fs::read(scratch.path(format!("shaderbug-out/share/{name}.png"))).unwrap()
    });
    assert!(pictures.iter().all(|it| it.starts_with(b"\x89PNG")) && pictures[0] != pictures[1]);
    assert!(scratch.read("shaderbug-out/share/test.test").contains("RenderTarget"));
}

#[test]
fn a_call_that_shows_nothing_says_why() {
    let scratch = Scratch::with_compilers();
    scratch.write("a.hlsl", shader("", 1, "results[0] = results[1] + 1;"));
    against_slangc(&scratch, "reduce").exits(2).says("the two sides agree: 100% of");
    let alone =
        |flags: &str| scratch.sh(format!("shaderbug reduce {flags} -- {}", glslang("a.hlsl")));
    alone("--execute").exits(2).says("give --reference or --reference-device");
    alone("--groups 2").exits(2).says("need --execute");
    alone("--execute --reference 'slangc a.hlsl -target hlsl -stage compute -entry main -o a.txt'")
        .exits(2)
        .says("--reference command writes none");
    alone(
        "--execute --reference 'slangc a.hlsl -target spirv -stage compute -entry absent -o a.spv'",
    )
    .exits(2)
    .says("--reference command does not compile");
}

/// A variable that adds a driver which wraps lavapipe, and has one of the faults of `faulty_driver.c`.
pub fn faulty_driver(scratch: &Scratch, fault: &str) -> String {
    let source = crate::common::repository().join("tests/external/execute/faulty_driver.c");
    let [include, library] = ["include", "lib/libvulkan_lvp.so"]
        .map(|it| crate::common::installed(&format!("vulkan/{it}")));
    scratch
        .sh(format!(
            "cc -shared -fPIC -I{include} -DLAVAPIPE='\"{library}\"' -D{fault} {} -o {fault}.so",
            source.display()
        ))
        .exits(0);
    let manifest = json!({"file_format_version": "1.0.0", "ICD": {"library_path": scratch.path(format!("{fault}.so")), "api_version": "1.3.0"}});
    scratch.write(format!("{fault}.json"), manifest.to_string());
    format!("VK_DRIVER_FILES={}:$VK_DRIVER_FILES", scratch.path(format!("{fault}.json")).display())
}

const COUNTS_BITS: &str =
    "uint lamp = results[1] * 3; if (lamp != 1) results[0] = countbits(lamp); results[2] = lamp;";

#[test]
fn a_driver_that_crashes_or_hangs_is_a_failure_like_any_other() {
    let scratch = Scratch::with_compilers();
    scratch.write("a.hlsl", shader("", 1, COUNTS_BITS));
    let (crashes, command) = (faulty_driver(&scratch, "CRASHES"), glslang("a.hlsl"));
    scratch
        .sh(format!("{crashes} shaderbug reduce --execute --device faulty -- {command}"))
        .exits(0)
        .says("Crash (SIGSEGV)");
    let report = scratch.read("shaderbug-out/share/report.md");
    assert!(
        report.contains("countbits")
            && !report.contains("if (")
            && report.contains("shaderbug run")
            && !report.contains("execution::"),
        "{report}"
    );
    let hangs = faulty_driver(&scratch, "HANGS");
    scratch
        .sh(format!("{command} && {hangs} shaderbug run glslang.spv --device faulty --timeout 1"))
        .exits(1)
        .says("timeout");
}

#[test]
fn one_module_on_two_devices_blames_the_driver() {
    let scratch = Scratch::with_compilers();
    scratch.write("a.hlsl", shader("", 1, COUNTS_BITS));
    let (command, both) = (glslang("a.hlsl"), with_swiftshader());
    scratch.sh(format!("{both} shaderbug check --execute --device lavapipe --reference-device swiftshader -- {command}")).exits(0).says("agree");
    let driver = faulty_driver(&scratch, "MISCOMPILES");
    scratch.sh(format!("{both} {driver} shaderbug reduce --execute --device faulty --reference-device swiftshader -- {command}")).exits(0);
    let report = scratch.read("shaderbug-out/share/report.md");
    assert!(
        report.starts_with("# Wrong result from the driver with countbits")
            && report.contains("those of SwiftShader"),
        "{report}"
    );
}

#[test]
fn an_engines_shifts_are_renumbered_on_both_sides_and_the_buffers_follow() {
    let scratch = Scratch::with_compilers();
    let globals = "StructuredBuffer<uint> source : register(t0);";
    scratch.script("own/slangc", "exec slangc -Dmax=min \"$@\"");
    let command = "slangc a.hlsl -target spirv -O0 -stage compute -entry main \
        -fvk-t-shift 300 all -fvk-u-shift 384 all -o a.spv";
    let reduce = |key: u32| {
        let body = "if (source[0] + source[1] == 4096) results[0] = max(source[0], 1);";
        scratch.write("a.hlsl", shader(globals, 1, body));
        scratch.write("source.bin", super::words(&[key, 4096 - key]));
        scratch.sh(format!(
            "rm -rf shaderbug-out; shaderbug reduce --max-tries 0 --allow unfinished-search --execute \
             --buffer 0.300=source.bin --reference '{command}' -- own/{command}"
        ))
    };
    reduce(2048).exits(0);
    let report = scratch.read("shaderbug-out/share/report.md");
    assert_eq!(report.matches("-fvk-t-shift 256 all -fvk-u-shift 512 all").count(), 2, "{report}");
    assert_eq!(scratch.read("shaderbug-out/share/buffers/0.t256.bin").len(), 8);
    scratch.sh("grep -rE '(shift |[tu])(300|384)' shaderbug-out/share").exits(1);
    // The user's values are still known for the user's in their new slot.
    reduce(1234).exits(2).says("0.t256.bin");
}
