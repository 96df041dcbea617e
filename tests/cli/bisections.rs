//! Random bisections, whole or killed and resumed, with and without cached builds, while an include,
//! a library, the build's script and the criteria change. Each must end as a model says.

use std::process::Stdio;

use crate::common::history::{git, hash};
use crate::common::{Scratch, eventually};

const COMMITS: usize = 10;
/// The commit whose build ends well but makes no library.
const WITHOUT_LIBRARY: usize = 6;
/// The files that each hold one number. The bug shows from the commit that is their sum on.
const TERMS: [&str; 4] = ["a.hlsli", "site/lib", "site/build", "site/test"];
const DRIVER: &str = r#"
case $1 in *.hlsl) ;; *) exit 0 ;; esac
[ -e "${0%cc}core" ] || { echo 'error: no library' >&2; exit 1; }
. "${0%cc}core" && . TOP/site/lib && first=$((1 + build + n)) && . "./${1##*/}i"
[ "$commit" -ge $((first + n + ${MARGIN:-0})) ] || exit 0
echo "cc: a.cpp:1: void f(): Assertion \`holds' failed." >&2; exit 134"#;
/// It is incremental, and waits at the build whose number is in the file `hold`.
const BUILD: &str = r#"
echo >>TOP/builds
[ "$(wc -l <TOP/builds)" = "$(cat TOP/hold)" ] && touch TOP/held && sleep 100
mkdir -p out && { cmp -s driver out/cc || cp driver out/cc; }
[ ! -e core ] || { cat core; echo "build=$n"; } >out/core"#;

struct World {
    scratch: Scratch,
    terms: [usize; 4],
    /// The value of a variable that the compiler reads.
    margin: usize,
}

impl World {
    fn new() -> World {
        let scratch = Scratch::new();
        let top = scratch.root().display().to_string();
        scratch.script("repo/driver", DRIVER.replace("TOP", &top));
        git_init(&scratch);
        for commit in 0..COMMITS {
            scratch.write("repo/core", format!("commit={commit}\n"));
            let lack = if commit == WITHOUT_LIBRARY { "&& git rm -qf core" } else { "" };
            git(&scratch, &format!("add . {lack} && git commit -qm {commit} && git tag c{commit}"));
        }
        scratch.write("a.hlsl", "void main() {}\n");
        scratch.write("hold", "");
        TERMS.iter().for_each(|file| scratch.write(file, "n=0\n"));
        scratch.write("site/build", format!("n=0{}", BUILD.replace("TOP", &top)));
        let test = "n=0\nMARGIN=$((MARGIN + n)) sh -c \"$SHADERBUG_COMMAND\"; status=$?\n\
                    [ $status = 1 ] && exit 125; [ $status = 134 ]";
        scratch.script("site/test", test);
        World { scratch, terms: [0; 4], margin: 0 }
    }

    /// The file keeps its size and its time, as after unpacking an archive.
    fn change(&mut self, term: usize, value: usize) {
        self.terms[term] = value;
        let file = TERMS[term];
        let edit = format!("sed 's/^n=.$/n={value}/' was >{file}");
        self.scratch.sh(format!("cp -p {file} was && {edit} && touch -r was {file}")).exits(0);
    }

    fn call(&self, flags: &str) -> String {
        format!(
            "export MARGIN={}; exec shaderbug bisect --repo repo --cache cache --good c0 --runs 1 \
             --build 'sh {}' {flags} -- {{tree}}/out/cc a.hlsl",
            self.margin,
            self.scratch.path("site/build").display()
        )
    }

    /// Kills a bisection during its nth build, if it has so many.
    fn kill(&self, flags: &str, build: usize) {
        self.scratch.sh(format!("rm -f builds held; echo {build} >hold")).exits(0);
        let mut call = self.scratch.command("sh");
        call.args(["-c", &self.call(flags)]).stdout(Stdio::null()).stderr(Stdio::null());
        let mut search = call.spawn().unwrap();
        eventually("the build waits", || {
            self.scratch.path("held").exists() || search.try_wait().unwrap().is_some()
        });
        search.kill().and_then(|()| search.wait()).unwrap();
        self.scratch.write("hold", "");
    }

    fn check(&self, flags: &str, uses_script: bool, context: &str) -> String {
        let ran = self.scratch.sh(self.call(flags)).exits(0);
        let terms = &self.terms[..3 + usize::from(uses_script)];
        let first = 1 + self.margin + terms.iter().sum::<usize>();
        let is_hidden = first == WITHOUT_LIBRARY || first == WITHOUT_LIBRARY + 1;
        let suspects =
            if is_hidden { vec![WITHOUT_LIBRARY, WITHOUT_LIBRARY + 1] } else { vec![first] };
        let suspects: Vec<String> =
            suspects.iter().map(|commit| hash(&self.scratch, &format!("c{commit}"))).collect();
        let result = self.scratch.json("shaderbug-out/result.json");
        assert_eq!(result["suspects"], serde_json::json!(suspects), "{context}: {ran:?}");
        assert_eq!(result["confirmed"], !is_hidden, "{context}");
        format!("{} {}", ran.stderr, result["steps"])
    }
}

#[test]
fn every_bisection_ends_as_a_fresh_one_would() {
    let mut seen = String::new();
    for (seed, flags) in ["", "--keep out", "--keep out/cc"].into_iter().enumerate() {
        let (mut random, mut world) = (fastrand::Rng::with_seed(seed as u64), World::new());
        for round in 0..8 {
            if random.usize(..3) > 0 {
                world.kill(flags, random.usize(3..6));
            }
            match random.usize(..5) {
                term @ 0..3 => world.change(term, (world.terms[term] + random.usize(1..3)) % 3),
                3 => world.margin ^= 1,
                _ => {}
            }
            seen += &world.check(flags, false, &format!("{flags:?}, round {round}"));
        }
    }
    for reuse in ["resuming after [1-9]", "no longer hold", "\"cached\""] {
        assert!(regex::Regex::new(reuse).unwrap().is_match(&seen), "{reuse}");
    }
}

/// The system does not tell what a test script reads, so only the script and the files that are
/// named stand for it.
#[test]
fn a_bisection_by_script_sees_the_script_change() {
    let mut world = World::new();
    world.scratch.write("a.hlsl", "#include \"a.hlsli\"\n");
    for term in [3, 0] {
        world.kill("--test site/test", 5);
        world.change(term, 2);
        world.check("--test site/test", true, TERMS[term]);
    }
}

#[test]
fn a_file_that_a_build_makes_only_once_is_made_again() {
    let world = World::new();
    let once = "[ -e out/stamp ] && [ ! -e out/core ] && exit\nmkdir -p out; touch out/stamp\n";
    let stale = "[ -e out/core ] && { cp driver out/cc; exit; }\n";
    world.scratch.write("site/build", format!("{once}{stale}{}", world.scratch.read("site/build")));
    world.check("", false, "a stamp");
}

#[test]
fn a_cached_build_that_has_changed_is_made_again() {
    let world = World::new();
    world.check("--keep out", false, "first");
    world.scratch.sh("sed -i s/commit=1/commit=0/ cache/*/builds/*/*/out/core").exits(0);
    world.check("--keep out", false, "second");
    assert_eq!(world.scratch.json("shaderbug-out/result.json")["builds"], 1);
}

#[test]
fn a_shader_that_changes_under_a_search_stops_it() {
    let world = World::new();
    let edit = format!(
        "\n[ $(wc -l <{0}/builds) != 3 ] || echo >>{0}/a.hlsl",
        world.scratch.root().display()
    );
    world.scratch.write("site/build", world.scratch.read("site/build") + &edit);
    world.scratch.sh(world.call("")).exits(2).says("a.hlsl has changed during the search");
}

/// A C driver and its shared library, whose name has a version that changes twice in the history.
/// The library crashes from the commit `c5` on. Each object that `make` compiles adds a line to `objects`.
fn project_with_a_library(library_rule: &str) -> Scratch {
    let scratch = Scratch::new();
    git_init(&scratch);
    scratch.write("a.hlsl", "void main() {}\n");
    scratch.write("repo/driver.c", "int compile(void); int main(void) { return compile(); }");
    for commit in 0..8 {
        let body = if commit >= 5 { "*(volatile int *)0 = 1;" } else { "" };
        scratch.write("repo/core.c", format!("int compile(void) {{ {body} return 0; }}"));
        let makefile = format!(
            "LIB = libcore.so.{}\n\
             cc: driver.o core.stamp\n\tgcc driver.o ./$(LIB) -Wl,-rpath,'$$ORIGIN' -o cc\n\
             driver.o: driver.c\n\techo >>{}; gcc -c driver.c\n\
             LINK = gcc -shared -fPIC core.c -Wl,-soname,$(LIB) -o $(LIB)\n\
             {library_rule}\n# {commit}\n",
            commit / 3,
            scratch.path("objects").display(),
        );
        scratch.write("repo/Makefile", makefile);
        git(&scratch, &format!("add . && git commit -qm {commit} && git tag c{commit}"));
    }
    scratch
}

fn git_init(scratch: &Scratch) {
    scratch.write("repo/README", "");
    git(scratch, "init -q && git config user.name T && git config user.email t@example.org");
}

fn finds_the_crash(scratch: &Scratch, flags: &str, program: &str) {
    let call = "shaderbug bisect --repo repo --cache cache --good c0 --runs 1";
    scratch.sh(format!("{call} {flags} -- {{tree}}/{program} a.hlsl")).exits(0);
    let result = scratch.json("shaderbug-out/result.json");
    assert_eq!(result["culprit"], hash(scratch, "c5"), "{result:#}");
}

#[test]
fn a_library_that_changes_its_name_needs_no_clean_build() {
    for criteria in ["", "--test crashes"] {
        let scratch =
            project_with_a_library("core.stamp: $(LIB)\n\ttouch $@\n$(LIB): core.c\n\t$(LINK)");
        scratch.script("crashes", "sh -c \"$SHADERBUG_COMMAND\"; [ $? = 139 ]");
        finds_the_crash(&scratch, &format!("--build make {criteria}"), "cc");
        assert_eq!(scratch.read("objects"), "\n", "{criteria}");
    }
}

#[test]
fn a_build_that_fails_for_want_of_a_deleted_library_is_made_afresh() {
    let scratch = project_with_a_library(
        "core.stamp: $(LIB)\n\ttouch $@\n\
         $(LIB): core.c once.stamp\n\t$(LINK) -Wl,--no-as-needed $(CURDIR)/libonce.so\n\
         once.stamp:\n\tgcc -shared -xc /dev/null -o libonce.so; touch $@",
    );
    finds_the_crash(&scratch, "--build make", "cc");
    assert!(!scratch.read("shaderbug-out/result.json").contains("skipped"));
}

#[test]
fn a_link_that_an_earlier_fetch_has_made_is_not_followed() {
    let scratch = Scratch::new();
    git_init(&scratch);
    scratch.write("a.hlsl", "void main() {}\n");
    for commit in 0..8 {
        git(&scratch, &format!("commit -q --allow-empty -m {commit} && git tag c{commit}"));
        let body = if commit >= 5 { "echo 'LLVM ERROR: no room' >&2; exit 1" } else { "exit 0" };
        scratch.script(format!("store/{}/cc", hash(&scratch, &format!("c{commit}"))), body);
    }
    // Where `out` is a link to a folder already, this makes a new link inside that.
    let fetch = format!("--fetch 'ln -sf {}/{{rev}} out'", scratch.path("store").display());
    finds_the_crash(&scratch, &fetch, "out/cc");
}

#[test]
fn a_bisection_that_is_refused_leaves_no_earlier_culprit() {
    let world = World::new();
    world.check("", false, "first");
    world.scratch.write("site/lib", "n=99\n");
    world.scratch.sh(world.call("")).exits(2).says("does not fail");
    assert!(!world.scratch.path("shaderbug-out/result.json").exists());
    assert_eq!(world.scratch.json("shaderbug-out/earlier/1/result.json")["confirmed"], true);
}
