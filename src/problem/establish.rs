//! Learns a command's failure, and finds the handiest form of its input that still shows it.

use std::sync::Arc;

use anyhow::{Result, bail};
use oracles::context;

use super::validator::Validator;
use super::{Attempt, Input, NotShown, Problem};
use crate::case::{Case, Layout, Source};
use crate::progress::Progress;

/// Whether the compiler is kept resident, where that can be done.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Residence {
    Never,
    #[default]
    IfPossible,
    /// The user also hears why the compiler cannot be kept resident.
    Explained,
}

/// Gives the cases that a job will test next, if this one shows the failure.
type Upcoming<'a> = &'a (dyn Fn(&Case) -> Vec<Case> + Sync);

impl Problem {
    /// The problem of this very failure, and a case that shows it in the first of `layouts` that does.
    pub(crate) fn establish(
        &self,
        source: &Arc<Source>,
        layouts: [Layout; 3],
        residence: Residence,
        upcoming: Upcoming<'_>,
        progress: &Progress,
    ) -> Result<(Problem, Case)> {
        let pinned = self.symptom().pin(self, source, progress)?;
        progress.status("running the original");
        let problem = pinned.of_original(source, progress)?;
        for layout in layouts {
            let Ok(case) = Case::new(source, layout) else { continue };
            let mut accepted = problem.accept(case, residence, upcoming, progress)?;
            if accepted.is_none()
                && layout == Layout::Expanded
                && source.format.has_preprocessor()
                && let Some(expanded) = problem.expanded_by_compiler(source)?
            {
                accepted = problem.accept(expanded, residence, upcoming, progress)?;
            }
            if let Some(case) = accepted {
                if layout == Layout::Tree {
                    progress.note(
                        "the failure needs the files as they are, with their includes, comments and #line \
                         directives, so they stay files",
                    );
                }
                return Ok((problem, case));
            }
            if !source.format.has_preprocessor() {
                break;
            }
        }
        bail!(
            "the failure does not show when the input is copied to another folder as `{}`; the command \
             may depend on the file's name, or on files that it does not name",
            Case::new(source, Layout::Tree)?.name()
        )
    }

    fn of_original(&self, source: &Arc<Source>, progress: &Progress) -> Result<Problem> {
        let (problem, example) = match self.calibrated(Input::Original) {
            Err(refusal) if refusal.is::<NotShown>() && source.is_respelt => {
                let clean = Case::new(source, Layout::Expanded)?;
                let calibrated = self.calibrated(Input::Case(&clean)).map_err(|_| refusal)?;
                progress.note(
                    "the compiler cannot read the files as they are saved (their encoding, or an \
                     #include); using the failure that they show as one UTF-8 file",
                );
                calibrated
            }
            calibrated => calibrated?,
        };
        let reads = example.run.reads.unwrap_or_default();
        let needs = reads.all().filter(|path| !source.may_hold(path)).cloned().collect();
        Ok(Problem { needs, validator: Validator::of(source, progress)?, ..problem })
    }

    /// The case without the stages after the failing one, if it shows the failure.
    fn accept(
        &self,
        mut case: Case,
        residence: Residence,
        upcoming: Upcoming<'_>,
        progress: &Progress,
    ) -> Result<Option<Case>> {
        let Ok(attempt) = Attempt::new(self, Input::Case(&case))? else { return Ok(None) };
        let confirm = || self.vet(attempt.confirm_copy()?, Input::Case(&case), &attempt);
        let prepare = || {
            let keep = || (residence != Residence::Never).then(|| self.keep_resident(&case));
            // A third job would be idle.
            let ahead = || (context().jobs() > 2).then(|| self.anticipate_all(&upcoming(&case)));
            let (refusal, anticipated) = context().join(keep, ahead);
            anticipated.transpose().and(refusal.transpose())
        };
        // A single job gains nothing by preparing for a copy that may yet be refused.
        let (tried, early) = context().join(confirm, || (context().jobs() > 1).then(prepare));
        let Some(tried) = Some(tried?).filter(|tried| tried.verdict.reproduces()) else {
            self.stop_resident();
            return Ok(None);
        };
        if let (Some(Some(reason)), Residence::Explained) =
            (early.unwrap_or_else(prepare)?, residence)
        {
            progress.note(&format!("the compiler is not kept resident: {reason}"));
        }
        if self.goal().script().is_none() {
            case.command.stages.truncate(tried.run.stage + 1);
        }
        Ok(Some(case))
    }

    /// Makes the plain runs of some cases side by side, for tests that are likely to come. A single
    /// job would gain nothing by that, and a hang or a noisy figure is judged by who asks.
    pub(crate) fn anticipate_all(&self, cases: &[Case]) -> Result<()> {
        let is_sampled = self.wanted.iter().any(|wanted| wanted.kind.is_sampled());
        if context().jobs() > 1 && !is_sampled {
            // A case that cannot be run gives its error again if it is really tested.
            context().map(cases, |case| self.anticipate(case).ok());
        }
        Ok(context().ensure_not_cancelled()?)
    }

    /// The shader as the compiler's own preprocessor prints it. Our preprocessor cannot know the
    /// macros that give the compiler's version, nor those of its own headers.
    pub(crate) fn expanded_by_compiler(&self, source: &Arc<Source>) -> Result<Option<Case>> {
        let kept = Case::new(source, Layout::MacrosKept)
            .ok()
            .filter(|it| it.other_units().next().is_none());
        let printer = kept
            .as_ref()
            .and_then(|it| it.command.preprocessing())
            .filter(|_| self.goal().script().is_none());
        let (Some(kept), Some(printer)) = (kept, printer) else { return Ok(None) };
        let run = self.run(&printer, Input::Case(&kept))?;
        Ok(kept.as_printed(run.outputs.first().map_or(&run.stdout, |(_, bytes)| bytes)))
    }
}
