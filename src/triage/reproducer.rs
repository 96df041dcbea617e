//! Reduces one shader of a bug, and keeps what the reports show of the result.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::output::{OutputDir, read_text};
use crate::problem::Problem;
use crate::progress::Progress;
use crate::reduce::{self, ReduceOptions};
use crate::share::{Clearance, Posting, Published};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Reproducer {
    /// The code, which is anonymised, as is `report`.
    pub reproducer: Option<String>,
    pub report: Option<String>,
    /// A warning that much of the original code is left. The result is then not offered to post.
    pub warning: Option<String>,
    /// Whether `share/` may be posted. `None` until this release has reduced the bug.
    pub verdict: Option<Clearance>,
    /// Why there is no reproducer.
    pub trouble: Option<String>,
}

impl Reproducer {
    /// Reduces a problem into `folder` of the night's output. Any error but Ctrl-C becomes trouble.
    pub(super) fn make(
        problem: Result<Problem>,
        options: &ReduceOptions,
        out: &OutputDir,
        folder: &str,
    ) -> Result<Reproducer> {
        let figures = problem.and_then(|problem| {
            reduce::reduce(
                &problem,
                options,
                &OutputDir::open(&out.path(folder))?,
                &Progress::Silent,
            )
        });
        let published = match figures {
            Ok(figures) => figures.published,
            Err(error) => {
                return Ok(Reproducer { trouble: Some(trouble(error)?), ..Reproducer::default() });
            }
        };
        let Published { shared, warning, verdict, test, .. } = published;
        let (reproducer, report, trouble) = match shared && warning.is_none() {
            true => {
                (Some(test.text), Some(read_text(&out.path(folder).join("share/report.md"))?), None)
            }
            false => (None, None, Some(verdict.text.join("\n"))),
        };
        Ok(Reproducer { reproducer, report, warning, verdict: Some(verdict), trouble })
    }

    /// The report, if it may be copied and posted unread.
    pub(super) fn safe_report(&self) -> Option<&String> {
        let is_safe = self.verdict.as_ref().is_some_and(|it| it.status == Posting::Safe);
        self.report.as_ref().filter(|_| is_safe)
    }

    /// The verdict's lines.
    pub(super) fn verdict_text(&self) -> Vec<String> {
        match (&self.verdict, &self.report) {
            (Some(verdict), _) => verdict.text.clone(),
            (None, Some(_)) => {
                vec!["an earlier release wrote its report, which is NOT safe to post unread".into()]
            }
            (None, None) => Vec::new(),
        }
    }
}

/// An error as a note for the reports, unless the night has been interrupted.
pub(super) fn trouble(error: anyhow::Error) -> Result<String> {
    match oracles::context().is_cancelled() {
        true => Err(error)
            .context("the same call resumes the night, and its new bugs are still new then"),
        false => Ok(format!("{error:#}")),
    }
}
