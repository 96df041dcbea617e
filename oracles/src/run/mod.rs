//! The one runner. It runs a command once, in a folder of its own, and says what happened. It does
//! not know what was hoped for.

mod copy;
mod launch;
mod mirror;
mod outcome;
mod resident;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use serde::Serialize;

pub use self::copy::copy_inputs;
pub use self::launch::IN_RUN;
use self::launch::{Launch, Step};
pub use self::outcome::{Outcome, Run};
pub(crate) use self::resident::Pause;
use self::resident::Resident;
#[cfg(feature = "embedded")]
pub(crate) use self::resident::WARM_UP;
use crate::command::Command;
use crate::error::Result;
use crate::process::{Ending, Finished, Limits};
use crate::sandbox::Sandboxes;
use crate::symbols::Symbols;
use crate::sys::{self, Address, Supervision, Tracing};

const STDOUT_ROOM: usize = 64 << 20;
/// What LLVM prints before a stack that it spends a long time looking up.
const LLVM_STACK_START: &str = "Stack dump without symbol names";
const LEAK_CHECK_REFUSAL: &str = "LeakSanitizer does not work under ptrace";

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// A run that takes longer hangs.
    pub timeout: Duration,
    /// In bytes. By default, half of the machine's.
    pub memory: Option<u64>,
}

/// A command, and the files that it compiles.
#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    pub command: &'a Command,
    /// Names and contents, the main file first. If there are none, the run gets copies of the
    /// user's own.
    pub files: &'a [(String, Vec<u8>)],
}

impl<'a> Candidate<'a> {
    /// The user's command on the user's files.
    pub fn original(command: &'a Command) -> Self {
        Candidate { command, files: &[] }
    }
}

/// A program that is run in place of the command, with the input's path as its last argument.
#[derive(Clone, Serialize)]
pub struct Script {
    /// Absolute.
    pub program: PathBuf,
    pub args: Vec<String>,
    /// The name that the input must have, since C-Vise's scripts look for the original's.
    #[serde(skip)]
    pub input_name: Option<String>,
}

/// How much to learn about a crash. Each costs more than the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// The faulting instruction.
    Site,
    /// The stack, named from symbol tables.
    Stack,
    /// Debug information is read too, by us and by LLVM, which can take seconds.
    Full,
}

#[derive(Clone, Copy)]
pub struct RunOptions<'a> {
    /// That of the settings applies too.
    pub(crate) timeout: Duration,
    pub(crate) detail: Detail,
    pub(crate) keep_outputs: bool,
    pub(crate) script: Option<&'a Script>,
    /// If there are any, a run ends as soon as it is known whether it faults at one of them.
    pub(crate) wanted_sites: &'a [Address],
    /// Fork the first stage from a compiler that is paused there.
    pub(crate) pause: Option<Pause>,
}

impl RunOptions<'_> {
    pub fn new(detail: Detail) -> Self {
        RunOptions {
            timeout: Duration::MAX,
            detail,
            keep_outputs: false,
            script: None,
            wanted_sites: &[],
            pause: None,
        }
    }

    #[must_use]
    pub fn within(self, timeout: Duration) -> Self {
        RunOptions { timeout, ..self }
    }

    #[must_use]
    pub fn keeping_outputs(self) -> Self {
        RunOptions { keep_outputs: true, ..self }
    }
}

/// What a program has turned out to need.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Quirk {
    /// Its leak checker is a tracer itself, so it fails when we trace it.
    ResistsTracing,
    /// It may catch its own failures, so that only the place of the `throw` tells them apart.
    CatchesFailures,
    /// It refuses to run with the library that marks each `throw`.
    ResistsPreloading,
}

pub struct Runner {
    settings: Settings,
    sandboxes: Sandboxes<Resident>,
    symbols: Symbols,
    /// By the program's path.
    quirks: Mutex<HashMap<PathBuf, Quirk>>,
    runs: AtomicUsize,
}

impl Runner {
    pub fn new(settings: Settings) -> Result<Runner> {
        let memory = settings.memory.or(sys::physical_memory().map(|all| all / 2));
        Ok(Runner {
            settings: Settings { memory, ..settings },
            sandboxes: Sandboxes::new()?,
            symbols: Symbols::default(),
            quirks: Mutex::default(),
            runs: AtomicUsize::new(0),
        })
    }

    /// Every run so far, cancelled ones too.
    pub fn runs(&self) -> usize {
        self.runs.load(Ordering::Relaxed)
    }

    /// Runs the stages until one ends badly.
    pub fn run(
        &self,
        candidate: &Candidate,
        options: &RunOptions,
        cancel: &AtomicBool,
    ) -> Result<Run> {
        self.runs.fetch_add(1, Ordering::Relaxed);
        let limits = Limits {
            time: Some(self.settings.timeout.min(options.timeout)),
            memory: self.settings.memory,
            stdout_room: STDOUT_ROOM,
            wanted_sites: options.wanted_sites,
            last_words: (!options.wanted_sites.is_empty()).then_some(LLVM_STACK_START),
        };
        self.sandboxes.lend(candidate.files, |sandbox, resident| {
            let launch = Launch::new(candidate, options, sandbox)?;
            if options.script.is_some() {
                let process = &launch.steps[0].process;
                return process
                    .run_within(&limits, Supervision::Untraced, cancel)
                    .map(Run::of_script);
            }
            let mut whole = Run::from_log("", Ending::Exit(0));
            for (number, step) in launch.steps.iter().enumerate() {
                let pause = options.pause.filter(|_| number == 0);
                let mut start = |supervision| match (pause, supervision) {
                    (Some(pause), Supervision::Traced(tracing)) => resident.run(
                        &step.process,
                        (pause, &launch.input),
                        &limits,
                        tracing,
                        cancel,
                    ),
                    _ => step.process.run_within(&limits, supervision, cancel),
                };
                whole.append(number, self.run_step(&launch, step, options.detail, &mut start)?);
                if whole.ending != Ending::Exit(0) {
                    break;
                }
            }
            launch.finish(&mut whole, options);
            Ok(whole)
        })
    }

    /// Runs one stage, and again under another kind of supervision if the first tells too little.
    fn run_step(
        &self,
        launch: &Launch,
        step: &Step,
        detail: Detail,
        start: &mut dyn FnMut(Supervision) -> Result<Finished>,
    ) -> Result<Run> {
        let quirks = || self.quirks.lock().expect("no holder panics");
        let mut run_under = |supervision| -> Result<Run> {
            let finished = start(supervision)?;
            if step.is_library {
                crate::dxc::ensure_loaded(&finished)?;
            }
            let log = launch.log(step, &finished);
            Ok(Run::of_stage(finished, log, detail, &self.symbols))
        };
        let quirk = quirks().get(&step.program).copied();
        let usual = match (detail, quirk) {
            (_, Some(Quirk::ResistsTracing)) => Supervision::Untraced,
            (Detail::Site, _) => Supervision::Traced(Tracing::Site),
            (_, Some(Quirk::CatchesFailures)) => Supervision::Traced(Tracing::Throws),
            (_, None | Some(Quirk::ResistsPreloading)) => Supervision::Traced(Tracing::Stack),
        };
        let run = run_under(usual)?;
        if run.log.contains(LEAK_CHECK_REFUSAL) && usual != Supervision::Untraced {
            quirks().insert(step.program.clone(), Quirk::ResistsTracing);
            return run_under(Supervision::Untraced);
        }
        let has_ended_itself = matches!(run.ending, Ending::Exit(_) | Ending::Signal(_));
        let says_too_little = run.outcome.signature().is_some_and(|failure| failure.is_weak());
        let is_worth_a_second_run = says_too_little
            && has_ended_itself
            && run.fault.is_none()
            && detail != Detail::Site
            && matches!(quirk, None | Some(Quirk::ResistsTracing))
            && sys::can_trace();
        if !is_worth_a_second_run {
            return Ok(run);
        }
        // An untraced program needs only its fault, and its sanitiser allows no other library.
        let tracing = if quirk.is_some() { Tracing::Stack } else { Tracing::Throws };
        let second = run_under(Supervision::Traced(tracing))?;
        quirks().entry(step.program.clone()).or_insert(match second.outcome {
            Outcome::Rejected => Quirk::ResistsPreloading,
            _ => Quirk::CatchesFailures,
        });
        let kind = |run: &Run| run.outcome.signature().map(|failure| failure.kind);
        Ok(if kind(&second) == kind(&run) { second } else { run })
    }
}
