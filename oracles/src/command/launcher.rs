//! What may stand in front of a compiler: variables, `env`, Wine, compiler caches and debuggers.

use super::paths::file_name;
use crate::error::{Error, Result};

/// Compiler caches are left out of a command. Every try is a new file, so they would save nothing.
/// They would also hide the compiler in a daemon, and may send the shader to another machine.
const CACHES: [&str; 5] = ["buildcache", "ccache", "distcc", "icecc", "sccache"];

/// Debuggers are left out of a command: they may wait for a user, and hide how the compiler ended.
const DEBUGGERS: [&str; 13] = [
    "catchsegv",
    "cdb",
    "cgdb",
    "devenv",
    "gdb",
    "lldb",
    "not",
    "ntsd",
    "rr",
    "rust-gdb",
    "time",
    "windbg",
    "windbgx",
];

/// The words before a stage's program.
#[derive(Default)]
pub(super) struct Prefix {
    pub(super) env: Vec<(String, String)>,
    pub(super) launcher: Vec<String>,
}

/// The prefix, and the words from the program on.
pub(super) fn split(mut words: &[String]) -> Result<(Prefix, Vec<String>)> {
    let mut prefix = Prefix::default();
    while let [first, rest @ ..] = words {
        let name = file_name(first).to_ascii_lowercase();
        words = match (assignment(first), name.trim_end_matches(".exe"), rest) {
            (Some(variable), ..) => {
                prefix.env.push(variable);
                rest
            }
            (_, "cmake", [mode, command, rest @ ..]) if mode == "-E" && command == "env" => {
                prefix.add_env_flags(rest)?
            }
            (_, "env", _) => prefix.add_env_flags(rest)?,
            (_, name, _) if CACHES.contains(&name) => rest,
            (_, name, _) if DEBUGGERS.contains(&without_version(name)) => {
                let (inner, words) = split(&debugged(without_version(name), rest)?)?;
                prefix.env.extend(inner.env);
                prefix.launcher.extend(inner.launcher);
                return Ok((prefix, words));
            }
            _ if is_wine(first) => {
                prefix.launcher.push(first.clone());
                rest
            }
            _ => break,
        };
    }
    Ok((prefix, words.to_vec()))
}

/// Whether a command may begin with this program, and have its compiler further on.
pub(super) fn is_launcher(program: &str) -> bool {
    let name = without_version(file_name(program).trim_end_matches(".exe"));
    CACHES.contains(&name) || DEBUGGERS.contains(&name) || is_wine(program)
}

/// The name without its version: `lldb` for `lldb-19`.
fn without_version(name: &str) -> &str {
    name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '-' || c == '.')
}

/// The program and its arguments, among a debugger's own.
fn debugged(debugger: &str, words: &[String]) -> Result<Vec<String>> {
    let after = |marks: &[&str]| {
        let at = words.iter().position(|word| marks.contains(&&*word.to_ascii_lowercase()))?;
        Some(words[at + 1..].to_vec())
    };
    // The words from the first that is neither a flag nor a flag's value.
    let after_flags = |with_value: &[&str]| {
        let mut rest = words;
        while let [flag, others @ ..] = rest
            && flag.starts_with('-')
        {
            rest = others.get(usize::from(with_value.contains(&&**flag))..)?;
        }
        Some(rest.to_vec())
    };
    let command = match debugger {
        "gdb" | "cgdb" | "rust-gdb" => after(&["--args", "-args"]),
        "devenv" => after(&["/debugexe"]),
        "rr" => after(&["record"]).map(|rest| debugged("time", &rest)).transpose()?,
        "lldb" => after_flags(&["-o", "-O", "-k", "-K", "-s", "-S", "--one-line", "--source"]).map(
            |mut rest| {
                // As in `lldb dxc -- a.hlsl`.
                if rest.get(1).is_some_and(|word| word == "--") {
                    rest.remove(1);
                }
                rest
            },
        ),
        "cdb" | "ntsd" | "windbg" | "windbgx" => {
            after_flags(&["-c", "-cf", "-y", "-logo", "-srcpath"])
        }
        _ => after_flags(&["-f", "-o"]),
    };
    command.filter(|words| !words.is_empty()).ok_or_else(|| {
        Error::BadCommand(format!(
            "cannot tell what `{debugger}` is to run; give the compiler's own command without it"
        ))
    })
}

impl Prefix {
    /// Takes the flags of `env` from the start of `words`, and gives the rest.
    fn add_env_flags<'a>(&mut self, mut words: &'a [String]) -> Result<&'a [String]> {
        loop {
            let (name, rest) = match words {
                [flag, rest @ ..] if flag == "--" => return Ok(rest),
                [flag, name, rest @ ..] if flag == "-u" || flag == "--unset" => (&**name, rest),
                [flag, rest @ ..] if flag.starts_with('-') => {
                    let name = flag.strip_prefix("--unset=").or(flag.strip_prefix("-u"));
                    let refusal = || {
                        Error::BadCommand(format!(
                            "cannot follow `env {flag}`; put it in front of shaderbug instead"
                        ))
                    };
                    (name.ok_or_else(refusal)?, rest)
                }
                _ => return Ok(words),
            };
            self.launcher.extend(["env", "-u", name].map(String::from));
            words = rest;
        }
    }
}

/// Whether the program is `wine`, `wine64`, or the likes of `wine-stable`.
pub(super) fn is_wine(program: &str) -> bool {
    matches!(file_name(program).split('-').next(), Some("wine" | "wine64"))
}

fn assignment(word: &str) -> Option<(String, String)> {
    let (name, value) = word.split_once('=')?;
    let is_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    is_name.then(|| (name.to_owned(), value.to_owned()))
}
