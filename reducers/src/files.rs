//! Turns a document back into the files that it holds, and lists the ways to make those fewer.

use crate::analysis::Reference;
use crate::edit::{Boundary, Document, Patch, Span};
use crate::preprocess::FileId;

/// The name that a case gives to one of its files, without the extension.
pub fn stem(file: FileId) -> String {
    if file == 0 { "repro".into() } else { format!("repro{file}") }
}

/// The name and the text of each file. The main file comes first.
pub fn split(document: &Document, main: &str, header_extension: &str) -> Vec<(String, String)> {
    let (text, mut done) = (document.text(), 0);
    let (mut files, mut open) = (vec![(main.to_owned(), String::new())], vec![0]);
    for (at, boundary) in document.boundaries() {
        let current = &mut files[open[open.len() - 1]].1;
        current.push_str(&text[std::mem::replace(&mut done, *at)..*at]);
        if !current.is_empty() && !current.ends_with('\n') {
            current.push('\n');
        }
        let name = match boundary {
            Boundary::End => {
                open.truncate((open.len() - 1).max(1));
                continue;
            }
            Boundary::Include { file } => {
                let name = format!("{}.{header_extension}", stem(*file));
                *current += &format!("#include \"{name}\"\n");
                name
            }
            Boundary::Unit { file, extension } => {
                current
                    .truncate(current.trim_end().len() + usize::from(!current.trim().is_empty()));
                open.clear();
                format!("{}.{extension}", stem(*file))
            }
        };
        open.push(files.len());
        files.push((name, String::new()));
    }
    files[open[open.len() - 1]].1.push_str(&text[done..]);
    files[1..].iter_mut().for_each(|(name, text)| {
        if !name.ends_with(header_extension) {
            *text = text.trim_start_matches(['\r', '\n']).to_owned()
        }
    });
    // Several units may include one header.
    let mut names = std::collections::HashSet::new();
    files.retain(|(name, _)| names.insert(name.clone()));
    files
}

/// A file that nothing includes: its text, and the indices of the boundaries from its own to its last.
struct Unit {
    stem: String,
    text: Span,
    boundaries: Span,
}

fn units(document: &Document) -> Vec<Unit> {
    let (length, count) = (document.text().len(), document.boundaries().len());
    let mut units = vec![Unit { stem: stem(0), text: 0..length, boundaries: 0..count }];
    for (index, (at, boundary)) in document.boundaries().iter().enumerate() {
        if let (Boundary::Unit { file, .. }, Some(last)) = (boundary, units.last_mut()) {
            (last.text.end, last.boundaries.end) = (*at, index);
            units.push(Unit { stem: stem(*file), text: *at..length, boundaries: index..count });
        }
    }
    units
}

/// The document with fewer units, in each way, the boldest first: with all its modules merged, and
/// with one unit dropped or moved into the file that imports it.
pub fn with_fewer_units(document: &Document, references: &[Reference]) -> Vec<Document> {
    let (units, text) = (units(document), document.text());
    let references: Vec<&Reference> = references.iter().filter(|it| !it.is_built_in()).collect();
    let removal = |reference: &&Reference| Patch::replace(reference.whole.clone(), " ");
    let mut fewer = Vec::new();
    if units.len() > 1 && !references.is_empty() {
        let merged = document.apply(&references.iter().map(removal).collect::<Vec<_>>());
        fewer.push(
            merged.without_boundaries(|index| {
                units[1..].iter().any(|it| it.boundaries.start == index)
            }),
        );
    }
    for unit in units
        .iter()
        .filter(|unit| units.len() > 1 && !(unit.text.is_empty() && unit.boundaries.is_empty()))
    {
        let is_inside = |reference: &&&Reference| unit.text.contains(&reference.span.start);
        let imports = references.iter().filter(|it| it.name == unit.stem && !is_inside(it));
        let mut patches: Vec<Patch> =
            [Patch::delete(unit.text.clone())].into_iter().chain(imports.map(removal)).collect();
        let without = |patches: &[Patch]| {
            document.apply(patches).without_boundaries(|index| unit.boundaries.contains(&index))
        };
        fewer.push(without(&patches));
        if patches.len() > 1 && unit.stem != stem(0) {
            // Its `module` or `implementing` comes first, and means nothing in another file.
            let is_head = |it: &&&Reference| {
                it.is_own_name || text[it.whole.clone()].starts_with("implementing")
            };
            let head = references.iter().filter(is_inside).find(is_head);
            let body = head.map_or(unit.text.start, |head| head.whole.end)..unit.text.end;
            patches[1].pieces = vec!["\n".into(), body.into(), "\n".into()];
            fewer.push(without(&patches));
        }
    }
    fewer
}

/// The document with fewer included files, in each way: without all the empty ones, or with one pasted in.
pub fn with_fewer_includes(document: &Document) -> Vec<Document> {
    let (mut open, mut pairs) = (Vec::new(), Vec::new());
    for (index, (_, boundary)) in document.boundaries().iter().enumerate() {
        match boundary {
            Boundary::Include { .. } => open.push(index),
            Boundary::End => pairs.extend(open.pop().map(|start| [start, index])),
            Boundary::Unit { .. } => open.clear(),
        }
    }
    let is_empty = |pair: &&[usize; 2]| {
        let [start, end] = pair.map(|index| document.boundaries()[index].0);
        document.text()[start..end].trim().is_empty()
    };
    let empty: Vec<usize> = pairs.iter().filter(is_empty).flatten().copied().collect();
    let groups =
        (empty.len() > 2).then_some(&empty[..]).into_iter().chain(pairs.iter().map(|it| &it[..]));
    groups.map(|group| document.without_boundaries(|index| group.contains(&index))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::Analysis;
    use crate::hlsl::{Dialect, Hlsl};

    /// A `|` starts a unit, and `<` and `>` enclose an included file.
    fn document(spelt: &str) -> Document {
        let (mut text, mut boundaries) = (String::new(), Vec::new());
        for character in spelt.chars() {
            let file = boundaries.iter().filter(|it: &&(_, _)| it.1 != Boundary::End).count() + 1;
            match character {
                '|' => {
                    boundaries.push((text.len(), Boundary::Unit { file, extension: "u".into() }))
                }
                '<' => boundaries.push((text.len(), Boundary::Include { file })),
                '>' => boundaries.push((text.len(), Boundary::End)),
                _ => text.push(character),
            }
        }
        Document::of_files(text, boundaries)
    }

    fn files(document: &Document) -> String {
        let files =
            split(document, "main", "h").into_iter().map(|(name, text)| format!("{name}: {text} "));
        files.collect::<String>().split_whitespace().collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn edits_leave_each_byte_in_its_file() {
        let whole = document("a {<b c>d} |e f");
        let edited = |patch| files(&whole.apply(&[patch]));
        assert_eq!(files(&whole), "main: a { #include \"repro1.h\" d} repro1.h: b c repro2.u: e f");
        assert_eq!(
            edited(Patch::replace(2..8, 3..7)),
            "main: a #include \"repro1.h\" d repro1.h: b c repro2.u: e f"
        );
        assert_eq!(
            edited(Patch::delete(2..10)),
            "main: a #include \"repro1.h\" repro1.h: repro2.u: f"
        );
        assert!(edited(Patch::insert(9, "x ")).ends_with("repro2.u: x e f"));
    }

    #[test]
    fn modules_are_merged_or_dropped_and_includes_pasted() {
        let whole = document("import repro1; a;\n|module repro1; b;\n");
        let references = Hlsl::of(Dialect::Slang).references(whole.text());
        let fewer: Vec<String> = with_fewer_units(&whole, &references).iter().map(files).collect();
        assert_eq!(
            fewer,
            ["main: a; b;", "main: repro1.u: module repro1; b;", "main: a;", "main: b; a;"]
        );
        let pasted: Vec<String> =
            with_fewer_includes(&document("a\n<b\n>c")).iter().map(files).collect();
        assert_eq!(pasted, ["main: a b c"]);
    }
}
