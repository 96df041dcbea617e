//! From a case's one text to the files that its compiler reads, and the command that names them.

use std::path::Path;

use anyhow::{Result, anyhow};
use oracles::command::{Command, Role};
use oracles::files::FileSet;
use reducers::edit::{Boundary, Document};
use reducers::files::{self, stem};

use super::{Case, Format};

impl Case {
    /// The name and the text of each file, the input first. A binary's text is its disassembly.
    pub(crate) fn texts(&self) -> Vec<(String, String)> {
        self.texts_of(&self.document)
    }

    fn texts_of(&self, document: &Document) -> Vec<(String, String)> {
        let mut texts = files::split(document, self.name(), self.format.header_extension());
        // Once the input's stage is gone, the next one takes its place.
        if let (Format::Glsl, Some((0, Boundary::Unit { extension, .. }))) =
            (self.format, document.boundaries().first())
        {
            texts.remove(0);
            texts[0].0 = format!("{}.{extension}", stem(0));
        }
        texts
    }

    /// What the compiler reads, or else why the text cannot be assembled.
    pub(crate) fn encode(&self) -> Result<Result<FileSet, String>> {
        if self.format.has_preprocessor() {
            return Ok(Ok(self
                .texts()
                .into_iter()
                .map(|(name, text)| (name, text.into()))
                .collect()));
        }
        Ok(self.source.encode(self.text())?.map(|bytes| FileSet::of_one(self.name(), bytes)))
    }

    pub(crate) fn files(&self) -> Result<FileSet> {
        self.encode()?.map_err(|why| anyhow!("cannot assemble {}: {why}", self.name()))
    }

    /// All the files as one text to read, each under its name if there are several.
    pub(crate) fn listing(&self) -> String {
        match &self.texts()[..] {
            [(_, only)] => only.clone(),
            files => files
                .iter()
                .map(|(name, text)| format!("// {name}\n{text}"))
                .collect::<Vec<_>>()
                .join("\n"),
        }
    }

    /// The offset and the name of each module and linked shader, and the user's file that it came from.
    pub(crate) fn other_units(&self) -> impl Iterator<Item = (usize, String, &Path)> {
        self.document.boundaries().iter().filter_map(|(at, boundary)| match boundary {
            Boundary::Unit { file, extension } => Some((
                *at,
                format!("{}.{extension}", stem(*file)),
                &*self.source.files.get(*file)?.path,
            )),
            Boundary::Include { .. } | Boundary::End => None,
        })
    }

    /// This case with fewer modules or linked shaders, in each way.
    pub(crate) fn with_fewer_units(&self) -> Vec<Case> {
        let references = self.other_units().next().map(|_| self.language().references(self.text()));
        let fewer = files::with_fewer_units(&self.document, &references.unwrap_or_default());
        fewer.into_iter().map(|document| self.with(document)).collect()
    }

    /// This case with fewer included files, in each way.
    pub(crate) fn with_fewer_includes(&self) -> Vec<Case> {
        files::with_fewer_includes(&self.document).into_iter().map(|it| self.with(it)).collect()
    }

    /// The command without the linked shaders that `document` has lost.
    pub(super) fn command_for(&self, document: &Document) -> Command {
        let mut command = self.command.clone();
        if command.values(Role::Linked).next().is_some() {
            let texts = self.texts_of(document);
            command.set_input(&texts[0].0);
            command.drop_linked(|linked| texts.iter().all(|(name, _)| name != linked));
        }
        command
    }
}
