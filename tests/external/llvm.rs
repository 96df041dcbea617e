//! Tests of llvm.
