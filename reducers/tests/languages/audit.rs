//! The real renamer, whole and broken on purpose, against the audit.

use shaderbug_reducers::anonymise::{Namer, Secret, Secrets, hide};
use shaderbug_reducers::audit::{Audit, Survivor};
use shaderbug_reducers::edit::Document;
use shaderbug_reducers::hlsl::Hlsl;
use shaderbug_reducers::language::{FullLanguage, Hints};
use shaderbug_reducers::llvm::Llvm;
use shaderbug_reducers::spirv::Spirv;

/// The text once the renamer has hidden `secrets`, and the private words that the audit finds in it.
fn audited(
    language: &dyn FullLanguage,
    text: &str,
    secrets: Vec<Secret>,
) -> (String, Vec<Survivor>) {
    let (mut namer, mut audit) = (Namer::default(), Audit::default());
    namer.avoid(text);
    audit.learn_code(language, text);
    let hidden = hide(secrets, &mut namer, &mut |_| Ok::<_, ()>(true)).unwrap();
    let result = Document::new(text.to_owned()).apply(&hidden.accepted.patches).text().to_owned();
    let private = audit.code(language, &result).into_iter().filter(Survivor::is_private).collect();
    (result, private)
}

#[test]
fn a_renamer_that_forgets_any_one_name_is_caught() {
    let cases: [(&dyn FullLanguage, &str); 3] = [
        (&Hlsl::new(Hints::default()), crate::hlsl::TERRAIN),
        (&Llvm::new(Hints::default()), crate::llvm::FOG),
        (&Spirv::new(Hints::default()), crate::spirv::TIDES),
    ];
    for (language, text) in cases {
        let text = &crate::formatted(language, text);
        let secrets = language.secrets(text);
        assert_eq!(audited(language, text, secrets.clone()).1, []);
        let mut caught = 0;
        for (forgotten, secret) in secrets.iter().enumerate() {
            let Secret::Name { name, .. } = secret else { continue };
            let mut rest = secrets.clone();
            rest.remove(forgotten);
            let (result, private) = audited(language, text, rest);
            // A name inside a remark goes with it, and a public word tells nothing.
            if result.contains(name) && !language.is_public(name) {
                assert!(private.iter().any(|it| it.word.contains(name)), "{name} in:\n{result}");
                caught += 1;
            }
        }
        assert!(caught > 10, "{caught}");
    }
}

/// A word on no list, in one of the ways that people spell names.
fn canary(random: &mut fastrand::Rng) -> String {
    let word: String = "qz".chars().chain((0..5).map(|_| random.lowercase())).collect();
    match random.usize(..4) {
        0 => word.to_uppercase(),
        1 => format!("Q{}", &word[1..]),
        2 => format!("{word}{}", random.u8(..)),
        _ => word,
    }
}

/// The text with a canary in place of each word in turn, and joined to either end of it.
fn with_canaries(text: &str, seed: u64) -> Vec<String> {
    let mut random = fastrand::Rng::with_seed(seed);
    let words = text.split(|it: char| !it.is_alphanumeric()).filter(|word| !word.is_empty());
    let mut planted = Vec::new();
    for word in words {
        let start = word.as_ptr().addr() - text.as_ptr().addr();
        let (before, after) = (&text[..start], &text[start + word.len()..]);
        let (canary, joint) = (canary(&mut random), ["", "_", ".", "-", " "][random.usize(..5)]);
        planted.push(format!("{before}{canary}{after}"));
        planted.push(format!("{before}{word}{joint}{canary}{after}"));
        planted.push(format!("{before}{canary}{joint}{word}{after}"));
    }
    planted
}

const EVERY_KIND_OF_LLVM_STRING: &str = r#"source_filename = "a.hlsl"
target datalayout = "e-m:e-p:32:32-i64:64-n8:16:32:64-ni:7"
target triple = "spirv1.6-unknown-vulkan1.3-compute"
module asm "nop"
$group = comdat any
%struct.Leaf = type { float }
%opencl.image2d_ro_t = type opaque
@text = addrspace(1) constant [3 x i8] c"ab\00", section "data", comdat($group), !spirv.Decorations !1
@__spirv_BuiltInGlobalInvocationId = external global <3 x i32>
declare ptr @llvm.spv.resource.getpointer.p11.tspirv.VulkanBuffer_a0s_struct.Leafs_12_1t(target("spirv.VulkanBuffer", [0 x %struct.Leaf], 12, 1), i32)
define amdgpu_cs void @main(ptr %at) #0 gc "shadow-stack" {
entry:
  %old = atomicrmw add ptr %at, i32 1 syncscope("workgroup") monotonic, !tbaa !2
  %sine = call float @llvm.sin.f32(float 0x3FF0000000000000) [ "convergencectrl"(token none) ]
  call void asm "s_nop 0", "~{memory}"()
  br label %entry, !llvm.loop !0
}
attributes #0 = { nounwind memory(none) "hlsl.shader"="compute" "hlsl.numthreads"="8,8,1" "target-features"="+dpp,-xnack" }
!llvm.ident = !{!0}
!0 = !{!"llvm.loop.unroll.disable"}
!1 = !{!"omnipotent char"}
!2 = !{!"int", !1, i64 0}
"#;

const EVERY_KIND_OF_DXIL_NAME: &str = r#"target triple = "dxil-ms-dx"
%dx.types.ResRet.f32 = type { float }
%dx.alignment.legacy.struct.Leaf = type { float }
%"class.RWStructuredBuffer<vector<float, 2> >" = type { float }
%dx.types.LinAlgMatrixC8M4N4U0S0 = type { i8* }
@"\01?leaves@@3V?$Buffer@M@@A" = external global i32
declare void @dx.op.createHandleForLib.dx.alignment.legacy.struct.Leaf(i32)
declare void @"dx.hl.subscript.[].rn.%\22class.RWStructuredBuffer<vector<float, 2> >\22* (i32)"(i32)
!dx.entryPoints = !{!0}
!0 = !{i32 0, !"SV_Position", !"cs", !"$Globals"}
"#;

const EVERY_KIND_OF_SPIRV_STRING: &str = r#"; SPIR-V
; Version: 1.3
OpCapability Shader
OpExtension "SPV_KHR_ray_query"
%1 = OpExtInstImport "GLSL.std.450"
%2 = OpExtInstImport "NonSemantic.DebugPrintf"
OpEntryPoint GLCompute %main "main"
%3 = OpString "a.hlsl"
OpSourceExtension "GL_EXT_ray_query"
OpName %leaf "leaf"
OpModuleProcessed "client vulkan100"
OpDecorateString %leaf UserSemantic "TEXCOORD0"
OpDecorate %leaf LinkageAttributes "__spirv_BuiltInGlobalInvocationId" Import
%4 = OpExtInst %5 %1 Sin %leaf
"#;

#[test]
fn a_canary_at_any_word_of_ir_is_hidden_or_caught() {
    let (llvm, spirv) = (Llvm::new(Hints::default()), Spirv::new(Hints::default()));
    let cases: [(&dyn FullLanguage, &str); 3] = [
        (&llvm, EVERY_KIND_OF_LLVM_STRING),
        (&llvm, EVERY_KIND_OF_DXIL_NAME),
        (&spirv, EVERY_KIND_OF_SPIRV_STRING),
    ];
    let has_canary = |text: &str| text.to_lowercase().contains("qz");
    for (language, text) in cases {
        assert_eq!(audited(language, text, language.secrets(text)).1, []);
        for planted in with_canaries(text, 12) {
            // With no renaming at all, and with the real one.
            for secrets in [Vec::new(), language.secrets(&planted)] {
                let (result, private) = audited(language, &planted, secrets);
                let is_caught = private.iter().any(|survivor| has_canary(&survivor.word));
                assert!(is_caught || !has_canary(&result), "{result}");
            }
        }
    }
}

#[test]
fn dxil_keeps_the_names_that_dxc_reads() {
    let (llvm, text) = (Llvm::new(Hints::default()), EVERY_KIND_OF_DXIL_NAME);
    let expected = text.replace("Leaf", "S0").replace(r"\01?leaves@@3V?$Buffer@M@@A", "g0");
    assert_eq!(audited(&llvm, text, llvm.secrets(text)).0, expected);
}

#[test]
fn renamed_ir_still_refers_to_the_same_things() {
    let llvm = Llvm::new(Hints::default());
    let text = "@jump = global ptr blockaddress(@walk, %far)\n\
        define i8 @walk(i8 %step) {\nfar:\n  add i8 %step, 1\n  \
        call void asm \"\", \"v,~{memory}\"(i8 %0)\n  ret i8 %0\n}\n";
    let text = &crate::formatted(&llvm, text);
    let (result, private) = audited(&llvm, text, llvm.secrets(text));
    assert_eq!(private, []);
    for part in ["(@f0, %v0)", "\nv0:", "%v2 = add", "\"v,~{memory}\"(i8 %v2)"] {
        assert!(result.contains(part), "no {part} in {result}");
    }
}

#[test]
fn a_string_in_raw_words_is_caught() {
    let spirv = Spirv::new(Hints::default());
    let (_, private) = audited(&spirv, "!0x00031234 !7 !0x6163726f", Vec::new());
    assert_eq!(private.iter().map(|it| &*it.word).collect::<Vec<_>>(), ["!0x6163726f"]);
}
