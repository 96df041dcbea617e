//! What each pass cost and gained, for `--stats`.

use std::time::Duration;

use super::planner::Plan;
use super::schedule::Trial;
use crate::language::Pass;

#[derive(Clone, Debug, Default)]
pub struct Stats {
    /// Tries whose answers were used. Cancelled ones vary with timing, and are not among them.
    pub tries: usize,
    /// How many tries were waited for one after another. More threads make them fewer.
    pub rounds: usize,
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
    pub tokens_compiled: usize,
    /// The pass's edits that kept the failure in their first try, whichever pass led that try.
    pub edits_kept: usize,
    /// The pass's edits that lost the failure. A batch's edits share one loss, each by its risk.
    pub edits_lost: f64,
    pub time: Duration,
}

impl Stats {
    pub(super) fn new(passes: &[Pass]) -> Self {
        let passes = passes.iter().map(|pass| PassStats { name: pass.name, ..Default::default() });
        Stats { passes: passes.collect(), ..Default::default() }
    }

    pub(super) fn count(&mut self, plan: &Plan, trial: &Trial) {
        self.tries += 1;
        let pass = &mut self.passes[plan.lead_pass()];
        pass.tries += 1;
        pass.successes += usize::from(trial.outcome.kept.is_some());
        pass.rejections += usize::from(trial.is_rejected);
        pass.tokens_compiled += trial.tokens;
        pass.time += trial.time;
        let doubt: f64 = plan.members.iter().map(|member| 1.0 - member.chance).sum();
        for member in plan.members.iter().filter(|member| member.is_fresh) {
            match trial.outcome.kept {
                Some(_) => self.passes[member.pass].edits_kept += 1,
                None => self.passes[member.pass].edits_lost += (1.0 - member.chance) / doubt,
            }
        }
    }

    pub fn tokens_compiled(&self) -> usize {
        self.passes.iter().map(|pass| pass.tokens_compiled).sum()
    }
}
