//! The `watch` job: runs a build's compiler in our place, and stores the compiles that fail.
//!
//! Whatever goes wrong here, the build sees only what the compiler did.

mod link;

use std::ffi::OsString;
use std::io::{ErrorKind, Write};
use std::path::Path;
use std::sync::mpsc;
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;

use oracles::command::{Command, Role};
use oracles::process::Ending;
use oracles::process::relay::{self, Relayed};
use oracles::signature;

pub(crate) use self::link::as_compiler;
use crate::output::{read_text, shortened};
use crate::problem::{Input, Problem};
use crate::spool::{self, Case, Contents, Files, Snapshot, Spool, Status};

pub(crate) const DEFAULT_MEGABYTES: u32 = 500;
/// A compile that is stopped after this long may have hung. It is the other jobs' `--timeout`.
const HANG: Duration = Duration::from_secs(30);
/// How long a slow or locked spool may take to store a case, and to open one small file.
const PATIENCE: Duration = Duration::from_secs(18);
const GLANCE: Duration = Duration::from_secs(2);
/// The time limit of the run that learns what a failed compile reads.
const SECOND_RUN: Duration = Duration::from_secs(5);
/// A log keeps this many bytes of its start, and as many of its end.
const LOG_ROOM: usize = 64 << 10;
/// A passing compile's log is read only if it has one of these words, as that takes milliseconds.
const ALARMING: [&str; 8] = [
    "error:",
    "error ",
    "error[",
    "assert",
    "missing functionality",
    "unimplemented",
    "validation failed",
    "sanitizer",
];
/// A shell's statuses for a program that it cannot find, and for one that it cannot run.
const NOT_FOUND: i32 = 127;
const NOT_EXECUTABLE: i32 = 126;

pub(crate) struct Watch {
    /// Where failures are stored. Without a spool, the compiler only runs.
    pub spool: Option<Spool>,
    pub megabytes: u32,
    pub program: OsString,
    pub args: Vec<OsString>,
}

impl Watch {
    pub(crate) fn run(self) -> ! {
        let started = Instant::now();
        let relayed = relay::run(&self.program, &self.args).unwrap_or_else(|error| {
            let status =
                if error.kind() == ErrorKind::NotFound { NOT_FOUND } else { NOT_EXECUTABLE };
            fail(&format!("cannot run {}: {error}", self.program.display()), status)
        });
        let (ending, write_error) = (relayed.ending, relayed.write_error.as_ref());
        let lost = write_error.map(|error| format!("cannot write the compiler's output: {error}"));
        // Our own tries may reach the compiler through a link too.
        let spool = self.spool.clone().filter(|_| std::env::var_os(oracles::run::IN_RUN).is_none());
        match (spool, suspect_status(&relayed, started.elapsed())) {
            (Some(spool), Some(status)) => self.store_in_time(spool, status, relayed),
            (Some(spool), None) => _ = succeeds_within(GLANCE, move || spool.create().is_ok()),
            (None, _) => {}
        }
        match lost {
            // The compiler would have met this error itself.
            Some(message) if ending == Ending::Exit(0) => fail(&message, 1),
            _ => relay::end_as(ending),
        }
    }

    fn store_in_time(self, spool: Spool, status: Status, relayed: Relayed) {
        std::panic::set_hook(Box::new(|_| {}));
        let same = spool.clone();
        if !succeeds_within(PATIENCE, move || self.store(&same, status, &relayed).is_ok()) {
            succeeds_within(GLANCE, move || spool.count_dropped());
        }
    }

    fn store(&self, spool: &Spool, status: Status, relayed: &Relayed) -> Result<()> {
        spool.create()?;
        // A mistake in that file is for `triage` to report.
        oracles::compiler::add_users().ok();
        let words = [&self.program].into_iter().chain(&self.args);
        let words: Vec<String> = words.map(|word| word.to_string_lossy().into_owned()).collect();
        let command = Command::parse(&words, Path::new("."), None);
        let filed = command.as_ref().ok().and_then(filed_log).unwrap_or_default();
        let log = shortened(filed + &relayed.log, LOG_ROOM);
        let problem =
            Problem::new(command.as_ref().cloned().unwrap_or_default(), Default::default());
        let run = problem.test_log(&log, status.into()).run;
        let kind = match run.outcome.signature() {
            Some(it) => format!("{} {:?}", it.general_title(), it.location),
            // What went to a terminal may have told of a crash. `triage` will see.
            None if !relayed.is_log_whole
                && run.ending != Ending::Exit(0)
                && signature::compile_error(&log).is_none() =>
            {
                String::new()
            }
            None => return Ok(()),
        };
        let input = command.as_ref().ok().and_then(Command::input_path);
        let mut contents = Contents::default();
        let snapshot = command
            .map_err(Into::into)
            .and_then(|it| Snapshot::take(&it, reads_of(&problem).as_ref(), &mut contents));
        let case = Case {
            format: spool::FORMAT,
            time: SystemTime::UNIX_EPOCH.elapsed()?.as_millis().try_into()?,
            words,
            input: input.map(|it| Path::new("").join(it.components()).display().to_string()),
            status,
            log,
            files: match snapshot {
                Ok(snapshot) => Files::Stored { snapshot: Box::new(snapshot), contents },
                Err(error) => Files::Missing(format!("{error:#}")),
            },
        };
        spool.add(case, &kind, u64::from(self.megabytes) << 20)
    }
}

/// The files that a failed compile reads, from a second run of it on copies.
fn reads_of(problem: &Problem) -> Option<oracles::run::Reads> {
    oracles::context().configure(oracles::Settings { timeout: SECOND_RUN, memory: None, jobs: 1 });
    let run =
        oracles::run::can_learn_reads().then(|| problem.run(problem.command(), Input::Original));
    oracles::run::shut_down();
    run?.ok()?.reads
}

/// Works on a thread, so that neither a panic nor a spool that never answers reaches the build.
fn succeeds_within(limit: Duration, work: impl FnOnce() -> bool + Send + 'static) -> bool {
    let (report, done) = mpsc::channel();
    let thread = std::thread::Builder::new().spawn(move || report.send(work()));
    thread.is_ok() && done.recv_timeout(limit) == Ok(true)
}

/// How the compiler ended, unless that and a glance at its log show that the compiler did not fail.
fn suspect_status(relayed: &Relayed, took: Duration) -> Option<Status> {
    match relayed.ending {
        ending if relay::is_request_to_stop(ending) => (took >= HANG).then_some(Status::Stopped),
        Ending::Exit(0) => {
            let log = relayed.log.to_ascii_lowercase();
            ALARMING.iter().any(|word| log.contains(word)).then_some(Status::Exit(0))
        }
        Ending::Exit(status) => Some(Status::Exit(status)),
        Ending::Signal(signal) => Some(Status::Signal(signal)),
        Ending::Timeout | Ending::OutOfMemory => Some(Status::Stopped),
    }
}

/// The diagnostics that a flag such as `-Fe` sent to a file.
fn filed_log(command: &Command) -> Option<String> {
    let flag = command.compiler().log_flag.as_deref()?;
    let named =
        command.args().filter(|arg| arg.role == Role::Output && arg.flag() == flag).last()?;
    let path = Some(command.folder.join(named.value())).filter(|path| path.is_file())?;
    // `/dev/stdout` may lead to the whole build's log.
    read_text(&path).ok().filter(|_| !path.starts_with("/dev"))
}

fn fail(message: &str, status: i32) -> ! {
    writeln!(std::io::stderr(), "shaderbug: {message}").ok();
    std::process::exit(status)
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_compile_that_is_stopped_is_a_hang_only_after_a_long_time() {
        let terminated = Ending::Signal(15);
        let relayed = Relayed {
            ending: terminated,
            log: String::new(),
            is_log_whole: true,
            write_error: None,
        };
        assert!(suspect_status(&relayed, HANG / 2).is_none());
        assert!(matches!(suspect_status(&relayed, HANG), Some(Status::Stopped)));
    }
}
