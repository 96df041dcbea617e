//! Puts a value into a user's script for the system's shell, so that it stays one word.

/// Replaces each `placeholder`, whether the script has it bare or inside quotes.
pub fn fill_in(script: &str, placeholder: &str, value: &str) -> String {
    let shell = if cfg!(windows) { &CMD } else { &POSIX };
    shell.fill_in(script, placeholder, value)
}

struct Shell {
    quotes: &'static [char],
    /// Whether a character takes the meaning from the next one, inside this quote or none.
    escapes: fn(char, Option<char>) -> bool,
    /// A value as it is written inside this quote or none.
    write: fn(&str, Option<char>) -> String,
}

const POSIX: Shell = Shell {
    quotes: &['\'', '"'],
    escapes: |c, quote| c == '\\' && quote != Some('\''),
    write: |value, quote| {
        let quoted = format!("'{}'", value.replace('\'', r"'\''"));
        match quote {
            // A plain value stays bare, so that a script such as `sh -c 'make -C {tree}'` works.
            _ if value.chars().all(|c| c.is_alphanumeric() || "-_./".contains(c)) => value.into(),
            Some(quote) => format!("{quote}{quoted}{quote}"),
            None => quoted,
        }
    },
};

/// A Windows path cannot hold a double quote.
const CMD: Shell = Shell {
    quotes: &['"'],
    escapes: |c, quote| c == '^' && quote.is_none(),
    write: |value, quote| {
        let is_plain = value.chars().all(|c| c.is_alphanumeric() || r"-_.:\~".contains(c));
        if is_plain || quote.is_some() { value.into() } else { format!("\"{value}\"") }
    },
};

impl Shell {
    fn fill_in(&self, script: &str, placeholder: &str, value: &str) -> String {
        let (mut filled, mut quote) = (String::new(), None);
        for (number, piece) in script.split(placeholder).enumerate() {
            if number > 0 {
                filled += &(self.write)(value, quote);
            }
            filled += piece;
            let mut chars = piece.chars();
            while let Some(c) = chars.next() {
                match quote {
                    _ if (self.escapes)(c, quote) => drop(chars.next()),
                    None if self.quotes.contains(&c) => quote = Some(c),
                    Some(open) if open == c => quote = None,
                    _ => {}
                }
            }
        }
        filled
    }
}

#[cfg(test)]
mod tests {

    use super::*;
    use crate::process::Process;
    use crate::text::decode;

    #[test]
    fn a_folder_reaches_the_real_shell_whole() {
        let scripts: &[&str] = if cfg!(windows) {
            &[r"type {tree}\a.txt", r#"type "{tree}\a.txt""#, r#"cd /d {tree} && type "a.txt""#]
        } else {
            &["cat {tree}/a.txt", r#"cat "{tree}/a.txt""#, r": \' && cat '{tree}/a.txt'"]
        };
        for name in ["plain", "R&D (it's) $5; a=b"] {
            let top = tempfile::tempdir().unwrap();
            let tree = top.path().join(name);
            std::fs::create_dir(&tree).unwrap();
            std::fs::write(tree.join("a.txt"), "found").unwrap();
            for script in scripts {
                let script = fill_in(script, "{tree}", tree.to_str().unwrap());
                let finished = Process::shell(&script).run().unwrap();
                assert_eq!(decode(&finished.stdout), "found", "{script}: {finished:?}");
            }
        }
    }
}
