//! A failing case: one text, and the command that compiles it in a folder of its own.
//! Knows how users' files become that text and how it becomes files again, but not how it shrinks.

mod bitcode;
mod driver;
mod establish;
mod expand;
mod files;
mod format;
mod includes;
mod llvm_tools;
mod other_compiler;
mod second_opinion;
mod source;
mod tree;
mod units;
mod validator;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::{Result, anyhow};
use oracles::command::{Command, Role};
use oracles::signature;
use oracles::{Candidate, Oracle, Run, Tried, Verdict};
use reducers::edit::Document;
use reducers::language::{FullLanguage, Hints};
use reducers::preprocess::{LineMap, Place};
use reducers::search::Answer;
use serde::{Deserialize, Serialize};

use crate::interrupt;
pub(crate) use establish::{Running, establish};
pub(crate) use format::{Format, render};
pub(crate) use llvm_tools::beside;
pub(crate) use other_compiler::{OtherCompiler, translated};
pub(crate) use second_opinion::SecondOpinion;
pub(crate) use source::{Source, SourceFile};

/// How a shader's files become one text. Each is truer to the original than the one before, and
/// harder to reduce. IR is always `Expanded`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Layout {
    /// Includes are pasted in and macros expanded.
    Expanded,
    /// Includes are pasted in.
    MacrosKept,
    /// The compiler still reads several files. See [`tree`].
    Tree,
}

/// Names and contents, the main file first.
pub(crate) type Files = Vec<(String, Vec<u8>)>;

#[derive(Clone)]
pub(crate) struct Case {
    pub(crate) format: Format,
    /// It reads `repro.EXT` and any linked `reproN.EXT`, writes `out.EXT`, and names no folder of includes.
    pub(crate) command: Command,
    pub(crate) document: Document,
    pub(crate) source: Arc<Source>,
    pub(crate) layout: Layout,
    /// From the document's origins to the user's files.
    lines: Arc<LineMap>,
}

/// A case as it is stored, to be restored over the same source.
#[derive(Serialize, Deserialize)]
pub(crate) struct Stored {
    layout: Layout,
    command: Command,
    text: String,
    /// Where each stretch of the text starts, with the file and line that it came from.
    places: Vec<(usize, usize, usize)>,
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
        let (document, lines) = source.text(layout)?;
        Ok(Case::of(source, layout, command, document, lines))
    }

    fn of(
        source: &Arc<Source>,
        layout: Layout,
        command: Command,
        document: Document,
        lines: LineMap,
    ) -> Case {
        let lines = Arc::new(lines);
        Case { format: source.format, command, document, source: source.clone(), layout, lines }
    }

    /// The same case with a document that edits made from this one's.
    #[must_use]
    pub(crate) fn with(&self, document: Document) -> Case {
        let (command, source, lines) =
            (self.command_for(document.text()), self.source.clone(), self.lines.clone());
        Case { format: self.format, command, document, source, layout: self.layout, lines }
    }

    pub(crate) fn text(&self) -> &str {
        self.document.text()
    }

    /// Such as `repro.hlsl`.
    pub(crate) fn name(&self) -> &str {
        self.command.input().unwrap_or_default()
    }

    /// Such as `hlsl`, or `comp.glsl`.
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
        let place = self.origin(offset)?;
        Some((&self.source.files.get(place.file)?.path, place.line))
    }

    fn origin(&self, offset: usize) -> Option<Place> {
        self.lines.place(self.document.origin(offset))
    }

    /// What the compiler reads if `text` stands in for this case's.
    pub(crate) fn files(&self, text: &str) -> Result<Files> {
        self.encode(text)?.map_err(|why| anyhow!("cannot assemble {}: {why}", self.name()))
    }

    fn encode(&self, text: &str) -> Result<Result<Files, String>> {
        if self.format.has_preprocessor() {
            let files = self.texts_of(text).into_iter();
            return Ok(Ok(files.map(|(name, text)| (name, text.into())).collect()));
        }
        Ok(self.source.encode(text)?.map(|bytes| vec![(self.name().to_owned(), bytes)]))
    }

    /// Runs the command on `text` in one of the oracle's ways. `None` if it cannot be assembled,
    /// or is invalid SPIR-V where the original was valid. What a second compiler refuses is rejected.
    pub(crate) fn try_with(
        &self,
        text: &str,
        run: impl FnOnce(&Candidate<'_>) -> oracles::Result<Tried>,
    ) -> Result<Option<Tried>> {
        let Ok(files) = self.encode(text)? else { return Ok(None) };
        let relinked = self.has_linked_shaders().then(|| self.with(Document::new(text.to_owned())));
        let case = relinked.as_ref().unwrap_or(self);
        let tried = run(&Candidate { command: &case.command, files: &files })?;
        if tried.verdict.reproduces() && !self.source.admits(text)? {
            return Ok(None);
        }
        if tried.verdict.reproduces()
            && let Some(second) = self.source.second_opinion.get()
            && let Some(run) = second.objection(case, &files)?
        {
            return Ok(Some(Tried { verdict: Verdict::Rejected, run, ..tried }));
        }
        Ok(Some(tried))
    }

    /// The oracle's fast try of `text`.
    pub(crate) fn test(&self, oracle: &Oracle, text: &str, cancel: &AtomicBool) -> Result<Answer> {
        let Some(tried) = self.try_with(text, |candidate| oracle.test(candidate, cancel))? else {
            return Ok(Answer::Rejected(String::new()));
        };
        Ok(match tried.verdict {
            Verdict::Reproduces { .. } => {
                Answer::Reproduces { valid: signature::compile_error(&tried.run.log).is_none() }
            }
            Verdict::Absent => Answer::Absent,
            Verdict::Rejected => Answer::Rejected(tried.run.log),
            Verdict::OtherFailure | Verdict::Hang => Answer::Unknown,
        })
    }

    /// Whether a plain run of this case shows the failure.
    pub(crate) fn confirm(&self, oracle: &Oracle) -> Result<bool> {
        let tried = self.try_with(self.text(), |it| oracle.confirm(it, interrupt::flag()))?;
        Ok(tried.is_some_and(|tried| tried.verdict.reproduces()))
    }

    /// One run of the command, for its log and its output files.
    pub(crate) fn observe(&self, oracle: &Oracle) -> Result<Run> {
        let candidate = Candidate { command: &self.command, files: &self.files(self.text())? };
        Ok(oracle.observe(&candidate, interrupt::flag())?)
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

    pub(crate) fn store(&self) -> Stored {
        let mut places: Vec<(usize, usize, usize)> = Vec::new();
        let text = self.text();
        for word in text.split_ascii_whitespace() {
            let offset = word.as_ptr().addr() - text.as_ptr().addr();
            if let Some(Place { file, line }) = self.origin(offset)
                && places.last().is_none_or(|last| (last.1, last.2) != (file, line))
            {
                places.push((offset, file, line));
            }
        }
        Stored { layout: self.layout, command: self.command.clone(), text: text.to_owned(), places }
    }

    pub(crate) fn restore(source: &Arc<Source>, stored: Stored) -> Case {
        let mut lines = LineMap::default();
        for (offset, file, line) in stored.places {
            lines.mark(offset, Place { file, line });
        }
        // The project may have moved since.
        let command = Command { folder: source.command.folder.clone(), ..stored.command };
        Case::of(source, stored.layout, command, Document::new(stored.text), lines)
    }
}
