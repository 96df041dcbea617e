//! Recognises the line on which a compiler says why it failed. A new format is one function and
//! one row of `FORMATS`, or only a row in `vendors.rs`.

use super::assertion::{self, assertion};
use super::{Kind, Signature, base_name, pattern, vendors};

/// A line among its neighbours, since some messages take several.
#[derive(Clone, Copy)]
pub(super) struct Place<'a> {
    pub(super) before: &'a [&'a str],
    /// The line itself, trimmed.
    pub(super) line: &'a str,
    /// How much white space was trimmed from the line's start.
    pub(super) indent: usize,
    pub(super) after: &'a [&'a str],
}

/// How far a message's other lines may be from the one that is recognised.
const REACH: usize = 40;

pub(super) const STACK_OVERFLOW: &str = "stack overflow";

/// The recogniser of each format. The first that matches wins.
const FORMATS: &[fn(Place) -> Option<Signature>] = &[
    assertion::on_one_line,
    assertion::in_dialog,
    assertion::of_dxc,
    unreachable,
    llvm_fatal,
    slang,
    dxc_exception,
    dxc_error_code,
    dxc_caught_exception,
    vendors::on_one_line,
    vendors::mesa,
    vendors::nir_validator,
    vendors::validation_layer,
    vendors::valgrind,
    internal_error,
    spirv_validator,
    dxil_validator,
    translator,
    sanitiser,
    runtime,
];

/// Whether a text may state a cause. This one search rules out nearly every line.
pub(super) fn may_be_cause(line: &str) -> bool {
    pattern!(
        r"(?i-u)assert|unreachable|error|unimplemented|missing functionality|failed|\[Src: |terminat|panicked|\(\): |corrupt|smashing|sanitizer|valid|uninitialised|mismatched|incompatible type|NIR |Handler: |crashed|aborted due|SPIRV-Tools"
    )
    .is_match(line)
}

pub(super) fn recognise(place: Place) -> Option<Signature> {
    // The message of a panic or an exception has been read with the line before, whatever it says.
    let follows_panic = |text: &&str| text.contains(" panicked at ") && text.ends_with(':');
    if place.before.last().is_some_and(follows_panic) || place.line.starts_with("what():") {
        return None;
    }
    FORMATS.iter().find_map(|format| format(place))
}

/// Whether a cause only sums up the one before it, which has the details.
pub(super) fn concludes(later: &Signature, earlier: &Signature) -> bool {
    let is_detailed = !earlier.is_generic() || earlier.location.is_some();
    match earlier.kind {
        Kind::Invalid => {
            pattern!(r"(?i-u)^validation (?:of [\w -]+ )?failed").is_match(&later.message)
        }
        kind => is_detailed && later.kind == kind && later.message == "LLVM Assert",
    }
}

pub(super) fn located(mut signature: Signature, file: &str, line: &str) -> Signature {
    signature.location = Some(format!("{}:{line}", base_name(file)));
    signature
}

fn unreachable(Place { before, line, indent, .. }: Place) -> Option<Signature> {
    let (start, place) = without_label(line).split_once("UNREACHABLE executed")?;
    // With no message of its own, the line before is the end of some diagnostic.
    let unrelated = pattern!(r"^[ \t]|warning|note: |^[~^ ]+$|^```");
    let above = before.last().map(|text| match text.split_at_checked(indent) {
        Some((margin, rest)) if margin.trim().is_empty() => rest,
        _ => text,
    });
    let message = match start {
        "" => above.filter(|text| !unrelated.is_match(text)).unwrap_or(""),
        // The paste has lost its line breaks.
        _ if place.starts_with(" at ") => start,
        _ => return None,
    };
    let signature = Signature::new(Kind::Unreachable, without_label(message));
    let place = place.split('!').next().unwrap_or(place);
    Some(match place.trim_start_matches(" at ").rsplit_once(':') {
        Some((file, number)) => located(signature, file, number),
        None => signature,
    })
}

fn llvm_fatal(Place { before, line, .. }: Place) -> Option<Signature> {
    let message = (without_label(line).strip_prefix("LLVM ERROR: "))
        .or_else(|| Some(line.split_once("error in backend: ")?.1))?;
    let (message, mut function) = match message.rsplit_once(" (in function: ") {
        Some((message, function)) => (message, Some(function.trim_end_matches(')'))),
        None => (message, None),
    };
    // These messages say only that a verifier failed; its complaint came earlier.
    let mut earlier = before.iter().rev().take(REACH);
    let complaint = if message.starts_with("Broken ") {
        function = earlier.clone().find_map(|text| text.strip_prefix("in function "));
        earlier.find(|text| text.starts_with(char::is_uppercase)).copied()
    } else if message.contains("machine code errors") {
        earlier.find_map(|text| text.strip_prefix("*** ")?.strip_suffix(" ***"))
    } else {
        None
    };
    let mut signature = match complaint {
        Some(complaint) => Signature::new(Kind::Fatal, &format!("{complaint} {message}")),
        None => Signature::new(Kind::Fatal, message),
    };
    signature.function = function.map(str::to_owned);
    Some(signature)
}

fn slang(Place { line, after, .. }: Place) -> Option<Signature> {
    let code = pattern!(r"(?:^|[:\]] )(?:internal |fatal )?error(?: |\[E)9999[789]\]?: ");
    let mut text = match code.find(line) {
        Some(code) => line[code.end()..].to_owned(),
        // Through Slang's API, and in a trimmed paste, there is no code.
        None if line.starts_with("assert failure: ") => line.to_owned(),
        None => line[line.find("Slang compilation aborted due to")?..].to_owned(),
    };
    if text.ends_with(" exception of") {
        text = format!("{text} {}", after.first()?.trim());
    }
    // The instruction follows, after its decorations. Only its opcode is the same in every shader.
    if text.ends_with(':') && text.contains(" inst ") {
        let opcode = pattern!(r"^(?:let\s+%[^=]*=\s*)?([A-Za-z]\w*)(?:\(| %|$)");
        let instruction = after.iter().find(|it| !it.is_empty() && !it.starts_with('['));
        if let Some(found) = instruction.and_then(|it| opcode.captures(it)) {
            text = format!("{text} {}", &found[1]);
        }
    }
    // The exception's type is spelt differently by each C++ compiler.
    let exception =
        pattern!(r"^Slang compilation aborted due to an exception of (?:class )?[^ ]+ ");
    let text = exception.find(&text).map_or(&*text, |preamble| &text[preamble.end()..]);
    // The note about a library that did not load once shared these numbers.
    if text.contains("failed to load") {
        return None;
    }
    let Some(condition) = text.strip_prefix("assert failure: ") else {
        return Some(Signature::new(Kind::Internal, text));
    };
    Some(match pattern!(r"^([^(]+\.[a-z]+)\(([0-9]+)\): (.*)").captures(condition) {
        Some(parts) => assertion(&parts[3], &parts[1], &parts[2], ""),
        None => Signature::new(Kind::Assertion, condition),
    })
}

/// What follows any spelling of "internal compiler error".
fn after_ice(line: &str) -> Option<&str> {
    let label = pattern!(r"(?i-u)(?:^|: |\] )internal compiler error(?::| -|$) *").find(line)?;
    Some(&line[label.end()..])
}

/// A line without DXC's label: "internal compiler error" or, from its optimiser, "error".
fn without_label(line: &str) -> &str {
    after_ice(line).or(line.strip_prefix("error: ")).unwrap_or(line)
}

/// An exception that DXC caught on Windows, which would be a signal elsewhere.
fn dxc_exception(Place { line, .. }: Place) -> Option<Signature> {
    let text = after_ice(line)?;
    let message = if text.starts_with("access violation") {
        "access violation"
    } else if text.starts_with(STACK_OVERFLOW) {
        STACK_OVERFLOW
    } else if text.starts_with("LLVM Assert") {
        return Some(Signature::new(Kind::Assertion, "LLVM Assert"));
    } else {
        return Some(windows_exception(text.strip_prefix("Terminal Error ")?));
    };
    Some(Signature::new(Kind::Signal, message))
}

/// What DXC's library gives in place of a message, when it is not compiling a shader.
const DXC_CODES: [(&str, Kind, &str); 3] = [
    ("0x80aa001b", Kind::Fatal, "LLVM Fatal Error"),
    ("0x80aa001c", Kind::Unreachable, "UNREACHABLE executed"),
    ("0x80aa001d", Kind::Internal, "cast<X>() argument of incompatible type!"),
];

/// One of `DXC_CODES`, as dxopt, dxv, dxa and an old dxc print it, or in a newer dxc's words.
fn dxc_error_code(Place { line, .. }: Place) -> Option<Signature> {
    let code = match pattern!(
        r"^\w+ failed [-:] (?:error code (0x\w+)\.|Internal Compiler Error - (.*)!)$"
    )
    .captures(line)?
    .extract::<1>()
    .1
    {
        ["LLVM Fatal Error"] => "0x80aa001b",
        ["UNREACHABLE executed"] => "0x80aa001c",
        ["Cast of incompatible type"] => "0x80aa001d",
        [code] => code,
    };
    let (_, kind, message) =
        DXC_CODES.iter().find(|(known, ..)| known.eq_ignore_ascii_case(code))?;
    Some(Signature::new(*kind, message))
}

impl Signature {
    /// Whether this signature is only DXC's error code for the failure that `other` describes.
    pub fn is_dxc_code_for(&self, other: &Signature) -> bool {
        let is_it = |&(_, kind, message): &(&str, Kind, &str)| {
            (kind, message) == (self.kind, &*self.message)
        };
        self.kind == other.kind
            && !other.is_generic()
            && self.kind != Kind::Internal
            && DXC_CODES.iter().any(is_it)
    }
}

fn dxc_caught_exception(Place { line, .. }: Place) -> Option<Signature> {
    // Each C++ compiler spells the function's name in its own way.
    let cast = pattern!(r"^(?:llvm::)?(\w*cast\w*<X>\(\) argument of incompatible type!)");
    if let Some(found) = cast.captures(without_label(line)) {
        return Some(Signature::new(Kind::Internal, &found[1]));
    }
    let text = pattern!(r"^(?:dxc failed :|Compilation failed -) (.*)\.$").captures(line)?;
    match text[1].to_lowercase().as_str() {
        "out of memory" => Some(Signature::new(Kind::Fatal, "out of memory")),
        "unknown error" => Some(Signature::new(Kind::Internal, "unknown error")),
        // Codes from 0x8007 are the system's, as for a missing file.
        code if code.starts_with("error code 0x") && !code.contains("0x8007") => {
            Some(Signature { message: code.into(), ..Signature::new(Kind::Internal, "") })
        }
        _ => None,
    }
}

/// The exception that ended a Windows program. Other negative statuses are HRESULTs, such as the
/// 0x80004005 with which DXC reports any error in a shader.
pub(crate) fn exception_in_status(status: i32) -> Option<Signature> {
    let is_exception = match status as u32 {
        // A library is missing or unfit, so the program never started; or Ctrl-C ended it.
        0xc000_007b | 0xc000_0135 | 0xc000_0139 | 0xc000_013a | 0xc000_0142 => false,
        // The system's errors, misalignment and breakpoints, LLVM's own, and MSVC's C++ `throw`.
        0xc000_0000..=0xc000_ffff | 0x8000_0001..=0x8000_0004 => true,
        0xe000_0001..=0xe000_0003 | 0xe06d_7363 => true,
        _ => false,
    };
    is_exception.then(|| windows_exception(&format!("{status:#x}")))
}

pub(super) fn windows_exception(code: &str) -> Signature {
    let mut signature = Signature::new(Kind::Signal, "");
    signature.message = match code.trim().to_lowercase().as_str() {
        "0xc0000005" => "access violation".into(),
        "0xc00000fd" => STACK_OVERFLOW.into(),
        other => format!("exception {}", super::mask::tidy(other)),
    };
    signature
}

fn internal_error(Place { line, after, .. }: Place) -> Option<Signature> {
    if let Some(code) = line.strip_prefix("Terminal Error ") {
        return Some(windows_exception(code));
    }
    if after.first().is_some_and(|next| next.trim_start().starts_with("UNREACHABLE executed")) {
        return None;
    }
    let others = pattern!(
        r"^(?:INTERNAL ERROR: |(UNIMPLEMENTED: |Missing functionality: ))|(?:^|fatal error: )(failed to (?:(?:legalize|optimize) SPIR-V|trim capabilities|fix OpExtInst|use the vulkan memory model)|found unregistered decl)"
    );
    let message = after_ice(line).or_else(|| {
        let label = others.captures(line)?;
        let start = label.get(1).or(label.get(2)).map_or(label.get_match().end(), |m| m.start());
        Some(&line[start..])
    })?;
    // DXC's words for a library of its own that is missing.
    (!message.starts_with("cannot not load")).then(|| Signature::new(Kind::Internal, message))
}

/// A complaint of spirv-val, or of spirv-opt or DXC running it.
fn spirv_validator(Place { line, after, .. }: Place) -> Option<Signature> {
    if let Some((_, message)) = line.split_once("generated SPIR-V is invalid: ") {
        return Some(Signature::new(Kind::Invalid, message));
    }
    // glslang announces the errors, and the first follows on the next line.
    if let Some(found) = pattern!(r"^error: SPIRV-Tools Validation Errors").find(line) {
        let complaint = after.first().filter(|_| found.len() == line.len())?;
        let message = pattern!(r"^(?:error: )?(?:[^ ]*[0-9]+: )?").replace(complaint.trim(), "");
        return Some(Signature::new(Kind::Invalid, &message));
    }
    let (number, message) = line.strip_prefix("error: line ")?.split_once(": ")?;
    if number.parse::<u64>().is_err() || message.starts_with(FAILED_AFTER) {
        return None;
    }
    let mut signature = Signature::new(Kind::Invalid, message);
    let next_error = after.iter().take(REACH).find(|text| text.starts_with("error: "));
    signature.pass =
        next_error.and_then(|text| Some(text.split_once(FAILED_AFTER)?.1.trim().into()));
    Some(signature)
}

const FAILED_AFTER: &str = "Validation failed after pass ";

/// A DXIL validator's error. DXC announces the errors; dxv only ends with "Validation failed."
fn dxil_validator(Place { before, line, after, .. }: Place) -> Option<Signature> {
    let announces = |text: &str| text.trim_end().ends_with("error: validation errors");
    let complaint = |text: &&str| Some(text.split_once("error: ")?.1.to_owned());
    // The bitcode reader's complaint has no label, and stands just before the conclusion.
    let unlabelled = |text: &&str| Some(text.trim().to_owned()).filter(|text| !text.is_empty());
    let message = if announces(line) {
        let own = after.iter().take(REACH).take_while(|text| text.trim() != "Validation failed.");
        own.clone().find_map(complaint).or_else(|| own.filter_map(unlabelled).next())
    } else if line == "Validation failed." {
        let earlier = before.iter().rev().take_while(|text| text.trim() != line);
        if earlier.clone().any(|text| announces(text)) {
            return None;
        }
        let mut own = earlier.take(REACH);
        own.clone().filter_map(complaint).last().or_else(|| own.find_map(unlabelled))
    } else {
        return None;
    };
    Some(Signature::new(Kind::Invalid, &message.unwrap_or_default()))
}

/// llvm-spirv's own checks: `NAME: MESSAGE [Src: FILE:LINE CONDITION ]`.
fn translator(Place { line, .. }: Place) -> Option<Signature> {
    let parts = pattern!(r"^(.*)\[Src: ([^ ]+):([0-9]+) ").captures(line)?;
    Some(located(Signature::new(Kind::Fatal, &parts[1]), &parts[2], &parts[3]))
}

fn sanitiser(Place { line, .. }: Place) -> Option<Signature> {
    if let Some(found) = pattern!(r"^([^ ]+):([0-9]+):[0-9]+: runtime error: (.*)").captures(line) {
        let message = format!("{UNDEFINED_BEHAVIOUR}: {}", &found[3]);
        return Some(located(Signature::new(Kind::Internal, &message), &found[1], &found[2]));
    }
    let report = pattern!(
        r"^(?:==[0-9]+== ?)?(?:ERROR|WARNING): ([A-Za-z]+Sanitizer: (?:data race|detected memory leaks|[^ ]+))"
    );
    Some(Signature::new(Kind::Signal, &report.captures(line)?[1]))
}

const UNDEFINED_BEHAVIOUR: &str = "UndefinedBehaviorSanitizer";

/// Whether the program goes on after this report, perhaps to a worse failure.
pub(crate) fn is_sanitiser_warning(signature: &Signature) -> bool {
    signature.kind == Kind::Internal && signature.message.starts_with(UNDEFINED_BEHAVIOUR)
}

/// The last words of an allocator, or of the C++ or Rust runtime.
fn runtime(Place { line, after, .. }: Place) -> Option<Signature> {
    let next = after.first().map_or("", |next| next.trim());
    if let Some(name) = line.strip_prefix("terminate called after throwing an instance of ") {
        let what = next.strip_prefix("what():").unwrap_or("");
        return Some(Signature::new(
            Kind::Internal,
            &format!("{} {what}", name.trim_matches('\'')),
        ));
    }
    if let Some((_, text)) =
        line.strip_prefix("libc++abi").and_then(|rest| rest.split_once(" of type "))
    {
        return Some(Signature::new(Kind::Internal, &text.replacen(": ", " ", 1)));
    }
    if let Some(at) = pattern!(r"^thread '.* panicked at (.+):([0-9]+):[0-9]+:$").captures(line) {
        return Some(located(Signature::new(Kind::Internal, next), &at[1], &at[2]));
    }
    // Which check notices a damaged heap is chance, so they all get one message.
    let heap = pattern!(
        r"malloc: (?:\*\*\* error for object|Heap corruption)|^(?:(?:free|malloc|realloc|munmap_chunk|malloc_consolidate)\(\): |double free or corruption|corrupted (?:size|double-linked))"
    );
    if heap.is_match(line) {
        return Some(Signature::new(Kind::Signal, "heap corruption"));
    }
    line.starts_with("*** stack smashing").then(|| Signature::new(Kind::Signal, "stack smashing"))
}
