//! A command with all the files that it reads, to be run on another machine or after they are gone.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use oracles::command::{Command, Role, Stage};
use regex::bytes::{Captures, Regex};
use serde::{Deserialize, Serialize};

use crate::output::digest;

/// In a snapshot's command, the folder that stands for the root of the file system.
const ROOT: &str = "{root}";

/// Its paths start at that root, and have forward slashes.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Snapshot {
    command: Command,
    /// Where each stage's program was.
    programs: Vec<Option<PathBuf>>,
    folders: Vec<String>,
    /// The digest of each file's content.
    files: BTreeMap<String, String>,
    /// Second paths of one file, which `#pragma once` must still take for one.
    links: BTreeMap<String, String>,
}

/// Files by their digests, so that snapshots can share a header.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Contents(BTreeMap<String, Content>);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Content {
    Utf8(String),
    /// Any other file, with a character for each byte.
    Latin1(String),
}

impl Contents {
    fn add(&mut self, bytes: Vec<u8>) -> String {
        let name = digest(&bytes);
        self.0.entry(name.clone()).or_insert_with(|| match String::from_utf8(bytes) {
            Ok(text) => Content::Utf8(text),
            Err(other) => Content::Latin1(other.as_bytes().iter().map(|&it| it as char).collect()),
        });
        name
    }

    fn get(&self, name: &str) -> Option<Vec<u8>> {
        self.0.get(name).map(|content| match content {
            Content::Utf8(text) => text.clone().into_bytes(),
            Content::Latin1(text) => text.chars().map(|it| it as u8).collect(),
        })
    }

    pub(crate) fn extend(&mut self, other: Contents) {
        self.0.extend(other.0);
    }
}

impl Snapshot {
    pub(crate) fn take(command: &Command, contents: &mut Contents) -> Result<Snapshot> {
        command.verify_input()?;
        let mut command = command.clone();
        // Build systems name a project's own dependencies with this flag too.
        for arg in command.args_mut().filter(|arg| arg.flag() == "isystem") {
            arg.role = Role::IncludeDir;
        }
        let find = |stage: &Stage| stage.program_path(&command.folder).ok();
        let programs = command.stages.iter().map(find).collect();
        let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
        let (mut copy, root) = oracles::copy_inputs(&command, scratch.path())?;
        let below_root = |path: &Path| -> Result<String> {
            let parts = path.strip_prefix(&root)?.iter().map(|it| it.to_string_lossy());
            Ok(parts.collect::<Vec<_>>().join("/"))
        };
        copy.folder = format!("{ROOT}/{}", below_root(&copy.folder)?).into();
        let command = copy.replacing(&root.to_string_lossy(), ROOT);
        let (folders, files, links) = Default::default();
        let mut snapshot = Snapshot { command, programs, folders, files, links };
        let mut first_paths: HashMap<PathBuf, String> = HashMap::new();
        for entry in walkdir::WalkDir::new(&root).min_depth(1).sort_by_file_name() {
            let entry = entry?;
            let path = below_root(entry.path())?;
            let original = Path::new("/").join(&path);
            if entry.file_type().is_dir() {
                snapshot.folders.push(path);
                continue;
            }
            let real = original.canonicalize().unwrap_or(original);
            match first_paths.entry(real).or_insert(path.clone()) {
                first if *first != path => snapshot.links.insert(path, first.clone()),
                _ => snapshot.files.insert(path, contents.add(fs::read(entry.path())?)),
            };
        }
        Ok(snapshot)
    }

    /// Equal for equal commands and files.
    pub(crate) fn digest(&self) -> String {
        digest(format!("{} {:?}", self.command, self.files).as_bytes())
    }

    /// Writes the files into a new folder, and gives the command that compiles them there.
    pub(crate) fn restore(&self, contents: &Contents, root: &Path) -> Result<Command> {
        let place = |path: &str| {
            let stays = Path::new(path).components().all(|it| matches!(it, Component::Normal(_)));
            ensure!(stays, "a stored case names a file outside itself: {path}");
            Ok(root.join(path))
        };
        let write = || -> Result<()> {
            fs::create_dir_all(root)?;
            for folder in &self.folders {
                fs::create_dir_all(place(folder)?)?;
            }
            for (path, name) in &self.files {
                let bytes = contents.get(name).with_context(|| format!("{path} is missing"))?;
                fs::write(place(path)?, self.with_includes_under(root, &bytes))?;
                if bytes.starts_with(b"#!") || bytes.starts_with(b"\x7fELF") {
                    let of_a_program = std::env::current_exe()?.metadata()?.permissions();
                    fs::set_permissions(place(path)?, of_a_program)?;
                }
            }
            for (path, first) in &self.links {
                fs::hard_link(place(first)?, place(path)?)?;
            }
            Ok(())
        };
        write().context("cannot unpack a stored case")?;
        let mut command = self.command.replacing(ROOT, &root.to_string_lossy());
        for (stage, was_at) in command.stages.iter_mut().zip(&self.programs) {
            let was_at = was_at.as_ref().map(|path| path.display().to_string());
            let name = stage.name().to_owned();
            // As the command found it, by its path or on PATH, and then in the other way.
            let mut ways = vec![Some(name.clone()), name.strip_suffix(".exe").map(str::to_owned)];
            ways.insert(if stage.program == name { ways.len() } else { 0 }, was_at);
            let found = ways.into_iter().flatten().find(|it| stage.find(it, root).is_some());
            if !stage.compiler.is_embedded() || stage.program != name {
                stage.program = found.unwrap_or(name);
            }
        }
        Ok(command)
    }

    /// Generated shaders often include by an absolute path, which must now lead to the copy.
    fn with_includes_under(&self, root: &Path, source: &[u8]) -> Vec<u8> {
        static INCLUDE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(#[ \t]*include[ \t]*["<])((?:[A-Za-z]:)?[/\\][^">\n]+)"#)
                .expect("the pattern is well formed")
        });
        let redirect = |found: &Captures<'_>| {
            let written = String::from_utf8_lossy(&found[2]).replace(':', "");
            let mut parts = Vec::new();
            for part in written.split(['/', '\\']) {
                match part {
                    "" | "." => {}
                    ".." => drop(parts.pop()),
                    _ => parts.push(part),
                }
            }
            let path = parts.join("/");
            match self.files.contains_key(&path) || self.links.contains_key(&path) {
                true => [&found[1], root.join(path).to_string_lossy().as_bytes()].concat(),
                false => found[0].to_vec(),
            }
        };
        INCLUDE.replace_all(source, redirect).into_owned()
    }
}
