//! Bisects and reduces a bug that has no reproducer yet.

use anyhow::{Context, Result};

use super::summary::Group;
use super::{Night, TriageOptions};
use crate::bisect::{self, Commits, Over};
use crate::output::{OutputDir, read_text};
use crate::progress::Progress;
use crate::reduce;

pub(crate) struct CulpritSearch {
    /// The commits to bisect. Their bad end is tonight's revision.
    pub commits: Commits,
    /// The compiler's path in a worktree. By default, its path in the repository.
    pub compiler: Option<String>,
}

/// Follows up one group, and returns whether it did anything. Trouble is noted in the group.
pub(super) fn run(
    group: &mut Group,
    night: &Night,
    options: &TriageOptions,
    out: &OutputDir,
    progress: &Progress,
) -> Result<bool> {
    let can_run = |at: &&usize| night.entries[**at].failure.iter().any(|it| it.command.is_some());
    let members: Vec<usize> = group.entries.iter().filter(can_run).copied().collect();
    if members.is_empty() || group.muted {
        return Ok(false);
    }
    let folder = out.path("groups").join(&group.id);
    let explain = |error: anyhow::Error| match oracles::context().is_cancelled() {
        true => Err(error)
            .context("the same call resumes the night, and its new bugs are still new then"),
        false => Ok(format!("{error:#}")),
    };
    let is_unbisected = group.is_finding() && group.follow_up.bisection.is_none();
    let bisection = options.bisection.as_ref().filter(|_| is_unbisected);
    if let Some(bisection) = bisection {
        progress.note(&format!("bisecting {}: {}", group.id, group.title));
        let found = bisection.run(group, night, options, out);
        (group.follow_up.culprit, group.follow_up.bisection) = match found {
            Ok(report) => (report.culprit, Some(report.summary)),
            Err(error) => (None, Some(format!("not bisected: {}", explain(error)?))),
        };
    }
    let is_done = group.follow_up.reproducer.is_some() && group.follow_up.verdict.is_some();
    let is_reduced = options.time_limit.is_some() && !is_done;
    if is_reduced {
        progress.note(&format!("reducing {}: {}", group.id, group.title));
        let mut reduction = options.reduction();
        reduction.privacy.origin =
            group.follow_up.culprit.as_ref().and(group.follow_up.bisection.clone());
        // After a try that gave no reproducer, another member may do better.
        let member = members[group.follow_up.tries % members.len()];
        reduction.searched =
            night.entries[member].failure.as_ref().and_then(|it| it.searched.clone());
        let reduced = night.command_of(member, out).and_then(|command| {
            reduce::reduce(
                &options.problem_of(&command)?,
                &reduction,
                &OutputDir::open(&folder)?,
                &Progress::Silent,
            )
        });
        let found = &mut group.follow_up;
        found.tries += 1;
        found.verdict = reduced.as_ref().ok().map(|it| it.published.verdict.clone());
        found.warning = reduced.as_ref().ok().and_then(|it| it.published.warning.clone());
        (found.reproducer, found.report, found.trouble) = match reduced {
            Ok(it) if it.published.shared && found.warning.is_none() => (
                Some(it.published.test.text),
                Some(read_text(&folder.join("share/report.md"))?),
                None,
            ),
            Ok(it) => (None, None, Some(it.published.verdict.text.join("\n"))),
            Err(error) => (None, None, Some(explain(error)?)),
        };
    }
    Ok(bisection.is_some() || is_reduced)
}

impl CulpritSearch {
    fn run(
        &self,
        group: &Group,
        night: &Night,
        options: &TriageOptions,
        out: &OutputDir,
    ) -> Result<bisect::Report> {
        let good = group.last_good.clone();
        let (member, good) =
            good.context("none of its shaders has compiled on a night with --repo")?;
        let mut command = night.command_of(member, out)?;
        let in_repository = || {
            let program = command.stages[0].program_path(&command.folder).ok()?;
            // The program's own name may be a link, and clang reads that name.
            let folder = program.parent()?.canonicalize().ok()?;
            let below = folder.strip_prefix(self.commits.repository.canonicalize().ok()?).ok()?;
            Some(format!("{}/{}", bisect::TREE, below.join(program.file_name()?).display()))
        };
        let program = self.compiler.clone().or_else(in_repository);
        let program = program.context(
            "the compiler is not inside --repo; give its path in a worktree with --built-compiler",
        )?;
        let problem = options.problem_of(&command)?;
        let nightly = std::mem::replace(&mut command.stages[0].program, program.clone());
        let problem = problem.for_command(command).with_criteria(|criteria| {
            let stages = criteria.reference.iter_mut().flat_map(|reference| &mut reference.stages);
            stages
                .filter(|it| it.program == nightly)
                .for_each(|it| it.program.clone_from(&program));
        });
        let over = Over::Commits(Commits { good: Some(good), ..self.commits.clone() });
        let options =
            bisect::BisectOptions { over, problem, confidence: bisect::DEFAULT_CONFIDENCE };
        let own = OutputDir::open(&out.path("groups").join(&group.id).join("bisect"))?;
        bisect::run(&options, &own, &Progress::Silent)
    }
}
