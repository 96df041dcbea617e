//! Bisects a list of compilers that exist already.

use crate::problem::Criteria;
use crate::problem::retry::Mark;
use anyhow::{Context as _, Result, bail};
use oracles::command::Command;

use super::Bisection;
use super::bisector::{Bisector, Refusal, SearchSpace};
use super::report::{Report, Wording};
use super::search::{Cost, Graph, Seeking};

struct Releases<'a>(&'a Command);

impl SearchSpace for Releases<'_> {
    const COST: Cost = Cost::Run;

    fn command(&self, compiler: &str) -> Result<Command> {
        self.0.with_release(compiler).with_context(|| format!("no such compiler: {compiler}"))
    }

    /// A reference that runs the command's own compiler goes with it from release to release.
    fn adapt(&self, criteria: &mut Criteria, command: &Command) {
        let first = criteria.reference.as_mut().map(|reference| &mut reference.stages[0]);
        if let Some(stage) = first.filter(|stage| stage.program == self.0.stages[0].program) {
            stage.program.clone_from(&command.stages[0].program);
        }
    }

    fn title(&self, compiler: &str) -> String {
        compiler.to_owned()
    }
}

pub(super) fn bisect(compilers: &[String], context: Bisection<'_>) -> Result<Report> {
    let releases = Releases(context.options.problem.command());
    compilers.iter().try_for_each(|compiler| anyhow::Ok(releases.command(compiler)?.verify()?))?;
    Bisector::open(releases, &compilers, context)?.run(|bisector| {
        let is_compared = bisector.compare_with(&compilers[0]);
        if is_compared {
            bisector.check_end("the oldest compiler", &compilers[0], Mark::Passes)?;
        }
        // The newest compiler that fails says what the failure is.
        let mut failing = compilers.len() - 1;
        while bisector.test(&compilers[failing])? != Mark::Fails {
            let Some(older) = failing.checked_sub(1) else {
                let logs = context.out.path("steps");
                let logs = logs.display();
                let beside = if is_compared { ", beside the oldest" } else { "" };
                bail!(Refusal(format!(
                    "none of the compilers fails{beside}; their logs are in {logs}"
                )));
            };
            failing = older;
        }
        let newer = &compilers[failing..];
        let mended = |bisector: &Bisector<'_, _>| {
            newer.iter().rposition(|compiler| bisector.mark(compiler) == Some(Mark::Passes))
        };
        let rejects =
            |compiler: &&String| bisector.step(compiler).is_some_and(|step| step.error.is_some());
        // An error is no clear fix for an input that the oldest compiler takes, so then the cause is sought.
        if let Some(rejecting) = newer.iter().rfind(rejects)
            && mended(bisector).is_none()
            && bisector.test(&compilers[0])? != Mark::Passes
        {
            bisector.accept_error_as_fix(rejecting);
        }
        let (range, seeking) = match mended(bisector) {
            Some(distance) => (&compilers[failing..=failing + distance], Seeking::Fix),
            None => (&compilers[..=failing], Seeking::Cause),
        };
        let mut graph = Graph::line(range.iter().cloned());
        match bisector.test(&range[0])? {
            Mark::Fails if seeking == Seeking::Cause => {
                bisector.check_end("the oldest compiler", &range[0], Mark::Passes)?
            }
            mark => graph.nodes[0].candidate = mark == Mark::Skipped,
        }
        let conclusion = bisector.search(&graph, seeking)?;
        let details = |compiler: &str| {
            let command = bisector.space.command(compiler)?;
            Ok(command.stages[0].version(&command.folder).map(|it| it + "\n").unwrap_or_default())
        };
        let mut report = Report::new(
            bisector,
            &graph,
            &conclusion,
            seeking,
            &Wording { noun: "compiler", name: &str::to_owned, details: &details },
        )?;
        // A path means nothing to the reader of a bug report.
        if let Some(culprit) = &report.culprit {
            let version = Some(details(culprit)?).filter(|it| !it.is_empty());
            report.summary =
                report.summary.replace(culprit, version.as_deref().map_or(culprit, str::trim));
        }
        Ok(report)
    })
}
