//! Finds every file that a compiler might include, without preprocessing: each name that any file
//! mentions is looked for in each folder that any compiler would search.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::normal;
use crate::extension::Content;
use crate::text::{decode, pattern};

#[derive(Default)]
pub(super) struct Includes {
    /// Whether the compiler ignores the case of names although this system does not.
    pub(super) ignores_case: bool,
    names: Vec<String>,
    folders: Vec<PathBuf>,
    known_names: HashSet<String>,
    known_folders: HashSet<PathBuf>,
    /// Pairs of a name and a folder that have not been looked at.
    pending: Vec<PathBuf>,
    /// Whether a macro with arguments gives the name in some `#include`.
    has_computed_names: bool,
    /// Whether some macro turns its argument into a string.
    has_stringising: bool,
}

impl Includes {
    pub(super) fn add_folder(&mut self, folder: &Path) {
        if self.known_folders.insert(normal(folder)) {
            self.pending.extend(self.names.iter().map(|name| folder.join(name)));
            self.folders.push(folder.to_owned());
        }
    }

    pub(super) fn add_name(&mut self, name: &str) {
        let name = name.replace('\\', "/");
        if self.known_names.insert(name.clone()) {
            self.pending.extend(self.folders.iter().map(|folder| folder.join(&name)));
            self.names.push(name);
        }
    }

    /// The value of `-DNAME=VALUE` may be what some file includes.
    pub(super) fn add_define(&mut self, define: &str) {
        if let Some((_, value)) = define.split_once('=').filter(|(_, it)| it.contains('.')) {
            self.add_name(value.trim_matches(['"', '<', '>']));
        }
    }

    /// Takes note of the names in a file, and of its folder.
    pub(super) fn scan(&mut self, file: &Path, bytes: &[u8]) {
        let directives = pattern!(r"(?m)^(?:[^\n]*\*/)?[ \t]*#(?:\\\r?\n|[^\n])*");
        let names = pattern!(r#""([^"\n]+)"|<([^<>\n]+)>"#);
        let computed = pattern!(r"#[ \t]*include[ \t]+[A-Za-z_]");
        let stringising = pattern!(r"#[ \t]*define[^#]*#");
        let imports = pattern!(
            r#"(?:^|[ \t\n;])(?:__)?(?:import|include|implementing)[ \t]+"?([A-Za-z0-9_./-]+)"?[ \t]*;"#
        );
        let content = Content::of(&file.to_string_lossy());
        if content.is_some_and(|content| !content.is_source()) {
            return;
        }
        let text = decode(bytes);
        for directive in directives.find_iter(&text).map(|found| found.as_str()) {
            self.has_computed_names |= computed.is_match(directive);
            self.has_stringising |= stringising.is_match(directive);
            for name in names.captures_iter(directive) {
                self.add_name(name.extract::<1>().1[0]);
            }
        }
        // Slang's `import a.b_c;` reads `a/b-c.slang` or `a/b_c.slang`, or a compiled module.
        for import in imports.captures_iter(&text) {
            let stem = import[1].trim_end_matches(".slang");
            let path = if stem.contains('/') { stem.to_owned() } else { stem.replace('.', "/") };
            for stem in [path.replace('_', "-"), path] {
                [".slang", ".slang-module"]
                    .iter()
                    .for_each(|it| self.add_name(&(stem.clone() + it)));
            }
        }
        file.parent().into_iter().for_each(|folder| self.add_folder(folder));
    }

    /// The next file that exists under a known name in a known folder.
    pub(super) fn next_file(&mut self) -> Option<PathBuf> {
        let spelt = |path: PathBuf| if self.ignores_case { in_any_case(&path) } else { Some(path) };
        std::iter::from_fn(|| self.pending.pop()).filter_map(spelt).find(|path| path.is_file())
    }

    /// If macros may put an included name together, no text holds it, so any file may be meant.
    pub(super) fn folders_of_computed_names(&self) -> Vec<PathBuf> {
        if self.has_computed_names && self.has_stringising {
            self.folders.clone()
        } else {
            Vec::new()
        }
    }
}

/// The path that exists and differs from this one at most in case.
fn in_any_case(path: &Path) -> Option<PathBuf> {
    if path.exists() {
        return Some(path.to_owned());
    }
    let folder = in_any_case(path.parent()?)?;
    let Some(wanted) = path.file_name() else { return Some(folder.join("..")) };
    let mut names = folder.read_dir().ok()?.flatten().map(|entry| entry.file_name());
    Some(folder.join(names.find(|name| name.eq_ignore_ascii_case(wanted))?))
}
