//! How one text holds a tree of files: an included file stands where it is first included, between
//! a line `#{ NUMBER` and a line `#}`. Deleting both lines pastes the file in.

use std::fmt;

use super::FileId;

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
