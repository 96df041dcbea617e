//! From a case's one text back to the files that its compiler reads, and the command that names them.

use std::path::Path;

use oracles::command::{Command, Role};
use reducers::hlsl::modules::stem;
use reducers::preprocess::FileStart;

use super::{Case, Format, Layout, tree};

impl Case {
    /// The name and the text of each file, the input first. A binary's is its disassembly.
    pub(crate) fn texts(&self) -> Vec<(String, String)> {
        self.texts_of(self.text())
    }

    pub(super) fn texts_of(&self, text: &str) -> Vec<(String, String)> {
        let units = self.units(text).into_iter();
        if self.layout != Layout::Tree {
            return units.map(|(name, text)| (name, text.to_owned())).collect();
        }
        let mut files: Vec<(String, String)> = Vec::new();
        for file in
            units.flat_map(|(name, text)| tree::split(&name, text, self.format.header_extension()))
        {
            // Several units may include one header.
            if files.iter().all(|(name, _)| *name != file.0) {
                files.push(file);
            }
        }
        files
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

    /// The name of each module and linked shader, with the user's file that it came from.
    pub(crate) fn other_units(&self) -> impl Iterator<Item = (String, &Path)> {
        let starts = FileStart::all(self.text()).filter(|_| self.format.has_preprocessor());
        starts
            .filter_map(|(_, start)| Some((name(start), &*self.source.files.get(start.file)?.path)))
    }

    fn units<'t>(&self, text: &'t str) -> Vec<(String, &'t str)> {
        let (mut units, mut start) = (vec![(self.name().to_owned(), text)], 0);
        for (line, unit) in FileStart::all(text).filter(|_| self.format.has_preprocessor()) {
            if let Some((_, last)) = units.last_mut() {
                let own = &text[start..line.start];
                *last = own.strip_suffix('\n').filter(|it| it.ends_with('\n')).unwrap_or(own);
            }
            start = text.len() - text[line.end..].trim_start_matches(['\r', '\n']).len();
            units.push((name(unit), &text[start..]));
        }
        // Once the input's stage is gone, the next one takes its place.
        if self.format == Format::Glsl && units.len() > 1 && units[0].1.trim().is_empty() {
            units.remove(0);
            let extension = units[0].0.split_once('.').map_or("", |(_, extension)| extension);
            units[0].0 = format!("{}.{extension}", stem(0));
        }
        units
    }

    pub(super) fn has_linked_shaders(&self) -> bool {
        self.command.values(Role::Linked).next().is_some()
    }

    /// The command without the linked shaders that `text` has lost.
    pub(super) fn command_for(&self, text: &str) -> Command {
        let mut command = self.command.clone();
        if self.has_linked_shaders() {
            let units = self.units(text);
            command.set_input(&units[0].0);
            command.retain(|arg| {
                arg.role != Role::Linked || units.iter().any(|(name, _)| name == arg.value())
            });
        }
        command
    }
}

fn name(start: FileStart<'_>) -> String {
    format!("{}.{}", stem(start.file), start.extension)
}
