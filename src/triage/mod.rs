//! The `triage` job: from a night's commands, logs or caught compiles to a short list of bugs.
//!
//! `inputs` lists the work, `worker` does it, `cluster` groups tonight's failures, `history` says
//! which bug each group is, `follow_up` reduces and bisects the new ones, `causes` checks the
//! reproducers against the other members, and `output` reports.

mod causes;
mod cluster;
mod conditions;
mod entry;
mod folders;
mod follow_up;
mod history;
mod inputs;
mod journal;
mod logs;
mod night;
mod output;
mod permute;
mod reproducer;
mod scope;
mod shards;
mod similar;
mod summary;
mod titles;
mod twins;
mod upgrade;
mod warnings;
mod when;
mod workarounds;
mod worker;

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use oracles::command::{Command, split};

use self::conditions::Conditions;
use self::entry::Entry;
pub(crate) use self::follow_up::CulpritSearch;
use self::history::Suspects;
pub(crate) use self::history::{Decision, History};
pub(crate) use self::inputs::Inputs;
pub(crate) use self::night::{Night, Shard};
pub(crate) use self::output::write_unfinished;
pub(crate) use self::permute::{Axis, Permute};
pub(crate) use self::summary::Summary;
use self::upgrade::Upgrade;
use crate::manifest::digest_of_file;
use crate::output::{OutputDir, digest};
use crate::problem::{Criteria, Problem};
use crate::progress::Progress;
use crate::share::Privacy;

pub(crate) struct TriageOptions {
    /// What counts as a failure of any of the night's commands.
    pub problem: Problem,
    /// The reference's command line, with `{}` for each command's input.
    pub reference: Option<String>,
    /// The compiler before an upgrade, which takes the place of each command's own as the reference.
    pub against: Option<String>,
    pub permute: Permute,
    /// The time limit of each reduction. `None` skips them.
    pub time_limit: Option<Duration>,
    /// How long each group's members are checked for further causes.
    pub causes_limit: Duration,
    pub privacy: Privacy,
    pub bisection: Option<CulpritSearch>,
    pub finds_workarounds: bool,
    pub suspects: Suspects,
    /// Whether the night ends as a shard, and a merge does the rest.
    pub is_shard: bool,
}

impl TriageOptions {
    /// The problem of one command, with the reference for its input.
    fn problem_of(&self, command: &Command) -> oracles::Result<Problem> {
        let input = command.input().unwrap_or_default();
        let reference = self.reference.as_ref().map(|line| {
            let words = split(line, &command.folder)?;
            let words: Vec<String> = words.iter().map(|word| word.replace("{}", input)).collect();
            let mut reference = Command::parse(&words, &command.folder, Some(input.as_ref()))?;
            // A stored case is unpacked far from where the user has named the program.
            for stage in &mut reference.stages {
                if stage.program_path(&command.folder).is_err()
                    && let Ok(path) = stage.program_path(Path::new(".")).map(std::path::absolute)
                {
                    stage.program = path.unwrap_or_default().display().to_string();
                }
            }
            self.permute.pass_on(command, &mut reference);
            oracles::Result::Ok(reference)
        });
        let old = self.against.as_ref().map(|old| upgrade::old_command(old, command));
        let reference = old.or(reference).transpose()?;
        Ok(self
            .problem
            .for_command(command.clone())
            .with_criteria(|criteria| criteria.reference = reference))
    }

    /// What counts as a failure tonight, in a form that holds when the checkout moves.
    fn conditions(&self) -> Conditions {
        let Criteria { goal, symptom, .. } = self.problem.criteria();
        let script = goal.script().map(|it| (it.program.file_name(), &it.args));
        let script = script.map(|(name, args)| (name.map(|it| it.to_string_lossy()), args));
        let execution = symptom.is_comparison().then(|| digest(&symptom.fingerprint()));
        let patterns = goal.patterns().map(|(_, patterns)| patterns);
        let stated = serde_json::json!([
            patterns,
            script,
            self.reference.as_ref().or(self.against.as_ref()),
            execution
        ])
        .to_string();
        let is_default = !goal.is_stated() && !symptom.is_comparison();
        let criteria = if is_default { String::new() } else { digest(stated.as_bytes()) };
        let limits = oracles::context().settings();
        Conditions {
            criteria,
            is_script: script.is_some(),
            script: goal.script().and_then(|script| digest_of_file(&script.program)),
            timeout: Some(limits.timeout),
            memory: limits.memory,
            programs: Vec::new(),
        }
    }

    /// All that can change a command's verdict. A night is resumed only if this is unchanged.
    fn verdict_settings(&self) -> String {
        let Criteria { goal, runs, symptom, .. } = self.problem.criteria();
        let (script, limits) =
            (goal.script().map(|it| (&it.program, &it.args)), oracles::context().settings());
        // Whether a failure is reduced may decide its group.
        let symptom =
            symptom.is_comparison().then(|| (digest(&symptom.fingerprint()), self.time_limit));
        format!(
            "{:?}",
            (
                goal.patterns(),
                script,
                runs,
                self.reference.as_ref().or(self.against.as_ref()),
                limits.timeout,
                limits.memory,
                symptom,
                ["PATH", "LD_LIBRARY_PATH", "LD_PRELOAD"].map(std::env::var_os)
            )
        )
    }

    fn reduction(&self) -> crate::reduce::ReduceOptions {
        crate::reduce::ReduceOptions {
            time_limit: self.time_limit,
            ..crate::reduce::ReduceOptions::new(self.privacy.clone())
        }
    }
}

/// Records a whole night in the history, follows up its new bugs, and writes the reports.
pub(crate) fn conclude(
    mut night: Night,
    history: &mut History,
    options: &TriageOptions,
    out: &OutputDir,
    progress: &Progress,
) -> Result<Summary> {
    let not_reproduced = night.fall_back_on_logs(&history.reproduced_cases()?);
    let way_here = folders::way_here(history.path())?;
    night.entries.iter_mut().for_each(|entry| entry.id = entry.name_from(&way_here));
    match options.against {
        Some(_) => upgrade::record_old(&night, history)?,
        None => ensure!(
            night.entries.iter().all(|entry| entry.old.is_none()),
            "the shards ran with --against, so the merge needs it too"
        ),
    }
    night.entries = night.entries.into_iter().flat_map(Entry::with_further).collect();
    let revision = options.bisection.as_ref().map(|it| it.commits.bad.as_str());
    let mut summary = history.record(&night, revision)?;
    summary.not_reproduced = not_reproduced;
    summary.warnings = warnings::of(&night, &summary);
    let old_revision = options.bisection.as_ref().and_then(|search| search.commits.good.as_ref());
    summary.upgrade = options
        .against
        .as_ref()
        .map(|old| Upgrade::conclude(old, old_revision, &night, &mut summary));
    for group in summary.groups.iter_mut().filter(|group| group.count > 0) {
        group.follow_up.causes.sort_members(&group.entries, &night);
    }
    output::write(&summary, &night, out)?;
    follow_up::bisect(&mut summary, &night, options, out, progress, |summary, index| {
        history.keep_follow_up(&summary.groups[index])?;
        output::write(summary, &night, out)
    })?;
    // Every bug gets its first reproducer before any gets a second.
    for step in [follow_up::reduce, follow_up::find_causes, workarounds::find] {
        for index in 0..summary.groups.len() {
            if step(&mut summary.groups[index], &night, options, out, progress)? {
                history.keep_follow_up(&summary.groups[index])?;
                output::write(&summary, &night, out)?;
            }
        }
    }
    // Until now, a run after a kill would tell the same news again.
    history.finish(&night, &summary)?;
    Night::clear_away(out);
    Ok(summary)
}
