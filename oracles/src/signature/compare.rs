//! Decides whether two signatures are one bug, within a build and across builds.

use super::stack::is_system_module;
use super::{Kind, Signature, Site};

/// Address randomisation moves modules by whole pages.
pub(super) const PAGE: u64 = 0x1000;

/// How far two failures of different builds look like one bug.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    Different,
    /// Nothing contradicts it, but little speaks for it.
    Weak,
    Same,
}

impl Signature {
    /// Whether two failures of one build are the same bug.
    pub fn same_in_build(&self, other: &Signature) -> bool {
        if (self.kind, &self.message, &self.pass, &self.location)
            != (other.kind, &other.message, &other.pass, &other.location)
        {
            return false;
        }
        let frames_allow = || frames_agree(&self.frames, &other.frames) != Some(false);
        match (self.kind, &self.site, &other.site) {
            // Every abort and every bad memcpy faults at one place, so the caller must decide.
            (Kind::Signal, Some(ours), Some(theirs)) if is_system_module(&ours.module) => {
                ours.is_at(theirs) && ours.signal == theirs.signal && frames_allow()
            }
            (Kind::Signal, Some(ours), Some(theirs)) => ours.is_at(theirs),
            (Kind::Signal, Some(_), None) | (Kind::Signal, None, Some(_)) => false,
            _ => frames_allow(),
        }
    }

    /// Equal for most signatures that are the same in a build, and for few others, so that many
    /// can be grouped without comparing each with each.
    pub fn bucket(&self) -> impl std::hash::Hash + Eq + '_ {
        let site = self.site.as_ref().filter(|_| self.kind == Kind::Signal);
        let is_located = site.is_some_and(|site| !is_system_module(&site.module));
        let top = self.frames.first().filter(|_| !is_located).and_then(|it| it.rsplit("::").next());
        (self.kind, &self.message, &self.pass, &self.location, site.map(|it| it.offset % PAGE), top)
    }

    /// Compares what outlives a rebuild: kind, message, pass and the names of frames.
    pub fn across_builds(&self, other: &Signature) -> Likeness {
        let frames = frames_agree(&self.frames, &other.frames);
        let passes = self.pass.as_ref().zip(other.pass.as_ref()).map(|(a, b)| passes_agree(a, b));
        if self.kind != other.kind || passes == Some(Likeness::Different) {
            return Likeness::Different;
        }
        let both_speak = !self.message.is_empty() && !other.message.is_empty();
        let same_message = both_speak && self.message == other.message;
        if both_speak && !same_message {
            let reworded = frames == Some(true) && self.frames.first() == other.frames.first();
            return if reworded && self.kind == Kind::Unreachable {
                Likeness::Weak
            } else {
                Likeness::Different
            };
        }
        match frames {
            Some(true) => Likeness::Same,
            // Functions are renamed and split, so a message in one pass still counts for something.
            Some(false) if same_message && passes.is_some() => Likeness::Weak,
            Some(false) => Likeness::Different,
            None if same_message && self.kind != Kind::Signal => Likeness::Same,
            None if passes == Some(Likeness::Same) => Likeness::Same,
            // A compiler that names its pass for one crash would have named it for the other.
            None if self.pass.is_some() != other.pass.is_some() => Likeness::Different,
            None => Likeness::Weak,
        }
    }

    /// Whether it says little more than "it crashed", so that other bugs would look the same.
    pub fn is_weak(&self) -> bool {
        let generic = self.message.is_empty()
            || self.kind == Kind::Signal
            || self.message.eq_ignore_ascii_case("LLVM Assert");
        let located = self.location.is_some()
            || self.site.as_ref().is_some_and(|site| !is_system_module(&site.module));
        generic && !located && self.pass.is_none() && self.frames.is_empty()
    }
}

impl Site {
    fn is_at(&self, other: &Site) -> bool {
        let only_page_known = self.offset.min(other.offset) < PAGE;
        let same_offset = self.offset == other.offset
            || only_page_known && self.offset % PAGE == other.offset % PAGE;
        same_offset
            && (self.module == other.module || self.module.is_empty() || other.module.is_empty())
    }
}

/// Inlining and stripped symbols remove frames, so it is enough that either stack's innermost
/// function is somewhere in the other. `None` if either has no names.
fn frames_agree(ours: &[String], theirs: &[String]) -> Option<bool> {
    let holds = |stack: &[String], name| stack.iter().any(|frame| same_function(frame, name));
    let (our_top, their_top) = ours.first().zip(theirs.first())?;
    Some(holds(theirs, our_top) || holds(ours, their_top))
}

/// Some C libraries name a function without its class and namespace.
pub(super) fn same_function(a: &str, b: &str) -> bool {
    let qualifies = |long: &str, short| long.strip_suffix(short).is_some_and(|s| s.ends_with("::"));
    a == b || qualifies(a, b) || qualifies(b, a)
}

/// Passes are renamed a word at a time: "SPIRV legalize bitcast pass" became "SPIRV legalize
/// pointer cast pass".
fn passes_agree(ours: &str, theirs: &str) -> Likeness {
    let words = |name: &str| -> Vec<String> {
        name.split(|c: char| !c.is_alphanumeric())
            .filter(|word| !word.is_empty() && !word.eq_ignore_ascii_case("pass"))
            .map(str::to_lowercase)
            .collect()
    };
    let (ours, theirs) = (words(ours), words(theirs));
    let shared = ours.iter().filter(|word| theirs.contains(word)).count();
    if ours.concat() == theirs.concat() {
        Likeness::Same
    } else if shared >= 2 && shared + 1 >= ours.len().min(theirs.len()) {
        Likeness::Weak
    } else {
        Likeness::Different
    }
}
