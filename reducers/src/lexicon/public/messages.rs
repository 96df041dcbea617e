//! What public compilers can print: their messages, symbols and files, as digests.
//!
//! `scripts/list-public-messages` writes `messages.bin`. Each row has the first bytes of the SHA-256
//! of a key, and then its `Usage`. The rows are sorted. A key is the words of a text with one blank
//! between them, or two such keys on two lines, of which the second follows the first.
//!
//! The table is derived from the work of these projects, and holds none of their text:
//!
//! | Project | Source | Released programs |
//! |---|---|---|
//! | LLVM and clang | 21.1.0 | 21.1.8, 22.1.0, 23.1.3 |
//! | DirectXShaderCompiler | 9a3e225d, and the HLSL and SPIR-V parts of v1.8.2407 | |
//! | Slang | bec577b3 | 2026.14.1 |
//! | glslang | 90afccfb, e1b562a | 16.6.0 |
//! | SPIRV-Tools | 47c74f48, v2025.3 | 2026.4 |
//! | Mesa, SPIRV-Cross, SPIRV-LLVM-Translator | | Those of `scripts/install-test-compilers` |

use std::collections::HashMap;
use std::sync::LazyLock;

use sha2::{Digest, Sha256};

use crate::lexicon::words::words;

const DIGEST_BYTES: usize = 6;
static TABLE: &[u8] = include_bytes!("messages.bin");

/// The ways in which public compilers use a text.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Usage(u8);

impl Usage {
    /// A whole string, or all that a message has between two slots.
    pub const STRING: Usage = Usage(1);
    /// A string that a value may come before.
    pub const SLOT_BEFORE: Usage = Usage(2);
    /// A string that a value may follow.
    pub const SLOT_AFTER: Usage = Usage(4);
    /// A name in a compiler's code that is more than one plain word.
    pub const IDENTIFIER: Usage = Usage(8);
    /// A class or a namespace.
    pub const SCOPE: Usage = Usage(16);
    /// A name or a number in the condition of an assertion.
    pub const ASSERTED: Usage = Usage(32);
    /// The name of a source file.
    pub const FILE: Usage = Usage(64);

    pub fn has(self, other: Usage) -> bool {
        self.0 & other.0 != 0
    }
}

/// The strings of `sentences.txt`, by their keys.
static SENTENCES: LazyLock<HashMap<String, u8>> = LazyLock::new(|| {
    let mut strings = HashMap::new();
    for line in include_str!("sentences.txt").lines().filter(|line| !line.starts_with('#')) {
        let parts: Vec<&str> = line.split("{}").collect();
        for (at, part) in parts.iter().enumerate() {
            let before = if at > 0 { Usage::SLOT_BEFORE.0 } else { 0 };
            let after = if at + 1 < parts.len() { Usage::SLOT_AFTER.0 } else { 0 };
            *strings.entry(key_of(part)).or_default() |= Usage::STRING.0 | before | after;
        }
    }
    strings
});

pub(crate) fn key_of(text: &str) -> String {
    words(text).map(|(_, word)| word).collect::<Vec<_>>().join(" ")
}

pub(crate) fn usage(key: &str) -> Usage {
    let digest = Sha256::digest(key);
    let (rows, _) = TABLE.as_chunks::<{ DIGEST_BYTES + 1 }>();
    let found = rows.binary_search_by(|row| row[..DIGEST_BYTES].cmp(&digest[..DIGEST_BYTES]));
    let listed = found.map_or(0, |at| rows[at][DIGEST_BYTES]);
    Usage(listed | SENTENCES.get(key).copied().unwrap_or(0))
}

/// Whether a message has these two strings in this order, with at most a slot between them.
pub(crate) fn follows(before: &str, after: &str) -> bool {
    usage(&format!("{before}\n{after}")).has(Usage::STRING)
}

/// Whether a class or a namespace has a member whose name is this plain word. An empty `scope`
/// stands for any.
pub(crate) fn has_member(scope: &str, name: &str) -> bool {
    follows(&format!("{scope}::"), name)
}
