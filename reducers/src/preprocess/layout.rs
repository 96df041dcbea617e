//! Lays new code out as the file around it is laid out.

use super::lift::{FilePatch, Region};
use crate::edit::{Patch, Piece};

/// Writes one patch with the indentation and the line endings of its file. In new text, a line break
/// goes to the indentation of the patched line, and each tab after it one level further.
pub(super) struct Layout<'a> {
    file: &'a str,
    region: Region,
    pieces: Vec<Piece>,
    /// The indentation of the line that is being written.
    indentation: String,
}

fn indentation_at(text: &str, offset: usize) -> &str {
    let line = &text[text[..offset].rfind('\n').map_or(0, |at| at + 1)..];
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

impl<'a> Layout<'a> {
    pub(super) fn at(file: &'a str, region: Region) -> Self {
        Layout {
            file,
            indentation: indentation_at(file, region.span.start).into(),
            region,
            pieces: Vec::new(),
        }
    }

    fn break_line(&mut self, indentation: &str) {
        let ending = if self.file.contains("\r\n") { "\r\n" } else { "\n" };
        self.pieces.push(format!("{ending}{indentation}").into());
    }

    /// The indentation of the file's first line that starts a block's contents.
    fn level(&self) -> &'a str {
        let lines = self.file.lines().zip(self.file.lines().skip(1));
        let opened = lines.filter(|(line, _)| line.trim_end().ends_with('{'));
        let mut steps = opened.filter_map(|(line, next)| {
            indentation_at(next, 0).strip_prefix(indentation_at(line, 0))
        });
        steps.find(|step| !step.is_empty()).unwrap_or("    ")
    }

    pub(super) fn write(&mut self, text: &str) {
        for (number, line) in text.split('\n').enumerate() {
            let code = line.trim_start_matches('\t');
            if number > 0 {
                let levels = self.level().repeat(line.len() - code.len());
                self.indentation =
                    indentation_at(self.file, self.region.span.start).to_owned() + &levels;
                self.break_line(&self.indentation.clone());
            }
            self.pieces.push(code.into());
        }
    }

    pub(super) fn write_expanded(&mut self, text: &str) {
        let lines: Vec<&str> = text.split('\n').collect();
        let shortened = lines
            .iter()
            .enumerate()
            .map(|(number, line)| if number > 0 { line.trim_start() } else { line });
        self.pieces.push(Vec::from_iter(shortened).join(" ").into());
    }

    /// Code that is moved from elsewhere counts as new. Code from within the patch keeps its origin.
    pub(super) fn copy(&mut self, source: &str, Region { file, span }: &Region) {
        let is_within = *file == self.region.file
            && self.region.span.start <= span.start
            && span.end <= self.region.span.end;
        let (old, mut start) = (indentation_at(source, span.start), span.start);
        for (number, line) in source[span.clone()].split('\n').enumerate() {
            let skipped = if number > 0 && line.starts_with(old) { old.len() } else { 0 };
            let code = start + skipped..start + line.trim_end_matches('\r').len().max(skipped);
            if number > 0 {
                self.break_line(&if code.is_empty() {
                    String::new()
                } else {
                    self.indentation.clone()
                });
            }
            self.pieces.push(if is_within { code.into() } else { source[code].into() });
            start += line.len() + 1;
        }
    }

    /// A deletion that leaves its lines blank takes them too, and one of the blank lines around it.
    pub(super) fn finish(mut self) -> FilePatch {
        self.pieces.retain(|piece| *piece != "".into());
        let Region { file, mut span } = self.region;
        let start = self.file[..span.start].rfind('\n').map_or(0, |at| at + 1);
        let end = self.file[span.end..].find('\n').map_or(self.file.len(), |at| span.end + at + 1);
        if self.pieces.is_empty()
            && [start..span.start, span.end..end]
                .into_iter()
                .all(|side| self.file[side].trim().is_empty())
        {
            let is_blank = |line: Option<&str>| line.is_some_and(|line| line.trim().is_empty());
            let next = self.file[end..].split_inclusive('\n').next();
            let is_between_blanks =
                is_blank(self.file[..start].lines().next_back()) && is_blank(next);
            span = start..end + next.filter(|_| is_between_blanks).map_or(0, str::len);
        }
        FilePatch { file, patch: Patch { span, pieces: self.pieces } }
    }
}
