//! Bisects a repository's history for one failure. It says which commit it wants next, and `series`
//! has that built.

use std::cell::RefCell;
use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::case;
use crate::manifest::{Dependencies, Manifest};
use crate::problem::retry::Mark;
use crate::problem::{Criteria, Goal};
use anyhow::{Result, bail, ensure};
use oracles::command::Command;

use super::bisector::{Bisector, Prepared, Refusal, SearchSpace, short};
use super::builder::{Builder, Recipe};
use super::clues::Clues;
use super::history::{History, Parents};
use super::journal::BuildOrigin;
use super::report::{REPLAY_LOG, Report, Wording};
use super::search::{Conclusion, Cost, Graph, Next, Seeking, Standing};
use super::{Bisection, TREE, git, weights};

/// With no good end, the first step back. Each further one is as many times longer.
const STRIDE: usize = 4;

#[derive(Clone)]
pub(crate) struct Commits {
    pub repository: PathBuf,
    pub good: Option<String>,
    pub bad: String,
    pub recipe: Recipe,
    pub first_parent: bool,
    /// Only commits that touch these paths are suspects.
    pub paths: Vec<String>,
}

/// The full hash of a revision.
pub(crate) fn resolve(repository: &Path, revision: &str) -> Result<String> {
    History::open(repository)?.resolve(revision)
}

struct CommitBuilds<'a> {
    history: &'a History,
    builder: &'a RefCell<Builder>,
    command: Command,
}

impl SearchSpace for CommitBuilds<'_> {
    const COST: Cost = Cost::Build;

    fn prepare(&mut self, commit: &str, log: &Path) -> Result<Prepared> {
        self.builder.borrow_mut().make(commit, &self.command, log)
    }

    fn command(&self, _commit: &str) -> Result<Command> {
        Ok(self.command.clone())
    }

    fn makes(&self, path: &Path) -> bool {
        self.builder.borrow().worktree.holds(path)
    }

    fn leftover(
        &mut self,
        commit: &str,
        dependencies: &Dependencies,
        inputs: &Manifest,
    ) -> Result<Option<PathBuf>> {
        self.builder.borrow_mut().leftover(commit, dependencies, inputs)
    }

    fn lacking(&mut self) -> Option<PathBuf> {
        self.builder.borrow_mut().lacking(|_| true)
    }

    fn settings(&self) -> String {
        self.builder.borrow().recipe.variables()
    }

    fn adapt(&self, criteria: &mut Criteria, _command: &Command) {
        let tree = self.builder.borrow().worktree.tree().display().to_string();
        criteria.reference =
            criteria.reference.take().map(|reference| reference.replacing(TREE, &tree));
        if let Goal::Script(script) = &mut criteria.goal {
            script.args.iter_mut().for_each(|word| *word = word.replace(TREE, &tree));
        }
    }

    fn title(&self, commit: &str) -> String {
        format!("{} {}", short(commit), self.history.subject(commit))
    }
}

/// What a search needs next.
pub(super) enum Need {
    /// A test of a commit that tells where the range is.
    End(String),
    /// A test of a commit in the range.
    Split(String, Standing),
    Nothing(Box<Report>),
}

/// The commits between two ends that have proved to differ.
struct Range {
    graph: Graph,
    seeking: Seeking,
    old: String,
    /// Whether the graph was cut down to the descendants of `old`.
    is_narrowed: bool,
}

pub(super) struct CommitSearch<'a> {
    commits: &'a Commits,
    bisector: Bisector<'a, CommitBuilds<'a>>,
    bad: String,
    /// The good end, and its merge base with the bad one.
    good: Option<(String, String)>,
    range: Option<Range>,
}

impl<'a> CommitSearch<'a> {
    pub(super) fn open(
        commits: &'a Commits,
        history: &'a History,
        builder: &'a RefCell<Builder>,
        context: Bisection<'a>,
    ) -> Result<Self> {
        let bad = history.resolve(&commits.bad)?;
        let with_base = |good: &String| {
            let good = history.resolve(good)?;
            ensure!(good != bad, "--good and --bad are the same commit");
            match history.merge_base(&good, &bad)? {
                Some(base) => Ok((good, base)),
                None => bail!("--good and --bad have no history in common{}", history.if_shallow()),
            }
        };
        let good = commits.good.as_ref().map(with_base).transpose()?;
        let (command, script) =
            (context.options.problem.command(), context.options.problem.goal().script());
        ensure!(
            *command != command.replacing(TREE, "")
                || script.is_some_and(|script| script.args.iter().any(|word| word.contains(TREE))),
            "the command does not mention {TREE}, so every commit would run the same compiler"
        );
        if command.input().is_none_or(|input| !input.contains(TREE)) {
            command.verify_input()?;
        }
        let command = command.replacing(TREE, &builder.borrow().worktree.tree().to_string_lossy());
        let builds = CommitBuilds { history, builder, command };
        let bisector = Bisector::open(builds, &(&bad, &commits.recipe), context)?;
        context.progress.status("testing both ends");
        Ok(CommitSearch { commits, bisector, bad, good, range: None })
    }

    pub(super) fn need(&mut self) -> Result<Need> {
        let mut range = match self.range.take() {
            Some(range) => range,
            None => match self.find_range()? {
                Ok(range) => range,
                Err(end) => return Ok(Need::End(end)),
            },
        };
        let Range { graph, seeking, old, is_narrowed } = &mut range;
        for node in &mut graph.nodes {
            if let Some(step) = self.bisector.step(&node.id) {
                node.ready = step.source == BuildOrigin::Cached;
            }
        }
        let need = loop {
            let conclusion = match self.bisector.verdicts(graph).next(graph, *seeking, Cost::Build)
            {
                Next::Test(at, standing) => {
                    break Need::Split(graph.nodes[at].id.clone(), standing);
                }
                Next::Done(conclusion) => conclusion,
            };
            // A branch that is older than the bug passes without holding the fix.
            if let Some(start) = graph.nodes.iter().position(|node| node.id == *old)
                && (*seeking, &conclusion) == (Seeking::Fix, &Conclusion::Elsewhere)
                && self.commits.paths.is_empty()
                && !*is_narrowed
            {
                (*graph, *is_narrowed) = (graph.descending_from(start), true);
                self.find_cached(graph);
            } else {
                break Need::Nothing(self.report(graph, &conclusion, *seeking)?.into());
            }
        };
        self.range = Some(range);
        Ok(need)
    }

    /// For each of some commits, the bits that a test of it would tell this search.
    pub(super) fn information(&self, commits: &[&str]) -> Vec<f64> {
        let Some(Range { graph, seeking, .. }) = &self.range else {
            return vec![0.0; commits.len()];
        };
        let bits = self.bisector.verdicts(graph).information(graph, *seeking);
        let place = |commit: &str| graph.nodes.iter().position(|node| node.id == commit);
        commits.iter().map(|commit| place(commit).map_or(0.0, |at| bits[at])).collect()
    }

    pub(super) fn show(&self, standing: Standing) {
        self.range.iter().for_each(|range| self.bisector.show(&range.graph, standing));
    }

    pub(super) fn test(&mut self, commit: &str) -> Result<()> {
        self.bisector.test(commit).map(drop)
    }

    pub(super) fn close(self, result: Result<Report>) -> Result<Report> {
        self.bisector.close(result)
    }

    /// The range, or else the commit that has to be tested before it is known.
    fn find_range(&mut self) -> Result<Result<Range, String>> {
        if let Some((good, _)) = &self.good
            && self.bisector.compare_with(good)
        {
            if self.bisector.mark(good).is_none() {
                return Ok(Err(good.clone()));
            }
            self.bisector.check_end("the good end", good, Mark::Passes)?;
        }
        let mut bad = self.bad.clone();
        if self.bisector.mark(&bad).is_none() {
            return Ok(Err(bad));
        }
        self.bisector.check_end("the bad end", &bad, Mark::Fails)?;
        let (good, base) = match self.good.clone() {
            Some(given) => given,
            None => self.step_back(&mut bad).map(|good| (good.clone(), good))?,
        };
        if self.bisector.mark(&good).is_none() {
            return Ok(Err(good));
        }
        let rejects = self.bisector.step(&good).is_some_and(|step| step.error.is_some());
        if !rejects {
            self.bisector.check_end("the good end", &good, Mark::Passes)?;
        }
        // Where the ends have diverged, their merge base tells on which side the change is.
        let (old, new, seeking) = match self.bisector.mark(&base) {
            None => return Ok(Err(base)),
            Some(Mark::Fails) => (base, good.clone(), Seeking::Fix),
            Some(Mark::Passes | Mark::Skipped) => (good.clone(), bad, Seeking::Cause),
        };
        if seeking == Seeking::Fix {
            self.bisector.accept_error_as_fix(&good);
        }
        if self.bisector.mark(&good).is_none() {
            return Ok(Err(good));
        }
        self.bisector.check_end("the good end", &good, Mark::Passes)?;
        let history = self.bisector.space.history;
        let mut graph = candidates(self.commits, history, &old, &new)?;
        self.bisector.context.progress.status("weighing the commits");
        weights::weigh(&mut graph, history, &self.clues())?;
        self.find_cached(&mut graph);
        Ok(Ok(Range { graph, seeking, old, is_narrowed: false }))
    }

    /// Steps back in growing strides to a commit that passes or is untested. `bad` becomes the oldest
    /// that fails on the way.
    fn step_back(&self, bad: &mut String) -> Result<String> {
        let (history, mut at, mut stride) = (self.bisector.space.history, bad.clone(), STRIDE);
        loop {
            let older = history.back(&at, stride)?;
            if older == at {
                let (oldest, hint) = (short(&at), history.if_shallow());
                bail!(Refusal(format!("no commit back to the oldest, {oldest}, passes{hint}")));
            }
            let is_sure = self.bisector.step(&older).is_some_and(|step| !step.weak_match);
            match self.bisector.mark(&older) {
                None | Some(Mark::Passes) => return Ok(older),
                Some(Mark::Fails) if is_sure => bad.clone_from(&older),
                Some(Mark::Fails | Mark::Skipped) => {}
            }
            (at, stride) = (older, stride * STRIDE);
        }
    }

    fn clues(&self) -> Clues {
        let (journal, command) = (&self.bisector.journal, &self.bisector.space.command);
        let failure = journal.failure.first();
        let mut clues =
            failure.map(|failure| Clues::of(failure, &journal.stack)).unwrap_or_default();
        clues.locate_functions(&self.bisector.space.builder.borrow().worktree.tree());
        let files =
            case::scan(command, &Default::default()).into_iter().chain(command.input_path());
        // The compiler's own headers name every built-in.
        for file in files.filter(|file| !self.bisector.space.makes(file)).flat_map(fs::read) {
            clues.add_built_ins(command, &file);
        }
        clues
    }

    fn find_cached(&self, graph: &mut Graph) {
        let builder = self.bisector.space.builder.borrow();
        graph.nodes.iter_mut().for_each(|node| node.ready = builder.is_cached(&node.id));
    }

    fn report(&self, graph: &Graph, conclusion: &Conclusion, seeking: Seeking) -> Result<Report> {
        let details = |commit: &str| {
            let show =
                "show --no-color --no-ext-diff --stat --summary --first-parent --format=medium";
            git::run(&self.commits.repository, &Vec::from_iter(show.split(' ').chain([commit])))
        };
        let wording = Wording { noun: "commit", name: &str::to_owned, details: &details };
        let mut report = Report::new(&self.bisector, graph, conclusion, seeking, &wording)?;
        report.files.push((REPLAY_LOG, replay_log(&self.bisector, graph, seeking, self.commits)));
        Ok(report)
    }
}

fn candidates(commits: &Commits, history: &History, old: &str, new: &str) -> Result<Graph> {
    let follow = if commits.first_parent { Parents::First } else { Parents::All };
    let mut graph = history.between(old, new, follow)?;
    if !commits.paths.is_empty() {
        let range = format!("{old}..{new}");
        let mut args = vec![
            "rev-list",
            if commits.first_parent { "--first-parent" } else { "--full-history" },
            &range,
            "--",
        ];
        args.extend(commits.paths.iter().map(String::as_str));
        let listed = git::run(&commits.repository, &args)?;
        let touching: HashSet<&str> = listed.lines().collect();
        ensure!(
            !touching.is_empty(),
            "no commit in the range touches {}",
            commits.paths.join(" or ")
        );
        graph.nodes.iter_mut().for_each(|node| node.candidate &= touching.contains(&*node.id));
    }
    Ok(graph)
}

/// The log for `git bisect replay`. git heeds only the last commit of the newer kind, so the oldest
/// of those comes last.
fn replay_log(
    bisector: &Bisector<'_, CommitBuilds<'_>>,
    graph: &Graph,
    seeking: Seeking,
    commits: &Commits,
) -> String {
    let (terms, fails, passes) = match seeking {
        Seeking::Cause => ("", "bad", "good"),
        Seeking::Fix => (" '--term-old=broken' '--term-new=fixed'", "broken", "fixed"),
    };
    let mut log = format!(
        "git bisect start{terms}{}",
        if commits.first_parent { " '--first-parent'" } else { "" }
    );
    for word in ["--".to_owned()].iter().chain(&commits.paths).filter(|_| !commits.paths.is_empty())
    {
        log += &format!(" '{}'", word.replace('\'', r"'\''"));
    }
    for commit in graph.nodes.iter().rev().map(|node| &node.id) {
        let term = match bisector.mark(commit) {
            Some(Mark::Fails) => fails,
            Some(Mark::Passes) => passes,
            Some(Mark::Skipped) => "skip",
            None => continue,
        };
        log += &format!(
            "\n# {term}: [{commit}] {}\ngit bisect {term} {commit}",
            bisector.space.history.subject(commit)
        );
    }
    log + "\n"
}
