//! Reads what a compiler's own preprocessor printed, by its line markers.

/// Each line that came from the file that `is_input` knows by its name, with its number in that file.
/// The compiler's own headers are left out. Output without markers is kept whole.
pub fn from_line_markers(output: &str, is_input: impl Fn(&str) -> bool) -> Vec<(usize, &str)> {
    let (mut kept, mut number) = (Vec::new(), Some(1_usize));
    for line in output.lines() {
        match (marker(line), &mut number) {
            (Some((next, "")), _) => number = number.and(Some(next)),
            (Some((next, name)), _) => {
                number = is_input(&name.replace("\\\\", "\\")).then_some(next)
            }
            (None, Some(number)) => {
                kept.extend((!line.trim().is_empty()).then_some((*number, line)));
                *number = number.saturating_add(1);
            }
            (None, None) => {}
        }
    }
    kept
}

/// The text with blank lines where its markers say that a system header was pasted in, or `None`
/// if there is no such place.
pub fn without_system_headers(text: &str) -> Option<String> {
    let is_system = |line: &str| {
        let flags = line.rsplit_once('"').map_or("", |(_, flags)| flags);
        flags.split_whitespace().any(|flag| flag == "3")
    };
    let (mut kept, mut inside, mut found) = (String::new(), false, false);
    for line in text.lines() {
        if marker(line).is_some() {
            inside = is_system(line);
            found |= inside;
        }
        kept.extend([if inside { "" } else { line }, "\n"]);
    }
    found.then_some(kept)
}

/// The number and the file's name in `# 12 "name" 1` or `#line 12 "name"`.
fn marker(line: &str) -> Option<(usize, &str)> {
    let rest = line.trim_start().strip_prefix('#')?.trim_start();
    let number = rest.strip_prefix("line").unwrap_or(rest).split_whitespace().next()?;
    Some((number.parse().ok()?, rest.split('"').nth(1).unwrap_or("")))
}
