//! The verdicts so far, saved after each step so that a stopped bisection resumes.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::time::Duration;

use crate::problem::Usage;
use crate::problem::retry::{Mark, Tally};
use anyhow::{Context as _, Result};
use oracles::signature::Signature;
use serde::{Deserialize, Serialize};

use crate::manifest::{Dependencies, Manifest};
use crate::output::write_whole;
use crate::stored;

const FORMAT: u32 = 2;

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
    /// The ordinary error with which the compiler rejected the input, without its place.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) error: Option<String>,
    /// What the input costs at the good end, if the other steps are compared with that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) baseline: Option<Usage>,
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
    /// The failure's stack, with the source files if they are known.
    #[serde(default)]
    pub(super) stack: Vec<String>,
    pub(super) steps: Vec<Step>,
    /// Stands for the limits and the variables that the steps ran with. Format 1 lacks it.
    settings: Option<String>,
    /// What each step's verdict rests on, by the step's id. A step without one is repeated on resuming.
    #[serde(default)]
    pub(super) manifests: BTreeMap<String, Manifest>,
}

impl Journal {
    pub(super) fn new(settings: String) -> Self {
        let (failure, stack, steps, manifests) = Default::default();
        Journal { format: FORMAT, failure, stack, steps, settings: Some(settings), manifests }
    }

    /// Format 1 has no manifests, so its steps rest on the `known` files as they were when it was saved.
    pub(super) fn load(path: &Path, known: impl Fn(&str) -> Dependencies) -> Result<Option<Self>> {
        let read = || {
            let mut journal = stored::parse::<Journal>(&fs::read(path)?, FORMAT)?;
            journal.failure = journal.failure.into_iter().map(Signature::migrated).collect();
            if std::mem::replace(&mut journal.format, FORMAT) == 1 {
                let saved = path.metadata()?.modified()? + Duration::from_nanos(1);
                let manifest =
                    |step: &Step| (step.id.clone(), Manifest::take(&known(&step.id), saved));
                journal.manifests = journal.steps.iter().map(manifest).collect();
            }
            anyhow::Ok(journal)
        };
        path.exists()
            .then(read)
            .transpose()
            .with_context(|| format!("cannot resume from {}", path.display()))
    }

    /// Forgets each verdict that no longer holds, and says why if there is one.
    pub(super) fn forget_stale(&mut self, settings: String) -> Option<String> {
        let has_other_settings =
            self.settings.replace(settings.clone()).is_some_and(|then| then != settings);
        let change = |step: &Step| match self.manifests.get(&step.id) {
            _ if has_other_settings => {
                Some("the limits, the folder or the variables have changed".to_owned())
            }
            Some(manifest) => manifest.first_change().map(|what| format!("{what} has changed")),
            None => Some("it is not known what the compiler has read".to_owned()),
        };
        let mut changes: Vec<Option<String>> = self.steps.iter().map(change).collect();
        let reason = changes.iter().flatten().next().cloned();
        // The first step that failed has told all the others what to look for, and a baseline what to compare with.
        let first = self.steps.iter().position(|step| step.runs.failed > 0);
        let baseline = self.steps.iter().position(|step| step.baseline.is_some());
        if first.into_iter().chain(baseline).any(|at| changes[at].is_some()) {
            changes.fill(reason.clone());
            self.failure.clear();
        }
        let mut changes = changes.into_iter();
        self.steps.retain(|_| changes.next().flatten().is_none());
        reason
    }

    pub(super) fn save(&self, path: &Path) -> Result<()> {
        write_whole(path, &serde_json::to_vec_pretty(self)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn opens_each_format() {
        for sample in [
            &include_bytes!("../../corpus/stored/bisect-state-1.json")[..],
            include_bytes!("../../corpus/stored/bisect-state-2.json"),
        ] {
            let journal: Journal = stored::parse(sample, FORMAT).unwrap();
            assert_eq!(journal.failure.len(), 1);
            let verdicts: Vec<Mark> = journal.steps.iter().map(|step| step.verdict).collect();
            assert_eq!(verdicts, [Mark::Fails, Mark::Passes, Mark::Skipped]);
        }
    }

    #[test]
    fn refuses_a_newer_format() {
        let error = stored::parse::<Journal>(br#"{"format": 3}"#, FORMAT).unwrap_err();
        assert!(error.to_string().contains("a newer shaderbug"), "{error}");
    }
}
