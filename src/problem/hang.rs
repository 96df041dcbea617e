//! Tells that a case hangs without waiting for the whole time limit.
//!
//! A run that stays in the function where the original spins is stopped after a short dwell. A hang
//! that has no place gets a short time limit. Both are guesses, which a result must bear out.

use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use oracles::context;
use oracles::run::RunOptions;
use oracles::signature::Signature;

use super::Tried;
use super::retry::Timeouts;

/// The dwell of a try, until a result proves it too short.
const FIRST_DWELL: Duration = Duration::from_millis(250);
/// The dwell then grows by this factor, until it is no longer worth having.
const GROWTH: u32 = 8;
/// A run that a result depends on dwells so many times as long as a try.
const PLAIN_DWELLS: u32 = 4;
/// The time limit for a hang that has no place, in dwells.
const UNPLACED_DWELLS: u32 = 4;

pub(super) struct HangWatch {
    has_place: bool,
    state: Mutex<Trust>,
}

#[derive(Clone, Copy)]
struct Trust {
    /// `None` once tries must wait for the whole limit.
    dwell: Option<Duration>,
    /// Whether a case that seemed to hang has ended within the whole limit.
    was_wrong: bool,
    /// The longest time that any run has needed to give an answer.
    slowest: Duration,
}

impl HangWatch {
    pub(super) fn new(hang: &Signature) -> HangWatch {
        let state = Trust { dwell: Some(FIRST_DWELL), was_wrong: false, slowest: Duration::ZERO };
        HangWatch { has_place: hang.site.is_some(), state: Mutex::new(state) }
    }

    /// The options of a run that ends as soon as it can be taken for the hang.
    pub(super) fn shorten<'a>(&self, mut options: RunOptions<'a>, is_try: bool) -> RunOptions<'a> {
        let Trust { dwell, was_wrong, slowest } = *self.state();
        let Some(dwell) = dwell.filter(|_| is_try || !was_wrong) else { return options };
        let dwell = if is_try { dwell } else { dwell * PLAIN_DWELLS };
        let limit = Timeouts::limit_after(slowest).max(dwell * UNPLACED_DWELLS);
        options.sampling.dwell = Some(dwell);
        // Nothing is known of the time that it takes to reach the place, until one run has.
        let is_limited = !self.has_place || is_try && !slowest.is_zero();
        if is_limited { options.within(limit) } else { options }
    }

    pub(super) fn learn(&self, tried: &Tried, limit: Duration) {
        let mut state = self.state();
        if !tried.run.outcome.is_hang()
            || self.has_place
                && tried.verdict.reproduces()
                && tried.run.spent < limit.min(context().settings().timeout)
        {
            state.slowest = state.slowest.max(tried.run.spent);
        }
    }

    /// From now on, every run that a result depends on gets the whole limit.
    pub(super) fn note_mistake(&self) {
        self.state().was_wrong = true;
    }

    /// After a mistake, makes tries wait longer. Returns whether they now do.
    pub(super) fn lengthen(&self) -> bool {
        let mut state = self.state();
        let Some(dwell) = state.dwell.filter(|_| state.was_wrong) else { return false };
        let is_short = |longer: &Duration| *longer * UNPLACED_DWELLS < context().settings().timeout;
        state.dwell = Some(dwell * GROWTH).filter(is_short);
        true
    }

    fn state(&self) -> MutexGuard<'_, Trust> {
        self.state.lock().expect("no holder panics")
    }
}
