//! Exceptions, limits and leftovers, with a compiler that goes wrong on request.

use serde_json::Value;

use crate::common::{Ran, Scratch, eventually};
use crate::wine::{self, HOSTS, Host};

fn scratch() -> Scratch {
    let scratch = wine::scratch();
    scratch.write("a.hlsl", "void main() {}\n");
    scratch
}

fn check(host: Host, scratch: &Scratch, flags: &str, way: &str) -> Value {
    let arguments = format!("check --json {flags}");
    host.run(scratch, arguments.trim(), &format!(r".\faulty.exe {way} a.hlsl")).json()
}

/// How many live processes have this word on their command line.
fn count_running(word: &str) -> usize {
    let processes = std::fs::read_dir("/proc").unwrap().flatten();
    let lines = processes.filter_map(|process| std::fs::read(process.path().join("cmdline")).ok());
    lines
        .filter(|line| line.starts_with(b"faulty") && String::from_utf8_lossy(line).contains(word))
        .count()
}

#[test]
fn an_exception_has_its_stack_whether_caught_or_not() {
    let scratch = scratch();
    for host in HOSTS {
        for (way, function) in [
            ("loads", "lower_loads"),
            ("stores", "lower_stores"),
            ("caught", "lower_loads"),
            ("driver", "lower_stores"),
        ] {
            let frames = &check(host, &scratch, "", way)["signature"]["frames"];
            assert_eq!(frames[0], function, "{host:?} {way}");
        }
    }
    // Wine raises no exception for this, so only the Linux binary can see it.
    assert_eq!(check(Host::Linux, &scratch, "", "overflow")["signature"]["frames"][0], "recurse");
}

#[test]
fn only_an_exception_is_a_crash() {
    let scratch = scratch();
    for host in HOSTS {
        for way in ["hresult", "notice"] {
            assert_eq!(check(host, &scratch, "", way)["verdict"], "rejected", "{host:?} {way}");
        }
    }
}

/// Wine's debugger is what would show the dialog.
#[test]
fn a_crash_under_wine_starts_no_debugger() {
    let (scratch, report) = (scratch(), "Backtrace:");
    Ran::of(wine::command(&scratch, "wine").env_remove("DISPLAY").args(["faulty.exe", "loads"]))
        .says(report);
    let arguments = format!("check --json --expect {report}");
    assert_eq!(
        Host::Linux.run(&scratch, &arguments, "faulty.exe loads a.hlsl").json()["matches"],
        false
    );
}

#[test]
fn the_memory_limit_counts_a_compilers_children() {
    let found = check(Host::Windows, &scratch(), "--memory 100", "hoarding-child");
    assert_eq!(found["signature"]["message"], "out of memory");
}

#[test]
fn a_hang_is_killed_with_its_children() {
    let scratch = scratch();
    for host in HOSTS {
        let mark = format!("linger-{host:?}-{}", std::process::id());
        assert_eq!(
            check(host, &scratch, "--timeout 2", &format!("hang {mark}"))["verdict"],
            "timeout"
        );
        eventually("the child is gone", || count_running(&mark) == 0);
    }
}

#[test]
fn nothing_outlives_a_killed_shaderbug() {
    let (scratch, mark) = (scratch(), format!("linger-killed-{}", std::process::id()));
    let mut shaderbug = wine::shaderbug_exe(&scratch);
    let arguments = ["check", "--timeout", "100", "--", r".\faulty.exe", "hang", &mark, "a.hlsl"];
    let mut running = shaderbug.args(arguments).spawn().unwrap();
    eventually("the child runs", || count_running(&mark) == 1);
    running.kill().and_then(|()| running.wait()).unwrap();
    eventually("the child is gone", || count_running(&mark) == 0);
}
