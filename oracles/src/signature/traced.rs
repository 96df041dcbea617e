//! Adds to a signature what the process's own stack says, which a silent crash has nowhere else.

use super::cause::STACK_OVERFLOW;
use super::frame::Frame;
use super::stack::{DEEPEST, Stack, is_system_module};
use super::{Kind, Signature, Site, base_name};

/// A function that fails within this many bytes of its start has done little but use its arguments.
/// So it is taken for a helper, and the bug for its caller's.
const HELPER_SIZE: u64 = 256;
/// The most callers that tell the failures of a helper apart.
const CALLERS: usize = 3;

/// A thread's stack where it faulted or threw.
pub(crate) struct Traced {
    /// The signal, such as `SIGSEGV`, or `throw`.
    pub(crate) signal: String,
    pub(crate) is_deliberate: bool,
    pub(crate) is_overflow: bool,
    /// The frames, innermost first. Never empty.
    pub(crate) frames: Vec<TracedFrame>,
}

pub(crate) struct TracedFrame {
    pub(crate) module: String,
    pub(crate) offset: u64,
    /// The offset at which the function starts. A Windows function that calls nothing has none.
    pub(crate) entry: Option<u64>,
    pub(crate) symbol: Option<String>,
    /// From debug information: each function at this address, innermost first, with `FILE:LINE`.
    pub(crate) functions: Vec<(String, Option<String>)>,
}

/// Where a run has been most, by samples of its stack.
#[derive(Clone, Debug)]
pub(crate) struct Profile {
    /// The start of the innermost function, and of its next callers.
    pub(crate) site: Site,
    pub(crate) frames: Vec<String>,
    /// The stack's lines for a report.
    pub(crate) lines: Vec<String>,
}

impl Profile {
    /// `functions` are those that most samples share, innermost first, each with its start as its offset.
    pub(crate) fn of(functions: &[TracedFrame]) -> Option<Profile> {
        let stack = Stack::of(functions.iter().take(DEEPEST).map(physical).collect());
        let (innermost, mut useful) = (physical(functions.first()?), stack.useful());
        let first = useful.next().unwrap_or(&innermost);
        let site = Site {
            signal: None,
            module: first.module.to_owned(),
            offset: first.offset?,
            callers: useful.take(CALLERS).filter_map(|caller| caller.offset).collect(),
            unnamed: first.name.is_none(),
        };
        Some(Profile { site, frames: stack.names(), lines: stack.lines() })
    }
}

impl Traced {
    /// Gives a generic failure its site and frames. Any other failure gets frames only if its log
    /// has no stack, since tries compare logs' frames. Returns the stack's lines for a report.
    pub(crate) fn explain(&self, signature: &mut Signature, log_has_stack: bool) -> Vec<String> {
        let is_overflow = self.is_overflow && signature.kind == Kind::Signal;
        if is_overflow {
            STACK_OVERFLOW.clone_into(&mut signature.message);
        }
        let cycle =
            is_overflow.then(|| Stack::cycle(self.frames.iter().map(physical).collect())).flatten();
        if signature.is_generic() {
            let site =
                cycle.as_ref().and_then(Stack::site).unwrap_or_else(|| self.site(signature.kind));
            signature.site = Some(Site { signal: Some(self.signal.clone()), ..site });
        }
        let stack = cycle.unwrap_or_else(|| {
            Stack::of(self.frames.iter().take(DEEPEST).flat_map(with_inlined).collect())
        });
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
        let mut useful: Vec<&Frame> = stack.useful().collect();
        let unnamed = useful.first().is_some_and(|first| first.name.is_none());
        let is_in_runtime = is_system_module(innermost.module)
            || innermost.name.as_ref().is_some_and(|name| name.starts_with("__"));
        let starts_with_fault =
            useful.first().is_some_and(|first| first.offset == innermost.offset);
        let is_in_known_helper = !(self.is_deliberate || is_in_runtime || starts_with_fault);
        if is_in_known_helper || useful.is_empty() {
            useful.insert(0, &innermost);
        }
        // How deep a function has called itself depends on the shader.
        useful.dedup_by(|outer, inner| {
            outer.entry.is_some() && (outer.module, outer.entry) == (inner.module, inner.entry)
        });
        // Without symbols, a helper such as `cast<X>` cannot be skipped, so one more call counts.
        let least = match kind {
            _ if !self.is_deliberate => usize::from(is_in_known_helper),
            _ if unnamed => 2,
            Kind::Assertion => 0,
            _ => 1,
        };
        let helpers = useful.iter().take(CALLERS).take_while(|frame| is_near_entry(frame)).count();
        let callers = useful.iter().skip(1).take(helpers.max(least));
        Site {
            signal: None,
            module: useful[0].module.to_owned(),
            offset: useful[0].offset.unwrap_or(0),
            callers: callers.filter_map(|caller| caller.offset).collect(),
            unnamed,
        }
    }
}

fn is_near_entry(frame: &Frame) -> bool {
    frame.offset.zip(frame.entry).is_none_or(|(offset, entry)| offset.abs_diff(entry) < HELPER_SIZE)
}

fn physical(frame: &TracedFrame) -> Frame<'_> {
    let mut physical = Frame::traced(&frame.module, frame.offset, frame.symbol.as_deref());
    physical.entry = frame.entry;
    physical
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
