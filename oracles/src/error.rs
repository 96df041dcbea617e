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
