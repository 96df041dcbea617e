//! What may stand in front of a compiler: variables, `env`, Wine, and compiler caches.

use super::paths::file_name;
use crate::error::{Error, Result};

/// These are left out of a command. Every try is a new file, so they would save nothing. They would
/// also hide the compiler in a daemon, and may send the shader to another machine.
const CACHES: [&str; 5] = ["buildcache", "ccache", "distcc", "icecc", "sccache"];

/// The words before a stage's program.
#[derive(Default)]
pub(super) struct Prefix {
    pub(super) env: Vec<(String, String)>,
    pub(super) launcher: Vec<String>,
}

/// The prefix, and the words from the program on.
pub(super) fn split(mut words: &[String]) -> Result<(Prefix, &[String])> {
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
            _ if is_wine(first) => {
                prefix.launcher.push(first.clone());
                rest
            }
            _ => break,
        };
    }
    Ok((prefix, words))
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

/// Also `wine64`, and the likes of `wine-stable`.
pub(super) fn is_wine(program: &str) -> bool {
    matches!(file_name(program).split('-').next(), Some("wine" | "wine64"))
}

fn assignment(word: &str) -> Option<(String, String)> {
    let (name, value) = word.split_once('=')?;
    let is_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    is_name.then(|| (name.to_owned(), value.to_owned()))
}
