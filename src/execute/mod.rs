//! What the jobs share for `--execute`, beyond running modules: the source's own ambiguities, and
//! buffers as files and pictures.

mod ambiguity;
pub(crate) mod buffers;
pub(crate) mod picture;

pub(crate) use self::ambiguity::{Ambiguous, excuse, settle};
use crate::case::Case;

/// What a reduced case is made of, in words of its language, such as `sign` or `+, bool`.
pub(crate) fn form(case: &Case) -> Option<String> {
    let features = case
        .format
        .is_source()
        .then(|| reducers::hlsl::features(case.text(), case.format.dialect()));
    features.map(|all| all.join(", ")).filter(|form| !form.is_empty())
}
