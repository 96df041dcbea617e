//! The `reduce` job.
