//! All that differs between systems. `portable` needs only the standard library; Unix adds
//! process groups and a watchdog; Linux adds tracing, confinement and resident compilers; Windows has
//! job objects and a debugger.
//! It uses nothing else of this crate.
//!
//! `SHADERBUG_PORTABLE=1` takes the portable path anywhere, which is how the tests run it.

mod event;
pub(crate) mod host;
#[cfg(target_os = "linux")]
pub(crate) mod linux;
#[cfg(any(windows, all(target_os = "linux", target_arch = "x86_64")))]
mod pe;
mod portable;
#[cfg_attr(unix, path = "relay/unix.rs")]
#[cfg_attr(windows, path = "relay/windows.rs")]
pub(crate) mod relay;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::mpsc::Sender;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

pub use event::Address;
pub use event::Ending;
pub(crate) use event::{Event, Fault, Tracing};

#[cfg(unix)]
use unix as native;
#[cfg(windows)]
use windows as native;

pub(crate) const SHELL: &str = if cfg!(windows) { "cmd" } else { "/bin/sh" };
/// Between asking a program to stop and killing it.
const GRACE: Duration = Duration::from_secs(1);

/// How a program is watched and stopped.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Supervision {
    /// The program is asked to stop before it is killed, so git and build tools can clean up.
    Graceful,
    /// The program is killed outright, and leaves no core dump.
    Untraced,
    /// The program is killed outright too, but is traced to learn where it faults.
    Traced(Tracing),
}

/// What only Linux can do to a program and its descendants. Elsewhere it is ignored.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Restraints {
    /// The only files and folders that the program may change. `None` allows all.
    pub(crate) writable: Option<Vec<PathBuf>>,
    /// Whether the program gets our preloaded library.
    pub(crate) preloads: bool,
}

/// Hears of each absolute path that a program looks up, and makes the program wait meanwhile.
pub(crate) type Observer = Arc<dyn Fn(&Path, Lookup) + Send + Sync>;

/// Why a program looks a path up.
#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub(crate) enum Lookup {
    /// To learn whether a file exists, or how large it is.
    Probe,
    /// To read or run a file, or to list a folder.
    Open,
    /// To write a file anew.
    Replace,
    /// The file is opened only to be written to, and keeps what it holds.
    Write,
}

/// Whether an [`Observer`] hears anything.
pub(crate) fn can_observe() -> bool {
    #[cfg(target_os = "linux")]
    return !is_portable() && linux::lookups::are_observable();
    #[cfg(not(target_os = "linux"))]
    false
}

/// What a program and its descendants have used so far.
#[derive(Default)]
pub(crate) struct Usage {
    pub(crate) cpu: Duration,
    pub(crate) memory: u64,
    /// Whether one of their threads runs, or waits only for a core or a disk.
    pub(crate) is_runnable: bool,
}

/// A running program. `Event::Ended` comes once it and what it started are gone.
pub(crate) enum Child {
    Portable(portable::Child),
    Group(native::Group),
}

impl Child {
    /// Stops the program. Call this again and again until the program has ended.
    pub(crate) fn stop(&self) {
        match self {
            Child::Portable(child) => child.stop(),
            Child::Group(group) => group.stop(),
        }
    }

    /// Has a traced program's busiest thread send `Event::Stack`, if any thread is running.
    pub(crate) fn ask_for_stack(&self) {
        match self {
            #[cfg(target_os = "linux")]
            Child::Group(group) => linux::ask_for_stack(group.leader()),
            #[cfg(windows)]
            Child::Group(group) => group.ask_for_stack(),
            _ => {}
        }
    }

    pub(crate) fn usage(&self) -> Option<Usage> {
        match self {
            #[cfg(target_os = "linux")]
            Child::Group(group) => Some(linux::usage(group.leader())),
            #[cfg(windows)]
            Child::Group(group) => Some(group.usage()),
            _ => None,
        }
    }
}

fn is_portable() -> bool {
    static PORTABLE: LazyLock<bool> =
        LazyLock::new(|| std::env::var_os("SHADERBUG_PORTABLE").is_some_and(|value| value == "1"));
    *PORTABLE
}

pub(crate) fn can_fork() -> bool {
    cfg!(target_os = "linux") && !is_portable()
}

/// Whether `Supervision::Traced` tells anything.
pub(crate) fn can_trace() -> bool {
    cfg!(any(target_os = "linux", windows)) && !is_portable()
}

#[cfg_attr(not(unix), allow(unused_variables))]
pub(crate) fn spawn(
    command: Command,
    supervision: Supervision,
    (restraints, observer): (&Restraints, Option<Observer>),
    events: Sender<Event>,
) -> io::Result<Child> {
    if is_portable() {
        return portable::spawn(command, events).map(Child::Portable);
    }
    #[cfg(unix)]
    return unix::spawn(command, supervision, restraints.clone(), observer, events)
        .map(Child::Group);
    #[cfg(windows)]
    windows::spawn(command, supervision, events).map(Child::Group)
}

/// Starts the program that removes `folder` and stops our children once we have ended, however we do.
pub(crate) fn start_watchdog(folder: &Path) {
    if !is_portable() {
        native::start_watchdog(folder);
    }
}

/// Reports a program's end if the thread that waits for it panics, so that nobody waits for ever.
pub(crate) struct PanicNotice(pub(crate) Sender<Event>);

impl Drop for PanicNotice {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.send(Event::Lost).ok();
        }
    }
}

/// Has [`SHELL`] run a script.
pub(crate) fn add_script(shell: &mut Command, script: &OsStr) {
    native::add_script(shell, script);
}

/// Makes another link like `from`. `None` where links are not to be had.
#[cfg_attr(not(unix), allow(unused_variables))]
pub(crate) fn copy_link(from: &Path, to: &Path) -> Option<io::Result<()>> {
    #[cfg(unix)]
    return Some(from.read_link().and_then(|target| std::os::unix::fs::symlink(target, to)));
    #[cfg(not(unix))]
    None
}

/// From now on, large blocks go back to the system when they are freed. By default glibc soon keeps
/// them, for the thread that freed them alone, so each thread's largest parse would add up.
pub fn return_large_blocks() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    for (setting, bytes) in [(libc::M_MMAP_THRESHOLD, 1 << 20), (libc::M_TRIM_THRESHOLD, 4 << 20)] {
        // SAFETY: it takes no pointer.
        unsafe { libc::mallopt(setting, bytes) };
    }
}

pub(crate) fn physical_memory() -> Option<u64> {
    #[cfg(target_os = "linux")]
    return linux::physical_memory();
    #[cfg(windows)]
    return windows::physical_memory();
    #[cfg(not(any(target_os = "linux", windows)))]
    None
}

/// The programs and libraries that this process has loaded. Only Linux tells.
pub(crate) fn loaded_files() -> Vec<PathBuf> {
    #[cfg(target_os = "linux")]
    return linux::loaded_files();
    #[cfg(not(target_os = "linux"))]
    Vec::new()
}

pub(crate) fn signal_name(signal: i32) -> String {
    #[cfg(unix)]
    if let Some(name) = unix::signal_name(signal) {
        return name.to_owned();
    }
    format!("signal {signal}")
}

fn ending(status: std::process::ExitStatus) -> Ending {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return Ending::Signal(signal);
    }
    Ending::Exit(status.code().unwrap_or(-1))
}
