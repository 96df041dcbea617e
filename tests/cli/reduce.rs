//! Tests of reduce.
