//! Plants numbers, tables, hashes and secrets made of public words wherever code or a command can
//! hold one, and looks for them in `share/`.

use crate::common::{Scratch, assert_lacks};

/// In a text here, `~` becomes digits that start with these, and `^` a hash that does.
const DIGITS: &str = "739";
/// `?` becomes one of these, whose words compilers all use, and `TABLE` these plain numbers.
const SECRETS: [&str; 3] = ["FinalShadowPass", "final_shadow_pass", "FINAL_SHADOW"];
const TABLE: [u8; 16] = [3, 11, 5, 14, 9, 2, 13, 6, 10, 7, 0, 12, 1, 15, 4, 8];

const HLSL: &str = r#"// ~ ^ ?
#line ~ "^"
#pragma ? ~
#define SCALE(x) (x * 0.~f + ~)
#define SLOT t~
#define LEVEL ~
#if LEVEL > ~ || defined(?)
static const int ? = ~;
#endif
enum ? { First = ~, Second = 0x~AB };
struct Packed { uint low : ~; float values[~]; };
cbuffer Frame : register(b~, space~) { float4 tint : packoffset(c~.y); };
Texture2D<float> map : register(SLOT) < int limit = ~; string note = "final shadow ~ ^"; >;
[[vk::binding(~, ~)]] [[vk::constant_id(~)]] const float h^ = ~.5e-3;
struct Pushed { [[vk::offset(~)]] float ?; };
[RootSignature("CBV(b~, space = ~), DescriptorTable(SRV(t0, numDescriptors = ~)), StaticSampler(s0, maxLOD = ~.5f)")]
[numthreads(~, 1, 1)] void main(float wet : ?~) {
    float4 v = float4(~, ~.25, 0x^, 1.0000000000000000000~) * ~u + 0~ - 0x1.~p3 + 0e~ + '\x73' + 'Q';
    [unroll(~)] for (int i = 0; i < ~; i++) switch (i) { case ~: printf("%~d ~ final shadow", "~", "10.1.2.3"); }
    sin(SCALE(tint) + map[0] + (Packed)First + (Pushed)h0 + vector<float, ~>(FLAG));
}
"#;

const GLSL: &str = "#version 460
#define ? ~
layout(local_size_x = ~, constant_id = ~) in;
layout(set = ~, binding = ~) buffer B { layout(offset = ~) float r[~]; };
void main() { r[~] = sin(~.5lf) + float(0x^u); }
";

const LLVM: &str = r#"; ~ ^
target datalayout = "e-p~:32:32"
target triple = "dxil-pc-shadermodel~-compute"
%struct.? = type { [~ x float], target("dx.Layout", i32, ~) }
@? = addrspace(~) constant { i64, double, half } { i64 -~, double 0x40~3000000000, half 0xH7391 }, align 4
@g = constant [9 x i8] c"^\00"
declare float @llvm.sin.f32(float)
declare void @llvm.ssa.copy.a~f32()
define void @main(ptr dereferenceable(~) %?) #0 {
  %v = call float @llvm.sin.f32(float ~.5e+00), !range !0
  %p = getelementptr [~ x i8], ptr %?, i32 ~
  switch i32 ~, label %end [ i32 ~, label %end ]
end:
  store float f0x40~000, ptr @g
  ret void
}
%"class.Buffer<?, ~>" = type { i~ }
declare void @"dx.op.createHandleForLib.class.Buffer<?, ~>"()
declare void @dx.op.unary.v~f32()
!~ = !{!"~,nounwind", !"i~"}
%~ = type { i8 }
attributes #~ = { nounwind }
attributes #0 = { "hlsl.numthreads"="~,1,1" "?"="~" }
!0 = !{i32 ~, !"~", !"^", !"final shadow"}
"#;

const SPIRV: &str = r#"; ~ ^
OpEntryPoint GLCompute %main "?"
OpExecutionMode %main LocalSize ~ 1 1
%1 = OpExtInstImport "GLSL.std.450"
%2 = OpString "^ ~"
%3 = OpExtInstImport "NonSemantic.ClspvReflection.~"
OpLine %2 ~ ~
OpDecorate %? Binding ~
OpDecorate %array ArrayStride ~
OpMemberDecorate %block 0 Offset ~
%int = OpTypeInt 32 1
%float = OpTypeFloat 32
%a = OpConstant %int -~
%b = OpSpecConstant %float 0.~
%array = OpTypeArray %float %a
%block = OpTypeStruct %array
%5 = OpExtInst %float %1 Sin %b
OpSwitch %a %6 ~ %6
"#;

const ARGUMENTS: &str = "-DFLAG=~ -D ?=0.~ -O~ -V~ --seed ~ --seed=^ --scale=0.~ -fvk-t-shift ~ ~ \
    -T cs_6_~ -HV ~ -mcpu=gfx~ -mtriple=dxil-pc-shadermodel6.~ --target-env=vulkan1.~ -Vn g~ \
    -mllvm -unroll-threshold=~ -Vn ? -Wno-final-shadow-pass -U? -passes=sroa,final-shadow -o out~.bin";

fn plant(text: &str, random: &mut fastrand::Rng) -> String {
    let piece = |character: char| match character {
        '~' => format!("{DIGITS}{}", random.u8(1..8)),
        '^' => format!("{DIGITS}c{:04x}", random.u16(..)),
        '?' => SECRETS[random.usize(..SECRETS.len())].to_owned(),
        other => other.into(),
    };
    text.chars().map(piece).collect()
}

/// A compiler that fails on any file that has `sin`, unless `condition` ends it first.
fn with_compiler(condition: &str) -> Scratch {
    let scratch = Scratch::new();
    let failure = "echo \"cc: a.cpp:1: void f(): Assertion \\`ok' failed.\" >&2; exit 134";
    scratch.script("cc", format!("{condition}\ngrep -qi sin \"$1\" || exit 0\n{failure}"));
    scratch
}

#[test]
fn no_planted_number_hash_or_phrase_is_shared() {
    let jobs =
        ["anonymise", "anonymise --used-only=no", "reduce --max-tries 0 --allow unfinished-search"];
    let inputs = [(HLSL, "a.hlsl"), (GLSL, "a.comp"), (LLVM, "a.ll"), (SPIRV, "a.spvasm")];
    let mut random = fastrand::Rng::with_seed(24);
    for (job, (text, name)) in jobs.iter().flat_map(|job| inputs.map(|input| (job, input))) {
        let scratch = with_compiler("[ \"$2\" != -O0 ] || exit 0");
        scratch.write(name, plant(text, &mut random));
        let [own, other] = [(); 2].map(|()| plant(ARGUMENTS, &mut random));
        let reference = format!("--reference './cc {name} -O0 {other}'");
        scratch.sh(format!("shaderbug {job} {reference} -- ./cc {name} {own}")).exits(0);
        let shared = scratch.read_all("shaderbug-out/share");
        assert_lacks(&shared, &format!("{DIGITS} shadow 'Q' \\x73 10.1.2.3"));
        assert!(shared.to_lowercase().contains("sin"), "{shared}");
    }
}

/// [`TABLE`] with each number in `row`, where `#` stands for it and `$` for its index.
fn rows(row: &str, between: &str) -> String {
    let fill = |(at, number): (usize, &u8)| {
        row.replace('#', &number.to_string()).replace('$', &at.to_string())
    };
    TABLE.iter().enumerate().map(fill).collect::<Vec<_>>().join(between)
}

/// Whether the numbers of a text that [`TABLE`] has too come in its order, with few between them.
fn has_table(text: &str) -> bool {
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '%');
    let numbers: Vec<u8> = words.filter_map(|word| word.parse().ok()).collect();
    (1..=3).any(|step| {
        (0..numbers.len()).any(|at| numbers[at..].iter().step_by(step).take(6).eq(&TABLE[..6]))
    })
}

#[test]
fn a_table_goes_however_it_is_written() {
    let list = rows("#", ", ");
    let in_main = |code: String| ("a.hlsl", format!("void main() {{ {code} sin(1); }}"));
    let in_llvm = |code: String| ("a.ll", format!("declare void @llvm.sin.f32()\n{code}\n"));
    let spirv = format!(
        "%int = OpTypeInt 32 1\n{}\n%t = OpConstantComposite %array {}\n%s = OpExtInst %int %1 Sin %t\n",
        rows("%c$ = OpConstant %int #", "\n"),
        rows("%c$", " ")
    );
    for (name, text) in [
        in_main(format!("float4x4 m = float4x4({list});")),
        in_main(format!("\n#define TAPS {{ {list} }}\nint t[16] = TAPS;")),
        in_main(format!("Pair t[] = {{ {} }};", rows("{ a, float2(#, b) }", ", "))),
        in_main(format!("float t[] = {{ {} }};", rows("# / 16.0", ", "))),
        in_main(format!("float t[] = {{ {} }};", rows("1.0 / #", ", "))),
        in_main(format!("int t = {} 0;", rows("i == n ? # :", " "))),
        in_main(rows("t[$] = #;", " ")),
        in_main(rows("t[#] = i++;", " ")),
        in_main(format!("switch (i) {{ {} }}", rows("case $: return #;", " "))),
        in_main(format!("printf(\"{list}\");")),
        ("a.comp", format!("#version 460\nvoid main() {{ int t[16] = int[]({list}); sin(1); }}")),
        in_llvm(format!("@t = constant [16 x i32] [{}]", rows("i32 #", ", "))),
        in_llvm(format!(
            "define void @f(ptr %p) {{\n{}\nret void\n}}",
            rows("store i8 #, ptr %p", "\n")
        )),
        ("a.spvasm", spirv),
    ] {
        assert!(has_table(&text), "{text}");
        let scratch = with_compiler("");
        scratch.write(name, &text);
        for flag in ["", "--used-only=no"] {
            scratch.sh(format!("shaderbug anonymise {flag} -- ./cc {name}")).exits(0);
            let shared = scratch.read_all("shaderbug-out/share");
            assert!(!has_table(&shared), "{shared}");
        }
    }
}

#[test]
fn a_number_that_must_stay_blocks_share_until_it_is_allowed() {
    let table = format!("int t[] = {{ {} }};", rows("#", ", "));
    for (code, argument, needed, word) in [
        ("uint seed = 0x7A3C91E5u;", "", "7A3C91E5", "0x7A3C91E5u"),
        ("Buffer<int> b : register(t73);", "", "t73", "73"),
        (&table, "", "3, 11, 5, 14, 9, 2", "3,11,5,14,..."),
        ("", "--seed=7391", "=7391", "7391"),
    ] {
        let scratch = with_compiler(&format!(
            "{{ cat \"$1\"; echo \"$2\"; }} | grep -q '{needed}' || exit 0"
        ));
        scratch.write("a.hlsl", format!("void main() {{ {code} sin(1); }}"));
        let command = format!("-- ./cc a.hlsl {argument}");
        scratch.sh(format!("shaderbug anonymise {command}")).exits(2).says(&format!("`{word}`"));
        assert!(!scratch.path("shaderbug-out/share").exists());
        scratch.sh(format!("shaderbug anonymise --allow {word} {command}")).exits(0);
        assert!(scratch.read_all("shaderbug-out/share").contains(needed));
    }
}

#[test]
fn the_index_of_a_semantic_is_a_number() {
    let scratch = Scratch::new();
    scratch.write(
        "a.hlsl",
        "float main(float a : WET73, float b : WET91) : SV_Target { return a + b; }",
    );
    scratch.sh("shaderbug anonymise a.hlsl").exits(0);
    let shared = scratch.read("shaderbug-out/share/repro.hlsl");
    assert!(shared.contains(": SEMA64,") && shared.contains(": SEMA65)"), "{shared}");
}

#[test]
fn a_plain_number_that_does_as_well_is_found() {
    // It needs an odd number over 7000 in the code, and any over 300 in the command.
    let scratch = with_compiler(
        r#"n=$(sed -n 's/.*sin(\([0-9]*\)).*/\1/p' "$1")
           [ "${n:-0}" -gt 7000 ] && [ $((n % 2)) = 1 ] && [ "${3:-0}" -gt 300 ] || exit 0"#,
    );
    scratch.write("a.hlsl", "void main() { sin(7391); }");
    scratch.sh("shaderbug anonymise -- ./cc a.hlsl --target 373").exits(0);
    assert!(scratch.read("shaderbug-out/share/repro.hlsl").contains("sin(8191)"));
    assert!(scratch.read("shaderbug-out/share/repro.sh").contains("--target 512"));
}

#[test]
fn replaced_numbers_still_compile() {
    let cases: String =
        (20..45).map(|label| format!("case {}: sum += 0.{label}; break;\n", label * 3)).collect();
    let weights: Vec<String> = (0..25).map(|at| format!("0.{}", at * at + 1)).collect();
    let shader = format!(
        "cbuffer Frame {{ float4x4 view : packoffset(c20); float4x4 world : packoffset(c24); }};
         struct Pushed {{ [[vk::offset(80)]] float4 a; [[vk::offset(96)]] float4 b; }};
         [[vk::push_constant]] ConstantBuffer<Pushed> pushed;
         RWBuffer<float> result : register(u40);
         static const float weights[25] = {{ {} }};
         groupshared float tile[45];
         [numthreads(24, 24, 1)] void main(uint lane : SV_GroupIndex) {{
             float sum = weights[24] + tile[44] + tile[33] + view[0][0] + world[0][0] + pushed.b.x;
             switch (lane) {{ {cases} }}
             result[lane] = sum;
         }}",
        weights.join(", ")
    );
    let scratch = Scratch::new();
    scratch.write("a.hlsl", shader);
    scratch.sh("shaderbug compile a.hlsl -T cs_6_0 -Fo a.spv").exits(0);
    scratch.sh("shaderbug anonymise --no-run a.hlsl -T cs_6_0").exits(0);
    assert_lacks(&scratch.read("shaderbug-out/share/repro.hlsl"), "45 44 u40 c20 0.577 132 (80)");
    scratch.sh("cd shaderbug-out/share && sh repro.sh").exits(0);
}

#[test]
fn a_module_stays_valid_once_its_arrays_and_gaps_are_shorter() {
    let scratch = Scratch::new();
    let shader = format!(
        "struct Lamp {{ float3 place; float4x4 view; float steps[37]; }};
         cbuffer Frame {{ Lamp lamps[21] : packoffset(c0); float4 far : packoffset(c1500); }};
         static const int order[16] = {{ {} }};
         float4 main(int i : I) : SV_Target {{ return lamps[20].steps[36] * far * order[i]; }}",
        rows("#", ", ")
    );
    scratch.write("a.hlsl", shader);
    scratch
        .sh("shaderbug compile a.hlsl -T ps_6_0 -Fo a.spv && shaderbug anonymise a.spv")
        .exits(0);
    let [before, after] = ["a.spv", "shaderbug-out/share/repro.spv"].map(|name| {
        scratch.sh(format!("shaderbug compile {name} -Fo checked.spv")).exits(0);
        reducers::spirv::disassemble(&std::fs::read(scratch.path(name)).unwrap()).unwrap()
    });
    for number in [" 37\n", " 24000\n", " 672\n", " 14\n"] {
        assert!(before.contains(number) && !after.contains(number), "{number}{before}{after}");
    }
}

#[test]
fn a_search_that_was_cut_short_shares_much_code_only_if_asked() {
    let scratch = with_compiler("");
    let steps = "x = sin(x) * x + cos(x);\n".repeat(10);
    // The header makes the code a small share of the input.
    scratch.write("unused.hlsli", "float idle(float x) { return x; }\n".repeat(200));
    scratch.write(
        "a.hlsl",
        format!("#include \"unused.hlsli\"\nvoid main() {{ float x = 1;\n{steps}}}"),
    );
    let call = "shaderbug reduce --max-tries 0";
    scratch.sh(format!("{call} -- ./cc a.hlsl")).exits(2).says("`unfinished-search`");
    assert!(!scratch.path("shaderbug-out/share").exists());
    scratch.sh(format!("{call} --allow unfinished-search -- ./cc a.hlsl")).exits(0);
    assert!(scratch.read("shaderbug-out/share/report.md").contains("Much of the original code"));
    scratch.sh("shaderbug reduce -- ./cc a.hlsl").exits(0);
}
