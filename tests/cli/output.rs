//! The output folder loses nothing of the user's, and shows nothing of an earlier night as tonight's.

use crate::common::{ASSERTS, COMPILES, Scratch};

const NIGHT: &str = "shaderbug triage --no-reduce -o out a.hlsl -- ./cc {}";

fn passing() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("a.hlsl", COMPILES);
    scratch.script("cc", "exit 0");
    scratch
}

#[test]
fn reports_that_the_user_wrote_or_changed_are_set_aside() {
    let scratch = passing();
    scratch.write("out/index.html", "my page");
    scratch.write("out/.lock", "my lock");
    scratch
        .sh(format!("{NIGHT} && echo 'my note' >>out/summary.md && {NIGHT} && {NIGHT}"))
        .exits(0);
    assert_eq!(scratch.read("out/.lock"), "my lock");
    assert_eq!(
        scratch.sh("cd out/earlier; find . -type f | sort; tail -qn1 */*").stdout,
        "./1/index.html\n./2/summary.md\nmy pagemy note\n"
    );
}

#[test]
fn a_share_that_the_user_has_changed_is_set_aside() {
    let scratch = Scratch::new();
    scratch.write("a.hlsl", ASSERTS);
    let reduce = "shaderbug reduce -o out a.hlsl -T cs_6_0";
    scratch.sh(format!("{reduce} && {reduce} && [ ! -e out/earlier ]")).exits(0);
    scratch.sh(format!("echo 'my note' >>out/share/report.md && {reduce}")).exits(0);
    assert!(scratch.read("out/earlier/1/share/report.md").ends_with("my note\n"));
    assert!(!scratch.read("out/share/report.md").contains("my note"));
}

#[test]
fn a_night_that_does_not_finish_leaves_reports_that_say_so() {
    let scratch = passing();
    for (flags, reason) in
        [("--commands absent.txt", "absent"), ("--db cc a.hlsl -- ./cc {}", "cc")]
    {
        scratch.sh(NIGHT).exits(0);
        scratch.sh(format!("shaderbug triage -o out {flags}")).exits(2);
        assert!(scratch.read("out/junit.xml").contains("<error"));
        assert!(scratch.read("out/summary.md").contains(reason));
        assert!(scratch.read("out/index.html").contains("did not finish"));
        assert!(!scratch.path("out/result.json").exists());
    }
}

#[test]
fn a_disk_without_locks_serves_as_well() {
    let scratch = passing();
    scratch.write(
        "a.c",
        "#include <errno.h>\nint flock(int file, int how) { errno = ENOLCK; return -1; }",
    );
    scratch.script("crash", "echo 'LLVM ERROR: no room' >&2; exit 1");
    let watch = "shaderbug watch --spool spool -- ./crash a.hlsl";
    let setup = "cc -shared -fPIC a.c -o a.so; export LD_PRELOAD=$PWD/a.so";
    scratch.sh(format!("{setup}; {watch}; ls spool/*.json && {NIGHT}")).exits(0);
}

#[test]
fn a_shard_json_of_the_users_is_kept() {
    let scratch = passing();
    scratch.write("out/shard.json", "mine");
    scratch.sh(NIGHT).exits(0);
    assert_eq!(scratch.read("out/shard.json"), "mine");
    scratch.sh(NIGHT.replace("--no-reduce", "--shard 1/1")).exits(0);
    assert_eq!(scratch.read("out/earlier/1/shard.json"), "mine");
}

#[test]
fn private_files_that_the_user_has_changed_are_set_aside() {
    let scratch = Scratch::new();
    scratch.write("a.hlsl", ASSERTS);
    let reduce = "shaderbug reduce -o out a.hlsl -T cs_6_0";
    let edit = "for file in out/private/*.hlsl out/private/*.t??; do echo my note >>$file; done";
    let count = "grep -rl 'my note' out | wc -l";
    let before = scratch.sh(format!("{reduce} >/dev/null && {edit} && {count}")).exits(0).stdout;
    assert_ne!(before.trim(), "0");
    assert_eq!(scratch.sh(format!("{reduce} >/dev/null && {count}")).exits(0).stdout, before);
}
