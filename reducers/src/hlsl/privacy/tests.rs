//! Shaders before and after everything in them is hidden.

use std::convert::Infallible;

use crate::anonymise::{Namer, Secrets, hide};
use crate::audit::{Audit, Survivor};
use crate::edit::Document;
use crate::hlsl::{Hlsl, lexer};
use crate::language::Hints;

/// Also checks that the audit passes the result, and that it has no more tokens than before.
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
        "float g0[64] = { 0.5f, 255, 2147483648u, 64 }; int g1[] = { 1, 0, 1, 0, 1, 0, 1, 0 };",
    );
}

#[test]
fn glsl_and_slang() {
    check(
        "#version 450 core\nlayout(std140, binding = 1) uniform Sky { vec4 tint; }; uniform sampler2D map;
         void main() { gl_Position = mix(tint, texture(map, tint.xy), 0.5); }",
        "#version 450 core\nlayout(std140, binding = 1) uniform S0 { vec4 m0; }; uniform sampler2D buf0;
         void main() { gl_Position = mix(m0, texture(buf0, m0.xy), 0.5); }",
    );
    check(
        "interface ILit { associatedtype Out; } [Differentiable] void shade() { let wet = fwd_diff(shade); }",
        "interface S0 { associatedtype m0; } [Differentiable] void f0() { let v0 = fwd_diff(f0); }",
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
