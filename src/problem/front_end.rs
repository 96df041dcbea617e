//! Tells an error in a shader from one that a back end or a validator prints of a valid shader.

use anyhow::Result;
use oracles::command::{Purpose, Role};
use oracles::run::{Outcome, Run};
use oracles::signature::{Kind, compile_error};

use super::{Input, Problem};
use crate::case::Case;

impl Problem {
    /// Whether the failing compiler's front end finds a case invalid. `run` shows the case's failure.
    pub(crate) fn front_end_rejects(&self, case: &Case, run: &Run) -> Result<bool> {
        // A validator or a later stage gets only what the front end has accepted.
        let is_validated = run.outcome.signature().is_some_and(|it| it.kind == Kind::Invalid);
        let is_past_front_end = is_validated || run.stage > 0 || !case.format.is_source();
        if is_past_front_end || compile_error(&run.log).is_none() {
            return Ok(false);
        }
        let flags = &case.command.compiler().front_end_flags;
        if flags.is_empty() {
            return Ok(true);
        }
        let mut front_end = case.command.clone();
        front_end.stages.truncate(1);
        front_end.retain(|arg| arg.role != Role::Output && !arg.is_for(Purpose::OutputForm));
        front_end.stages[0].push(flags);
        Ok(self.run(&front_end, Input::Case(case))?.outcome != Outcome::Compiled)
    }
}
