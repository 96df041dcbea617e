//! Tests one commit, compiler or pass limit at a time against the failure, and keeps the verdicts.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, bail};
use oracles::command::Command;
use oracles::signature::{self, Likeness, Signature};
use oracles::{Observer, Outcome};

use super::Job;
use super::journal::{Journal, Source, Step};
use super::search::{self, Conclusion, Cost, Graph, Mark, Next, Repeats, Run, Seeking, Tally};
use crate::interrupt;
use crate::output::digest;

/// What is being searched, as far as a test needs to know.
pub(super) trait Bench {
    const COST: Cost;
    /// Whether every test runs one build, so that addresses can be compared.
    const IS_ONE_BUILD: bool = false;

    /// The command that tests `id`, or why there is none. What making it prints goes to `log`.
    fn prepare(&mut self, id: &str, log: &Path) -> Result<(Source, Result<Command, String>)>;

    /// For the user to know `id` by.
    fn title(&self, id: &str) -> String;
}

pub(super) struct Lab<'a, B> {
    pub bench: B,
    pub job: Job<'a>,
    pub journal: Journal,
    pub repeats: Repeats,
    observer: Observer,
    /// Holds this call's logs, and its verdicts until it ends.
    folder: String,
}

impl<'a, B: Bench> Lab<'a, B> {
    /// `call` tells this search from any other that could have been stopped in the same folder.
    pub(super) fn open(bench: B, call: &impl serde::Serialize, job: Job<'a>) -> Result<Self> {
        let options = job.options;
        let input = options.command.input_path().and_then(|path| fs::read(path).ok());
        let call = (
            call,
            options.command.to_string(),
            input.map(|it| digest(&it)),
            options.goal.patterns(),
        );
        let folder = format!("steps/{}", digest(&serde_json::to_vec(&call)?));
        let journal = Journal::load(&job.out.path(&folder).join("state.json"))?;
        if let Some(journal) = &journal {
            job.progress.note(&format!("resuming after {} steps", journal.steps.len()));
        }
        let journal = journal.unwrap_or_else(Journal::new);
        let mut repeats = Repeats::new(options.runs, options.confidence);
        journal.steps.iter().for_each(|step| repeats.learn(step.runs));
        let mut observer = Observer::new(options.settings)?;
        (observer.symbolise, observer.keep_outputs) = (!B::IS_ONE_BUILD, true);
        Ok(Lab { bench, job, journal, repeats, observer, folder })
    }

    pub(super) fn step(&self, id: &str) -> Option<&Step> {
        self.journal.steps.iter().rfind(|step| step.id == id)
    }

    pub(super) fn mark(&self, id: &str) -> Option<Mark> {
        self.repeats.mark(self.step(id)?.runs)
    }

    /// Until a test has failed, any failure counts, and becomes the one to look for.
    pub(super) fn test(&mut self, id: &str) -> Result<Mark> {
        if let Some(mark) = self.mark(id) {
            return Ok(mark);
        }
        let (started, title) = (Instant::now(), self.bench.title(id));
        let log = format!("{}/{:02}.log", self.folder, self.journal.steps.len() + 1);
        self.job.out.write(&log, format!("{title}\n"))?;
        let (source, command) = self.bench.prepare(id, &self.job.out.path(&log))?;
        let runs = Tally::default();
        let mut step = Step {
            id: id.into(),
            title,
            verdict: Mark::Skipped,
            reason: None,
            weak_match: false,
            source,
            runs,
            seconds: 0.0,
            log,
        };
        match command
            .and_then(|command| command.verify().map(|()| command).map_err(|it| it.to_string()))
        {
            Ok(command) => self.run(&command, &mut step)?,
            Err(reason) => step.reason = Some(reason),
        }
        (step.verdict, step.seconds) = (step.runs.mark(), started.elapsed().as_secs_f64());
        step.reason.take_if(|_| step.verdict != Mark::Skipped);
        self.repeats.learn(step.runs);
        self.job.progress.note(&step.line());
        self.journal.steps.push(step);
        self.journal.save(&self.state())?;
        Ok(self.journal.steps[self.journal.steps.len() - 1].verdict)
    }

    fn run(&mut self, command: &Command, step: &mut Step) -> Result<()> {
        let (goal, known) = (&self.job.options.goal, &mut self.journal.failure);
        let (is_first, mut telling) = (known.is_empty(), None);
        let mut once = || -> Result<Run> {
            let run = self.observer.observe(command, interrupt::flag())?;
            let failure = goal.failure_in(&run).ok();
            let likeness = |seen: &Signature, known: &Signature| match B::IS_ONE_BUILD {
                true if seen.same_in_build(known) => Likeness::Same,
                true => Likeness::Different,
                false => seen.across_builds(known),
            };
            let best =
                failure.iter().flat_map(|seen| known.iter().map(|it| likeness(seen, it))).max();
            let answer = match (failure, &run.outcome) {
                (Some(seen), outcome) if is_first && !outcome.is_hang() => {
                    known.extend((!known.iter().any(|it| it.same_in_build(&seen))).then_some(seen));
                    Run::Fails
                }
                (Some(_), _)
                    if !is_first && (goal.is_stated() || best > Some(Likeness::Different)) =>
                {
                    step.weak_match = !goal.is_stated() && best == Some(Likeness::Weak);
                    Run::Fails
                }
                (_, Outcome::Compiled) => Run::Passes,
                (_, outcome) => {
                    step.reason = Some(match outcome.signature() {
                        Some(_) if outcome.is_hang() => "it timed out".into(),
                        Some(other) => format!("another failure: {other}"),
                        None => format!(
                            "the input is rejected: {}",
                            signature::compile_error(&run.log).unwrap_or(run.ending.to_string())
                        ),
                    });
                    Run::Unknown
                }
            };
            if telling.as_ref().is_none_or(|(earlier, _)| *earlier != Run::Fails) {
                telling = Some((answer, run));
            }
            Ok(answer)
        };
        step.runs = if is_first {
            self.repeats.measure(&mut once)
        } else {
            self.repeats.decide(&mut once)
        }?;
        let Some((_, run)) = telling else { return Ok(()) };
        // An end that does nothing but hang has the hang as its failure.
        if known.is_empty() && step.runs.passed == 0 && run.outcome.is_hang() && !goal.is_stated() {
            known.extend(run.outcome.signature().cloned());
            step.runs.failed = std::mem::take(&mut step.runs.unknown);
        }
        let path = self.job.out.path(&step.log);
        let appended = fs::OpenOptions::new()
            .append(true)
            .open(&path)
            .and_then(|mut log| writeln!(log, "$ {command}\n{}({})", run.log, run.ending));
        appended.with_context(|| format!("cannot write {}", path.display()))?;
        let product =
            if run.outcome == Outcome::Compiled { goal.product(&run) } else { String::new() };
        self.job.out.write(step.output(), product)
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
        bail!(
            "{role}, {}, {cause}\nIts log is {}",
            step.title,
            self.job.out.path(&step.log).display()
        )
    }

    pub(super) fn search(&mut self, graph: &Graph, seeking: Seeking) -> Result<Conclusion> {
        loop {
            let marks: Vec<Option<Mark>> =
                graph.nodes.iter().map(|node| self.mark(&node.id)).collect();
            let (at, standing) = match search::next(graph, &marks, seeking, B::COST) {
                Next::Test(at, standing) => (at, standing),
                Next::Done(Conclusion::Culprit { node, .. })
                    if marks[node] == Some(Mark::Skipped) =>
                {
                    return Ok(Conclusion::Suspects(vec![node]));
                }
                Next::Done(conclusion) => return Ok(conclusion),
            };
            // The first step is left out of the estimate if it can be, since it builds from nothing.
            let steps = &self.journal.steps[usize::from(self.journal.steps.len() > 1)..];
            let each =
                steps.iter().map(|step| step.seconds).sum::<f64>() / steps.len().max(1) as f64;
            let (left, name) = (standing.steps_left(), |at: usize| short(&graph.nodes[at].id));
            let time = indicatif::HumanDuration(std::time::Duration::from_secs_f64(
                each * f64::from(left),
            ));
            self.job.progress.status(&format!(
                "{} suspects from {} to {}; about {left} steps and {time} left",
                standing.candidates,
                name(standing.oldest),
                name(standing.newest)
            ));
            self.test(&graph.nodes[at].id)?;
        }
    }

    /// Runs a whole search. Only a stopped one resumes: by the time that any other is called
    /// again, its includes or its build may have been mended.
    pub(super) fn conduct<R>(mut self, search: impl FnOnce(&mut Self) -> Result<R>) -> Result<R> {
        let result = search(&mut self);
        if result.is_ok() || !interrupt::requested() {
            fs::remove_file(self.state()).ok();
        }
        result
    }

    fn state(&self) -> PathBuf {
        self.job.out.path(&self.folder).join("state.json")
    }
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
            (Mark::Fails, _) => ("fails", String::new()),
            (Mark::Passes, _) => ("passes", String::new()),
            (Mark::Skipped, reason) => {
                ("skipped", format!(" ({})", reason.as_deref().unwrap_or("no answer")))
            }
        };
        format!("{verdict:<8}{}{remark}", self.title)
    }
}
