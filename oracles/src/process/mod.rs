//! The one place that starts programs. Each runs in its own process group with stdin closed and
//! its output capped, and nothing that it started outlives it or us. Knows no compiler.

mod capture;
mod clock;
#[cfg_attr(not(target_os = "linux"), path = "no_fork_server.rs")]
mod fork_server;
pub mod relay;
mod server;
mod shell;
mod watch;
mod wine;

use std::ffi::{OsStr, OsString};
use std::fs::OpenOptions;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use std::time::Duration;

use crate::context::context;
use crate::error::{Error, Result, cannot};
pub use crate::sys::Ending;
use crate::sys::{self, Fault, Observer, Restraints, Supervision};
pub use clock::Cost;
pub(crate) use clock::{Sample, Sampler};
pub(crate) use fork_server::ForkServer;
pub(crate) use server::{Server, serve};
pub use shell::fill_in;
pub(crate) use watch::{Limits, Watch};

#[derive(Clone, Debug)]
pub struct Finished {
    pub ending: Ending,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    /// The first fatal signal, where the program was traced.
    pub(crate) fault: Option<Fault>,
    /// The C++ `throw` that most likely ended the program's work, where throws were traced.
    pub(crate) throw: Option<Fault>,
    /// The signal with which a process below the program crashed, where the program was traced.
    pub(crate) crashed_below: Option<i32>,
    /// Any other signal of which such a process died.
    pub(crate) killed_below: Option<i32>,
    /// Whether such a process ended with a status other than 0.
    pub(crate) has_failed_below: bool,
    /// The program's time, less what it spent waiting for a core, where the system tells.
    pub(crate) spent: Duration,
    pub(crate) cost: Cost,
    pub(crate) samples: Vec<Sample>,
}

impl Finished {
    pub fn success(&self) -> bool {
        self.ending == Ending::Exit(0)
    }
}

/// A program to run.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct Process {
    program: OsString,
    args: Vec<OsString>,
    /// What the program, which is then the system's shell, is to run.
    script: Option<OsString>,
    folder: Option<PathBuf>,
    env: Vec<(OsString, Option<OsString>)>,
    log: Option<PathBuf>,
    timeout: Option<Duration>,
    /// The Wine that must be up before the program starts.
    wine: Option<Box<Process>>,
    restraints: Restraints,
}

impl Process {
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        Process {
            program: program.as_ref().to_owned(),
            args: Vec::new(),
            script: None,
            folder: None,
            env: Vec::new(),
            log: None,
            timeout: None,
            wine: None,
            restraints: Restraints::default(),
        }
    }

    /// A script for the system's shell.
    pub fn shell(script: impl AsRef<OsStr>) -> Self {
        Process { script: Some(script.as_ref().to_owned()), ..Process::new(sys::SHELL) }
    }

    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.args.extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    pub fn folder(self, folder: impl AsRef<Path>) -> Self {
        Process { folder: Some(folder.as_ref().to_owned()), ..self }
    }

    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.env.push((name.as_ref().to_owned(), Some(value.as_ref().to_owned())));
        self
    }

    pub fn env_remove(mut self, name: impl AsRef<OsStr>) -> Self {
        self.env.push((name.as_ref().to_owned(), None));
        self
    }

    /// Appends stdout and stderr to this file instead of capturing them.
    pub fn log(self, path: impl AsRef<Path>) -> Self {
        Process { log: Some(path.as_ref().to_owned()), ..self }
    }

    pub fn timeout(self, limit: Duration) -> Self {
        Process { timeout: Some(limit), ..self }
    }

    /// Lets the program change only these files and folders, where the system can see to that.
    pub(crate) fn writing_only(mut self, places: Vec<PathBuf>) -> Self {
        self.restraints.writable = Some(places);
        self
    }

    /// Runs the program to its end. If it must be stopped, it first gets a moment to clean up.
    pub fn run(&self) -> Result<Finished> {
        self.run_within(&Limits::of_helper(self.timeout), Supervision::Graceful, None)
    }

    pub(crate) fn run_within(
        &self,
        limits: &Limits,
        supervision: Supervision,
        observer: Option<Observer>,
    ) -> Result<Finished> {
        if limits.is_cancelled() {
            return Err(Error::Cancelled);
        }
        self.wait_for_wine()?;
        let mut watch = Watch::new();
        let (stdout, stderr) = match &self.log {
            Some(path) => append_to(path).map_err(cannot(format!("write {}", path.display())))?,
            None => watch.pipes(limits).map(|(out, err)| (out.into(), err.into()))?,
        };
        let child = self.start([Stdio::null(), stdout, stderr], supervision, observer, &watch)?;
        watch.until_end(&child, limits)
    }

    /// Starts the program with these streams as stdin, stdout and stderr.
    pub(crate) fn start(
        &self,
        streams: [Stdio; 3],
        supervision: Supervision,
        observer: Option<Observer>,
        watch: &Watch,
    ) -> Result<sys::Child> {
        // The watchdog starts with the folder, and must know of every program.
        context().folder()?;
        let mut command = std::process::Command::new(&self.program);
        if let Some(script) = &self.script {
            sys::add_script(&mut command, script);
        }
        let [stdin, stdout, stderr] = streams;
        command.args(&self.args).stdin(stdin).stdout(stdout).stderr(stderr);
        if let Some(folder) = &self.folder {
            command.current_dir(folder);
        }
        for (name, value) in &self.env {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        sys::spawn(command, supervision, (&self.restraints, observer), watch.sender())
            .map_err(|cause| self.explain(cause))
    }

    fn explain(&self, cause: io::Error) -> Error {
        let program = self.program.display().to_string();
        match &self.folder {
            Some(folder) if !folder.is_dir() => Error::NoSuchFile(folder.display().to_string()),
            _ if cause.kind() != io::ErrorKind::NotFound => cannot(format!("run {program}"))(cause),
            _ if Path::new(&self.program).is_file() => Error::BadCommand(format!(
                "cannot run {program}: the interpreter on its #! line does not exist, or that line \
                 ends with CRLF"
            )),
            _ => Error::NoSuchProgram(program),
        }
    }
}

fn append_to(path: &Path) -> io::Result<(Stdio, Stdio)> {
    let file = OpenOptions::new().create(true).append(true).open(path)?;
    Ok((file.try_clone()?.into(), file.into()))
}

/// The file that a shell in `folder` would run. Links are kept, since clang reads its own name.
pub fn find(program: &str, folder: &Path) -> Option<PathBuf> {
    find_as(program, folder, cfg!(windows))
}

/// Finds a program as [`find`] does. Windows' rules also look in `folder`, and add an extension.
pub(crate) fn find_as(program: &str, folder: &Path, is_windows: bool) -> Option<PathBuf> {
    let suffixes: &[&str] = if is_windows { &[".exe", ".bat", ".cmd", ""] } else { &[""] };
    let named_in = |dir: &Path| {
        let mut paths = suffixes.iter().map(|suffix| dir.join(format!("{program}{suffix}")));
        paths.find(|path| path.is_file())
    };
    if program.contains(std::path::is_separator) {
        return named_in(folder);
    }
    let on_path = || {
        let list = std::env::var_os("PATH")?;
        std::env::split_paths(&list).find_map(|dir| named_in(&folder.join(dir)))
    };
    is_windows.then(|| named_in(folder)).flatten().or_else(on_path)
}
