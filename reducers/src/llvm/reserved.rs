//! The names and strings that belong to LLVM and DXC. Such a name is a listed stem, and then the
//! types that it is made for. Those may spell names that the module's author chose.

use super::lex::is_numbered;
use crate::edit::Span;
use crate::lexicon::numbers::is_plain;
use crate::lexicon::public;
use crate::lexicon::words::is_harmless_number;
use crate::spirv;

const NAMESPACES: [&str; 6] = ["llvm.", "dx.", "hlsl.", "spirv.", "spv.", "opencl."];
/// The whole words of LLVM's mangling of types, in `getMangledTypeStr`.
const MANGLED_WORDS: [&str; 8] = ["isVoid", "Metadata", "vararg", "ppcf", "bf", "nxv", "sl_", "f_"];
/// The mangling's letters. Most take a number, and `s`, `t` and `f` also close a composite type.
const MANGLED_LETTERS: &str = "ifpvast._";

/// Where a reserved name spells what its author chose. `None` if the name is not reserved.
/// `type_length` finds the end of a structure's name at the start of a text.
pub(super) fn chosen_parts(
    name: &str,
    type_length: impl Fn(&str) -> Option<usize>,
) -> Option<Vec<Span>> {
    if spirv::is_builtin_name(name) {
        return Some(Vec::new());
    }
    let stem = stem(name)?;
    if name.starts_with("llvm.") {
        return structures_in(name, stem, type_length);
    }
    Some(chosen_words(name).filter(|word| word.start >= stem).collect())
}

/// The length of the longest listed name that `name` starts with, up to a dot.
pub(super) fn stem(name: &str) -> Option<usize> {
    NAMESPACES.iter().find(|namespace| name.starts_with(*namespace))?;
    let ends = name.match_indices('.').map(|(at, _)| at).chain([name.len()]);
    // No listed name has more parts.
    ends.skip(1).take(12).filter(|&end| public::is_llvm_name(&name[..end])).last()
}

/// The structures' names among an intrinsic's mangled types. `None` if those are not well formed.
fn structures_in(
    name: &str,
    stem: usize,
    type_length: impl Fn(&str) -> Option<usize>,
) -> Option<Vec<Span>> {
    let (mut structures, mut at) = (Vec::new(), stem);
    while at < name.len() {
        let (before, rest) = name.split_at(at);
        let closes_a_list = || rest[2..].starts_with(|it: char| it.is_ascii_digit());
        let digits = rest.bytes().take_while(u8::is_ascii_digit).count();
        let starts_a_type = before.ends_with(|it: char| it.is_ascii_digit() || "._s".contains(it));
        let has_just_named = structures.last().is_some_and(|last: &Span| last.end == at);
        at += if rest.starts_with("s_") && starts_a_type && !has_just_named && !closes_a_list() {
            // The name of a type that is no longer defined runs to the end.
            let length = type_length(&rest[2..]).unwrap_or(rest.len() - 2);
            structures.push(at + 2..at + 2 + length);
            2 + length
        } else if let Some(length) = rest.strip_prefix('t').and_then(target_type_length) {
            1 + length
        } else if let Some(word) = MANGLED_WORDS.iter().find(|word| rest.starts_with(*word)) {
            word.len()
        } else if digits > 0 {
            Some(digits).filter(|_| is_harmless_number(&rest[..digits]))?
        } else {
            rest.starts_with(|it| MANGLED_LETTERS.contains(it)).then_some(1)?
        };
    }
    structures.retain(|name| !name.is_empty());
    Some(structures)
}

/// The length of a target type's name, such as `dx.RawBuffer`, at the start of a text.
fn target_type_length(text: &str) -> Option<usize> {
    let longest = text.bytes().take_while(|it| it.is_ascii_alphanumeric() || *it == b'.').count();
    (1..=longest.min(64))
        .rfind(|&end| text[..end].contains('.') && public::is_llvm_name(&text[..end]))
}

/// The words of a type's name that are not the compiler's: `Leaf` in `class.StructuredBuffer<Leaf>`.
pub(super) fn chosen_words(name: &str) -> impl Iterator<Item = Span> {
    words(name).filter(|word| !is_type_word(&name[word.clone()]))
}

/// The words of a name or a string. An escaped sign, such as the quote `\22`, is no part of one.
pub(super) fn words(name: &str) -> impl Iterator<Item = Span> {
    let bytes = name.as_bytes();
    let gap_at = move |at: usize| match name.get(at..at + 3).and_then(escaped) {
        Some(byte) if !is_word_byte(byte) => 3,
        Some(_) => 0,
        None => usize::from(!is_word_byte(bytes[at])),
    };
    let mut at = 0;
    std::iter::from_fn(move || {
        while at < bytes.len() && gap_at(at) > 0 {
            at += gap_at(at);
        }
        let start = at;
        while at < bytes.len() && gap_at(at) == 0 {
            at += 1;
        }
        (start < at).then_some(start..at)
    })
}

fn escaped(text: &str) -> Option<u8> {
    u8::from_str_radix(text.strip_prefix('\\')?, 16).ok()
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

/// Whether a compiler puts this word in the names of types and of their overloads.
pub(super) fn is_type_word(word: &str) -> bool {
    let is_sized = |rest: &str, letters: &[&str]| {
        let mut rest = rest;
        letters.iter().all(|choice| {
            let digits = rest.strip_prefix(|it| choice.contains(it)).unwrap_or("");
            rest = digits.trim_start_matches(|it: char| it.is_ascii_digit());
            is_harmless_number(&digits[..digits.len() - rest.len()])
        }) && rest.is_empty()
    };
    let matrix = word.strip_prefix("LinAlgMatrix").or(word.strip_prefix('m'));
    public::is_type_word(word)
        || is_harmless_number(word)
        || is_sized(word, &["v", "if"])
        || word.strip_prefix('i').is_some_and(is_harmless_number)
        || matrix.is_some_and(|rest| is_sized(rest, &["C", "M", "N", "U", "S"]))
}

/// Whether a target triple has only listed parts.
pub(super) fn is_triple(text: &str) -> bool {
    text.split('-').all(public::is_triple_part)
}

/// Whether a text has the shape of a data layout, which leaves no room for a word.
pub(super) fn is_data_layout(text: &str) -> bool {
    let is_field = |field: &str| {
        let number = field.trim_start_matches(|it: char| it.is_ascii_alphabetic());
        field.len() - number.len() <= 2 && is_size_or_empty(number)
    };
    let is_spec = |spec: &str| match spec.split_once(':') {
        Some(("m", mangling)) => mangling.len() == 1,
        Some((first, sizes)) => is_field(first) && sizes.split(':').all(is_size_or_empty),
        None => is_field(spec),
    };
    text.split('-').all(is_spec)
}

/// Whether a data layout may have this for a size in bits or an address space.
fn is_size_or_empty(text: &str) -> bool {
    text.is_empty() || is_numbered(text) && (text.len() <= 3 || is_plain(text))
}

/// Whether a word is the compiler's by its form, and has numbers that its author chose.
pub(super) fn spells_numbers(word: &str) -> bool {
    is_type_word(word) && !public::is_type_word(word) || is_system_value(word)
}

/// Whether a text names only registers and their classes, as inline assembly's `=v,~{memory}` does.
pub(super) fn is_constraints(text: &str) -> bool {
    let is_register = |word: &str| {
        let name = word.trim_end_matches(|it: char| it.is_ascii_digit());
        let clobbered = ["memory", "dirflag", "fpsr", "flags", "exec", "vcc", "scc"];
        name.is_ascii() && name.len() <= 2 && word.len() <= 5 || clobbered.contains(&word)
    };
    words(text).all(|word| is_register(&text[word]))
}

/// Whether compilers write this whole string, in metadata or as an attribute's key or value.
pub(super) fn is_compilers_string(text: &str) -> bool {
    let is_item = |item: &str| {
        let feature = item.strip_prefix(['+', '-']).filter(|name| public::is_argument(name));
        let is_processor = item.starts_with("gfx") && public::is_argument(item);
        public::is_llvm_name(item) || is_harmless_number(item) || feature.is_some() || is_processor
    };
    public::is_llvm_phrase(text)
        || is_type_word(text)
        || is_system_value(text)
        || text.split(',').all(is_item)
}

/// Whether a text is a system value, in any case and with any index. DXIL's validator checks these.
fn is_system_value(text: &str) -> bool {
    let name = text.trim_end_matches(|it: char| it.is_ascii_digit()).to_ascii_lowercase();
    name.starts_with("sv_") && text.len() - name.len() <= 2 && public::is_llvm_name(&name)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(name: &str) -> Option<Vec<&str>> {
        let known =
            |text: &str| ["struct.Leaf", "Bark"].into_iter().find(|it| text.starts_with(it));
        let parts = chosen_parts(name, |text| known(text).map(str::len))?;
        Some(parts.into_iter().map(|part| &name[part]).collect())
    }

    #[test]
    fn finds_what_an_author_chose_in_a_reserved_name() {
        let cases: [(&str, &[&str]); 11] = [
            ("llvm.memcpy.p0.p3.i64", &[]),
            ("llvm.amdgcn.image.sample.2d.v4f32.f32", &[]),
            ("llvm.dx.resource.getpointer.p0.tdx.RawBuffer_s_struct.Leafs_0_0t", &["struct.Leaf"]),
            ("llvm.ssa.copy.sl_s_Barkss_Barkss", &["Bark", "Bark"]),
            (
                "llvm.spv.resource.getpointer.p11.tspirv.VulkanBuffer_a0s_Gones_12_1t",
                &["Gones_12_1t"],
            ),
            ("dx.op.linAlgMatVecMul.v4f32.mC9M4N8U1S0", &[]),
            ("dx.op.createHandleForLib.class.RWStructuredBuffer<vector<float, 1> >", &[]),
            ("dx.alignment.legacy.struct.Leaf", &["Leaf"]),
            (r"dx.hl.op.rn.i32 (i32, %\22class.Buffer<Leaf>\22*)", &["Leaf"]),
            ("dx.op.sway.f32", &["sway"]),
            ("__spirv_BuiltInGlobalInvocationId", &[]),
        ];
        for (name, expected) in cases {
            assert_eq!(chosen(name).as_deref(), Some(expected), "{name}");
        }
    }

    #[test]
    fn a_prefix_reserves_nothing() {
        for name in ["llvm.sway", "llvm.sin.sway", "llvm.dx.sway.f32", "dx.sway", "__spirv_Sway"] {
            assert_eq!(chosen(name), None, "{name}");
        }
    }
}
