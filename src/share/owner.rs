//! Writes what only the shader's owner should see: the names and their places.

use anyhow::Result;
use reducers::anonymise::Renamed;

use crate::case::Case;
use crate::output::OutputDir;

/// `case` still has its original names.
pub(super) fn write(case: &Case, names: &[Renamed], out: &OutputDir) -> Result<()> {
    let place =
        |offset| case.place(offset).map(|(file, line)| format!("{}:{line}", file.display()));
    let mut map = "shared\toriginal\trole\tplace\n".to_owned();
    for Renamed { old, new, role, at } in names {
        let role = format!("{role:?}").to_lowercase();
        map += &format!("{new}\t{old}\t{role}\t{}\n", place(*at).unwrap_or_default());
    }
    out.write("private/names.tsv", map)?;

    let (mut traced, mut offset) = (String::new(), 0);
    for line in case.text().split_inclusive('\n') {
        let (code, indent) = (line.trim_end(), line.len() - line.trim_start().len());
        let says_something = code.contains(char::is_alphanumeric) && !code.ends_with('\\');
        traced += &match place(offset + indent).filter(|_| says_something) {
            Some(place) => format!("{code:<60} {} {place}\n", case.format.comment()),
            None => format!("{code}\n"),
        };
        offset += line.len();
    }
    out.write("private/origins.txt", traced)
}
