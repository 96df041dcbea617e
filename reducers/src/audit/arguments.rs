//! The audit of a command's words and of files' names. Users choose these, so each must be on a
//! list as a whole.

use super::words::{
    is_harmless_number, is_made_of_public_words, is_version, is_word_character, pieces,
};
use super::{Audit, Concern, Survivor, public};

const DEVICES: [&str; 4] = ["/dev/null", "/dev/stdout", "/dev/stderr", "NUL"];
/// The stems of the files that we name. A number may follow.
const OUR_FILES: [&str; 7] = ["repro", "report", "out", "test", "input", "narrowed", "lit"];
/// The prefixes of profiles such as `cs_6_2`.
const PROFILES: &str = "vs hs ds gs ps cs ms as lib sm fx rootsig spirv glsl";
/// The words that a version may follow, as in `-V100` and `vulkan1.3`.
const VERSIONED: &str = "O V G HV hlsl vulkan spv spirv universal opencl opengl CL gfx";
/// Flags whose value may follow with nothing between.
const JOINED: &str = "D U E T o x Fo Fc Fh Fd Fe Fi Fre Frs Fsh";

impl Audit {
    /// What is not public in one word of a command, or in a file's name.
    pub fn argument(&self, text: &str) -> Vec<Survivor> {
        let mut survivors = self.denied_in(text);
        if DEVICES.iter().any(|device| text.rsplit('=').next() == Some(device)) {
            return survivors;
        }
        // A slash may start a flag. Anywhere else it is part of a path to the user's files.
        if text.strip_prefix('/').unwrap_or(text).contains(['/', '\\']) {
            survivors.push(Survivor::new(text, 0..text.len(), Concern::Place));
            return survivors;
        }
        for (at, item) in pieces(text, |c| is_word_character(c) || ".-".contains(c)) {
            let flag = match at {
                0 => item.strip_prefix('-').map(|flag| flag.trim_start_matches('-')),
                _ => Some(item).filter(|_| &text[..at] == "/"),
            };
            if !(self.is_public_value(item) || flag.is_some_and(|it| self.is_public_flag(it))) {
                survivors.push(Survivor::new(text, at..at + item.len(), self.why_private(item)));
            } else if flag.is_none() && self.private.contains_key(item) && !self.is_accepted(item) {
                survivors.push(Survivor::new(text, at..at + item.len(), Concern::Homonym));
            }
        }
        survivors
    }

    fn is_public_flag(&self, flag: &str) -> bool {
        let mut joined = JOINED.split(' ').filter_map(|known| flag.strip_prefix(known));
        // There are over a thousand warnings, and none takes a name of the user's.
        let warning = flag.strip_prefix('W').filter(|it| !it.contains(char::is_uppercase));
        joined.any(|value| self.is_our_value(value) || is_profile(value))
            || warning.is_some_and(|name| name.split('-').all(is_made_of_public_words))
    }

    fn is_public_value(&self, item: &str) -> bool {
        let bare = item.trim_start_matches('-');
        let mut versions = VERSIONED.split(' ').filter_map(|stem| bare.strip_prefix(stem));
        bare.is_empty()
            || public::is_argument(bare)
            || public::is_spirv_extension(bare)
            || self.is_our_value(bare)
            || is_profile(bare)
            || is_version(bare)
            || versions.any(is_version)
            || bare.split('-').all(public::is_triple_part)
    }

    /// Whether a value is a new name, a word that was accepted, or the name of one of our files.
    fn is_our_value(&self, value: &str) -> bool {
        let is_known = |word: &str| self.accepted.contains(word) || self.is_ours(word);
        let mut parts = value.split('.');
        let stem = parts.next().unwrap_or_default();
        self.accepted.contains(value)
            || !stem.is_empty()
                && (is_our_file(stem) || is_known(stem))
                && parts.all(|it| public::is_file_extension(it) || self.accepted.contains(it))
    }
}

/// Whether we name a file with this stem.
pub(super) fn is_our_file(stem: &str) -> bool {
    OUR_FILES.contains(&super::words::without_digits(stem))
}

fn is_profile(word: &str) -> bool {
    let Some((stage, version)) = word.split_once('_') else { return false };
    PROFILES.split(' ').any(|known| known.eq_ignore_ascii_case(stage))
        && version.split('_').all(|part| is_harmless_number(part) || ["x", "level"].contains(&part))
}
