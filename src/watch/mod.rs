//! The `watch` job: runs a build's compiler in our place, and stores the compiles that fail.
//!
//! Whatever goes wrong here, the build sees only what the compiler did, and a line about any failure
//! of which the spool has no trace.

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
        if let Some(spool) = spool {
            self.record(spool, suspect_status(&relayed, started.elapsed()), relayed);
        }
        match lost {
            // The compiler would have met this error itself.
            Some(message) if ending == Ending::Exit(0) => fail(&message, 1),
            _ => relay::end_as(ending),
        }
    }

    fn record(self, spool: Spool, status: Option<Status>, relayed: Relayed) {
        std::panic::set_hook(Box::new(|_| {}));
        let judge = |status| within(PATIENCE, move || self.failure(status, &relayed));
        let same = spool.clone();
        let is_stored = match status.map_or(Some(None), judge) {
            Some(None) => return drop(within(GLANCE, move || spool.create())),
            Some(Some(failure)) => within(PATIENCE, move || failure.store(&same).is_ok()),
            None => None,
        };
        let place = spool.0.display().to_string();
        if is_stored != Some(true) && within(GLANCE, move || spool.count_dropped()) != Some(true) {
            let line = format!("shaderbug: this failure could not be stored in {place}\n");
            std::io::stderr().write_all(line.as_bytes()).ok();
        }
    }

    /// The compile, if the one judge finds that it has failed or cannot tell.
    fn failure(self, status: Status, relayed: &Relayed) -> Option<FailedCompile> {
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
            None => return None,
        };
        let limit = u64::from(self.megabytes) << 20;
        Some(FailedCompile { words, command, problem, status, log, kind, limit })
    }
}

struct FailedCompile {
    words: Vec<String>,
    command: oracles::Result<Command>,
    problem: Problem,
    status: Status,
    log: String,
    /// What stands for the failure's signature in the spool.
    kind: String,
    /// The spool's size limit, in bytes.
    limit: u64,
}

impl FailedCompile {
    fn store(self, spool: &Spool) -> Result<()> {
        let FailedCompile { words, command, problem, status, log, kind, limit } = self;
        spool.create()?;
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
        spool.add(case, &kind, limit)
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
fn within<T: Send + 'static>(
    limit: Duration,
    work: impl FnOnce() -> T + Send + 'static,
) -> Option<T> {
    let (report, done) = mpsc::channel();
    std::thread::Builder::new().spawn(move || drop(report.send(work()))).ok()?;
    done.recv_timeout(limit).ok()
}

/// How the compiler ended, unless it passed in silence or the build stopped it early.
fn suspect_status(relayed: &Relayed, took: Duration) -> Option<Status> {
    match relayed.ending {
        ending if relay::is_request_to_stop(ending) => (took >= HANG).then_some(Status::Stopped),
        Ending::Exit(0) if relayed.log.is_empty() => None,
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
