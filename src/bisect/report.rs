//! What a bisection found, as JSON and as text.

use std::fs;

use anyhow::{Context, Result};
use oracles::signature::Signature;
use serde::{Deserialize, Serialize};

use super::journal::{Source, Step};
use super::lab::{Bench, Lab};
use super::search::{Conclusion, Graph, Seeking};
use crate::diff;
use crate::output::parse_versioned;

/// What `result.json` holds.
#[derive(Serialize)]
pub(crate) struct Report {
    pub culprit: Option<String>,
    /// The culprit alone, or all that it could be.
    pub suspects: Vec<String>,
    /// Whether the culprit and all its parents were tested.
    confirmed: bool,
    seeking: Seeking,
    /// One sentence for a bug report. It has no commit's subject, which could be private.
    pub summary: String,
    signature: Option<Signature>,
    /// The share of a failing build's runs that fail, if that is not all of them.
    flaky_rate: Option<f64>,
    builds: usize,
    steps: Vec<Step>,
    /// For the terminal.
    #[serde(skip)]
    pub text: String,
}

/// How a search speaks of what it finds.
pub(super) struct Wording<'a> {
    /// Such as `commit`.
    pub noun: &'a str,
    /// The culprit's name in the result, from its id.
    pub name: &'a dyn Fn(&str) -> String,
    /// What follows the first line, from the culprit's id.
    pub details: &'a dyn Fn(&str) -> Result<String>,
}

impl Report {
    pub(super) fn new<B: Bench>(
        lab: &Lab<'_, B>,
        graph: &Graph,
        conclusion: &Conclusion,
        seeking: Seeking,
        wording: &Wording<'_>,
    ) -> Result<Report> {
        let (id, noun) = (|at: usize| graph.nodes[at].id.as_str(), wording.noun);
        let first =
            format!("the first {} {noun}", if seeking == Seeking::Cause { "bad" } else { "fixed" });
        let name = |at: &usize| (wording.name)(id(*at));
        let (suspects, summary, mut text) = match conclusion {
            Conclusion::Culprit { node, confirmed } => {
                let summary = format!("{} is {first}", name(node));
                let mut text = format!("{summary}\n{}", (wording.details)(id(*node))?);
                if !confirmed {
                    text += "\nWhat comes just before it could not be tested, so this is not confirmed.\n";
                }
                text += &output_diff(
                    lab,
                    graph.nodes[*node].parents.first().map(|&at| id(at)),
                    id(*node),
                )?;
                (vec![name(node)], summary, text)
            }
            Conclusion::Suspects(all) => {
                let names: Vec<String> = all.iter().map(name).collect();
                let summary = format!(
                    "{first} is one of {}, from {} to {}",
                    names.len(),
                    names[0],
                    names[names.len() - 1]
                );
                let listed: String = all.iter().map(|&at| lab.bench.title(id(at)) + "\n").collect();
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
        let (steps, flaky_rate) = (lab.journal.steps.clone(), lab.repeats.flaky_rate());
        if let Some(rate) = flaky_rate {
            text += &format!(
                "\nThe failure shows on {:.0}% of runs, so a pass took up to {} runs, for {}% confidence.\n",
                rate * 100.0,
                lab.repeats.passes_needed(),
                lab.job.options.confidence * 100.0
            );
        }
        if steps.iter().any(|step| step.weak_match) {
            text += "\nThe crash says little about itself, so another crash could have been taken for it.\n";
        }
        text += &steps
            .iter()
            .fold("\nSteps:\n".to_owned(), |text, step| format!("{text}  {}\n", step.line()));
        Ok(Report {
            culprit: suspects
                .first()
                .cloned()
                .filter(|_| matches!(conclusion, Conclusion::Culprit { .. })),
            confirmed: matches!(conclusion, Conclusion::Culprit { confirmed: true, .. }),
            signature: lab.journal.failure.first().cloned(),
            builds: steps.iter().filter(|step| step.source == Source::Built).count(),
            suspects,
            seeking,
            summary,
            flaky_rate,
            steps,
            text,
        })
    }
}

/// Writes `output.diff` if both sides produced something, and returns a line that says so.
fn output_diff<B: Bench>(lab: &Lab<'_, B>, before: Option<&str>, after: &str) -> Result<String> {
    let out = lab.job.out;
    let product = |id: &str| {
        fs::read_to_string(out.path(lab.step(id)?.output())).ok().filter(|it| !it.is_empty())
    };
    fs::remove_file(out.path("output.diff")).ok();
    let Some((old, new)) = before.and_then(product).zip(product(after)) else {
        return Ok(String::new());
    };
    out.write("output.diff", diff::unified("before", &old, "after", &new))?;
    Ok(format!(
        "\nHow it changes the compiler's output is in {}\n",
        out.path("output.diff").display()
    ))
}

/// The summary in a bisection's `result.json`.
pub(crate) fn sentence(json: &str) -> Result<String> {
    #[derive(Deserialize)]
    struct Stored {
        summary: String,
    }
    let stored: Stored = parse_versioned(json.as_bytes(), 1)
        .context("--bisection needs the result.json of `bisect`")?;
    Ok(stored.summary)
}
