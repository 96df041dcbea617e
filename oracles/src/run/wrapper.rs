//! Reads a wrapper script for the paths that it uses without being given them.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::extension::Content;
use crate::text::{decode, pattern};

/// How much of a script is read.
const SCRIPT_BYTES: u64 = 64 << 10;
/// A list of further files and folders that a run may write to, as `PATH` lists folders.
const WRITABLE: &str = "SHADERBUG_WRITABLE";

/// The text of a program, if it is a script.
fn script(program: &Path) -> Option<String> {
    let (file, mut bytes) = (File::open(program).ok()?, Vec::new());
    (&file).take(2).read_to_end(&mut bytes).ok()?;
    let is_named_so = Content::of(&program.to_string_lossy()) == Some(Content::Program);
    (bytes == b"#!" || is_named_so && bytes != b"MZ" && bytes != b"\x7fE").then_some(())?;
    file.take(SCRIPT_BYTES).read_to_end(&mut bytes).ok()?;
    Some(decode(&bytes))
}

/// Each word of a script that could be a relative path.
pub(super) fn relative_paths(program: &Path) -> Vec<PathBuf> {
    let is_in_path =
        |c: char| c.is_alphanumeric() || "_-+./".contains(c) || std::path::is_separator(c);
    let text = script(program).unwrap_or_default();
    let words = text.split(|c| !is_in_path(c)).map(|word| Path::new(word.trim_start_matches("-I")));
    words
        .filter(|word| word.file_name().is_some() && !word.has_root())
        .map(Path::to_owned)
        .collect()
}

/// What a command's wrapper scripts ask of a run.
#[derive(Default)]
pub(super) struct Needs {
    /// Where the run may write besides its own folder.
    pub writable: Vec<PathBuf>,
    /// Whether a script starts Wine, whose server opens files out of our sight and reach.
    pub has_wine: bool,
}

impl Needs {
    /// A script is the user's own program, so it may keep a log or a cache wherever its own text
    /// points. A folder that holds `input` is opened only to a script that sends output to a file.
    pub(super) fn of(programs: &[PathBuf], input: &Path) -> Needs {
        let listed = std::env::var_os(WRITABLE).unwrap_or_default();
        let mut places: BTreeSet<PathBuf> = std::env::split_paths(&listed).collect();
        let mut scripts: Vec<_> =
            programs.iter().filter_map(|it| Some((it.clone(), script(it)?))).collect();
        let mut has_wine = false;
        while let Some((own, text)) = scripts.pop() {
            let text = pattern!(r"(?m)(?:^|\s)#.*|>\s*/dev/\w+").replace_all(&text, "");
            has_wine |= pattern!(r"(?i)\bwine(?:64)?\b").is_match(&text);
            let writes = pattern!(r#">\s*["']?[$/~]|\b(?:tee|touch|mkdir|open)\b"#).is_match(&text);
            let is_open =
                |place: &&Path| place.parent().is_some() && (writes || !input.starts_with(place));
            let names_own_folder = pattern!(r"\$\{?0|BASH_SOURCE|__file__").is_match(&text);
            places.extend(
                own.parent().filter(|it| names_own_folder && is_open(it)).map(Path::to_owned),
            );
            for (path, is_sourced) in absolute_paths(&text) {
                let sourced = || is_sourced.then(|| std::fs::read_to_string(&path).ok()).flatten();
                let place = path.ancestors().find(|it| it.exists()).filter(is_open);
                if place.is_some_and(|place| places.insert(place.to_owned())) && path.is_file() {
                    scripts.extend(script(&path).or_else(sourced).map(|text| (path.clone(), text)));
                }
            }
        }
        Needs { writable: places.into_iter().collect(), has_wine }
    }
}

/// Each path in a script that starts at the root, at `~` or at a variable of ours, and whether the
/// script reads further commands from it.
fn absolute_paths(text: &str) -> impl Iterator<Item = (PathBuf, bool)> {
    let paths = pattern!(
        r#"(?x) (?<source> (?:\s\.|source)\s+ )? (?: "(?<double>[/$][^"\n]*)" | '(?<single>/[^'\n]*)'
        | (?:^|[\s=<>(:]) (?<bare>[/$~][^\s"'`;&|<>()]*) )"#
    );
    paths.captures_iter(text).filter_map(|found| {
        let spelt = ["double", "single", "bare"].iter().find_map(|name| found.name(name))?.as_str();
        let path = match pattern!(r"^(?:~|\$\{?(\w+)(?::?[-=](/[^}]*))?\}?)(/.*)?$").captures(spelt)
        {
            Some(parts) => {
                let name = parts.get(1).map_or("HOME", |name| name.as_str());
                // In a run, these variables lead to the run's own folder.
                let is_ours = ["PWD", "TMPDIR", "TMP", "TEMP"].contains(&name);
                let default = parts.get(2).map(|it| it.as_str().to_owned());
                let start = std::env::var(name).ok().or(default).filter(|_| !is_ours)?;
                PathBuf::from(start + parts.get(3).map_or("", |rest| rest.as_str()))
            }
            None => PathBuf::from(spelt),
        };
        path.is_absolute().then(|| (path, found.name("source").is_some()))
    })
}
