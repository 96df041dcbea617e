//! A change to the owner's files as they are saved, byte for byte, and its form for `git apply`.

use std::collections::BTreeMap;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use oracles::files::{FileSet, normal, relative};
use oracles::text::decode;
use reducers::edit::Document;
use similar::{Algorithm, DiffOp, capture_diff_slices, group_diff_ops};

use super::draft::Draft;
use crate::case::Source;

const CONTEXT_LINES: usize = 3;

/// The lines of a file that go, by their indices, and the bytes that come in their place.
type Change = (Range<usize>, Vec<u8>);

/// For each file, by its path from the command's folder: its bytes, and its changes in order.
#[derive(Clone, Default)]
pub(crate) struct FilePatches(BTreeMap<PathBuf, (Vec<u8>, Vec<Change>)>);

fn lines(bytes: &[u8]) -> Vec<&[u8]> {
    bytes.split_inclusive(|byte| *byte == b'\n').collect()
}

impl FilePatches {
    pub(super) fn of(source: &Source, draft: &Draft) -> Result<FilePatches> {
        let (mut patches, folder) = (FilePatches::default(), normal(&source.command.folder));
        for (file, document) in source
            .files
            .iter()
            .zip(&draft.files)
            .filter(|(file, document)| *file.text != *document.text())
        {
            let path = folder.join(&file.path);
            let old = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
            ensure!(
                decode(&old) == *file.text,
                "{} is not as it was when it was read",
                file.path.display()
            );
            let new = encode(&old, &file.text, document);
            let (old_lines, new_lines) = (lines(&old), lines(&new));
            let operations = capture_diff_slices(Algorithm::Myers, &old_lines, &new_lines);
            let changed =
                operations.iter().filter(|operation| !matches!(operation, DiffOp::Equal { .. }));
            let changes = changed
                .map(|operation| (operation.old_range(), new_lines[operation.new_range()].concat()))
                .collect();
            // git does not patch through a link.
            let real = |path: &Path| dunce::canonicalize(path).unwrap_or(normal(path));
            patches.0.insert(relative(&real(&path), &real(&folder)), (old, changes));
        }
        Ok(patches)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The same patches, for a command that starts in the folder `to`, and not in `from`.
    pub(crate) fn moved(&self, from: &Path, to: &Path) -> FilePatches {
        FilePatches(
            self.0
                .iter()
                .map(|(path, file)| {
                    (relative(&normal(&from.join(path)), &normal(to)), file.clone())
                })
                .collect(),
        )
    }

    /// Both sets of changes. `None` if they change the same lines in different ways.
    pub(crate) fn and(&self, other: &FilePatches) -> Option<FilePatches> {
        let mut both = self.clone();
        for (path, (bytes, more)) in &other.0 {
            let (old, changes) = both.0.entry(path.clone()).or_insert((bytes.clone(), Vec::new()));
            changes.extend(more.iter().cloned());
            changes.sort_by_key(|(range, _)| (range.start, range.end));
            changes.dedup();
            let are_apart = changes
                .windows(2)
                .all(|pair| pair[0].0.end <= pair[1].0.start && pair[0].0 != pair[1].0);
            (old == bytes && are_apart).then_some(())?;
        }
        Some(both)
    }

    fn patched(&self) -> impl Iterator<Item = (String, &[u8], Vec<u8>)> {
        self.0.iter().map(|(path, (old, changes))| {
            let (old_lines, mut new, mut done) = (lines(old), Vec::new(), 0);
            for (range, bytes) in changes {
                new.extend(old_lines[done..range.start].concat().iter().chain(bytes));
                done = range.end;
            }
            new.extend(old_lines[done..].concat());
            let parts: Vec<_> = path.iter().map(|part| part.to_string_lossy()).collect();
            (parts.join("/"), &old[..], new)
        })
    }

    pub(crate) fn files(&self) -> FileSet {
        self.patched().map(|(path, _, new)| (path, new)).collect()
    }

    /// How many lines change, and how many bytes the new ones have.
    pub(super) fn size(&self) -> (usize, usize) {
        let changes = self.0.values().flat_map(|(_, changes)| changes);
        changes.fold((0, 0), |(count, bytes), (range, new)| {
            (count + range.len() + lines(new).len(), bytes + new.len())
        })
    }

    /// The command that applies the patch in the command's `folder`.
    pub(crate) fn git_command(&self, folder: &Path) -> String {
        let leaves_folder = self.0.keys().any(|path| path.starts_with(".."));
        // In the folder `x` of a repository, git would guess that `x/a.h` starts at the top.
        let repeats_folder =
            self.0.keys().any(|path| folder.iter().any(|name| path.starts_with(name)));
        let flags = [(leaves_folder, " --unsafe-paths"), (repeats_folder, " -p1")];
        flags
            .iter()
            .filter(|(is_needed, _)| *is_needed)
            .fold("git apply".to_owned(), |command, (_, flag)| command + flag)
    }

    /// The changes as text for people, whatever the files' encoding is.
    pub(crate) fn listing(&self) -> String {
        let plain = |bytes: &[u8]| decode(bytes).replace("\r\n", "\n");
        self.patched()
            .map(|(path, old, new)| crate::diff::unified(&path, &plain(old), &path, &plain(&new)))
            .collect()
    }

    /// A unified diff. With git's own header, its paths would start at the top of a repository.
    pub(crate) fn unified(&self) -> Vec<u8> {
        let mut diff = Vec::new();
        for (path, old, new) in self.patched() {
            let (old, new, end) =
                (lines(old), lines(&new), if path.contains(' ') { "\t" } else { "" });
            diff.extend(format!("--- a/{path}{end}\n+++ b/{path}{end}\n").bytes());
            for hunk in
                group_diff_ops(capture_diff_slices(Algorithm::Myers, &old, &new), CONTEXT_LINES)
            {
                diff.extend(format!("{}\n", similar::udiff::UnifiedHunkHeader::new(&hunk)).bytes());
                for change in hunk.iter().flat_map(|operation| operation.iter_changes(&old, &new)) {
                    let ending = if change.value().ends_with(b"\n") {
                        ""
                    } else {
                        "\n\\ No newline at end of file\n"
                    };
                    diff.extend(
                        [change.tag().to_string().as_bytes(), change.value(), ending.as_bytes()]
                            .concat(),
                    );
                }
            }
        }
        diff
    }
}

/// A patched text in the encoding of the file's `bytes`. Each character that it keeps of that
/// file's `text` keeps its bytes, be it a Latin-1 letter or a lone carriage return.
fn encode(bytes: &[u8], text: &str, patched: &Document) -> Vec<u8> {
    let units = || patched.text().encode_utf16();
    let (mark, rest) = bytes.split_at(if bytes.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 });
    match bytes {
        [0xff, 0xfe, ..] => {
            [0xfeff].into_iter().chain(units()).flat_map(u16::to_le_bytes).collect()
        }
        [0xfe, 0xff, ..] => {
            [0xfeff].into_iter().chain(units()).flat_map(u16::to_be_bytes).collect()
        }
        _ => {
            let saved = rest.utf8_chunks().flat_map(|chunk| {
                let letters = chunk.valid().split_inclusive(|_| true).map(str::as_bytes);
                letters.chain(Some(chunk.invalid()).filter(|invalid| !invalid.is_empty()))
            });
            let is_altered = |(_, saved): &((usize, char), &[u8])| {
                *saved == b"\r" || str::from_utf8(saved).is_err()
            };
            let altered: BTreeMap<(usize, char), &[u8]> =
                text.char_indices().zip(saved).filter(is_altered).collect();
            let mut encoded = mark.to_vec();
            for (offset, letter) in patched.text().char_indices() {
                let own = &patched.text().as_bytes()[offset..offset + letter.len_utf8()];
                encoded.extend(*altered.get(&(patched.origin(offset), letter)).unwrap_or(&own));
            }
            encoded
        }
    }
}
