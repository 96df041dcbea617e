//! Shaders before and after everything in them is hidden.

use std::convert::Infallible;

use super::{missing_include, undeclared_names, unused_declarations};
use crate::analysis::Entries;
use crate::anonymise::{Namer, Secrets, hide};
use crate::audit::{Audit, Survivor};
use crate::edit::Document;
use crate::hlsl::{Dialect, Hlsl, lexer};
use crate::language::Hints;

/// The text with everything hidden. Checks that it passes the audit, and has gained no tokens.
fn hidden(text: &str) -> String {
    let hlsl = Hlsl::new(Hints::default());
    let mut namer = Namer::default();
    namer.avoid(text);
    let Ok(hidden) = hide::<Infallible>(hlsl.secrets(text), &mut namer, &mut |_| Ok(true));
    let result = Document::new(text.to_owned()).apply(&hidden.accepted.patches).text().to_owned();
    let mut audit = Audit::default();
    audit.learn_code(&hlsl, text);
    let private: Vec<_> =
        audit.code(&hlsl, &result).into_iter().filter(Survivor::is_private).collect();
    assert_eq!(private, [], "in {result:?}, from {text:?}");
    let count = |text: &str| lexer::tokens(text.as_bytes()).count();
    assert!(count(&result) <= count(text), "{result:?}, from {text:?}");
    result
}

#[track_caller]
fn check(before: &str, after: &str) {
    assert_eq!(hidden(before), after);
}

#[test]
fn names_tell_their_role() {
    check(
        "namespace fx { struct Light { float power; }; } cbuffer Frame { float time; };
         Buffer<float> input; template<typename Value> Value twice(Value it) { Value sum = it; return sum; }",
        "namespace ns0 { struct S0 { float m0; }; } cbuffer buf0 { float g0; };
         Buffer<float> buf1; template<typename T0> T0 f0(T0 p0) { T0 v0 = p0; return v0; }",
    );
}

#[test]
fn scopes_that_cannot_meet_get_their_own_names() {
    check(
        "struct A { int n; }; int one(int n) { return n; } int two(A a) { int n = a.n; return n; }",
        "struct S0 { int m0; }; int f0(int p0) { return p0; } int f1(S0 p1) { int v0 = p1.m0; return v0; }",
    );
}

#[test]
fn shadowing_is_kept() {
    check("int n; void main() { int n = 1; }", "int g0; void main() { int g0 = 1; }");
}

#[test]
fn a_member_named_like_a_swizzle_or_a_method() {
    check(
        "struct P { float2 xy; int Load(); }; float main(P p, Buffer<int> b) { return p.xy.xy.x + p.Load() + b.Load(0); }",
        "struct S0 { float2 m0; int f0(); }; float main(S0 p0, Buffer<int> p1) { return p0.m0.xy.x + p0.f0() + p1.Load(0); }",
    );
}

#[test]
fn a_member_that_a_template_may_take_for_a_swizzle_stays() {
    check(
        "struct P { int x; }; template<class V> int first(V v) { return v.x; }",
        "struct S0 { int x; }; template<class T0> int f0(T0 p0) { return p0.x; }",
    );
}

#[test]
fn a_function_or_variable_named_like_an_intrinsic() {
    check(
        "struct B { float v; }; float max(B a, B b) { return max(a.v, b.v); }
         float main(B b) { float length = length(max(b, b)); return max(length, 1); }",
        "struct S0 { float m0; }; float f0(S0 p0, S0 p1) { return max(p0.m0, p1.m0); }
         float main(S0 p2) { float v0 = length(f0(p2, p2)); return max(v0, 1); }",
    );
}

#[test]
fn a_public_word_out_of_its_place_is_a_name() {
    check(
        "[[vk::location(0)]] sample float main() { [loop] for (;;) a[loop] = offset + step + sample + r.Origin; }",
        "[[vk::location(0)]] sample float main() { [loop] for (;;) v0[v1] = v2 + v3 + v4 + v5.m0; }",
    );
}

#[test]
fn semantics_keep_their_index_and_registers_stay() {
    check(
        "Buffer<int> t0 : register(t0, space1); void main(float a : Wet0, float b : WET1, float c : SV_Depth);",
        "Buffer<int> buf0 : register(t0, space1); void main(float p0 : SEMA0, float p1 : SEMA1, float p2 : SV_Depth);",
    );
    check("float4 main() : COLOR0;", "float4 main() : COLOR0;");
}

#[test]
fn names_in_strings_follow_their_declarations() {
    check(
        r#"void Patch(); [domain("tri")] [patchconstantfunc("Patch")] [RootSignature("CBV(b0, flags = DATA_STATIC), Oops")]
           void main() { printf("wet %.2f of 100%% at %d\n"); }"#,
        r#"void f0(); [domain("tri")] [patchconstantfunc("f0")] [RootSignature("CBV(b0, flags = DATA_STATIC), str0")]
           void main() { printf("x %.2f %d"); }"#,
    );
}

#[test]
fn macros_and_paths() {
    check(
        "#include \"sky/Fog Bank.hlsli\"\n#ifdef WET\n#define MIX(x, t) lerp(x.y, level, t)\n#endif\nint level = MIX(1, 2);",
        "#include \"inc0/inc1.hlsli\"\n#ifdef D0\n#define D1(p0, p1) lerp(p0.y, g0, p1)\n#endif\nint g0 = D1(1, 2);",
    );
}

#[test]
fn remarks_go_unless_they_change_the_meaning() {
    check(
        "// Orca\n#line 7 \"orca.hlsl\"\n#pragma orca\n#pragma pack_matrix(row_major)\n#error no orca\nint/* a */n; // b\n\n  /* c */ int größe;",
        "#pragma pack_matrix(row_major)\n#error\nint g0;\n\n  int v0;",
    );
}

#[test]
fn numbers_and_tables_become_plain() {
    check(
        "float a[37] = { 0.3183f, 255, 0x9E3779B9u, 37 }; int b[] = { 3, 1, 4, 1, 5, 9, 2, 65 };",
        "float g0[32] = { 0.5f, 255, 2147483648u, 32 }; int g1[] = { 1, 0, 1, 0, 1, 0, 1, 0 };",
    );
}

#[test]
fn every_spelling_of_a_number_is_a_number() {
    check("int a = 0b100 + 4us + 0x10ull + 1.0lf;", "int g0 = 0b100 + 4us + 0x10ull + 1.0lf;");
}

#[test]
fn a_definition_outside_its_struct_has_the_name_of_the_one_inside() {
    check(
        "struct A { struct B { int n; int get(); static const int k; }; struct C; };
         int A::B::get() { return n + this.n; } const int A::B::k = 1; struct A::C { B b; };",
        "struct S0 { struct S1 { int m0; int f0(); static const int m1; }; struct S2; };
         int S0::S1::f0() { return m0 + this.m0; } const int S0::S1::m1 = 1; struct S0::S2 { S1 m2; };",
    );
    check(
        "template<class V> struct A { V it; V take(); }; template<class V> V A<V>::take() { return it; }",
        "template<class T0> struct S0 { T0 m0; T0 f0(); }; template<class T0> T0 S0<T0>::f0() { return m0; }",
    );
}

#[test]
fn inheritance_and_using() {
    check(
        "struct A { int x; }; struct B : A {}; struct C : B {}; struct D : C {}; struct E : D {};
         namespace n { E make(); } using n::make; int main(int2 v) { return make().x + v.x; }",
        "struct S0 { int m0; }; struct S1 : S0 {}; struct S2 : S1 {}; struct S3 : S2 {}; struct S4 : S3 {};
         namespace ns0 { S4 f0(); } using ns0::f0; int main(int2 p0) { return f0().m0 + p0.x; }",
    );
}

#[test]
fn a_word_that_may_be_the_languages_somewhere_stays_everywhere() {
    for (text, word) in [
        (
            "half3 lerp(half3 a, half3 b, half t); float main(float v) { return lerp(v, v, v); }",
            "lerp",
        ),
        (
            "struct P { int x; }; P get(int a); int2 get(float a); int main() { return get(1.0).x; }",
            "x",
        ),
        (
            "struct P { int x; };\n#if WIDE\nP v;\n#else\nint2 v;\n#endif\nint main() { return v.x; }",
            "x",
        ),
        (
            "#define PICK min\nint a() { int min = 1; return min; } int b() { return PICK(1, 2); }",
            "min",
        ),
        ("#define GET(v, m) v.m\nint a(int2 v, int y) { return GET(v, y) + y; }", "y"),
        ("#define AT t0\nBuffer<int> t0 : register(AT);", "t0"),
        (
            "#define FIELD int offset;\nstruct P { FIELD }; int a(P p) { return p.offset; }",
            "offset",
        ),
        (
            "#if OLD\nstruct RayDesc { int TMin; };\n#endif\nint a(RayDesc r) { return r.TMin; }",
            "TMin",
        ),
        ("namespace vk { int mine; } int a() { return vk::ReadClock(vk::mine); }", "vk"),
        ("void miss(); TriangleHitGroup group = { \"miss\", \"\" };", "miss"),
    ] {
        let count = |text: &str| {
            text.split(|c: char| !c.is_alphanumeric()).filter(|it| *it == word).count()
        };
        assert_eq!(count(&hidden(text)), count(text), "{}", hidden(text));
    }
}

#[test]
fn scopes_that_macros_or_branches_blur_share_their_names() {
    check(
        "#define GET(n) it.n\nstruct P { int wet; }; int a(P it, int wet) { return GET(wet); }",
        "#define D0(p0) p1.p0\nstruct S0 { int m0; }; int f0(S0 p1, int m0) { return D0(m0); }",
    );
    check(
        "#if WIDE\nint a(int2 wet) {\n#else\nint a(int wet) {\n#endif\nreturn wet; }",
        "#if D0\nint f0(int2 p0) {\n#else\nint f0(int p0) {\n#endif\nreturn p0; }",
    );
}

#[test]
fn semantics_keep_their_order_and_their_index_through_macros() {
    check(
        "#define SLOT WET1\nstatic int dry; void main(float a : WET0, float b : SLOT, float c : dry);",
        "#define D0 SEMA1\nstatic int g0; void main(float p0 : SEMA0, float p1 : D0, float p2 : SEMB);",
    );
    check(
        "void main(float a : WET, float b : DRY);",
        "void main(float p0 : SEMB, float p1 : SEMA);",
    );
    check(
        "static const int W = 2; struct P { int n : W; };",
        "static const int g0 = 2; struct S0 { int m0 : g0; };",
    );
}

#[test]
fn outputs_to_one_node_keep_one_name() {
    check(
        "void a(EmptyNodeOutput sink) {} void b(EmptyNodeOutput sink) {}",
        "void f0(EmptyNodeOutput p0) {} void f1(EmptyNodeOutput p0) {}",
    );
}

#[test]
fn no_prefix_makes_a_word_public() {
    let text =
        "#version 450\n#extension GL_ORCA_wave : enable\n#extension GL_EXT_ray_query : enable
        #if SPV_ORCA || GL_ORCA\n#endif
        [[vk::ext_extension(\"SPV_ORCA_wave\")]] [[vk::ext_extension(\"SPV_KHR_ray_query\")]]
        [RootSignature(\"RootFlags(DENY_BLACK_MESH)\")]
        void main(float a : SV_Orca, float b : SV_Target1, float c : SV_Depth31337) {
            gl_Orca = __builtin_orca(gl_FragCoord, __builtin_elementwise_abs(a)); }";
    let result = hidden(text);
    for private in ["orca", "black", "31337"] {
        assert!(!result.to_lowercase().contains(private), "{result}");
    }
    for public in
        ["GL_EXT_ray_query", "SPV_KHR_ray_query", "SV_Target1", "gl_FragCoord", "elementwise_abs"]
    {
        assert!(result.contains(public), "{result}");
    }
    // The audit would have caught each of them too.
    let survivors = Audit::default().code(&Hlsl::new(Hints::default()), text);
    for private in "GL_ORCA_wave SPV_ORCA GL_ORCA SPV_ORCA_wave DENY_BLACK_MESH SV_Orca SV_Depth31337 gl_Orca __builtin_orca".split(' ') {
        assert!(survivors.iter().any(|it| it.is_private() && it.word == private), "{private}");
    }
}

#[test]
fn a_register_with_a_telling_number() {
    let text = "Buffer<int> a : register(t0, space31337);";
    check(text, "Buffer<int> buf0 : register(t0, space16384);");
    let (hlsl, mut audit) = (Hlsl::new(Hints::default()), Audit::default());
    audit.learn_code(&hlsl, text);
    assert!(audit.code(&hlsl, text).iter().any(|it| it.word == "31337"));
}

#[test]
fn the_names_of_dxcs_own_headers_stay() {
    check(
        "#include <dx/linalg.h>\nusing namespace dx::linalg;
         void main() { Matrix<ComponentType::F16, 4, 4, MatrixUse::A, MatrixScope::Wave> wet; wet.Set(0, ClusterID()); }",
        "#include <dx/linalg.h>\nusing namespace dx::linalg;
         void main() { Matrix<ComponentType::F16, 4, 4, MatrixUse::A, MatrixScope::Wave> v0; v0.Set(0, ClusterID()); }",
    );
    check(
        "vk::SampledTexture3D<float> fog; [[vk::stencil_ref_unchanged_back]] void main() { RayQuery<RAY_FLAG_NONE | 1> wet; }",
        "vk::SampledTexture3D<float> g0; [[vk::stencil_ref_unchanged_back]] void main() { RayQuery<RAY_FLAG_NONE | 1> v0; }",
    );
}

#[test]
fn a_line_marker_that_must_stay_says_as_little_as_it_can() {
    let text = "#line 73 \"/harbour/dusk\"\n";
    let document = Document::new(text.to_owned());
    let secrets = Hlsl::new(Hints::default()).secrets(text);
    let Ok(hidden) = hide::<Infallible>(secrets, &mut Namer::default(), &mut |attempt| {
        Ok(document.apply(&attempt.patches).text().contains("#line"))
    });
    assert_eq!(document.apply(&hidden.accepted.patches).text(), "#line 1 \"a\"\n");
}

#[test]
fn names_that_only_a_compiler_can_know() {
    let text = "#include <vk/spirv.h>\n#include <sdk/wave.h>\n#pragma orca
        Texture2D map; sampler state = sampler_state { Fancy = Yes; }; technique Main { pass First {} }
        [Wobble] [shader(\"tile\")] void main(float a : WET, float b : SV_Wet) { NewWave(map.Peek(a), later); }";
    let names: Vec<String> =
        undeclared_names(text, "#if 0\nint later;\n#endif", Dialect::Hlsl).into_iter().collect();
    assert_eq!(names, ["NewWave", "Peek", "SV_Wet", "Wobble", "tile"]);
    assert_eq!(missing_include(text), Some("sdk/wave.h"));
}

#[track_caller]
fn check_used(entries: Entries, text: &str) {
    // What should go is between `«` and `»`.
    let whole = text.replace(['«', '»'], "");
    let kept: String = text.split(['«', '»']).step_by(2).collect();
    let patches = unused_declarations(&whole, entries, Dialect::Hlsl).unwrap();
    let used = Document::new(whole).apply(&patches);
    let tokens = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    assert_eq!(tokens(used.text()), tokens(&kept));
}

#[test]
fn only_what_the_entry_point_reaches_is_used() {
    check_used(
        Entries::Named(&["start".to_owned()]),
        "#pragma pack_matrix(row_major)
         «int wet() { return 1; }» cbuffer Frame { int time; int spare; }; «cbuffer Other { int unread; };»
         struct A { int n; int get(); «int other();» int operator+(A b) { return add(); } int add() { return 1; } };
         int A::get() { return n; } «int A::other() { return wet(); }»
         «struct B { int n; int get(); }; int B::get() { return wet(); }»
         namespace in_use { enum { One, Two }; «int idle;» } using namespace in_use;
         «namespace spare_too { int idle; } using namespace spare_too;»
         RWStructuredBuffer<int> out0; static int slot = out0.IncrementCounter();
         void patch() {} [patchconstantfunc(\"patch\")] int start(A a) { int wet = One; return a.get() + time + wet; }
         «void main() {}»",
    );
    check_used(
        Entries::Library(&[]),
        "«int idle;» int a; export int one() { return a; } [shader(\"miss\")] void two() {}
         void hit() {} TriangleHitGroup group = { \"\", \"hit\" };",
    );
    assert_eq!(
        unused_declarations("void other() {}", Entries::Named(&["main".to_owned()]), Dialect::Hlsl),
        None
    );
}

#[test]
fn no_jumble_of_tokens_keeps_a_private_word() {
    let pieces: Vec<&str> =
        "Orca Orca orcaPod struct float . : :: ( ) [ ] { } ; , = < > \n \n# \n#define \n#pragma \
        \n#include \n#line \" ' // /* */ register layout vk 7 7Orca template x max \"Orca\" é"
            .split(' ')
            .collect();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..3000 {
        let text: Vec<&str> =
            (0..random.usize(..14)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        let text = text.join(" ");
        assert!(!hidden(&text).to_lowercase().contains("orca"), "from {text:?}");
    }
}
