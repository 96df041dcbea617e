use std::process::Stdio;

use serde_json::{Value, json};

use crate::common::history::{BUILD, commit, hash, history};
use crate::common::{
    ASSERTS, COMPILES, INVALID, Ran, Scratch, assert_lacks, eventually, with_corpus,
};

const NIGHT: &str =
    "shaderbug triage shaders --db h.db --no-reduce -- shaderbug compile {} -T cs_6_0";

fn shaders() -> Scratch {
    let scratch = Scratch::new();
    for (name, text) in [
        ("BinsA", INVALID),
        ("BinsB", INVALID),
        ("BinsC", INVALID),
        ("Ends", ASSERTS),
        ("Fine", COMPILES),
        ("Wrong", "?"),
    ] {
        scratch.write(format!("shaders/{name}.hlsl"), text);
    }
    scratch
}

fn groups(scratch: &Scratch) -> Vec<Value> {
    scratch.json("shaderbug-out/result.json")["groups"].as_array().unwrap().clone()
}

/// Runs a night, and gives each group's status and number of members.
#[track_caller]
fn night(scratch: &Scratch, status: i32) -> String {
    scratch.sh(NIGHT).exits(status);
    let describe = |it: &Value| {
        format!("{} {}", it["status"].as_str().unwrap(), it["members"].as_array().unwrap().len())
    };
    groups(scratch).iter().map(describe).collect::<Vec<_>>().join(", ")
}

fn ids(scratch: &Scratch) -> Vec<String> {
    groups(scratch).iter().map(|it| it["id"].as_str().unwrap().to_owned()).collect()
}

fn decide(scratch: &Scratch, words: &str) -> Ran {
    scratch.sh(format!("shaderbug triage {words} --db h.db"))
}

#[test]
fn a_bug_is_new_known_fixed_and_returned() {
    let scratch = shaders();
    assert_eq!(night(&scratch, 1), "new 3, new 1");
    let result = scratch.json("shaderbug-out/result.json");
    assert_eq!(
        result["counts"],
        json!({ "compiled": 1, "rejected": 1, "failed": 4, "not_run": 0 })
    );
    assert_eq!(result["groups"][0]["pattern"], "Bins*");
    let first = ids(&scratch);
    assert_eq!(night(&scratch, 0), "known 3, known 1");

    scratch.sh("rm shaders/Ends.hlsl").exits(0);
    assert_eq!(night(&scratch, 0), "known 3");
    assert_eq!(scratch.json("shaderbug-out/result.json")["unchecked"], json!([first[1]]));

    scratch.write("shaders/Ends.hlsl", "?");
    scratch.write("shaders/Fine.hlsl", "?");
    assert_eq!(night(&scratch, 1), "known 3, known 1");
    let result = scratch.json("shaderbug-out/result.json");
    assert_eq!(result["groups"][1]["now_failing"][0]["input"], "shaders/Ends.hlsl");
    assert_eq!(result["newly_rejected"][0]["input"], "shaders/Fine.hlsl");

    scratch.write("shaders/Ends.hlsl", COMPILES);
    assert_eq!(night(&scratch, 0), "known 3, fixed 1");
    assert_eq!(night(&scratch, 0), "known 3");

    scratch.write("shaders/Ends.hlsl", ASSERTS);
    assert_eq!(night(&scratch, 1), "returned 1, known 3");
    assert_eq!(
        (&ids(&scratch)[0], &groups(&scratch)[0]["trend"]),
        (&first[1], &json!([1, 1, 0, 0, 0, 0, 1]))
    );
}

#[test]
fn decisions_last() {
    let scratch = shaders();
    night(&scratch, 1);
    let [bins, ends] = &ids(&scratch)[..] else { panic!() };
    decide(&scratch, &format!("split {bins} shaders/BinsC.hlsl")).exits(0);
    decide(&scratch, &format!("link {bins} https://example.org/issues/7")).exits(0);
    assert_eq!(night(&scratch, 0), "known 2, known 1, known 1");
    assert_eq!(groups(&scratch)[0]["url"], "https://example.org/issues/7");
    decide(&scratch, &format!("merge-groups {bins} {ends}")).exits(0);
    assert_eq!(night(&scratch, 0), "known 3, known 1");

    decide(&scratch, &format!("mute {bins}")).exits(0);
    scratch.sh("cp -R shaders saved && for name in BinsA BinsB Ends; do cp saved/Fine.hlsl shaders/$name.hlsl; done").exits(0);
    assert_eq!(night(&scratch, 0), "known 1, fixed 3");
    scratch.sh("cp saved/* shaders").exits(0);
    assert_eq!(night(&scratch, 0), "known 1, returned 3");
    decide(&scratch, "mute nonsense").exits(2).says("no group nonsense");
    decide(&scratch, &format!("link {bins} javascript:x")).exits(2).says("https://");
}

#[test]
fn each_new_bug_gets_a_reproducer_to_post() {
    let scratch = shaders();
    scratch.sh(NIGHT.replace("--no-reduce", "")).exits(1);
    for group in groups(&scratch) {
        let share = format!("shaderbug-out/groups/{}/share", group["id"].as_str().unwrap());
        assert_lacks(&scratch.read_all(&share), "bins ends shaders/");
        assert_eq!(group["report"], scratch.read(format!("{share}/report.md")));
        assert_ne!(scratch.sh(format!("cd {share} && sh repro.sh")).status, 0);
    }
    scratch.sh("rm -r shaderbug-out").exits(0);
    scratch.sh(NIGHT.replace("--no-reduce", "")).exits(0);
    assert!(scratch.read("shaderbug-out/index.html").contains("Copy bug report"));
    assert!(!scratch.path("shaderbug-out/groups").exists());
}

#[test]
fn a_new_bug_is_bisected_from_the_last_good_night() {
    let scratch = history("..");
    scratch.write("list", "repo/out/cc a.hlsl -T cs_6_0");
    let call =
        format!("(cd repo && sh build.sh) && shaderbug triage --commands list --db h.db {BUILD}");
    scratch.sh(&call).exits(0);
    [('.', "n0"), ('f', "n1"), ('f', "n2")]
        .into_iter()
        .for_each(|(letter, tag)| commit(&scratch, letter, tag));
    scratch.sh(&call).exits(1);
    let group = &groups(&scratch)[0];
    assert_eq!(group["culprit"], hash(&scratch, "n1"), "{group:#}");
}

#[test]
fn merged_shards_equal_one_run() {
    let scratch = shaders();
    night(&scratch, 1);
    let timeless = |groups: Vec<Value>| {
        regex::Regex::new(r#""time":"[^"]*""#)
            .unwrap()
            .replace_all(&json!(groups).to_string(), "")
            .into_owned()
    };
    let (whole, junit) = (timeless(groups(&scratch)), scratch.read("shaderbug-out/junit.xml"));
    for index in 1..=4 {
        scratch
            .sh(NIGHT.replace("--db h.db", &format!("--shard {index}/4 -o part{index}")))
            .exits(0);
    }
    scratch
        .sh("shaderbug triage merge part1 part2 part4 --no-reduce")
        .exits(1)
        .says("shard 3/4 is missing");
    scratch.sh("rm -r shaderbug-out && shaderbug triage merge part* --no-reduce").exits(1);
    assert_eq!(
        (timeless(groups(&scratch)), scratch.read("shaderbug-out/junit.xml")),
        (whole, junit)
    );
}

#[test]
fn takes_a_compilation_database() {
    let scratch = shaders();
    let entries = json!([
        { "directory": "shaders", "file": "Ends.hlsl", "command": "shaderbug compile Ends.hlsl -T cs_6_0" },
        { "directory": scratch.path("shaders"), "file": "BinsA.hlsl", "arguments": ["shaderbug", "compile", "BinsA.hlsl", "-Tcs_6_0"] },
        { "directory": ".", "file": "Gone.hlsl", "command": "shaderbug compile Gone.hlsl -T cs_6_0" },
    ]);
    scratch.write("compile_commands.json", entries.to_string());
    scratch
        .sh("shaderbug triage --commands compile_commands.json --no-reduce")
        .exits(1)
        .says("Gone.hlsl");
    assert_eq!(groups(&scratch).len(), 2);
}

#[test]
fn logs_from_two_systems_are_one_bug() {
    let scratch = with_corpus(Scratch::new());
    scratch.sh("shaderbug triage --logs corpus/logs/*.log").exits(1);
    let groups = groups(&scratch);
    assert_eq!(
        groups[0]["members"],
        json!(["corpus/logs/clang-linux-ci.log", "corpus/logs/clang-windows.log"])
    );
    assert_eq!(groups.len(), 6);
}

#[test]
fn groups_that_may_be_one_bug_are_linked_and_have_their_own_titles() {
    let scratch = Scratch::new();
    let stack = |caller: &str| {
        format!(
            " #0 0x0000560000001000 Packer::place() /s/Pack.cpp:40:3\n #1 0x0000560000002000 Packer::{caller}() /s/Pack.cpp:90:3\n"
        )
    };
    let linux = |file: &str| {
        format!("cc: /s/{file}:40: void Packer::place(): Assertion `Slot && \"no slot\"' failed.\n")
    };
    let windows = "Assertion failed: Slot && \"no slot\", file D:\\s\\Pack.cpp, line 44\n";
    let debugger = "    frame #0: 0x0000000180002000 libsystem_c.dylib`__assert_rtn + 280\n\
                    * frame #1: 0x0000000100003200 cc`Packer::place(this=0x16) at Pack.cpp:42:9\n\
                    frame #2: 0x0000000100004200 cc`Packer::all(this=0x16) at Pack.cpp:93:5\n";
    scratch.write("logs/linux.log", linux("Pack.cpp") + &stack("all"));
    scratch.write("logs/windows.log", windows.to_owned() + &stack("all"));
    scratch.write("logs/lldb.log", debugger);
    let call = "shaderbug triage --logs logs --db h.db";
    scratch.sh(call).exits(1).says("2 new").says("probably the same bug");
    let [both, pasted] = &groups(&scratch)[..] else { panic!() };
    assert_eq!(both["members"], json!(["logs/linux.log", "logs/windows.log"]));
    assert_eq!(
        (&both["similar"], &pasted["similar"]),
        (&json!([pasted["id"]]), &json!([both["id"]]))
    );

    scratch.write("logs/other.log", linux("Repack.cpp") + &stack("all"));
    scratch.sh(call).exits(1).says("1 new, 0 returned, 2 known");
    let titles: Vec<Value> = groups(&scratch).iter().map(|it| it["title"].clone()).collect();
    let titled = |place: &str| json!(format!("{} (at {place})", both["title"].as_str().unwrap()));
    assert_eq!(titles[0], titled("Repack.cpp:40"));
    assert!(titles[1] == titled("Pack.cpp:40") || titles[1] == titled("Pack.cpp:44"), "{titles:?}");
    assert!(scratch.read("shaderbug-out/junit.xml").contains("Packer::all (Pack.cpp:90"));
}

#[test]
fn junit_keeps_the_words_of_a_log_apart() {
    let scratch = Scratch::new();
    scratch.write("a.log", "LLVM ERROR: no room\nStack dump:\n0.\tProgram arguments: llc\ta.ll\n");
    scratch.sh("shaderbug triage --logs a.log").exits(1);
    assert!(scratch.read("shaderbug-out/junit.xml").contains("0. Program arguments: llc a.ll"));
}

#[test]
fn names_and_logs_stay_text() {
    let scratch = Scratch::new();
    scratch.write("logs/<img src=x>|[a](b)'\".log", "LLVM ERROR: <script>alert(1) & ]]> \x07\n");
    scratch.sh("shaderbug triage --logs logs --db h.db").exits(1);
    for file in ["index.html", "junit.xml", "summary.md"] {
        let text = scratch.read(format!("shaderbug-out/{file}"));
        assert!(text.contains("img src=x") && text.contains("alert"), "{text}");
        assert_lacks(&text.replace("\\<", "").replace("\\]", ""), "<img <script>alert \x07");
    }
    assert_lacks(&scratch.read("shaderbug-out/summary.md"), "[a](b) >|[");
}

#[test]
fn killed_and_concurrent_runs_corrupt_nothing() {
    let scratch = shaders();
    scratch.script("slow", format!("touch {}; sleep 1000", scratch.path("started").display()));
    let call = "exec shaderbug triage shaders --db h.db -- ./slow {}";
    let mut killed =
        scratch.command("sh").args(["-c", call]).stderr(Stdio::null()).spawn().unwrap();
    eventually("a compiler runs", || scratch.path("started").exists());
    killed.kill().and_then(|()| killed.wait()).unwrap();
    let [one, other] =
        ["a", "b"].map(|out| NIGHT.replace("--no-reduce", &format!("--no-reduce -o {out}")));
    scratch.sh(format!("{one} & {other}; wait"));
    // Both say that a bug is new if neither had finished its reports when the other began.
    let statuses = ["a", "b"]
        .map(|out| scratch.json(format!("{out}/result.json"))["groups"][0]["status"].take());
    assert!(statuses.contains(&json!("new")), "{statuses:?}");
    assert_eq!(night(&scratch, 0), "known 3, known 1");
    assert_eq!(scratch.json("shaderbug-out/result.json")["night"]["number"], 3);
}

fn with_history(version: u32) -> Scratch {
    let scratch = with_corpus(shaders());
    let dump = scratch.read(format!("corpus/stored/history-{version}.sql"));
    rusqlite::Connection::open(scratch.path("h.db")).unwrap().execute_batch(&dump).unwrap();
    scratch
}

#[test]
fn opens_each_stored_format() {
    for version in [1, 2, 3, 4] {
        let scratch = with_history(version);
        assert_eq!(night(&scratch, 0), "known 2, known 1, known 1");
        let stored = groups(&scratch);
        assert_eq!(
            (&stored[0]["url"], &stored[0]["trend"]),
            (&"https://example.org/issues/7".into(), &json!([3, 2]))
        );
        assert!(stored[0]["reproducer"].is_string() && stored[2]["muted"] == true);
        for shard in
            ["shard-1.json", "shard-2.json", "shard-3.json", "shard-4.json", "shard-5.json"]
        {
            let merge =
                format!("shaderbug triage merge corpus/stored/{shard} --no-reduce --db h.db");
            scratch.sh(merge).exits(0).says("0 new, 0 returned").says("shaders/Ends.hlsl");
            let tools = scratch.json("shaderbug-out/result.json")["tools"].take();
            assert_eq!(tools[0]["version"], "shaderbug 0.1.0");
        }
    }
    let scratch = with_corpus(Scratch::new());
    for call in [
        "merge corpus/stored/shard-3.json",
        "merge corpus/stored/shard-4.json",
        "merge corpus/stored/shard-5.json",
        "--spool corpus/stored/spool-1",
    ] {
        scratch.sh(format!("rm -rf shaderbug-out; shaderbug triage {call}")).exits(1);
        assert!(groups(&scratch).iter().all(|it| it["reproducer"].is_string()), "{call}");
    }
}

#[test]
fn a_first_history_keeps_its_commands_though_it_has_no_folders() {
    let scratch = with_history(1);
    let fix = "for name in BinsA BinsB; do cp shaders/Fine.hlsl shaders/$name.hlsl; done";
    scratch.sh(format!("mkdir other && cp -R shaders other && cd other && {fix}")).exits(0);
    scratch.write("list", "cd other && shaderbug compile shaders/BinsA.hlsl -T cs_6_0\ncd other && shaderbug compile shaders/BinsB.hlsl -T cs_6_0");
    scratch.sh("shaderbug triage --commands list --db h.db").exits(0).says("0 fixed");

    let scratch = with_history(1);
    scratch.sh(fix).exits(0);
    scratch.write("shaders/Fine.hlsl", "?");
    assert_eq!(night(&scratch, 1), "known 1, fixed 2, known 1");
    let result = scratch.json("shaderbug-out/result.json");
    assert_eq!(result["newly_rejected"][0]["input"], "shaders/Fine.hlsl");
}

#[test]
fn a_merge_reduces_from_what_its_shards_bring() {
    let scratch = shaders();
    scratch.write("shaders/Ends.hlsl", "#include \"../lib/ends.hlsli\"\n");
    scratch.write("lib/ends.hlsli", ASSERTS);
    let shard = |part: &str| NIGHT.replace("--db h.db", &format!("--shard {part}/2 -o part{part}"));
    scratch.sh(format!("{} && {}", shard("1"), shard("2"))).exits(0);
    scratch.sh("mv shaders kept && mv lib kept-lib && mkdir far").exits(0);
    scratch
        .sh("cd far && shaderbug triage merge ../part* --db ../h.db -o ../shaderbug-out")
        .exits(1);
    let merged = groups(&scratch);
    assert!(
        merged.len() == 2 && merged.iter().all(|it| it["reproducer"].is_string()),
        "{merged:#?}"
    );

    scratch.sh(format!("mv kept shaders && mv kept-lib lib && {}", shard("1"))).exits(0);
    scratch
        .sh("shaderbug triage merge part* --db h.db")
        .exits(2)
        .says("merged on an earlier night");
    scratch.sh(format!("rm -r shaders && {}", shard("1"))).exits(2);
    assert!(!scratch.path("part1/shard.json").exists());
}

#[test]
fn bad_input_names_its_cause() {
    let scratch = shaders();
    scratch.write("notes.txt", "no-such-dxc shaders/Fine.hlsl");
    let newer = "CREATE TABLE t (a); PRAGMA application_id = 1396864359; PRAGMA user_version = 99";
    rusqlite::Connection::open(scratch.path("newer.db")).unwrap().execute_batch(newer).unwrap();
    for (arguments, cause) in [
        ("--commands none.txt", "cannot read none.txt"),
        ("--commands notes.txt", "nothing could be run: no such compiler"),
        ("shaders -- shaderbug compile", "needs {}"),
        ("--logs shaders --db notes.txt", "cannot open the history notes.txt"),
        ("--logs shaders --db newer.db", "a newer shaderbug"),
    ] {
        scratch.sh(format!("shaderbug triage {arguments}")).exits(2).says(cause);
    }
}

#[test]
fn a_list_may_be_written_for_cmd() {
    let scratch = Scratch::new();
    scratch.script("cc", "exit 0");
    scratch.write("shaders/b.hlsl", "void main() {}");
    scratch.write("list", r"./cc shaders\b.hlsl");
    scratch.sh("shaderbug triage --commands list").exits(0).says("1 compiled");
    scratch.write("list", "@cd /d shaders\\\n../cc b.hlsl");
    scratch.sh("shaderbug triage --commands list").exits(2).says("each line runs by itself");
}
