//! Decides whether a candidate shows the original's failure. Knows nothing of passes.

mod baseline;
mod resident;

use std::sync::RwLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use self::baseline::Baseline;
#[cfg(feature = "embedded")]
pub(crate) use self::resident::WARM_UP;
use self::resident::{Pause, Resident};
use crate::command::{Command, Role};
use crate::error::{Error, Result, cannot};
use crate::goal::{Goal, Verdict};
use crate::run::{Launch, Manner, Outcome, Run, Settings};
use crate::sandbox::Sandboxes;
use crate::signature::{self, Signature};
use crate::sys;

/// A try that hangs, of a failure that is not a hang, runs this often before it is given up.
const RUNS_AFTER_HANG: usize = 2;

/// Files for an empty folder, the main one first, and the command that compiles them there.
pub struct Candidate<'a> {
    pub command: &'a Command,
    pub files: &'a [(String, Vec<u8>)],
}

pub struct Tried {
    pub verdict: Verdict,
    pub run: Run,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Way {
    /// As fast as can be, with a resident compiler if one is proven.
    Fast,
    /// In a process of its own, to its end.
    Plain,
    Symbolised,
}

/// Runs things for the oracle, and counts them.
struct Runner {
    goal: Goal,
    /// The name that a test script expects its file to have.
    input_name: String,
    sandboxes: Sandboxes<Resident>,
    runs: AtomicUsize,
}

pub struct Oracle {
    runner: Runner,
    baseline: Baseline,
    settings: Settings,
    /// The command that is kept resident, and how.
    resident: RwLock<Option<(Command, Pause)>>,
}

impl Oracle {
    /// Learns the failure from the user's own command and files, or from `stand_in` if given.
    pub fn new(
        original: &Command,
        stand_in: Option<&Candidate>,
        goal: Goal,
        settings: Settings,
        cancel: &AtomicBool,
    ) -> Result<Oracle> {
        let input = original.input_path().unwrap_or_default();
        let input_name = input.file_name().unwrap_or_default().display().to_string();
        let runner = Runner { goal, input_name, sandboxes: Sandboxes::new()?, runs: 0.into() };
        let goal = &runner.goal;
        // A script gets a copy, since some change their file.
        let copy = match goal.test.is_some() && stand_in.is_none() {
            true => vec![(
                runner.input_name.clone(),
                std::fs::read(&input).map_err(cannot("read the input"))?,
            )],
            false => Vec::new(),
        };
        let copy = (!copy.is_empty()).then_some(Candidate { command: original, files: &copy });
        let baseline = Baseline::take(goal, settings.timeout, &mut |timeout| {
            let manner = runner.manner(Settings { timeout, ..settings }, Way::Plain);
            match stand_in.or(copy.as_ref()) {
                Some(candidate) => runner.in_sandbox(candidate, &manner, None, cancel),
                None => runner.in_place(original, &manner, cancel),
            }
        })?;
        if let (Some(reference), None) = (&goal.reference, stand_in) {
            let run = runner.in_place(reference, &runner.manner(settings, Way::Plain), cancel)?;
            if let Some(flaw) = runner.flaw_of_reference(&run) {
                let reason = format!("the --reference command {flaw}");
                return Err(Error::GoalNotMet { reason, output: run.excerpt() });
            }
        }
        Ok(Oracle { runner, baseline, settings, resident: RwLock::new(None) })
    }

    pub fn goal(&self) -> &Goal {
        &self.runner.goal
    }

    /// The way that the original fails most often.
    pub fn signature(&self) -> &Signature {
        &self.baseline.signatures[0]
    }

    /// Whether the original compiled or was rejected on some runs.
    pub fn is_flaky(&self) -> bool {
        self.baseline.repeats > 1
    }

    /// Every start or fork of a compiler so far, cancelled ones too.
    pub fn runs(&self) -> usize {
        self.runner.runs.load(Ordering::Relaxed)
    }

    /// The fast try. If the resident compiler is lost, this and all later ones are plain runs.
    pub fn test(&self, candidate: &Candidate, cancel: &AtomicBool) -> Result<Tried> {
        match self.judge(candidate, Way::Fast, cancel) {
            Err(Error::NotResident(_)) => {
                self.stop_resident();
                self.judge(candidate, Way::Fast, cancel)
            }
            tried => tried,
        }
    }

    /// A plain run, which keeps its output files.
    pub fn confirm(&self, candidate: &Candidate, cancel: &AtomicBool) -> Result<Tried> {
        self.judge(candidate, Way::Plain, cancel)
    }

    /// A plain run whose stack has names, where the compiler can find them.
    pub fn symbolised(&self, candidate: &Candidate, cancel: &AtomicBool) -> Result<Tried> {
        self.judge(candidate, Way::Symbolised, cancel)
    }

    /// From now on, forks the tries of this command from a paused compiler, if that proves to
    /// behave like a plain run: `failing` must fail, and `harmless` after it must not.
    /// Otherwise gives the reason why not.
    pub fn keep_resident(
        &self,
        failing: &Candidate,
        harmless: &Candidate,
        cancel: &AtomicBool,
    ) -> Result<Option<&'static str>> {
        let command = failing.command;
        if !sys::can_keep_resident() || self.goal().test.is_some() {
            return Ok(Some("only a compiler on Linux can be"));
        }
        let mut refusal = "a fork of it behaves differently";
        for &pause in Pause::choices(command.tool(), command.input().unwrap_or_default()) {
            *self.resident.write().expect("no holder panics") = Some((command.clone(), pause));
            match self.judge(failing, Way::Fast, cancel) {
                Err(Error::NotResident(reason)) => refusal = reason,
                tried => {
                    if tried?.verdict.reproduces()
                        && !self.test(harmless, cancel)?.verdict.reproduces()
                    {
                        return Ok((!self.is_resident()).then_some(refusal));
                    }
                }
            }
        }
        self.stop_resident();
        Ok(Some(refusal))
    }

    pub fn is_resident(&self) -> bool {
        self.resident.read().expect("no holder panics").is_some()
    }

    /// Makes every later try a plain run. Returns whether they were not already.
    pub fn stop_resident(&self) -> bool {
        self.resident.write().expect("no holder panics").take().is_some()
    }

    fn judge(&self, candidate: &Candidate, way: Way, cancel: &AtomicBool) -> Result<Tried> {
        let (mut misses, mut hangs) = (0, 0);
        loop {
            let tried = self.judge_once(candidate, way, cancel)?;
            let is_final = match tried.verdict {
                Verdict::Reproduces { .. } | Verdict::Rejected => true,
                _ if tried.run.outcome.is_hang() => {
                    hangs += 1;
                    hangs >= if way == Way::Fast { RUNS_AFTER_HANG } else { 3 * RUNS_AFTER_HANG }
                }
                _ => {
                    misses += 1;
                    misses
                        >= self.baseline.repeats
                            * if way == Way::Fast { 1 } else { self.baseline.signatures.len() }
                }
            };
            if is_final {
                return Ok(tried);
            }
        }
    }

    fn judge_once(&self, candidate: &Candidate, way: Way, cancel: &AtomicBool) -> Result<Tried> {
        let (goal, baseline) = (self.goal(), &self.baseline);
        let timeout: Duration = match way {
            Way::Symbolised => {
                self.settings.timeout.min(baseline.timeout * 10).max(baseline.timeout)
            }
            Way::Fast | Way::Plain => baseline.timeout,
        };
        let mut manner = self.runner.manner(Settings { timeout, ..self.settings }, way);
        let mut pause = None;
        if way == Way::Fast {
            manner.wanted_sites = baseline.telling_sites(goal);
            let resident = self.resident.read().expect("no holder panics");
            pause = resident.as_ref().filter(|(it, _)| it == candidate.command).map(|(_, it)| *it);
        }
        let run = self.runner.in_sandbox(candidate, &manner, pause, cancel)?;
        let mut failure = goal.failure_in(&run).ok();
        // Names in the stack can change which frames are kept, and those were compared already.
        if let (Way::Symbolised, Some(signature)) = (way, &mut failure) {
            signature.frames.clear();
        }
        let verdict = match failure {
            None if goal.test.is_some() && run.outcome == Outcome::Rejected => Verdict::Absent,
            Some(signature) if baseline.recognises(goal, &signature, &run) => {
                match self.reference_agrees(candidate, cancel)? {
                    true => {
                        Verdict::Reproduces { valid: signature::compile_error(&run.log).is_none() }
                    }
                    false => Verdict::Unknown,
                }
            }
            _ => Verdict::of_miss(&run),
        };
        Ok(Tried { verdict, run })
    }

    fn reference_agrees(&self, candidate: &Candidate, cancel: &AtomicBool) -> Result<bool> {
        let Some(mut command) = self.goal().reference.clone() else { return Ok(true) };
        command.set_input(candidate.command.input().unwrap_or_default());
        command.retain(|arg| arg.role != Role::IncludeDir);
        if let Some(entry) = candidate.command.entry() {
            command.set_entry(entry);
        }
        let manner = self.runner.manner(self.settings, Way::Plain);
        let candidate = Candidate { command: &command, files: candidate.files };
        let run = self.runner.in_sandbox(&candidate, &manner, None, cancel)?;
        Ok(self.runner.flaw_of_reference(&run).is_none())
    }
}

impl Runner {
    fn manner(&self, settings: Settings, way: Way) -> Manner<'static> {
        let keep_outputs = way != Way::Fast || self.goal.reads_output();
        Manner { settings, symbolise: way == Way::Symbolised, keep_outputs, wanted_sites: &[] }
    }

    fn flaw_of_reference(&self, run: &Run) -> Option<&'static str> {
        match run.outcome {
            Outcome::Compiled => self.goal.failure_in(run).ok().map(|_| "shows the failure too"),
            _ => Some("does not compile the input"),
        }
    }

    fn in_place(&self, command: &Command, manner: &Manner, cancel: &AtomicBool) -> Result<Run> {
        self.runs.fetch_add(1, Ordering::Relaxed);
        self.sandboxes.lend(&[], |sandbox, _| {
            Launch::in_place(command, sandbox, manner)?.run(None, manner, cancel)
        })
    }

    fn in_sandbox(
        &self,
        candidate: &Candidate,
        manner: &Manner,
        pause: Option<Pause>,
        cancel: &AtomicBool,
    ) -> Result<Run> {
        self.runs.fetch_add(1, Ordering::Relaxed);
        self.sandboxes.lend(candidate.files, |sandbox, resident| {
            let input = sandbox.join(&candidate.files[0].0);
            if let Some(script) = &self.goal.test {
                // C-Vise's scripts look for the original name here, and the others' take a path.
                let named = sandbox.join(&self.input_name);
                std::fs::rename(&input, &named).map_err(cannot("rename a temporary file"))?;
                return Launch::of_script(script, &named, sandbox).run(None, manner, cancel);
            }
            let launch = Launch::in_sandbox(candidate.command, sandbox, manner)?;
            let forked = pause.map(|pause| {
                resident
                    .run(&launch.processes[0], (pause, &input), &manner.limits(), cancel)?
                    .map_err(Error::NotResident)
            });
            launch.run(forked.transpose()?, manner, cancel)
        })
    }
}
