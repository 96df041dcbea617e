//! `shaderbug bisect` beside `git bisect run`, on real repositories made from the simulation's
//! first histories. A script stands for the compiler, since the failure has to be flaky on demand.

#[path = "../src/bisect/search/histories.rs"]
mod histories;

use std::fs;
use std::path::Path;
use std::process::Command;

use histories::{FAILURE_RATE, Health, History};

const HISTORIES: u64 = 50;
const BUILD: &str = "echo >>$WORK/builds; ! grep -q unbuildable state";
/// Takes the file that holds the commit's state, and a line of the dice for each run.
const COMPILER: &str = r#"#!/bin/sh
echo >>"$WORK/runs"
case $(cat "$1")$(sed -n "$(wc -l <"$WORK/runs")p" "$WORK/dice") in
buggy1) echo 'LLVM ERROR: cannot select' >&2; exit 1 ;;
other*) echo 'LLVM ERROR: out of registers' >&2; exit 1 ;;
esac
"#;

/// A name, and a script that prints the hashes that the tool blames.
const TOOLS: [(&str, &str); 3] = [
    (
        "shaderbug bisect",
        r#"$SHADERBUG bisect --repo repo --cache cache --good good --bad main --build "$BUILD" \
           --input a.hlsl -- ./cc {tree}/state a.hlsl >/dev/null &&
           sed -n '/"suspects"/,/]/p' shaderbug-out/result.json"#,
    ),
    (
        "git bisect run, one run, any crash is bad",
        r#"cd repo && git bisect start main good >/dev/null &&
           git bisect run sh -c "$BUILD || exit 125; ../cc state" >/dev/null
           git bisect log | grep 'first bad commit'; git bisect reset >/dev/null"#,
    ),
    (
        "git bisect run, ten runs, other crashes skipped",
        r#"cd repo && git bisect start main good >/dev/null &&
           git bisect run sh -c "$BUILD || exit 125; for run in \$(seq 10); do
               case \$(../cc state 2>&1) in *select) exit 1 ;; ?*) exit 125 ;; esac; done" >/dev/null
           git bisect log | grep 'first bad commit'; git bisect reset >/dev/null"#,
    ),
];

fn sh(work: &Path, script: &str) -> String {
    let mut command = Command::new("sh");
    command.args(["-c", script]).current_dir(work).env("WORK", work).env("BUILD", BUILD);
    let output = command.env("SHADERBUG", env!("CARGO_BIN_EXE_shaderbug")).output().unwrap();
    String::from_utf8(output.stdout).unwrap()
}

/// Makes the repository, and returns the culprit's hash.
fn import(history: &History, work: &Path) -> String {
    let mut stream = String::new();
    for (at, parents) in history.parents.iter().enumerate() {
        let time = 1_700_000_000 + at;
        stream += &format!("commit refs/heads/main\nmark :{}\n", at + 1);
        stream += &format!("committer Bench <bench@example.org> {time} +0000\ndata 0\n");
        for (index, parent) in parents.iter().enumerate() {
            stream += &format!("{} :{}\n", if index == 0 { "from" } else { "merge" }, parent + 1);
        }
        let state = match history.states[at] {
            Health::Sound => "sound",
            Health::Buggy => "buggy",
            Health::Unbuildable => "unbuildable",
            Health::CrashesOtherwise => "other",
        };
        stream += &format!("M 644 inline state\ndata {}\n{state}\n", state.len());
    }
    stream += "reset refs/tags/good\nfrom :1\n";
    stream += &format!("reset refs/tags/culprit\nfrom :{}\n", history.culprit + 1);
    fs::write(work.join("stream"), stream).unwrap();
    let script = "git init -q -b main repo && cd repo && git fast-import --quiet <../stream && \
                  git reset -q --hard && git rev-parse culprit";
    let culprit = sh(work, script).trim().to_owned();
    assert_eq!(culprit.len(), 40);
    culprit
}

#[derive(Default)]
struct Score {
    right: usize,
    exact: usize,
    builds: usize,
}

fn main() {
    let hash = regex::Regex::new("[0-9a-f]{40}").unwrap();
    let (mut scores, mut decidable): ([Score; 3], usize) = Default::default();
    for seed in 0..HISTORIES {
        let (history, folder) = (History::random(seed, 30..500), tempfile::tempdir().unwrap());
        let (work, mut random) = (folder.path(), fastrand::Rng::with_seed(!seed));
        let culprit = import(&history, work);
        let roll = |_| if random.f64() < FAILURE_RATE { "1\n" } else { "0\n" };
        fs::write(work.join("dice"), (0..5000).map(roll).collect::<String>()).unwrap();
        fs::write(work.join("cc"), COMPILER).unwrap();
        decidable += usize::from(history.decidable());
        for ((_, script), score) in TOOLS.iter().zip(&mut scores) {
            let blamed = sh(work, &format!("chmod +x cc; : >a.hlsl; : >runs; : >builds\n{script}"));
            let blamed: Vec<&str> = hash.find_iter(&blamed).map(|it| it.as_str()).collect();
            score.right += usize::from(blamed.contains(&&*culprit));
            score.exact += usize::from(history.decidable() && blamed == [&*culprit]);
            score.builds += fs::read(work.join("builds")).unwrap().len();
        }
    }
    for ((name, _), Score { right, exact, builds }) in TOOLS.iter().zip(scores) {
        let mean = builds as f64 / HISTORIES as f64;
        println!(
            "{name}: {right} of {HISTORIES} name the culprit or a range that holds it, \
             {exact} of {decidable} decidable name it exactly, {mean:.1} builds"
        );
    }
}
