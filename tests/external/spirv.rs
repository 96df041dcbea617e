use crate::common::{Scratch, assert_lacks, with_corpus};

#[test]
fn a_phi_buried_in_a_long_kernel_is_dug_out_and_stays_valid() {
    let scratch = with_corpus(Scratch::with_compilers());
    let step = |n: usize| {
        let (operation, next) = (["OpFMul", "OpFAdd", "OpFSub"][n % 3], n + 1);
        format!(
            "%old{n} = OpLoad %float %place Aligned 4\n%pull{n} = OpFunctionCall %float %lunarPull %old{n} %tide{n}\n\
             %tide{next} = {operation} %float %pull{n} %spring\nOpStore %place %tide{next} Aligned 4\n\
             OpBranch %hour{n}\n%hour{n} = OpLabel\n"
        )
    };
    let steps: String = (0..90).map(step).collect();
    let kernel = scratch.read("corpus/ir/tides.spvasm").replace("%after", "%tide0");
    let kernel = kernel.replace("OpStore %place %tide0 Aligned 4\n", &steps);
    assert!(kernel.lines().count() > 550);
    scratch.write("long.spvasm", kernel);
    scratch
        .sh("spirv-as --target-env spv1.0 long.spvasm -o long.spv && spirv-val long.spv")
        .exits(0);
    scratch.sh("shaderbug reduce -- llvm-spirv -r long.spv").exits(0);
    let text = scratch
        .sh("cd shaderbug-out/share && spirv-val repro.spv && spirv-dis --no-header repro.spv")
        .exits(0)
        .stdout;
    assert!(text.lines().count() <= 20, "{text}");
    assert_lacks(&text, "tide lunar harbour");
    scratch.sh("cd shaderbug-out/share && sh repro.sh").says("Unexpected pattern!");
}

#[test]
fn assembly_is_reduced_through_a_pipeline() {
    let scratch = with_corpus(Scratch::with_compilers());
    let pipeline =
        "spirv-as --target-env spv1.0 corpus/ir/tides.spvasm -o a.spv && llvm-spirv -r a.spv";
    scratch.shaderbug(&["reduce", "--", pipeline]).exits(0);
    assert_lacks(&scratch.read_all("shaderbug-out/share"), "tide lunar OpStore");
    scratch.sh("cd shaderbug-out/share && sh repro.sh").says("Unexpected pattern!");
}

#[test]
fn spirv_cross_and_spirv_opt_are_understood() {
    let scratch = with_corpus(Scratch::with_compilers());
    scratch.sh("glslang -V corpus/glsl/ripple.comp -o ripple.spv").exits(0);
    for (goal, command) in [
        ("'tanh\\('", "spirv-cross --hlsl --shader-model 50 ripple.spv"),
        ("Tanh", "spirv-opt -O ripple.spv -o a.spv"),
    ] {
        scratch.sh(format!("shaderbug reduce --output-has {goal} -- {command}")).exits(0);
        scratch.sh("cd shaderbug-out/share && spirv-val repro.spv && sh repro.sh").exits(0);
        assert!(scratch.json("shaderbug-out/result.json")["tokens_after"].as_u64() <= Some(107));
    }
}
