//! What a shell, a debugger, a build system or a host's crash handler says of a process that died.

use super::cause::{exception_in_status, windows_exception};
use super::{Kind, Signature, pattern};

/// The signals of a crash, with their numbers on Linux and the words of shells and of macOS.
const SIGNALS: [(&str, u32, &[&str]); 6] = [
    ("SIGILL", 4, &["illegal instruction", "exc_bad_instruction"]),
    ("SIGTRAP", 5, &["trace/breakpoint trap"]),
    ("SIGABRT", 6, &["abort", "hit program assert"]),
    ("SIGBUS", 7, &["bus error"]),
    ("SIGFPE", 8, &["floating point exception"]),
    ("SIGSEGV", 11, &["segmentation", "segfault", "exc_bad_access"]),
];
/// A shell adds this to a signal's number to make a status.
const SHELL_OFFSET: i64 = 128;

#[derive(Clone, Default)]
pub(super) struct Notice {
    pub(super) signal: Option<&'static str>,
    /// The cause, where the notice says more than a signal does, as for a Windows exception.
    pub(super) cause: Option<Signature>,
    /// Whether the stack follows. A debugger or crash handler speaks before it, and a shell after.
    pub(super) precedes_stack: bool,
}

pub(super) fn recognise(line: &str) -> Option<Notice> {
    let hint = pattern!(
        r"(?i-u)sig|segm|segfault|bus error|illegal|exception|trap|abort|stop reason|exit|return|code|killed|dumped"
    );
    if !hint.is_match(line) {
        return None;
    }
    let before = |notice| Notice { precedes_stack: true, ..notice };
    of_windows_debugger(line)
        .or_else(|| of_debugger_or_handler(line))
        .map(before)
        .or_else(|| of_parent(line))
        .or_else(|| in_status(line))
}

/// Whether a line of the log is a shell's notice of a crashed program, after which a script goes on.
pub(super) fn shell_saw_crash(log: &str) -> bool {
    pattern!(
        r"(?mx) ^(?: [^\n]+:\ line\ [0-9]+:\ +[0-9]+\ )? (?: Segmentation\ fault | Bus\ error | Illegal\ instruction
            | Floating\ point\ exception | Aborted ) (?: \ +\(core\ dumped\) | \ \ | $ )"
    )
    .is_match(log)
}

fn caused_by(cause: Signature) -> Notice {
    Notice { cause: Some(cause), ..Notice::default() }
}

/// The notice for a signal, given its name, its number, or words for it.
fn of_signal(word: &str) -> Option<Notice> {
    let word = word.to_lowercase();
    let (name, ..) = SIGNALS.iter().find(|(name, number, words)| {
        word.eq_ignore_ascii_case(name)
            || word.parse() == Ok(*number)
            || words.iter().any(|start| word.starts_with(start))
    })?;
    Some(Notice { signal: Some(name), ..Notice::default() })
}

/// A notice from Visual Studio, WinDbg, lldb, gdb, the event log, or Unreal's or Java's handler.
fn of_windows_debugger(line: &str) -> Option<Notice> {
    // A C++ exception that was only thrown may yet be caught.
    let uncaught =
        pattern!(r"Unhandled exception at .*Microsoft C\+\+ exception: (.*?)(?: at memory|$)");
    if let Some(found) = uncaught.captures(line) {
        return Some(caused_by(Signature::new(Kind::Internal, &found[1])));
    }
    let exception = pattern!(
        r"(?x) (?:Unhandled\ exception|Exception\ thrown)\ at\ 0x.*?:\ 0x([0-9A-Fa-f]{8})\b
        | ^\([0-9a-f]+\.[0-9a-f]+\):\ .*\ -\ code\ ([c8][0-9a-f]{7})\b
        | ^Exception\ ?[Cc]ode:\ (?:0x)?([0-9A-Fa-f]{8})\b
        | (?:stop\ reason\ =\ Exception|unknown\ target\ exception)\ 0x([0-9a-f]{8})\b
        | \bEXCEPTION_(ACCESS_VIOLATION|STACK_OVERFLOW)\b
        | Exception\ thrown:\ (?:read|write)\ (access\ violation)"
    );
    let (_, [code]) = exception.captures(line)?.extract();
    let code = match code {
        "ACCESS_VIOLATION" | "access violation" => "c0000005",
        "STACK_OVERFLOW" => "c00000fd",
        // WinDbg stops at a breakpoint as it starts any program.
        "80000003" if line.ends_with("(first chance)") => return None,
        code => code,
    };
    Some(caused_by(windows_exception(&format!("0x{code}"))))
}

/// A notice from gdb, lldb, Valgrind, Android, a macOS crash report, or a program's own handler.
fn of_debugger_or_handler(line: &str) -> Option<Notice> {
    let signal = pattern!(
        r"(?x) (?i:received|terminated\ with|crashed\ with|caught|fatal|default\ action\ of)
                \ (?i:fatal\ )?(?i:signal)\ (SIG[A-Z]+|[0-9]+)\b
        | stop\ reason\ =\ (?:signal\ )?(SIG[A-Z]+|EXC_BAD\w+|hit\ program\ assert)
        | ^(?:Exception\ Type:\ +EXC_\w+|signal\ [0-9]+|Signal:\ [0-9]+)\ \((SIG[A-Z]+)\)
        | (?:^\#\ +|Unhandled\ Exception:\ )(SIG[A-Z]+)\b"
    );
    of_signal(signal.captures(line)?.extract::<1>().1[0])
}

/// A notice from a shell, make, cargo, Python, clang's driver or Compiler Explorer.
fn of_parent(line: &str) -> Option<Notice> {
    if line.starts_with("Killed - processing time exceeded") {
        return Some(caused_by(Signature::new(Kind::Timeout, "")));
    }
    if line.contains("frontend command failed due to signal") {
        return Some(Notice::default());
    }
    let signal = pattern!(
        r"(?x) (?:^|[0-9]\ +|[:\]]\ )(Segmentation\ fault|segmentation\ fault\ |Bus\ error|Illegal\ instruction
                |Floating\ point\ exception|Trace/breakpoint\ trap|Abort\ trap|Aborted(?:\ +\(core|$|\ \ ))
        | \*\*\*Exception:\ (SegFault)
        | (?:(?:terminated|killed)\ (?:with|by)\ signal:?\ |\(signal:\ |died\ with\ <Signals\.)(SIG[A-Z]+|[0-9]+)\b"
    );
    of_signal(signal.captures(line)?.extract::<1>().1[0])
}

/// An exit status that stands for a signal or a Windows exception.
fn in_status(line: &str) -> Option<Notice> {
    let status = pattern!(
        r"(?i-u)(?:exit(?:ed with)? (?:code|status)|return code|(?:compiler|program) returned):? \(?(0x[0-9a-f]{8}|-?[0-9]+)\b"
    );
    let text = status.captures(line)?.extract::<1>().1[0];
    let status = match text.strip_prefix("0x") {
        Some(digits) => i64::from_str_radix(digits, 16).ok()?,
        None => text.parse().ok()?,
    };
    let signal = if status < 0 { status.checked_neg()? } else { status - SHELL_OFFSET };
    of_signal(&signal.to_string()).or_else(|| exception_in_status(status as i32).map(caused_by))
}
