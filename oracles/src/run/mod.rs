//! The one runner. It runs a command once, in a folder of its own, and says what happened. It does
//! not know what was hoped for.

mod launch;
mod mirror;
mod outcome;
mod profile;
mod resident;
mod sandbox;
mod wrapper;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex};
use std::time::Duration;

use serde::Serialize;

pub use self::launch::IN_RUN;
use self::launch::{Invocation, Launch};
pub use self::mirror::{Named, Reads, Scan, gather};
pub use self::outcome::{Doubt, Hindrance, OUT_OF_MEMORY, Outcome, Run};
pub use self::profile::{Resource, Sampling};
pub use self::resident::Pause;
#[cfg(feature = "embedded")]
pub(crate) use self::resident::WARM_UP;
use self::sandbox::Sandboxes;
use crate::command::Command;
use crate::context::context;
use crate::error::Result;
use crate::files::FileSet;
use crate::process::{Ending, Finished, Limits, Sampler};
use crate::symbols::Symbols;
use crate::sys::{self, Address, Supervision, Tracing};

const STDOUT_ROOM: usize = 64 << 20;
/// What LLVM prints before a stack that it spends a long time looking up.
const LLVM_STACK_START: &str = "Stack dump without symbol names";
const LEAK_CHECK_REFUSAL: &str = "LeakSanitizer does not work under ptrace";

/// A command, and the files that it compiles.
#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    pub command: &'a Command,
    pub files: Files<'a>,
}

#[derive(Clone, Copy)]
pub enum Files<'a> {
    /// Copies of the user's own files, with `patched` in place of those at its paths.
    Users { patched: &'a FileSet, scan: Scan },
    /// `files` in a folder of their own. Of the user's files it gets those that its flags name, and `needs`.
    Given { files: &'a FileSet, needs: &'a [PathBuf] },
}

/// A program that is run in place of the command, with the input's path as its last argument.
#[derive(Clone, Serialize)]
pub struct Script {
    /// The script's absolute path.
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
    /// This run's time limit. The context's time limit applies too.
    pub timeout: Duration,
    pub detail: Detail,
    pub keep_outputs: bool,
    pub script: Option<&'a Script>,
    /// If sites are listed, a run ends as soon as it is known whether it faults at one of them.
    pub wanted_sites: &'a [Address],
    /// Fork the first stage from a compiler that is paused there.
    pub pause: Option<Pause>,
    pub sampling: Sampling<'a>,
    /// An empty folder to work in, for runs whose paths must be equal. By default the run is lent one.
    pub folder: Option<&'a Path>,
    /// Cancels this run alone.
    pub cancel: Option<&'a AtomicBool>,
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
            sampling: Sampling::default(),
            folder: None,
            cancel: None,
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
    /// The program's leak checker is a tracer itself, so it fails when we trace it.
    ResistsTracing,
    /// The program may catch its own failures, so only the `throw`'s place tells them apart.
    CatchesFailures,
    /// The program refuses to run with the library that marks each `throw`.
    ResistsPreloading,
}

#[derive(Default)]
struct Runner {
    sandboxes: Sandboxes,
    symbols: Symbols,
    /// What each program has turned out to need, by its path.
    quirks: Mutex<HashMap<PathBuf, Quirk>>,
    runs: AtomicUsize,
}

static RUNNER: LazyLock<Runner> = LazyLock::new(Runner::default);

/// Runs the stages until one ends badly.
pub fn run(candidate: &Candidate, options: &RunOptions) -> Result<Run> {
    context().within_job_limit(|| RUNNER.run(candidate, options))
}

/// Whether a run on the user's files tells which of them it has read.
pub fn can_learn_reads() -> bool {
    sys::can_observe()
}

/// Every start or fork of a compiler in this process so far, cancelled ones too.
pub fn runs_so_far() -> usize {
    RUNNER.runs.load(Ordering::Relaxed)
}

/// Ends the resident compilers, and removes the temporary folder.
pub fn shut_down() {
    RUNNER.sandboxes.clear();
    context().close();
}

impl Runner {
    fn run(&self, candidate: &Candidate, options: &RunOptions) -> Result<Run> {
        self.runs.fetch_add(1, Ordering::Relaxed);
        let settings = context().settings();
        let (time, shows_hang) =
            (settings.timeout.min(options.timeout), options.sampling.dwelling(&self.symbols));
        let sampled_from =
            options.sampling.start(options.detail, time).filter(|_| options.script.is_none());
        let limits = Limits {
            time: Some(time),
            sampler: sampled_from.map(|from| Sampler { from, shows_hang: &shows_hang }),
            memory: settings.memory,
            stdout_room: STDOUT_ROOM,
            wanted_sites: options.wanted_sites,
            last_words: (!options.wanted_sites.is_empty()).then_some(LLVM_STACK_START),
            cancel: options.cancel,
        };
        let tenant = options.pause.map(|_| &candidate.command.stages[0]);
        self.sandboxes.lend(tenant, |sandbox, resident| {
            let launch = Launch::new(candidate, options, options.folder.unwrap_or(sandbox))?;
            if options.script.is_some() {
                let finished = launch.stages[0].process.run_within(
                    &limits,
                    Supervision::Untraced,
                    launch.observer(),
                )?;
                return launch.finish(Run::of_script(finished), options);
            }
            let mut whole = Run::from_log("", Ending::Exit(0));
            for (number, stage) in launch.stages.iter().enumerate() {
                let pause = options.pause.filter(|_| number == 0);
                let mut start = |supervision| match (pause, supervision) {
                    (Some(pause), Supervision::Traced(tracing)) => {
                        resident.run(&stage.process, (pause, &launch.input), &limits, tracing)
                    }
                    _ => stage.process.run_within(&limits, supervision, launch.observer()),
                };
                whole.append(number, self.run_stage(&launch, stage, options, &mut start)?);
                if whole.ending != Ending::Exit(0) {
                    break;
                }
            }
            launch.finish(whole, options)
        })
    }

    /// Runs one stage, and again under another kind of supervision if the first tells too little.
    fn run_stage(
        &self,
        launch: &Launch,
        stage: &Invocation,
        options: &RunOptions,
        start: &mut dyn FnMut(Supervision) -> Result<Finished>,
    ) -> Result<Run> {
        let detail = options.detail;
        let quirks = || self.quirks.lock().expect("no holder panics");
        let mut run_under = |supervision| -> Result<Run> {
            let finished = start(supervision)?;
            if stage.is_library {
                crate::dxc::ensure_loaded(&finished)?;
            }
            let log = launch.log(stage, &finished);
            Ok(Run::of_stage(finished, log, detail, options.sampling, &self.symbols))
        };
        // DXC catches its failures, and its DLL's throws are seen without a preloaded library.
        let is_dll = stage.is_library
            && stage.program.extension().is_some_and(|extension| extension == "dll");
        let quirk = quirks().get(&stage.program).copied();
        let quirk = quirk.or(is_dll.then_some(Quirk::CatchesFailures));
        let usual = match (detail, quirk) {
            (_, Some(Quirk::ResistsTracing)) => Supervision::Untraced,
            (Detail::Site, _) => Supervision::Traced(Tracing::Site),
            (_, Some(Quirk::CatchesFailures)) => Supervision::Traced(Tracing::Throws),
            (_, None | Some(Quirk::ResistsPreloading)) => Supervision::Traced(Tracing::Stack),
        };
        let run = run_under(usual)?;
        if run.log.contains(LEAK_CHECK_REFUSAL) && usual != Supervision::Untraced {
            quirks().insert(stage.program.clone(), Quirk::ResistsTracing);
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
        quirks().entry(stage.program.clone()).or_insert(match second.outcome {
            Outcome::Rejected => Quirk::ResistsPreloading,
            _ => Quirk::CatchesFailures,
        });
        let kind = |run: &Run| run.outcome.signature().map(|failure| failure.kind);
        Ok(if kind(&second) == kind(&run) { second } else { run })
    }
}
