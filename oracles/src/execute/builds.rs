//! Compiles a candidate with the compilers besides the tested one.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use crate::command::{Command, Role};
use crate::error::{Error, Result};
use crate::run::{Candidate, Detail, Outcome, Pause, Run, RunOptions, Runner, Settings};

/// So many runs are remembered, since a text is compiled again whenever its inputs change.
const REMEMBERED: usize = 32;

/// One compiler's runs. Each compiler has its own, so that it can stay resident.
pub(super) struct Builder {
    runner: Runner,
    can_be_resident: AtomicBool,
    recent: Mutex<HashMap<u64, Arc<Run>>>,
}

impl Builder {
    pub fn new(settings: Settings) -> Result<Builder> {
        Ok(Builder {
            runner: Runner::new(settings)?,
            can_be_resident: true.into(),
            recent: Mutex::default(),
        })
    }

    pub fn runs(&self) -> usize {
        self.runner.runs()
    }

    /// `is_fast` allows a resident compiler, whose runs are not taken for a plain one's.
    pub fn compile(
        &self,
        candidate: &Candidate,
        is_fast: bool,
        cancel: &AtomicBool,
    ) -> Result<Arc<Run>> {
        let may_pause = is_fast && self.can_be_resident.load(Ordering::Relaxed);
        let pause = Pause::choices(candidate.command).first().copied().filter(|_| may_pause);
        let mut hasher = DefaultHasher::new();
        (candidate.command, candidate.files, pause.is_some()).hash(&mut hasher);
        let (key, recent) = (hasher.finish(), || self.recent.lock().expect("no holder panics"));
        if let Some(run) = recent().get(&key) {
            return Ok(run.clone());
        }
        let options = RunOptions { pause, ..RunOptions::new(Detail::Site).keeping_outputs() };
        let run = match self.runner.run(candidate, &options, cancel) {
            Err(Error::NotResident(_)) => {
                self.can_be_resident.store(false, Ordering::Relaxed);
                return self.compile(candidate, false, cancel);
            }
            run => Arc::new(run?),
        };
        // The user's own files may change, and so may the compiler that a bisection builds.
        if !candidate.files.is_empty() && run.outcome == Outcome::Compiled {
            let mut recent = recent();
            if recent.len() == REMEMBERED {
                recent.clear();
            }
            recent.insert(key, run.clone());
        }
        Ok(run)
    }
}

/// The module that a run wrote last.
pub(super) fn module_of(run: &Run) -> Option<&[u8]> {
    let products = [&run.stdout].into_iter().chain(run.outputs.iter().map(|(_, bytes)| bytes));
    products.rev().map(Vec::as_slice).find(|bytes| execution::is_module(bytes))
}

/// Whether a command has its compiler's flags against optimising.
pub(super) fn is_unoptimised(command: &Command) -> bool {
    let (flags, stage) = (&command.compiler().unoptimised_flags, &command.stages[0]);
    let is_level = |word: &&String| word.starts_with("-O") || flags.contains(word);
    stage.words().iter().rfind(is_level).is_some_and(|last| flags.contains(last))
        && command.stages.len() == 1
}

/// The command's first stage without optimisation, which would hide what the source leaves undefined.
/// `None` if we do not know how.
pub(super) fn unoptimised(command: &Command, wants_lines: bool) -> Option<Command> {
    let (mut plain, compiler) = (command.clone(), command.compiler());
    plain.stages.truncate(1);
    plain.retain(|arg| arg.role != Role::Other || !arg.flag().starts_with('O'));
    plain.stages[0].push(&compiler.unoptimised_flags);
    if wants_lines {
        plain.stages[0].push(&compiler.line_flags);
    }
    (!compiler.unoptimised_flags.is_empty()).then_some(plain)
}
