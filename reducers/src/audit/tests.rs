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
fn lists_numbers_and_homonyms_without_blocking() {
    let survivors = audit().code(&hlsl(), "struct S0 { float x; }; float g0 = 0.3183 + 255;");
    let concerns: Vec<_> = survivors.iter().map(|found| (&*found.word, found.concern)).collect();
    assert_eq!(concerns, [("x", Concern::Homonym), ("0.3183", Concern::Number)]);
    assert!(private(survivors).is_empty());
}

#[test]
fn a_log_may_use_ordinary_words_that_the_original_also_declares() {
    assert_eq!(audit().prose("Assertion `index < size' failed: invalid value"), []);
}

#[test]
fn finds_names_in_a_log_whole_or_mangled() {
    let log = "bad density in @_Z12SmoothKernelf, %struct.Particle, _Z1f8Particle, not Particles";
    assert_eq!(private(audit().prose(log)), ["density", "SmoothKernel", "Particle", "Particle"]);
}

#[test]
fn a_flag_counts_only_for_its_value() {
    assert_eq!(audit().argument("--max-density"), []);
    assert_eq!(private(audit().argument("--export=density")), ["density"]);
    assert_eq!(private(audit().argument("-fnames=a,SmoothKernel")), ["SmoothKernel"]);
}

#[test]
fn a_denied_word_is_private_even_where_it_is_public() {
    let mut audit = audit();
    audit.deny("rayquery");
    assert_eq!(private(audit.code(&hlsl(), "RayQuery<0> g0;")), ["rayquery"]);
    assert_eq!(private(audit.prose("in LowerRayQueryPass")), ["rayquery"]);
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
