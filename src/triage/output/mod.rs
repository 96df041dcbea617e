//! A night's reports. Names and messages come from users' files, and stay text in every format.

mod html;
mod junit;
mod plot;
mod text;

use anyhow::Result;

use super::{Night, Summary};
use crate::output::{JobKind, OutputDir};

/// How many members or notes a report lists before it only counts the rest.
const LISTED: usize = 200;

pub(super) fn write(summary: &Summary, night: &Night, out: &OutputDir) -> Result<()> {
    out.write_result(JobKind::Triage, summary)?;
    out.publish("summary.md", text::markdown(summary))?;
    out.publish("junit.xml", junit::report(summary, night)?)?;
    out.publish("index.html", html::page(summary)?)
}

/// Replaces the reports with ones that fail, so that no earlier night's can pass for tonight's.
pub(crate) fn write_unfinished(reason: &str, out: &OutputDir) -> Result<()> {
    const NOTICE: &str = "The night did not finish";
    out.withdraw_result(JobKind::Triage)?;
    out.publish(
        "summary.md",
        format!("## {NOTICE}\n\n{}\n", crate::markdown::block("text", reason)),
    )?;
    out.publish("junit.xml", junit::unfinished(&format!("{NOTICE}: {reason}"))?)?;
    let body = format!("<h1>{NOTICE}</h1><p><a href=\"summary.md\">summary.md</a> says why.</p>");
    out.publish("index.html", format!("<!doctype html><title>{NOTICE}</title>{body}\n"))
}
