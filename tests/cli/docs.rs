use regex::Regex;

use crate::common::docs::run_examples;
use crate::common::{Scratch, repository};

fn pages() -> Vec<(std::path::PathBuf, String)> {
    let docs = std::fs::read_dir(repository().join("docs")).unwrap().map(|it| it.unwrap().path());
    let paths = docs.chain(["README.md", "corpus/README.md"].map(|it| repository().join(it)));
    paths.map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())).collect()
}

#[test]
fn the_readme_runs() {
    run_examples(&Scratch::new(), "README.md");
}

#[test]
fn every_file_that_the_docs_name_exists() {
    let named = Regex::new(
        r"`((?:src|reducers|oracles|corpus|scripts|tests|fuzz)/[\w/.-]*)`|\]\(([\w/.-]+)[#)]",
    )
    .unwrap();
    let mut count = 0;
    for (page, text) in pages() {
        for found in named.captures_iter(&text) {
            let path = found.get(1).map_or_else(
                || page.with_file_name(&found[2]),
                |it| repository().join(it.as_str()),
            );
            assert!(path.exists(), "{} names {}", page.display(), &found[0]);
            count += 1;
        }
    }
    assert!(count > 30);
}

/// This covers the commands that cannot run here, such as a build of LLVM.
#[test]
fn every_flag_in_a_command_exists() {
    let scratch = Scratch::new();
    let call = Regex::new(
        r"shaderbug ((?:triage (?:merge-groups|merge|split|mute|link)|[a-z]+)) ([^\n`]*)",
    )
    .unwrap();
    let quoted = Regex::new("'[^']*'").unwrap();
    let mut count = 0;
    for (page, text) in pages() {
        for found in call.captures_iter(&text.replace("\\\n", "")) {
            let words = quoted.replace_all(&found[2], "");
            for flag in
                words.split(' ').take_while(|it| *it != "--").filter(|it| it.starts_with("--"))
            {
                let help = scratch.sh(format!("shaderbug {} --help", &found[1])).exits(0).stdout;
                assert!(help.contains(flag), "{}: {} has no {flag}", page.display(), &found[1]);
                count += 1;
            }
        }
    }
    assert!(count > 20);
}
