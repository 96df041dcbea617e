//! A night's reports. Names and messages come from users' files, and stay text in every format.

mod html;
mod junit;
mod text;

use anyhow::Result;

use super::{Night, Summary};
use crate::output::{JobKind, OutputDir};

/// How many members or notes a report lists before it only counts the rest.
const LISTED: usize = 200;

pub(super) fn write(summary: &Summary, night: &Night, out: &OutputDir) -> Result<()> {
    out.write_result(JobKind::Triage, summary)?;
    out.write("summary.md", text::markdown(summary))?;
    out.write("junit.xml", junit::report(summary, night)?)?;
    out.write("index.html", html::page(summary)?)
}
