//! A result stays valid, unless the user asks for the smallest.

use crate::common::{ASSERTS, Scratch, with_corpus};

const SHADER: &str = "RWBuffer<float> sink;\n\
    [numthreads(4, 1, 1)] void main(uint lane : SV_GroupIndex) { float a = lane; sink[0] = sin(a) + cos(a); }\n";

/// A compiler `cc` that runs `body` on the shader.
fn with_compiler(body: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("a.hlsl", SHADER);
    scratch.script("cc", body);
    scratch
}

#[test]
fn a_second_compiler_is_asked_only_about_what_reproduces() {
    let scratch = with_compiler("if grep -q 'sin *(' \"$1\"; then kill -SEGV $$; fi");
    let log = scratch.path("asked").display().to_string();
    scratch.script("strict", format!("grep -c 'sin *(' \"$1\" >> {log}; grep -q cos \"$1\""));
    scratch.sh("shaderbug reduce --valid-with './strict a.hlsl' -- ./cc a.hlsl").exits(0);
    assert!(scratch.read("shaderbug-out/share/repro.hlsl").contains("cos("));
    let asked = scratch.read("asked");
    assert!(asked.lines().count() > 2 && asked.lines().all(|count| count != "0"), "{asked}");
    assert!(scratch.read("shaderbug-out/share/report.md").contains("accepts it"));
    assert_eq!(scratch.json("shaderbug-out/result.json")["validity"], "accepted");
}

#[test]
fn a_second_compiler_that_cannot_serve_is_named() {
    let scratch = with_compiler("kill -SEGV $$");
    scratch.script("strict", "echo 'a.hlsl:1: error: not today'; exit 1");
    for (flags, cause) in [
        ("--valid-with ./strict", "does not accept the original"),
        ("--valid-with ./strict", "not today"),
        ("--valid-with no-such-compiler", "no such compiler or program: no-such-compiler"),
        ("--valid-with './strict -O3'", "names no input file"),
        ("--valid-with slangc", "give its whole command"),
        ("--also no-such-compiler", "cannot use --also"),
        ("--valid-with ./strict --smallest", "cannot be used with"),
    ] {
        scratch.sh(format!("shaderbug reduce {flags} -- ./cc a.hlsl")).exits(2).says(cause);
    }
}

#[test]
fn a_failure_that_an_empty_file_shows_leaves_the_entry_point() {
    let scratch = with_compiler("kill -SEGV $$");
    scratch.sh("shaderbug reduce -- ./cc a.hlsl").exits(0);
    assert_eq!(
        scratch.read("shaderbug-out/share/repro.hlsl"),
        "[numthreads(4, 1, 1)]\nvoid main() {}\n"
    );
    scratch.sh("shaderbug reduce --smallest -- ./cc a.hlsl").exits(2).says("on an empty file too");
}

#[test]
fn a_dxc_on_path_is_suggested() {
    let scratch = Scratch::new();
    scratch.write("a.hlsl", ASSERTS);
    scratch.script("bin/dxc", "exit 0");
    let reduce = |flags| {
        scratch
            .sh(format!("PATH=$PWD/bin:$PATH shaderbug reduce a.hlsl -T cs_6_0 {flags}"))
            .exits(0)
            .stdout
    };
    assert!(reduce("").contains("--valid-with dxc"));
    assert!(!reduce("--valid-with dxc").contains("--valid-with"));
}

#[test]
fn the_embedded_compiler_is_reported_as_its_libraries() {
    let scratch = with_corpus(Scratch::new());
    scratch.sh("shaderbug reduce corpus/hlsl/embers.hlsl -T cs_6_0 -E StepEmbers").exits(0);
    let report = scratch.read("shaderbug-out/share/report.md");
    for part in [
        "# glslang: Assertion in",
        " at Intermediate.cpp:",
        "\nglslang 16.6.0",
        "```sh\nglslang -D -V -S comp",
    ] {
        assert!(report.contains(part), "no {part} in:\n{report}");
    }
    assert!(!report.contains("shaderbug compile") && !report.contains("<private>"), "{report}");
}
