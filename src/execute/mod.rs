//! What the jobs share for `--execute`, beyond running modules: the source's own ambiguities, and
//! buffers as files and pictures.

mod ambiguity;
pub(crate) mod buffers;
pub(crate) mod picture;

use anyhow::Result;
use oracles::execute::{Execution, WrongResult};
use oracles::{Candidate, Criteria};

pub(crate) use self::ambiguity::{Ambiguous, excuse, settle};
use crate::case::Case;
use crate::interrupt;

/// The wrong result that a case gives on the inputs of `execution`, beside the criteria's reference.
pub(crate) fn wrong_result(
    case: &Case,
    execution: &Execution,
    criteria: &Criteria,
) -> Result<Option<WrongResult>> {
    let reference = criteria.reference.as_ref().map(|it| it.for_input_of(&case.command));
    let candidate = Candidate { command: &case.command, files: &case.files(case.text())? };
    Ok(execution.wrong_result(&candidate, reference.as_ref(), interrupt::flag())?)
}

/// What a reduced case is made of, in words of its language, such as `sign` or `+, bool`.
pub(crate) fn form(case: &Case) -> Option<String> {
    let features = case
        .format
        .is_source()
        .then(|| reducers::hlsl::features(case.text(), case.format.dialect()));
    features.map(|all| all.join(", ")).filter(|form| !form.is_empty())
}
