//! What a regression test asks for, on logs of compilers that no package has.

use crate::common::{ASSERTS, INVALID, Scratch};

const SHADER: &str =
    "RWBuffer<float> o : register(u0);\n[numthreads(1, 1, 1)] void main() { o[0] = 1; }\n";
const ASSERTION: &str = "echo \"clang: DXILOpLowering.cpp:9: void lower(): Assertion \\`Handle' failed.\" >&2; kill -ABRT $$";

/// Reduces with a `program` that has `body` for a shader that writes to its buffer.
fn reduce(program: &str, body: &str, flags: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("a.hlsl", SHADER);
    scratch.script(program, format!("grep -qs '\\[0\\] *=' \"$1\" || exit 0\n{body}"));
    scratch.sh(format!("shaderbug reduce --max-tries 2 -- ./{program} a.hlsl {flags}")).exits(0);
    scratch
}

fn test_and_validity(scratch: &Scratch) -> (String, String) {
    let validity = scratch.json("shaderbug-out/result.json")["validity"].as_str().unwrap().into();
    (scratch.read("shaderbug-out/share/test.hlsl"), validity)
}

#[test]
fn an_error_of_the_back_end_does_not_make_the_shader_invalid() {
    for error in ["error: Load of a handle that is not global", "a.hlsl:2:28: error: no such stage"]
    {
        let body =
            format!("case \"$*\" in *-emit-llvm*) exit 0;; esac\necho '{error}' >&2; {ASSERTION}");
        let (test, validity) = test_and_validity(&reduce("clang-dxc", &body, "-T cs_6_0"));
        let header = "// RUN: %clang_dxc %s -T cs_6_0\n// REQUIRES: directx-registered-target\n\n";
        assert!(test.starts_with(header) && validity == "checked", "{validity}: {test}");
    }
}

#[test]
fn an_error_of_the_front_end_does() {
    let body = format!("echo 'a.hlsl:2:28: error: no such type' >&2; {ASSERTION}");
    let (test, validity) = test_and_validity(&reduce("clang-dxc", &body, "-T cs_6_0"));
    assert!(test.starts_with("// RUN: not ") && validity == "original_rejected", "{test}");
}

#[test]
fn an_error_of_a_validator_does_not_make_the_shader_invalid() {
    let log = "error: validation errors\\na.hlsl:2:37: error: Flags must match usage.\\nValidation failed.";
    let body = format!("printf '{log}\\n' >&2; exit 5");
    let (test, validity) = test_and_validity(&reduce("dxc", &body, "-T cs_6_8"));
    let header = "// RUN: %dxc %s -T cs_6_8\n// REQUIRES: dxil-1-8\n\n";
    assert!(test.starts_with(header) && validity == "checked", "{validity}: {test}");
}

#[test]
fn a_test_that_does_not_fail_is_not_written() {
    let body = format!("grep -q RUN: \"$1\" && exit 0\n{ASSERTION}");
    let scratch = reduce("clang-dxc", &body, "-T cs_6_0");
    assert_eq!(scratch.json("shaderbug-out/result.json")["no_test"], "does_not_fail");
    assert!(!scratch.path("shaderbug-out/share/test.hlsl").exists());
}

#[test]
fn a_test_is_not_written_for_programs_that_are_missing() {
    let scratch = Scratch::new();
    for shader in [ASSERTS, INVALID] {
        scratch.write("a.hlsl", shader);
        let call = "PATH=/nowhere $own reduce --max-tries 2 a.hlsl -T cs_6_0";
        scratch.sh(format!("own=$(command -v shaderbug); {call}")).exits(0).says("not on PATH");
        assert!(!scratch.path("shaderbug-out/share/test.hlsl").exists());
    }
}

#[test]
fn a_test_that_fails_on_a_good_compiler_is_not_written() {
    let scratch = Scratch::new();
    scratch.write("a.hlsl", SHADER);
    // Both quote the source, as debug information does, and so the test's own pattern too.
    scratch.script("bad/dxc", "grep -qs '\\[0\\] *=' \"$1\" && echo overflow; cat \"$1\"");
    scratch.script("good/dxc", "cat \"$1\"");
    let call = "--max-tries 2 --output-has overflow --also good/dxc -- bad/dxc a.hlsl -T cs_6_0";
    scratch.sh(format!("shaderbug reduce {call}")).exits(0);
    assert_eq!(scratch.json("shaderbug-out/result.json")["no_test"], "fails_without_bug");
}

#[test]
fn a_test_of_dxcs_output_reads_its_own_disassembly() {
    let scratch = Scratch::new();
    scratch.write("a.hlsl", SHADER);
    let to_output = "case \"$*\" in *-Fo*) exec >out.spv;; esac";
    scratch.script(
        "dxc",
        format!("{to_output}; grep -qs '\\[0\\] *=' \"$1\" && echo OpFMul; echo OpReturn"),
    );
    let call = "--max-tries 2 --output-has OpFMul -- ./dxc a.hlsl -T cs_6_0 -spirv -Fo out.spv";
    scratch.sh(format!("shaderbug reduce --reference 'true a.hlsl' {call}")).exits(0);
    let header = "// RUN: %dxc %s -T cs_6_0 -spirv | FileCheck %s\n// REQUIRES: spirv\n";
    assert!(scratch.read("shaderbug-out/share/test.hlsl").starts_with(header));
}
