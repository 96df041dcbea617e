//! Whether failures from different builds, systems or debuggers are one bug, or may be.

use oracles::signature::{Likeness, Signature};

use super::entry::Failure;

/// Whether two failures that would be two bugs within a build are surely one.
pub(super) fn is_one_bug(one: &Failure, other: &Failure) -> bool {
    let is_same = |a, b| compare((&one.build, a), (&other.build, b)) == Likeness::Same;
    one.signatures().any(|a| other.signatures().any(|b| is_same(a, b)))
}

/// Whether two groups are worth a look side by side. Each signature comes with its build.
pub(super) fn may_be_one_bug(one: &(String, Signature), other: &(String, Signature)) -> bool {
    compare((&one.0, &one.1), (&other.0, &other.1)) > Likeness::Different
}

/// Within one build, every difference counts. A log does not say which build wrote it.
fn compare(one: (&str, &Signature), other: (&str, &Signature)) -> Likeness {
    match one.0.is_empty() || one.0 != other.0 {
        true => one.1.across_systems(other.1),
        false => Likeness::Different,
    }
}

/// How much a signature says, to choose a group's name. A debugger's paste often has no message.
pub(super) fn detail(signature: &Signature) -> usize {
    let parts =
        [!signature.message.is_empty(), signature.pass.is_some(), !signature.frames.is_empty()];
    parts.into_iter().filter(|is_there| *is_there).count()
}
