use shaderbug_reducers::language::{Hints, Language};
use shaderbug_reducers::search::Options;
use shaderbug_reducers::spirv::{Spirv, assemble, disassemble};

use crate::{check, reduce};

pub const TIDES: &str = include_str!("../../../corpus/ir/tides.spvasm");

/// Instructions are parted by `;` here. `BEGIN` and `END` stand for the frame of an entry point.
fn lines(text: &str) -> String {
    let begin = "%v = OpTypeVoid; %t = OpTypeFunction %v; %m = OpFunction %v None %t; %e = OpLabel";
    let ints = "%i = OpTypeInt 32 0; %p = OpTypePointer Private %i; %g = OpVariable %p Private";
    let text = text
        .replace("BEGIN", begin)
        .replace("END", "OpReturn; OpFunctionEnd")
        .replace("GLOBAL", ints);
    format!("OpEntryPoint GLCompute %m \"m\"; {text}\n").replace("; ", "\n")
}

#[test]
fn a_binary_comes_back_from_its_text() {
    let binary = assemble(TIDES).unwrap();
    let text = disassemble(&binary).unwrap();
    assert!(
        text.contains("OpConstant") && text.contains("1.375") && text.contains(" sin "),
        "{text}"
    );
    assert_eq!(assemble(&text).unwrap(), binary);
    assert!(disassemble(&binary[..binary.len() - 30]).is_err());
}

#[test]
fn every_pass() {
    let load = "GLOBAL; BEGIN; %a = OpLoad %i %g; OpStore %g %a; END";
    let sum = "GLOBAL; BEGIN; %a = OpLoad %i %g; %b = OpIAdd %i %a %a; OpStore %g %b; END";
    let call = "BEGIN; %r = OpFunctionCall %v %f; END; %f = OpFunction %v None %t; %l = OpLabel; OpNop; END";
    let jump = "BEGIN; OpBranch %b; %b = OpLabel; OpNop; END";
    let examples = [
        ("strip", "OpName %m \"a\"; BEGIN; END", "BEGIN; END"),
        ("unused", "GLOBAL; BEGIN; END", "BEGIN; END"),
        ("callers", "BEGIN; END; %a = OpFunction %v None %t; %la = OpLabel; END; %b = OpFunction %v None %t; %lb = OpLabel; %rb = OpFunctionCall %v %a; END; %c = OpFunction %v None %t; %lc = OpLabel; %rc = OpFunctionCall %v %b; END", "BEGIN; END; %a = OpFunction %v None %t; %la = OpLabel; END"),
        ("global", load, "BEGIN; END"),
        ("annotation", "OpExecutionMode %m LocalSize 1 1 1; BEGIN; END", "BEGIN; END"),
        ("body", load, "BEGIN; END"),
        ("branch", "%o = OpTypeBool; %c = OpConstantTrue %o; BEGIN; OpSelectionMerge %b None; OpBranchConditional %c %a %b; %a = OpLabel; OpBranch %b; %b = OpLabel; END", "BEGIN; OpBranch %b; %b = OpLabel; END"),
        ("return", jump, "BEGIN; END"),
        ("halve", "BEGIN; OpNop; OpNop; OpNop; OpNop; OpNop; OpNop; OpNop; OpNop; END", "BEGIN; OpNop; OpNop; OpNop; OpNop; END"),
        ("effect", load, "BEGIN; END"),
        ("effect-alone", load, "GLOBAL; BEGIN; %a = OpLoad %i %g; END"),
        ("zero", "GLOBAL; %z = OpConstantNull %i; BEGIN; %a = OpLoad %i %g; OpStore %g %a; END", "GLOBAL; %z = OpConstantNull %i; BEGIN; OpStore %g %z; END"),
        ("operand", sum, load),
        ("forward", "GLOBAL; %z = OpConstantNull %i; BEGIN; OpStore %g %z; %a = OpLoad %i %g; %b = OpIAdd %i %a %a; END", "%i = OpTypeInt 32 0; %z = OpConstantNull %i; BEGIN; %b = OpIAdd %i %z %z; END"),
        ("merge", "GLOBAL; %h = OpVariable %p Private; BEGIN; OpCopyMemory %g %h; END", "GLOBAL; BEGIN; OpCopyMemory %g %g; END"),
        ("share-store", "GLOBAL; %z = OpConstantNull %i; BEGIN; OpStore %g %z; %a = OpLoad %i %g; OpStore %g %a; END", "GLOBAL; BEGIN; %a = OpLoad %i %g; OpStore %g %a; OpStore %g %a; END"),
        ("optional", "GLOBAL; BEGIN; %a = OpLoad %i %g; OpStore %g %a Aligned 4; END", load),
        ("hint", "BEGIN; OpLoopMerge %a %e Unroll|DependencyLength 2; OpBranch %a; %a = OpLabel; END", "BEGIN; OpLoopMerge %a %e None; OpBranch %a; %a = OpLabel; END"),
        ("hint", "BEGIN; OpSelectionMerge %a DontFlatten; OpBranch %a; %a = OpLabel; END", "BEGIN; OpSelectionMerge %a None; OpBranch %a; %a = OpLabel; END"),
        ("join-blocks", jump, "BEGIN; OpNop; END"),
        ("inline-call", call, "BEGIN; OpNop; END"),
        ("parameter", "%i = OpTypeInt 32 0; %z = OpConstantNull %i; %u = OpTypeFunction %i %i; BEGIN; %r = OpFunctionCall %i %f %z; END; %f = OpFunction %i None %u; %x = OpFunctionParameter %i; %l = OpLabel; OpUnreachable; OpFunctionEnd", "%i = OpTypeInt 32 0; %v = OpTypeVoid; %t = OpTypeFunction %v; NEW = OpTypeFunction %i; %m = OpFunction %v None %t; %e = OpLabel; %r = OpFunctionCall %i %f; END; %f = OpFunction %i None NEW; %l = OpLabel; OpUnreachable; OpFunctionEnd"),
        ("result", "%i = OpTypeInt 32 0; %z = OpConstantNull %i; %u = OpTypeFunction %i; BEGIN; %r = OpFunctionCall %v %f; END; %f = OpFunction %i None %u; %l = OpLabel; OpReturnValue %z; OpFunctionEnd", "BEGIN; NEW = OpFunctionCall %v %f; END; %f = OpFunction %v None %t; %l = OpLabel; END"),
        ("member", "%i = OpTypeInt 32 0; %s = OpTypeStruct %i %i; BEGIN; %a = OpUndef %s; %b = OpCompositeExtract %i %a 1; END", "%i = OpTypeInt 32 0; %s = OpTypeStruct %i; BEGIN; %a = OpUndef %s; %b = OpCompositeExtract %i %a 0; END"),
        ("narrow", "%i = OpTypeInt 32 0; %z = OpConstantNull %i; %s = OpTypeStruct %i; %q = OpTypePointer Private %s; %h = OpVariable %q Private; %p = OpTypePointer Private %i; BEGIN; %g = OpAccessChain %p %h %z; OpStore %g %z; END", "%i = OpTypeInt 32 0; %z = OpConstantNull %i; %p = OpTypePointer Private %i; %g = OpVariable %p Private; BEGIN; OpStore %g %z; END"),
        ("simplify-type", "%i = OpTypeInt 32 0; %s = OpTypeVector %i 4; BEGIN; %a = OpUndef %s; END", "%i = OpTypeInt 32 0; BEGIN; %a = OpUndef %i; END"),
    ]
    .map(|(pass, before, after)| (pass, lines(before), lines(after)));
    let language = Spirv::new(Hints::default());
    check(
        &language,
        &examples.each_ref().map(|(pass, before, after)| (*pass, &**before, &**after)),
    );
}

#[test]
fn a_module_with_an_undefined_id_is_reduced_too() {
    let (language, broken) =
        (Spirv::new(Hints::default()), TIDES.replace("%wave %spring", "%wave %nowhere"));
    assert!(language.read(TIDES).is_well_formed() && !language.read(&broken).is_well_formed());
    let reduced = reduce(&language, &broken, Options::default(), |text| text.contains("%nowhere"));
    assert!(
        reduced.contains("%nowhere")
            && !reduced.contains("OpPhi")
            && language.size(&reduced).tokens < 60,
        "{reduced}"
    );
}

#[test]
fn a_result_keeps_only_the_hints_that_the_failure_needs() {
    let text = lines("BEGIN; END").replace("None", "Inline|Pure");
    let reduced = |needed: &str| {
        reduce(&Spirv::new(Hints::default()), &text, Options::default(), |text| {
            text.contains(needed)
        })
    };
    assert!(reduced("OpFunction ").contains(" None "));
    assert!(reduced("Pure").contains(" Pure "));
}
