//! Keeps Wine up between the runs of a Windows compiler.
//!
//! The first program in a Wine prefix starts a server and services for all that follow. If that
//! were a compiler's run, they would hold its pipes, be traced with it, and die with it.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, PipeWriter};
use std::process::Stdio;

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::{Process, Watch};
use crate::context::context;
use crate::error::{Error, Result, cannot};
use crate::sys::Supervision;

/// Says that Wine is up, and then waits for its stdin to close, which our end brings about.
const IDLE: [&str; 3] = ["cmd", "/c", "echo ready& set /p line="];
/// The first start in a new prefix takes a minute or more on a busy machine.
const START_LIMIT: Duration = Duration::from_secs(300);
const CANCEL_LATENCY: Duration = Duration::from_millis(20);

impl Process {
    /// Prepares a process that is Wine with no program yet. Wine stays up until we end, says
    /// nothing of its own unless the user asks, and starts no debugger, which would open a dialog.
    pub(crate) fn running_wine(self) -> Process {
        let chatter = self.variable("WINEDEBUG").unwrap_or("-all".into());
        let mut overrides = self.variable("WINEDLLOVERRIDES").unwrap_or_default();
        overrides.push(";winedbg.exe=d");
        let wine = self.env("WINEDEBUG", chatter).env("WINEDLLOVERRIDES", overrides);
        Process { wine: Some(Box::new(wine.clone())), ..wine }
    }

    /// If the program runs under Wine, waits until Wine is up.
    pub(crate) fn wait_for_wine(&self) -> Result<()> {
        self.wine
            .as_ref()
            .map_or(Ok(()), |wine| wine.keep_up(START_LIMIT, &|| context().is_cancelled()))
    }

    fn variable(&self, name: &str) -> Option<OsString> {
        let own = self.env.iter().rfind(|(known, _)| known == name);
        own.map_or(std::env::var_os(name), |(_, value)| value.clone())
    }

    fn keep_up(&self, limit: Duration, is_cancelled: &dyn Fn() -> bool) -> Result<()> {
        static IDLERS: LazyLock<Mutex<HashMap<Process, PipeWriter>>> =
            LazyLock::new(Mutex::default);
        let mut idlers = IDLERS.lock().unwrap_or_else(PoisonError::into_inner);
        if idlers.contains_key(self) {
            return Ok(());
        }
        if is_cancelled() {
            return Err(Error::Cancelled);
        }
        let pipe = || io::pipe().map_err(cannot("start Wine"));
        let ((stdin, held), (said, stdout)) = (pipe()?, pipe()?);
        let streams = [stdin.into(), stdout.into(), Stdio::null()];
        let (mut watch, (sender, receiver), started) = (Watch::new(), channel(), Instant::now());
        let child = self.clone().args(IDLE).start(streams, Supervision::Graceful, None, &watch)?;
        let mut lines = BufReader::new(said).lines().map_while(io::Result::ok);
        let listen = move || sender.send(lines.any(|line| line == "ready"));
        std::thread::Builder::new().spawn(listen).map_err(cannot("start Wine"))?;
        let error = loop {
            match receiver.recv_timeout(CANCEL_LATENCY) {
                Ok(true) => {
                    idlers.insert(self.clone(), held);
                    return Ok(());
                }
                _ if is_cancelled() => break Error::Cancelled,
                Err(RecvTimeoutError::Timeout) if started.elapsed() < limit => {}
                _ => {
                    let wine = self.program.display();
                    break Error::BadCommand(format!("Wine does not start; try `{wine} cmd`"));
                }
            }
        };
        watch.stop(&child);
        Err(error)
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_wine_that_never_comes_up_is_given_up_or_cancelled() {
        let wine = Process::new("sh").args(["-c", "sleep 600"]);
        let error = wine.keep_up(Duration::ZERO, &|| false).unwrap_err();
        assert!(error.to_string().contains("Wine does not start"), "{error}");
        let started = Instant::now();
        let waited = wine.keep_up(Duration::MAX, &|| started.elapsed() > 5 * CANCEL_LATENCY);
        assert!(matches!(waited, Err(Error::Cancelled)));
    }
}
