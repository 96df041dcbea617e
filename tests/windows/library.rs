//! Microsoft's dxcompiler.dll in place of dxc.exe, and what is built on that: following a failure
//! into DXC's pipeline, and reading its binaries.

use std::fs;

use crate::common::{Ran, SHADERBUG, Scratch, assert_lacks, compiler};
use crate::wine::{self, Host, NEW, OLD, scratch};

const PRIVATE: &str = "tide swell moonPhase laneIndex";
const FLAGS: &str = "tide.hlsl -T cs_6_6 -E StepTide";
/// The pass dxil-fix-array-init of 1.8.2407 reads out of bounds. 1.9.2602 has fixed that.
const CRASH: &str = "int ebb = -1; swellPeaks[ebb] = 0;";
/// Both releases fail a cast in their front end.
const BAD_CAST: &str = "ResourceDescriptorHeap[laneIndex];";
/// The validator refuses what both releases make of this, for shader model 6.0.
const INVALID: &str = "static RWBuffer<float> ebb[2]; tideHeights[0] = ebb[laneIndex][0];";
/// The second of these passes gives a patch's member the wrong type.
const BAD_SPIRV: (&str, &str) = (
    "struct Swell { float2 moonPhase : TEXCOORD; };
     [domain(\"quad\")] float4 StepTide(OutputPatch<Swell, 4> tide) : SV_Position {
         return tide[1].moonPhase.xyxy * 2;
     }",
    "tide.hlsl -T ds_6_2 -E StepTide -spirv -Oconfig=--relax-float-ops,--convert-relaxed-to-half,--ccp",
);

/// 1.9.2602 spins for ever on this, in a loop whose calls are each followed by a `jmp`.
const HANG: &str = "struct Slot { uint id; };
    struct Curve { Slot slot; float2 ends()[2] { Slot own = slot; float2 both[2] = { 0, 0, 1, 1 }; return both; } };
    [numthreads(1, 1, 1)] void main() { Slot first; first.id = 1; Curve curve; curve.slot = first; curve.ends(); }";

#[test]
fn a_hang_has_its_function_and_the_callers() {
    let scratch = scratch();
    scratch.write("tide.hlsl", HANG);
    let command = format!(r"{NEW}\dxc.exe tide.hlsl -T cs_6_0");
    let site = &Host::Linux.run(&scratch, "check --json --timeout 3", &command).json()["signature"]
        ["site"];
    assert_eq!(site["module"], "dxcompiler.dll");
    assert_eq!(site["callers"].as_array().map(Vec::len), Some(3), "{site}");
}

fn with_shader(body: &str) -> Scratch {
    let scratch = scratch();
    write_shader(&scratch, "tide.hlsl", body);
    scratch
}

fn write_shader(scratch: &Scratch, name: &str, body: &str) {
    let text = format!(
        "RWBuffer<float> tideHeights;\ngroupshared float4 swellPeaks;\n\
         float SwellAt(float moonPhase) {{ return sin(moonPhase) * 2; }}\n\
         [numthreads(8, 1, 1)]\nvoid StepTide(uint laneIndex : SV_GroupIndex) {{\n\
         tideHeights[laneIndex] = SwellAt(laneIndex);\n{body}\n}}\n"
    );
    scratch.write(name, text);
}

/// shaderbug.exe, with a release's library as the program.
fn run(scratch: &Scratch, arguments: &str, version: &str, rest: &str) -> Ran {
    Host::Windows.run(scratch, arguments, &format!(r"{version}\dxcompiler.dll {rest}"))
}

/// The host alone, as it stands for one of DXC's programs.
fn host(scratch: &Scratch, version: &str, rest: &str) -> Ran {
    let library = format!("{version}/dxcompiler.dll");
    Ran::of(wine::shaderbug_exe(scratch).args(["dxc-host", &library]).args(rest.split(' ')))
}

/// Runs the result's script, with a release's dxc.exe as its compiler.
fn replay(scratch: &Scratch, version: &str) -> Ran {
    let program = scratch.path(version).join("dxc.exe");
    scratch.script("dxc", format!("exec wine '{}' \"$@\"", program.display()));
    let mut shell = wine::command(scratch, "sh");
    shell.env("COMPILER", scratch.path("dxc")).current_dir(scratch.path("out/share"));
    Ran::of(shell.arg("repro.sh"))
}

#[test]
fn the_library_gets_the_verdict_and_signature_of_the_program() {
    let scratch = scratch();
    scratch.write("fx/côte.hlsli", "#define EBB 1\n");
    let cases = [
        ("#include \"côte.hlsli\"\ntideHeights[EBB] = FLOOD;", "-Ifx /D FLOOD=2", "compiled"),
        ("undeclared = 1;", "", "rejected"),
        ("", "-no-such-flag", "rejected"),
        (CRASH, "", "failed"),
        (BAD_CAST, "", "failed"),
    ];
    for (body, flags, verdict) in cases {
        write_shader(&scratch, "tide.hlsl", body);
        let [library, program] = ["dxcompiler.dll", "dxc.exe"].map(|program| {
            let command = format!(r"{OLD}\{program} {FLAGS} -Fo tide.dxil {flags}");
            Host::Windows.run(&scratch, "check --json", &command).json()
        });
        assert_eq!(library["verdict"], verdict, "{body}");
        for key in ["kind", "message", "site"] {
            assert_eq!(library["signature"][key], program["signature"][key], "{body}");
        }
    }
}

#[test]
fn the_host_writes_the_files_that_flags_name() {
    let scratch = with_shader("int unusedShift = 1 << 40;");
    let outputs = "-Zi -Fo a.dxil -Fc a.txt -Fh a.h -Vn bytes -Fe a.log -Fd a.pdb -Fre a.refl";
    assert_eq!(host(&scratch, NEW, &format!("{FLAGS} {outputs}")).exits(0).stdout, "");
    let starts =
        |name: &str, start: &[u8]| fs::read(scratch.path(name)).unwrap().starts_with(start);
    assert!(
        starts("a.dxil", b"DXBC")
            && starts("a.refl", b"STAT")
            && starts("a.pdb", b"Microsoft C/C++")
    );
    assert!(scratch.read("a.txt").contains("define void @StepTide()"));
    assert!(scratch.read("a.h").contains("const unsigned char bytes[] = {\r\n  0x44, 0x58"));
    assert!(scratch.path("a.log").exists());
    host(&scratch, NEW, "tide.hlsl -P -Fi a.i -D swellPeaks=renamed").exits(0);
    assert!(scratch.read("a.i").contains("float4 renamed"));
    host(&scratch, NEW, &format!("{FLAGS} -spirv")).exits(0).says("OpEntryPoint GLCompute");
}

#[test]
fn a_crash_is_reduced_in_a_resident_library_and_shown_with_plain_dxc() {
    let scratch = with_shader(CRASH);
    let ran = run(&scratch, "reduce -v -o out", OLD, FLAGS).exits(0);
    assert!(!ran.stderr.contains("not kept resident"), "{}", ran.stderr);
    assert_lacks(&scratch.read_all("out/share"), PRIVATE);
    assert!(!scratch.read("out/share/repro.hlsl").contains("sin"));
    assert!(scratch.read("out/share/report.md").contains(OLD));
    for script in ["repro.sh", "repro.cmd"].map(|name| scratch.read(format!("out/share/{name}"))) {
        assert!(script.contains("dxc") && !script.contains("dxcompiler"), "{script}");
    }
    replay(&scratch, OLD).says("access violation");
}

#[test]
fn the_linux_build_loads_a_dll_through_the_windows_build_beside_it() {
    let scratch = with_shader(BAD_CAST);
    let windows_build = wine::shaderbug_exe(&scratch).get_args().next().unwrap().to_owned();
    fs::copy(windows_build, scratch.path("shaderbug.exe")).unwrap();
    fs::copy(SHADERBUG, scratch.path("shaderbug")).unwrap();
    let mut linux = wine::command(&scratch, scratch.path("shaderbug").to_str().unwrap());
    let command = format!("{NEW}/dxcompiler.dll {FLAGS}");
    let ran = Ran::of(linux.args(["reduce", "-v", "-o", "out", "--", &command])).exits(0);
    assert!(!ran.stderr.contains("not kept resident"), "{}", ran.stderr);
    assert!(!scratch.read("out/share/repro.sh").contains("wine"));
    replay(&scratch, NEW).says("cast<X>()");
}

#[test]
fn libraries_are_bisected_triaged_and_anonymised_with() {
    let scratch = with_shader(CRASH);
    let releases =
        format!(r"bisect -o bisect --compilers {OLD}\dxcompiler.dll {NEW}\dxcompiler.dll");
    Host::Windows.run(&scratch, &releases, &format!("dxc {FLAGS}")).exits(0).says("fix");
    assert!(scratch.json("bisect/result.json")["culprit"].as_str().unwrap().contains(NEW));

    for (name, body) in [("a", CRASH), ("b", BAD_CAST), ("c", CRASH), ("d", "")] {
        write_shader(&scratch, &format!("night/{name}.hlsl"), body);
    }
    run(&scratch, "triage night --db history.db -o triage", OLD, "{} -T cs_6_6 -E StepTide")
        .exits(1);
    assert_eq!(scratch.json("triage/result.json")["groups"].as_array().unwrap().len(), 2);

    run(&scratch, "anonymise tide.hlsl -o hidden", OLD, FLAGS).exits(0);
    assert_lacks(&scratch.read_all("hidden/share"), PRIVATE);
}

#[test]
fn the_failing_pass_is_named() {
    let culprit = |scratch: &Scratch| scratch.json("out/result.json")["culprit"].clone();
    let scratch = with_shader(CRASH);
    Host::Windows
        .run(&scratch, "bisect --passes -o out", &format!(r"{OLD}\dxc.exe {FLAGS}"))
        .exits(0);
    assert_eq!(culprit(&scratch), "dxil-fix-array-init");

    // Only instcombine makes a shift of this.
    write_shader(&scratch, "tide.hlsl", "tideHeights[laneIndex * 8] = 0;");
    run(&scratch, "bisect --passes --output-has shl -o out", NEW, FLAGS).exits(0);
    assert_eq!(culprit(&scratch), "instcombine");

    write_shader(&scratch, "tide.hlsl", "RWBuffer<float> ebb; ebb[0] = 1;");
    let error = "bisect --passes --expect not.guaranteed|0x80004005 -o out";
    run(&scratch, error, NEW, &FLAGS.replace("6_6", "6_0")).exits(0);
    assert!(culprit(&scratch).as_str().unwrap().starts_with("hlsl-dxil-"));

    scratch.write("tide.hlsl", BAD_SPIRV.0);
    run(&scratch, "bisect --passes -o out", NEW, BAD_SPIRV.1).exits(0);
    assert_eq!(culprit(&scratch), "--convert-relaxed-to-half");

    write_shader(&scratch, "tide.hlsl", "tideHeights[0] = laneIndex > 3 ? 1 : sin(laneIndex);");
    run(
        &scratch,
        "bisect --passes --output-has OpSelect\\b -o out",
        NEW,
        &format!("{FLAGS} -spirv"),
    )
    .exits(0);
    assert_eq!(culprit(&scratch), "--if-conversion");
}

#[test]
fn no_pass_is_blamed_for_what_fails_without_it() {
    let scratch = with_shader(BAD_CAST);
    run(&scratch, "bisect --passes -o out", NEW, FLAGS).exits(2).says("front end");
    write_shader(&scratch, "tide.hlsl", INVALID);
    let ran = run(&scratch, "bisect --passes -o out", NEW, &FLAGS.replace("6_6", "6_0"));
    ran.exits(2).says("no optional pass is to blame");
}

#[test]
fn a_crash_is_followed_to_the_ir_before_its_pass() {
    let scratch = with_shader(CRASH);
    run(&scratch, "reduce --to-ir -o out", OLD, FLAGS).exits(0);
    assert_lacks(&scratch.read_all("out/share"), PRIVATE);
    let test = scratch.read("out/share/repro.ll");
    assert!(test.contains("dxopt %s -hlsl-passes-resume -dxil-fix-array-init"), "{test}");
    let command = "dxopt out/share/repro.ll -hlsl-passes-resume -dxil-fix-array-init";
    host(&scratch, OLD, command).says("access violation");
    host(&scratch, NEW, command).exits(0);
}

#[test]
fn invalid_dxil_is_followed_with_all_the_passes_that_lower_it() {
    let scratch = with_shader(INVALID);
    run(&scratch, "reduce --to-ir -o out", NEW, &FLAGS.replace("6_6", "6_0")).exits(0);
    let test = scratch.read("out/share/repro.ll");
    assert!(scratch.read("out/share/test.hlsl").starts_with("// RUN: %dxc %s"));
    assert!(test.contains("-dxilgen") && test.contains("dxv") && !test.contains("-gvn "), "{test}");
}

#[test]
fn invalid_spirv_is_followed_to_the_module_before_legalisation() {
    let scratch = scratch();
    scratch.write("tide.hlsl", BAD_SPIRV.0);
    // The Linux build, since spirv-opt is installed for Linux.
    std::os::unix::fs::symlink(compiler("spirv-opt"), scratch.path(NEW).join("spirv-opt")).unwrap();
    let command = format!("{NEW}/dxc.exe {} -Fo tide.spv", BAD_SPIRV.1);
    Host::Linux.run(&scratch, "reduce --to-ir -o out", &command).exits(0);
    assert_lacks(&scratch.read_all("out/share"), PRIVATE);
    let test = scratch.read("out/share/repro.spvasm");
    assert!(test.contains("spirv-opt") && test.contains("--convert-relaxed-to-half"), "{test}");
}

#[test]
fn a_container_is_reduced_to_a_container() {
    let scratch = with_shader(INVALID);
    host(&scratch, NEW, "tide.hlsl -T cs_6_0 -E StepTide -Vd -Fo tide.cso").exits(0);
    run(&scratch, "reduce -o out", NEW, "dxv tide.cso").exits(0);
    host(&scratch, NEW, "dxv out/share/repro.dxil").exits(1).says("is not a DXIL function");
    let text = host(&scratch, NEW, "-dumpbin out/share/repro.dxil").exits(0).stdout;
    assert!(!text.contains("dx.op.unary"), "{text}");
    assert_lacks(&scratch.read_all("out/share"), PRIVATE);

    scratch.write("cut.dxil", &fs::read(scratch.path("tide.cso")).unwrap()[..100]);
    run(&scratch, "reduce -o cut", NEW, "dxv cut.dxil")
        .exits(2)
        .says("cannot read the input as DXIL");
}

#[test]
fn a_signed_container_stays_valid_and_signed() {
    let scratch = with_shader("");
    host(&scratch, NEW, &format!("{FLAGS} -Zi -Qembed_debug -Fo tide.dxil")).exits(0);
    run(&scratch, r"reduce --output-has Sin\( -o out", NEW, "-dumpbin tide.dxil").exits(0);
    assert_lacks(&scratch.read_all("out/share"), PRIVATE);
    host(&scratch, NEW, "dxv out/share/repro.dxil").exits(0);
    assert_ne!(fs::read(scratch.path("out/share/repro.dxil")).unwrap()[4..20], [0; 16]);
}

#[test]
fn old_bitcode_is_reduced_to_bitcode() {
    let scratch = with_shader(CRASH);
    host(&scratch, OLD, &format!("{FLAGS} -fcgl -Fo tide.bc")).exits(0);
    let listing = host(&scratch, OLD, &format!("{FLAGS} -Odump")).exits(0).stdout;
    let passes = listing.lines().map(str::trim).filter(|line| line.starts_with('-'));
    let passes: Vec<_> = passes.take_while(|&pass| pass != "-dxil-fix-array-init").collect();
    host(
        &scratch,
        OLD,
        &format!("dxopt -o=paused.bc tide.bc {} -hlsl-passes-pause", passes.join(" ")),
    )
    .exits(0);
    let rest = "-hlsl-passes-resume -dxil-fix-array-init";
    run(&scratch, "reduce -o out", OLD, &format!("dxopt paused.bc {rest}")).exits(0);
    assert!(fs::read(scratch.path("out/share/repro.bc")).unwrap().starts_with(b"BC\xc0\xde"));
    assert_lacks(&scratch.read_all("out/share"), PRIVATE);
    host(&scratch, OLD, &format!("dxopt out/share/repro.bc {rest}")).says("access violation");
}

#[test]
fn bad_input_to_the_other_programs_is_an_ordinary_error() {
    let scratch = scratch();
    scratch.write("empty.ll", "; nothing\n");
    scratch.write("typo.ll", "define nothing\n");
    for rest in ["dxopt typo.ll -S", "dxopt empty.ll -no-such-pass", "dxv typo.ll"] {
        assert_eq!(
            run(&scratch, "check --json", NEW, rest).json()["verdict"],
            "rejected",
            "{rest}"
        );
    }
}
