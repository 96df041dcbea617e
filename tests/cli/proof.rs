//! `check`, `triage` and `watch` ask for the same proof before they call a compile good.

use std::process::Stdio;

use crate::common::{COMPILES, Scratch, eventually};

const REJECTS: &str = "echo 'a.hlsl:1:1: error: no such type' >&2; exit 1";

fn with_compiler(body: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("a.hlsl", COMPILES);
    scratch.script("cc", body.replace("TOP", &scratch.root().display().to_string()));
    scratch
}

#[test]
fn a_watched_build_ends_as_a_check_of_its_compile_does() {
    let hides_a_crash = "exec 2>/dev/null; sh -c 'kill -SEGV $$' | cat";
    for (body, has_old_output, status) in [
        ("exit 3", false, 2),
        ("exit 0", false, 2),
        (hides_a_crash, false, 1),
        (hides_a_crash, true, 1),
        ("echo code >$3", false, 0),
        ("echo code >$3.0", false, 0),
        ("[ -e $3 ] || echo code >$3", true, 0),
    ] {
        let scratch = with_compiler(body);
        if has_old_output {
            scratch.sh("touch -t 202001010000 a.spv").exits(0);
        }
        scratch.sh("shaderbug check -- ./cc a.hlsl -o a.spv").exits(status);
        scratch.sh("shaderbug watch --spool spool -- ./cc a.hlsl -o a.spv");
        let cases = scratch.sh("ls spool").stdout.lines().count();
        assert_eq!(cases, usize::from(status != 0), "{body}");
        scratch.sh("shaderbug triage --spool spool --no-reduce").exits(status);
    }
}

#[test]
fn a_builds_question_to_its_compiler_is_not_stored() {
    let scratch = with_compiler("exit 3");
    scratch.sh("shaderbug watch --spool spool -- ./cc --has-feature").exits(3);
    assert_eq!(scratch.sh("ls spool").exits(0).stdout, "");
}

#[test]
fn an_error_whose_status_a_wrapper_drops_is_no_pass() {
    let scratch = with_compiler(&format!("({REJECTS}) 2>&1 | cat"));
    scratch.sh("shaderbug check -- ./cc a.hlsl").exits(2).says("no such type");
    // An output proves that a second try has worked, and a compiler may print any source text.
    scratch.script("cc", format!("({REJECTS}) || echo code >$3"));
    scratch.sh("shaderbug check -- ./cc a.hlsl -o a.spv").exits(0).says("compiled");
    scratch.script("cc", "echo 'case 1: error = 0;' | cat");
    scratch.sh("shaderbug check -- ./cc a.hlsl").exits(0).says("compiled");
}

#[test]
fn passes_do_not_make_up_for_a_run_that_is_unknown() {
    let scratch = with_compiler("echo >>TOP/runs; [ $(wc -l <TOP/runs) != 2 ] || exit 3");
    scratch.sh("shaderbug triage --runs 3 a.hlsl -- ./cc {}").exits(2).says("0 compiled");
}

#[test]
fn a_rejection_is_news_though_another_compiler_has_always_rejected_the_shader() {
    for (list, other) in [("old/cc new/cc", REJECTS), ("new/cc old/cc", "kill -SEGV $$")] {
        let scratch = with_compiler("exit 0");
        scratch.script("old/cc", other);
        scratch.script("new/cc", "exit 0");
        let lines = list.split(' ').map(|compiler| format!("{compiler} a.hlsl\n"));
        scratch.write("b.hlsl", COMPILES);
        scratch.write("list", lines.collect::<String>() + "./cc b.hlsl");
        let night = || scratch.sh("shaderbug triage --commands list --db h.db --no-reduce");
        night();
        night().exits(0);
        scratch.script("new/cc", REJECTS);
        night().exits(1).says("1 compiled before but not tonight");
        night().exits(0);
    }
}

#[test]
fn a_night_that_resumes_in_another_checkout_or_with_other_records_runs_again() {
    let record = "[[compiler]]\nname = 'mine'\nprograms = ['cc']\n";
    for (folder, added) in [("two", ""), ("one", "always_add = ['--crash']")] {
        let scratch = with_compiler(
            "case $1 in *z.hlsl) [ -e TOP/held ] || { touch TOP/held; sleep 100; }; exit 0; esac\n\
             [ \"$2\" = --crash ] || grep -q crash $1 && kill -SEGV $$; exit 0",
        );
        for (checkout, text) in [("one", ""), ("two", "// crash")] {
            scratch.write(format!("{checkout}/a.hlsl"), format!("{COMPILES}{text}"));
            scratch.write(format!("{checkout}/z.hlsl"), COMPILES);
        }
        scratch.write("shaderbug.toml", record);
        let night = |folder: &str| {
            let flags = "-j1 --no-reduce -o ../out a.hlsl z.hlsl";
            format!(
                "cd {folder}; exec shaderbug triage {flags} -- {}/cc {{}}",
                scratch.root().display()
            )
        };
        let mut call = scratch.command("sh");
        let mut first = call.args(["-c", &night("one")]).stderr(Stdio::null()).spawn().unwrap();
        eventually("the night waits", || scratch.path("held").exists());
        first.kill().and_then(|()| first.wait()).unwrap();
        scratch.write("shaderbug.toml", format!("{record}{added}"));
        scratch.sh(night(folder)).exits(1).says("1 new");
    }
}
