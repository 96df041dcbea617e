//! Puts any text into Markdown so that it stays text.

/// Escapes text for a heading, a sentence or a table's cell.
pub(crate) fn text(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        if r"\`*_[]<>|#~&!@$".contains(character) {
            escaped.push('\\');
        }
        escaped.push(if character.is_control() { ' ' } else { character });
    }
    escaped
}

/// Text for a title or a sentence that people also read, and paste, unrendered. Where `text` would
/// need backslashes, this sets one stretch as code: all that follows a colon, if one comes before.
pub(crate) fn prose(text: &str) -> String {
    let text = text.replace(char::is_control, " ");
    let is_code = |word: &&str| {
        let has_loose_underscore = word.split('_').any(|part| {
            word.contains('_')
                && !(part.starts_with(char::is_alphanumeric)
                    && part.ends_with(char::is_alphanumeric))
        });
        has_loose_underscore || word.contains(|c| r"\`*[]<>|#~&!@$".contains(c))
    };
    let words: Vec<&str> = text.split_whitespace().collect();
    let (Some(first), Some(last)) =
        (words.iter().position(is_code), words.iter().rposition(is_code))
    else {
        return words.join(" ");
    };
    let colon = words[..first].iter().position(|word| word.ends_with(':'));
    let (start, end) = colon.map_or((first, last + 1), |colon| (colon + 1, words.len()));
    let code = words[start..end].join(" ");
    let ticks = code.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let (fence, gap) = ("`".repeat(ticks + 1), if ticks > 0 { " " } else { "" });
    let code = format!("{fence}{gap}{code}{gap}{fence}");
    [&words[..start], &[&*code], &words[end..]].concat().join(" ")
}

/// A fenced block that nothing inside can close.
pub(crate) fn block(syntax: &str, code: &str) -> String {
    let longest = code.split(|it| it != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{syntax}\n{}\n{fence}\n", code.trim_end())
}

#[cfg(test)]
mod tests {
    #[test]
    fn text_cannot_break_out() {
        assert_eq!(super::text("a|<b>\n# [c](d)"), r"a\|\<b\> \# \[c\](d)");
        assert_eq!(
            super::prose("G_FPOWI on <b> [c](d)\n_x or a`b"),
            "G_FPOWI on `` <b> [c](d) _x or a`b ``"
        );
        assert_eq!(
            super::prose(r#"Assertion in f: Next && "no lane is free""#),
            r#"Assertion in f: `Next && "no lane is free"`"#
        );
        assert_eq!(super::block("", "a\n````\nb\n"), "`````\na\n````\nb\n`````\n");
    }
}
