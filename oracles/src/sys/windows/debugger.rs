//! Follows a program as its debugger, to learn where it raises exceptions before any handler of
//! its own can hide them.

use std::collections::HashMap;
use std::fs::File;
use std::os::windows::io::FromRawHandle;
use std::process::Child;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::Sender;

use windows_sys::Win32::Foundation::{
    CloseHandle, DBG_CONTINUE, DBG_EXCEPTION_NOT_HANDLED, FILETIME, HANDLE, NTSTATUS,
    STATUS_BREAKPOINT, STATUS_INVALID_HANDLE, STATUS_STACK_OVERFLOW, STATUS_WX86_BREAKPOINT,
};
use windows_sys::Win32::System::Diagnostics::Debug::{
    CREATE_PROCESS_DEBUG_EVENT, CREATE_THREAD_DEBUG_EVENT, ContinueDebugEvent, DEBUG_EVENT,
    DebugActiveProcessStop, EXCEPTION_DEBUG_EVENT, EXCEPTION_DEBUG_INFO, EXIT_PROCESS_DEBUG_EVENT,
    EXIT_THREAD_DEBUG_EVENT, LOAD_DLL_DEBUG_EVENT, OUTPUT_DEBUG_STRING_EVENT,
    UNLOAD_DLL_DEBUG_EVENT, WaitForDebugEvent,
};
use windows_sys::Win32::System::Threading::{
    GetThreadTimes, OpenThread, ResumeThread, SuspendThread, THREAD_SUSPEND_RESUME,
};

use super::debuggee::Debuggee;
use crate::sys::pe::{Exception, Memory};
use crate::sys::{Event, Fault, Tracing};

/// Once we have let go of a process, no event tells of its end, so we look this often.
const POLL_MILLISECONDS: u32 = 5;

struct Debugger<'a> {
    debuggees: HashMap<u32, Debuggee>,
    tracing: Tracing,
    events: &'a Sender<Event>,
    has_faulted: bool,
}

/// Keeps the debugged processes going until `leader` ends. It must run on the thread that started
/// them.
pub(super) fn follow(
    leader: &mut Child,
    tracing: Tracing,
    wants_stack: &AtomicBool,
    events: &Sender<Event>,
) {
    let mut debugger = Debugger { debuggees: HashMap::new(), tracing, events, has_faulted: false };
    loop {
        let mut event = DEBUG_EVENT::default();
        // SAFETY: the pointer is to a live local.
        if unsafe { WaitForDebugEvent(&raw mut event, POLL_MILLISECONDS) } != 0 {
            debugger.handle(&event);
            if event.dwDebugEventCode == EXIT_PROCESS_DEBUG_EVENT
                && event.dwProcessId == leader.id()
            {
                break;
            }
        } else if !matches!(leader.try_wait(), Ok(None)) {
            break;
        } else if wants_stack.swap(false, Ordering::Relaxed) {
            debugger.send_stack();
        }
    }
    // A process cannot finish dying while its debugger has yet to hear of it.
    for id in debugger.debuggees.into_keys() {
        // SAFETY: it takes no pointers.
        unsafe { DebugActiveProcessStop(id) };
    }
}

impl Debugger<'_> {
    /// Reports the stack of the thread that has had the most processor time.
    fn send_stack(&self) {
        let threads = self
            .debuggees
            .values()
            .flat_map(|debuggee| debuggee.threads.values().map(move |&thread| (debuggee, thread)));
        let busiest = threads.max_by_key(|&(_, thread)| user_time(thread));
        if let Some(stack) = busiest.and_then(|(debuggee, thread)| debuggee.running_stack(thread)) {
            self.events.send(Event::Stack(stack)).ok();
        }
    }

    fn handle(&mut self, event: &DEBUG_EVENT) {
        if event.dwDebugEventCode == EXCEPTION_DEBUG_EVENT {
            // SAFETY: the event's code says which member of the union it holds.
            self.handle_exception(event, unsafe { &event.u.Exception });
        } else {
            self.record(event);
            resume(event, DBG_CONTINUE);
        }
    }

    /// Keeps track of processes, threads, modules and texts for the debugger.
    fn record(&mut self, event: &DEBUG_EVENT) {
        let id = event.dwProcessId;
        // SAFETY: the event's code says which member of the union it holds, and a module's file
        // handle is the debugger's to close.
        unsafe {
            let file =
                |handle: HANDLE| (!handle.is_null()).then(|| File::from_raw_handle(handle).into());
            match (event.dwDebugEventCode, self.debuggees.get_mut(&id)) {
                (CREATE_PROCESS_DEBUG_EVENT, _) => {
                    let created = event.u.CreateProcessInfo;
                    let program =
                        file(created.hFile).map(|file| (created.lpBaseOfImage as u64, file));
                    let debuggee = Debuggee {
                        process: created.hProcess,
                        threads: HashMap::from([(event.dwThreadId, created.hThread)]),
                        modules: program.into_iter().collect(),
                        loader_breakpoints: vec![STATUS_BREAKPOINT, STATUS_WX86_BREAKPOINT],
                        debug_string: Vec::new(),
                    };
                    self.debuggees.insert(id, debuggee);
                }
                (EXIT_PROCESS_DEBUG_EVENT, _) => drop(self.debuggees.remove(&id)),
                (CREATE_THREAD_DEBUG_EVENT, Some(debuggee)) => {
                    debuggee.threads.insert(event.dwThreadId, event.u.CreateThread.hThread);
                }
                (EXIT_THREAD_DEBUG_EVENT, Some(debuggee)) => {
                    debuggee.threads.remove(&event.dwThreadId);
                }
                (LOAD_DLL_DEBUG_EVENT, Some(debuggee)) => {
                    let loaded = event.u.LoadDll;
                    let base = loaded.lpBaseOfDll as u64;
                    debuggee.modules.extend(file(loaded.hFile).map(|file| (base, file)));
                }
                (OUTPUT_DEBUG_STRING_EVENT, Some(debuggee)) => {
                    let text = event.u.DebugString;
                    let (address, size) = (text.lpDebugStringData as u64, text.nDebugStringLength);
                    debuggee.debug_string = debuggee.debug_string(address, size.into());
                }
                (UNLOAD_DLL_DEBUG_EVENT, Some(debuggee)) => {
                    debuggee.modules.remove(&(event.u.UnloadDll.lpBaseOfDll as u64));
                }
                _ => {}
            }
        }
    }

    fn handle_exception(&mut self, event: &DEBUG_EVENT, exception: &EXCEPTION_DEBUG_INFO) {
        let Some(debuggee) = self.debuggees.get_mut(&event.dwProcessId) else {
            return resume(event, DBG_EXCEPTION_NOT_HANDLED);
        };
        let code = exception.ExceptionRecord.ExceptionCode;
        // Closing a bad handle raises an exception only under a debugger.
        if debuggee.loader_breakpoints.contains(&code) || code == STATUS_INVALID_HANDLE {
            debuggee.loader_breakpoints.retain(|&expected| expected != code);
            return resume(event, DBG_CONTINUE);
        }
        let record = &exception.ExceptionRecord;
        let fault = |signal: &str| Fault {
            signal: signal.into(),
            stack: debuggee.stack(event.dwThreadId, record.ExceptionAddress as u64, self.tracing),
            is_overflow: code == STATUS_STACK_OVERFLOW,
            debug_string: debuggee.debug_string.clone(),
        };
        let is_unhandled = exception.dwFirstChance == 0;
        let signal = match Exception::of(code as u32, record.ExceptionInformation[1] as u64) {
            Exception::Crash(signal) => Some(signal),
            _ if is_unhandled => Some("SIGABRT"),
            Exception::Throw if self.tracing == Tracing::Throws => {
                self.events.send(Event::Throw(fault("throw"))).ok();
                None
            }
            Exception::Throw | Exception::Harmless => None,
        };
        if let Some(signal) = signal {
            if !std::mem::replace(&mut self.has_faulted, true) {
                self.events.send(Event::Fault(fault(signal))).ok();
            }
            if !is_unhandled {
                self.debuggees.remove(&event.dwProcessId);
                return detach(event);
            }
        }
        resume(event, DBG_EXCEPTION_NOT_HANDLED);
    }
}

fn user_time(thread: HANDLE) -> (u32, u32) {
    let [mut created, mut ended, mut kernel, mut user] = [FILETIME::default(); 4];
    // SAFETY: each pointer is to a live local.
    unsafe {
        GetThreadTimes(thread, &raw mut created, &raw mut ended, &raw mut kernel, &raw mut user)
    };
    (user.dwHighDateTime, user.dwLowDateTime)
}

fn resume(event: &DEBUG_EVENT, status: NTSTATUS) {
    // SAFETY: it takes no pointers.
    unsafe { ContinueDebugEvent(event.dwProcessId, event.dwThreadId, status) };
}

/// Passes the exception on and stops debugging. Under a debugger, Windows would skip the program's
/// filter for unhandled exceptions, which is where compilers print their crash message. The thread
/// is held meanwhile, so that it cannot get there first.
fn detach(event: &DEBUG_EVENT) {
    // SAFETY: these take no pointers, and the handle is closed once.
    unsafe {
        let thread = OpenThread(THREAD_SUSPEND_RESUME, 0, event.dwThreadId);
        SuspendThread(thread);
        resume(event, DBG_EXCEPTION_NOT_HANDLED);
        DebugActiveProcessStop(event.dwProcessId);
        ResumeThread(thread);
        CloseHandle(thread);
    }
}
