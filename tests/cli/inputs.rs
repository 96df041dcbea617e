//! Files as users really save them, and input past the limits.

use crate::common::{INVALID, Ran, Scratch, with_corpus};

const MAIN: &str = "// caf\u{e9}\n#include \"parts/bins.h\"\n#define ADD(old) \\\n  bins.InterlockedAdd(0, STEP, old)\nvoid Count() { uint old; ADD(old); }\n";
const HEADER: &str = "#pragma once\n// na\u{ef}ve\nRWByteAddressBuffer bins;\n";

type Saver = fn(&str) -> Vec<u8>;

const SAVERS: [(&str, Saver); 8] = [
    ("clean", |text| text.into()),
    ("CRLF", |text| text.replace('\n', "\r\n").into()),
    ("CR", |text| text.replace('\n', "\r").into()),
    ("BOM", |text| format!("\u{feff}{text}").into()),
    ("UTF-16 LE", |text| {
        format!("\u{feff}{}", text.replace('\n', "\r\n"))
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect()
    }),
    ("UTF-16 BE", |text| {
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect()
    }),
    ("Latin-1", |text| text.chars().map(|it| it as u8).collect()),
    ("no final newline", |text| text.trim_end().into()),
];

/// Runs `result` on files that are saved in each way, and expects one answer.
#[track_caller]
fn agree(files: &[(&str, &str)], result: impl Fn(&Scratch) -> String) -> String {
    let answers = SAVERS.map(|(way, save)| {
        let scratch = Scratch::new();
        files.iter().for_each(|(name, text)| scratch.write(name, save(text)));
        (way, result(&scratch))
    });
    answers.iter().for_each(|(way, answer)| assert_eq!(*answer, answers[0].1, "{way}"));
    answers[0].1.clone()
}

fn reduced(scratch: &Scratch, arguments: &[&str]) -> String {
    scratch.shaderbug(&[&["reduce"], arguments].concat()).exits(0);
    scratch.read("shaderbug-out/share/repro.hlsl")
}

#[test]
fn shaders_includes_and_response_files() {
    let files = [
        ("a.hlsl", MAIN),
        ("parts/bins.h", HEADER),
        ("flags.rsp", "-T cs_6_0 \\\n -E Count\n-D STEP=1\n"),
    ];
    let result =
        agree(&files, |it| reduced(it, &["--", "shaderbug", "compile", "a.hlsl", "@flags.rsp"]));
    assert!(result.contains("buf0.InterlockedAdd"), "{result}");
}

#[test]
fn command_lists_and_logs() {
    let list = "# caf\u{e9}\nshaderbug compile a.hlsl \\\n  -T cs_6_0\n\nshaderbug compile a.hlsl -T cs_6_0 -fcgl -Vd\n";
    let counts = agree(&[("list", list), ("a.hlsl", INVALID)], |it| {
        it.sh("shaderbug triage --commands list --no-reduce").exits(1);
        it.json("shaderbug-out/result.json")["counts"].to_string()
    });
    assert_eq!(counts, r#"{"compiled":1,"failed":1,"not_run":0,"rejected":0}"#);
    let log = with_corpus(Scratch::new())
        .read("corpus/logs/clang-windows.log")
        .replace("Work", "B\u{fc}ro");
    let read =
        agree(&[("log", &log)], |it| it.sh("shaderbug signature --json log").exits(0).stdout);
    assert!(read.contains("handle has no binding"), "{read}");
}

#[test]
fn ir_as_text() {
    let corpus = with_corpus(Scratch::new());
    for name in ["decals.ll", "tides.spvasm"] {
        let text = format!("; caf\u{e9}\n{}", corpus.read(format!("corpus/ir/{name}")));
        let result = agree(&[(name, &text)], |it| {
            it.shaderbug(&["anonymise", name]).exits(0);
            it.read_all("shaderbug-out/share")
        });
        assert!(result.to_lowercase().contains("phi"), "{result}");
    }
}

#[test]
fn names_paths_and_spellings_of_includes() {
    let with = |name: &str, include: &str| {
        let scratch = Scratch::new();
        scratch.write(
            format!("m\u{e4}in d'ir/{name}"),
            MAIN.replace("#include \"parts/bins.h\"", include),
        );
        scratch.write("more \u{3b1}/parts/bins.h", HEADER);
        let line = format!(
            "shaderbug compile \"m\u{e4}in d'ir/{name}\" \\\n -T cs_6_0 -E Count -DSTEP=1 -I 'more \u{3b1}'"
        );
        reduced(&scratch, &["--", &line])
    };
    let clean = with("a.hlsl", "#include \"parts/bins.h\"");
    for (name, include) in [
        ("A.HLSL", "#include <parts/bins.h>"),
        ("a b.fx", "#include \"parts\\bins.h\""),
        ("a.usf", "#include \"../more \u{3b1}/parts/bins.h\"\n#include <parts/bins.h>"),
        ("a.compute", "#define PART \"parts/bins.h\"\n#include PART"),
    ] {
        assert_eq!(with(name, include), clean, "{name}");
    }
}

/// With 2 GB of address space and 20 s of CPU time.
fn capped(scratch: &Scratch, file: &str) -> Ran {
    scratch.sh(format!("ulimit -v 2000000 && ulimit -t 20 && shaderbug reduce {file} -T cs_6_0"))
}

#[test]
fn input_past_a_limit_is_refused() {
    let scratch = Scratch::new();
    let doubling: String = (1..60).map(|n| format!("#define M{n} M{0} M{0}\n", n - 1)).collect();
    for (text, cause) in [
        ("(".repeat(20_000), "nest deeper than the limit"),
        ("#include \"a.hlsl\"\n".into(), "limit of 200"),
        (doubling + "M59\n", "macro"),
        ("a\0b\0;\0\n\0".into(), "byte order mark"),
        ("DXBC....".into(), "container"),
    ] {
        scratch.write("a.hlsl", text);
        capped(&scratch, "a.hlsl").exits(2).says(cause);
    }
    std::fs::File::create(scratch.path("huge.hlsl")).unwrap().set_len(8 << 30).unwrap();
    capped(&scratch, "huge.hlsl").exits(2).says("limit of 32 MB");
}

#[test]
fn deep_nesting_within_the_limit_is_reduced() {
    let scratch = Scratch::new();
    let deep = |open: &str, close: &str| format!("{}1{}", open.repeat(9000), close.repeat(9000));
    let chain = "1 + ".repeat(30_000);
    scratch.write(
        "a.hlsl",
        format!(
            "int a = {}; void f() {} int b = {chain} 1; int c = ddx(1);",
            deep("(", ")"),
            deep("{", "}")
        ),
    );
    scratch.script("test.sh", "grep -q ddx a.hlsl");
    scratch.sh("shaderbug reduce --smallest a.hlsl --test ./test.sh").exits(0).says("-> 1 tokens");
    scratch.sh("shaderbug reduce -o valid a.hlsl --test ./test.sh").exits(0);
    assert!(scratch.json("valid/result.json")["tokens_after"].as_u64().unwrap() < 20);
}

#[test]
fn an_include_is_found_in_its_compilers_own_order() {
    for (compiler, found) in
        [("dxc", "sin"), ("glslang", "sin"), ("clang-dxc", "cos"), ("slangc", "cos")]
    {
        let scratch = Scratch::new();
        scratch.write("top/a.hlsl", "#include \"sub/b.h\"\n");
        scratch.write("top/sub/b.h", "#include \"c.h\"\n");
        scratch.write("top/c.h", "sin\n");
        scratch.write("inc/c.h", "cos\n");
        scratch.script(compiler, "test -s \"$1\" && echo 'LLVM ERROR: any'");
        scratch
            .sh(format!(
                "shaderbug reduce --keep-names --max-tries 0 -- ./{compiler} top/a.hlsl -Iinc"
            ))
            .exits(0);
        assert_eq!(scratch.read("shaderbug-out/private/best.hlsl").trim(), found, "{compiler}");
    }
}
