//! Finds what a logger or a quotation has put before the lines of a compiler's output.

use regex::Regex;

use super::pattern;

/// The most shapes of prefix learnt. A log has few, and each costs a search of every line.
const MAX_SHAPES: usize = 8;

/// The log's lines without their prefixes. No list could hold every logger's, so a prefix is learnt
/// where it stands before words that a compiler prints at the start of a line.
pub(super) fn stripped(log: &str) -> Vec<&str> {
    let lines = log.lines().map(without_quotation);
    let opening = pattern!(
        r"(?x) LLVM\ ERROR:\ | UNREACHABLE\ executed | PLEASE\ submit\ a\ bug | Stack\ dump: | Exception\ Code:
        | error:\ line\ [0-9] | error:\ validation\ errors | Validation\ failed\. | terminate\ called\ after
        | SPIR-V\ parsing\ FAILED | ACO\ ERROR: | ==[0-9]+==\ ?(?:ERROR:\ |Invalid\ ) | thread\ '[^'\n]*'[^'\n]*\ panicked
        | (?:\*\ )?(?:frame\ )?\#0+:?\ +(?:0x|pc\ ) | \[Callstack\] | Missing\ functionality:"
    );
    if !opening.is_match(log) {
        return lines.collect();
    }
    let mut shapes: Vec<Regex> = Vec::new();
    for line in lines.clone() {
        let prefix = opening.find(line).map_or("", |found| line[..found.start()].trim());
        let is_new = || !shapes.iter().any(|shape| shape.is_match(line));
        if shapes.len() < MAX_SHAPES && is_of_logger(prefix) && is_new() {
            shapes.extend(shape_of(prefix));
        }
    }
    let strip = |line| strip_shape(line, &shapes);
    lines.map(strip).collect()
}

fn strip_shape<'a>(line: &'a str, shapes: &[Regex]) -> &'a str {
    let ends = shapes.iter().filter_map(|shape| Some(shape.find(line)?.end()));
    &line[ends.max().unwrap_or(0)..]
}

/// A line without Markdown's or mail's `>`, which is also Visual Studio's current-frame mark.
fn without_quotation(mut line: &str) -> &str {
    while let Some(rest) = line.strip_prefix('>') {
        line = rest.strip_prefix(' ').unwrap_or(rest);
    }
    line.trim_end_matches('`')
}

/// Whether a prefix is a logger's, and not a diagnostic's label, quoted source or a FileCheck line.
fn is_of_logger(prefix: &str) -> bool {
    let foreign =
        pattern!(r#"^[0-9]* *\||^[;#] |//|/\*|["']|CHECK|(?:error|warning|note|remark):"#);
    prefix.ends_with([':', ']', '|', '>', ')', '-', '`']) && !foreign.is_match(prefix)
        || pattern!(r"^#?[0-9][0-9 .]*$").is_match(prefix)
}

/// Matches the same prefix with other numbers and padding, and the one blank after it.
fn shape_of(prefix: &str) -> Option<Regex> {
    let parts = pattern!(r"(?<number>[ +]*[0-9]+)|(?<blank>[ \t]+)|.").captures_iter(prefix);
    let part = |found: regex::Captures| match (found.name("number"), found.name("blank")) {
        (Some(_), _) => "[ +]*[0-9]+".to_owned(),
        (_, Some(_)) => "[ \t]+".to_owned(),
        _ => regex::escape(&found[0]),
    };
    Regex::new(&format!("^[ \t]*{}[ \t]?", parts.map(part).collect::<String>())).ok()
}
