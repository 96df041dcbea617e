//! What a stored verdict or a cached build rests on, by content. It may be used again only while
//! its manifest holds.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, OnceLock};
use std::time::SystemTime;

use oracles::run::Reads;
use serde::{Deserialize, Serialize};

use crate::output::digest;

/// The variables that differ from one shell or terminal to the next, and change no compile.
const INCIDENTAL: &str =
    r"^(?:_|(?:OLD)?PWD|SHLVL|COLUMNS|LINES|STY|WINDOW|(?:TERM|TMUX|SSH)(?:_.*|CAP)?)$";

/// The paths that some runs have looked up.
#[derive(Clone, Default)]
pub(crate) struct Dependencies {
    pub paths: BTreeSet<PathBuf>,
    /// The folders whose lists of entries matter too.
    listed: BTreeSet<PathBuf>,
    /// The files that the runs have written, which are no inputs even if they were read back.
    written: BTreeSet<PathBuf>,
    /// Whether the system did not tell what a run looked up, so that some paths may be missing.
    pub is_partial: bool,
}

impl Dependencies {
    /// Adds what one run has looked up, if that is known.
    pub(crate) fn add(&mut self, reads: Option<&Reads>) {
        let Some(reads) = reads else { return self.is_partial = true };
        self.paths.extend(reads.all().chain(&reads.others).chain(&reads.listed).cloned());
        self.listed.extend(reads.listed.iter().cloned());
        self.written.extend(reads.written.iter().cloned());
    }
}

impl FromIterator<PathBuf> for Dependencies {
    fn from_iter<I: IntoIterator<Item = PathBuf>>(paths: I) -> Dependencies {
        Dependencies { paths: paths.into_iter().collect(), ..Dependencies::default() }
    }
}

/// What is at a path.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Content {
    Nothing,
    /// A folder that was not listed, or a thing that cannot be read as a file.
    Present,
    /// The digest of a folder's names.
    Listing(String),
    /// The digests of a file's bytes, and of the variables that it names.
    File(String, String),
    /// A file that has changed since the run began. Nobody knows what the run has read of it.
    Unsettled,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Manifest {
    paths: BTreeMap<PathBuf, Content>,
    /// For programs that are not kept: the variables that they name, and a digest of the environment.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    variables: Option<(Variables, String)>,
}

impl Manifest {
    /// The manifest of runs that began at `start`.
    pub(crate) fn take(dependencies: &Dependencies, start: SystemTime) -> Manifest {
        let content = |path: &PathBuf| {
            let content = Content::at(path, dependencies.listed.contains(path));
            // JSON can hold only a path that is Unicode.
            match path.to_str().is_none() || has_changed_since(path, start) {
                true => (path.to_string_lossy().into_owned().into(), Content::Unsettled),
                false => (path.clone(), content),
            }
        };
        let paths = dependencies.paths.difference(&dependencies.written).map(content).collect();
        Manifest { paths, variables: None }
    }

    /// Makes the manifest rest on the variables that some files name, though not on the files.
    pub(crate) fn add_variables_of(&mut self, files: &[PathBuf]) {
        let files = files.iter().filter(|file| file.is_file()).flat_map(fs::read);
        let named = Variables(files.flat_map(|bytes| Variables::named_in(&bytes).0).collect());
        self.variables = Some((named.clone(), named.digest_with_all_names()));
    }

    /// The name of something that has changed. `None` if the manifest holds.
    pub(crate) fn first_change(&self) -> Option<String> {
        let change = |(path, then): (&PathBuf, &Content)| match (
            then,
            Content::at(path, matches!(then, Content::Listing(_))),
        ) {
            (then, now) if *then == now => None,
            (Content::File(then, _), Content::File(now, _)) if *then == now => {
                Some(format!("a variable that {} names", path.display()))
            }
            _ => Some(path.display().to_string()),
        };
        let variables =
            self.variables.as_ref().filter(|(named, then)| named.digest_with_all_names() != *then);
        self.paths.iter().find_map(change).or(variables.map(|_| "the environment".to_owned()))
    }

    /// Each file with its digest, which is empty if the file changed under the run.
    pub(crate) fn files(&self) -> impl Iterator<Item = (&Path, &str)> {
        self.paths.iter().filter_map(|(path, content)| match content {
            Content::File(digest, _) => Some((&**path, &**digest)),
            Content::Unsettled => Some((&**path, "")),
            Content::Nothing | Content::Present | Content::Listing(_) => None,
        })
    }

    pub(crate) fn extend(&mut self, other: Manifest) {
        self.paths.extend(other.paths);
    }
}

impl Content {
    fn at(path: &Path, is_listed: bool) -> Content {
        let Ok(found) = path.metadata() else { return Content::Nothing };
        if found.is_dir() && is_listed {
            let names = fs::read_dir(path).into_iter().flatten().flatten();
            let names: BTreeSet<_> = names.map(|entry| entry.file_name()).collect();
            return Content::Listing(digest(format!("{names:?}").as_bytes()));
        }
        if !found.is_file() {
            return Content::Present;
        }
        // Thousands of commands share one compiler, which is read once for as long as it is unchanged.
        type Known = HashMap<(PathBuf, Stamp), Arc<OnceLock<Content>>>;
        static KNOWN: LazyLock<Mutex<Known>> = LazyLock::new(Mutex::default);
        let key = (path.to_owned(), Stamp::of(&found));
        let slot = Arc::clone(KNOWN.lock().expect("no holder panics").entry(key).or_default());
        let of_bytes =
            |bytes: Vec<u8>| Content::File(digest(&bytes), Variables::named_in(&bytes).digest());
        slot.get_or_init(|| fs::read(path).map_or(Content::Present, of_bytes)).clone()
    }
}

/// The digest of a file's bytes. `None` if there is no file to read.
pub(crate) fn digest_of_file(path: &Path) -> Option<String> {
    if let Content::File(digest, _) = Content::at(path, false) { Some(digest) } else { None }
}

/// The names of some of the environment's variables.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Variables(BTreeSet<String>);

impl Variables {
    fn all() -> Variables {
        let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        Variables(names.filter(|name| !oracles::pattern!(INCIDENTAL).is_match(name)).collect())
    }

    /// A program or a script can ask only for the variables whose names occur in it.
    pub(crate) fn named_in(bytes: &[u8]) -> Variables {
        static NAMES: LazyLock<regex::bytes::Regex> = LazyLock::new(|| {
            let names = Variables::all().0.into_iter().chain(["PATH".into()]);
            let names: Vec<String> = names.map(|name| regex::escape(&name)).collect();
            // A linker may store a name as the end of a longer one, so only the end is a boundary.
            let pattern = format!(r"(?:{})(?-u:\b)", names.join("|"));
            regex::bytes::Regex::new(&pattern).expect("the names are escaped")
        });
        let (mut named, mut at) = (BTreeSet::new(), 0);
        while let Some(found) = NAMES.find_at(bytes, at) {
            named.insert(String::from_utf8_lossy(found.as_bytes()).into_owned());
            at = found.start() + 1;
        }
        Variables(named)
    }

    /// Stands for the variables' values.
    pub(crate) fn digest(&self) -> String {
        let values = self.0.iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
        digest(format!("{:?}", Vec::from_iter(values)).as_bytes())
    }

    /// Once a program is gone, nobody can tell whether it names a variable that has since been set.
    fn digest_with_all_names(&self) -> String {
        self.digest() + &digest(format!("{:?}", Variables::all().0).as_bytes())
    }
}

/// A file's size and time of change. It differs after any write to the file.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Stamp(u64, SystemTime);

impl Stamp {
    /// Unlike the time of modification, this time cannot be set back by `cp -p` or an archive.
    #[cfg(unix)]
    pub(crate) fn of(file: &Metadata) -> Stamp {
        use std::os::unix::fs::MetadataExt;
        let since = std::time::Duration::new(file.ctime().unsigned_abs(), file.ctime_nsec() as u32);
        Stamp(file.len(), SystemTime::UNIX_EPOCH + since)
    }

    #[cfg(not(unix))]
    pub(crate) fn of(file: &Metadata) -> Stamp {
        Stamp(file.len(), file.modified().unwrap_or(SystemTime::UNIX_EPOCH))
    }
}

/// A time in the future is that of a file server whose clock is ahead, and tells nothing.
pub(crate) fn has_changed_since(path: &Path, start: SystemTime) -> bool {
    let file = path.metadata().ok().filter(Metadata::is_file);
    file.is_some_and(|file| (start..SystemTime::now()).contains(&Stamp::of(&file).1))
}
