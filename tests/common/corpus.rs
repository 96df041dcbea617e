//! Reduces the cases that `corpus/cases.json` lists.

use super::Scratch;

/// Each case of one compiler must end small, private and still failing.
pub fn reduce_cases(scratch: &Scratch, compiler: &str) {
    scratch.copy_corpus();
    let cases = scratch.json("corpus/cases.json");
    let own: Vec<_> =
        cases.as_array().unwrap().iter().filter(|it| it["compiler"] == compiler).collect();
    assert!(!own.is_empty(), "no case for {compiler}");
    let ways =
        own.into_iter().flat_map(|case| [(case, "", "tokens"), (case, "--smallest", "smallest")]);
    for (number, (case, flag, limit)) in ways.enumerate() {
        let (arguments, out) =
            (format!("{flag} {}", case["arguments"].as_str().unwrap()), format!("out{number}"));
        let printed =
            scratch.sh(format!("cd corpus && shaderbug reduce -o ../{out} {arguments}")).exits(0);
        let (result, report) = (
            scratch.json(format!("{out}/result.json")),
            scratch.read(format!("{out}/share/report.md")),
        );
        let count = |json: &serde_json::Value, key: &str| json[key].as_u64().expect(key);
        assert!(count(&result, "tokens_after") <= count(case, limit), "{arguments}: {printed:?}");
        assert!(count(&result, "compiler_runs") < 600, "{arguments}: {printed:?}");
        assert_eq!(result["survivors"], serde_json::json!([]), "{arguments}");
        let title = report.lines().next().unwrap();
        assert!(!title.contains('\\') && !title.contains("'_'"), "{arguments}: {title}");
        assert!(title.contains(case["title"].as_str().unwrap()), "{arguments}: {title}");
        let replayed = scratch.sh(format!("cd {out}/share && sh repro.sh"));
        if arguments.contains("--output-has") {
            replayed.exits(0);
            continue;
        }
        // The shell's 126 and 127 mean that no compiler ran.
        assert!(![0, 126, 127].contains(&replayed.status), "{arguments}: {replayed:?}");
        let signature = &result["signature"];
        if signature["kind"] != "signal" && !arguments.contains("--expect") {
            scratch.write("replay.log", replayed.stdout + &replayed.stderr);
            let seen = scratch.shaderbug(&["signature", "--json", "replay.log"]).exits(0).json();
            assert_eq!(seen[0]["signature"]["message"], signature["message"], "{arguments}");
        }
    }
}
