//! Finds the commands in a piece of a terminal, a build log or a crash report.

use std::path::Path;

use super::dialect::Dialect;
use crate::command::launcher::is_launcher;
use crate::command::paths::{file_name, native};
use crate::compiler::recognise;
use crate::extension::Content;
use crate::process::find as find_program;
use crate::text::pattern;

/// The text without what a web page or a terminal adds: colours, fences, quotes and typography.
pub(super) fn plain(text: &str) -> String {
    let markup = pattern!(r"\x1b\[[0-9;]*[A-Za-z]|(?m:^[ \t]*```\w*[ \t\r]*$)");
    let text = markup.replace_all(text, "").replace('\u{a0}', " ").replace(" \u{2013}", " -");
    // A path with blanks may be in quotes too, but has no flag.
    let quotation = pattern!(r#"\A\s*(?:`+([^`]+)`+|"([^"]+ -\w[^"]*)")\s*\z"#);
    quotation.replace(&text, "$1$2").into_owned()
}

/// The length of the prompt or label before a line's command.
pub(super) fn prefix_length(line: &str) -> Option<usize> {
    prompt_length(line).or_else(|| label_length(line))
}

fn prompt_length(line: &str) -> Option<usize> {
    let prompt = pattern!(
        r"(?x) ^\s* (?:\([\w.-]+\)\ )? (?:
            (?: (?: \[[^\]]*\] | [\w.-]+@[\w.-]+[:\ ][^$\#%>]* | [~/][^\s$\#]*\ ? | (?:ba)?sh-[0-9.]+ ) [$\#%>]
                | [\w.-]+\$ | [$%>❯λ] | \++ | ➜\ +\S+(?:\ git:\(\S+\))?(?:\ ✗)? ) \s+
            | PS(?:\ [^>]*)?>\s* | [A-Za-z]:\\[^>\x22]*[^>\s\x22]>\s* | [A-Za-z]:\\>\s* )"
    );
    // `C:\dxc.exe a.hlsl 2>log` is a command with a redirection.
    let is_command = |prompt: &str| pattern!(r"(?i)\.exe\s|\s[12]>|\s[-/]\w").is_match(prompt);
    let found = prompt
        .find(line)
        .filter(|found| !found.as_str().contains('\\') || !is_command(found.as_str()))?;
    Some(found.end())
}

/// The length of a label such as `Command:`, after a counter of ninja's or a time stamp.
fn label_length(line: &str) -> Option<usize> {
    let label = pattern!(
        r"(?x) ^\s* (?: \[[0-9]+/[0-9]+\]\s+ | [0-9]+>\s* | ==[0-9]+==\s+ | [0-9-]{10}T[0-9:.]+Z\s+
            | (?:[0-9]+\.\s+)? [A-Za-z][A-Za-z\ ]+:\s+ | :\ &&\s+ | //\s+ )+"
    );
    let found = label.find(line)?;
    // In `dxc a: b`, the first words are no label.
    let first = found.as_str().split_whitespace().next()?;
    (first.ends_with(':') || !is_compiler(first)).then_some(found.end())
}

/// The commands in the text as one line of their shell, without prompts and without their output.
pub(super) fn commands(text: &str, folder: &Path) -> String {
    let mut lines = logical_lines(text);
    // Prose before a command has neither flags nor files.
    let argument = pattern!(r"\s[-/]\w|\w\.[A-Za-z]|=");
    let first =
        lines.iter().position(|line| argument.is_match(line) || starts_command(line, folder));
    lines.drain(..first.filter(|&at| starts_command(lines[at], folder)).unwrap_or(0));
    // A compiler that crashed repeats its command, and so does ninja.
    let echoed = pattern!(r"(?m)Program arguments:[ \t]+(.*)|^FAILED: .*\n(?:: && )?(.*)");
    // gdb may have been given the arguments at its own prompt.
    let started = pattern!(r"(?m)^Starting program: (.*)");
    let prompted = lines.iter().filter_map(|line| Some(&line[prompt_length(line)?..]));
    let prompted: Vec<&str> = prompted.filter(|command| !command.trim().is_empty()).collect();
    let starts_with_prompt = lines.first().is_some_and(|first| prompt_length(first).is_some());
    let starts_with_command = lines.first().is_some_and(|first| starts_command(first, folder));
    let commands = match echoed.captures(text).filter(|_| !starts_with_command) {
        _ if let Some(found) = started.captures(text) => vec![found[1].to_owned()],
        _ if starts_with_prompt => wrapped(&lines, prompt_length),
        Some(found) => vec![found.extract::<1>().1[0].to_owned()],
        None if is_batch_script(text) => return text.to_owned(),
        None if !starts_with_command && !prompted.is_empty() => {
            prompted.into_iter().map(str::to_owned).collect()
        }
        None => {
            let start = |line: &str| {
                let at = label_length(line).filter(|_| !starts_with_command).unwrap_or(0);
                (line == lines[0] || starts_command(&line[at..], folder)).then_some(at)
            };
            wrapped(&lines, start)
        }
    };
    let has_several = commands.len() > 1;
    let commands = commands.iter().filter(|command| !(has_several && only_shows(command)));
    // CMake writes `: && COMMAND && :`.
    let commands: Vec<&str> =
        commands.map(|command| command.trim_end().trim_end_matches(" && :")).collect();
    let script = commands.join("\n");
    match is_batch_script(&script) {
        true => script,
        false => {
            pattern!(r"\A\s*(cd [^;\n]+);").replace(&commands.join("\n&& "), "$1 &&").into_owned()
        }
    }
}

/// A report's author shows the shader, the versions and the status too.
fn only_shows(command: &str) -> bool {
    pattern!(r"\A\s*(?:(?:cat|type|ls|dir|echo|head|pwd|uname|which)(?:[ \t][^>&|\n]*)?|\S+ --version\s*)(?:\n|\z)")
        .is_match(command)
}

/// Whether the text is a batch script, which our reader for cmd takes line by line.
fn is_batch_script(text: &str) -> bool {
    Dialect::of(text) == Dialect::Cmd
        && pattern!(r"(?i)\A\s*(@|set|cd |pushd |rem )").is_match(text)
}

/// Each command with the lines that a terminal or a web page has wrapped it onto. `start` gives
/// the place in a line where a command starts.
fn wrapped(lines: &[&str], start: impl Fn(&str) -> Option<usize>) -> Vec<String> {
    let output = pattern!(
        r"^\s*(?:(?:[^\s-]\S*\s+){0,3}[^\s-]\S*:(?:\s|$)|Segmentation|Aborted|Assertion|PLEASE|UNREACHABLE|Validation failed|[0-9]+\.\s|#[0-9])"
    );
    let (mut commands, mut is_output) = (Vec::<String>::new(), false);
    for line in lines {
        let command = start(line).map(|at| &line[at..]);
        // A compiler signs its messages with its name.
        let command = command.filter(|text| commands.is_empty() || !output.is_match(text));
        match (command, commands.last_mut()) {
            (Some(command), _) => {
                commands.push(command.to_owned());
                is_output = false;
            }
            // glslang begins by repeating its input's name.
            (None, Some(last)) if !is_output => {
                let is_echo =
                    last.split_whitespace().any(|word| word == line.trim()) && line.contains('.');
                is_output = is_echo || output.is_match(line) || is_sentence(line);
                last.extend(["\n", line].into_iter().filter(|_| !is_output));
            }
            (None, _) => {}
        }
    }
    commands.retain(|command| !command.trim().is_empty());
    commands
}

/// Arguments seldom come as four words of plain letters in a row.
fn is_sentence(line: &str) -> bool {
    pattern!(r"^\s*(?:[A-Za-z']+,? ){3}[A-Za-z']+\b").is_match(line)
}

/// The text's lines, joined where they go on after a continuation mark, an `&&` or an open quote.
/// Blank lines and comments are left out.
fn logical_lines(text: &str) -> Vec<&str> {
    let quoted = pattern!(r#""(?:[^"\\]|\\.)*"|\B'[^']*'"#);
    let goes_on = pattern!(r#"(?:\\|\s[\^`]|&&)\s*\z|(?:\s|=)['"]\w"#);
    let (mut lines, mut start, mut end) = (Vec::new(), 0, 0);
    for line in text.split_inclusive('\n') {
        end += line.len();
        let whole = &text[start..end];
        if whole.trim().is_empty() || whole.trim_start().starts_with('#') && !whole.contains("0x") {
            start = end;
        } else if end == text.len() || !goes_on.is_match(&quoted.replace_all(whole, "_")) {
            lines.push(whole.trim_end());
            start = end;
        }
    }
    lines
}

/// Whether the line begins with a program, as opposed to an argument or a compiler's words.
fn starts_command(line: &str, folder: &Path) -> bool {
    let first = pattern!(r#"^\s*(?:&\s+)?(?:\w+=\S*\s+)*(?:"([^"]+)"|'([^']+)'|(\S+))"#);
    let Some((_, [word])) = first.captures(line).map(|found| found.extract()) else { return false };
    let could_run = Content::of(word).is_none_or(|content| content == Content::Program);
    let has_arguments = line.split_whitespace().nth(1).is_some();
    ["cd", "export"].contains(&word)
        || word.starts_with("$env:")
        || is_launcher(word)
        || could_run && has_arguments && is_compiler(word)
        || could_run && has_arguments && find_program(&native(word, folder), folder).is_some()
}

fn is_compiler(program: &str) -> bool {
    recognise(file_name(program), &[]).is_known()
}
