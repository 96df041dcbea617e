//! Adds to a signature what the process's own stack says, which a silent crash has nowhere else.

use super::frame::Frame;
use super::stack::{DEEPEST, Stack, is_system_module};
use super::{Kind, Signature, Site, base_name};

/// Signals and exceptions that a program raises on purpose, usually in a helper.
const DELIBERATE: [&str; 4] = ["SIGABRT", "SIGILL", "SIGTRAP", "throw"];

/// A thread's stack where it faulted or threw.
pub(crate) struct Traced {
    /// The signal, such as `SIGSEGV`, or `throw`.
    pub(crate) signal: String,
    /// The frames, innermost first. Never empty.
    pub(crate) frames: Vec<TracedFrame>,
}

pub(crate) struct TracedFrame {
    pub(crate) module: String,
    pub(crate) offset: u64,
    pub(crate) symbol: Option<String>,
    /// From debug information: each function at this address, innermost first, with `FILE:LINE`.
    pub(crate) functions: Vec<(String, Option<String>)>,
}

impl Traced {
    /// Gives a generic failure its site and frames. Any other failure gets frames only if its log
    /// has no stack, since tries compare logs' frames. Returns the stack's lines for a report.
    pub(crate) fn explain(&self, signature: &mut Signature, log_has_stack: bool) -> Vec<String> {
        let stack = Stack::of(self.frames.iter().take(DEEPEST).flat_map(with_inlined).collect());
        if signature.is_generic() {
            signature.site = Some(self.site(signature.kind));
        }
        let names = stack.names();
        if !names.is_empty() && (signature.is_generic() || !log_has_stack) {
            if log_has_stack {
                signature.frames.clear();
            }
            signature.take_frames(names);
        }
        stack.lines()
    }

    /// The failure's site, found without debug information, which not every run reads.
    fn site(&self, kind: Kind) -> Site {
        let innermost = physical(&self.frames[0]);
        let stack = Stack::of(self.frames.iter().take(DEEPEST).map(physical).collect());
        let mut useful = stack.useful();
        let (first, is_deliberate) = (useful.next(), DELIBERATE.contains(&&*self.signal));
        let is_in_runtime = is_system_module(innermost.module)
            || innermost.name.as_ref().is_some_and(|name| name.starts_with("__"));
        let frame = first.filter(|_| is_deliberate || is_in_runtime).unwrap_or(&innermost);
        let unnamed = first.is_some_and(|first| first.name.is_none());
        // Without symbols, a helper such as `cast<X>` cannot be skipped, so one more call counts.
        let callers = match kind {
            _ if !is_deliberate => 0,
            _ if unnamed => 2,
            Kind::Assertion => 0,
            _ => 1,
        };
        Site {
            signal: Some(self.signal.clone()),
            module: frame.module.to_owned(),
            offset: frame.offset.unwrap_or(0),
            callers: useful.take(callers).filter_map(|caller| caller.offset).collect(),
            unnamed,
        }
    }
}

fn physical(frame: &TracedFrame) -> Frame<'_> {
    Frame::traced(&frame.module, frame.offset, frame.symbol.as_deref())
}

fn with_inlined(frame: &TracedFrame) -> Vec<Frame<'_>> {
    let described = |(function, source): &(String, Option<String>)| {
        let mut described = Frame::traced(&frame.module, frame.offset, Some(function));
        described.source = source.as_deref().map(|place| base_name(place).to_owned());
        described
    };
    let mut frames: Vec<Frame> = frame.functions.iter().map(described).collect();
    match frames.last_mut() {
        // Debug information may give a function without its class, which its symbol has.
        Some(outermost) => outermost.name = physical(frame).name.or(outermost.name.take()),
        None => frames.push(physical(frame)),
    }
    frames
}
