//! Command lines as users of Windows paste them, and launchers.

use std::fs;
use std::path::Path;

use super::{Arg, Command};

fn parse_in(folder: &Path, line: &str) -> Command {
    Command::parse(&[line.to_owned()], folder, None)
        .unwrap_or_else(|error| panic!("{line}: {error}"))
}

/// Each stage's words between bars, with slashes for backslashes where they are in a path.
fn words(command: &Command) -> String {
    let stages = command.stages.iter().map(|stage| {
        let env = stage.env.iter().map(|(name, value)| format!("{name}={value}"));
        let all = env.chain(stage.launcher.clone()).chain(stage.words());
        all.collect::<Vec<_>>().join("|")
    });
    let text = stages.collect::<Vec<_>>().join(" && ");
    if cfg!(windows) { text.replace('\\', "/") } else { text }
}

fn check(cases: &[(&str, &str)]) {
    for (line, expected) in cases {
        assert_eq!(words(&parse_in(Path::new("/nowhere"), line)), *expected, "{line}");
    }
}

fn utf16(text: &str) -> Vec<u8> {
    [0xfeff].into_iter().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect()
}

#[test]
fn reads_a_command_as_cmd_does() {
    check(&[
        (
            r"bin\dxc.exe .\fx\a.hlsl -Ilib\sea /Fo out\a.o",
            "bin/dxc.exe|./fx/a.hlsl|-Ilib/sea|/Fo|out/a.o",
        ),
        (
            r#""Q:\Program Files (x86)\dxc.exe" "my a.hlsl""#,
            "Q:/Program Files (x86)/dxc.exe|my a.hlsl",
        ),
        (r#"dxc fx\a.hlsl -I "my inc\\" -I inc\ -E Go"#, "dxc|fx/a.hlsl|-I|my inc/|-I|inc/|-E|Go"),
        (r"dxc a.hlsl -I inc\ -I \\host\share", "dxc|a.hlsl|-I|inc/|-I|//host/share"),
        (r"dxc O'Neil\a.hlsl", "dxc|O'Neil/a.hlsl"),
        ("dxc fx\\a.hlsl ^\r\n  -E Go ^\r\n  -DA=1^&2", "dxc|fx/a.hlsl|-E|Go|-DA=1&2"),
        (
            r#"dxc fx\a.hlsl -DS=\"x\" "-DT=a > b" >log.txt 2>&1"#,
            r#"dxc|fx/a.hlsl|-DS="x"|-DT=a > b"#,
        ),
        (r"dxc fx\a.hlsl -Fo a.o && dxv a.o || echo failed", "dxc|fx/a.hlsl|-Fo|a.o && dxv|a.o"),
        (r#"set "V=1" & dxc a.hlsl"#, "V=1|dxc|a.hlsl"),
        (r#"cmd.exe /C "dxc fx\a.hlsl && dxv a.o""#, "dxc|fx/a.hlsl && dxv|a.o"),
    ]);
}

#[test]
fn reads_a_command_as_powershell_does() {
    check(&[
        (r"& 'Q:\my tools\dxc.exe' .\a.hlsl", "Q:/my tools/dxc.exe|./a.hlsl"),
        ("dxc fx\\a.hlsl `\r\n  -E Go `\n  '-DA=it''s'", "dxc|fx/a.hlsl|-E|Go|-DA=it's"),
        (r#"$env:V = '1'; $fx = 'my fx'; & dxc "$fx\a.hlsl" 2>$null"#, "V=1|dxc|my fx/a.hlsl"),
        (r#"& dxc a.hlsl "-DS=`"x`"" 2>&1"#, r#"dxc|a.hlsl|-DS="x""#),
        (r#"dxc.exe --% a.hlsl -DA=$x;y "-DB=1 2""#, "dxc.exe|a.hlsl|-DA=$x;y|-DB=1 2"),
    ]);
}

#[cfg(unix)]
#[test]
fn a_posix_command_keeps_its_meaning() {
    check(&[
        (r"dxc my\ a.hlsl -DS=\'x\'", "dxc|my a.hlsl|-DS='x'"),
        (r#"dxc a.hlsl '-DS="a\n"' "-DT=b\n""#, r#"dxc|a.hlsl|-DS="a\n"|-DT=b\n"#),
        (
            "dxc a.hlsl '-DM(a,b)=a%b%a ^ b' -DX=i%size%2",
            "dxc|a.hlsl|-DM(a,b)=a%b%a ^ b|-DX=i%size%2",
        ),
    ]);
}

#[test]
fn a_launcher_is_not_the_compiler() {
    check(&[
        ("ccache /b/dxc a.hlsl", "/b/dxc|a.hlsl"),
        ("/usr/bin/env A=1 sccache dxc a.hlsl", "A=1|dxc|a.hlsl"),
        ("cmake -E env A=1 dxc a.hlsl", "A=1|dxc|a.hlsl"),
        ("env -u B A=1 dxc a.hlsl", "A=1|env|-u|B|dxc|a.hlsl"),
        (
            "WINEDEBUG=-all /opt/w/wine64 dxc.exe a.hlsl",
            "WINEDEBUG=-all|/opt/w/wine64|dxc.exe|a.hlsl",
        ),
    ]);
    let command = parse_in(Path::new("/nowhere"), "env -u B /opt/w/wine b/dxc.exe a.hlsl /E Go");
    assert_eq!((command.compiler().name.as_str(), command.entry()), ("dxc", Some("Go")));
    assert_eq!(command.shell_script(), r#"env -u B wine "${COMPILER:-dxc.exe}" a.hlsl /E Go"#);
    assert_eq!(Command::try_from(super::words::Words::from(command.clone())).unwrap(), command);
}

#[cfg(unix)]
#[test]
fn a_drive_is_the_folder_that_wine_has_for_it() {
    let prefix = tempfile::tempdir().unwrap();
    let drive = dunce::canonicalize(prefix.path()).unwrap().join("dosdevices/q:");
    fs::create_dir_all(&drive).unwrap();
    let line = format!(r"WINEPREFIX={} wine dxc.exe Q:\fx\a.hlsl", prefix.path().display());
    assert_eq!(parse_in(Path::new("/"), &line).input_path(), Some(drive.join("fx/a.hlsl")));
}

#[test]
fn a_response_file_keeps_its_backslashes() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("rsp")).unwrap();
    for (text, expected) in [
        ("/I \"é inc\\\\\"\r\nfx\\a.hlsl\r\n", "dxc|/I|é inc/|fx/a.hlsl"),
        ("fx\\a.hlsl -DA=1&2 -DB=%PATH%", "dxc|fx/a.hlsl|-DA=1&2|-DB=%PATH%"),
    ] {
        fs::write(folder.path().join("rsp/a.rsp"), utf16(text)).unwrap();
        assert_eq!(words(&parse_in(folder.path(), r"dxc @rsp\a.rsp")), expected);
    }
}

#[test]
fn an_engines_batch_file_runs_in_its_own_folder() {
    let top = tempfile::tempdir().unwrap();
    let dump = top.path().join("Saved (1)");
    fs::create_dir_all(dump.join("sdk")).unwrap();
    fs::write(dump.join("sdk/dxc.exe"), "").unwrap();
    let script = "@ECHO OFF\r\nREM Don't edit\r\nIF \"%TOOL%\" == \"\" SET TOOL=\"gone\\dxc.exe\"\r\n\
        IF NOT EXIST %TOOL% (\r\n\tECHO Couldn't find it\r\n\tSET TOOL=\"sdk\\dxc.exe\"\r\n) ELSE (\r\n\
        \tGOTO :END\r\n)\r\nIF NOT EXIST %TOOL% GOTO END\r\n\
        %TOOL% -E Go ^\r\n -DP=5%% Pass.usf\r\n:END\r\nPAUSE\r\n";
    for bytes in [script.into(), format!("\u{feff}{script}").into_bytes(), utf16(script)] {
        fs::write(dump.join("Compile.BAT"), bytes).unwrap();
        let command = parse_in(top.path(), r"Saved (1)\Compile.BAT");
        assert_eq!(words(&command), "sdk/dxc.exe|-E|Go|-DP=5%|Pass.usf");
        assert_eq!(command.input_path(), Some(dump.join("Pass.usf")));
    }
    let under_wine = ["wine", "cmd", "/c", "Saved (1)/Compile.BAT"].map(String::from);
    assert_eq!(Command::parse(&under_wine, top.path(), None).unwrap().stages[0].launcher, ["wine"]);
}

#[test]
fn a_batch_script_is_read_back_as_the_same_words() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = parse_in(folder.path(), "V='a&b' dxc a.hlsl -Fo a.o && dxv a.o");
    command.stages[0].push(&["-DA=\"x\" & (y|z)", "-DB=%PATH% ^ !é!", r"-DC=a \", r#"-DD=\""#, ""]);
    fs::write(folder.path().join("repro.cmd"), command.batch_script()).unwrap();
    let read = parse_in(folder.path(), "repro.cmd");
    let args = |command: &Command| command.args().flat_map(Arg::words).cloned().collect::<Vec<_>>();
    assert_eq!((args(&read), words(&read)), (args(&command), words(&command)));
}

#[test]
fn what_cannot_be_followed_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let doubling = format!("set A=x\n{}dxc a.hlsl", "set A=%A%%A%\n".repeat(64));
    for (name, text) in [
        ("loop.bat", "for %%f in (*.hlsl) do dxc %%f"),
        ("none.bat", "if not exist dxc.exe (\necho No dxc here\ngoto :eof\n)\ndxc a.hlsl"),
        ("huge.bat", &doubling),
    ] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    for (line, cause) in [
        ("loop.bat", "cannot follow `for"),
        ("none.bat", "No dxc here"),
        ("huge.bat", "too long"),
        ("gone.bat", "gone.bat"),
        (r#"dxc fx\a.hlsl "-DX"#, "never closed"),
        (r"dxc fx\a.hlsl | more", "only `&&`"),
        ("& $compiler a.hlsl", "$compiler"),
        ("env -i dxc a.hlsl", "env -i"),
    ] {
        let error = Command::parse(&[line.into()], folder.path(), None).unwrap_err().to_string();
        assert!(error.contains(cause), "{line}: {error}");
    }
}
