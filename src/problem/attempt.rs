//! One input of a problem, ready to be compiled by the tested command or by any other.

use std::sync::atomic::AtomicBool;

use anyhow::{Result, anyhow};
use oracles::Error;
use oracles::command::Command;
use oracles::files::FileSet;
use oracles::run::{self, Candidate, Detail, Files, Outcome, Pause, Run, RunOptions, Sampling};
use oracles::signature::{Likeness, Signature, Site};

use super::cache::{Cached, Question};
use super::{Builds, Input, Problem, Tried, judge};
use crate::case;

#[derive(Clone)]
pub(crate) struct Attempt<'a> {
    pub problem: &'a Problem,
    pub command: &'a Command,
    /// A case's files. `None` for the user's own files.
    pub(super) files: Option<std::sync::Arc<FileSet>>,
    /// The files that stand in for some of the user's own.
    patched: Option<&'a FileSet>,
    /// How the tested command is run, which other commands follow.
    options: RunOptions<'a>,
    /// Whether this is a search's try, which a plain run will confirm.
    pub(super) is_try: bool,
}

impl<'a> Attempt<'a> {
    /// The inner error says why a case cannot be assembled.
    pub(super) fn new(problem: &'a Problem, input: Input<'a>) -> Result<Result<Self, String>> {
        let (command, files) = match input {
            Input::Original | Input::Patched(_) => (&problem.command, Ok(None)),
            Input::Case(case) => (&case.command, case.encode()?.map(|files| Some(files.into()))),
        };
        Ok(files.map(|files| Attempt {
            problem,
            command,
            files,
            patched: if let Input::Patched(files) = input { Some(files) } else { None },
            options: RunOptions::new(Detail::Site),
            is_try: false,
        }))
    }

    pub(crate) fn of(problem: &'a Problem, input: Input<'a>) -> Result<Self> {
        Attempt::new(problem, input)?.map_err(|why| anyhow!("cannot assemble the input: {why}"))
    }

    pub(crate) fn is_original(&self) -> bool {
        self.files.is_none()
    }

    pub(crate) fn cancel(&self) -> Option<&'a AtomicBool> {
        self.options.cancel
    }

    /// The reference, for this input.
    pub(crate) fn reference(&self) -> Option<Command> {
        let reference = self.problem.criteria.reference.as_ref()?;
        Some(if self.is_original() {
            reference.clone()
        } else {
            self.problem.reference_for(reference, self.command)
        })
    }

    pub(crate) fn is_wanted(&self, seen: &Signature) -> bool {
        judge::likeness(self.problem, &judge::comparable(self.problem, seen, self.options.detail))
            > Likeness::Different
    }

    /// For a try, how far past its limit a noisy figure must be. A result that is only just past it
    /// would not hold when it is run again.
    pub(crate) fn margin_of_try(&self) -> Option<f64> {
        self.problem.calibration.margin.filter(|_| self.is_try)
    }

    /// The function in which the wanted failure spends its time, if it may have been sampled in this build.
    pub(crate) fn focus(&self) -> Option<&'a Site> {
        let wanted = self.problem.wanted.first().filter(|wanted| wanted.kind.is_sampled());
        wanted?.site.as_ref().filter(|_| self.problem.builds != Builds::Different)
    }

    /// Runs the tested command once, and judges that.
    pub(super) fn judge(&self, options: RunOptions<'_>) -> Result<Tried> {
        let problem = self.problem;
        let mut script = problem.goal().script().cloned();
        let name =
            problem.command.input_path().and_then(|it| Some(it.file_name()?.display().to_string()));
        script.iter_mut().for_each(|script| script.input_name.clone_from(&name));
        let keep_outputs = options.keep_outputs
            || problem.goal().reads_output()
            || problem.symptom().is_comparison();
        let sampling = Sampling { focus: self.focus(), ..options.sampling };
        let run = self.run(
            self.command,
            &RunOptions { script: script.as_ref(), keep_outputs, sampling, ..options },
        )?;
        let observation = problem.symptom().observe(&Attempt { options, ..self.clone() }, run)?;
        Ok(judge::with_set_up(
            judge::decide(problem, observation, options.detail),
            problem,
            self.is_original(),
        ))
    }

    /// A plain run of any command on these files, with its outputs.
    pub(crate) fn compile(&self, command: &Command) -> Result<Run> {
        self.compile_with(command, None)
    }

    /// A run like `compile`'s that is made anew, in a process of its own.
    pub(crate) fn compile_anew(&self, command: &Command, options: RunOptions<'_>) -> Result<Run> {
        self.run(command, &RunOptions { cancel: self.cancel(), ..options.keeping_outputs() })
    }

    /// A run like `compile`'s, but with a resident compiler if the tested compiler is resident.
    pub(crate) fn compile_quickly(&self, command: &Command) -> Result<Run> {
        let refusers = || self.problem.calibration.unforkable.lock().expect("no holder panics");
        let may_pause =
            self.options.pause.is_some() && !refusers().contains(&command.stages[0].program);
        match self
            .compile_with(command, Pause::choices(command).first().copied().filter(|_| may_pause))
        {
            Err(error) if is_not_resident(&error) => {
                refusers().insert(command.stages[0].program.clone());
                self.compile(command)
            }
            run => run,
        }
    }

    fn compile_with(&self, command: &Command, pause: Option<Pause>) -> Result<Run> {
        let key = self.key(Question::Output { is_resident: pause.is_some() }, command);
        if let Some(Cached::Output(run)) = self.problem.cache.recall(key) {
            return Ok(*run);
        }
        let options = RunOptions { pause, cancel: self.cancel(), ..RunOptions::new(Detail::Site) };
        let run = self.run(command, &options.keeping_outputs())?;
        if run.outcome == Outcome::Compiled {
            self.problem.cache.keep(key, Cached::Output(run.clone().into()));
        }
        Ok(run)
    }

    /// The answer's key in the cache. `None` for the user's own files, which may change.
    pub(super) fn key(&self, question: Question, command: &Command) -> Option<u64> {
        Some(reducers::edit::fingerprint((question, command, self.files.as_ref()?)))
    }

    fn run(&self, command: &Command, options: &RunOptions<'_>) -> Result<Run> {
        let unpatched = FileSet::default();
        let files = match &self.files {
            Some(files) => Files::Given { files, needs: &self.problem.needs },
            None => Files::Users { patched: self.patched.unwrap_or(&unpatched), scan: case::scan },
        };
        let run = run::run(&Candidate { command, files }, options)?;
        if let Some(lookups) = self.problem.lookups.as_ref().filter(|_| self.is_original()) {
            lookups.lock().expect("no holder panics").add(run.reads.as_ref());
        }
        Ok(run)
    }
}

pub(super) fn is_not_resident(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(Error::NotResident(_)))
}
