//! JUnit XML with a test case for each command.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use crate::triage::night::Disposition;
use crate::triage::summary::Group;
use crate::triage::{Night, Summary};

pub(super) fn report(summary: &Summary, night: &Night) -> Result<String> {
    let groups: HashMap<usize, &Group> = summary
        .groups
        .iter()
        .flat_map(|group| group.entries.iter().map(move |&at| (at, group)))
        .collect();
    let newly_rejected: HashSet<&str> =
        summary.newly_rejected.iter().map(|it| &*it.input).collect();
    let failure = || TestCaseStatus::non_success(NonSuccessKind::Failure);
    let mut suite = TestSuite::new("shaderbug");
    for (at, entry) in night.entries.iter().enumerate() {
        let (group, error) = (groups.get(&at), entry.error.clone().unwrap_or_default());
        let (mut status, message) = match (group, entry.verdict) {
            (Some(group), _) => (
                if group.muted { TestCaseStatus::skipped() } else { failure() },
                format!("{} bug {}: {}", group.status.name(), group.id, group.title),
            ),
            (_, Disposition::Rejected) if newly_rejected.contains(&*entry.input) => {
                (failure(), format!("newly rejected: {error}"))
            }
            (_, Disposition::Rejected) => (TestCaseStatus::skipped(), format!("rejected: {error}")),
            (_, Disposition::NotRun) => (TestCaseStatus::non_success(NonSuccessKind::Error), error),
            (_, Disposition::Compiled | Disposition::Failed) => (TestCaseStatus::success(), error),
        };
        status.set_message(message);
        let mut case = TestCase::new(&*entry.key, status);
        case.set_classname(&*entry.input);
        suite.add_test_case(case);
    }
    let mut report = Report::new("shaderbug");
    report.add_test_suite(suite);
    Ok(report.to_string()?)
}
