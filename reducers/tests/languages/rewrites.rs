//! The code on which a workaround's rewrite would change the meaning, each beside a harmless twin.

use shaderbug_reducers::analysis::Analysis;
use shaderbug_reducers::edit::Document;
use shaderbug_reducers::hlsl::{Dialect, Hlsl};

const GLOBALS: &str = "RWStructuredBuffer<float2> b, c; RWByteAddressBuffer raw; Texture2D<float2> t, many[]; SamplerState s; static int g;";

/// What a rewrite makes of a text at the token after its `$`.
fn rewritten(dialect: Dialect, name: &str, marked: &str) -> Option<String> {
    let globals = if dialect == Dialect::Hlsl { GLOBALS } else { "" };
    let (language, marked) = (Hlsl::of(dialect), format!("{globals} {marked}"));
    let (at, text) = (marked.find('$').unwrap(), marked.replacen('$', "", 1));
    let index = language.rewrites().iter().position(|rewrite| rewrite.name == name).expect(name);
    let rewriting =
        language.rewritings(&text, index, &|offset| offset == at, &[]).into_iter().next()?;
    Some(Document::new(text).apply(&rewriting.patches).text().to_owned())
}

/// Each row has a rewrite, a text with `@`, and a harmless and a harmful filling for that.
fn assert_refused(dialect: Dialect, rows: &[(&str, &str, &str, &str)]) {
    let mut faults = Vec::new();
    for (name, text, harmless, harmful) in rows {
        let [harmless, harmful] = [harmless, harmful].map(|filling| text.replace('@', filling));
        if rewritten(dialect, name, &harmless).is_none() {
            faults.push(format!("{name} does not fit {harmless}"));
        }
        faults
            .extend(rewritten(dialect, name, &harmful).map(|text| format!("{name} gives {text}")));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn no_rewrite_fits_where_it_would_change_the_meaning() {
    #[rustfmt::skip]
    assert_refused(Dialect::Hlsl, &[
        ("a call inlined", "int Get() { return g; } int Bump() { g++; return 1; } void main() { int x = @ + Bump$(); }", "2", "Get()"),
        ("a call inlined", "void Put(@ RWBuffer<int> to) { to[0] = 1; } RWBuffer<int> o; void main() { Put$(o); }", "in", "globallycoherent"),
        ("an assignment spelt out", "int Next() { return g + 1; } void main(int y) { int x; x $= g = @; }", "y", "Next()"),
        ("an assignment spelt out", "struct P { uint a @; }; void main(uint y) { P p; uint x; x $= p.a = y; }", "", ": 3"),
        ("a built-in spelt out", "void main(float2 v) { bool x = all$(@ > 0); }", "t.SampleLevel(s, v, 0)", "t.Sample(s, v)"),
        ("a built-in spelt out", "void main(float v) { @ float x = mad$(v, v, v); }", "", "precise"),
        ("a built-in spelt out", "float @(float x) { return 1; } void main(float v) { v = log$(v); }", "Log2", "log2"),
        ("a temporary for a subexpression", "void main(int x) { x = (x $+ @) >> 1; }", "0x7fffffff", "0x80000000"),
        ("a temporary for a load", "struct A { int x; }; static A a, z; void main() { @; }", "z = (A)$a", "(A)$a = z"),
        ("a temporary for an output", "void f(out int x) { x = 1; } @ void main() { float a[1]; f$(a[0]); }", "", "void f(float x) {}"),
        ("a temporary for an output", "void f(out int x) { x = g++; } void main() { int a[2], k[2]; f$(a[k[@]]); }", "0", "g"),
        ("a raw buffer used word by word", "uint End() { return raw.Load(0); } void main(uint2 v) { raw.Store2$(@, v); }", "g", "End()"),
        ("a resource used without its alias", "void main() { @ RWStructuredBuffer<float2> $own = b; own[0] = 1; }", "", "globallycoherent"),
        ("an array in place of a vector or a matrix", "static float2 $v; float f() { return v[g] + 1; } void main() { v = @; }", "1", "f()"),
        ("`?:` in place of `if`", "void main(int i) { float2 x; $if (i >= 0) x = @.Load(0); else x = 0; }", "t", "many[i]"),
        ("a branch for each index", "void main(float2 v) { float3 w; float x = w$[(int)@.x]; }", "v", "t.Sample(s, v)"),
        ("an operation by components", "struct N { float2 operator[](int i) { return g++; } }; void main(N n, float2 a[1]) { float2 x = sin$((float2)@[0]); }", "a", "n"),
        ("a temporary for a load", "void main() { int y = 1 + $g; } struct A@B { int x; };", "_", "$"),
        ("a loop unrolled", "static const int FIRST = 1; void main() { $for (int i = @; i < 3; i++) g += i; }", "1", "FIRST"),
        ("dead code removed", "struct A { float4 p @; }; struct B { A a; }; B $Other(B x) { return x; } void main() {}", "", ": SV_Position"),
    ]);
    #[rustfmt::skip]
    assert_refused(Dialect::Glsl, &[
        ("`if` in place of `?:`", "float x, y; bool c; void main() { float x = c $? @ : 1.0; }", "y", "x"),
        ("a call inlined", "@ float f(float x) { return x * x; } float y; void main() { y = f$(y); }", "", "precision mediump float;"),
    ]);
}

#[test]
fn a_rewrite_takes_the_form_that_keeps_the_meaning() {
    #[rustfmt::skip]
    let rows = [
        (Dialect::Hlsl, "a call inlined", "int f(int x) { return -x; } void main(int y) { g = -f$(y); }", "g = -(-y);"),
        (Dialect::Hlsl, "a call inlined", "int f(int x) { return -x; } void main(int y) { g = f$(-y); }", "g = -(-y);"),
        (Dialect::Hlsl, "a call inlined", "float2 f(float2 x) { return g ? x : 0; } void main(float2 v) { v = f$(t.Sample(s, v)); }", "float2 x2 = t.Sample(s, v);"),
        (Dialect::Hlsl, "a call inlined", "void f(out indices uint3 a[1]) { a[0] = 1; } void main(out indices uint3 z[1]) { f$(z); }", "z[0] = 1;"),
        (Dialect::Hlsl, "a built-in spelt out", "void main(float x, float y) { x = step$(x, y); }", "x = 1 - (float)(y < x);"),
        (Dialect::Hlsl, "a loop unrolled", "void main() { $for (int i = 3; i < 4; i++) g = (i * 1103515245 >> 16) + g * i; }", "((int)3 * 1103515245 >> 16) + g * 3"),
        (Dialect::Hlsl, "a copy by parts", "void main() { RWStructuredBuffer<float2> own = b; own[0] $= b[0].yx; }", "float2 temp = b[0].yx;"),
        (Dialect::Hlsl, "a copy by parts", "void main() { c[0] $= b[0].yx; }", "c[0].x = b[0].y;"),
        (Dialect::Glsl, "a temporary for a subexpression", "precision mediump float; highp float x; void main() { x = sin(x $* x); }", "highp float temp = x * x;"),
    ];
    let lacks = |(dialect, name, text, expected): (Dialect, &str, &str, &str)| {
        let found = rewritten(dialect, name, text).unwrap_or_default();
        (!found.contains(expected))
            .then(|| format!("{name} should give {expected}, but gives {found}"))
    };
    let faults: Vec<String> = rows.into_iter().filter_map(lacks).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
