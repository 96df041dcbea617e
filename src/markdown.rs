//! Puts any text into Markdown so that it stays text.

/// For a heading, a sentence or a table's cell.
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
        assert_eq!(super::block("", "a\n````\nb\n"), "`````\na\n````\nb\n`````\n");
    }
}
