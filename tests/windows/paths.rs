//! Windows' paths and batch files, on the way into a sandbox and out to `share/`.

use crate::common::Ran;
use crate::wine::{self, HOSTS, Host, NEW, on_drive, scratch};

const MAIN: &str = "[numthreads(1, 1, 1)] void main() { Tide(); }\r\n";

#[test]
fn includes_are_found_on_a_drive_behind_backslashes_and_in_any_case() {
    let scratch = scratch();
    scratch.write("my fx/a.hlsl", format!("#include \"sea\\swell.hlsli\"\r\n{MAIN}"));
    scratch.write("lib/sea/swell.hlsli", "#include \"..\\..\\Common\\tide.hlsli\"\r\n");
    scratch.write("common/Tide.hlsli", "void Tide() { ResourceDescriptorHeap[0]; }\r\n");
    let top = on_drive(scratch.root());
    for host in HOSTS {
        for paths in
            [r#""my fx\a.hlsl" /I .\lib\"#.into(), format!(r#""{top}\my fx\a.hlsl" -I{top}\lib"#)]
        {
            let command = format!(r"{top}\{NEW}\dxc.exe /T cs_6_6 {paths}");
            host.run(&scratch, "check", &command).exits(1).says("cast<X>()");
        }
    }
}

#[test]
fn a_log_names_the_users_file() {
    let scratch = scratch();
    scratch.write("a.hlsl", MAIN);
    let input = on_drive(&scratch.path("a.hlsl"));
    let command = format!(r"{NEW}\dxc.exe /T cs_6_6 {input}");
    Host::Windows.run(&scratch, "reduce -o out", &command).exits(2).says(&format!(" {input}:1:"));
}

#[test]
fn no_path_leads_a_compiler_to_the_users_files() {
    let scratch = scratch();
    scratch.write("work/a.hlsl", MAIN);
    scratch.write("kept/old.txt", "mine");
    let (before, kept) = (scratch.read_all("kept"), on_drive(&scratch.path("kept")));
    let words = [
        format!(r"{kept}\old.txt"),
        format!(r"{kept}\new.txt"),
        format!(r"--log={kept}\new.txt"),
        format!(r"-Fx{kept}\new.txt"),
        format!(r"/out:{kept}\new.txt"),
        format!(r"-o {kept}\new.txt"),
        format!(r"{}\new.txt", &kept[2..]),
        format!("{}/new.txt", kept.replace('\\', "/")),
        r"--log=..\kept\new.txt".into(),
    ];
    for host in HOSTS {
        for word in &words {
            let command =
                format!(r"cd work && {}..\faulty.exe write a.hlsl {word}", host.launcher());
            let ran = host.run_as_written(&scratch, "check --json", &command);
            assert_eq!(ran.json()["verdict"], "compiled", "{host:?} {word}");
            assert_eq!(scratch.read_all("kept"), before, "{host:?} {word}");
        }
    }
}

#[test]
fn an_engines_batch_file_is_a_command() {
    let scratch = scratch();
    scratch.write("Saved/Pass.usf", format!("void Tide() {{ BODY; }}\r\n{MAIN}"));
    let script = format!(
        "@ECHO OFF\r\nSET DXC=\"{}\\{NEW}\\dxc.exe\"\r\nIF NOT EXIST %DXC% (\r\n\tECHO No dxc.exe\r\n\
         \tGOTO :END\r\n)\r\n%DXC% -T cs_6_6 ^\r\n -DBODY=ResourceDescriptorHeap[0] -Fo Pass.dxil \
         Pass.usf\r\n:END\r\nPAUSE\r\n",
        on_drive(scratch.root())
    );
    scratch.write("Saved/CompileDXC.bat", script);
    for host in HOSTS {
        host.run(&scratch, "check", r"Saved\CompileDXC.bat").exits(1).says("cast<X>()");
    }
}

#[test]
fn repro_cmd_passes_every_word_on_unchanged() {
    let scratch = scratch();
    let words = ["-DA=x & (y|z)", "-DB=%PATH% ^ !x!", r"-DC=a \", r#"-DD="x > y""#, r#"-DE=\"&"#];
    let line = ["V=a&b", "faulty.exe", "echo"].into_iter().chain(words).map(String::from);
    let command = oracles::command::Command::parse(&line.collect::<Vec<_>>(), scratch.root(), None);
    scratch.write("repro.cmd", command.unwrap().batch_script());
    let ran = Ran::of(wine::command(&scratch, "wine").args(["cmd", "/c", "repro.cmd"])).exits(3);
    assert_eq!(ran.stdout, format!("[{}]\r\nV=a&b\r\n", words.join("]\r\n[")));
}

#[test]
fn a_wrapper_that_starts_wine_finds_the_includes() {
    let scratch = scratch();
    scratch.write("a.hlsl", format!("#include \"tide.hlsli\"\r\n{MAIN}"));
    scratch.write("lib/tide.hlsli", "void Tide() { ResourceDescriptorHeap[0]; }\r\n");
    scratch.script(
        "dxc",
        format!("exec wine {} \"$@\"", scratch.path(format!("{NEW}/dxc.exe")).display()),
    );
    let ran = Host::Linux.run_as_written(&scratch, "check", "./dxc -T cs_6_6 a.hlsl -I lib");
    ran.exits(1).says("cast<X>()");
}
