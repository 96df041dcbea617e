//! Standing in for a program on Windows: it shares our console, and dies if we are killed.

use std::fs::File;
use std::io::{self, PipeReader};
use std::os::windows::io::{AsHandle, AsRawHandle};
use std::process::{Child, Command};
use std::ptr::null;

use windows_sys::Win32::Foundation::{HANDLE, STATUS_CONTROL_C_EXIT};
use windows_sys::Win32::System::Console::{CTRL_BREAK_EVENT, SetConsoleCtrlHandler};
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
    JOB_OBJECT_LIMIT_SILENT_BREAKAWAY_OK, JOBOBJECT_EXTENDED_LIMIT_INFORMATION,
    JobObjectExtendedLimitInformation, SetInformationJobObject,
};
use windows_sys::core::BOOL;

use crate::sys::Ending;

/// Our stdout and stderr, without a buffer.
pub(crate) fn own_streams() -> [Option<File>; 2] {
    [io::stdout().as_handle(), io::stderr().as_handle()].map(|stream| {
        let stream = Some(stream).filter(|it| !it.as_raw_handle().is_null())?;
        stream.try_clone_to_owned().ok().map(File::from)
    })
}

/// MinGW has no import library for the function that compares two handles.
pub(crate) fn is_same_file(one: &File, other: &File) -> bool {
    type Compare = unsafe extern "system" fn(HANDLE, HANDLE) -> BOOL;
    // SAFETY: the library is the system's, the type is its function's, and both handles are open.
    unsafe {
        libloading::Library::new("kernelbase.dll").is_ok_and(|library| {
            let compare = library.get::<Compare>(b"CompareObjectHandles");
            compare.is_ok_and(|it| it(one.as_raw_handle(), other.as_raw_handle()) != 0)
        })
    }
}

/// The console tells the program of Ctrl-C and Ctrl-Break too, and we wait for its answer.
extern "system" fn wait_for_program(event: u32) -> BOOL {
    (event <= CTRL_BREAK_EVENT).into()
}

pub(crate) fn run(mut command: Command) -> io::Result<Ending> {
    // SAFETY: the handler is a function, which lives as long as we do.
    unsafe { SetConsoleCtrlHandler(Some(wait_for_program), 1) };
    let mut child = command.spawn()?;
    tie_to_us(&child);
    child.wait().map(crate::sys::ending)
}

/// Puts the child in a job that ends when we do. What it starts stays outside, as without us.
fn tie_to_us(child: &Child) {
    let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
    limits.BasicLimitInformation.LimitFlags =
        JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_SILENT_BREAKAWAY_OK;
    // SAFETY: the pointer and the size are those of the structure that this class takes. If the
    // job cannot be made, the other two calls fail and change nothing.
    unsafe {
        let job = CreateJobObjectW(null(), null());
        let (pointer, size) = ((&raw const limits).cast(), size_of_val(&limits) as u32);
        SetInformationJobObject(job, JobObjectExtendedLimitInformation, pointer, size);
        AssignProcessToJobObject(job, child.as_raw_handle());
    }
}

/// Windows has no `cat`, so what a daemon prints after the program's end is lost.
pub(crate) fn pass_on_the_rest(_: PipeReader, _: &File) {}

/// Whether someone else ended the program.
pub fn is_request_to_stop(ending: Ending) -> bool {
    ending == Ending::Exit(STATUS_CONTROL_C_EXIT)
}

/// Ends this process in the same way as the program ended.
pub fn end_as(ending: Ending) -> ! {
    std::process::exit(if let Ending::Exit(status) = ending { status } else { 1 })
}
