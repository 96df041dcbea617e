//! The `triage` job: from a night's commands or logs to a short list of bugs.
//!
//! `inputs` lists the work, `worker` does it, `cluster` groups tonight's failures, `history` says
//! which bug each group is, `follow_up` reduces and bisects the new ones, and `output` reports.

mod cluster;
mod follow_up;
mod history;
mod inputs;
mod night;
mod output;
mod summary;
mod worker;

use std::time::Duration;

use anyhow::{Result, ensure};
use oracles::command::{Command, split};
use oracles::{Criteria, Settings};

pub(crate) use self::follow_up::Bisection;
pub(crate) use self::history::{Decision, History};
pub(crate) use self::inputs::Inputs;
pub(crate) use self::night::{Night, Shard};
pub(crate) use self::summary::Summary;
use crate::output::OutputDir;
use crate::progress::Progress;
use crate::share::Privacy;

pub(crate) struct Options {
    pub criteria: Criteria,
    /// A command line, with `{}` for each command's input.
    pub reference: Option<String>,
    pub settings: Settings,
    pub jobs: usize,
    /// For each reduction. `None` skips them.
    pub time_limit: Option<Duration>,
    pub privacy: Privacy,
    pub bisection: Option<Bisection>,
}

impl Options {
    /// The criteria, with the reference for this command's input.
    fn criteria_for(&self, command: &Command) -> oracles::Result<Criteria> {
        let input = command.input().unwrap_or_default();
        let reference = self.reference.as_ref().map(|line| {
            let words = split(line, &command.folder)?;
            let words: Vec<String> = words.iter().map(|word| word.replace("{}", input)).collect();
            Command::parse(&words, &command.folder, Some(input.as_ref()))
        });
        Ok(Criteria { reference: reference.transpose()?, ..self.criteria.clone() })
    }
}

/// Records a whole night in the history, follows up its new bugs, and writes the reports.
pub(crate) fn conclude(
    night: &Night,
    history: &mut History,
    options: &Options,
    out: &OutputDir,
    progress: &Progress,
) -> Result<Summary> {
    let first_trouble = night
        .entries
        .iter()
        .find_map(|entry| entry.error.as_deref())
        .unwrap_or("there is no input");
    ensure!(
        night.entries.iter().any(|entry| entry.has_run()),
        "nothing could be run: {first_trouble}"
    );
    let revision = options.bisection.as_ref().map(|it| it.commits.bad.as_str());
    // The reports are written before the night is committed, so no kill can hide a new bug.
    let mut summary =
        history.record(night, revision, |summary| output::write(summary, night, out))?;
    for index in 0..summary.groups.len() {
        if follow_up::run(&mut summary.groups[index], night, options, out, progress)? {
            history.keep_follow_up(&summary.groups[index])?;
            output::write(&summary, night, out)?;
        }
    }
    Ok(summary)
}
