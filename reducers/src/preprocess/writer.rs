//! Turns tokens back into text, and remembers where each byte of that text came from.

use super::lex::{Gap, token_length};
use super::{FileId, MAX_BYTES, Refusal};

/// A byte of one of the user's files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SourceLocation {
    pub file: FileId,
    pub offset: usize,
}

/// Maps offsets in a preprocessed text to the user's files. What a macro has made leads to its call.
#[derive(Clone, Debug, Default)]
pub struct Origins {
    /// For each run of bytes that are consecutive in one file: its offset here, the file, and its
    /// offset there.
    runs: Vec<[u32; 3]>,
    /// For each token that a macro has made: its offset here, and the file and the offset at which it
    /// is spelt, in a definition or an argument.
    spellings: Vec<[u32; 3]>,
}

/// Where one token comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Provenance {
    /// The token itself, or the call of the outermost macro that has made it.
    pub used: SourceLocation,
    /// For a macro's token, its place in a definition or an argument. A `-D` flag has no such file.
    pub spelt: Option<SourceLocation>,
}

impl Origins {
    /// Records that the text from `offset` on comes from `place` on. Offsets must not decrease.
    pub fn mark(&mut self, offset: usize, place: SourceLocation) {
        if self.runs.last().is_none_or(|run| Self::within(run, offset) != place) {
            self.runs.push([offset, place.file, place.offset].map(|number| number as u32));
        }
    }

    /// Records where a macro's token at `offset` is spelt. Offsets must increase.
    pub fn mark_spelling(&mut self, offset: usize, place: SourceLocation) {
        self.spellings.push([offset, place.file, place.offset].map(|number| number as u32));
    }

    /// The offset and the place at which each run starts.
    pub fn runs(&self) -> impl Iterator<Item = (usize, SourceLocation)> {
        self.runs.iter().map(|run| (run[0] as usize, Self::within(run, run[0] as usize)))
    }

    /// Adds the origins of a text that is appended at `offset`.
    pub fn append(&mut self, offset: usize, other: &Origins) {
        other.runs().for_each(|(at, place)| self.mark(offset + at, place));
        let moved =
            other.spellings.iter().map(|&[at, file, spelt]| [at + offset as u32, file, spelt]);
        self.spellings.extend(moved);
    }

    /// The provenance of the token that starts at `offset`.
    pub fn provenance(&self, offset: usize) -> Option<Provenance> {
        let found = self.spellings.binary_search_by_key(&offset, |spelling| spelling[0] as usize);
        let spelt = found.ok().map(|index| Self::within(&self.spellings[index], offset));
        Some(Provenance { used: self.place(offset)?, spelt })
    }

    pub fn place(&self, offset: usize) -> Option<SourceLocation> {
        let passed = self.runs.partition_point(|run| run[0] as usize <= offset);
        self.runs[..passed].last().map(|run| Self::within(run, offset))
    }

    fn within(&[start, file, origin]: &[u32; 3], offset: usize) -> SourceLocation {
        SourceLocation { file: file as usize, offset: origin as usize + offset - start as usize }
    }
}

#[derive(Default)]
pub(super) struct Writer {
    text: String,
    origins: Origins,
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

    /// Records where the last token comes from.
    pub(super) fn mark(&mut self, place: SourceLocation) {
        self.origins.mark(self.last_token, place);
    }

    pub(super) fn mark_spelling(&mut self, [file, offset]: [u32; 2]) {
        self.origins.spellings.push([self.last_token as u32, file, offset]);
    }

    pub(super) fn unterminated(self) -> String {
        self.text
    }

    pub(super) fn finish(mut self) -> (String, Origins) {
        if !self.text.is_empty() {
            self.text.push('\n');
        }
        (self.text, self.origins)
    }
}
