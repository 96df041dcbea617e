//! Respells one of our regular expressions as a FileCheck pattern, whose dialect is POSIX's.

use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Class, Hir, HirKind, Look};

/// The FileCheck pattern. `None` if POSIX cannot express the regex, as with a word boundary.
pub(super) fn pattern(regex: &str) -> Option<String> {
    let hir = ParserBuilder::new().unicode(false).utf8(false).build().parse(regex).ok()?;
    let parts = match hir.kind() {
        HirKind::Concat(parts) => &parts[..],
        _ => std::slice::from_ref(&hir),
    };
    let mut pattern = String::new();
    for part in parts {
        match plain_text(part) {
            Some(text) => pattern += text,
            None => pattern += &format!("{{{{{}}}}}", posix(part)?),
        }
    }
    Some(pattern.replace("}}{{", "")).filter(|pattern| !pattern.is_empty())
}

/// A literal that needs no braces around it.
fn plain_text(hir: &Hir) -> Option<&str> {
    let HirKind::Literal(literal) = hir.kind() else { return None };
    str::from_utf8(&literal.0).ok().filter(|text| !text.contains(['{', '}', '[', '\n']))
}

fn posix(hir: &Hir) -> Option<String> {
    let all = |parts: &[Hir]| parts.iter().map(posix).collect::<Option<Vec<_>>>();
    Some(match hir.kind() {
        HirKind::Empty => "()".into(),
        HirKind::Literal(literal) => {
            literal.0.iter().map(|&byte| any_of(&[byte])).collect::<Option<_>>()?
        }
        HirKind::Class(class) => {
            let bytes = match class {
                Class::Bytes(bytes) => bytes.clone(),
                Class::Unicode(characters) => characters.to_byte_class()?,
            };
            let members = bytes.iter().flat_map(|range| range.start()..=range.end());
            any_of(&members.collect::<Vec<_>>())?
        }
        HirKind::Look(Look::StartLF) => "^".into(),
        HirKind::Look(Look::EndLF) => "$".into(),
        HirKind::Look(_) => return None,
        HirKind::Repetition(repeated) => {
            let item = match repeated.sub.kind() {
                HirKind::Class(_) | HirKind::Alternation(_) => posix(&repeated.sub)?,
                _ => format!("({})", posix(&repeated.sub)?),
            };
            match (repeated.min, repeated.max) {
                (0, None) => item + "*",
                (1, None) => item + "+",
                (0, Some(1)) => item + "?",
                // The brackets keep its `}` from joining those that end the pattern.
                (least, most) => format!(
                    "({item}{{{least},{}}})",
                    most.map_or(String::new(), |most| most.to_string())
                ),
            }
        }
        HirKind::Capture(group) => posix(&group.sub)?,
        HirKind::Concat(parts) => all(parts)?.concat(),
        HirKind::Alternation(choices) => format!("({})", all(choices)?.join("|")),
    })
}

/// In FileCheck, only `[[:space:]]` matches a line break.
fn any_of(bytes: &[u8]) -> Option<String> {
    let (present, absent): (Vec<u8>, Vec<u8>) =
        (b' '..=b'~').partition(|byte| bytes.contains(byte));
    let within_line = match present[..] {
        [] | [b' '] if bytes.contains(&b'\n') => return Some("[[:space:]]".into()),
        [] => return None,
        [b'^' | b'\\'] => format!("\\{}", present[0] as char),
        [only] if !b".[]{}()*+?|$".contains(&only) => (only as char).to_string(),
        _ if absent.is_empty() => ".".into(),
        _ if absent.len() < present.len() => format!("[^{}]", listed(&absent)),
        _ => format!("[{}]", listed(&present)),
    };
    Some(if bytes.contains(&b'\n') { format!("({within_line}|[[:space:]])") } else { within_line })
}

/// The inside of a bracket expression, where `]` must come first, and `^` and `-` last.
fn listed(bytes: &[u8]) -> String {
    let has = |byte: u8| bytes.contains(&byte).then_some(byte as char);
    let ordinary: Vec<u8> = bytes.iter().copied().filter(|byte| !b"]^-".contains(byte)).collect();
    let runs = ordinary
        .chunk_by(|a, b| a + 1 == *b && a.is_ascii_alphanumeric() && b.is_ascii_alphanumeric());
    let ranges = runs.map(|run| match run {
        [first, _, .., last] => format!("{}-{}", *first as char, *last as char),
        _ => String::from_utf8_lossy(run).into_owned(),
    });
    let mut inside: String = has(b']').into_iter().collect();
    inside.extend(ranges);
    inside.extend(has(b'^').into_iter().chain(has(b'-')));
    inside
}

#[cfg(test)]
mod tests {
    #[test]
    fn respells_what_posix_can_say() {
        for (regex, pattern) in [
            ("OpFMul", Some("OpFMul")),
            (r"llvm\.powi.f\d+", Some("llvm.powi{{.}}f{{[0-9]+}}")),
            ("br i1[^}]*@f", Some("br i1{{([^}]|[[:space:]])*}}@f")),
            ("(?s)a.*b", Some("a{{(.|[[:space:]])*}}b")),
            (r"Sin|Tanh", Some("{{(Sin|Tanh)}}")),
            (r"a\[\[x{2}", Some("{{a[[][[]((x){2,2})}}")),
            (r"\bx", None),
        ] {
            assert_eq!(super::pattern(regex).as_deref(), pattern, "{regex}");
        }
    }
}
