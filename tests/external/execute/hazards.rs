use super::{WRONG_SIGN, against_slangc, glslang, shader, slangc};
use crate::common::Scratch;

/// Globals, threads, a body, and what must be named.
const UNDEFINED: [(&str, u32, &str, &str); 16] = [
    ("", 1, "uint2 pair; pair.x = 1; results[0] = pair[results[1] & 1] + pair.y;", "uninitialised"),
    (
        "groupshared uint table[8];",
        4,
        "table[thread] = 1; GroupMemoryBarrierWithGroupSync(); results[thread] = table[7 - thread];",
        "uninitialised",
    ),
    (
        "uint pick() { if (results[2] > 100) return 1; }",
        1,
        "results[0] = pick();",
        "missing return",
    ),
    (
        "",
        1,
        "uint table[3] = {1, 2, results[1]}; results[0] = table[results[2] + 3];",
        "out of range",
    ),
    ("", 1, "results[0] = results[results[1] + 1000000];", "out of range"),
    ("", 1, "results[0] = 9 % (results[1] >> 8);", "division by zero"),
    ("", 1, "results[0] = 5 >> (results[1] + 32);", "wide shift"),
    ("", 1, "results[0] = int(results[1] | 0x40000000) * 4 < 0;", "signed overflow"),
    ("", 1, "results[0] = sqrt(-1.0 - results[1]) > 0;", "NaN"),
    ("", 1, "results[0] = uint(-2.0 - results[1]);", "no result is defined"),
    ("", 1, "results[0] = uint(sin(results[1] + 1.0) * 1e8 + 2e8);", "rounded"),
    ("", 8, "results[thread] = results[thread + 1] + 16;", "race"),
    (
        "groupshared uint next[8];",
        8,
        "next[thread] = thread; results[thread] = next[7 - thread];",
        "race",
    ),
    (
        "",
        8,
        "uint old; InterlockedAdd(results[8], 1, old); results[thread] = old;",
        "order of atomic",
    ),
    ("", 8, "if (thread < 4) GroupMemoryBarrierWithGroupSync(); results[thread] = 1;", "barrier"),
    ("", 4, "results[thread] = WaveReadLaneAt(thread, 5);", "inactive lane"),
];

/// Each is close to one above, and defined.
const DEFINED: [(&str, u32, &str); 6] = [
    ("", 1, "uint2 pair; pair.x = 1; uint2 copy = pair; results[0] = copy.x;"),
    (
        "groupshared uint table[8];",
        8,
        "table[thread] = thread; GroupMemoryBarrierWithGroupSync(); results[thread] = table[7 - thread];",
    ),
    ("", 8, "InterlockedAdd(results[8], thread); results[9] = 77; results[thread] = 1;"),
    ("", 1, "results[0] = (results[1] | 0x40000000) * 4 + uint(results[2] * 0.5 + 0.25);"),
    (
        "",
        16,
        "uint sum = 0; for (uint i = 0; i <= thread % 3; i++) sum += WaveActiveSum(i); results[thread] = sum;",
    ),
    ("", 1, "results[0] = uint(sin(results[1] + 1.0) > 2);"),
];

fn hazards(scratch: &Scratch, source: String) -> String {
    scratch.write("a.hlsl", source);
    let ran = scratch
        .sh(format!("{} -Od -g >/dev/null && shaderbug run --json glslang.spv", glslang("a.hlsl")));
    ran.exits(0).json()["hazards"].to_string()
}

#[test]
fn each_kind_of_undefined_behaviour_is_named_with_its_line() {
    let scratch = Scratch::with_compilers();
    for (globals, threads, body, cause) in UNDEFINED {
        let found = hazards(&scratch, shader(globals, threads, body));
        assert!(found.contains(cause) && found.contains(" at a.hlsl:"), "{body}: {found}");
    }
    for (globals, threads, body) in DEFINED {
        assert_eq!(hazards(&scratch, shader(globals, threads, body)), "[]", "{body}");
    }
}

/// The macro gives the two sides different values, as two compilers could.
#[test]
fn a_difference_that_depends_on_one_is_no_miscompile() {
    let scratch = Scratch::with_compilers();
    let (tested, reference) = (glslang("a.hlsl") + " -DSIDE=3", glslang("a.hlsl") + " -DSIDE=5");
    let check = |body: &str| {
        scratch.write("a.hlsl", shader("", 1, body));
        scratch.sh(format!("shaderbug check --execute --reference '{reference}' -- {tested}"))
    };
    check("results[0] = SIDE;").exits(1).says("3 in place of 5");
    // The optimiser makes a constant of each, so only the build without it can tell.
    check("uint unset; results[0] = (results[1] == 77777 ? unset : 1) * 0 + SIDE;").exits(1);
    check("uint unset; results[0] = unset * 0 + SIDE;")
        .exits(2)
        .says("uninitialised value (`unset`) at a.hlsl:5");
    check("uint unset; if (unset) results[1] = 1; results[0] = SIDE;")
        .exits(2)
        .says("uninitialised");
    check("while (results[1] != results[1] + 1) {} results[0] = SIDE;")
        .exits(2)
        .says("endless loop");
    check("results[0] = asuint(results[1] % 4 + 1 + SIDE * 1e-6);").exits(0);
    // One that the wrong value does not depend on is only noted.
    check("uint unset; results[1] = unset; results[0] = SIDE;")
        .exits(1)
        .says("note: the shader reads an uninitialised");
}

#[test]
fn floats_agree_within_the_tolerance() {
    let scratch = Scratch::with_compilers();
    scratch.write("a.hlsl", "RWStructuredBuffer<float> b : register(u0); [numthreads(1, 1, 1)] void main() { b[0] = 100 + SIDE; }");
    let (tested, reference) =
        (glslang("a.hlsl") + " -DSIDE=0.001", glslang("a.hlsl") + " -DSIDE=0");
    let check = |flags: &str| {
        scratch
            .sh(format!("shaderbug check --execute {flags} --reference '{reference}' -- {tested}"))
    };
    check("").exits(0);
    check("--tolerance 1e-6").exits(1).says("100.001 in place of 100.0");
}

#[test]
fn what_compilers_may_read_differently_is_named_and_not_reduced() {
    let scratch = Scratch::with_compilers();
    for (globals, body, cause) in [
        (
            "",
            "uint calls = 0; results[1] = results[2] > 99999 && results[2] < 9 ? calls++ : 1; results[0] = calls;",
            "short-circuit, at a.hlsl:5",
        ),
        (
            "RWStructuredBuffer<uint> more; RWStructuredBuffer<uint> most : register(u9);",
            "more[0] = 77;",
            "differ in a binding",
        ),
        // glslang binds this one at u0 too.
        (
            "RWStructuredBuffer<uint> more;",
            "results[0] = 5; more[0] = 77;",
            "binding: `more` is at 0.u0",
        ),
        (
            "struct Pushed { uint bias; }; [[vk::push_constant]] Pushed pushed;",
            "results[0] = pushed.bias;",
            "is at 0.b0, and in the reference at push",
        ),
        (
            "StructuredBuffer<float3> points : register(t1);",
            "results[0] = points[1].x * 8 + 99; results[5] = 1;",
            "the layout of 0.t1: elements of 16 bytes against 12",
        ),
    ] {
        scratch.write("a.hlsl", shader(globals, 1, body));
        let reference = slangc("a.hlsl") + " -force-glsl-scalar-layout";
        let job = |job: &str| {
            scratch.sh(format!(
                "shaderbug {job} --execute --reference '{reference}' -- {}",
                glslang("a.hlsl")
            ))
        };
        job("check").exits(2).says(cause);
        job("reduce").exits(2).says("no miscompile can be shown").says(cause);
        assert!(!scratch.path("shaderbug-out/share").exists());
    }
}

/// Each bait makes glslang and slangc disagree in fewer tokens than the bug does.
#[test]
fn a_reduction_does_not_drift_to_one() {
    let scratch = Scratch::with_compilers();
    let body = format!(
        "uint calls = 0, count = results[7] % 31, table[2] = {{1, 2}};
         results[2] = results[3] == 77777 ? calls++ : 1;
         results[4] = (1u << count) / (count + 1) + table[count & 1];
         {WRONG_SIGN}"
    );
    scratch.write("a.hlsl", shader("", 1, &body));
    against_slangc(&scratch, "reduce").exits(0);
    let result = scratch.read("shaderbug-out/share/repro.hlsl");
    assert!(
        result.contains("sign(") && !result.contains(['?', '/']) && result.contains("register"),
        "{result}"
    );
    assert!(scratch.json("shaderbug-out/result.json")["caveats"].is_null());
}
