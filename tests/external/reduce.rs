use crate::common::corpus::reduce_cases;
use crate::common::{Scratch, assert_lacks, clang_dxc, with_corpus};

const STRIPS: &str = "corpus/hlsl/strips.hlsl -E EmitStrip -T cs_6_2 -spirv";
const CLOTH: &str = "corpus/hlsl/cloth.hlsl -E RelaxCloth -T cs_6_2 -spirv";

#[test]
fn the_corpus_on_clang() {
    reduce_cases(&Scratch::with_compilers(), "clang");
}

#[test]
fn the_corpus_on_glslang() {
    reduce_cases(&Scratch::with_compilers(), "glslang");
}

#[test]
fn the_corpus_on_slangc() {
    reduce_cases(&Scratch::with_compilers(), "slangc");
}

#[test]
fn a_resident_clang_gives_what_plain_runs_give() {
    let scratch = with_corpus(Scratch::with_compilers());
    for (out, flag) in [("forked", "-j8"), ("plain", "--no-resident")] {
        scratch
            .sh(format!("shaderbug reduce -o {out} {flag} -- clang --driver-mode=dxc {CLOTH}"))
            .exits(0);
        assert_eq!(scratch.json(format!("{out}/result.json"))["resident"], out == "forked");
    }
    assert_eq!(scratch.read("forked/share/repro.hlsl"), scratch.read("plain/share/repro.hlsl"));
}

#[test]
fn a_resident_glslang_or_slangc_gives_what_plain_runs_give() {
    let scratch = with_corpus(Scratch::with_compilers());
    let cases = scratch.json("corpus/cases.json");
    let cases = cases.as_array().unwrap().iter();
    for case in cases.filter(|case| case["compiler"] == "glslang" || case["compiler"] == "slangc") {
        let arguments = case["arguments"].as_str().unwrap();
        let results = ["", "--no-resident"].map(|flag| {
            scratch
                .sh(format!(
                    "cd corpus; rm -rf ../out; shaderbug reduce -o ../out {flag} {arguments}"
                ))
                .exits(0);
            assert_eq!(scratch.json("out/result.json")["resident"], flag.is_empty(), "{arguments}");
            scratch.read_all("out/share")
        });
        assert_eq!(results[0], results[1], "{arguments}");
    }
}

#[test]
fn takes_the_script_that_clang_writes_when_it_crashes() {
    let scratch = with_corpus(Scratch::with_compilers());
    scratch
        .sh(format!("mkdir crash && TMPDIR=$PWD/crash {} {STRIPS}", clang_dxc(23)))
        .says("PLEASE ATTACH");
    scratch.sh("shaderbug reduce -- crash/*.sh").exits(0);
    assert!(scratch.json("shaderbug-out/result.json")["tokens_after"].as_u64() < Some(50));
    assert_lacks(&scratch.read_all("shaderbug-out/share"), "strip");
}

#[test]
fn a_report_has_the_version_and_a_clean_stack() {
    let scratch = with_corpus(Scratch::with_compilers());
    scratch.sh(format!("shaderbug reduce -- {} {CLOTH}", clang_dxc(22))).exits(0);
    let report = scratch.read("shaderbug-out/share/report.md");
    for part in [
        "clang version 22.1.0",
        "```sh\nclang-dxc repro.hlsl",
        "```hlsl\n",
        "## Stack",
        "InstructionSelect",
    ] {
        assert!(report.contains(part), "no {part} in:\n{report}");
    }
    assert_lacks(&report, "cloth spring test-compilers PrintStackTrace 0x0000");
}

#[test]
fn the_compilers_own_headers_stay_out_of_a_whole_shader() {
    let scratch = with_corpus(Scratch::with_compilers());
    scratch.sh(format!("shaderbug anonymise -- clang-dxc {CLOTH}")).exits(0);
    assert_lacks(
        &scratch.read_all("shaderbug-out/share"),
        "cloth spring knot luminance __builtin 0.7152",
    );
    scratch.sh("cd shaderbug-out/share && sh repro.sh").says("G_FPOWI");
}

#[test]
fn templates_and_methods_are_undone() {
    let scratch = Scratch::with_compilers();
    let shader = "namespace orca { template <typename Real> struct Curve { Real slope; Real at(Real x) { return pow(x * slope, 3); } }; }
        RWBuffer<float> heights;
        [numthreads(1, 1, 1)] void Raise() { orca::Curve<float> curve = { heights[1] }; heights[0] = curve.at(heights[2]); }";
    scratch.write("a.hlsl", shader);
    for (job, words) in [("anonymise", ""), ("reduce", " template struct namespace")] {
        scratch
            .sh(format!("shaderbug {job} -o {job} -- clang-dxc a.hlsl -E Raise -T cs_6_2 -spirv"))
            .exits(0);
        assert_lacks(
            &scratch.read(format!("{job}/share/repro.hlsl")),
            &format!("orca Real curve slope heights Raise{words}"),
        );
    }
}

/// A paused clang knows the main file by its inode, which no later candidate may get.
#[test]
fn a_forked_clang_answers_alike_in_every_sandbox() {
    let scratch = crate::common::with_corpus(Scratch::with_compilers());
    let reduce = |jobs: usize| {
        let command = "clang-dxc corpus/hlsl/cloth.hlsl -E RelaxCloth -T cs_6_2 -spirv";
        let said = scratch
            .sh(format!("rm -rf out; shaderbug reduce --stats -j{jobs} -o out -- {command}"))
            .exits(0)
            .stdout;
        let tries = said.lines().find_map(|line| line.split_once(" tries in ")).unwrap().0;
        (tries.to_owned(), scratch.read("out/share/repro.hlsl"))
    };
    let alone = reduce(1);
    (2..6).for_each(|jobs| assert_eq!(reduce(jobs), alone));
}
