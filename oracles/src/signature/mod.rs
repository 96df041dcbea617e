//! What identifies a compiler failure, read from the compiler's output. Runs nothing.

mod cause;
mod compare;
mod frame;
mod log;
mod mask;
mod stack;
#[cfg(test)]
mod tests;

use std::fmt;

use serde::{Deserialize, Serialize};

pub(crate) use cause::windows_exception;
pub use compare::Likeness;
pub use log::{clean_stack, compile_error, headline, plain, read};
pub use mask::mask;
pub(crate) use stack::is_system_module;

/// A regular expression that is compiled on first use.
macro_rules! pattern {
    ($source:expr) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
            regex::Regex::new($source).expect("the pattern is well formed")
        });
        &*PATTERN
    }};
}
use pattern;

/// A title quotes at most this many characters of the message.
const TITLE_MESSAGE: usize = 110;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// A fatal signal or a Windows exception.
    Signal,
    Assertion,
    Unreachable,
    /// A back end gave up, as with `LLVM ERROR:`.
    Fatal,
    /// The compiler called it an internal error.
    Internal,
    /// A validator refused a module.
    Invalid,
    Timeout,
    /// The user's own pattern or script matched.
    Expected,
}

/// The instruction that faulted. It means something only within one build.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Site {
    /// Such as `SIGSEGV`. A log seldom says.
    pub signal: Option<String>,
    /// The base name of the program or library. Empty if a log does not say.
    pub module: String,
    /// From the module's start. Where a log has only a randomised address, this is the offset
    /// within the page, which is the part that stays equal between runs.
    pub offset: u64,
}

/// Stays equal while a shader is reduced and renamed. Compare with [`Signature::same_in_build`]
/// or [`Signature::across_builds`]: `==` also compares `function`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Signature {
    pub kind: Kind,
    /// Masked. Empty for a bare signal.
    pub message: String,
    /// The innermost pass that was running, without its parameters.
    pub pass: Option<String>,
    /// The compiler's functions, innermost first, without handlers, containers and drivers.
    pub frames: Vec<String>,
    pub site: Option<Site>,
    /// The line of the compiler's source that the message names, as `File.cpp:12`.
    pub location: Option<String>,
    /// The user's function that the crash names. Private, and no part of the identity.
    pub function: Option<String>,
}

impl Signature {
    /// A signature with nothing but a kind and a message, which is masked here.
    pub fn new(kind: Kind, message: &str) -> Self {
        Signature {
            kind,
            message: match kind {
                // An assertion quotes the compiler's source, where every number and string counts.
                Kind::Assertion => mask::tidy(message),
                _ => mask(message),
            },
            pass: None,
            frames: Vec::new(),
            site: None,
            location: None,
            function: None,
        }
    }

    /// One line, made only of masked parts.
    pub fn title(&self) -> String {
        let signal = self.site.as_ref().and_then(|site| site.signal.as_deref());
        let mut title = match (self.kind, signal) {
            (Kind::Signal, Some(signal)) => format!("Crash ({signal})"),
            (Kind::Signal, None) => "Crash".into(),
            (Kind::Assertion, _) => "Assertion".into(),
            (Kind::Unreachable, _) => "UNREACHABLE".into(),
            (Kind::Fatal, _) => "Fatal error".into(),
            (Kind::Internal, _) => "Internal compiler error".into(),
            (Kind::Invalid, _) => "Invalid output".into(),
            (Kind::Timeout, _) => "Hang".into(),
            (Kind::Expected, _) if self.message.is_empty() => "Failure".into(),
            (Kind::Expected, _) => String::new(),
        };
        let frame = self.frames.first();
        if let Some(place) = self.pass.as_ref().or(frame) {
            title += &format!(" in {place}");
        }
        if !self.message.is_empty() {
            title += if title.is_empty() { "" } else { ": " };
            title.extend(self.message.chars().take(TITLE_MESSAGE));
            if self.message.chars().count() > TITLE_MESSAGE {
                title += "...";
            }
        } else if let (Some(_), Some(frame)) = (&self.pass, frame) {
            title += &format!(", at {frame}");
        } else if let Some(location) = &self.location {
            title += &format!(" at {location}");
        } else if let (None, Some(site)) = (frame, &self.site) {
            title += &format!(" at {}+{:#x}", site.module, site.offset);
        }
        title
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
