//! The patterns, `--reference` and `--test` mean the same to every job, and so does a compiler that
//! the user describes.

use crate::common::history::{BUILD, hash, history};
use crate::common::{INVALID, Scratch, repository};

/// With `-Dw`, the cosine is wrong.
const WAVE: &str =
    "RWBuffer<float> b;\n#ifndef w\n#define cos sin\n#endif\nvoid main() { b[0] = cos(b[1]); }";
const COSINE: &str = "RWBuffer<float> b;\nvoid main() { b[0] = cos(b[1]); }";

#[test]
fn a_reference_counts_in_check_and_triage() {
    let scratch = Scratch::new();
    scratch.write("shaders/wrong one.hlsl", WAVE);
    scratch.write("shaders/right.hlsl", COSINE);
    let compile = "shaderbug compile {} -T cs_6_0 -Fo a.spv";
    let criteria = format!("--output-has Cos --reference '{compile}' -- {compile} -Dw");
    scratch
        .sh(format!("shaderbug check {}", criteria.replace("{}", "\"shaders/wrong one.hlsl\"")))
        .exits(1);
    scratch
        .sh(format!("shaderbug check {}", criteria.replace("{}", "shaders/right.hlsl")))
        .exits(0);
    scratch.sh(format!("shaderbug triage --no-reduce shaders {criteria}")).exits(1);
    let groups = &scratch.json("shaderbug-out/result.json")["groups"];
    assert_eq!(groups[0]["members"], serde_json::json!(["shaders/wrong one.hlsl"]));
}

#[test]
fn a_reference_goes_with_each_commit() {
    let scratch = history("...www");
    // With -DALL, every commit has the cosine, and so it is no bug.
    scratch.write(
        "a.hlsl",
        format!(
            "#ifdef REFERENCE\n#undef w\n#endif\n#if ALL && !defined(w)\n#define w\n#endif\n{WAVE}"
        ),
    );
    let bisect = |more: &str| {
        let compile = format!("{{tree}}/out/cc a.hlsl -T cs_6_0 -Fo a.spv {more}");
        let criteria = format!("--runs 1 --output-has Cos --reference '{compile} -DREFERENCE'");
        scratch.sh(format!("shaderbug bisect {BUILD} --good c0 {criteria} -- {compile}"))
    };
    bisect("").exits(0).says(&format!("{} is the first bad", hash(&scratch, "c3")));
    bisect("-DALL=1").exits(2).says("does not fail");
}

#[test]
fn a_script_counts_in_check_bisect_and_triage() {
    let scratch = history("..ffooo");
    scratch.write("b.hlsl", INVALID);
    scratch.script("own.sh", "shaderbug compile \"$1\" -T cs_6_0 2>&1 | grep -q AtomicIAdd");
    scratch.sh("shaderbug check b.hlsl --test ./own.sh").exits(1).says("A test script accepts");
    scratch.sh("shaderbug check a.hlsl --test ./own.sh").exits(0);
    scratch
        .sh("shaderbug triage --no-reduce a.hlsl b.hlsl --test ./own.sh")
        .exits(1)
        .says("1 failed");
    scratch.script("given.sh", "sh -c \"$SHADERBUG_COMMAND\" 2>&1 | grep -q AtomicIAdd");
    scratch.script("told.sh", "\"$1\" \"$2\" -T cs_6_0 2>&1 | grep -q AtomicIAdd");
    for way in [
        "--test ./given.sh -- {tree}/out/cc a.hlsl -T cs_6_0",
        "--test ./told.sh --test-arg {tree}/out/cc --input a.hlsl",
    ] {
        let ran = scratch.sh(format!("shaderbug bisect {BUILD} --good c0 --runs 1 {way}"));
        ran.exits(0).says(&format!("{} is the first bad", hash(&scratch, "c4")));
    }
}

#[test]
fn a_pattern_picks_among_logs() {
    let scratch = Scratch::new();
    scratch.write("logs/a.log", "a.hlsl:1:1: error: too many registers\n");
    scratch.write("logs/b.log", "LLVM ERROR: cannot select\n");
    scratch
        .sh("shaderbug triage --logs logs --expect 'too many \\w+'")
        .exits(1)
        .says("1 failed")
        .says("too many registers");
}

#[test]
fn a_wrong_call_never_marks_a_commit_as_bad() {
    let scratch = Scratch::new();
    scratch.write("a.hlsl", "");
    for arguments in
        ["--like none.json -- true a.hlsl", "-- true none.hlsl", "-- true @none", "--nonsense"]
    {
        scratch.sh(format!("shaderbug check --git-bisect {arguments}")).exits(128);
    }
}

/// The record is the example in the docs.
#[test]
fn a_users_own_compiler_is_understood_however_its_record_is_saved() {
    let page = std::fs::read_to_string(repository().join("docs/compilers.md")).unwrap();
    let record = page.split("```toml\n").nth(1).unwrap().split("```").next().unwrap();
    let utf_16 = format!("\u{feff}{record}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let windows = format!("\u{feff}{}", record.replace('\n', "\r\n")).into_bytes();
    for saved in [record.into(), windows, utf_16, [b"# Caf\xe9\n", record.as_bytes()].concat()] {
        let scratch = Scratch::new();
        scratch.write("shaderbug.toml", saved);
        scratch.write("game/a.hlsl", "#if __CONSOLE__ && WAVE == 64\nsin\n#else\ncos\n#endif\n");
        scratch.script("game/console-cc-2", "grep -qs sin \"$1\" && echo 'LLVM ERROR: sine'");
        // Only if both macros are known does the expanded text keep the failure.
        scratch.sh("cd game && shaderbug reduce --keep-names --max-tries 0 -- ./console-cc-2 a.hlsl --wave 64").exits(0);
        assert_eq!(scratch.read("game/shaderbug-out/private/best.hlsl").trim(), "sin");
    }
}

#[test]
fn a_bad_record_names_its_cause() {
    let scratch = Scratch::new();
    scratch.write("a.hlsl", "");
    for (record, cause) in [
        ("[[compiler]]\nprograms = ['cc']", "has no `name`"),
        ("[[compiler]]\nname = 'dxc'", "that name is taken"),
        ("[[compiler]]\nname = 'c'\nlike = ['fxc']", "no compiler is called fxc"),
        ("[[compiler]]\nname = 'c'\nprogram = 'cc'", "unknown field `program`"),
        ("[[compiler]]\nname = 'c'\nmacros = [{ define = 'A', when = '(' }]", "unclosed group"),
        ("[compiler", "line 1"),
    ] {
        scratch.write("shaderbug.toml", record);
        scratch.sh("shaderbug check -- true a.hlsl").exits(2).says("shaderbug.toml").says(cause);
    }
}
