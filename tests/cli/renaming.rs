//! `anonymise` gives a shader that still works, or says why it cannot.

use crate::common::{Scratch, assert_lacks};

const SHARED: &str = "shaderbug-out/share/repro.hlsl";

#[test]
fn with_no_compiler_an_undeclared_name_is_refused() {
    let scratch = Scratch::new();
    scratch.write("a.hlsl", "float main(float wet : WET) : SV_Target { return WaveOrca(wet); }");
    scratch
        .sh("shaderbug anonymise a.hlsl")
        .exits(2)
        .says("`WaveOrca`")
        .says("nothing declares it");
    assert!(!scratch.path("shaderbug-out/share").exists());

    scratch.sh("shaderbug anonymise a.hlsl --allow WaveOrca").exits(0);
    assert!(scratch.read(SHARED).contains("return WaveOrca(p0);"));
    scratch.sh("shaderbug anonymise a.hlsl --rename-undeclared").exits(0);
    assert_lacks(&scratch.read_all("shaderbug-out/share"), "orca wet");
}

#[test]
fn with_no_compiler_a_missing_include_is_refused() {
    let scratch = Scratch::new();
    scratch.write("a.hlsl", "#include \"sky/Fog.hlsli\"\nvoid main() {}");
    scratch.sh("shaderbug anonymise a.hlsl").exits(2).says("cannot find the include sky/Fog.hlsli");
    // As on Windows, the case of its name does not matter.
    scratch.write("inc/Sky/fog.HLSLI", "static const int dense = 1;");
    scratch.sh("shaderbug anonymise --used-only=no a.hlsl -I inc").exits(0);
    assert!(scratch.read(SHARED).starts_with("static const int g0 = 1;"));
}

#[test]
fn a_rejection_is_not_called_a_lost_failure() {
    let scratch = Scratch::new();
    scratch.write("a.hlsl", "void main() { WaveOrca(sin(1)); }");
    let needs_name =
        "grep -q WaveOrca \"$1\" || { echo 'error: undeclared identifier' >&2; exit 1; }";
    for ending in ["exit 0", "kill -SEGV $$"] {
        scratch.script("cc", format!("{needs_name}\n{ending}"));
        let ran = scratch.sh("shaderbug anonymise -- ./cc a.hlsl").exits(2);
        let ran = ran
            .says("the compiler rejects the file when it is renamed")
            .says("undeclared identifier");
        assert_lacks(&ran.stderr, "lost");
    }
    scratch.script("cc", "! grep -q WaveOrca \"$1\" || kill -SEGV $$");
    scratch.sh("shaderbug anonymise -- ./cc a.hlsl").exits(2).says("the failure is lost when");
}

#[test]
fn flags_follow_the_names_in_the_code() {
    let shader = "#define SLOT(n) \"CBV(b\" #n \")\"\n#define ORCA_ROOT SLOT(0) \", \" SLOT(1)\n\
                  float Tide(float wet : Orca1) : SV_Depth { return wet; }\n";
    // With `##`, every macro but the one that a flag names is expanded.
    for pasting in ["", "#define JOIN(a, b) a##b\n"] {
        let scratch = Scratch::new();
        scratch.write("a.hlsl", format!("{pasting}{shader}"));
        let flags =
            "-T ps_6_0 -E Tide -rootsig-define ORCA_ROOT -precise-output ORCA1 -exports Ebb=Tide";
        scratch.sh(format!("shaderbug anonymise --no-run -- dxc a.hlsl {flags}")).exits(0);
        let (text, script) = (scratch.read(SHARED), scratch.read("shaderbug-out/share/repro.sh"));
        let (_, rest) = script.split_once("-rootsig-define ").unwrap();
        let (root, rest) = rest.split_once(' ').unwrap();
        assert!(text.contains(&format!("#define {root} ")) && text.contains("\"CBV(b\""), "{text}");
        assert!(text.contains("float f1(float p") && text.contains(": SEMA1"), "{text}");
        assert!(script.contains("-E f1 "), "{script}");
        assert_eq!(rest.replace('\'', "").trim(), "-precise-output SEMA1 -exports f0=f1");
    }
}

#[test]
fn no_run_takes_the_macros_of_the_compiler_that_is_named() {
    let scratch = Scratch::new();
    scratch
        .write("a.hlsl", "#ifdef __hlsl_dx_compiler\nhalf main();\n#else\nint main();\n#endif\n");
    scratch.sh("shaderbug anonymise --used-only --no-run -- dxc a.hlsl -T ps_6_0").exits(0);
    assert_eq!(scratch.read(SHARED).trim(), "half main();");
    scratch
        .sh("shaderbug anonymise a.hlsl")
        .exits(2)
        .says("`__hlsl_dx_compiler`")
        .says("its command");
    scratch.sh("shaderbug anonymise --used-only=no a.hlsl").exits(0);
    assert!(scratch.read(SHARED).starts_with("#ifdef __hlsl_dx_compiler"));
    scratch
        .sh("shaderbug anonymise --no-run --expect x -- dxc a.hlsl")
        .exits(2)
        .says("runs nothing");
    let table = "-- dxc a.hlsl -import-binding-table slots.csv";
    scratch.sh(format!("shaderbug anonymise --no-run {table}")).exits(2).says("by their names");
}

#[test]
fn a_condition_that_only_the_compiler_can_answer_is_not_guessed() {
    let scratch = Scratch::new();
    let with = |condition: &str, flags: &str| {
        scratch.write(
            "a.hlsl",
            format!("#if {condition}\nhalf main();\n#else\nint main();\n#endif\n"),
        );
        scratch.sh(format!("shaderbug anonymise --no-run {flags} a.hlsl -T ps_6_0"))
    };
    with("__HLSL_VERSION == 2016", "-- dxc -Gec").exits(0);
    assert_eq!(scratch.read(SHARED).trim(), "half main();");
    with("__DXC_VERSION_MINOR > 6", "-- dxc").exits(2).says("`__DXC_VERSION_MINOR`");
    with("__ORCA__", "-- console-cc").exits(2).says("`__ORCA__`");
    with("__ORCA__", "--used-only=no -- console-cc").exits(2).says("change an #if");
    with("__DXC_VERSION_RELEASE > 2403", "--used-only=no -- dxc").exits(2).says("`2403`");
}

#[test]
fn registers_in_macros_stay_registers() {
    let scratch = Scratch::new();
    let shader = "#define SKY space100\n#define MAP(name, slot) Buffer<int> name : register(slot, SKY)\n\
                  MAP(fog, t120);\nint main() { return fog[0]; }\n";
    scratch.write("a.hlsl", shader);
    for (flag, registers) in [("--constants=no", ["space100", "t120"]), ("", ["space64", "t65"])] {
        scratch.sh(format!("shaderbug anonymise --used-only=no {flag} a.hlsl")).exits(0);
        let text = scratch.read(SHARED);
        assert!(registers.iter().all(|register| text.contains(register)), "{text}");
    }
}

#[test]
fn a_public_word_in_a_branch_that_is_not_taken_is_renamed_or_listed() {
    let scratch = Scratch::new();
    let shader = "#ifdef __cplusplus\n#define FRAME studio::Matrix\n#define TINT Color\n#endif\nvoid main() {}";
    scratch.write("a.hlsl", shader);
    scratch.sh("shaderbug anonymise --used-only=no a.hlsl").exits(0);
    assert_lacks(&scratch.read(SHARED), "studio Matrix");
    assert!(scratch.read("shaderbug-out/private/audit.txt").contains("`Color`"));
}

#[test]
fn used_only_leaves_out_what_the_entry_point_does_not_reach() {
    let scratch = Scratch::new();
    scratch.write(
        "common.hlsli",
        "float idle() { return cos(1); }\nfloat busy() { return sin(1); }\n",
    );
    let entry = "RWBuffer<float> result;\n[numthreads(1, 1, 1)] void Run() { result[0] = busy(); }";
    scratch.write("a.hlsl", format!("#include \"common.hlsli\"\n{entry}"));
    scratch.sh("shaderbug anonymise --used-only a.hlsl -T cs_6_0 -E Run").exits(0);
    let text = scratch.read(SHARED);
    assert!(text.contains("sin(") && !text.contains("cos("), "{text}");
    scratch.sh("cd shaderbug-out/share && sh repro.sh").exits(0);

    for (flags, has_unused) in [("", false), ("-E Run", false), ("--used-only=no", true)] {
        scratch.sh(format!("shaderbug anonymise a.hlsl {flags}")).exits(0);
        let text = scratch.read(SHARED);
        assert!(text.contains("sin(") && text.contains("cos(") == has_unused, "{text}");
    }
    scratch
        .sh("shaderbug anonymise --used-only a.hlsl -E Walk")
        .exits(2)
        .says("no function `Walk`");
    scratch.write("a.hlsl", "float idle() { return cos(1); }\nvoid Run() {}");
    scratch.script("cc", "! grep -q cos \"$1\" || kill -SEGV $$");
    let command = "-- ./cc a.hlsl -T cs_6_0 -E Run";
    scratch
        .sh(format!("shaderbug anonymise --used-only {command}"))
        .exits(2)
        .says("does not reach");
}

#[test]
fn the_owner_sees_real_names_for_those_that_a_reduction_made_up() {
    let scratch = Scratch::new();
    scratch.write(
        "a.hlsl",
        "[numthreads(8, 8, 1)]\nvoid Ripple(uint lane : SV_GroupIndex) { sin(1); }\n",
    );
    // The entry point can only lose its attribute by becoming another function.
    scratch.script(
        "cc",
        r#"tr -d ' \n' <"$1" | grep -q 'void[Rf][A-Za-z0-9_]*(.*){sin(1);}' || exit 0
           grep -q 'numthreads(8, 8, 1)' "$1" || ! grep -qw "$5" "$1" || exit 0
           kill -SEGV $$"#,
    );
    scratch.sh("shaderbug reduce --smallest -- ./cc a.hlsl -T cs_6_0 -E Ripple").exits(0);
    assert!(scratch.read("shaderbug-out/private/best.hlsl").contains("Ripple_t"));
    assert!(scratch.read("shaderbug-out/private/origins.txt").contains("void Ripple("));
    assert!(
        scratch.read("shaderbug-out/private/names.tsv").contains("\tRipple\tfunction\ta.hlsl:2")
    );
}
