//! Compares failures from logs of different systems, build types and debuggers, each of which
//! leaves something out: a debugger the message and the pass, MSVC the asserting function.

use super::compare::{frames_agree, passes_agree, same_function};
use super::{Kind, Likeness, Signature};

impl Signature {
    /// `Same` if the two failures are one bug, and `Weak` if that is only likely. Unlike
    /// [`Signature::across_builds`], it wants evidence: two bare crashes are `Different`.
    pub fn across_systems(&self, other: &Signature) -> Likeness {
        let passes = self.pass.as_ref().zip(other.pass.as_ref()).map(|(a, b)| passes_agree(a, b));
        let frames = frames_agree(&self.frames, &other.frames);
        if passes == Some(Likeness::Different) || frames == Some(false) {
            return Likeness::Different;
        }
        let pairs = self.frames.iter().zip(&other.frames);
        let shared_frames = pairs.take_while(|(a, b)| same_function(a, b)).count();
        let is_short = shared_frames == self.frames.len().min(other.frames.len());
        let has_one_stack = shared_frames >= 2 || shared_frames == 1 && is_short;
        let likeness = match self.words().zip(other.words()) {
            Some((ours, theirs)) if ours == theirs && self.kind == other.kind => {
                self.with_one_message(other, shared_frames, has_one_stack)
            }
            Some(_) if !self.is_generic() && !other.is_generic() => Likeness::Different,
            None if shared_frames >= 2 && self.is_crash_elsewhere_than(other) => Likeness::Same,
            // What fails an assertion in one build crashes in a build without assertions.
            _ if has_one_stack => Likeness::Weak,
            _ if shared_frames == 1 && self.kind == other.kind && passes.is_some() => {
                Likeness::Weak
            }
            _ => Likeness::Different,
        };
        likeness.min(passes.unwrap_or(Likeness::Same))
    }

    fn with_one_message(&self, other: &Signature, shared: usize, has_one_stack: bool) -> Likeness {
        let file = |signature: &Signature| {
            Some(signature.location.as_ref()?.rsplit_once(':')?.0.to_lowercase())
        };
        let is_same_line = self.location.is_some() && self.location == other.location;
        let has_both_stacks = !self.frames.is_empty() && !other.frames.is_empty();
        // `assert(Type)` may stand in many places, but a sentence seldom does.
        let is_sentence = self.kind != Kind::Assertion || self.message.contains('"');
        if file(self).zip(file(other)).is_some_and(|(ours, theirs)| ours != theirs) {
            Likeness::Different
        } else if self.is_generic() || other.is_generic() {
            let has_one_pass = self.pass.is_some() && other.pass.is_some();
            match shared {
                2.. => Likeness::Same,
                1 => Likeness::Weak,
                0 if has_both_stacks || has_one_pass => Likeness::Weak,
                0 => Likeness::Different,
            }
        } else if is_same_line || is_sentence || has_one_stack && !self.says_nothing() {
            Likeness::Same
        } else if self.says_nothing() && !has_both_stacks {
            Likeness::Different
        } else {
            Likeness::Weak
        }
    }

    /// The message without what each C compiler spells in its own way. `None` for a signal.
    fn words(&self) -> Option<String> {
        let words = self.message.replace("__null", "0").replace("NULL", "0");
        let words = words.replace(|c: char| c.is_whitespace() || c == '(' || c == ')', "");
        Some(words).filter(|words| !words.is_empty() && self.kind != Kind::Signal)
    }

    /// Whether both failures crash in different modules. In one module, two sites may be two bugs.
    fn is_crash_elsewhere_than(&self, other: &Signature) -> bool {
        let sites = self.own_site().zip(other.own_site());
        (self.kind, other.kind) == (Kind::Signal, Kind::Signal)
            && sites.is_none_or(|(ours, theirs)| {
                ours.module != theirs.module || ours.offset == theirs.offset
            })
    }
}
