//! Turns tokens back into text, and remembers where each line of that text came from.

use super::lex::{Gap, token_length};
use super::{FileId, MAX_BYTES, Refusal};

/// A line of one of the user's files, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    pub file: FileId,
    pub line: usize,
}

/// Maps offsets in a preprocessed text to the user's files.
#[derive(Clone, Debug, Default)]
pub struct LineMap {
    starts: Vec<(usize, Place)>,
}

impl LineMap {
    /// For a text that is file 0, unchanged.
    pub fn of_one_file(text: &str) -> Self {
        let starts = std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1));
        LineMap { starts: starts.zip((1..).map(|line| Place { file: 0, line })).collect() }
    }

    /// Records that the text from `offset` on comes from `place`. Offsets must not decrease.
    pub fn mark(&mut self, offset: usize, place: Place) {
        self.starts.push((offset, place));
    }

    /// Adds the map of a text that follows at `offset`.
    pub fn append(&mut self, offset: usize, other: &LineMap) {
        self.starts.extend(other.starts.iter().map(|&(start, place)| (offset + start, place)));
    }

    pub fn place(&self, offset: usize) -> Option<Place> {
        let passed = self.starts.partition_point(|&(start, _)| start <= offset);
        self.starts[..passed].last().map(|&(_, place)| place)
    }
}

#[derive(Default)]
pub(super) struct Writer {
    text: String,
    pub(super) lines: LineMap,
    last_token: usize,
}

impl Writer {
    pub(super) fn token(&mut self, spelling: &str, gap: Gap) -> Result<(), Refusal> {
        if self.text.len() + spelling.len() > MAX_BYTES {
            return Err(Refusal::TooLarge);
        }
        if !self.text.is_empty() {
            self.text.extend(std::iter::repeat_n('\n', gap.newlines.into()));
        }
        self.text.extend(std::iter::repeat_n(' ', gap.spaces.into()));
        let mut start = self.text.len();
        self.text.push_str(spelling);
        // A macro can put `-` next to `-`, and they must not become one token.
        let joins = gap == Gap::NONE
            && start > 0
            && !self.text[self.last_token..start].bytes().all(|byte| byte == b'$')
            && token_length(&self.text[self.last_token..]) > start - self.last_token;
        if joins {
            self.text.insert(start, ' ');
            start += 1;
        }
        self.last_token = start;
        Ok(())
    }

    /// Records that the line of the last token comes from `place`.
    pub(super) fn mark(&mut self, place: Place) {
        let start = self.text[..self.last_token].trim_end_matches(' ').len();
        self.lines.mark(start, place);
    }

    pub(super) fn unterminated(self) -> String {
        self.text
    }

    pub(super) fn finish(mut self) -> (String, LineMap) {
        if !self.text.is_empty() {
            self.text.push('\n');
        }
        (self.text, self.lines)
    }
}
