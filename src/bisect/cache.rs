//! The kept files of the builds that one recipe has made, for later steps and bisections.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use serde::{Deserialize, Serialize};

use super::worktree::remove;
use crate::manifest::Manifest;
use crate::output::{digest_of_tree, write_whole};

/// What is known of one cached build. It is written last, so a build without one is not whole.
#[derive(Serialize, Deserialize)]
pub(super) struct Record {
    /// The user's files that went into the build.
    pub inputs: Manifest,
    /// Every file that the build left, kept or not.
    pub made: BTreeSet<PathBuf>,
    /// The digest of the kept files.
    kept: String,
}

pub(super) struct BuildCache {
    pub folder: PathBuf,
    /// The files and folders to keep, from the worktree's top.
    pub keep: Vec<PathBuf>,
}

impl BuildCache {
    fn record_path(&self, commit: &str) -> PathBuf {
        self.folder.join(commit).with_extension("json")
    }

    /// The record of a commit's build, if its inputs are as they were.
    pub(super) fn record(&self, commit: &str) -> Option<Record> {
        let record: Record =
            serde_json::from_slice(&fs::read(self.record_path(commit)).ok()?).ok()?;
        record.inputs.first_change().is_none().then_some(record)
    }

    /// Puts a commit's build into the worktree, if it is cached and has not changed.
    pub(super) fn restore(&self, commit: &str, tree: &Path) -> Result<Option<Record>> {
        let kept = self.folder.join(commit);
        let is_intact =
            |record: &Record| digest_of_tree(&kept).is_ok_and(|digest| digest == record.kept);
        let Some(record) = self.record(commit).filter(is_intact) else { return Ok(None) };
        self.copy(&kept, tree).map(|()| Some(record))
    }

    pub(super) fn store(
        &self,
        commit: &str,
        tree: &Path,
        inputs: Manifest,
        made: BTreeSet<PathBuf>,
    ) -> Result<()> {
        let kept = self.folder.join(commit);
        self.discard(commit)?;
        self.copy(tree, &kept)?;
        // JSON can hold only a path that is Unicode.
        let made = made.into_iter().filter(|path| path.to_str().is_some()).collect();
        let record = Record { inputs, made, kept: digest_of_tree(&kept)? };
        write_whole(&self.record_path(commit), &serde_json::to_vec(&record)?)
    }

    pub(super) fn discard(&self, commit: &str) -> Result<()> {
        let both = [self.record_path(commit), self.folder.join(commit)];
        both.iter().try_for_each(|path| remove(path)).context("cannot tidy the cache of builds")
    }

    fn copy(&self, from: &Path, to: &Path) -> Result<()> {
        self.keep.iter().try_for_each(|path| {
            let (from, to) = (from.join(path), to.join(path));
            remove(&to)
                .and_then(|()| oracles::files::copy_tree(&from, &to))
                .with_context(|| format!("cannot copy {}", from.display()))
        })
    }
}
