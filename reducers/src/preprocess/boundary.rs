//! How one text holds a tree of files: an included file stands where it is first included, between
//! a line `#{ NUMBER` and a line `#}`. Deleting both lines pastes the file in.
//!
//! A file that nothing includes, such as a module, follows the main one after a line
//! `#= NUMBER EXTENSION`. No compiler and no user sees any of these lines.

use std::fmt;

use super::FileId;
use crate::edit::Span;

const START: &str = "#{";
const END: &str = "#}";

/// A line at which an included file starts or ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileBoundary {
    Start(FileId),
    End,
}

impl FileBoundary {
    pub fn parse(line: &str) -> Option<Self> {
        match line.trim() {
            END => Some(FileBoundary::End),
            line => line.strip_prefix(START)?.trim().parse().ok().map(FileBoundary::Start),
        }
    }
}

impl fmt::Display for FileBoundary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            FileBoundary::Start(file) => write!(f, "{START} {file}"),
            FileBoundary::End => f.write_str(END),
        }
    }
}

/// The line at which a file starts that nothing includes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileStart<'t> {
    pub file: FileId,
    pub extension: &'t str,
}

impl<'t> FileStart<'t> {
    const MARK: &'static str = "#= ";

    pub fn parse(line: &'t str) -> Option<Self> {
        let (file, extension) = line.trim().strip_prefix(Self::MARK)?.split_once(' ')?;
        let is_plain = extension.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'.');
        Some(FileStart { file: file.parse().ok().filter(|&file| file > 0 && is_plain)?, extension })
    }

    /// Each such line of a text, without its line break.
    pub fn all(text: &'t str) -> impl Iterator<Item = (Span, Self)> {
        text.match_indices(Self::MARK).filter_map(move |(at, _)| {
            let before = text[..at].trim_end_matches([' ', '\t']);
            let line = text[at..]
                .lines()
                .next()
                .filter(|_| before.is_empty() || before.ends_with('\n'))?;
            Some((at..at + line.len(), FileStart::parse(line)?))
        })
    }
}

impl fmt::Display for FileStart<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{} {}", Self::MARK, self.file, self.extension)
    }
}
