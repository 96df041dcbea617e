//! What a report quotes from each program, and the verdict on `share/`. The compilers are fakes,
//! since only those can print a secret.

use crate::common::{Scratch, assert_lacks};

const ASSERTION: &str = "dxc: /src/Value.cpp:12: void llvm::Value::doRAUW(llvm::Value *): Assertion `New && \"Value::replaceAllUsesWith(<null>) is invalid!\"' failed.";
const SHADER: &str = "[numthreads(1, 1, 1)] void main() { sin(1); }";

/// Numbers, hashes, and secrets whose every word some public compiler has, each with the parts of
/// it that must not be shared.
const SECRETS: [(&str, &str); 7] = [
    ("Dragon launch in March 2027", "dragon launch march 2027"),
    ("SilentWalkBlend", "silent walk blend"),
    ("shadow_light_blend", "shadow light blend"),
    ("Mark Smith", "mark smith"),
    ("4821377", "4821377"),
    ("7a3c91e5", "7a3c91e5"),
    ("7a3c91e5-d2b4-4f68-9c11-0a1b2c3d4e5f", "7a3c91e5 d2b4 4f68 9c11"),
];
const VERSIONS: [&str; 3] = ["dxc 1.9 (@)", "@ clang version 22.1.0", "clang version 22.1.0-@"];
const LOG: &str = r#"a.hlsl:1:1: error: @
@: /src/@.cpp:12: void llvm::@::run(@ *): Assertion `@ && "@"' failed.
@
cannot select: @ (in function: @)
Stack dump:
0.  Program arguments: @
1.  @
2.  Running pass '@' on function '@'
 #0 0x00007f0000001000 llvm::@::run(llvm::Function&) (/lib/libLLVM.so+0x1234)
 #1 0x00007f0000002000 llvm::SROAPass::@() /src/@.cpp:7:3
 #2 0x00007f0000003000 (/lib/lib@.so+0x1234)"#;

/// Writes a compiler that prints `log` and aborts on `sin`. With no log, it passes.
fn write_compiler(scratch: &Scratch, name: &str, version: &str, log: Option<&str>) {
    let failure = log.map(|log| format!("cat >&2 <<'END'\n{log}\nEND\nexit 134"));
    scratch.script(
        name,
        format!(
            "[ \"$1\" != --version ] || {{ echo '{version}'; exit; }}\ngrep -q sin \"$1\" || exit 0\n{}",
            failure.unwrap_or_default()
        ),
    );
}

fn with_dxc(version: &str, log: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("a.hlsl", SHADER);
    write_compiler(&scratch, "dxc", version, Some(log));
    scratch
}

fn report(scratch: &Scratch) -> String {
    scratch.read("shaderbug-out/share/report.md")
}

#[test]
fn no_program_gets_a_secret_of_public_words_into_share() {
    for (number, (secret, parts)) in SECRETS.into_iter().enumerate() {
        let [version, log] = [VERSIONS[number % 3], LOG].map(|text| text.replace('@', secret));
        let scratch = with_dxc(&version, &log);
        write_compiler(&scratch, "also/dxc", &version, Some(&format!("LLVM ERROR: {secret}")));
        write_compiler(&scratch, "studiocc", &version, Some(&log.replace("Assertion", "x")));
        write_compiler(&scratch, "good/dxc", &version, None);
        let summary = match number % 2 {
            0 => format!("{version} is the first bad compiler"),
            _ => format!("{secret} is the first bad pass"),
        };
        scratch.write("found.json", format!(r#"{{"format": 1, "summary": "{summary}"}}"#));
        let others = "--also also/dxc ./studiocc --valid-with good/dxc --bisection found.json \
            --reference 'good/dxc a.hlsl -T cs_6_0'";
        let pattern = format!("--expect 'Assertion|{secret}'");
        scratch
            .sh(format!("shaderbug reduce {others} {pattern} -- ./dxc a.hlsl -T cs_6_0"))
            .exits(0);
        assert_lacks(&scratch.read_all("shaderbug-out/share"), parts);
        let report = report(&scratch);
        for kept in ["Running pass", "## Stack", "accepts it", "as the reference", "| compiler |"] {
            assert!(report.contains(kept), "no {kept} in {report}");
        }
    }
}

#[test]
fn a_public_compiler_is_public_behind_a_script_and_beside_a_private_one() {
    let scratch = with_dxc("", "");
    write_compiler(&scratch, "build.sh", "", Some(ASSERTION));
    write_compiler(&scratch, "studiocc", "", Some("LLVM ERROR: no silent walk"));
    scratch.sh("shaderbug reduce --also ./studiocc -- ./build.sh a.hlsl -T cs_6_0").exits(0);
    let report = report(&scratch);
    assert!(report.contains(&ASSERTION.replace("/src/", "")), "{report}");
    assert!(
        report.contains(": `New && \"Value::replaceAllUsesWith(<null>) is invalid!\"`\n"),
        "{report}"
    );
    assert_lacks(&report, "silent studiocc");
}

#[test]
fn each_mask_comes_with_the_flag_that_lifts_it() {
    let log = "dxc: Walk.cpp:1: void SilentWalk::run(): Assertion `TileCount2 && \"no silent walk\"' failed.";
    let scratch = with_dxc("dxc 1.9 (dragon-launch)", log);
    let ran =
        scratch.sh("shaderbug reduce -- ./dxc a.hlsl").exits(0).says("--allow 'no silent walk'");
    assert!(report(&scratch).contains("dxc: a private build"));
    let flags: Vec<&str> = ran.stdout.lines().filter(|it| it.starts_with("  --allow")).collect();
    scratch.sh(format!("shaderbug reduce {} -- ./dxc a.hlsl", flags.concat())).exits(0);
    let report = report(&scratch);
    assert!(report.contains(log) && report.contains("dragon-launch"), "{report}");
    assert!(!report.contains("<private>"), "{report}");
}

#[test]
fn a_mask_in_the_command_of_the_reference_comes_with_its_flag_too() {
    let scratch = with_dxc("dxc 1.9", ASSERTION);
    write_compiler(&scratch, "new/dxc", "dxc 1.9", None);
    let job = "shaderbug reduce --reference 'new/dxc a.hlsl -orca'";
    scratch.sh(format!("{job} -- ./dxc a.hlsl")).exits(0).says("--allow -orca");
    assert_lacks(&report(&scratch), "orca");
    scratch.sh(format!("{job} --allow -orca -- ./dxc a.hlsl")).exits(0);
    assert!(report(&scratch).contains("dxc repro.hlsl -orca"));
}

#[test]
fn a_changelist_or_a_date_in_the_name_of_a_program_is_not_shared() {
    let scratch = with_dxc("", "");
    write_compiler(&scratch, "dxc-48213", "dxc 1.9", Some(&format!("dxc-48213: {ASSERTION}")));
    write_compiler(&scratch, "dxc-2027.03.15", "", None);
    let job = "shaderbug reduce --also ./dxc-2027.03.15 -- ./dxc-48213 a.hlsl -T cs_6_0";
    scratch.sh(job).exits(0);
    assert_lacks(&scratch.read_all("shaderbug-out/share"), "48213 2027");
}

#[test]
fn a_commit_is_shared_only_if_allowed() {
    let version = "clang version 22.0.0git (https://github.com/llvm/llvm-project 416fab6b5)";
    let scratch = with_dxc(version, ASSERTION);
    let culprit = "9f3cba7bed".repeat(4);
    let found = format!(r#"{{"format": 1, "summary": "{culprit} is the first bad commit"}}"#);
    scratch.write("found.json", found);
    let reduce = "shaderbug reduce --bisection found.json";
    scratch.sh(format!("{reduce} -- ./dxc a.hlsl")).exits(0).says("--allow-commits, for 416fab6b5");
    assert!(report(&scratch).contains("clang version 22.0.0git\n"));
    assert_lacks(&report(&scratch), "416fab6b5 9f3cba7bed");
    scratch.sh(format!("{reduce} --allow-commits -- ./dxc a.hlsl")).exits(0);
    for shown in ["22.0.0git (416fab6b5)", &format!("{culprit} is the first bad commit")] {
        assert!(report(&scratch).contains(shown), "{}", report(&scratch));
    }
}

#[test]
fn the_report_keeps_the_error_before_the_crash_and_starts_its_stack_in_the_compiler() {
    let error = "error: use of undeclared identifier 'main'";
    let stack = " #0 0x00007f0000001000 abort ./stdlib/abort.c:81:7\n \
        #1 0x00007f0000002000 _nl_load_domain ./intl/loadmsgcat.c:1177:9\n \
        #2 0x00007f0000003000 llvm::SROAPass::run(llvm::Function&) /src/SROA.cpp:7:3";
    let scratch = with_dxc("dxc 1.9", &format!("{error}\n{ASSERTION}\n{stack}"));
    scratch.sh("shaderbug reduce -- ./dxc a.hlsl").exits(0);
    let report = report(&scratch);
    assert!(report.contains(&format!("```text\n{error}\ndxc: Value.cpp")), "{report}");
    assert!(report.contains("## Stack\n\n```text\nllvm::SROAPass::run (SROA.cpp:7"), "{report}");
}

#[test]
fn the_reference_has_its_version_and_no_needless_macro() {
    let scratch = with_dxc("dxcompiler.dll: 1.8.2407", ASSERTION);
    write_compiler(&scratch, "new/dxc", "dxcompiler.dll: 1.9.2602", None);
    scratch.sh("shaderbug reduce --reference 'new/dxc a.hlsl -DORCA=8' -- ./dxc a.hlsl").exits(0);
    let report = report(&scratch);
    assert!(report.contains("dxc, as the reference: dxcompiler.dll: 1.9.2602"), "{report}");
    assert!(report.contains("does not show it: dxc repro.hlsl\n"), "{report}");
}

#[test]
fn the_files_of_the_embedded_pipeline_block_nothing() {
    let scratch = Scratch::new();
    scratch.write(
        "a.hlsl",
        "float f(float x) { return tanh(x); } float main(float x : A) : SV_Target { return f(x); }",
    );
    scratch
        .sh("shaderbug reduce --output-has Tanh --output-lacks OpFunctionCall a.hlsl -T ps_6_0")
        .exits(0);
    let report = report(&scratch);
    assert!(report.contains("-o out1.spv") && !report.contains("<private>"), "{report}");
}

/// Checks that the terminal has shown the verdict of `result.json`, and returns its status.
fn status_shown(verdict: &serde_json::Value, shown: &[&str]) -> String {
    let lines = verdict["text"].as_array().unwrap();
    assert!(!lines.is_empty());
    for (line, text) in lines.iter().flat_map(|line| shown.iter().map(move |text| (line, text))) {
        assert!(text.contains(line.as_str().unwrap().trim()), "no {line} in {text}");
    }
    verdict["status"].as_str().unwrap().to_owned()
}

#[test]
fn every_job_ends_with_the_verdict_of_its_result() {
    let scratch = with_dxc("dxc 1.9", ASSERTION);
    for (job, status) in [
        ("reduce", "safe"),
        ("anonymise", "read"),
        ("reduce --keep-names", "read"),
        ("reduce --deny sin", "withheld"),
    ] {
        let ran = scratch.sh(format!("shaderbug {job} -- ./dxc a.hlsl"));
        let printed = if status == "withheld" { ran.stderr } else { ran.stdout };
        let verdict = &scratch.json("shaderbug-out/result.json")["verdict"];
        assert_eq!(status_shown(verdict, &[&printed]), status, "{job}");
        let last = verdict["text"].as_array().unwrap().last().unwrap().as_str().unwrap();
        assert!(printed.trim_end().ends_with(last), "{printed}");
        assert_eq!(printed.contains("is safe to post"), status == "safe", "{printed}");
    }
}

#[test]
fn the_verdict_decides_whether_the_triage_page_has_a_copy_button() {
    // The second shader's field must keep its name, which is also a word of the language.
    let needs_name = "struct S { float x; }; void main() { S s = (S)0; sin(s.x); }";
    for (shader, needed, status) in [(SHADER, "sin", "safe"), (needs_name, "float x;", "read")] {
        let scratch = Scratch::new();
        scratch.write("a.hlsl", shader);
        scratch.script(
            "dxc",
            format!(
                "grep -qs -- '{needed}' \"$1\" || exit 0\ncat >&2 <<'END'\n{ASSERTION}\nEND\nexit 134"
            ),
        );
        let ran = scratch.sh("shaderbug triage a.hlsl -- ./dxc {}").exits(1);
        let page = scratch.read("shaderbug-out/index.html");
        let verdict = &scratch.json("shaderbug-out/result.json")["groups"][0]["verdict"];
        assert_eq!(status_shown(verdict, &[&ran.stdout, &page]), status);
        assert_eq!(page.contains("Copy bug report</button>"), status == "safe");
        for reading in verdict["read"].as_array().unwrap() {
            let id = scratch.json("shaderbug-out/result.json")["groups"][0]["id"].clone();
            let code = scratch
                .read(format!("shaderbug-out/groups/{}/share/repro.hlsl", id.as_str().unwrap()));
            let line = code.lines().nth(reading["lines"][0].as_u64().unwrap() as usize - 1);
            assert!(line.unwrap().contains('x'), "{reading}: {code}");
        }
    }
}
