use crate::common::{Scratch, assert_lacks, with_corpus};

const HISTOGRAM: &str = "corpus/hlsl/histogram.hlsl -T cs_6_0 -E CountPixels";

#[test]
fn an_invalid_binary_is_reduced() {
    let scratch = with_corpus(Scratch::new());
    scratch.sh(format!("shaderbug compile {HISTOGRAM} -fcgl -Vd -Fo big.spv")).exits(0);
    scratch.sh("shaderbug reduce -- shaderbug compile big.spv -fcgl").exits(0);
    let result = scratch.json("shaderbug-out/result.json");
    assert!(
        result["tokens_after"].as_u64().unwrap() * 10 < result["tokens_before"].as_u64().unwrap()
    );
    assert_lacks(&scratch.read_all("shaderbug-out/share"), "CountPixels brightness exposure");
    scratch.sh("cd shaderbug-out/share && sh repro.sh").exits(1).says("AtomicIAdd");
}

#[test]
fn the_embedded_compiler_is_followed_to_spirv() {
    let scratch = with_corpus(Scratch::new());
    scratch.sh(format!("shaderbug reduce --to-ir {HISTOGRAM}")).exits(0);
    let test = scratch.read("shaderbug-out/share/repro.spvasm");
    assert!(test.starts_with("; RUN: ") && test.contains("OpAtomicIAdd"), "{test}");
    let result = scratch.json("shaderbug-out/result.json");
    assert_eq!(result["ir"]["signature"]["message"], result["signature"]["message"]);
}

#[test]
fn a_failure_in_the_front_end_keeps_its_shader() {
    let scratch = with_corpus(Scratch::new());
    scratch
        .sh("shaderbug reduce --to-ir corpus/hlsl/palette.hlsl -T cs_6_0 -E PackRamps")
        .exits(0)
        .says("stops before it writes any IR");
    assert!(scratch.path("shaderbug-out/share/repro.hlsl").exists());
}

#[test]
fn assembly_is_anonymised_whole() {
    let scratch = with_corpus(Scratch::new());
    let text = scratch
        .read("corpus/ir/tides.spvasm")
        .replace("OpenCL_C 120", "OpenCL_C 120 %file \"moonSource\"");
    scratch.write("a.spvasm", text);
    scratch.sh("shaderbug anonymise a.spvasm").exits(0);
    let text = scratch.read("shaderbug-out/share/repro.spvasm");
    assert_lacks(&text, "tide harbour lunar seaLevels moon berth 1.375");
    assert!(text.contains("\"OpenCL.std\""), "{text}");
}

#[test]
fn a_module_that_is_newer_than_the_validator_is_not_called_invalid() {
    let scratch = Scratch::new();
    scratch.write("a.hlsl", crate::common::COMPILES);
    scratch.sh("shaderbug compile a.hlsl -T cs_6_0 -Fo a.spv").exits(0);
    let module = std::fs::read(scratch.path("a.spv")).unwrap();
    // The first instruction's operand is a capability. Khronos has not given out 60,000.
    for (capability, verdict) in [(60_000, "rejected"), (u32::MAX, "failed")] {
        scratch.write("b.spv", [&module[..24], &capability.to_le_bytes(), &module[28..]].concat());
        let ran = scratch.sh("shaderbug check --json -- shaderbug compile b.spv");
        assert_eq!(ran.json()["verdict"], verdict, "{ran:?}");
    }
}
