//! Gives a run copies of the user's files, and points every path in its command at them. We cannot
//! know which flags of a compiler write, so no path that leads to the user's files is passed on.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf, Prefix};

use super::includes::Includes;
use crate::command::{Command, Role, Stage};
use crate::extension::Content;
use crate::text::decode;

/// The folder in a sandbox that stands for the root of the file system.
const ROOT: &str = ".root";
/// What may stand between the paths inside one word, as in `-Wl,-o,FILE` or `cc FILE >LOG`.
const SEPARATORS: [char; 9] = ['=', ',', ';', ':', ' ', '>', '<', '"', '\''];
/// Programs whose first script is the real program.
const INTERPRETERS: [&str; 9] =
    ["python", "perl", "ruby", "node", "java", "dotnet", "sh", "bash", "pwsh"];
/// A folder behind a flag that we do not know is copied if it has no more files and bytes.
const SMALL_FOLDER: (usize, u64) = (256, 16 << 20);
/// The same for a folder of includes, if macros make up the names of its files.
const LARGE_FOLDER: (usize, u64) = (20_000, 256 << 20);
/// How much of a wrapper script is searched for the files that it reads.
const SCRIPT_BYTES: u64 = 64 << 10;

pub(super) struct Mirror {
    /// The folder that the user's command starts in.
    folder: PathBuf,
    sandbox: PathBuf,
    /// Whether the sandbox itself stands for `folder`, and holds a candidate in place of the input.
    holds_candidate: bool,
    /// Whether the stage at hand is a Windows program on another system, under Wine or WSL. It has
    /// no drive for our absolute paths, and DXC takes such a folder of includes for a relative one.
    is_for_foreign_program: bool,
    /// The first copy of each file, by the file's real path.
    copies: HashMap<PathBuf, PathBuf>,
    includes: Includes,
    too_large: Vec<PathBuf>,
}

impl Mirror {
    pub(super) fn of_users_tree(folder: &Path, sandbox: &Path) -> Mirror {
        Mirror {
            folder: normal(folder),
            sandbox: sandbox.to_owned(),
            holds_candidate: false,
            is_for_foreign_program: false,
            copies: HashMap::new(),
            includes: Includes::default(),
            too_large: Vec::new(),
        }
    }

    pub(super) fn beside_candidate(folder: &Path, sandbox: &Path) -> Mirror {
        Mirror { holds_candidate: true, ..Mirror::of_users_tree(folder, sandbox) }
    }

    /// The folder that the run starts in.
    pub(super) fn start(&self) -> PathBuf {
        self.place(&self.folder)
    }

    /// The folder that holds every copy.
    pub(super) fn top(&self) -> PathBuf {
        if self.holds_candidate { self.sandbox.clone() } else { self.sandbox.join(ROOT) }
    }

    /// Gives the paths in a log back their usual form.
    pub(super) fn unmirror(&self, log: String) -> String {
        let root = self.sandbox.join(ROOT).display().to_string();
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

    /// Lines that may explain why a compiler missed a file.
    pub(super) fn notes(&self) -> impl Iterator<Item = String> {
        self.too_large.iter().map(|folder| {
            format!(
                "shaderbug: {} is too large to copy for each run. If the compiler only reads it, \
                 give its flag the role `system_path` in shaderbug.toml\n",
                folder.display()
            )
        })
    }

    /// Copies what the command may read, and changes its paths to lead into the sandbox.
    pub(super) fn furnish(&mut self, command: &mut Command) -> io::Result<()> {
        if !self.holds_candidate {
            fs::create_dir_all(self.start())?;
            self.includes.add_folder(&self.folder);
            command.compiler().implicit_includes.iter().for_each(|it| self.includes.add_name(it));
        }
        for stage in &mut command.stages {
            if let Ok(program) = stage.program_path(&self.folder) {
                self.copy_files_of_script(&program)?;
            }
            self.is_for_foreign_program = stage.is_for_windows() && !cfg!(windows);
            self.includes.ignores_case |= self.is_for_foreign_program;
            self.furnish_variables(stage)?;
            self.furnish_arguments(stage)?;
        }
        while let Some(file) = self.includes.next_file() {
            self.copy_file(&file)?;
        }
        let computed = self.includes.folders_of_computed_names();
        computed.iter().try_for_each(|folder| self.copy_folder(folder, LARGE_FOLDER))
    }

    fn furnish_arguments(&mut self, stage: &mut Stage) -> io::Result<()> {
        let name = stage.name().trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        let is_interpreter = INTERPRETERS.contains(&name);
        let (mut may_be_program, mut result) = (!stage.compiler.is_known(), Ok(()));
        for arg in &mut stage.args {
            let (role, is_device) = (arg.role, !arg.names_a_file());
            let is_bare = !arg.words()[0].starts_with('-');
            may_be_program &= role != Role::Input;
            arg.map_values(|value| {
                let changed = match role {
                    Role::Entry | Role::Profile | Role::Mode => Ok(value.to_owned()),
                    Role::Input if self.holds_candidate => Ok(value.to_owned()),
                    Role::Output if is_device => Ok(value.to_owned()),
                    Role::Define => {
                        self.includes.add_define(value);
                        Ok(value.to_owned())
                    }
                    Role::SystemPath => Ok(self.absolute_if_present(value)),
                    Role::Output | Role::Intermediate => self.redirect(value),
                    Role::IncludeDir => self.search_in(value).and_then(|()| self.redirect(value)),
                    Role::Input => self.take_path(value),
                    Role::Other
                        if may_be_program
                            && (is_bare || is_interpreter)
                            && is_program(&self.folder.join(value)) =>
                    {
                        may_be_program = false;
                        let program = self.folder.join(value);
                        self.copy_files_of_script(&program).map(|()| program.display().to_string())
                    }
                    Role::Other => self.take_word(value),
                };
                changed.unwrap_or_else(|error| {
                    result = Err(error);
                    String::new()
                })
            });
        }
        result
    }

    /// Lists of folders to load from stay the user's. A file that any other variable names by a
    /// relative path is copied.
    fn furnish_variables(&mut self, stage: &mut Stage) -> io::Result<()> {
        for (name, value) in &mut stage.env {
            if name.ends_with("PATH") || name == "LD_PRELOAD" {
                let parts = std::env::split_paths(value)
                    .map(|part| self.absolute_if_present(&part.to_string_lossy()));
                if let Ok(joined) = std::env::join_paths(parts) {
                    *value = joined.display().to_string();
                }
            } else if Path::new(value).is_relative() && self.folder.join(&*value).is_file() {
                *value = self.take_path(value)?;
            }
        }
        Ok(())
    }

    /// A wrapper script may read files of the current folder that the command does not name.
    fn copy_files_of_script(&mut self, program: &Path) -> io::Result<()> {
        let (Ok(file), mut bytes) = (File::open(program), Vec::new()) else { return Ok(()) };
        (&file).take(2).read_to_end(&mut bytes)?;
        if bytes != b"#!" && Content::of(&program.to_string_lossy()) != Some(Content::Program)
            || bytes == b"MZ"
        {
            return Ok(());
        }
        file.take(SCRIPT_BYTES).read_to_end(&mut bytes)?;
        let is_in_path =
            |c: char| c.is_alphanumeric() || "_-+./".contains(c) || std::path::is_separator(c);
        for word in decode(&bytes).split(|c| !is_in_path(c)) {
            let (word, path) = (Path::new(word.trim_start_matches("-I")), self.folder.clone());
            let path = path.join(word);
            if word.file_name().is_none() || word.has_root() {
                continue;
            } else if path.is_file() && (!self.holds_candidate || self.is_inside(&path)) {
                self.copy_file(&path)?;
            } else if path.is_dir() && !self.holds_candidate {
                self.search_in(&word.to_string_lossy())?;
            }
        }
        Ok(())
    }

    /// A word of unknown meaning, which may be a path or hold some.
    fn take_word(&mut self, word: &str) -> io::Result<String> {
        let path = self.folder.join(word);
        let is_whole_path = !word.starts_with('-')
            && (path.exists() || !word.contains(SEPARATORS) && self.looks_like_path(word));
        if is_whole_path {
            return self.take_path(word);
        }
        let mut changed = String::new();
        for (number, piece) in pieces(word).into_iter().enumerate() {
            let (part, separator) = piece.split_at(piece.trim_end_matches(SEPARATORS).len());
            // A path may follow a flag's letters directly, as in `-oFILE` or `/FoFILE`.
            let flag = part.strip_prefix(['-', '/']).map_or(0, |rest| {
                1 + rest.find(|c: char| !c.is_ascii_alphabetic() && c != '-').unwrap_or(rest.len())
            });
            // `-Xout/tmp/a` may mean `/tmp/a` or `out/tmp/a`. Only the first could do harm.
            let mut starts = [0, flag].into_iter().chain(2..flag);
            match starts.find(|&at| self.looks_like_path(&part[at..])) {
                // The start of a command line for a shell.
                Some(0)
                    if number == 0 && separator == " " && is_program(&self.folder.join(part)) =>
                {
                    changed += &self.folder.join(part).to_string_lossy();
                }
                Some(at) => changed.extend([&part[..at], &self.take_path(&part[at..])?]),
                None => changed += part,
            }
            changed += separator;
        }
        Ok(changed)
    }

    /// Whether its first part exists. That leaves out `/Zi`, and devices are left out too.
    fn looks_like_path(&self, text: &str) -> bool {
        let path = Path::new(text);
        let depth = path.components().position(|part| !is_root(part));
        let first: PathBuf = path.components().take(depth.map_or(0, |it| it + 1)).collect();
        let is_on_drive = cfg!(windows) && path.is_absolute();
        depth.is_some() && !is_device(path) && (is_on_drive || self.folder.join(first).exists())
    }

    /// Copies the file or folder, if there is one, and gives the path that the run is to use.
    fn take_path(&mut self, text: &str) -> io::Result<String> {
        let path = self.folder.join(text);
        if text.is_empty() || is_device(&path) {
            return Ok(text.to_owned());
        }
        if path.is_file() {
            self.copy_file(&path)?;
        } else if path.is_dir() {
            self.search_in(text)?;
            self.copy_folder(&path, SMALL_FOLDER)?;
        }
        self.redirect(text)
    }

    /// The path that stands for `text` in the sandbox. The folder above it is made, if the user
    /// has one.
    fn redirect(&self, text: &str) -> io::Result<String> {
        let path = self.folder.join(text);
        if let Some(parent) = path.parent().filter(|it| *it != self.folder && it.is_dir()) {
            self.make_folder(parent)?;
        }
        let stays = Path::new(text)
            .components()
            .all(|it| matches!(it, Component::Normal(_) | Component::CurDir));
        if stays {
            return Ok(text.to_owned());
        }
        // Some flags take a folder only if it ends with a separator.
        let end = if text.ends_with(std::path::is_separator) {
            std::path::MAIN_SEPARATOR_STR
        } else {
            ""
        };
        let place = self.place(&path);
        let place =
            if self.is_for_foreign_program { relative(&place, &self.start()) } else { place };
        Ok(format!("{}{end}", place.display()))
    }

    fn absolute_if_present(&self, text: &str) -> String {
        let path = self.folder.join(text);
        if !text.is_empty() && path.exists() { path.display().to_string() } else { text.to_owned() }
    }

    fn search_in(&mut self, folder: &str) -> io::Result<()> {
        let folder = self.folder.join(folder);
        if folder.is_dir() {
            self.includes.add_folder(&folder);
            self.make_folder(&folder)?;
        }
        Ok(())
    }

    fn copy_folder(&mut self, folder: &Path, (most, most_bytes): (usize, u64)) -> io::Result<()> {
        let is_visible = |it: &walkdir::DirEntry| it.depth() == 0 || it.file_name() != ".git";
        let walk = walkdir::WalkDir::new(folder).follow_links(true).into_iter();
        let entries: Vec<_> = walk.filter_entry(is_visible).flatten().take(most + 1).collect();
        let bytes: u64 = entries.iter().filter_map(|it| Some(it.metadata().ok()?.len())).sum();
        if entries.len() > most || bytes > most_bytes {
            self.too_large.push(folder.to_owned());
            return Ok(());
        }
        entries.iter().try_for_each(|entry| match entry.file_type() {
            kind if kind.is_dir() => self.make_folder(entry.path()),
            kind if kind.is_file() => self.copy_file(entry.path()),
            _ => Ok(()),
        })
    }

    /// A file that cannot be read is left out, for the compiler to complain of if it needs it.
    fn copy_file(&mut self, file: &Path) -> io::Result<()> {
        let place = self.place(file);
        file.parent().map_or(Ok(()), |parent| self.make_folder(parent))?;
        if place.exists() {
            return Ok(());
        }
        let (Ok(bytes), Ok(real)) = (fs::read(file), file.canonicalize()) else { return Ok(()) };
        self.includes.scan(file, &bytes);
        match self.copies.entry(real) {
            // `#pragma once` must still see one file behind both paths.
            Entry::Occupied(first) => fs::hard_link(first.get(), &place),
            Entry::Vacant(slot) => {
                let (original, mut copy) = (file.metadata()?, File::create(slot.insert(place))?);
                io::Write::write_all(&mut copy, &bytes)?;
                copy.set_modified(original.modified()?)?;
                match original.permissions() {
                    permissions if permissions.readonly() => Ok(()),
                    permissions => copy.set_permissions(permissions),
                }
            }
        }
    }

    /// With each folder that its path passes through before a `..`.
    fn make_folder(&self, folder: &Path) -> io::Result<()> {
        let passed = folder.ancestors().filter(|it| it.ends_with("..")).filter_map(Path::parent);
        passed.chain([folder]).try_for_each(|folder| fs::create_dir_all(self.place(folder)))
    }

    fn is_inside(&self, path: &Path) -> bool {
        normal(path).starts_with(&self.folder)
    }

    /// Where the copy of an absolute path is.
    fn place(&self, path: &Path) -> PathBuf {
        let path = normal(path);
        let mut place = self.sandbox.clone();
        match path.strip_prefix(&self.folder) {
            Ok(below) if self.holds_candidate => place.extend(below),
            _ => {
                place.push(ROOT);
                for part in path.components() {
                    match part {
                        // A drive or a share, such as `C:`.
                        Component::Prefix(prefix) => place.push(
                            prefix.as_os_str().to_string_lossy().replace([':', '\\', '?'], ""),
                        ),
                        Component::Normal(name) => place.push(name),
                        _ => {}
                    }
                }
            }
        }
        place
    }
}

/// Splits after each separator, but not after the colon of a drive that exists.
fn pieces(word: &str) -> Vec<&str> {
    let is_drive = |colon: usize| {
        let root = word.get(colon.saturating_sub(1)..colon + 2).map(Path::new);
        cfg!(windows) && root.is_some_and(|root| root.is_absolute() && root.exists())
    };
    let ends = word.match_indices(SEPARATORS).map(|(at, _)| at).filter(|&at| !is_drive(at));
    let mut start = 0;
    let piece = |end| &word[std::mem::replace(&mut start, end)..end];
    ends.map(|at| at + 1).chain([word.len()]).map(piece).filter(|it| !it.is_empty()).collect()
}

/// Without `.` and `..`, as it reads in a tree that has no links.
pub(super) fn normal(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(normal.pop()),
            Component::CurDir => {}
            part => normal.push(part),
        }
    }
    normal
}

/// The way from the folder `start` to `path`. Both are absolute and normal.
fn relative(path: &Path, start: &Path) -> PathBuf {
    let shared = path.components().zip(start.components()).take_while(|(a, b)| a == b).count();
    let up = start.components().skip(shared).map(|_| Component::ParentDir);
    [Component::CurDir].into_iter().chain(up).chain(path.components().skip(shared)).collect()
}

fn is_root(part: Component) -> bool {
    matches!(part, Component::RootDir | Component::Prefix(_))
}

fn is_device(path: &Path) -> bool {
    let path = normal(path);
    let is_windows_device = |part| matches!(part, Component::Prefix(prefix) if matches!(prefix.kind(), Prefix::DeviceNS(_)));
    path.components().any(is_windows_device)
        || path.starts_with("/proc")
        || path.starts_with("/dev") && !path.starts_with("/dev/shm")
}

/// Whether a launcher or an interpreter could run it.
fn is_program(path: &Path) -> bool {
    let mut start = Vec::new();
    let is_read = path.is_file()
        && File::open(path).and_then(|file| file.take(4).read_to_end(&mut start)).is_ok();
    is_read
        && (Content::of(&path.to_string_lossy()) == Some(Content::Program)
            || start.starts_with(b"#!")
            || start == b"\x7fELF")
}
