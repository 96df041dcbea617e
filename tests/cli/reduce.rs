use crate::common::corpus::reduce_cases;
use crate::common::{COMPILES, INVALID, SHADERBUG, Scratch, with_corpus};

const HISTOGRAM: &str = "corpus/hlsl/histogram.hlsl -T cs_6_0 -E CountPixels";

#[test]
fn the_corpus() {
    reduce_cases(&Scratch::new(), "embedded");
}

#[test]
fn needs_nothing_on_path_and_its_script_fails_alike() {
    let scratch = with_corpus(Scratch::new());
    scratch.sh(format!("PATH=/nowhere {SHADERBUG} reduce {HISTOGRAM}")).exits(0);
    let replayed =
        scratch.sh(format!("cd shaderbug-out/share && COMPILER={SHADERBUG} sh repro.sh"));
    scratch.write("log", replayed.exits(1).stderr);
    let seen = scratch.shaderbug(&["signature", "--json", "log"]).exits(0).json();
    let result = scratch.json("shaderbug-out/result.json");
    assert_eq!(seen[0]["signature"], result["signature"]);
    assert_eq!((&result["format"], &result["resident"]), (&1.into(), &true.into()));
    assert!(result["tokens_before"].as_u64() > Some(250) && result["seconds"].is_number());
}

#[test]
fn threads_forks_and_the_portable_path_give_one_result() {
    let scratch = with_corpus(Scratch::new());
    let ways = [("", "-j1"), ("", "-j8"), ("", "--no-resident"), ("SHADERBUG_PORTABLE=1", "")];
    let results = ways.map(|(variable, flag)| {
        scratch
            .sh(format!("rm -rf out; {variable} shaderbug reduce -o out {flag} {HISTOGRAM}"))
            .exits(0);
        scratch.read_all("out/share")
    });
    assert!(results.iter().all(|it| *it == results[0]), "{results:#?}");
}

/// A compiler that fails on `sin` with `-needed`. In `runs` it notes each start and end.
fn noting_compiler() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("a.hlsl", "static float secret; void main() { secret = cos(2) + sin(secret); }");
    let runs = scratch.path("runs").display().to_string();
    let note =
        format!("echo start $(grep -c cos \"$1\") $# >>{runs}; sleep 0.2; echo end >>{runs}");
    let fail =
        "case $* in *-needed*) grep -q sin \"$1\" && echo 'LLVM ERROR: sine' >&2 && exit 1; esac";
    scratch.script("cc", format!("{note}\n{fail}\nexit 0"));
    scratch
}

#[test]
fn the_steps_around_the_search_use_every_job_and_no_more() {
    let scratch = noting_compiler();
    let mut shared = Vec::new();
    for jobs in [1, 3] {
        let call =
            format!("shaderbug reduce -j{jobs} --max-tries 0 -o out -- ./cc a.hlsl -x -needed -y");
        scratch.sh(format!("rm -rf out runs; {call}")).exits(0);
        let (runs, mut running) = (scratch.read("runs"), 0);
        let (mut most, mut is_at_flags) = ([0; 2], false);
        for line in runs.lines() {
            running += if line == "end" { -1 } else { 1 };
            is_at_flags |= line.ends_with(['2', '3']);
            most[usize::from(is_at_flags)] = most[usize::from(is_at_flags)].max(running);
        }
        assert_eq!(most, [jobs; 2], "{runs}");
        shared.push(scratch.read_all("out/share"));
    }
    assert!(shared[0] == shared[1] && shared[0].contains("repro.hlsl -needed\n"), "{shared:?}");
}

#[test]
fn the_whole_input_is_compiled_only_three_times_before_the_search() {
    let scratch = noting_compiler();
    scratch.sh("shaderbug reduce -j1 --max-tries 1 -- ./cc a.hlsl -needed").exits(0);
    // The first run without `cos` is that of an empty file.
    let runs = scratch.read("runs");
    let whole = runs.lines().filter(|line| *line != "end").take_while(|line| *line == "start 1 2");
    assert_eq!(whole.count(), 3, "{runs}");
}

#[test]
fn does_not_slide_to_a_smaller_bug() {
    let scratch = Scratch::new();
    // The front end stops at the assertion, and so hides the invalid output, which any cut into the
    // assertion's function brings out.
    let hidden = "RWByteAddressBuffer b; void main() { uint u; b.InterlockedAdd(0, 1, u); }";
    let first = "void unused(uint lane) { int2x3 ends; ends = lane; }";
    scratch.write("a.hlsl", format!("{hidden}\n"));
    scratch.sh("shaderbug check a.hlsl -T cs_6_0").exits(1).says("Invalid output");
    scratch.write("a.hlsl", format!("{hidden}\n{first}\n"));
    scratch.sh("shaderbug reduce a.hlsl -T cs_6_0").exits(0).says("failure: Assertion");
    scratch
        .sh("shaderbug check shaderbug-out/share/repro.hlsl -T cs_6_0")
        .exits(1)
        .says("Assertion");
}

#[test]
fn drops_needless_flags_and_leaves_the_users_outputs_alone() {
    let scratch = Scratch::new();
    scratch.write("a.hlsl", INVALID);
    scratch.write("precious.spv", "mine");
    let flags = "-T cs_6_0 -D UNUSED=1 -Zi -Fo precious.spv";
    scratch.sh(format!("shaderbug reduce -- shaderbug compile a.hlsl {flags}")).exits(0);
    let script = scratch.read("shaderbug-out/share/repro.sh");
    assert!(script.ends_with(" compile repro.hlsl -T cs_6_0\n"), "{script}");
    assert_eq!([scratch.read("precious.spv"), scratch.read("a.hlsl")], ["mine", INVALID]);
}

#[test]
fn shows_its_work_when_asked() {
    let scratch = with_corpus(Scratch::new());
    let ran = scratch.sh(format!("shaderbug reduce --verbose --stats {HISTOGRAM}")).exits(0);
    let ran = ran.says("\n-cbuffer ExposureSettings").says("tokens saved").says("\nstatement ");
    let ran = ran.says("tokens compiled").says(" rounds compiled ");
    assert!(!ran.stderr.contains('\x1b'), "{ran:?}");
}

#[test]
fn a_limit_hands_over_the_best_so_far_and_the_next_call_goes_on() {
    let scratch = with_corpus(Scratch::new());
    scratch
        .sh(format!("shaderbug reduce --max-tries 3 --allow unfinished-search {HISTOGRAM}"))
        .exits(0)
        .says("a limit ended");
    let early = scratch.json("shaderbug-out/result.json");
    assert_eq!(early["finished"], false);
    let resumed = format!("resuming from {} tokens", early["tokens_after"]);
    scratch.sh(format!("shaderbug reduce {HISTOGRAM}")).exits(0).says(&resumed);
    assert!(
        scratch.json("shaderbug-out/result.json")["tokens_after"].as_u64()
            < early["tokens_after"].as_u64()
    );
}

#[test]
fn resumes_from_each_stored_format() {
    for format in [1, 2, 3] {
        let scratch = with_corpus(Scratch::new());
        scratch.write("a.hlsl", format!("int unused;\n{INVALID}"));
        scratch.write(
            "out/private/state.json",
            scratch.read(format!("corpus/stored/reduce-state-{format}.json")),
        );
        scratch
            .sh("shaderbug reduce -o out -- shaderbug compile a.hlsl -T cs_6_0")
            .exits(0)
            .says("resuming from");
    }
}

#[test]
fn bad_input_names_its_cause() {
    let scratch = Scratch::new();
    scratch.write("fine.hlsl", COMPILES);
    scratch.write("wrong.hlsl", "void main() { nonsense; }");
    scratch.script("always.sh", "exit 0");
    scratch.script("never.sh", "exit 1");
    for (arguments, cause) in [
        ("", "give the failing command"),
        ("none.hlsl -T cs_6_0", "no such file: none.hlsl"),
        ("fine.hlsl", "give a profile"),
        ("-- no-such-dxc fine.hlsl", "no such compiler or program: no-such-dxc"),
        ("fine.hlsl -T cs_6_0", "the command does not fail"),
        ("wrong.hlsl -T cs_6_0", "--expect"),
        ("wrong.hlsl -T cs_6_0", "'nonsense' : unknown variable"),
        ("wrong.hlsl -T cs_6_0 --expect other", "nothing matches --expect 'other'"),
        ("fine.hlsl --test ./always.sh", "on an empty file too"),
        ("fine.hlsl --test ./never.sh", "0 means failing"),
        ("-- 'shaderbug compile fine.hlsl | cat'", "only `&&` can join"),
    ] {
        scratch.sh(format!("shaderbug reduce {arguments}")).exits(2).says(cause);
    }
}

#[test]
fn an_ordinary_error_can_be_the_bug() {
    let scratch = Scratch::new();
    scratch.write("a.hlsl", "float a; void main() { float4 v = a; v.xyzwx; a = 2; }");
    scratch.sh("shaderbug reduce a.hlsl -T cs_6_0 --expect '(?s)swizzle too long.*ERROR'").exits(0);
    scratch.sh("cd shaderbug-out/share && sh repro.sh").exits(1).says("swizzle too long");
}

#[test]
fn scripts_written_for_other_reducers_run_unchanged() {
    let scratch = Scratch::new();
    scratch.write("Big.hlsl", format!("static float spare[4];\n{INVALID}"));
    let test = |file| format!("shaderbug compile {file} -T cs_6_0 2>&1 | grep -q AtomicIAdd");
    scratch.script("cvise.sh", test("Big.hlsl"));
    scratch.script("llvm-reduce.sh", format!("[ \"$1\" = first ] && {}", test("\"$2\"")));
    scratch.script("spirv-reduce.sh", test("\"$1\""));
    for way in ["./cvise.sh", "./llvm-reduce.sh --test-arg first", "./spirv-reduce.sh"] {
        scratch
            .sh(format!("rm -rf out; shaderbug reduce -o out --max-tries 12 Big.hlsl --test {way}"))
            .exits(0);
        let result = scratch.read("out/private/best.hlsl");
        assert!(result.contains("InterlockedAdd") && !result.contains("spare"), "{way}: {result}");
    }
}

#[test]
fn reduces_the_tree_of_files_if_flattening_loses_the_bug() {
    let scratch = Scratch::new();
    scratch.write("a.hlsl", "int spare;\n#include \"secret_part.hlsli\"\nvoid main() {}\n");
    scratch.write("secret_part.hlsli", "int more;\nvoid broken() { nonsense; }\n");
    scratch
        .sh(r"shaderbug reduce a.hlsl -T cs_6_0 --expect 'hlsli:\d+: .*unknown variable'")
        .exits(0)
        .says("they stay files");
    assert!(scratch.read("shaderbug-out/share/repro.hlsl").contains("#include \"repro1.hlsli\""));
    crate::common::assert_lacks(
        &scratch.read_all("shaderbug-out/share"),
        "spare secret_part nonsense",
    );
    scratch.sh("cd shaderbug-out/share && sh repro.sh").exits(1).says("repro1.hlsli");
}
