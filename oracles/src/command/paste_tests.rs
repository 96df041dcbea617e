//! Commands as they stand in bug reports: behind a prompt or a debugger, in a test, or among output.

use super::*;

fn parse(words: &[&str], input: Option<&str>) -> String {
    let words: Vec<String> = words.iter().map(|&word| word.to_owned()).collect();
    let command = Command::parse(&words, Path::new("/nowhere"), input.map(Path::new));
    command.map_or_else(|error| error.to_string(), |command| command.to_string())
}

#[track_caller]
fn check(cases: &[(&str, &str)], input: Option<&str>) {
    let wrong: Vec<String> = (cases.iter())
        .map(|(text, wanted)| (text, wanted, parse(&[text], input)))
        .filter(|(_, wanted, got)| *wanted != got)
        .map(|(text, wanted, got)| format!("{text}\n  wanted {wanted}\n  got    {got}"))
        .collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}

const PLAIN: &str = "dxc -T cs_6_0 a.hlsl";

#[test]
fn what_stands_before_a_command_is_left_out() {
    let in_any_form = [
        "$ ",
        "% ",
        "> ",
        "+ ",
        "❯ ",
        "me@box:~/work$ ",
        "[me@box work]$ ",
        "(env) me@box work % ",
        "~/work $ ",
        "PS C:\\work> ",
        "Command line: ",
        "[12/40] ",
        "0.\tProgram arguments: ",
        "# executed command: ",
        "// RUN: ",
        "; RUN: not ",
        "RUN: at line 2: not --crash ",
        "gdb -q -ex run --args ",
        "lldb-19 -b -o run -- ",
        "cdb.exe -g -c g ",
        "devenv /debugexe ",
        "rr record -n ",
        "$ time ",
        "$ ccache ",
    ];
    for prefix in in_any_form {
        let text = format!("{prefix}{PLAIN}");
        assert_eq!(
            parse(&text.split_whitespace().collect::<Vec<_>>(), None),
            PLAIN,
            "words: {text}"
        );
    }
    let in_one_string =
        ["C:\\my work>", "root@box:/# ", "➜  work git:(main) ✗ ", "3>  ", ": 'RUN: at line 1';   "];
    let texts: Vec<String> =
        in_any_form.iter().chain(&in_one_string).map(|prefix| format!("{prefix}{PLAIN}")).collect();
    check(&texts.iter().map(|text| (text.as_str(), PLAIN)).collect::<Vec<_>>(), None);
    check(
        &[
            ("lldb dxc -- -T cs_6_0 a.hlsl", PLAIN),
            ("V=1 gdb --args env W=2 dxc a.hlsl", "V=1 W=2 dxc a.hlsl"),
            (
                "gdb dxc",
                "cannot tell what `gdb` is to run; give the compiler's own command without it",
            ),
        ],
        None,
    );
}

#[test]
fn a_command_is_found_among_markup_and_output() {
    let texts = [
        "`dxc -T cs_6_0 a.hlsl`",
        "```sh\ndxc\u{a0}\u{2013}T cs_6_0 a.hlsl >log\n```\n",
        "dxc -T\ncs_6_0\n  a.hlsl",
        "$ dxc -T cs_6_0 \\\n    a.hlsl\nSegmentation fault (core dumped)\n$ ",
        "$ dxc -T cs_6_0 a.hlsl\na.hlsl:3:1: error: it's wrong\n  int a;\n",
        "dxc -T cs_6_0 a.hlsl\ndxc: A.cpp:3: void f(): Assertion `a' failed.\n0.\tProgram arguments: dxc b.hlsl",
        "dxc -T cs_6_0 a.hlsl\na.hlsl\nsomething went wrong",
        "work$ gdb dxc\nGNU gdb 15.1\n(gdb) run -T cs_6_0 a.hlsl\nStarting program: dxc -T cs_6_0 a.hlsl\n",
        "work$ dxc -T cs_6_0 a.hlsl\nno lane was found for thisError: assert()\nFile:\nwork$ ",
        "\"dxc -T cs_6_0 a.hlsl\"",
        "Commandline:\n```\ndxc -T cs_6_0 a.hlsl\n```",
        "$ cat a.hlsl\nvoid main() { it's }\n$ dxc --version\n1.8\n$ dxc -T cs_6_0 a.hlsl\n$ echo $?\n139",
        "cannot compile a (exit code 1)\n\ndxc -T cs_6_0 a.hlsl\n\ndxc: it failed",
        "// dxc -T cs_6_0 a.hlsl",
        "Run this:\n$ dxc -T cs_6_0 a.hlsl\nAborted",
        "PLEASE submit a bug report\nStack dump:\n0.\tProgram arguments: dxc -T cs_6_0 a.hlsl\n1.\t<eof> parser at end of file\n #0 0x01 f()",
        "[3/9] Building a.dxil\nFAILED: a.dxil\n: && dxc -T cs_6_0 a.hlsl && :\nAborted",
    ];
    check(&texts.map(|text| (text, PLAIN)), None);
    check(&[("0.\tProgram arguments: dxc -T cs_6_0 <source>", PLAIN)], Some("a.hlsl"));
}

#[test]
fn several_lines_are_stages() {
    let both = "glslang -V a.comp -o a.spv && spirv-val a.spv";
    check(
        &[
            ("glslang -V a.comp -o a.spv\nspirv-val a.spv", both),
            (
                "# first\nglslang -V a.comp \\\n  -o a.spv # it's quick\r\n\r\nspirv-val a.spv\r\n",
                both,
            ),
            ("glslang -V a.comp -o a.spv &&\nspirv-val a.spv", both),
            ("$ glslang -V a.comp -o a.spv\na.comp\n$ spirv-val a.spv\nerror: line 3: no", both),
            (
                "C:\\w>glslang -V .\\a.comp\nC:\\w>spirv-val comp.spv",
                if cfg!(windows) {
                    r"glslang -V '.\a.comp' && spirv-val comp.spv"
                } else {
                    "glslang -V ./a.comp && spirv-val comp.spv"
                },
            ),
            ("export V=1\ncd /tmp\ndxc a.hlsl", "V=1 dxc a.hlsl"),
            ("cd /tmp; dxc a.hlsl", "dxc a.hlsl"),
            ("dxc a.hlsl -D 'X=a\nopt b'", "dxc a.hlsl -D 'X=a\nopt b'"),
        ],
        None,
    );
}

#[test]
fn a_lit_test_runs_without_its_checks() {
    check(
        &[
            ("// RUN: %dxc -T cs_6_0 %s | FileCheck %s", "dxc -T cs_6_0 t/a.ll"),
            (
                "// RUN: %clang_cc1 -I %S \\\n// RUN:   -o %t.bc %s 2>&1 | FileCheck %s --check-prefix=A\n// CHECK: x",
                "clang -cc1 -I t -o lit.tmp.bc t/a.ll",
            ),
            ("; RUN: opt -S < %s | not FileCheck %s", "opt -S t/a.ll"),
            (
                "; RUN: %if spirv-tools %{ llc %s -o - -filetype=obj | spirv-val --target-env vulkan1.3 %}",
                "llc t/a.ll -o piped1.tmp -filetype=obj && spirv-val --target-env vulkan1.3 piped1.tmp",
            ),
            (
                "; RUN: rm -rf %t\n; RUN: opt %s -o %t\n; RUN: llc %t",
                "opt t/a.ll -o lit.tmp && llc lit.tmp",
            ),
            (
                "# RUN: at line 1\n/b/opt -S < t/a.ll | /b/FileCheck t/a.ll\n# executed command: /b/opt -S\n# executed command: /b/FileCheck t/a.ll",
                "/b/opt -S t/a.ll",
            ),
            (
                "# executed command: /b/llc t/a.ll -o -\n# .---command stderr---\n# executed command: /b/spirv-val",
                "/b/llc t/a.ll -o piped1.tmp && /b/spirv-val piped1.tmp",
            ),
            ("/b/llc t/a.ll | /b/FileCheck t/a.ll # RUN: at line 3", "/b/llc t/a.ll"),
        ],
        Some("t/a.ll"),
    );
    assert!(parse(&["// RUN: %dxc %s"], None).contains("name that before `--`"));
}

#[test]
fn a_paste_may_be_cut_anywhere() {
    for text in [
        "é@é:~$ gdb --args é \\\n é.hlsl\n\né: é\n$ lldb -o\n$ rr record",
        "; RUN: é -o - | | é - <\n; RUN: %if é %{ %é %s > %}",
        "é:\n[1/2] é: cd é; é\nFAILED: é\nC:\\é>é\nexport",
    ] {
        for (at, _) in text.char_indices() {
            for part in [&text[..at], &text[at..]] {
                assert!(!parse(&[part], Some("é")).is_empty());
                assert!(!parse(&part.split(' ').collect::<Vec<_>>(), None).is_empty(), "{part}");
            }
        }
    }
}

#[test]
fn a_command_is_not_taken_for_a_prompt() {
    check(
        &[
            // Wine or WSL on this machine may have a folder for the drive C.
            ("Q:\\b\\dxc.exe a.hlsl 2>nul", "Q:/b/dxc.exe a.hlsl"),
            (
                "dxc a.hlsl -D 'RUN: x' -D 'X=Program arguments: y'",
                "dxc a.hlsl -D 'RUN: x' -D 'X=Program arguments: y'",
            ),
        ][usize::from(cfg!(windows))..],
        None,
    );
    assert_eq!(parse(&["cc9", "-D", "X=a>", "$", "a.hlsl"], None), "cc9 -D 'X=a>' '$' a.hlsl");
}
