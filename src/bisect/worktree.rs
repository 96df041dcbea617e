//! Our own worktree of a repository, the builds made in it, and the cache of their results.

use std::fs;
use std::io;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use oracles::command::{Command, Stage};
use oracles::process::{Process, fill_in};

use super::journal::BuildOrigin;
use super::{TREE, git};
use crate::output::{OutputDir, digest};

/// Lists the files in the worktree that its own build did not make.
const FOREIGN: &str = "foreign.json";

/// How to get a revision's compiler.
#[derive(Clone, Default, serde::Serialize)]
pub(crate) struct Recipe {
    pub build: Option<String>,
    /// The script that gets a prebuilt compiler. It is tried before `build`.
    pub fetch: Option<String>,
    /// What the command needs of a build, from the worktree's top.
    pub keep: Vec<PathBuf>,
    /// Where the worktree and the cache are.
    #[serde(skip)]
    pub cache: Option<PathBuf>,
    #[serde(skip)]
    pub jobs: usize,
}

pub(super) struct Worktree {
    recipe: Recipe,
    repository: PathBuf,
    /// The repository's own `.git`.
    common: PathBuf,
    home: OutputDir,
    builds: PathBuf,
}

impl Worktree {
    pub(super) fn open(repository: &Path, common: PathBuf, recipe: &Recipe) -> Result<Worktree> {
        for path in &recipe.keep {
            let is_inside =
                path.components().all(|it| matches!(it, Component::Normal(_) | Component::CurDir));
            ensure!(
                is_inside && path.file_name().is_some(),
                "--keep takes a path inside the worktree, not {}",
                path.display()
            );
        }
        let usual = std::env::var_os("XDG_CACHE_HOME")
            .map(PathBuf::from)
            .or(std::env::home_dir().map(|it| it.join(".cache")));
        let cache = recipe
            .cache
            .clone()
            .or(usual.map(|it| it.join("shaderbug/bisect")))
            .context("name a folder for builds with --cache")?;
        let home = cache.join(digest(common.as_os_str().as_encoded_bytes()));
        let home = OutputDir::open(&home)
            .context("cannot use the worktree; --cache chooses another folder for it")?;
        let builds = home.path("builds").join(digest(&serde_json::to_vec(recipe)?));
        Ok(Worktree {
            recipe: recipe.clone(),
            repository: repository.to_owned(),
            common,
            home,
            builds,
        })
    }

    /// The worktree stays in one place, so that incremental builds and compiler caches work.
    pub(super) fn tree(&self) -> PathBuf {
        self.home.path("tree")
    }

    pub(super) fn is_cached(&self, commit: &str) -> bool {
        self.builds.join(commit).is_dir()
    }

    /// Makes the worktree hold a commit and the command's programs. The inner error is why it lacks them.
    pub(super) fn make(
        &self,
        commit: &str,
        command: &Command,
        log: &Path,
    ) -> Result<(BuildOrigin, Result<(), String>)> {
        let stages = || {
            command.stages.iter().filter(|stage| Path::new(&stage.program).starts_with(self.tree()))
        };
        let found = |stage: &Stage| stage.program_path(&command.folder).ok();
        // An earlier step's program would be tested if this build does not make one. A link to it
        // stays, since a build may make its links only once.
        if let Ok(tree) = self.tree().canonicalize() {
            let real = stages().filter_map(|stage| found(stage)?.canonicalize().ok());
            for stale in real.filter(|real| real.starts_with(&tree) && real.is_file()) {
                remove(&stale).context("cannot tidy the worktree")?;
            }
        }
        let (origin, built) = self.build(commit, log)?;
        let missing = stages()
            .find(|stage| found(stage).is_none())
            .and_then(|stage| Path::new(&stage.program).file_name());
        let lack = missing.map(|name| format!("the build made no {}", name.display()));
        Ok((origin, built.and(lack.map_or(Ok(()), Err))))
    }

    fn build(&self, commit: &str, log: &Path) -> Result<(BuildOrigin, Result<(), String>)> {
        let tree = self.tree();
        // A build system would take files from elsewhere for its own, and perhaps for up to date.
        let foreign: Vec<PathBuf> = fs::read(self.home.path(FOREIGN))
            .map_or(Ok(Vec::new()), |it| serde_json::from_slice(&it))?;
        foreign
            .iter()
            .try_for_each(|path| remove(&tree.join(path)))
            .context("cannot tidy the worktree")?;
        self.prepare_tree(commit)?;
        match self.check_out(commit) {
            Err(error)
                if oracles::context().is_cancelled()
                    || error.to_string().contains("No space left") =>
            {
                return Err(error);
            }
            Err(error) => {
                let error = error.to_string();
                let cause = error.lines().last().unwrap_or_default();
                return Ok((BuildOrigin::Given, Err(format!("it cannot be checked out: {cause}"))));
            }
            Ok(()) => {}
        }
        self.home.write(FOREIGN, serde_json::to_vec(&self.recipe.keep)?)?;
        if self.is_cached(commit) {
            self.copy_kept(&self.builds.join(commit), &tree)?;
            return Ok((BuildOrigin::Cached, Ok(())));
        }
        let mut result = (BuildOrigin::Given, Ok(()));
        for (source, verb, script) in [
            (BuildOrigin::Fetched, "fetch", &self.recipe.fetch),
            (BuildOrigin::Built, "build", &self.recipe.build),
        ] {
            let Some(script) = script else { continue };
            if source == BuildOrigin::Built {
                self.home.write(FOREIGN, "[]")?;
            }
            let script = fill_in(script, TREE, &tree.to_string_lossy())
                .replace("{rev}", commit)
                .replace("{jobs}", &self.recipe.jobs.to_string());
            let process = Process::shell(script).env("SHADERBUG_REVISION", commit).log(log);
            let finished = git::within(process, &tree).run()?;
            result = (
                source,
                finished
                    .success()
                    .then_some(())
                    .ok_or(format!("the {verb} failed, with {}", finished.ending)),
            );
            if finished.success() {
                result.1 = self.store(commit)?;
                break;
            }
        }
        Ok(result)
    }

    fn store(&self, commit: &str) -> Result<Result<(), String>> {
        if let Some(missing) = self.recipe.keep.iter().find(|path| !self.tree().join(path).exists())
        {
            return Ok(Err(format!("there is no {} to keep", missing.display())));
        }
        if !self.recipe.keep.is_empty() {
            let draft = self.builds.join("partial");
            self.copy_kept(&self.tree(), &draft)?;
            fs::rename(&draft, self.builds.join(commit)).context("cannot cache the build")?;
        }
        Ok(Ok(()))
    }

    fn copy_kept(&self, from: &Path, to: &Path) -> Result<()> {
        self.recipe.keep.iter().try_for_each(|path| {
            let (from, to) = (from.join(path), to.join(path));
            remove(&to)
                .and_then(|()| oracles::files::copy_tree(&from, &to))
                .with_context(|| format!("cannot copy {}", from.display()))
        })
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

fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}
