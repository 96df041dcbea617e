//! Reads a command as PowerShell does: backticks, both kinds of quotes, `&`, `;` and variables.

use std::collections::BTreeMap;
use std::iter::Peekable;
use std::str::Chars;

use super::{argv, unclosed_quote};
use crate::error::{Error, Result};

/// The words of the commands, joined by `&&`. Each starts with the `NAME=value` set before it.
pub(super) fn split(text: &str) -> Result<Vec<String>> {
    let mut reader =
        PowerShellReader { text, chars: text.chars().peekable(), variables: BTreeMap::new() };
    let (mut words, mut env) = (Vec::new(), Vec::new());
    while reader.skip_blanks().is_some() {
        if let Some((name, value)) = reader.assignment()? {
            env.extend(environment_name(&name).map(|name| format!("{name}={value}")));
            reader.variables.insert(name.to_lowercase(), value);
            continue;
        }
        let mut command = reader.command()?;
        let Some(first) = command.first_mut() else { continue };
        if ["cd", "set-location", "push-location", "pushd"].contains(&&*first.to_lowercase()) {
            *first = "cd".into();
        } else {
            command.splice(0..0, env.iter().cloned());
        }
        words.extend((!words.is_empty()).then(|| "&&".to_owned()));
        words.append(&mut command);
    }
    Ok(words)
}

/// The name of an environment variable: `PATH` for `env:PATH`.
fn environment_name(variable: &str) -> Option<&str> {
    variable
        .split_once(':')
        .filter(|(scope, _)| scope.eq_ignore_ascii_case("env"))
        .map(|(_, name)| name)
}

struct PowerShellReader<'a> {
    text: &'a str,
    chars: Peekable<Chars<'a>>,
    /// The variables, by their names in lower case.
    variables: BTreeMap<String, String>,
}

impl PowerShellReader<'_> {
    /// Skips white space and continuations, and gives the next character.
    fn skip_blanks(&mut self) -> Option<char> {
        loop {
            let mut ahead = self.chars.clone();
            match ahead.next()? {
                '`' if ahead.next().is_none_or(char::is_whitespace) => {}
                c if c.is_whitespace() => {}
                c => return Some(c),
            }
            self.chars.next();
        }
    }

    /// `$name = value`, if that comes next.
    fn assignment(&mut self) -> Result<Option<(String, String)>> {
        let start = self.chars.clone();
        if self.chars.next() == Some('$') {
            let name = self.name();
            if self.skip_blanks() == Some('=') {
                self.chars.next();
                self.skip_blanks();
                return Ok(Some((name, self.word()?)));
            }
        }
        self.chars = start;
        Ok(None)
    }

    /// The words up to `;` or `&&`, without the call operator.
    fn command(&mut self) -> Result<Vec<String>> {
        let mut words = Vec::new();
        while let Some(next) = self.skip_blanks() {
            if next == ';' || next == '&' {
                self.chars.next();
                if next == ';' || self.chars.next_if_eq(&'&').is_some() {
                    break;
                }
                continue;
            }
            match self.word()? {
                word if word == "--%" => {
                    let rest: String = self.chars.by_ref().collect();
                    words.extend(argv::split(&rest).ok_or_else(|| unclosed_quote(self.text))?);
                }
                word => words.push(word),
            }
        }
        Ok(words)
    }

    fn word(&mut self) -> Result<String> {
        let mut word = String::new();
        let mut quote = None;
        while let Some(c) =
            self.chars.next_if(|&c| quote.is_some() || !(c.is_whitespace() || c == ';'))
        {
            match c {
                '\'' | '"' if quote.is_none() => quote = Some(c),
                _ if quote == Some(c) && self.chars.next_if_eq(&c).is_none() => quote = None,
                _ if quote == Some('\'') => word.push(c),
                '`' => word.extend(self.chars.next()),
                '$' => word += &self.variable()?,
                _ => word.push(c),
            }
        }
        quote.map_or(Ok(word), |_| Err(unclosed_quote(self.text)))
    }

    /// The name that follows a `$`.
    fn name(&mut self) -> String {
        if self.chars.next_if_eq(&'{').is_some() {
            return self.chars.by_ref().take_while(|&c| c != '}').collect();
        }
        let is_in_name = |c: &char| c.is_alphanumeric() || "_:".contains(*c);
        std::iter::from_fn(|| self.chars.next_if(is_in_name)).collect()
    }

    fn variable(&mut self) -> Result<String> {
        let name = self.name();
        let value = match name.to_lowercase().as_str() {
            "" => Some("$".into()),
            "null" => Some("nul".into()),
            lower => self.variables.get(lower).cloned(),
        };
        value.or_else(|| std::env::var(environment_name(&name)?).ok()).ok_or_else(|| {
            Error::BadCommand(format!("the command uses ${name}, which has no value here"))
        })
    }
}
