//! The ways in which a night could end well by mistake. Most need a compiler that misbehaves.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::common::{Ran, Scratch, eventually};

/// Fails an assertion on `sin`, another on `cos`, and rejects `?`. It notes each run on a shader
/// of the user's, and waits while there is a file `hold-NAME` for its input.
const COMPILER: &str = r#"
name=$(basename "$1" .hlsl)
echo "$name" >>TOP/runs
while [ -e "TOP/hold-$name" ]; do touch TOP/held; sleep 0.05; done
[ "$name" = repro ] && [ -e TOP/no-repro ] && exit 0
text=$(cat "$1" $(sed -n "s|^#include \"\(.*\)\"|$(dirname "$1")/\1|p" "$1"))
case $text in
*sin*) echo "cc: a.cpp:1: void f(): Assertion \`sines' failed." >&2; exit 134 ;;
*cos*) echo "cc: a.cpp:2: void g(): Assertion \`cosines' failed." >&2; exit 134 ;;
*'?'*) echo "$1:1:7: error: unknown name '$name'" >&2; exit 1 ;;
esac"#;
const SINE: &str = "float f() { return sin(1); }\n";
const FINE: &str = "float f() { return 1; }\n";
const NIGHT: &str = "shaderbug triage -j1 shaders --db h.db -- ./cc {}";

fn with(shaders: &[(&str, &str)]) -> Scratch {
    let scratch = Scratch::new();
    scratch.script("cc", COMPILER.replace("TOP", &scratch.root().display().to_string()));
    shaders.iter().for_each(|(name, text)| scratch.write(format!("shaders/{name}.hlsl"), text));
    scratch
}

fn night(scratch: &Scratch) -> Ran {
    scratch.sh(NIGHT.replace("-j1", "-j1 --no-reduce"))
}

fn listed(scratch: &Scratch, list: &str) -> Ran {
    scratch.write("list", list);
    scratch.sh("shaderbug triage --no-reduce --db h.db --commands list")
}

fn result(scratch: &Scratch) -> Value {
    scratch.json("shaderbug-out/result.json")
}

/// Starts a night, and sends it a signal while the compiler has this input.
fn interrupt(scratch: &Scratch, signal: &str, input: &str) {
    scratch.write(format!("hold-{input}"), "");
    let mut call = scratch.command("sh");
    call.args(["-c", &format!("exec {NIGHT}")]).stdout(Stdio::null()).stderr(Stdio::null());
    let mut night = call.spawn().unwrap();
    eventually("the compiler waits", || scratch.path("held").exists());
    scratch.sh(format!("kill -{signal} {}", night.id())).exits(0);
    assert!(!night.wait().unwrap().success());
    scratch.sh("rm hold-* runs").exits(0);
}

/// The user's shaders that have been compiled since the interruption.
fn runs(scratch: &Scratch) -> String {
    scratch.sh("touch runs; grep -vx repro runs | sort -u | xargs").stdout.trim().to_owned()
}

#[test]
fn all_news_outlives_a_kill_during_the_reductions() {
    for signal in ["KILL", "TERM"] {
        let scratch = with(&[("a", FINE), ("b", "cos"), ("c", FINE), ("d", FINE)]);
        night(&scratch).exits(1);
        for (name, text) in [("a", SINE), ("b", FINE), ("c", "?")] {
            scratch.write(format!("shaders/{name}.hlsl"), text);
        }
        interrupt(&scratch, signal, "repro");
        night(&scratch).exits(1).says("1 new, 0 returned, 0 known, 1 fixed").says("resuming");
        let resumed = result(&scratch);
        assert_eq!(runs(&scratch), "");
        assert_eq!(resumed["groups"][0]["trend"], json!([0, 1]));
        assert_eq!(resumed["groups"][0]["origin"], "regression");
        assert_eq!(resumed["groups"][1]["members"], json!(["shaders/b.hlsl"]));
        assert_eq!(resumed["newly_rejected"][0]["input"], "shaders/c.hlsl");
        scratch.sh(NIGHT).exits(0).says("0 new, 0 returned, 1 known, 0 fixed");
        assert!(result(&scratch)["groups"][0]["reproducer"].is_string());
        assert_eq!(runs(&scratch), "a b c d");
    }
}

#[test]
fn a_bug_of_an_interrupted_night_is_told_even_if_it_has_gone() {
    let scratch = with(&[("a", SINE)]);
    interrupt(&scratch, "KILL", "repro");
    scratch.write("shaders/a.hlsl", FINE);
    scratch.sh("rm -r shaderbug-out").exits(0);
    night(&scratch).exits(1).says("1 new").says("only on a night that was interrupted");
    assert!(scratch.read("shaderbug-out/junit.xml").contains("<failure"));
    night(&scratch).exits(0).says("1 fixed");
}

#[test]
fn a_resumed_night_repeats_only_what_has_changed() {
    let includes = "#include \"part.hlsli\"\n";
    for (change, repeated) in [
        (":", "d"),
        ("echo sin >shaders/b.hlsl", "b d"),
        ("echo sin >shaders/part.hlsli", "c d"),
        ("echo >>cc", "a b c d"),
        ("touch cc shaders/*; cp shaders/a.hlsl was; mv was shaders/a.hlsl", "d"),
        (
            "cp -p shaders/b.hlsl was; sed -i s/1/2/ shaders/b.hlsl; touch -r was shaders/b.hlsl",
            "b d",
        ),
        ("cp shaders/a.hlsl shaders/aa.hlsl", "a aa b c d"),
    ] {
        let scratch = with(&[("a", FINE), ("b", FINE), ("c", includes), ("d", FINE)]);
        scratch.write("shaders/part.hlsli", FINE);
        interrupt(&scratch, "KILL", "d");
        scratch.sh(change).exits(0);
        night(&scratch).exits(change.contains("sin").into());
        assert_eq!(runs(&scratch), repeated, "{change}");
    }
}

#[test]
fn a_resumed_night_sees_a_change_behind_a_wrapper() {
    for (change, repeated) in [
        (":", "d"),
        ("echo >>lib/real", "a d"),
        ("cp -p lib/core was; echo b=2 >lib/core; touch -r was lib/core", "a d"),
        ("echo >lib/plug-in", "a d"),
        ("echo >shaders/a.hlsl.cfg", "a d"),
    ] {
        let scratch = with(&[("a", FINE), ("d", FINE)]);
        scratch.sh("mkdir lib && mv cc lib/real && echo b=1 >lib/core").exits(0);
        let wrapper =
            ". TOP/lib/core\ncat TOP/lib/plug-in \"$1.cfg\" 2>/dev/null\nexec TOP/lib/real \"$@\"";
        scratch.script("cc", wrapper.replace("TOP", &scratch.root().display().to_string()));
        scratch.sh("echo \"# $PWD\" >>cc").exits(0);
        interrupt(&scratch, "KILL", "d");
        scratch.sh(change).exits(0);
        night(&scratch).exits(0);
        assert_eq!(runs(&scratch), repeated, "{change}");
    }
}

#[test]
fn a_crash_behind_a_wrapper_that_ends_well_is_a_crash() {
    let scratch = with(&[("a", FINE)]);
    for (crash, wrapper) in [
        ("kill -SEGV $$", "CRASH 2>&1 | tee log"),
        ("kill -ABRT $$", "{ CRASH; } 2>/dev/null; echo done"),
        ("trap 'exit 1' SEGV; kill -SEGV $$", "CRASH || true"),
    ] {
        scratch.script("crash", crash);
        scratch.script("cc", wrapper.replace("CRASH", scratch.path("crash").to_str().unwrap()));
        scratch.sh("shaderbug check -- ./cc shaders/a.hlsl").exits(1).says("failed");
        night(&scratch).says("1 failed");
    }
    for harmless in
        ["yes | head -1", "sh -c \"trap : SEGV; kill -SEGV \\$\\$; true\"; true", "false; true"]
    {
        scratch.script("cc", harmless);
        night(&scratch).exits(0).says("1 compiled");
    }
}

#[test]
fn a_run_without_proof_is_unknown_and_fixes_nothing() {
    let scratch = with(&[("a", SINE)]);
    let command = "-- ./cc shaders/a.hlsl -o a.spv";
    let triage = || listed(&scratch, &command[3..]);
    triage().exits(1);
    for (body, cause) in [
        ("exit 3", "exit status 3, and gives no reason"),
        ("echo $1; echo 'warning: unused'; exit 1", "gives no reason"),
        ("exit 0", "does not write a.spv"),
        ("echo >$3; sh -c 'kill -KILL $$' | cat", "killed by SIGKILL"),
        ("sh -c 'kill -KILL $$'; exit 1", "killed by SIGKILL"),
    ] {
        scratch.script("cc", body);
        scratch.write("a.spv", "an earlier night's");
        triage().exits(2).says(cause).says("0 compiled").says("1 unknown").says("0 fixed");
        for report in ["index.html", "summary.md", "junit.xml", "result.json"] {
            assert!(scratch.read(format!("shaderbug-out/{report}")).contains(cause), "{report}");
        }
        let checked = scratch.sh(format!("shaderbug check --json {command}")).exits(2).says(cause);
        assert_eq!(checked.json()["verdict"], "unknown");
        scratch.sh(format!("shaderbug check --git-bisect {command}")).exits(125);
    }
    scratch.script("cc", "echo >$3");
    triage().exits(0).says("1 fixed");
}

#[test]
fn a_hang_on_one_run_is_a_finding() {
    let scratch = with(&[("a", FINE)]);
    let hung = scratch.path("hung");
    scratch.script("cc", format!("[ -e {0} ] || {{ touch {0}; sleep 100; }}", hung.display()));
    scratch.sh(NIGHT.replace("-j1", "--no-reduce --timeout 2")).exits(1);
    assert_eq!(result(&scratch)["groups"][0]["signature"]["kind"], "timeout");
}

#[test]
fn a_newly_rejected_shader_is_a_finding_once() {
    let scratch = with(&[("a", FINE), ("b", FINE)]);
    night(&scratch).exits(0);
    scratch.write("shaders/a.hlsl", "?");
    night(&scratch).exits(1).says("1 newly rejected").says("unknown name 'a'");
    night(&scratch).exits(0);

    // One compiler's steady rejection is no news after each pass of another.
    scratch.script("lenient/cc", "exit 0");
    let lenient = || scratch.sh(NIGHT.replace("./cc", "lenient/cc")).exits(0);
    lenient();
    night(&scratch).exits(0);
    scratch.write("shaders/a.hlsl", FINE);
    night(&scratch).exits(0);
    scratch.write("shaders/a.hlsl", "?");
    night(&scratch).exits(1);
}

#[test]
fn only_the_same_criteria_fix_a_bug() {
    let scratch = with(&[("a", FINE)]);
    let night =
        |criteria: &str| scratch.sh(NIGHT.replace("-j1", &format!("--no-reduce {criteria}")));
    scratch.script("cc", "echo OpUndef");
    scratch.script("declines", "exit 1");
    night("--output-has OpUndef").exits(1);
    for other in ["", "--output-has OpKill", "--expect OpKill", "--test ./declines"] {
        night(other).exits(0).says("0 fixed").says("Still open");
    }
    scratch.script("cc", "echo OpNop");
    night("--output-has OpUndef").exits(0).says("1 fixed");

    // Any night that runs the compiler could show a crash.
    scratch.script("cc", "kill -SEGV $$");
    night("").exits(1);
    night("--test ./declines").exits(0).says("0 fixed");
    scratch.script("cc", "echo OpNop");
    night("--output-has OpUndef").exits(0).says("1 fixed");
}

#[test]
fn each_compiler_that_showed_a_bug_must_pass() {
    let scratch = with(&[("a", SINE)]);
    let night = |build: &str| {
        scratch.sh(NIGHT.replace("-j1", "--no-reduce").replace("./cc", &format!("{build}/cc")))
    };
    scratch.sh("mkdir trunk release && cp cc trunk && cp cc release").exits(0);
    night("trunk").exits(1);
    night("release").exits(0).says("1 known");
    scratch.script("release/cc", "exit 0");
    night("release").exits(0).says("0 fixed");
    scratch.script("trunk/cc", "exit 0");
    night("trunk").exits(0).says("1 fixed");

    // Each night's build may have a folder of its own.
    scratch.sh("mkdir monday && cp cc monday").exits(0);
    night("monday").exits(1);
    scratch.sh("rm -r monday").exits(0);
    night("trunk").exits(0).says("1 fixed");
}

#[test]
fn a_flaky_bug_is_fixed_only_by_enough_passes() {
    let scratch = with(&[("a", SINE)]);
    let top = scratch.root().display();
    scratch.sh("mv cc real && : >luck").exits(0);
    // It passes once for each line in `luck`.
    scratch.script(
        "cc",
        format!(
            "mkdir -p {top}\n[ -s {top}/luck ] || exec {top}/real \"$@\"\nsed -i 1d {top}/luck"
        ),
    );
    let lucky = |passes: usize| scratch.write("luck", "\n".repeat(passes));
    night(&scratch).exits(1);
    for passes in [1, 4, 8] {
        lucky(passes);
        night(&scratch).exits(0).says("1 known, 0 fixed");
    }
    // A shard without the history runs once, so its passes add up from night to night.
    lucky(1);
    scratch.sh(NIGHT.replace("--db h.db", "--shard 1/1 -o part")).exits(0);
    scratch.sh("shaderbug triage merge part --db h.db").exits(0).says("0 fixed");
    lucky(100);
    night(&scratch).exits(0).says("1 fixed");
}

#[test]
fn a_reproducer_that_failed_is_tried_again() {
    let scratch = with(&[("a", SINE)]);
    scratch.write("no-repro", "");
    scratch.sh(NIGHT).exits(1).says("no reproducer");
    scratch.sh(format!("rm no-repro && {NIGHT}")).exits(0);
    let group = &result(&scratch)["groups"][0];
    assert!(group["reproducer"].is_string() && group["trouble"].is_null(), "{group:#}");
}

#[test]
fn a_compiler_that_cannot_start_fixes_nothing() {
    let scratch = with(&[("a", SINE), ("b", FINE)]);
    night(&scratch).exits(1);
    // Shader `b` is a finding on the first night on which it is rejected.
    scratch.script("cc", "echo 'error: no licence server'; exit 1");
    night(&scratch).exits(1).says("1 newly rejected").says("nothing compiled with cc");
    for (body, cause) in [
        ("exec ./gone", "cannot start"),
        ("exec /etc/passwd", "cannot start"),
        ("echo 'cc: error while loading shared libraries: libz.so.1' >&2; exit 1", "cannot start"),
        (
            "echo \"cc: libc.so.6: version \\`GLIBC_2.99' not found (required by cc)\"; exit 1",
            "cannot start",
        ),
        ("echo 'dyld[7]: Library not loaded: libz.dylib' >&2; kill -ABRT $$", "cannot start"),
        ("echo 'error: no licence server'; exit 1", "nothing compiled with cc"),
        ("exit 3", "gives no reason"),
    ] {
        scratch.script("cc", body);
        night(&scratch).exits(2).says(cause).says("0 new").says("0 fixed").says(" 0 compiled");
        for report in ["index.html", "summary.md", "junit.xml", "result.json"] {
            assert!(scratch.read(format!("shaderbug-out/{report}")).contains(cause), "{report}");
        }
    }
    for (change, cause) in [(": >cc", "is empty"), ("rm cc", "no such compiler")] {
        scratch.sh(change).exits(0);
        night(&scratch).exits(2).says(cause).says("0 fixed");
    }
    scratch.script("cc", "exit 0");
    night(&scratch).exits(0).says("1 fixed");
}

#[test]
fn one_tool_that_rejects_everything_is_not_hidden_by_another() {
    let scratch = with(&[("a", FINE)]);
    scratch.script("no", "echo 'error: no licence'; exit 1");
    let list = "./cc shaders/a.hlsl\n./no shaders/a.hlsl -O1\n./no shaders/a.hlsl -O2\n";
    listed(&scratch, list).exits(0);
    listed(&scratch, &format!("{list}./no shaders/a.hlsl -O3")).exits(2).says("compiled with no");
}

#[test]
fn a_bug_behind_another_failure_stays_open() {
    let scratch = with(&[("a", "cos"), ("b", FINE)]);
    night(&scratch).exits(1);
    scratch.write("shaders/a.hlsl", "sin cos");
    night(&scratch).exits(1).says("1 new, 0 returned, 1 known, 0 fixed").says("may be hidden");
    assert_eq!(result(&scratch)["groups"][0]["origin"], "changed_failure");
    scratch.write("shaders/a.hlsl", "?");
    night(&scratch).exits(0).says("2 known, 0 fixed");
    scratch.write("shaders/a.hlsl", FINE);
    night(&scratch).exits(0).says("0 known, 2 fixed");
}

#[test]
fn a_log_that_is_not_understood_is_no_pass() {
    let scratch = Scratch::new();
    let call = "shaderbug triage --logs logs --db h.db";
    scratch.write("logs/a.log", "LLVM ERROR: cannot select\n");
    scratch.sh(call).exits(1);
    scratch.write("logs/a.log", "a.hlsl\nthe worker went away\n");
    scratch.write("logs/b.log", "exit status 0\n");
    scratch.sh(call).exits(2).says("1 log not understood").says("went away").says("0 fixed");
    assert_eq!(result(&scratch)["counts"]["compiled"], 1);
    scratch.write("logs/a.log", "");
    scratch.sh(call).exits(2).says("the log is empty").says("0 fixed");
    let warned =
        "a.hlsl\na.hlsl:2:9: warning: truncation\nfloat x = y;\n      ^~~\n1 warning generated.\n";
    scratch.write("logs/a.log", warned);
    scratch.sh(call).exits(0).says("1 fixed");
}

#[test]
fn each_file_that_is_passed_over_is_named() {
    let scratch = with(&[("a", FINE), (".hidden", SINE), (".old/b", SINE)]);
    scratch.write("shaders/sky.odd", SINE);
    scratch.write("shaders/shaderbug-out/earlier.hlsl", SINE);
    let call = "shaderbug triage shaders -o shaders/shaderbug-out -- ./cc {}";
    scratch.sh(call).exits(0).says("passed over").says("shaders/sky.odd");
    assert_eq!(
        scratch.json("shaders/shaderbug-out/result.json")["passed_over"],
        json!(["shaders/.hidden.hlsl", "shaders/.old/", "shaders/sky.odd"])
    );
    scratch.sh(format!("rm shaders/a.hlsl && {call}")).exits(2).says("all was passed over");
}

#[test]
fn commands_in_different_folders_are_different_commands() {
    let scratch = with(&[("a/s", SINE), ("b/s", FINE)]);
    let database = |folder: &str| {
        let folder = format!("shaders/{folder}");
        json!([{ "directory": folder, "file": "s.hlsl", "command": "../../cc s.hlsl" }]).to_string()
    };
    let inside = |folder: &str| {
        let call = "shaderbug triage --no-reduce --db ../../h.db s.hlsl -- ../../cc {}";
        scratch.sh(format!("cd shaders/{folder} && {call}"))
    };
    listed(&scratch, "cd shaders/a && ../../cc s.hlsl").exits(1);
    listed(&scratch, "cd shaders/b && ../../cc s.hlsl").exits(0).says("0 fixed");
    listed(&scratch, &database("b")).exits(0).says("0 fixed");
    inside("b").exits(0).says("0 fixed");
    scratch.write("shaders/a/s.hlsl", FINE);
    inside("a").exits(0).says("1 fixed");

    // A checkout that moves has the same commands, wherever its history is.
    scratch.sh("mkdir -p monday/.git && echo sin >monday/s.hlsl").exits(0);
    let call = "shaderbug triage --no-reduce --db ../moved.db s.hlsl -- ../cc {}";
    scratch.sh(format!("cd monday && {call}")).exits(1);
    scratch.sh(format!("mv monday tuesday && cd tuesday && : >s.hlsl && {call}")).says("1 fixed");
}

#[test]
fn a_listed_line_works_as_in_a_shell_or_is_refused() {
    let scratch = with(&[("a b", SINE), ("c", FINE)]);
    scratch.write(
        "list",
        "$CC \"${DIR}/a b.hlsl\" >out.txt 2>&1 # note\n./cc $DIR/c.hlsl 2>/dev/null",
    );
    let call = "CC=./cc DIR=shaders shaderbug triage --no-reduce --db h.db --commands list";
    scratch.sh(call).exits(1).says("1 failed, 0 rejected with an ordinary error, 1 compiled");
    for (tail, cause) in
        [("-D$UNSET_HERE", "not set"), (">a && ./cc a", "later stage"), ("|cat", "`|`")]
    {
        listed(&scratch, &format!("./cc shaders/c.hlsl {tail}")).exits(2).says(cause);
    }
    for first in ["cd shaders", "export A=1", "A=1", ". ./env.sh", "set A=1"] {
        listed(&scratch, &format!("{first}\n./cc shaders/c.hlsl")).exits(2).says("runs by itself");
    }
}

#[test]
fn the_reports_tell_regressions_from_bugs_that_are_newly_reached() {
    let scratch = with(&[("a", FINE), ("b", "?"), ("c", "?"), ("d", FINE), ("e", FINE)]);
    night(&scratch).exits(0);
    for (name, text) in [("a", "sin"), ("b", "cos"), ("d", "?")] {
        scratch.write(format!("shaders/{name}.hlsl"), text);
    }
    night(&scratch).exits(1).says("regression: 1 of 1 compiled").says("newly reached");
    let result = result(&scratch);
    assert_eq!([0, 1].map(|at| &result["groups"][at]["origin"]), ["regression", "newly_reached"]);
    let [errors] = &result["rejections"].as_array().unwrap()[..] else { panic!("{result:#}") };
    assert_eq!((&errors["message"], &errors["newly"]), (&json!("unknown name '_'"), &json!(1)));
    let page = scratch.read("shaderbug-out/index.html");
    let table = page.split("</table>").next().unwrap();
    assert!(table.contains(">regression<") && table.contains(">newly reached<"), "{page}");
    assert!(scratch.read("shaderbug-out/junit.xml").contains("a.cpp:2: void g(): Assertion"));
    scratch.write("shaders/e.hlsl", "sin");
    scratch.write("shaders/f.hlsl", FINE);
    night(&scratch).exits(0).says("spreading: 1 of 2 compiled");
}

#[test]
fn a_resumed_night_sees_a_change_in_the_reference_a_variable_or_a_listed_folder() {
    for change in ["echo OpNop >lib/core", "export EMIT=OpNop", "echo OpNop >lib/extra"] {
        let scratch = with(&[("a", FINE), ("d", FINE)]);
        let top = scratch.root().display().to_string();
        scratch.sh("mv cc holds && mkdir lib && echo OpUndef >lib/core").exits(0);
        scratch.script("cc", format!("{top}/holds \"$@\"; echo OpUndef"));
        scratch.script("ref", format!("echo ${{EMIT:-$(cat {top}/lib/* | tail -1)}}"));
        let night =
            NIGHT.replace("-j1", "-j1 --no-reduce --output-has OpUndef --reference './ref {}'");
        scratch.write("hold-d", "");
        let mut call = scratch.command("sh");
        let mut first =
            call.args(["-c", &format!("exec {night}")]).stderr(Stdio::null()).spawn().unwrap();
        eventually("the compiler waits", || scratch.path("held").exists());
        first.kill().and_then(|()| first.wait()).unwrap();
        scratch.sh(format!("rm hold-d; {change}; {night}")).exits(1).says("2 failed");
    }
}

#[test]
fn a_wider_limit_or_an_edited_script_fixes_no_bug() {
    let scratch = with(&[("a", FINE)]);
    let night = |flags: &str| scratch.sh(NIGHT.replace("-j1", &format!("--no-reduce {flags}")));
    scratch.script("cc", "sleep 0.6");
    night("--timeout 0.3").exits(1);
    night("").exits(0).says("0 fixed");
    scratch.script("cc", "exit 0");
    night("--timeout 0.3").exits(0).says("1 fixed");

    scratch.script("cc", "big=$(head -c 100000000 /dev/zero | tr '\\0' x); sleep 1");
    night("--memory 20").exits(1).says("out of memory");
    scratch.script("cc", "exit 0");
    night("--memory 2000").exits(0).says("0 fixed");
    night("--memory 20").exits(0).says("1 fixed");

    scratch.script("test", "grep -q return \"$1\"");
    night("--test ./test").exits(1);
    scratch.script("test", "exit 1");
    night("--test ./test").exits(0).says("0 fixed");
    scratch.script("test", "grep -q return \"$1\"");
    scratch.write("shaders/a.hlsl", "void f() {}");
    night("--test ./test").exits(0).says("1 fixed");
}

#[test]
fn passes_do_not_outweigh_an_unknown_run_of_check() {
    let scratch = with(&[("a", FINE)]);
    let runs = scratch.path("runs").display().to_string();
    scratch.script("cc", format!("echo >>{runs}; [ $(wc -l <{runs}) != 2 ] || exit 3"));
    scratch.sh("shaderbug check --runs 5 -- ./cc shaders/a.hlsl").exits(2).says("gives no reason");
}
