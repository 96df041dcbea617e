//! A failing case: one text, and the command that compiles it in a folder of its own.
//! Knows how users' files become that text and how it becomes files again, but not how it shrinks.

mod bitcode;
mod files;
mod format;
mod includes;
mod llvm_tools;
mod other_compiler;
mod product;
mod source;
mod stored;
mod units;

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use oracles::command::{Command, Role};
use oracles::text::decode;
use reducers::edit::Document;
use reducers::language::{FullLanguage, Hints};
use reducers::preprocess::{Lifter, Origins, Provenance, SourceLocation, from_line_markers};
use serde::{Deserialize, Serialize};

pub(crate) use format::{Format, assemble_spirv, disassemble_spirv, render};
pub(crate) use includes::scan;
pub(crate) use llvm_tools::beside;
pub(crate) use other_compiler::{OtherCompiler, translated};
pub(crate) use product::Product;
pub(crate) use source::{Source, SourceFile};
pub(crate) use stored::Stored;

/// How a shader's files become one text. Each is truer to the original than the one before, and
/// harder to reduce. IR is always `Expanded`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Layout {
    /// Includes are pasted in and macros expanded.
    Expanded,
    /// Includes are pasted in.
    MacrosKept,
    /// The compiler still reads several files, just as they are.
    Tree,
}

#[derive(Clone)]
pub(crate) struct Case {
    pub(crate) format: Format,
    /// The command, which reads `repro.EXT` and any linked `reproN.EXT`, writes `out.EXT`, and
    /// names no folder of includes.
    pub(crate) command: Command,
    pub(crate) document: Document,
    pub(crate) source: Arc<Source>,
    pub(crate) layout: Layout,
    /// The place in the user's files of each byte that the document started from.
    origins: Arc<Origins>,
}

impl Case {
    pub(crate) fn new(source: &Arc<Source>, layout: Layout) -> Result<Case> {
        let layout = if source.format.has_preprocessor() { layout } else { Layout::Expanded };
        let mut command = source.command.clone();
        let extension =
            source.format.extension(command.input().unwrap_or_default(), command.compiler());
        command.set_input(&format!("repro.{extension}"));
        let linked = command.args_mut().filter(|arg| arg.role == Role::Linked);
        linked.zip(source.linked_names()).for_each(|(arg, name)| arg.set_value(&name));
        command.rename_outputs("out");
        if source.format.has_preprocessor() {
            command.retain(|arg| match arg.role {
                Role::IncludeDir => false,
                Role::Define => layout != Layout::Expanded,
                _ => true,
            });
        }
        let (document, origins) = source.text(layout)?;
        Ok(Case::of(source, layout, command, document, origins))
    }

    fn of(
        source: &Arc<Source>,
        layout: Layout,
        command: Command,
        document: Document,
        origins: Origins,
    ) -> Case {
        let origins = Arc::new(origins);
        Case { format: source.format, command, document, source: source.clone(), layout, origins }
    }

    /// The same case with a document that edits made from this one's.
    #[must_use]
    pub(crate) fn with(&self, document: Document) -> Case {
        let (command, source, origins) =
            (self.command_for(&document), self.source.clone(), self.origins.clone());
        Case { format: self.format, command, document, source, layout: self.layout, origins }
    }

    pub(crate) fn text(&self) -> &str {
        self.document.text()
    }

    /// The input's file name, such as `repro.hlsl`.
    pub(crate) fn name(&self) -> &str {
        self.command.input().unwrap_or_default()
    }

    /// The input's extension, such as `hlsl`, or `comp.glsl`.
    pub(crate) fn extension(&self) -> &str {
        self.name().split_once('.').map_or("", |(_, extension)| extension)
    }

    pub(crate) fn language(&self) -> Box<dyn FullLanguage> {
        self.format.language(Hints::default())
    }

    pub(crate) fn tokens(&self) -> usize {
        self.language().size(self.text()).tokens
    }

    #[must_use]
    pub(crate) fn formatted(&self) -> Case {
        self.with(self.document.apply(&self.language().format(self.text())))
    }

    /// The user's file and line that the byte at `offset` came from.
    pub(crate) fn place(&self, offset: usize) -> Option<(&Path, usize)> {
        self.line_at(self.origin(offset)?)
    }

    /// The file and the line in which the user wrote the word at `offset`: in the code, and also in
    /// a macro's definition. Empty for a word that an edit has made up.
    pub(crate) fn places_of_word(&self, offset: usize, word: &str) -> Vec<(&Path, usize)> {
        let Some(source) = self.provenance(offset) else { return Vec::new() };
        let spelt = source.spelt.unwrap_or(source.used);
        let text = self.source.files.get(spelt.file).and_then(|file| file.text.get(spelt.offset..));
        let places = [source.used, spelt]
            .into_iter()
            .filter(|_| text.is_some_and(|text| text.starts_with(word)));
        places.filter_map(|place| self.line_at(place)).collect()
    }

    /// Where the token at `offset` comes from.
    pub(crate) fn provenance(&self, offset: usize) -> Option<Provenance> {
        self.origins.provenance(self.document.origin(offset))
    }

    fn line_at(&self, place: SourceLocation) -> Option<(&Path, usize)> {
        let file = self.source.files.get(place.file)?;
        Some((&file.path, file.line_of(place.offset)))
    }

    /// What leads from this case's text back to the user's files.
    pub(crate) fn lifter(&self) -> Lifter<'_> {
        let files = self.source.files.iter().map(|file| &*file.text).collect();
        Lifter::new(self.text(), |offset| self.provenance(offset), files)
    }

    fn origin(&self, offset: usize) -> Option<SourceLocation> {
        self.origins.place(self.document.origin(offset))
    }

    /// The case that a compiler's preprocessor has `printed` for this one, which has its macros kept.
    pub(crate) fn as_printed(&self, printed: &[u8]) -> Option<Case> {
        let (own, printed) = (SourceFile::new("", self.text()), decode(printed));
        let (mut text, mut origins) = (String::new(), Origins::default());
        for (number, line) in from_line_markers(&printed, |name| name.ends_with(self.name())) {
            let start = own.start_of_line(number);
            let first_token = self.text().len() - self.text()[start..].trim_start().len();
            let indent = line.len() - line.trim_start().len();
            self.origin(first_token)
                .into_iter()
                .for_each(|place| origins.mark(text.len() + indent, place));
            text.extend([line, "\n"]);
        }
        let mut command = self.command.clone();
        command.retain(|arg| arg.role != Role::Define);
        (!text.is_empty()).then(|| {
            Case::of(&self.source, Layout::Expanded, command, Document::new(text), origins)
        })
    }

    /// Drops each of the command's environment variables without which the case still `holds`.
    pub(crate) fn drop_variables(&mut self, holds: &dyn Fn(&Case) -> Result<bool>) -> Result<()> {
        for stage in 0..self.command.stages.len() {
            for variable in (0..self.command.stages[stage].env.len()).rev() {
                let mut shorter = self.clone();
                shorter.command.stages[stage].env.remove(variable);
                if holds(&shorter)? {
                    *self = shorter;
                }
            }
        }
        Ok(())
    }
}
