//! The summary for a terminal, and in Markdown for a CI job.

use super::LISTED;
use crate::markdown::{block, text};
use crate::triage::summary::{Group, Note, Status, Summary};

impl Summary {
    /// Such as `1 new, 0 returned, 2 known, 0 fixed`.
    pub(super) fn headline(&self) -> String {
        let count = |status: Status| {
            format!(
                "{} {}",
                self.groups.iter().filter(|it| it.status == status).count(),
                status.name()
            )
        };
        [Status::New, Status::Returned, Status::Known, Status::Fixed].map(count).join(", ")
    }

    pub(super) fn tally(&self) -> String {
        let it = &self.counts;
        format!(
            "{} failed, {} rejected with an ordinary error, {} compiled, {} not run",
            it.failed, it.rejected, it.compiled, it.not_run
        )
    }

    /// The lists of shaders that belong to no group, each under its heading.
    pub(super) fn sections(&self) -> impl Iterator<Item = (&'static str, &[Note])> {
        let all = [
            ("Compiled before, rejected now", &self.newly_rejected[..]),
            ("Could not be run", &self.not_run[..]),
        ];
        all.into_iter().filter(|(_, notes)| !notes.is_empty())
    }

    pub(super) fn unchecked_line(&self) -> Option<String> {
        let ids = Some(self.unchecked.join(", ")).filter(|it| !it.is_empty())?;
        Some(format!("Still open, since not all their shaders ran: {ids}"))
    }

    pub(crate) fn for_terminal(&self) -> String {
        let mut lines = vec![self.tally(), format!("Bugs: {}", self.headline()), String::new()];
        for group in &self.groups {
            lines.push(format!("{:<9}{}  {}", group.status.name(), group.id, group.title));
            lines.extend(
                [group.extent()]
                    .into_iter()
                    .chain(group.remarks())
                    .map(|it| format!("{:19}{it}", "")),
            );
        }
        for (heading, notes) in self.sections() {
            lines.push(format!("\n{heading}: {}", notes.len()));
            lines.extend(notes.iter().take(10).map(|it| format!("  {}: {}", it.input, it.message)));
        }
        lines.extend(self.unchecked_line());
        lines.join("\n").replace(|it: char| it.is_control() && it != '\n', " ")
    }
}

impl Group {
    /// What is unusual about it, a phrase each.
    pub(super) fn remarks(&self) -> impl Iterator<Item = String> {
        let otherwise = self.now_failing.first().map(|first| {
            format!(
                "{} of its shaders now fail in another way, such as: {}",
                self.now_failing.len(),
                first.message
            )
        });
        let trouble = self
            .follow_up
            .trouble
            .as_ref()
            .map(|it| format!("no reproducer: {}", it.lines().next().unwrap_or("")));
        let flags = [(self.muted, "muted"), (self.weak, "the evidence for this grouping is weak")];
        let flags = flags.into_iter().filter(|it| it.0).map(|it| it.1.to_owned());
        self.follow_up
            .warning
            .clone()
            .into_iter()
            .chain(flags)
            .chain(otherwise)
            .chain(self.follow_up.bisection.clone())
            .chain(trouble)
    }
}

pub(super) fn markdown(summary: &Summary) -> String {
    let mut page = format!(
        "# Shader bugs: {}\n\n{}.\n\nThis holds private names. Post only a group's `share/`.\n",
        summary.headline(),
        summary.tally()
    );
    if !summary.groups.is_empty() {
        page += "\n| Status | Id | Bug | Shaders | Notes |\n|---|---|---|---|---|\n";
    }
    for group in summary.groups.iter().take(LISTED) {
        let notes: Vec<String> = group.remarks().chain(group.url.clone()).collect();
        page += &format!(
            "| {} | `{}` | {} | {} | {} |\n",
            group.status.name(),
            group.id,
            text(&group.title),
            text(&group.extent()),
            text(&notes.join("; "))
        );
    }
    for group in summary.groups.iter().filter(|it| it.is_finding()).take(LISTED) {
        page.extend(
            group.follow_up.reproducer.as_ref().map(|code| {
                format!("\n## Reproducer for `{}`\n\n{}", group.id, block("hlsl", code))
            }),
        );
    }
    for (heading, notes) in summary.sections() {
        page += &format!("\n## {heading}: {}\n\n", notes.len());
        page.extend(
            notes
                .iter()
                .take(LISTED)
                .map(|it| format!("- {}: {}\n", text(&it.input), text(&it.message))),
        );
    }
    page + &summary.unchecked_line().map(|line| format!("\n{line}\n")).unwrap_or_default()
}
