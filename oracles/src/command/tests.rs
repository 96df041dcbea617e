//! Command lines as users paste them.

use std::fs;

use super::*;

fn parse_in(folder: &Path, line: &str) -> Command {
    Command::parse(&[line.to_owned()], folder, None).unwrap()
}

fn parse(line: &str) -> Command {
    parse_in(Path::new("/nowhere"), line)
}

/// Each argument, as `Role:value` or, where it has no role, as its words in brackets.
fn roles(command: &Command) -> String {
    let show = |arg: &Arg| match arg.role {
        Role::Other => format!("[{}]", arg.words().join(" ")),
        role => format!("{role:?}:{}", arg.value()),
    };
    command.args().map(show).collect::<Vec<_>>().join(" ")
}

#[test]
fn each_compiler_has_its_roles() {
    let cases = [
        (
            "/b/clang-dxc a.hlsl -E Go -Tcs_6_2 /DX=1 -D Y /I inc -Fo o.dxo -Xclang -E -HV 2021",
            "clang-dxc",
            "Input:a.hlsl Entry:Go Profile:cs_6_2 Define:X=1 Define:Y IncludeDir:inc \
             Output:o.dxo [-Xclang -E] [-HV 2021]",
        ),
        (
            "clang-23 --driver-mode=dxc /EGo /Zi /Data/A.HLSL",
            "clang-dxc",
            "Mode:dxc Entry:Go [/Zi] Input:/Data/A.HLSL",
        ),
        (
            "clang -cc1 -main-file-name a.hlsl -hlsl-entry Go -ferror-limit 19 -x hlsl b.hlsl",
            "clang-cc1",
            "Mode:-cc1 [-main-file-name a.hlsl] Entry:Go [-ferror-limit 19] Mode:hlsl Input:b.hlsl",
        ),
        (
            "DXC.exe -spirv -fvk-b-shift 0 1 a.usf -Fca.txt",
            "dxc",
            "[-spirv] [-fvk-b-shift 0 1] Input:a.usf Output:a.txt",
        ),
        (
            "glslangValidator -D -DX -V -S comp -e main --sep Go -Iinc a.hlsl -o a.spv",
            "glslang",
            "[-D] Define:X [-V] Profile:comp [-e main] Entry:Go IncludeDir:inc Input:a.hlsl \
             Output:a.spv",
        ),
        (
            "glslc -fshader-stage=comp -fentry-point=Go -x hlsl a.fx -oa.spv",
            "glslc",
            "Profile:comp Entry:Go [-x hlsl] Input:a.fx Output:a.spv",
        ),
        (
            "slangc a.slang -target spirv -profile hs_6_2 -entry Go -o a.spv",
            "slangc",
            "Input:a.slang [-target spirv] Profile:hs_6_2 Entry:Go Output:a.spv",
        ),
        ("llc-22 -mtriple dxil a.ll -o=a.s", "llc", "[-mtriple dxil] Input:a.ll Output:a.s"),
        ("opt -S a.bc -passes=sroa", "opt", "[-S] Input:a.bc [-passes=sroa]"),
        ("llvm-spirv-15 -r a.spv -o a.bc", "llvm-spirv", "[-r] Input:a.spv Output:a.bc"),
        ("spirv-opt -O a.spv -o b.spv", "spirv-opt", "[-O] Input:a.spv Output:b.spv"),
        (
            "spirv-val --target-env vulkan1.3 a.spv",
            "spirv-val",
            "[--target-env vulkan1.3] Input:a.spv",
        ),
        (
            "spirv-cross a.spv --msl --entry Go --output a.metal",
            "spirv-cross",
            "Input:a.spv [--msl] Entry:Go Output:a.metal",
        ),
        (
            "cc9 a.glsl a.spv && spirv-val a.spv",
            "unknown",
            "Input:a.glsl Output:a.spv Intermediate:a.spv",
        ),
        ("fxc /T ps_5_0 /E Go a.fx", "unknown-like-dxc", "Profile:ps_5_0 Entry:Go Input:a.fx"),
    ];
    for (line, compiler, expected) in cases {
        let command = parse(line);
        assert_eq!(
            (command.compiler().name.as_str(), roles(&command).as_str()),
            (compiler, expected)
        );
        assert_eq!(command.to_string(), line);
        assert_eq!(Command::try_from(words::Words::from(command.clone())).unwrap(), command);
    }
}

#[test]
fn an_unknown_compiler_needs_only_the_input_named() {
    let named =
        |line: &str| Command::parse(&[line.into()], Path::new("/x"), Some("a.src".as_ref()));
    assert_eq!(roles(&named("cc9 -fast ./a.src -o b").unwrap()), "[-fast] Input:./a.src Output:b");
    assert_eq!(roles(&named("cc9 --source=a.src").unwrap()), "Input:a.src");
    assert_eq!(named("cc9 b.src").unwrap_err().to_string(), "the command does not name a.src");
}

#[test]
fn a_pipeline_keeps_the_file_between_its_stages() {
    let mut command =
        parse("V=1 /k/glslang -V Big.comp -o b/Big.spv && /k/spirv-val b/Big.spv 2>&1");
    assert_eq!(command.droppable(), [(0, 0)]);
    command.set_input("repro.comp");
    command.rename_outputs("out");
    assert_eq!(
        command.without(&[(0, 0)]).shell_script(),
        r#"V=1 "${COMPILER:-glslang}" repro.comp -o out.spv && spirv-val out.spv"#
    );
}

#[test]
fn renamed_outputs_never_replace_the_input() {
    let mut command = parse("spirv-opt repro.spv -o Big.spv");
    command.rename_outputs("repro");
    assert_eq!(command.to_string(), "spirv-opt repro.spv -o repro1.spv");
}

#[test]
fn line_continuations_join_the_command() {
    for continuation in ["\\\n", "\\\r\n", "\\ \n", "^\r\n", "`\n"] {
        let command = parse(&format!("dxc 'my file.hlsl' {continuation}   -E Go"));
        assert_eq!(roles(&command), "Input:my file.hlsl Entry:Go", "{continuation:?}");
    }
}

#[test]
fn printed_words_stay_text() {
    let mut command = parse("dxc a.hlsl");
    command.stages[0].push(&["-D", "X=$(it's `a` \"b\")"]);
    assert_eq!(parse(&command.to_string()), command);
}

#[test]
fn response_files_read_alike_in_any_usual_encoding() {
    let text = "-E Go\r\n\"é x.hlsl\"\r\n@more.rsp";
    let utf16 = [0xfeff].into_iter().chain(text.encode_utf16()).flat_map(u16::to_le_bytes);
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("more.rsp"), b"# caf\xe9\n-DX").unwrap();
    for bytes in [text.into(), format!("\u{feff}{text}").into_bytes(), utf16.collect()] {
        fs::write(folder.path().join("a.rsp"), bytes).unwrap();
        assert_eq!(
            roles(&parse_in(folder.path(), "dxc @a.rsp")),
            "Entry:Go Input:é x.hlsl Define:X"
        );
    }
}

#[test]
fn a_crash_script_runs_beside_its_source() {
    let folder = tempfile::tempdir().unwrap();
    let script = "# Crash reproducer for clang version 23\n# Driver args: \"it's\"\n \
                  \"/b/clang-23\" \"-cc1\" \"-x\" \"hlsl\" \"a-1f.hlsl\"\n";
    fs::write(folder.path().join("a-1f.sh"), script).unwrap();
    let command = parse(&format!("sh {}", folder.path().join("a-1f.sh").display()));
    assert_eq!(command.compiler().name.as_str(), "clang-cc1");
    assert_eq!(command.input_path(), Some(folder.path().join("a-1f.hlsl")));
}

#[test]
fn what_cannot_be_a_command_is_named() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("loop"), "@loop").unwrap();
    for (line, cause) in [
        ("dxc 'a.hlsl", "never closed"),
        ("dxc a.hlsl &&", "empty"),
        ("dxc a.hlsl | grep x", "only `&&`"),
        ("dxc @gone", "no such file: gone"),
        ("dxc @loop", "never ends"),
    ] {
        let error = Command::parse(&[line.into()], folder.path(), None).unwrap_err().to_string();
        assert!(error.contains(cause), "{line}: {error}");
    }
}

#[test]
fn each_compiler_predefines_its_macros() {
    for (line, has, lacks) in [
        (
            "dxc a.hlsl -T ms_6_5 -HV 202x -DX=2",
            "__clang__ __HLSL_VERSION=2029 __SHADER_TARGET_STAGE=13 __SHADER_TARGET_MINOR=5 X=2",
            "__HLSL_VERSION=2021 __spirv__",
        ),
        ("dxc a.hlsl /HV 2018 -spirv", "__HLSL_VERSION=2018 __spirv__", "__SHADER_TARGET_MAJOR"),
        ("clang-dxc a.hlsl -T cs_6_2 -spirv", "__HLSL_VERSION=2028 __SPIRV", "__SHADER_TARGET_M"),
        ("clang -cc1 -triple spirv-vulkan a.hlsl", "__spirv__", "__hlsl_dx_compiler"),
        ("slangc a.hlsl", "__HLSL__ __SLANG__=0", "__HLSL__=0"),
        ("slangc a.slang", "__HLSL__=0 __SLANG__", "__SLANG__=0"),
    ] {
        let defines = parse(line).all_defines();
        for wanted in has.split(' ') {
            assert!(defines.iter().any(|define| define == wanted), "{line}: {defines:?}");
        }
        for unwanted in lacks.split(' ') {
            assert!(
                !defines.iter().any(|define| define.starts_with(unwanted)),
                "{line}: {defines:?}"
            );
        }
    }
}
