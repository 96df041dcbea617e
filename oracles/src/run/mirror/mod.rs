//! Decides which of the user's files a run gets copies of, and points every path in its command at
//! the copies. We cannot know which flags of a compiler write, so no path to the user's files is
//! passed on.

mod arguments;
mod copies;

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf, Prefix};

pub(super) use self::copies::Copies;
pub use self::copies::Reads;
use super::wrapper;
use crate::command::Command;
use crate::files::{FileSet, normal, relative};

/// The folder in a sandbox that stands for the root of the file system.
const ROOT: &str = ".root";
/// The most files and bytes that are copied of a folder behind a flag that we do not know.
const SMALL_FOLDER_FILES: usize = 256;
const SMALL_FOLDER_BYTES: u64 = 16 << 20;

/// Finds what a command's shaders include, where the compile itself cannot tell.
pub type Scan = fn(&Command, &Named) -> Vec<PathBuf>;

/// The files and folders of the user's that a command and its wrapper scripts name.
#[derive(Default)]
pub struct Named {
    pub files: BTreeSet<PathBuf>,
    /// The folders that the compiler may search or read.
    pub folders: BTreeSet<PathBuf>,
}

#[derive(Default)]
pub(super) struct Mirror {
    /// The folder that the user's command starts in.
    folder: PathBuf,
    /// The folder that stands for the root of the file system.
    root: PathBuf,
    /// For a run on a candidate: the sandbox, which stands for `folder` and holds the candidate.
    sandbox: Option<PathBuf>,
    /// Whether the stage at hand is a Windows program on another system, under Wine or WSL. It has
    /// no drive for our absolute paths, and DXC takes such a folder of includes for a relative one.
    is_for_foreign_program: bool,
    pub(super) named: Named,
    /// The files that a word of a wrapper script may name.
    script_files: Vec<PathBuf>,
    /// The folders behind flags of unknown meaning, of which the compiler may read any part.
    opaque_folders: Vec<PathBuf>,
    /// The folders that must exist for the command's paths to lead somewhere.
    parents: BTreeSet<PathBuf>,
    /// The files that the command writes, of which an old copy must not be taken for a new one.
    outputs: Vec<PathBuf>,
    /// The scripts that the command runs through a launcher or an interpreter.
    pub(super) programs: Vec<PathBuf>,
}

impl Mirror {
    /// Changes the command's paths to lead into the sandbox, and notes what they named.
    pub(super) fn of(command: &mut Command, sandbox: &Path, holds_candidate: bool) -> Mirror {
        let mut mirror =
            Mirror::under(command, sandbox.join(ROOT), holds_candidate.then(|| sandbox.to_owned()));
        mirror.named.files.extend(std::mem::take(&mut mirror.script_files));
        mirror
    }

    fn under(command: &mut Command, root: PathBuf, sandbox: Option<PathBuf>) -> Mirror {
        let folder = normal(&command.folder);
        let parents = BTreeSet::from([folder.clone()]);
        let mut mirror = Mirror { folder, root, sandbox, parents, ..Mirror::default() };
        for stage in &mut command.stages {
            stage.program_path(&mirror.folder).into_iter().for_each(|it| mirror.add_program(it));
            mirror.is_for_foreign_program = stage.is_for_windows() && !cfg!(windows);
            mirror.redirect_variables(stage);
            mirror.redirect_arguments(stage);
        }
        mirror
    }

    /// The folder that the run starts in.
    pub(super) fn start(&self) -> PathBuf {
        self.place(&self.folder)
    }

    /// The folder that holds every copy.
    pub(super) fn top(&self) -> &Path {
        self.sandbox.as_ref().unwrap_or(&self.root)
    }

    /// Gives the paths in a log back their usual form.
    pub(super) fn unmirror(&self, log: String) -> String {
        let root = self.root.display().to_string();
        let mut pieces = log.split(&root);
        let first = pieces.next().unwrap_or_default().to_owned();
        pieces.fold(first, |log, piece| match piece.as_bytes() {
            // The folder that stands for a drive.
            [b'\\', letter, b'\\' | b'/', ..] if cfg!(windows) && letter.is_ascii_alphabetic() => {
                log + &piece[1..2] + ":" + &piece[2..]
            }
            _ => log + piece,
        })
    }

    /// Names all the visible files in each small folder of unknown meaning, for a run that cannot be
    /// served on demand. Gives the large folders, but not those of which something is named already.
    pub(super) fn add_small_folders(&mut self) -> Vec<PathBuf> {
        let mut too_large = Vec::new();
        for folder in std::mem::take(&mut self.opaque_folders) {
            let is_visible = |entry: &walkdir::DirEntry| {
                entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
            };
            let walk = walkdir::WalkDir::new(&folder).follow_links(true).into_iter();
            let entries: Vec<_> =
                walk.filter_entry(is_visible).flatten().take(SMALL_FOLDER_FILES + 1).collect();
            let bytes: u64 = entries.iter().filter_map(|it| Some(it.metadata().ok()?.len())).sum();
            if entries.len() <= SMALL_FOLDER_FILES && bytes <= SMALL_FOLDER_BYTES {
                let (folders, files): (Vec<_>, _) =
                    entries.into_iter().map(|it| it.into_path()).partition(|it| it.is_dir());
                self.parents.extend(folders);
                self.named.files.extend(files.into_iter().filter(|path| path.is_file()));
            } else if !self.named.files.iter().any(|file| file.starts_with(normal(&folder))) {
                too_large.push(folder);
            }
        }
        too_large
    }

    /// A wrapper script may read files of the current folder that the command does not name.
    fn add_program(&mut self, program: PathBuf) {
        for path in wrapper::relative_paths(&program).iter().map(|word| self.folder.join(word)) {
            if path.is_file() && (self.sandbox.is_none() || normal(&path).starts_with(&self.folder))
            {
                self.script_files.push(path);
            } else if path.is_dir() && self.sandbox.is_none() {
                self.named.folders.insert(path);
            }
        }
        self.programs.push(program);
    }

    /// Notes the file or folder, if there is one, and gives the path that the run is to use.
    fn take_path(&mut self, text: &str) -> String {
        let path = self.folder.join(text);
        if text.is_empty() || is_device(&path) {
            return text.to_owned();
        }
        if path.is_file() {
            self.named.files.insert(path);
        } else if path.is_dir() {
            self.opaque_folders.push(path);
            return self.take_folder(text);
        }
        self.redirect(text)
    }

    fn take_folder(&mut self, text: &str) -> String {
        self.named.folders.extend(Some(self.folder.join(text)).filter(|path| path.is_dir()));
        self.redirect(text)
    }

    /// A relative folder of includes stays relative. A script may hide that it starts DXC under Wine,
    /// which finds nothing in an absolute one.
    fn take_include_folder(&mut self, text: &str) -> String {
        let taken = self.take_folder(text);
        let copy = Path::new(&taken);
        match Path::new(text).is_relative() && copy.starts_with(self.top()) {
            true => Path::new(".").join(relative(copy, &self.start())).display().to_string(),
            false => taken,
        }
    }

    /// An output gets its folder even if the user has none, as for a command from another machine.
    fn take_output(&mut self, text: &str) -> String {
        let path = self.folder.join(text);
        self.parents.extend(path.parent().map(Path::to_owned));
        self.outputs.push(normal(&path));
        self.redirect(text)
    }

    /// The path that stands for `text` in the sandbox.
    fn redirect(&mut self, text: &str) -> String {
        let path = self.folder.join(text);
        self.parents.extend(path.parent().filter(|parent| parent.is_dir()).map(Path::to_owned));
        let is_plain = |part| matches!(part, Component::Normal(_) | Component::CurDir);
        if Path::new(text).components().all(is_plain) {
            return text.to_owned();
        }
        // Some flags take a folder only if it ends with a separator.
        let end = if text.ends_with(std::path::is_separator) {
            std::path::MAIN_SEPARATOR_STR
        } else {
            ""
        };
        let place = match self.place(&path) {
            place if self.is_for_foreign_program => {
                Path::new(".").join(relative(&place, &self.start()))
            }
            place => place,
        };
        format!("{}{end}", place.display())
    }

    fn absolute_if_present(&self, text: &str) -> String {
        let path = self.folder.join(text);
        if !text.is_empty() && path.exists() { path.display().to_string() } else { text.to_owned() }
    }

    /// Each folder that the copies need. A path such as `a/../b` needs both `a` and `b`.
    fn folders(&self) -> BTreeSet<PathBuf> {
        let of_files = self.named.files.iter().filter_map(|file| file.parent());
        let all =
            self.parents.iter().chain(&self.named.folders).map(PathBuf::as_path).chain(of_files);
        all.flat_map(folders_on_the_way).collect()
    }

    /// Where the copy of an absolute path is.
    fn place(&self, path: &Path) -> PathBuf {
        let path = normal(path);
        match (&self.sandbox, path.strip_prefix(&self.folder)) {
            (Some(sandbox), Ok(below)) => sandbox.iter().chain(below).collect(),
            _ => below_root(&path).fold(self.root.clone(), |place, part| place.join(part)),
        }
    }
}

/// The command as it runs on copies of its files, and those copies, to be stored. In the command,
/// `root` stands for the folder that they are written to.
///
/// `reads` is what a run of it has read, if that is known. `scan` is asked as well, since a compiler
/// that has crashed may not have come to all the includes.
pub fn gather(
    command: &Command,
    reads: Option<&Reads>,
    scan: Scan,
    root: &str,
) -> (Command, FileSet) {
    let mut copy = command.clone();
    let mut mirror = Mirror::under(&mut copy, root.into(), None);
    // Hidden files hold settings and keys, such as those that a wrapper's `git describe` reads. They
    // are stored only if the command or a shader names them.
    let folder = mirror.folder.clone();
    let is_visible = |file: &&PathBuf| {
        let is_hidden = |part| matches!(part, Component::Normal(name) if name.as_encoded_bytes().starts_with(b"."));
        !relative(&normal(file), &folder).components().any(is_hidden)
    };
    let by_scripts = std::mem::take(&mut mirror.script_files);
    mirror.named.files.extend(by_scripts.iter().filter(is_visible).cloned());
    match reads {
        Some(reads) => mirror.named.files.extend(reads.opened.iter().filter(is_visible).cloned()),
        None => drop(mirror.add_small_folders()),
    }
    mirror.named.files.extend(scan(command, &mirror.named));
    // Only the existence of these files has mattered, so they are stored empty.
    let contents: BTreeSet<PathBuf> = mirror.named.files.iter().map(|file| normal(file)).collect();
    mirror
        .named
        .files
        .extend(reads.iter().flat_map(|reads| reads.probed.iter().filter(is_visible).cloned()));

    let name = |path: &Path| below_root(&normal(path)).collect::<Vec<_>>().join("/");
    let folders = mirror.folders().iter().map(|it| name(it)).filter(|it| !it.is_empty()).collect();
    let (mut set, mut first_names) =
        (FileSet { folders, ..FileSet::default() }, std::collections::HashMap::new());
    let mut seen = BTreeSet::new();
    for file in mirror.named.files.iter().filter(|file| seen.insert(normal(file))) {
        let (Ok(real), true) = (file.canonicalize(), contents.contains(&normal(file))) else {
            set.files.push((name(file), Vec::new()));
            continue;
        };
        match first_names.get(&real) {
            Some(first) => set.links.push((name(file), String::clone(first))),
            None => {
                let Ok(bytes) = std::fs::read(file) else { continue };
                set.files.push((first_names.entry(real).or_insert(name(file)).clone(), bytes));
            }
        }
    }
    copy.folder = format!("{root}/{}", name(&mirror.folder)).into();
    (copy, set)
}

/// The parts of a normal path. A drive or a share, such as `C:`, becomes a folder.
fn below_root(path: &Path) -> impl Iterator<Item = String> {
    path.components().filter_map(|part| match part {
        Component::Prefix(prefix) => {
            Some(prefix.as_os_str().to_string_lossy().replace([':', '\\', '?'], ""))
        }
        Component::Normal(name) => Some(name.to_string_lossy().into_owned()),
        _ => None,
    })
}

/// A folder, and each folder that its path passes through before a `..`.
fn folders_on_the_way(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let passed = folder.ancestors().filter(|it| it.ends_with("..")).filter_map(Path::parent);
    passed.chain([folder]).map(normal)
}

fn is_device(path: &Path) -> bool {
    let path = normal(path);
    let is_windows_device = |part| matches!(part, Component::Prefix(prefix) if matches!(prefix.kind(), Prefix::DeviceNS(_)));
    path.components().any(is_windows_device)
        || path.starts_with("/proc")
        || path.starts_with("/dev") && !path.starts_with("/dev/shm")
}
