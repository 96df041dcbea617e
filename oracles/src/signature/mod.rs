//! What identifies a compiler failure, read from the compiler's output and its stack. Runs nothing.

mod assertion;
mod cause;
mod compare;
mod frame;
mod log;
mod mask;
mod notice;
#[cfg(test)]
mod paste_tests;
mod prefix;
mod stack;
mod systems;
#[cfg(test)]
mod tests;
mod title;
mod traced;
mod vendors;
mod wrapping;

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::text::pattern;
pub(crate) use cause::{exception_in_status, is_sanitiser_warning};
pub use compare::Likeness;
pub(crate) use log::explained_failures;
pub use log::{clean_stack, compile_error, headline, plain, read};
pub use mask::mask;
pub(crate) use stack::is_system_module;
pub use title::Wording;
pub(crate) use traced::{Profile, Traced, TracedFrame};
pub use wrapping::unwrapped;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// A fatal signal or a Windows exception.
    Signal,
    Assertion,
    Unreachable,
    /// A back end gave up, as with `LLVM ERROR:`.
    Fatal,
    /// The compiler called the failure an internal error.
    Internal,
    /// A validator refused a module.
    Invalid,
    Timeout,
    /// The user's own pattern or script matched.
    Expected,
    /// The output computes something else than the reference's.
    Miscompile,
    /// The compile takes much more time than the reference's.
    Slower,
    /// The compile takes much more memory than the reference's.
    Hungrier,
    /// The output has many more instructions than the reference's.
    Larger,
    /// The same command gives different output from run to run.
    Unsteady,
    /// An ordinary error, in a shader that an earlier compiler accepts.
    Rejected,
    /// A warning that an earlier compiler does not give.
    Warning,
}

impl Kind {
    /// Whether the failure's place comes from samples of a running compiler, and so is a whole function.
    pub fn is_sampled(self) -> bool {
        matches!(self, Kind::Timeout | Kind::Slower | Kind::Hungrier)
    }

    /// Whether the compile succeeds, and the failure shows only beside further runs.
    pub fn is_measured(self) -> bool {
        matches!(self, Kind::Slower | Kind::Hungrier | Kind::Larger | Kind::Unsteady)
    }
}

/// The instruction that faulted or, if that is in the C library or a crash handler, the compiler's
/// call that led there. For a sampled failure, the start of a function. It means something only within one build.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Site {
    /// The signal's name, such as `SIGSEGV`. A log seldom says.
    pub signal: Option<String>,
    /// The base name of the program or library. Empty if a log does not say.
    pub module: String,
    /// The offset from the module's start. Where a log has only a randomised address, this is the
    /// offset within the page, which is the part that stays equal between runs.
    pub offset: u64,
    /// The offsets of the next calls outwards, where the site may be in a helper that many bugs
    /// share. For a stack overflow, the site is one call of the cycle, and these are the others.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub callers: Vec<u64>,
    /// Whether the site's function has no symbol, so that the frames are only its callers.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unnamed: bool,
}

/// A failure's identity, which stays equal while a shader is reduced and renamed. Compare with
/// [`Signature::same_in_build`] or [`Signature::across_builds`]: `==` also compares `function`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Signature {
    pub kind: Kind,
    /// The masked message. Empty for a bare signal.
    pub message: String,
    /// The innermost pass that was running, without its parameters.
    pub pass: Option<String>,
    /// The compiler's functions, innermost first, without handlers, containers and drivers.
    pub frames: Vec<String>,
    /// The failure's site, kept only where the message alone does not tell bugs apart.
    pub site: Option<Site>,
    /// The line of the compiler's source that the message names, as `File.cpp:12`. For a
    /// miscompile, the buffer and the byte of the first wrong value.
    pub location: Option<String>,
    /// For a miscompile, the number of the fill that generated the inputs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fill: Option<usize>,
    /// The user's function that the crash names. Private, and no part of the identity.
    pub function: Option<String>,
    /// The message as it was printed, for titles. Private, and no part of the identity.
    #[serde(skip)]
    pub wording: Wording,
}

impl Signature {
    /// A signature with nothing but a kind and a message, which is masked here.
    pub fn new(kind: Kind, message: &str) -> Self {
        let masked = match kind {
            // An assertion quotes the compiler's source, where every number and string counts.
            Kind::Assertion => mask::tidy(message),
            _ => mask(message),
        };
        Signature {
            kind,
            wording: Wording::new(&masked, message),
            message: masked,
            pass: None,
            frames: Vec::new(),
            site: None,
            location: None,
            fill: None,
            function: None,
        }
    }

    /// A signature that an earlier release stored, in today's form: masked by today's rules, and with
    /// a miscompile's fill apart from its location.
    #[must_use]
    pub fn migrated(mut self) -> Self {
        if let Some((place, fill)) =
            self.location.clone().as_ref().and_then(|it| it.split_once(", fill "))
        {
            (self.location, self.fill) = (Some(place.to_owned()), fill.parse().ok());
        }
        Signature { message: mask::unquoted_names(&self.message), ..self }
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.title())
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl fmt::Display for Site {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if let Some(signal) = &self.signal {
            write!(out, "{signal} at ")?;
        }
        write!(out, "{}+{:#x}", self.module, self.offset)
    }
}

/// The last part of a path in any system's spelling.
fn base_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}
