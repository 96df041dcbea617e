//! LLVM IR as text.
