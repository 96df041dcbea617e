//! Windows paths in a command that runs on another system.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use regex::{Captures, Regex};

use crate::text::pattern;

/// The last part of a path of either system.
pub(super) fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// `path` as this system writes it. Outside Windows, backslashes become slashes and a drive becomes
/// the folder that WSL or Wine has for it, unless `folder` really holds a file of that name.
pub(super) fn native(path: &str, folder: &Path) -> String {
    Translator { folder, wine_prefix: None }.path(path)
}

pub(super) struct Translator<'a> {
    pub(super) folder: &'a Path,
    /// The command's own `WINEPREFIX`.
    pub(super) wine_prefix: Option<&'a str>,
}

impl Translator<'_> {
    /// A path as this system writes it, by the rules of [`native`].
    pub(super) fn path(&self, path: &str) -> String {
        self.translate(path, pattern!("^([A-Za-z]):/+"))
    }

    /// Translates a word that may hold a path anywhere, such as `--log=C:\log.txt`.
    pub(super) fn word(&self, word: &str) -> String {
        self.translate(word, pattern!("([A-Za-z]):/+"))
    }

    fn translate(&self, text: &str, drives: &Regex) -> String {
        if cfg!(windows) || !text.contains(['\\', ':']) || self.folder.join(text).exists() {
            return text.to_owned();
        }
        let folder_of = |drive: &Captures| match self.drive_folder(&drive[1].to_lowercase()) {
            Some(folder) => folder.join("").display().to_string(),
            None => drive[0].to_owned(),
        };
        drives.replace_all(&text.replace('\\', "/"), folder_of).into_owned()
    }

    fn drive_folder(&self, letter: &str) -> Option<PathBuf> {
        let chosen = self.wine_prefix.map(OsString::from).or(env::var_os("WINEPREFIX"));
        let usual = env::home_dir().map(|home| home.join(".wine"));
        let of_wine = |prefix: PathBuf| prefix.join(format!("dosdevices/{letter}:"));
        let wsl = PathBuf::from(format!("/mnt/{letter}"));
        let folders = [chosen.map(PathBuf::from).map(of_wine), Some(wsl), usual.map(of_wine)];
        folders.into_iter().flatten().find_map(|folder| dunce::canonicalize(folder).ok())
    }
}
