//! Compilers that misbehave, machines that fail, and runs that are stopped. The compilers here
//! are fakes, since no real one misbehaves on demand.

use std::fs;
use std::process::{Child, Stdio};

use crate::common::{INVALID, SHADERBUG, Scratch, eventually, with_corpus};

const CRASH: &str = "if grep -q ddx \"$1\"; then kill -SEGV $$; fi";

/// A shader, and a compiler `cc` that runs `prelude` and then crashes on `ddx`.
fn faulty(prelude: &str) -> Scratch {
    let scratch = Scratch::new();
    let filler: String = (0..30).map(|n| format!("float f{n}() {{ return {n}; }}\n")).collect();
    scratch.write("a.hlsl", filler + "float needed;\nvoid main() { f3(); ddx(needed); }\n");
    scratch.script(
        "cc",
        format!("{}\n{CRASH}", prelude.replace("HERE", &scratch.root().display().to_string())),
    );
    scratch
}

/// The processes that were started with this scratch folder's `TMPDIR`, or one inside it.
fn processes(scratch: &Scratch) -> Vec<String> {
    let mark = format!("TMPDIR={}", scratch.tmp().display());
    let read = |path| String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned();
    let all = fs::read_dir("/proc").unwrap().map(|entry| entry.unwrap().path());
    all.filter(|it| read(it.join("environ")).contains(&mark))
        .map(|it| read(it.join("cmdline")))
        .collect()
}

#[track_caller]
fn assert_leaves_nothing(scratch: &Scratch) {
    eventually("no process is left", || processes(scratch).is_empty());
    eventually("no temporary file is left", || {
        fs::read_dir(scratch.tmp()).unwrap().next().is_none()
    });
}

#[track_caller]
fn assert_reduces(scratch: &Scratch, flags: &str) {
    let before = scratch.read("a.hlsl");
    scratch.sh(format!("shaderbug reduce --smallest {flags} -- ./cc a.hlsl")).exits(0);
    assert_eq!(scratch.read("shaderbug-out/share/repro.hlsl").trim(), "ddx");
    assert_eq!(scratch.read("a.hlsl"), before);
    assert_leaves_nothing(scratch);
}

fn start(scratch: &Scratch, arguments: &str) -> Child {
    let mut command = scratch.command(SHADERBUG);
    command.args(arguments.split(' ')).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
}

fn signal(scratch: &Scratch, mut child: Child, name: &str) -> Option<i32> {
    scratch.sh(format!("kill -{name} {}", child.id()));
    child.wait().unwrap().code()
}

#[test]
fn a_compiler_that_hangs_and_ignores_sigterm() {
    assert_reduces(
        &faulty("trap '' TERM; [ -s \"$1\" ] && ! grep -q ddx \"$1\" && sleep 1000"),
        "",
    );
}

#[test]
fn a_hang_can_be_the_failure() {
    let scratch = faulty("grep -q ddx \"$1\" && sleep 1000");
    scratch.write("a.hlsl", "int a; ddx");
    assert_reduces(&scratch, "--timeout 0.3");
    assert_eq!(scratch.json("shaderbug-out/result.json")["signature"]["kind"], "timeout");
}

#[test]
fn a_compiler_that_leaves_children_and_files() {
    assert_reduces(&faulty("sleep 1000 &\nsetsid sleep 1000 &\nmktemp >/dev/null"), "");
}

#[test]
fn a_compiler_that_floods_its_output() {
    let scratch = faulty("yes warning | head -c 300000000 >&2");
    scratch
        .sh("ulimit -v 1000000 && shaderbug check -- ./cc a.hlsl")
        .exits(1)
        .says("failed: Crash");
    scratch.script("cc", "exec yes");
    scratch
        .sh("ulimit -v 1000000 && shaderbug check --timeout 0.5 -- ./cc a.hlsl")
        .exits(1)
        .says("timeout");
    assert_leaves_nothing(&scratch);
}

#[test]
fn a_compiler_that_eats_memory() {
    let scratch = faulty("head -c 4000000000 /dev/zero | tail");
    scratch.sh("shaderbug check --memory 100 -- ./cc a.hlsl").exits(1).says("out of memory");
    assert_leaves_nothing(&scratch);
}

#[test]
fn a_compiler_that_fails_on_every_other_run() {
    let scratch = faulty("echo >>HERE/runs; [ $(($(wc -l <HERE/runs) % 2)) = 0 ] || exit 0");
    assert_reduces(&scratch, "-j1");
}

#[test]
fn a_full_disk_keeps_the_best_so_far() {
    let scratch = faulty("");
    scratch.sh("shaderbug reduce --smallest --max-tries 1 -- ./cc a.hlsl").exits(0);
    let best = scratch.read("shaderbug-out/private/best.hlsl");
    scratch.sh("ln -s /dev/full shaderbug-out/private/state.json.partial").exits(0);
    scratch
        .sh("shaderbug reduce --smallest -- ./cc a.hlsl")
        .exits(2)
        .says("No space left on device");
    assert_eq!(scratch.read("shaderbug-out/private/best.hlsl"), best);
    assert_reduces(&scratch, "");
}

#[test]
fn a_read_only_source_tree_is_never_written() {
    let scratch = Scratch::new();
    scratch.write("tree/a.hlsl", INVALID);
    // Permissions do not bind root, so the times of last change are compared too.
    let state = || scratch.sh("find tree -printf '%p %C@\\n'").exits(0).stdout;
    scratch.sh("chmod -R a-w tree").exits(0);
    let before = state();
    scratch
        .sh("cd tree && shaderbug reduce -o ../out -- shaderbug compile a.hlsl -T cs_6_0 -Fo a.spv")
        .exits(0);
    assert_eq!(state(), before);
    scratch.sh("chmod -R u+w tree").exits(0);
}

#[test]
fn an_output_folder_loses_nothing() {
    let scratch = faulty("");
    assert_reduces(&scratch, "");
    let first = scratch.read_all("shaderbug-out/share");
    scratch.write("a.hlsl", "int b = ddx(2);");
    assert_reduces(&scratch, "");
    assert_eq!(scratch.read_all("shaderbug-out/earlier/1/share"), first);
    scratch.write("mine/share/notes.txt", "mine");
    scratch.sh("shaderbug reduce -o mine -- ./cc a.hlsl").exits(2).says("choose another folder");
    assert_eq!(scratch.read("mine/share/notes.txt"), "mine");
}

#[test]
fn a_stopped_run_leaves_nothing_and_resumes() {
    for (name, status) in [("INT", Some(2)), ("TERM", Some(2)), ("KILL", None)] {
        let scratch = faulty(
            "[ -e HERE/slow ] && [ -s \"$1\" ] && ! grep -q f9 \"$1\" && ! grep -q f3 \"$1\" && touch HERE/reached && sleep 1000",
        );
        scratch.write("slow", "");
        let child = start(&scratch, "reduce --smallest -j1 -- ./cc a.hlsl");
        eventually("the search is under way", || scratch.path("reached").exists());
        scratch
            .sh("shaderbug reduce --smallest -- ./cc a.hlsl")
            .exits(2)
            .says("another shaderbug is using");
        assert_eq!(signal(&scratch, child, name), status);
        assert_leaves_nothing(&scratch);
        let best = scratch.read("shaderbug-out/private/best.hlsl");
        assert!(best.contains("ddx") && !best.contains("f9"), "{best}");
        fs::remove_file(scratch.path("slow")).unwrap();
        scratch
            .sh("shaderbug reduce --smallest -- ./cc a.hlsl")
            .exits(0)
            .says("resuming from")
            .says("-> 1 tokens");
    }
}

#[test]
fn a_kill_at_any_moment_spoils_nothing() {
    let (scratch, mut random) = (Scratch::new(), fastrand::Rng::with_seed(8));
    scratch.write("a.hlsl", INVALID);
    for round in 0..12 {
        let child = start(&scratch, "reduce a.hlsl -T cs_6_0");
        std::thread::sleep(std::time::Duration::from_millis(random.u64(..100 * round + 10)));
        signal(&scratch, child, if round % 3 == 0 { "INT" } else { "KILL" });
        eventually("no process is left", || processes(&scratch).is_empty());
    }
    scratch.sh("shaderbug reduce a.hlsl -T cs_6_0").exits(0).says("buf0.InterlockedAdd");
    assert_eq!(scratch.read("a.hlsl"), INVALID);
}

#[test]
fn a_resident_compiler_outlasts_cancelled_tries() {
    let scratch = with_corpus(Scratch::new());
    // With more jobs than cores, many forks are cancelled before they have run at all.
    for _ in 0..4 {
        scratch.sh("rm -rf out; shaderbug reduce -j16 -o out corpus/hlsl/histogram.hlsl -T cs_6_0 -E CountPixels").exits(0);
        assert_eq!(scratch.json("out/result.json")["resident"], true);
    }
}
