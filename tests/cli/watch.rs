use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use serde_json::Value;

use crate::common::{ASSERTS, COMPILES, INVALID, SHADERBUG, Scratch, assert_lacks, eventually};

const WATCH: &str = "shaderbug watch --spool spool --";
const CRASH: &str = "echo \"LLVM ERROR: no room for $2\" >&2; exit 1";

fn cases(scratch: &Scratch) -> Vec<Value> {
    let names = scratch.sh("ls spool/*.json").stdout;
    names.lines().map(|name| scratch.json(name)).collect()
}

fn groups(scratch: &Scratch) -> Vec<Value> {
    scratch.json("shaderbug-out/result.json")["groups"].as_array().unwrap().clone()
}

#[test]
fn the_build_sees_just_what_the_compiler_does() {
    let scratch = Scratch::new();
    scratch.write("a.hlsl", COMPILES);
    scratch.write("file", "");
    let bytes: Vec<u8> = (0..300_000_u32).map(|at| (at * 7 % 256) as u8).collect();
    scratch.write("bytes", bytes);
    scratch.sh("mkdir full && ln -s /dev/full full/dropped").exits(0);
    let compilers = [
        "cat; cat bytes >&2",
        "printf '[%s]' \"$@\"; pwd; env | sort; umask; grep SigIgn /proc/$$/status; exit 7",
        "for n in 1 2 3 4 5 6 7 8 9; do echo out; echo err >&2; done; exit 1",
        "(sleep 0.3; echo late) & echo early",
        "echo 'LLVM ERROR: no room' >&2; exit 70",
        "echo dying; kill -SEGV $$",
        "kill -KILL $$",
        "kill -TERM $$",
    ];
    for body in compilers {
        scratch.script("cc", body);
        for redirection in ["", "2>&1", ">/dev/null"] {
            let seen = |front: &str| {
                let line = format!(
                    "trap '' HUP; exec {front} ./cc a.hlsl '' 'a b' --help \"$(printf '\\377')\" <bytes {redirection}"
                );
                scratch.command("sh").args(["-c", &line]).output().unwrap()
            };
            let alone = seen("");
            for spool in ["spool", "file", "file/below", "full --max-size 0"] {
                let watched = seen(&format!("shaderbug watch --spool {spool} --"));
                let same_end = (alone.status.code(), alone.status.signal())
                    == (watched.status.code(), watched.status.signal());
                assert!(same_end, "{body} {redirection}, {spool}: {}", watched.status);
                let place = spool.split(' ').next().unwrap();
                let notice = format!("shaderbug: this failure could not be stored in {place}\n");
                let is_lost = spool != "spool" && watched.status.code() != Some(0);
                for (alone, watched) in
                    [(&alone.stdout, watched.stdout), (&alone.stderr, watched.stderr)]
                {
                    let own = watched.strip_suffix(notice.as_bytes()).filter(|_| is_lost);
                    assert!(*alone == own.unwrap_or(&watched), "{body} {redirection}, {spool}");
                }
            }
        }
    }
    scratch.sh(format!("{WATCH} no-such-dxc a.hlsl")).exits(127).says("no-such-dxc");
    scratch.sh(format!("{WATCH} ./a.hlsl")).exits(126);
}

#[test]
fn streams_that_close_fill_up_or_stay_open_act_as_without_it() {
    let scratch = Scratch::new();
    scratch.sh(format!("({WATCH} yes; echo $? >status) | head -1")).exits(0);
    assert_eq!(scratch.read("status"), "141\n");
    scratch.sh(format!("{WATCH} echo lost >/dev/full")).exits(1);
    scratch.script("cc", "(until [ -e done ]; do sleep 0.05; done; echo daemon) &");
    scratch.sh(format!("{WATCH} ./cc >log 2>&1 && touch done")).exits(0);
    eventually("the daemon's line is passed on", || scratch.read("log") == "daemon\n");
    assert!(cases(&scratch).is_empty());
}

#[test]
fn a_terminal_stays_the_compilers_own_and_its_failures_are_still_caught() {
    let scratch = Scratch::new();
    scratch.write("a.hlsl", COMPILES);
    scratch.script("cc", format!("[ -t 1 ] && [ -t 2 ] && echo colours; {CRASH}"));
    scratch
        .sh(format!("script -qec '{WATCH} ./cc a.hlsl lamps' /dev/null"))
        .exits(1)
        .says("colours");
    scratch.sh("shaderbug triage --spool spool --no-reduce").exits(1).says("no room for lamps");
}

#[test]
fn a_spool_that_never_answers_lets_the_build_go_on() {
    let scratch = Scratch::new();
    scratch.write("a.hlsl", COMPILES);
    scratch.script("cc", CRASH);
    scratch.write("spool/.lock", "");
    let lock = std::fs::File::open(scratch.path("spool/.lock")).unwrap();
    lock.lock().unwrap();
    assert_eq!(
        scratch.sh(format!("{WATCH} ./cc a.hlsl it")).exits(1).stderr,
        "LLVM ERROR: no room for it\n"
    );
    scratch.sh("shaderbug triage --spool spool").exits(2).says("lacks 1 of the failures");
    // Opening a pipe that nobody reads waits for ever, as a dead file server does.
    scratch
        .sh(format!("mkdir dead && mkfifo dead/.lock && {} true", WATCH.replace(" spool", " dead")))
        .exits(0);
}

#[test]
fn stopping_it_stops_the_compiler() {
    for (signal, number, last_words) in [("TERM", 15, "cleaned\n"), ("KILL", 9, "")] {
        let scratch = Scratch::new();
        let clean_up = "trap 'echo cleaned >said; trap - TERM; kill $$' TERM";
        scratch.script(
            "cc",
            format!(": >said; {clean_up}; echo $$ >p; mv p pid; while :; do sleep 0.05; done"),
        );
        let mut watch = scratch.command(SHADERBUG);
        watch.args(["watch", "--spool", "spool", "--", "./cc"]).stdout(Stdio::null());
        let mut watch = watch.stderr(Stdio::null()).spawn().unwrap();
        eventually("the compiler runs", || scratch.path("pid").exists());
        scratch.sh(format!("kill -{signal} {}", watch.id())).exits(0);
        assert_eq!(watch.wait().unwrap().signal(), Some(number));
        let is_running = || scratch.sh("ps -o stat= -p $(cat pid) | grep -qv Z").status == 0;
        eventually("the compiler has ended", || !is_running());
        assert_eq!((&*scratch.read("said"), cases(&scratch).len()), (last_words, 0));
    }
}

#[test]
fn a_case_is_reduced_after_its_files_have_gone() {
    let scratch = Scratch::new();
    let top = scratch.path("my tree");
    let main = format!("#include \"{}/gen/all.h\"\n#include \"../same/bins.h\"\n", top.display());
    scratch.write("my tree/fx/a.hlsl", main);
    scratch.write("my tree/gen/all.h", b"// caf\xe9\n#include \"deep.h\"\n");
    scratch.write("my tree/inc/deep.h", "#if ON\n#define BINS\n#endif\n");
    scratch.write("my tree/lib/bins.h", format!("#ifdef BINS\n{INVALID}#endif\n"));
    scratch.write("my tree/b.hlsl", ASSERTS);
    scratch.write("my tree/fine.hlsl", COMPILES);
    scratch.write("my tree/wrong.hlsl", "?");
    scratch.write("my tree/flags.rsp", format!("-T cs_6_0 -DON=1 -I \"{}/inc\"", top.display()));
    let compile = "shaderbug watch --spool ../spool -- shaderbug compile @flags.rsp -Fo out/a.spv";
    let shaders = "\"$PWD/fx/a.hlsl\" b.hlsl b.hlsl fine.hlsl wrong.hlsl";
    scratch.sh(format!(
        "cd 'my tree'; mkdir out; ln -s lib same; for it in {shaders}; do {compile} \"$it\"; done"
    ));
    assert_eq!(cases(&scratch).len(), 2);
    scratch.sh("rm -r 'my tree' && mv spool moved").exits(0);
    let triage = "shaderbug triage --spool moved --db h.db";
    scratch.sh(triage).exits(1).says("2 new").says("my tree/fx/a.hlsl");
    for group in groups(&scratch) {
        let share = format!("shaderbug-out/groups/{}/share", group["id"].as_str().unwrap());
        assert_lacks(&scratch.read_all(&share), "bins ends tree unpacked");
        assert_ne!(scratch.sh(format!("cd {share} && sh repro.sh")).status, 0);
    }
    scratch.sh(triage).exits(0).says("2 known");
}

#[test]
fn a_link_or_a_copy_stands_for_the_compiler() {
    for (make, name) in [("ln -s", "dxc"), ("cp", "dxc"), ("ln -s", "house-cc")] {
        let scratch = Scratch::new();
        scratch.write("a.hlsl", "float f() { return sin(1); }");
        scratch.script(
            format!("real/{name}"),
            format!("grep -qs -- sin \"$1\" || exec echo real \"$@\"; {CRASH}"),
        );
        scratch
            .sh(format!("mkdir a b && {make} {SHADERBUG} a/{name} && ln -s {SHADERBUG} b/{name}"))
            .exits(0);
        let path = "PATH=$PWD/a:$PWD/b:$PWD/a:$PWD/real:$PATH";
        scratch.sh(format!("{path} {name} --version")).exits(0).says("real --version");
        scratch.sh(format!("{path} {name} a.hlsl")).exits(1).says("no room");
        scratch.sh(format!("{path} SHADERBUG_SPOOL=spool {name} a.hlsl -O1")).exits(1);
        scratch.write(
            format!("a/{name}.watch"),
            format!("\u{feff}spool = ../spool\r\ncompiler = ../real/{name}\r\n"),
        );
        scratch.sh(format!("cd real && env -i ../a/{name} ../a.hlsl -O2")).exits(1).says("no room");
        let caught = cases(&scratch).len();
        assert!(caught >= 2, "{make} {name}");
        // Our own tries go through the link too, and are not caught.
        scratch.sh(format!("{path} shaderbug reduce --smallest -- {name} a.hlsl -O3")).exits(0);
        assert_eq!(cases(&scratch).len(), caught);
    }
    let scratch = Scratch::new();
    scratch.sh(format!("ln -s {SHADERBUG} sb && ln -s {SHADERBUG} dxc")).exits(0);
    scratch.sh("SHADERBUG_SPOOL=spool ./sb --version").exits(0).says("shaderbug");
    scratch.sh("PATH=$PWD ./dxc a.hlsl").exits(127).says("the real dxc");
}

#[test]
fn many_compiles_share_a_spool_of_limited_size() {
    let scratch = Scratch::new();
    scratch.script("cc", CRASH);
    scratch.write("a.hlsl", "x".repeat(150_000));
    scratch.write("huge.hlsl", "x".repeat(2 << 20));
    scratch.write("spool/my-notes.json.partial", "mine");
    let watch = "shaderbug watch --spool spool --max-size 1 -- ./cc";
    scratch.sh(format!("{watch} a.hlsl rare; {watch} huge.hlsl huge")).exits(1);
    scratch.sh(format!("for n in $(seq 12); do {watch} a.hlsl common -D$n & done; wait")).exits(0);
    let bytes: u64 = scratch.sh("cat spool/*.json | wc -c").stdout.trim().parse().unwrap();
    assert!(bytes <= 1 << 20 && cases(&scratch).len() == 7, "{bytes}");
    assert_eq!(scratch.read("spool/my-notes.json.partial"), "mine");
    let triage = "shaderbug triage --spool spool --no-reduce --db h.db";
    scratch.sh(triage).exits(1).says("for rare").says("for huge").says("larger than the spool");
    scratch.sh(triage).exits(2).says("lacks 7 of the failures");
    scratch.sh(format!("rm spool/dropped && {triage}")).exits(0).says("3 known");
}

#[test]
fn a_caught_failure_counts_until_its_case_is_seen_to_be_fixed() {
    let scratch = Scratch::new();
    let triage = "PATH=$PWD/other:$PATH shaderbug triage --spool spool --no-reduce --db h.db";
    scratch.write("a.hlsl", COMPILES);
    scratch.sh(format!("mkdir spool && {triage}")).exits(2).says("never written");
    scratch.sh(format!("{WATCH} true a.hlsl && {triage}")).exits(0).says("0 new");
    scratch.script("bin/house-cc", CRASH);
    scratch.sh(format!(
        "{WATCH} bin/house-cc a.hlsl steady; {WATCH} bin/house-cc a.hlsl flaky; rm -r bin"
    ));
    scratch.sh(triage).exits(1).says("2 new").says("no such compiler");
    scratch.sh(triage).exits(2).says("2 known");
    scratch.script("other/house-cc", format!("[ $2 = flaky ] || {{ {CRASH}; }}"));
    scratch.sh(triage).exits(0).says("2 known").says("here it compiles");
    scratch.script("other/house-cc", "exit 0");
    scratch.sh(triage).exits(0).says("1 known, 1 fixed");
    assert!(groups(&scratch)[1]["title"].as_str().unwrap().contains("steady"));
}

#[test]
fn a_failure_is_caught_wherever_the_compiler_says_it() {
    let scratch = Scratch::new();
    scratch.write("a.hlsl", COMPILES);
    for (count, body) in [
        "echo 'LLVM ERROR: in a file' >\"$3\"; exit 5",
        "echo 'Missing functionality: and exits with 0'",
        "seq 500000; echo 'LLVM ERROR: after a flood'; exit 1",
        "rm \"$1\"; kill -SEGV $$",
    ]
    .into_iter()
    .enumerate()
    {
        scratch.script("dxc", body);
        scratch.sh(format!("{WATCH} ./dxc a.hlsl -Fe {count}.log"));
        assert_eq!(cases(&scratch).len(), count + 1, "{body}");
    }
}

#[test]
fn a_damaged_case_is_named_and_writes_nothing_outside_itself() {
    let scratch = Scratch::new();
    scratch.write("a.hlsl", ASSERTS);
    scratch.sh(format!("{WATCH} shaderbug compile a.hlsl -T cs_6_0"));
    let (name, case) = (scratch.sh("ls spool/*.json").stdout, cases(&scratch).remove(0));
    let mut escaping = case.clone();
    escaping["files"]["stored"]["snapshot"]["folders"][0] = "../../../escaped".into();
    for (text, cause) in [
        ("{".to_owned(), "cannot read the case"),
        (case.to_string().replace("\"format\":1", "\"format\":99"), "a newer shaderbug"),
        (escaping.to_string(), "outside itself"),
    ] {
        scratch.write(name.trim(), text);
        assert_ne!(scratch.sh("shaderbug triage --spool spool").says(cause).status, 0);
    }
    assert!(!scratch.path("escaped").exists());
}

#[test]
fn a_failure_that_leaves_no_trace_in_the_spool_is_told_to_the_build() {
    let scratch = Scratch::new();
    scratch.write("a.hlsl", COMPILES);
    scratch.write("spool", "a file");
    scratch.script("cc", CRASH);
    scratch.sh(format!("{WATCH} ./cc a.hlsl lamps")).exits(1).says("could not be stored in spool");
    scratch.script("cc", "echo 'a.hlsl:1: error: no lamp' >&2; exit 1");
    assert_lacks(&scratch.sh(format!("{WATCH} ./cc a.hlsl")).exits(1).stderr, "stored");
}

#[test]
fn what_check_calls_a_failure_at_status_0_is_stored() {
    let scratch = Scratch::new();
    scratch.write("a.hlsl", COMPILES);
    for body in [
        "echo 'UNREACHABLE executed at Low.cpp:3!' >&2",
        "echo 'double free or corruption (out)' >&2",
        "sh -c 'kill -SEGV $$'; echo done",
    ] {
        scratch.script("cc", body);
        scratch.sh("shaderbug check -- ./cc a.hlsl").exits(1);
        scratch.sh(format!("rm -rf spool; {WATCH} ./cc a.hlsl")).exits(0);
        assert_eq!(cases(&scratch).len(), 1, "{body}");
    }
}

#[test]
fn ignored_signals_stay_ignored() {
    let scratch = Scratch::new();
    for ignored in ["CHLD", "PIPE", "HUP,CHLD,PIPE"] {
        let mask = |front: &str| {
            let line =
                format!("env --ignore-signal={ignored} {front} grep SigIgn /proc/self/status");
            scratch.sh(line).exits(0).stdout
        };
        assert_eq!(mask(WATCH), mask(""));
    }
}

#[test]
fn the_lines_of_parallel_compiles_stay_whole() {
    let scratch = Scratch::new();
    scratch.script(
        "cc",
        "line=$(printf \"$1%.0s\" $(seq 99)); for n in $(seq 3000); do echo $line; done",
    );
    let builds = format!("for letter in a b c; do {WATCH} ./cc $letter & done; wait");
    let log = scratch.sh(format!("({builds}) | (sleep 1; cat)")).stdout;
    let is_whole = |line: &&str| *line == line[..1].repeat(99);
    assert_eq!(log.lines().filter(|line| !line.is_empty()).filter(is_whole).count(), 9000);
}
