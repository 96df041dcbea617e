//! Learns from seccomp each path that a program and its descendants look up. The program waits
//! until we have heard of it, so a file can be put there just in time.

use std::ffi::{CStr, OsStr};
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, LazyLock, atomic};

use libc::{c_long, seccomp_notif, sock_filter};
use rustix::net::{self, RecvAncillaryBuffer, RecvAncillaryMessage};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage};

use crate::sys::{Lookup, Observer};

/// Each system call that looks a path up, and which of its arguments is the path. In a call
/// whose name ends in `at`, the argument before it is the folder that the path starts in.
const CALLS: &[(c_long, usize)] = &[
    (libc::SYS_openat, 1),
    (libc::SYS_openat2, 1),
    (libc::SYS_newfstatat, 1),
    (libc::SYS_statx, 1),
    (libc::SYS_faccessat, 1),
    (libc::SYS_faccessat2, 1),
    (libc::SYS_readlinkat, 1),
    (libc::SYS_renameat2, 3),
    (libc::SYS_execve, 0),
    (libc::SYS_chdir, 0),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_open, 0),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_stat, 0),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_lstat, 0),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_access, 0),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_readlink, 0),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_renameat, 3),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_rename, 1),
];

/// Whether lookups can be observed. They cannot before Linux 5.8, in WSL or in a strict container.
pub(in crate::sys) fn are_observable() -> bool {
    static WORKS: LazyLock<bool> = LazyLock::new(|| {
        let release = procfs::KernelVersion::current();
        let (heard, mut trial) = (Arc::new(atomic::AtomicBool::new(false)), Command::new("/"));
        let flag = Arc::clone(&heard);
        let observer = Arc::new(move |_: &Path, _| flag.store(true, atomic::Ordering::SeqCst));
        // A folder cannot be run, but it is looked up first.
        release.is_ok_and(|release| (release.major, release.minor) >= (5, 8))
            && observe(&mut trial, observer).is_ok()
            && trial.status().is_err()
            && heard.load(atomic::Ordering::SeqCst)
    });
    *WORKS
}

/// Sets `command` up so that `observer` hears of its lookups until its last descendant has ended.
pub(in crate::sys) fn observe(command: &mut Command, observer: Observer) -> io::Result<()> {
    let ((ours, theirs), filter, parent) = (UnixStream::pair()?, filter(), std::process::id());
    // SAFETY: `install` allocates nothing and makes only async-signal-safe calls.
    unsafe { command.pre_exec(move || install(&filter, &theirs, parent)) };
    let listen = move || receive_listener(&ours).map(|listener| serve(&listener, &*observer));
    std::thread::Builder::new().spawn(listen).map(drop)
}

/// A BPF program that reports the system calls in `CALLS`, and allows all others.
fn filter() -> Vec<sock_filter> {
    let instruction = |code: u32, k, jt| sock_filter { code: code as u16, jt, jf: 0, k };
    let load_number = instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0);
    let jumps = CALLS.iter().zip((1..=CALLS.len() as u8).rev()).map(|(call, distance)| {
        instruction(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, call.0 as u32, distance)
    });
    let ends = [libc::SECCOMP_RET_ALLOW, libc::SECCOMP_RET_USER_NOTIF];
    [load_number]
        .into_iter()
        .chain(jumps)
        .chain(ends.map(|k| instruction(libc::BPF_RET, k, 0)))
        .collect()
}

/// Runs in the child before `exec`, and sends us the descriptor on which the kernel reports.
fn install(filter: &[sock_filter], socket: &UnixStream, parent: u32) -> io::Result<()> {
    // If we were killed now, the child would wait in `exec` for ever, and keep the watchdog waiting.
    // SAFETY: it takes no pointers.
    unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as c_long) };
    if std::os::unix::process::parent_id() != parent {
        return Err(io::ErrorKind::BrokenPipe.into());
    }
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_ptr().cast_mut() };
    let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    // SAFETY: `program` outlives the call, and nothing else owns the new descriptor.
    let listener = unsafe {
        libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1 as c_long, 0 as c_long, 0 as c_long, 0 as c_long);
        match libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program) {
            -1 => return Err(io::Error::last_os_error()),
            descriptor => OwnedFd::from_raw_fd(descriptor as i32),
        }
    };
    let (mut space, sent) =
        ([MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))], [listener.as_fd()]);
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&sent));
    net::sendmsg(socket, &[IoSlice::new(&[0])], &mut control, net::SendFlags::empty())?;
    Ok(())
}

fn receive_listener(socket: &UnixStream) -> Option<OwnedFd> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let (mut control, flags) = (RecvAncillaryBuffer::new(&mut space), net::RecvFlags::CMSG_CLOEXEC);
    let receive = || net::recvmsg(socket, &mut [IoSliceMut::new(&mut [0])], &mut control, flags);
    rustix::io::retry_on_intr(receive).ok()?;
    let RecvAncillaryMessage::ScmRights(mut sent) = control.drain().next()? else { return None };
    sent.next()
}

fn serve(listener: &OwnedFd, observer: &dyn Fn(&Path, Lookup)) {
    let mut waiting = libc::pollfd { fd: listener.as_raw_fd(), events: libc::POLLIN, revents: 0 };
    // SAFETY: each pointer is to a live local of the type that the call takes, and `seccomp_notif`
    // is plain data.
    unsafe {
        while libc::poll(&mut waiting, 1, -1) < 0 || waiting.revents & libc::POLLIN != 0 {
            let mut call: seccomp_notif = std::mem::zeroed();
            if libc::ioctl(waiting.fd, libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call) == 0 {
                lookup_in(&call).into_iter().for_each(|(path, lookup)| observer(&path, lookup));
                let flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32;
                let go_on = libc::seccomp_notif_resp { id: call.id, val: 0, error: 0, flags };
                libc::ioctl(waiting.fd, libc::SECCOMP_IOCTL_NOTIF_SEND, &go_on);
            }
        }
    }
}

fn lookup_in(call: &seccomp_notif) -> Option<(PathBuf, Lookup)> {
    let (process, args) = (format!("/proc/{}", call.pid), call.data.args);
    let &(number, at) = CALLS.iter().find(|known| known.0 == c_long::from(call.data.nr))?;
    let mut bytes = [0; libc::PATH_MAX as usize];
    std::fs::File::open(format!("{process}/mem")).ok()?.read_at(&mut bytes, args[at]).ok()?;
    let path = CStr::from_bytes_until_nul(&bytes).ok().filter(|path| !path.is_empty())?;
    let path = Path::new(OsStr::from_bytes(path.to_bytes()));
    let folder = at.checked_sub(1).map_or(libc::AT_FDCWD, |before| args[before] as i32);
    #[cfg(target_arch = "x86_64")]
    let (number, folder) = match number {
        libc::SYS_open => (libc::SYS_openat, folder),
        libc::SYS_renameat => (libc::SYS_renameat2, folder),
        libc::SYS_rename => (libc::SYS_renameat2, libc::AT_FDCWD),
        other => (other, folder),
    };
    let start = match folder {
        _ if path.is_absolute() => PathBuf::new(),
        libc::AT_FDCWD => std::fs::read_link(format!("{process}/cwd")).ok()?,
        folder => std::fs::read_link(format!("{process}/fd/{folder}")).ok()?,
    };
    let lookup = match number {
        libc::SYS_openat if args[at + 1] as i32 & libc::O_TRUNC != 0 => Lookup::Replace,
        libc::SYS_openat if args[at + 1] as i32 & (libc::O_WRONLY | libc::O_CREAT) != 0 => {
            Lookup::Write
        }
        libc::SYS_renameat2 => Lookup::Write,
        libc::SYS_openat | libc::SYS_openat2 | libc::SYS_execve => Lookup::Open,
        _ => Lookup::Probe,
    };
    Some((start.join(path), lookup))
}
