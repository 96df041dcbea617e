//! Gives a run copies of the user's files, and points every path in its command at them. We cannot
//! know which flags of a compiler write, so no path that leads to the user's files is passed on.

mod arguments;
mod includes;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Component, Path, PathBuf, Prefix};

use self::includes::Includes;
use crate::command::Command;

/// The folder in a sandbox that stands for the root of the file system.
const ROOT: &str = ".root";
/// A folder behind a flag that we do not know is copied if it has no more files and bytes.
const SMALL_FOLDER: (usize, u64) = (256, 16 << 20);
/// The same for a folder of includes, if macros make up the names of its files.
const LARGE_FOLDER: (usize, u64) = (20_000, 256 << 20);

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
                copy.write_all(&bytes)?;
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

/// Without `.` and `..`, as it reads in a tree that has no links.
fn normal(path: &Path) -> PathBuf {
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

fn is_device(path: &Path) -> bool {
    let path = normal(path);
    let is_windows_device = |part| matches!(part, Component::Prefix(prefix) if matches!(prefix.kind(), Prefix::DeviceNS(_)));
    path.components().any(is_windows_device)
        || path.starts_with("/proc")
        || path.starts_with("/dev") && !path.starts_with("/dev/shm")
}
