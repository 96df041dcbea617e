//! A merge uses only tonight's verdicts, and loses no more than a missing shard's.

use serde_json::Value;

use crate::common::{Ran, Scratch, repository};

/// Fails on each shader that its library names.
const COMPILER: &str = r#"
grep -q "$(basename "$1")" TOP/lib || exit 0
echo "cc: a.cpp:1: void f(): Assertion \`$(basename "$1" .hlsl)_holds' failed." >&2; exit 134"#;

/// The history has a bug in `b.hlsl`, of the second shard, which the compiler no longer has.
fn with_a_mended_bug() -> Scratch {
    let scratch = Scratch::new();
    scratch.script("cc", COMPILER.replace("TOP", &scratch.root().display().to_string()));
    scratch.sh("echo 'void main() {}' | tee a.hlsl >b.hlsl; echo b.hlsl >lib").exits(0);
    scratch.sh("shaderbug triage --no-reduce --db h.db a.hlsl b.hlsl -- ./cc {}").exits(1);
    scratch.write("lib", "");
    scratch
}

fn shard(scratch: &Scratch, part: usize, flags: &str) {
    let call = format!(
        "shaderbug triage --shard {part}/2 -o part{part} {flags} a.hlsl b.hlsl -- ./cc {{}}"
    );
    scratch.sh(call).exits(0);
}

fn merge(scratch: &Scratch, flags: &str) -> Ran {
    scratch.sh(format!("shaderbug triage merge part1 part2 --no-reduce --db h.db {flags}"))
}

#[test]
fn a_verdict_counts_only_while_its_files_are_unchanged() {
    for file in ["cc", "lib", "b.hlsl"] {
        let scratch = with_a_mended_bug();
        shard(&scratch, 2, "");
        scratch.sh(format!("cp -p {file} was && echo >>{file}")).exits(0);
        shard(&scratch, 1, "");
        merge(&scratch, "").exits(2).says("0 fixed").says("shard 2/2 ran with another").says(file);
        scratch.sh(format!("cat was >{file}")).exits(0);
        shard(&scratch, 1, "");
        shard(&scratch, 2, "");
        scratch.sh(format!("cat was >{file}")).exits(0);
        merge(&scratch, "").exits(0).says("1 fixed");
    }
}

#[test]
fn shards_are_compared_with_each_other_where_the_merge_lacks_a_file() {
    let scratch = with_a_mended_bug();
    shard(&scratch, 2, "");
    scratch.write("lib", "b.hlsl");
    shard(&scratch, 1, "");
    scratch.sh("rm lib").exits(0);
    merge(&scratch, "").exits(2).says("0 fixed").says("shard 2/2 ran with another");
}

#[test]
fn a_shard_of_an_earlier_night_or_of_other_criteria_does_not_count() {
    let scratch = with_a_mended_bug();
    shard(&scratch, 2, "");
    shard(&scratch, 1, "");
    merge(&scratch, "--expect OpKill").exits(2).says("ran with other criteria").says("0 fixed");

    shard(&scratch, 2, "");
    shard(&scratch, 1, "--expect OpKill");
    merge(&scratch, "").exits(2).says("shard 2/2 ran with other criteria");

    shard(&scratch, 2, "");
    shard(&scratch, 1, "");
    let mut yesterdays = scratch.json("part2/shard.json");
    let seconds = &mut yesterdays["started"]["secs_since_epoch"];
    *seconds = Value::from(seconds.as_u64().unwrap() - 24 * 3600);
    scratch.write("part2/shard.json", yesterdays.to_string());
    merge(&scratch, "").exits(2).says("shard 2/2 ran on an earlier night").says("0 fixed");
}

#[test]
fn a_lost_shard_loses_only_its_own_commands_and_can_come_late() {
    for loss in [":", "mkdir part2", "mkdir part2; head -c 50 part1/shard.json >part2/shard.json"] {
        let scratch = with_a_mended_bug();
        scratch.write("lib", "a.hlsl");
        shard(&scratch, 1, "");
        scratch.sh(loss).exits(0);
        merge(&scratch, "").exits(1).says("1 new").says("0 fixed").says("shard 2/2 is missing");
        for report in ["index.html", "summary.md", "junit.xml", "result.json"] {
            assert!(
                scratch.read(format!("shaderbug-out/{report}")).contains("2/2 is missing"),
                "{report}"
            );
        }
        merge(&scratch, "").exits(2);
        shard(&scratch, 2, "");
        merge(&scratch, "").exits(0).says("1 known, 1 fixed");
        assert_eq!(scratch.json("shaderbug-out/result.json")["night"]["number"], 2);
    }
}

#[test]
fn a_shard_learns_whether_a_failure_is_steady() {
    let scratch = Scratch::new();
    let top = scratch.root().display();
    let every_other =
        format!("echo >>{top}/runs; [ $(($(wc -l <{top}/runs) % 2)) = 0 ] || kill -SEGV $$");
    scratch.script("cc", every_other);
    scratch.write("a.hlsl", "void main() {}");
    let night = |flags: &str| {
        scratch
            .sh(format!("shaderbug triage --shard 1/1 -o part {flags} a.hlsl -- ./cc {{}}"))
            .exits(0);
        scratch.sh("shaderbug triage merge part --no-reduce --db h.db")
    };
    night("--db h.db").exits(1);
    scratch.script("cc", "exit 0");
    night("").exits(0).says("0 fixed");
    // Merging the same passes again adds none.
    for _ in 0..12 {
        scratch.sh("shaderbug triage merge part --db h.db").exits(0).says("0 fixed");
    }
    night("--db h.db").exits(0).says("1 fixed");
}

#[test]
fn the_history_lasts_in_a_branch() {
    let (scratch, script) = (Scratch::new(), repository().join("scripts/nightly-history"));
    let step = |checkout: &str, line: &str| {
        scratch.sh(format!("cd {checkout} && {} {line}", script.display()))
    };
    scratch
        .sh("git init -q --bare origin && for n in 1 2 3; do git clone -q origin $n; done")
        .exits(0);
    step("1", "fetch night").exits(0);
    scratch.write("1/night/history.db", "first");
    step("1", "push night").exits(0);
    step("2", "fetch night").exits(0);
    step("3", "fetch night").exits(0);
    assert_eq!(scratch.read("2/night/history.db"), "first");
    scratch.write("2/night/history.db", "second");
    step("2", "push night").exits(0);

    // A night that has not seen the latest history does not replace it.
    assert_ne!(step("3", "push night").status, 0);
    step("1", "fetch night").exits(0);
    assert_eq!(scratch.read("1/night/history.db"), "second");
    scratch.sh("mv origin away").exits(0);
    assert_ne!(step("1", "fetch night").status, 0);
}

#[test]
fn a_shard_that_is_left_from_another_split_or_list_is_passed_over() {
    let scratch = with_a_mended_bug();
    let script = repository().join("scripts/nightly");
    let night = |parts: &str| {
        let nightly = format!("{} $part list night --no-reduce", script.display());
        scratch.sh(format!("for part in {parts} merge; do {nightly}; done"))
    };
    scratch.write("list", "./cc a.hlsl\n./cc b.hlsl\n");
    night("1/3 2/3 3/3").exits(0);
    night("1/2 2/2").exits(0).says("2 compiled");
    scratch.write("list", "./cc b.hlsl\n./cc a.hlsl\n");
    scratch.write("lib", "b.hlsl");
    night("1/2").exits(1).says("1 new").says("shard 2/2 is missing");
}

#[test]
fn a_systems_library_counts_between_jobs_of_one_machine() {
    let scratch = with_a_mended_bug();
    shard(&scratch, 1, "");
    shard(&scratch, 2, "");
    let mut part = scratch.json("part2/shard.json");
    let libraries = part["system_libraries"].as_object_mut().expect("the shell loads libc");
    libraries.values_mut().for_each(|digests| *digests = serde_json::json!({ "older": [1] }));
    scratch.write("part2/shard.json", part.to_string());
    merge(&scratch, "").exits(2).says("0 fixed").says("shard 2/2 ran with another /");
    part["machine"] = "another".into();
    scratch.write("part2/shard.json", part.to_string());
    merge(&scratch, "").exits(0).says("1 fixed");
}

#[test]
fn a_shard_that_fails_early_leaves_no_earlier_result() {
    let scratch = with_a_mended_bug();
    shard(&scratch, 1, "");
    scratch.sh("shaderbug triage --shard 1/2 -o part1 --db cc a.hlsl -- ./cc {}").exits(2);
    assert!(!scratch.path("part1/shard.json").exists());
    assert!(!scratch.path("part1/earlier").exists());
}
