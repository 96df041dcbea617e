//! A default result gains no feature, warning or dead code, with any of which it could fail for
//! another reason than the original.

use shaderbug_reducers::hlsl::{Dialect, Hlsl, round_trip};
use shaderbug_reducers::language::{Hints, Language, Validity};
use shaderbug_reducers::search::Options;

use crate::{dense, reduce};

const KEEP_VALID: Options = Options { jobs: 1, keep_valid: true, max_tries: None };

const SHADER: &str = "\
    cbuffer Tuning : register(b0) { float gain; };
    RWStructuredBuffer<float4> sink : register(u0);
    groupshared float tile[4];
    struct Ray { float3 way; float reach() { return way.x; } };
    float damp(float x) { return x * gain; }
    float damp(float3 x) { return x.y; }
    [numthreads(4, 1, 1)] void main(uint lane : SV_GroupIndex) {
      RWStructuredBuffer<float4> target = sink;
      tile[lane] = 1;
      Ray ray; ray.way = 1;
      float3 glow = damp(ray.way);
      if (lane > 1) glow = ray.reach();
      target[0] = float4(glow, damp(sin(tile[0])));
    }";

fn validity(hints: Hints, old: &str, new: &str) -> Validity {
    assert!(SHADER.contains(old), "{old}");
    Hlsl::new(hints).read(SHADER).validity(&SHADER.replacen(old, new, 1))
}

fn reduced(text: &str, fails: impl Fn(&str) -> bool + Sync) -> String {
    dense(&reduce(&Hlsl::of(Dialect::Hlsl), text, KEEP_VALID, |text| fails(&dense(text))))
}

#[test]
fn valid_code_that_the_original_has_nothing_like_is_refused() {
    for (old, new) in [
        (" : register(u0)", ""),
        (" : register(b0)", ""),
        ("cbuffer Tuning : register(b0) { float gain; };", "float gain;"),
        ("groupshared float", "static float"),
        ("float3 glow = damp(ray.way);", "float3 glow = damp(ray.way); float cut = glow;"),
        ("Ray ray; ray.way = 1;", "Ray ray = (Ray)1;"),
        ("target[0] =", "target[0].xyzw ="),
        ("tile[lane] = 1;", "tile[lane] = 1; float2x2 turn = 1;"),
        ("x * gain", "x / gain"),
        ("x * gain", "x.x * gain"),
        ("x.y", "x[int(gain)]"),
        ("tile[4]", "tile[2]"),
        ("tile[lane] = 1;", "tile[lane] = 1; lane = -1.5;"),
        ("lane > 1", "0"),
        ("tile[lane] = 1;", "tile[lane] = 1; lane;"),
        ("tile[lane] = 1;", "tile[lane] = 1; sin(gain);"),
        ("tile[lane] = 1;", "tile[lane] = 1; lane = lane;"),
        ("tile[lane] = 1;", "tile[lane] = 1; return;"),
        ("glow = ray.reach();", "; glow = ray.reach();"),
        // A function, an overload and a method fall out of reach.
        ("damp(sin(tile[0]))", "sin(tile[0])"),
        ("damp(ray.way)", "ray.way"),
        ("ray.reach()", "1"),
        ("x * gain", "x"),
    ] {
        assert_ne!(validity(Hints::default(), old, new), Validity::Kept, "{old} => {new}");
        let lax = Hints { may_gain_features: true, ..Hints::default() };
        assert_eq!(validity(lax, old, new), Validity::Kept, "{old} => {new} is invalid");
    }
}

#[test]
fn a_resource_and_shared_memory_are_set_before_they_are_used() {
    for (old, new) in [
        ("target = sink;", "target; sink[0] = 0;"),
        ("tile[lane] = 1;", "tile[1] = 1;"),
        ("tile[lane] = 1;", "tile[lane] = tile[0];"),
    ] {
        let lax = Hints { may_gain_features: true, ..Hints::default() };
        assert_ne!(validity(lax, old, new), Validity::Kept, "{old} => {new}");
    }
}

#[test]
fn a_resource_does_not_become_a_parameter() {
    let text = "RWBuffer<int> b : register(u0); void f() { b[0] = 1; } void main() { f(); }";
    let passed = "RWBuffer<int> b : register(u0); void f(RWBuffer<int> p) { p[0] = 1; } void main() { f(b); }";
    assert_ne!(Hlsl::of(Dialect::Hlsl).read(text).validity(passed), Validity::Kept);
}

#[test]
fn an_array_of_vectors_does_not_become_one_of_scalars() {
    let text = "groupshared float4 g[2]; void main() { g[0] = 1; }";
    let language = Hlsl::of(Dialect::Hlsl);
    assert_ne!(language.read(text).validity(&text.replace("float4", "float")), Validity::Kept);
    assert_eq!(language.read(text).validity(&text.replace("float4", "float2")), Validity::Kept);
}

#[test]
fn a_binding_stays_where_two_registers_would_share_one() {
    let text = "[[vk::binding(1)]] Buffer<int> a : register(t0); RWBuffer<int> b : register(u0); \
        void main() { b[0] = a[0]; }";
    for (text, can_go) in [(text.to_owned(), false), (text.replace("u0", "u2"), true)] {
        let validity =
            Hlsl::of(Dialect::Hlsl).read(&text).validity(&text.replace("[[vk::binding(1)]]", ""));
        assert_eq!(validity == Validity::Kept, can_go, "{text}");
    }
}

#[test]
fn simpler_forms_of_what_the_original_has_are_let_through() {
    for (old, new) in [
        ("float4(glow, damp(sin(tile[0])))", "damp(tile[0])"),
        ("tile[lane]", "tile[0]"),
        ("if (lane > 1) ", ""),
    ] {
        assert_eq!(validity(Hints::default(), old, new), Validity::Kept, "{old} => {new}");
    }
}

#[test]
fn a_live_trigger_stays_live_and_a_dead_one_needs_no_caller() {
    let helper = "float f(float x) { float y = x + 2; return tanh(y); }";
    let needs_helper = |text: &str| text.contains("f(floatx)") && text.contains("tanh(");
    let live = reduced(&format!("{helper} void main() {{ float a = f(1); }}"), needs_helper);
    assert!(live.ends_with("tanh(0);}voidmain(){f(1);}"), "{live}");
    let dead = reduced(&format!("{helper} void main() {{ float a = 1; }}"), needs_helper);
    assert!(dead.ends_with("voidmain(){}"), "{dead}");
    let text = format!("{helper} void main() {{ float a = f(1); }}");
    let smallest = reduce(&Hlsl::of(Dialect::Hlsl), &text, Options::default(), |text| {
        needs_helper(&dense(text))
    });
    assert!(!smallest.contains("main"), "{smallest}");
}

#[test]
fn a_global_that_dead_code_uses_too_stays_in_use() {
    let text =
        "RWBuffer<float> b; void f() { b[0] = tanh(b[1]); } void main() { b[2] = 1; b[3] = 2; }";
    let result = reduced(text, |text| text.contains("tanh(b["));
    assert!(result.split_once("main()").unwrap().1.contains("b["), "{result}");
}

#[test]
fn code_that_starts_to_parse_excuses_only_its_own_features() {
    let shader = |register: &str, depth: usize| {
        let (before, after) = ("abs(".repeat(depth), ")".repeat(depth));
        format!(
            "RWBuffer<float> b{register}; \
            void main() {{ float2 v = {before}b[1] / 2{after}; b[0] = v.y; b[2] = 1; }}"
        )
    };
    let (language, deep) = (Hlsl::of(Dialect::Hlsl), shader(" : register(u0)", 310));
    assert_eq!(language.read(&deep).validity(&shader(" : register(u0)", 1)), Validity::Kept);
    assert_ne!(language.read(&deep).validity(&shader("", 1)), Validity::Kept);
}

#[test]
fn an_inlined_call_stays_in_its_loop() {
    let text = "RWBuffer<float> b; void f(int i) { b[i] = exp(i); } \
        void main() { for (int n = 0; n < 4; n++) f(n); }";
    let is_in_loop = |text: &str| {
        let body = text.split_once("n++)").map_or("", |(_, body)| body);
        text.contains("exp(") && ["f(", "exp("].iter().any(|call| body.contains(call))
    };
    let result = reduced(text, is_in_loop);
    assert!(!result.contains("voidf("), "{result}");
}

#[test]
fn a_hull_shader_keeps_its_factors() {
    let text = "struct V { float4 p : P; }; \
        void patch(out float e[3] : SV_TessFactor, out float i : SV_InsideTessFactor) { e[0] = e[1] = e[2] = i = 1; } \
        [domain(\"tri\")] [partitioning(\"integer\")] [outputtopology(\"triangle_cw\")] [outputcontrolpoints(3)] \
        [patchconstantfunc(\"patch\")] V main(InputPatch<V, 3> v) { return v[0]; }";
    let result = reduced(text, |_| true);
    assert!(result.contains("SV_TessFactor") && result.contains("SV_InsideTessFactor"), "{result}");
}

#[test]
fn a_function_that_returns_an_array_shrinks_like_any_other() {
    let text = "float pair(float x)[2] { float a = x + 1; float b[2] = { a, exp(x) }; return b; } \
        void main() { float r[2] = pair(3); }";
    assert!(round_trip(text.as_bytes(), Dialect::Hlsl).1);
    let result = reduced(text, |text| text.contains("exp("));
    assert!(result.starts_with("voidmain(){float") && !result.contains("+1"), "{result}");
}

#[test]
fn an_expression_of_any_length_or_depth_shrinks() {
    for (before, after) in [("i < 7 ? 1 : ", ""), ("i = ", ""), ("abs(", ")"), ("(i + ", ")")] {
        let (before, after) = (before.repeat(310), after.repeat(310));
        let text = format!("void main() {{ int i = 2; i = {before}sign(i){after}; }}");
        let result = reduced(&text, |text| text.contains("sign("));
        assert!(result.len() < 60, "{result}");
    }
}

#[test]
fn a_typedef_of_a_struct_goes_with_its_last_use() {
    let text = "typedef struct { int a; } A; typedef struct B { int b; } C; struct { int c; } d; \
        void main() { A x; x.a = d.c; C y; y.b = 1; clip(1); }";
    assert_eq!(reduced(text, |text| text.contains("clip(1)")), "voidmain(){clip(1);}");
}

#[test]
fn a_template_and_a_method_become_plain_code() {
    let text = "template <typename T> struct S { T k; T at(T x) { return pow(x * k, 3); } }; \
        RWBuffer<float> b; void main() { S<float> s = { b[1] }; b[0] = s.at(b[2]); }";
    let result = reduced(text, |text| text.contains("pow("));
    assert!(!result.contains("template") && !result.contains("struct"), "{result}");
}
