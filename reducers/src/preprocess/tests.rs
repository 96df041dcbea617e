//! The preprocessor on small trees of files held in memory.

use super::*;
use crate::edit::Document;

struct Memory(Vec<(String, Arc<str>)>);

impl Files for Memory {
    fn find(&mut self, header: &Header, _: &[FileId]) -> Result<Option<FileId>, String> {
        Ok(self.0.iter().position(|(name, _)| *name == header.name))
    }

    fn text(&self, file: FileId) -> Arc<str> {
        self.0[file].1.clone()
    }

    fn name(&self, file: FileId) -> String {
        self.0[file].0.clone()
    }
}

fn run(files: &[(&str, &str)], defines: &[&str], macros: Macros) -> Result<Preprocessed, Error> {
    let files = files.iter().map(|&(name, text)| (name.to_owned(), text.into())).collect();
    let defines: Vec<String> = defines.iter().map(|&define| define.to_owned()).collect();
    preprocess(&mut Memory(files), &defines, macros)
}

fn on_one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn expanded(files: &[(&str, &str)], defines: &[&str]) -> String {
    on_one_line(&run(files, defines, Macros::Expand).unwrap().text)
}

#[track_caller]
fn check(source: &str, expected: &str) {
    assert_eq!(expanded(&[("main", source)], &[]), expected);
}

#[test]
fn expands_macros_and_rescans_them() {
    check("#define N 4\n#define SQ(x) ((x) * (x))\nSQ(N + 1)", "((4 + 1) * (4 + 1))");
    check("#define ID(x) x\n#define CALL ID\nCALL(\n1\n) ID", "1 ID");
    check("#define P (x)\nP", "(x)");
    check("#define A 1\nA\n#undef A\nA", "1 A");
    check("#define F(a, b) b a\nF((1, 2), 3)", "3 (1, 2)");
    check("#define F(x) x\nF(1", "F(1");
}

#[test]
fn a_macro_is_not_expanded_inside_itself() {
    check("#define a a + b\n#define b a\na", "a + a");
    check("#define f(x) x * g\n#define g(x) f(x)\nf(2)(9)", "2 * 9 * g");
    check("#define z z[0]\n#define id(x) x\nid(id(z))", "z[0]");
}

#[test]
fn pastes_and_stringifies_unexpanded_arguments() {
    let macros = "#define CAT(a, b) a ## b\n#define XCAT(a, b) CAT(a, b)\n#define N 3\n";
    check(&format!("{macros}CAT(t, N) XCAT(t, N) CAT(, x) CAT(y,) CAT(<, <)"), "tN t3 x y <<");
    check("#define T(a, b, c) [a ## b ## c]\nT(1,,3) T(,,) T(,2,3)", "[13] [] [ 23]");
    check("#define S(x) #x\nS(a  +\n \"b\\n\")", r#""a + \"b\\n\"""#);
    check("#define M(s) v.##s\nM(xy)", "v.xy");
}

#[test]
fn takes_any_number_of_arguments() {
    check("#define V(f, ...) f(__VA_ARGS__)\nV(g) V(g, 1, 2)", "g() g(1, 2)");
    check("#define V(a, ...) f(a, ##__VA_ARGS__)\nV(1) V(1, 2)", "f(1) f(1,2)");
    check("#define V(a, ...) f(a __VA_OPT__(,) __VA_ARGS__)\nV(1) V(1, 2)", "f(1) f(1, 2)");
    check("#define V(rest...) {rest}\nV(1, 2)", "{1, 2}");
}

#[test]
fn neighbours_do_not_become_one_token() {
    check("#define NEG -1\n#define E\n-NEG /E/ +E+ 1.0f.xx", "- -1 / / + + 1.0f.xx");
}

#[test]
fn evaluates_conditions_as_c_does() {
    let truths = [
        "1 + 2 * 3 == 7",
        "-1 < 0 && !(-1 < 0u)",
        "(1 << 4 | 3) == 0x13 && 010 == 8",
        "0 ? 1 / 0 : 5 % 3 == 2",
        "defined N && defined(N) && !defined M && HAS_N",
        "N - 1 - 1 == 0 && UNKNOWN == 0 && true",
        "!__has_builtin(x) && __has_include(\"main\") && !__has_include(<other>)",
    ];
    for truth in truths {
        let macros = "#define N 2\n#define HAS_N defined(N)\n";
        check(&format!("{macros}#if {truth}\nyes\n#endif\n#if !({truth})\nno\n#endif"), "yes");
    }
}

#[test]
fn takes_one_branch() {
    check("#if 0\n#if 1\na\n#else\nb\n#endif\n#elif 1\nc\n#elif 1\nd\n#else\ne\n#endif", "c");
    check("#if 0\nit's not code\n#error no\n#endif\nx", "x");
    check("#define F(x) [x]\nF(\n#ifdef A\n1\n#else\n2\n#endif\n)", "[2]");
}

#[test]
fn drops_comments_and_continuations_in_any_line_ending() {
    let source = "#define A 1 + \\\n 2 /* two\nlines */ + 3 // gone \\\ntoo\nflo\\\nat A \"//\"";
    check(source, "float 1 + 2 + 3 \"//\"");
    check(&source.replace('\n', "\r\n"), "float 1 + 2 + 3 \"//\"");
}

#[test]
fn passes_on_what_the_compiler_must_see() {
    let source = "#version 450\n#line 7 \"secret\"\n#pragma pack_matrix(row_major)\n__VERSION__";
    let text = run(&[("main", source)], &[], Macros::Expand).unwrap().text;
    assert_eq!(text, "#version 450\n#pragma pack_matrix(row_major)\n450\n");
    check("\n__LINE__ __FILE__ __COUNTER__ __COUNTER__", "2 \"main\" 0 1");
    check(
        "#define A 1\n#pragma push_macro(\"A\")\n#undef A\nA\n#pragma pop_macro(\"A\")\nA",
        "A 1",
    );
}

#[test]
fn obeys_the_flags_of_the_command() {
    assert_eq!(expanded(&[("main", "A B F(2) E")], &["A", "B=x=y", "F(x)=x+x", "E="]), "1 x=y 2+2");
}

const TREE: [(&str, &str); 5] = [
    (
        "main",
        "#define NAME(x) #x\n#if WIDE\n#include \"once\"\n#else\n#include <a b/guarded>\n#endif\n\
         #include NAME(once)\n#include \"..\\plain\"\n#include \"..\\plain\"\n\
         #include \"both\" // again\n#include <vk/spirv.h>\nend",
    ),
    ("once", "#pragma once\n\nonce"),
    ("a b/guarded", "#ifndef G\n#define G\n#include \"both\"\nguarded\n#endif"),
    ("..\\plain", "plain"),
    ("both", "#pragma once\n#include <a b/guarded>\n#include \"once\"\nboth"),
];

#[test]
fn includes_each_file_as_often_as_it_asks() {
    let rest = "#include <vk/spirv.h> end";
    assert_eq!(expanded(&TREE, &["WIDE"]), format!("once plain plain guarded both {rest}"));
    assert_eq!(expanded(&TREE, &[]), format!("once both guarded plain plain {rest}"));
    let missing = run(&TREE, &[], Macros::Expand).unwrap().missing;
    assert_eq!(missing, [Header { name: "vk/spirv.h".into(), angled: true }]);
}

#[test]
fn a_pasted_text_means_the_same_under_other_flags() {
    let pasted = run(&TREE, &[], Macros::Keep).unwrap();
    assert!(pasted.text.contains("#if WIDE") && !pasted.text.contains("again"));
    for defines in [&["WIDE"][..], &[]] {
        assert_eq!(expanded(&[("main", &pasted.text)], defines), expanded(&TREE, defines));
    }
    let last = pasted.includes.last().unwrap();
    assert_eq!((&TREE[0].1[last.span.clone()], last.file), ("#include \"both\"", 4));
}

#[test]
fn knows_where_each_byte_came_from() {
    for macros in [Macros::Expand, Macros::Keep] {
        let result = run(&TREE, &[], macros).unwrap();
        for (word, file) in [("plain", 3), ("both", 4), ("end", 0)] {
            let place = result.origins.place(result.text.rfind(word).unwrap() + 1).unwrap();
            assert_eq!(
                place,
                SourceLocation { file, offset: TREE[file].1.rfind(word).unwrap() + 1 }
            );
        }
    }
}

#[test]
fn refuses_what_is_past_a_limit() {
    let refusal = |source: &str| run(&[("main", source)], &[], Macros::Expand).unwrap_err();
    let error = refusal("\n#include \"main\"");
    assert_eq!((error.line, error.refusal), (2, Refusal::IncludesTooDeep));
    let nested = |depth: usize| format!("{}x{}", "F(".repeat(depth), ")".repeat(depth));
    assert_eq!(
        refusal(&format!("#define F(x) x\n{}", nested(300))).refusal,
        Refusal::MacrosTooDeep
    );
    for doubling in ["#define F(x) x x", "#define J(x) x##x\n#define F(x) J(x)"] {
        let source = format!("{doubling}\n{}", nested(60));
        assert_eq!(refusal(&source).refusal, Refusal::TooMuchExpansion);
    }
    let long = format!("#define A {}\n{}", "a".repeat(1 << 20), "A\n".repeat(40));
    assert_eq!(refusal(&long).refusal, Refusal::TooLarge);
    check(&format!("#if {}1\nx\n#endif", "(".repeat(100_000)), "");
}

#[test]
fn leaves_out_the_headers_that_a_compiler_printed() {
    let output = "# 1 \"hlsl.h\" 1 3\ntypedef int i;\n# 7 \"dir\\\\a.hlsl\" 2\n\nvoid main();\n";
    assert_eq!(from_line_markers(output, |name| name == "dir\\a.hlsl"), [(8, "void main();")]);
}

#[test]
fn blanks_the_system_headers_in_a_crash_reproducer() {
    let text = "# 1 \"hlsl.h\" 1 3 4\ntypedef int i;\n# 3 \"a.hlsl\" 2\ni x;\n";
    assert_eq!(without_system_headers(text).unwrap(), "\n\n# 3 \"a.hlsl\" 2\ni x;\n");
    assert_eq!(without_system_headers("#line 3 \"a.hlsl\"\nint x;"), None);
}

#[test]
fn expands_one_macro_at_a_time() {
    let source = "#define N 4\n#define F(x) x * N\nint a = F(\nN);";
    let document = Document::new(source.into());
    let results: Vec<String> =
        macro_expansions(source).map(|all| on_one_line(document.apply(&all).text())).collect();
    assert_eq!(results, ["#define F(x) x * 4 int a = F( 4);", "#define N 4 int a = N * N;"]);
}

#[test]
fn any_text_is_taken_without_a_panic() {
    let pieces = [
        "\n#define ",
        "\n#if ",
        "\n#else",
        "\n#endif",
        "\n#elif ",
        "\n#include ",
        "\n#pragma once",
        "\n#undef ",
        "\n#define F(",
        "\n#",
        "F",
        "G",
        "x",
        "(",
        ")",
        ",",
        "#",
        "##",
        "...",
        "\n",
        "__VA_ARGS__",
        "__VA_OPT__",
        "defined",
        "__has_include",
        "\"",
        "\"h\"",
        "'",
        "\\",
        " ",
        "/",
        "*",
        "<",
        ">",
        "-",
        "1",
        "0x",
        "e",
        ".",
        "é",
        "\r",
        "?",
        ":",
        "<<",
        "__LINE__",
    ];
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..3000 {
        let mut text = || (0..40).map(|_| pieces[random.usize(..pieces.len())]).collect::<String>();
        let (main, header) = (text(), text());
        for macros in [Macros::Expand, Macros::Keep] {
            let files = [("main", main.as_str()), ("h", &header)];
            for include in run(&files, &[], macros).iter().flat_map(|result| &result.includes) {
                assert!(files[include.within].1[include.span.clone()].starts_with('#'));
            }
        }
        macro_expansions(&main).for_each(|all| drop(Document::new(main.clone()).apply(&all)));
    }
}
