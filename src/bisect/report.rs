//! What a bisection found, as JSON and as text.

use std::fs;
use std::path::Path;

use anyhow::{Context as _, Result};
use oracles::signature::Signature;
use serde::{Deserialize, Serialize};

use super::bisector::{Bisector, SearchSpace};
use super::journal::{BuildOrigin, Step};
use super::search::{Conclusion, Graph, Seeking};
use crate::output::{JobKind, read_text};
use crate::problem::retry::Mark;
use crate::{diff, stored};

pub(super) const REPLAY_LOG: &str = "bisect.log";
pub(super) const OUTPUT_DIFF: &str = "output.diff";

/// What `result.json` holds.
#[derive(Serialize)]
pub(crate) struct Report {
    pub culprit: Option<String>,
    /// The culprit alone, or every possible one if skips hide it or only a weak match points to it.
    pub suspects: Vec<String>,
    /// Whether the culprit and all its parents were tested, and no weak match is among them.
    confirmed: bool,
    seeking: Seeking,
    /// The ordinary error that was taken for the fix. It may only hide the failure.
    fixing_error: Option<String>,
    /// One sentence for a bug report. It has no commit's subject, which could be private.
    pub summary: String,
    signature: Option<Signature>,
    /// The share of a failing build's runs that fail, if that is not all of them.
    flaky_rate: Option<f64>,
    builds: usize,
    steps: Vec<Step>,
    /// The report for the terminal.
    #[serde(skip)]
    pub text: String,
    /// The names and contents of files that go beside `result.json`.
    #[serde(skip)]
    pub(super) files: Vec<(&'static str, String)>,
}

/// How a search speaks of what it finds.
pub(super) struct Wording<'a> {
    /// The word for what is searched, such as `commit`.
    pub noun: &'a str,
    /// The culprit's name in the result, from its id.
    pub name: &'a dyn Fn(&str) -> String,
    /// What follows the first line, from the culprit's id.
    pub details: &'a dyn Fn(&str) -> Result<String>,
}

impl Report {
    pub(super) fn new<S: SearchSpace>(
        bisector: &Bisector<'_, S>,
        graph: &Graph,
        conclusion: &Conclusion,
        seeking: Seeking,
        wording: &Wording<'_>,
    ) -> Result<Report> {
        let (id, noun) = (|at: usize| graph.nodes[at].id.as_str(), wording.noun);
        let first =
            format!("the first {} {noun}", if seeking == Seeking::Cause { "bad" } else { "fixed" });
        let name = |at: &usize| (wording.name)(id(*at));
        let (mut culprit, mut files) = (None, Vec::new());
        let (suspects, summary, mut text) = match conclusion {
            Conclusion::Culprit { node, .. } | Conclusion::Likely { node, .. } => {
                let is_likely = matches!(conclusion, Conclusion::Likely { .. });
                let summary = format!(
                    "{} is {first}{}",
                    name(node),
                    if is_likely { ", going by a weak match" } else { "" }
                );
                let mut text = format!("{summary}\n{}", (wording.details)(id(*node))?);
                let mut suspects = vec![name(node)];
                match conclusion {
                    Conclusion::Likely { suspects: all, .. } => {
                        suspects = all.iter().map(name).collect();
                        text += &format!(
                            "\nThis is not confirmed: the match is weak, so another crash could have \
                             been taken for this one. The change is in one of {}, from {} to {}.\n",
                            all.len(),
                            suspects[0],
                            suspects[all.len() - 1]
                        );
                    }
                    Conclusion::Culprit { confirmed: false, .. } => {
                        text += "\nWhat comes just before it could not be tested, so this is not confirmed.\n";
                    }
                    _ => {}
                }
                if let Some(error) = bisector.step(id(*node)).and_then(|step| step.error.as_ref())
                    && bisector.mark(id(*node)) == Some(Mark::Passes)
                {
                    text += &format!("\nIt rejects the input: {error}\n");
                }
                let parent = graph.nodes[*node].parents.first().map(|&at| id(at));
                if let Some(diff) = output_diff(bisector, parent, id(*node)) {
                    let path = bisector.context.out.path(OUTPUT_DIFF);
                    text += &format!(
                        "\nHow it changes the compiler's output is in {}\n",
                        path.display()
                    );
                    files.push((OUTPUT_DIFF, diff));
                }
                culprit = Some(name(node));
                (suspects, summary, text)
            }
            Conclusion::Suspects(all) => {
                let names: Vec<String> = all.iter().map(name).collect();
                let summary = format!(
                    "{first} is one of {}, from {} to {}",
                    names.len(),
                    names[0],
                    names[names.len() - 1]
                );
                let listed: String =
                    all.iter().map(|&at| bisector.space.title(id(at)) + "\n").collect();
                (names, summary, format!("Skips hide {first}. It could be any of:\n{listed}"))
            }
            Conclusion::Elsewhere => {
                let summary = format!("{first} is not among those that were searched");
                (
                    Vec::new(),
                    summary.clone(),
                    summary + "; try again without --path or --first-parent\n",
                )
            }
        };
        let (steps, flaky_rate) = (bisector.steps(), bisector.repeats.flaky_rate());
        if let Some(rate) = flaky_rate {
            text += &format!(
                "\nThe failure shows on {:.0}% of runs, so a pass took up to {} runs, for {}% confidence.\n",
                rate * 100.0,
                bisector.repeats.patience().passes,
                bisector.context.options.confidence * 100.0
            );
        }
        text += &steps
            .iter()
            .fold("\nSteps:\n".to_owned(), |text, step| format!("{text}  {}\n", step.line()));
        Ok(Report {
            culprit,
            files,
            confirmed: matches!(conclusion, Conclusion::Culprit { confirmed: true, .. }),
            fixing_error: bisector.fixing_error.clone(),
            signature: bisector.journal.failure.first().cloned(),
            builds: steps.iter().filter(|step| step.source == BuildOrigin::Built).count(),
            suspects,
            seeking,
            summary,
            flaky_rate,
            steps,
            text,
        })
    }
}

/// How the compiler's output changed, if both sides produced some.
fn output_diff<S: SearchSpace>(
    bisector: &Bisector<'_, S>,
    before: Option<&str>,
    after: &str,
) -> Option<String> {
    let product = |id: &str| {
        let path = bisector.context.out.path(bisector.step(id)?.output());
        fs::read_to_string(path).ok().filter(|it| !it.is_empty())
    };
    Some(diff::unified("before", &product(before?)?, "after", &product(after)?))
}

/// The summary in a bisection's `result.json`, also if another job has since moved that aside.
pub(crate) fn sentence(path: &Path) -> Result<String> {
    #[derive(Deserialize)]
    struct Stored {
        summary: String,
    }
    let moved = path.with_file_name(JobKind::Bisect.file());
    let has_moved =
        JobKind::of_result(path).is_some_and(|job| job != JobKind::Bisect) && moved.is_file();
    let json = read_text(if has_moved { &moved } else { path })?;
    let stored: Stored = stored::parse(json.as_bytes(), 1)
        .context("--bisection needs the result.json of `bisect`")?;
    Ok(stored.summary)
}
