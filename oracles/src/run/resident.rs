//! Keeps one sandbox's compiler up from try to try: paused at its input and forked for each, or,
//! for DXC's library, in a host that serves them.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;

use crate::command::Command;
use crate::error::{Error, Result, cannot};
use crate::process::{Ending, Finished, ForkServer, Limits, Process, Server};
use crate::sys::{self, Supervision, Tracing};

/// What the main file includes, under [`Pause::AfterHeaders`].
const INCLUDED: &str = "repro.inc";
/// Asks the embedded compiler to build its tables before it opens the input.
pub(crate) const WARM_UP: &str = "SHADERBUG_WARM_UP";

/// Where a compiler pauses.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pause {
    AtInput,
    /// The main file only includes the real input, so that the headers which the compiler includes
    /// by itself are parsed before the pause.
    AfterHeaders,
    /// The host of a library needs no fork, so this works on every system.
    BetweenRequests,
}

impl Pause {
    /// The best first.
    pub(crate) fn choices(command: &Command) -> &'static [Pause] {
        if command.stages[0].is_library() {
            return &[Pause::BetweenRequests];
        }
        if !sys::can_fork() {
            return &[];
        }
        let is_hlsl = command.input().is_some_and(|input| input.ends_with(".hlsl"));
        match is_hlsl && !command.compiler().implicit_includes.is_empty() {
            true => &[Pause::AfterHeaders, Pause::AtInput],
            false => &[Pause::AtInput],
        }
    }

    /// Lays out the sandbox's files as this pause needs them.
    pub(super) fn arrange(self, input: &Path) -> Result<()> {
        if self != Pause::AfterHeaders {
            return Ok(());
        }
        fs::rename(input, self.file(input))
            .and_then(|()| fs::write(input, format!("#include \"{INCLUDED}\"\n")))
            .map_err(cannot(format!("write {}", input.display())))
    }

    /// The file at whose opening the compiler pauses.
    fn file(self, input: &Path) -> PathBuf {
        match self {
            Pause::AtInput | Pause::BetweenRequests => input.to_owned(),
            Pause::AfterHeaders => input.with_file_name(INCLUDED),
        }
    }
}

#[derive(Default)]
pub(super) struct Resident {
    forked: Option<(Process, Pause, ForkServer)>,
    host: Option<(Process, Tracing, Server)>,
}

impl Resident {
    pub(super) fn run(
        &mut self,
        process: &Process,
        (pause, input): (Pause, &Path),
        limits: &Limits,
        tracing: Tracing,
        cancel: &AtomicBool,
    ) -> Result<Finished> {
        if pause == Pause::BetweenRequests {
            return self.ask_host(process, limits, tracing, cancel);
        }
        self.forked.take_if(|(started, paused, _)| (&*started, *paused) != (process, pause));
        let server = match &mut self.forked {
            Some((.., server)) => server,
            None => {
                let server =
                    ForkServer::start(process.clone().env(WARM_UP, "1"), &pause.file(input))?;
                &mut self.forked.insert((process.clone(), pause, server)).2
            }
        };
        let finished = server.run(limits, tracing, cancel);
        // Forks share one layout of memory, on which a hang may depend, so a hang gets a new one.
        self.forked.take_if(|_| match &finished {
            Ok(finished) => finished.ending == Ending::Timeout,
            Err(error) => matches!(error, Error::NotResident(_)),
        });
        finished
    }

    /// A host that has crashed, hung or been stopped is replaced.
    fn ask_host(
        &mut self,
        process: &Process,
        limits: &Limits,
        tracing: Tracing,
        cancel: &AtomicBool,
    ) -> Result<Finished> {
        self.host.take_if(|(started, traced, server)| {
            (&*started, *traced) != (process, tracing) || !server.is_fit()
        });
        let server = match &mut self.host {
            Some((.., server)) => server,
            None => {
                let server = Server::start(process, limits, Supervision::Traced(tracing))?;
                &mut self.host.insert((process.clone(), tracing, server)).2
            }
        };
        server.ask(limits, cancel)
    }
}
