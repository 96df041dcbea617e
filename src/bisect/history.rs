//! Reads a repository's commits. The only module that uses git2, and it never writes.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, anyhow, bail};
use git2::{ErrorCode, Oid, Repository, Sort};
use oracles::text::decode;

use super::search::{Graph, Node};

/// Which parents of a merge a search follows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Parents {
    All,
    First,
}

/// A repository's history. Commits go in and out as full hashes.
pub(super) struct History {
    repository: Repository,
    /// The repository's path, as the user wrote it.
    path: PathBuf,
}

impl History {
    pub(super) fn open(path: &Path) -> Result<Self> {
        let repository = Repository::discover(path).map_err(|error| match error.code() {
            ErrorCode::NotFound => anyhow!("{} is not a git repository", path.display()),
            _ => anyhow!("cannot open the repository {}: {}", path.display(), error.message()),
        })?;
        Ok(History { repository, path: path.to_owned() })
    }

    /// The `.git` folder that all the repository's worktrees share.
    pub(super) fn common_folder(&self) -> Result<PathBuf> {
        let folder = self.repository.commondir();
        dunce::canonicalize(folder).with_context(|| format!("cannot read {}", folder.display()))
    }

    pub(super) fn resolve(&self, revision: &str) -> Result<String> {
        match self.repository.revparse_single(revision).and_then(|found| found.peel_to_commit()) {
            Ok(commit) => Ok(commit.id().to_string()),
            Err(_) if self.repository.is_shallow() => {
                bail!("there is no revision {revision} here, and {}", self.how_to_deepen())
            }
            Err(error) => {
                bail!("unknown revision {revision} in {}: {}", self.path.display(), error.message())
            }
        }
    }

    /// What to tell the user on reaching a commit that has no parents here.
    pub(super) fn if_shallow(&self) -> String {
        match self.repository.is_shallow() {
            true => format!(", but {}", self.how_to_deepen()),
            false => String::new(),
        }
    }

    fn how_to_deepen(&self) -> String {
        let path = self.path.to_string_lossy();
        let quoted = shlex::try_quote(&path).unwrap_or_default();
        format!(
            "{path} is a shallow clone; deepen it with `git -C {quoted} fetch --tags --unshallow`, \
             or by a part with --deepen=N or --shallow-since=DATE"
        )
    }

    fn oid(&self, commit: &str) -> Result<Oid> {
        Ok(Oid::from_str_ext(commit, self.repository.object_format())?)
    }

    /// The first line of a commit's message.
    pub(super) fn subject(&self, commit: &str) -> String {
        let commit = self.oid(commit).ok().and_then(|oid| self.repository.find_commit(oid).ok());
        commit.as_ref().and_then(|commit| commit.summary_bytes()).map(decode).unwrap_or_default()
    }

    pub(super) fn merge_base(&self, one: &str, other: &str) -> Result<Option<String>> {
        match self.repository.merge_base(self.oid(one)?, self.oid(other)?) {
            Ok(base) => Ok(Some(base.to_string())),
            Err(error) if error.code() == ErrorCode::NotFound => Ok(None),
            Err(error) => Err(error).context("cannot read the history"),
        }
    }

    /// The commit `stride` first parents back, or the oldest if there are fewer.
    pub(super) fn back(&self, from: &str, stride: usize) -> Result<String> {
        let mut commit = self.repository.find_commit(self.oid(from)?)?;
        for _ in 0..stride {
            let Some(parent) = commit.parent_ids().next() else { break };
            commit = self.repository.find_commit(parent)?;
        }
        Ok(commit.id().to_string())
    }

    /// The commits of `old..new` as candidates, with their parents outside that range.
    pub(super) fn between(&self, old: &str, new: &str, follow: Parents) -> Result<Graph> {
        let mut walk = self.repository.revwalk()?;
        walk.set_sorting(Sort::TOPOLOGICAL | Sort::REVERSE)?;
        walk.push(self.oid(new)?)?;
        walk.hide(self.oid(old)?)?;
        if follow == Parents::First {
            walk.simplify_first_parent()?;
        }
        let mut nodes = Vec::new();
        let mut places = HashMap::new();
        for oid in walk {
            let commit = self.repository.find_commit(oid.context("cannot read the history")?)?;
            if commit.parent_count() == 0 && self.repository.is_shallow() {
                bail!("a part of the range is missing: {}", self.how_to_deepen());
            }
            let followed = if follow == Parents::First { 1 } else { usize::MAX };
            let parents = commit.parent_ids().take(followed).map(|parent| {
                *places.entry(parent).or_insert_with(|| {
                    nodes.push(Node::new(parent.to_string(), Vec::new(), false));
                    nodes.len() - 1
                })
            });
            let node = Node::new(commit.id().to_string(), parents.collect(), true);
            places.insert(commit.id(), nodes.len());
            nodes.push(node);
        }
        Ok(Graph { nodes })
    }
}
