//! Splits a log into failures, each with its cause, its running pass and its stack.

use std::borrow::Cow;

use super::cause::{self, Place};
use super::frame::FrameLine;
use super::notice::{self, Notice};
use super::stack::{Stack, reported_kind};
use super::{Kind, Signature, assertion, pattern, prefix};

/// A message that comes again within this many lines is an echo, not a second failure.
const ECHO: usize = 8;
/// A stack this many lines after a message belongs to some other failure.
const STACK_REACH: usize = 60;
/// A debugger wraps a frame onto at most this many more lines.
const WRAPPED_LINES: usize = 6;

/// The signature of each failure in the log, in order.
pub fn read(log: &str) -> Vec<Signature> {
    with_failures(log, |failures| failures.into_iter().map(Failure::signature).collect())
}

/// The failures that the log states in words. Of a run that ended well, a stack alone says nothing.
pub(crate) fn explained_failures(log: &str) -> Vec<Signature> {
    if notice::shell_saw_crash(log) {
        return read(log);
    }
    if !cause::may_be_cause(log) {
        return Vec::new();
    }
    with_failures(log, |failures| {
        let explained = failures.into_iter().filter(|failure| failure.headline.is_some());
        explained.map(Failure::signature).collect()
    })
}

/// The first failure's stack, cut to the frames that matter, without folders or arguments.
pub fn clean_stack(log: &str) -> Vec<String> {
    with_failures(log, |failures| {
        failures.first().map_or_else(Vec::new, |failure| Stack::cut(&failure.frames).lines())
    })
}

/// The line that states the first failure's cause. It is not masked, so it may be private.
pub fn headline(log: &str) -> Option<String> {
    with_failures(log, |failures| Some(failures.first()?.headline?.to_owned()))
}

/// The first ordinary error: one that blames the shader or the command line, not the compiler.
pub fn compile_error(log: &str) -> Option<String> {
    let error = pattern!(
        r"(?m)^(?:ERROR: |(?:[^ \n][^\n]*?: ?)?(?:fatal )?error(?: [A-Z]?[0-9]+|\[[A-Z0-9]+\])?[: ]|Fails to |dxc failed : |Error: |SPIRV-Cross threw an exception: )[^\n]*"
    );
    let aftermath = pattern!(
        r"command failed (?:with|due to)|unable to execute command|Validation failed after|: (?:warning|note): "
    );
    let log = plain(log);
    let ordinary = error.find_iter(&log).find(|found| {
        let (line, next) = (found.as_str().trim(), log[found.end()..].lines().nth(1));
        !aftermath.is_match(line)
            && !next.is_some_and(|next| next.starts_with("UNREACHABLE executed"))
            && cause::recognise(Place { before: &[], line, indent: 0, after: &[] }).is_none()
    });
    ordinary.map(|found| found.as_str().trim().to_owned())
}

/// The log without colour codes, carriage returns, and what CI systems put before each line.
pub fn plain(log: &str) -> Cow<'_, str> {
    let colour = pattern!(
        r"\x1b(?:\[[0-9;?]*[A-Za-z]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\(B)|\r+\n|EXEC : error :|\xa0"
    );
    let stamp = pattern!(
        r"(?mx)^(?:
            (?:[^\t\n]+\t[^\t\n]+\t)? \x{feff}? \[? [0-9]{4}-[0-9]{2}-[0-9]{2}[T\ ][0-9:]{8}(?:[.,][0-9]+)?
                (?:Z|[-+][0-9:]{4,5})? \]? (?:\ [0-9]{2}[OE]\+?)? \ ?
          | \[?[0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]+)?\]?[\ :]
          | \#\#\[[a-z]+\] | \ *[0-9]+> | \#\ \|\ )+"
    );
    let uncoloured = colour.replace_all(log, |code: &regex::Captures| {
        match &code[0] {
            // MSBuild rewords a tool's errors.
            "EXEC : error :" => "error:",
            // A web page keeps its indentation in this way.
            "\u{a0}" => " ",
            end if end.ends_with('\n') => "\n",
            _ => "",
        }
    });
    match stamp.replace_all(&uncoloured, "") {
        Cow::Owned(unstamped) => Cow::Owned(unstamped),
        Cow::Borrowed(_) => uncoloured,
    }
}

fn with_failures<T>(log: &str, use_them: impl FnOnce(Vec<Failure>) -> T) -> T {
    let log = plain(log);
    let lines = prefix::stripped(&log);
    let mut reader = LogReader::default();
    for (index, line) in lines.iter().enumerate() {
        reader.take(Place {
            before: &lines[..index],
            line: line.trim(),
            indent: line.len() - line.trim_start().len(),
            after: &lines[index + 1..],
        });
    }
    use_them(reader.failures)
}

/// The parts of a crash report, in the order that they are printed. A part that does not come
/// after the one before begins another failure.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    #[default]
    Cause,
    Banner,
    Dump,
    Exception,
    Frames,
    Ended,
}

#[derive(Default)]
struct Failure<'a> {
    cause: Option<Signature>,
    headline: Option<&'a str>,
    pass: Option<&'a str>,
    function: Option<&'a str>,
    frames: Vec<FrameLine<'a>>,
    /// The cause that a frame's arguments give, which counts if no message was pasted.
    cause_in_frame: Option<Signature>,
    notice: Option<Notice>,
    part: Part,
    last_line: usize,
}

impl Failure<'_> {
    fn signature(self) -> Signature {
        let stack = Stack::cut(&self.frames);
        let Notice { signal, cause: exception, .. } = self.notice.unwrap_or_default();
        // An assertion ends in an exception too, so the stack knows better than a notice.
        let mut signature = (self.cause.or(self.cause_in_frame))
            .or(stack.kind.map(|kind| Signature::new(kind, "")))
            .or(exception)
            .unwrap_or_else(|| Signature::new(Kind::Signal, ""));
        signature.wording.signal = signal;
        signature.take_frames(stack.names());
        signature.site = stack.site().filter(|_| signature.kind == Kind::Signal);
        signature.pass = self.pass.map(str::to_owned).or(signature.pass);
        signature.function = self.function.map(str::to_owned).or(signature.function);
        signature
    }
}

#[derive(Default)]
struct LogReader<'a> {
    failures: Vec<Failure<'a>>,
    /// Whether the next frames are of a thread that did not crash, or of an allocation.
    in_other_stack: bool,
    /// A notice that came after one stack, and so is about the next.
    pending: Option<Notice>,
    at: usize,
}

impl<'a> LogReader<'a> {
    fn take(&mut self, place: Place<'a>) {
        let line = place.line;
        self.at = place.before.len();
        if let Some(frame) = FrameLine::recognise(line) {
            self.take_frame(frame);
            self.take_arguments(frame, place);
        } else if line.starts_with("PLEASE submit a bug report") {
            self.enter(Part::Banner);
        } else if line == "Stack dump:" {
            self.enter(Part::Dump);
        } else if let Some(code) = line.strip_prefix("Exception Code: ") {
            let cause = Some(cause::windows_exception(code));
            self.enter(Part::Exception).notice = Some(Notice { cause, ..Notice::default() });
        } else if let Some(entry) = dump_entry(line) {
            self.take_entry(entry);
        } else if is_quoted_source_or_warning(line) || self.is_wrapped_frame(place) {
            // Such lines are skipped, since they may hold any words at all.
        } else if let Some(cause) =
            cause::may_be_cause(line).then(|| cause::recognise(place)).flatten()
        {
            self.take_cause(cause, line);
        } else if let Some(notice) = notice::recognise(line) {
            self.take_notice(notice);
        } else {
            self.take_heading(line);
        }
    }

    /// Reads a line that says whose stack comes next.
    fn take_heading(&mut self, line: &str) {
        let thread = pattern!(
            r"^(?:[Tt]hread #?[0-9]+|Stack trace of thread|(?:freed|previously allocated|allocated) by thread)"
        );
        let of_memory = pattern!(
            r"^(?:==[0-9]+== +)?(?:Address 0x|Block was alloc|Uninitialised value was|.* blocks are .* in loss record)"
        );
        if thread.is_match(line) {
            // macOS lists the threads in order, and marks the one that crashed.
            let has_crashed = line.contains(" Crashed:");
            if let Some(failure) = self.current().filter(|_| has_crashed) {
                failure.frames.clear();
                failure.part = failure.part.min(Part::Exception);
            }
            self.in_other_stack = !line.contains("stop reason")
                && self.current().is_some_and(|failure| failure.frames.len() > 1);
        } else if of_memory.is_match(line) {
            self.in_other_stack = true;
        }
    }

    fn take_notice(&mut self, notice: Notice) {
        match self.current() {
            // After its report of the bad access, Valgrind repeats the stack for the signal.
            Some(failure) if failure.cause.as_ref().is_some_and(is_of_valgrind) => {
                self.in_other_stack = true;
            }
            Some(failure) if notice.precedes_stack && failure.frames.len() > 1 => {
                self.in_other_stack = false;
                self.pending = Some(notice);
            }
            Some(failure) => {
                let known = failure.notice.get_or_insert_with(|| notice.clone());
                known.signal = known.signal.or(notice.signal);
            }
            None => self.begin().notice = Some(notice),
        }
    }

    /// Whether the line continues a long frame's arguments, which gdb wraps and indents.
    fn is_wrapped_frame(&mut self, place: Place) -> bool {
        let at = self.at;
        let is_close = |failure: &mut Failure| {
            failure.part == Part::Frames && at - failure.last_line <= WRAPPED_LINES
        };
        place.indent > 0
            && self.current().is_some_and(is_close)
            && pattern!(r"^[\w@]+ ?= ?[^ =]").is_match(place.line)
    }

    fn take_arguments(&mut self, frame: FrameLine, place: Place) {
        if self.in_other_stack || !pattern!(r"(?i-u)assert|unreachable|fatal").is_match(place.line)
        {
            return;
        }
        let Some(kind) = frame.parse().name.and_then(|name| reported_kind(&name)) else { return };
        let wrapped = place.after.iter().take(WRAPPED_LINES).take_while(|text| {
            text.starts_with([' ', '\t']) && FrameLine::recognise(text.trim()).is_none()
        });
        let whole = wrapped.fold(place.line.to_owned(), |whole, text| whole + text);
        if let Some(failure) = self.current().filter(|failure| failure.cause_in_frame.is_none()) {
            failure.cause_in_frame = assertion::in_arguments(kind, &whole);
        }
    }

    /// The failure that the present line may still belong to.
    fn current(&mut self) -> Option<&mut Failure<'a>> {
        self.failures.last_mut().filter(|failure| self.at - failure.last_line <= STACK_REACH)
    }

    fn begin(&mut self) -> &mut Failure<'a> {
        self.in_other_stack = false;
        let notice = self.pending.take();
        self.failures.push(Failure { last_line: self.at, notice, ..Failure::default() });
        self.failures.last_mut().expect("one was just pushed")
    }

    fn enter(&mut self, part: Part) -> &mut Failure<'a> {
        if self.current().is_none_or(|failure| failure.part >= part) {
            self.begin();
        }
        let failure = self.failures.last_mut().expect("there is a current failure");
        (failure.part, failure.last_line) = (part, self.at);
        failure
    }

    fn take_cause(&mut self, cause: Signature, line: &'a str) {
        let at = self.at;
        if let Some(last) = self.current()
            && matches!(last.part, Part::Cause | Part::Ended)
            && at - last.last_line <= ECHO
            && matches!(cause.kind, Kind::Invalid | Kind::Internal | Kind::Assertion)
            && last.cause.as_ref() == Some(&cause)
        {
            return;
        }
        let earlier = self.current().filter(|last| last.frames.is_empty());
        if earlier
            .and_then(|last| last.cause.as_ref())
            .is_some_and(|last| cause::concludes(&cause, last))
        {
            return;
        }
        // Android and Unreal announce the crash before they give its cause.
        let is_only_announced = |failure: &mut Failure| {
            (failure.part, &failure.cause) == (Part::Cause, &None)
                && failure.notice.as_ref().is_some_and(|notice| notice.precedes_stack)
        };
        if self.current().is_some_and(is_only_announced) {
            self.pending = self.failures.pop().and_then(|failure| failure.notice);
        }
        let failure = self.begin();
        // These failures end the run in an orderly way, so a later stack is another command's.
        if cause.kind == Kind::Invalid && !line.contains("NIR validation failed") {
            failure.part = Part::Ended;
        }
        (failure.cause, failure.headline) = (Some(cause), Some(line));
    }

    fn take_frame(&mut self, frame: FrameLine<'a>) {
        let at = self.at;
        if self.in_other_stack {
            if let Some(failure) = self.current() {
                failure.last_line = at;
            }
            return;
        }
        let is_announced = self.pending.is_some();
        if let Some(failure) =
            self.current().filter(|failure| failure.part == Part::Frames && !is_announced)
        {
            let previous = failure.frames.last().and_then(|last| last.number);
            let continues = match previous.zip(frame.number) {
                Some((previous, number)) => number > previous,
                None => at - failure.last_line <= 2,
            };
            // A debugger shows the frame that it stopped in before it is asked for the stack.
            if continues || failure.frames.len() == 1 {
                if !continues {
                    failure.frames.clear();
                }
                failure.frames.push(frame);
                failure.last_line = at;
                return;
            }
        }
        self.enter(Part::Frames).frames.push(frame);
    }

    /// Reads an entry of LLVM's stack dump. The last entry is the innermost activity, and wins.
    fn take_entry(&mut self, entry: &'a str) {
        let running = entry.strip_prefix("Running pass ").and_then(|rest| {
            let quote = rest.chars().next().filter(|c| matches!(c, '\'' | '"'))?;
            rest[1..].split_once(quote)
        });
        if running.is_some() && self.current().is_none_or(|failure| failure.part > Part::Exception)
        {
            self.enter(Part::Dump);
        }
        let Some(failure) = self.current().filter(|failure| failure.part <= Part::Exception) else {
            return;
        };
        let subject = match running {
            Some((pass, unit)) => {
                failure.pass = pass.split(['<', '(']).next().map(str::trim);
                unit.strip_prefix(" on function ")
            }
            None => ["for declaration ", "of declaration ", "function body "]
                .iter()
                .find_map(|label| Some(entry.split_once(label)?.1)),
        };
        // A second crash, while the name is printed, leaves its quote open.
        let name =
            subject.and_then(|quoted| quoted.strip_prefix(['\'', '"'])?.rsplit_once(['\'', '"']));
        if let Some((name, _)) = name {
            failure.function = Some(name.trim_start_matches('@'));
        }
    }
}

fn is_of_valgrind(cause: &Signature) -> bool {
    cause.message.starts_with("Valgrind: ")
}

/// The text of `3.<tab>TEXT`. A paste may have lost the number.
pub(super) fn dump_entry(line: &str) -> Option<&str> {
    if line.starts_with("Running pass ") {
        return Some(line);
    }
    let rest = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let entry = rest.strip_prefix('.').filter(|_| rest.len() < line.len())?;
    entry.starts_with([' ', '\t']).then(|| entry.trim_start())
}

pub(super) fn is_quoted_source_or_warning(line: &str) -> bool {
    pattern!(r"^(?:[0-9]* *\||//|WARNING: |warning[:\[ ])|[0-9)]: (?:warning|note|remark)[: ]")
        .is_match(line)
        && !line.starts_with("WARNING: ThreadSanitizer: ")
}
