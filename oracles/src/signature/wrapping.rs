//! Joins the lines of a message that a terminal, an editor or a mail program has wrapped.

use std::borrow::Cow;

use super::cause::{self, Place};
use super::frame::FrameLine;
use super::log::{dump_entry, is_quoted_source_or_warning, plain};
use super::{pattern, prefix};

/// A message is wrapped onto at most this many more lines.
const MOST_LINES: usize = 6;

/// A pasted log with each wrapped message on one line. A compiler's own output is never wrapped.
pub fn unwrapped(log: &str) -> Cow<'_, str> {
    let plain = plain(log);
    let (lines, mut at) = (prefix::stripped(&plain), 0);
    let mut joined: Vec<Cow<str>> = Vec::new();
    while at < lines.len() {
        let count = 1 + continuations(&lines[at..]);
        joined.push(if count == 1 {
            lines[at].into()
        } else {
            join(&lines[at..at + count]).into()
        });
        at += count;
    }
    if joined.len() == lines.len() { log.into() } else { joined.join("\n").into() }
}

/// How many lines continue the first. Compilers also indent what they quote below a message, so an
/// indented line counts only if the message lacks its end or the line is plain words.
fn continuations(lines: &[&str]) -> usize {
    let indented =
        (1..lines.len().min(1 + MOST_LINES)).take_while(|&at| may_continue(lines, at)).count();
    let whole = |count: usize| join(&lines[..=count]);
    if indented == 0 || is_quoted_source_or_warning(lines[0].trim()) || is_frame(lines[0]) {
        return 0;
    }
    let Some(mut count) = (0..=indented).find(|&count| states_cause(&whole(count))) else {
        return 0;
    };
    // LLVM's back ends end a message with the function's name.
    if let Some(last) = (count..=indented).find(|&count| whole(count).contains("(in function: ")) {
        count = last;
    }
    while count < indented && goes_on(&whole(count), lines[count + 1].trim()) {
        count += 1;
    }
    count
}

fn may_continue(lines: &[&str], at: usize) -> bool {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let is_caret = |line: &&str| line.trim_start_matches([' ', '\t', '~']).starts_with('^');
    let line = lines[at].trim();
    indent(lines[at]) > indent(lines[0])
        && !(line.is_empty() || is_frame(line) || is_quoted_source_or_warning(line))
        && dump_entry(line).is_none()
        && !lines[at..].iter().take(2).any(is_caret)
        // An assertion's place may be on one line, and its condition on the next.
        && (!states_cause(line) || at == 1 && pattern!(r"^[^ ]+: [^ ]+:[0-9]+:").is_match(lines[0].trim()))
}

fn goes_on(message: &str, next: &str) -> bool {
    let is_open = message.matches('(').count() > message.matches(')').count();
    let is_words = pattern!(r#"^[\w'"][\w '",.!<>()-]*$"#).is_match(next)
        && !pattern!(r"^Op[A-Z]").is_match(next);
    is_open || message.ends_with(['=', ',']) || is_words && !message.ends_with(['.', ':', '!'])
}

fn states_cause(line: &str) -> bool {
    let place = Place { before: &[], line: line.trim(), indent: 0, after: &[] };
    cause::may_be_cause(line) && cause::recognise(place).is_some()
}

fn is_frame(line: &str) -> bool {
    FrameLine::recognise(line.trim()).is_some()
}

fn join(lines: &[&str]) -> String {
    lines[1..].iter().fold(lines[0].trim_end().to_owned(), |whole, line| whole + " " + line.trim())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::signature::read;

    #[test]
    fn a_message_wrapped_at_any_blank_is_the_same_failure() {
        for message in [
            "LLVM ERROR: unable to legalize instruction: %4:vfid(<5 x s16>) = G_FMA %1:_(s16) (in function: blur)",
            "LLVM ERROR: no lane is left for the second half of a matrix",
            "cc: Fold.cpp:12: void fold(int): Assertion `Lanes > 0 && \"no lane is left\"' failed.",
            "error: line 4: Expected the operand to be a vector, but found a scalar",
        ] {
            let words: Vec<&str> = message.split(' ').collect();
            for at in 4..words.len() {
                let wrapped = format!("{}\n    {}\n", words[..at].join(" "), words[at..].join(" "));
                assert_eq!(read(&unwrapped(&wrapped)), read(message), "{wrapped}");
            }
        }
    }

    #[test]
    fn what_a_compiler_quotes_below_its_message_stays_there() {
        for log in [
            "error: line 4: Expected a vector\n  %7 = OpFAdd %float %5 %6\n",
            "error: line 4: A block must end in a branch\n  OpReturn\n",
            "a.slang(3): internal error 99999: no such lane\n    return lane\n    ^~~~~~\n",
            "LLVM ERROR: Cannot select: t5: f32 = fsin t2\n  t2: f32 = undef\n",
            "terminate called after throwing an instance of 'Stop'\n  what():  no lane\n",
        ] {
            assert_eq!(unwrapped(log), log);
        }
    }
}
