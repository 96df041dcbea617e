//! Keeps Wine up between the runs of a Windows compiler.
//!
//! The first program in a Wine prefix starts a server and services for all that follow. If that
//! were a compiler's run, they would hold its pipes, be traced with it, and die with it.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, PipeWriter};
use std::process::Stdio;
use std::sync::{LazyLock, Mutex, PoisonError};

use super::{Process, Watch};
use crate::error::{Error, Result, cannot};
use crate::sys::Supervision;

/// Says that Wine is up, and then waits for its stdin to close, which our end brings about.
const IDLE: [&str; 3] = ["cmd", "/c", "echo ready& set /p line="];

impl Process {
    /// For a process that is Wine with no program yet. Wine stays up until we end, says nothing
    /// of its own unless the user asks, and starts no debugger, which would open a dialog.
    pub(crate) fn running_wine(self) -> Result<Process> {
        let chatter = self.variable("WINEDEBUG").unwrap_or("-all".into());
        let mut overrides = self.variable("WINEDLLOVERRIDES").unwrap_or_default();
        overrides.push(";winedbg.exe=d");
        let wine = self.env("WINEDEBUG", chatter).env("WINEDLLOVERRIDES", overrides);
        wine.keep_up().map(|()| wine)
    }

    fn variable(&self, name: &str) -> Option<OsString> {
        let own = self.env.iter().rfind(|(known, _)| known == name);
        own.map_or(std::env::var_os(name), |(_, value)| value.clone())
    }

    fn keep_up(&self) -> Result<()> {
        static IDLERS: LazyLock<Mutex<HashMap<Process, PipeWriter>>> =
            LazyLock::new(Mutex::default);
        let mut idlers = IDLERS.lock().unwrap_or_else(PoisonError::into_inner);
        if idlers.contains_key(self) {
            return Ok(());
        }
        let pipe = || io::pipe().map_err(cannot("start Wine"));
        let ((stdin, held), (said, stdout)) = (pipe()?, pipe()?);
        let streams = [stdin.into(), stdout.into(), Stdio::null()];
        self.clone().args(IDLE).start(streams, Supervision::Graceful, &Watch::new())?;
        if !BufReader::new(said).lines().map_while(io::Result::ok).any(|line| line == "ready") {
            let wine = self.program.display();
            return Err(Error::BadCommand(format!("Wine does not start; try `{wine} cmd`")));
        }
        idlers.insert(self.clone(), held);
        Ok(())
    }
}
