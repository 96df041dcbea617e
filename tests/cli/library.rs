//! The host of DXC's library, with a library that crashes and hangs on request. `tests/windows`
//! has the real one.

use crate::common::{Ran, SHADERBUG, Scratch, repository};

const COMMAND: &str = "-- lib/libdxcompiler.so tide.hlsl -T ps_6_0 -Fo tide.dxil";

fn with_library(flags: &str) -> Scratch {
    let scratch = Scratch::new();
    let source = repository().join("tests/cli/faulty_library.c");
    scratch.write("library.c", std::fs::read(source).unwrap());
    scratch
        .sh(format!("mkdir lib && cc -shared -fPIC {flags} library.c -o lib/libdxcompiler.so"))
        .exits(0);
    scratch
}

fn run(scratch: &Scratch, arguments: &str) -> Ran {
    let mut shaderbug = scratch.command(SHADERBUG);
    scratch.sh("touch diary").exits(0);
    shaderbug.env("DIARY", scratch.path("diary")).env("SHADERBUG_WRITABLE", scratch.path("diary"));
    Ran::of(shaderbug.args(arguments.split(' ')).args(COMMAND.split(' ')))
}

#[test]
fn a_host_stays_up_until_it_crashes_or_hangs() {
    let scratch = with_library("");
    let body = "float a = ddx(x); float b = sin(a) + cos(x); if (b > 1) { b = a * x; }";
    scratch.write(
        "tide.hlsl",
        format!("float main(float x : X) : SV_Target {{ {body} return ddy(b); }}"),
    );
    run(&scratch, "reduce -j1 --timeout 1 -o out").exits(0);
    let result = scratch.read("out/share/repro.hlsl");
    assert!(result.contains("ddx") && !result.contains("sin"), "{result}");
    assert!(scratch.read("out/share/repro.sh").contains("${COMPILER:-dxc}"));

    let diary = scratch.read("diary");
    let events: Vec<(&str, &str)> = diary.lines().filter_map(|line| line.split_once(' ')).collect();
    let life = |host: &str| -> String {
        events.iter().filter(|(process, _)| *process == host).map(|(_, letter)| *letter).collect()
    };
    let lives: Vec<String> = events.iter().map(|(host, _)| life(host)).collect();
    assert!(lives.iter().any(|life| life.contains("cX")), "no host served twice: {diary}");
    assert!(diary.contains('H'), "{diary}");
    for life in &lives {
        let end = life.trim_start_matches(['L', 'c']);
        assert!(end == "X" || end.chars().all(|letter| letter == 'H'), "{diary}");
    }
    let has_waited = |(at, &(host, letter)): (usize, &(&str, &str))| {
        let later = &events[at + 1..];
        let first_request = later.iter().position(|(process, _)| *process == host);
        letter == "L" && later[..first_request.unwrap_or(0)].iter().any(|(_, other)| *other != "L")
    };
    assert!(events.iter().enumerate().any(has_waited), "no spare was used: {diary}");
    let last_crash = events.iter().rfind(|(_, letter)| *letter == "X").unwrap();
    assert_eq!(life(last_crash.0), "LX", "the last run was not fresh: {diary}");
}

#[test]
fn the_tables_of_an_older_build_are_recognised() {
    let scratch = with_library("-DOLD_ABI");
    for (shader, status, verdict) in [("sin(x)", 0, "compiled"), ("ddx(x)", 1, "failed")] {
        scratch.write("tide.hlsl", shader);
        assert_eq!(run(&scratch, "check --json").exits(status).json()["verdict"], verdict);
    }
}

#[test]
fn a_library_that_is_not_dxc_is_no_verdict() {
    let scratch = with_library("-DDxcCreateInstance=other");
    scratch.write("tide.hlsl", "sin(x)");
    run(&scratch, "check").exits(2).says("no function DxcCreateInstance");
    scratch.write("lib/libdxcompiler.so", "version https://git-lfs.github.com/spec/v1\n");
    run(&scratch, "check").exits(2).says("cannot use");
    scratch.write("dxcompiler.dll", "MZ");
    scratch
        .shaderbug(&["check", "--", "dxcompiler.dll", "tide.hlsl"])
        .exits(2)
        .says("shaderbug.exe");
}

#[test]
fn three_of_the_librarys_codes_are_failures() {
    let scratch = Scratch::new();
    let cast = Some("cast<X>() argument of incompatible type!");
    for (log, message) in [
        ("Operation failed - error code 0x80aa001b.", Some("LLVM Fatal Error")),
        ("Validation failed - error code 0x80aa001c.", Some("UNREACHABLE executed")),
        ("Assembly failed - error code 0x80aa001d.", cast),
        ("dxc failed : error code 0x80AA001D.", cast),
        ("dxc failed : Internal Compiler Error - Cast of incompatible type!", cast),
        ("Operation failed - error code 0x80aa0009.", None),
        ("Operation failed - error code 0x80004005.", None),
    ] {
        scratch.write("a.log", format!("{log}\r\n"));
        let found = scratch.shaderbug(&["signature", "--json", "a.log"]).json();
        assert_eq!(found[0]["signature"]["message"].as_str(), message, "{log}");
    }
}
