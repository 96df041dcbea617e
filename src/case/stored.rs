//! A case as it is stored, to be restored over the same source.

use std::sync::Arc;

use oracles::command::Command;
use reducers::edit::{Boundary, Document, Patch};
use reducers::preprocess::{Origins, SourceLocation};
use serde::{Deserialize, Serialize};

use super::{Case, Layout, Source};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Stored {
    layout: Layout,
    command: Command,
    text: String,
    #[serde(default)]
    boundaries: Vec<(usize, Boundary)>,
    /// Where each run of the text starts, with the file and the offset that it came from.
    #[serde(default)]
    origins: Vec<(usize, usize, usize)>,
    /// Where each token of a macro starts, with the file and the offset at which it is spelt.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    spellings: Vec<(usize, usize, usize)>,
    /// Formats 1 and 2 had lines in place of those offsets, and marked boundaries in the text.
    #[serde(default, skip_serializing)]
    places: Option<Vec<(usize, usize, usize)>>,
}

impl Case {
    pub(crate) fn store(&self) -> Stored {
        let (text, mut origins, mut spellings) = (self.text(), Origins::default(), Vec::new());
        let is_word = |at: usize| {
            text.as_bytes()
                .get(at)
                .is_some_and(|byte| byte.is_ascii_alphanumeric() || *byte == b'_')
        };
        let starts_token = |&(at, byte): &(usize, u8)| {
            byte.is_ascii_graphic() && !(is_word(at) && is_word(at.wrapping_sub(1)))
        };
        for (offset, _) in text.bytes().enumerate().filter(starts_token) {
            let Some(source) = self.provenance(offset) else { continue };
            origins.mark(offset, source.used);
            spellings.extend(source.spelt.map(|place| (offset, place.file, place.offset)));
        }
        Stored {
            layout: self.layout,
            command: self.command.clone(),
            text: text.to_owned(),
            boundaries: self.document.boundaries().into(),
            origins: origins.runs().map(|(at, place)| (at, place.file, place.offset)).collect(),
            spellings,
            places: None,
        }
    }

    pub(crate) fn restore(source: &Arc<Source>, stored: Stored) -> Case {
        let by_line = stored.places.iter().flatten().filter_map(|&(at, file, line)| {
            Some((at, file, source.files.get(file)?.start_of_line(line)))
        });
        let mut origins = Origins::default();
        for (at, file, offset) in by_line.chain(stored.origins) {
            origins.mark(at, SourceLocation { file, offset });
        }
        for (at, file, offset) in stored.spellings {
            origins.mark_spelling(at, SourceLocation { file, offset });
        }
        let document = match stored.places.is_some() && source.format.has_preprocessor() {
            true => without_marker_lines(stored.text, stored.layout),
            false => Document::of_files(stored.text, stored.boundaries),
        };
        // The project may have moved since.
        let command = Command { folder: source.command.folder.clone(), ..stored.command };
        Case::of(source, stored.layout, command, document, origins)
    }
}

/// Formats 1 and 2 put an included file between the lines `#{ FILE` and `#}`, and any other file
/// after a line `#= FILE EXTENSION`.
fn without_marker_lines(text: String, layout: Layout) -> Document {
    let (mut boundaries, mut lines, mut at) = (Vec::new(), Vec::new(), 0);
    for line in text.split_inclusive('\n') {
        let boundary = match (&line.split_whitespace().collect::<Vec<_>>()[..], layout) {
            (["#{", file], Layout::Tree) => {
                file.parse().ok().map(|file| Boundary::Include { file })
            }
            (["#}"], Layout::Tree) => Some(Boundary::End),
            (["#=", file, extension], _) => file
                .parse()
                .ok()
                .map(|file| Boundary::Unit { file, extension: (*extension).into() }),
            _ => None,
        };
        lines.extend(boundary.is_some().then(|| Patch::delete(at..at + line.len())));
        boundaries.extend(boundary.map(|boundary| (at, boundary)));
        at += line.len();
    }
    Document::of_files(text, boundaries).apply(&lines)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marker_lines_become_boundaries() {
        let document =
            without_marker_lines("a\n#{ 2\nb\n#}\nc\n\n#= 1 frag\nd\n".into(), Layout::Tree);
        let files = reducers::files::split(&document, "repro.vert", "glsl");
        let files: Vec<String> =
            files.iter().map(|(name, text)| format!("{name}:{text}")).collect();
        assert_eq!(
            files,
            ["repro.vert:a\n#include \"repro2.glsl\"\nc\n", "repro2.glsl:b\n", "repro1.frag:d\n"]
        );
    }
}
