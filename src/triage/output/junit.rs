//! JUnit XML with a test case for each command.

use std::collections::{HashMap, HashSet};

use super::escape;
use crate::triage::night::Verdict;
use crate::triage::summary::Group;
use crate::triage::{Night, Summary};

pub(super) fn report(summary: &Summary, night: &Night) -> String {
    let groups: HashMap<usize, &Group> = summary
        .groups
        .iter()
        .flat_map(|group| group.entries.iter().map(move |&at| (at, group)))
        .collect();
    let newly_rejected: HashSet<&str> =
        summary.newly_rejected.iter().map(|it| &*it.input).collect();
    let (mut cases, mut counts) = (String::new(), HashMap::new());
    for (at, entry) in night.entries.iter().enumerate() {
        let (group, error) = (groups.get(&at), entry.error.clone().unwrap_or_default());
        let (element, message) = match (group, entry.verdict) {
            (Some(group), _) => (
                if group.muted { "skipped" } else { "failure" },
                format!("{} bug {}: {}", group.status.name(), group.id, group.title),
            ),
            (_, Verdict::Rejected) if newly_rejected.contains(&*entry.input) => {
                ("failure", format!("newly rejected: {error}"))
            }
            (_, Verdict::Rejected) => ("skipped", format!("rejected: {error}")),
            (_, Verdict::NotRun) => ("error", error),
            (_, Verdict::Compiled | Verdict::Failed) => ("", error),
        };
        *counts.entry(element).or_insert(0) += 1;
        let inside = if element.is_empty() {
            String::new()
        } else {
            format!("<{element} message=\"{}\"/>", escape(&message))
        };
        cases += &format!(
            "  <testcase classname=\"{}\" name=\"{}\">{inside}</testcase>\n",
            escape(&entry.input),
            escape(&entry.key)
        );
    }
    let [failures, errors, skipped] =
        ["failure", "error", "skipped"].map(|it| counts.get(it).copied().unwrap_or(0));
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuite name=\"shaderbug\" tests=\"{}\" failures=\"{failures}\" \
         errors=\"{errors}\" skipped=\"{skipped}\">\n{cases}</testsuite>\n",
        night.entries.len()
    )
}
