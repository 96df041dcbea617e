//! What may fill a slot of a message: numbers, names, places and symbols, each by a rule of its own.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::arguments::is_our_file;
use super::prose::mangled_names;
use super::words::{pieces, without_digits, words};
use super::{Audit, Concern, Lexicon, Survivor, public};
use crate::edit::Span;
use crate::hlsl::Hlsl;
use crate::language::{Dialect, Hints};
use crate::lexicon::numbers::Number;
use crate::lexicon::public::messages::{self, Usage};
use crate::llvm::Llvm;
use crate::spirv::Spirv;

/// A number of more digits could be a year or a changelist, unless its place says what it counts.
const MOST_DIGITS: usize = 3;
/// No compiler's module is larger, so a greater offset is some other number.
const LARGEST_MODULE: u64 = 0x2000_0000;
/// Where macOS loads a program, which its offsets include.
const MACOS_BASE: u64 = 0x1_0000_0000;

/// The words that frame a message, whoever prints it.
const LABELS: &str = "error Error ERROR fatal warning WARNING note remark Assertion assertion \
    assert failed file File line function Func at in from to exception throw Aborted Killed wine \
    SIGSEGV SIGABRT SIGILL SIGFPE SIGBUS SIGTRAP SIGKILL SIGTERM";
/// What C++ compilers print in a function's declaration, and no assertion need have.
const DECLARATION_WORDS: &str = "const volatile unsigned signed int long short char bool void float \
    double auto decltype static virtual typename class struct enum operator with anonymous \
    namespace lambda nullptr this sizeof new return true false __cdecl";
/// The libraries of public compilers and of systems, without `lib`, a version and an extension.
const LIBRARIES: &str = "LLVM clang clang-cpp dxcompiler dxil glslang SPIRV SPIRV-Tools \
    SPIRV-Tools-opt SPIRV-Tools-shared LLVMSPIRVLib slang slang-compiler slang-glslang \
    shaderc_shared vulkan vulkan_lvp vulkan_radeon vulkan_intel vk_swiftshader d3dcompiler_47 c \
    stdc++ c++ ntdll ucrtbase kernelbase unmapped";

/// Where a word stands. Each setting admits what those before it do.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Setting {
    /// In a line that fits no message.
    Bare,
    /// Beside a message, where that has no slot.
    Message,
    Slot,
    /// In an instruction or a line of a shader.
    Code,
    /// In a compiler's own code, as an assertion quotes it.
    Condition,
}

pub(super) fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is well formed")
}

fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|known| known == word)
}

/// Says whether a field is public. `None` leaves its words to be judged one by one.
type Rule = fn(&Audit, &Captures) -> Option<bool>;

/// Each kind of field, with its rule. The first that covers a word decides.
const FIELDS: [(&str, Rule); 16] = [
    (r"<(?:path|address|private)>", |_, _| Some(true)),
    (r"([\w.+-]*)\+0x([0-9a-f]+)\b", |audit, found| {
        let offset = u64::from_str_radix(&found[2], 16).unwrap_or(u64::MAX);
        let offset = offset.checked_sub(MACOS_BASE).unwrap_or(offset);
        Some(
            offset < 0x1000 && found[1].is_empty()
                || offset < LARGEST_MODULE && audit.is_module(&found[1]),
        )
    }),
    (r"\b[A-Za-z][\w.+-]*\w", |audit, found| {
        // Some programs are named by plain words.
        let is_name = found[0].contains(['.', '-']) || public::is_compiler(&found[0]);
        (is_name && audit.is_module(&found[0])).then_some(true)
    }),
    (
        r"(\w[\w.+-]*\.[a-z]+)\b(?:(?::[0-9]{1,5}\b){1,2}|\([0-9]{1,5}\)|, line [0-9]{1,5}\b)?",
        |audit, found| {
            let (stem, extension) = found[1].split_once('.')?;
            let is_public = messages::usage(&messages::key_of(&found[1])).has(Usage::FILE)
                || audit.allowed.contains(&found[1])
                || public::is_file_extension(extension)
                    && audit.is_value(stem, Setting::Bare)
                    && audit.has_only_counts(&found[0]);
            let is_source = is_among("c cc cpp h hpp inc", extension);
            Some(is_public).filter(|_| is_public || is_source)
        },
    ),
    (r"\b(?:llvm|dx|spirv)\.[\w.]+", |audit, found| {
        let name = found[0].trim_end_matches('.');
        audit.code(&Llvm::new(Hints::default()), &format!("@{name}")).is_empty().then_some(true)
    }),
    (r"\b[A-Za-z_]\w*(?:::~?[A-Za-z_]\w*)+", |audit, found| Some(audit.is_symbol(&found[0]))),
    (r"\b_Z\w+", |audit, found| {
        let names = mangled_names(&found[0])?;
        let are_public = names.iter().all(|name| audit.is_value(name, Setting::Slot));
        Some(are_public && audit.has_only_counts(&found[0]))
    }),
    // The name of an exception's type, as `typeid` gives it.
    (r"\bN[0-9]\w+E\b", |audit, found| {
        let mangled = format!("_Z{}", &found[0]);
        let names = mangled_names(&mangled)?;
        let spelt: String = names.iter().map(|name| format!("{}{name}", name.len())).collect();
        Some(found[0] == format!("N{spelt}E") && audit.is_symbol(&names.join("::")))
    }),
    // A name as DXC mangles it, where the capitals between the names are codes.
    (r"(?:\\01)?\?(\w+)@([\w@?$]*)", |audit, found| {
        let is_code = |word: &str| !word.contains(char::is_lowercase);
        let is_public =
            |(_, word)| is_code(word) || audit.is_value(without_code(word), Setting::Slot);
        // The scopes come first, and have no codes.
        let scopes = found[2].split(['?', '$']).next().unwrap_or_default().split('@');
        let mut names = scopes.take_while(|scope| !scope.is_empty()).chain([&found[1]]);
        Some(
            names.all(|name| audit.is_value(name, Setting::Slot))
                && words(&found[2]).all(is_public)
                && audit.has_only_counts(&found[2]),
        )
    }),
    // A virtual register with its class, then a value's name.
    (
        r"%[0-9]{1,5}:(?:v?[ifp]?id|type|anyid|_|[savx]?(?:gpr|reg|cc)(?:_[0-9]{1,3})?)\b",
        |audit, found| Some(audit.has_only_counts(&found[0])),
    ),
    (r"%([\w.]+)", |audit, found| Some(audit.is_local_name(&found[1]))),
    // A line or an id.
    (r"(?:\bline |!)[0-9]+\b|\b[0-9]+\[%", |audit, found| Some(audit.has_only_counts(&found[0]))),
    // A diagnostic's number, or a status of Windows.
    (
        r"\b(?:error|warning)[ \[][EX]?[0-9]{1,5}\b|\b(?i:0x(?:8000[04]0|80aa00|8007..|c0000.|e06d73|e00000)[0-9a-f]{2})\b",
        |_, _| Some(true),
    ),
    (r"\b[0-9]\.[0-9]+e[-+][0-9]{2}\b", |_, found| is_plain(&found[0]).then_some(true)),
    (r"\b\w[\w.]*(?:-[\w.]*){2,3}\b", |_, found| {
        found[0].split('-').all(public::is_triple_part).then_some(true)
    }),
    // A pipeline of LLVM's passes with their options.
    (r#"Running pass "([\w<>(),;=-]+)"#, |_, found| {
        let is_listed = |item: &str| {
            let is_string = |name| messages::usage(&messages::key_of(name)).has(Usage::STRING);
            item.len() <= MOST_DIGITS
                || !item.contains(char::is_uppercase) && public::is_argument(item)
                || is_string(item.trim_start_matches("no-"))
        };
        found[1].split(|sign| "<>(),;=".contains(sign)).all(is_listed).then_some(true)
    }),
];

/// A part of a name that DXC has mangled, without the capitals that come before it.
fn without_code(word: &str) -> &str {
    word.find(char::is_lowercase).map_or(word, |at| &word[at.saturating_sub(1)..])
}

impl Audit {
    /// The parts of a line that have a form of their own, each with whether it is public.
    pub(super) fn fields(&self, line: &str) -> Vec<(Span, bool)> {
        static PATTERNS: LazyLock<Vec<Regex>> =
            LazyLock::new(|| FIELDS.iter().map(|(pattern, _)| regex(pattern)).collect());
        let mut fields = Vec::new();
        for (pattern, (_, rule)) in PATTERNS.iter().zip(FIELDS) {
            let judged = |found: Captures| Some((found.get_match().range(), rule(self, &found)?));
            fields.extend(pattern.captures_iter(line).filter_map(judged));
        }
        fields
    }

    /// Whether a word may stand outside a message's own strings.
    pub(super) fn is_value(&self, word: &str, setting: Setting) -> bool {
        // A type, a register or the size of a matrix.
        static TYPE: LazyLock<Regex> = LazyLock::new(|| {
            regex(
                r"^(?:(?:mat[2-4])?v[0-9]{1,2})?(?:[ifspcbtu][0-9]{1,3}|[0-9]{1,2}[xX][0-9]{1,2}|float|half|double|bool|u?(?:int|long|short|char))$",
            )
        });
        if self.is_accepted(word) || self.allowed.contains(word) {
            return true;
        }
        // A ticket such as `T48213` has the shape of a new name too.
        if (self.is_ours(word) || is_our_file(word)) && self.has_only_counts(word) {
            return true;
        }
        if word.starts_with(|first: char| first.is_ascii_digit()) {
            let digits = word.trim_start_matches("0x").trim_end_matches(['u', 'U', 'L', 'D']);
            let is_short = digits.trim_start_matches('0').len() <= MOST_DIGITS
                && (word.starts_with("0x") || digits.bytes().all(|byte| byte.is_ascii_digit()));
            return is_plain(word)
                || setting >= Setting::Message && TYPE.is_match(word)
                || setting >= Setting::Message && is_short
                || setting == Setting::Condition && messages::usage(word).has(Usage::ASSERTED);
        }
        if word.len() == 1 || is_among(LABELS, word) {
            return true;
        }
        let usage = messages::usage(word);
        // A compiler's code is no place for the shader's names, so they meet there only by chance.
        if setting == Setting::Condition {
            return usage.has(Usage::IDENTIFIER) || is_among(DECLARATION_WORDS, word);
        }
        let is_compound = is_compound(word);
        // A compiler may put a prefix of its own before one of the shader's names.
        let is_prefixed =
            word.rfind('_').map(|at| word.split_at(at + 1)).is_some_and(|(prefix, name)| {
                self.is_ours(name) && self.is_accepted(name) && self.is_lone_string(prefix)
            });
        let is_named =
            usage.has(Usage::IDENTIFIER) || usage.has(Usage::STRING) && is_compound || is_prefixed;
        let may_be_keyword = setting >= Setting::Slot || setting == Setting::Message && is_compound;
        may_be_keyword && (is_keyword(word) || TYPE.is_match(word))
            || setting >= Setting::Message && is_named && !self.private.contains_key(word)
    }

    /// Whether each number in a text is small or plain, or could count the result's lines or values.
    fn has_only_counts(&self, text: &str) -> bool {
        pieces(text, |it| it.is_ascii_digit()).all(|(_, number)| {
            number.len() <= MOST_DIGITS
                || self.is_accepted(number)
                || is_plain(number)
                || number.parse().is_ok_and(|count: usize| count <= self.result_bytes)
        })
    }

    /// Whether a plain word is a whole string of a public compiler, and no name of the original.
    pub(super) fn is_lone_string(&self, word: &str) -> bool {
        !word.starts_with(|first: char| first.is_ascii_digit())
            && !self.private.contains_key(word)
            && messages::usage(word).has(Usage::STRING)
    }

    /// Whether a compiler has made up the name of a value, as it does `if.then2` and `_ptr_Input_int`.
    fn is_local_name(&self, name: &str) -> bool {
        let is_public = |part: &str| {
            let stem = without_digits(part);
            let spellings = [stem.to_owned(), format!("_{stem}_"), format!("{stem}_")];
            let is_own = !stem.contains(char::is_uppercase)
                && spellings.iter().any(|spelling| self.is_lone_string(spelling));
            self.is_value(part, Setting::Slot)
                || self.has_only_counts(part) && (stem.len() <= 1 || is_own || self.is_ours(stem))
        };
        name.split('.').all(|part| is_public(part) || part.split('_').all(is_public))
    }

    /// Whether a public compiler has a function or a type of this qualified name.
    fn is_symbol(&self, name: &str) -> bool {
        let parts: Vec<&str> = name.split("::").map(|part| part.trim_start_matches('~')).collect();
        let is_public = |at: usize| {
            let (part, usage) = (parts[at], messages::usage(parts[at]));
            self.allowed.contains(part)
                || usage.has(Usage::IDENTIFIER)
                || part == "operator"
                || match at.checked_sub(1).map(|before| parts[before]) {
                    Some(scope) => scope == part || messages::has_member(scope, part),
                    None if parts.len() > 1 => usage.has(Usage::SCOPE),
                    None => part.len() == 1 || messages::has_member("", part),
                }
        };
        self.allowed.contains(name) || (0..parts.len()).all(is_public)
    }

    /// Whether a program or a library is public, such as `libLLVM.so.22.1`.
    fn is_module(&self, name: &str) -> bool {
        static LIBRARY: LazyLock<Regex> = LazyLock::new(|| {
            let version = r"(?:\.0)?(?:[-.](?:20[0-9]{2}|[0-9]{1,2})){0,3}(?:git)?";
            regex(&format!(r"^(?:lib)?([^.]+?){version}(?:\.(?:so|dll|dylib){version})?$"))
        });
        public::is_compiler(name)
            || self.allowed.contains(name)
            || LIBRARY.captures(name).is_some_and(|found| {
                is_among(LIBRARIES, &found[1])
                    || found[1].starts_with("LLVM")
                        && messages::usage(&found[1][4..]).has(Usage::SCOPE)
            })
    }

    /// What is not public in a frame: a function with its place, or a module with an offset.
    pub fn frame(&self, frame: &str) -> Vec<Survivor> {
        static UNNAMED: LazyLock<Regex> =
            LazyLock::new(|| regex(r"::(?:\$_[0-9]{1,2}|[{'`]?lambda[#0-9]{0,3}['}]?)"));
        let function = frame.split(" (").next().unwrap_or_default();
        let is_public = match function.contains("+0x") || frame.ends_with("(no symbols)") {
            true => return self.log(frame, super::Excerpt::Lines),
            // What follows a lambda's name is a function's own again.
            false => UNNAMED.split(function).all(|part| {
                let part = part.trim_start_matches("::");
                part.is_empty() || self.is_symbol(part)
            }),
        };
        if !is_public {
            return [self.denied_in(frame), vec![Survivor::whole(frame, Concern::Unknown)]]
                .concat();
        }
        let place = " ".repeat(function.len()) + &frame[function.len()..];
        [self.denied_in(function), self.log(&place, super::Excerpt::Lines)].concat()
    }
}

/// Whether a name is more than one plain word.
fn is_compound(word: &str) -> bool {
    static JOINT: LazyLock<Regex> = LazyLock::new(|| regex("[_0-9]|[a-z][A-Z]|[A-Z]{2}[a-z]"));
    JOINT.is_match(word)
}

/// Whether a shading language or an IR has this word.
fn is_keyword(word: &str) -> bool {
    let spirv = Spirv::new(Hints::default());
    public::is_llvm_name(word)
        || public::is_type_word(word)
        || spirv.is_public(word)
        || spirv.is_public(&format!("Op{word}"))
        || [Dialect::Hlsl, Dialect::Glsl, Dialect::Slang]
            .into_iter()
            .any(|dialect| Hlsl::of(dialect).is_public(word))
}

/// Whether a text is a plain number, spelt as C would.
fn is_plain(text: &str) -> bool {
    Hlsl::new(Hints::default()).number(text).is_some_and(Number::is_plain)
}
