//! The library that `preload.c` builds. It lives in memory, since the temporary folder may forbid
//! running code, or have a blank in its path.

use std::ffi::CStr;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::LazyLock;

const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/preload.so"));

/// The value for `LD_PRELOAD`: our library, then the user's. `None` if our library could not be
/// built. The program reads the library through our `thread`.
pub(crate) fn list(thread: libc::pid_t) -> Option<String> {
    static FILE: LazyLock<Option<File>> = LazyLock::new(|| {
        let mut file = memory_file(c"shaderbug").ok().filter(|_| !LIBRARY.is_empty())?;
        file.write_all(LIBRARY).ok().map(|()| file)
    });
    let users = std::env::var("LD_PRELOAD").map(|list| format!(":{list}")).unwrap_or_default();
    Some(format!("/proc/{thread}/fd/{}{users}", FILE.as_ref()?.as_raw_fd()))
}

pub(crate) fn memory_file(name: &CStr) -> io::Result<File> {
    // Releases run on glibc 2.17, which has no function for this call.
    // SAFETY: the name ends with a zero byte, and nothing else owns the new descriptor.
    match unsafe { libc::syscall(libc::SYS_memfd_create, name.as_ptr(), libc::MFD_CLOEXEC) } {
        -1 => Err(io::Error::last_os_error()),
        descriptor => Ok(unsafe { File::from_raw_fd(descriptor as i32) }),
    }
}

pub(crate) fn is_built() -> bool {
    !LIBRARY.is_empty()
}
