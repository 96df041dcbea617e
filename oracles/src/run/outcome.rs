//! What a run came to, read from its status, its log and its stack.

use std::time::Duration;

use super::profile::module_name;
use super::{Detail, Reads, Sampling};
use crate::process::{Cost, Ending, Finished};
use crate::signature::{self, Kind, Profile, Signature, Traced, TracedFrame};
use crate::symbols::{Names, Symbols};
use crate::sys::{self, Address, Fault};
use crate::text::decode;

const EXCERPT_LINES: usize = 25;
/// The message of a run that we have stopped at its limit of memory.
pub const OUT_OF_MEMORY: &str = "out of memory";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Compiled,
    /// An ordinary error.
    Rejected,
    /// A hang is a failure of kind `Timeout`.
    Failed(Box<Signature>),
}

impl Outcome {
    pub fn signature(&self) -> Option<&Signature> {
        match self {
            Outcome::Failed(signature) => Some(signature),
            Outcome::Compiled | Outcome::Rejected => None,
        }
    }

    pub fn is_hang(&self) -> bool {
        self.signature().is_some_and(|signature| signature.kind == Kind::Timeout)
    }

    /// The `verdict` of the JSON formats.
    pub fn name(&self) -> &'static str {
        match self {
            Outcome::Compiled => "compiled",
            Outcome::Rejected => "rejected",
            Outcome::Failed(_) if self.is_hang() => "timeout",
            Outcome::Failed(_) => "failed",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Run {
    pub outcome: Outcome,
    /// Each stage's stdout, then its stderr.
    pub log: String,
    pub stdout: Vec<u8>,
    /// The files that the run wrote, if they were asked for.
    pub outputs: Vec<(String, Vec<u8>)>,
    /// How the last stage that ran has ended.
    pub ending: Ending,
    /// The index of the stage that failed, or else of the last that ran.
    pub stage: usize,
    pub spent: Duration,
    pub cost: Cost,
    /// Where a run that was sampled has been most.
    profile: Option<Profile>,
    /// The lines of the stack that was taken from the process.
    traced_stack: Vec<String>,
    /// Whether a module of that stack has debug information.
    has_debug_info: bool,
    /// Where the program took its first fatal signal.
    pub fault: Option<Address>,
    /// The user's files that the run has looked up, where the system tells.
    pub reads: Option<Reads>,
    /// For an ordinary error: what of the sandbox may have caused it.
    pub hindrance: Option<Hindrance>,
    pub doubt: Option<Doubt>,
}

/// Why a run that shows no failure is no proof that the compiler worked.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Doubt {
    #[error("a process below the command was {0}")]
    Killed(Ending),
    #[error("the command ends well, but does not write {0}")]
    NoOutput(String),
    #[error("the command ends with {0}, and gives no reason")]
    Silent(Ending),
    #[error("the command ends well, but a process below it has failed: {0}")]
    DroppedError(String),
}

/// A way in which a sandbox differs from the user's own folder, and that a compile has met.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Hindrance {
    #[error(
        "{} is too large to copy for each run. If the compiler only reads it, give its flag the role \
         `system_path` in shaderbug.toml", .0.display()
    )]
    NotCopied(std::path::PathBuf),
    /// The line of the log that tells of a refused access.
    #[error("{0}. A run may write only to its own folder, and to those in SHADERBUG_WRITABLE")]
    Refused(String),
}

impl Run {
    /// A run of which only the log and the ending are known.
    pub fn from_log(log: &str, ending: Ending) -> Run {
        Run {
            outcome: outcome(log, ending, false),
            log: log.to_owned(),
            stdout: Vec::new(),
            outputs: Vec::new(),
            ending,
            stage: 0,
            spent: Duration::ZERO,
            cost: Cost::default(),
            profile: None,
            traced_stack: Vec::new(),
            has_debug_info: false,
            fault: None,
            reads: None,
            hindrance: None,
            doubt: None,
        }
    }

    /// A script's run. Only its status counts, since its log may quote any failure.
    pub(super) fn of_script(finished: Finished) -> Run {
        Run {
            log: decode(&finished.stdout) + &decode(&finished.stderr),
            spent: finished.spent,
            ..Run::from_log("", finished.ending)
        }
    }

    pub(crate) fn of_stage(
        finished: Finished,
        log: String,
        detail: Detail,
        sampling: Sampling,
        symbols: &Symbols,
    ) -> Run {
        let Finished { ending, stdout, fault, throw, spent, cost, samples, .. } = finished;
        // A wrapper such as `cc | tee log` ends well whatever has become of the compiler.
        let swallowed = finished.crashed_below.filter(|_| ending == Ending::Exit(0));
        let mut outcome = outcome(&log, swallowed.map_or(ending, Ending::Signal), fault.is_some());
        let killed = finished.killed_below.map(|signal| Doubt::Killed(Ending::Signal(signal)));
        let may_drop_error = finished.has_failed_below && outcome == Outcome::Compiled;
        let dropped = may_drop_error.then(|| signature::compile_error(&log)).flatten();
        let doubt = killed.or(dropped.map(Doubt::DroppedError));
        let (mut traced_stack, mut has_debug_info) = (Vec::new(), false);
        // A sanitiser stops the program from its own code, and prints the stack that matters.
        if let Outcome::Failed(signature) = &mut outcome
            && matches!(ending, Ending::Exit(_) | Ending::Signal(_))
            && !signature.message.contains("Sanitizer: ")
            && let Some(place) = place_of_failure(signature, fault.as_ref(), throw.as_ref())
        {
            let log_has_stack = !signature::clean_stack(&log).is_empty();
            let traced = Traced {
                signal: place.signal.clone(),
                is_deliberate: place.is_deliberate(),
                is_overflow: place.is_overflow,
                frames: named(&place.stack, detail, symbols),
            };
            traced_stack = traced.explain(signature, log_has_stack);
            has_debug_info = detail != Detail::Site && reaches_debug_info(&place.stack, symbols);
        }
        let fault = fault.and_then(|fault| fault.stack.into_iter().next());
        let hangs = ending == Ending::Timeout;
        let profile = (hangs || sampling.resource.is_some())
            .then(|| sampling.profile(&samples, hangs, symbols))
            .flatten();
        let mut run = Run {
            outcome,
            log,
            stdout,
            spent,
            cost,
            profile,
            traced_stack,
            has_debug_info,
            fault,
            doubt,
            ..Run::from_log("", ending)
        };
        if hangs {
            run.fail_with(Signature::new(Kind::Timeout, ""));
        }
        run
    }

    /// Makes a failure the run's outcome. If the run was sampled, the failure is placed where it has been most.
    pub fn fail_with(&mut self, mut signature: Signature) -> Signature {
        if let Some(Profile { site, frames, lines }) =
            self.profile.clone().filter(|_| signature.kind.is_sampled())
        {
            (signature.site, signature.frames, self.traced_stack) = (Some(site), frames, lines);
        }
        self.outcome = Outcome::Failed(Box::new(signature.clone()));
        signature
    }

    /// Adds the run of stage `number`. A failure that a stage reported before it exited with 0
    /// stands, unless a later stage fails too.
    pub(super) fn append(&mut self, number: usize, next: Run) {
        if self.outcome.signature().is_none() || next.outcome.signature().is_some() {
            (self.outcome, self.stage) = (next.outcome, number);
            (self.traced_stack, self.fault) = (next.traced_stack, next.fault);
            self.has_debug_info = next.has_debug_info;
        }
        if next.cost.time >= self.cost.time {
            self.profile = next.profile;
        }
        self.cost = Cost {
            time: self.cost.time + next.cost.time,
            memory: self.cost.memory.max(next.cost.memory),
        };
        self.doubt = self.doubt.take().or(next.doubt);
        self.log += &next.log;
        self.stdout.extend(next.stdout);
        (self.ending, self.spent) = (next.ending, self.spent.max(next.spent));
    }

    /// Adds the failure of what came after the last stage, such as a run of its output.
    pub fn go_on_with(&mut self, next: Run) {
        self.append(self.stage + 1, next);
    }

    /// The failure's stack for a report: no addresses, arguments or folders.
    pub fn stack(&self) -> Vec<String> {
        let logged = signature::clean_stack(&self.log);
        let unnamed = |line: &&String| line.contains("+0x") || line.ends_with("(no symbols)");
        let names = |lines: &[String]| lines.len() - lines.iter().filter(unnamed).count();
        match logged.is_empty() || names(&self.traced_stack) > names(&logged) {
            true => self.traced_stack.clone(),
            false => logged,
        }
    }

    /// Whether a run with [`Detail::Full`] could name more of the stack than this one of
    /// [`Detail::Stack`] does.
    pub fn may_name_more(&self) -> bool {
        self.has_debug_info
            || self.log.contains(super::LLVM_STACK_START)
            || !signature::clean_stack(&self.log).is_empty()
    }

    /// What the run produced, as text: its output files, or else its stdout.
    pub fn product(&self, render: fn(&[u8]) -> String) -> String {
        match self.outputs.as_slice() {
            [] => render(&self.stdout),
            files => files.iter().map(|(_, bytes)| render(bytes)).collect(),
        }
    }

    /// The compiler's first error, or else how it ended.
    pub fn complaint(&self) -> String {
        signature::compile_error(&self.log).unwrap_or_else(|| self.ending.to_string())
    }

    /// The end of the log, for an error message.
    pub fn excerpt(&self) -> String {
        let lines: Vec<&str> = self.log.lines().collect();
        let kept = &lines[lines.len().saturating_sub(EXCERPT_LINES)..];
        let cut = |line: &&str| format!("  {}\n", line.chars().take(400).collect::<String>());
        kept.iter().map(cut).collect::<String>() + &format!("  ({})", self.ending)
    }
}

fn outcome(log: &str, ending: Ending, has_faulted: bool) -> Outcome {
    let gravest =
        |failures: Vec<Signature>| failures.into_iter().min_by_key(signature::is_sanitiser_warning);
    let silent = || match ending {
        _ if has_faulted => Some(Signature::new(Kind::Signal, "")),
        Ending::Signal(signal) => Some(Signature::new(Kind::Signal, &sys::signal_name(signal))),
        Ending::Exit(status) => signature::exception_in_status(status),
        Ending::Timeout | Ending::OutOfMemory => None,
    };
    let failure = match ending {
        Ending::Timeout => Some(Signature::new(Kind::Timeout, "")),
        Ending::OutOfMemory => Some(Signature::new(Kind::Fatal, OUT_OF_MEMORY)),
        Ending::Exit(0) => gravest(signature::explained_failures(log)),
        _ => gravest(signature::read(log).into_iter().chain(silent()).collect()),
    };
    match failure {
        Some(signature) => Outcome::Failed(Box::new(signature)),
        None if ending == Ending::Exit(0) => Outcome::Compiled,
        None => Outcome::Rejected,
    }
}

/// A compiler throws to report invalid output too, but from a place that tells nothing.
fn place_of_failure<'a>(
    signature: &Signature,
    fault: Option<&'a Fault>,
    throw: Option<&'a Fault>,
) -> Option<&'a Fault> {
    fault.or(throw.filter(|_| signature.is_generic() && signature.kind != Kind::Invalid))
}

/// The system's frames are left out of a report, so their debug information does not count.
fn reaches_debug_info(stack: &[Address], symbols: &Symbols) -> bool {
    let mut frames = stack.iter().zip(symbols.name(stack, false));
    frames.any(|(address, names)| {
        names.has_debug_info && !signature::is_system_module(&module_name(address))
    })
}

pub(super) fn named(stack: &[Address], detail: Detail, symbols: &Symbols) -> Vec<TracedFrame> {
    let names = match detail {
        Detail::Site => vec![Names::default(); stack.len()],
        Detail::Stack | Detail::Full => symbols.name(stack, detail == Detail::Full),
    };
    let frame = |(address, names): (&Address, Names)| TracedFrame {
        module: module_name(address),
        offset: address.offset,
        entry: names.entry,
        symbol: names.symbol,
        functions: names.functions,
    };
    stack.iter().zip(names).map(frame).collect()
}
