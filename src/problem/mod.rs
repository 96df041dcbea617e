//! "Does this input show the bug?" A [`Problem`] holds that whole question, and [`Problem::test`]
//! is the only way to a verdict. It knows nothing of how inputs are found, or of what is reported.

mod attempt;
mod basis;
mod cache;
mod calibration;
mod dependencies;
mod establish;
mod evidence;
mod front_end;
mod goal;
mod hang;
mod judge;
mod measurement;
mod opening;
mod proof;
pub(crate) mod retry;
mod startup;
mod symptom;
mod validator;
mod verdict;
mod warnings;

use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use oracles::command::{Command, Role};
use oracles::files::FileSet;
use oracles::process::Ending;
use oracles::run::{Detail, Outcome, Run, RunOptions};
use oracles::signature::{Likeness, Signature};

pub(crate) use self::attempt::Attempt;
pub(crate) use self::basis::Basis;
use self::cache::Cache;
use self::calibration::Calibration;
pub(crate) use self::establish::Residence;
pub(crate) use self::evidence::{Attachment, AttachmentKind, Evidence, Passage, TestSource};
pub(crate) use self::goal::Goal;
pub(crate) use self::judge::Builds;
pub(crate) use self::measurement::{Excess, Measurement, Usage};
pub(crate) use self::proof::{doubt, unexplained_line};
use self::retry::{Patience, Sample, Study, Timeouts};
pub(crate) use self::symptom::{Crash, Observation, Symptom};
use self::validator::Validator;
pub(crate) use self::verdict::{NotShown, Shortfall, Tried, Verdict};
pub(crate) use self::warnings::Warnings;
use crate::case::{Case, OtherCompiler};
use crate::manifest::Dependencies;

/// All that the user has said about the failure. Every job takes it alike.
#[derive(Clone)]
pub(crate) struct Criteria {
    pub symptom: Arc<dyn Symptom>,
    pub goal: Goal,
    /// A command that must compile the same input without showing the failure.
    pub reference: Option<Command>,
    /// What the input costs a compiler that cannot be run any more, in place of a reference.
    pub baseline: Option<Usage>,
    /// A second compiler that must accept each reduced input.
    pub valid_with: Option<OtherCompiler>,
    /// How often a command may pass before it is said not to fail.
    pub runs: Option<u32>,
}

impl Default for Criteria {
    fn default() -> Criteria {
        let symptom = Arc::new(Crash);
        Criteria {
            symptom,
            goal: Goal::default(),
            reference: None,
            baseline: None,
            valid_with: None,
            runs: None,
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Input<'a> {
    /// The problem's command, on the user's own files.
    Original,
    /// The problem's command, on the user's files with these in place of some.
    Patched(&'a FileSet),
    /// A case's command, on the case's files.
    Case(&'a Case),
}

/// How hard a test looks for the failure.
#[derive(Clone, Copy)]
pub(crate) enum Effort<'a> {
    /// A search's try: as fast as can be, with a resident compiler if one is proven. The flag cancels it.
    Try(Option<&'a AtomicBool>),
    /// Plain runs, as many as a result needs. A failure that has just shown is not run again.
    Confirm,
    /// The runs of `Confirm`, with every name that can be found for the stack.
    Symbolise,
    /// Plain runs until the failure shows, or the patience is used up.
    Repeat(Patience, Detail),
    /// The runs of `Repeat`, but none is cut short, so that a hang on only some of them counts.
    Prove(Patience),
    /// The runs of `Confirm`, for a compile that may go much further than the original's got.
    Outlast,
    /// One plain run, which is given up if it is much slower than those before it.
    Glance(Detail),
}

#[derive(Clone)]
pub(crate) struct Problem {
    /// A problem that is only asked about logs has a command without stages.
    command: Command,
    criteria: Criteria,
    /// The ways in which the failure has shown. If there are none, any failure counts.
    wanted: Vec<Signature>,
    /// Whether the wanted failure was seen in the build that is tested.
    builds: Builds,
    /// The second compiler and the validator must accept each case that shows the failure.
    second_compiler: Option<OtherCompiler>,
    validator: Option<Validator>,
    /// Compilers that compile the original, and so must compile each case too.
    good_compilers: Vec<OtherCompiler>,
    /// The only warnings that a case may get. `None` allows any.
    allowed_warnings: Option<Warnings>,
    /// The user's files that the original has read, and that are no part of its shader.
    needs: Vec<PathBuf>,
    /// The time limits for a problem that is one of many alike, where a stray hang must cost little.
    timeouts: Option<Arc<Timeouts>>,
    /// What the runs on the user's files have looked up, if that is being recorded.
    lookups: Option<Arc<Mutex<Dependencies>>>,
    calibration: Arc<Calibration>,
    cache: Arc<Cache>,
}

impl Problem {
    /// A problem in which any failure counts that meets the criteria.
    pub(crate) fn new(command: Command, criteria: Criteria) -> Problem {
        let (wanted, second_compiler, validator, needs, timeouts, calibration, cache) =
            Default::default();
        let builds = Builds::Same;
        Problem {
            command,
            criteria,
            wanted,
            builds,
            second_compiler,
            validator,
            good_compilers: Vec::new(),
            allowed_warnings: None,
            needs,
            timeouts,
            lookups: None,
            calibration,
            cache,
        }
    }

    /// A problem that differs by `change` and keeps all the rest, except for verdicts.
    fn derived(&self, change: impl FnOnce(&mut Problem)) -> Problem {
        let mut problem = Problem { cache: Arc::default(), ..self.clone() };
        change(&mut problem);
        problem
    }

    /// The same question about another command, such as another build's.
    pub(crate) fn for_command(&self, command: Command) -> Problem {
        self.derived(|problem| problem.command = command)
    }

    /// The same question about a program that may share libraries with the failing one.
    pub(crate) fn for_other_compiler(&self) -> Problem {
        self.derived(|problem| (problem.builds, problem.good_compilers) = (Builds::Related, vec![]))
    }

    /// The same question about a command on the shader's IR, which no second compiler can read.
    pub(crate) fn for_ir(&self, command: Command, reference: Option<Command>) -> Problem {
        let criteria = Criteria { reference, valid_with: None, ..self.criteria.clone() };
        Problem { command, criteria, second_compiler: None, ..self.for_other_compiler() }
    }

    pub(crate) fn with_criteria(&self, change: impl FnOnce(&mut Criteria)) -> Problem {
        self.derived(|problem| change(&mut problem.criteria))
    }

    /// The same question, in which only these failures count.
    pub(crate) fn wanting(&self, wanted: Vec<Signature>, builds: Builds) -> Problem {
        self.derived(|problem| (problem.wanted, problem.builds) = (wanted, builds))
    }

    pub(crate) fn requiring(&self, second_compiler: OtherCompiler) -> Problem {
        self.derived(|problem| problem.second_compiler = Some(second_compiler))
    }

    pub(crate) fn with_good_compilers(&self, compilers: Vec<OtherCompiler>) -> Problem {
        Problem { good_compilers: compilers, ..self.clone() }
    }

    /// The same question, in which a case may get no kind of warning that `start` did not get.
    pub(crate) fn with_warnings_of(&self, start: &Tried) -> Problem {
        let warnings = start.verdict.reproduces().then(|| Warnings::of(&start.run.log));
        Problem { allowed_warnings: warnings, ..self.clone() }
    }

    /// The same question, with time limits that it and all that are derived from it learn together.
    pub(crate) fn with_learned_timeouts(&self) -> Problem {
        self.derived(|problem| problem.timeouts = Some(Arc::default()))
    }

    pub(crate) fn command(&self) -> &Command {
        &self.command
    }

    pub(crate) fn criteria(&self) -> &Criteria {
        &self.criteria
    }

    /// The reference for a case's command. If it had the original's macros, it has the case's.
    pub(crate) fn reference_for(&self, reference: &Command, command: &Command) -> Command {
        let mut own = reference.for_input_of(command);
        if reference.defines() == self.command.defines() {
            own.retain(|arg| arg.role != Role::Define);
            own.stages[0].push(&Vec::from_iter(
                command.values(Role::Define).map(|define| format!("-D{define}")),
            ));
        }
        own
    }

    pub(crate) fn goal(&self) -> &Goal {
        &self.criteria.goal
    }

    pub(crate) fn symptom(&self) -> &dyn Symptom {
        &*self.criteria.symptom
    }

    pub(crate) fn wanted(&self) -> &[Signature] {
        &self.wanted
    }

    /// The way in which the original of an established problem fails most often.
    pub(crate) fn signature(&self) -> &Signature {
        &self.wanted[0]
    }

    pub(crate) fn second_compiler(&self) -> Option<&OtherCompiler> {
        self.second_compiler.as_ref()
    }

    /// Whether the wanted failure says enough of itself for any match to be better than weak.
    pub(crate) fn can_be_sure(&self) -> bool {
        self.wanted.iter().any(|wanted| judge::likeness(self, wanted) == Likeness::Same)
    }

    /// Whether the input and every program exist.
    pub(crate) fn verify(&self) -> oracles::Result<()> {
        match self.goal().script() {
            Some(_) => self.command.verify_input(),
            None => [&self.command]
                .into_iter()
                .chain(&self.criteria.reference)
                .try_for_each(Command::verify),
        }
    }

    pub(crate) fn test(&self, input: Input<'_>, effort: Effort<'_>) -> Result<Tried> {
        let attempt = match Attempt::new(self, input)? {
            Ok(attempt) => attempt,
            Err(why) => {
                return Ok(Tried::rejected(
                    Run::from_log("", Ending::Exit(1)),
                    Shortfall::NotAssembled(why),
                ));
            }
        };
        let tried = match effort {
            Effort::Try(cancel) => attempt.try_quickly(cancel)?,
            Effort::Confirm => attempt.confirm()?,
            Effort::Outlast => attempt.outlast()?,
            Effort::Symbolise => attempt.symbolise()?,
            Effort::Repeat(patience, detail) => patience.repeat(|| self.once(&attempt, detail))?,
            Effort::Prove(patience) => {
                let options = RunOptions::new(Detail::Stack).keeping_outputs();
                let timeouts = self.timeouts.clone().unwrap_or_default();
                patience
                    .repeat(|| timeouts.strictly(|limit| attempt.judge(options.within(limit))))?
            }
            Effort::Glance(detail) => {
                // Debug information is slow to read.
                let factor = if detail == Detail::Full { 3 } else { 1 };
                let limit = self.timeouts.clone().unwrap_or_default().short() * factor;
                attempt.judge(RunOptions::new(detail).within(limit))?
            }
        };
        self.vet(tried, input, &attempt)
    }

    /// Whether plain runs of a case show the failure.
    pub(crate) fn confirms(&self, case: &Case) -> Result<bool> {
        Ok(self.test(Input::Case(case), Effort::Confirm)?.verdict.reproduces())
    }

    /// Tests the original until it is known whether, how and how often it fails.
    pub(crate) fn study(&self, study: Study, detail: Detail) -> Result<Sample> {
        let attempt = Attempt::of(self, Input::Original)?;
        study.measure(|| self.once(&attempt, detail))
    }

    /// The verdict on a run of which only the log and the ending are known.
    pub(crate) fn test_log(&self, log: &str, ending: Ending) -> Tried {
        let run = Run::from_log(log, ending);
        judge::decide(self, Observation::new(self.goal().failure_in(&run), run), Detail::Stack)
    }

    /// One run of some other command on an input, such as a preprocessor's. It gives no verdict.
    pub(crate) fn run(&self, command: &Command, input: Input<'_>) -> Result<Run> {
        Attempt::of(self, input)?.compile(command)
    }

    /// The jobs that clang-dxc would run on a case, as stages. `None` for any other first stage.
    pub(crate) fn driver_jobs(&self, case: &Case) -> Result<Option<Command>> {
        let Some(asking) = case.command.asking_for_jobs() else { return Ok(None) };
        Ok(asking.jobs_in(&self.run(&asking, Input::Case(case))?.log)?)
    }

    fn once(&self, attempt: &Attempt<'_>, detail: Detail) -> Result<Tried> {
        let options = RunOptions::new(detail).keeping_outputs();
        let options = self
            .calibration
            .hang
            .iter()
            .fold(options, |options, hang| hang.shorten(options, false));
        match &self.timeouts {
            Some(timeouts) => timeouts
                .patiently(|limit| attempt.judge(options.within(limit.min(options.timeout)))),
            None => attempt.judge(options),
        }
    }

    /// Rejects a case that shows the failure, if it gains a warning, or if the validator or another
    /// compiler refuses it.
    fn vet(&self, tried: Tried, input: Input<'_>, attempt: &Attempt<'_>) -> Result<Tried> {
        let (Input::Case(case), true) = (input, tried.verdict.reproduces()) else {
            return Ok(tried);
        };
        if self.allowed_warnings.as_ref().is_some_and(|allowed| !allowed.cover(&tried.run.log)) {
            return Ok(Tried::rejected(Run::from_log("", Ending::Exit(1)), Shortfall::NewWarning));
        }
        if !self.validator.as_ref().map_or(Ok(true), |validator| validator.accepts(case))? {
            return Ok(Tried::rejected(
                Run::from_log("", Ending::Exit(1)),
                Shortfall::InvalidModule,
            ));
        }
        for compiler in self.second_compiler.iter().chain(&self.good_compilers) {
            let run = attempt.compile(&compiler.command(case)?)?;
            if run.outcome != Outcome::Compiled {
                return Ok(Tried::rejected(run, Shortfall::SecondCompilerRejects));
            }
        }
        Ok(tried)
    }
}
