//! Bisects and reduces a bug that has no reproducer yet, and looks for its further causes.

use anyhow::{Context, Result, anyhow};

use super::causes::{CauseSearch, Causes};
use super::reproducer::{Reproducer, trouble};
use super::summary::{Group, Summary};
use super::{Night, TriageOptions};
use crate::bisect::{self, Commits, Over};
use crate::output::OutputDir;
use crate::progress::Progress;

pub(crate) struct CulpritSearch {
    /// The commits to bisect. Their bad end is tonight's revision.
    pub commits: Commits,
    /// The compiler's path in a worktree. By default, its path in the repository.
    pub compiler: Option<String>,
}

/// The members of a group that can be followed up.
fn runnable(group: &Group, night: &Night) -> Vec<usize> {
    let can_run = |at: &&usize| night.entries[**at].failure.iter().any(|it| it.command.is_some());
    group.entries.iter().filter(can_run).filter(|_| !group.muted).copied().collect()
}

/// Bisects all of the night's new bugs in one series of builds. `keep` gets the summary and a
/// group's place as soon as that has its result. Trouble is noted in the group.
pub(super) fn bisect(
    summary: &mut Summary,
    night: &Night,
    options: &TriageOptions,
    out: &OutputDir,
    progress: &Progress,
    mut keep: impl FnMut(&Summary, usize) -> Result<()>,
) -> Result<()> {
    let Some(search) = &options.bisection else { return Ok(()) };
    let (mut searches, mut places, mut troubled) = (Vec::new(), Vec::new(), Vec::new());
    for (at, group) in summary.groups.iter().enumerate() {
        if group.is_finding()
            && group.follow_up.bisection.is_none()
            && !runnable(group, night).is_empty()
        {
            progress.note(&format!("bisecting {}: {}", group.id, group.title));
            match search.prepare(group, night, options, out) {
                Ok(search) => {
                    searches.push(search);
                    places.push(at);
                }
                Err(error) => troubled.push((at, error)),
            }
        }
    }
    let mut record = |summary: &mut Summary, at: usize, found: Result<bisect::Report>| {
        let follow_up = &mut summary.groups[at].follow_up;
        (follow_up.culprit, follow_up.bisection) = match found {
            Ok(report) => (report.culprit, Some(report.summary)),
            Err(error) => (None, Some(format!("not bisected: {}", trouble(error)?))),
        };
        keep(summary, at)
    };
    troubled.into_iter().try_for_each(|(at, error)| record(summary, at, Err(error)))?;
    let mut has_ended = false;
    let ran = bisect::run_together(&searches, |number, found| {
        has_ended = true;
        record(summary, places[number], found)
    });
    match ran {
        // The repository or the worktree could not be opened, which is each bug's trouble.
        Err(error) if !has_ended => {
            places.iter().try_for_each(|&at| record(summary, at, Err(anyhow!("{error:#}"))))
        }
        ran => ran,
    }
}

/// Reduces one group, and returns whether it did anything. Trouble is noted in the group.
pub(super) fn reduce(
    group: &mut Group,
    night: &Night,
    options: &TriageOptions,
    out: &OutputDir,
    progress: &Progress,
) -> Result<bool> {
    let members = runnable(group, night);
    if members.is_empty() {
        return Ok(false);
    }
    let result = &group.follow_up.result;
    let is_done = result.reproducer.is_some() && result.verdict.is_some();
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
        let problem = night.problem_of(member, options, out);
        let found = &mut group.follow_up;
        found.result = Reproducer::make(problem, &reduction, out, &format!("groups/{}", group.id))?;
        found.causes = Causes::start_from(&night.entries[member].id);
        found.tries += 1;
    }
    Ok(is_reduced)
}

/// Looks for further causes among a group's members, and returns whether any member was due.
pub(super) fn find_causes(
    group: &mut Group,
    night: &Night,
    options: &TriageOptions,
    out: &OutputDir,
    progress: &Progress,
) -> Result<bool> {
    // A failure that is grouped by what it reduces to has been told apart already.
    let is_checkable = |at: &usize| {
        let failure = night.entries[*at].failure.as_ref();
        failure.is_some_and(|failure| failure.command.is_some() && failure.searched.is_none())
    };
    let members: Vec<usize> = group.entries.iter().copied().filter(is_checkable).collect();
    let found = &group.follow_up;
    let is_due = found.causes.causes.is_empty() || !found.causes.unchecked_members.is_empty();
    let is_due = is_due && found.result.reproducer.is_some();
    if !is_due || members.is_empty() || group.muted || options.time_limit.is_none() {
        return Ok(false);
    }
    CauseSearch { night, options, out, progress }.run(group, &members, options.causes_limit)?;
    group.follow_up.causes.sort_members(&group.entries, night);
    Ok(true)
}

impl CulpritSearch {
    /// The bisection of one group, and its folder.
    fn prepare(
        &self,
        group: &Group,
        night: &Night,
        options: &TriageOptions,
        out: &OutputDir,
    ) -> Result<(bisect::BisectOptions, OutputDir)> {
        let good = group.last_good.clone();
        let (member, good) =
            good.context("none of its shaders has compiled on a night with --repo")?;
        let problem = night.problem_of(member, options, out)?;
        let mut command = problem.command().clone();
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

        let nightly = std::mem::replace(&mut command.stages[0].program, program.clone());
        let problem = problem.for_command(command).with_criteria(|criteria| {
            let stages = criteria.reference.iter_mut().flat_map(|reference| &mut reference.stages);
            stages
                .filter(|it| it.program == nightly)
                .for_each(|it| it.program.clone_from(&program));
        });
        let over = Over::Commits(Commits { good, ..self.commits.clone() });
        let options =
            bisect::BisectOptions { over, problem, confidence: bisect::DEFAULT_CONFIDENCE };
        let own = OutputDir::open(&out.path("groups").join(&group.id).join("bisect"))?;
        Ok((options, own))
    }
}
