//! What a search that keeps validity refuses, restores and lets through.

use shaderbug_reducers::edit::Document;
use shaderbug_reducers::hlsl::Hlsl;
use shaderbug_reducers::language::{Hints, Language, Validity};
use shaderbug_reducers::llvm::Llvm;
use shaderbug_reducers::search::Options;

use crate::{dense, formatted, reduce};

const KEEP_VALID: Options = Options { jobs: 1, keep_valid: true, max_tries: None };

/// Only the rules of validity, which the rule against new features would otherwise stand in for.
fn hlsl() -> Hlsl {
    Hlsl::new(Hints { may_gain_features: true, ..Hints::default() })
}

#[test]
fn refuses_each_way_to_break_a_shader() {
    let (language, mut missed) = (hlsl(), Vec::new());
    for paragraph in include_str!("invalid.txt").split("\n\n").skip(1) {
        let mut lines = paragraph.lines().skip(1);
        let valid = lines.next().unwrap();
        for line in lines {
            let (old, new) = line.trim_start_matches("undefined: ").split_once(" =>").unwrap();
            let broken = valid.replacen(old, new, 1);
            if language.read(valid).validity(&broken) == Validity::Kept {
                missed.push(broken);
            }
        }
    }
    assert!(missed.is_empty(), "taken for valid:\n{}", missed.join("\n"));
}

#[test]
fn restores_what_an_edit_left_undone() {
    let cases = [
        (
            "void main() { int a = 1; sin(a); }",
            "void main() { int a; sin(a); }",
            "void main() { int a = 0; sin(a); }",
        ),
        (
            "void f(out float2 a) { a = 1; }",
            "void f(out float2 a) {}",
            "void f(out float2 a) { a = 0; }",
        ),
        (
            "struct S { int a; }; S f(S s) { return s; }",
            "struct S { int a; }; S f() {}",
            "struct S { int a; }; S f() { return (S)0; }",
        ),
        ("void f(int a) { a++; }", "int a; void f() { a++; }", "static int a; void f() { a++; }"),
        (
            "void f() {} [numthreads(2, 1, 1)] void main() { f(); }",
            "void f() {}",
            "void f() {} [numthreads(2, 1, 1)] void main() {}",
        ),
    ];
    let language = hlsl();
    for (valid, broken, restored) in cases {
        let reading = language.read(valid);
        let Validity::Lost(patches) = reading.validity(broken) else { panic!("{broken}") };
        let mended = Document::new(broken.into()).apply(&patches);
        assert_eq!(dense(mended.text()), dense(restored));
        assert_eq!(reading.validity(mended.text()), Validity::Kept, "{restored}");
    }
}

/// The predicate is the laxest of compilers: it accepts any text with the trigger in it.
#[test]
fn a_result_keeps_its_entry_point_and_what_its_stage_needs() {
    let text = "struct I { float2 u : A; float4 p : SV_Position; }; float k; \
        float4 main(I i) : SV_Target { float a = i.u.x * k; if (k) a++; return a; }";
    let reduced = reduce(&hlsl(), text, KEEP_VALID, |text| text.contains("return"));
    assert_eq!(dense(&reduced), "floatmain():SV_Target{return0;}");
    let text = "[numthreads(8, 8, 1)] void main(uint i : SV_GroupIndex) { sin(i); }";
    assert_eq!(
        dense(&reduce(&hlsl(), text, KEEP_VALID, |_| true)),
        "[numthreads(8,8,1)]voidmain(){}"
    );
}

#[test]
fn what_the_rules_get_wrong_about_the_original_blocks_nothing() {
    let text = "#version 450\nlayout(location = 0) out vec4 c; layout(location = 0) in vec2 u;\n\
        void main() { vec2 d = dFdx(u); c = vec4(d, u); c.x += 2.0; }";
    let reduced = reduce(&hlsl(), text, KEEP_VALID, |text| text.contains("dFdx"));
    assert!(reduced.starts_with("#version 450\n"), "{reduced}");
    assert!(dense(&reduced).ends_with("450voidmain(){dFdx(0);}"), "{reduced}");
}

#[test]
fn ir_stays_what_a_front_end_could_emit() {
    let valid = r#"
@g = global target("spirv.Sampler") poison
declare float @llvm.spv.sample.tspirv.Sampler(target("spirv.Sampler"), <2 x float>)
define void @main() "hlsl.shader"="compute" "hlsl.numthreads"="1,1,1" {
  %p = alloca <2 x float>
  store <2 x float> zeroinitializer, ptr %p
  %u = load <2 x float>, ptr %p
  %h = load target("spirv.Sampler"), ptr @g
  %r = call float @llvm.spv.sample.tspirv.Sampler(target("spirv.Sampler") %h, <2 x float> %u)
  ret void
}
"#;
    let language = Llvm::new(Hints::default());
    let validity = |old, new| language.read(valid).validity(&valid.replace(old, new));
    for (old, new) in [
        ("target(\"spirv.Sampler\")", "i32"),
        ("<2 x float>", "float"),
        ("declare float", "; "),
        (") %h,", ") zeroinitializer,"),
        ("> %u)", "> poison)"),
        ("store <2", "; "),
        ("ptr @g", "ptr null"),
        ("@main()", "@main(i32 %i)"),
        ("\"hlsl.numthreads\"=\"1,1,1\"", ""),
    ] {
        assert_ne!(validity(old, new), Validity::Kept, "{old} => {new}");
    }
    for (old, new) in [(".tspirv.Sampler", ""), ("> %u)", "> zeroinitializer)")] {
        assert_eq!(validity(old, new), Validity::Kept, "{old} => {new}");
    }
}

#[test]
fn dxil_keeps_the_metadata_that_makes_it_dxil() {
    let language = Llvm::new(Hints::default());
    let text = formatted(&language, crate::llvm::DXIL);
    let reduced = reduce(&language, &text, KEEP_VALID, |_| true);
    for needed in ["!dx.version", "!dx.shaderModel", "!dx.entryPoints", "define void"] {
        assert!(reduced.contains(needed), "{needed} in\n{reduced}");
    }
}

/// What clang gives the DirectX back end for a store that it has sunk out of two branches.
const PHI_OF_HANDLES: &str = r#"target triple = "dxilv1.0-unknown-shadermodel6.0-compute"
@spare = internal global target("dx.RawBuffer", i32, 1, 0) poison
define internal i32 @lane() {
  %id = call i32 @llvm.dx.thread.id(i32 0)
  ret i32 %id
}
define void @main() "hlsl.numthreads"="4,1,1" "hlsl.shader"="compute" {
entry:
  %odd = call target("dx.RawBuffer", i32, 1, 0) @llvm.dx.resource.handlefrombinding(i32 0)
  %even = call target("dx.RawBuffer", i32, 1, 0) @llvm.dx.resource.handlefrombinding(i32 1)
  store target("dx.RawBuffer", i32, 1, 0) %odd, ptr @spare
  %again = load target("dx.RawBuffer", i32, 1, 0), ptr @spare
  %lane = call i32 @lane()
  %low = trunc i32 %lane to i1
  br i1 %low, label %then, label %join
then:
  br label %join
join:
  %chosen = phi target("dx.RawBuffer", i32, 1, 0) [ %again, %then ], [ %even, %entry ]
  %slot = call ptr @llvm.dx.resource.getpointer(target("dx.RawBuffer", i32, 1, 0) %chosen, i32 %lane)
  store i32 7, ptr %slot
  ret void
}
declare i32 @llvm.dx.thread.id(i32)
declare target("dx.RawBuffer", i32, 1, 0) @llvm.dx.resource.handlefrombinding(i32)
declare ptr @llvm.dx.resource.getpointer(target("dx.RawBuffer", i32, 1, 0), i32)
"#;

#[test]
fn ir_gains_no_feature() {
    let language = Llvm::new(Hints::default());
    let validity =
        |old, new| language.read(PHI_OF_HANDLES).validity(&PHI_OF_HANDLES.replace(old, new));
    for (old, new) in [
        ("@lane() {", "@lane(target(\"dx.RawBuffer\", i32, 1, 0) %h) {"),
        ("@lane() {", "@lane(ptr %p) {"),
        (" \"hlsl.shader\"=\"compute\"", ""),
        ("call i32 @lane()", "call i32 @llvm.dx.thread.id(i32 0)"),
        ("[ %even, %entry ]", "[ %again, %entry ]"),
        ("binding(i32 1)", "binding(i32 0)"),
        ("binding(i32 1)", "binding(i32 2)"),
        ("trunc i32 %lane", "trunc i32 0"),
        ("br i1 %low", "br i1 false"),
        ("store target", "; "),
        ("store i32 7", "store <2 x i32> zeroinitializer"),
        ("ret void", "unreachable"),
        ("target triple", "; "),
        ("ptr %slot", "ptr addrspace(3) %slot"),
    ] {
        assert_ne!(validity(old, new), Validity::Kept, "{old} => {new}");
    }
    for (old, new) in [("@lane() {", "@lane(float %f) {"), ("store i32 7", "; ")] {
        assert_eq!(validity(old, new), Validity::Kept, "{old} => {new}");
    }
}

#[test]
fn a_handle_that_no_call_makes_stays_a_phi() {
    // The back end fails on any such handle, so a parameter or a load would do as well.
    let fails = |text: &str| {
        let mut uses = text.lines().filter(|line| line.contains("call ptr @llvm.dx.resource.get"));
        uses.any(|line| {
            let handle = line.split(") ").nth(1).and_then(|rest| rest.split(',').next());
            handle.is_some_and(|name| !text.contains(&format!("{name} = call")))
        }) && !text.contains("%again, i32")
    };
    let language = Llvm::new(Hints::default());
    let kept = reduce(&language, PHI_OF_HANDLES, KEEP_VALID, fails);
    assert!(kept.contains("phi target") && kept.contains("void @main() "), "{kept}");
    let smallest = reduce(&language, PHI_OF_HANDLES, Options::default(), fails);
    assert!(!smallest.contains("phi target"), "{smallest}");
}
