//! Prints a command for a shell: POSIX sh, or Windows' cmd.

use std::fmt;
use std::iter::repeat_n;
use std::path::Path;

use super::paths::file_name;
use super::{Arg, Command, Stage};

impl Command {
    /// One line of POSIX sh with no program's folder in it. `COMPILER` overrides the first program, in every
    /// stage that runs it.
    pub fn shell_script(&self) -> String {
        self.line(|stage| {
            let launcher = stage.launcher.iter().map(|word| quote(file_name(word)));
            let program = match stage.name() == self.stages[0].name() {
                true => {
                    let mut name = stage.name().to_owned();
                    for special in ['\\', '"', '$', '`', '}'] {
                        name = name.replace(special, &format!("\\{special}"));
                    }
                    format!("\"${{COMPILER:-{name}}}\"")
                }
                false => quote(stage.name()),
            };
            launcher.chain([program]).collect()
        })
    }

    /// The command of [`shell_script`](Self::shell_script) as a batch file, without a launcher.
    pub fn batch_script(&self) -> String {
        let mut lines = Vec::new();
        for (number, stage) in self.stages.iter().enumerate() {
            let is_first_program = stage.name() == self.stages[0].name();
            let program = if is_first_program {
                "\"%COMPILER%\"".into()
            } else {
                quote_for_batch(stage.name())
            };
            if number == 0 {
                lines.push(format!("if not defined COMPILER {}", set("COMPILER", stage.name())));
            } else {
                lines.push("if %errorlevel% neq 0 exit /b %errorlevel%".into());
                lines.extend(self.stages[number - 1].env.iter().map(|(name, _)| set(name, "")));
            }
            let is_wanted = |name: &str| !(name.starts_with("WINE") && stage.has_wine());
            let env = stage.env.iter().filter(|(name, _)| is_wanted(name));
            lines.extend(env.map(|(name, value)| set(name, value)));
            let args = stage.args.iter().flat_map(Arg::words).map(|word| quote_for_batch(word));
            lines.push([program].into_iter().chain(args).collect::<Vec<_>>().join(" "));
        }
        let body = lines.join("\r\n");
        // cmd reads a batch file in the console's code page.
        let code_page = if body.is_ascii() { "" } else { "chcp 65001 >nul\r\n" };
        format!(
            "@echo off\r\nrem Run this in its own folder. COMPILER chooses the compiler.\r\n\
             setlocal DisableDelayedExpansion\r\n{code_page}{body}\r\nexit /b %errorlevel%\r\n"
        )
    }

    /// One line for this system's shell that runs the command in `folder`.
    pub(crate) fn line_in(&self, folder: &Path) -> String {
        let folder = folder.to_string_lossy();
        if !cfg!(windows) {
            return format!("cd {} && {self}", quote(&folder));
        }
        let mut commands = vec![format!("cd /d {}", in_quotes(&folder))];
        for stage in &self.stages {
            commands.extend(stage.env.iter().map(|(name, value)| set(name, value)));
            let words: Vec<_> = stage.words().iter().map(|word| quote_for_batch(word)).collect();
            commands.push(words.join(" "));
        }
        // The line comes out of a variable, after cmd has dealt with percent signs.
        commands.join(" && ").replace("%%", "%")
    }

    /// The command as one line. `start` gives a stage's launcher and program, quoted.
    fn line(&self, start: impl Fn(&Stage) -> Vec<String>) -> String {
        let stages = self.stages.iter().map(|stage| {
            let env = stage.env.iter().map(|(name, value)| format!("{name}={}", quote(value)));
            let args = stage.args.iter().flat_map(Arg::words).map(|word| quote(word));
            env.chain(start(stage)).chain(args).collect::<Vec<_>>().join(" ")
        });
        stages.collect::<Vec<_>>().join(" && ")
    }
}

impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.line(|stage| {
            stage.launcher.iter().chain([&stage.program]).map(|word| quote(word)).collect()
        }))
    }
}

/// One word of POSIX sh. Unlike `shlex`, it leaves `-DX=1` bare, as people write it.
pub fn quote(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_=+./,:@%".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

/// One argument in a batch file: quoted for the program's C runtime, and then for cmd.
fn quote_for_batch(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || r"-_=+./,:@\".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        return word.to_owned();
    }
    let (mut inside, mut backslashes) = (String::new(), 0);
    for c in word.chars() {
        inside.extend(repeat_n('\\', if c == '"' { backslashes + 1 } else { 0 }));
        inside.push(c);
        backslashes = if c == '\\' { backslashes + 1 } else { 0 };
    }
    inside.extend(repeat_n('\\', backslashes));
    in_quotes(&inside)
}

fn set(name: &str, value: &str) -> String {
    format!("set {}", in_quotes(&format!("{name}={value}")))
}

/// `text` between double quotes, written so that cmd passes all of it on unchanged. cmd has no way
/// to write a line break, so that becomes a blank.
fn in_quotes(text: &str) -> String {
    let quoted = format!("\"{}\"", text.replace('%', "%%").replace(['\r', '\n'], " "));
    if !text.contains('"') {
        return quoted;
    }
    // cmd would take the inner quote for the end. So it is shown no quote at all.
    let caret = |c: char| "\"&|<>^()".contains(c).then_some('^');
    quoted.chars().flat_map(|c| caret(c).into_iter().chain([c])).collect()
}
