use serde_json::{Value, json};

use crate::common::Scratch;

/// The embedded compiler makes invalid SPIR-V of an atomic whose value is signed.
const HEADER: &str = "RWByteAddressBuffer bins : register(u0);\n\nvoid Count(uint bin)\n{\n\tuint old;\n\tbins.InterlockedAdd(bin * 4, 1, old);\n}\n";
const CALL: &str = "-- shaderbug compile a.hlsl -T cs_6_0";
const PATCH: &str = "shaderbug-out/private/workaround.patch";

fn shader(start: &str, body: &str) -> String {
    format!(
        "{start}\n[numthreads(8, 1, 1)]\nvoid main(uint lane : SV_GroupIndex)\n{{\n\tuint old;\n{body}}}\n"
    )
}

fn result(scratch: &Scratch) -> Value {
    scratch.json("shaderbug-out/result.json")
}

fn places(result: &Value) -> Vec<String> {
    let place = |place: &Value| {
        format!("{}:{}:{}", place["file"].as_str().unwrap(), place["line"], place["column"])
    };
    result["places"].as_array().unwrap().iter().map(place).collect()
}

#[test]
fn every_place_is_found_and_only_those_are_patched() {
    let scratch = Scratch::new();
    scratch.write("inc/bins.hlsli", HEADER);
    let body = "\tCount(lane);\n\tbins.InterlockedAdd(64, lane, old);\n\tif (old > 3)\n\t\tbins.InterlockedAdd(68, 2, old); // Rare.\n\tbins.InterlockedOr(72, 8, old);\n";
    scratch.write("a.hlsl", shader("#include \"inc/bins.hlsli\"", body));
    let before = scratch.read("a.hlsl") + &scratch.read_all("inc");
    scratch
        .sh(format!("shaderbug workaround {CALL}"))
        .exits(0)
        .says("a.hlsl:9:8: bins.InterlockedAdd(68, 2, old);")
        .says("another failure shows: Invalid output: AtomicOr");
    assert_eq!(scratch.read("a.hlsl") + &scratch.read_all("inc"), before);
    assert_eq!(places(&result(&scratch)), ["a.hlsl:9:8", "inc/bins.hlsli:6:7"]);
    assert!(scratch.read("shaderbug-out/share/report.md").contains("It needs `InterlockedAdd`."));
    scratch.sh(format!("git apply {PATCH} && {}", &CALL[3..])).exits(0);
    let patched = before
        .replace(", 1, old", ", (uint)1, old")
        .replace(", 2, old", ", (uint)2, old")
        .replace(", 8, old", ", (uint)8, old");
    assert_eq!(scratch.read("a.hlsl") + &scratch.read_all("inc"), patched);

    // No patch is left of the run before.
    scratch.sh(format!("shaderbug workaround {CALL}")).exits(2).says("does not fail");
    assert!(!scratch.path(PATCH).exists() && !scratch.path("shaderbug-out/result.json").exists());
}

#[test]
fn a_place_in_a_macro_names_its_use_and_its_definition() {
    let scratch = Scratch::new();
    let start = "RWByteAddressBuffer bins : register(u0);\n#define COUNT(bin) \\\n    bins.InterlockedAdd((bin) * 4, 1, old)";
    scratch.write("a.hlsl", shader(start, "\tCOUNT(lane);\n\tCOUNT(lane + 8);\n"));
    scratch
        .sh(format!("shaderbug workaround {CALL}"))
        .exits(0)
        .says("a.hlsl:3:10: note: in the macro");
    assert_eq!(places(&result(&scratch)), ["a.hlsl:8:2", "a.hlsl:9:2"]);
    let expected = scratch.read("a.hlsl").replace(", 1, old", ", (uint)1, old");
    scratch.sh(format!("git apply {PATCH}")).exits(0);
    assert_eq!(scratch.read("a.hlsl"), expected);
}

#[test]
fn a_patch_keeps_each_byte_of_a_file_as_it_was_saved() {
    let text = shader("#include \"../lib dir/bins.hlsli\"", "\tCount(lane);\n");
    let header = HEADER.replace("old);", "old); // Gr\u{f6}\u{df}e").trim_end().to_owned();
    let utf16 = |text: &str| {
        "\u{feff}".encode_utf16().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect()
    };
    type Form<'a> = &'a dyn Fn(&str) -> Vec<u8>;
    let forms: [Form<'_>; 4] = [
        &|text| text.replace('\n', "\r\n").into(),
        &|text| format!("\u{feff}{text}").into(),
        &|text| text.chars().map(|letter| letter as u8).collect(),
        &utf16,
    ];
    for save in forms {
        let scratch = Scratch::new();
        scratch.write("my shaders/a.hlsl", &text);
        scratch.write("lib dir/bins.hlsli", save(&header));
        scratch
            .sh(format!("git init -q && cd 'my shaders' && shaderbug workaround {CALL}"))
            .exits(0);
        let result = scratch.json("my shaders/shaderbug-out/result.json");
        assert_eq!(places(&result), ["../lib dir/bins.hlsli:6:7"]);
        scratch
            .sh(format!(
                "cd 'my shaders' && {} {PATCH}",
                result["patch_details"]["apply_with"].as_str().unwrap()
            ))
            .exits(0);
        assert_eq!(
            std::fs::read(scratch.path("lib dir/bins.hlsli")).unwrap(),
            save(&header.replace(", 1,", ", (uint)1,"))
        );
    }
}

#[test]
fn a_patch_applies_where_a_subfolder_has_the_name_of_the_commands_folder() {
    let scratch = Scratch::new();
    scratch.write("gfx/a.hlsl", shader("#include \"gfx/bins.hlsli\"", "\tCount(lane);\n"));
    scratch.write("gfx/gfx/bins.hlsli", HEADER);
    scratch.sh(format!("git init -q && cd gfx && shaderbug workaround {CALL}")).exits(0);
    let result = scratch.json("gfx/shaderbug-out/result.json");
    let apply = result["patch_details"]["apply_with"].as_str().unwrap();
    scratch.sh(format!("cd gfx && {apply} {PATCH} && {}", &CALL[3..])).exits(0);
}

/// A compiler that is the embedded one, but crashes if its input or its arguments match.
fn crashing_on(scratch: &Scratch, test: &str) {
    let crash = "echo \"cc: a.cpp:1: void f(): Assertion \\`ok' failed.\" >&2; exit 134";
    scratch.script(
        "dxc",
        format!(
            "[ -r \"$1\" ] || exit 0\nif {test}; then {crash}; fi\nexec shaderbug compile \"$@\""
        ),
    );
}

#[test]
fn flags_are_offered_with_their_cost_but_none_that_drops_a_check() {
    let scratch = Scratch::new();
    scratch.write(
        "a.hlsl",
        shader("RWBuffer<float> b : register(u0);", "\tb[lane] = tanh(b[lane]);\n"),
    );
    crashing_on(&scratch, "grep -q 'tanh' \"$1\" && ! echo \"$*\" | grep -q -e -O0 -e -Vd");
    scratch
        .sh("shaderbug workaround -- ./dxc a.hlsl -T cs_6_0 -O3")
        .exits(0)
        .says("It needs")
        .says("It compiles with -O0")
        .says("No patch was found. Tried:");
    let result = result(&scratch);
    assert_eq!(
        (&result["commands"], &result["patch"]),
        (&json!([["a.hlsl", "-T", "cs_6_0", "-O0"]]), &Value::Null)
    );
    assert_eq!(places(&result), ["a.hlsl:6:12"]);
    assert!(!scratch.path(PATCH).exists());
}

#[test]
fn a_patch_that_the_second_compiler_reads_otherwise_is_refused() {
    let scratch = Scratch::new();
    scratch.write(
        "a.hlsl",
        shader(
            "RWStructuredBuffer<float> b : register(u0);",
            "\tb[lane] = lerp(b[lane], b[lane + 8], 0.25);\n",
        ),
    );
    crashing_on(&scratch, "grep -q lerp \"$1\"");
    let call = |second: &str| {
        format!(
            "shaderbug workaround --valid-with '{second} a.hlsl -T cs_6_0 -spirv' -- ./dxc a.hlsl -T cs_6_0 -spirv"
        )
    };
    scratch.sh(call("shaderbug compile")).exits(0).says("agree when run");
    assert_eq!(result(&scratch)["patch_details"]["proof"]["kind"], "agreement");
    scratch.script("odd/dxc", crate::common::WRONG_LERP);
    scratch.sh(call("odd/dxc")).exits(0).says("compute different things").says("No way round");
    assert!(!scratch.path(PATCH).exists());
}

#[test]
fn no_rewrite_counts_on_what_another_permutation_changes() {
    let globals = "RWStructuredBuffer<float> b : register(u0), c : register(u1);";
    let conditional = regex::Regex::new("(?s)#if.*#endif\n").unwrap();
    for (start, body, trigger) in [
        ("#define POWER 2", "\tb[lane] = pow(b[lane], POWER);\n", "-e pow -e exp2"),
        ("#define TAPS 2", "\tfor (uint i = 0; i < TAPS; i++) b[i] = lane;\n", "-w for"),
        (
            "",
            "\tRWStructuredBuffer<float> own = b;\n#if SECOND\n\town = c;\n#endif\n\town[lane] = 1;\n",
            "'> [a-z0-9_]* *= '",
        ),
        ("float Spare() { return tanh(b[0]); }", "#if SECOND\n\tb[0] = Spare();\n#endif\n", "tanh"),
    ] {
        for is_fixed in [false, true] {
            let mut text = shader(&format!("{globals}\n{start}"), body);
            if is_fixed {
                text = conditional
                    .replace(&text, "")
                    .replace(" POWER)", " 2)")
                    .replace("< TAPS", "< 2");
            }
            let scratch = Scratch::new();
            scratch.write("a.hlsl", &text);
            crashing_on(&scratch, &format!("grep -q {trigger} \"$1\""));
            scratch.sh("shaderbug workaround -- ./dxc a.hlsl -T cs_6_0").exits(0);
            assert_eq!(scratch.path(PATCH).exists(), is_fixed, "{text}\n{:#}", result(&scratch));
        }
    }
}

#[test]
fn ir_is_said_to_get_no_patch() {
    let scratch = Scratch::new();
    scratch.write("a.ll", "define i32 @f(i32 %a) {\n  %b = sdiv i32 %a, 3\n  ret i32 %b\n}\n");
    scratch.script("t", "grep -q sdiv \"$1\"");
    scratch.sh("shaderbug workaround a.ll --test ./t").exits(0).says("IR has no places");
}

#[test]
fn a_patch_holds_in_the_branches_that_the_command_leaves_out() {
    let globals = "RWStructuredBuffer<float> b : register(u0);";
    let varying = "#if SECOND\n#define LOG(x) b[9] = x\n#define GAIN 3\n#else\n#define LOG(x)\n#define GAIN 4\n#endif";
    let fixed = "#define LOG(x)\n#define GAIN 4";
    let hoisted = "'b.0. = .*b.1'";
    let patch = |start: &str, body: &str, trigger: &str| {
        let scratch = Scratch::new();
        scratch.write("a.hlsl", shader(&format!("{globals}\n{start}"), body));
        crashing_on(&scratch, &format!("grep -q {trigger} \"$1\""));
        scratch.sh("shaderbug workaround -- ./dxc a.hlsl -T cs_6_0").exits(0);
        scratch.path(PATCH).exists().then(|| scratch.read(PATCH))
    };
    // The variable is dead only while the macro is empty.
    for macros in [fixed, varying] {
        let found = patch(macros, "\tfloat level = tanh(1.0);\n\tLOG(level);\n", "tanh");
        assert_eq!(found.is_some(), macros == fixed, "{macros}\n{found:?}");
    }
    // The macro's calls have other types, so the one that fails is spelt out, with the number in it.
    let body = "\tfloat2 pair = lane;\n\tb[0] = SCALED(b[1]);\n\tb[2] = SCALED(pair).x;\n";
    for macros in [fixed, varying] {
        let start = format!("{macros}\n#define SCALED(x) tanh((x) * GAIN)");
        let found = patch(&start, body, "-e SCALED.b -e tanh..b").unwrap_or_default();
        let has_number = found.lines().any(|line| line.starts_with('+') && line.contains("* 4"));
        assert_eq!(has_number, macros == fixed, "{macros}\n{found}");
    }
    let store = "\tb[0] = tanh(b[1]);\n";
    assert_eq!(patch("", &format!("#if SECOND\n\tif (lane > 0)\n#endif\n{store}"), hoisted), None);
    let shadowing = format!("{store}#if SECOND\n\tb[2] = loaded + temp;\n#endif\n");
    let found = patch("", &shadowing, hoisted).unwrap();
    assert!(found.contains("loaded2") || found.contains("temp2"), "{found}");
}

#[test]
fn triage_gives_one_patch_for_a_shared_header() {
    let scratch = Scratch::new();
    scratch.write("shaders/bins.hlsli", HEADER);
    for (name, more) in [("a", ""), ("b", ""), ("c", "\tbins.InterlockedAdd(64, 2, old);\n")] {
        scratch.write(
            format!("shaders/{name}.hlsl"),
            shader("#include \"bins.hlsli\"", &format!("\tCount(lane);\n{more}")),
        );
    }
    let night = "shaderbug triage shaders --causes-limit 0 FLAGS -- shaderbug compile {} -T cs_6_0";
    scratch.sh(night.replace("FLAGS", "--shard 1/1 -o part")).exits(0);
    for call in [
        night.replace("FLAGS", "--workarounds"),
        "shaderbug triage merge part --workarounds --causes-limit 0".into(),
    ] {
        scratch.sh(call).exits(1).says("2 places; 3 of 3 compile with");
        assert_eq!(
            places(&result(&scratch)["groups"][0]),
            ["shaders/bins.hlsli:6:7", "shaders/c.hlsl:7:7"]
        );
        let page = scratch.read("shaderbug-out/index.html");
        assert!(page.contains("shaders/c.hlsl:7:7") && page.contains("joins the patches"));
    }
    let patch = result(&scratch)["groups"][0]["patch"].as_str().unwrap().to_owned();
    scratch.sh(format!("cp {patch} kept.patch; {}", night.replace("FLAGS", ""))).exits(1);
    assert!(!scratch.path(&patch).exists(), "an earlier night's patch has stayed");
    scratch
        .sh(format!("git apply kept.patch && {}", night.replace("FLAGS", "")))
        .exits(0)
        .says("3 compiled");
}
