//! Our own worktree of a repository, and the files in it that git does not track.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};

use super::git;
use crate::manifest::Stamp;
use crate::output::{OutputDir, digest};

/// The folder beside the worktree that holds our own records and the cached builds.
const RECORDS: &str = "builds";
/// Links may form a circle.
const MOST_LINKS: usize = 40;

pub(super) struct Worktree {
    repository: PathBuf,
    /// The repository's own `.git`.
    common: PathBuf,
    /// The folder that holds the worktree, and perhaps a build's folder beside that.
    home: OutputDir,
    /// The path of `home` without links.
    real_home: PathBuf,
}

impl Worktree {
    pub(super) fn open(
        repository: &Path,
        common: PathBuf,
        cache: Option<&Path>,
    ) -> Result<Worktree> {
        let usual = std::env::var_os("XDG_CACHE_HOME")
            .map(PathBuf::from)
            .or(std::env::home_dir().map(|home| home.join(".cache")));
        let cache = cache
            .map(Path::to_owned)
            .or(usual.map(|caches| caches.join("shaderbug/bisect")))
            .context("name a folder for builds with --cache")?;
        let home = cache.join(digest(common.as_os_str().as_encoded_bytes()));
        let home = OutputDir::open(&home)
            .context("cannot use the worktree; --cache chooses another folder for it")?;
        Ok(Worktree {
            repository: repository.to_owned(),
            common,
            real_home: real(&home.path("")),
            home,
        })
    }

    /// The worktree stays in one place, so that incremental builds and compiler caches work.
    pub(super) fn tree(&self) -> PathBuf {
        self.home.path("tree")
    }

    pub(super) fn records(&self) -> PathBuf {
        self.home.path(RECORDS)
    }

    /// Whether a path is in the worktree or beside it, or leads there.
    pub(super) fn holds(&self, path: &Path) -> bool {
        path.starts_with(self.home.path("")) || real(path).starts_with(&self.real_home)
    }

    /// Every file or link that is not the commit's own, by a path that leads through no link.
    pub(super) fn untracked(&self) -> Result<BTreeMap<PathBuf, Stamp>> {
        let listed = git::run(&self.tree(), &["ls-files", "-z", "--recurse-submodules"])?;
        let tree = real(&self.tree());
        let tracked: HashSet<PathBuf> = listed.split('\0').map(|name| tree.join(name)).collect();
        let is_a_builds = |entry: &walkdir::DirEntry| match entry.depth() {
            1 => entry.file_type().is_dir() && entry.file_name() != RECORDS,
            _ => entry.file_name() != ".git",
        };
        let entries = walkdir::WalkDir::new(&self.real_home).into_iter().filter_entry(is_a_builds);
        let files = entries
            .flatten()
            .filter(|entry| !entry.file_type().is_dir() && !tracked.contains(entry.path()));
        let stamped = |file: walkdir::DirEntry| {
            Some((file.path().to_owned(), Stamp::of(&file.path().symlink_metadata().ok()?)))
        };
        Ok(files.filter_map(stamped).collect())
    }

    /// Removes all that earlier builds have left.
    pub(super) fn clean(&self) -> Result<()> {
        git::run(&self.tree(), &["clean", "-ffdxq"])?;
        let files = self.untracked()?.into_keys();
        files.into_iter().try_for_each(|file| remove(&file)).context("cannot tidy the worktree")
    }

    /// The inner error is why this commit cannot be checked out.
    pub(super) fn switch_to(&self, commit: &str) -> Result<Result<(), String>> {
        self.prepare_tree(commit)?;
        let Err(error) = self.check_out(commit) else { return Ok(Ok(())) };
        let message = error.to_string();
        if oracles::context().is_cancelled() || message.contains("No space left") {
            return Err(error);
        }
        Ok(Err(format!("it cannot be checked out: {}", message.lines().last().unwrap_or_default())))
    }

    /// Makes the worktree, or mends it.
    fn prepare_tree(&self, commit: &str) -> Result<()> {
        let tree = self.tree();
        let private = tree
            .join(".git")
            .is_file()
            .then(|| git::run(&tree, &["rev-parse", "--absolute-git-dir"]).ok())
            .flatten();
        match private {
            // Only a killed run of ours can have left a lock there.
            Some(private) => ["index.lock", "HEAD.lock"]
                .iter()
                .try_for_each(|it| remove(&Path::new(private.trim_end()).join(it)))?,
            None => {
                remove(&tree)?;
                git::run(
                    &self.repository,
                    &[
                        "worktree",
                        "add",
                        "--force",
                        "--force",
                        "--detach",
                        "--no-checkout",
                        &tree.to_string_lossy(),
                        commit,
                    ],
                )?;
            }
        }
        Ok(())
    }

    fn check_out(&self, commit: &str) -> Result<()> {
        let tree = self.tree();
        git::run(&tree, &["checkout", "--force", "--detach", "--no-recurse-submodules", commit])?;
        if !tree.join(".gitmodules").is_file() {
            return Ok(());
        }
        // `--init` would write to the user's configuration. The user's own clones are used.
        let mut settings = vec!["submodule.active=.".to_owned()];
        let mut to_remotes = Vec::new();
        let listed = git::run(
            &tree,
            &["config", "-f", ".gitmodules", "--name-only", "--get-regexp", r"\.path$"],
        )
        .unwrap_or_default();
        for name in
            listed.lines().filter_map(|key| key.strip_prefix("submodule.")?.strip_suffix(".path"))
        {
            let local = self.common.join("modules").join(name);
            if local.is_dir() {
                settings.extend([
                    format!("submodule.{name}.url={}", local.display()),
                    "protocol.file.allow=always".into(),
                ]);
                if let Ok(remote) =
                    git::run(&local, &["config", "-f", "config", "remote.origin.url"])
                {
                    to_remotes.push(format!(
                        "url.{}.insteadOf={}",
                        remote.trim_end(),
                        local.display()
                    ));
                }
            }
        }
        let update = |settings: &[String]| {
            let settings = settings.iter().flat_map(|setting| ["-c", setting]);
            let update = ["submodule", "update", "--recursive", "--force", "--checkout"];
            git::run(&tree, &settings.chain(update).collect::<Vec<_>>()).map(drop)
        };
        // A shallow clone may lack the commit, which git then fetches from that clone's remote.
        update(&settings).or_else(|_| update(&[settings, to_remotes].concat()))
    }
}

/// A path without links, as far as it exists.
pub(super) fn real(path: &Path) -> PathBuf {
    let resolved = path.ancestors().find_map(|start| {
        let rest = path.strip_prefix(start).ok()?;
        Some(dunce::canonicalize(start).ok()?.join(rest))
    });
    oracles::files::normal(resolved.as_deref().unwrap_or(path))
}

/// The file that a path leads to, even if that is missing and a link to it is left.
pub(super) fn target(path: &Path) -> PathBuf {
    let follow = |link: &PathBuf| Some(real(&link.with_file_name(link.read_link().ok()?)));
    std::iter::successors(Some(real(path)), follow).take(MOST_LINKS).last().unwrap_or_default()
}

/// The links that a path leads through.
pub(super) fn links_on(path: &Path) -> impl Iterator<Item = PathBuf> {
    let links = path.ancestors().filter(|part| part.is_symlink());
    links.filter_map(|link| Some(real(link.parent()?).join(link.file_name()?)))
}

pub(super) fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}
