//! Random nights, whole, in shards, or killed and resumed, while the compiler, its library, an include
//! and the criteria change. Each must end as a model says that one fresh run would.

use std::collections::BTreeMap;
use std::process::Stdio;

use crate::common::{Scratch, eventually};

const NIGHTS: usize = 12;
/// Each shader can show one bug, whose cause is in the file beside it.
const CAUSES: [(&str, &str); 4] =
    [("a", "bin/real"), ("b", "lib/core"), ("c", "shaders/c.hlsli"), ("d", "lib/emit")];
/// The shader whose bug is wrong output, and no crash.
const WRONG: &str = "d";
const REAL: &str = r#"
name=$(basename "$1" .hlsl)
while [ "$name" = z ] && [ -e TOP/hold ]; do touch TOP/held; sleep 0.05; done
case $name in a) cause=$0 ;; b) cause=TOP/lib/core ;; c) cause=${1}i ;; d) cause=TOP/lib/emit ;; *) exit 0 ;; esac
grep -q '^#on' "$cause" || exit 0
[ "$name" = d ] && { echo OpUndef; exit 0; }
echo "cc: $name.cpp:1: void f(): Assertion \`${name}_holds' failed." >&2; exit 134"#;

struct World {
    scratch: Scratch,
    is_broken: [bool; 4],
    reads_output: bool,
    /// Whether each bug that has ever shown is open.
    is_open: BTreeMap<&'static str, bool>,
}

impl World {
    fn new() -> World {
        let scratch = Scratch::new();
        let top = scratch.root().display().to_string();
        scratch.script("bin/real", REAL.replace("TOP", &top) + "\n#no");
        scratch.script("cc", format!("exec {top}/bin/real \"$@\""));
        CAUSES[1..].iter().for_each(|(_, file)| scratch.write(file, "#no\n"));
        for name in ["a", "b", "c", "d", "z"] {
            scratch.write(format!("shaders/{name}.hlsl"), "void main() {}\n");
        }
        World { scratch, is_broken: [false; 4], reads_output: false, is_open: BTreeMap::new() }
    }

    /// Makes or mends a bug. The file keeps its size and its time, as after unpacking an archive.
    fn flip(&mut self, at: usize) {
        self.is_broken[at] ^= true;
        let (file, to) = (CAUSES[at].1, if self.is_broken[at] { "on" } else { "no" });
        let edit = format!("sed 's/^#..$/#{to}/' was >{file}");
        self.scratch.sh(format!("cp -p {file} was && {edit} && touch -r was {file}")).exits(0);
    }

    fn call(&self, flags: &str) -> String {
        let criteria = if self.reads_output { "--output-has OpUndef" } else { "" };
        format!("shaderbug triage -j1 --no-reduce shaders/*.hlsl {criteria} {flags} -- ./cc {{}}")
    }

    /// Kills a night once every shader but the last has its verdict.
    fn kill(&self) {
        self.scratch.write("hold", "");
        let mut call = self.scratch.command("sh");
        call.args(["-c", &format!("exec {}", self.call("--db h.db"))]);
        let mut night = call.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        eventually("the compiler waits", || self.scratch.path("held").exists());
        night.kill().and_then(|()| night.wait()).unwrap();
        self.scratch.sh("rm -f hold held").exits(0);
    }

    fn expected(&mut self) -> BTreeMap<String, String> {
        let mut statuses = BTreeMap::new();
        for ((name, _), is_broken) in CAUSES.into_iter().zip(self.is_broken) {
            let shows = is_broken && (name == WRONG) == self.reads_output;
            let is_clear = !is_broken && (name != WRONG || self.reads_output);
            let status = match self.is_open.get(name) {
                None if shows => "new",
                Some(false) if shows => "returned",
                Some(true) if is_clear => "fixed",
                Some(true) => "open",
                None | Some(false) => continue,
            };
            self.is_open.insert(name, status != "fixed");
            statuses.extend((status != "open").then(|| (name.to_owned(), status.to_owned())));
        }
        statuses
    }

    fn reported(&self) -> BTreeMap<String, String> {
        let result = self.scratch.json("shaderbug-out/result.json");
        let news = result["groups"].as_array().unwrap().iter().filter(|it| it["status"] != "known");
        news.map(|group| {
            let name = group["members"][0].as_str().unwrap()["shaders/".len()..][..1].to_owned();
            (name, group["status"].as_str().unwrap().to_owned())
        })
        .collect()
    }
}

#[test]
fn every_night_ends_as_a_fresh_run_would() {
    let mut seen = Vec::new();
    for seed in 0..2 {
        let (mut random, mut world) = (fastrand::Rng::with_seed(seed), World::new());
        for night in 0..NIGHTS {
            let way = random.usize(..4);
            if way < 2 {
                world.kill();
            }
            for _ in 0..random.usize(1..3) {
                world.flip(random.usize(..CAUSES.len()));
            }
            world.reads_output ^= random.usize(..4) == 0;
            if way == 2 {
                for part in 1..=2 {
                    let flags = format!("--db h.db --shard {part}/2 -o part{part}");
                    world.scratch.sh(world.call(&flags)).exits(0);
                }
                world.scratch.sh("shaderbug triage merge part1 part2 --no-reduce --db h.db");
            } else {
                world.scratch.sh(world.call("--db h.db"));
            }
            let expected = world.expected();
            assert_eq!(world.reported(), expected, "seed {seed}, night {night}, way {way}");
            seen.extend(expected.into_values());
        }
    }
    assert!(["new", "fixed", "returned"].iter().all(|status| seen.iter().any(|it| it == status)));
}
