//! Learns from ptrace where a program takes its first fatal signal, before any handler of its own
//! can hide it. Where tracing is forbidden, the program simply runs.

use std::sync::mpsc::Sender;
use std::time::Duration;

use libc::{c_long, pid_t};

use super::{stack, usage};
use crate::sys::{Event, Fault, Tracing, unix};

/// What `preload.c` raises before each C++ `throw`. By default it does nothing.
const THROW_SIGNAL: i32 = libc::SIGURG;

/// What stops a thread so that its stack can be taken. By default it does nothing, and no terminal
/// sends it to a process group of our making.
pub(super) const SAMPLE_SIGNAL: i32 = libc::SIGWINCH;

/// Follow every thread and child up to its exit, and kill them all when the tracing thread ends.
const OPTIONS: i32 = libc::PTRACE_O_TRACECLONE
    | libc::PTRACE_O_TRACEFORK
    | libc::PTRACE_O_TRACEVFORK
    | libc::PTRACE_O_TRACEEXEC
    | libc::PTRACE_O_TRACEEXIT
    | libc::PTRACE_O_TRACESYSGOOD
    | libc::PTRACE_O_EXITKILL;

/// Has the parent trace this process. A child calls it before `exec`.
pub(in crate::sys) fn ask_to_be_traced() {
    // SAFETY: this request reads and writes no memory.
    unsafe { libc::ptrace(libc::PTRACE_TRACEME, 0, 0 as c_long, 0 as c_long) };
}

pub(in crate::sys) fn ask_for_stack(leader: pid_t) {
    if let Some((process, thread)) = usage::busiest_thread(leader) {
        // SAFETY: it takes no pointers, and the thread is one that we started.
        unsafe { libc::syscall(libc::SYS_tgkill, process, thread, SAMPLE_SIGNAL) };
    }
}

/// Starts to trace a running descendant. `follow` must then run on this thread.
pub(super) fn seize(pid: pid_t) -> bool {
    // SAFETY: this request reads and writes no memory.
    unsafe { libc::ptrace(libc::PTRACE_SEIZE, pid, 0 as c_long, c_long::from(OPTIONS)) == 0 }
}

/// Keeps the traced processes going until `leader` ends. Gives its raw status and CPU time.
pub(in crate::sys) fn follow(
    leader: pid_t,
    tracing: Tracing,
    events: &Sender<Event>,
) -> Option<(i32, Duration)> {
    let (mut is_first_stop, mut has_faulted) = (true, false);
    // The last signal of a crash that a thread has taken, and which it may yet survive.
    let mut crashed: Option<(pid_t, i32)> = None;
    #[cfg(target_arch = "x86_64")]
    let mut wine = super::wine::Threads::default();
    loop {
        let (pid, status, cpu) = unix::wait(-1, libc::__WALL | libc::__WNOTHREAD)?;
        if !libc::WIFSTOPPED(status) {
            if pid == leader {
                return Some((status, cpu));
            }
            let death = match crashed {
                // With SIGPIPE a pipeline ends a writer that nobody needs any more.
                _ if libc::WIFSIGNALED(status) => {
                    Some(libc::WTERMSIG(status)).filter(|&signal| signal != libc::SIGPIPE)
                }
                Some((thread, signal)) if thread == pid && status != 0 => Some(signal),
                _ => None,
            };
            if let Some(signal) = death {
                let is_crash = unix::fault_name(signal).is_some();
                events.send(Event::Died { signal, is_crash }).ok();
            } else if libc::WIFEXITED(status) && status != 0 {
                events.send(Event::FailedBelow).ok();
            }
            continue;
        }
        let mut signal = libc::WSTOPSIG(status);
        if std::mem::take(&mut is_first_stop) && signal == libc::SIGTRAP {
            // SAFETY: this request reads and writes no memory.
            unsafe {
                libc::ptrace(libc::PTRACE_SETOPTIONS, pid, 0 as c_long, c_long::from(OPTIONS))
            };
            signal = 0;
        }
        let mut resumption =
            Resumption { request: libc::PTRACE_CONT as c_long, signal, event: None };
        // These stops come from tracing, and are not the program's to see.
        if status >> 16 != 0 || signal == libc::SIGSTOP {
            resumption.signal = 0;
        }
        #[cfg(target_arch = "x86_64")]
        wine.stopped(pid, status, tracing, &mut resumption);
        let Resumption { request, signal, event } = resumption;
        if unix::fault_name(signal).is_some() {
            crashed = Some((pid, signal));
        }
        let fault = |name: &str| Fault {
            signal: name.into(),
            stack: stack::of(pid, tracing),
            is_overflow: stack::has_overflowed(pid),
            debug_string: Vec::new(),
        };
        let event = event.or_else(|| match unix::fault_name(signal) {
            Some(name) if !has_faulted => Some(Event::Fault(fault(name))),
            _ if signal == THROW_SIGNAL && tracing == Tracing::Throws => {
                Some(Event::Throw(fault("throw")))
            }
            _ if signal == SAMPLE_SIGNAL => Some(Event::Stack(stack::of(pid, Tracing::Stack))),
            _ if status >> 16 == libc::PTRACE_EVENT_EXIT => {
                usage::peak_memory(pid).map(Event::PeakMemory)
            }
            _ => None,
        });
        let signal = if signal == SAMPLE_SIGNAL { 0 } else { signal };
        match event {
            Some(Event::Fault(_)) if std::mem::replace(&mut has_faulted, true) => {}
            Some(event) => drop(events.send(event)),
            None => {}
        }
        // SAFETY: these requests read and write no memory.
        unsafe { libc::ptrace(request as _, pid, 0 as c_long, c_long::from(signal)) };
    }
}

/// How a stopped thread goes on, and what its stop meant if that is known already.
pub(super) struct Resumption {
    pub(super) request: c_long,
    pub(super) signal: i32,
    pub(super) event: Option<Event>,
}
