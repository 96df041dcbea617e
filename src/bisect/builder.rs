//! Makes a commit's compiler in the worktree, so that no part of it is left from another commit.
//!
//! Builds are incremental, so an old file may be up to date or stale, and only the build can tell.
//! Each file that a test has needed is therefore taken away before every later build.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::Write;
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context as _, Result, ensure};
use oracles::command::Command;
use oracles::process::{self, Process, fill_in};

use super::bisector::Prepared;
use super::cache::BuildCache;
use super::journal::BuildOrigin;
use super::worktree::{Worktree, links_on, real, remove, target};
use super::{TREE, git};
use crate::manifest::{Dependencies, Manifest, Stamp, Variables, has_changed_since};
use crate::output::{digest, write_whole};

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

impl Recipe {
    /// Stands for the variables that the scripts name.
    pub(super) fn variables(&self) -> String {
        Variables::named_in(self.scripts().as_bytes()).digest()
    }

    fn scripts(&self) -> String {
        Vec::from_iter(self.fetch.iter().chain(&self.build).cloned()).join("\n")
    }
}

/// A list of files in the worktree that lasts from one bisection to the next.
struct FileList(PathBuf);

impl FileList {
    fn read(&self) -> BTreeSet<PathBuf> {
        serde_json::from_slice(&fs::read(&self.0).unwrap_or_default()).unwrap_or_default()
    }

    fn add(&self, files: impl IntoIterator<Item = PathBuf>) -> Result<()> {
        let all: BTreeSet<PathBuf> = self.read().into_iter().chain(files).collect();
        write_whole(&self.0, &serde_json::to_vec(&all)?)
    }

    fn clear(&self) -> Result<()> {
        Ok(remove(&self.0)?)
    }

    fn delete_files(&self) -> Result<()> {
        self.read().iter().try_for_each(|path| remove(path)).context("cannot tidy the worktree")
    }
}

/// The files that tests have needed of one recipe's builds, and a place for them during a build.
struct Needed {
    list: FileList,
    aside: PathBuf,
}

impl Needed {
    fn place(&self, file: &Path) -> PathBuf {
        self.aside.join(digest(file.as_os_str().as_encoded_bytes()))
    }

    fn missing(&self) -> Vec<PathBuf> {
        self.list.read().into_iter().filter(|file| !file.exists()).collect()
    }

    fn take_away(&self) -> Result<()> {
        let take = |file: &PathBuf| {
            let moved =
                fs::create_dir_all(&self.aside).and_then(|()| fs::rename(file, self.place(file)));
            moved.or_else(|_| remove(file))
        };
        self.list.read().iter().try_for_each(take).context("cannot tidy the worktree")
    }

    /// Puts back the files that a build has not made again, and says whether there were any.
    fn put_back(&self) -> bool {
        let missing = self.missing();
        missing.iter().filter(|file| fs::rename(self.place(file), file).is_ok()).count() > 0
    }

    fn clear(&self) -> Result<()> {
        remove(&self.aside).context("cannot tidy the worktree").and(self.list.clear())
    }
}

pub(super) struct Builder {
    pub worktree: Worktree,
    pub recipe: Recipe,
    cache: BuildCache,
    needed: Needed,
    /// The files that came from the cache or a fetch. A build would take them for its own.
    foreign: FileList,
    /// The last build, for as long as no test has found fault with it.
    latest: Option<Latest>,
    /// Whether the next build has to start from nothing.
    wants_clean: bool,
}

/// The build that the worktree holds.
struct Latest {
    commit: String,
    /// The log of the step that it was made for.
    log: PathBuf,
    /// Why the build is of no use, if it is not.
    result: Result<(), String>,
    inputs: Manifest,
    /// Whether the script ended well, or there was none to run.
    has_built: bool,
    /// Whether the cache has this build.
    is_cached: bool,
    origin: BuildOrigin,
    /// The untracked files that were there before it was made.
    before: BTreeMap<PathBuf, Stamp>,
    /// For a cached build, every file that it had, kept or not.
    made: BTreeSet<PathBuf>,
}

impl Builder {
    pub(super) fn new(worktree: Worktree, recipe: &Recipe) -> Result<Builder> {
        for path in &recipe.keep {
            let is_plain = |part| matches!(part, Component::Normal(_) | Component::CurDir);
            ensure!(
                path.components().all(is_plain) && path.file_name().is_some(),
                "--keep takes a path inside the worktree, not {}",
                path.display()
            );
        }
        let key = (recipe, recipe.variables());
        let folder = worktree.records().join(digest(&serde_json::to_vec(&key)?));
        Ok(Builder {
            needed: Needed {
                list: FileList(folder.join("needed.json")),
                aside: folder.join("aside"),
            },
            foreign: FileList(worktree.records().join("foreign.json")),
            cache: BuildCache { folder, keep: recipe.keep.clone() },
            recipe: recipe.clone(),
            worktree,
            latest: None,
            wants_clean: false,
        })
    }

    pub(super) fn is_cached(&self, commit: &str) -> bool {
        self.cache.record(commit).is_some()
    }

    /// Makes the worktree hold a commit and the command's programs. A build that it holds already
    /// serves again, as if from the cache.
    pub(super) fn make(&mut self, commit: &str, command: &Command, log: &Path) -> Result<Prepared> {
        let (origin, latest) = match self.latest.take().filter(|latest| latest.commit == commit) {
            Some(latest) => {
                let pointer =
                    format!("It was built for another step. See {}\n", latest.log.display());
                let file = fs::OpenOptions::new().append(true).open(log);
                file.and_then(|mut file| file.write_all(pointer.as_bytes()))
                    .with_context(|| format!("cannot write {}", log.display()))?;
                (BuildOrigin::Cached, latest)
            }
            None => self.build(commit, log).map(|latest| (latest.origin, latest))?,
        };
        let tree = self.worktree.tree();
        let mut programs =
            command.stages.iter().filter(|stage| Path::new(&stage.program).starts_with(&tree));
        let missing = programs.find(|stage| stage.program_path(&command.folder).is_err());
        let name = missing.and_then(|stage| Path::new(&stage.program).file_name());
        let lack = name.map(|name| format!("the build made no {}", name.display()));
        let command = latest.result.clone().and(lack.map_or(Ok(command.clone()), Err));
        let inputs = self.latest.insert(latest).inputs.clone();
        Ok(Prepared { origin, command, inputs })
    }

    fn build(&mut self, commit: &str, log: &Path) -> Result<Latest> {
        let (tree, start) = (self.worktree.tree(), SystemTime::now());
        self.needed.take_away()?;
        self.foreign.delete_files().and_then(|()| self.foreign.clear())?;
        if let Err(reason) = self.worktree.switch_to(commit)? {
            return Ok(Latest {
                commit: commit.into(),
                log: log.into(),
                result: Err(reason),
                inputs: Manifest::default(),
                has_built: false,
                is_cached: false,
                origin: BuildOrigin::Given,
                before: BTreeMap::new(),
                made: BTreeSet::new(),
            });
        }
        if std::mem::take(&mut self.wants_clean) {
            self.clean()?;
        }
        let mut before = self.worktree.untracked()?;
        let kept = self.recipe.keep.iter().map(|path| real(&tree).join(path));
        self.foreign.add(kept)?;
        let mut has_built = true;
        let (origin, result, inputs, made) = match self.cache.restore(commit, &tree)? {
            Some(record) => (BuildOrigin::Cached, Ok(()), record.inputs, record.made),
            None => {
                let (origin, mut built) = self.fetch_or_build(commit, log)?;
                // A build that works only with the files that were taken away cannot make them again.
                if origin == BuildOrigin::Built
                    && built.is_err()
                    && self.needed.put_back()
                    && self.run(origin, commit, log)?.is_ok()
                {
                    self.clean()?;
                    before.clear();
                    built = self.run(origin, commit, log)?;
                }
                has_built = built.is_ok();
                let missing = self.recipe.keep.iter().find(|path| !tree.join(path).exists());
                let lack = missing.map(|path| format!("there is no {} to keep", path.display()));
                (origin, built.and(lack.map_or(Ok(()), Err)), self.inputs(start), BTreeSet::new())
            }
        };
        let is_cached = origin == BuildOrigin::Cached;
        Ok(Latest {
            commit: commit.into(),
            log: log.into(),
            result,
            inputs,
            has_built,
            is_cached,
            origin,
            before,
            made,
        })
    }

    /// Gives a file that a test has needed, and that is not of this commit's build. If there is
    /// none, the build is sound, and is cached.
    pub(super) fn leftover(
        &mut self,
        commit: &str,
        dependencies: &Dependencies,
        inputs: &Manifest,
    ) -> Result<Option<PathBuf>> {
        let mut needed: BTreeSet<PathBuf> =
            dependencies.paths.iter().map(|path| target(path)).collect();
        let may_be_wanted = |file: &Path| match dependencies.is_partial {
            true => !has_other_version(file),
            false => needed.contains(file),
        };
        if let Some(file) = self.lacking(may_be_wanted) {
            return Ok(Some(file));
        }
        let Some(latest) = self.latest.take() else { return Ok(None) };
        let (origin, before, made) = (latest.origin, &latest.before, &latest.made);
        let now = self.worktree.untracked()?;
        if dependencies.is_partial {
            let candidates = now.keys().chain(made).filter(may_be_loaded(dependencies));
            needed.extend(candidates.map(|file| target(file)));
        }
        // A fetch may only link to a compiler that lies elsewhere.
        if origin == BuildOrigin::Fetched {
            needed.extend(dependencies.paths.iter().flat_map(|path| links_on(path)));
        }
        let is_stale = |file: &&PathBuf| match now.get(*file) {
            Some(stamp) => before.get(*file) == Some(stamp),
            None => made.contains(*file),
        };
        // With nothing to build, the files that the user has put in the worktree are meant to stay.
        let leftover =
            needed.iter().find(is_stale).filter(|_| origin != BuildOrigin::Given).cloned();
        needed.retain(|file| now.contains_key(file));
        match origin {
            BuildOrigin::Built => self.needed.list.add(needed)?,
            BuildOrigin::Cached | BuildOrigin::Fetched => self.foreign.add(needed)?,
            BuildOrigin::Given => {}
        }
        if leftover.is_some() {
            self.cache.discard(commit)?;
            return Ok(leftover);
        }
        let is_cached = origin != BuildOrigin::Given && !self.recipe.keep.is_empty();
        if is_cached && !latest.is_cached {
            let made = now.into_keys().collect();
            self.cache.store(commit, &self.worktree.tree(), inputs.clone(), made)?;
        }
        self.latest = Some(Latest { is_cached, ..latest });
        Ok(None)
    }

    /// Gives a wanted file that was taken away, and that the build has not made again. A build may make
    /// a file only once, and take a stamp for proof that it is there, so the next one starts from nothing.
    pub(super) fn lacking(&mut self, is_wanted: impl Fn(&Path) -> bool) -> Option<PathBuf> {
        self.latest
            .as_ref()
            .filter(|latest| latest.has_built && latest.origin == BuildOrigin::Built)?;
        let file = self.needed.missing().into_iter().find(|file| is_wanted(file))?;
        (self.latest, self.wants_clean) = (None, true);
        Some(file)
    }

    fn clean(&self) -> Result<()> {
        self.worktree.clean().and_then(|()| self.needed.clear())
    }

    fn fetch_or_build(
        &self,
        commit: &str,
        log: &Path,
    ) -> Result<(BuildOrigin, Result<(), String>)> {
        let mut result = (BuildOrigin::Given, Ok(()));
        if self.recipe.fetch.is_some() {
            result = (BuildOrigin::Fetched, self.run(BuildOrigin::Fetched, commit, log)?);
        }
        if self.recipe.build.is_some() && result != (BuildOrigin::Fetched, Ok(())) {
            self.foreign.clear()?;
            result = (BuildOrigin::Built, self.run(BuildOrigin::Built, commit, log)?);
        }
        Ok(result)
    }

    /// Runs the script that fetches or builds. The inner error says how it failed.
    fn run(&self, origin: BuildOrigin, commit: &str, log: &Path) -> Result<Result<(), String>> {
        let (verb, script) = match origin {
            BuildOrigin::Fetched => ("fetch", &self.recipe.fetch),
            _ => ("build", &self.recipe.build),
        };
        let tree = self.worktree.tree();
        let script = fill_in(script.as_deref().unwrap_or_default(), TREE, &tree.to_string_lossy())
            .replace("{rev}", commit)
            .replace("{jobs}", &self.recipe.jobs.to_string());
        let process = Process::shell(script).env("SHADERBUG_REVISION", commit).log(log);
        let finished = git::within(process, &tree).run()?;
        Ok(finished
            .success()
            .then_some(())
            .ok_or(format!("the {verb} failed, with {}", finished.ending)))
    }

    /// The programs and files outside the worktree that the recipe names. Those that have changed
    /// since the build's `start` are its outputs.
    fn inputs(&self, start: SystemTime) -> Manifest {
        let (scripts, tree) = (self.recipe.scripts(), self.worktree.tree());
        let quoted = shlex::split(&scripts).unwrap_or_default();
        let plain =
            scripts.split(|letter: char| letter.is_whitespace() || ";&|<>()=\"'".contains(letter));
        let words = plain.chain(quoted.iter().map(String::as_str)).filter(|word| !word.is_empty());
        let expanded = words.map(|word| {
            let variable = oracles::pattern!(r"^~|\$\{?(\w+)\}?");
            let value = |found: &regex::Captures| {
                std::env::var(found.get(1).map_or("HOME", |name| name.as_str())).unwrap_or_default()
            };
            variable.replace_all(word, value).into_owned()
        });
        let files = expanded
            .flat_map(|word| [Some(tree.join(&word)), process::find(&word, &tree)])
            .flatten();
        let is_input = |file: &PathBuf| {
            file.is_file() && !self.worktree.holds(&real(file)) && !has_changed_since(file, start)
        };
        Manifest::take(&files.filter(is_input).collect(), SystemTime::now())
    }
}

/// Whether a file beside a missing one has its name but for the numbers, as `libLLVM.so.22` has.
fn has_other_version(file: &Path) -> bool {
    let unnumbered = |path: &Path| path.to_string_lossy().replace(|c: char| c.is_ascii_digit(), "");
    let mut others = file.parent().into_iter().flat_map(Path::read_dir).flatten().flatten();
    others.any(|other| other.path().exists() && unnumbered(&other.path()) == unnumbered(file))
}

/// Where the system does not tell what a run has loaded, it may be any library, or any program that
/// one of the user's scripts names.
fn may_be_loaded(dependencies: &Dependencies) -> impl Fn(&&PathBuf) -> bool {
    let is_script = |path: &&PathBuf| path.metadata().is_ok_and(|file| file.len() < 1 << 16);
    let scripts = dependencies.paths.iter().filter(is_script).flat_map(fs::read);
    let texts: Vec<String> = scripts.map(|bytes| oracles::text::decode(&bytes)).collect();
    move |file| {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let stem = name.trim_end_matches(".exe");
        let is_named = |text: &String| {
            let mut words =
                text.split(|letter: char| !letter.is_alphanumeric() && !"_-+.".contains(letter));
            words.any(|word| word.trim_end_matches(".exe") == stem)
        };
        oracles::extension::is_library(&name)
            || texts.iter().any(is_named)
                && process::find(&file.to_string_lossy(), Path::new(".")).is_some()
    }
}
