//! Names a failure in one line, as a person would in a bug tracker.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

use super::{Kind, Signature, mask, pattern};

/// A title quotes at most this many characters of the message.
const TITLE_MESSAGE: usize = 110;

/// A message before it was masked. All are equal, so that it never tells two signatures apart.
#[derive(Clone, Debug, Default)]
pub struct Wording {
    /// What it was masked to. A signature whose message has changed since has no wording.
    masked: String,
    text: String,
}

impl Wording {
    pub(crate) fn new(masked: &str, text: &str) -> Wording {
        Wording { masked: masked.to_owned(), text: mask::tidy(text) }
    }
}

impl PartialEq for Wording {
    fn eq(&self, _: &Wording) -> bool {
        true
    }
}

impl Eq for Wording {}

impl PartialOrd for Wording {
    fn partial_cmp(&self, other: &Wording) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Wording {
    fn cmp(&self, _: &Wording) -> Ordering {
        Ordering::Equal
    }
}

impl Hash for Wording {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

impl Signature {
    /// One line in the compiler's own words, which may quote the shader.
    pub fn title(&self) -> String {
        let Wording { masked, text } = &self.wording;
        // A message that was only shortened, to an opcode say, reads better than the whole.
        let is_better = self.kind == Kind::Expected || self.elided_message() != self.message;
        match *masked == self.message && !text.is_empty() && is_better {
            true => self.title_with(text),
            false => self.general_title(),
        }
    }

    /// One line for all the failures with this signature. An ellipsis stands for what varies.
    pub fn general_title(&self) -> String {
        self.title_with(&self.elided_message())
    }

    fn elided_message(&self) -> String {
        let masks =
            pattern!(r"(?:'_'|\b(?:N|ID|TYPE|PATH)\b)(?:[ =:,.]*(?:'_'|\b(?:N|ID|TYPE|PATH)\b))*");
        match self.kind {
            Kind::Assertion => self.message.clone(),
            _ => masks.replace_all(&self.message, "...").into_owned(),
        }
    }

    fn title_with(&self, message: &str) -> String {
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
            (Kind::Expected, _) if message.is_empty() => "Failure".into(),
            (Kind::Expected, _) => String::new(),
        };
        let frame = self.frames.first();
        let place = self.pass.as_ref().or(frame);
        if let Some(place) = place {
            let is_caller =
                self.pass.is_none() && self.site.as_ref().is_some_and(|site| site.unnamed);
            title += &format!(" {} {place}", if is_caller { "under" } else { "in" });
        }
        // `assert(0)` says nothing but where it stands.
        let is_telling = !(message.is_empty()
            || self.kind == Kind::Assertion && matches!(message, "0" | "false"));
        match (&self.location, self.pass.as_ref().and(frame)) {
            (Some(location), _)
                if self.kind == Kind::Assertion && (!is_telling || place.is_none()) =>
            {
                title += &format!(" at {location}");
            }
            _ if is_telling => {}
            (_, Some(frame)) => title += &format!(", at {frame}"),
            (Some(location), None) => title += &format!(" at {location}"),
            (None, None) => {}
        }
        if is_telling {
            title += if title.is_empty() { "" } else { ": " };
            title += &shortened(message);
        }
        let is_placed = self.pass.is_some() && frame.is_some() || self.location.is_some();
        if let Some(site) = self.site.as_ref().filter(|site| site.unnamed || frame.is_none())
            && !is_placed
        {
            title += &format!(" at {}+{:#x}", site.module, site.offset);
        }
        title
    }
}

/// Cut between words, so that the audit never sees half of a name.
fn shortened(message: &str) -> String {
    let Some((limit, _)) = message.char_indices().nth(TITLE_MESSAGE) else {
        return message.to_owned();
    };
    format!("{}...", &message[..message[..limit].rfind(' ').unwrap_or(limit)])
}

#[cfg(test)]
mod tests {
    use crate::signature::read;

    fn titles(log: &str) -> [String; 2] {
        let failure = &read(log)[0];
        [failure.title(), failure.general_title()]
    }

    #[test]
    fn masks_are_for_comparing_only() {
        let log = |name: &str| format!("LLVM ERROR: no room for '{name}'=12 in this block");
        assert_eq!(
            titles(&log("lamp")),
            [
                "Fatal error: no room for 'lamp'=12 in this block",
                "Fatal error: no room for ... in this block"
            ]
        );
        assert_eq!(read(&log("lamp")), read(&log("wick")));
    }

    #[test]
    fn an_assertion_that_says_nothing_is_named_by_its_place() {
        let [title, _] = titles("cc: /src/Shapes.cpp:14: void widen(int): Assertion `0' failed.");
        assert_eq!(title, "Assertion in widen at Shapes.cpp:14");
    }
}
