//! The layers that docs/architecture.md describes hold in every crate.

use regex::Regex;

use crate::common::repository;

/// The path below `folder` and the text, without its tests, of each source file.
fn sources(folder: &str) -> Vec<(String, String)> {
    let root = repository().join(folder);
    let read = |entry: walkdir::DirEntry| {
        let path = entry.path().strip_prefix(&root).unwrap().to_str().unwrap().to_owned();
        let text = std::fs::read_to_string(entry.path())
            .ok()
            .filter(|_| path.ends_with(".rs") && !path.ends_with("tests.rs"))?;
        Some((path, text.split("#[cfg(test)]\nmod tests {").next().unwrap().to_owned()))
    };
    walkdir::WalkDir::new(&root).into_iter().map(Result::unwrap).filter_map(read).collect()
}

#[test]
fn each_module_uses_only_those_before_it_in_its_crates_table() {
    let page = std::fs::read_to_string(repository().join("docs/architecture.md")).unwrap();
    let used = Regex::new(r"\bcrate::(\w+|\{[^}]*\})").unwrap();
    for folder in ["src/", "oracles/src/", "reducers/src/", "execution/src/"] {
        let table = page
            .split(&format!("| In `{folder}` |"))
            .nth(1)
            .expect(folder)
            .split("\n\n")
            .next()
            .unwrap();
        let cells = table.lines().filter_map(|row| row.split('|').nth(1));
        let order: Vec<&str> = cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect();
        let mut count = 0;
        for (path, text) in
            sources(folder).iter().filter(|it| !["lib.rs", "main.rs"].contains(&&*it.0))
        {
            let module = path.split(['/', '.']).next().unwrap();
            let place = order.iter().position(|it| *it == module).expect(module);
            for found in used.captures_iter(text) {
                let mut names = found[1].split(|it: char| !it.is_alphanumeric() && it != '_');
                assert!(
                    !names.any(|name| order[place + 1..].contains(&name)),
                    "{folder}{path} uses {}",
                    &found[0]
                );
                count += 1;
            }
        }
        assert!(count > 30, "{folder}");
    }
}

#[test]
fn each_job_has_one_home() {
    let rules = [
        ("src", r"\brun::run\(|\bjudge::", "problem/"),
        ("src", r"reducers::(hlsl|llvm|spirv|unknown)", "case/format.rs"),
        ("src", r"\bclap(_\w+)?::", "cli/"),
        ("src", r"\bgit2::", "bisect/history.rs"),
        ("src", r"\bexecution::(\{|[A-Z])|oracles::device", "miscompile/ cli/"),
        ("src", r"Miscompile|WrongResult", "miscompile/ cli/ triage/upgrade.rs"),
        (
            "src",
            r#"flag\(\) [=!]= "|matches!\(\w+\.flag\(\)|ThreadPool|tempfile::tempdir\(|std::process::Command"#,
            "",
        ),
        ("oracles/src", r"ThreadPool|tempfile::(tempdir|Builder)", "context.rs"),
        ("reducers/src", r"std::(fs|process|net)\b", ""),
        ("execution/src", r"std::(fs|process|net)\b", ""),
    ];
    for (folder, pattern, homes) in rules {
        let (pattern, mut is_at_home) = (Regex::new(pattern).unwrap(), homes.is_empty());
        for (path, _) in sources(folder).iter().filter(|(_, text)| pattern.is_match(text)) {
            is_at_home = homes.split_whitespace().any(|home| path.starts_with(home));
            assert!(is_at_home, "{folder}/{path} has {pattern}");
        }
        assert!(is_at_home, "nothing in {folder} has {pattern}");
    }
}
