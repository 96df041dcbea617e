//! Tests one commit, compiler or pass limit at a time against the failure, and keeps the verdicts.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Instant, SystemTime};

use anyhow::{Context as _, Result, bail};
use oracles::command::Command;
use oracles::process::Ending;
use oracles::run::Detail;

use super::journal::{BuildOrigin, Journal, Step};
use super::search::{Conclusion, Cost, Graph, Next, Repeats, Seeking, Standing, Verdicts};
use super::{Bisection, DEFAULT_RUNS};
use crate::case::{self, render};
use crate::manifest::{Dependencies, Manifest};
use crate::output::digest;
use crate::problem::retry::{Mark, Tally};
use crate::problem::{Builds, Criteria, Effort, Input, Problem, Verdict};

/// Why the ends of a range allow no search. Unlike other errors, it discards the verdicts.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct Refusal(pub String);

/// How often one step's compiler is made, if runs of it show that parts are left from another's.
const MOST_BUILDS: usize = 4;

/// One step's compiler.
pub(super) struct Prepared {
    pub origin: BuildOrigin,
    /// The command that tests it, or why there is none.
    pub command: Result<Command, String>,
    /// The user's files that went into making it.
    pub inputs: Manifest,
}

/// What is being searched, as far as a test needs to know.
pub(super) trait SearchSpace {
    const COST: Cost;
    const BUILDS: Builds = Builds::Different;

    /// Makes the compiler of `id`. What that prints goes to `log`.
    fn prepare(&mut self, id: &str, _log: &Path) -> Result<Prepared> {
        let (command, inputs) = (Ok(self.command(id)?), Manifest::default());
        Ok(Prepared { origin: BuildOrigin::Given, command, inputs })
    }

    /// The command that tests `id`, whether or not its compiler is there.
    fn command(&self, id: &str) -> Result<Command>;

    /// Whether it is up to `prepare` what is at a path.
    fn makes(&self, _path: &Path) -> bool {
        false
    }

    /// A file that the runs of `id` have needed, and that `prepare` has not made for them. It will if
    /// it is called again.
    fn leftover(
        &mut self,
        _id: &str,
        _dependencies: &Dependencies,
        _inputs: &Manifest,
    ) -> Result<Option<PathBuf>> {
        Ok(None)
    }

    /// As `leftover`, for a compiler that could not be run at all.
    fn lacking(&mut self) -> Option<PathBuf> {
        None
    }

    /// Stands for whatever else has to be the same for a stopped search to resume.
    fn settings(&self) -> String {
        String::new()
    }

    /// Makes the user's criteria fit the compiler that `command` runs.
    fn adapt(&self, _criteria: &mut Criteria, _command: &Command) {}

    /// The words that the user knows `id` by.
    fn title(&self, id: &str) -> String;
}

pub(super) struct Bisector<'a, S> {
    pub space: S,
    pub context: Bisection<'a>,
    pub journal: Journal,
    pub repeats: Repeats,
    /// The user's problem, with the time limits that this search learns.
    problem: Problem,
    /// The folder that holds this call's logs, and its verdicts until it ends.
    folder: String,
    /// The shader and its includes, which all steps must have alike.
    shader: Manifest,
    /// The ordinary error that the fixed end gives in place of the failure, if it gives one.
    pub fixing_error: Option<String>,
    /// The good end, if the others are judged by what the input costs there.
    yardstick: Option<String>,
}

impl<'a, S: SearchSpace> Bisector<'a, S> {
    /// `call` tells this search from any other that could have been stopped in the same folder.
    pub(super) fn open(
        space: S,
        call: &impl serde::Serialize,
        context: Bisection<'a>,
    ) -> Result<Self> {
        let options = context.options;
        let input = options.problem.command().input_path().and_then(|path| fs::read(path).ok());
        let Criteria { goal, reference, symptom, runs, .. } = options.problem.criteria();
        // Stopped searches are found by this name, so it must stay the same from release to release.
        let call = (
            call,
            options.problem.command().to_string(),
            input.map(|it| digest(&it)),
            goal.patterns(),
        );
        let mut call = serde_json::to_vec(&call)?;
        call.extend(reference.iter().flat_map(|it| it.to_string().into_bytes()));
        call.extend(goal.script().map_or(Ok(Vec::new()), serde_json::to_vec)?);
        call.extend(symptom.fingerprint());
        let folder = format!("steps/{}", digest(&call));
        let limits = oracles::context().settings();
        let settings = format!(
            "{:?} {} {}",
            (limits.timeout, limits.memory, runs, options.confidence),
            options.problem.setting(),
            space.settings()
        );
        let known = |id: &str| {
            let problem = space.command(id).map(|command| options.problem.for_command(command));
            let mut known = problem.map(|problem| problem.dependencies()).unwrap_or_default();
            known.paths.retain(|path| !space.makes(path));
            known
        };
        let mut journal = Journal::load(&context.out.path(&folder).join("state.json"), known)?;
        if let Some(journal) = &mut journal {
            if let Some(reason) = journal.forget_stale(settings.clone()) {
                context.progress.note(&format!("some verdicts no longer hold, since {reason}"));
            }
            context.progress.note(&format!("resuming after {} steps", journal.steps.len()));
        }
        let journal = journal.unwrap_or_else(|| Journal::new(settings));
        let shader = case::scan(options.problem.command(), &Default::default());
        let shader = shader.into_iter().chain(options.problem.command().input_path());
        let shader = Manifest::take(&shader.collect(), SystemTime::now());
        let mut repeats = Repeats::new(runs.unwrap_or(DEFAULT_RUNS), options.confidence);
        journal.steps.iter().for_each(|step| repeats.learn(step.runs));
        let problem = options.problem.with_learned_timeouts();
        Ok(Bisector {
            space,
            context,
            journal,
            repeats,
            problem,
            folder,
            shader,
            fixing_error: None,
            yardstick: None,
        })
    }

    pub(super) fn step(&self, id: &str) -> Option<&Step> {
        self.journal.steps.iter().rfind(|step| step.id == id)
    }

    pub(super) fn mark(&self, id: &str) -> Option<Mark> {
        self.repeats.mark(self.runs(self.step(id)?))
    }

    /// Makes the good end `id` stand in for a reference, if one is needed and there is none.
    /// Returns whether it does, and so must be tested first.
    pub(super) fn compare_with(&mut self, id: &str) -> bool {
        let criteria = self.problem.criteria();
        self.yardstick = (criteria.symptom.needs_reference() && criteria.reference.is_none())
            .then(|| id.to_owned());
        self.yardstick.is_some()
    }

    /// Takes the error with which the newer end `id` rejects the input, if it does, for the fix.
    /// From then on that error is a pass, and any other is still a skip.
    pub(super) fn accept_error_as_fix(&mut self, id: &str) {
        let step = self.step(id).filter(|step| step.verdict == Mark::Skipped);
        let Some(error) = step.and_then(|step| step.error.clone()) else { return };
        if self.fixing_error.replace(error).is_none() {
            let note =
                format!("{} rejects the input, which is taken for the fix", self.space.title(id));
            self.context.progress.note(&note);
            self.repeats.forget();
            self.steps().iter().for_each(|step| self.repeats.learn(step.runs));
        }
    }

    /// A step's runs, among which those with the fixing error have passed.
    fn runs(&self, step: &Step) -> Tally {
        // A build that gives an error on one run and fails on the next shows that an error may be luck.
        let counts = |error| step.error.as_ref() == Some(error) || step.runs.failed > 0;
        match self.fixing_error.as_ref().is_some_and(counts) {
            true => Tally { passed: step.runs.passed + step.runs.unknown, unknown: 0, ..step.runs },
            false => step.runs,
        }
    }

    /// A step as this search takes it. The journal holds only what was seen.
    fn as_taken(&self, step: &Step) -> Step {
        let runs = self.runs(step);
        Step { runs, verdict: runs.mark(), ..step.clone() }
    }

    pub(super) fn steps(&self) -> Vec<Step> {
        self.journal.steps.iter().map(|step| self.as_taken(step)).collect()
    }

    /// Until a test has failed, any failure counts, and becomes the one to look for.
    pub(super) fn test(&mut self, id: &str) -> Result<Mark> {
        if let Some(mark) = self.mark(id) {
            return Ok(mark);
        }
        let (started, title) = (Instant::now(), self.space.title(id));
        let logs = (1..).map(|number| format!("{}/{number:02}.log", self.folder));
        let is_free = |log: &String| self.journal.steps.iter().all(|step| step.log != *log);
        let log = logs.into_iter().find(is_free).unwrap_or_default();
        self.context.out.write(&log, format!("{title}\n"))?;
        let mut step = Step {
            id: id.into(),
            title,
            verdict: Mark::Skipped,
            reason: None,
            error: None,
            baseline: None,
            weak_match: false,
            source: BuildOrigin::Given,
            runs: Tally::default(),
            seconds: 0.0,
            log,
        };
        for _ in 0..MOST_BUILDS {
            let wanted = self.journal.failure.clone();
            let Some(leftover) = self.build_and_judge(&mut step)? else { break };
            let reason = format!("its build does not make {}", leftover.display());
            (self.journal.failure, step.runs, step.reason, step.error) =
                (wanted, Tally::default(), Some(reason), None);
        }
        if let Some(file) = self.shader.first_change() {
            bail!("{file} has changed during the search");
        }
        (step.verdict, step.seconds) = (step.runs.mark(), started.elapsed().as_secs_f64());
        step.reason.take_if(|_| step.verdict != Mark::Skipped);
        let taken = self.as_taken(&step);
        self.repeats.learn(taken.runs);
        self.context.progress.note(&taken.line());
        self.journal.steps.push(step);
        self.journal.save(&self.state())?;
        Ok(taken.verdict)
    }

    /// Gives a file of another step's compiler, if the verdict rests on one and so does not count.
    fn build_and_judge(&mut self, step: &mut Step) -> Result<Option<PathBuf>> {
        let Prepared { origin, command, mut inputs } =
            self.space.prepare(&step.id, &self.context.out.path(&step.log))?;
        (step.source, step.reason) = (origin, None);
        let checked = command.and_then(|command| {
            let problem = self.wanting().with_criteria(|criteria| {
                criteria.baseline = self.yardstick.as_ref().and_then(|id| self.step(id)?.baseline);
                self.space.adapt(criteria, &command);
            });
            let problem = problem.for_command(command).recording();
            problem.verify().map(|()| problem).map_err(|error| error.to_string())
        });
        match checked {
            Ok(problem) => {
                let start = SystemTime::now();
                self.judge(&problem, step)?;
                let mut dependencies = problem.dependencies();
                if let Some(leftover) = self.space.leftover(&step.id, &dependencies, &inputs)? {
                    return Ok(Some(leftover));
                }
                // A run costs little, so it is repeated unless all that it rests on is known.
                if dependencies.is_partial && matches!(S::COST, Cost::Run) {
                    self.journal.manifests.remove(&step.id);
                    return Ok(None);
                }
                let made: Vec<PathBuf> =
                    dependencies.paths.extract_if(.., |path| self.space.makes(path)).collect();
                if !made.is_empty() {
                    inputs.add_variables_of(&made);
                }
                inputs.extend(Manifest::take(&dependencies, start));
            }
            Err(reason) => match self.space.lacking() {
                Some(file) => return Ok(Some(file)),
                None => step.reason = Some(reason),
            },
        }
        self.journal.manifests.insert(step.id.clone(), inputs);
        Ok(None)
    }

    /// The problem of the failure that the failing end has shown.
    fn wanting(&self) -> Problem {
        self.problem.wanting(self.journal.failure.clone(), S::BUILDS)
    }

    fn judge(&mut self, problem: &Problem, step: &mut Step) -> Result<()> {
        let is_yardstick = self.yardstick.as_ref() == Some(&step.id);
        step.baseline = if is_yardstick { problem.symptom().baseline(problem)? } else { None };
        let problem = &problem
            .with_criteria(|criteria| criteria.baseline = step.baseline.or(criteria.baseline));
        // Across builds only names can be compared, so it is worth finding them all.
        let detail = if S::BUILDS == Builds::Same { Detail::Stack } else { Detail::Full };
        let tried;
        if problem.wanted().is_empty() && !is_yardstick {
            let mut sample = problem.study(self.repeats.study(), detail)?;
            self.journal.failure = sample.signatures();
            (step.runs, tried) = (sample.tally, sample.examples.swap_remove(0));
            self.journal.stack = tried.run.stack();
        } else {
            tried =
                problem.test(Input::Original, Effort::Repeat(self.repeats.patience(), detail))?;
            step.runs = tried.tally;
        }
        step.weak_match = tried.verdict == Verdict::Reproduces { weak: true };
        step.reason = tried.obstacle();
        // A script's rejection only says that it cannot tell.
        let is_error = tried.verdict == Verdict::Rejected && problem.goal().script().is_none();
        step.error = placeless_error(&tried.run.log).filter(|_| is_error);
        let run = tried.run;
        let path = self.context.out.path(&step.log);
        let appended = fs::OpenOptions::new().append(true).open(&path).and_then(|mut log| {
            writeln!(log, "$ {}\n{}({})", problem.command(), run.log, run.ending)
        });
        appended.with_context(|| format!("cannot write {}", path.display()))?;
        let product =
            if run.ending == Ending::Exit(0) { run.product(render) } else { String::new() };
        self.context.out.write(step.output(), product)
    }

    /// Tests an end of the range, and refuses to go on unless it gets the verdict `wanted`.
    pub(super) fn check_end(&mut self, role: &str, id: &str, wanted: Mark) -> Result<()> {
        let mark = self.test(id)?;
        let Some(step) = self.step(id).filter(|_| mark != wanted) else { return Ok(()) };
        let cause = match (&step.reason, mark) {
            (Some(reason), _) => format!("cannot be tested: {reason}"),
            (_, Mark::Passes) => "does not fail".into(),
            _ => "shows the failure too".into(),
        };
        let log = self.context.out.path(&step.log);
        Err(Refusal(format!("{role}, {}, {cause}\nIts log is {}", step.title, log.display()))
            .into())
    }

    pub(super) fn verdicts(&self, graph: &Graph) -> Verdicts {
        let ids = || graph.nodes.iter().map(|node| &node.id);
        Verdicts {
            marks: ids().map(|id| self.mark(id)).collect(),
            weak: ids().map(|id| self.step(id).is_some_and(|step| step.weak_match)).collect(),
            can_be_sure: self.wanting().can_be_sure(),
        }
    }

    pub(super) fn search(&mut self, graph: &Graph, seeking: Seeking) -> Result<Conclusion> {
        loop {
            match self.verdicts(graph).next(graph, seeking, S::COST) {
                Next::Test(at, standing) => {
                    self.show(graph, standing);
                    self.test(&graph.nodes[at].id)?;
                }
                Next::Done(conclusion) => return Ok(conclusion),
            }
        }
    }

    pub(super) fn show(&self, graph: &Graph, standing: Standing) {
        // The first step is left out of the estimate if it can be, since it builds from nothing.
        let steps = &self.journal.steps[usize::from(self.journal.steps.len() > 1)..];
        let each = steps.iter().map(|step| step.seconds).sum::<f64>() / steps.len().max(1) as f64;
        let (left, name) = (standing.steps_left(), |at: usize| short(&graph.nodes[at].id));
        let time =
            indicatif::HumanDuration(std::time::Duration::from_secs_f64(each * f64::from(left)));
        self.context.progress.status(&format!(
            "{} suspects from {} to {}; about {left} steps and {time} left",
            standing.candidates,
            name(standing.oldest),
            name(standing.newest)
        ));
    }

    /// Runs a whole search.
    pub(super) fn run<R>(mut self, search: impl FnOnce(&mut Self) -> Result<R>) -> Result<R> {
        let result = search(&mut self);
        self.close(result)
    }

    /// Ends a search. One that is stopped or breaks off resumes. One that ends or is refused
    /// does not: by the time that it is called again, its includes or its build may be mended.
    pub(super) fn close<R>(mut self, result: Result<R>) -> Result<R> {
        match &result {
            Err(_) if oracles::context().is_cancelled() => {}
            Err(error) if !error.is::<Refusal>() => {
                // What broke the search, such as a full disk, may have broken the last builds too.
                while self.journal.steps.pop_if(|step| step.runs.runs() == 0).is_some() {}
                if !self.journal.steps.is_empty() {
                    self.journal.save(&self.state()).ok();
                    self.context.progress.note("the verdicts are kept, and the same call resumes");
                }
            }
            _ => drop(fs::remove_file(self.state())),
        }
        result
    }

    fn state(&self) -> PathBuf {
        self.context.out.path(&self.folder).join("state.json")
    }
}

/// The first ordinary error in a log, without the place and the folders that builds may differ in.
fn placeless_error(log: &str) -> Option<String> {
    let place = oracles::pattern!(r"^.*?\b(?i:error)\b:?(?: \S+:\d+:)*|\S*[/\\]");
    // An error that is at no line, such as that of an unknown flag, says nothing of the shader.
    let is_at_a_line = |error: &String| oracles::pattern!(r"\w[:(][0-9]+[:,)]").is_match(error);
    // Nor does a missing include, after which the compiler has not read it.
    let lacks_file = oracles::pattern!(
        r"(?i)not found|no such file|(?:cannot|could not|failed to) (?:open|find|process)"
    );
    let error = oracles::signature::compile_error(log)
        .filter(|error| is_at_a_line(error) && !lacks_file.is_match(error))?;
    Some(place.replace_all(&error, "").trim().to_owned())
}

/// A hash cut as git cuts it. Anything else stays whole.
pub(super) fn short(id: &str) -> &str {
    if id.len() >= 40 && id.bytes().all(|byte| byte.is_ascii_hexdigit()) { &id[..12] } else { id }
}

impl Step {
    /// The file that holds what the compiler produced.
    pub(super) fn output(&self) -> PathBuf {
        Path::new(&self.log).with_extension("out")
    }

    pub(super) fn line(&self) -> String {
        let (verdict, remark) = match (self.verdict, &self.reason) {
            (Mark::Fails, _) if self.runs.passed > 0 => {
                ("fails", format!(" ({} of {} runs)", self.runs.failed, self.runs.runs()))
            }
            (Mark::Fails, _) if self.weak_match => ("fails", " (a weak match)".into()),
            (Mark::Fails, _) => ("fails", String::new()),
            (Mark::Passes, Some(reason)) => ("passes", format!(" ({reason})")),
            (Mark::Passes, None) => ("passes", String::new()),
            (Mark::Skipped, reason) => {
                ("skipped", format!(" ({})", reason.as_deref().unwrap_or("no answer")))
            }
        };
        format!("{verdict:<8}{}{remark}", self.title)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_is_known_by_its_words_and_not_by_its_place() {
        for (log, words) in [
            ("/v1/a.hlsl:1:5: error: unknown type 'half'", "unknown type 'half'"),
            ("ERROR: /tmp/1/a.frag:3: 'x' : no such field", "'x' : no such field"),
            ("a.slang(2): error 30015: see /opt/v2/core.h", "30015: see core.h"),
        ] {
            assert_eq!(placeless_error(log).as_deref(), Some(words));
        }
        assert_eq!(placeless_error("dxc: error: unknown argument: '-Fo'"), None);
        assert_eq!(placeless_error("a.hlsl:1:10: fatal error: 'moved.h' file not found"), None);
    }
}
