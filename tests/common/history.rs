//! A real git history of a compiler driver. Each commit runs the embedded compiler with its own
//! macros, and the shader `a.hlsl` fails or not according to those.

use super::{ASSERTS, COMPILES, INVALID, Scratch};

pub const BUILD: &str = "--repo repo --cache cache --build 'sh build.sh'";

/// A commit for each letter, tagged `c0`, `c1` and so on. See [`commit`].
pub fn history(letters: &str) -> Scratch {
    let scratch = Scratch::new();
    let shader = format!(
        "#if defined(f)\n{ASSERTS}#elif defined(o)\n{INVALID}#elif defined(r)\n?\n#else\n{COMPILES}#endif\n"
    );
    scratch.write("a.hlsl", shader);
    let builds = scratch.path("builds");
    let build = format!(
        "echo >>'{}'\n! grep -q -- -Db driver && mkdir -p out && cp driver out/cc\n",
        builds.display()
    );
    scratch.write("repo/build.sh", build);
    init(&scratch);
    for (number, letter) in letters.chars().enumerate() {
        commit(&scratch, letter, &format!("c{number}"));
    }
    scratch
}

fn init(scratch: &Scratch) {
    git(scratch, "init -q -b main");
    git(scratch, "config user.name Tests");
    git(scratch, "config user.email tests@example.org");
}

/// A commit for each folder, whose build is a copy of the `cc` in that. Gives the flags that bisect them.
pub fn of_builds(scratch: &Scratch, folders: &[&str]) -> String {
    scratch.write("repo/build", "");
    init(scratch);
    for (number, folder) in folders.iter().enumerate() {
        scratch.write("repo/build", format!("{folder}\n{number}\n"));
        git(scratch, &format!("add . && git commit -qm 'Step {number}' && git tag c{number}"));
    }
    format!(
        "--repo repo --cache cache --build 'cp {}/$(head -1 build)/cc cc'",
        scratch.root().display()
    )
}

/// `f` fails, `o` fails in another way, `r` rejects, `b` does not build, and any other passes.
pub fn commit(scratch: &Scratch, letter: char, tag: &str) {
    scratch.script(
        "repo/driver",
        format!("exec shaderbug compile \"$@\" -D{}", letter.to_string().replace('.', "p")),
    );
    scratch.write(format!("repo/notes/{tag}"), tag);
    git(scratch, &format!("add . && git commit -qm 'Change {tag}' && git tag {tag}"));
}

pub fn git(scratch: &Scratch, arguments: &str) -> String {
    scratch.sh(format!("cd repo && git {arguments}")).exits(0).stdout.trim().to_owned()
}

pub fn hash(scratch: &Scratch, revision: &str) -> String {
    git(scratch, &format!("rev-parse {revision}"))
}
