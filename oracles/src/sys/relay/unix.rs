//! Standing in for a program on Unix: signals go on to it, and we die of the one that it died of.

use std::fs::File;
use std::io::{self, PipeReader};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::MetadataExt;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};

use libc::c_int;

use crate::sys::Ending;

const REQUESTS_TO_STOP: [c_int; 4] = [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM];

static CHILD: AtomicI32 = AtomicI32::new(0);
/// A signal that came before the child was known.
static EARLY_SIGNAL: AtomicI32 = AtomicI32::new(0);

/// Whether our caller ignores SIGPIPE. Rust's runtime ignores it in any case, before `main`.
static IGNORES_SIGPIPE: AtomicBool = AtomicBool::new(false);

#[used]
#[cfg_attr(target_os = "macos", unsafe(link_section = "__DATA,__mod_init_func"))]
#[cfg_attr(not(target_os = "macos"), unsafe(link_section = ".init_array"))]
static BEFORE_RUNTIME: extern "C" fn() = note_sigpipe;

extern "C" fn note_sigpipe() {
    // SAFETY: the struct is plain data, and with no new action the call only fills it.
    let handler = unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGPIPE, std::ptr::null(), &raw mut action);
        action.sa_sigaction
    };
    IGNORES_SIGPIPE.store(handler == libc::SIG_IGN, Ordering::SeqCst);
}

/// Our stdout and stderr, without a buffer.
pub(crate) fn own_streams() -> [Option<File>; 2] {
    [io::stdout().as_fd(), io::stderr().as_fd()]
        .map(|stream| stream.try_clone_to_owned().ok().map(File::from))
}

pub(crate) fn is_same_file(one: &File, other: &File) -> bool {
    let identity = |file: &File| file.metadata().ok().map(|it| (it.dev(), it.ino()));
    identity(one).is_some_and(|it| Some(it) == identity(other))
}

extern "C" fn forward(signal: c_int) {
    match CHILD.load(Ordering::SeqCst) {
        0 => EARLY_SIGNAL.store(signal, Ordering::SeqCst),
        // SAFETY: it takes no pointers, and may be called in a handler.
        child => _ = unsafe { libc::kill(child, signal) },
    }
}

pub(crate) fn run(mut command: Command) -> io::Result<Ending> {
    // SAFETY: `forward` is a valid handler, and the other two values are constants.
    let handle = |signal, handler| unsafe { libc::signal(signal, handler) };
    // What our caller ignores, as `nohup` does, the child must ignore too.
    let is_heard = |signal: &c_int| handle(*signal, libc::SIG_IGN) != libc::SIG_IGN;
    let forward_it = |signal: &c_int| _ = handle(*signal, forward as extern "C" fn(c_int) as usize);
    let heard: Vec<c_int> =
        REQUESTS_TO_STOP.into_iter().filter(is_heard).inspect(forward_it).collect();
    // While SIGCHLD is ignored, no status can be had. So only the child goes on ignoring it.
    let ignored = [
        (libc::SIGCHLD, handle(libc::SIGCHLD, libc::SIG_DFL) == libc::SIG_IGN),
        (libc::SIGPIPE, IGNORES_SIGPIPE.load(Ordering::SeqCst)),
    ];
    // SAFETY: the closure only makes system calls.
    unsafe {
        std::os::unix::process::CommandExt::pre_exec(&mut command, move || {
            #[cfg(target_os = "linux")]
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong);
            for (signal, _) in ignored.into_iter().filter(|(_, is_ignored)| *is_ignored) {
                libc::signal(signal, libc::SIG_IGN);
            }
            Ok(())
        });
    }
    let mut child = command.spawn()?;
    // The command holds copies of the pipes' ends.
    drop(command);
    CHILD.store(child.id() as i32, Ordering::SeqCst);
    if let signal @ 1.. = EARLY_SIGNAL.load(Ordering::SeqCst) {
        forward(signal);
    }
    let status = child.wait();
    for signal in heard {
        handle(signal, libc::SIG_DFL);
    }
    // A limit on the size of files must not kill us for what we write next.
    handle(libc::SIGXFSZ, libc::SIG_IGN);
    status.map(crate::sys::ending)
}

/// If the program left something behind that can still write to the pipe, `cat` takes our place.
pub(crate) fn pass_on_the_rest(pipe: PipeReader, stream: &File) {
    let mut state = libc::pollfd { fd: pipe.as_raw_fd(), events: libc::POLLIN, revents: 0 };
    // SAFETY: the pointer is to one live local.
    unsafe { libc::poll(&raw mut state, 1, 0) };
    if state.revents != libc::POLLHUP
        && let Ok(stream) = stream.try_clone()
    {
        Command::new("/bin/cat").stdin(pipe).stdout(stream).stderr(Stdio::null()).spawn().ok();
    }
}

/// Whether someone else ended the program, or stopped reading its output.
pub fn is_request_to_stop(ending: Ending) -> bool {
    matches!(ending, Ending::Signal(it) if it == libc::SIGPIPE || REQUESTS_TO_STOP.contains(&it))
}

/// Ends this process in the same way, but leaves the core dump to the program.
pub fn end_as(ending: Ending) -> ! {
    let status = match ending {
        Ending::Exit(status) => status,
        Ending::Signal(signal) => {
            // SAFETY: the only pointer is to a live temporary.
            unsafe {
                libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
                // A collector such as systemd-coredump does not look at that limit.
                #[cfg(target_os = "linux")]
                libc::prctl(libc::PR_SET_DUMPABLE, 0 as libc::c_ulong);
                libc::signal(signal, libc::SIG_DFL);
                libc::raise(signal);
            }
            128 + signal
        }
        Ending::Timeout | Ending::OutOfMemory => 1,
    };
    std::process::exit(status)
}
