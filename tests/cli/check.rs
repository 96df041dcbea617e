use crate::common::{ASSERTS, COMPILES, INVALID, Ran, Scratch, with_corpus};

fn shaders() -> Scratch {
    let scratch = Scratch::new();
    for (name, text) in
        [("asserts", ASSERTS), ("invalid", INVALID), ("compiles", COMPILES), ("wrong", "?")]
    {
        scratch.write(format!("{name}.hlsl"), text);
    }
    scratch
}

#[test]
fn each_verdict_has_its_status() {
    let scratch = shaders();
    scratch.script("hangs", "sleep 100");
    for (command, status, verdict, kind) in [
        ("shaderbug compile compiles.hlsl -T cs_6_0", 0, "compiled", None),
        ("shaderbug compile wrong.hlsl -T cs_6_0", 0, "rejected", None),
        ("shaderbug compile asserts.hlsl -T cs_6_0", 1, "failed", Some("assertion")),
        ("shaderbug compile invalid.hlsl -T cs_6_0", 1, "failed", Some("invalid")),
        ("./hangs compiles.hlsl", 1, "timeout", Some("timeout")),
    ] {
        let limit = if verdict == "timeout" { 0.2 } else { 30.0 };
        let json = scratch
            .sh(format!("shaderbug check --json --timeout {limit} -- {command}"))
            .exits(status)
            .json();
        assert_eq!(
            (json["verdict"].as_str(), json["signature"]["kind"].as_str()),
            (Some(verdict), kind)
        );
        let has_parts =
            ["message", "pass", "frames"].iter().all(|it| json["signature"].get(it).is_some());
        assert_eq!(has_parts, kind.is_some());
    }
}

#[test]
fn shows_what_it_took_each_argument_for() {
    let scratch = shaders();
    let pasted = "'$ shaderbug compile /Emain -D X=1 compiles.hlsl /T cs_6_0 -Fo a.spv'";
    let shown = "input    compiles.hlsl\n  entry    main\n  profile  cs_6_0\n  outputs  a.spv\n";
    scratch.sh(format!("shaderbug check -- {pasted}")).exits(0).says(shown);
    let json = scratch.sh(format!("shaderbug check --json -- {pasted}")).exits(0).json();
    assert_eq!(
        ["input", "entry", "profile", "outputs"].map(|key| json[key].to_string()),
        [r#""compiles.hlsl""#, r#""main""#, r#""cs_6_0""#, r#"["a.spv"]"#]
    );
}

#[test]
fn a_rejection_in_unknown_words_is_still_explained() {
    let scratch = shaders();
    scratch.script("cc", "echo 'this needs a later target' >&2; exit 1");
    scratch.sh("shaderbug check -- ./cc wrong.hlsl").exits(0).says("rejected: this needs a later");
}

#[test]
fn serves_as_the_test_of_git_bisect_and_of_other_reducers() {
    let scratch = shaders();
    scratch.sh("shaderbug check --json asserts.hlsl -T cs_6_0 > bug.json").exits(1);
    for (name, for_git, for_reducers) in
        [("asserts", 1, 0), ("compiles", 0, 1), ("invalid", 125, 1), ("wrong", 125, 1)]
    {
        let check = format!("shaderbug check --like bug.json {name}.hlsl -T cs_6_0");
        scratch.sh(format!("{check} --git-bisect")).exits(for_git);
        scratch.sh(format!("{check} --interesting")).exits(for_reducers);
    }
    scratch.sh("shaderbug check --git-bisect -- build/unbuilt-dxc asserts.hlsl").exits(125);
}

#[test]
fn compile_writes_spirv_or_says_why_not() {
    let scratch = shaders();
    scratch.sh("shaderbug compile compiles.hlsl /T cs_6_0 /Emain -Fo a.spv").exits(0);
    assert!(
        std::fs::read(scratch.path("a.spv")).unwrap().starts_with(&0x0723_0203_u32.to_le_bytes())
    );
    scratch.sh("shaderbug compile wrong.hlsl -T cs_6_0").exits(1).says("ERROR");
    scratch.sh("shaderbug compile compiles.hlsl -T xx_6_0").exits(2).says("xx_6_0");
}

#[test]
fn reads_the_corpus_of_logs() {
    let scratch = with_corpus(Scratch::new());
    for (name, expected) in scratch.json("corpus/logs/expected.json").as_object().unwrap() {
        let read = scratch
            .sh(format!("shaderbug signature --json - < corpus/logs/{name}"))
            .exits(0)
            .json();
        let titles: Vec<_> =
            read.as_array().unwrap().iter().map(|it| it["title"].clone()).collect();
        assert_eq!(&titles, expected.as_array().unwrap(), "{name}");
    }
    scratch.sh("shaderbug signature none.log").exits(2).says("cannot read none.log");
}

#[test]
fn a_closed_pipe_is_no_error_and_a_full_disk_is_one() {
    let scratch = shaders();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut check = scratch.command("shaderbug");
    Ran::of(check.args(["check", "asserts.hlsl", "-T", "cs_6_0"]).stdout(writer)).exits(1);
    scratch.sh("shaderbug check compiles.hlsl -T cs_6_0 >/dev/full").exits(2).says("No space");
}

#[test]
fn describes_itself() {
    let scratch = Scratch::new();
    for job in ["reduce", "anonymise", "bisect", "triage", "check", "compile"] {
        scratch.shaderbug(&[job, "--help"]).exits(0).says(&format!("  shaderbug {job} "));
    }
    scratch.shaderbug(&["completions", "bash"]).exits(0).says("--smallest");
    scratch.shaderbug(&["man", "-o", "pages"]).exits(0);
    assert!(scratch.read("pages/shaderbug-reduce.1").contains(r"\-\-to\-ir"));
}
