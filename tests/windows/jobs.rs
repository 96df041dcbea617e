//! Each job, on real bugs of Microsoft's DXC.

use serde_json::json;

use crate::common::{Ran, assert_lacks};
use crate::wine::{self, HOSTS, Host, NEW, OLD, scratch};

const CAST: &str = "cast<X>()";
/// Two bugs that print the same line. In a shader with both, the first is the one that is met.
const HEAP: &str = "if (laneIndex > 1) { ResourceDescriptorHeap[laneIndex + 2]; }";
const STATIC_BUFFER: &str = "static RWBuffer<float> tideAlias = tideHeights; tideAlias[0] = 1;";

fn shader(body: &str) -> String {
    format!(
        "RWBuffer<float> tideHeights;\r\nfloat SwellAt(float moonPhase) {{ return moonPhase * 2; }}\r\n\
         [numthreads(8, 1, 1)]\r\nvoid StepTide(uint laneIndex : SV_GroupIndex) {{\r\n\
         tideHeights[laneIndex] = SwellAt(laneIndex);\r\n{body}\r\n}}\r\n"
    )
}

fn dxc(version: &str, rest: &str) -> String {
    format!(r"{version}\dxc.exe /T cs_6_6 /E StepTide {rest}")
}

const PRIVATE: &str = "tide swell moonPhase laneIndex";

#[test]
fn a_typo_is_an_ordinary_error() {
    let scratch = scratch();
    scratch.write("tide.hlsl", shader("undeclared = 1;"));
    for host in HOSTS {
        let ran = host.run(&scratch, "check --json", &dxc(NEW, "tide.hlsl")).exits(0);
        assert_eq!(ran.json()["verdict"], "rejected", "{host:?}");
    }
}

#[test]
fn a_reduction_stays_on_the_first_of_two_failed_casts() {
    for host in HOSTS {
        let scratch = scratch();
        scratch.write("fx/tide.hlsl", shader(&format!("{HEAP}\r\n{STATIC_BUFFER}")));
        host.run(&scratch, "reduce -o out", &dxc(NEW, r"fx\tide.hlsl")).exits(0);
        let result = scratch.read("out/share/repro.hlsl");
        assert!(
            result.contains("ResourceDescriptorHeap") && !result.contains("static"),
            "{result}"
        );
        assert_lacks(&scratch.read_all("out/share"), PRIVATE);

        let mut cmd = wine::command(&scratch, "wine");
        cmd.args(["cmd", "/c", "repro.cmd"]).current_dir(scratch.path("out/share"));
        let compiler = wine::on_drive(&scratch.path(NEW).join("dxc.exe"));
        assert_ne!(Ran::of(cmd.env("COMPILER", compiler)).says(CAST).status, 0);
    }
}

#[test]
fn two_failed_casts_are_two_groups() {
    for host in HOSTS {
        let scratch = scratch();
        scratch.write("night/a.hlsl", shader(HEAP));
        scratch.write("night/b.hlsl", shader(STATIC_BUFFER));
        scratch.write("night/c & d.hlsl", shader("ResourceDescriptorHeap[0];"));
        scratch.write("night/fine.hlsl", shader(""));
        host.run(&scratch, "triage night --db history.db -o out", &dxc(NEW, "{}")).exits(1);
        let result = scratch.json("out/result.json");
        let groups = result["groups"].as_array().unwrap().iter();
        let mut members: Vec<_> = groups.map(|group| group["members"].to_string()).collect();
        members.sort();
        let expected = [json!(["night/a.hlsl", "night/c & d.hlsl"]), json!(["night/b.hlsl"])];
        assert_eq!(
            members.concat().replace(r"\\", "/"),
            expected.map(|it| it.to_string()).concat()
        );
    }
}

#[test]
fn an_access_violation_survives_anonymising() {
    for host in HOSTS {
        let scratch = scratch();
        let body = "Swell::RayQuery probe; probe.reach = laneIndex; tideHeights[1] = probe.reach;";
        let types = "namespace Swell { struct RayQuery { uint reach; }; }\r\n";
        scratch.write("tide.hlsl", format!("{types}{}", shader(body)));
        host.run(&scratch, "anonymise tide.hlsl -o out", &dxc(NEW, "-spirv tide.hlsl")).exits(0);
        let share = scratch.read_all("out/share");
        assert!(
            share.contains("access violation") && share.contains("dxcompiler.dll+0x"),
            "{share}"
        );
        assert_lacks(&share, PRIVATE);
    }
}

#[test]
fn a_launcher_is_shared_as_plain_wine() {
    let scratch = scratch();
    scratch.write("tide.hlsl", shader(HEAP));
    scratch.script("tide/wine-swell", r#"exec wine "$@""#);
    let command = format!("env -u TIDE_KEY tide/wine-swell {}", dxc(NEW, "tide.hlsl"));
    Host::Linux.run_as_written(&scratch, "anonymise tide.hlsl -o out", &command).exits(0);
    assert_lacks(&scratch.read_all("out/share"), PRIVATE);
    let mut script = wine::command(&scratch, "env");
    script.arg("./repro.sh").current_dir(scratch.path("out/share"));
    Ran::of(script.env("COMPILER", scratch.path(NEW).join("dxc.exe"))).says(CAST);
}

#[test]
fn bisection_names_the_release_that_broke_a_shader() {
    for host in HOSTS {
        let scratch = scratch();
        scratch.write("tide.hlsl", shader("tideHeights[1] = isinf((min16float)tideHeights[2]);"));
        let arguments = format!("bisect -o out --compilers {OLD} {NEW}");
        host.run(&scratch, &arguments, "dxc.exe -T cs_6_6 -E StepTide tide.hlsl").exits(0);
        assert_eq!(scratch.json("out/result.json")["culprit"], NEW, "{host:?}");
    }
}

#[test]
fn a_batch_file_can_be_the_test() {
    let scratch = scratch();
    scratch.write("heap.hlsl", shader(HEAP));
    scratch.write("fine.hlsl", shader(""));
    let script = "@echo off\r\n%SHADERBUG_COMMAND% 2>log.txt\r\nfind \"cast\" log.txt\r\n";
    scratch.write("fails.cmd", script);
    for (name, status) in [("heap.hlsl", 1), ("fine.hlsl", 0)] {
        Host::Windows.run(&scratch, "check --test fails.cmd", &dxc(NEW, name)).exits(status);
    }
}
