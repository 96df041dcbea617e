//! Names a command's folder in a way that holds when the whole checkout moves.

use std::path::{Component, Path};

/// The way from one folder to another, with forward slashes. Empty if they are one.
pub(super) fn way(from: &Path, to: &Path) -> String {
    let [from, to] = [from, to].map(|it| dunce::canonicalize(it).unwrap_or(it.to_owned()));
    let way = oracles::files::relative(&to, &from);
    let parts = way.components().filter(|it| *it != Component::RootDir);
    parts.map(|it| it.as_os_str().to_string_lossy()).collect::<Vec<_>>().join("/")
}

/// One way and then another.
pub(super) fn join(first: &str, second: &str) -> String {
    let mut parts: Vec<&str> = Vec::new();
    for part in first.split('/').chain(second.split('/')).filter(|it| !it.is_empty()) {
        match parts.last() {
            Some(&last) if part == ".." && last != ".." => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    parts.join("/")
}

/// The way to the current folder from the top of its git checkout, or else from the history.
pub(super) fn way_here(history: Option<&Path>) -> std::io::Result<String> {
    let here = std::env::current_dir()?;
    let history = history.map(|file| here.join(file).with_file_name(""));
    let top = here.ancestors().find(|folder| folder.join(".git").exists());
    Ok(way(top.or(history.as_deref()).unwrap_or(&here), &here))
}
