//! Learns from ptrace which instruction raised a program's first fatal signal, before any handler
//! of its own can hide it. Where tracing is forbidden, the program simply runs.

use std::sync::mpsc::Sender;
use std::time::Duration;

use libc::{c_long, pid_t};

use crate::signature::Site;
use crate::sys::{Event, unix};

/// Follow every thread and child, and kill them all when the tracing thread ends.
const OPTIONS: i32 = libc::PTRACE_O_TRACECLONE
    | libc::PTRACE_O_TRACEFORK
    | libc::PTRACE_O_TRACEVFORK
    | libc::PTRACE_O_TRACEEXEC
    | libc::PTRACE_O_EXITKILL;

/// For a child to call before `exec`.
pub(in crate::sys) fn ask_to_be_traced() {
    // SAFETY: this request reads and writes no memory.
    unsafe { libc::ptrace(libc::PTRACE_TRACEME, 0, 0 as c_long, 0 as c_long) };
}

/// Starts to trace a running descendant. `follow` must then run on this thread.
pub(super) fn seize(pid: pid_t) -> bool {
    // SAFETY: this request reads and writes no memory.
    unsafe { libc::ptrace(libc::PTRACE_SEIZE, pid, 0 as c_long, c_long::from(OPTIONS)) == 0 }
}

/// Keeps the traced processes going until `leader` ends. Gives its raw status and CPU time.
pub(in crate::sys) fn follow(leader: pid_t, events: &Sender<Event>) -> Option<(i32, Duration)> {
    let (mut is_first_stop, mut has_faulted) = (true, false);
    loop {
        let (pid, status, cpu) = unix::wait(-1, libc::__WALL | libc::__WNOTHREAD)?;
        if !libc::WIFSTOPPED(status) {
            if pid == leader {
                return Some((status, cpu));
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
        // These stops come from tracing, and are not the program's to see.
        if status >> 16 != 0 || signal == libc::SIGSTOP {
            signal = 0;
        }
        if let Some(name) = unix::fault_name(signal)
            && !std::mem::replace(&mut has_faulted, true)
        {
            let (module, offset) = locate(pid).unwrap_or(("unmapped".into(), 0));
            events.send(Event::Fault(Site { signal: Some(name.into()), module, offset })).ok();
        }
        // SAFETY: this request reads and writes no memory.
        unsafe { libc::ptrace(libc::PTRACE_CONT, pid, 0 as c_long, c_long::from(signal)) };
    }
}

/// The file that holds a stopped thread's current instruction, and the offset in that file.
fn locate(pid: pid_t) -> Option<(String, u64)> {
    let hex = |digits: &str| u64::from_str_radix(digits.trim_start_matches("0x"), 16).ok();
    // On every architecture, this file ends with the program counter.
    let registers = std::fs::read_to_string(format!("/proc/{pid}/syscall")).ok()?;
    let address = hex(registers.split_whitespace().last()?)?;
    let maps = std::fs::read(format!("/proc/{pid}/maps")).ok()?;
    String::from_utf8_lossy(&maps).lines().find_map(|line| {
        let mut fields = line.splitn(4, ' ');
        let (start, end) = fields.next()?.split_once('-')?;
        let within = address.checked_sub(hex(start)?).filter(|_| Some(address) < hex(end))?;
        let offset = hex(fields.nth(1)?)?;
        let (_, name) = line.trim_end_matches(" (deleted)").rsplit_once('/')?;
        Some((name.to_owned(), offset + within))
    })
}
