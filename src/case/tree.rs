//! A tree of files as one text, so that the search and the anonymiser see the whole program.
//! [`FileBoundary`] defines the lines that part the files.

use std::collections::{BTreeMap, HashSet};

use reducers::preprocess::{FileBoundary, FileId, Include, LineMap, MAX_DEPTH, Place};

use super::SourceFile;

/// The files just as they are, comments and all, apart from the names in their `#include` lines.
pub(super) fn join(
    files: &[SourceFile],
    root: FileId,
    includes: &[Include],
    extension: &str,
) -> (String, LineMap) {
    let mut within = vec![Vec::new(); files.len()];
    for include in includes {
        within[include.within].push(include);
    }
    within.iter_mut().for_each(|list| list.sort_by_key(|include| include.span.start));
    let mut joiner = Joiner {
        files,
        within: &within,
        entered: HashSet::from([root]),
        extension,
        text: String::new(),
        lines: LineMap::default(),
    };
    joiner.file(root, 0);
    (joiner.text, joiner.lines)
}

/// Each file's name and text, the main file first.
pub(super) fn split(main: &str, text: &str, extension: &str) -> Vec<(String, String)> {
    let mut files = BTreeMap::from([(0, String::new())]);
    let mut open: Vec<FileId> = Vec::new();
    for line in text.split_inclusive('\n') {
        let current = files.entry(open.last().copied().unwrap_or(0)).or_default();
        match FileBoundary::parse(line) {
            Some(FileBoundary::Start(file)) => {
                *current += &format!("#include \"{}\"\n", name(file, extension));
                files.entry(file).or_default();
                open.push(file);
            }
            Some(FileBoundary::End) => drop(open.pop()),
            None => *current += line,
        }
    }
    let named =
        |(file, text)| (if file == 0 { main.to_owned() } else { name(file, extension) }, text);
    files.into_iter().map(named).collect()
}

fn name(file: FileId, extension: &str) -> String {
    format!("repro{file}.{extension}")
}

struct Joiner<'a> {
    files: &'a [SourceFile],
    within: &'a [Vec<&'a Include>],
    entered: HashSet<FileId>,
    extension: &'a str,
    text: String,
    lines: LineMap,
}

impl Joiner<'_> {
    fn file(&mut self, file: FileId, depth: usize) {
        let (source, mut done) = (&self.files[file].text, 0);
        let mut place = Place { file, line: 1 };
        for include in &self.within[file] {
            self.copy(&source[done..include.span.start], &mut place);
            done = include.span.end;
            place.line += source[include.span.clone()].matches('\n').count();
            if depth < MAX_DEPTH && self.entered.insert(include.file) {
                self.mark(FileBoundary::Start(include.file));
                self.file(include.file, depth + 1);
                self.mark(FileBoundary::End);
            } else {
                self.text += &format!("#include \"{}\"", name(include.file, self.extension));
            }
        }
        self.copy(&source[done..], &mut place);
    }

    fn mark(&mut self, boundary: FileBoundary) {
        if !self.text.ends_with('\n') {
            self.text.push('\n');
        }
        self.text += &format!("{boundary}\n");
    }

    fn copy(&mut self, text: &str, place: &mut Place) {
        for line in text.split_inclusive('\n') {
            self.lines.mark(self.text.len(), *place);
            self.text += line;
            place.line += usize::from(line.ends_with('\n'));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(text: &str) -> Vec<String> {
        let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
        split("main", text, "hlsli")
            .iter()
            .map(|(name, text)| format!("{name}: {}", words(text)))
            .collect()
    }

    #[test]
    fn a_file_included_twice_is_written_once() {
        let files = ["#include <a>\n#include <a>\nint m;", "int a;"]
            .map(|text| SourceFile { path: "unused".into(), text: text.into() });
        let includes = [0..12, 13..25].map(|span| Include { within: 0, span, file: 1 });
        let (text, lines) = join(&files, 0, &includes, "hlsli");
        let main = "main: #include \"repro1.hlsli\" #include \"repro1.hlsli\" int m;";
        assert_eq!(texts(&text), [main, "repro1.hlsli: int a;"]);
        assert_eq!(lines.place(text.find("int a").unwrap()), Some(Place { file: 1, line: 1 }));
        assert_eq!(lines.place(text.find("int m").unwrap()), Some(Place { file: 0, line: 3 }));
    }

    #[test]
    fn markers_need_not_balance() {
        assert_eq!(texts("a\n#}\nb"), ["main: a b"]);
        assert_eq!(texts("#{ 2\nb"), ["main: #include \"repro2.hlsli\"", "repro2.hlsli: b"]);
    }
}
