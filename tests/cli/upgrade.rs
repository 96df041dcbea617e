//! The report on an upgrade.

use serde_json::{Value, json};

use crate::common::history::of_builds;
use crate::common::{Scratch, build_costly, shader_with};

const COMMAND: &str = "-- new/cc {} -T ps_6_0 -Fo a.ll";

/// A folder with two compilers, and in `s/` a shader for each list of built-ins.
fn with(old_bugs: &str, new_bugs: &str, shaders: &[&str]) -> Scratch {
    let scratch = Scratch::new();
    build_costly(&scratch, "old/cc", old_bugs);
    build_costly(&scratch, "new/cc", new_bugs);
    for built_ins in shaders {
        scratch.write(format!("s/{}.hlsl", built_ins.replace(' ', "_")), shader_with(built_ins));
    }
    scratch
}

/// Each kind of change that has commands, with their count.
fn changes(result: &Value) -> Value {
    let all = result["upgrade"]["changes"].as_array().unwrap().iter();
    let some = all.filter(|change| change["commands"] != 0);
    Value::Object(
        some.map(|change| (change["what"].as_str().unwrap().into(), change["commands"].clone()))
            .collect(),
    )
}

#[test]
fn every_kind_of_change_is_a_group_with_its_own_reproducer() {
    let scratch = with(
        "",
        "tan min max sin exp pow log",
        &["cos", "tan", "min", "exp", "log", "max sin pow"],
    );
    scratch
        .sh(format!(
            "shaderbug triage s --against old -o out --causes-limit 0 --allow cc {COMMAND}"
        ))
        .exits(1)
        .says("Can we upgrade? No");
    let result = scratch.json("out/result.json");
    let found = changes(&result);
    for what in [
        "newly crashes, hangs or is invalid",
        "is newly rejected",
        "newly warns",
        "takes more memory",
        "is larger",
        "is unsteady",
    ] {
        assert_eq!(found[what], 1, "{what}: {found}");
    }
    assert_eq!(result["counts"]["failed"], 5);
    assert_eq!(result["newly_rejected"][0]["input"], "s/min.hlsl");
    let groups = result["groups"].as_array().unwrap();
    for (kind, built_in) in [("warning", "max"), ("slower", "sin"), ("larger", "pow")] {
        let is_it = |group: &&Value| {
            group["signature"]["kind"] == kind && group["members"][0] == "s/max_sin_pow.hlsl"
        };
        let code = groups.iter().find(is_it).unwrap()["reproducer"].as_str().unwrap();
        let kept = ["max", "sin", "pow"].into_iter().filter(|word| code.contains(word));
        assert_eq!(Vec::from_iter(kept), [built_in]);
    }
    let rejected = groups.iter().find(|group| group["signature"]["kind"] == "rejected").unwrap();
    assert!(rejected["reproducer"].as_str().unwrap().contains("min"));
    let page = scratch.read("out/index.html");
    assert!(
        page.matches("<svg class=\"plot\"").count() == 2
            && page.contains("s/max_sin_pow.hlsl: 6 to 46")
    );
}

#[test]
fn what_the_old_compiler_fails_on_stops_no_upgrade() {
    let scratch = with(
        "tan min ddx max pow log",
        "tan max log",
        &["cos", "tan", "min", "ddx", "max pow log"],
    );
    let night = "shaderbug triage s --against old/cc --timeout 1 --no-reduce -o out";
    scratch.sh(format!("{night} {COMMAND}")).exits(0).says("Can we upgrade? Yes: nothing");
    let result = scratch.json("out/result.json");
    assert_eq!(changes(&result), json!({ "fails with both": 1, "is fixed": 1 }));
    assert_eq!(result["upgrade"]["newly_accepted"][0]["input"], "s/min.hlsl");
    assert!(scratch.read("out/summary.md").contains("| computes something else | not checked |"));
}

#[test]
fn an_old_compiler_that_cannot_run_clears_nothing() {
    let scratch = with("", "", &["cos"]);
    scratch.script("old/cc", "exit 3");
    for old in ["old", "missing"] {
        scratch
            .sh(format!("shaderbug triage s --against {old} {COMMAND}"))
            .exits(2)
            .says("Can we upgrade? Not known");
    }
}

#[test]
fn shards_of_an_upgrade_merge_into_one_report() {
    let scratch = with("tan", "max pow", &["cos", "tan", "max pow"]);
    for shard in [1, 2] {
        scratch
            .sh(format!("shaderbug triage s --against old --shard {shard}/2 -o {shard} {COMMAND}"))
            .exits(0);
    }
    scratch
        .sh("shaderbug triage merge 1 2 --no-reduce --against new")
        .exits(2)
        .says("other criteria");
    scratch.sh("shaderbug triage merge 1 2 --no-reduce").exits(2).says("the merge needs it too");
    scratch
        .sh("shaderbug triage merge 1 2 --no-reduce --against old -o out")
        .exits(1)
        .says("with regressions");
    assert_eq!(
        changes(&scratch.json("out/result.json")),
        json!({ "newly warns": 1, "is larger": 1, "is fixed": 1 })
    );
}

#[test]
fn each_change_is_bisected() {
    let scratch = with("", "max pow", &["max pow"]);
    build_costly(&scratch, "middle/cc", "max");
    let build = of_builds(&scratch, &["old", "old", "middle", "middle", "new", "new"]);
    let flags = format!("{build} --built-compiler {{tree}}/cc --no-reduce -o out");
    for good in ["", "--good c0"] {
        scratch.sh(format!("shaderbug triage s --against old {flags} {good} {COMMAND}")).exits(1);
        let groups = &scratch.json("out/result.json")["groups"];
        let tags = scratch.sh("git -C repo rev-parse c2 c4").stdout;
        assert_eq!(
            vec![&groups[0]["culprit"], &groups[1]["culprit"]],
            Vec::from_iter(tags.lines())
        );
    }
}

#[test]
fn no_odd_pair_of_compilers_gets_a_yes() {
    let scratch = Scratch::new();
    scratch.write("a.hlsl", "");
    let (ok, crash) = ("printf 'define void @f() {\\n  ret void\\n}\\n'", "kill -SEGV $$");
    let reject = "echo 'a.hlsl:1:1: error: unknown profile' >&2; exit 1";
    let on_run = |test: &str| {
        let runs = scratch.path("runs").display().to_string();
        format!("echo >>{runs}; [ $(wc -l <{runs}) {test} ] && {crash}; {ok}")
    };
    for (old, new, answer) in [
        (ok, &*on_run("-gt 1"), "no"),
        (&*on_run("-eq 4"), crash, "no"),
        ("exit 3", crash, "unknown"),
        (reject, ok, "unknown"),
        (ok, "echo junk", "unknown"),
        (crash, "echo 'LLVM ERROR: out of registers' >&2; exit 1", "with_regressions"),
    ] {
        scratch.write("runs", "");
        scratch.script("old/cc", old);
        scratch.script("new/cc", new);
        scratch.sh("shaderbug triage a.hlsl --against old --no-reduce -o out -- new/cc {}");
        assert_eq!(scratch.json("out/result.json")["upgrade"]["answer"], answer, "{old} / {new}");
    }
    scratch.write("list", "new/cc a.hlsl\ntrue a.hlsl\n");
    scratch.sh("shaderbug triage --commands list --against old/cc").exits(2).says("needs a folder");
}
