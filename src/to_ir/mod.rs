//! Follows a failure down to IR.
