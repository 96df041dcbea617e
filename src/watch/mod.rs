//! The `watch` job: runs a build's compiler in our place, and stores the compiles that fail.
//!
//! Whatever goes wrong here, the build sees only what the compiler did, and a line about any failure
//! of which the spool has no trace.

mod link;
mod products;

use std::ffi::OsString;
use std::io::{ErrorKind, Write};
use std::path::Path;
use std::sync::{OnceLock, mpsc};
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;

use oracles::command::{Command, Role};
use oracles::process::Ending;
use oracles::process::relay::{self, Relayed};
use oracles::run::{Outcome, Run};
use oracles::signature;

pub(crate) use self::link::as_compiler;
use self::products::Products;
use crate::output::{read_text, shortened};
use crate::problem::{Input, Problem, doubt};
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
        let (started, start) = (Instant::now(), SystemTime::now());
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
            self.record(spool, suspect_status(&relayed, started.elapsed()), relayed, start);
        }
        match lost {
            // The compiler would have met this error itself.
            Some(message) if ending == Ending::Exit(0) => fail(&message, 1),
            _ => relay::end_as(ending),
        }
    }

    fn record(self, spool: Spool, status: Option<Status>, relayed: Relayed, start: SystemTime) {
        std::panic::set_hook(Box::new(|_| {}));
        let (same, place) = (spool.clone(), spool.0.display().to_string());
        let is_stored =
            match status.map_or(Judgement::Passed, |status| self.judge(status, relayed, start)) {
                Judgement::Passed => return drop(within(GLANCE, move || spool.create())),
                Judgement::Failed(failure) => {
                    within(PATIENCE, move || failure.store(&same).is_ok()) == Some(true)
                }
                Judgement::Unfinished => false,
            };
        if !is_stored && within(GLANCE, move || spool.count_dropped()) != Some(true) {
            let line = format!("shaderbug: this failure could not be stored in {place}\n");
            std::io::stderr().write_all(line.as_bytes()).ok();
        }
    }

    fn judge(self, status: Status, relayed: Relayed, start: SystemTime) -> Judgement {
        let judge = move || {
            self.failure(status, &relayed, start)
                .map(Box::new)
                .map_or(Judgement::Passed, Judgement::Failed)
        };
        within(PATIENCE, judge).unwrap_or(Judgement::Unfinished)
    }

    /// The compile, if the one judge finds that it has failed or cannot tell.
    fn failure(
        self,
        status: Status,
        relayed: &Relayed,
        start: SystemTime,
    ) -> Option<FailedCompile> {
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
            None if lacks_proof(&run, &problem, relayed.is_log_whole, start) => String::new(),
            None => return None,
        };
        let limit = u64::from(self.megabytes) << 20;
        Some(FailedCompile { words, command, problem, status, log, kind, limit })
    }
}

/// Whether a run that shows no failure is neither a pass nor an ordinary error. `triage` will see.
fn lacks_proof(run: &Run, problem: &Problem, is_log_whole: bool, start: SystemTime) -> bool {
    let command = problem.command();
    // A build also asks its compiler questions, which a status alone may answer.
    let is_compile = command.input_path().is_some_and(|path| path.is_file());
    let has_error = || signature::compile_error(&run.log).is_some();
    if run.outcome == Outcome::Rejected {
        // What went to a terminal may have told of a crash.
        return if is_log_whole { is_compile && doubt(run).is_some() } else { !has_error() };
    }
    match Products::of(command, start) {
        _ if !is_compile => false,
        Products::Written => false,
        _ if has_error() => false,
        Products::Missing => true,
        // A wrapper may leave an output alone that has not changed, or hide that the compiler crashed.
        Products::Old => second_run(problem).is_some_and(|again| {
            let has_crashed = again.outcome.signature().is_some() && !again.outcome.is_hang();
            has_crashed || again.outcome == Outcome::Compiled && again.doubt.is_some()
        }),
    }
}

enum Judgement {
    /// The compile has succeeded, or ended with an ordinary error.
    Passed,
    Failed(Box<FailedCompile>),
    /// Judging has panicked, or taken too long.
    Unfinished,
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
        let snapshot = command.map_err(Into::into).and_then(|it| {
            Snapshot::take(
                &it,
                second_run(&problem).and_then(|run| run.reads.as_ref()),
                &mut contents,
            )
        });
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

/// The one further run of this process's compile, on copies. It is made only where the system tells
/// what a run reads and how its processes end.
fn second_run(problem: &Problem) -> Option<&'static Run> {
    static RUN: OnceLock<Option<Run>> = OnceLock::new();
    let run = || {
        let settings = oracles::Settings { timeout: SECOND_RUN, memory: None, jobs: 1 };
        oracles::context().configure(settings);
        let run = oracles::run::can_learn_reads()
            .then(|| problem.run(problem.command(), Input::Original));
        oracles::run::shut_down();
        run?.ok()
    };
    RUN.get_or_init(run).as_ref()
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

/// How the compiler ended, unless the build stopped it early.
fn suspect_status(relayed: &Relayed, took: Duration) -> Option<Status> {
    match relayed.ending {
        ending if relay::is_request_to_stop(ending) => (took >= HANG).then_some(Status::Stopped),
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
