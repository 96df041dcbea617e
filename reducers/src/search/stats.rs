//! What each pass cost and gained, for `--stats`.

use std::time::Duration;

use super::window::Trial;
use crate::language::Pass;

#[derive(Clone, Debug, Default)]
pub struct Stats {
    /// Tries whose answers were used. Cancelled ones vary with timing, and are not among them.
    pub tries: usize,
    /// Time spent parsing and planning, rather than in the compiler.
    pub own_time: Duration,
    /// A try of several edits counts for the pass of the one expected to gain most.
    pub passes: Vec<PassStats>,
}

#[derive(Clone, Debug, Default)]
pub struct PassStats {
    pub name: &'static str,
    pub tries: usize,
    pub successes: usize,
    pub rejections: usize,
    pub tokens_saved: usize,
    pub time: Duration,
}

impl Stats {
    pub(super) fn new(passes: &[Pass]) -> Self {
        let passes = passes.iter().map(|pass| PassStats { name: pass.name, ..Default::default() });
        Stats { passes: passes.collect(), ..Default::default() }
    }

    pub(super) fn count(&mut self, trial: &Trial) {
        let tries = 1 + usize::from(trial.repaired);
        self.tries += tries;
        let pass = &mut self.passes[trial.plan.lead_pass()];
        pass.tries += tries;
        pass.successes += usize::from(trial.kept.is_some());
        pass.rejections += usize::from(trial.rejected);
        pass.time += trial.time;
    }
}
