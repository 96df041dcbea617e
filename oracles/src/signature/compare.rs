//! Decides whether two signatures are one bug, within a build and across builds.

use super::stack::is_system_module;
use super::{Kind, Signature, Site, pattern};

/// Address randomisation moves modules by whole pages.
pub(super) const PAGE: u64 = 0x1000;

/// How far two failures of different builds look like one bug.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    Different,
    /// Nothing contradicts the match, but little speaks for it.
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
        match (self.own_site(), other.own_site()) {
            (Some(ours), Some(theirs)) if self.kind.is_sampled() => ours.is_near(theirs),
            (Some(ours), Some(theirs)) => ours.is_at(theirs),
            (Some(_), None) | (None, Some(_))
                if self.kind == Kind::Signal || self.kind.is_sampled() =>
            {
                false
            }
            _ => frames_allow(),
        }
    }

    /// The site, unless it is one that every abort or every bad `memcpy` shares. That is all that
    /// is known if a stack cannot be walked, and all that the first release recorded.
    pub fn own_site(&self) -> Option<&Site> {
        self.site.as_ref().filter(|site| !is_system_module(&site.module))
    }

    /// A key that is equal for most signatures that are the same in a build, and for few others, so
    /// that many can be grouped without comparing each with each.
    pub fn bucket(&self) -> impl std::hash::Hash + Eq + '_ {
        let is_exact = !self.kind.is_sampled();
        let site = self.own_site().filter(|_| is_exact);
        let top = self.frames.first().filter(|_| is_exact && site.is_none());
        let top = top.and_then(|frame| frame.rsplit("::").next());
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
        let has_message = same_message && !self.is_generic();
        if self.kind.is_sampled() && self.spins_near(other) {
            return Likeness::Same;
        }
        match frames {
            Some(true) if has_message => Likeness::Same,
            Some(true) if passes == Some(Likeness::Same) && self.has_innermost_of(other) => {
                Likeness::Same
            }
            Some(true) => self.by_frames_alone(other),
            // Functions are renamed and split, so a message in one pass still counts for something.
            Some(false) if same_message && passes.is_some() => Likeness::Weak,
            // A reworked pass counts for something too, as does a method moved to another class.
            Some(false) if passes == Some(Likeness::Weak) => Likeness::Weak,
            Some(false) if passes.is_some() && methods_agree(&self.frames, &other.frames) => {
                Likeness::Weak
            }
            Some(false) => Likeness::Different,
            None if has_message || passes == Some(Likeness::Same) => Likeness::Same,
            // A compiler that names its pass for one crash would have named it for the other.
            None if self.pass.is_some() != other.pass.is_some() => Likeness::Different,
            None if self.is_at_one_line_with(other) => Likeness::Same,
            None if self.signal().zip(other.signal()).is_some_and(|(a, b)| a != b) => {
                Likeness::Different
            }
            None => Likeness::Weak,
        }
    }

    /// The likeness of stacks that overlap, where nothing else speaks. One function may hold a bug
    /// and also call another that does, so only the very function that failed counts.
    fn by_frames_alone(&self, other: &Signature) -> Likeness {
        let agree = |depth: usize| {
            self.frames.get(depth).zip(other.frames.get(depth)).map(|(a, b)| same_function(a, b))
        };
        let sites = || self.site.iter().chain(&other.site);
        let may_be_helper = sites().filter(|site| !site.callers.is_empty()).count() == 2;
        if !self.has_innermost_of(other) || sites().any(|site| site.unnamed) {
            Likeness::Weak
        } else if may_be_helper && agree(1) == Some(false) {
            // One build may have inlined the helper's caller.
            match frames_agree(&self.frames[1..], &other.frames[1..]) {
                Some(true) => Likeness::Weak,
                _ => Likeness::Different,
            }
        } else {
            Likeness::Same
        }
    }

    /// As `Site::is_near`, by names.
    fn spins_near(&self, other: &Signature) -> bool {
        let near = |signature: &Signature| {
            let site = signature.site.as_ref().filter(|site| !site.unnamed);
            Vec::from_iter(
                signature
                    .frames
                    .iter()
                    .take(site.map_or(0, |site| 1 + site.callers.len()))
                    .cloned(),
            )
        };
        frames_agree(&near(self), &near(other)) == Some(true)
    }

    fn has_innermost_of(&self, other: &Signature) -> bool {
        self.frames.first().zip(other.frames.first()).is_some_and(|(a, b)| same_function(a, b))
    }

    fn is_at_one_line_with(&self, other: &Signature) -> bool {
        self.location.is_some() && self.location == other.location && !self.is_generic()
    }

    fn signal(&self) -> Option<&str> {
        self.site.as_ref()?.signal.as_deref()
    }

    /// Whether unrelated bugs say the same: a bare signal, a failed cast, a container's assertion.
    pub fn is_generic(&self) -> bool {
        let message = pattern!(
            r"(?x) ^LLVM\ (?:Assert|Unreachable|Fatal\ Error) | ^UNREACHABLE\ executed | ^std::
            | ^error\ code | ^unknown\ error | of\ incompatible\ type"
        );
        let header = pattern!(
            r"^(?:Casting|SmallVector|ArrayRef|DenseMap|StringRef|ilist\w*|stl_\w+|slang-list)\.h:|^(?:vector|optional|array):"
        );
        match &self.location {
            _ if matches!(self.kind, Kind::Timeout | Kind::Expected) => self.message.is_empty(),
            Some(location) => header.is_match(location),
            None => {
                self.kind == Kind::Signal
                    || self.message.is_empty()
                    || message.is_match(&self.message)
            }
        }
    }

    /// Whether the signature tells bugs apart that `earlier` could not, by callers or by a message.
    pub fn is_sharper_than(&self, earlier: &Signature) -> bool {
        let callers = |signature: &Signature| signature.own_site().map(|site| site.callers.len());
        let has_more_callers = callers(earlier).is_some_and(|known| callers(self) > Some(known));
        let says_more = earlier.is_generic() && self.message.len() > earlier.message.len();
        let is_finer = has_more_callers && !self.kind.is_sampled() && self.same_in_build(earlier);
        self.kind == earlier.kind && (says_more || is_finer)
    }

    /// Whether the signature says little more than "it crashed", so other bugs would look alike.
    pub fn is_weak(&self) -> bool {
        self.is_generic()
            && self.own_site().is_none()
            && self.pass.is_none()
            && self.frames.is_empty()
    }

    /// Takes the frames of a stack, but keeps in front the function that an assertion names, which
    /// is missing there if it was inlined or has no symbol.
    pub(super) fn take_frames(&mut self, mut frames: Vec<String>) {
        if let Some(asserting) = self.frames.first().filter(|_| self.kind == Kind::Assertion)
            && !frames.iter().any(|frame| same_function(frame, asserting))
        {
            frames.insert(0, asserting.clone());
        }
        self.frames = frames;
    }
}

impl Site {
    /// Whether two sampled functions are one, or one is among the next callers of the other. Which
    /// of those has nearly all the samples varies from run to run.
    fn is_near(&self, other: &Site) -> bool {
        self.offset == other.offset && self.module == other.module
            || self.callers.contains(&other.offset)
            || other.callers.contains(&self.offset)
    }

    fn is_at(&self, other: &Site) -> bool {
        let only_page_known = self.offset.min(other.offset) < PAGE;
        let same_offset = self.offset == other.offset
            || only_page_known && self.offset % PAGE == other.offset % PAGE;
        // A log tells no callers.
        same_offset
            && self.callers.iter().zip(&other.callers).all(|(ours, theirs)| ours == theirs)
            && (self.module == other.module || self.module.is_empty() || other.module.is_empty())
    }
}

/// Inlining and stripped symbols remove frames, so it is enough that either stack's innermost
/// function is somewhere in the other. `None` if either has no names.
pub(super) fn frames_agree(ours: &[String], theirs: &[String]) -> Option<bool> {
    let holds = |stack: &[String], name| stack.iter().any(|frame| same_function(frame, name));
    let (our_top, their_top) = ours.first().zip(theirs.first())?;
    Some(holds(theirs, our_top) || holds(ours, their_top))
}

/// Whether two stacks agree as in `frames_agree`, once classes and namespaces are left out.
fn methods_agree(ours: &[String], theirs: &[String]) -> bool {
    let bare = |frames: &[String]| -> Vec<String> {
        frames.iter().filter_map(|frame| frame.rsplit("::").next()).map(str::to_owned).collect()
    };
    frames_agree(&bare(ours), &bare(theirs)) == Some(true)
}

/// Some C libraries name a function without its class and namespace.
pub(super) fn same_function(a: &str, b: &str) -> bool {
    let qualifies = |long: &str, short| long.strip_suffix(short).is_some_and(|s| s.ends_with("::"));
    a == b || qualifies(a, b) || qualifies(b, a)
}

/// Passes are renamed a word at a time: "SPIRV legalize bitcast pass" became "SPIRV legalize
/// pointer cast pass".
pub(super) fn passes_agree(ours: &str, theirs: &str) -> Likeness {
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
