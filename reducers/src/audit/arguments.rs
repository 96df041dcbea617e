//! The audit of a command's words and of files' names. Users choose these, so each must be on a
//! list as a whole.

use super::words::{is_harmless_number, is_version, is_word_character, pieces, without_digits};
use super::{Audit, Concern, Survivor, numbers, public};

const DEVICES: [&str; 4] = ["/dev/null", "/dev/stdout", "/dev/stderr", "NUL"];
/// The stems of the files that we name. A number may follow.
const OUR_FILES: [&str; 7] = ["repro", "report", "out", "test", "input", "narrowed", "lit"];
/// The prefixes of profiles such as `cs_6_2`.
const PROFILES: &str = "vs hs ds gs ps cs ms as lib sm fx rootsig spirv glsl";
/// The words that a version may follow, as in `-V100` and `vulkan1.3`.
const VERSIONED: &str = "O V G HV hlsl vulkan spv spirv universal opencl opengl CL";
/// Flags whose value may follow with nothing between.
const JOINED: &str = "D U E T o x Fo Fc Fh Fd Fe Fi Fre Frs Fsh";
/// The threshold that DXC gives its pass `always-inline` in every pipeline.
const ALWAYS_INLINE_THRESHOLD: &str = "2294967296";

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
            let is_public =
                self.is_public_value(item) || flag.is_some_and(|it| self.is_public_flag(it));
            let is_number = item.trim_start_matches('-').parse::<f64>().is_ok()
                && item.contains(|c: char| c.is_ascii_digit());
            if (is_public || is_number) && self.has_telling_number(item) {
                survivors.push(Survivor::new(text, at..at + item.len(), Concern::Number));
            } else if !is_public && !is_number {
                survivors.push(Survivor::new(text, at..at + item.len(), self.why_private(item)));
            } else if flag.is_none() && self.private.contains_key(item) && !self.is_accepted(item) {
                survivors.push(Survivor::new(text, at..at + item.len(), Concern::Homonym));
            }
        }
        survivors
    }

    /// Whether a flag or a value has a number that is neither plain, nor a version, nor a part of
    /// a listed name.
    fn has_telling_number(&self, item: &str) -> bool {
        let bare = item.trim_start_matches('-');
        let is_public = |number: &str| {
            numbers::is_plain(number)
                || numbers::is_language_version(number)
                || number == ALWAYS_INLINE_THRESHOLD
        };
        if bare.parse::<f64>().is_ok() {
            // `1.3` is a version, and `0.3` is none.
            let is_release = bare
                .split_once('.')
                .is_some_and(|(major, minor)| matches!(major, "1" | "6") && minor.len() == 1);
            return !is_public(bare) && !is_release;
        }
        let is_name = |part: &str| {
            public::is_triple_part(part)
                && !public::is_triple_part(without_digits(part))
                && !part.contains('.')
        };
        let mut joined = JOINED.split(' ').filter_map(|known| bare.strip_prefix(known));
        let is_listed = public::is_argument(bare)
            || public::is_spirv_extension(bare)
            || self.is_accepted(bare)
            || joined.any(|value| self.is_accepted(value));
        let parts = bare.split('-').filter(|part| !is_name(part));
        let mut digits = parts.flat_map(|part| pieces(part, |c| c.is_ascii_digit()));
        !is_listed && digits.any(|(_, number)| !is_public(number))
    }

    fn is_public_flag(&self, flag: &str) -> bool {
        let mut joined = JOINED.split(' ').filter_map(|known| flag.strip_prefix(known));
        // Warnings are too many to list. One of several words could spell a secret.
        let warning = flag.strip_prefix("Wno-").or(flag.strip_prefix('W'));
        joined.any(|value| self.is_our_value(value) || is_profile(value))
            || warning.is_some_and(public::is_word)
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
    OUR_FILES.contains(&without_digits(stem))
}

fn is_profile(word: &str) -> bool {
    let Some((stage, version)) = word.split_once('_') else { return false };
    PROFILES.split(' ').any(|known| known.eq_ignore_ascii_case(stage))
        && version.split('_').all(|part| is_harmless_number(part) || ["x", "level"].contains(&part))
}
