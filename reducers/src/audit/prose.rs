//! The last check of a finished report, script or test, word by word. What these quote from a program
//! has passed the stricter audit of `log` before.

use super::arguments::is_our_file;
use super::words::{
    is_harmless_number, is_made_of_public_words, is_telling, is_word_character, pieces,
    without_digits, words,
};
use super::{Audit, Concern, Lexicon, SHORTEST_NAME, Survivor, public};
use crate::edit::Span;
use crate::hlsl::Hlsl;
use crate::language::Hints;
use crate::llvm::Llvm;
use crate::spirv::Spirv;

/// A longer name is still caught whole, but is not looked for inside other words.
const LONGEST_EMBEDDED_NAME: usize = 96;
/// An IPv4 address has this many groups of digits, and a MAC address or a licence key has more.
const SHORTEST_CHAIN: usize = 4;
/// The hexadecimal digits of a 64-bit address.
const LONGEST_ADDRESS: usize = 16;

impl Audit {
    /// What is not public in a finished file. Our own fixed text is in it, so a plain public word
    /// passes even if the original declares it.
    pub fn finished(&self, text: &str) -> Vec<Survivor> {
        let mut survivors = self.denied_in(text);
        let chains = number_chains(text).filter(|it| !self.accepted.contains(&text[it.clone()]));
        survivors.extend(chains.map(|span| Survivor::new(text, span, Concern::Place)));
        let intrinsics = self.intrinsics(text);
        let is_settled = |&(at, word): &(usize, &str)| {
            self.is_accepted(word) || intrinsics.iter().any(|span| span.contains(&at))
        };
        for (at, word) in words(text).filter(|it| !is_settled(it)) {
            let span = at..at + word.len();
            let original = self.private.get_key_value(word).or_else(|| self.embedded_in(word));
            // LLVM tells values of one name apart by a number, as in `%call7`.
            let is_value = text[..at].ends_with('%') && public::is_word(without_digits(word));
            match original.filter(|(name, _)| is_telling(name) && !self.accepted.contains(*name)) {
                Some((name, &concern)) => {
                    survivors.push(Survivor { word: name.clone(), concern, span });
                }
                None if is_value || self.is_public(word) => {}
                None => survivors.push(Survivor::new(text, span, self.why_private(word))),
            }
        }
        survivors
    }

    /// The names of LLVM's intrinsics that are public as a whole, with their mangled types.
    fn intrinsics(&self, text: &str) -> Vec<Span> {
        let llvm = Llvm::new(Hints::default());
        let names = pieces(text, |c| is_word_character(c) || c == '.');
        names
            .filter(|(_, name)| name.starts_with("llvm."))
            .filter(|(_, name)| self.code(&llvm, &format!("@{name}")).is_empty())
            .map(|(at, name)| at..at + name.len())
            .collect()
    }

    fn is_public(&self, word: &str) -> bool {
        if let Some(digits) = word.strip_prefix("0x") {
            return digits.len() <= LONGEST_ADDRESS
                && digits.bytes().all(|b| b.is_ascii_hexdigit());
        }
        // A number may have a suffix, as in `2D`, `32u` and `4bytes`.
        let suffix = word.trim_start_matches(|c: char| c.is_ascii_digit());
        if suffix.len() < word.len() {
            return is_harmless_number(&word[..word.len() - suffix.len()])
                && (suffix.len() <= 1 || self.is_public(suffix));
        }
        let spirv = Spirv::new(Hints::default());
        self.accepted.contains(word)
            || self.is_ours(word)
            || is_our_file(word)
            || is_made_of_public_words(word)
            || public::is_argument(word)
            || public::is_compiler(word)
            || public::is_triple_part(word)
            || public::is_file_extension(word)
            || public::is_llvm_name(word)
            || Hlsl::new(Hints::default()).is_public(word)
            || spirv.is_public(word)
            || spirv.is_public(&format!("Op{word}"))
            || mangled_names(word)
                .is_some_and(|names| names.iter().all(|name| self.is_public(name)))
    }

    /// A compound name anywhere in `word`, or a plain one after its length, as mangling puts it.
    fn embedded_in(&self, word: &str) -> Option<(&String, &Concern)> {
        word.char_indices().find_map(|(start, _)| {
            let ends = start + SHORTEST_NAME..=word.len().min(start + LONGEST_EMBEDDED_NAME);
            ends.filter_map(|end| self.private.get_key_value(word.get(start..end)?)).find(
                |(name, _)| is_telling(name) || word[..start].ends_with(&name.len().to_string()),
            )
        })
    }
}

/// Groups of digits joined by one and the same sign, as in a network address or a licence key.
pub(super) fn number_chains(text: &str) -> impl Iterator<Item = Span> {
    let runs = pieces(text, |c| c.is_ascii_alphanumeric() || ".:-".contains(c));
    let is_group = |group: &str| {
        let is_byte = group.len() == 2 && group.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_byte || !group.is_empty() && group.bytes().all(|byte| byte.is_ascii_digit())
    };
    runs.filter(move |(_, run)| {
        ['.', ':', '-'].into_iter().any(|sign| {
            let mut stretches = run.split(|c| c != sign && ".:-".contains(c));
            stretches.any(|stretch| {
                let groups: Vec<&str> = stretch.split(sign).collect();
                // A library's version follows `.so`, and a build's number is too large for an address.
                let is_build = |group: &&str| group.parse::<u16>().is_ok_and(|it| it > 255);
                let is_version = groups.contains(&"so")
                    || sign == '.' && groups.len() == SHORTEST_CHAIN && groups.iter().any(is_build);
                !is_version
                    && groups.split(|group| !is_group(group)).any(|it| it.len() >= SHORTEST_CHAIN)
            })
        })
    })
    .map(|(at, run)| at..at + run.trim_end_matches(['.', ':', '-']).len())
}

/// The names inside an Itanium symbol, each of which follows its length.
pub(super) fn mangled_names(symbol: &str) -> Option<Vec<&str>> {
    let (mut rest, mut names) = (symbol.strip_prefix("_Z").filter(|it| it.is_ascii())?, Vec::new());
    let mut codes = Vec::new();
    while let Some(start) = rest.find(|c: char| c.is_ascii_digit()) {
        let (code, number) = rest.split_at(start);
        codes.push(code);
        rest = number.trim_start_matches(|c: char| c.is_ascii_digit());
        // The other numbers count a vector's elements, or are literals, back references or the
        // kinds of constructor.
        let is_literal = code.len() >= 2 && code[code.len() - 2..].starts_with('L');
        let is_structor = code.ends_with(['C', 'D']) && rest.starts_with(['E', 'I']);
        let is_count = rest.starts_with('_') && code.ends_with(['v', 'S', 'T', 'A']);
        if !(is_literal && rest.starts_with('E') || is_structor || is_count) {
            let name;
            (name, rest) =
                rest.split_at_checked(number[..number.len() - rest.len()].parse().ok()?)?;
            names.push(name);
        }
    }
    let is_mangled = codes.into_iter().chain([rest]).all(is_mangling_code)
        && names.iter().all(|name| !name.starts_with("_Z"));
    (is_mangled && !names.is_empty()).then_some(names)
}

/// Whether the text between a symbol's names is mangling: a long run of small letters lists types.
fn is_mangling_code(code: &str) -> bool {
    let mut runs = code.split(|c: char| !c.is_ascii_lowercase());
    runs.all(|run| run.len() <= 3 || run.chars().all(|c| "vbcahstijlmxyfd".contains(c)))
}
