//! `anonymise` takes the branches of `#if` that the real compiler takes.

use crate::common::Scratch;

const SHADER: &str = "#version 460
layout(binding = 0) buffer B { float r; };
void main() {
#if CONDITION
  r = tanh(r);
#else
  r = sinh(r);
#endif
}
";

#[test]
fn macros_of_the_compiler_and_its_flags_keep_their_effect() {
    for (condition, compiler, flags, is_ours) in [
        ("defined(QUICK)", "wrapped/glslang", "", false),
        ("QUICK == 1", "glslang", "'-P#define QUICK 1'", false),
        ("!defined(QUICK)", "glslang", "-DQUICK -UQUICK", true),
        ("defined(GL_EXT_ray_query) && __VERSION__ >= 450", "glslang", "", true),
        ("LEVEL > 7391 && LEVEL - 7000 > 300", "glslang", "-DLEVEL=7400", true),
    ] {
        let scratch = Scratch::with_compilers();
        scratch.script("wrapped/glslang", "exec glslang -DQUICK \"$@\"");
        scratch.write("a.comp", SHADER.replace("CONDITION", condition));
        let command = format!("{compiler} -V a.comp -o a.spv {flags}");
        let compiler =
            if compiler == "glslang" { compiler.into() } else { format!("../../{compiler}") };
        let takes_first_branch = || {
            let replay = format!("COMPILER={compiler} sh repro.sh && spirv-dis out.spv");
            scratch.sh(format!("cd shaderbug-out/share && {replay}")).exits(0).says("Tanh");
        };
        scratch.sh(format!("shaderbug anonymise -- {command}")).exits(0);
        takes_first_branch();

        let whole = "shaderbug anonymise --used-only=no";
        if !is_ours {
            scratch
                .sh(format!("{whole} -- {command}"))
                .exits(2)
                .says("`QUICK`")
                .says("change an #if");
        } else if !condition.contains('-') {
            scratch.sh(format!("{whole} -- {command}")).exits(0);
            takes_first_branch();
        } else if scratch.sh(format!("{whole} -- {command}")).status == 0 {
            takes_first_branch();
        } else {
            assert!(scratch.read("shaderbug-out/private/audit.txt").contains("another branch"));
        }
    }
}

#[test]
fn glslangs_limits_are_shared_with_the_shader() {
    let scratch = Scratch::with_compilers();
    scratch.write("a.comp", "#version 460\nlayout(local_size_z = 128) in;\nvoid main() {}\n");
    scratch.sh("glslang -c | sed 's/SizeZ 64/SizeZ 7391/' > orca.conf").exits(0);
    assert_ne!(scratch.sh("glslang -V a.comp").status, 0);
    scratch.sh("shaderbug anonymise -- glslang -V orca.conf a.comp").exits(0);
    let shared = scratch.read_all("shaderbug-out/share");
    assert!(
        shared.contains("MaxComputeWorkGroupSizeZ 4097") && !shared.contains("orca"),
        "{shared}"
    );
    scratch.sh("cd shaderbug-out/share && sh repro.sh").exits(0);
}
