//! What the system tells about a running program.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

/// What a waiter hears about a program.
#[cfg_attr(not(any(target_os = "linux", windows)), expect(dead_code, reason = "nothing traces"))]
pub(crate) enum Event {
    /// Our thread that follows the program has panicked, so no other event will come.
    Lost,
    /// The first fatal signal or exception in any of the program's processes.
    Fault(Fault),
    /// A C++ `throw`, which the program may go on to catch. Only with [`Tracing::Throws`].
    Throw(Fault),
    /// Where the program's busiest thread is, in answer to `Child::ask_for_stack`.
    Stack(Vec<Address>),
    /// One of the program's processes is ending, and has had at most so many bytes resident.
    #[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only Linux tells"))]
    PeakMemory(u64),
    /// A process below the program has died of this signal, or has given up after taking it.
    #[cfg_attr(windows, expect(dead_code, reason = "Windows has no signals"))]
    Died {
        signal: i32,
        is_crash: bool,
    },
    /// A process below the program has ended with a status other than 0.
    #[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only Linux tells"))]
    FailedBelow,
    Ended {
        ending: Ending,
        cpu: Option<Duration>,
    },
    /// One of the program's output streams ended.
    Closed,
    /// One of a server's output streams ended an answer, which a server does in place of exiting.
    Answered(Ending),
    /// The program's stderr said the words after which nothing matters.
    LastWords,
}

/// How much to learn about a fault. Each costs more than the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tracing {
    /// Only the faulting instruction.
    Site,
    Stack,
    /// The stack of each C++ `throw` too.
    Throws,
}

/// A thread's state where it faulted or threw.
#[derive(Clone, Debug)]
pub(crate) struct Fault {
    /// The signal's name, such as `SIGSEGV`.
    pub(crate) signal: String,
    /// The current instruction, then each return address. Never empty.
    pub(crate) stack: Vec<Address>,
    /// Whether the thread has run out of stack.
    pub(crate) is_overflow: bool,
    /// The last text that a Windows program gave to its debugger. DXC states an assertion only there.
    pub(crate) debug_string: Vec<u8>,
}

impl Fault {
    /// Whether the program has raised the signal or exception on purpose, usually in a helper.
    pub(crate) fn is_deliberate(&self) -> bool {
        matches!(&*self.signal, "SIGABRT" | "SIGILL" | "SIGTRAP" | "throw")
    }
}

/// A place in code, which stays the same wherever its module is loaded.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    /// The program or library.
    pub module: PathBuf,
    /// The offset from the start of an ELF file, or from the base of a PE image.
    pub offset: u64,
}

#[cfg(any(target_os = "linux", windows))]
impl Address {
    /// Code that is in no file, as after a call through a null pointer.
    pub(super) fn unmapped() -> Address {
        Address { module: "unmapped".into(), offset: 0 }
    }
}

/// How a program ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Exit(i32),
    Signal(i32),
    /// We stopped the program at its time limit.
    Timeout,
    /// We stopped the program at its memory limit.
    OutOfMemory,
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            // Windows' codes are known by their hexadecimal form.
            Ending::Exit(status) if *status < -1 => write!(f, "exit status {status:#x}"),
            Ending::Exit(status) => write!(f, "exit status {status}"),
            Ending::Signal(signal) => write!(f, "killed by {}", super::signal_name(*signal)),
            Ending::Timeout => f.write_str("stopped at the time limit"),
            Ending::OutOfMemory => f.write_str("stopped at the memory limit"),
        }
    }
}
