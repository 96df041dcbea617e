//! Finds the other tools of one build of LLVM.

use std::path::{Path, PathBuf};

use oracles::process::find;

/// The program as it is called, and the file that a link of that name leads to.
fn spellings(program: &Path) -> impl Iterator<Item = PathBuf> {
    std::iter::once(program.to_owned()).chain(program.canonicalize())
}

/// What a tool may be called: with the program's version, as in `llc-22`, and then without.
pub(super) fn names(tool: &str, program: &Path) -> impl Iterator<Item = String> {
    let versioned = spellings(program).filter_map(move |program| {
        let (_, version) = program.file_name()?.to_str()?.rsplit_once('-')?;
        version
            .starts_with(|first: char| first.is_ascii_digit())
            .then(|| format!("{tool}-{version}"))
    });
    versioned.chain([tool.to_owned()])
}

/// A tool in the folder that `program` really is in, or else in that of the link to it.
pub(crate) fn beside(program: &Path, tool: &str) -> Option<String> {
    let places: Vec<PathBuf> = spellings(program).collect();
    let mut paths = places
        .iter()
        .rev()
        .flat_map(|place| names(tool, program).map(|name| place.with_file_name(name)));
    paths
        .find_map(|path| find(path.to_str()?, Path::new(".")))
        .map(|path| path.display().to_string())
}
