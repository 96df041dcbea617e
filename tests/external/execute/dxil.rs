//! DXIL through a translator. No package has dxil-spirv, so these containers hold SPIR-V, and the
//! translator unwraps it. `translated.spvasm` is what the real one writes.

use serde_json::Value;

use super::shader;
use crate::common::{Ran, Scratch, repository};

/// Wraps the file `$1` in a container, whose `WaveSize` is `$2` if that is given.
const WRAP: &str = r#"exec python3 - "$@" <<'END'
import struct, sys
code, lanes = open(sys.argv[1], "rb").read(), int((sys.argv + ["0"])[2])
state = b"PSV0" + struct.pack("<II16xII", 28, 24, lanes, lanes or 0xFFFFFFFF)
part = b"DXIL" + struct.pack("<I8x4s4xII", len(code) + 24, b"DXIL", 16, len(code)) + code
open(sys.argv[1], "wb").write(b"DXBC" + struct.pack("<24xIII", 2, 40, 76) + state + part)
END"#;
const UNWRAP: &str = r#"tail -c +109 "$1" >"$3""#;
/// With `-DWRONG`, the first result is wrong. With `-DFAULT`, it is wrong in DXIL alone.
const BODY: &str = "results[0] = results[1] + 1;
#if defined(WRONG) || defined(FAULT) && !defined(DIRECT)
results[0] += 4;
#endif";

/// A folder with `dxc`, which writes `a.out`, and the translator `own/dxil-spirv`.
fn scratch() -> Scratch {
    let scratch = Scratch::with_compilers();
    scratch.script("own/wrap", WRAP);
    scratch.script("own/dxil-spirv", UNWRAP);
    let wrap = scratch.path("own/wrap").display().to_string();
    scratch.script(
        "own/dxc",
        format!(
            r#"for word; do
                shift
                case $word in -spirv) direct=-DDIRECT ;; -fspv-debug*|-fvk*) ;; *) set -- "$@" "$word" ;; esac
                case $previous in -Fo) output=$word ;; esac
                previous=$word
            done
            shaderbug compile "$@" $direct && {{ [ -n "$direct" ] || {wrap} "$output"; }}"#
        ),
    );
    scratch.write("a.hlsl", shader("", 1, BODY));
    scratch
}

fn compare(scratch: &Scratch, job: &str, [tested, reference]: [&str; 2]) -> Ran {
    let dxc = "own/dxc a.hlsl -T cs_6_0 -Fo a.out";
    scratch
        .sh(format!("shaderbug {job} --execute --reference '{dxc} {reference}' -- {dxc} {tested}"))
}

const CHECK: &str = "check --dxil-spirv own/dxil-spirv";

#[test]
fn a_wrong_result_is_reduced_and_its_report_names_the_translator() {
    let scratch = scratch();
    compare(&scratch, CHECK, ["", ""]).exits(0).says("agree");
    compare(&scratch, "reduce --max-tries 2 --dxil-spirv own/dxil-spirv", ["-DWRONG", ""]).exits(0);
    let report = scratch.read("shaderbug-out/share/report.md");
    assert!(
        report.contains("was run through the translator dxil-spirv, and the reference's own"),
        "{report}"
    );
}

#[test]
fn the_references_own_spirv_tells_the_translators_fault_from_the_compilers() {
    let scratch = scratch();
    compare(&scratch, CHECK, ["-DFAULT", ""]).exits(1).says("gives the expected values too");
    compare(&scratch, CHECK, ["", "-DFAULT"])
        .says("undecided")
        .says("dxil-spirv or the reference's DXIL");
    scratch.write("a.hlsl", shader("#ifdef DIRECT\n#error\n#endif", 1, BODY));
    compare(&scratch, CHECK, ["", "-DFAULT"]).exits(1).says("the translator may be at fault");
}

#[test]
fn a_constant_that_only_one_compiler_makes_a_uniform_is_no_miscompile() {
    let scratch = scratch();
    let globals = "#ifdef UNIFORM\nuint size;\n#else\nstatic const uint size = 77;\n#endif";
    let write = |more: &str| {
        scratch.write("a.hlsl", shader(&format!("{globals}\n{more}"), 1, "results[0] = size;"));
    };
    write("#ifdef DIRECT\n#error\n#endif");
    for sides in [["", "-DUNIFORM"], ["-DUNIFORM", ""]] {
        compare(&scratch, CHECK, sides).exits(2).says("only one side reads the constant buffer");
    }
    // Where the reference's own SPIR-V reads it too, the compiler has lost a real uniform.
    write("");
    compare(&scratch, CHECK, ["", "-DUNIFORM"]).exits(1);
}

#[test]
fn no_compiler_is_blamed_for_a_translator_that_is_missing_or_fails() {
    let scratch = scratch();
    compare(&scratch, "check", ["", ""]).exits(2).says("dxil-spirv, which is not on PATH");
    compare(&scratch, "check --dxil-spirv absent", ["", ""])
        .exits(2)
        .says("no such compiler or program: absent");
    compare(&scratch, CHECK, ["", "-spirv"])
        .exits(2)
        .says("one command writes DXIL and the other SPIR-V");
    for (translator, reason) in [
        ("kill -SEGV $$", "dxil-spirv makes no module"),
        ("echo '[ERROR]: Unknown opcode.' >&2; exit 1", "cannot translate it: Unknown opcode"),
        (r#"tail -c +109 "$1" | head -c -4 >"$3""#, "dxil-spirv makes an invalid module"),
    ] {
        scratch.script("own/dxil-spirv", translator);
        let ran = compare(&scratch, CHECK, ["-DWRONG", ""]).says("undecided").says(reason);
        assert_ne!(ran.status, 1);
    }
}

#[test]
fn a_constant_of_16_bits_that_is_only_copied_gets_values() {
    let scratch = scratch();
    scratch.write(
        "a.comp",
        "#version 460\n#extension GL_EXT_shader_explicit_arithmetic_types : require
        layout(binding = 0) uniform C { vec4 rows[1]; }; layout(binding = 1) buffer B { uint16_t halves[]; };
        void main() { halves[0] = unpackUint2x16(floatBitsToUint(rows[0].y)).x; }",
    );
    let make = "glslang -V --quiet --target-env vulkan1.1 a.comp -o a.dxil && own/wrap a.dxil";
    let json =
        scratch.sh(format!("{make} && PATH=own:$PATH shaderbug run --json a.dxil")).exits(0).json();
    assert_ne!(json["after"]["0.u1"][0], 0);
}

#[test]
fn a_translated_module_gets_back_its_registers_types_and_inputs() {
    let scratch = scratch();
    let module = repository().join("tests/external/execute/translated.spvasm");
    let run = |lanes: u32, flags: &str| {
        let make = format!(
            "spirv-as --target-env spv1.3 {} -o a.dxil && own/wrap a.dxil {lanes}",
            module.display()
        );
        scratch.sh(format!("{make} && PATH=own:$PATH shaderbug run --json a.dxil {flags}"))
    };
    run(128, "").exits(2).says("`WaveSize` excludes the device's waves");
    let json = run(0, "").exits(0).json();
    let before = json["before"].as_object().unwrap();
    assert!(
        before.keys().eq(["0.b0", "0.t0", "0.u0", "input0", "input1", "target0"]),
        "{:?}",
        before.keys()
    );
    let values = |slot: &str| before[slot].as_array().unwrap();
    let floats = |slot, count| Vec::from_iter(values(slot).iter().take(count).map(Value::is_f64));
    assert_eq!((floats("0.b0", 4), floats("0.u0", 2)), (vec![true, false, true], vec![true; 2]));
    assert_eq!(floats("0.t0", 8)[5..], [true, false, false]);
    assert!(values("0.t0").iter().skip(2).step_by(4).all(|is_lit| *is_lit == 0 || *is_lit == 1));
    assert_eq!(json["disputed"], 0);
    assert!(json["confirmed"].as_u64().unwrap() > 1000);
}
