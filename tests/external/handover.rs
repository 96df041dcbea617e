//! What a maintainer gets: tests that real lit runs, IR for one pass, and other compilers' verdicts.

use crate::common::{Scratch, clang_dxc, with_corpus};

const CLOTH: &str = "corpus/hlsl/cloth.hlsl -E RelaxCloth -T cs_6_2 -spirv";
const WATER: &str = "corpus/hlsl/water.hlsl -E ShadeWater -T ps_6_2 -spirv -Xclang -emit-llvm";

/// Whether a test of `share/` passes under lit, with the substitutions of clang's own suite.
fn passes(scratch: &Scratch, test: &str, version: u32) -> bool {
    let clang = clang_dxc(version).replace("clang-dxc", "clang");
    let configuration = format!(
        "import lit.formats, os\nconfig.name = 'suite'\nconfig.suffixes = ['.hlsl', '.ll']\nconfig.test_format = lit.formats.ShTest()\n\
         config.available_features = {{'spirv-registered-target'}}\n\
         config.environment['PATH'] = os.environ['PATH']\n\
         config.substitutions += [('%clang_dxc', '{clang} --driver-mode=dxc'), ('%clang_cc1', '{clang} -cc1')]\n"
    );
    scratch.write("suite/lit.cfg", configuration);
    scratch.write(format!("suite/{test}"), scratch.read(format!("shaderbug-out/share/{test}")));
    let ran = scratch.sh(format!("lit -v suite/{test}"));
    let [passed, failed] = ["PASS: suite", "FAIL: suite"].map(|line| ran.stdout.contains(line));
    assert!(passed != failed && !ran.stdout.contains("command not found"), "{ran:?}");
    passed
}

#[test]
fn a_crash_becomes_tests_that_fail_until_it_is_fixed() {
    let scratch = with_corpus(Scratch::with_compilers());
    scratch.sh(format!("shaderbug reduce --to-ir -- {} {CLOTH}", clang_dxc(21))).exits(0);
    for test in ["test.hlsl", "test.ll"] {
        assert_eq!(
            [21, 23].map(|version| passes(&scratch, test, version)),
            [false, true],
            "{test}"
        );
    }
}

#[test]
fn wrong_output_is_followed_with_its_reference_and_checked_by_filecheck() {
    let scratch = with_corpus(Scratch::with_compilers());
    let (clang, pattern) = (clang_dxc(23), "br i1[^}]*@llvm.spv.resource.sample");
    let goal = format!("--output-has '{pattern}' --reference '{clang} {WATER} -O0'");
    scratch.sh(format!("shaderbug reduce --to-ir {goal} -- {clang} {WATER} -O3")).exits(0);
    for test in ["test.hlsl", "test.ll"] {
        assert!(!passes(&scratch, test, 23), "{test}");
        // No release has the fix, so the reference's level stands for one.
        let path = format!("shaderbug-out/share/{test}");
        scratch.write(&path, scratch.read(&path).replace("-O3", "-O0"));
        assert!(passes(&scratch, test, 23), "{test}");
    }
}

#[test]
fn invalid_output_is_followed_with_the_validator_that_clang_found() {
    let scratch = Scratch::with_compilers();
    let buffer =
        "struct Tone { float gain; }; ConstantBuffer<Tone> tone; float get() { return tone.gain; }";
    scratch.write("a.hlsl", format!("{buffer} [numthreads(1, 1, 1)] void main() {{}}"));
    scratch
        .sh(format!(
            "shaderbug reduce --to-ir -- {} a.hlsl -T cs_6_6 -spirv -Fo a.spv",
            clang_dxc(23)
        ))
        .exits(0);
    let result = scratch.json("shaderbug-out/result.json");
    assert_eq!(result["ir"]["signature"]["message"], result["signature"]["message"]);
    assert!(
        scratch.read("shaderbug-out/share/report.md").contains("spirv-val: SPIRV-Tools 2026.4")
    );
    assert!(!passes(&scratch, "test.hlsl", 23) && !passes(&scratch, "test.ll", 23));
}

#[test]
fn llc_is_narrowed_to_the_failing_pass() {
    let scratch = with_corpus(Scratch::with_compilers());
    let embers = "corpus/hlsl/embers.hlsl -E StepEmbers -T cs_6_2 -spirv";
    scratch.sh(format!("shaderbug reduce --to-ir -- {} {embers}", clang_dxc(22))).exits(0);
    let test = scratch.read("shaderbug-out/share/test.ll");
    let is_unlowered = !test.contains("llvm.spv.assign") && !test.contains("-start-before");
    assert!(test.contains("=spirv-legalize-bitcast") && is_unlowered, "{test}");
    assert!(test.contains("-o /dev/null\n; REQUIRES: spirv-registered-target\n"), "{test}");
    assert!(!passes(&scratch, "test.ll", 22));
}

#[test]
fn opt_is_narrowed_to_the_pass_that_changes_the_output() {
    let scratch = Scratch::with_compilers();
    let body = "%slot = alloca i32\nstore i32 8, ptr %slot\n%by = load i32, ptr %slot\n%r = mul i32 %x, %by\nret i32 %r";
    scratch.write("a.ll", format!("define i32 @scale(i32 %x) {{\n{body}\n}}\n"));
    let goal = "--output-has shl --reference 'opt -O0 -S a.ll'";
    scratch.sh(format!("shaderbug reduce --to-ir {goal} -- opt -O2 -S a.ll")).exits(0);
    let narrowed = scratch.read("shaderbug-out/share/narrowed.ll");
    assert!(
        narrowed.contains("-passes=instcombine\n") && !narrowed.contains("alloca"),
        "{narrowed}"
    );
    assert!(!passes(&scratch, "test.ll", 22));
}

#[test]
fn opt_is_narrowed_to_the_pass_that_crashes() {
    let scratch = Scratch::with_compilers();
    scratch.write("a.ll", "define void @scale() {\n%slot = alloca i32\nret void\n}\n");
    scratch
        .sh("shaderbug reduce --to-ir -- opt -passes=sroa,trigger-crash-function,gvn a.ll")
        .exits(0);
    assert!(
        scratch.read("shaderbug-out/share/test.ll").contains("-passes=trigger-crash-function -o")
    );
}

#[test]
fn a_pipeline_that_cannot_be_cut_short_is_given_up_early() {
    let scratch = with_corpus(Scratch::with_compilers());
    let ran = scratch.sh(format!("shaderbug bisect --passes -- {} {CLOTH} -O3", clang_dxc(21)));
    ran.says("Gave up").says("another failure: Crash");
    let result = scratch.json("shaderbug-out/result.json");
    assert!(
        result["culprit"].is_null() && result["steps"].as_array().unwrap().len() <= 11,
        "{result}"
    );
}

#[test]
fn the_equivalent_of_the_embedded_compiler_fails_alike() {
    let scratch = with_corpus(Scratch::with_compilers());
    scratch.sh("shaderbug reduce corpus/hlsl/histogram.hlsl -T cs_6_0 -E CountPixels").exits(0);
    let report = scratch.read("shaderbug-out/share/report.md");
    let command = report.split("```sh\n").nth(1).and_then(|rest| rest.lines().next()).unwrap();
    scratch.sh(format!("cd shaderbug-out/share && {command}")).exits(1).says("AtomicIAdd");
}

#[test]
fn slang_gets_its_own_form() {
    let scratch = with_corpus(Scratch::with_compilers());
    let flags = "-target spirv -profile hs_6_2 -entry PassCorner -o a.spv";
    scratch.sh(format!("shaderbug reduce -- slangc corpus/hlsl/terrain.hlsl {flags}")).exits(0);
    let test = scratch.read("shaderbug-out/share/test.hlsl");
    assert!(
        test.starts_with("//TEST:SIMPLE(filecheck=CHECK): -target spirv -profile hs_6_2 -entry "),
        "{test}"
    );
}

#[test]
fn a_slang_test_names_the_target_and_the_level_that_its_failure_needs() {
    let scratch = Scratch::with_compilers();
    let main = "[shader(\"compute\")] [numthreads(1, 1, 1)] void main() { o[0] = exp2(o[1]); }";
    scratch.write("a.slang", format!("RWStructuredBuffer<float> o;\n{main}\n"));
    scratch
        .sh("shaderbug reduce --max-tries 4 --output-has exp2 -- slangc a.slang -o a.metal")
        .exits(0);
    let test = scratch.read("shaderbug-out/share/test.slang");
    let flags = test.lines().next().unwrap().split_once("):").unwrap().1;
    scratch.sh(format!("slangc shaderbug-out/share/test.slang {flags}")).exits(0).says("exp2");

    // slang-test would add -O0, at which this failure does not show.
    scratch.script(
        "bin/slangc",
        "case \"$*\" in *-O0*) exit 0;; esac; grep -qs exp2 \"$1\" || exit 0; kill -SEGV $$",
    );
    scratch.sh("shaderbug reduce --max-tries 4 -- bin/slangc a.slang -target spirv").exits(0);
    assert!(scratch.read("shaderbug-out/share/test.slang").contains("-target spirv -O1\n"));
}

#[test]
fn other_compilers_are_compared_and_one_vouches_for_the_result() {
    let scratch = with_corpus(Scratch::with_compilers());
    let others = "--valid-with slangc --also clang-dxc-22 clang-dxc-23 glslang";
    scratch.sh(format!("shaderbug reduce {others} -- clang-dxc-21 {CLOTH}")).exits(0);
    let report = scratch.read("shaderbug-out/share/report.md");
    let row = |name: &str| {
        report.lines().find(|line| line.starts_with(&format!("| {name} |"))).unwrap_or_default()
    };
    for (name, version, result) in [
        ("clang-dxc-22", "22.1.0", "Fails alike"),
        ("clang-dxc-23", "23.1.3", "Passes"),
        ("glslang", "16.6.0", "Passes"),
    ] {
        assert!(row(name).contains(version) && row(name).contains(result), "{name} in:\n{report}");
    }
    assert!(report.contains("slangc (20") && report.contains(") accepts it"), "{report}");
}
