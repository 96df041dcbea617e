//! Bisects a repository's history.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::manifest::{Dependencies, Manifest};
use crate::problem::retry::Mark;
use crate::problem::{Criteria, Goal};
use anyhow::{Result, bail, ensure};
use oracles::command::Command;

use super::bisector::{Bisector, Prepared, Refusal, SearchSpace, short};
use super::builder::{Builder, Recipe};
use super::history::{History, Parents};
use super::report::{REPLAY_LOG, Report, Wording};
use super::search::{Conclusion, Cost, Graph, Seeking};
use super::worktree::Worktree;
use super::{Bisection, TREE, git};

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
    builder: Builder,
    command: Command,
}

impl SearchSpace for CommitBuilds<'_> {
    const COST: Cost = Cost::Build;

    fn prepare(&mut self, commit: &str, log: &Path) -> Result<Prepared> {
        self.builder.make(commit, &self.command, log)
    }

    fn command(&self, _commit: &str) -> Result<Command> {
        Ok(self.command.clone())
    }

    fn makes(&self, path: &Path) -> bool {
        self.builder.worktree.holds(path)
    }

    fn leftover(
        &mut self,
        commit: &str,
        dependencies: &Dependencies,
        inputs: &Manifest,
    ) -> Result<Option<PathBuf>> {
        self.builder.leftover(commit, dependencies, inputs)
    }

    fn lacking(&mut self) -> Option<PathBuf> {
        self.builder.lacking(|_| true)
    }

    fn settings(&self) -> String {
        self.builder.recipe.variables()
    }

    fn adapt(&self, criteria: &mut Criteria, _command: &Command) {
        let tree = self.builder.worktree.tree().display().to_string();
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

pub(super) fn bisect(commits: &Commits, context: Bisection<'_>) -> Result<Report> {
    let history = History::open(&commits.repository)?;
    let bad = history.resolve(&commits.bad)?;
    let good = commits.good.as_ref().map(|good| history.resolve(good)).transpose()?;
    ensure!(good.as_ref() != Some(&bad), "--good and --bad are the same commit");
    let base = good.as_ref().map(|good| history.merge_base(good, &bad)).transpose()?;
    ensure!(
        base != Some(None),
        "--good and --bad have no history in common{}",
        history.if_shallow()
    );
    let (command, script) =
        (context.options.problem.command(), context.options.problem.goal().script());
    ensure!(
        *command != command.replacing(TREE, "")
            || script.is_some_and(|script| script.args.iter().any(|word| word.contains(TREE))),
        "the command does not mention {TREE}, so every commit would run the same compiler"
    );
    if context.options.problem.command().input().is_none_or(|input| !input.contains(TREE)) {
        context.options.problem.command().verify_input()?;
    }
    let cache = commits.recipe.cache.as_deref();
    let worktree = Worktree::open(&commits.repository, history.common_folder()?, cache)?;
    let command = command.replacing(TREE, &worktree.tree().to_string_lossy());
    let builds = CommitBuilds {
        history: &history,
        builder: Builder::new(worktree, &commits.recipe)?,
        command,
    };

    Bisector::open(builds, &(&bad, &commits.recipe), context)?.run(|bisector| {
        context.progress.status("testing both ends");
        bisector.check_end("the bad end", &bad, Mark::Fails)?;
        let good = good.map_or_else(|| step_back(bisector, &bad), Ok)?;
        bisector.check_end("the good end", &good, Mark::Passes)?;
        // Where the ends have diverged, their merge base tells on which side the change is.
        let base = base.flatten().unwrap_or(good.clone());
        let (old, new, seeking) = match bisector.test(&base)? {
            Mark::Fails => (&base, &good, Seeking::Fix),
            Mark::Passes | Mark::Skipped => (&good, &bad, Seeking::Cause),
        };
        let mut graph = candidates(commits, &bisector.space, old, new)?;
        let mut conclusion = bisector.search(&graph, seeking)?;
        // A branch that is older than the bug passes without holding the fix.
        if let Some(start) = graph.nodes.iter().position(|node| node.id == *old)
            && (seeking, &conclusion) == (Seeking::Fix, &Conclusion::Elsewhere)
            && commits.paths.is_empty()
        {
            graph = graph.descending_from(start);
            conclusion = bisector.search(&graph, seeking)?;
        }
        let details = |commit: &str| {
            git::run(
                &commits.repository,
                &[
                    "show",
                    "--no-color",
                    "--no-ext-diff",
                    "--stat",
                    "--summary",
                    "--first-parent",
                    "--format=medium",
                    commit,
                ],
            )
        };
        let mut report = Report::new(
            bisector,
            &graph,
            &conclusion,
            seeking,
            &Wording { noun: "commit", name: &str::to_owned, details: &details },
        )?;
        report.files.push((REPLAY_LOG, replay_log(bisector, &graph, seeking, commits)));
        Ok(report)
    })
}

fn step_back(bisector: &mut Bisector<'_, CommitBuilds<'_>>, bad: &str) -> Result<String> {
    let (history, mut at, mut stride) = (bisector.space.history, bad.to_owned(), STRIDE);
    loop {
        let older = history.back(&at, stride)?;
        if older == at {
            let (oldest, hint) = (short(&at), history.if_shallow());
            bail!(Refusal(format!("no commit back to the oldest, {oldest}, passes{hint}")));
        }
        if bisector.test(&older)? == Mark::Passes {
            return Ok(older);
        }
        (at, stride) = (older, stride * STRIDE);
    }
}

fn candidates(commits: &Commits, builds: &CommitBuilds<'_>, old: &str, new: &str) -> Result<Graph> {
    let follow = if commits.first_parent { Parents::First } else { Parents::All };
    let mut graph = builds.history.between(old, new, follow)?;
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
    graph.nodes.iter_mut().for_each(|node| node.ready = builds.builder.is_cached(&node.id));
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
