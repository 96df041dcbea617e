//! No run touches the user's files, no job destroys another's result, and both still work.

use crate::common::history::{BUILD, git, hash, history};
use crate::common::{INVALID, Scratch};

/// Overwrites or deletes whatever any part of an argument could name, and then fails on `sin`.
const VANDAL: &str = r#"grep -qs sin "$1"; found=$?
for word; do
  for path in $(echo "$word" | tr '=,;:' '    ') "${word#-o}" "${word#-Xout}" "${word#/Fx}" "${word#-x86_out}"; do
    case $path in "$HOME_OF_TEST"/* | /tmp/* | [!/]*) ;; *) continue ;; esac
    [ -d "$path" ] && path=$path/kept.txt
    case $path in *.d) rm -f -- "$path" ;; *.*) echo spoilt >"$path" ;; esac
  done
done 2>/dev/null
echo spoilt >unasked.spv; echo spoilt >"${1%.hlsl}.s"
[ $found = 0 ] || exit 0
echo 'LLVM ERROR: sine' >&2; exit 1"#;

#[test]
fn no_flag_reaches_the_users_files() {
    let scratch = Scratch::new();
    let root = scratch.path("tree").display().to_string();
    let files = "p/a.spv p/b.spv p/c.d p/unasked.spv p/a.s p/out/d.spv p/dump/kept.txt e.spv f.spv g.spv \
                 h.spv i.d j.spv k.spv far/l.spv far/m.spv n.spv o.spv q.spv";
    files.split(' ').for_each(|name| scratch.write(format!("tree/{name}"), "mine"));
    scratch.write("tree/p/a.hlsl", "int a; sin");
    scratch.script("cc", VANDAL.replace("$HOME_OF_TEST", &scratch.root().display().to_string()));
    scratch.script("passes", "exit 0");
    scratch.sh("ln -s ../far tree/p/link && ln -s ../far/m.spv tree/p/m.spv").exits(0);
    let flags = format!(
        "a.hlsl a.spv -ob.spv --depfile c.d --out=out/d.spv --dumps dump ../e.spv -Xout../f.spv \
         {root}/g.spv -Xout{root}/h.spv -Wl,-MF,{root}/i.d /Fx{root}/j.spv --to out/../../k.spv \
         link/l.spv m.spv -Dump={root}/n.spv -Intermediate={root}/o.spv -x86_out{root}/q.spv \
         --new fresh.spv --new {root}/fresh.spv"
    );
    let state = || scratch.sh("find tree -printf '%p %s %C@\\n'").exits(0).stdout;
    let before = state();
    for (job, status) in [
        (format!("check -- ../../cc {flags}"), 1),
        (format!("check -- ../../passes a.hlsl '&&' ../../cc {flags}"), 1),
        (format!("reduce -o ../../out --keep-names -- ../../cc {flags}"), 0),
        (format!("triage -o ../../night --no-reduce a.hlsl -- ../../cc {{}} {flags}"), 1),
        (
            format!(
                "bisect -o ../../range --runs 1 --compilers ../../passes ../../cc -- cc {flags}"
            ),
            0,
        ),
        ("check --test ../../cc a.hlsl".into(), 0),
    ] {
        scratch.sh(format!("cd tree/p && shaderbug {job}")).exits(status);
        assert_eq!(state(), before, "{job}");
    }
    // The same flags, with no shaderbug in between, do spoil every one of the files.
    scratch.sh(format!("cd tree/p && ../../cc {flags}")).exits(1);
    assert_eq!(scratch.sh("grep -rl mine tree").stdout, "");
}

#[test]
fn a_run_still_finds_all_that_it_reads() {
    let scratch = Scratch::new();
    let main = "#include \"near.h\"\n#include <lib/far.h>\n#include CHOSEN\n\
                #define QUOTE(name) #name\n#include QUOTE(made/up.h)\n";
    for (name, text) in [
        ("my game/shaders/a.hlsl", main),
        ("my game/shaders/near.h", "#pragma once\n#include \"../common/up.h\"\nNEAR"),
        ("my game/shaders/made/up.h", "MADE"),
        ("my game/common/up.h", "#include \"../alias/near.h\"\nUP"),
        ("my game/forced.h", "FORCED"),
        ("sdk/lib/far.h", "# /* why not */ include \\\n \"beside.h\"\nFAR"),
        ("sdk/lib/beside.h", "BESIDE"),
        ("sdk/chosen.h", "PICKED"),
    ] {
        scratch.write(name, text);
    }
    scratch.sh("ln -s shaders 'my game/alias'").exits(0);
    let all = "'(?s)^FORCED\\s+UP\\s+NEAR\\s+BESIDE\\s+FAR\\s+PICKED\\s+MADE\\s*$'";
    for sdk in ["../sdk", &scratch.path("sdk").display().to_string()] {
        let command =
            format!("cc -E -P -x c shaders/a.hlsl -I{sdk} -include forced.h '-DCHOSEN=<chosen.h>'");
        scratch
            .sh(format!("cd 'my game' && shaderbug check --output-has {all} -- {command}"))
            .exits(1);
    }
}

#[test]
fn a_relative_folder_of_includes_stays_relative() {
    let scratch = Scratch::new();
    scratch.write("game/shaders/a.hlsl", "#include <lib/a.h>");
    scratch.write("game/include/lib/a.h", "FOUND");
    // DXC under Wine finds nothing in an absolute folder, and a script hides that Wine is there.
    scratch.script(
        "dxc",
        "case $3 in /*) echo 'error: not found'; exit 1; esac; cc -E -P -x c \"$@\"",
    );
    for (mode, folder) in [("", "../include"), ("SHADERBUG_PORTABLE=1", "../shaders/../include")] {
        let check = format!("shaderbug check --output-has FOUND -- ../../dxc a.hlsl -I {folder}");
        scratch.sh(format!("cd game/shaders && {mode} {check}")).exits(1);
    }
}

#[test]
fn a_large_folder_is_served_on_demand_or_else_named_and_can_be_declared() {
    let scratch = Scratch::new();
    scratch.write("a.hlsl", "sin");
    (0..300).for_each(|number| scratch.write(format!("sdk/{number}"), ""));
    scratch.script(
        "console-cc",
        "test -e \"$3/7\" && grep -q sin $1 && echo 'LLVM ERROR: sine'; exit 1",
    );
    let call = "shaderbug reduce --keep-names -- ./console-cc a.hlsl --sdk $PWD/sdk";
    scratch.sh(call).exits(0);
    let call = &format!("SHADERBUG_PORTABLE=1 {call}");
    scratch
        .sh(call.replace("reduce --keep-names", "triage a.hlsl").replace("cc a.hlsl", "cc {}"))
        .exits(2)
        .says("sdk is too large");
    scratch.sh(call).exits(2).says("sdk is too large to copy");
    let flags = "flags = [{ names = '--sdk', role = 'system_path' }]";
    scratch.write(
        "shaderbug.toml",
        format!("[[compiler]]\nname = 'c'\nprograms = ['console-cc']\n{flags}"),
    );
    scratch.sh(call.replace("reduce --keep-names", "check")).exits(1).says("sine");
}

#[test]
fn jobs_share_the_default_folder() {
    let scratch = history("..oo");
    scratch.write("b.hlsl", INVALID);
    let bisect =
        format!("shaderbug bisect {BUILD} --good c0 --runs 1 -- {{tree}}/out/cc a.hlsl -T cs_6_0");
    let reduce = "shaderbug reduce --max-tries 5 --allow-commits --bisection shaderbug-out/result.json b.hlsl -T cs_6_0";
    for call in [&bisect, reduce, reduce, "shaderbug triage --no-reduce b.hlsl -- true {}"] {
        scratch.sh(call).exits(0);
    }
    let culprit = hash(&scratch, "c2");
    assert_eq!(scratch.json("shaderbug-out/bisect.json")["culprit"], culprit);
    let (reduced, shared) =
        (scratch.read("shaderbug-out/reduce.json"), scratch.read_all("shaderbug-out/share"));
    assert!(shared.contains(&culprit));
    scratch.sh("shaderbug anonymise b.hlsl -T cs_6_0").exits(0);
    assert_eq!(scratch.read("shaderbug-out/earlier/1/reduce.json"), reduced);
    assert_eq!(scratch.read_all("shaderbug-out/earlier/1/share"), shared);
    scratch.sh(bisect.replace("c0", "c1")).exits(0);
    assert_eq!(scratch.json("shaderbug-out/earlier/2/bisect.json")["culprit"], culprit);
    assert_eq!(scratch.json("shaderbug-out/triage.json")["counts"]["compiled"], 1);
}

#[test]
fn an_error_in_a_bisection_keeps_its_verdicts() {
    let scratch = history("...........ffffff");
    let (builds, steps) = (scratch.path("builds"), scratch.path("shaderbug-out/steps"));
    let fill_disk = format!("cd {}/* && ln -s /dev/full 05.log.partial", steps.display());
    let build =
        format!("sh build.sh; if [ $(wc -l <{}) = 4 ]; then {fill_disk}; fi", builds.display());
    let call = format!(
        "shaderbug bisect --repo repo --cache cache --good c0 --runs 1 --build '{build}' -- {{tree}}/out/cc a.hlsl -T cs_6_0"
    );
    scratch.sh(&call).exits(2).says("No space left").says("the same call resumes");
    scratch.sh(&call).exits(0).says("resuming after 4 steps").says(&hash(&scratch, "c11"));
}

#[test]
fn a_shallow_submodule_is_fetched_and_a_lost_one_is_a_skip() {
    let scratch = history(".....ff");
    let local =
        "git -c protocol.file.allow=always -c user.name=Tests -c user.email=tests@example.org";
    let lost = "1".repeat(40);
    let commits: Vec<String> = (0..7)
        .map(|n| if n == 3 { lost.clone() } else { hash(&scratch, &format!("c{n}")) })
        .collect();
    git(&scratch, "config uploadpack.allowAnySHA1InWant true && git tag -d $(git tag)");
    let set_up = format!(
        "git init -q outer && cd outer && {local} submodule add -q file://$PWD/../repo inner && n=0 && \
         for commit in {}; do git update-index --cacheinfo 160000,$commit,inner && \
         {local} commit -qm $n && git tag o$n && n=$((n + 1)); done && cd .. && \
         {local} clone -q --recurse-submodules --shallow-submodules outer clone",
        commits.join(" ")
    );
    scratch.sh(set_up).exits(0);
    let depth = || scratch.sh("git -C clone/inner rev-list --count --all").exits(0).stdout;
    assert_eq!(depth(), "1\n");
    let call =
        "shaderbug bisect --repo clone --cache cache --good o0 --build 'cd inner && sh build.sh'";
    let culprit = scratch.sh("git -C outer rev-parse o5").stdout;
    let ran = scratch.sh(format!("{call} --runs 1 -- {{tree}}/inner/out/cc a.hlsl -T cs_6_0"));
    ran.exits(0)
        .says(&format!("{} is the first bad", culprit.trim()))
        .says("cannot be checked out");
    assert_eq!(depth(), "1\n");
}
