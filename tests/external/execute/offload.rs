//! The tests that are written for llvm/offload-test-suite.

use regex::Regex;

use crate::common::Scratch;

/// The test of a slangc that takes `min` for `max`, if there is one.
fn written(scratch: &Scratch, source: &str, shifts: &str) -> Option<String> {
    scratch.write("a.hlsl", source);
    scratch.script("own/slangc", "exec slangc -Dmax=min \"$@\"");
    let command =
        format!("slangc a.hlsl -target spirv -O0 -stage compute -entry main {shifts} -o a.spv");
    let job = format!(
        "reduce --max-tries 0 --allow unfinished-search --execute --reference '{command}' -- own/{command}"
    );
    scratch.sh(format!("rm -rf shaderbug-out; shaderbug {job}")).exits(0);
    std::fs::read_to_string(scratch.path("shaderbug-out/share/test.test")).ok()
}

#[test]
fn each_resource_has_the_binding_that_the_tests_own_compile_gives_it() {
    let scratch = Scratch::with_compilers();
    let source =
        "StructuredBuffer<int> first : register(t0); Buffer<int4> second : register(t1, space1);
        cbuffer Third : register(b0) { int third; } RWStructuredBuffer<int> results : register(u0);
        [numthreads(1, 1, 1)] void main() { results[0] = max(first[0], second[0].x) + third; }";
    let descriptor =
        Regex::new(r"Name: (\w)\w+\s+Kind(?s:.*?)VulkanBinding:\s+Binding: (\d+)").unwrap();
    let shifted = "-fvk-b-shift 3 all -fvk-t-shift 1 all -fvk-u-shift 2 all";
    for shifts in [&shifted.replace(['1', '2', '3'], "0"), shifted] {
        let test = written(&scratch, source, shifts).unwrap();
        scratch
            .write("test.hlsl", test.split("#--- ").nth(1).unwrap().replacen("source.hlsl", "", 1));
        let line = "slangc test.hlsl -target spirv -O0 -stage compute -entry main -o a.spv && shaderbug run --json a.spv";
        let json = scratch.sh(line).exits(0).json();

        let mut slots = Vec::new();
        for (set, resources) in test.split("- Resources:").skip(1).enumerate() {
            slots.extend(
                descriptor
                    .captures_iter(resources)
                    .map(|found| format!("{set}.{}{}", &found[1], &found[2])),
            );
        }
        slots.sort();
        assert!(
            json["before"].as_object().unwrap().keys().eq(&slots),
            "{}\n{test}",
            json["before"]
        );
        let places = std::collections::BTreeSet::from_iter(
            slots.iter().map(|slot| slot.replace(['b', 't', 'u'], "")),
        );
        assert_eq!((places.len(), test.matches("Register: 0").count()), (4, 3), "{test}");
        assert!(!test.contains("REQUIRES"), "{test}");
    }
}

#[test]
fn a_test_requires_what_not_every_device_has() {
    let scratch = Scratch::with_compilers();
    let of = |ty: &str, more: &str| {
        let source = format!(
            "RWStructuredBuffer<{ty}> all : register(u0); [numthreads(1, 1, 1)]
            void main() {{ all[0] = max(all[0], all[1]){more}; }}"
        );
        written(&scratch, &source, "-fvk-u-shift 0 all")
    };
    assert!(of("double", "").unwrap().contains("# REQUIRES: Double\n"));
    assert!(of("float3", "").unwrap().contains("# REQUIRES: Vulkan\n"));
    let halves = of("half", "").unwrap();
    assert!(
        halves.contains("# REQUIRES: Half\n") && halves.contains("-enable-16bit-types"),
        "{halves}"
    );
    // Each wave size would need other expected values.
    assert_eq!(of("uint", " + WaveGetLaneCount()"), None);
}
