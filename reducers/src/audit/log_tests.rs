//! The audit of logs, frames and version lines. The logs are made up, in the forms of real ones.

use super::words::words;
use super::*;
use crate::hlsl::Hlsl;
use crate::language::Hints;

const LINES: [&str; 16] = [
    "llc: Casting.h:573: decltype(auto) llvm::cast(From *) [To = llvm::CallInst, From = llvm::Value]: Assertion `isa<To>(Val) && \"cast<Ty>() argument of incompatible type!\"' failed.",
    "dxc: CGHLSLMS.cpp:1234: void f0(): Assertion `src0' failed.",
    "Assertion failed: isa<BinaryOperator>(I) && \"Unknown instruction!\", file DXILBitcodeWriter.cpp, line 2245",
    "LLVM ERROR: cannot select: %12:fid(s32) = G_FPOWI %9:fid, %11:iid(s32) (in function: f0)",
    "fatal error: error in backend: Broken function found, compilation aborted!",
    "3.\tRunning pass 'SPIRV legalize pointer cast pass' on function '@_Z2f0Dv3_j'",
    "4.\tRunning pass \"sroa<modify-cfg>\" on function \"main\"",
    "UNREACHABLE executed at SPIRVUtils.cpp:1210!",
    "error: cast<X>() argument of incompatible type!",
    "Internal compiler error: access violation. Attempted to read from address 0x0000000000000028",
    "error: line 207: OpLoad Result Type <id> '12[%v4float]' does not match Pointer <id> '5[%buf0]'s type.",
    "  %5 = OpAccessChain %_ptr_Uniform_v4float %buf0 %int_0",
    "  %call7.i = call float @llvm.sin.f32(float 1.000000e+00)",
    "repro.hlsl:3:14: error: use of undeclared identifier 'v0'",
    "(SIGSEGV at libglslang.so.16.6.0+0x244b4c)",
    "(exit status 0xc0000005)",
];

const FRAMES: [&str; 6] = [
    "glslang::HlslParseContext::remapEntryPointIO",
    "llvm::SROAPass::run (SROA.cpp:5721)",
    "OpLowerer::lowerIntrinsics (DXILOpLowering.cpp:994)",
    "clang::spirv::SpirvEmitter::doExpr::$_0::operator",
    "libLLVM.so.22.1+0x4a1b2c3",
    "dxcompiler.dll (no symbols)",
];

/// Numbers, hashes, and secrets whose every word some public compiler has.
const SECRETS: [&str; 17] = [
    "T48213",
    "v20270315",
    "test48213",
    "Dragon launch in March 2027",
    "silent walk blend",
    "Mark Smith",
    "SilentWalkBlend",
    "ShadowLightBlendPass",
    "shadow_light_blend",
    "DRAGON_TILE_COUNT",
    "4821377",
    "7a3c91e5",
    "0x7a3c91e5",
    "7a3c91e5-d2b4-4f68-9c11-0a1b2c3d4e5f",
    "9f3cba7bed00c1d2e3f4a5b6c7d8e9f001122334",
    "10.1.2.3",
    "3c:52:82:10:44:07",
];

fn masked(text: &str, survivors: Vec<Survivor>) -> String {
    let is_masked = |at: &usize| survivors.iter().any(|it| it.span.contains(at));
    text.char_indices().map(|(at, it)| if is_masked(&at) { '#' } else { it }).collect()
}

/// The text with `secret` in place of each word in turn, and before each, with the secret's place.
fn planted(text: &str, secret: &str) -> Vec<(String, Span)> {
    let with = |(at, word): (usize, &str)| {
        let (before, span) = (&text[..at], at..at + secret.len());
        [
            format!("{before}{secret}{}", &text[at + word.len()..]),
            format!("{before}{secret} {}", &text[at..]),
        ]
        .map(|text| (text, span.clone()))
    };
    let last = (format!("{text} {secret}"), text.len() + 1..text.len() + 1 + secret.len());
    words(text).flat_map(with).chain([last]).collect()
}

#[test]
fn what_public_compilers_print_is_kept_whole() {
    let audit = Audit::default();
    let lines = LINES.map(|line| masked(line, audit.log(line, Excerpt::Lines)));
    assert_eq!(lines, LINES);
    assert_eq!(FRAMES.map(|frame| masked(frame, audit.frame(frame))), FRAMES);
}

#[test]
fn a_secret_is_masked_wherever_it_stands() {
    let (audit, mut leaks) = (Audit::default(), Vec::new());
    for (at, original) in LINES.iter().chain(&FRAMES).enumerate() {
        for (text, span) in SECRETS.iter().flat_map(|secret| planted(original, secret)) {
            let survivors = if at < LINES.len() {
                audit.log(&text, Excerpt::Lines)
            } else {
                audit.frame(&text)
            };
            let clean = masked(&text, survivors);
            // A word such as `in` may belong to the message around the secret too.
            if words(&clean[span]).any(|(_, word)| word != "in") {
                leaks.push(clean);
            }
        }
    }
    assert!(leaks.is_empty(), "{}", leaks.join("\n"));
}

#[test]
fn a_line_or_an_id_is_no_greater_than_the_result_accounts_for() {
    let (small, mut large) = (Audit::default(), Audit::default());
    large.learn_result(&Hlsl::new(Hints::default()), &"\n".repeat(5000));
    for line in [
        "repro.hlsl:4821:14: error: use of undeclared identifier 'v0'",
        "repro.hlsl:3:4821: error: use of undeclared identifier 'v0'",
        "error: line 4821: OpLoad Result Type <id> '4821[%v4float]'",
        "  %call4821 = call float @llvm.sin.f32(float %4821), !dbg !4821",
        "LLVM ERROR: cannot select: %4821:fid(s32)",
        "error: use of undeclared identifier '_Z2f0ILi4821EEvv'",
    ] {
        assert_eq!(masked(line, large.log(line, Excerpt::Lines)), line);
        let clean = masked(line, small.log(line, Excerpt::Lines));
        assert!(!clean.contains("4821"), "{clean}");
    }
}

#[test]
fn a_scope_in_capitals_is_no_code_of_mangling() {
    let line = |scope| format!(r"error: use of undeclared identifier '\01?f0@{scope}@@YAXM@Z'");
    let audit = Audit::default();
    assert_eq!(audit.log(&line("S0"), Excerpt::Lines), []);
    assert_ne!(audit.log(&line("DRAGON_LAUNCH"), Excerpt::Lines), []);
}

#[test]
fn a_line_that_fits_no_message_goes_whole() {
    for line in [
        "not supported until the next release",
        "built by Mark on thunder-04",
        "from Dragon/Shaders/Light",
        "change 48213",
        "48213",
        "private release 12",
        "Shadow",
    ] {
        let clean = masked(line, Audit::default().log(line, Excerpt::Lines));
        let left: Vec<&str> = words(&clean).map(|(_, word)| word).collect();
        assert!(left.is_empty() || left == ["not", "supported"], "{clean}");
    }
}

#[test]
fn a_frame_must_be_a_symbol_that_a_public_compiler_has() {
    for frame in ["llvm::Shadow::run", "llvm::SROAPass::launch", "Light::Blend", "orca+0x1234"] {
        let clean = masked(frame, Audit::default().frame(frame));
        assert_eq!(words(&clean).count(), 0, "{clean}");
    }
}

#[test]
fn a_name_of_the_original_is_masked_in_a_slot_but_not_in_a_message() {
    let mut audit = Audit::default();
    audit.learn_code(&Hlsl::new(Hints::default()), "float undeclared, Shadow, BasicBlock;");
    for name in ["Shadow", "BasicBlock", "_Z6Shadowf"] {
        let line = format!("error: use of undeclared identifier '{name}'");
        let found: Vec<_> =
            audit.log(&line, Excerpt::Lines).into_iter().map(|it| it.word).collect();
        assert_eq!(found, [name]);
    }
}

#[test]
fn a_version_line_gives_a_release_or_nothing() {
    for (line, release) in [
        (
            "clang version 22.0.0git (https://github.com/llvm/llvm-project.git 9f3cba7bed)",
            "clang version 22.0.0git",
        ),
        ("Ubuntu clang version 18.1.3 (1ubuntu1)", "Ubuntu clang version 18.1.3"),
        ("Glslang Version: 11:16.6.0", "Glslang Version: 16.6.0"),
        ("SPIRV-Tools v2025.3 v2025.3-0-g33e02568", "SPIRV-Tools v2025.3"),
        ("2026.14.1", "2026.14.1"),
        ("libdxcompiler.so: 1.9(dev;4950-9f3cba7b)", "libdxcompiler.so: 1.9"),
        ("dxcompiler.dll: 1.8(4662-416fab6b)(1.8.2407.7)", "dxcompiler.dll: 1.8.2407.7"),
        (
            "dxcompiler.dll: 1.8 - 1.8.2407.7 (416fab6b5); dxil.dll: 1.8(101.8.2407.12)",
            "dxcompiler.dll: 1.8.2407.7; dxil.dll: 1.8",
        ),
    ] {
        assert_eq!(Version::read(line, true).release.as_deref(), Some(release));
        for secret in SECRETS {
            for (text, _) in planted(line, secret) {
                let shown = Version::read(&text, true).release.unwrap_or_default();
                assert!(!shown.contains(secret), "{text} gives {shown}");
            }
        }
    }
    for line in [
        "libdxcompiler.so: 1.9 (dragon-launch, 9f3cba7bed)",
        "clang version 22.0.0 (https://github.com/orca/llvm-project 9f3cba7bed)",
        "dxcompiler.dll: 1.8 (CL 48213)",
        "Orca clang version 22.0.0",
    ] {
        assert_eq!(Version::read(line, true).release, None, "{line}");
    }
    assert_eq!(Version::read("9.5.1", false).release, None);
}

#[test]
fn a_device_is_public_only_in_its_makers_words() {
    for name in ["llvmpipe (LLVM 21.1.8, 256 bits)", "AMD Radeon RX 7900 XTX (RADV NAVI31)"] {
        assert!(is_public_device(name), "{name}");
    }
    for name in ["Dragon Test Kit", "AMD Radeon (7a3c91e5)", "NVIDIA Graphics Device 48213"] {
        assert!(!is_public_device(name), "{name}");
    }
}
