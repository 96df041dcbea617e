//! Follows a Windows program that Wine runs. Its faults arrive as signals, but an exception that it
//! raises itself, such as a C++ `throw`, is a plain call. So a hardware breakpoint is set on the
//! function that raises them all, as soon as Wine has loaded it.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::fs::File;
use std::mem::offset_of;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use libc::{c_long, pid_t, user_regs_struct};
use procfs::process::{MMapPath, Process};

use super::trace::{Resumption, SAMPLE_SIGNAL};
use super::unwind::registers;
use crate::sys::pe::{self, Exception, Memory, Module};
use crate::sys::{Address, Event, Fault, Tracing, unix};

/// The function that raises exceptions. Its one argument points to an `EXCEPTION_RECORD`.
const RAISE: (&str, &[u8]) = ("ntdll.dll", b"RtlRaiseException");
/// Where that record has the exception's first two parameters. Its code comes first.
const PARAMETERS: [u64; 2] = [32, 40];
/// The exception that `OutputDebugString` raises, with the text's size and address as parameters.
const DBG_PRINTEXCEPTION_C: u32 = 0x4001_0006;
/// The debug register that switches the others on, and its value for a breakpoint in the first.
const DEBUG_CONTROL: (usize, u64) = (7, 1);
/// The signal of a stop at a system call.
const SYSTEM_CALL: i32 = libc::SIGTRAP | 0x80;

enum State {
    /// The thread stops at each system call, until the library of `RAISE` is there.
    Loading,
    /// The address of `RAISE`.
    Running(u64),
}

/// The traced threads that are Wine's.
#[derive(Default)]
pub(super) struct Threads {
    states: HashMap<pid_t, State>,
    /// The last text that any of them has passed to `OutputDebugString`.
    debug_string: Vec<u8>,
}

impl Threads {
    /// Must hear of every stop of every thread. `status` is that of `wait`.
    pub(super) fn stopped(
        &mut self,
        thread: pid_t,
        status: i32,
        tracing: Tracing,
        next: &mut Resumption,
    ) {
        match (status >> 16, libc::WSTOPSIG(status)) {
            (libc::PTRACE_EVENT_EXEC, _) => self.executed(thread, next),
            (0, SYSTEM_CALL) => {
                next.signal = 0;
                if registers(thread).is_some_and(allows_code) {
                    self.set_breakpoint(thread);
                }
            }
            // A new thread's first stop. Threads do not inherit breakpoints.
            (0, libc::SIGSTOP) if !self.states.is_empty() => self.set_breakpoint(thread),
            (0, SAMPLE_SIGNAL) => next.event = self.stack(thread).map(Event::Stack),
            _ => drop(self.read_exception(thread, tracing, next)),
        }
        if matches!(self.states.get(&thread), Some(State::Loading)) {
            next.request = libc::PTRACE_SYSCALL as c_long;
        }
    }

    fn executed(&mut self, process: pid_t, next: &mut Resumption) {
        self.states.remove(&process);
        let program = std::fs::read_link(format!("/proc/{process}/exe")).unwrap_or_default();
        let name = program.file_name().unwrap_or_default().as_encoded_bytes();
        if name.starts_with(b"wineserver") {
            // Wine's server serves other runs too, so it must not die with this run.
            next.request = libc::PTRACE_DETACH as c_long;
        } else if name.starts_with(b"wine") && registers(process).is_some() {
            self.states.insert(process, State::Loading);
        }
    }

    fn set_breakpoint(&mut self, thread: pid_t) {
        let Some(address) = Image::of(thread).and_then(|image| image.export(RAISE)) else { return };
        for (register, value) in [(0, address), DEBUG_CONTROL] {
            let offset = offset_of!(libc::user, u_debugreg) + register * size_of::<u64>();
            // SAFETY: this request reads and writes no memory.
            unsafe {
                libc::ptrace(libc::PTRACE_POKEUSER, thread, offset as c_long, value as c_long)
            };
        }
        self.states.insert(thread, State::Running(address));
    }

    /// `None` unless the thread runs Windows code.
    fn stack(&self, thread: pid_t) -> Option<Vec<Address>> {
        let State::Running(_) = self.states.get(&thread)? else { return None };
        let cpu = registers(thread)?;
        Some(pe::stack(&Image::of(thread)?, cpu.rip, Some(in_order(&cpu))))
    }

    /// `None` unless the stop is for a fault or our breakpoint, in a thread that runs Windows code.
    fn read_exception(
        &mut self,
        thread: pid_t,
        tracing: Tracing,
        next: &mut Resumption,
    ) -> Option<()> {
        let name = unix::fault_name(next.signal)?;
        let &State::Running(raise) = self.states.get(&thread)? else { return None };
        let (cpu, image) = (registers(thread)?, Image::of(thread)?);
        let exception = if cpu.rip != raise {
            Exception::Crash(name)
        } else {
            next.signal = 0;
            let code = image.word(cpu.rcx)? as u32;
            let [first, second] = PARAMETERS.map(|offset| image.word(cpu.rcx + offset));
            if code == DBG_PRINTEXCEPTION_C {
                self.debug_string = image.debug_string(second?, first? as usize);
            }
            Exception::of(code, second?)
        };
        let fault = |signal: &str| {
            let registers = (tracing != Tracing::Site).then(|| in_order(&cpu));
            Fault {
                signal: signal.into(),
                stack: pe::stack(&image, cpu.rip, registers),
                is_overflow: super::stack::has_overflowed(thread),
                debug_string: self.debug_string.clone(),
            }
        };
        next.event = match exception {
            Exception::Crash(signal) => Some(Event::Fault(fault(signal))),
            Exception::Throw if tracing == Tracing::Throws => Some(Event::Throw(fault("throw"))),
            Exception::Throw | Exception::Harmless => None,
        };
        Some(())
    }
}

fn in_order(cpu: &user_regs_struct) -> pe::Registers {
    [
        cpu.rax, cpu.rcx, cpu.rdx, cpu.rbx, cpu.rsp, cpu.rbp, cpu.rsi, cpu.rdi, cpu.r8, cpu.r9,
        cpu.r10, cpu.r11, cpu.r12, cpu.r13, cpu.r14, cpu.r15,
    ]
}

/// Whether the system call makes memory executable, as loading a library does.
fn allows_code(cpu: user_regs_struct) -> bool {
    cpu.orig_rax == libc::SYS_mprotect as u64 && cpu.rdx & libc::PROT_EXEC as u64 != 0
}

/// A process's memory, as Wine lays it out: a module's header is mapped from its file, but its code
/// may be a copy that belongs to no file.
struct Image {
    memory: File,
    /// Where each file's start is mapped, in ascending order. Few of them are ever opened.
    files: Vec<(u64, PathBuf, OnceCell<Option<Module>>)>,
}

impl Image {
    fn of(thread: pid_t) -> Option<Image> {
        let process = Process::new(thread).ok()?;
        let files = process.maps().ok()?.into_iter().filter_map(|map| match map.pathname {
            MMapPath::Path(file) if map.offset == 0 => Some((map.address.0, file, OnceCell::new())),
            _ => None,
        });
        Some(Image { files: files.collect(), memory: process.mem().ok()? })
    }

    fn export(&self, (library, function): (&str, &[u8])) -> Option<u64> {
        let (base, ..) = self.files.iter().find(|(_, file, _)| file.ends_with(library))?;
        self.module_before(*base)?.export(function)
    }

    fn word(&self, address: u64) -> Option<u64> {
        let mut bytes = [0; 8];
        self.read(address, &mut bytes).then(|| u64::from_le_bytes(bytes))
    }
}

impl Memory for Image {
    fn read(&self, address: u64, into: &mut [u8]) -> bool {
        self.memory.read_exact_at(into, address).is_ok()
    }

    fn module_before(&self, address: u64) -> Option<&Module> {
        let (base, file, module) = self.files.iter().rfind(|(base, ..)| *base <= address)?;
        module.get_or_init(|| Module::open(*base, file.clone())).as_ref()
    }
}
