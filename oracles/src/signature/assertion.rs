//! Failed assertions, as each C library and code base words them, also when a paste has lost a part.

use super::cause::{Place, located};
use super::frame::function_name;
use super::stack::is_helper;
use super::{Kind, Signature, pattern};

/// How many lines the fields of MSVC's dialog may take.
const DIALOG_LINES: usize = 10;

pub(super) fn assertion(condition: &str, file: &str, line: &str, function: &str) -> Signature {
    let mut signature = located(Signature::new(Kind::Assertion, condition), file, line);
    signature.frames.extend(function_name(function).filter(|name| !is_helper(name)));
    signature
}

pub(super) fn on_one_line(Place { line, .. }: Place) -> Option<Signature> {
    if !line.contains("ssert") {
        return None;
    }
    let wordings = [
        // macOS, then Windows, musl and Unreal.
        pattern!(
            r"Assertion failed: \((?<condition>.*)\), function (?<function>.*), file (?<file>.*), line (?<line>[0-9]+)"
        ),
        pattern!(r"Assertion failed: (?<condition>.*), file (?<file>.*), line (?<line>[0-9]+)"),
        pattern!(
            r"Assertion failed: (?<condition>.*) \((?<file>[^ ]+): (?<function>[^ ]+): (?<line>[0-9]+)\)$"
        ),
        pattern!(
            r"Assertion failed: (?<condition>.*?) *\[File:(?<file>[^\]]*)\] \[Line: (?<line>[0-9]+)\]"
        ),
        // glibc and libstdc++, then Android. Markdown eats a backtick.
        pattern!(
            r#"(?<file>[^ ]+):(?<line>[0-9_]+): ?(?<function>.*?)(?:: )?(?:Assertion [`']?|assertion ")(?<condition>.*)['`"] failed"#
        ),
        // ANGLE.
        pattern!(
            r"Assert failed in (?<function>[^ ]+) ?\((?<file>[^()]+):(?<line>[0-9]+)\): (?<condition>.*)"
        ),
        // MSVC's containers, then any of the above without its place.
        pattern!(r"(?<file>[^ ]+)\((?<line>[0-9]+)\) : Assertion failed: (?<condition>.*)"),
        pattern!(r"Assertion failed: (?<condition>.+?)(?:, f(?:ile|unction) .*)?$"),
        pattern!(r#"(?:^|[ :])[Aa]ssertion [`'"]?(?<condition>.+)['`"] failed"#),
    ];
    let found = wordings.iter().find_map(|wording| wording.captures(line))?;
    let part = |name| found.name(name).map_or("", |part| part.as_str());
    // A debugger may show the C library's format string.
    if part("condition") == "%s" {
        return None;
    }
    Some(match part("file") {
        "" => Signature::new(Kind::Assertion, part("condition")),
        file => assertion(part("condition"), file, part("line"), part("function")),
    })
}

/// The text of MSVC's message box, with one field a line.
pub(super) fn in_dialog(Place { line, after, .. }: Place) -> Option<Signature> {
    if !matches!(line, "Assertion failed!" | "Debug Assertion Failed!") {
        return None;
    }
    let field = |label: &str| {
        after
            .iter()
            .take(DIALOG_LINES)
            .find_map(|text| Some(text.trim().strip_prefix(label)?.trim()))
    };
    let condition = field("Expression:").unwrap_or_default();
    Some(match field("File:").zip(field("Line:")) {
        Some((file, number)) => assertion(condition, file, number, ""),
        None => Signature::new(Kind::Assertion, condition),
    })
}

/// DXC's assertion: `Error: assert(EXPR)` or `Error: MESSAGE`, then `File:`, `FILE(LINE)` and
/// `Func:` on three lines.
pub(super) fn of_dxc(Place { line, after, .. }: Place) -> Option<Signature> {
    let condition = match line.split_once("Error: assert(") {
        // A build without the strings of assertions prints only the message before.
        Some((message, ")")) => message,
        Some((_, condition)) => condition.strip_suffix(')')?,
        None if after.first()?.trim() == "File:" => line.split_once("Error: ")?.1,
        None => return None,
    };
    let place = after.get(1).and_then(|place| place.trim().strip_suffix(')')?.rsplit_once('('));
    let function = after.get(2).and_then(|text| text.trim().strip_prefix("Func:"));
    Some(match place.filter(|(file, _)| !file.is_empty()) {
        Some((file, number)) => assertion(condition, file, number, function.unwrap_or("").trim()),
        None => Signature::new(Kind::Assertion, condition),
    })
}

/// The failure that a debugger shows in the arguments of the function that reports it. `frame` is
/// that function's line, with the lines that it was wrapped onto.
pub(super) fn in_arguments(kind: Kind, frame: &str) -> Option<Signature> {
    // As `name="text"`, `name=0x1234 "text"`, `name@entry=0x1234 <label> "text"` or `name=12`.
    let argument = pattern!(
        r#"(\w+) ?= ?(?:(?:0x[0-9a-f`]+ )?(?:<[^>]*> )?(?:\(\w+ = )?L?"((?:[^"\\]|\\.)*)"|([0-9]+)\b)"#
    );
    let value = |names: &[&str]| {
        argument.captures_iter(&frame.replace("@entry", "")).find_map(|found| {
            let name = found[1].trim_start_matches('_').to_lowercase();
            let text = found.get(2).or(found.get(3))?.as_str();
            names.contains(&&*name).then(|| text.replace("\\\"", "\"").replace("\\\\", "\\"))
        })
    };
    let message =
        value(&["assertion", "expression", "expr", "e", "message", "msg", "reason", "data"]);
    let message = message.filter(|message| !message.is_empty())?;
    let function = value(&["function", "func"]).filter(|_| kind == Kind::Assertion);
    Some(match value(&["file", "file_name"]).zip(value(&["line", "line_number"])) {
        Some((file, line)) if kind == Kind::Assertion => {
            assertion(&message, &file, &line, &function.unwrap_or_default())
        }
        Some((file, line)) => located(Signature::new(kind, &message), &file, &line),
        None => Signature::new(kind, &message),
    })
}
