//! Runs one command, replays one caught compile or reads one log, and says how it ended.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::SystemTime;

use anyhow::{Result, ensure};
use oracles::command::{Command, Stage, quote};
use oracles::context;
use oracles::run::{Detail, Reads};
use oracles::signature::Kind;

use super::conditions::{Conditions, Program};
use super::entry::{self, Caught, Disposition, Entry, Failure, Tool};
use super::inputs::Task;
use super::journal::{Basis, Journal};
use super::shards::Footprint;
use super::twins::Listed;
use super::{TriageOptions, cluster, folders, logs};
use crate::manifest::Manifest;
use crate::output::{OutputDir, digest};
use crate::problem::retry::Patience;
use crate::problem::{Effort, Excess, Input, Problem, Tried, Verdict};
use crate::progress::Progress;
use crate::reduce;
use crate::spool::{Case, Files};

/// How often a crash is run again to see whether it moves to the site of another.
const RERUNS: usize = 8;
/// How often a caught compile must pass, by default, since it has been seen to fail.
const RUNS_OF_CAUGHT: u32 = 5;
/// How often a shard runs a command that has failed, to tell the merge whether one pass will fix it.
const RUNS_FOR_RATE: u32 = 5;

pub(super) struct Worker<'a> {
    options: &'a TriageOptions,
    journal: &'a Journal,
    /// Where a spool's cases are unpacked, and failures are reduced to identify them.
    cases: PathBuf,
    here: PathBuf,
    conditions: Conditions,
    /// For a shard, the files that its verdicts rest on.
    footprint: Mutex<Footprint>,
    /// The tools, by their programs' paths.
    tools: Mutex<BTreeMap<PathBuf, Tool>>,
}

impl<'a> Worker<'a> {
    pub(super) fn new(
        options: &'a TriageOptions,
        journal: &'a Journal,
        cases: PathBuf,
    ) -> Result<Self> {
        Ok(Worker {
            options,
            journal,
            cases,
            here: std::env::current_dir()?,
            conditions: options.conditions(),
            footprint: Mutex::default(),
            tools: Mutex::default(),
        })
    }

    /// The programs that the commands have named.
    pub(super) fn tools(&self) -> BTreeSet<Tool> {
        self.tools.lock().expect("no holder panics").values().cloned().collect()
    }

    pub(super) fn into_footprint(self) -> Footprint {
        self.footprint.into_inner().expect("no holder panics")
    }

    pub(super) fn perform(&self, index: usize, task: &Task) -> Result<Vec<Entry>> {
        context().ensure_not_cancelled()?;
        let entries = match task {
            Task::Read { path, name } => logs::read(index, path, name, &self.options.problem),
            Task::Run { .. } => task
                .command()
                .into_iter()
                .map(|command| self.run_listed(index, &command?))
                .collect(),
            Task::Replay(path) => self.replay(index, path).map(|it| vec![it]),
        };
        // A Ctrl-C can reach the compiler too, whose end is then no verdict.
        context().ensure_not_cancelled()?;
        let mut entries = entries
            .unwrap_or_else(|it| vec![Entry::not_run(index, task.name(), format!("{it:#}"))]);
        for Entry { conditions, .. } in &mut entries {
            let programs = std::mem::take(&mut conditions.programs);
            *conditions = Conditions { programs, ..self.conditions.clone() };
        }
        Ok(entries)
    }

    /// A listed command's entry before any run.
    pub(super) fn listed(&self, index: usize, command: &Command) -> Entry {
        let (key, input) = (entry::key(command), entry::input(command, &self.here));
        let way = folders::way(&self.here, &command.folder);
        let mut entry = Entry::new(index, key, input, Disposition::NotRun);
        (entry.line, entry.folder) = (Some(entry::line(command, &way)), Some(way));
        (entry.family, entry.macros) = (Some(entry::family(command)), entry::macros(command));
        entry.conditions.programs = Program::all_of(command);
        entry
    }

    fn run_listed(&self, index: usize, command: &Command) -> Result<Entry> {
        command.verify_input()?;
        let mut entry = self.listed(index, command);
        self.settle(&mut entry, command, &command.to_string(), |entry, problem| {
            self.run_as_asked(entry, problem, 1)
        })?;
        entry.line.take_if(|_| entry.verdict == Disposition::Compiled);
        Ok(entry)
    }

    /// The entry of a command that takes the verdict of `original`, without a run.
    pub(super) fn twin(&self, (own, command): &Listed, original: &Entry) -> Entry {
        self.footprint.lock().expect("no holder panics").add_twin(own.index, original.index);
        let Entry { index, key, macros, line, .. } = own.clone();
        let line = original.line.as_ref().and(line);
        let mut entry = Entry { index, key, macros, line, is_twin: true, ..original.clone() };
        entry.failure.iter_mut().for_each(|failure| failure.command = Some(command.clone()));
        entry
    }

    fn replay(&self, index: usize, path: &Path) -> Result<Entry> {
        let case = Case::read(path)?;
        let (name, line) = (case.digest(), case.words.join(" "));
        let input = case.input.clone().unwrap_or(line.clone());
        let mut entry = Entry::new(index, format!("{line} # {name}"), input, Disposition::NotRun);
        let logged = logs::failure_in(&case.log, case.status.into(), &self.options.problem);
        entry.caught = logged.map(|signature| {
            Box::new(Caught {
                id: format!("{name} {}", case.time),
                failure: logs::failure(signature, &case.log),
                log: entry::excerpt(&case.log),
                has_files: matches!(case.files, Files::Stored { .. }),
            })
        });
        let replay = |entry: &mut Entry| {
            let root = self.cases.join(index.to_string());
            let command = match &case.files {
                Files::Stored { snapshot, contents } => snapshot.restore(contents, &root)?,
                Files::Missing(reason) => anyhow::bail!("its files were not stored: {reason}"),
            };
            let compile =
                (&entry.input, command.entry(), command.profile(), command.stages[0].name());
            entry.family = Some(digest(format!("{compile:?}").as_bytes()));
            entry.macros = entry::macros(&command);
            let words = Vec::from_iter(case.words.iter().map(|word| quote(word))).join(" ");
            let folder =
                Path::new("/").join(command.folder.strip_prefix(&root).unwrap_or(&command.folder));
            entry.line = Some(entry::line(&words, &folder.to_string_lossy()));
            self.settle(entry, &command, &format!("{name} {}", case.time), |entry, problem| {
                self.run_as_asked(entry, problem, RUNS_OF_CAUGHT)?;
                let as_in_the_build = |text: &str| text.replace(&*root.to_string_lossy(), "");
                entry.error = entry.error.as_deref().map(as_in_the_build);
                entry.log = as_in_the_build(&entry.log);
                Ok(())
            })
        };
        if let Err(error) = replay(&mut entry) {
            entry.error = Some(format!("{error:#}"));
        }
        Ok(entry)
    }

    /// Gives an entry its verdict: that of an interrupted night if it still holds, or else that of `run`.
    /// `words` stands for the command or the stored case.
    fn settle(
        &self,
        entry: &mut Entry,
        command: &Command,
        words: &str,
        run: impl FnOnce(&mut Entry, &Problem) -> Result<()>,
    ) -> Result<()> {
        let problem = self.options.problem_of(command)?.recording();
        let reference = problem.criteria().reference.iter().flat_map(|reference| &reference.stages);
        for stage in command.stages.iter().chain(reference) {
            self.tool(stage, &command.folder).ok();
        }
        let programs = problem.programs();
        let task = (words, problem.setting(), &programs, problem.symptom().libraries());
        let task = digest(format!("{task:?}").as_bytes());
        let leave_footprint = |entry: &Entry, manifest: &Manifest| {
            if self.options.is_shard {
                self.footprint.lock().expect("no holder panics").add(entry, manifest, &programs);
            }
        };
        if let Some((earlier, manifest)) = self.journal.recall(entry.index, &task) {
            *entry = earlier;
            leave_footprint(entry, manifest);
            return Ok(());
        }
        let start = SystemTime::now();
        run(entry, &problem)?;
        let mut dependencies = problem.dependencies();
        if !entry.has_verdict() || dependencies.is_partial && !self.options.is_shard {
            return Ok(());
        }
        // `words` stands for the files of a stored case.
        let unpacked = oracles::files::normal(&self.cases);
        dependencies.paths.retain(|path| !oracles::files::normal(path).starts_with(&unpacked));
        let manifest = Manifest::take(&dependencies, start);
        leave_footprint(entry, &manifest);
        match dependencies.is_partial {
            true => Ok(()),
            false => self.journal.keep_first(entry, Basis { task, manifest }),
        }
    }

    fn tool(&self, stage: &Stage, folder: &Path) -> Result<(PathBuf, Tool)> {
        let program = stage.program_path(folder)?;
        let ask = || Tool { name: stage.name().to_owned(), version: stage.version(folder) };
        let mut tools = self.tools.lock().expect("no holder panics");
        Ok((program.clone(), tools.entry(program).or_insert_with(ask).clone()))
    }

    fn run_as_asked(&self, entry: &mut Entry, problem: &Problem, runs: u32) -> Result<()> {
        match self.options.against {
            Some(_) => self.run_with_both(entry, problem, runs),
            None => self.run(entry, problem, runs).map(drop),
        }
    }

    /// Makes an entry one that has failed. If it has already, this becomes a further failure.
    pub(super) fn add_failure(
        &self,
        entry: &mut Entry,
        command: &Command,
        failure: Failure,
    ) -> Result<()> {
        if std::mem::replace(&mut entry.verdict, Disposition::Failed) == Disposition::Undecided {
            entry.undecided = entry.error.take();
        }
        if let Some(first) = &mut entry.failure {
            first.further.push(failure);
            return Ok(());
        }
        let (_, tool) = self.tool(&command.stages[0], &command.folder)?;
        let source = fs::read(command.input_path().unwrap_or_default()).unwrap_or_default();
        entry.failure = Some(Box::new(Failure {
            build: tool.version.unwrap_or(tool.name),
            command: Some(command.clone()),
            digest: digest(&source),
            bytes: source.len(),
            ..failure
        }));
        Ok(())
    }

    /// Fills in the entry's verdict. Unless `--runs` says otherwise, `runs` passes make a pass.
    /// A command that has an open bug may need more.
    pub(super) fn run(&self, entry: &mut Entry, problem: &Problem, runs: u32) -> Result<Tried> {
        let command = problem.command();
        let (program, tool) = self.tool(&command.stages[0], &command.folder)?;
        // The system would run it as a script that does nothing, and succeeds.
        let is_empty = program.metadata().is_ok_and(|file| file.len() == 0);
        ensure!(!is_empty, "the compiler cannot start: {} is empty", program.display());
        let runs =
            problem.criteria().runs.unwrap_or(runs).max(self.options.suspects.runs_of(entry));
        let mut tried = problem.test(Input::Original, Effort::Prove(Patience::of_passes(runs)))?;
        context().ensure_not_cancelled()?;
        if let Some(shortfall) = tried.shortfall.take_if(|it| it.is_of_set_up()) {
            return Err(shortfall.into());
        }
        // Only a shard needs a failure's files, and a night of many commands cannot hold all the rest.
        entry.reads = tried
            .run
            .reads
            .take()
            .filter(|_| tried.verdict.reproduces())
            .map(|reads| Reads { opened: reads.opened, probed: reads.probed, ..Reads::default() });
        (entry.passes, entry.spent) = (tried.tally.passed, tried.run.spent);
        let is_quick = tried.failure.as_ref().is_some_and(|failure| !failure.kind.is_sampled());
        if self.options.is_shard && tried.verdict.reproduces() && is_quick {
            for _ in tried.tally.runs()..RUNS_FOR_RATE {
                match problem.test(Input::Original, Effort::Glance(Detail::Site))?.verdict {
                    Verdict::Reproduces { .. } => entry.further_failures += 1,
                    verdict => entry.passes += u32::from(verdict == Verdict::Absent),
                }
            }
        }
        entry.basis = tried.basis.clone();
        entry.usage = tried
            .measurement
            .as_ref()
            .and_then(|measured| Some([measured.tested, measured.reference?]));
        entry.tool = Some(tool.name.clone());
        (entry.verdict, entry.error) = match (tried.verdict, &tried.failure) {
            (Verdict::Reproduces { .. }, Some(signature)) => {
                if !signature.kind.is_measured() {
                    let known_by = problem.symptom().identify(signature, &entry.input, None);
                    let failure =
                        Failure::new(known_by.unwrap_or(signature.clone()), tried.run.stack(), 0);
                    self.add_failure(entry, command, failure)?;
                }
                for excess in tried.measurement.iter().flat_map(|measured| &measured.excesses) {
                    let Excess { signature, stack, figures } = excess.clone();
                    let failure = Failure {
                        figures: Some(figures),
                        is_examined: true,
                        ..Failure::new(signature, stack, 0)
                    };
                    self.add_failure(entry, command, failure)?;
                }
                entry.undecided =
                    tried.measurement.as_ref().and_then(|measured| measured.undecided.clone());
                (Disposition::Failed, None)
            }
            (Verdict::Absent, _) if tried.tally.unknown > 0 => {
                let (passed, runs) = (tried.tally.passed, tried.tally.runs());
                (Disposition::Unknown, Some(format!("only {passed} of {runs} runs have compiled")))
            }
            (Verdict::Absent, _) => (Disposition::Compiled, None),
            (Verdict::Rejected, _) => (Disposition::Rejected, Some(tried.run.complaint())),
            _ if tried.is_unproven() => (Disposition::Unknown, tried.obstacle()),
            _ if tried.is_undecided(problem) => (Disposition::Undecided, tried.obstacle()),
            _ => (Disposition::Rejected, tried.obstacle()),
        };
        if entry.verdict != Disposition::Compiled {
            entry.log = entry::excerpt(&tried.run.log);
        }
        Ok(tried)
    }

    /// Reduces a failure that is known by what it reduces to. The night's commands have all run by now,
    /// so the reduction has every job and its whole time limit to itself.
    pub(super) fn identify(&self, entry: &mut Entry) -> Result<()> {
        let symptom = self.options.problem.symptom();
        let is_due = |it: &&mut Box<Failure>| {
            !it.is_examined && symptom.identify(&it.signature, "", None).is_some()
        };
        let Some(failure) = entry.failure.as_mut().filter(is_due) else { return Ok(()) };
        failure.is_examined = true;
        if let Some(command) =
            failure.command.as_ref().filter(|_| self.options.time_limit.is_some())
        {
            let out = OutputDir::open(&self.cases.join(format!("reduction-{}", entry.index)))?;
            let problem = self.options.problem_of(command)?;
            if let Ok(reduction) =
                reduce::search(&problem, &self.options.reduction(), &out, &Progress::Silent)
                && let Ok(Some(signature)) = reduction.identify(&entry.input)
            {
                (failure.signature, failure.searched) = (signature, Some(reduction.searched()));
            }
        }
        context().ensure_not_cancelled()?;
        self.journal.keep(entry)
    }

    /// Symbolises one member of each cluster. Where clusters differ in their sites alone, it also
    /// runs that member a few times more, since a crash that corrupts memory moves.
    pub(super) fn examine_clusters(&self, entries: &mut [Entry]) -> Result<()> {
        let failure = |at: usize| entries[at].failure.as_deref();
        let clusters = cluster::of(entries);
        let leaders: Vec<(usize, &Failure)> = clusters
            .iter()
            .filter_map(|it| Some((it[0], failure(it[0]).filter(|it| it.command.is_some())?)))
            .collect();
        let examine = |&(at, leader): &(usize, &Failure)| {
            let own = &leader.signature;
            let is_sibling = |it: &&(usize, &Failure)| {
                own.kind == Kind::Signal
                    && (it.1.signature.kind, &it.1.signature.pass) == (own.kind, &own.pass)
            };
            let reruns =
                if leaders.iter().filter(is_sibling).nth(1).is_some() { RERUNS } else { 0 };
            let closer = Some(Box::new(self.examine(leader, reruns)?));
            let entry = Entry { failure: closer, ..entries[at].clone() };
            self.journal.keep(&entry).map(|()| (at, entry))
        };
        let closer: Vec<(usize, Entry)> =
            context().map(&leaders, examine).into_iter().collect::<Result<_>>()?;
        closer.into_iter().for_each(|(at, entry)| entries[at] = entry);
        Ok(())
    }

    fn examine(&self, failure: &Failure, reruns: usize) -> Result<Failure> {
        let (mut closer, own) =
            (Failure { is_examined: true, ..failure.clone() }, &failure.signature);
        let has_more = !failure.is_examined && !matches!(own.kind, Kind::Timeout | Kind::Expected);
        let Some(command) = failure.command.as_ref().filter(|_| has_more) else {
            return Ok(closer);
        };
        for detail in std::iter::repeat_n(Detail::Stack, reruns).chain([Detail::Full]) {
            let tried =
                self.options.problem_of(command)?.test(Input::Original, Effort::Glance(detail))?;
            let Some(seen) = tried.failure.as_ref().filter(|it| it.kind == own.kind) else {
                continue;
            };
            if seen != own && !closer.also.contains(seen) {
                closer.also.push(seen.clone());
            }
            if detail == Detail::Full {
                closer.stack = tried.run.stack();
            }
        }
        Ok(closer)
    }
}
