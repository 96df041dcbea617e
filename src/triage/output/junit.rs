//! JUnit XML with a test case for each command, and an error for each doubt about the night.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::LISTED;
use crate::triage::entry::Disposition;
use crate::triage::summary::Group;
use crate::triage::{Night, Summary};

pub(super) fn report(summary: &Summary, night: &Night) -> Result<String> {
    let mut groups: HashMap<usize, (usize, &Group)> = HashMap::new();
    for group in &summary.groups {
        groups.extend(group.entries.iter().enumerate().map(|(rank, &at)| (at, (rank, group))));
    }
    let newly_rejected: HashSet<&str> =
        summary.newly_rejected.iter().map(|it| &*it.input).collect();
    let [failure, error] = [NonSuccessKind::Failure, NonSuccessKind::Error]
        .map(|kind| move || TestCaseStatus::non_success(kind));
    let mut suite = TestSuite::new("shaderbug");
    suite.add_properties(summary.tools.iter().map(|it| (&*it.name, it.version_text())));
    let mut add_to_night = |name: &str, mut status: TestCaseStatus, message: &str| {
        status.set_message(message);
        let mut case = TestCase::new(name, status);
        case.set_classname("the night");
        suite.add_test_case(case);
    };
    for (number, warning) in summary.warnings.iter().enumerate().filter(|it| it.1.is_error) {
        add_to_night(&format!("warning {}", number + 1), error(), &warning.message);
    }
    for group in summary.groups.iter().filter(|it| it.is_finding() && it.count == 0) {
        add_to_night(&group.id, failure(), &headline(group));
    }
    for (at, entry) in night.entries.iter().enumerate() {
        let (group, reason) = (groups.get(&at), entry.error.clone().unwrap_or_default());
        let (mut status, message) = match (group, entry.verdict) {
            (Some((_, group)), _) if group.muted => (TestCaseStatus::skipped(), headline(group)),
            (Some((_, group)), _) => (failure(), headline(group)),
            (_, Disposition::Rejected) if newly_rejected.contains(&*entry.input) => {
                (failure(), format!("newly rejected: {reason}"))
            }
            (_, Disposition::Rejected) => {
                (TestCaseStatus::skipped(), format!("rejected: {reason}"))
            }
            (_, Disposition::NotRun) => (error(), reason),
            (_, Disposition::Unknown) => (error(), format!("unknown: {reason}")),
            (_, Disposition::Undecided) => (error(), format!("undecided: {reason}")),
            (_, Disposition::NotUnderstood) => (error(), format!("not understood: {reason}")),
            (_, Disposition::Compiled | Disposition::Failed) => (TestCaseStatus::success(), reason),
        };
        status.set_message(message);
        // CI servers refuse a very large file, and one group's logs are all alike.
        let has_details = group.is_none_or(|(rank, _)| *rank < LISTED);
        if let Some((_, group)) = group.filter(|_| has_details) {
            status.set_description(
                [std::slice::from_ref(&group.title), &group.stack[..]].concat().join("\n  "),
            );
        }
        let mut case = TestCase::new(entry.name_from(""), status);
        case.set_classname(&*entry.input);
        if has_details && !entry.log.is_empty() {
            // The library drops tabs, which would join the words of LLVM's stack dump.
            case.set_system_err(entry.log.replace('\t', " "));
        }
        suite.add_test_case(case);
    }
    xml(suite)
}

fn xml(suite: TestSuite) -> Result<String> {
    let mut report = Report::new("shaderbug");
    report.add_test_suite(suite);
    // XML has no way to hold these two characters.
    Ok(report.to_string()?.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}"))
}

/// A report whose one test case is an error.
pub(super) fn unfinished(message: &str) -> Result<String> {
    let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
    status.set_message(message);
    let mut suite = TestSuite::new("shaderbug");
    suite.add_test_case(TestCase::new("the night", status));
    xml(suite)
}

fn headline(group: &Group) -> String {
    format!("{} bug {}: {}", group.status.name(), group.id, group.title)
}
