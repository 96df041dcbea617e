//! Reads a repository's commits. The only module that uses git2, and it never writes. git2
//! never fetches either, so what a partial clone lacks stays unknown.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, anyhow, bail};
use git2::{DiffOptions, ErrorCode, ObjectType, Oid, Patch, Repository, Sort, Tree, TreeEntry};
use oracles::text::decode;

use super::search::{Graph, Node};

/// Which parents of a merge a search follows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Parents {
    All,
    First,
}

/// What a commit says and does.
pub(super) struct Change {
    pub message: String,
    /// The files in which it differs from its parent. `None` if it has several, or trees are missing.
    pub files: Option<Vec<ChangedFile>>,
}

pub(super) struct ChangedFile {
    pub path: String,
    /// The file's contents before and after the commit, where it exists.
    blobs: [Option<Oid>; 2],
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

    /// What a candidate of the graph changes.
    pub(super) fn change(&self, graph: &Graph, at: usize) -> Result<Change> {
        let commit = self.repository.find_commit(self.oid(&graph.nodes[at].id)?)?;
        let changed = || {
            let mut files = Vec::new();
            let trees = [Some(commit.parent(0)?.tree_id()), Some(commit.tree_id())];
            self.compare(trees, "", &mut files).map(|()| files)
        };
        let files = (graph.nodes[at].parents.len() == 1).then(changed).and_then(Result::ok);
        Ok(Change { message: decode(commit.message_bytes()), files })
    }

    /// Adds the files in which two trees differ. It reads no blob, and no folder that they share.
    fn compare(
        &self,
        trees: [Option<Oid>; 2],
        folder: &str,
        files: &mut Vec<ChangedFile>,
    ) -> Result<(), git2::Error> {
        let [old, new] = trees.map(|id| id.map(|id| self.repository.find_tree(id)).transpose());
        let (old, new) = (old?, new?);
        let [mut old, mut new] =
            [&old, &new].map(|tree| tree.iter().flat_map(Tree::iter).peekable());
        let is_folder = |entry: &TreeEntry| entry.kind() == Some(ObjectType::Tree);
        // git sorts a folder as if its name ended with a slash.
        let key = |entry: &TreeEntry| {
            [entry.name_bytes(), if is_folder(entry) { b"/" } else { b"" }].concat()
        };
        loop {
            let entries = match (old.peek(), new.peek()) {
                (None, None) => return Ok(()),
                (Some(before), Some(after))
                    if before.id() == after.id() && before.name_bytes() == after.name_bytes() =>
                {
                    (_, _) = (old.next(), new.next());
                    continue;
                }
                (Some(before), Some(after)) if key(before) == key(after) => {
                    [old.next(), new.next()]
                }
                (Some(before), after) if after.is_none_or(|after| key(before) < key(after)) => {
                    [old.next(), None]
                }
                _ => [None, new.next()],
            };
            let ids = entries.each_ref().map(|entry| entry.as_ref().map(TreeEntry::id));
            let Some(entry) = entries.iter().flatten().next() else { continue };
            let path = format!("{folder}{}", String::from_utf8_lossy(entry.name_bytes()));
            match is_folder(entry) {
                true => self.compare(ids, &(path + "/"), files)?,
                false => files.push(ChangedFile { path, blobs: ids }),
            }
        }
    }

    /// The changed lines of a file, each hunk under the start of the function that it is in.
    pub(super) fn patch(&self, file: &ChangedFile) -> Option<String> {
        let [old, new] =
            file.blobs.map(|id| id.map(|id| self.repository.find_blob(id)).transpose());
        let blobs = [old.ok()?, new.ok()?];
        let [old, new] =
            blobs.each_ref().map(|blob| blob.as_ref().map_or(&[][..], |blob| blob.content()));
        let mut options = DiffOptions::new();
        let mut patch =
            Patch::from_buffers(old, None, new, None, Some(options.context_lines(0))).ok()?;
        Some(String::from_utf8_lossy(&patch.to_buf().ok()?).into_owned())
    }
}
