use std::collections::BTreeSet;

use super::{WRONG_SIGN, against_slangc, glslang, shader, slangc};
use crate::common::Scratch;
use crate::common::history::{BUILD, hash, history};

/// A commit that defines `f` gets one value wrong, and one that defines `o` another.
const TWO_BUGS: &str = "results[0] = results[1] = 1;
#if defined(f)
results[0] = 2;
#elif defined(o)
results[1] = 2;
#endif";

#[test]
fn bisects_commits_and_takes_no_other_wrong_value_for_this_one() {
    for (letters, suspects) in [("...fff", &["c3"][..]), ("..ooff", &["c2", "c3", "c4"])] {
        let scratch = history(letters).and_compilers();
        scratch.write("a.hlsl", shader("", 1, TWO_BUGS));
        let reference = glslang("a.hlsl");
        let command = "{tree}/out/cc a.hlsl -T cs_6_0 -Fo a.spv";
        scratch.sh(format!("shaderbug bisect --runs 1 {BUILD} --good c0 --execute --reference '{reference}' -- {command}")).exits(0);
        let result = scratch.json("shaderbug-out/result.json");
        let found: BTreeSet<String> = result["suspects"]
            .as_array()
            .unwrap()
            .iter()
            .chain([&result["culprit"]])
            .filter_map(|it| Some(it.as_str()?.to_owned()))
            .collect();
        let wanted: BTreeSet<String> = suspects.iter().map(|tag| hash(&scratch, tag)).collect();
        assert_eq!(found, wanted);
    }
}

#[test]
fn bisects_releases_and_passes() {
    let scratch = Scratch::with_compilers();
    scratch.write("a.hlsl", shader("", 1, TWO_BUGS));
    for (release, flag) in [("1", ""), ("2", ""), ("3", "-Df"), ("4", "-Df")] {
        scratch.script(
            format!("{release}/glslang"),
            format!("exec {} \"$@\" {flag}", crate::common::compiler("glslang")),
        );
    }
    against_slangc(&scratch, "bisect --runs 1 --compilers 1 2 3 4").exits(0);
    assert_eq!(scratch.json("shaderbug-out/result.json")["culprit"], "3");

    // This pass is not wrong, but it changes what the module computes.
    scratch.write("a.comp", "#version 450\nlayout(constant_id = 0) const uint size = 1; layout(binding = 0) buffer B { uint b[]; }; void main() { b[0] = size; }");
    scratch.sh("glslang -V a.comp -o a.spv").exits(0);
    let passes = "--strip-debug '--set-spec-const-default-value=0:7' --compact-ids";
    scratch.sh(format!("shaderbug bisect --runs 1 --passes --execute --reference 'spirv-opt a.spv -o b.spv' -- spirv-opt {passes} a.spv -o c.spv")).exits(0);
    assert!(
        scratch.json("shaderbug-out/result.json")["culprit"]
            .as_str()
            .unwrap()
            .starts_with("--set-spec-const")
    );
}

#[test]
fn a_saved_wrong_result_is_what_a_later_check_looks_for() {
    let scratch = Scratch::with_compilers();
    scratch.write("a.hlsl", shader("", 1, TWO_BUGS));
    let check = |flags: &str, define: &str| {
        scratch.sh(format!(
            "shaderbug check {flags} --execute --reference '{}' -- {} {define}",
            glslang("a.hlsl"),
            glslang("a.hlsl")
        ))
    };
    scratch.write("bug.json", check("--json", "-Df").exits(1).stdout);
    for (define, status) in [("-Df", 1), ("", 0), ("-Do", 125)] {
        check("--git-bisect --like bug.json", define).exits(status);
    }
}

#[test]
fn triage_groups_wrong_results_by_their_reduced_form() {
    let scratch = Scratch::with_compilers();
    for (name, body) in [
        ("sign-1", WRONG_SIGN),
        (
            "sign-2",
            "uint seed = results[2] ^ 5; results[3] = abs(int(results[4] & 7)) + sign(seed);",
        ),
        ("prefix", "results[0] = WavePrefixSum(results[1] | 1);"),
        ("right", "results[0] = results[1] + 1;"),
        (
            "ambiguous",
            "uint calls = 0; results[1] = results[2] == 77777 ? calls++ : 1; results[0] = calls;",
        ),
    ] {
        scratch.write(format!("shaders/{name}.hlsl"), shader("", 1, body));
    }
    let night = || {
        scratch.sh(format!(
            "shaderbug triage shaders --db h.db --time-limit 900 --execute --reference '{}' -- {}",
            slangc("{}"),
            glslang("{}")
        ))
    };
    let groups = || {
        let result = scratch.json("shaderbug-out/result.json");
        let line = |it: &serde_json::Value| {
            format!("{} {} {}", it["status"], it["title"], it["members"]).replace('"', "")
        };
        result["groups"].as_array().unwrap().iter().map(line).collect::<Vec<_>>()
    };
    night().exits(1);
    assert_eq!(
        groups(),
        [
            "new Wrong result: reduces to sign [shaders/sign-1.hlsl,shaders/sign-2.hlsl]",
            "new Wrong result: reduces to WavePrefixSum [shaders/prefix.hlsl]"
        ]
    );
    assert!(scratch.read("shaderbug-out/index.html").contains("short-circuit"));
    scratch.write("shaders/prefix.hlsl", shader("", 1, "results[0] = 1;"));
    // The undecided shader keeps the night from being green.
    night().exits(2);
    assert!(groups()[0].starts_with("known") && groups()[1].starts_with("fixed"), "{:?}", groups());
}

#[test]
fn a_shard_keeps_what_is_undecided_and_the_page_shows_names_as_text() {
    let scratch = Scratch::with_compilers();
    let guarded = "results[0] = 1;\n#line 9 \"<i>.h\"\nif (thread > 0)\nresults[1] = 2;";
    scratch.write("shaders/<b>.hlsl", shader("", 1, guarded));
    scratch.write("shaders/<u>.hlsl", shader("", 1, ""));
    let criteria = format!("--execute --reference '{}'", glslang("{}"));
    let command = glslang("{}");
    scratch.sh(format!("shaderbug triage shaders --shard 1/1 -o part {criteria} -- {command}"));
    scratch.sh(format!("shaderbug triage merge part --db h.db {criteria}")).exits(2);
    let result = scratch.json("shaderbug-out/result.json");
    assert_eq!(result["undecided"][0]["input"], "shaders/<u>.hlsl", "{result}");
    assert_eq!(result["coverage"][0]["result"], "agree", "{result}");
    assert_eq!(result["coverage"][0]["unreached_lines"][0], "<i>.h:10", "{result}");
    let page = scratch.read("shaderbug-out/index.html");
    assert!(page.contains(".h:10") && !page.contains(">.h"), "{page}");
}

#[test]
fn another_compiler_is_asked_the_same_question() {
    let scratch = Scratch::with_compilers();
    scratch.write("a.hlsl", shader("", 1, WRONG_SIGN));
    against_slangc(
        &scratch,
        &format!("reduce --max-tries 3 --also glslang '{}'", slangc("a.hlsl")),
    )
    .exits(0);
    let report = scratch.read("shaderbug-out/share/report.md");
    let row = |name| report.lines().find(|line| line.starts_with(name)).expect(&report);
    assert!(
        row("| glslang").contains("Fails alike") && row("| slangc").contains("Passes"),
        "{report}"
    );
}

#[test]
fn a_crash_is_a_failure_whatever_the_reference_does() {
    let scratch = Scratch::with_compilers();
    scratch.write("a.hlsl", crate::common::ASSERTS);
    for job in ["check", "reduce --max-tries 2"] {
        let ran = scratch
            .sh(format!("shaderbug {job} --execute --reference 'false a.hlsl' a.hlsl -T cs_6_0"));
        ran.exits(i32::from(job == "check")).says("Assertion");
    }
}

#[test]
fn triage_searches_a_wrong_result_once_and_after_all_the_commands() {
    let scratch = Scratch::with_compilers();
    scratch.write("a.hlsl", shader("", 1, &format!("results[5] = 77;\n{WRONG_SIGN}")));
    scratch.write("b.hlsl", shader("", 1, ""));
    let log = scratch.path("order").display().to_string();
    let note = "case $* in *b.hlsl*) echo other ;; *repro.hlsl*) grep -q 77 repro.hlsl && echo large || echo small ;; esac";
    scratch.script(
        "own/glslang",
        format!("{note} >>{log}\nexec {} \"$@\"", crate::common::compiler("glslang")),
    );
    let night = format!(
        "shaderbug triage -j1 a.hlsl b.hlsl --execute --reference '{}' -- own/{}",
        slangc("{}"),
        glslang("{}")
    );
    let count = |flags: &str| {
        scratch.sh(format!("rm -f order; {}", night.replace("-j1", flags)));
        assert!(scratch.read("order").starts_with("other"));
        scratch.read("order").matches("small").count()
    };
    let (search_alone, whole) = (count("-j1 --shard 1/1 -o shard"), count("-j1"));
    assert!(scratch.json("shaderbug-out/result.json")["groups"][0]["reproducer"].is_string());
    assert!(whole < search_alone + 10, "{search_alone} tries, and {whole} with the reproducer");
}
