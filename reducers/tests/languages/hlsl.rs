use shaderbug_reducers::hlsl::{Dialect, Hlsl, round_trip};
use shaderbug_reducers::language::{Hints, Language};
use shaderbug_reducers::search::Options;

use crate::{check, dense, formatted, reduce};

pub const TERRAIN: &str = include_str!("../../../corpus/hlsl/terrain.hlsl");

pub const MODERN: &str = r#"
namespace geo { enum class Side : uint { Near, Far = 2 }; using Pair = vector<float, 2>; }
typedef row_major float3x3 Basis;
template <typename T, int N = 2> struct Stack { T items[N]; T top() { return items[N - 1]; } };
template <> struct Stack<bool, 1> { uint bits : 3; };
interface Lit { float3 shade(); };
class Lamp : Lit { float3 shade(); float operator[](int i) { return i; } static const int watts = 4; };
float3 Lamp::shade() { return (float3)watts; }
cbuffer View : register(b1, space2) { float4 eye : packoffset(c1.x); }
[[vk::binding(1, 0)]] Texture2D<vector<float, 4>> maps[] : register(t0);
SamplerState near { Filter = MIN_MAG_MIP_POINT; };
[RootSignature("CBV(b0)")] [numthreads(8, 8, 1)]
void main(in uint3 id : SV_DispatchThreadID, out float o[2] : OUT0) {
  Stack<geo::Pair> s = {{0, 1}, {.5f, 1e-3h}};
  [unroll(2)] for (int i = 0, j; i < 2; i++) do { o[i] = id.x < 2 ? s.top().y : -1; } while (j >>= 1);
  switch (id.y) { case 0: discard; default: o[0] = sizeof(Basis) + static_cast<int>(geo::Side::Far); }
}
"#;

fn hlsl() -> Hlsl {
    Hlsl::new(Hints { blamed: Some("_Z5guiltv".into()), ..Hints::default() })
}

#[test]
fn parses_every_version_of_the_language() {
    for text in [MODERN, TERRAIN, include_str!("../../../corpus/hlsl/embers.hlsl")] {
        assert_eq!(round_trip(text.as_bytes(), Dialect::Hlsl), (text.into(), true));
    }
    assert_eq!(round_trip(b"void f( { \xff", Dialect::Hlsl), (b"void f( { \xff".to_vec(), false));
}

#[test]
fn a_directive_may_stand_inside_a_list_or_an_expression() {
    let text = "float f(float a\n#if B\n, float b\n#endif\n) { float c =\n#if B\nb\n#endif\n+ a\n#if B\n* b\n#endif\n; }";
    assert_eq!(round_trip(text.as_bytes(), Dialect::Hlsl), (text.into(), true));
}

#[test]
fn every_pass() {
    check(
        &hlsl(),
        &[
            (
                "unreachable",
                "int a; int b; void f() { a; } void main() { b; }",
                "int b; void main() { b; }",
            ),
            (
                "focus",
                "int a; void guilt() { a; } void f() { guilt(); } void main() { f(); }",
                "int a; void guilt() { a; } void main() { guilt(); }",
            ),
            (
                "focus",
                "void guilt(int a) {} void f() { guilt(1); } void main() { f(); }",
                "void guilt(int a) {} void main() { int NEW; guilt(a_t4_); }",
            ),
            (
                "slice",
                "RWBuffer<int> x, y; void main() { int a = 1; int b = 2; b++; x[0] = a; y[0] = b; }",
                "RWBuffer<int> x; void main() { int a = 1; x[0] = a; }",
            ),
            ("unused", "struct S { int a; }; S s; void main() {}", "void main() {}"),
            (
                "unused-alone",
                "void f() {} void g() { f(); } void main() {}",
                "void f() {} void main() {}",
            ),
            ("declaration", "float3 v; void main() { sin(v); }", "void main() { sin(0); }"),
            (
                "body",
                "int g; int f() { g++; return g; } void main() { f(); }",
                "int f() { return 0; } void main() { f(); }",
            ),
            (
                "halve",
                "void main() { a(); b(); c(); d(); e(); f(); g(); h(); }",
                "void main() { a(); b(); c(); d(); }",
            ),
            (
                "statement",
                "int f() { return 1; } void main() { f(); b(); }",
                "void main() { b(); }",
            ),
            ("unwrap", "void main() { if (c) a(); else b(); }", "void main() { b(); }"),
            ("unwrap", "void main() { while (c) { a(); } }", "void main() { a(); }"),
            (
                "unwrap",
                "void main() { for (int i = 0; i < 4; ++i) a(i); }",
                "void main() { a(1); }",
            ),
            (
                "ungroup",
                "cbuffer C { float a; }; void main() { a; }",
                "float a; void main() { a; }",
            ),
            (
                "ungroup",
                "namespace n { float a; } void main() { n::a; }",
                "float a; void main() { a; }",
            ),
            ("macro", "#define N 4\nint a[N];", "int a[4];"),
            ("opaque", "void main() { a(); } @ [ x y ] ;", "void main() { a(); }"),
            (
                "isolate",
                "float v; void main() { a(); b(1 + sin(v)); }",
                "float NEW(float NEW) { return sin(NEW); }",
            ),
            ("decoration", "void main(uint i : SV_GroupIndex) {}", "void main(uint i) {}"),
            ("decoration", "Buffer<int> b : register(t0);", "Buffer<int> b;"),
            ("operand", "void main() { f(a + b); }", "void main() { f(b); }"),
            ("constant", "float a; void main() { sin(a * 2); }", "void main() { sin(0); }"),
            (
                "live-value",
                "float a; void main() { float b = a; cos(b * a + 1); }",
                "float a; void main() { cos(a); }",
            ),
            (
                "new-value",
                "Buffer<float> b; void main() { sin(b[1] + b[2]); }",
                "float NEW; void main() { sin(NEW); }",
            ),
            ("element", "int a[3] = { 5, 6, 7 };", "int a[1] = { 5 };"),
            ("shorten", "void main() { float4 v; v.xyz; }", "void main() { float4 v; v.x; }"),
            ("effect", "float main() { float a = sin(1); }", "float main() { sin(1); }"),
            ("initializer", "void main() { int a = 5; a++; }", "void main() { int a; a++; }"),
            ("first-store", "void main() { int a; a = 1; }", "void main() { int a = 1; }"),
            ("merge", "void main() { int a; int b; a = b; }", "void main() { int a; a = a; }"),
            ("move-variable", "void main() { int a; a++; }", "void main(int a) { a++; }"),
            (
                "inline-variable",
                "void main() { int a = b + 1; f(a); }",
                "void main() { f(b + 1); }",
            ),
            (
                "inline-call",
                "int f(int a) { return a * 2; } void main() { g(f(3)); }",
                "void main() { g(3 * 2); }",
            ),
            ("inline-type", "typedef float2 P; P a;", "float2 a;"),
            (
                "instantiate",
                "template <typename T> T f(T a) { return a; } void main() { f<int>(1); }",
                "int f(int a) { return a; } void main() { f(1); }",
            ),
            (
                "parameter",
                "void f(int a, int b) { b; } void main() { f(1, 2); }",
                "void f(int b) { b; } void main() { f(2); }",
            ),
            (
                "result",
                "int f() { return g(); } void main() { f(); }",
                "void f() { g(); } void main() { f(); }",
            ),
            ("demote-entry", "[numthreads(1, 1, 1)] void main() { g(); }", "void NEW() { g(); }"),
            (
                "method",
                "struct S { int f() { return 1; } }; void main() { S s; s.f(); }",
                "int f() { return 1; } void main() { f(); }",
            ),
            (
                "flatten-struct",
                "struct S { float a; }; void main() { S s; s.a++; }",
                "void main() { float s; s++; }",
            ),
            (
                "flatten-array",
                "void main() { float a[4]; a[1]++; }",
                "void main() { float a; a++; }",
            ),
            ("simplify-type", "void main() { float4x4 m; m++; }", "void main() { float4 m; m++; }"),
            ("tokens", "a b c", "a c"),
            ("brackets", "f((a))", "f(a)"),
            ("replace-tokens", "void main() { a += 5; }", "void main() { 0; }"),
        ],
    );
}

#[test]
fn a_valid_result_keeps_its_declarations() {
    let options = Options { keep_valid: true, ..Options::default() };
    let text = "Buffer<float> b; float f(float a) { return ddx(a) * 2; } void main() { float x = b[0]; if (x) f(x); }";
    let reduced = dense(&reduce(&hlsl(), text, options, |it| dense(it).contains("ddx(")));
    assert!(reduced.starts_with("voidmain(){float") && reduced.ends_with("=ddx(0);}"), "{reduced}");
}

#[test]
fn no_new_ub_keeps_a_variable_initialised() {
    let (text, bare) = ("void main() { int a = 5; f(a); }", "void main() { int a; f(a); }");
    assert!(hlsl().read(text).admits(bare));
    assert!(!Hlsl::new(Hints { no_new_ub: true, ..Hints::default() }).read(text).admits(bare));
}

#[test]
fn formats_tidily_without_comments() {
    let text = "struct S{int a;};/* x */[numthreads(1,1,1)]void main(){if(a<b){c=-d[0]*(e+1);}}";
    let tidy = "struct S {\n  int a;\n};\n\n[numthreads(1, 1, 1)]\nvoid main() {\n  if (a < b) {\n    c = -d[0] * (e + 1);\n  }\n}\n";
    assert_eq!(formatted(&hlsl(), text), tidy);
    assert_eq!(hlsl().size(&formatted(&hlsl(), MODERN)), hlsl().size(MODERN));
}
