use std::collections::BTreeMap;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::common::history::{BUILD, commit, git, hash, history};
use crate::common::{Ran, Scratch, eventually};

const COMMAND: &str = "--runs 2 -- {tree}/out/cc a.hlsl -T cs_6_0";

fn bisect(scratch: &Scratch, flags: &str) -> Ran {
    scratch.sh(format!("shaderbug bisect {BUILD} {flags} {COMMAND}"))
}

#[track_caller]
fn assert_blames(scratch: &Scratch, flags: &str, tag: &str) -> Value {
    let ran = bisect(scratch, flags).exits(0);
    let result = scratch.json("shaderbug-out/result.json");
    assert_eq!(result["culprit"], hash(scratch, tag), "{ran:?}");
    result
}

#[test]
fn finds_the_commit_and_leaves_the_checkout_alone() {
    let scratch = history("...........ffffff");
    scratch.write("repo/driver", "unsaved");
    scratch.write("repo/staged", "staged");
    git(&scratch, "add staged");
    let state = || {
        git(
            &scratch,
            "status --porcelain --branch && git for-each-ref && git diff HEAD && cat .git/config",
        )
    };
    let before = state();
    let first = format!("{} is the first bad commit", hash(&scratch, "c11"));
    bisect(&scratch, "--good c0").exits(0).says(&first).says("Change c11").says("2 files changed");
    assert_eq!(state(), before);
    let result = scratch.json("shaderbug-out/result.json");
    assert_eq!((&result["builds"], &result["confirmed"]), (&6.into(), &true.into()));
    assert!(
        scratch
            .read(format!("shaderbug-out/{}", result["steps"][0]["log"].as_str().unwrap()))
            .contains("Assertion")
    );
    scratch
        .sh("git clone -q repo copy && cd copy && git bisect replay ../shaderbug-out/bisect.log")
        .exits(0)
        .says(&first);

    scratch.sh("shaderbug reduce --allow-commits -o reduced --bisection shaderbug-out/result.json a.hlsl -T cs_6_0 -D f").exits(0);
    assert!(scratch.read("reduced/share/report.md").contains(&first));
}

#[test]
fn only_this_failure_moves_the_bounds() {
    let result = assert_blames(&history("..ooorrbbb..fff"), "--good c0", "c12");
    let reasons = result["steps"].to_string();
    assert!(reasons.contains("the build failed"), "{reasons}");
    assert_blames(&history("..ooooooo.ff"), "--good c0", "c10");
}

#[test]
fn skips_that_hide_the_commit_give_suspects() {
    let scratch = history("...borff");
    let ran = bisect(&scratch, "--good c0").exits(0).says("It could be any of");
    ran.says("the build failed").says("another failure").says("the input is rejected");
    let result = scratch.json("shaderbug-out/result.json");
    let suspects = ["c3", "c4", "c5", "c6"].map(|tag| hash(&scratch, tag));
    assert_eq!((&result["culprit"], &result["suspects"]), (&Value::Null, &json!(suspects)));
}

#[test]
fn finds_a_fix_and_finds_a_good_end() {
    let scratch = history("..fffffff...");
    assert_eq!(assert_blames(&scratch, "--bad c3 --good c11", "c9")["seeking"], "fix");
    scratch
        .sh("git clone -q repo copy && cd copy && git bisect replay ../shaderbug-out/bisect.log")
        .exits(0)
        .says("is the first fixed commit");
    assert_blames(&scratch, "--bad c8", "c2");
}

#[test]
fn follows_merges_or_first_parents_or_a_path() {
    let scratch = history("...");
    git(&scratch, "checkout -qb side c1");
    [('.', "s0"), ('f', "s1"), ('f', "s2")]
        .into_iter()
        .for_each(|(letter, tag)| commit(&scratch, letter, tag));
    git(&scratch, "checkout -q main && git merge -q --no-ff -m Merge side && git tag merge");
    commit(&scratch, 'f', "last");
    assert_blames(&scratch, "--good c0", "s1");
    assert_blames(&scratch, "--good c0 --first-parent", "merge");
    assert_blames(&scratch, "--good c0 --path driver", "s1");
    bisect(&scratch, "--good c0 --path notes/last")
        .exits(0)
        .says("not among those that were searched");
}

#[test]
fn kept_builds_serve_the_next_bisection() {
    let scratch = history(".....ffff");
    assert_blames(&scratch, "--good c0 --keep out/cc", "c5");
    let builds = scratch.read("builds");
    assert_eq!(assert_blames(&scratch, "--good c0 --keep out/cc", "c5")["builds"], 0);
    assert_eq!(scratch.read("builds"), builds);
}

#[test]
fn a_prebuilt_compiler_is_fetched_where_there_is_one() {
    let scratch = history(".....ffff");
    scratch.sh("mkdir store && cd repo && for tag in c0 c4 c8; do git show $tag:driver >../store/$(git rev-parse $tag); done").exits(0);
    let fetch = format!("--fetch 'install -D {}/{{rev}} out/cc'", scratch.path("store").display());
    let result = assert_blames(&scratch, &format!("--good c0 {fetch}"), "c5");
    let sources: Vec<&Value> =
        result["steps"].as_array().unwrap().iter().map(|it| &it["source"]).collect();
    assert_eq!(sources, ["fetched", "fetched", "fetched", "built", "built"]);
}

#[test]
fn a_killed_run_resumes() {
    let scratch = history("...........ffffff");
    let (builds, pause) = (scratch.path("builds"), scratch.path("pause"));
    let build = format!(
        "sh build.sh; if [ $(wc -l <{}) = 4 ]; then touch {}; sleep 1000; fi",
        builds.display(),
        pause.display()
    );
    let call = format!(
        "exec shaderbug bisect --repo repo --cache cache --good c0 --build '{build}' {COMMAND}"
    );
    let mut child =
        scratch.command("sh").args(["-c", &call]).stderr(Stdio::null()).spawn().unwrap();
    eventually("the fourth build starts", || pause.exists());
    child.kill().and_then(|()| child.wait()).unwrap();
    scratch.sh(&call).exits(0).says("resuming after 3 steps").says(&hash(&scratch, "c11"));
    assert_eq!(scratch.read("builds").len(), 7);
}

#[test]
fn a_flaky_failure_is_run_again() {
    let scratch = history("......fff");
    let runs = scratch.path("runs").display().to_string();
    let every_third = format!("echo >>{runs}; [ $(($(wc -l <{runs}) % 3)) = 0 ] || exit 0");
    scratch.script("flaky", every_third + "\nexec \"$@\"");
    let call =
        format!("shaderbug bisect {BUILD} --good c0 -- ./flaky {{tree}}/out/cc a.hlsl -T cs_6_0");
    scratch
        .sh(call)
        .exits(0)
        .says(&format!("{} is the first bad", hash(&scratch, "c6")))
        .says("99% confidence");
}

#[test]
fn wrong_output_comes_with_its_diff() {
    let scratch = history("...wwww");
    scratch.write(
        "a.hlsl",
        "RWBuffer<float> b;\n#ifndef w\n#define cos sin\n#endif\nvoid main() { b[0] = cos(b[1]); }",
    );
    let command = "-- {tree}/out/cc a.hlsl -T cs_6_0 -Fo a.spv";
    scratch.script("repo/driver", "");
    let ran = scratch
        .sh(format!("shaderbug bisect {BUILD} --good c0 --runs 1 --output-has Cos {command}"));
    ran.exits(0).says(&format!("{} is the first bad", hash(&scratch, "c3")));
    let diff = scratch.read("shaderbug-out/output.diff");
    assert!(diff.lines().any(|it| it.starts_with('-') && it.contains("Sin")), "{diff}");
    assert!(!scratch.path("a.spv").exists());
}

#[test]
fn submodules_and_partial_clones_are_checked_out() {
    let scratch = history("...ff");
    let local =
        "git -c protocol.file.allow=always -c user.name=Tests -c user.email=tests@example.org";
    let set_up = format!(
        "git init -q outer && cd outer && {local} submodule add -q ../repo inner && for n in 0 1 2 3 4; do \
         git -C inner checkout -q c$n && {local} commit -qam $n && git tag o$n; done && git config uploadpack.allowFilter true && \
         cd .. && {local} clone -q --filter=blob:none --recurse-submodules file://$PWD/outer partial"
    );
    scratch.sh(set_up).exits(0);
    let call =
        "shaderbug bisect --repo partial --cache cache --good o0 --build 'cd inner && sh build.sh'";
    let culprit = scratch.sh("git -C outer rev-parse o3").stdout;
    let ran = scratch.sh(format!("{call} --runs 1 -- {{tree}}/inner/out/cc a.hlsl -T cs_6_0"));
    ran.exits(0).says(&format!("{} is the first bad", culprit.trim()));
    assert_eq!(scratch.sh("git -C partial status --porcelain").exits(0).stdout, "");
}

#[test]
fn bad_input_names_its_cause() {
    let scratch = history("b.ffb");
    git(&scratch, "checkout -q --orphan other");
    commit(&scratch, '.', "unrelated");
    for (flags, cause) in [
        ("--good nonsense", "unknown revision nonsense"),
        ("--bad c3 --good unrelated", "no history in common"),
        ("--bad c3 --good c2", "shows the failure too\nIts log is "),
        ("--bad c1 --good c0", "does not fail\nIts log is "),
        ("--bad c4 --good c1", "the build failed, with exit status 1\nIts log is "),
    ] {
        bisect(&scratch, flags).exits(2).says(cause);
    }
    scratch.sh("git clone -q --depth 1 -b main file://$PWD/repo shallow && mkdir empty").exits(0);
    for (folder, cause) in
        [("shallow", "fetch --tags --unshallow"), ("empty", "not a git repository")]
    {
        scratch
            .sh(format!("shaderbug bisect --repo {folder} --build true --good c1 {COMMAND}"))
            .exits(2)
            .says(cause);
    }
}

#[test]
fn resumes_a_search_that_the_first_release_stopped() {
    let scratch = crate::common::with_corpus(Scratch::new());
    scratch.write("a.hlsl", "sin");
    scratch.script("old", "exit 0");
    scratch.script("new", "echo 'LLVM ERROR: sine'; exit 1");
    // The folder in which that release kept this call's verdicts.
    let state = "shaderbug-out/steps/6137ca5a5c0dac2a/state.json";
    scratch.write(state, scratch.read("corpus/stored/bisect-state-1.json"));
    scratch
        .sh("shaderbug bisect --compilers ./old ./new -- cc a.hlsl")
        .says("resuming after 3 steps");
}

#[test]
fn a_compiler_that_an_earlier_step_built_is_not_tested() {
    let scratch = history("...fffffffff");
    let build =
        "--build 'case $(git log -1 --format=%s) in *c[4-8]) ;; *) install -D driver out/cc; esac'";
    let (call, _) = BUILD.split_once("--build").unwrap();
    scratch.sh(format!("shaderbug bisect {call} {build} --good c0 {COMMAND}")).exits(0);
    let result = scratch.json("shaderbug-out/result.json");
    assert_eq!(result["culprit"], hash(&scratch, "c3"));
    assert!(result["steps"].to_string().contains("the build made no cc"));
}

#[test]
fn a_fix_may_be_an_ordinary_error_and_any_other_error_is_still_a_skip() {
    let scratch = history("r.fqqffrrqr");
    scratch
        .write("a.hlsl", format!("#ifdef q\n#error unrelated\n#endif\n{}", scratch.read("a.hlsl")));
    let result = assert_blames(&scratch, "--bad c2 --good c10", "c7");
    assert_eq!((&result["seeking"], &result["confirmed"]), (&"fix".into(), &true.into()));
    let steps = result["steps"].as_array().unwrap();
    assert_eq!(steps[1]["verdict"], "passes");
    scratch
        .sh("git clone -q repo copy && cd copy && git bisect replay ../shaderbug-out/bisect.log")
        .exits(0)
        .says(&format!("{} is the first fixed commit", hash(&scratch, "c7")));

    bisect(&scratch, "--bad c6 --good c9").exits(0).says("It could be any of");
    let suspects = ["c7", "c8", "c9"].map(|tag| hash(&scratch, tag));
    assert_eq!(scratch.json("shaderbug-out/result.json")["suspects"], json!(suspects));
    bisect(&scratch, "--bad c2 --good c0").exits(2).says("cannot be tested: the input is rejected");
}

#[test]
fn a_release_may_fix_a_crash_with_an_ordinary_error() {
    let scratch = Scratch::new();
    scratch.write("a.hlsl", "int none[0];");
    let (crash, error) =
        ("echo 'LLVM ERROR: no room' >&2; exit 1", "error: empty array' >&2; exit 1");
    scratch.script("passes", "exit 0");
    scratch.script("crashes", crash);
    scratch.script("rejects", format!("echo 'a.hlsl:1:5: {error}"));
    scratch.script("rejects-too", format!("echo '/work/a.hlsl:1:9: {error}"));
    scratch.script("unrelated", "echo 'a.hlsl:1:1: error: no such type' >&2; exit 1");
    for name in ["flaky", "flaky-too"] {
        let runs = scratch.path(format!("{name}.runs")).display().to_string();
        let every_fifth =
            format!("echo >>{runs}; [ $(($(wc -l <{runs}) % 5)) != 0 ] || {{ {crash}; }}");
        scratch.script(name, format!("{every_fifth}\necho 'a.hlsl:1:5: {error}"));
    }
    for (compilers, seeking, suspects) in [
        ("crashes rejects rejects-too", "fix", "rejects"),
        ("crashes unrelated rejects", "fix", "unrelated rejects"),
        ("crashes rejects passes", "fix", "rejects passes"),
        ("flaky flaky-too rejects", "fix", "rejects"),
        ("passes crashes rejects", "cause", "crashes"),
        ("rejects crashes", "cause", "rejects crashes"),
    ] {
        let paths = |names: &str| Vec::from_iter(names.split(' ').map(|name| format!("./{name}")));
        let call =
            format!("shaderbug bisect --compilers {} -- cc a.hlsl", paths(compilers).join(" "));
        let ran = scratch.sh(call).exits(0);
        let result = scratch.json("shaderbug-out/result.json");
        assert_eq!(result["suspects"], json!(paths(suspects)), "{compilers}: {ran:?}");
        assert_eq!(result["seeking"], seeking, "{compilers}");
    }
}

/// 64 commits after `c0`, whose `driver` runs `script` with the commit's number in `$n`. `edit` gives
/// a commit's message, and the file in which it changes the body of a function, as `lib/A.cpp:f`.
fn numbered_history(script: &str, edit: impl Fn(usize) -> (&'static str, &'static str)) -> Scratch {
    let scratch = history("");
    let mut stream = String::new();
    let mut bodies = BTreeMap::<&str, BTreeMap<&str, usize>>::new();
    let places = (0..=64).map(|number| edit(number).1.split_once(':').unwrap());
    places.for_each(|(path, function)| _ = bodies.entry(path).or_default().insert(function, 0));
    let data = |text: &str| format!("data {}\n{text}\n", text.len());
    for number in 0..=64 {
        let (message, place) = edit(number);
        let (path, function) = place.split_once(':').unwrap();
        bodies.get_mut(path).unwrap().insert(function, number);
        stream += &format!(
            "commit refs/heads/main\ncommitter T <t@example.org> {number} +0000\n{}",
            data(message)
        );
        let mut put =
            |path: &str, text: &str| stream += &format!("M 755 inline {path}\n{}", data(text));
        put("docs/number", &number.to_string());
        put("build.sh", &scratch.read("repo/build.sh"));
        put(
            "driver",
            &format!("#!/bin/sh\nread -r n <\"${{0%out/cc}}docs/number\"\n{script}\nexit 0"),
        );
        for (path, functions) in &bodies {
            let define = |(name, body)| format!("int {name}() {{\n  return {body};\n}}\n");
            put(path, &functions.iter().map(define).collect::<String>());
        }
        stream += &format!("reset refs/tags/c{number}\nfrom refs/heads/main\n");
    }
    scratch.write("stream", stream);
    git(&scratch, "fast-import --quiet <../stream && git reset -q --hard");
    scratch.write("a.hlsl", "void main() { GroupMemoryBarrierWithGroupSync(); }");
    scratch
}

/// The builds that it takes to find a commit, without the two ends. Plain bisection of 64 takes 6.
#[track_caller]
fn builds_to_find(scratch: &Scratch, culprit: usize) -> u64 {
    let result = assert_blames(scratch, "--good c0", &format!("c{culprit}"));
    assert_eq!(result["confirmed"], true);
    result["builds"].as_u64().unwrap() - 2
}

/// A script that crashes with this log from the commit `culprit` on.
fn crash_from(culprit: usize, log: &str) -> String {
    format!("[ $n -lt {culprit} ] || {{ printf '%b\\n' \"{log}\" >&2; exit 139; }}")
}

const STACK: &str = "Stack dump:\\n #0 0x1234 Lowerer::lowerHandles() /src/lib/Lower.cpp:2:3";

/// Every third commit changes the stack's file, and only the 23rd its function.
fn one_edit_of_the_stack(number: usize) -> (&'static str, &'static str) {
    match number {
        23 => ("Tidy", "lib/Lower.cpp:Lowerer::lowerHandles"),
        _ if number.is_multiple_of(3) => ("Tidy", "lib/Lower.cpp:Lowerer::lowerLoads"),
        _ => ("Tidy", "lib/Parse.cpp:parse"),
    }
}

#[test]
fn a_commit_that_changes_a_function_of_the_stack_is_tried_early() {
    for log in [STACK, "Stack dump:\\n #0 0x1234 Lowerer::lowerHandles() (cc+0x1234)"] {
        let builds =
            builds_to_find(&numbered_history(&crash_from(23, log), one_edit_of_the_stack), 23);
        assert!(builds <= 3, "{builds} builds for {log}");
    }
}

#[test]
fn a_wrong_guess_costs_at_most_two_builds() {
    let builds = [1, 22, 41, 64].map(|culprit| {
        builds_to_find(
            &numbered_history(&crash_from(culprit, STACK), one_edit_of_the_stack),
            culprit,
        )
    });
    assert!(builds.iter().max().is_some_and(|most| (7..=8).contains(most)), "{builds:?}");
}

#[test]
fn the_pass_the_assertion_and_the_built_ins_are_clues_too() {
    for (log, culprit) in [
        (
            "Stack dump:\\n0.\\tRunning pass 'DXIL Op Lowering' on module 'a'.",
            ("Tidy", "dx/DXILOpLowering.cpp:f"),
        ),
        ("cc: /src/dx/Cast.h:1: void f(): Assertion \\`ok' failed.", ("Tidy", "dx/Cast.h:f")),
        (
            "LLVM ERROR: no room",
            ("Mark `GroupMemoryBarrierWithGroupSync` as convergent", "hlsl.h:f"),
        ),
    ] {
        let edit = |number| if number == 23 { culprit } else { ("Tidy", "lib/Parse.cpp:parse") };
        let builds = builds_to_find(&numbered_history(&crash_from(23, log), edit), 23);
        assert!(builds <= 4, "{builds} builds for {log}");
    }
}

#[test]
fn commits_of_tests_weigh_almost_nothing_but_can_be_found() {
    let edit =
        |number| ("Tidy", if (21..25).contains(&number) { "lib/A.cpp:f" } else { "test/A.cpp:f" });
    let builds = |culprit| {
        builds_to_find(
            &numbered_history(&crash_from(culprit, "LLVM ERROR: no room"), edit),
            culprit,
        )
    };
    assert!(builds(23) <= 3);
    assert!(builds(40) <= 8);
}

#[test]
fn weighing_makes_a_partial_clone_fetch_nothing() {
    for filter in ["blob:none", "tree:0"] {
        let scratch = numbered_history(&crash_from(23, STACK), one_edit_of_the_stack);
        git(&scratch, "config uploadpack.allowFilter true");
        let clone =
            format!("mv repo origin && git clone -q --filter={filter} file://$PWD/origin repo");
        scratch.sh(clone).exits(0);
        let tested = builds_to_find(&scratch, 23) + 2;
        // A checkout fetches at most the three files that vary. The history has over 120 blobs.
        let objects = "cat-file --batch-all-objects --batch-check | grep -c blob";
        let blobs: u64 = git(&scratch, objects).parse().unwrap();
        assert!(blobs <= 2 + 3 * tested, "{filter}: {blobs} blobs for {tested} commits");
    }
}

#[test]
fn the_new_bugs_of_a_night_share_their_builds() {
    let culprits = [("a", 9), ("b", 9), ("c", 12), ("d", 50)];
    let crash = |(name, culprit)| {
        let crash = crash_from(culprit, &format!("LLVM ERROR: cannot do {name}"));
        format!("case $1 in *{name}.hlsl) {crash} ;; esac\n")
    };
    let scratch = numbered_history(&culprits.map(crash).concat(), |_| ("Tidy", "lib/A.cpp:f"));
    let night = |commit: &str, shaders: &str| {
        git(&scratch, &format!("checkout -q {commit} && sh build.sh && rm ../builds"));
        let line = |name| {
            scratch.write(format!("{name}.hlsl"), format!("void {name}() {{}}"));
            format!("repo/out/cc {name}.hlsl\n")
        };
        scratch.write("list", shaders.chars().map(line).collect::<String>());
        scratch.sh(format!("shaderbug triage --no-reduce --commands list --db h.db {BUILD}"))
    };
    night("c0", "abc").exits(0);
    night("c32", "d").exits(0);
    let ran = night("c64", "abcd").exits(1);
    let result = scratch.json("shaderbug-out/result.json");
    for (name, culprit) in culprits {
        let is_its =
            |group: &&Value| group["title"].as_str().unwrap().ends_with(&format!("do {name}"));
        let group = result["groups"].as_array().unwrap().iter().find(is_its).unwrap();
        assert_eq!(group["culprit"], hash(&scratch, &format!("c{culprit}")), "{ran:?}");
    }
    // Alone they take 8, 8, 8 and 7. Together: c64, c0, c32, five for d, five for a and b, and c11.
    assert_eq!(scratch.read("builds").len(), 14);
}
