//! Windows: each program runs in a job object, and a traced one has us as its debugger.

mod debuggee;
mod debugger;
mod job;

use std::cell::{Cell, OnceCell};
use std::ffi::OsStr;
use std::io;
use std::os::windows::io::AsRawHandle;
use std::os::windows::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use windows_sys::Win32::Foundation::{HANDLE, NTSTATUS};
use windows_sys::Win32::System::Console::{CTRL_BREAK_EVENT, GenerateConsoleCtrlEvent};
use windows_sys::Win32::System::Diagnostics::Debug::{
    SEM_FAILCRITICALERRORS, SEM_NOGPFAULTERRORBOX, SEM_NOOPENFILEERRORBOX, SetErrorMode,
};
use windows_sys::Win32::System::SystemInformation::{GlobalMemoryStatusEx, MEMORYSTATUSEX};
use windows_sys::Win32::System::Threading::{
    CREATE_NEW_PROCESS_GROUP, CREATE_SUSPENDED, DEBUG_PROCESS, DETACHED_PROCESS,
};

use self::job::Job;
use super::{Ending, Event, GRACE, PanicNotice, Supervision, Usage};

/// Windows does not say cheaply whether a thread waits for a core. A program that has had no CPU
/// time for this long is taken to be asleep.
const ASLEEP_AFTER: Duration = Duration::from_millis(250);

/// Waits for its stdin to close, which even our being killed brings about, and removes a folder.
/// It tries many times, since a dying compiler may still hold a file there.
const WATCHDOG: &str = r#"set /p line= & for /l %n in (1,1,500) do if exist "%SHADERBUG_FOLDER%" rd /s /q "%SHADERBUG_FOLDER%""#;

#[link(name = "ntdll")]
unsafe extern "system" {
    /// The standard library keeps the handle of a child's first thread to itself.
    fn NtResumeProcess(process: HANDLE) -> NTSTATUS;
}

/// The watchdog has no console. With one, it would start a conhost.exe, which inherits our stdout
/// and may keep it open for good.
pub(super) fn start_watchdog(folder: &Path) {
    static RUNNING: OnceLock<Child> = OnceLock::new();
    let mut shell = Command::new(super::SHELL);
    add_script(&mut shell, WATCHDOG.as_ref());
    shell.env("SHADERBUG_FOLDER", folder).current_dir(std::env::temp_dir());
    shell.creation_flags(CREATE_NEW_PROCESS_GROUP | DETACHED_PROCESS);
    let started = shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    started.ok().and_then(|watchdog| RUNNING.set(watchdog).ok());
}

pub(crate) struct Group {
    job: Arc<Job>,
    leader: u32,
    supervision: Supervision,
    asked_to_stop: OnceCell<Instant>,
    /// The CPU time at the last look, and when it last grew.
    progress: Cell<(Duration, Option<Instant>)>,
    /// Tells the debugger to take a stack.
    wants_stack: Arc<AtomicBool>,
}

impl Group {
    pub(super) fn stop(&self) {
        let ask = || {
            // SAFETY: it takes no pointers, and the group is one that we made.
            unsafe { GenerateConsoleCtrlEvent(CTRL_BREAK_EVENT, self.leader) };
            Instant::now()
        };
        if self.supervision != Supervision::Graceful
            || self.asked_to_stop.get_or_init(ask).elapsed() > GRACE
        {
            self.job.kill();
        }
    }

    pub(super) fn ask_for_stack(&self) {
        self.wants_stack.store(true, Ordering::Relaxed);
    }

    pub(super) fn usage(&self) -> Usage {
        let cpu = self.job.cpu_time();
        if cpu > self.progress.get().0 {
            self.progress.set((cpu, Some(Instant::now())));
        }
        let is_runnable = self.progress.get().1.is_some_and(|grew| grew.elapsed() < ASLEEP_AFTER);
        Usage { cpu, memory: self.job.memory(), is_runnable }
    }
}

pub(super) fn spawn(
    command: Command,
    supervision: Supervision,
    events: Sender<Event>,
) -> io::Result<Group> {
    // Children inherit this mode, so a crash or a missing library opens no dialog.
    // SAFETY: it takes no pointers.
    unsafe {
        SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX | SEM_NOOPENFILEERRORBOX)
    };
    let job = Arc::new(Job::new()?);
    let (watched, (report, started)) = (Arc::clone(&job), channel());
    let wants_stack = Arc::new(AtomicBool::new(false));
    let request = Arc::clone(&wants_stack);
    // A debugged child answers only to the thread that started it.
    std::thread::Builder::new().spawn(move || match start(command, supervision, &watched) {
        Ok(mut leader) => {
            let _notice = PanicNotice(events.clone());
            report.send(Ok(leader.id())).ok();
            if let Supervision::Traced(tracing) = supervision {
                debugger::follow(&mut leader, tracing, &request, &events);
            }
            finish(leader, &watched, &events);
        }
        Err(error) => drop(report.send(Err(error))),
    })?;
    let leader = started.recv().map_err(io::Error::other)??;
    Ok(Group {
        job,
        leader,
        supervision,
        asked_to_stop: OnceCell::new(),
        progress: Cell::default(),
        wants_stack,
    })
}

/// The program runs no code before it is in the job, so nothing that it starts is outside.
fn start(mut command: Command, supervision: Supervision, job: &Job) -> io::Result<Child> {
    // In a group of its own, the program misses the user's Ctrl-C, which would look like a failure.
    let mut flags = CREATE_NEW_PROCESS_GROUP | CREATE_SUSPENDED;
    if matches!(supervision, Supervision::Traced(_)) {
        flags |= DEBUG_PROCESS;
        // Else Windows gives a debugged program a slower heap, on which it may fail otherwise.
        command.env("_NO_DEBUG_HEAP", "1");
    }
    let mut child = command.creation_flags(flags).spawn()?;
    job.assign(&child).inspect_err(|_| drop(child.kill()))?;
    // SAFETY: the handle is open.
    unsafe { NtResumeProcess(child.as_raw_handle()) };
    Ok(child)
}

/// Kills what the leader left behind, and reports its end once no process holds a file open.
fn finish(mut leader: Child, job: &Job, events: &Sender<Event>) {
    let ending = leader.wait().map_or(Ending::Exit(-1), super::ending);
    job.kill();
    let killed = Instant::now();
    while !job.is_empty() && killed.elapsed() < GRACE {
        std::thread::sleep(Duration::from_millis(1));
    }
    events.send(Event::Ended { ending, cpu: Some(job.cpu_time()) }).ok();
}

/// cmd does not split its command line as other programs do. With `/S` it drops the outer quotes
/// and runs the rest as it stands, and `/D` leaves out the user's start-up commands.
pub(super) fn add_script(shell: &mut Command, script: &OsStr) {
    shell.raw_arg(["/D /S /C \"".as_ref(), script, "\"".as_ref()].join(OsStr::new("")));
}

pub(super) fn physical_memory() -> Option<u64> {
    let mut status =
        MEMORYSTATUSEX { dwLength: size_of::<MEMORYSTATUSEX>() as u32, ..Default::default() };
    // SAFETY: the pointer is to a live local that says its own size.
    check(unsafe { GlobalMemoryStatusEx(&raw mut status) }).ok().map(|()| status.ullTotalPhys)
}

/// Most of Windows' functions return zero when they fail.
fn check(returned: i32) -> io::Result<()> {
    if returned == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
