//! Gives up on a pipeline that cannot be cut short. A back end often relies on the optimiser, so
//! that with fewer passes the compiler fails in some other way, and each limit is a skip.

use crate::problem::retry::Mark;
use anyhow::Result;

use crate::bisect::bisector::{Bisector, SearchSpace};
use crate::bisect::report::Report;

/// Where the pipeline is cut to look for a limit that passes, in eighths of its length.
const SAMPLES: [usize; 7] = [4, 6, 2, 7, 5, 3, 1];
/// More suspects than this are given as a range.
const MOST_LISTED: usize = 20;

/// The suspects, if skips leave a search nothing to learn. `count` passes fail.
pub(super) fn survey<S: SearchSpace>(
    bisector: &mut Bisector<'_, S>,
    count: usize,
) -> Result<Option<Vec<usize>>> {
    let mut test = |limit: usize| bisector.test(&limit.to_string());
    let has_good_end = test(0)? == Mark::Passes;
    if count < 2 * SAMPLES.len() || has_good_end && test(count / 2)? != Mark::Skipped {
        return Ok(None);
    }
    let mut failing = count;
    // A crash ends the list of passes, so the one before the last tells most.
    for limit in [count - 1].into_iter().chain(SAMPLES.map(|eighths| count * eighths / 8)) {
        match (limit < failing).then(|| test(limit)).transpose()? {
            Some(Mark::Passes) => return Ok(None),
            Some(Mark::Fails) => failing = limit,
            Some(Mark::Skipped) | None => {}
        }
    }
    // Failures all the way down leave room for a passing limit below them.
    let is_hidden = failing > count / 8;
    Ok(is_hidden.then(|| (usize::from(has_good_end)..=failing).collect()))
}

/// Says why the limits were skipped, in place of a long list of suspects.
pub(super) fn explain<S: SearchSpace>(
    report: &mut Report,
    bisector: &Bisector<'_, S>,
    suspects: &[usize],
) {
    let steps = &bisector.journal.steps;
    let reasons: Vec<&String> = steps.iter().filter_map(|step| step.reason.as_ref()).collect();
    let times = |reason: &&&String| reasons.iter().filter(|other| other == reason).count();
    let Some(reason) = reasons.iter().max_by_key(times) else { return };
    if let [first, .., last] = suspects
        && suspects.len() > MOST_LISTED
        && let Some(steps) = report.text.find("\nSteps:")
    {
        let [first, last] = [first, last].map(|limit| match limit {
            0 => "the required passes".to_owned(),
            _ => bisector.space.title(&limit.to_string()),
        });
        let range = format!(
            "Skips hide the first bad pass. It is one of {}:\n  from {first}\n  to {last}\n",
            suspects.len()
        );
        report.text.replace_range(..steps, &range);
    }
    let why = format!(
        "Gave up, since the compiler does not work with its pipeline cut short: {reason}\n\
         `reduce --to-ir` finds the failing pass without cutting it.\n"
    );
    report.text.insert_str(0, &why);
}
