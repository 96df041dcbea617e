//! A second compiler that must accept each candidate, which is how `--valid-with` proves validity.

use std::collections::HashSet;
use std::sync::Mutex;

use anyhow::Result;
use oracles::{Candidate, Detail, Outcome, Run, RunOptions, Runner, Settings};
use reducers::edit::fingerprint;

use super::{Case, Files, OtherCompiler};
use crate::interrupt;

pub(crate) struct SecondOpinion {
    pub(crate) compiler: OtherCompiler,
    runner: Runner,
    /// Dropping a flag of the failing command seldom changes what this compiler is asked.
    accepted: Mutex<HashSet<u64>>,
}

impl SecondOpinion {
    pub(crate) fn new(compiler: OtherCompiler, settings: Settings) -> Result<SecondOpinion> {
        Ok(SecondOpinion { compiler, runner: Runner::new(settings)?, accepted: Mutex::default() })
    }

    pub(crate) fn runs(&self) -> usize {
        self.runner.runs()
    }

    /// The run in which it refuses `files`, which stand in for the case's. `None` if it accepts.
    pub(crate) fn objection(&self, case: &Case, files: &Files) -> Result<Option<Run>> {
        let command = self.compiler.command(case)?;
        let (key, accepted) =
            (fingerprint((&command, files)), || self.accepted.lock().expect("no holder panics"));
        if accepted().contains(&key) {
            return Ok(None);
        }
        let candidate = Candidate { command: &command, files };
        let run = self.runner.run(&candidate, &RunOptions::new(Detail::Site), interrupt::flag())?;
        if run.outcome != Outcome::Compiled {
            return Ok(Some(run));
        }
        accepted().insert(key);
        Ok(None)
    }
}
