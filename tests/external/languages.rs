//! GLSL and Slang on their own compilers: whole shaders anonymised, and several files reduced.

use regex::Regex;

use crate::common::{Scratch, assert_lacks, with_corpus};

const LANTERNS: &str =
    "slangc corpus/slang/lanterns.slang -target spirv -O0 -entry kindle -stage compute -o a.spv";
const OF_LANTERNS: &str = "lantern optics thin lens coating Tweakable ceiling Weather Drizzle quay fittings Wick \
    Glow Sheen soot glimmer dimness strand rival brightest Flame Tally gust draught oilLevel kindle taper \
    doubled ember rounds squall focalPower curvature glaze LACQUER";
const HARBOUR: &str = "glslang -V -l corpus/glsl/harbour.vert corpus/glsl/harbour.frag";
const OF_HARBOUR: &str = "harbour Bollard anchorage Berth heave rope keel Livery stripe cleat half2 pennant Tide \
    brine slack paintwork saturate wash";

/// A module's instructions, without its names.
fn code(scratch: &Scratch, module: &str) -> String {
    let text = scratch.sh(format!("spirv-dis --raw-id {module}")).exits(0).stdout;
    assert!(text.contains("OpFunctionEnd"), "{text}");
    Regex::new(r#""[^"]*""#).unwrap().replace_all(&text, "").into_owned()
}

#[test]
fn slangs_modules_are_anonymised_with_their_files_and_compile_to_the_same_code() {
    let scratch = with_corpus(Scratch::with_compilers());
    scratch.sh(format!("{LANTERNS} && shaderbug anonymise --no-run -o out -- {LANTERNS}")).exits(0);
    let shared = scratch.read_all("out/share");
    assert_lacks(&shared, OF_LANTERNS);
    assert!(scratch.read("out/share/repro.slang").contains("import repro1;"), "{shared}");
    assert!(scratch.read("out/share/repro2.slang").starts_with("implementing repro1;"), "{shared}");
    assert!(
        scratch
            .read("out/private/names.tsv")
            .contains("repro1.slang\tcorpus/slang/optics/thin-lens.slang")
    );
    scratch.sh("cd out/share && sh repro.sh").exits(0);
    assert_eq!(code(&scratch, "out/share/out.spv"), code(&scratch, "a.spv"));
}

#[test]
fn linked_stages_are_anonymised_together_and_compile_to_the_same_code() {
    let scratch = with_corpus(Scratch::with_compilers());
    scratch.sh(format!("{HARBOUR} && shaderbug anonymise --no-run -o out -- {HARBOUR}")).exits(0);
    assert_lacks(&scratch.read_all("out/share"), OF_HARBOUR);
    scratch.sh("cd out/share && sh repro.sh").exits(0);
    for module in ["vert.spv", "frag.spv"] {
        assert_eq!(code(&scratch, &format!("out/share/{module}")), code(&scratch, module));
    }
}

#[test]
fn no_way_to_name_a_module_a_type_or_an_operand_leaks_or_changes_the_code() {
    let scratch = Scratch::with_compilers();
    scratch.write("orca dir/orca-fin.slang", "module orca_pod;\n__include \"orca tail.slang\";\n");
    scratch.write(
        "orca dir/orca tail.slang",
        "implementing orca_pod;
        #define ORCA_TWICE(orcaArgument) spirv_asm { %orcaId : $$int = OpIAdd $orcaArgument $orcaArgument; \\
            OpCopyObject $$int result %orcaId }
        public interface IOrca { static int orcaSong(int orcaPitch); }
        public struct OrcaCalf : IOrca { public static int orcaSong(int orcaPitch) { return ORCA_TWICE(orcaPitch); } }",
    );
    let main = "#ifdef ORCA_OLD\nimport orca_gone.orca_away;\n#endif
        RWStructuredBuffer<int> orcaSea : register(u0);
        [numthreads(1, 1, 1)] void main<OrcaKind : IOrca>() { orcaSea[0] = OrcaKind.orcaSong(orcaSea[1]); }";
    let command = "slangc -lang slang orca.orcaext -I 'orca dir' -target spirv -O0 -entry main \
        -stage compute -specialize OrcaCalf -o orca.spv";
    for import in
        ["import orca_fin;", "import \"orca-fin.slang\";", "#define ORCA orca_fin\nimport ORCA;"]
    {
        scratch.write("orca.orcaext", format!("{import}\n{main}"));
        scratch
            .sh(format!("{command} && shaderbug anonymise --no-run -o out -- {command}"))
            .exits(0);
        assert_lacks(&scratch.read_all("out/share"), "orca");
        scratch.sh("cd out/share && sh repro.sh").exits(0);
        assert_eq!(code(&scratch, "out/share/out.spv"), code(&scratch, "orca.spv"), "{import}");
    }
}

#[test]
fn a_private_extension_is_hidden_or_blocks_sharing() {
    let scratch = Scratch::with_compilers();
    scratch.write("a.comp", "#version 460\n#extension GL_ORCA_sonar : warn\nvoid main() {}\n");
    scratch
        .sh("shaderbug anonymise --no-run -o out -- glslang a.comp")
        .exits(2)
        .says("GL_ORCA_sonar");
    assert!(!scratch.path("out/share").exists());
    scratch.sh("shaderbug anonymise -o out -- glslang a.comp").exits(0);
    assert_lacks(&scratch.read_all("out/share"), "ORCA sonar");
}

#[test]
fn a_stage_that_the_failure_does_not_need_goes_with_its_extensions() {
    let scratch = with_corpus(Scratch::with_compilers());
    scratch.sh(format!("shaderbug reduce -j1 -o out --expect Sinh -- {HARBOUR} -H")).exits(0);
    let shared = scratch.read_all("out/share");
    assert_lacks(&shared, &format!("{OF_HARBOUR} .vert repro1 #extension precision uniform"));
    assert!(scratch.read("out/share/repro.frag").starts_with("#version 460\n"), "{shared}");
    assert!(scratch.read("out/share/report.md").contains("```glsl\n"), "{shared}");
    scratch.sh("cd out/share && sh repro.sh").exits(0).says("Sinh");
}

#[test]
fn an_error_of_the_linker_keeps_both_stages() {
    let scratch = with_corpus(Scratch::with_compilers());
    scratch.sh("sed -i 's/flat int line/flat uint line/' corpus/glsl/harbour.frag").exits(0);
    scratch
        .sh(format!(
            "shaderbug reduce -j1 -o out --expect 'Linking vertex and fragment' -- {HARBOUR}"
        ))
        .exits(0);
    let (shared, report) = (scratch.read_all("out/share"), scratch.read("out/share/report.md"));
    assert_lacks(&shared, &format!("{OF_HARBOUR} #="));
    assert!(report.contains("## repro.vert") && report.contains("## repro1.frag"), "{report}");
    scratch.sh("cd out/share && sh repro.sh").says("Linking vertex and fragment");
}

#[test]
fn a_module_is_found_through_the_search_path_and_merged() {
    let scratch = Scratch::with_compilers();
    scratch.write(
        "orca lib/deep-water.slang",
        "module deep_water;\npublic RWStructuredBuffer<int8_t> soundings;\n",
    );
    let main = "import deep_water;\n[numthreads(1, 1, 1)] void main() { soundings[0] = 1; }\n";
    scratch.write("dive.slang", main);
    let command = "slangc dive.slang -I 'orca lib' -target wgsl -entry main -stage compute";
    scratch.sh(format!("shaderbug reduce -j1 -o out -- {command}")).exits(0);
    let shared = scratch.read_all("out/share");
    assert_lacks(&shared, "orca deep water soundings dive import repro1 <private>");
    assert!(scratch.read("out/share/report.md").contains("```slang\n"), "{shared}");
    scratch.sh("cd out/share && sh repro.sh").says("8 bit integer");
}

#[test]
fn a_module_that_the_failure_needs_stays_a_file() {
    let scratch = Scratch::with_compilers();
    scratch.write("ballast.slang", "module ballast;\ninternal void trim() {}\n");
    scratch.write("dive.slang", "import ballast;\nvoid main() { trim(); }\n");
    scratch
        .sh("shaderbug reduce -j1 -o out --expect 'not accessible' -- slangc dive.slang")
        .exits(0);
    assert_lacks(&scratch.read_all("out/share"), "ballast trim dive #=");
    assert!(scratch.read("out/share/report.md").contains("## repro1.slang"));
    scratch.sh("cd out/share && sh repro.sh").says("not accessible");
}

#[test]
fn a_module_without_its_source_is_named() {
    let scratch = Scratch::with_compilers();
    scratch.write("dive.slang", "import ballast;\nvoid main() { trim(); }\n");
    let anonymise = "shaderbug anonymise --no-run -- slangc dive.slang";
    scratch.sh(anonymise).exits(2).says("cannot find the module `ballast`");
    scratch.write("ballast.slang", "public void trim() {}\n");
    scratch.sh("slangc ballast.slang -o ballast.slang-module && rm ballast.slang").exits(0);
    scratch.sh(anonymise).exits(2).says("`ballast` is only there as ballast.slang-module");
}

#[test]
fn an_unknown_language_is_named_and_not_called_anonymised() {
    let scratch = Scratch::new();
    scratch.write(
        "wave.wgsl",
        "// orca\nfn crest() {}\nfn trough(depth: f32) { let swell = sqrt(depth); }\n",
    );
    scratch.script("test.sh", "grep -q 'sqrt *(' wave.wgsl");
    let reduce = "shaderbug reduce -j1 -o out wave.wgsl --test ./test.sh";
    scratch.sh(format!("{reduce} --keep-names")).exits(0).says("NOT anonymised");
    assert_eq!(scratch.read("out/share/repro.wgsl"), "sqrt( )\n");
    assert!(scratch.read("out/share/report.md").contains("```wgsl\n"));
    scratch.sh(reduce).exits(2).says("WGSL is not a language that shaderbug knows");
    assert!(!scratch.path("out/share").exists());
    assert_eq!(scratch.json("out/result.json")["anonymised"], false);
    scratch.write("wave.metal", "kernel void crest() {}\n");
    scratch.sh("shaderbug anonymise wave.metal").exits(2).says("Metal is not a language");
}
