//! Splits a log into failures, each with its cause, its running pass and its stack.

use std::borrow::Cow;

use super::cause::{self, Place};
use super::frame::FrameLine;
use super::stack::Stack;
use super::{Kind, Signature, pattern};

/// A message that comes again within this many lines is an echo, not a second failure.
const ECHO: usize = 8;
/// A stack this many lines after a message belongs to some other failure.
const STACK_REACH: usize = 60;

/// The signature of each failure in the log, in order.
pub fn read(log: &str) -> Vec<Signature> {
    with_failures(log, |failures| failures.into_iter().map(Failure::signature).collect())
}

/// The failures that the log states in words. Of a run that ended well, a stack alone says nothing.
pub(crate) fn explained_failures(log: &str) -> Vec<Signature> {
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
        r"(?m)^(?:ERROR: |(?:[^ \n][^\n]*?: ?)?(?:fatal )?error(?: [A-Z]?[0-9]+|\[[A-Z0-9]+\])?[: ]|Fails to |dxc failed : )[^\n]*"
    );
    let aftermath = pattern!(
        r"command failed (?:with|due to)|unable to execute command|Validation failed after|: (?:warning|note): "
    );
    let log = plain(log);
    let ordinary = error.find_iter(&log).find(|found| {
        let (line, next) = (found.as_str().trim(), log[found.end()..].lines().nth(1));
        !aftermath.is_match(line)
            && !next.is_some_and(|next| next.starts_with("UNREACHABLE executed"))
            && cause::recognise(Place { before: &[], line, after: &[] }).is_none()
    });
    ordinary.map(|found| found.as_str().trim().to_owned())
}

/// The log without colour codes, carriage returns, and what CI systems put before each line.
pub fn plain(log: &str) -> Cow<'_, str> {
    let colour = pattern!(r"\x1b(?:\[[0-9;?]*[A-Za-z]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\(B)|\r+\n");
    let stamp = pattern!(
        r"(?mx)^(?:
            (?:[^\t\n]+\t[^\t\n]+\t)? \x{feff}? \[? [0-9]{4}-[0-9]{2}-[0-9]{2}[T\ ][0-9:]{8}(?:[.,][0-9]+)?
                (?:Z|[-+][0-9:]{4,5})? \]? (?:\ [0-9]{2}[OE]\+?)? \ ?
          | \[?[0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]+)?\]?[\ :]
          | \#\#\[[a-z]+\] | \ *[0-9]+> | \#\ \|\ )+"
    );
    let uncoloured = colour.replace_all(
        log,
        |code: &regex::Captures| {
            if code[0].ends_with('\n') { "\n" } else { "" }
        },
    );
    match stamp.replace_all(&uncoloured, "") {
        Cow::Owned(unstamped) => Cow::Owned(unstamped),
        Cow::Borrowed(_) => uncoloured,
    }
}

fn with_failures<T>(log: &str, use_them: impl FnOnce(Vec<Failure>) -> T) -> T {
    let log = plain(log);
    let lines: Vec<&str> = log.lines().collect();
    let mut reader = Reader::default();
    for (index, line) in lines.iter().enumerate() {
        reader.take(Place {
            before: &lines[..index],
            line: line.trim(),
            after: &lines[index + 1..],
        });
    }
    use_them(reader.failures)
}

/// The parts of a crash report, in the order that they are printed. A part that does not come
/// after the one before begins another failure.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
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
    part: Part,
    last_line: usize,
}

impl Failure<'_> {
    fn signature(self) -> Signature {
        let stack = Stack::cut(&self.frames);
        let unexplained = || Signature::new(stack.kind.unwrap_or(Kind::Signal), "");
        let mut signature = self.cause.unwrap_or_else(unexplained);
        signature.take_frames(stack.names());
        signature.site = stack.site().filter(|_| signature.kind == Kind::Signal);
        signature.pass = self.pass.map(str::to_owned).or(signature.pass);
        signature.function = self.function.map(str::to_owned).or(signature.function);
        signature
    }
}

#[derive(Default)]
struct Reader<'a> {
    failures: Vec<Failure<'a>>,
    /// The next frames are of a thread that did not crash, or tell where memory was allocated.
    in_other_stack: bool,
    at: usize,
}

impl<'a> Reader<'a> {
    fn take(&mut self, place: Place<'a>) {
        let line = place.line;
        self.at = place.before.len();
        if let Some(frame) = FrameLine::recognise(line) {
            self.take_frame(frame);
        } else if line.starts_with("PLEASE submit a bug report") {
            self.enter(Part::Banner);
        } else if line == "Stack dump:" {
            self.enter(Part::Dump);
        } else if let Some(code) = line.strip_prefix("Exception Code: ") {
            let failure = self.enter(Part::Exception);
            failure.cause.get_or_insert_with(|| cause::windows_exception(code));
        } else if let Some(entry) = dump_entry(line) {
            self.take_entry(entry);
        } else if is_quoted_source_or_warning(line) {
            // These may hold any words at all.
        } else if let Some(cause) =
            cause::may_be_cause(line).then(|| cause::recognise(place)).flatten()
        {
            self.take_cause(cause, line);
        } else if is_death_notice(line) {
            if self.current().is_none() {
                self.begin();
            }
        } else if pattern!(
            r"^(?:[Tt]hread #?[0-9]+|(?:freed|previously allocated|allocated) by thread)"
        )
        .is_match(line)
        {
            self.in_other_stack = !line.contains("stop reason")
                && self.current().is_some_and(|failure| failure.frames.len() > 1);
        }
    }

    /// The failure that the present line may still belong to.
    fn current(&mut self) -> Option<&mut Failure<'a>> {
        self.failures.last_mut().filter(|failure| self.at - failure.last_line <= STACK_REACH)
    }

    fn begin(&mut self) -> &mut Failure<'a> {
        self.in_other_stack = false;
        self.failures.push(Failure { last_line: self.at, ..Failure::default() });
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
        let failure = self.begin();
        // These end the run in an orderly way, so a later stack is another command's.
        if cause.kind == Kind::Invalid {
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
        if let Some(failure) = self.current().filter(|failure| failure.part == Part::Frames) {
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

    /// The entries go from the outermost activity to the innermost, so the last one stands.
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

/// The text of `3.<tab>TEXT`.
fn dump_entry(line: &str) -> Option<&str> {
    let rest = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let entry = rest.strip_prefix('.').filter(|_| rest.len() < line.len())?;
    entry.starts_with([' ', '\t']).then(|| entry.trim_start())
}

fn is_quoted_source_or_warning(line: &str) -> bool {
    pattern!(r"^(?:[0-9]* *\||//|WARNING: |warning[:\[ ])|[0-9)]: (?:warning|note|remark)[: ]")
        .is_match(line)
        && !line.starts_with("WARNING: ThreadSanitizer: ")
}

/// What a shell, a driver or a debugger says of a process that died in silence.
fn is_death_notice(line: &str) -> bool {
    pattern!(
        r"(?x) (?:^|[0-9]\ +|:\ )(?:Segmentation\ fault|segmentation\ fault\ |Bus\ error|Illegal\ instruction
                |Floating\ point\ exception|Trace/breakpoint\ trap|Abort\ trap|Aborted(?:\ +\(core|$|\ \ ))
        | (?:received|terminated\ with)\ signal\ SIG(?:SEGV|BUS|ILL|FPE|ABRT)
        | stop\ reason\ =\ (?:EXC_BAD|signal\ SIG(?:SEGV|BUS|ILL|FPE|ABRT))
        | frontend\ command\ failed\ (?:due\ to\ signal|with\ exit\ code\ 13[2-9])"
    )
    .is_match(line)
}
