//! Asks the compilers which words they know, and compares that with the shader vocabulary.
//! A word that it lacks would be renamed, and one too many could be somebody's secret.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use reducers::hlsl::{Dialect, Hlsl};
use reducers::lexicon::Lexicon;
use regex::Regex;

use crate::common::{Ran, Scratch, repository};

type Words = BTreeSet<String>;

fn captures(pattern: &str, text: &str) -> Words {
    Regex::new(pattern).unwrap().captures_iter(text).map(|found| found[1].to_owned()).collect()
}

/// The names in a library's bytes, among which are all that it can know.
fn names_in(library: &Path, pattern: &str) -> Words {
    let (pattern, bytes) = (regex::bytes::Regex::new(pattern).unwrap(), fs::read(library).unwrap());
    pattern.find_iter(&bytes).map(|it| String::from_utf8_lossy(it.as_bytes()).into()).collect()
}

/// The largest file whose name starts with `name`, in `folder` as seen from a program's own.
fn library(scratch: &Scratch, program: &str, folder: &str, name: &str) -> PathBuf {
    let found = scratch.sh(format!("command -v {program}")).exits(0).stdout;
    let folder = Path::new(found.trim()).canonicalize().unwrap().with_file_name(folder);
    let files = fs::read_dir(folder).unwrap().flatten();
    let named = files.filter(|file| file.file_name().to_string_lossy().starts_with(name));
    named.max_by_key(|file| file.metadata().unwrap().len()).unwrap().path()
}

/// All that a compiler prints for a shader of one line for each word.
fn ask(
    scratch: &Scratch,
    command: &str,
    head: &str,
    words: &[&String],
    line: impl Fn(usize, &str) -> String,
) -> String {
    let lines: String = words.iter().enumerate().map(|(at, word)| line(at, word) + "\n").collect();
    let file = command.split(' ').find(|word| word.starts_with("probe.")).unwrap();
    scratch.write(file, format!("{head}{lines}"));
    scratch.sh(format!("{command} 2>&1")).stdout
}

#[track_caller]
fn assert_listed(known: &Words, at_least: usize) {
    assert_listed_in(Dialect::Hlsl, known, at_least);
}

#[track_caller]
fn assert_listed_in(dialect: Dialect, known: &Words, at_least: usize) {
    assert!(known.len() >= at_least, "the compiler gave only {known:?}");
    let hlsl = Hlsl::of(dialect);
    let missing: Vec<&str> =
        known.iter().map(String::as_str).filter(|it| !hlsl.is_public(it)).collect();
    assert!(missing.is_empty(), "add these to the vocabulary: {}", missing.join(" "));
}

fn list(name: &str) -> String {
    fs::read_to_string(repository().join("reducers/src/hlsl/vocabulary").join(name)).unwrap()
}

/// The words under a heading of a list.
fn listed(name: &str, heading: &str) -> Words {
    let (list, heading) = (list(name), format!("[{heading}]\n"));
    let sections = list.split("\n\n").filter_map(|section| Some(section.split_once(&heading)?.1));
    let words: Words = sections.flat_map(str::split_whitespace).map(str::to_owned).collect();
    assert!(!words.is_empty(), "{name} has no {heading}");
    words
}

/// The words under one of the comments in the list that was made from the compilers' answers.
#[track_caller]
fn assert_known(comment: &str, known: &Words) {
    let list = list("glslang.txt") + "\n" + &list("compilers.txt");
    let section = list.split("\n\n").find(|section| section.starts_with(&format!("# {comment}")));
    let words = section.unwrap().lines().skip(2).flat_map(str::split_whitespace);
    let strange: Vec<&str> = words.filter(|word| !known.contains(*word)).collect();
    assert!(strange.is_empty(), "the compiler does not know these: {}", strange.join(" "));
}

#[test]
fn glslangs_functions_and_variables() {
    let scratch = Scratch::with_compilers();
    let stages = "vert tesc tese geom frag comp mesh task rgen rint rahit rchit rmiss rcall";
    let vulkan = stages.split(' ').map(|stage| (stage, "460", "-V --target-env vulkan1.3"));
    let versions = ["460 compatibility", "320 es", "100"];
    let opengl = versions.into_iter().flat_map(|it| [("vert", it, ""), ("frag", it, "")]);
    let mut known = Words::new();
    for (stage, version, flags) in vulkan.chain(opengl) {
        scratch.write(format!("a.{stage}"), format!("#version {version}\nvoid main() {{}}"));
        let dump = scratch.sh(format!("glslang {flags} --dump-builtin-symbols a.{stage} 2>&1"));
        known.extend(
            dump.stdout.lines().filter_map(|line| Some(line.split_once(":  ")?.0.to_owned())),
        );
    }
    known.retain(|word| word.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_'));
    assert_listed(&known, 1000);
    assert_listed_in(Dialect::Glsl, &known, 1000);
    assert_known("glslang's built-in variables", &known);
    assert_known("glslang's built-in functions", &known);
}

#[test]
fn glslangs_extensions() {
    let scratch = Scratch::with_compilers();
    let names =
        names_in(&library(&scratch, "glslang", "../lib", "libglslang.so"), r"(?-u)\bGL_\w+");
    // Longer ones are scraps of machine code.
    let names = names.into_iter().filter(|name| name.len() < 64);
    let is_macro = |name: &String| !name.contains(char::is_lowercase) || name.ends_with("_profile");
    let (mut known, extensions): (Words, Words) = names.partition(is_macro);
    let line = |_, name: &str| format!("#extension {name} : warn");
    let log = ask(
        &scratch,
        "glslang -E probe.frag",
        "#version 460\n",
        &Vec::from_iter(&extensions),
        line,
    );
    known.extend(extensions.difference(&captures(r"not supported: (\w+)", &log)).cloned());
    assert_listed_in(Dialect::Glsl, &known, 200);
    assert_known("glslang's extensions", &known);
}

#[test]
fn glslangs_types_and_layout_qualifiers() {
    let scratch = Scratch::with_compilers();
    let names = names_in(&library(&scratch, "glslang", "../lib", "libglslang.so"), r"(?-u)\w+");
    // The linker lets a string share the end of a longer one, and short ones are built in registers.
    let is_absent =
        |word: &&String| word.len() > 16 && !names.iter().any(|name| name.ends_with(*word));
    let headings = ["keyword", "qualifier", "type", "glsl variable", "glsl function", "field"];
    let words: Words = headings.iter().flat_map(|it| listed("glsl-only.txt", it)).collect();
    assert_eq!(words.iter().filter(is_absent).collect::<Vec<_>>(), [""; 0]);

    let mut settings = listed("glsl-only.txt", "setting");
    // These belong to `spirv_instruction` and its like, and to a pragma.
    settings
        .retain(|word| !["capabilities", "extensions", "id", "invariant"].contains(&word.as_str()));
    settings.insert("orca".into());
    for stage in ["frag", "comp", "geom", "rgen", "vert", "mesh"] {
        let forms = |_, word: &str| format!("layout({word}) in;\nlayout({word} = 1) in;");
        let command = format!("glslang -V -C probe.{stage}");
        let log = ask(&scratch, &command, "#version 460\n", &Vec::from_iter(&settings), forms);
        let alone = captures(r"'(\w+)' : unrecognized layout identifier", &log);
        let with_value = captures(r"'(\w+)' : there is no such layout identifier", &log);
        settings = &alone & &with_value;
    }
    assert_eq!(settings, Words::from(["orca".into()]));
}

#[test]
fn slangs_own_words() {
    let scratch = Scratch::with_compilers();
    let globals = listed("slang-only.txt", "predeclared");
    let asked = [&"orca".to_owned()].into_iter().chain(&globals).cloned().collect::<Words>();
    let line = |at, name: &str| format!("void probe_{at}() {{ ({name}); }}");
    let log = ask(&scratch, "slangc probe.slang", "", &Vec::from_iter(&asked), line);
    assert_eq!(captures(r"undefined identifier '(\w+)'", &log), Words::from(["orca".into()]));

    // The library holds the source of the core module.
    let library = library(&scratch, "slangc", ".", "libslang-compiler");
    let names = names_in(&library, r"(?-u)\w+");
    // Some of its functions are named only in the compiled module, each after its length.
    scratch.sh("slangc -archive-type riff -save-core-module core.bin").exits(0);
    let symbols = Vec::from_iter(names_in(&scratch.path("core.bin"), r"(?-u)_S4core\w+")).join(" ");
    let functions: Words = (Regex::new(r"([1-9]\d?)([A-Za-z]{4,}(?:16|32|64)?)(?:p\d+p|g\d+[Tv])")
        .unwrap())
    .captures_iter(&symbols)
    .filter(|found| found[1] == found[2].len().to_string())
    // The `8ToUint16` of `unpackUint4x8ToUint16` is the end of a longer name.
    .filter(|found| !found[2].starts_with("ToUint"))
    .map(|found| found[2].to_owned())
    .collect();
    assert_listed_in(Dialect::Slang, &functions, 500);
    let names = &names | &functions;
    for heading in ["qualified", "core member", "requirement", "capability"] {
        let strange: Vec<_> =
            listed("slang-only.txt", heading).difference(&names).cloned().collect();
        assert_eq!(strange, [""; 0], "slangc does not have these");
    }
    let declared = Vec::from_iter(names_in(&library, r"(?-u)attribute_syntax *\[ *\w+")).join(" ");
    assert_listed_in(Dialect::Slang, &captures(r"\[ *(\w+)", &declared), 90);
}

#[test]
fn clangs_builtins() {
    let scratch = Scratch::with_compilers();
    let mut known = Words::new();
    for clang in ["clang-dxc-21", "clang-dxc-22", "clang-dxc-23"] {
        let names =
            names_in(&library(&scratch, clang, "../lib", "libclang-cpp"), r"(?-u)__builtin_\w+");
        let line = |_, name: &str| format!("#if __has_builtin({name})\n\"{name}\"\n#endif");
        let command = format!("{clang} probe.hlsl -T lib_6_6 -spirv -Xclang -E");
        let printed = ask(&scratch, &command, "", &Vec::from_iter(&names), line);
        known.extend(captures(r#"(?m)^"(\w+)""#, &printed));
    }
    assert_listed(&known, 800);
    assert_known("clang's", &known);
}

#[test]
fn slangs_core_module() {
    let scratch = Scratch::with_compilers();
    let names =
        names_in(&library(&scratch, "slangc", ".", "libslang-compiler"), r"(?-u)[A-Za-z_]\w+");
    let (hlsl, word) = (
        Hlsl::of(Dialect::Hlsl),
        Regex::new("^[^_].*[a-z]{2}|^[a-z]{3}|^[^_]*[A-Z]_[A-Z]").unwrap(),
    );
    // A keyword would end the parse, so only what is new or from the answers is asked about.
    let answers =
        fs::read_to_string(repository().join("reducers/src/hlsl/vocabulary/compilers.txt"));
    let answers = captures(r"(\w+)", answers.unwrap().split("# Slang's").nth(1).unwrap());
    let is_asked = |name: &&String| {
        name.len() <= 80
            && !name.starts_with('_')
            && (answers.contains(*name) || word.is_match(name) && !hlsl.is_public(name))
    };
    let mut known = Words::new();
    for names in names.iter().filter(is_asked).collect::<Vec<_>>().chunks(4000) {
        let line = |at, name: &str| format!("void probe_{at}() {{ ({name}); }}");
        let undefined = captures(
            r"undefined identifier '(\w+)'",
            &ask(&scratch, "slangc probe.slang", "", names, line),
        );
        known.extend(
            names.iter().filter(|name| !undefined.contains(**name)).map(|&name| name.clone()),
        );
    }
    assert_listed(&known, 250);
    assert_known("Slang's", &known);
}

/// Puts DXC's library and a program that calls it in the scratch folder, and gives their command.
fn install_dxc(scratch: &Scratch) -> String {
    let mut installer = Command::new(repository().join("scripts/install-windows-tools"));
    let tools = PathBuf::from(Ran::of(&mut installer).exits(0).stdout.trim());
    fs::copy(tools.join("dxc-1.9.2602/dxcompiler.dll"), scratch.path("dxcompiler.dll")).unwrap();
    fs::copy(repository().join("tests/windows/dxc.c"), scratch.path("dxc.c")).unwrap();
    scratch.sh("x86_64-w64-mingw32-gcc dxc.c -municode -lole32 -o dxc.exe").exits(0);
    // Wine's services would keep a pipe open, so the log goes to a file. Wine now and then ends a
    // program before it has said anything, so its server is kept up, and a silent run is repeated.
    let (prefix, temporary) = (tools.join("wine"), std::env::temp_dir());
    let variables = format!("WINEPREFIX={prefix:?} WINEDEBUG=-all TMPDIR={temporary:?}");
    scratch.script(
        "dxc",
        format!(
            "export {variables}
            wineserver --persistent=10 >/dev/null 2>&1
            for attempt in 1 2 3; do
                timeout 120 wine dxc.exe \"$@\" >log 2>&1 </dev/null
                [ -s log ] && break
            done
            cat log"
        ),
    );
    "./dxc probe.hlsl -T lib_6_9".into()
}

#[test]
fn dxcs_keywords_intrinsics_and_methods() {
    let scratch = Scratch::new();
    let dxc = install_dxc(&scratch);
    let strings = names_in(&scratch.path("dxcompiler.dll"), r"(?-u)\x00[A-Za-z_]\w{1,80}\b");
    let mut names: Words = strings.iter().map(|string| string[1..].to_owned()).collect();
    let known = |names: &Words, flags: &str, parameter: &str, statement: &str| -> Words {
        let line = |at, name: &str| {
            format!("void probe_{at}({parameter}) {{ {}; }}", statement.replace("NAME", name))
        };
        let log = ask(&scratch, &format!("{dxc} {flags}"), "", &Vec::from_iter(names), line);
        let unknown = captures(r"(?:undeclared identifier|no member named) '(\w+)'", &log);
        assert!(!unknown.is_empty(), "{log}");
        names.difference(&unknown).cloned().collect()
    };
    // Keywords get another error after a qualifier. Elsewhere they would derail the parser.
    let keywords = known(&names, "", "", "dx::NAME()");
    assert_listed(&keywords, 200);
    // DXC crashes on a `printf` without a string.
    names.retain(|name| !keywords.contains(name) && name != "printf");
    let declared = known(&names, "", "", "NAME");
    assert_listed(&declared, 150);
    assert_listed(&known(&names, "-spirv", "", "vk::NAME"), 20);
    for object in ["Texture2D", "RWByteAddressBuffer", "RayQuery<0>", "dx::HitObject"] {
        assert_listed(&known(&names, "", &format!("{object} it"), "it.NAME()"), 5);
    }
    // An intrinsic is declared only for a call that fits it. Probes with arguments crash DXC, so
    // this finds those that take none.
    names.retain(|name| !declared.contains(name));
    assert_listed(&known(&names, "", "", "NAME()"), 40);
    assert_listed(
        &names.into_iter().filter(|it| it.len() > 3 && it.starts_with("SV_")).collect(),
        30,
    );
}
