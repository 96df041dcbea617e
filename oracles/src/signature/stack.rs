//! Cuts a stack down to the frames that belong to the bug.

use super::frame::{Frame, FrameLine};
use super::{Kind, Site, pattern};

/// Handlers are at the top and drivers at the bottom, so the bug is within this many frames.
pub(super) const DEEPEST: usize = 48;
/// Unnamed frames that may lie between a handler's last named function and the trampoline.
const HANDLER_DEPTH: usize = 4;
/// A stack in a log with this many frames was cut off by the handler that printed it.
const RUNAWAY: usize = 200;
/// How many frames a signature or a report keeps.
const KEPT: usize = 12;

#[derive(Default)]
pub(super) struct Stack<'a> {
    /// The frames from the faulting one to the last before the pass manager or the driver.
    frames: Vec<Frame<'a>>,
    /// What the handlers on the stack say happened, for a stack pasted without its message.
    pub(super) kind: Option<Kind>,
    /// Whether the frames are the cycle of a runaway recursion.
    is_cycle: bool,
}

impl<'a> Stack<'a> {
    pub(super) fn cut(lines: &[FrameLine<'a>]) -> Self {
        if lines.len() >= RUNAWAY
            && let Some(cycle) = Stack::cycle(lines.iter().map(|line| line.parse()).collect())
        {
            return cycle;
        }
        let mut frames: Vec<Frame> = lines.iter().take(DEEPEST).map(|line| line.parse()).collect();
        // A program prints its own stack from a signal handler, which may have any name or none.
        // The C library's trampoline is between that and the code that crashed.
        if lines.first().is_some_and(FrameLine::is_from_handler) {
            let is_trampoline = |pair: &[Frame]| is_system(&pair[0]) && !is_system(&pair[1]);
            let is_exit = |frame: &Frame| named(frame, is_driver);
            let near = frames.windows(2).take(HANDLER_DEPTH).take_while(|pair| !is_exit(&pair[0]));
            let trampoline = near.enumerate().find(|(_, pair)| is_trampoline(pair));
            let trampoline =
                trampoline.filter(|(_, pair)| pair[0].name.is_none() && !is_exit(&pair[1]));
            frames.drain(..trampoline.map_or(0, |(at, _)| at));
        }
        Stack::of(frames)
    }

    pub(super) fn of(mut frames: Vec<Frame<'a>>) -> Self {
        let kind = frames.iter().find_map(|frame| reported_kind(frame.name.as_deref()?));
        // The last handler counts, because a handler may itself crash and start another.
        let mut start = frames.iter().rposition(|f| named(f, is_handler)).map_or(0, |at| at + 1);
        if start > 0 && named(&frames[start - 1], is_signal_handler) {
            let trampoline = frames[start..].iter().take(HANDLER_DEPTH).position(is_system);
            start += trampoline.unwrap_or(0);
        }
        frames.drain(..start + frames[start..].iter().take_while(|f| is_system(f)).count());
        if let Some(end) = frames.iter().skip(1).position(|frame| named(frame, is_driver)) {
            frames.truncate(end + 1);
        }
        Stack { frames, kind, is_cycle: false }
    }

    /// The calls that a runaway recursion repeats, in an order that does not depend on where the
    /// stack ran out. The inner half is left out, since it may be in any callee, even a recursive one.
    pub(super) fn cycle(mut frames: Vec<Frame<'a>>) -> Option<Self> {
        let mut outer = frames.split_off(frames.len() / 2);
        let call = |frame: &Frame<'a>| (frame.name.clone(), frame.module, frame.stable_offset());
        outer.sort_by_cached_key(call);
        let repeated = outer.chunk_by(|a, b| call(a) == call(b)).filter(|calls| calls.len() > 1);
        let frames: Vec<Frame> = repeated.map(|calls| calls[0].clone()).collect();
        (!frames.is_empty()).then_some(Stack { frames, kind: None, is_cycle: true })
    }

    /// The site of a stack from a log, or of a cycle, all of whose calls count.
    pub(super) fn site(&self) -> Option<Site> {
        let (frame, outer) = self.frames.split_first()?;
        let (module, offset) = (frame.module.to_owned(), frame.stable_offset()?);
        let callers = outer.iter().filter(|_| self.is_cycle).filter_map(|frame| frame.offset);
        Some(Site { signal: None, module, offset, callers: callers.collect(), unnamed: false })
    }

    pub(super) fn names(&self) -> Vec<String> {
        let mut names: Vec<String> = Vec::new();
        for name in self.useful().filter_map(|frame| frame.name.as_ref()) {
            if names.len() < KEPT && !names.contains(name) {
                names.push(name.clone());
            }
        }
        names
    }

    /// The stack's lines for a report, with no addresses, arguments or folders.
    pub(super) fn lines(&self) -> Vec<String> {
        let mut lines: Vec<String> = self
            .useful()
            .map(|frame| match (&frame.name, &frame.source, frame.offset) {
                (Some(name), Some(source), _) => format!("{name} ({source})"),
                (Some(name), None, _) => name.clone(),
                (None, _, Some(offset)) => format!("{}+{offset:#x}", frame.module),
                (None, _, None) => format!("{} (no symbols)", frame.module).trim().to_owned(),
            })
            .collect();
        lines.dedup();
        lines.truncate(KEPT);
        lines
    }

    /// The frames that are neither the system's nor helpers'.
    pub(super) fn useful(&self) -> impl Iterator<Item = &Frame<'a>> {
        self.frames.iter().filter(|frame| !is_system(frame) && !named(frame, is_helper))
    }
}

fn named(frame: &Frame, test: fn(&str) -> bool) -> bool {
    frame.name.as_deref().is_some_and(test)
}

fn is_system(frame: &Frame) -> bool {
    is_system_module(frame.module)
}

/// Whether a module is the C or C++ runtime, the loader, our preloaded library, or no file.
pub(crate) fn is_system_module(module: &str) -> bool {
    pattern!(
        r"(?i-u)^(?:lib(?:c|pthread|stdc\+\+|c\+\+(?:abi)?|gcc_s)[-.]|libsystem_|libdyld|dyld$|ld-(?:linux|musl)|linux-vdso|lib[amt]san|libubsan|memfd:shaderbug|unmapped$|vgpreload|(?:ucrtbased?|ntdll|kernel32|kernelbase|vcruntime\w+|msvcrt|msvcp\w+|verifier|ole32|combase)(?:\.dll|$))"
    )
    .is_match(module)
}

pub(super) fn reported_kind(name: &str) -> Option<Kind> {
    match name.trim_start_matches("__GI_") {
        "__assert_fail" | "__assert_rtn" | "__assert2" | "_wassert" | "wassert" | "llvm_assert" => {
            Some(Kind::Assertion)
        }
        "tint::InternalCompilerError::~InternalCompilerError" => Some(Kind::Internal),
        "llvm::llvm_unreachable_internal" => Some(Kind::Unreachable),
        "llvm::report_fatal_error" | "llvm::reportFatalInternalError" => Some(Kind::Fatal),
        _ => None,
    }
}

fn is_signal_handler(name: &str) -> bool {
    pattern!(
        r"^(?:llvm::sys::(?:PrintStackTrace|RunSignalHandlers|CleanupOnSignal)|PrintStackTraceSignalHandler|(?:CrashRecovery)?SignalHandler|CrashRecoveryContextImpl::HandleCrash)$|(?i-u:(?:crash|sig(?:nal|segv)?|segv)_?handler(?:_\w+)?|handle_(?:crash|signal|sigsegv))$"
    )
    .is_match(name)
}

/// Whether a function runs after the failure, to report it.
fn is_handler(name: &str) -> bool {
    is_signal_handler(name)
        || reported_kind(name).is_some()
        || is_misnamed_reporter(name)
        || pattern!(
            r"^(?:(?:__GI_)?_*(?:restore_rt|sigtramp|pthread_kill[a-z_]*|raise|gsignal|abort|assert_fail_base|nl_load_domain|cxa_throw|CxxThrowException|RaiseException|KiUserExceptionDispatch(?:er)?|kernel_rt_sigreturn)|llvm::llvm_cast_assert_internal|HandleAbort|LLVMErrorHandler|std::terminate|llvm::sys::Process::Exit|llvm::CrashRecoveryContext::HandleExit)$"
        )
        .is_match(name)
}

/// Whether a name stands for an error reporter without a symbol, which is printed as the function
/// before it in LLVM's ErrorHandling.cpp. None of those could be on a crashed compiler's stack.
fn is_misnamed_reporter(name: &str) -> bool {
    pattern!(r"^(?:llvm::(?:install|remove)_\w+_handler|LLVM(?:Install|Reset)FatalErrorHandler)$")
        .is_match(name)
}

/// Whether many unrelated bugs pass through a function.
pub(super) fn is_helper(name: &str) -> bool {
    is_driver(name)
        || pattern!(
            r"(?x)^(?: std:: | __ | mem(?:cpy|move|set|cmp)$ | reportGISel
            | _int_(?:free|malloc|realloc) | (?:malloc|free|realloc|malloc_printerr)$
            | llvm::(?: (?:dyn_)?cast | isa | Cast[A-Z] | simplify_type | detail:: | function_ref
                | Small(?:Vector|PtrSet|Dense) | Dense(?:Map|Set) | (?:Mutable)?ArrayRef | String(?:Ref|Map)
                | ilist | simple_ilist | iplist | iterator_ | Pointer(?:IntPair|Union) | Use::
                | Value::(?:addUse|doRAUW) | reportGISel )
            | Slang::(?:handleSignal|handleAssert|List::|RefPtr::|as$|cast$) )"
        )
        .is_match(name)
}

/// Whether a function is the driver's, from which down the stack is the same for every bug.
fn is_driver(name: &str) -> bool {
    pattern!(
        r"PassManager|PassAdaptor::|^llvm::detail::PassModel|^llvm::MachineFunctionPass::runOnFunction$|^clang::ParseAST$|^(?:cc1_main|w?main|_?start|start_thread|__libc_start[a-z_]*)$"
    )
    .is_match(name)
}
