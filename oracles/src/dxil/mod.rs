//! DXIL apart from compiling it: converting its binaries, taking DXC's pipeline apart, and
//! translating it to SPIR-V.

mod binary;
mod bitstream;
mod container;
mod pipeline;
mod symbols;
mod translator;

pub use binary::{Converter, is_old_bitcode};
pub use container::Container;
pub use pipeline::{Pass, Pipeline, makes_spirv};
pub use translator::{TRANSLATOR, Translator};
