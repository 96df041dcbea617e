//! Exceptions, limits and leftovers, with a compiler that goes wrong on request.

use std::path::PathBuf;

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

/// The folder in /proc of the live faulty.exe that another has started with this word.
fn child_with(word: &str) -> Option<PathBuf> {
    let has_word = |process: &PathBuf| {
        let line = std::fs::read_to_string(process.join("cmdline")).unwrap_or_default();
        line.starts_with("faulty") && line.contains(word)
    };
    std::fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path()).find(has_word)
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
fn an_assertion_that_only_a_debugger_hears_has_its_text() {
    for host in HOSTS {
        let found = &check(host, &scratch(), "", "assert")["signature"];
        assert_eq!([&found["message"], &found["location"]], ["Width > 0", "Low.cpp:7"], "{host:?}");
    }
}

#[test]
fn only_an_exception_is_a_crash() {
    let scratch = scratch();
    for host in HOSTS {
        for way in ["hresult", "notice"] {
            assert_eq!(check(host, &scratch, "", way)["verdict"], "unknown", "{host:?} {way}");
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
fn a_hang_is_placed_in_the_function_that_spins() {
    let scratch = scratch();
    for host in HOSTS {
        assert_eq!(
            check(host, &scratch, "--timeout 4", "spin")["title"],
            "Hang in unroll_loops",
            "{host:?}"
        );
    }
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
        eventually("the child is gone", || child_with(&mark).is_none());
    }
}

#[test]
fn nothing_outlives_a_killed_shaderbug() {
    let (scratch, mark) = (scratch(), format!("linger-killed-{}", std::process::id()));
    let mut shaderbug = wine::shaderbug_exe(&scratch);
    let arguments = ["check", "--timeout", "100", "--", r".\faulty.exe", "hang", &mark, "a.hlsl"];
    let mut running = shaderbug.args(arguments).spawn().unwrap();
    eventually("the child runs", || child_with(&mark).is_some());
    let sandbox = child_with(&mark).unwrap().join("cwd").read_link().unwrap();
    assert!(sandbox.join("a.hlsl").exists() && sandbox != scratch.root());
    running.kill().and_then(|()| running.wait()).unwrap();
    eventually("the child is gone", || child_with(&mark).is_none());
    eventually("the temporary files are gone", || !sandbox.exists());
}
