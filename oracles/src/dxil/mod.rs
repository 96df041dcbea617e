//! What DXC's library is run for besides compiling: converting its binaries, and taking its
//! pipeline apart.

mod binary;
mod pipeline;

pub use binary::{Converter, is_old_bitcode};
pub use pipeline::{Pass, Pipeline, makes_spirv};
