//! Keeps one sandbox's compiler paused at its input, and forks it for each try.

use std::fs;
use std::path::Path;
use std::sync::atomic::AtomicBool;

use crate::command::Tool;
use crate::error::{Result, cannot};
use crate::process::{Ending, Finished, Limits, Process};
use crate::sys::{Refusal, Server};

/// For clang, the main file only includes this one, so that its own headers are parsed before the
/// pause.
const INCLUDED: &str = "repro.inc";
/// Asks the embedded compiler to build its tables before it opens the input.
pub(crate) const WARM_UP: &str = "SHADERBUG_WARM_UP";

/// Where a compiler pauses.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pause {
    AtInput,
    AfterHeaders,
}

impl Pause {
    /// The best first.
    pub(super) fn choices(tool: Tool, input: &str) -> &'static [Pause] {
        match tool.is_clang() && input.ends_with(".hlsl") {
            true => &[Pause::AfterHeaders, Pause::AtInput],
            false => &[Pause::AtInput],
        }
    }
}

#[derive(Default)]
pub(super) struct Resident(Option<(Process, Pause, Server)>);

impl Resident {
    pub(super) fn run(
        &mut self,
        process: &Process,
        (pause, input): (Pause, &Path),
        limits: &Limits,
        cancel: &AtomicBool,
    ) -> Result<std::result::Result<Finished, Refusal>> {
        let mut pause_at = input.to_owned();
        if pause == Pause::AfterHeaders {
            pause_at.set_file_name(INCLUDED);
            fs::rename(input, &pause_at)
                .and_then(|()| fs::write(input, format!("#include \"{INCLUDED}\"\n")))
                .map_err(cannot(format!("write {}", input.display())))?;
        }
        self.0.take_if(|(started, paused, _)| (&*started, *paused) != (process, pause));
        let server = match &mut self.0 {
            Some((.., server)) => server,
            // Starting is worth finishing even if this try is cancelled, since the next needs it.
            None => match Server::start(
                process.clone().env(WARM_UP, "1"),
                &pause_at,
                &AtomicBool::new(false),
            )? {
                Ok(server) => &mut self.0.insert((process.clone(), pause, server)).2,
                Err(refusal) => return Ok(Err(refusal)),
            },
        };
        let finished = server.fork(limits, cancel)?;
        // Forks share one layout of memory, on which a hang may depend, so a hang gets a new one.
        self.0.take_if(|_| finished.as_ref().is_none_or(|it| it.ending == Ending::Timeout));
        Ok(finished.ok_or("it ended while it was paused"))
    }
}
