//! Process groups, and the watchdog that clears up after us if we are killed.

use std::cell::OnceCell;
use std::ffi::OsStr;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{ChildStdin, Command, ExitStatus, Stdio};
use std::sync::OnceLock;
use std::sync::mpsc::{Sender, channel};
use std::time::{Duration, Instant};

use libc::pid_t;

use super::{Ending, Event, GRACE, Observer, PanicNotice, Restraints, Supervision};

/// Keeps the list of live groups until its stdin closes, which even our SIGKILL brings about.
/// `$1` is a folder to remove then. It tries twice, since a dying compiler may still write there.
const WATCHDOG: &str = r#"
trap '' HUP INT TERM
groups=' '
while read -r change group; do
  case $change$groups in
    +*) groups="$groups$group " ;;
    -*" $group "*) groups="${groups%% $group *} ${groups#* $group }" ;;
  esac
done
signal() { for group in $groups; do kill -s "$1" -- "-$group"; done; }
if [ "$groups" != ' ' ]; then signal TERM; command -p sleep 1; signal KILL; fi
if [ -d "$1" ]; then command -p rm -rf -- "$1"; command -p sleep 2; command -p rm -rf -- "$1"; fi
"#;

/// The watchdog's stdin.
static REGISTER: OnceLock<ChildStdin> = OnceLock::new();

pub(super) fn start_watchdog(folder: &Path) {
    let mut shell = Command::new(super::SHELL);
    shell.args(["-c", WATCHDOG, "watchdog"]).arg(folder).current_dir("/").process_group(0);
    let started = shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    started.ok().and_then(|watchdog| REGISTER.set(watchdog.stdin?).ok());
}

/// Tells the watchdog that a group has come (`+`) or gone (`-`).
pub(super) fn announce(change: char, leader: pid_t) {
    if let Some(mut pipe) = REGISTER.get() {
        pipe.write_all(format!("{change} {leader}\n").as_bytes()).ok();
    }
}

pub(crate) struct Group {
    leader: pid_t,
    /// Our thread that started the group. A confined program reaches our descriptors only there.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    pub(super) parent_thread: pid_t,
    supervision: Supervision,
    asked_to_stop: OnceCell<Instant>,
}

impl Group {
    pub(super) fn new(leader: pid_t, supervision: Supervision) -> Self {
        Group { leader, parent_thread: 0, supervision, asked_to_stop: OnceCell::new() }
    }

    #[cfg(target_os = "linux")]
    pub(super) fn leader(&self) -> pid_t {
        self.leader
    }

    pub(super) fn stop(&self) {
        let ask = || {
            signal_group(self.leader, libc::SIGTERM);
            Instant::now()
        };
        if self.supervision != Supervision::Graceful
            || self.asked_to_stop.get_or_init(ask).elapsed() > GRACE
        {
            signal_group(self.leader, libc::SIGKILL);
        }
    }
}

fn signal_group(leader: pid_t, signal: i32) {
    // SAFETY: it takes no pointers, and the group is one that we made.
    unsafe { libc::killpg(leader, signal) };
}

/// Kills what the leader left behind, and reports its end.
pub(super) fn finish(leader: pid_t, end: Option<(i32, Duration)>, events: &Sender<Event>) {
    signal_group(leader, libc::SIGKILL);
    announce('-', leader);
    let ending =
        end.map_or(Ending::Exit(-1), |(status, _)| super::ending(ExitStatus::from_raw(status)));
    events.send(Event::Ended { ending, cpu: end.map(|(_, cpu)| cpu) }).ok();
}

#[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
pub(super) fn spawn(
    mut command: Command,
    supervision: Supervision,
    restraints: Restraints,
    observer: Option<Observer>,
    events: Sender<Event>,
) -> io::Result<Group> {
    let watchdog = REGISTER.get().map(AsRawFd::as_raw_fd);
    command.process_group(0);
    // SAFETY: `prepare` allocates nothing and makes only async-signal-safe calls.
    unsafe {
        command.pre_exec(move || {
            prepare(watchdog, supervision);
            Ok(())
        });
    }
    #[cfg(target_os = "linux")]
    observer.map_or(Ok(()), |observer| super::linux::lookups::observe(&mut command, observer))?;
    // A traced child answers only to the thread that started it.
    let (report, started) = channel();
    std::thread::Builder::new().spawn(move || {
        let _notice = PanicNotice(events.clone());
        #[cfg(target_os = "linux")]
        let thread = super::linux::restrain(&mut command, &restraints, supervision);
        #[cfg(not(target_os = "linux"))]
        let thread = 0;
        let leader = command.spawn().map(|child| child.id() as pid_t);
        // The command holds our copies of the pipes' ends.
        drop(command);
        let waited_for = leader.as_ref().ok().copied();
        report.send((leader, thread)).ok();
        if let Some(leader) = waited_for {
            finish(leader, wait_for_end(leader, supervision, &events), &events);
        }
    })?;
    let (leader, parent_thread) = started.recv().map_err(io::Error::other)?;
    Ok(Group { parent_thread, ..Group::new(leader?, supervision) })
}

/// Runs in the child before `exec`. It announces itself, so no moment leaves it unguarded.
fn prepare(watchdog: Option<i32>, supervision: Supervision) {
    let mut line = io::Cursor::new([0; 16]);
    writeln!(line, "+ {}", std::process::id()).ok();
    // SAFETY: each pointer is to a live local.
    unsafe {
        if let Some(pipe) = watchdog {
            // If someone has killed the watchdog, the program must run all the same.
            let before = libc::signal(libc::SIGPIPE, libc::SIG_IGN);
            libc::write(pipe, line.get_ref().as_ptr().cast(), line.position() as usize);
            libc::signal(libc::SIGPIPE, before);
        }
        if supervision != Supervision::Graceful {
            libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
        }
    }
    #[cfg(target_os = "linux")]
    if matches!(supervision, Supervision::Traced(_)) {
        super::linux::ask_to_be_traced();
    }
}

#[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
fn wait_for_end(
    leader: pid_t,
    supervision: Supervision,
    events: &Sender<Event>,
) -> Option<(i32, Duration)> {
    #[cfg(target_os = "linux")]
    if let Supervision::Traced(tracing) = supervision {
        return super::linux::follow(leader, tracing, events);
    }
    wait(leader, 0).map(|(_, status, cpu)| (status, cpu))
}

pub(super) fn add_script(shell: &mut Command, script: &OsStr) {
    shell.arg("-c").arg(script);
}

/// `wait4`: the process, its raw status and its CPU time.
pub(super) fn wait(which: pid_t, flags: i32) -> Option<(pid_t, i32, Duration)> {
    loop {
        // SAFETY: `rusage` is plain data, and each pointer is to a live local.
        let (mut status, mut usage) = (0, unsafe { std::mem::zeroed::<libc::rusage>() });
        let pid = unsafe { libc::wait4(which, &raw mut status, flags, &raw mut usage) };
        if pid > 0 {
            let time =
                |it: libc::timeval| Duration::new(it.tv_sec as u64, it.tv_usec as u32 * 1000);
            return Some((pid, status, time(usage.ru_utime) + time(usage.ru_stime)));
        }
        if io::Error::last_os_error().kind() != io::ErrorKind::Interrupted {
            return None;
        }
    }
}

pub(super) fn signal_name(signal: i32) -> Option<&'static str> {
    match signal {
        libc::SIGKILL => Some("SIGKILL"),
        libc::SIGTERM => Some("SIGTERM"),
        _ => fault_name(signal),
    }
}

/// The name of a signal that a program brings on itself.
pub(super) fn fault_name(signal: i32) -> Option<&'static str> {
    match signal {
        libc::SIGSEGV => Some("SIGSEGV"),
        libc::SIGBUS => Some("SIGBUS"),
        libc::SIGILL => Some("SIGILL"),
        libc::SIGFPE => Some("SIGFPE"),
        libc::SIGABRT => Some("SIGABRT"),
        libc::SIGTRAP => Some("SIGTRAP"),
        _ => None,
    }
}
