//! One bug is never taken for another, also where neither says anything. The compilers here are
//! small C programs with real faults, since no real compiler has such pairs on demand.

use serde_json::Value;

use crate::common::history::{git, hash};
use crate::common::{Scratch, repository};

/// Builds `tests/common/SOURCE` as `cc`.
fn compiler(source: &str, flags: &str) -> Scratch {
    let (scratch, path) = (Scratch::new(), repository().join("tests/common").join(source));
    let driver = if source.ends_with(".c") { "cc" } else { "c++" };
    scratch.sh(format!("{driver} -O0 {flags} '{}' -o cc", path.display())).exits(0);
    scratch
}

/// The first word's bug shows, and the second's would with fewer tokens.
#[track_caller]
fn assert_stays(scratch: &Scratch, first: &str, second: &str) -> String {
    scratch.write("a.hlsl", format!("float f() {{ return {first}(1); }}\n{second}\n"));
    scratch.sh("rm -rf out; shaderbug reduce --smallest -o out -- ./cc a.hlsl").exits(0);
    assert_eq!(scratch.read("out/share/repro.hlsl").trim(), first);
    scratch.read("out/private/log.txt") + &scratch.read("out/result.json")
}

/// The titles of the groups that one shader for each word makes.
fn titles(scratch: &Scratch, words: &str) -> Vec<String> {
    for (number, word) in words.split(' ').enumerate() {
        scratch.write(format!("shaders/{number}.hlsl"), word);
    }
    scratch.sh("shaderbug triage --no-reduce shaders -- ./cc {}").exits(1);
    let groups = scratch.json("shaderbug-out/result.json")["groups"].take();
    let title = |group: &Value| group["title"].as_str().unwrap().to_owned();
    let mut titles: Vec<String> = groups.as_array().unwrap().iter().map(title).collect();
    titles.sort();
    titles
}

#[test]
fn a_reduction_stays_on_its_silent_crash() {
    for flags in ["-g", "-s"] {
        let scratch = compiler("faulty.c", flags);
        for (first, second, function) in [
            ("sin", "cos", "lower_calls"),
            ("tan", "exp", "copy_names"),
            ("log", "dot", "fold_loads"),
        ] {
            assert_eq!(assert_stays(&scratch, first, second).contains(function), flags == "-g");
        }
    }
}

#[test]
fn silent_crashes_are_titled_by_their_functions() {
    assert_eq!(
        titles(&compiler("faulty.c", ""), "sin cos tan exp log dot sin log"),
        [
            "Crash (SIGABRT) in fold_loads",
            "Crash (SIGABRT) in fold_stores",
            "Crash (SIGSEGV) in copy_names",
            "Crash (SIGSEGV) in copy_types",
            "Crash (SIGSEGV) in lower_calls",
            "Crash (SIGSEGV) in parse_types",
        ]
    );
}

#[test]
fn a_fault_in_a_shared_helper_is_known_by_its_callers() {
    for flags in ["-g", "-O2 -s"] {
        let scratch = compiler("faulty.c", flags);
        assert_stays(&scratch, "any", "all");
        assert_stays(&scratch, "mul", "pow");
        assert_eq!(
            titles(&scratch, "any all mul pow any pow lit (lit ((((lit").len(),
            5,
            "{flags}"
        );
    }
}

#[test]
fn a_stack_overflow_is_known_by_its_cycle() {
    let words: Vec<String> =
        (0..16).map(|n| ["ddx", "ddy"][n % 2].to_owned() + &";".repeat(n * 3)).collect();
    let scratch = compiler("faulty.c", "");
    assert_eq!(
        titles(&scratch, &words.join(" ")),
        [
            "Crash (SIGSEGV) in inline_calls: stack overflow",
            "Crash (SIGSEGV) in unroll_loops: stack overflow"
        ]
    );
    let scratch = compiler("faulty.c", "-O2 -s");
    assert_eq!(titles(&scratch, &words.join(" ")).len(), 2);
    assert_stays(&scratch, "ddx", "ddy");
}

#[test]
fn a_caught_exception_is_known_by_its_throw() {
    for flags in ["", "-s"] {
        let scratch = compiler("throwing.cpp", flags);
        assert_stays(&scratch, "sin", "cos");
        assert_eq!(titles(&scratch, "sin cos sin cos").len(), 2);
    }
}

#[test]
fn a_sanitiser_build_passes_and_fails_as_it_would_alone() {
    let scratch = compiler("faulty.c", "-g -fsanitize=address");
    for (word, status, verdict) in [
        ("abs", 0, "compiled"),
        ("min", 1, "LeakSanitizer: detected memory leaks"),
        ("max", 1, "in overrun_block: AddressSanitizer: heap-buffer-overflow"),
    ] {
        scratch.write("a.hlsl", word);
        scratch.sh("shaderbug check -- ./cc a.hlsl").exits(status).says(verdict);
    }
    assert_stays(&scratch, "max", "min");
}

#[test]
fn a_failure_is_read_from_the_log_at_status_0_and_from_a_log_file() {
    let scratch = Scratch::new();
    scratch.write("a.hlsl", "");
    scratch.script("cc", "echo 'Missing functionality: unknown glslang unary'");
    scratch.sh("shaderbug check -- ./cc a.hlsl").exits(1).says("unknown glslang unary");
    scratch.script("dxc", "echo 'error: LLVM ERROR: Cannot lower' >\"$3\"; exit 5");
    scratch.sh("shaderbug check -- ./dxc a.hlsl -Fe errors").exits(1).says("Cannot lower");
    assert!(!scratch.path("errors").exists());
}

/// Bisects twelve commits. An unrelated crash comes with the third, and ours with the ninth.
fn bisect_two_crashes(other_is_fixed: bool, flags: &str) -> (Scratch, Value) {
    let scratch = Scratch::new();
    scratch.write("a.hlsl", "sin cos");
    scratch.write("repo/cc.c", include_str!("../common/faulty.c"));
    git(&scratch, "init -q && git config user.name Tests && git config user.email t@example.org");
    for number in 1..=12 {
        let ours = if number >= 9 { "sin" } else { "" };
        let other = if number >= 3 && !(other_is_fixed && number >= 8) { "cos" } else { "" };
        scratch.write("repo/bugs.h", format!("#define BUGS \"{ours} {other}\" // {number}\n"));
        git(&scratch, &format!("add . && git commit -qm c{number} && git tag c{number}"));
    }
    let build = format!("--build 'cc -O0 {flags} -include bugs.h cc.c -o cc'");
    let call = format!("--repo repo --cache cache --good c1 --runs 1 {build}");
    scratch.sh(format!("shaderbug bisect {call} -- {{tree}}/cc a.hlsl")).exits(0);
    let result = scratch.json("shaderbug-out/result.json");
    (scratch, result)
}

#[test]
fn a_bisection_tells_silent_crashes_apart_by_their_symbols() {
    let (scratch, result) = bisect_two_crashes(true, "");
    assert_eq!(result["culprit"], hash(&scratch, "c9"));
    assert_eq!(result["confirmed"], true);
    let (scratch, result) = bisect_two_crashes(false, "-g");
    assert_eq!(result["culprit"], Value::Null);
    assert!(result["suspects"].to_string().contains(&hash(&scratch, "c9")));
}

#[test]
fn a_weak_match_confirms_no_culprit() {
    let (scratch, result) = bisect_two_crashes(false, "-s");
    assert_eq!(
        (&result["culprit"], &result["confirmed"]),
        (&hash(&scratch, "c3").into(), &false.into())
    );
    assert!(result["summary"].as_str().unwrap().contains("weak match"));
    assert!(result["suspects"].to_string().contains(&hash(&scratch, "c9")));
}

/// A compiler that fails on `sin`, but only on the runs for which `$n` passes the shell's `test`.
fn flaky(test: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("a.hlsl", "float g() { return cos(1); } float f() { return sin(2) + g(); }");
    let runs = scratch.path("runs").display().to_string();
    let count = format!("grep -q sin \"$1\" || exit 0\necho >>{runs}; n=$(wc -l <{runs})");
    scratch.script("cc", format!("{count}\n{test} || exit 0\necho 'LLVM ERROR: sine' >&2; exit 1"));
    scratch
}

#[test]
fn a_failure_that_starts_steady_is_still_seen_to_be_flaky() {
    for steady_runs in [3, 4, 6] {
        let scratch = flaky(&format!("[ $n -le {steady_runs} ] || [ $((n % 2)) = 0 ]"));
        scratch
            .sh("shaderbug reduce --smallest -j1 -- ./cc a.hlsl")
            .exits(0)
            .says("only on some runs");
        assert_eq!(scratch.read("shaderbug-out/share/repro.hlsl").trim(), "sin");
    }
}

#[test]
fn a_rare_failure_needs_more_runs_and_is_reported_with_its_rate() {
    let scratch = flaky("[ $((n % 7)) = 0 ]");
    scratch
        .sh("shaderbug reduce --smallest -- ./cc a.hlsl")
        .exits(2)
        .says("5 of 5 runs")
        .says("--runs");
    scratch.sh("rm runs; shaderbug check --runs 7 -- ./cc a.hlsl").exits(1);
    scratch.sh("shaderbug reduce --smallest -j1 --runs 7 -- ./cc a.hlsl").exits(0);
    assert!(scratch.read("shaderbug-out/share/report.md").contains("about 1 run in 7"));
}

#[test]
fn a_group_that_was_two_bugs_gives_its_id_to_one() {
    let scratch = compiler("throwing.cpp", "");
    scratch.write("shaders/a.hlsl", "sin");
    scratch.write("shaders/b.hlsl", "cos");
    let night = "shaderbug triage --no-reduce --db h.db shaders -- ./cc {}";
    // Untraced, the two are one weak group, as they were for the first release.
    scratch.sh(format!("SHADERBUG_PORTABLE=1 {night}")).exits(1).says("1 new, 0 returned, 0 known");
    assert_eq!(scratch.json("shaderbug-out/result.json")["groups"][0]["weak"], true);
    scratch.sh(night).exits(1).says("1 new, 0 returned, 1 known, 0 fixed");
    scratch.sh(night).exits(0).says("0 new, 0 returned, 2 known, 0 fixed");
}
