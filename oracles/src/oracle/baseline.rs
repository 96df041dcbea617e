//! Questions the original: whether it fails, in which ways, how reliably and how fast.

use std::time::Duration;

use crate::error::{Error, Result};
use crate::goal::Goal;
use crate::run::{Outcome, Run};
use crate::signature::{Kind, Signature, Site, is_system_module};

/// Runs that all agree end the questioning.
const STEADY_RUNS: usize = 3;
/// Runs of an original that does not always fail alike.
const UNSTEADY_RUNS: usize = 12;
/// Runs without the failure before the command is said not to fail.
const PATIENCE: usize = 5;
/// A compiler that sometimes hangs must not cost the whole limit, so the limit starts here.
const FIRST_LIMIT: Duration = Duration::from_millis(1500);
/// A try may take so many times as long as the original, plus a margin.
const SLACK: u32 = 3;
const MARGIN: Duration = Duration::from_millis(150);
/// A try of a flaky failure is repeated until it is missed at most this often.
const MISS_RATE: f64 = 0.05;
const MAX_REPEATS: usize = 12;

pub(super) struct Baseline {
    /// The commonest first.
    pub signatures: Vec<Signature>,
    /// Where the original faults. Empty if it does not.
    pub sites: Vec<Site>,
    pub timeout: Duration,
    /// How often to run a candidate before believing that it does not fail.
    pub repeats: usize,
}

impl Baseline {
    pub(super) fn take(
        goal: &Goal,
        limit: Duration,
        run: &mut dyn FnMut(Duration) -> Result<Run>,
    ) -> Result<Baseline> {
        let mut timeout = FIRST_LIMIT.min(limit);
        let mut failures: Vec<(Signature, Run)> = Vec::new();
        let (mut misses, mut hangs) = (0, 0);
        loop {
            let ran = run(timeout)?;
            match goal.failure_in(&ran) {
                _ if ran.outcome.is_hang() && !failures.is_empty() => hangs += 1,
                _ if ran.outcome.is_hang() && timeout < limit => timeout = limit.min(timeout * 5),
                Ok(signature) if signature.kind == Kind::Timeout => {
                    return Ok(Baseline {
                        signatures: vec![signature],
                        sites: vec![],
                        timeout,
                        repeats: 1,
                    });
                }
                Ok(signature) => {
                    let slowest =
                        failures.iter().map(|(_, run)| run.spent).fold(ran.spent, Duration::max);
                    timeout = slowest * SLACK + MARGIN;
                    failures.push((signature, ran));
                }
                Err(reason) => {
                    misses += 1;
                    let is_slow = ran.spent > FIRST_LIMIT;
                    if failures.is_empty() && (misses == PATIENCE || is_slow) {
                        return Err(refusal(goal, reason, ran));
                    }
                }
            }
            let agree = failures.windows(2).all(|pair| pair[0].0.same_in_build(&pair[1].0));
            let is_steady = misses == 0 && agree && failures.len() >= STEADY_RUNS;
            if is_steady || failures.len() + misses + hangs >= UNSTEADY_RUNS {
                return Ok(Baseline::of(failures, misses, timeout));
            }
        }
    }

    fn of(failures: Vec<(Signature, Run)>, misses: usize, timeout: Duration) -> Baseline {
        let mut counted: Vec<(usize, Signature)> = Vec::new();
        for (signature, _) in &failures {
            match counted.iter_mut().find(|(_, known)| known.same_in_build(signature)) {
                Some((count, _)) => *count += 1,
                None => counted.push((1, signature.clone())),
            }
        }
        counted.sort_by_key(|(count, _)| std::cmp::Reverse(*count));
        let miss_rate = misses as f64 / (misses + failures.len()) as f64;
        let mut sites: Vec<Site> = failures.into_iter().filter_map(|(_, run)| run.fault).collect();
        sites.sort();
        sites.dedup();
        Baseline {
            signatures: counted.into_iter().map(|(_, signature)| signature).collect(),
            sites,
            timeout,
            repeats: (MISS_RATE.log(miss_rate).ceil() as usize).clamp(1, MAX_REPEATS),
        }
    }

    /// Whether a failure that the goal accepts is the original's.
    pub(super) fn recognises(&self, goal: &Goal, signature: &Signature, run: &Run) -> bool {
        if goal.is_stated() {
            // Another failure's log can quote the very words that name this one.
            let own = &self.signatures[0];
            let mut naming = goal.expect.iter().filter(|it| it.is_match(&own.message));
            return (own.kind == Kind::Expected
                || naming.all(|it| it.is_match(&signature.message)))
                && run.fault.as_ref().map_or(self.sites.is_empty(), |it| self.sites.contains(it));
        }
        self.signatures.iter().any(|known| known.same_in_build(signature))
    }

    /// The sites, if knowing where a try faults says all that its stack would.
    pub(super) fn telling_sites(&self, goal: &Goal) -> &[Site] {
        let tell = self.sites.iter().all(|site| !is_system_module(&site.module));
        if tell && !goal.is_stated() { &self.sites } else { &[] }
    }
}

fn refusal(goal: &Goal, reason: String, run: Run) -> Error {
    let output = run.excerpt();
    match run.outcome {
        _ if goal.is_stated() => Error::GoalNotMet { reason, output },
        Outcome::Rejected => Error::OrdinaryError { output },
        _ => Error::DoesNotFail { output },
    }
}
