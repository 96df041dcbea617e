//! The `triage` job.
