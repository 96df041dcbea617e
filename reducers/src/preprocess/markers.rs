//! Reads what a compiler's own preprocessor printed, by its line markers.

use super::{FileId, LineMap, Place};

/// Keeps the lines that came from the user's files, which `file` knows by name, and leaves out
/// the compiler's own headers. Output without markers is kept whole.
pub fn from_line_markers(
    output: &str,
    file: &mut dyn FnMut(&str) -> Option<FileId>,
) -> (String, LineMap) {
    let (mut text, mut lines) = (String::new(), LineMap::default());
    let mut place = Some(Place { file: 0, line: 1 });
    for line in output.lines() {
        match marker(line) {
            Some((line, "")) => place = place.map(|place| Place { line, ..place }),
            Some((line, name)) => {
                place = file(&name.replace("\\\\", "\\")).map(|file| Place { file, line });
            }
            None => {
                let Some(place) = &mut place else { continue };
                if !line.trim().is_empty() {
                    lines.mark(text.len(), *place);
                    text.extend([line, "\n"]);
                }
                place.line = place.line.saturating_add(1);
            }
        }
    }
    (text, lines)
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
