//! Makes the files of a case fewer: modules are merged, and linked stages dropped.

use crate::edit::{Edit, Patch, Span};
use crate::hlsl::modules::{Reference, references, stem};
use crate::hlsl::rewrite::{cut, put};
use crate::hlsl::shader::Shader;
use crate::preprocess::FileStart;

struct File {
    stem: String,
    /// Empty for the main file.
    start_line: Span,
    text: Span,
}

/// Empty if there is only one.
fn files(text: &str) -> Vec<File> {
    let mut files = vec![File { stem: stem(0), start_line: 0..0, text: 0..text.len() }];
    for (start_line, start) in FileStart::all(text) {
        files.last_mut().into_iter().for_each(|last| last.text.end = start_line.start);
        files.push(File { stem: stem(start.file), text: start_line.end..text.len(), start_line });
    }
    if files.len() > 1 { files } else { Vec::new() }
}

pub(super) fn drop_file(shader: &Shader<'_>) -> Vec<Edit> {
    let files = files(shader.text);
    files
        .iter()
        .map(|file| Edit::new(vec![Patch::delete(file.start_line.start..file.text.end)]))
        .collect()
}

/// Merges all files at once, drops one with its imports, or moves one into the file that imports it.
pub(super) fn merge_modules(shader: &Shader<'_>) -> Vec<Edit> {
    let files = files(shader.text);
    let Some(modules) = files.get(1..) else { return Vec::new() };
    let mut references = references(shader.text);
    references.retain(|reference| !reference.is_built_in());
    let removal = |reference: &Reference| cut(reference.whole.clone());
    let starts = modules.iter().map(|module| cut(module.start_line.clone()));
    let all = starts.chain(references.iter().map(removal)).collect();
    let mut edits =
        vec![Edit::new(all).at(modules[0].start_line.start).variant(("all", modules.len()))];
    for module in modules {
        let is_inside = |reference: &&Reference| module.text.contains(&reference.span.start);
        let imports: Vec<&Reference> =
            references.iter().filter(|it| it.name == module.stem && !is_inside(it)).collect();
        let gone = Patch::delete(module.start_line.start..module.text.end);
        let dropped: Vec<Patch> =
            [gone].into_iter().chain(imports.iter().map(|it| removal(it))).collect();
        let at = module.start_line.start;
        edits.push(Edit::new(dropped.clone()).at(at).variant("drop").odds(0.1));
        if let Some(import) = imports.first() {
            // Its `module` or `implementing` comes first, and means nothing in another file.
            let head = references.iter().filter(is_inside).find(|it| {
                it.is_own_name || shader.text[it.whole.clone()].starts_with("implementing")
            });
            let body = head.map_or(module.text.start, |it| it.whole.end)..module.text.end;
            let mut merged = dropped;
            merged[1] = put(import.whole.clone(), ["\n".into(), body.into(), "\n".into()]);
            edits.push(Edit::new(merged).at(at).variant("merge").odds(0.3));
        }
    }
    edits
}
