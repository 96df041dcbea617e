//! Names a failure in one line, as a person would in a bug tracker.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

use regex::Captures;

use super::{Kind, Signature, mask, pattern};

/// A title quotes only the most telling part of a message with more characters than this.
const SHORT_MESSAGE: usize = 110;
/// The most characters that a title quotes, which keeps it within the 256 that GitHub allows.
const LONG_MESSAGE: usize = 180;

/// A message before it was masked. All wordings are equal, so none tells two signatures apart.
#[derive(Clone, Debug, Default)]
pub struct Wording {
    /// The message once masked. A signature whose message has changed since has no wording.
    masked: String,
    text: String,
    /// The signal that a log names. One crash may give different ones.
    pub(super) signal: Option<&'static str>,
}

impl Wording {
    pub fn new(masked: &str, text: &str) -> Wording {
        Wording { masked: masked.to_owned(), text: mask::tidy(text), signal: None }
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
        self.title_with(&self.quoted_message())
    }

    /// The message that the title quotes, before it is shortened.
    pub fn quoted_message(&self) -> String {
        let Wording { masked, text, .. } = &self.wording;
        // A message that was only shortened, to an opcode say, reads better than the whole.
        let is_better = matches!(self.kind, Kind::Expected | Kind::Miscompile)
            || self.elided_message() != self.message;
        match *masked == self.message && !text.is_empty() && is_better {
            true => text.clone(),
            false => self.elided_message(),
        }
    }

    /// One line for all the failures with this signature. An ellipsis stands for what varies.
    pub fn general_title(&self) -> String {
        self.title_with(&self.elided_message())
    }

    /// Whether the failure is a bare `assert(0)`, which says nothing but where it stands.
    pub(super) fn says_nothing(&self) -> bool {
        self.kind == Kind::Assertion && matches!(&*self.message, "0" | "false")
    }

    fn elided_message(&self) -> String {
        let masks =
            pattern!(r"(?:'_'|\b(?:N|ID|TYPE|PATH)\b)(?:[ =:,.]*(?:'_'|\b(?:N|ID|TYPE|PATH)\b))*");
        // At the end, an ellipsis would look as if the message had been cut off.
        let stand_in = |mask: &Captures| match &mask[0] {
            _ if !self.message[mask.get_match().end()..].trim_matches(['.', ')']).is_empty() => {
                "..."
            }
            "N" => "[number]",
            "TYPE" => "[type]",
            "PATH" => "[file]",
            _ => "[name]",
        };
        match self.kind {
            Kind::Assertion => self.message.clone(),
            _ => masks.replace_all(&self.message, stand_in).into_owned(),
        }
    }

    /// The title, with `message` in place of the failure's own.
    pub fn title_with(&self, message: &str) -> String {
        let signal = self.site.as_ref().and_then(|site| site.signal.as_deref());
        let signal = signal.or(self.wording.signal);
        let mut title = match (self.kind, signal) {
            (Kind::Signal, Some(signal)) => format!("Crash ({signal})"),
            (Kind::Signal, None) => "Crash".into(),
            (Kind::Assertion, _) => "Assertion".into(),
            (Kind::Unreachable, _) => "UNREACHABLE".into(),
            (Kind::Fatal, _) => "Fatal error".into(),
            (Kind::Internal, _) => "Internal compiler error".into(),
            (Kind::Invalid, _) => "Invalid output".into(),
            (Kind::Timeout, _) => "Hang".into(),
            (Kind::Miscompile, _) => "Wrong result".into(),
            (Kind::Slower, _) => "Slower compile".into(),
            (Kind::Hungrier, _) => "More memory".into(),
            (Kind::Larger, _) => "Larger output".into(),
            (Kind::Unsteady, _) => "Unsteady output".into(),
            (Kind::Rejected, _) => "Newly rejected".into(),
            (Kind::Warning, _) => "New warning".into(),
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
        let is_telling = !message.is_empty() && !self.says_nothing();
        match (&self.location, self.pass.as_ref().and(frame)) {
            (Some(location), _)
                if self.kind == Kind::Assertion && (!is_telling || place.is_none()) =>
            {
                title += &format!(" at {location}");
            }
            // The words of a container or a cast fit any bug, so its caller says more.
            (_, Some(frame)) if self.kind == Kind::Assertion && self.is_generic() => {
                title += &format!(", at {frame}");
            }
            _ if is_telling => {}
            (_, Some(frame)) => title += &format!(", at {frame}"),
            (Some(location), None) => title += &format!(" at {location}"),
            (None, None) => {}
        }
        if is_telling {
            title += if title.is_empty() { "" } else { ": " };
            // A colon at the end introduces lines that the title lacks.
            title += shortened(message, self.kind).trim_end_matches([':', ',']);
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

/// A long message's gist, which ends where a sentence or a clause does. Cuts are between words, so
/// that the audit never sees half of a name.
fn shortened(message: &str, kind: Kind) -> String {
    let fits = |text: &str, limit| text.chars().count() <= limit;
    if fits(message, SHORT_MESSAGE) {
        return message.to_owned();
    }
    let gist = match kind {
        Kind::Assertion => {
            let explanation = pattern!(r#"&& ("(?:[^"\\]|\\.)+"(?: ?"(?:[^"\\]|\\.)+")*)\)*$"#);
            explanation.captures(message).map_or(message, |found| found.extract::<1>().1[0])
        }
        _ => {
            let end = pattern!(r#"[\w)\]'"][.!?]( )[A-Z%@]"#).captures(message);
            &message[..end.and_then(|end| end.get(1)).map_or(message.len(), |blank| blank.start())]
        }
    };
    if fits(gist, LONG_MESSAGE) {
        return gist.to_owned();
    }
    // A rule's number comes first, but says least.
    let gist = pattern!(r"^\[VUID-[^\]]*\] ").replace(gist, "");
    if fits(&gist, LONG_MESSAGE) {
        return gist.into_owned();
    }
    let head = &gist[..gist.floor_char_boundary(LONG_MESSAGE)];
    let is_closed = |clause: &&str| {
        let count = |mark| clause.matches(mark).count();
        count('(') == count(')') && count('[') == count(']') && count('"') % 2 == 0
    };
    let ends = pattern!(r"[:;] | \(|, (?:but|which|because|so|while) ").find_iter(head);
    let clause = ends.map(|end| &head[..end.start()]).filter(is_closed).last();
    if let Some(clause) = clause.filter(|clause| !fits(clause, SHORT_MESSAGE / 3)) {
        return clause.to_owned();
    }
    // One long clause loses its middle, since its verb is as likely to come last as first.
    let start = &gist[..gist.floor_char_boundary(LONG_MESSAGE / 2)];
    let end = &gist[gist.ceil_char_boundary(gist.len() - LONG_MESSAGE / 2)..];
    let (start, end) =
        (start.rsplit_once(' ').unwrap_or_default(), end.split_once(' ').unwrap_or_default());
    format!("{} ... {}", start.0, end.1).trim().to_owned()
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
        assert_eq!(titles("LLVM ERROR: no room for 'lamp'")[1], "Fatal error: no room for [name]");
        assert_eq!(titles("LLVM ERROR: no room for:\n  %1")[1], "Fatal error: no room for");
    }

    #[test]
    fn a_long_message_is_not_cut_off_in_mid_sentence() {
        let title = |message: &str| {
            titles(&format!("LLVM ERROR: {message}"))[0].replace("Fatal error: ", "")
        };
        let sentence = format!("the operand {}has no type.", "of the operand ".repeat(8));
        assert_eq!(title(&sentence), sentence);
        assert_eq!(title(&format!("{sentence} It was made by an earlier pass.")), sentence);
        let clause = sentence.trim_end_matches('.');
        assert_eq!(title(&format!("{clause}: {}", "one more ".repeat(9))), clause);
        let endless = title(&format!("the operand {}has no type", "of the operand ".repeat(20)));
        assert!(endless.ends_with("operand has no type") && endless.len() < 190, "{endless}");
        let condition = format!("{}\"no lane is free\"", "Lanes[Next].isUsed() && ".repeat(6));
        let [title, _] = titles(&format!("cc: A.cpp:1: void f(): Assertion `{condition}' failed."));
        assert_eq!(title, "Assertion in f: \"no lane is free\"");
    }

    #[test]
    fn a_generic_assertion_is_named_by_its_caller() {
        let log = "cc: Casting.h:5: To *llvm::cast(From *): Assertion `isa<To>(Val)' failed.\n\
            Stack dump:\n0.\tRunning pass 'Widen' on module 'a'.\n\
            #0 0x01 llvm::cast<A>(B*) (/b/cc+0x1)\n#1 0x02 widenStore(B*) (/b/cc+0x2)";
        assert_eq!(titles(log)[0], "Assertion in Widen, at widenStore: isa<To>(Val)");
    }

    #[test]
    fn an_assertion_that_says_nothing_is_named_by_its_place() {
        let [title, _] = titles("cc: /src/Shapes.cpp:14: void widen(int): Assertion `0' failed.");
        assert_eq!(title, "Assertion in widen at Shapes.cpp:14");
    }
}
