//! `--execute` and `run`, with real compilers on lavapipe and SwiftShader.

mod blame;
mod conformance;
mod dxil;
mod hazards;
mod jobs;
mod offload;
mod random;
mod reach;
mod reduce;
mod run;

use crate::common::{Ran, Scratch, installed};

/// glslang takes this for a signed number, so its result is -1 where the top bit is set.
const WRONG_SIGN: &str = "results[0] = sign(results[1]);";

fn glslang(file: &str) -> String {
    format!("glslang -D -V -S comp -e main --target-env vulkan1.1 {file} -o glslang.spv")
}

fn slangc(file: &str) -> String {
    let shifts = "-fvk-b-shift 0 all -fvk-t-shift 0 all -fvk-u-shift 0 all -fvk-s-shift 0 all";
    format!("slangc {file} -target spirv -O0 -stage compute -entry main {shifts} -o slangc.spv")
}

/// With `results` at u0, and `thread` as the thread's number.
fn shader(globals: &str, threads: u32, body: &str) -> String {
    format!(
        "RWStructuredBuffer<uint> results : register(u0);\n{globals}\n[numthreads({threads}, 1, 1)]\n\
         void main(uint thread : SV_GroupIndex) {{\n{body}\n}}\n"
    )
}

/// A job on `a.hlsl`, with glslang tested against slangc.
fn against_slangc(scratch: &Scratch, job: &str) -> Ran {
    scratch.sh(format!(
        "shaderbug {job} --execute --reference '{}' -- {}",
        slangc("a.hlsl"),
        glslang("a.hlsl")
    ))
}

/// A job on `a.hlsl`, in which the macro `SIDE` is 3 for the tested side and 5 for the reference.
fn sides(scratch: &Scratch, job: &str) -> Ran {
    let compile = glslang("a.hlsl");
    scratch.sh(format!(
        "shaderbug {job} --execute --reference '{compile} -DSIDE=5' -- {compile} -DSIDE=3"
    ))
}

/// A line of shell that adds Chromium's device to lavapipe.
fn with_swiftshader() -> String {
    format!("VK_DRIVER_FILES=$VK_DRIVER_FILES:{};", installed("drivers/swiftshader.json"))
}

fn words(values: &[u32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}
