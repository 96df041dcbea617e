//! SPIR-V, as assembly and as a binary.
