//! GLSL, Slang, and the languages that we do not know.

use std::convert::Infallible;

use shaderbug_reducers::anonymise::{Namer, Secrets, hide};
use shaderbug_reducers::audit::Audit;
use shaderbug_reducers::edit::Document;
use shaderbug_reducers::hlsl::Dialect::{self, Glsl, Slang};
use shaderbug_reducers::lexicon::Lexicon;

use shaderbug_reducers::analysis::Analysis;
use shaderbug_reducers::hlsl::{Hlsl, round_trip};
use shaderbug_reducers::language::{Hints, Language, Validity};
use shaderbug_reducers::unknown::Unknown;

use crate::{check, check_beyond, dense, formatted, offers};

pub const VERTEX: &str = include_str!("../../../corpus/glsl/harbour.vert");
pub const FRAGMENT: &str = include_str!("../../../corpus/glsl/harbour.frag");
pub const LANTERNS: &str = include_str!("../../../corpus/slang/lanterns.slang");
pub const LENS: &str = include_str!("../../../corpus/slang/optics/thin-lens.slang");

fn hidden(dialect: Dialect, text: &str) -> String {
    let mut namer = Namer::default();
    namer.avoid(text);
    let secrets = Hlsl::of(dialect).secrets(text);
    let Ok(hidden) = hide::<Infallible>(secrets, &mut namer, &mut |_| Ok(true));
    Document::new(text.to_owned()).apply(&hidden.accepted.patches).text().to_owned()
}

/// The words of `result` that would block it.
fn blockers(dialect: Dialect, original: &str, result: &str) -> Vec<String> {
    let (language, mut audit) = (Hlsl::of(dialect), Audit::default());
    audit.learn_code(&language, original);
    let survivors = audit.code(&language, result).into_iter();
    survivors.filter(|survivor| survivor.is_private()).map(|survivor| survivor.word).collect()
}

#[test]
fn each_parses_whole_and_only_as_itself() {
    for (dialect, text) in [(Glsl, VERTEX), (Glsl, FRAGMENT), (Slang, LANTERNS), (Slang, LENS)] {
        assert_eq!(round_trip(text.as_bytes(), dialect), (text.into(), true));
        assert!(!round_trip(text.as_bytes(), Dialect::Hlsl).1, "{text}");
        let (language, tidy) = (Hlsl::of(dialect), formatted(&Hlsl::of(dialect), text));
        assert_eq!(language.size(&tidy), language.size(text), "{tidy}");
    }
}

#[test]
fn glsls_passes() {
    check_beyond(
        &Hlsl::of(Dialect::Hlsl).passes(),
        &Hlsl::of(Glsl),
        &[
            (
                "flatten-block",
                "in B { vec2 a; } b[]; void main() { b[0].a; }",
                "in B { vec2 a; }; void main() { a; }",
            ),
            (
                "qualifier",
                "layout(std140, binding = 1) uniform B { int a; };",
                "layout(binding = 1) uniform B { int a; };",
            ),
            (
                "localise",
                "out int a; void main() { a = 1; f(a); }",
                "void main() { int a = 1; f(a); }",
            ),
            ("qualifier", "#version 450 core\n", "#version 450"),
            ("unused", "#version 450\n#extension GL_EXT_ray_query : enable\n", "#version 450"),
            ("unused", "uniform B { int a; } b; void main() {}", "void main() {}"),
            ("unused", "uniform B { int a; }; void main() {}", "void main() {}"),
            (
                "unreachable",
                "precision lowp int; layout(points) in; int a; void main() {}",
                "precision lowp int; layout(points) in; void main() {}",
            ),
            (
                "declaration",
                "in ivec3 v; void main() { abs(v); }",
                "void main() { abs(ivec3(0)); }",
            ),
            (
                "constant",
                "in float a; void main() { if (a < 2.5) f(); }",
                "void main() { if (false) f(); }",
            ),
            (
                "constant",
                "uniform sampler2D s; void main() { f(texture(s, b)); }",
                "void main() { f(vec4(0)); }",
            ),
            ("body", "uint f(uint a) { a++; return a + 1u; }", "uint f(uint a) { return 0u; }"),
            ("simplify-type", "void main() { mat2x3 m; m++; }", "void main() { vec3 m; m++; }"),
        ],
    );
}

#[test]
fn glsl_is_offered_nothing_of_hlsls() {
    let language = Hlsl::of(Glsl);
    for (pass, text) in language.passes().iter().flat_map(|pass| [(pass, VERTEX), (pass, FRAGMENT)])
    {
        for offer in offers(&language, pass.name, text) {
            let foreign = ["export", "groupshared", "static", "float2", "float3", "float4", ")0"];
            assert!(foreign.iter().all(|word| !offer.contains(word)), "{}: {offer}", pass.name);
        }
    }
}

#[test]
fn glsl_converts_less_than_hlsl() {
    let (language, text) = (
        Hlsl::new(Hints { dialect: Glsl, may_gain_features: true, ..Hints::default() }),
        "in vec2 a; out vec2 b; void main() { if (a.x < 1.) b = a * a; }",
    );
    let is_valid =
        |old, new| language.read(text).validity(&text.replace(old, new)) == Validity::Kept;
    assert!(
        is_valid("a * a", "a * 2.") && is_valid("a * a", "vec2(0)") && is_valid("a.x < 1.", "true")
    );
    assert!(!is_valid("a * a", "0.") && !is_valid("a.x < 1.", "a.x") && !is_valid("b =", "a ="));
}

#[test]
fn slangs_passes() {
    check_beyond(
        &Hlsl::of(Dialect::Hlsl).passes(),
        &Hlsl::of(Slang),
        &[
            (
                "requirement",
                "interface I { int f(); } struct S : I { int f() { return 1; } } S s;",
                "interface I {} struct S : I {} S s;",
            ),
            ("conformance", "struct S : IFloat, IFunc {}", "struct S : IFunc {}"),
            ("conformance", "void f<T>() where T : IFloat {}", "void f<T>() {}"),
            (
                "conformance",
                "interface I {} struct S : I {} void f<T : I>() {}",
                "struct S {} void f<T>() {}",
            ),
            (
                "merge-extension",
                "struct S { int a; } extension S : IFunc { int b; } S s;",
                "struct S : IFunc { int a; int b; } S s;",
            ),
            ("devirtualise", "interface I {} struct S : I {} I i;", "struct S {} S i;"),
            (
                "property",
                "struct S { property a : int { get { return 1; } } }",
                "struct S { int a; }",
            ),
            ("respell", "func f(a : int) -> float {}", "float f(int a) {}"),
            ("respell", "void main() { var a : int = 1; }", "void main() { int a = 1; }"),
            ("respell", "void main() { Optional<int> a = f(); }", "void main() { var a = f(); }"),
            (
                "qualifier",
                "layout(r32f, binding = 1) RWTexture2D a;",
                "layout(r32f) RWTexture2D a;",
            ),
            (
                "instantiate",
                "T f<T, let N : int>(T a) where T : IFloat { return a * N; } void main() { f<half, 2>(1); }",
                "half f(half a) { return a * 2; } void main() { f(1); }",
            ),
            ("instantiate", "struct S<T> { T a; } S<int> s;", "struct S { int a; } S s;"),
            ("inline-type", "typealias P = float2; P a;", "float2 a;"),
            ("decoration", "public struct S {}", "struct S {}"),
            (
                "constant",
                "struct S { int a; } S s; void main() { f(s); }",
                "struct S { int a; } void main() { f(S()); }",
            ),
            (
                "unused",
                "void main() { spirv_asm { OpNop; OpKill }; }",
                "void main() { spirv_asm { OpKill }; }",
            ),
            ("unwrap", "void main() { defer f(); }", "void main() { f(); }"),
            (
                "unreachable",
                "void main() { S s; } struct S {} extension S : IFunc {} struct U {} extension U {}",
                "void main() { S s; } struct S {} extension S : IFunc {}",
            ),
        ],
    );
}

#[test]
fn a_module_is_named_in_each_of_slangs_ways() {
    let text = "module m; __exported import a.b_c; __include \"d/e.slang\"; void f() { int import; g(import x); }";
    let found: Vec<_> = Hlsl::of(Slang)
        .references(text)
        .iter()
        .map(|it| (it.is_own_name, it.paths().join(" ")))
        .collect();
    let expected =
        [(true, "m.slang m.slang"), (false, "a/b_c.slang a/b-c.slang"), (false, "d/e.slang")];
    assert_eq!(found, expected.map(|(is_own, paths)| (is_own, paths.to_owned())));
}

#[test]
fn names_are_hidden_in_each_dialects_own_places() {
    for (dialect, before, after) in [
        (
            Glsl,
            "layout(binding = slot) uniform Sky { vec4 line; }; float saturate(float half2) { return line.s; }",
            "layout(binding = v0) uniform buf0 { vec4 g0; }; float f0(float p0) { return g0.s; }",
        ),
        (
            Slang,
            "uint f(uint seed) { return spirv_asm { %sum : $$uint = OpIAdd $seed $seed; OpCopyObject $$uint result %sum }; }",
            "uint f0(uint p0) { return spirv_asm { %v0 : $$uint = OpIAdd $p0 $p0; OpCopyObject $$uint result %v0 }; }",
        ),
        (
            Slang,
            "void fence() { spirv_asm { OpNop ScopeDevice }; }",
            "void f0() { spirv_asm { OpNop ScopeDevice }; }",
        ),
        (
            Slang,
            "struct Wick : IComparable { bool equals(Wick rival); int scale; } struct Oil { int div; }",
            "struct S0 : IComparable { bool equals(S0 p0); int scale; } struct S1 { int m0; }",
        ),
        (
            Slang,
            "[__AttributeUsage(_AttributeTargets.Var)] struct WetAttribute {} [Wet] static int rain;",
            "[__AttributeUsage(_AttributeTargets.Var)] struct S0Attribute {} [S0] static int g0;",
        ),
        (
            Slang,
            "import glsl; import repro1; import orca.fin;",
            "import glsl; import repro1; import v0.m0;",
        ),
        (
            Slang,
            "void main() { printf(R\"end(orca \"fin\")end\"); }",
            "void main() { printf(R\"(x)\"); }",
        ),
        (
            Slang,
            "cbuffer Sky : register(b0) { float tint : packoffset(c0); } cbuffer Sea { int deep; } sea; int f() { return sea.deep; }",
            "cbuffer buf0 : register(b0) { float g0 : packoffset(c0); } cbuffer S0 { int m0; } g1; int f0() { return g1.m0; }",
        ),
        (
            Slang,
            "func wane(moon : float) -> no_diff float { return moon * 0x1p-1f; }",
            "func f0(p0 : float) -> no_diff float { return p0 * 0x1p-1f; }",
        ),
        (
            Dialect::Hlsl,
            "void f() {} [patchconstantfunc(\"f\")] void main() {}",
            "void f0() {} [patchconstantfunc(\"f0\")] void main() {}",
        ),
    ] {
        assert_eq!(hidden(dialect, before), after);
        assert_eq!(blockers(dialect, before, after), [""; 0], "{after}");
    }
}

#[test]
fn the_audit_sees_a_name_in_each_dialects_own_places() {
    for (dialect, text) in [
        (Glsl, "layout(orca) in;"),
        (Glsl, "#extension orca : enable"),
        (Glsl, "int a = 1.0orca;"),
        (Slang, "int a = 0x1.0p1orca;"),
        (Slang, "import orca;"),
        (Slang, "import slang.orca;"),
        (Slang, "module \"orca\";"),
        (Slang, "int a = spirv_asm { orca };"),
        (Slang, "int a = spirv_asm { OpNop %orca $orca $$orca \"orca\" };"),
        (Slang, "int a = spirv_asm { OpNop Scopeorca };"),
        (Slang, "struct orcaAttribute {}"),
        (Slang, "int a = R\"orca()orca\";"),
        (Slang, "#language orca 2026"),
    ] {
        let found = blockers(dialect, text, text);
        assert!(found.iter().any(|word| word.contains("orca")), "{text}: {found:?}");
        assert!(!hidden(dialect, text).contains("orca"), "{text}");
    }
}

#[test]
fn a_word_is_public_only_in_its_own_dialect() {
    let public = |word| [Dialect::Hlsl, Glsl, Slang].map(|it| Hlsl::of(it).is_public(word));
    assert_eq!(public("saturate"), [true, false, true]);
    assert_eq!(public("spotCutoff"), [false, true, false]);
    assert_eq!(public("toFloat"), [false, false, true]);
}

#[test]
fn an_unknown_language_shrinks_by_lines_brackets_and_tokens() {
    check(
        &Unknown,
        &[
            ("phrases", "fn a() { b; c; } fn d() {}", "fn a() { c; } fn d() {}"),
            ("phrases", "fn a() { b; c; } fn d() {}", "fn d() {}"),
            ("lines", "a b\nc\nd", "c d"),
            ("contents", "f(a, b)", "f()"),
            ("elements", "f(a: i32, b: f32)", "f(b: f32)"),
            ("brackets", "x = f(a);", "x = a;"),
            ("tokens", "a b c", "a c"),
        ],
    );
    assert_eq!(formatted(&Unknown, "// a\nfn  b() { // c\n\n  d;\n}"), "fn b() {\n  d;\n}\n");
    assert_eq!(dense(&formatted(&Unknown, "/* a */")), "");
}
