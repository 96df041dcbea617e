//! A result stays valid, unless the user asks for the smallest.

use crate::common::{ASSERTS, Scratch, assert_lacks, with_corpus};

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

#[test]
fn a_compiler_of_also_that_compiles_the_original_compiles_the_result() {
    let scratch = with_compiler("if grep -q 'sin *(' \"$1\"; then kill -SEGV $$; fi");
    scratch.script("mended", "grep -q cos \"$1\" || kill -SEGV $$");
    scratch.script("refuser", "exit 1");
    for flags in ["", "--smallest"] {
        let also = "--also './mended a.hlsl' './refuser a.hlsl'";
        scratch.sh(format!("shaderbug reduce {flags} {also} -- ./cc a.hlsl")).exits(0);
        let result = scratch.read("shaderbug-out/share/repro.hlsl");
        assert!(result.contains("cos") && !result.contains("SV_GroupIndex"), "{result}");
        assert!(scratch.read("shaderbug-out/share/report.md").contains("| Passes |"));
    }
}

#[test]
fn a_result_gains_no_warning_unless_it_is_the_smallest() {
    let scratch = with_compiler(
        "echo \"$1:$(wc -c <$1):1: warning: always [-Wold]\" >&2
         grep -q cos \"$1\" || echo \"$1:1:1: warning: sine alone [-Wnew]\" >&2
         if grep -q 'sin *(' \"$1\"; then kill -SEGV $$; fi",
    );
    for (flags, keeps_cosine) in [("", true), ("--smallest", false)] {
        scratch.sh(format!("shaderbug reduce {flags} -- ./cc a.hlsl")).exits(0);
        let result = scratch.read("shaderbug-out/share/repro.hlsl");
        assert!(result.contains("cos") == keeps_cosine && !result.contains("SV_"), "{result}");
    }
}

#[test]
fn another_failure_is_kept_with_the_command_that_reduces_it() {
    let scratch = Scratch::new();
    scratch.write(
        "my shaders/a.hlsl",
        "RWByteAddressBuffer hoard;\nvoid main(uint lane : SV_GroupIndex) {\n\
         uint old; hoard.InterlockedAdd(0, 1, old); int2x3 ends; ends = lane; }\n",
    );
    let reduce = "shaderbug reduce -j1 'my shaders/a.hlsl' -T cs_6_0 -o 'my out'";
    let first = scratch.sh(reduce).exits(0).says("another failure on the way: Invalid output");
    let others = scratch.json("my out/result.json")["other_failures"].clone();
    let [title, file, command] =
        ["title", "file", "command"].map(|key| others[0][key].as_str().unwrap());
    assert!(title.contains("AtomicIAdd") && scratch.read(file).contains("hoard"), "{others}");
    first.says(command);
    assert_lacks(&scratch.read_all("my out/share"), "hoard InterlockedAdd");
    // This call resumes from a result that has lost the other failure's trigger.
    scratch.sh(reduce).exits(0).says(command);
    scratch.sh(command).exits(0);
    assert!(scratch.read("my out/other-1/share/repro.hlsl").contains("InterlockedAdd"));
}

#[test]
fn live_code_is_preferred_where_dead_code_fails_too() {
    let scratch = with_compiler("if grep -q 'sin *(' \"$1\"; then kill -SEGV $$; fi");
    let live =
        SHADER.replace("float a = lane;", &format!("float a = lane;{}", " a += a * 3;".repeat(40)));
    scratch.write("a.hlsl", format!("float unused() {{ return sin(1); }}\n{live}"));
    scratch.sh("shaderbug reduce --keep-names -- ./cc a.hlsl").exits(0);
    assert_lacks(&scratch.read("shaderbug-out/share/repro.hlsl"), "unused");
}

#[test]
fn a_second_site_that_the_first_runs_do_not_show_loses_no_result() {
    let scratch = with_compiler("");
    let runs = scratch.path("runs").display().to_string();
    scratch.script(
        "cc",
        format!(
            "grep -q 'sin *(' \"$1\" || exit 0
             echo >> {runs}; run=$(wc -l < {runs}); site=first
             [ $run -gt 5 ] && [ $((run % 3)) != 0 ] && site=second
             echo \"cc: a.cpp:1: void f(): Assertion \\`$site' failed.\" >&2; exit 134"
        ),
    );
    scratch.sh("shaderbug reduce -j1 -- ./cc a.hlsl").exits(0);
    assert_lacks(&scratch.read("shaderbug-out/share/repro.hlsl"), "cos");
    assert_eq!(scratch.json("shaderbug-out/result.json")["other_failures"], serde_json::json!([]));
}
