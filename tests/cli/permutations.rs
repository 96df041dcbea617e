//! Nights of permutations: which of them fail, and which need no run of their own.

use serde_json::{Value, json};

use crate::common::{ASSERTS, Scratch};

/// The embedded compiler fails an assertion on this if SKIN is 1 and LIGHTS is over 1.
fn uber() -> String {
    format!(
        "#if SKIN && LIGHTS > 1\n{ASSERTS}#else\nvoid main() {{ int a = SKIN + LIGHTS; }}\n#endif\n"
    )
}

/// A compiler that counts its runs, and fails on what the C preprocessor makes of its input.
fn with_counting_compiler() -> Scratch {
    let scratch = Scratch::new();
    let count = format!("echo >>{}", scratch.path("runs").display());
    scratch.script(
        "cc",
        format!(
            "{count}; cpp -P -x c \"$@\" >out.i || exit 1; ! grep -q sin out.i || kill -SEGV $$"
        ),
    );
    scratch
}

/// The night's result, and how many commands ran.
fn night(scratch: &Scratch, flags: &str) -> (Value, usize) {
    scratch.write("runs", "");
    let writable = format!("SHADERBUG_WRITABLE={}", scratch.path("runs").display());
    scratch.sh(format!("{writable} shaderbug triage --no-reduce -o out {flags}"));
    (scratch.json("out/result.json"), scratch.read("runs").lines().count())
}

#[test]
fn a_bug_has_its_smallest_condition_and_a_command_that_shows_it() {
    let scratch = Scratch::new();
    scratch.write("uber.hlsl", uber());
    let flags = "uber.hlsl --permute SKIN=0,1 --permute LIGHTS=1,2,4 --permute FOG=,1";
    let (result, _) =
        night(&scratch, &format!("{flags} -- shaderbug compile {{}} -T cs_6_0 -DSKIN=7"));
    let group = &result["groups"][0];
    assert_eq!(group["when"], json!({ "SKIN": ["1"], "LIGHTS": ["2", "4"] }));
    assert_eq!(group["condition"], "LIGHTS=2|4 and SKIN=1: 4 of 12");
    scratch.sh(format!("shaderbug check -- {}", group["command"].as_str().unwrap())).exits(1);
    for report in ["index.html", "summary.md"] {
        assert!(scratch.read(format!("out/{report}")).contains("and SKIN=1: 4 of 12"));
    }
}

#[test]
fn a_list_and_a_spool_are_understood_as_permutations() {
    let scratch = Scratch::new();
    scratch.write("uber.hlsl", uber());
    let line = |number: u32| {
        let macros =
            format!("-DSKIN={} -D LIGHTS={} -DFOG={}", number % 2, 1 + number / 2 % 2, number / 4);
        format!("shaderbug compile uber.hlsl -T cs_6_0 {macros} -Fo {number}.spv\n")
    };
    scratch.write("list", String::from_iter((0..8).map(line)));
    scratch.sh("sed 's/^/shaderbug watch --spool spool -- /' list | sh");
    for (input, share) in [("--commands list", "2 of 8"), ("--spool spool", "2 caught")] {
        let group = &night(&scratch, input).0["groups"][0];
        assert_eq!(group["when"], json!({ "SKIN": ["1"], "LIGHTS": ["2"] }));
        assert_eq!(group["condition"], format!("LIGHTS=2 and SKIN=1: {share}"));
        scratch.sh(format!("shaderbug check -- '{}'", group["command"].as_str().unwrap())).exits(1);
    }
}

#[test]
fn past_the_limit_a_sample_runs_and_says_so() {
    let scratch = with_counting_compiler();
    scratch.write("a.hlsl", "A B C D E F\n#if B && E\nsin\n#endif\n");
    let axes = String::from_iter("ABCDEF".chars().map(|name| format!(" --permute {name}=0,1")));
    let (result, _) = night(&scratch, &format!("a.hlsl {axes} --permute-limit 24 -- ./cc {{}}"));
    assert_eq!(result["groups"][0]["when"], json!({ "B": ["1"], "E": ["1"] }));
    assert!(
        result["warnings"][0]["message"]
            .as_str()
            .unwrap()
            .contains("of 64 permutations of each shader, 24 ran")
    );
    for wrong in ["A", "1A=0", "A=0 --permute A=1"] {
        scratch.sh(format!("shaderbug triage a.hlsl --permute {wrong} -- ./cc {{}}")).exits(2);
    }
}

#[test]
fn each_bug_and_each_error_names_its_compiler() {
    let scratch = Scratch::new();
    scratch.write("a.hlsl", "");
    scratch.script("one/cc", "kill -SEGV $$");
    scratch.script("two/cc", "echo 'a.hlsl:1:1: error: no entry point' >&2; exit 1");
    scratch.write("list", "one/cc a.hlsl\ntwo/cc a.hlsl\n");
    let (result, _) = night(&scratch, "--commands list");
    assert_eq!(
        [&result["groups"][0]["compilers"][0], &result["rejections"][0]["compilers"][0]],
        ["one/cc", "two/cc"]
    );
    let summary = scratch.read("out/summary.md");
    assert!(summary.contains("| one/cc |") && summary.contains("| two/cc |"), "{summary}");
}

#[test]
fn permutations_with_one_text_are_compiled_once() {
    let scratch = with_counting_compiler();
    scratch.write("a.hlsl", "#ifndef A_H\n#define A_H\n#if SKIN\nLIGHTS\n#endif\n#endif\n");
    let (result, runs) = night(
        &scratch,
        "a.hlsl --permute SKIN=0,1 --permute LIGHTS=1,2,4 --permute FOG=0,1 -- ./cc {}",
    );
    assert_eq!((runs, &result["counts"]["compiled"], &result["twins"]), (4, &json!(12), &json!(8)));
}

/// In each of these, our own preprocessor gives one text for both values, and yet they fare differently.
#[test]
fn no_permutation_takes_a_verdict_that_is_not_its_own() {
    let scratch = with_counting_compiler();
    scratch.write("hidden/b.h", "#if X\nsin\n#endif\n");
    scratch.write("open.h", "#if 1\n");
    scratch.script("finds", format!("exec {0}/cc -I{0}/hidden \"$@\"", scratch.root().display()));
    scratch.script("defines", format!("exec {}/cc -DCONSOLE \"$@\"", scratch.root().display()));
    scratch.script("reads", "case $* in *-DX=1*) kill -SEGV $$; esac");
    scratch.script("strict", format!("exec {}/cc -Werror \"$@\"", scratch.root().display()));
    for (program, text) in [
        ("./cc", "#if defined(__GNUC__) && X\nsin\n#endif\n"),
        ("./finds", "#include <b.h>\n"),
        ("./defines", "#if defined(CONSOLE) && X\nsin\n#endif\n"),
        ("./reads", ""),
        ("./strict", "#define X 0\n"),
        ("./cc", "#if X\n#if 1 +\n#endif\n#endif\n"),
        ("./cc", "#if 1 / X > 9\n#endif\n"),
        ("./cc", "#if X\n#if 0 0\n#endif\n#endif\n"),
        ("./cc", "#if X\n#line LAST\n#endif\n"),
        ("./cc", "#if X\n#include \"open.h\"\n#endif\n"),
    ] {
        scratch.write("a.hlsl", text);
        let (result, _) = night(&scratch, &format!("a.hlsl --permute X=0,1 -- {program} {{}}"));
        assert_eq!([&result["counts"]["compiled"], &result["twins"]], [1, 0], "{program}: {text}");
    }
}

#[test]
fn a_reference_gets_only_the_permuted_macros() {
    let scratch = Scratch::new();
    scratch.write("a.hlsl", "");
    let code = "for i in $(seq $N); do echo '  %a = add i32 1, 1'; done";
    scratch.script(
        "cc",
        format!("N=2; case $* in *BIG=1*) N=20; esac; echo 'define void @f() {{'; {code}; echo }}"),
    );
    let compared = "--larger 2 --reference './cc {}'";
    let (result, _) = night(&scratch, &format!("a.hlsl --permute BIG=0,1 {compared} -- ./cc {{}}"));
    assert_eq!(result["counts"]["compiled"], 2);
    scratch.write("list", "./cc a.hlsl -DBIG=0\n./cc a.hlsl -DBIG=1\n");
    let (result, _) = night(&scratch, &format!("--commands list {compared}"));
    assert_eq!(result["groups"][0]["when"], json!({ "BIG": ["1"] }));
}
