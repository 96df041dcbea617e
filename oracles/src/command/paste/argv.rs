//! Splits a command line as a Windows program's C runtime does. The shell has had its turn by then.

use std::iter::repeat_n;

/// A backslash is ordinary, except before a double quote. An argument in single quotes is read as
/// one word too: no compiler could use it otherwise, and that is how PowerShell and sh mean it.
/// `None` if a quote is never closed.
pub(super) fn split(line: &str) -> Option<Vec<String>> {
    let mut words = Vec::new();
    let mut rest = line.trim_start();
    while !rest.is_empty() {
        let single_quoted = rest.strip_prefix('\'').and_then(|inside| inside.split_once('\''));
        let (word, after) = match single_quoted {
            Some((word, after)) if after.chars().next().is_none_or(char::is_whitespace) => {
                (word.to_owned(), after)
            }
            _ => first_word(rest)?,
        };
        words.push(word);
        rest = after.trim_start();
    }
    Some(words)
}

fn first_word(line: &str) -> Option<(String, &str)> {
    let mut word = String::new();
    let mut is_quoted = false;
    let mut chars = line.char_indices().peekable();
    while let Some((at, c)) = chars.next() {
        match c {
            '\\' => {
                let mut count = 1;
                while chars.next_if(|&(_, next)| next == '\\').is_some() {
                    count += 1;
                }
                let before_quote = chars.peek().is_some_and(|&(_, next)| next == '"');
                word.extend(repeat_n('\\', if before_quote { count / 2 } else { count }));
                if before_quote && count % 2 == 1 {
                    word.push('"');
                    chars.next();
                }
            }
            '"' if is_quoted && chars.next_if(|&(_, next)| next == '"').is_some() => word.push('"'),
            '"' => is_quoted = !is_quoted,
            _ if c.is_whitespace() && !is_quoted => return Some((word, &line[at..])),
            _ => word.push(c),
        }
    }
    (!is_quoted).then_some((word, ""))
}
