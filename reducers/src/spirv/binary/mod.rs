//! Turns a binary module into assembly of one instruction a line, and back, word for word.
//!
//! The text is what spirv-as reads. Whatever the grammar cannot explain is written as raw words,
//! `!7`, so that invalid modules and unknown opcodes survive. `rspirv`'s own parser gives up on
//! those, which is why only its tables are used.

mod assemble;
mod disassemble;
mod header;
mod literal;
mod operands;

pub use assemble::assemble;
pub use disassemble::disassemble;
pub use header::is_binary;
pub(super) use header::{Field, field_of};
pub(crate) use literal::from_half;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("it does not start with the 20 bytes of a SPIR-V header")]
    NoHeader,
    #[error("it has {0} bytes, which is not a whole number of SPIR-V words")]
    PartialWord(usize),
    #[error("line {line}: `{word}` cannot be assembled")]
    Word { line: usize, word: String },
}
