//! Why no answer was obtained. A compiler's failure is an outcome, never one of these.

use std::io;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("interrupted")]
    Cancelled,
    #[error("{0}")]
    BadCommand(String),
    #[error("cannot use {file}: {cause}")]
    BadRecord { file: String, cause: String },
    #[error("no such file: {0}")]
    NoSuchFile(String),
    #[error("no such compiler or program: {0}")]
    NoSuchProgram(String),
    #[error(
        "this shaderbug was built without the embedded compiler; give a compiler's command after \
         `--`, or build with the cargo feature `embedded`"
    )]
    NotEmbedded,
    #[error(
        "the command does not fail: it compiles the input on {runs} of {runs} runs. If it fails \
         only now and then, ask for more with --runs N. Its output:\n{output}"
    )]
    DoesNotFail { runs: u32, output: String },
    #[error(
        "the command ends with an ordinary compile error, not a compiler failure. If this error \
         is the bug, name it with --expect REGEX. Its output:\n{output}"
    )]
    OrdinaryError { output: String },
    #[error("{reason}. The output:\n{output}")]
    GoalNotMet { reason: String, output: String },
    #[error("the compiler cannot be kept resident, since {0}")]
    NotResident(&'static str),
    #[error("{0}")]
    NoDevice(String),
    #[error("cannot {action}: {cause}")]
    Io { action: String, cause: io::Error },
}

/// For `map_err`: `action` completes "cannot ...".
pub(crate) fn cannot(action: impl Into<String>) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::Io { action: action.into(), cause }
}
