//! Hangs, and compiles that are slow, hungry, large or unsteady.

use crate::common::history::of_builds;
use crate::common::{Scratch, assert_lacks, build_costly, shader_with};

const COMMAND: &str = "-- new/cc a.hlsl -T ps_6_0 -Fo a.ll";
const REFERENCE: &str = "--reference 'old/cc a.hlsl -T ps_6_0 -Fo a.ll'";

/// A folder with a sound compiler, one with `bugs`, and a shader that calls `built_ins`.
fn with(bugs: &str, built_ins: &str) -> Scratch {
    let scratch = Scratch::new();
    build_costly(&scratch, "old/cc", "");
    build_costly(&scratch, "new/cc", bugs);
    scratch.write("a.hlsl", shader_with(built_ins));
    scratch
}

#[test]
fn each_kind_is_reduced_and_reported_with_its_figures() {
    for (flags, built_in, kind, words) in [
        ("--slower 5", "sin", "slower", ["s of processor time", "hoist_calls"]),
        ("--hungrier 3", "exp", "hungrier", ["MB at its peak", "clone_blocks"]),
        ("--larger 2", "pow", "larger", ["| fmul | 40 | 0 |", "# Larger output: more fmul"]),
        ("--unsteady", "log", "unsteady", ["# Unsteady output", "differ from byte"]),
    ] {
        let scratch = with(built_in, &format!("cos {built_in} abs"));
        let allowed = "--allow cc --allow hoist_calls --allow clone_blocks";
        scratch
            .sh(format!("shaderbug reduce -o out {flags} {allowed} {REFERENCE} {COMMAND}"))
            .exits(0);
        let (result, code) =
            (scratch.json("out/result.json"), scratch.read("out/share/repro.hlsl"));
        assert_eq!(result["signature"]["kind"], kind);
        assert!(kind == "larger" || result["resident"] == false);
        assert!(code.contains(built_in), "{code}");
        assert_lacks(&code, "cos abs");
        let report = scratch.read("out/share/report.md");
        assert!(words.iter().all(|word| report.contains(word)), "{report}");
        assert_lacks(&report, "<private> glow");
    }
}

#[test]
fn a_compile_within_its_limits_passes_with_its_figures() {
    let scratch = with("any dot pow", "any dot pow");
    let all = "--slower 1.1 --hungrier 1.1 --larger 20 --unsteady";
    // Neither sleep, nor the noise of a short run, nor the path of its folder in the output counts.
    let check =
        scratch.sh(format!("shaderbug check --json {all} {REFERENCE} {COMMAND}")).exits(0).json();
    assert_eq!(check["verdict"], "compiled");
    assert_eq!(check["costs"]["tested"]["instructions"], 46);
    assert_eq!(check["costs"]["reference"]["instructions"], 6);
}

#[test]
fn what_cannot_be_compared_does_not_pass() {
    let scratch = with("", "min");
    build_costly(&scratch, "old/cc", "min");
    scratch
        .sh(format!("shaderbug check --slower 2 {REFERENCE} {COMMAND}"))
        .exits(2)
        .says("undeclared");
    scratch.sh(format!("shaderbug check --slower 2 {COMMAND}")).exits(2).says("need a --reference");
    scratch
        .sh(format!("shaderbug check --larger 1 {REFERENCE} {COMMAND}"))
        .exits(2)
        .says("greater than 1");
    scratch.script("mute", "true");
    scratch.sh("shaderbug check --unsteady -- ./mute a.hlsl").exits(2).says("no output to compare");
    scratch
        .sh("shaderbug check --larger 2 --reference './mute a.hlsl' -- ./mute a.hlsl")
        .exits(2)
        .says("can be counted");
}

#[test]
fn a_reference_that_is_unsteady_too_clears_the_compiler() {
    let scratch = with("log", "log");
    scratch.sh(format!("shaderbug check --unsteady {COMMAND}")).exits(1).says("Unsteady output");
    build_costly(&scratch, "old/cc", "log");
    scratch.sh(format!("shaderbug check --unsteady {REFERENCE} {COMMAND}")).exits(0);
}

#[test]
fn hangs_are_grouped_by_the_function_that_spins() {
    let scratch = with("ddx ddy", "ddx");
    scratch.write("b.hlsl", shader_with("ddy"));
    scratch.write("c.hlsl", shader_with("cos ddx"));
    let night = "shaderbug triage a.hlsl b.hlsl c.hlsl --timeout 0.6 --no-reduce -o out";
    scratch.sh(format!("{night} -- new/cc {{}} -Fo a.ll")).exits(1).says("2 new");
    let groups = &scratch.json("out/result.json")["groups"];
    assert_eq!(
        [&groups[0]["title"], &groups[1]["title"]],
        ["Hang in unroll_loops", "Hang in sink_loads"]
    );
    assert_eq!(groups[0]["members"], serde_json::json!(["a.hlsl", "c.hlsl"]));
}

#[test]
fn a_hang_keeps_its_place_and_its_report_has_the_limit() {
    let scratch = with("ddx ddy", "ddy cos ddx abs");
    scratch
        .sh(format!("shaderbug reduce -o out --keep-names --timeout 0.6 {COMMAND}"))
        .exits(0)
        .says("Hang in unroll_loops");
    let code = scratch.read("out/share/repro.hlsl");
    assert!(code.contains("ddx") && !code.contains("ddy"), "{code}");
    assert!(scratch.read("out/share/report.md").contains("It had not ended after 0.6 s."));
}

#[test]
fn a_result_hangs_for_the_whole_limit_even_if_a_smaller_one_is_only_slow() {
    let scratch = with("lit", "");
    scratch.write("a.hlsl", "void main() { lit(0, 0, 0); lit(0, 0, 0); lit(0, 0, 0); }");
    scratch
        .sh(format!("shaderbug reduce -o out --keep-names --timeout 0.7 {COMMAND}"))
        .exits(0)
        .says("tries now wait longer");
    assert_eq!(scratch.read("out/share/repro.hlsl").matches("lit").count(), 2);
}

#[test]
fn a_bisection_compares_with_its_good_end() {
    let scratch = with("sin", "sin pow");
    build_costly(&scratch, "newer/cc", "sin pow");
    let releases = "shaderbug bisect --runs 2 --compilers old new newer -o out";
    scratch.sh(format!("{releases} --slower 4 {COMMAND}")).exits(0).says("new is the first bad");
    scratch.sh(format!("{releases} --larger 4 {COMMAND}")).exits(0).says("newer is the first bad");

    let build = of_builds(&scratch, &["old", "old", "old", "new", "new", "newer"]);
    let commits = format!("shaderbug bisect --runs 2 {build} --slower 4");
    scratch.sh(format!("{commits} -- {{tree}}/cc a.hlsl -Fo a.ll")).exits(2).says("a good end");
    scratch
        .sh(format!("{commits} --good c0 -- {{tree}}/cc a.hlsl -Fo a.ll"))
        .exits(0)
        .says("Step 3");
    let result = scratch.json("shaderbug-out/result.json");
    assert_eq!(result["culprit"], scratch.sh("git -C repo rev-parse c3").stdout.trim());
    assert_eq!(result["confirmed"], true);
}

#[test]
fn the_place_that_makes_an_output_large_is_found() {
    let scratch = with("pow", "cos pow abs");
    scratch.sh(format!("shaderbug workaround -o out --larger 2 {REFERENCE} {COMMAND}"));
    let places = &scratch.json("out/result.json")["places"];
    assert_eq!(Vec::from_iter(places.as_array().unwrap().iter().map(|place| &place["line"])), [4]);
}

#[test]
fn a_crash_is_fixed_by_a_compile_that_is_only_large() {
    let scratch = with("tan", "tan pow");
    let reference = REFERENCE.replace("a.hlsl", "{}");
    let night = format!(
        "shaderbug triage a.hlsl --db h --no-reduce --larger 2 {reference} -- new/cc {{}} -Fo a.ll"
    );
    scratch.sh(&night).exits(1);
    build_costly(&scratch, "new/cc", "pow");
    scratch.sh(&night).exits(1).says("1 new, 0 returned, 0 known, 1 fixed");
}

#[test]
fn live_code_that_is_only_just_past_the_limit_does_not_stall_many_jobs() {
    let scratch = with("", "");
    let megabytes = "$((4 + 42 * $(grep -c exp \"$1\")))";
    scratch.script(
        "new/cc",
        format!("dd if=/dev/zero of=/dev/null iflag=fullblock count=1 bs={megabytes}M 2>/dev/null"),
    );
    scratch.script("old/cc", "true");
    let dead = "float spare(float x) {\n  return exp(x);\n}\n";
    scratch.write("a.hlsl", dead.to_owned() + &shader_with("cos exp abs"));
    let reduce = "shaderbug reduce --keep-names --hungrier 2 --reference 'old/cc a.hlsl'";
    scratch.sh(format!("{reduce} -j4 -o out -- new/cc a.hlsl")).exits(0);
    assert_lacks(&scratch.read("out/share/repro.hlsl"), "cos abs");
}
