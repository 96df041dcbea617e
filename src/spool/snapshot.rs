//! A command with all the files that it reads, to be run on another machine or after they are gone.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use oracles::command::{Command, Purpose, Role, Stage};
use oracles::files::{FileSet, normal};
use oracles::run::{Reads, gather};
use reducers::edit::{Document, Patch};
use serde::{Deserialize, Serialize};

use crate::case::scan;
use crate::output::digest;

/// In a snapshot's command, the folder that stands for the root of the file system.
const ROOT: &str = "{root}";

/// A command and its [`FileSet`] as they are stored, with the contents apart. Paths start at that root.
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
    /// `reads` is what a run of the command has read, where the system tells.
    pub(crate) fn take(
        command: &Command,
        reads: Option<&Reads>,
        contents: &mut Contents,
    ) -> Result<Snapshot> {
        command.verify_input()?;
        let mut command = command.clone();

        for arg in command.args_mut().filter(|arg| arg.is_for(Purpose::SystemHeaders)) {
            arg.role = Role::IncludeDir;
        }
        let find = |stage: &Stage| stage.program_path(&command.folder).ok();
        let programs = command.stages.iter().map(find).collect();
        let (command, FileSet { files, links, folders }) = gather(&command, reads, scan, ROOT);
        let files = files.into_iter().map(|(path, bytes)| (path, contents.add(bytes))).collect();
        Ok(Snapshot { command, programs, folders, files, links: links.into_iter().collect() })
    }

    /// A digest that is equal for equal commands and files.
    pub(crate) fn digest(&self) -> String {
        digest(format!("{} {:?}", self.command, self.files).as_bytes())
    }

    /// Writes the files into a new folder, and gives the command that compiles them there.
    pub(crate) fn restore(&self, contents: &Contents, root: &Path) -> Result<Command> {
        let file = |(path, name): (&String, &String)| {
            let bytes = contents.get(name).with_context(|| format!("{path} is missing"))?;
            Ok((path.clone(), self.with_includes_under(root, bytes)))
        };
        let write = || -> Result<()> {
            let (files, links) =
                (self.files.iter().map(file).collect::<Result<_>>()?, self.links.clone());
            fs::create_dir_all(root)?;
            Ok(FileSet { files, links: links.into_iter().collect(), folders: self.folders.clone() }
                .write(root)?)
        };
        write().context("cannot unpack a stored case")?;
        let mut command = self.command.replacing(ROOT, &root.to_string_lossy());
        for (stage, was_at) in command.stages.iter_mut().zip(&self.programs) {
            let was_at = was_at.as_ref().map(|path| path.display().to_string());
            let name = stage.name().to_owned();
            // Look for the program as the command found it, by path or on PATH, then the other way.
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
    fn with_includes_under(&self, root: &Path, bytes: Vec<u8>) -> Vec<u8> {
        let text = oracles::text::decode(&bytes);
        let redirect = |span: std::ops::Range<usize>| {
            let spelt = text[span.clone()].replace('\\', "/");
            let is_absolute = spelt.starts_with('/') || spelt.get(1..3) == Some(":/");
            let path = normal(Path::new(spelt.replace(':', "").trim_start_matches('/')));
            let path = path.to_string_lossy().replace('\\', "/");
            let is_stored = self.files.contains_key(&path) || self.links.contains_key(&path);
            (is_absolute && is_stored)
                .then(|| Patch::replace(span, root.join(path).display().to_string()))
        };
        let patches: Vec<Patch> =
            reducers::preprocess::included_names(&text).into_iter().filter_map(redirect).collect();
        if patches.is_empty() { bytes } else { Document::new(text).apply(&patches).text().into() }
    }
}
