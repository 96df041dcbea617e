//! The audit on HLSL, with results written by hand in place of the renamer's.

use super::*;
use crate::hlsl::Hlsl;
use crate::language::Hints;

fn hlsl() -> Hlsl {
    Hlsl::new(Hints::default())
}

const ORIGINAL: &str = "// Project Nightjar
struct Particle { float density; float x; };
float distance; float value; float v0;
float SmoothKernel(Particle index, int count) : WETNESS { return index.density * 0.3183; }";

fn audit() -> Audit {
    let mut audit = Audit::default();
    audit.learn_code(&hlsl(), ORIGINAL);
    audit
}

fn private(survivors: Vec<Survivor>) -> Vec<String> {
    survivors.into_iter().filter(Survivor::is_private).map(|found| found.word).collect()
}

#[test]
fn passes_public_and_new_words() {
    let result = "float f0(float3 p0) : SEMA1 { return distance(p0.xyz, 1).x; }";
    assert_eq!(audit().code(&hlsl(), result), []);
}

#[test]
fn catches_whatever_a_renamer_might_miss() {
    for (result, missed) in [
        ("float f0(float count);", "count"),
        ("float SV_Secret;", "SV_Secret"),
        ("float v0;", "v0"),
        ("float f0() : WETNESS;", "WETNESS"),
        ("float g0; // Nightjar", "Nightjar"),
        ("#define D0 density", "density"),
        ("[patchconstantfunc(\"SmoothKernel\")] void f0();", "SmoothKernel"),
        ("float SmoothKernel_0;", "SmoothKernel_0"),
        ("float neverSeenBefore;", "neverSeenBefore"),
        ("float g0; /* 秘密 */", "秘密"),
    ] {
        assert_eq!(private(audit().code(&hlsl(), result)), [missed], "in {result}");
    }
}

#[test]
fn a_homonym_is_listed_and_a_number_blocks() {
    let survivors = audit().code(&hlsl(), "struct S0 { float x; }; float g0 = 0.3183 + 255;");
    let concerns: Vec<_> = survivors.iter().map(|found| (&*found.word, found.concern)).collect();
    assert_eq!(concerns, [("x", Concern::Homonym), ("0.3183", Concern::Number)]);
    assert_eq!(private(survivors), ["0.3183"]);
}

#[test]
fn a_whole_number_passes_if_it_counts_on_or_is_a_length() {
    let ones = ["1"; 25].join(", ");
    let code =
        format!("int g0[25] = {{ {ones} }}, g1[16][17][18]; Buffer<int> buf0 : register(t20);");
    assert_eq!(private(audit().code(&hlsl(), &code)), ["20"]);
}

#[test]
fn no_number_counts_on_from_the_width_of_a_type() {
    let llvm = crate::llvm::Llvm::new(Hints::default());
    let code = "@g0 = global { i32, i24, i37 } { i32 33, i24 25, i37 0 }";
    assert_eq!(private(audit().code(&llvm, code)), ["37", "33", "25", "37"]);
}

#[test]
fn a_finished_file_may_add_only_public_words_to_what_was_audited() {
    let mut audit = audit();
    audit.accept("float orca;");
    let report = "# Crash in orca\n\nThe value in SmoothKernel is wrong on qzhost at 10.1.2.3";
    assert_eq!(private(audit.finished(report)), ["10.1.2.3", "SmoothKernel", "qzhost"]);
}

#[test]
fn public_compilers_arguments_pass() {
    let words = "-T cs_6_6 /Tps_6_0 -E main -Ef0 -O3 /Zi -HV 2021 -enable-16bit-types -spirv -Vd \
        -fspv-target-env=vulkan1.3 -fspv-extension=SPV_KHR_ray_query -fspv-debug=vulkan-with-source \
        -fvk-b-shift 100 all -Fo out.spv -Foout.dxil --target-env=vulkan1.1spv1.4 -V100 -S comp \
        -mtriple=amdgcn-amd-amdpal -mcpu=gfx1100 -mattr=+wavefrontsize64 -passes=sroa,gvn<no-pre> \
        -triple spirv1.6-unknown-vulkan1.3-compute -Wno-conversion -o /dev/null - repro.comp.hlsl lit.tmp lit.tmp.bc out1.spv \
        --convert-relaxed-to-half -Oconfig=--loop-unroll,-O -profile glsl_450 -std=hlsl202x";
    for word in words.split(' ') {
        assert_eq!(audit().argument(word), [], "{word}");
    }
}

#[test]
fn any_other_argument_is_private() {
    for (word, secret) in [
        ("-UORCA_DEMO", "-UORCA_DEMO"),
        ("--export=SmoothKernel", "SmoothKernel"),
        ("-passes=sroa,orca", "orca"),
        ("-fspv-extension=SPV_KHR_orca", "SPV_KHR_orca"),
        ("-mtriple=amdgcn-orca-amdpal", "amdgcn-orca-amdpal"),
        ("-Wno-orca", "-Wno-orca"),
        ("lib/include", "lib/include"),
        ("/orca", "orca"),
        ("repro.orca", "repro.orca"),
        ("--seed=48151623", "48151623"),
        ("10.1.2.3", "10.1.2.3"),
        ("--seed=37", "37"),
        ("--seed=0.3", "0.3"),
        ("cs_6_37", "cs_6_37"),
        ("-Wno-final-shadow", "-Wno-final-shadow"),
    ] {
        assert_eq!(private(audit().argument(word)), [secret], "{word}");
    }
}

#[test]
fn a_denied_word_is_private_even_where_it_is_public() {
    let mut audit = audit();
    audit.deny("rayquery");
    assert_eq!(private(audit.code(&hlsl(), "RayQuery<0> g0;")), ["rayquery"]);
    assert_eq!(private(audit.finished("in LowerRayQueryPass")), ["rayquery"]);
}

#[test]
fn a_denied_word_is_found_in_any_case_of_any_script() {
    for (denied, text) in [("ölfeld", "-UÖLFELD"), ("Straße", "STRASSE"), ("ОРКА", "xорка")]
    {
        let mut audit = Audit::default();
        audit.deny(denied);
        assert_eq!(private(audit.denied_in(text)), [denied]);
    }
}

#[test]
fn the_longest_shared_run_agrees_with_a_plain_search() {
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..200 {
        let mut text =
            || (0..random.usize(..40)).map(|_| ["a", "b", ";"][random.usize(..3)]).collect();
        let (original, result): (Vec<&str>, Vec<&str>) = (text(), text());
        let is_shared =
            |&n: &usize| result.windows(n).any(|run| original.windows(n).any(|it| it == run));
        let expected = (1..=result.len()).filter(is_shared).max().unwrap_or(0);
        let found = longest_shared_run(&hlsl(), &original.join(" "), &result.join(" "));
        assert_eq!(found.tokens, expected);
    }
}
