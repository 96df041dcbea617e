//! Makes this process like DXC's own program, in the ways that decide how its library fails.

/// What a parent sees of the status that a program exits with.
pub(crate) fn exit_status(status: i32) -> i32 {
    if cfg!(windows) { status } else { status & 0xff }
}

/// Runs `work`, which loads the library at this path.
#[cfg(unix)]
pub(crate) fn run_as_dxc<T: Send>(
    _library: &std::path::Path,
    work: impl FnOnce() -> T + Send,
) -> T {
    // Rust's own handler would turn an overflow of the stack into an abort.
    for signal in [libc::SIGSEGV, libc::SIGBUS] {
        // SAFETY: the default action runs no code of ours.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
    work()
}

#[cfg(windows)]
pub(crate) use windows::run_as_dxc;

#[cfg(windows)]
mod windows {
    use std::io::Write;
    use std::os::windows::ffi::OsStrExt;
    use std::path::Path;

    use windows_sys::Win32::Foundation::{EXCEPTION_ACCESS_VIOLATION, EXCEPTION_STACK_OVERFLOW};
    use windows_sys::Win32::System::Diagnostics::Debug::{
        EXCEPTION_POINTERS, SetUnhandledExceptionFilter,
    };
    use windows_sys::Win32::System::LibraryLoader::SetDllDirectoryW;
    use windows_sys::Win32::System::Threading::{GetCurrentProcess, TerminateProcess};

    /// dxc.exe is linked with this much stack, which decides how deep a shader can nest.
    const STACK_SIZE: usize = 10_000_000;

    pub(crate) fn run_as_dxc<T: Send>(library: &Path, work: impl FnOnce() -> T + Send) -> T {
        // The library finds dxil.dll, and whatever a fork needs, in the program's folder.
        let folder = library.parent().unwrap_or(library).as_os_str();
        let folder: Vec<u16> = folder.encode_wide().chain([0]).collect();
        // SAFETY: the path ends with a zero, and the filter has the type that Windows calls.
        unsafe {
            SetDllDirectoryW(folder.as_ptr());
            SetUnhandledExceptionFilter(Some(report_crash));
        }
        std::thread::scope(|scope| {
            let thread =
                std::thread::Builder::new().stack_size(STACK_SIZE).spawn_scoped(scope, work);
            thread.expect("a thread can be started").join().expect("the host does not panic")
        })
    }

    /// Prints dxc.exe's words without using the heap, which may be broken, and shows no dialog.
    unsafe extern "system" fn report_crash(exception: *const EXCEPTION_POINTERS) -> i32 {
        // SAFETY: Windows passes a valid record.
        let record = unsafe { &*(*exception).ExceptionRecord };
        let [access, address, ..] = record.ExceptionInformation;
        let code = record.ExceptionCode as u32;
        let mut stderr = std::io::stderr();
        write!(stderr, "Internal compiler error: ").ok();
        match (record.ExceptionCode, code) {
            (EXCEPTION_ACCESS_VIOLATION, _) => {
                let verb = if access == 0 { "read" } else { "write" };
                writeln!(
                    stderr,
                    "access violation. Attempted to {verb} from address 0x{address:016X}"
                )
            }
            (EXCEPTION_STACK_OVERFLOW, _) => writeln!(stderr, "stack overflow"),
            (_, 0xe000_0001) => writeln!(stderr, "LLVM Assert"),
            (_, 0xe000_0002) => writeln!(stderr, "LLVM Unreachable"),
            (_, 0xe000_0003) => writeln!(stderr, "LLVM Fatal Error"),
            _ => writeln!(stderr, "Terminal Error {code:#010x}"),
        }
        .ok();
        // SAFETY: it ends this process, and does not return.
        unsafe { TerminateProcess(GetCurrentProcess(), code) }
    }
}
