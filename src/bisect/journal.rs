//! The verdicts so far, saved after each step so that a stopped bisection resumes.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use crate::problem::retry::{Mark, Tally};
use anyhow::{Context as _, Result};
use oracles::signature::Signature;
use serde::{Deserialize, Serialize};

use crate::output::write_whole;
use crate::stored;

const FORMAT: u32 = 1;

/// Where a step's compiler came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum BuildOrigin {
    Built,
    Fetched,
    Cached,
    /// There was nothing to build.
    Given,
}

/// One test of one commit, compiler or pass limit.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Step {
    pub(super) id: String,
    pub(super) title: String,
    pub(super) verdict: Mark,
    /// Why the step was skipped.
    pub(super) reason: Option<String>,
    /// The step failed, and little more than "it crashed" says that the failure is the wanted one.
    pub(super) weak_match: bool,
    pub(super) source: BuildOrigin,
    pub(super) runs: Tally,
    pub(super) seconds: f64,
    /// The log's path from the output folder.
    pub(super) log: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Journal {
    format: u32,
    /// The failure as the failing end showed it. More than one if its crash site moves.
    pub(super) failure: Vec<Signature>,
    pub(super) steps: Vec<Step>,
}

impl Journal {
    pub(super) fn new() -> Self {
        Journal { format: FORMAT, failure: Vec::new(), steps: Vec::new() }
    }

    pub(super) fn load(path: &Path) -> Result<Option<Self>> {
        match fs::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            read => read
                .map_err(anyhow::Error::from)
                .and_then(|bytes| stored::parse::<Journal>(&bytes, FORMAT))
                .map(|journal| {
                    let failure = journal.failure.into_iter().map(Signature::migrated).collect();
                    Some(Journal { failure, ..journal })
                })
                .with_context(|| format!("cannot resume from {}", path.display())),
        }
    }

    pub(super) fn save(&self, path: &Path) -> Result<()> {
        write_whole(path, &serde_json::to_vec_pretty(self)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn opens_the_first_format() {
        let first = include_bytes!("../../corpus/stored/bisect-state-1.json");
        let journal: Journal = stored::parse(first, FORMAT).unwrap();
        assert_eq!(journal.failure.len(), 1);
        let verdicts: Vec<Mark> = journal.steps.iter().map(|step| step.verdict).collect();
        assert_eq!(verdicts, [Mark::Fails, Mark::Passes, Mark::Skipped]);
    }

    #[test]
    fn refuses_a_newer_format() {
        let error = stored::parse::<Journal>(br#"{"format": 2}"#, FORMAT).unwrap_err();
        assert!(error.to_string().contains("a newer shaderbug"), "{error}");
    }
}
