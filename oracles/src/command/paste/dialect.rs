//! Tells which shell a pasted command was written for. The text decides, not the system that we run
//! on, since a command often comes from another machine's log.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::pattern;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Dialect {
    Posix,
    Cmd,
    PowerShell,
}

/// What gives a shell away, outside quotes. The first sign that is found decides.
const SIGNS: &[(Dialect, &str)] = &[
    // The call operator, a continuation, a variable, and the end of PowerShell's own parsing.
    (Dialect::PowerShell, r"(?i)\A\s*&\s*[^&]|(?m:\s`[ \t\r]*$)|\$env:|\$null\b|\s--%\s"),
    // A continuation, or an escaped character.
    (Dialect::Cmd, r#"(?m:\s\^[ \t\r]*$)|\^[&|<>]"#),
    // One of cmd's own commands, or its null device.
    (
        Dialect::Cmd,
        r"(?i)\A\s*(@?(echo off|set |setlocal|pushd |cd /d |call )|cmd(\.exe)? /)|>\s*nul\b",
    ),
    // A backslash before a letter, which a POSIX shell would only drop.
    (Dialect::Cmd, r"[^\s\\]\\[\w.]"),
    // A variable.
    (Dialect::Cmd, r"(?:\A|\s)%[A-Za-z_]\w+%"),
];

impl Dialect {
    pub(super) fn of(text: &str) -> Dialect {
        // An apostrophe between letters, as in `C:\Users\O'Neil`, opens nothing.
        let quoted = pattern!(r#""(?:[^"\\]|\\.)*"|\B'[^']*'"#);
        // In double quotes: a path on a drive or with a folder, and a variable.
        let windows_path = pattern!(r#"(?:\A|\s)"(?:[A-Za-z]:\\[^\\]|[\w.][\w. ]*\\\w|%\w+%)"#);
        static COMPILED: LazyLock<Vec<(Dialect, Regex)>> = LazyLock::new(|| {
            SIGNS
                .iter()
                .map(|&(shell, sign)| (shell, Regex::new(sign).expect("it is valid")))
                .collect()
        });
        let unquoted = quoted.replace_all(text, "\"\"");
        match COMPILED.iter().find(|(_, sign)| sign.is_match(&unquoted)) {
            Some(&(shell, _)) => shell,
            None if windows_path.is_match(text) => Dialect::Cmd,
            // A line such as `-I inc\ a.hlsl`, where sh would see a name with a blank.
            None if cfg!(windows) && unquoted.contains("\\ ") => Dialect::Cmd,
            None => Dialect::Posix,
        }
    }
}
