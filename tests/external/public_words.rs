//! Asks the compilers what they accept and say, and checks that the audit's lists cover it.

use reducers::audit::{Audit, Excerpt};
use regex::Regex;

use crate::common::{Scratch, with_corpus};

#[test]
fn the_flags_in_each_compilers_help_are_public() {
    let (scratch, audit) = (Scratch::with_compilers(), Audit::default());
    let flag = Regex::new(r"(?m)^ +\[?(--?[A-Za-z][\w-]*\w)[ =\]\n]").unwrap();
    // No shader is compiled with these, so they are left out of the lists.
    let foreign = Regex::new("(?i)openmp|objc|sanitize|profile-|sycl|cuda|xray|arm|x86").unwrap();
    for help in [
        "clang-dxc -T cs_6_0 --help",
        "glslang --help",
        "spirv-opt --help",
        "spirv-val --help",
        "spirv-cross --help",
        "slangc -h",
    ] {
        let said = scratch.sh(format!("{help} 2>&1")).stdout.replace('\t', " ");
        let flags: Vec<String> = flag.captures_iter(&said).map(|it| it[1].to_owned()).collect();
        let is_missing =
            |flag: &&String| !audit.argument(flag).is_empty() && !foreign.is_match(flag);
        let missing: Vec<_> = flags.iter().filter(is_missing).collect();
        assert!(flags.len() > 10 && missing.is_empty(), "{help}: {missing:?} of {}", flags.len());
    }
}

#[test]
fn the_names_of_llvms_passes_are_public_in_a_log() {
    let scratch = Scratch::with_compilers();
    scratch.write("a.ll", "define void @main() {\n  ret void\n}\n");
    for command in [
        "llc -O3 -mtriple=spirv-unknown-vulkan1.3-library -debug-pass=Structure a.ll",
        "llc -O3 -mtriple=amdgcn-amd-amdpal -debug-pass=Structure a.ll",
        "opt -O3 -debug-pass-manager -disable-output a.ll",
    ] {
        let log = scratch.sh(command).exits(0).stderr;
        let names = log.lines().filter(|line| !line.starts_with("Pass Arguments"));
        let names = names.collect::<Vec<_>>().join("\n");
        let unlisted = Audit::default().log(&names, Excerpt::Slot);
        let unlisted: Vec<_> = unlisted.into_iter().map(|it| it.word).collect();
        assert!(names.lines().count() > 50 && unlisted.is_empty(), "{command}: {unlisted:?}");
    }
}

#[test]
fn ir_from_clang_passes_the_audit_and_still_assembles() {
    let scratch = with_corpus(Scratch::with_compilers());
    let flags = "-E RelaxCloth -T cs_6_2 -spirv -Od -Zi -Xclang -emit-llvm -Fc a.ll";
    scratch.sh(format!("clang-dxc corpus/hlsl/cloth.hlsl {flags}")).exits(0);
    scratch.sh("shaderbug anonymise a.ll").exits(0);
    scratch.sh("llvm-as shaderbug-out/share/repro.ll -o a.bc").exits(0);
    let intrinsics = |file| scratch.read(file).matches("@llvm.spv.").count();
    assert!(intrinsics("a.ll") > 0);
    assert_eq!(intrinsics("shaderbug-out/share/repro.ll"), intrinsics("a.ll"));
}
