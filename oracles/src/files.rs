//! The one form in which files are handed to a run, or taken from one to be stored.

use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use crate::sys;

/// Files with their contents. Paths are relative, and have forward slashes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct FileSet {
    /// The main file comes first, where there is one.
    pub files: Vec<(String, Vec<u8>)>,
    /// Second paths of a file, each with its first. `#pragma once` must take the two for one file.
    pub links: Vec<(String, String)>,
    pub folders: Vec<String>,
}

impl FromIterator<(String, Vec<u8>)> for FileSet {
    fn from_iter<I: IntoIterator<Item = (String, Vec<u8>)>>(files: I) -> FileSet {
        FileSet { files: files.into_iter().collect(), ..FileSet::default() }
    }
}

impl FileSet {
    pub fn of_one(name: &str, bytes: impl Into<Vec<u8>>) -> FileSet {
        FileSet::from_iter([(name.to_owned(), bytes.into())])
    }

    /// Writes everything below `root`, which must exist. A path that leaves it is refused.
    pub fn write(&self, root: &Path) -> io::Result<()> {
        let place = |path: &str| -> io::Result<PathBuf> {
            match Path::new(path).components().all(|part| matches!(part, Component::Normal(_))) {
                true => Ok(root.join(path)),
                false => Err(io::Error::other(format!("it names a file outside itself: {path}"))),
            }
        };
        self.folders.iter().try_for_each(|folder| fs::create_dir_all(place(folder)?))?;
        for (path, bytes) in &self.files {
            fs::write(place(path)?, bytes)?;
            if bytes.starts_with(b"#!") || bytes.starts_with(b"\x7fELF") {
                make_executable(&place(path)?)?;
            }
        }
        self.links.iter().try_for_each(|(path, first)| fs::hard_link(place(first)?, place(path)?))
    }
}

#[cfg_attr(not(unix), allow(unused_variables))]
pub fn make_executable(path: &Path) -> io::Result<()> {
    #[cfg(unix)]
    fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
    Ok(())
}

/// Copies a file or a folder, and makes the folders above it. A link inside a folder stays a link.
pub fn copy_tree(from: &Path, to: &Path) -> io::Result<()> {
    if !from.is_dir() {
        to.parent().map_or(Ok(()), fs::create_dir_all)?;
        return fs::copy(from, to).map(drop);
    }
    fs::create_dir_all(to)?;
    fs::read_dir(from)?.try_for_each(|entry| {
        let entry = entry?;
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        let linked = entry.file_type()?.is_symlink().then(|| sys::copy_link(&from, &to));
        linked.flatten().unwrap_or_else(|| copy_tree(&from, &to))
    })
}

/// A path without `.` and `..`, as it reads in a tree that has no links.
pub fn normal(path: &Path) -> PathBuf {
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
pub fn relative(path: &Path, start: &Path) -> PathBuf {
    let shared = path.components().zip(start.components()).take_while(|(a, b)| a == b).count();
    let up = start.components().skip(shared).map(|_| Component::ParentDir);
    up.chain(path.components().skip(shared)).collect()
}

/// The path that exists and differs from this one at most in case, as Windows would find it.
pub fn in_any_case(path: &Path) -> Option<PathBuf> {
    if path.exists() {
        return Some(path.to_owned());
    }
    let folder = in_any_case(path.parent()?)?;
    let Some(wanted) = path.file_name() else { return Some(folder.join("..")) };
    let names = folder.read_dir().ok()?.flatten().map(|entry| entry.file_name());
    Some(folder.join(names.filter(|name| name.eq_ignore_ascii_case(wanted)).min()?))
}
