//! Reduces the cases that `corpus/cases.json` lists.

use super::Scratch;

/// Each case of one compiler must end small, private and still failing.
pub fn reduce_cases(scratch: &Scratch, compiler: &str) {
    scratch.copy_corpus();
    let cases = scratch.json("corpus/cases.json");
    let own: Vec<_> =
        cases.as_array().unwrap().iter().filter(|it| it["compiler"] == compiler).collect();
    assert!(!own.is_empty(), "no case for {compiler}");
    for (number, case) in own.into_iter().enumerate() {
        let (arguments, out) = (case["arguments"].as_str().unwrap(), format!("out{number}"));
        let printed =
            scratch.sh(format!("cd corpus && shaderbug reduce -o ../{out} {arguments}")).exits(0);
        let (result, report) = (
            scratch.json(format!("{out}/result.json")),
            scratch.read(format!("{out}/share/report.md")),
        );
        assert!(
            result["tokens_after"].as_u64() <= case["tokens"].as_u64(),
            "{arguments}: {printed:?}"
        );
        assert!(result["compiler_runs"].as_u64() < Some(600), "{arguments}: {printed:?}");
        assert_eq!(result["survivors"], serde_json::json!([]), "{arguments}");
        let title = report.lines().next().unwrap().replace('\\', "");
        assert!(title.contains(case["title"].as_str().unwrap()), "{arguments}: {title}");
        let replayed = scratch.sh(format!("cd {out}/share && sh repro.sh"));
        assert_eq!(
            replayed.status == 0,
            arguments.contains("--output-has"),
            "{arguments}: {replayed:?}"
        );
    }
}
