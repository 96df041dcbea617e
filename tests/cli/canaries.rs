//! Plants words that are on no list wherever a user or a compiler can put one, and looks for them
//! in `share/`. Each `@` in a text here becomes a canary of its own.

use crate::common::{Scratch, assert_lacks};

const SHADER: &str = r#"// @
#include "HEADER"
#pragma @
#line 7 "@/@.hlsl"
#extension GL_@ : enable
#if defined(GL_@) || SPV_@ || __@
void @() {}
#endif
#define @(@) 1
namespace @ { struct @ { float @; }; }
cbuffer @ { float @; };
enum @ { @ };
[[vk::ext_extension("SPV_KHR_@")]] [@("@")] [[@::@]]
float @(float @ : @, float @ : SV_@) { /* @ */ return __builtin_@(gl_@.@); }
void main() { printf("@ %d", sin(1)); }
"#;

const LLVM: &str = r#"; @
source_filename = "@/@.hlsl"
target datalayout = "e-@"
target triple = "dxil-@-shadermodel6.3-@"
module asm "@"
%struct.@ = type { target("dx.@", i32), target("@") }
%dx.types.@ = type { i8 }
&@ = constant [8 x i8] c"@\00", section "@"
declare void &llvm.@.f32()
declare void &llvm.dx.@()
declare void &dx.op.@.i32()
declare void &__spirv_@()
declare float &llvm.sin.f32(float)
define void &@(ptr %@) #0 gc "@" {
@:
  fence syncscope("@") acquire, !@ !0
  call void asm "@", "@"() [ "@"() ]
  ret void, !dx.@ !0
}
attributes #0 = { "@"="@" "hlsl.@" "target-cpu"="@" "target-features"="+@" }
!llvm.@ = !{!0}
!0 = !{!"@", !"llvm.loop.@", !"SV_@"}
!1 = !DIFile(filename: "@", directory: "@")
"#;

const SPIRV: &str = r#"; @
OpExtension "SPV_NV_@"
%@ = OpExtInstImport "NonSemantic.@"
%2 = OpExtInstImport "GLSL.std.450"
OpEntryPoint GLCompute %3 "@"
%4 = OpString "@"
OpSourceExtension "GL_@"
OpName %3 "@"
OpModuleProcessed "@"
OpDecorateString %3 UserSemantic "@"
OpDecorate %3 LinkageAttributes "__spirv_@" Import
%5 = OpExtInst %6 %2 Sin %7
"#;

const ARGUMENTS: [&str; 16] = [
    "-@",
    "--@=@",
    "/@",
    "-U@",
    "-D@=@",
    "-Vn @",
    "--target @",
    "--sysroot /@/@",
    "-I @",
    "-o @/@.@",
    "-fspv-extension=SPV_KHR_@",
    "-mtriple=dxil-@-dx",
    "-passes=sroa,@",
    "-Wno-@",
    "-include @.h",
    "-- @",
];

const VERSION: &str = "@ LLVM version 19.0-@ (https://@.example/@ @) by @ on @";
const LOG: &str = r"@: /@/@/@.cpp:12: void @::@(@ *): Assertion `@ == 1' failed.
C:\@\@.dll: licence @ of 10.1.2.3 in _ZN4llvm7@Ev
Stack dump:
0.  Program arguments: @ --@
1.  Running pass '@' on function '&@'
 #0 0x00007f0000001000 llvm::@::run(@&) (/@/lib@.so+0x1234)
 #1 0x00007f0000002000 @ /@/@.cpp:7:3";

struct Planter(fastrand::Rng);

impl Planter {
    /// `&` stands for LLVM's own `@`.
    fn plant(&mut self, text: &str) -> String {
        let piece = |character: char| match character {
            '@' => {
                let tail: String = (0..5).map(|_| self.0.lowercase()).collect();
                let spellings = [
                    format!("qz{tail}"),
                    format!("Qz{tail}"),
                    format!("QZ{}", tail.to_uppercase()),
                ];
                spellings[self.0.usize(..3)].clone()
            }
            '&' => '@'.into(),
            other => other.into(),
        };
        text.chars().map(piece).collect()
    }
}

/// Writes an input and a compiler that crashes on it. Returns the input and the command. If
/// `is_picky`, the crash needs one of the canaries among its arguments.
fn plant_case(scratch: &Scratch, seed: u64, is_picky: bool) -> String {
    let mut planter = Planter(fastrand::Rng::with_seed(seed));
    let inputs = [(SHADER, "@/@.hlsl"), (LLVM, "@/@.ll"), (SPIRV, "@/@.spvasm"), (SHADER, "@.@")];
    let (text, name) = inputs[seed as usize % inputs.len()];
    let (input, header) = (planter.plant(name), planter.plant("@.hlsli"));
    scratch.write(&input, planter.plant(text).replace("HEADER", &header));
    scratch.write(scratch.path(&input).with_file_name(header), planter.plant("float @;"));

    let args = ARGUMENTS.map(|arg| planter.plant(arg));
    let needed = if is_picky { &args[planter.0.usize(..4)] } else { "" };
    let program = ["./@", "@/slangc", "@/dxc", "./@-dxc"][planter.0.usize(..4)];
    let program = planter.plant(program);
    let (version, log) = (planter.plant(VERSION), planter.plant(LOG));
    scratch.script(
        &program,
        format!(
            "[ \"$1\" != --version ] || {{ echo '{version}'; exit; }}\n\
             case \"$*\" in *'{needed}'*) ;; *) exit;; esac\n\
             grep -qi sin \"$1\" || exit 0\ncat >&2 <<'END'\n{log}\nEND\nexit 134"
        ),
    );
    format!("{input} -- {} {program} {input} {}", planter.plant("@=@"), args.join(" "))
}

#[test]
fn no_canary_is_shared_and_the_rest_is() {
    for seed in 0..12 {
        let scratch = Scratch::new();
        let command = plant_case(&scratch, seed, false);
        let job = ["anonymise", "reduce --max-tries 1 --allow unfinished-search", "reduce"]
            [seed as usize % 3];
        scratch.sh(format!("USER=QzUser HOSTNAME=qzhost shaderbug {job} {command}")).exits(0);
        let shared = scratch.read_all("shaderbug-out/share");
        assert_lacks(&shared, "qz 10.1.2.3");
        assert!(shared.contains("Assertion") && shared.contains("Stack"), "seed {seed}: {shared}");
    }
}

#[test]
fn a_canary_that_the_failure_needs_blocks_share() {
    for seed in 20..24 {
        let scratch = Scratch::new();
        let command = plant_case(&scratch, seed, true);
        scratch.sh(format!("shaderbug anonymise {command}")).exits(2).says("PRIVATE WORDS");
        assert!(!scratch.path("shaderbug-out/share").exists());
    }
}

/// A shader, and a compiler that fails on `sin` unless `condition` ends it first.
fn with_compiler(name: &str, condition: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("a.hlsl", "float twice(float x) { return x * 2; } float f() { return sin(1); }");
    let failure = "echo \"cc: a.cpp:1: void f(): Assertion \\`ok' failed.\" >&2; exit 134";
    scratch.script(name, format!("{condition}\ngrep -q sin \"$1\" || exit 0\n{failure}"));
    scratch
}

#[test]
fn a_value_that_only_has_to_be_there_gets_a_stand_in() {
    let scratch = with_compiler("cc", "[ \"$2\" = --target ] && [ -n \"$3\" ] || exit 0");
    scratch.sh("shaderbug reduce -- ./cc a.hlsl --target qzconsole").exits(0);
    assert!(scratch.read("shaderbug-out/private/audit.txt").contains("--target qzconsole"));
    let script = scratch.read("shaderbug-out/share/repro.sh");
    assert!(script.ends_with("\"${COMPILER:-compiler}\" repro.hlsl --target n0\n"), "{script}");
    scratch.sh("cd shaderbug-out/share && COMPILER=../../cc ./repro.sh").exits(134);
}

#[test]
fn what_is_allowed_stays_and_is_listed() {
    let scratch = with_compiler("qzcc", "[ \"$2\" = -qzfast ] || exit 0");
    let command = "-- ./qzcc a.hlsl -qzfast";
    scratch.sh(format!("shaderbug reduce {command}")).exits(2).says("`-qzfast`");
    scratch.sh(format!("shaderbug reduce --allow -qzfast --allow qzcc {command}")).exits(0);
    assert!(scratch.read("shaderbug-out/share/report.md").contains("qzcc repro.hlsl -qzfast"));
    assert!(scratch.read("shaderbug-out/private/audit.txt").contains("remains: `qzcc`"));
}

#[test]
fn the_reference_and_the_patterns_are_audited() {
    let scratch = with_compiler("cc", "[ \"$2\" != -O0 ] || exit 0");
    let reference = "QZKEY=qzvalue ./cc a.hlsl -O0 -DQZPROJECT=1 --sysroot qz/sdk";
    let flags = format!("--expect 'Assertion|qzpattern' --reference '{reference}'");
    scratch.sh(format!("shaderbug reduce {flags} -- ./cc a.hlsl")).exits(0);
    let shared = scratch.read_all("shaderbug-out/share");
    assert_lacks(&shared, "qz");
    assert!(shared.contains("repro.hlsl -O0"), "{shared}");
}

#[test]
fn a_deny_file_is_read_or_refused() {
    let scratch = with_compiler("cc", "");
    let utf16: Vec<u8> = "Ölfeld\r\nSIN\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (bytes, said) in [
        ([&[0xff, 0xfe], &utf16[..]].concat(), "`SIN`"),
        (utf16, "byte order mark"),
        (b"\xd6lfeld".to_vec(), "neither UTF-8"),
    ] {
        scratch.write("deny.txt", bytes);
        scratch.sh("shaderbug anonymise --deny-file deny.txt a.hlsl").exits(2).says(said);
    }
}

#[test]
fn unreduced_code_is_announced_first() {
    let scratch = with_compiler("cc", "");
    let warning = "Much of the original code remains";
    let ran = scratch.sh("shaderbug reduce --time-limit 0.001 -o cut -- ./cc a.hlsl").exits(0);
    let report = scratch.read("cut/share/report.md");
    for text in [&ran.stdout, &report] {
        assert!(text.lines().next().unwrap().contains(warning), "{text}");
    }
    let ran = scratch.sh("shaderbug reduce -o whole -- ./cc a.hlsl").exits(0);
    assert!(!(ran.stdout + &scratch.read("whole/share/report.md")).contains(warning));
}

#[test]
fn the_triage_page_offers_no_unreduced_code() {
    let scratch = with_compiler("cc", "");
    scratch.sh("shaderbug triage --time-limit 0.001 a.hlsl -- ./cc {}").exits(1).says("Much of");
    for page in ["index.html", "summary.md"] {
        let text = scratch.read(format!("shaderbug-out/{page}"));
        assert!(text.contains("Much of the original code remains"), "{text}");
        assert!(!text.contains("Copy bug report</button>") && !text.contains("return</span>"));
        assert!(!text.contains("## Reproducer"), "{text}");
    }
}

#[test]
fn the_report_keeps_a_validators_reason() {
    let verdict = "printf 'Invalid record\\nValidation failed.\\n'; exit 1";
    let scratch = with_compiler("dxc", &format!("grep -q sin \"$1\" && {{ {verdict}; }}"));
    scratch.sh("shaderbug anonymise -- ./dxc a.hlsl").exits(0);
    let report = scratch.read("shaderbug-out/share/report.md");
    assert!(report.contains("Invalid record\nValidation failed.\n"), "{report}");
}
