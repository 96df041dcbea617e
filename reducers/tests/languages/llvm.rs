use shaderbug_reducers::anonymise::{Role, Secret, Secrets};
use shaderbug_reducers::language::{Hints, Language};
use shaderbug_reducers::llvm::{Llvm, round_trip};
use shaderbug_reducers::search::Options;

use crate::{check, formatted, reduce};

pub const DXIL: &str = include_str!("../../../corpus/ir/decals.ll");
pub const FOG: &str = include_str!("../../../corpus/ir/fog.ll");

fn llvm() -> Llvm {
    Llvm::new(Hints { blamed: Some("guilt".into()), ..Hints::default() })
}

/// Statements are parted by `;` here, to keep an example on one line.
fn lines(text: &str) -> String {
    text.replace("; ", "\n").replace("{ ;", "{\n") + "\n"
}

#[test]
fn parses_the_oldest_dialect_and_the_newest() {
    for text in [DXIL, FOG] {
        assert_eq!(round_trip(text), (text.into(), true));
        assert!(llvm().read(&formatted(&llvm(), text)).is_well_formed());
    }
}

#[test]
fn every_pass() {
    let examples = [
        ("strip", "define void @f() {; ret void, !dbg !0; }; !0 = !DILocation(line: 1)", "define void @f() {; ret void; }"),
        ("focus", "define void @f() {; ret void; }; define void @guilt() {; ret void; }", "define void @guilt() {; ret void; }"),
        ("callers", "define void @a() {; ret void; }; define void @b() {; call void @a(); ret void; }; define void @c() {; call void @b(); ret void; }", "define void @a() {; ret void; }"),
        ("global", "@a = global i32 0; @b = global i32 0", "@b = global i32 0"),
        ("body", "define void @g() {; ret void; }; define void @f() {; call void @g(); ret void; }", "declare void @g(); define void @f() {; call void @g(); ret void; }"),
        ("convergence", "define void @f() {; %t = call token @llvm.experimental.convergence.entry(); call void @f() [ \"convergencectrl\"(token %t) ]; ret void; }; declare token @llvm.experimental.convergence.entry()", "define void @f() {; call void @f(); ret void; }"),
        ("branch", "define i8 @f(i1 %c) {; e:; br i1 %c, label %a, label %b; a:; br label %b; b:; %p = phi i8 [ 1, %e ], [ 2, %a ]; ret i8 %p; }", "define i8 @f(i1 %c) {; e:; br label %b; b:; %p = phi i8 [ 1, %e ]; ret i8 %p; }"),
        ("return", "define i8 @f() {; e:; br label %b; b:; ret i8 5; }", "define i8 @f() {; e:; ret i8 0; }"),
        ("halve", "define void @f(ptr %p) {; store i8 1, ptr %p; store i8 2, ptr %p; store i8 3, ptr %p; store i8 4, ptr %p; store i8 5, ptr %p; store i8 6, ptr %p; store i8 7, ptr %p; store i8 8, ptr %p; ret void; }", "define void @f(ptr %p) {; store i8 1, ptr %p; store i8 2, ptr %p; store i8 3, ptr %p; store i8 4, ptr %p; ret void; }"),
        ("effect", "define void @f(ptr %p) {; %a = load i8, ptr %p; store i8 %a, ptr %p; ret void; }", "define void @f(ptr %p) {; ret void; }"),
        ("effect-alone", "define void @f(ptr %p) {; %a = load i8, ptr %p; store i8 %a, ptr %p; ret void; }", "define void @f(ptr %p) {; %a = load i8, ptr %p; ret void; }"),
        ("zero", "define i8 @f(i8 %x) {; %a = add i8 %x, 1; ret i8 %a; }", "define i8 @f(i8 %x) {; ret i8 0; }"),
        ("operand", "define i8 @f(i8 %x) {; %a = add i8 %x, 1; ret i8 %a; }", "define i8 @f(i8 %x) {; ret i8 %x; }"),
        ("use", "define i8 @f(i8 %x) {; %a = add i8 %x, 7; ret i8 %a; }", "define i8 @f(i8 %x) {; %a = add i8 %x, 0; ret i8 %a; }"),
        ("byte-offset", "define ptr @f(ptr %p, i64 %x) {; %i = add i64 %x, 1; %a = getelementptr [2 x i32], ptr %p, i64 0, i64 %i; ret ptr %a; }", "define ptr @f(ptr %p, i64 %x) {; %a = getelementptr i8, ptr %p, i64 4; ret ptr %a; }"),
        ("to-parameter", "define i8 @f() {; %p = alloca i8; %a = load i8, ptr %p; ret i8 %a; }", "define i8 @f(i8 %a) {; ret i8 %a; }"),
        ("to-result", "define void @f(i8 %x, ptr %p) {; %a = add i8 %x, 1; store i8 %a, ptr %p; ret void; }", "define i8 @f(i8 %x, ptr %p) {; %a = add i8 %x, 1; ret i8 %a; }"),
        ("decoration", "define i8 @f(i8 %x) {; %a = add nsw i8 %x, 1; ret i8 %a; }", "define i8 @f(i8 %x) {; %a = add i8 %x, 1; ret i8 %a; }"),
        ("attribute", "declare void @f() #0; attributes #0 = { cold }", "declare void @f() cold"),
        ("join-blocks", "define void @f() {; e:; br label %b; b:; ret void; }", "define void @f() {; e:; ret void; }"),
        ("inline-call", "define i8 @g(i8 %x) {; %a = add i8 %x, 1; ret i8 %a; }; define i8 @f() {; %r = call i8 @g(i8 5); ret i8 %r; }", "define i8 @f() {; NEW = add i8 5, 1; ret i8 NEW; }"),
        ("parameter", "define void @f(i8 %x) {; call void @f(i8 1); ret void; }", "define void @f() {; call void @f(); ret void; }"),
        ("result", "define i8 @f() {; ret i8 1; }", "define void @f() {; ret void; }"),
        ("initializer", "@a = global [2 x i8] [i8 1, i8 2]", "@a = global [2 x i8] zeroinitializer"),
        ("node", "!n = !{!0}; !0 = !{i8 1, i8 2}", "!n = !{!0}; !0 = !{i8 2}"),
        ("member", "%s = type { i8, float }; @a = external global %s", "%s = type { float }; @a = external global %s"),
        ("simplify-type", "define <4 x float> @f(<4 x float> %x) {; ret <4 x float> %x; }", "define float @f(float %x) {; ret float %x; }"),
        ("intrinsic", "declare void @llvm.dx.use.tdx.Buffer_f32(); define void @f() {; call void @llvm.dx.use.tdx.Buffer_f32(); ret void; }", "declare void @llvm.dx.use(); define void @f() {; call void @llvm.dx.use(); ret void; }"),
        ("tokens", "@a = global i8 0, align 4", "@a = global i8 0"),
("listing", "@a = global i8 0; !n = !{!0}; !0 = !{ptr @a}", "@a = global i8 0; !0 = !{ptr @a}"),
    ]
    .map(|(pass, before, after)| (pass, lines(before), lines(after)));
    check(&llvm(), &examples.each_ref().map(|(pass, before, after)| (*pass, &**before, &**after)));
}

#[test]
fn a_phi_of_handles_keeps_handles_as_its_values() {
    let language = Llvm::new(Hints { no_new_ub: true, ..Hints::default() });
    let fails = |text: &str| text.contains("phi %dx.types.Handle");
    let reduced = reduce(&language, &formatted(&language, DXIL), Options::default(), fails);
    assert!(
        language.read(&reduced).is_well_formed() && language.size(&reduced).tokens < 50,
        "{reduced}"
    );
    assert!(!reduced.contains("undef") && !reduced.contains("zeroinitializer"), "{reduced}");
}

#[test]
fn a_deeper_type_gets_no_more_edits() {
    let edits = |depth: usize| {
        let ty = format!("{}i8{}", "[1 x ".repeat(depth), "]".repeat(depth));
        let (language, text) = (llvm(), format!("@a = external global {ty}\n"));
        let pass = language.passes().iter().position(|pass| pass.name == "simplify-type");
        language.read(&text).propose(pass.unwrap()).len()
    };
    assert_eq!(edits(2000), edits(200));
}

#[test]
fn a_label_may_be_spelt_like_a_keyword() {
    for label in ["cleanup", "catch", "to", "define"] {
        let text =
            lines(&format!("define void @f() {{; e:; br label %{label}; {label}:; ret void; }}"));
        let secrets = llvm().secrets(&text);
        let is_label = |secret: &Secret| matches!(secret, Secret::Name { name, role: Role::Label, places } if name == label && places.len() == 2);
        assert!(secrets.iter().any(is_label), "{secrets:?}");
    }
}
