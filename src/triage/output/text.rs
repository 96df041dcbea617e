//! The summary for a terminal, and in Markdown for a CI job.

use oracles::signature::Kind;

use super::LISTED;
use crate::markdown::{block, text};
use crate::triage::causes::Cause;
use crate::triage::entry::Tool;
use crate::triage::reproducer::Reproducer;
use crate::triage::summary::{Group, Note, Origin, Status, Summary, extent};
use crate::triage::upgrade::{Answer, Change, Upgrade};
use crate::triage::workarounds::GroupWorkaround;

/// How many lines of each list a terminal gets.
const SHOWN: usize = 10;

/// A further item for a list of counts, unless its count is 0.
fn if_any(notes: &[Note], what: &str) -> String {
    match notes.len() {
        0 => String::new(),
        count => format!(", {count} {what}"),
    }
}

impl Summary {
    /// The first line of a report.
    pub(super) fn title(&self) -> String {
        self.upgrade
            .as_ref()
            .map_or_else(|| format!("Shader bugs: {}", self.headline()), Upgrade::headline)
    }

    /// Whether the night's errors and bugs come from more than one compiler, or could have.
    fn has_several_compilers(&self) -> bool {
        self.tools.len() > 1 && self.upgrade.is_none()
    }

    /// The counts of groups, such as `1 new, 0 returned, 2 known, 0 fixed`.
    pub(super) fn headline(&self) -> String {
        let count = |status: Status| {
            format!(
                "{} {}",
                self.groups.iter().filter(|it| it.status == status).count(),
                status.name()
            )
        };
        [Status::New, Status::Returned, Status::Known, Status::Fixed].map(count).join(", ")
            + &if_any(&self.newly_rejected, "newly rejected")
    }

    pub(super) fn tally(&self) -> String {
        let it = &self.counts;
        let unread = if_any(&self.not_understood, "not understood")
            + &if_any(&self.unknown, "unknown")
            + &if_any(&self.undecided, "undecided");
        let agreeing: Vec<_> =
            self.coverage.iter().filter(|shader| shader.result == "agree").collect();
        let passed = match agreeing.get(agreeing.len().saturating_sub(1) / 2) {
            Some(median) => {
                let values: usize =
                    agreeing.iter().map(|shader| shader.basis.values_compared).sum();
                let percent = median.basis.percent();
                format!("agree (median coverage {percent}%, {values} values compared)")
            }
            None => "compiled".to_owned(),
        };
        let failed = if self.upgrade.is_some() { "failed or got worse" } else { "failed" };
        let twins = match self.twins {
            0 => String::new(),
            count => {
                format!("; {count} had the preprocessed text of another, and took its verdict")
            }
        };
        format!(
            "{} {failed}, {} rejected with an ordinary error, {} {passed}, {} not run{unread}{twins}",
            it.failed, it.rejected, it.compiled, it.not_run
        )
    }

    /// The lists of shaders that belong to no group, each under its heading.
    pub(super) fn sections(&self) -> impl Iterator<Item = (&'static str, &[Note])> {
        let all = [
            ("Compiled before, rejected now", &self.newly_rejected[..]),
            (
                "Rejected only by the old compiler",
                self.upgrade.as_ref().map_or(&[][..], |upgrade| &upgrade.newly_accepted),
            ),
            ("Could not be run", &self.not_run[..]),
            ("Not known to have compiled", &self.unknown[..]),
            ("Undecided", &self.undecided[..]),
            ("Logs not understood", &self.not_understood[..]),
            ("Caught in the build, but not reproduced", &self.not_reproduced[..]),
        ];
        all.into_iter().filter(|(_, notes)| !notes.is_empty())
    }

    fn unchecked_line(&self) -> Option<String> {
        let ids: Vec<&str> = self.unchecked.iter().map(|it| &*it.id).collect();
        let reason = "not all their shaders ran often enough with the same compiler and criteria";
        (!ids.is_empty()).then(|| format!("Still open, since {reason}: {}", ids.join(", ")))
    }

    /// Whether a bug is new or has returned, or a shader that compiled is now rejected.
    pub(crate) fn has_finding(&self) -> bool {
        self.groups.iter().any(Group::is_finding) || !self.newly_rejected.is_empty()
    }

    /// Whether the night may hide a bug.
    pub(crate) fn is_in_doubt(&self) -> bool {
        self.warnings.iter().any(|it| it.is_error)
    }

    pub(crate) fn for_terminal(&self) -> String {
        let mut lines = vec![self.tally(), format!("Bugs: {}", self.headline()), String::new()];
        if let Some(upgrade) = &self.upgrade {
            let changes = upgrade.changes.iter().filter(|change| change.commands > 0);
            let changes = changes.map(|change| format!("{:>7}  {}", change.commands, change.what));
            lines.splice(1..2, [upgrade.headline()].into_iter().chain(changes));
        }
        for group in &self.groups {
            let compilers = self.has_several_compilers().then(|| group.scope.compilers.join(", "));
            let command = group.scope.condition.as_ref().and(group.scope.command.clone());
            lines.push(format!("{:<9}{}  {}", group.status.name(), group.id, group.title));
            lines.extend(
                group
                    .scope
                    .condition
                    .iter()
                    .cloned()
                    .chain(command)
                    .chain([group.extent()])
                    .chain(
                        compilers
                            .filter(|names| !names.is_empty())
                            .map(|names| format!("with {names}")),
                    )
                    .chain(group.origin_text().filter(|_| group.origin != Some(Origin::FirstRun)))
                    .chain(group.remarks())
                    .chain(group.causes().flat_map(|(heading, cause)| {
                        let remarks =
                            cause.result.remarks().into_iter().map(|line| format!("  {line}"));
                        [heading].into_iter().chain(remarks)
                    }))
                    .chain(group.similar_text())
                    .map(|it| format!("{:19}{it}", "")),
            );
        }
        for (heading, notes) in self.sections() {
            lines.push(format!("\n{heading}: {}", notes.len()));
            lines.extend(notes.iter().take(SHOWN).map(|it| format!("  {}", it.line())));
        }
        lines.extend(self.unchecked_line());
        lines.join("\n").replace(|it: char| it.is_control() && it != '\n', " ")
    }
}

impl Upgrade {
    pub(super) fn headline(&self) -> String {
        let answer = match self.answer {
            Answer::No => "No: it breaks shaders that the old compiler builds",
            Answer::Unknown => "Not known: some commands could not be compared",
            Answer::WithRegressions => {
                "Yes, with regressions: nothing that built is broken, but something is worse"
            }
            Answer::Yes => "Yes: nothing has got worse",
        };
        let sample = if self.sampled { ", in a sample of the permutations" } else { "" };
        format!("Can we upgrade? {answer}{sample}")
    }
}

impl Change {
    pub(super) fn count(&self) -> String {
        if self.checked { self.commands.to_string() } else { "not checked".to_owned() }
    }
}

impl Tool {
    pub(super) fn version_text(&self) -> &str {
        self.version.as_deref().unwrap_or("version not known")
    }
}

impl Origin {
    pub(super) fn name(self) -> &'static str {
        match self {
            Origin::Regression => "regression",
            Origin::NewlyReached => "newly reached",
            Origin::ChangedFailure => "changed failure",
            Origin::FirstRun => "first run",
        }
    }
}

impl Group {
    /// What the group's shaders did before, if that is news.
    pub(super) fn origin_text(&self) -> Option<String> {
        let then = if self.is_of_upgrade { "with the old compiler" } else { "when last run" };
        let kind = self.signature.kind;
        let before = match self.origin {
            // Such a failure is a comparison with the old compiler already.
            _ if self.is_of_upgrade
                && (kind.is_measured() || matches!(kind, Kind::Warning | Kind::Rejected)) =>
            {
                return None;
            }
            None if self.regressed == 0 => return None,
            None | Some(Origin::Regression) => {
                format!("{} of {} compiled {then}", self.regressed, self.count)
            }
            Some(Origin::NewlyReached) => format!("was rejected {then}, so the bug may be old"),
            Some(Origin::ChangedFailure) => format!("failed in another way {then}"),
            Some(Origin::FirstRun) => "none of its shaders has run before".into(),
        };
        Some(format!("{}: {before}", self.origin.map_or("spreading", Origin::name)))
    }

    fn similar_text(&self) -> Option<String> {
        (!self.similar.is_empty())
            .then(|| format!("probably the same bug as {}", self.similar.join(", ")))
    }

    /// What is unusual about the group, a phrase each.
    pub(super) fn remarks(&self) -> impl Iterator<Item = String> {
        let otherwise = self.now_failing.first().map(|first| {
            format!(
                "{}{} of its shaders now fail in another way, such as: {}",
                if self.count == 0 { "not seen, but it may be hidden: " } else { "" },
                self.now_failing.len(),
                first.message
            )
        });
        let found = &self.follow_up;
        let several = Some(found.causes.causes.len())
            .filter(|count| *count > 1)
            .map(|count| format!("{count} causes reach this failure"));
        let unchecked = Some(found.causes.unchecked_members.len()).filter(|count| *count > 0);
        let unchecked = unchecked
            .map(|count| format!("{count} of its shaders were not checked for another cause"));
        let flags = [
            (self.muted, "muted"),
            (self.weak, "the evidence for this grouping is weak"),
            (self.is_finding() && self.count == 0, "seen only on a night that was interrupted"),
        ];
        let flags = flags.into_iter().filter(|it| it.0).map(|it| it.1.to_owned());
        let notes = self
            .figures
            .clone()
            .into_iter()
            .chain(flags)
            .chain(otherwise)
            .chain(found.bisection.clone());
        // Each of several causes has remarks of its own.
        let on_result = several.map_or_else(|| found.result.remarks(), |count| vec![count]);
        let workaround = self.workaround.as_ref().map(GroupWorkaround::remark);
        notes.chain(unchecked).chain(on_result).chain(workaround)
    }

    /// Each cause under its heading, if there are several.
    pub(super) fn causes(&self) -> impl Iterator<Item = (String, &Cause)> {
        let causes = &self.follow_up.causes.causes;
        let several = causes.iter().zip(1..).filter(|_| causes.len() > 1);
        several.map(|(cause, number)| {
            let ingredients = Vec::from_iter(cause.ingredients.iter().cloned()).join(", ");
            let ingredients = if ingredients.is_empty() { "plain code" } else { &ingredients };
            (format!("cause {number} ({ingredients}), {}", extent(&cause.members)), cause)
        })
    }
}

impl Reproducer {
    /// The verdict on the result, or why there is none.
    pub(super) fn remarks(&self) -> Vec<String> {
        let trouble = self.trouble.iter().filter(|_| self.verdict.is_none());
        let first_line = trouble.filter_map(|trouble| trouble.lines().next());
        first_line.map(|line| format!("no reproducer: {line}")).chain(self.verdict_text()).collect()
    }
}

pub(super) fn markdown(summary: &Summary) -> String {
    let mut page = format!(
        "# {}\n\n{}.\n\nThis holds private names. Post only a group's `share/`.\n",
        summary.title(),
        summary.tally()
    );
    for warning in &summary.warnings {
        page += &format!("\n> **Warning:** {}\n", text(&warning.message));
    }
    if let Some(upgrade) = &summary.upgrade {
        page += &format!("\n| Against {} | Commands | Bugs |\n|---|---|---|\n", text(&upgrade.old));
        for change in &upgrade.changes {
            page += &format!(
                "| {} | {} | {} |\n",
                change.what,
                change.count(),
                change.groups.join(", ")
            );
        }
    }
    if !summary.groups.is_empty() {
        page += "\n| Status | Id | Bug | Shaders | Compiler | Notes |\n|---|---|---|---|---|---|\n";
    }
    for group in summary.groups.iter().take(LISTED) {
        let notes =
            group.origin_text().into_iter().chain(group.remarks()).chain(group.similar_text());
        let notes: Vec<String> = notes.chain(group.url.clone()).collect();
        page += &format!(
            "| {} | `{}` | {} | {} | {} | {} |\n",
            group.status.name(),
            group.id,
            text(&group.title),
            text(
                &Vec::from_iter(group.scope.condition.iter().cloned().chain([group.extent()]))
                    .join("; ")
            ),
            text(&group.scope.compilers.join(", ")),
            text(&notes.join("; "))
        );
    }
    for group in summary.groups.iter().filter(|it| it.is_finding()).take(LISTED) {
        if let Some((condition, command)) =
            group.scope.condition.as_ref().zip(group.scope.command.as_ref())
        {
            page += &format!(
                "\n## `{}` fails with {}\n\n{}",
                group.id,
                text(condition),
                block("sh", command)
            );
        }
        let heading = format!("\n## Reproducer for `{}`", group.id);
        let code = |result: &Reproducer| result.reproducer.as_ref().map(|it| block("hlsl", it));
        if group.causes().next().is_none() {
            page.extend(code(&group.follow_up.result).map(|code| format!("{heading}\n\n{code}")));
        }
        for (name, Cause { result, .. }) in group.causes() {
            page +=
                &format!("{heading}, {}\n\n{}\n\n", text(&name), text(&result.remarks().join(" ")));
            page.extend(code(result));
        }
    }
    for (heading, notes) in summary.sections() {
        page += &format!("\n## {heading}: {}\n\n", notes.len());
        page.extend(notes.iter().take(LISTED).map(|it| format!("- {}\n", text(&it.line()))));
    }
    if !summary.rejections.is_empty() {
        page += "\n## Ordinary errors\n\n| Count | Message | Compiler | Permutations |\n|---|---|---|---|\n";
    }
    for it in summary.rejections.iter().take(LISTED) {
        let (compilers, condition) =
            (it.scope.compilers.join(", "), it.scope.condition.clone().unwrap_or_default());
        let cells = [&it.message, &compilers, &condition].map(|cell| text(cell)).join(" | ");
        page += &format!("| {} | {cells} |\n", it.members.len());
    }
    for tool in &summary.tools {
        page += &format!("\n{}: {}\n", text(&tool.name), text(tool.version_text()));
    }
    page + &summary.unchecked_line().map(|line| format!("\n{line}\n")).unwrap_or_default()
}
