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
